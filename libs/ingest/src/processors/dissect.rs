//! `dissect`: cuts a text at the delimiters between the keys of a pattern such as `%{ip} [%{time}]`.

use std::collections::BTreeMap;

use shoal_model::{Error, Result};

use super::{CANNOT_PROCESS, Input, Processor};
use crate::config::{Compiler, Config};

struct Dissector {
    lead: String,
    cuts: Vec<Cut>,
    outputs: Vec<Output>,
}

/// What ends a key's value.
struct Cut {
    delimiter: String,
    /// `->`: the delimiter may repeat.
    skips_padding: bool,
}

/// Values are named by the places of their keys.
enum Output {
    Joined { field: String, values: Vec<usize> },
    Pair { field: usize, value: usize },
}

struct Key<'p> {
    place: usize,
    modifier: Option<char>,
    name: &'p str,
    order: u32,
}

impl<'p> Key<'p> {
    fn parse(written: &'p str, place: usize) -> Result<Self, String> {
        let name = written.trim_start_matches(['+', '?', '*', '&']);
        let modifiers = &written[..written.len() - name.len()];
        let modifier = modifiers.chars().next();
        let ordered = name.rsplit_once('/').and_then(|(name, order)| Some((name, order.parse().ok()?)));
        let (name, order) = ordered.filter(|_| modifier == Some('+')).unwrap_or((name, 0));
        if modifiers.len() > 1 || (modifier.is_some() && name.contains(['+', '?', '*', '&'])) {
            return Err(format!("the key [{written}] has more than one modifier"));
        }
        if name.is_empty() && modifier.is_some_and(|modifier| modifier != '?') {
            return Err(format!("the key [{written}] has no name"));
        }
        Ok(Self { place, modifier, name, order })
    }
}

impl Dissector {
    fn parse(pattern: &str) -> Result<Self, String> {
        fn next_key(text: &str) -> Option<(&str, &str, &str)> {
            let (before, rest) = text.split_once("%{")?;
            rest.split_once('}').map(|(key, after)| (before, key, after))
        }
        let (lead, first, after) = next_key(pattern).ok_or("Unable to find any keys or delimiters.")?;
        let (mut next, mut cuts, mut by_name) = (Some((first, after)), Vec::new(), BTreeMap::<_, Vec<Key>>::new());
        while let Some((written, rest)) = next {
            let following = next_key(rest);
            let key = Key::parse(written.strip_suffix("->").unwrap_or(written), cuts.len())?;
            let delimiter = following.map_or(rest, |(delimiter, ..)| delimiter).to_owned();
            cuts.push(Cut { delimiter, skips_padding: written.ends_with("->") });
            if !key.name.is_empty() && key.modifier != Some('?') {
                by_name.entry((key.name, matches!(key.modifier, Some('*' | '&')))).or_default().push(key);
            }
            next = following.map(|(_, key, after)| (key, after));
        }
        let mut groups: Vec<_> = by_name.into_iter().collect();
        groups.sort_by_key(|(_, keys)| keys[0].place);
        let outputs = groups.into_iter().map(|((name, is_pair), keys)| Output::of(name, is_pair, keys));
        Ok(Self { lead: lead.to_owned(), cuts, outputs: outputs.collect::<Result<_, _>>()? })
    }

    /// One value for each key.
    fn cut<'t>(&self, text: &'t str) -> Option<Vec<&'t str>> {
        let mut rest = text.strip_prefix(&self.lead).filter(|rest| !rest.is_empty())?;
        let mut values = Vec::with_capacity(self.cuts.len());
        while let Some(Cut { delimiter, skips_padding }) = self.cuts.get(values.len()) {
            if delimiter.is_empty() {
                values.push(rest);
                break;
            }
            let value;
            (value, rest) = rest.split_once(delimiter)?;
            values.push(value);
            while let Some(after) = rest.strip_prefix(delimiter) {
                rest = after;
                values.extend((!skips_padding && values.len() < self.cuts.len()).then_some(""));
            }
        }
        Some(values).filter(|values| values.len() == self.cuts.len())
    }
}

impl Output {
    fn of(name: &str, is_pair: bool, mut keys: Vec<Key>) -> Result<Self, String> {
        let with = |modifier| keys.iter().find(|key| key.modifier == Some(modifier)).map(|key| key.place);
        match (with('*'), with('&'), with('+')) {
            (Some(field), Some(value), _) if keys.len() == 2 => return Ok(Self::Pair { field, value }),
            _ if is_pair => return Err(format!("[*{name}] and [&{name}] must each stand once")),
            (.., Some(_)) => keys.sort_by_key(|key| key.order),
            (.., None) => drop(keys.drain(..keys.len() - 1)),
        }
        Ok(Self::Joined { field: name.to_owned(), values: keys.iter().map(|key| key.place).collect() })
    }
}

pub(super) fn dissect(config: &Config, _: &Compiler) -> Result<Processor> {
    let (input, pattern) = (Input::read(config)?, config.string("pattern")?);
    let separator = config.string_or("append_separator", "")?;
    let dissector = Dissector::parse(&pattern)
        .map_err(|why| config.refuse("pattern", format_args!("Unable to parse pattern: {pattern} Reason: {why}")))?;
    input.with_text(CANNOT_PROCESS, move |document, text| {
        let cut = dissector.cut(text).ok_or_else(|| {
            let reason = format!("Unable to find match for dissect pattern: {pattern} against source: {text}");
            Error::illegal_argument(reason).with("type", "find_match")
        })?;
        dissector.outputs.iter().try_for_each(|output| match output {
            Output::Pair { field, value } => document.set(cut[*field], cut[*value].into()),
            Output::Joined { field, values } if let [only] = values[..] => document.set(field, cut[only].into()),
            Output::Joined { field, values } => {
                document.allowance.check(values.len() * separator.len())?;
                document.set(field, values.iter().map(|place| cut[*place]).collect::<Vec<_>>().join(&separator).into())
            }
        })
    })
}
