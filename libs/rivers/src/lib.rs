//! The sources that an index can be kept in step with. A source knows no cluster: it writes to a [`Sink`].

mod definition;
mod endpoint;
pub mod leader;
mod options;
pub mod postgres;
pub mod rabbitmq;
mod sink;

pub use definition::{Definition, Source};
pub use endpoint::Endpoint;
pub use sink::{Backlog, Mirror, Phase, Rejection, Sink, Write};

/// A batch ends once it has this much.
const BATCH_BYTES: usize = 8 << 20;
/// A larger row or message is rejected.
const MAX_ITEM_BYTES: usize = 32 << 20;
