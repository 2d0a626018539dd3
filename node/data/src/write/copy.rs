//! Writes that repeat another index's changes: those that fill an heir, or keep a follower in step.

use shoal_engine::{Applied, Original, Writer};
use shoal_model::succession::Tenure;
use shoal_model::{Error, ErrorKind, IndexMeta, KeySpace, Result};
use shoal_rpc::documents::{Copied, Write};

/// A copier passes every block, but not a full disk.
pub fn check_copier(index: &IndexMeta, token: u64) -> Result<()> {
    if index.succession.copier != Some(token) {
        return Err(Error::new(
            ErrorKind::TaskCancelled,
            format!("[{}] no longer takes this copier's writes", index.name),
        ));
    }
    if index.settings.allocation.is_flooded {
        return Err(Error::new(ErrorKind::DiskFull, format!("a disk of [{}] is past its flood stage", index.name)));
    }
    Ok(())
}

/// Whether a document that is copied has been accepted under this very mapping, and so must not be refused.
pub fn has_accepted(index: &IndexMeta) -> bool {
    index.succession.leader.is_some() || matches!(index.succession.tenure, Tenure::Building { is_remapped: false, .. })
}

/// `None` if there is nothing to do. `old_keys` are those of the index that this one will replace: there, documents in
/// different shards may share an id.
pub fn apply(
    writer: &mut Writer<'_>,
    write: &Write,
    copied: &Copied,
    row: &[u8],
    old_keys: Option<KeySpace>,
) -> Result<Option<Applied>> {
    let (id, routing) = (&*write.id, write.routing.as_deref());
    if let Some(keys) = old_keys.filter(|keys| keys.shards > 1)
        && let Some(other) = writer.routing_of(id)?.filter(|other| other.as_deref() != routing)
        && keys.shard_of(id, other.as_deref()) != keys.shard_of(id, routing)
    {
        let [one, other] = [routing, other.as_deref()].map(Option::unwrap_or_default);
        let reason = format!("two documents have this id, with routing [{one}] and [{other}], and would share a shard");
        return if copied.source.is_some() { Err(Error::new(ErrorKind::VersionConflict, reason)) } else { Ok(None) };
    }
    let original = Original { version: copied.version, operation: copied.origin };
    writer.copy(id, routing, original, copied.source.as_deref(), row).map(Some)
}
