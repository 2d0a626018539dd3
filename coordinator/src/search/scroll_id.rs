//! Scroll ids. One names every node that takes part and the context there, so any coordinator can continue.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use shoal_model::{Error, NodeId, Result};
use shoal_rpc::Transport;
use shoal_rpc::search::{ContextId, Release};

const VERSION: u8 = 1;
const PART_BYTES: usize = 16 + 8 + 4;

/// A search that one node keeps open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub node: NodeId,
    pub context: ContextId,
    pub shards: u32,
}

pub(super) fn encode(parts: &[Part]) -> String {
    let mut bytes = vec![VERSION];
    for part in parts {
        bytes.extend(part.node.0);
        bytes.extend(part.context.0.to_le_bytes());
        bytes.extend(part.shards.to_le_bytes());
    }
    URL_SAFE_NO_PAD.encode(bytes)
}

/// The parts are in order, and no context comes twice.
pub(super) fn decode(id: &str) -> Result<Vec<Part>> {
    let parts = || {
        let bytes = URL_SAFE_NO_PAD.decode(id).ok()?;
        let chunks = bytes.strip_prefix(&[VERSION]).filter(|rest| !rest.is_empty())?.chunks(PART_BYTES);
        let parts: Vec<Part> = chunks.map(read_part).collect::<Option<_>>()?;
        parts.is_sorted_by(|a, b| (a.node, a.context) < (b.node, b.context)).then_some(parts)
    };
    parts().ok_or_else(|| Error::illegal_argument("Cannot parse scroll id"))
}

fn read_part(bytes: &[u8]) -> Option<Part> {
    let (node, rest) = bytes.split_first_chunk()?;
    let (context, shards) = rest.split_first_chunk()?;
    let shards = Some(u32::from_le_bytes(shards.try_into().ok()?)).filter(|shards| *shards > 0)?;
    Some(Part { node: NodeId(*node), context: ContextId(u64::from_le_bytes(*context)), shards })
}

/// The contexts that a request has opened. They are released when it ends, however it ends, unless they are kept.
pub(super) struct Contexts {
    transport: Arc<dyn Transport>,
    parts: Vec<Part>,
}

impl Contexts {
    pub fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, parts: Vec::new() }
    }

    pub fn add(&mut self, parts: impl IntoIterator<Item = Part>) {
        self.parts.extend(parts);
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// For contexts that have ended, or that will outlive the request.
    pub fn forget(&mut self, which: impl Fn(&Part) -> bool) {
        self.parts.retain(|part| !which(part));
    }

    /// Does not wait. A context that cannot be reached expires.
    pub fn release(&self, parts: impl IntoIterator<Item = Part>) {
        for part in parts {
            if let (Ok(node), Ok(runtime)) = (self.transport.data(part.node), tokio::runtime::Handle::try_current()) {
                runtime.spawn(async move { node.release(Release::These(vec![part.context])).await });
            }
        }
    }

    /// Leaves the contexts open, and returns the scroll id that names them.
    pub fn keep(&mut self) -> Option<String> {
        let mut parts = std::mem::take(&mut self.parts);
        parts.retain(|part| part.shards > 0);
        parts.sort_unstable();
        (!parts.is_empty()).then(|| encode(&parts))
    }
}

impl Drop for Contexts {
    fn drop(&mut self) {
        self.release(self.parts.iter().copied());
    }
}
