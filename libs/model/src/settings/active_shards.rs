//! How many copies of a shard must be serving.

use std::str::FromStr;

use crate::units::not_a_number;
use crate::{Error, Result};

/// The value of `wait_for_active_shards`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActiveShards {
    All,
    Count(u32),
    /// A majority, unless there are only two copies.
    Quorum,
}

impl ActiveShards {
    /// How many copies that is, for a shard with this many replicas.
    pub fn required(self, replicas: u32) -> u32 {
        match self {
            Self::All => replicas.saturating_add(1),
            Self::Count(count) => count,
            Self::Quorum if replicas < 2 => 1,
            Self::Quorum => replicas.div_ceil(2) + 1,
        }
    }

    /// Reads `consistency`, the old spelling. `default` leaves it to the index.
    pub fn of_consistency(level: &str) -> Result<Option<Self>> {
        match level {
            "default" => Ok(None),
            "one" => Ok(Some(Self::Count(1))),
            "quorum" => Ok(Some(Self::Quorum)),
            "all" => Ok(Some(Self::All)),
            _ => Err(Error::illegal_argument(format!("[consistency] must be one, quorum or all, not [{level}]"))),
        }
    }
}

impl FromStr for ActiveShards {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse::<i32>() {
            Ok(..0) => Err(Error::illegal_argument("shard count cannot be a negative value")),
            Ok(count) => Ok(Self::Count(count as u32)),
            Err(_) if text == "all" => Ok(Self::All),
            Err(_) => {
                let reason = format!("cannot parse ActiveShardCount[{text}]");
                Err(Error::illegal_argument(reason).caused_by(not_a_number(text)))
            }
        }
    }
}
