//! Which shard holds a document.

use serde::{Deserialize, Serialize};

/// Orders documents so that each shard owns one range of keys, which can be cut anywhere.
///
/// The high half is the hash modulo the number of routing shards, which is all that OpenSearch looks at; the low half
/// is the hash itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RoutingKey(u64);

/// The routing keys of an index, in equal runs over its shards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeySpace {
    pub shards: u32,
    /// A multiple of `shards`.
    pub routing_shards: u32,
    /// How many routing shards the documents of one custom routing value spread over.
    pub partition_size: u32,
}

impl KeySpace {
    pub const MOST_SHARDS: u32 = 1024;

    /// With OpenSearch's default number of routing shards: as many doublings as stay within 1,024, and at least one.
    pub fn new(shards: u32) -> Self {
        let doublings = 10_u32.saturating_sub(shards.next_power_of_two().ilog2()).max(1);
        Self { shards, routing_shards: shards << doublings, partition_size: 1 }
    }

    pub fn key(&self, id: &str, routing: Option<&str>) -> RoutingKey {
        let hash = match routing {
            Some(routing) if self.partition_size > 1 => {
                hash(routing).wrapping_add(hash(id).rem_euclid(self.partition_size as i32))
            }
            Some(routing) => hash(routing),
            None => hash(id),
        };
        self.key_of_hash(hash)
    }

    pub fn shard_of(&self, id: &str, routing: Option<&str>) -> u32 {
        if self.shards == 1 { 0 } else { self.owner(self.key(id, routing)) }
    }

    /// The shards that can hold documents written with this routing value; one may come more than once.
    pub fn shards_of_routing(&self, routing: &str) -> impl Iterator<Item = u32> {
        let (space, hash) = (*self, hash(routing));
        (0..space.partition_size as i32).map(move |offset| space.owner(space.key_of_hash(hash.wrapping_add(offset))))
    }

    pub fn owner(&self, key: RoutingKey) -> u32 {
        (key.0 >> 32) as u32 / (self.routing_shards / self.shards)
    }

    fn key_of_hash(&self, hash: i32) -> RoutingKey {
        let remainder = i64::from(hash).rem_euclid(i64::from(self.routing_shards)) as u64;
        RoutingKey(remainder << 32 | u64::from(hash as u32))
    }
}

/// Murmur3 over UTF-16 code units, as Java hashes a string.
fn hash(text: &str) -> i32 {
    let units: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    murmur3::murmur3_32(&mut units.as_slice(), 0).expect("reading a slice cannot fail") as i32
}
