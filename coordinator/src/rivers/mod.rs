//! Rivers: indices that are kept in step with a source.
//!
//! The API only edits a river's [`record`]. Each coordinator's [`supervisor`] runs a [`driver`] for the rivers that fall
//! to it, and starts a new one whenever the record changes.

mod api;
mod create;
mod driver;
mod follower;
mod metrics;
mod mirror;
mod progress;
mod record;
mod rejected;
mod rights;
mod status;
mod supervisor;
mod writes;

pub(crate) use supervisor::Supervisor;

use crate::admin::change::PARAMS;
use crate::http::{Method, Route};

pub(crate) fn routes() -> Vec<Route> {
    const POST: &[Method] = &[Method::POST];
    vec![
        Route::new(&[Method::GET], &["/_river"], status::list),
        Route::new(&[Method::GET], &["/_river/{river}"], status::get),
        Route::new(&[Method::PUT], &["/_river/{river}"], create::put).params(PARAMS).params(&["verify"]),
        Route::new(&[Method::DELETE], &["/_river/{river}"], api::delete).params(PARAMS).params(&["force"]),
        Route::new(POST, &["/_river/{river}/_pause"], api::pause).params(PARAMS),
        Route::new(POST, &["/_river/{river}/_resume"], api::resume).params(PARAMS),
        Route::new(POST, &["/_river/{river}/_resync"], api::resync).params(PARAMS),
        Route::new(POST, &["/_river/{river}/_promote"], api::promote).params(PARAMS),
        Route::new(&[Method::GET], &["/_river/{river}/_rejected"], rejected::list).params(&["from", "size"]),
        Route::new(&[Method::DELETE], &["/_river/{river}/_rejected"], rejected::clear),
    ]
}
