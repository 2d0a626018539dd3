//! `_plugins/_ism`: lifecycle policies, and the job that runs them.

mod actions;
mod explain;
mod manage;
mod policies;
mod runner;

pub(crate) use runner::run;

use crate::http::Route;

pub(super) fn routes() -> Vec<Route> {
    [policies::routes(), manage::routes(), explain::routes()].into_iter().flatten().collect()
}

/// A path under the plugin's name, and under its old one.
macro_rules! paths {
    ($($path:literal),+) => {
        &[$(concat!("/_plugins/_ism", $path),)+ $(concat!("/_opendistro/_ism", $path),)+]
    };
}
use paths;
