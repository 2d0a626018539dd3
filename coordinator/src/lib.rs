//! The coordinator role: the REST API, routing, fan-out and reduce. It stores nothing.
//!
//! A handler is an `async fn(Arc<Coordinator>, Request) -> Result<Response>`, listed in its module's `routes()`.

mod admin;
mod changes;
mod console;
mod coordinator;
mod cut_off;
mod documents;
mod http;
mod info;
mod metrics;
mod pipelines;
mod placement;
mod rebuilds;
mod reindex;
mod resolve;
#[cfg(test)]
mod rig;
mod rivers;
mod scripts;
mod search;
mod security;
mod snapshots;
mod tasks;

pub use coordinator::{Coordinator, CoordinatorConfig};
#[doc(hidden)]
pub use documents::count_writes;
pub use info::RestOptions;
pub use security::{AUDIT_LOG, Needs, SecurityOptions};

/// Every method and path of the REST API, with the privilege that it needs.
pub fn endpoints() -> Vec<(String, Needs)> {
    let of_route = |route: http::Route| {
        route.endpoints().map(|(method, path)| (format!("{method} {path}"), route.needs())).collect::<Vec<_>>()
    };
    routes().flat_map(of_route).collect()
}

fn routes() -> impl Iterator<Item = http::Route> {
    let jobs = [pipelines::routes(), reindex::routes(), security::routes(), snapshots::routes(), tasks::routes()];
    [info::routes(), documents::routes(), search::routes(), scripts::routes(), admin::routes(), rivers::routes()]
        .into_iter()
        .chain([changes::routes(), rebuilds::routes()])
        .chain(jobs)
        .chain([console::routes()])
        .flatten()
}
