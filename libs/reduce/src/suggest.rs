//! The suggestions of some shards, and merging them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use serde::{Deserialize, Serialize};
use shoal_model::{Error, ErrorKind, Result};
use shoal_source::write_string;

use crate::{Slot, write_real};

/// By name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Suggestions(pub BTreeMap<String, Suggestion>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suggestion {
    pub kind: Kind,
    pub size: usize,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Term { by_frequency: bool },
    Phrase,
    Completion { skips_duplicates: bool },
}

/// A part of the given text, and what could stand in its place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Entry {
    pub text: String,
    /// In UTF-16 units.
    pub offset: usize,
    pub length: usize,
    /// What a phrase must score more than.
    pub cutoff: f64,
    pub options: Vec<Choice>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Choice {
    pub text: String,
    pub score: f32,
    /// How many documents have a term.
    pub frequency: u64,
    pub highlighted: Option<String>,
    pub collate_match: Option<bool>,
    /// Of a completion: the shard, the segment and the document that it comes from, and that document as a hit.
    pub place: (Option<Slot>, u32, u32),
    pub hit: String,
    pub contexts: BTreeMap<String, Vec<String>>,
}

impl Kind {
    pub fn compare(self, a: &Choice, b: &Choice) -> Ordering {
        let (score, frequency) = (b.score.total_cmp(&a.score), b.frequency.cmp(&a.frequency));
        let first =
            if self == (Self::Term { by_frequency: true }) { frequency.then(score) } else { score.then(frequency) };
        first.then_with(|| a.text.cmp(&b.text)).then(a.place.cmp(&b.place))
    }

    fn name(self) -> &'static str {
        match self {
            Self::Term { .. } => "term",
            Self::Phrase => "phrase",
            Self::Completion { .. } => "completion",
        }
    }
}

impl Suggestions {
    pub fn merge(&mut self, other: Self) -> Result<()> {
        for (name, theirs) in other.0 {
            let Some(ours) = self.0.get_mut(&name) else {
                self.0.insert(name, theirs);
                continue;
            };
            let parts = |it: &Suggestion| {
                it.entries.iter().map(|it| (it.text.clone(), it.offset, it.length)).collect::<Vec<_>>()
            };
            if parts(ours) != parts(&theirs) {
                let reason = format!("the indices analyse the text of the suggestion [{name}] in different ways");
                return Err(Error::new(ErrorKind::IllegalState, reason));
            }
            for (entry, other) in ours.entries.iter_mut().zip(theirs.entries) {
                entry.merge(other, ours.kind, ours.size);
            }
        }
        Ok(())
    }

    /// Writes the object that a response has under `suggest`.
    pub fn write(self, typed_keys: bool, out: &mut Vec<u8>) {
        out.push(b'{');
        for (name, Suggestion { kind, size, entries }) in self.0 {
            comma(out);
            write_string(out, &if typed_keys { format!("{}#{name}", kind.name()) } else { name });
            out.extend(b":[");
            for Entry { text, offset, length, cutoff, mut options } in entries {
                open_with_text(out, &text);
                // Writing to a vector cannot fail.
                let _ = write!(out, r#","offset":{offset},"length":{length},"options":["#);
                options.retain(|option| kind != Kind::Phrase || f64::from(option.score) > cutoff);
                options.sort_by(|a, b| kind.compare(a, b));
                options.iter().take(size).for_each(|option| option.write(kind, out));
                out.extend(b"]}");
            }
            out.push(b']');
        }
        out.push(b'}');
    }
}

impl Entry {
    fn merge(&mut self, mut other: Self, kind: Kind, size: usize) {
        self.cutoff = self.cutoff.max(other.cutoff);
        self.options.append(&mut other.options);
        if let Kind::Completion { skips_duplicates } = kind {
            let mut seen = HashSet::new();
            self.options.sort_by(|a, b| kind.compare(a, b));
            self.options.retain(|option| !skips_duplicates || seen.insert(option.text.clone()));
            return self.options.truncate(size);
        }
        self.options.sort_by(|a, b| a.text.cmp(&b.text));
        self.options.dedup_by(|next, kept| {
            let is_same = next.text == kept.text;
            if is_same {
                kept.score = kept.score.max(next.score);
                kept.frequency += next.frequency;
                kept.collate_match = kept.collate_match.max(next.collate_match);
            }
            is_same
        });
    }
}

impl Choice {
    fn write(&self, kind: Kind, out: &mut Vec<u8>) {
        open_with_text(out, &self.text);
        if let Some(highlighted) = &self.highlighted {
            out.extend(br#","highlighted":"#);
            write_string(out, highlighted);
        }
        if let Some(members) = self.hit.strip_prefix('{').and_then(|hit| hit.strip_suffix('}')) {
            out.push(b',');
            out.extend(members.as_bytes());
        } else {
            out.extend(br#","score":"#);
            write_real(out, self.score);
        }
        if matches!(kind, Kind::Term { .. }) {
            let _ = write!(out, r#","freq":{}"#, self.frequency);
        }
        if let Some(matches) = self.collate_match {
            let _ = write!(out, r#","collate_match":{matches}"#);
        }
        if !self.contexts.is_empty() {
            let _ = write!(out, r#","contexts":{}"#, serde_json::json!(self.contexts));
        }
        out.push(b'}');
    }
}

fn comma(out: &mut Vec<u8>) {
    out.extend(out.last().filter(|last| !b"[{".contains(last)).map(|_| b','));
}

fn open_with_text(out: &mut Vec<u8>, text: &str) {
    comma(out);
    out.extend(br#"{"text":"#);
    write_string(out, text);
}
