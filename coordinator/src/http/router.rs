//! The route table: which handler answers a method and path, and which parameters it takes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use percent_encoding::percent_decode_str;
use shoal_metrics::Histogram;
use shoal_model::{Error, ErrorKind, Result};

use super::presentation::Presentation;
use super::{Method, Params, Request, Response};
use crate::Coordinator;
use crate::metrics::METRICS;
use crate::security::Needs;
use crate::security::permit::Permit;
use crate::tasks::Action;

type Handler = Box<dyn Fn(Arc<Coordinator>, Request) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

/// One handler, for each of its methods on each of its paths:
///
/// ```text
/// Route::new(&[Method::GET, Method::POST], &["/_count", "/{index}/_count"], count)
///     .params(&["routing"])
///     .params(IndexOptions::PARAMS)
/// ```
pub(crate) struct Route {
    methods: Vec<Method>,
    paths: &'static [&'static str],
    params: Vec<&'static str>,
    takes_any_params: bool,
    handler: Handler,
    /// Present if its requests show as tasks.
    action: Option<&'static Action>,
    /// `None` if the table of privileges does not give one and the same for all its methods and paths.
    needs: Option<Needs>,
    pub(super) line_delimited: bool,
    claim: Claim,
    timer: OnceLock<Histogram>,
}

/// How much of its paths a route takes for itself.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    Whole,
    CatchAll,
    Probe,
}

impl Route {
    pub fn new<F>(
        methods: &[Method],
        paths: &'static [&'static str],
        handler: impl Fn(Arc<Coordinator>, Request) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Response>> + Send + 'static,
    {
        let handler: Handler = Box::new(move |coordinator, request| Box::pin(handler(coordinator, request)));
        let mut needs = methods.iter().flat_map(|method| paths.iter().map(move |path| Needs::of(method, path)));
        let first = needs.next().flatten();
        Self {
            methods: methods.to_vec(),
            paths,
            params: Vec::new(),
            takes_any_params: false,
            handler,
            action: Action::of(methods, paths),
            needs: first.filter(|_| needs.all(|other| other == first)),
            line_delimited: false,
            claim: Claim::Whole,
            timer: OnceLock::new(),
        }
    }

    /// Adds to the query parameters that the handler reads. Any other is refused before it runs, except for the names
    /// of placeholders and those that shape every answer, such as `pretty`, `human` and `format`.
    #[must_use]
    pub fn params(mut self, names: &[&'static str]) -> Self {
        self.params.extend(names);
        self
    }

    /// For a route that only says why Shoal lacks it.
    #[must_use]
    pub(super) fn any_params(mut self) -> Self {
        (self.takes_any_params, self.needs) = (true, Some(Needs::Cluster("cluster:monitor/main")));
        self
    }

    /// The body is one JSON value a line, so it cannot come as YAML.
    #[must_use]
    pub fn line_delimited(mut self) -> Self {
        self.line_delimited = true;
        self
    }

    /// For a path made of placeholders alone: it does not claim other methods, or segments that start with `_`.
    #[must_use]
    pub fn catch_all(mut self) -> Self {
        self.claim = Claim::CatchAll;
        self
    }

    /// For a path that is also a legal index name, as `/metrics` is: other methods go to the index APIs.
    #[must_use]
    pub fn probe(mut self) -> Self {
        self.claim = Claim::Probe;
        self
    }

    /// Each method with each path.
    pub fn endpoints(&self) -> impl Iterator<Item = (Method, &'static str)> {
        self.methods.iter().flat_map(|method| self.paths.iter().map(move |path| (method.clone(), *path)))
    }

    pub fn needs(&self) -> Needs {
        self.needs.expect("the router takes no route without")
    }

    pub(super) async fn answer(&self, coordinator: &Arc<Coordinator>, request: Request) -> Result<Response> {
        let permit = Permit::issue(&request.caller.authority, self.needs())?;
        let task = self.action.map(|action| action.begin(coordinator, &request));
        let handling = permit.run((self.handler)(coordinator.clone(), request));
        match task {
            Some(task) => task.run(handling).await,
            None => handling.await,
        }
    }

    /// Its first method and path.
    fn name(&self) -> String {
        self.methods
            .first()
            .zip(self.paths.first())
            .map(|(method, path)| format!("{method} {path}"))
            .unwrap_or_default()
    }

    /// A route that nobody calls has no series.
    pub(super) fn timer(&self) -> Option<&Histogram> {
        let create = || METRICS.request_seconds.with_label_values(&[self.name()]);
        (self.claim != Claim::Probe).then(|| self.timer.get_or_init(create))
    }

    /// Refuses the query parameters that this route does not take.
    pub(super) fn check_params(&self, path: &str, params: &Params) -> Result<()> {
        let known = |name: &str| {
            self.params.contains(&name)
                || Presentation::PARAMS.contains(&name)
                || self.paths.iter().flat_map(|path| placeholders(path)).any(|placeholder| placeholder == name)
        };
        let unknown: BTreeSet<&str> = params.names().filter(|name| !known(name)).collect();
        if unknown.is_empty() || self.takes_any_params {
            return Ok(());
        }
        let plural = if unknown.len() > 1 { "s" } else { "" };
        let names = unknown.into_iter().collect::<Vec<_>>().join("], [");
        Err(Error::illegal_argument(format!("request [{path}] contains unrecognized parameter{plural}: [{names}]")))
    }
}

fn placeholder(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}')
}

fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter_map(placeholder)
}

/// The path with its placeholders numbered, so that routes may name the same place differently.
fn shape(path: &str) -> String {
    let numbered = |(place, segment): (usize, &str)| match placeholder(segment) {
        Some(_) => format!("{{p{place}}}"),
        None => segment.to_owned(),
    };
    path.split('/').enumerate().map(numbered).collect::<Vec<_>>().join("/")
}

struct Endpoint {
    method: Method,
    path: &'static str,
    route: Arc<Route>,
}

pub(crate) struct Router {
    paths: matchit::Router<Vec<Endpoint>>,
    routes: Vec<Arc<Route>>,
    probes: Vec<Route>,
}

pub(super) enum Routed<'a> {
    /// With the name and decoded value of each placeholder.
    Found(&'a Route, Vec<(&'static str, String)>),
    OtherMethods(Vec<&'a str>),
    Nothing,
}

impl Router {
    pub fn new(routes: impl IntoIterator<Item = Route>) -> Result<Self> {
        let clash = |what: String| Error::new(ErrorKind::IllegalState, format!("the route table is ambiguous: {what}"));
        let mut shapes: BTreeMap<String, Vec<Endpoint>> = BTreeMap::new();
        let (probes, routes): (Vec<_>, Vec<_>) = routes.into_iter().partition(|route| route.claim == Claim::Probe);
        let unguarded: Vec<_> = routes.iter().chain(&probes).filter(|it| it.needs.is_none()).map(Route::name).collect();
        if !unguarded.is_empty() {
            return Err(Error::new(ErrorKind::IllegalState, format!("no privilege is declared for {unguarded:?}")));
        }
        let routes: Vec<_> = routes.into_iter().map(Arc::new).collect();
        for route in &routes {
            for path in route.paths {
                let endpoints = shapes.entry(shape(path)).or_default();
                for method in &route.methods {
                    if endpoints.iter().any(|endpoint| endpoint.method == method) {
                        return Err(clash(format!("{method} {path}")));
                    }
                    endpoints.push(Endpoint { method: method.clone(), path, route: route.clone() });
                }
            }
        }
        let mut paths = matchit::Router::new();
        for (shape, endpoints) in shapes {
            paths.insert(shape, endpoints).map_err(|error| clash(error.to_string()))?;
        }
        Ok(Self { paths, routes, probes })
    }

    /// The paths that work.
    pub fn paths(&self) -> impl Iterator<Item = &'static str> {
        self.routes.iter().filter(|route| !route.takes_any_params).flat_map(|route| route.paths).copied()
    }

    /// How often this process has answered each route that has been called.
    pub fn usage(&self) -> BTreeMap<String, u64> {
        self.routes.iter().filter_map(|route| Some((route.name(), route.timer.get()?.get_sample_count()))).collect()
    }

    /// Whether a request may be for a probe.
    pub(super) fn is_probe(&self, path: &str) -> bool {
        self.probes.iter().any(|probe| probe.paths.contains(&trim_slashes(path)))
    }

    #[cfg(test)]
    pub fn actions(&self) -> impl Iterator<Item = &'static Action> {
        self.routes.iter().filter_map(|route| route.action)
    }

    /// `means_index` says whether this request means the index of a name rather than the probe.
    pub(super) fn find(&self, method: &Method, path: &str, means_index: impl Fn(&str) -> bool) -> Routed<'_> {
        let path = trim_slashes(path);
        let probe = self.probes.iter().find(|probe| probe.paths.contains(&path) && probe.methods.contains(method));
        if let Some(probe) = probe.filter(|_| !means_index(path.trim_start_matches('/'))) {
            return Routed::Found(probe, Vec::new());
        }
        let catch_all = |endpoint: &Endpoint| endpoint.route.claim == Claim::CatchAll;
        let Ok(found) = self.paths.at(path) else { return Routed::Nothing };
        if found.params.iter().any(|(_, value)| value.is_empty()) {
            return Routed::Nothing;
        }
        match found.value.iter().find(|endpoint| endpoint.method == method) {
            Some(endpoint) if catch_all(endpoint) && path.contains("/_") => Routed::Nothing,
            Some(endpoint) => {
                let values = found.params.iter().map(|(_, value)| percent_decode_str(value).decode_utf8_lossy().into());
                Routed::Found(&endpoint.route, placeholders(endpoint.path).zip(values).collect())
            }
            None if found.value.iter().all(catch_all) => Routed::Nothing,
            None => Routed::OtherMethods(found.value.iter().map(|endpoint| endpoint.method.as_str()).collect()),
        }
    }
}

/// Clients that join a base URL to a path, or an empty index name to an API, double the leading slash.
fn trim_slashes(path: &str) -> &str {
    let path = path.strip_prefix('/').filter(|rest| rest.starts_with('/')).unwrap_or(path);
    Some(path.trim_end_matches('/')).filter(|path| !path.is_empty()).unwrap_or("/")
}
