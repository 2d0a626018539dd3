//! Services as bytes: what a transport between processes has to carry.

use async_trait::async_trait;
use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shoal_model::{Error, ErrorKind, Result};

/// Carries calls to one other node. Dropping the future of a call cancels it there.
#[async_trait]
pub trait Link: Send + Sync {
    /// A failure is `NodeNotConnected`, and does not say whether the call was carried out.
    async fn call(&self, service: &'static str, method: &'static str, request: Bytes) -> Result<Bytes>;
}

/// Every service of the node at the far end of a link.
pub struct Remote<L>(pub L);

/// Fields travel by name, so a release can add one that the release before it passes over.
pub fn encode(message: &impl Serialize) -> Result<Bytes> {
    let bytes = rmp_serde::to_vec_named(message);
    bytes.map(Bytes::from).map_err(|error| Error::new(ErrorKind::IllegalState, format!("unsendable message: {error}")))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(|error| Error::new(ErrorKind::IllegalState, format!("bad message: {error}")))
}

/// The workers that also answer pings and replicas are spared the decoding of a call of this size.
pub(crate) const LARGE_BYTES: usize = 64 << 10;

pub(crate) async fn decode_call<T: DeserializeOwned + Send + 'static>(bytes: Bytes) -> Result<T> {
    if bytes.len() < LARGE_BYTES || shoal_model::chance::is_simulated() {
        return decode(&bytes);
    }
    let decoded = tokio::task::spawn_blocking(move || decode(&bytes)).await;
    decoded.map_err(|error| Error::new(ErrorKind::IllegalState, format!("bad message: {error}")))?
}

/// Declares a service's trait, implements it for [`Remote`], and adds `dispatch`, which answers an encoded call.
macro_rules! service {
    (
        $(#[$doc:meta])*
        pub trait $name:ident { $($(#[$method_doc:meta])* fn $method:ident($request:ty) -> $reply:ty;)* }
    ) => {
        $(#[$doc])*
        #[async_trait::async_trait]
        pub trait $name: Send + Sync {
            $($(#[$method_doc])* async fn $method(&self, request: $request) -> shoal_model::Result<$reply>;)*
        }

        #[async_trait::async_trait]
        impl<L: $crate::wire::Link> $name for $crate::wire::Remote<L> {
            $(async fn $method(&self, request: $request) -> shoal_model::Result<$reply> {
                // The braces let go of the request before the wait.
                let bytes = $crate::wire::encode(&{ request })?;
                $crate::wire::decode(&self.0.call(SERVICE, stringify!($method), bytes).await?)?
            })*
        }

        pub const SERVICE: &str = stringify!($name);

        pub async fn dispatch(service: &dyn $name, method: &str, bytes: bytes::Bytes) -> shoal_model::Result<bytes::Bytes> {
            match method {
                $(stringify!($method) => {
                    let request = $crate::wire::decode_call(bytes).await?;
                    $crate::wire::encode(&service.$method(request).await)
                })*
                _ => Err(shoal_model::Error::unsupported(format_args!("the call [{SERVICE}/{method}]"))),
            }
        }
    };
}

pub(crate) use service;
