//! `include` and `exclude`.

use std::collections::BTreeSet;

use shoal_dsl::aggs::{Selection, Selections};
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::aggs::{Format, Key, Real};
use shoal_rows::sortable;
use shoal_search::Pattern;

use super::mix;
use crate::memory::Memory;
use crate::values::{Meaning, Values, number_key};

/// For a compiled expression.
const REGEX_BYTES: usize = 1 << 20;
const PARTITION_SEED: u32 = 31;

#[derive(Default)]
pub struct Selector {
    include: Option<Test>,
    exclude: Option<Test>,
}

enum Test {
    Keys(BTreeSet<Key>),
    Regex(Pattern),
    Partition { number: i64, of: i64 },
}

impl Selector {
    pub fn new(
        name: &str,
        selections: &Selections,
        values: &Values,
        max_regex_length: usize,
        memory: &mut Memory,
    ) -> Result<Self> {
        let mut test = |selection: &Option<Selection>| {
            selection.as_ref().map(|selection| Test::new(name, selection, values, max_regex_length, memory)).transpose()
        };
        Ok(Self { include: test(&selections.include)?, exclude: test(&selections.exclude)? })
    }

    pub fn accepts(&self, key: impl FnOnce() -> Key) -> bool {
        if self.include.is_none() && self.exclude.is_none() {
            return true;
        }
        let key = key();
        self.include.as_ref().is_none_or(|test| test.holds(&key)) && !self.exclude.iter().any(|test| test.holds(&key))
    }
}

impl Test {
    fn new(
        name: &str,
        selection: &Selection,
        values: &Values,
        max_regex_length: usize,
        memory: &mut Memory,
    ) -> Result<Self> {
        match (selection, values.meaning) {
            (Selection::Values(texts), _) => {
                memory.charge(texts.iter().map(|text| text.len() + 2 * size_of::<Key>()).sum())?;
                texts.iter().filter_map(|text| key(text, values).transpose()).collect::<Result<_>>().map(Self::Keys)
            }
            (&Selection::Partition { number, of }, _) => Ok(Self::Partition { number: number.into(), of: of.into() }),
            (Selection::Regex(pattern), Meaning::Terms) if !matches!(values.format, Format::Ip) => {
                memory.charge(REGEX_BYTES)?;
                compile(pattern, max_regex_length).map(Self::Regex)
            }
            (Selection::Regex(_), _) => Err(Error::new(
                ErrorKind::AggregationExecution,
                format!(
                    "Aggregation [{name}] cannot support regular expression style include/exclude settings as they \
                     can only be applied to string fields. Use an array of values for include/exclude clauses"
                ),
            )),
        }
    }

    fn holds(&self, key: &Key) -> bool {
        match self {
            Self::Keys(keys) => keys.contains(key),
            Self::Regex(regex) => matches!(key, Key::Bytes(term) if regex.matches(term)),
            Self::Partition { number, of } => partition_hash(key).rem_euclid(*of) == *number,
        }
    }
}

/// None if no value of the field can equal it.
fn key(text: &str, values: &Values) -> Result<Option<Key>> {
    Ok(match values.meaning {
        Meaning::Numbers(codec) if codec.is_integer() => {
            values.whole(text, codec)?.map(|value| number_key(codec, value))
        }
        Meaning::Numbers(_) => Some(Key::Double(Real(values.double(text)?))),
        _ => Some(Key::Bytes(values.term(text)?)),
    })
}

/// OpenSearch's, so that a term falls in the same partition.
fn partition_hash(key: &Key) -> i64 {
    match key {
        Key::Bytes(term) => murmur3::murmur3_32(&mut &**term, PARTITION_SEED).map_or(0, |hash| (hash as i32).into()),
        Key::Long(value) => mix(*value as u64) as i64,
        Key::Unsigned(value) => mix(*value) as i64,
        Key::Double(Real(value)) => mix(sortable::to_i64(sortable::from_f64(*value)) as u64) as i64,
        Key::Tuple(_) | Key::Missing => 0,
    }
}

fn compile(pattern: &str, limit: usize) -> Result<Pattern> {
    let length = pattern.chars().count();
    if length > limit {
        return Err(Error::illegal_argument(format!(
            "The length of regex [{length}] used in the request has exceeded the allowed maximum of [{limit}]. This \
             maximum can be set by changing the [index.max_regex_length] index level setting."
        )));
    }
    Pattern::regexp(pattern)
}
