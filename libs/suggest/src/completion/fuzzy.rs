//! Keys that start with nearly what was typed.

use serde_json::Value;
use shoal_dsl::json::{boolean, string};
use shoal_model::{Error, Result};

use crate::options::Options;

const INT_MAX: usize = i32::MAX as usize;

#[derive(Clone, Copy)]
pub(super) struct Fuzzy {
    edits: usize,
    transpositions: bool,
    min_length: usize,
    prefix_length: usize,
    /// Counts characters instead of bytes.
    is_unicode_aware: bool,
}

/// What a key is to a search.
pub(super) enum Verdict {
    /// With its boost.
    Match(f32),
    Miss,
    /// No key that starts with this many of its bytes matches.
    DeadEnd(usize),
}

impl Fuzzy {
    pub fn parse(json: &Value) -> Result<Option<Self>> {
        if !json.is_object() {
            return if boolean("fuzzy", json)? { Self::parse(&serde_json::json!({})) } else { Ok(None) };
        }
        let mut options = Options::new("fuzzy", json)?;
        let edits = match options.get("fuzziness").map(|it| string("fuzziness", it)).transpose()? {
            // OpenSearch works out AUTO without the text, as for a word of five letters.
            Some(text) if !text.to_uppercase().starts_with("AUTO") => {
                let edits = text.parse::<f32>().ok().filter(|edits| *edits >= 0.0);
                (edits.ok_or_else(|| Error::illegal_argument(format!("Invalid fuzziness value: {text}")))? as usize)
                    .min(2)
            }
            _ => 1,
        };
        // It bounds an automaton that Shoal does not build.
        options.count("max_determinized_states", 0, 0..=INT_MAX)?;
        let fuzzy = Self {
            edits,
            transpositions: options.flag("transpositions", true)?,
            min_length: options.count("min_length", 3, 0..=INT_MAX)?,
            prefix_length: options.count("prefix_length", 1, 0..=INT_MAX)?,
            is_unicode_aware: options.flag("unicode_aware", false)?,
        };
        options.finish(Some(fuzzy))
    }

    fn units(self, key: &[u8]) -> impl Iterator<Item = &[u8]> {
        key.chunk_by(move |_, next| self.is_unicode_aware && next & 0xC0 == 0x80)
    }

    /// The bytes that every match starts with, and the units after them, in which there may be edits.
    pub fn split(self, typed: &[u8]) -> (&[u8], Vec<&[u8]>) {
        let length = self.units(typed).count();
        let exact = if length < self.min_length { length } else { self.prefix_length };
        let (lead, rest) = typed.split_at(self.units(typed).take(exact).map(<[u8]>::len).sum());
        (lead, self.units(rest).collect())
    }

    /// The boost is how many bytes the shortest match has in common with the start of what was typed.
    pub fn judge(self, typed: &[u8], (lead, wanted): &(&[u8], Vec<&[u8]>), key: &[u8]) -> Verdict {
        let (mut before, mut row): (Vec<usize>, Vec<usize>) = (Vec::new(), (0..=wanted.len()).collect());
        let (mut units, mut used, mut last_unit) = (self.units(&key[lead.len()..]), lead.len(), None);
        while row[wanted.len()] > self.edits {
            let Some(unit) = units.next() else { return Verdict::Miss };
            let mut next = vec![row[0] + 1];
            for (at, &letter) in wanted.iter().enumerate() {
                let is_swap = self.transpositions && at > 0 && wanted[at - 1] == unit && last_unit == Some(letter);
                let swapped = if is_swap { before[at - 1] + 1 } else { usize::MAX };
                next.push((row[at] + usize::from(letter != unit)).min(row[at + 1] + 1).min(next[at] + 1).min(swapped));
            }
            (before, used, last_unit) = (std::mem::replace(&mut row, next), used + unit.len(), Some(unit));
            if row.iter().all(|&edits| edits > self.edits) {
                return Verdict::DeadEnd(used);
            }
        }
        Verdict::Match(key[..used].iter().zip(typed).take_while(|(a, b)| a == b).count() as f32)
    }
}
