//! Running a route's handler with no HTTP around it: errors keep their kinds, and bodies have no size limit.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};

use super::router::Routed;
use super::{Charge, Method, Params, Request};
use crate::Coordinator;
use crate::tasks::Caller;

impl Coordinator {
    /// The body of the answer. `path` is spelled as its route spells it, and `params` has its placeholders' values, so
    /// no text of a user's is ever read as a path.
    pub(crate) async fn invoke(
        self: &Arc<Self>,
        caller: &Caller,
        (method, path): (Method, &'static str),
        params: Params,
        body: impl Into<Bytes>,
    ) -> Result<Vec<u8>> {
        let Routed::Found(route, _) = self.router.find(&method, path, |_| false) else {
            return Err(Error::new(ErrorKind::IllegalState, format!("there is no route for [{method} {path}]")));
        };
        let (body, charge) = (body.into(), Charge::new(&self.config.budget));
        charge.add(body.len())?;
        let (uri, caller) = (hyper::Uri::default(), caller.clone());
        let request = Request { method, uri, caller, params, body, wants_structured: true, charge };
        Ok(route.answer(self, request).await?.into_body())
    }

    /// For small answers.
    pub(crate) async fn invoke_for_json(
        self: &Arc<Self>,
        caller: &Caller,
        route: (Method, &'static str),
        params: Params,
        body: impl Into<Bytes>,
    ) -> Result<Value> {
        serde_json::from_slice(&self.invoke(caller, route, params, body).await?)
            .map_err(|error| Error::new(ErrorKind::IllegalState, format!("an answer cannot be read: {error}")))
    }
}
