//! HTTP as clients send it. Handlers see a [`Request`] whose body is JSON, and give back a [`Response`].

mod body;
mod compression;
mod dispatch;
mod errors;
mod invoke;
mod json;
mod media;
mod params;
mod places;
mod presentation;
mod refused;
mod request;
mod response;
mod router;
mod server;
mod shed;
#[cfg(test)]
mod tests;
mod yaml;

pub(crate) use body::Charge;
pub(crate) use dispatch::answer;
pub(crate) use errors::error_body;
pub(crate) use hyper::Method;
pub(crate) use json::parse as parse_json;
pub(crate) use params::Params;
pub(crate) use refused::routes as refused_routes;
pub(crate) use request::Request;
pub(crate) use response::Response;
pub(crate) use router::{Route, Router};
pub(crate) use server::{connection_stats, serve};
pub(crate) use shed::Shedding;
