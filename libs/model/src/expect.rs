//! Optimistic concurrency control.

use serde::{Deserialize, Serialize};

use crate::{PrimaryTerm, SeqNo};

/// What a write expects of the document that it replaces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Expect {
    #[default]
    Anything,
    /// There is none: `op_type=create`.
    Absent,
    /// The id was just generated, so there is none and nobody need look.
    FreshId,
    /// It was written by this operation: `if_seq_no` and `if_primary_term`.
    Operation(SeqNo, PrimaryTerm),
    /// Its version is lower than this one, which the write takes: `version_type=external`.
    VersionBelow(u64),
    /// Its version is no higher than this one, which the write takes: `version_type=external_gte`.
    VersionUpTo(u64),
}
