//! Tasks: the requests and jobs that a coordinator has in hand. A task's id names that coordinator.

mod actions;
mod api;
mod jobs;
mod registry;
mod render;

pub(crate) use actions::Action;
pub(crate) use api::{ask, gather, order};
pub(crate) use jobs::run_job;
pub(crate) use registry::{Caller, Progress, Running, Spec, Task, Tasks};

use crate::http::{Method, Route};

pub(crate) fn routes() -> Vec<Route> {
    const FILTERS: &[&str] = &["actions", "nodes", "parent_task_id", "timeout", "wait_for_completion"];
    vec![
        Route::new(&[Method::GET], &["/_tasks"], api::list).params(FILTERS).params(&["detailed", "group_by"]),
        Route::new(&[Method::GET], &["/_tasks/{task_id}"], api::get).params(&["timeout", "wait_for_completion"]),
        Route::new(&[Method::POST], &["/_tasks/_cancel", "/_tasks/{task_id}/_cancel"], api::cancel)
            .params(FILTERS)
            .params(&["group_by"]),
    ]
}
