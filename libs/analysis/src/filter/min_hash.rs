//! A signature of a text: the least hashes of its tokens.

use std::collections::BTreeSet;

use shoal_model::Result;

use super::Filter;
use crate::definition::Definition;
use crate::{Token, TokenKind};

const MAX_HASHES: usize = 1 << 16;

/// The high half first, as they are ordered.
type Hash = (u64, u64);

pub(super) fn of(definition: &mut Definition) -> Result<Filter> {
    let hash_count = definition.number("hash_count", 1, 1..=MAX_HASHES)?;
    let bucket_count = definition.number("bucket_count", 512, 1..=MAX_HASHES)?;
    let set_size = definition.number("hash_set_size", 1, 1..=MAX_HASHES)?;
    let rotates = definition.flag("with_rotation", bucket_count > 1)? && set_size == 1;
    if hash_count * bucket_count * set_size > MAX_HASHES {
        return Err(definition.fault(format_args!("may keep at most {MAX_HASHES} hashes")));
    }
    let bucket_size = (1u64 << 32).div_ceil(bucket_count as u64);
    Ok(Filter::whole(move |input, out, run| {
        let utf16 = |term: &str| term.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        let hashes: Vec<Hash> = input.iter().map(|(token, _)| hash(&utf16(token.term))).collect();
        for number in 0..hash_count {
            run.spend(hashes.len() + bucket_count)?;
            let (salt, mut buckets) = (hash(&(number as u32).to_be_bytes()), vec![BTreeSet::new(); bucket_count]);
            let mix = |half: u64, salt| half.wrapping_mul(37).wrapping_add(salt);
            for mixed in hashes.iter().map(|hash| (mix(hash.0, salt.0), mix(hash.1, salt.1))) {
                let bucket = &mut buckets[((mixed.0 >> 32) / bucket_size) as usize];
                if bucket.insert(mixed) && bucket.len() > set_size {
                    bucket.pop_last();
                }
            }
            let filled: Vec<usize> = (0..bucket_count).filter(|&place| !buckets[place].is_empty()).collect();
            let next_filled = |place| filled.get(filled.partition_point(|&it| it < place)).or(filled.first()).copied();
            for place in (0..bucket_count).filter_map(|place| if rotates { next_filled(place) } else { Some(place) }) {
                for &hash in &buckets[place] {
                    let term = spelled(hash, (hash_count > 1).then_some(number as u32));
                    out.place(Token::new(&term, 0, 0, input.source.len(), TokenKind::MinHash))?;
                }
            }
        }
        Ok(())
    }))
}

fn hash(mut bytes: &[u8]) -> Hash {
    let hash = murmur3::murmur3_x64_128(&mut bytes, 0).unwrap_or_default();
    ((hash >> 64) as u64, hash as u64)
}

/// Eight UTF-16 units. One that is half of a pair becomes U+FFFD, as it does in Lucene's index.
fn spelled((high, low): Hash, number: Option<u32>) -> String {
    let bytes: Vec<u8> =
        number.into_iter().flat_map(u32::to_be_bytes).chain(high.to_be_bytes()).chain(low.to_be_bytes()).collect();
    String::from_utf16_lossy(&Vec::from_iter(bytes.as_chunks().0.iter().take(8).map(|unit| u16::from_be_bytes(*unit))))
}
