//! Carries the calls between nodes over gRPC.

mod inbound;
mod link;
mod secured;
mod server;
#[cfg(test)]
mod tests;

mod frame {
    tonic::include_proto!("shoal.v1");
}

use std::sync::Arc;
use std::time::Duration;

pub use link::{ANY_PROCESS, GrpcLink};
pub use server::serve;

/// What both ends of a connection go by.
#[derive(Clone)]
pub struct Wiring {
    /// A connection that leaves a probe unanswered for this long is closed.
    pub patience: Duration,
    pub tls: Option<Arc<shoal_tls::Tls>>,
}

const PATH_PREFIX: &str = "/shoal.v1.";

/// Protobuf's own limit. Senders bound their messages by the memory budget.
const MAX_MESSAGE_BYTES: usize = i32::MAX as usize;
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;
const FRAME_BYTES: u32 = 256 << 10;
/// Cancelling is ordinary between nodes, and HTTP/2's guards against it would close the connection.
const MAX_RESETS: usize = usize::MAX;
/// A connection that is quiet for this long is probed.
const PROBE_AFTER: Duration = Duration::from_secs(2);
