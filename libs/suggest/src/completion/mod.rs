//! The heaviest inputs of a completion field that start with a text. Each document is offered once.

mod contexts;
mod fuzzy;

use foldhash::{HashMap, HashSet};
use serde_json::Value;
use shoal_dsl::json::{Object, object, string};
use shoal_mapping::{Completion, CompletionEntry, Field, FieldKind};
use shoal_model::{Error, Result};
use shoal_reduce::suggest::{Choice, Entry, Kind};
use shoal_search::{Pattern, ShardContext};
use shoal_segment::{LiveSegment, NO_MORE_DOCS};

use self::fuzzy::{Fuzzy, Verdict};
use crate::options::Options;
use crate::request::Common;

const MAX_FUZZY_BYTES: usize = 1024;

pub(crate) struct Completer {
    fuzzy: Option<Fuzzy>,
    regex: Option<Pattern>,
    contexts: Object,
    skips_duplicates: bool,
}

impl Completer {
    pub fn parse(options: &mut Options<'_>, regex: Option<&Value>) -> Result<Self> {
        if let Some(json) = options.get("regex") {
            let mut options = Options::new("regex", json)?;
            // Patterns have a limit of their own.
            options.get("max_determinized_states");
            if options.text("flags")?.is_some_and(|flags| !flags.eq_ignore_ascii_case("ALL")) {
                return Err(Error::unsupported("[flags] other than ALL in the regex of a completion"));
            }
            options.finish(())?;
        }
        let completer = Self {
            fuzzy: options.get("fuzzy").map(Fuzzy::parse).transpose()?.flatten(),
            regex: regex.map(|regex| Pattern::regexp(&format!("({})@", string("regex", regex)?))).transpose()?,
            contexts: options
                .get("contexts")
                .map(|json| object("contexts", json))
                .transpose()?
                .cloned()
                .unwrap_or_default(),
            skips_duplicates: options.flag("skip_duplicates", false)?,
        };
        if completer.fuzzy.is_some() && completer.regex.is_some() {
            return Err(Error::illegal_argument("can not use 'fuzzy' options with 'regex"));
        }
        Ok(completer)
    }

    pub fn run(&self, common: &Common, field: &Field, context: &ShardContext<'_>) -> Result<(Kind, Vec<Entry>)> {
        let FieldKind::Completion(completion) = &field.kind else {
            return Err(Error::illegal_argument(format!("Field [{}] is not a completion suggest field", common.field)));
        };
        // OpenSearch checks the name, and then takes the field's own analyzer.
        common.named_analyzer(context)?;
        let kind = Kind::Completion { skips_duplicates: self.skips_duplicates };
        let mut walk = Walk {
            field,
            completion,
            context,
            wanted: contexts::read(&self.contexts, &completion.contexts)?,
            best: Best { kind, size: common.shard_size, choices: Vec::new(), worst: None },
        };
        if let Some(pattern) = &self.regex {
            walk.shard(&[], &|key| if pattern.matches(key) { Verdict::Match(0.0) } else { Verdict::Miss })?;
        } else {
            for typed in completion.search_keys(&common.text)?.iter().filter(|typed| !typed.is_empty()) {
                match self.fuzzy.filter(|_| typed.len() <= MAX_FUZZY_BYTES).map(|fuzzy| (fuzzy, fuzzy.split(typed))) {
                    Some((fuzzy, parts)) => walk.shard(parts.0, &|key| fuzzy.judge(typed, &parts, key))?,
                    None => walk.shard(typed, &|_| Verdict::Match(0.0))?,
                }
            }
        }
        walk.best.settle();
        Ok((kind, vec![Entry { options: walk.best.choices, ..common.whole_entry() }]))
    }
}

struct Walk<'a> {
    field: &'a Field,
    completion: &'a Completion,
    context: &'a ShardContext<'a>,
    wanted: Vec<contexts::Wanted>,
    best: Best,
}

impl Walk<'_> {
    /// Offers the entries whose keys start with `lead` and pass `judge`.
    fn shard(&mut self, lead: &[u8], judge: &dyn Fn(&[u8]) -> Verdict) -> Result<()> {
        self.context
            .snapshot
            .segments
            .iter()
            .zip(0..)
            .try_for_each(|(live, place)| self.segment(live, place, lead, judge))
    }

    fn segment(&mut self, live: &LiveSegment, place: u32, lead: &[u8], judge: &dyn Fn(&[u8]) -> Verdict) -> Result<()> {
        let Some(terms) = live.segment.terms(self.field.id)? else { return Ok(()) };
        let mut cursor = terms.cursor();
        let mut next = cursor.seek(lead);
        while let Some(info) = next.filter(|_| cursor.term().starts_with(lead)) {
            self.context.cancel.check()?;
            let entry =
                CompletionEntry::decode(cursor.term()).ok_or_else(|| Error::corrupt("a completion is malformed"))?;
            let boost = match judge(entry.key) {
                Verdict::Match(boost) => {
                    entry.context.map_or(Some(0.0), |it| contexts::boost(&self.wanted, it)).map(|it| it + boost)
                }
                Verdict::Miss => None,
                Verdict::DeadEnd(length) => {
                    // No byte of a key is 0xFF.
                    let past = [&entry.key[..length], &[0xFF]].concat();
                    next = cursor.seek(&past);
                    continue;
                }
            };
            let score = boost.map(|boost| match entry.weight as f32 {
                weight if boost == 0.0 || weight == 0.0 => weight + boost,
                weight => weight * boost,
            });
            if let Some(score) = score.filter(|score| self.best.has_room_for(*score, entry.surface)) {
                let context = entry.context.and_then(|(at, value)| {
                    Some((self.completion.contexts.get(at)?.name.clone(), vec![value.to_owned()]))
                });
                let choice = Choice {
                    text: entry.surface.to_owned(),
                    score,
                    contexts: context.into_iter().collect(),
                    ..Choice::default()
                };
                let (mut postings, mut room) = (terms.postings(&info)?, self.best.size);
                while postings.doc() != NO_MORE_DOCS && room > 0 {
                    if live.is_live(postings.doc()) {
                        self.best.offer(Choice { place: (None, place, postings.doc()), ..choice.clone() });
                        room -= 1;
                    }
                    postings.advance();
                }
            }
            next = cursor.advance();
        }
        Ok(())
    }
}

struct Best {
    kind: Kind,
    size: usize,
    choices: Vec<Choice>,
    /// The score and the text of the last choice, once there have been enough.
    worst: Option<(f32, String)>,
}

impl Best {
    fn has_room_for(&self, score: f32, text: &str) -> bool {
        self.worst.as_ref().is_none_or(|(least, last)| score > *least || (score == *least && text <= last.as_str()))
    }

    fn offer(&mut self, choice: Choice) {
        self.choices.push(choice);
        if self.choices.len() >= 2 * self.size + 16 {
            self.settle();
        }
    }

    /// Keeps the best choice of each document, with the contexts of the others.
    fn settle(&mut self) {
        let (kind, mut offered) = (self.kind, std::mem::take(&mut self.choices));
        offered.sort_by(|a, b| kind.compare(a, b));
        let (mut places, mut texts) = (HashMap::<_, usize>::default(), HashSet::default());
        for choice in offered {
            if let Some(&place) = places.get(&choice.place) {
                for (name, values) in choice.contexts {
                    let known = self.choices[place].contexts.entry(name).or_default();
                    known.extend(values);
                    known.sort();
                    known.dedup();
                }
            } else if self.choices.len() < self.size
                && (kind != Kind::Completion { skips_duplicates: true } || texts.insert(choice.text.clone()))
            {
                places.insert(choice.place, self.choices.len());
                self.choices.push(choice);
            }
        }
        self.worst = self.choices.get(self.size - 1).map(|last| (last.score, last.text.clone()));
    }
}
