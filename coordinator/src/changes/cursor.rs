//! Where a reader of the change feed is: a place in each shard of each index that it follows.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use shoal_model::{ClusterState, Error, ErrorKind, IndexId, IndexMeta, Place, Result, StateVersion};
use xxhash_rust::xxh3::xxh3_64;

/// Clients store cursors, and they are in postcard's encoding. So any change to them raises this.
const VERSION: u8 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// Of the cluster and the names that were asked for.
    scope: u32,
    /// A coordinator that is behind this would not know these indices.
    pub state: StateVersion,
    pub tracks: Vec<Track>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Track {
    pub name: String,
    pub index: IndexId,
    pub places: Vec<Place>,
}

fn scope_of(state: &ClusterState, expression: &str) -> u32 {
    xxh3_64(&[&state.cluster.0, expression.as_bytes()].concat()) as u32
}

pub(super) fn expired(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::CursorExpired, format!("{why}; start again without [since]"))
}

impl Cursor {
    pub fn new(state: &ClusterState, expression: &str) -> Self {
        Self { scope: scope_of(state, expression), ..Self::default() }
    }

    pub fn decode(text: &str, state: &ClusterState, expression: &str) -> Result<Self> {
        let malformed = || Error::illegal_argument("[since] must be [now], or a cursor from an earlier answer");
        let bytes = URL_SAFE_NO_PAD.decode(text).map_err(|_| malformed())?;
        let Some((&VERSION, rest)) = bytes.split_first() else { return Err(malformed()) };
        let Ok((cursor, [])) = postcard::take_from_bytes::<Self>(rest) else { return Err(malformed()) };
        if cursor.scope != scope_of(state, expression) {
            return Err(Error::illegal_argument(format!("the cursor is not one of [{expression}] in this cluster")));
        }
        Ok(cursor)
    }

    pub fn encode(&self) -> String {
        URL_SAFE_NO_PAD.encode(postcard::to_extend(self, vec![VERSION]).unwrap_or_default())
    }
}

impl Track {
    pub fn leads_to(&self, index: &IndexMeta) -> bool {
        self.index == index.id || index.succession.handovers.iter().any(|handover| handover.from == self.index)
    }

    /// Moves on to the heir of each earlier index that it has read to the end.
    pub fn follow(&mut self, index: &IndexMeta) {
        for handover in &index.succession.handovers {
            let is_at_end = self.places.iter().map(|place| place.next).eq(handover.ends.iter().copied());
            if handover.from == self.index && is_at_end {
                (self.index, self.places) = (handover.to, handover.starts.clone());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use shoal_model::{ClusterId, PrimaryTerm};

    use super::*;

    #[test]
    fn a_stored_cursor_is_read_as_it_was_written() {
        let state = ClusterState::empty(ClusterId([1; 16]));
        let places = vec![Place { next: 300, horizon: 0, term: PrimaryTerm(2) }, Place::default()];
        let tracks = vec![Track { name: "logs".into(), index: IndexId([2; 16]), places }];
        let cursor = Cursor { state: StateVersion(9), tracks, ..Cursor::new(&state, "logs") };
        const STORED: &str = "AePstdQDCQEEbG9ncwICAgICAgICAgICAgICAgICrAIAAgAAAA";
        assert_eq!(cursor.encode(), STORED);
        assert_eq!(Cursor::decode(STORED, &state, "logs"), Ok(cursor));
        for (text, expression) in [(STORED, "other"), (&STORED[..20], "logs"), ("", "logs"), ("0", "logs")] {
            assert_eq!(Cursor::decode(text, &state, expression).unwrap_err().status(), 400);
        }
    }
}
