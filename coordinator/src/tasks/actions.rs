//! The routes whose requests show as tasks, under OpenSearch's names for them. Jobs name themselves.

use super::{Running, Spec};
use crate::Coordinator;
use crate::http::{Method, Request};

/// So much of a search's body is in its description.
const SOURCE_BYTES: usize = 4 << 10;

pub(crate) struct Action {
    method: Method,
    /// Any of the route's paths.
    path: &'static str,
    name: &'static str,
    /// A search can be cancelled, and its description shows its body.
    is_search: bool,
}

const fn search(path: &'static str, name: &'static str) -> Action {
    Action { method: Method::POST, path, name, is_search: true }
}

const fn other(method: Method, path: &'static str, name: &'static str) -> Action {
    Action { method, path, name, is_search: false }
}

static ACTIONS: [Action; 19] = [
    search("/_search", "indices:data/read/search"),
    search("/_count", "indices:data/read/search"),
    search("/_msearch", "indices:data/read/msearch"),
    search("/_search/scroll", "indices:data/read/scroll"),
    search("/_search/template", "indices:data/read/search/template"),
    search("/_msearch/template", "indices:data/read/msearch/template"),
    search("/_rank_eval", "indices:data/read/rank_eval"),
    search("/{index}/_changes", "indices:data/read/changes"),
    other(Method::POST, "/_mget", "indices:data/read/mget"),
    other(Method::POST, "/_bulk", "indices:data/write/bulk"),
    other(Method::POST, "/{index}/_doc", "indices:data/write/index"),
    other(Method::PUT, "/{index}/_doc/{id}", "indices:data/write/index"),
    other(Method::PUT, "/{index}/_create/{id}", "indices:data/write/index"),
    other(Method::POST, "/{index}/_update/{id}", "indices:data/write/update"),
    other(Method::DELETE, "/{index}/_doc/{id}", "indices:data/write/delete"),
    other(Method::POST, "/_refresh", "indices:admin/refresh"),
    other(Method::POST, "/_flush", "indices:admin/flush"),
    other(Method::GET, "/_tasks", LIST),
    other(Method::GET, "/_cat/tasks", LIST),
];

pub(super) const LIST: &str = "cluster:monitor/tasks/lists";

impl Action {
    pub fn of(methods: &[Method], paths: &[&str]) -> Option<&'static Self> {
        ACTIONS.iter().find(|action| methods.contains(&action.method) && paths.contains(&action.path))
    }

    pub fn begin(&self, coordinator: &Coordinator, request: &Request) -> Running {
        let (indices, bytes) = (request.params.get("index").unwrap_or_default().to_owned(), request.body.len());
        let source = self.is_search.then(|| request.body.slice(..bytes.min(SOURCE_BYTES)));
        let describe = move || match &source {
            Some(source) => format!("indices[{indices}], source[{}]", String::from_utf8_lossy(source).trim()),
            None if bytes > 0 => format!("indices[{indices}], bytes[{bytes}]"),
            None => format!("indices[{indices}]"),
        };
        let spec = Spec { is_cancellable: self.is_search, ..Spec::new(self.name, describe) };
        coordinator.tasks.begin(spec, request)
    }
}

#[cfg(test)]
mod tests {
    use crate::http::Router;

    #[test]
    fn every_action_has_its_route() {
        let router = Router::new(crate::routes()).unwrap();
        for action in &super::ACTIONS {
            assert!(router.actions().any(|found| std::ptr::eq(found, action)), "{}", action.path);
        }
    }
}
