//! Where things are: `CLUSTER/INDEX/SHARD/GENERATION-TERM-EPOCH-VERSION-RANDOM.KIND`.
//!
//! A name says enough of its writer for any master, however far behind, to tell whether it may yet be referred to.

use std::fmt;

use shoal_model::{ClusterId, ClusterState, PrimaryTerm, ShardId, StateVersion, chance};

pub(crate) const SEGMENT: &str = "seg";
pub(crate) const STUB: &str = "stub";
pub(crate) const MANIFEST: &str = "manifest";

/// A shard's directory. Nobody but its own cluster writes or deletes there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Home {
    pub cluster: ClusterId,
    pub shard: ShardId,
}

impl fmt::Display for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.cluster, self.shard.index, self.shard.number)
    }
}

/// When an object was written. A later manifest has a greater one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Birth {
    /// Of the manifest that it was written for.
    pub generation: u64,
    pub term: PrimaryTerm,
    /// The epoch and the version of the writer's cluster state.
    pub state: (u64, StateVersion),
}

impl Birth {
    /// For the manifest that would follow the shard's in `state`.
    pub fn next(state: &ClusterState, shard: ShardId, term: PrimaryTerm) -> Self {
        let generation = state.shard(shard).map_or(0, |routing| routing.cold_generation()) + 1;
        Self { generation, term, state: (state.term.epoch, state.version) }
    }

    pub(crate) fn new_key(self, home: Home, kind: &str) -> String {
        let Self { generation, term, state: (epoch, version) } = self;
        format!("{home}/{generation}-{term}-{epoch}-{version}-{:016x}.{kind}", chance::number())
    }

    /// With the object's kind. `None` for a key that Shoal did not make.
    pub(crate) fn of(key: &str) -> Option<(Self, &str)> {
        let (name, kind) = key.rsplit('/').next()?.split_once('.')?;
        let [generation, term, epoch, version, _] = name.split('-').collect::<Vec<_>>().try_into().ok()?;
        let [generation, term, epoch, version] = [generation, term, epoch, version].map(|text: &str| text.parse().ok());
        let birth = Self { generation: generation?, term: PrimaryTerm(term?), state: (epoch?, StateVersion(version?)) };
        [SEGMENT, STUB, MANIFEST].contains(&kind).then_some((birth, kind))
    }
}

/// The key of a segment's stub, given that of its file.
pub(crate) fn stub_key(segment: &str) -> String {
    format!("{}{STUB}", segment.trim_end_matches(SEGMENT))
}
