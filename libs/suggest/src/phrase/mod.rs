//! Corrections of a whole phrase, by a noisy channel: how likely each word is to be mistyped so, times how likely the
//! words are to follow each other.

mod candidates;
mod model;

use serde_json::{Value, json};
use shoal_analysis::{Analyzer, TokenKind};
use shoal_dsl::json::{Object, object, one_or_many};
use shoal_mapping::Field;
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::suggest::{Choice, Entry, Kind};
use shoal_search::ShardContext;

use self::candidates::{Candidate, Generator};
use self::model::{Model, Smoothing};
use crate::Collate;
use crate::dictionary::Dictionary;
use crate::options::Options;
use crate::request::Common;

const MAX_WORDS: usize = 100;
const MAX_GENERATORS: usize = 100;
const MAX_STEPS: usize = 5_000_000;

pub(crate) struct Phrases {
    generators: Vec<Generator>,
    smoothing: Smoothing,
    /// Below 1 a share of the words, and from 1 on a count.
    max_errors: f64,
    confidence: f64,
    real_word: f64,
    /// Zero takes it from the analyzer.
    gram_size: usize,
    separator: String,
    forces_unigrams: bool,
    token_limit: usize,
    tags: Option<(String, String)>,
    collation: Option<Collation>,
}

struct Collation {
    template: Value,
    params: Object,
    /// Keeps the phrases that match nothing, and says which do.
    prunes: bool,
}

/// For each word of the text, its candidates. The first is the word itself.
type Places = Vec<Vec<Candidate>>;

impl Phrases {
    pub fn parse(options: &mut Options<'_>) -> Result<Self> {
        let generators = options.get("direct_generator").map(one_or_many).unwrap_or_default();
        if generators.len() > MAX_GENERATORS {
            return Err(Error::illegal_argument(format!("there may be at most {MAX_GENERATORS} generators")));
        }
        let mut generators = generators.iter().map(|json| Generator::parse(json, true)).collect::<Result<Vec<_>>>()?;
        if generators.is_empty() {
            generators.push(Generator::parse(&json!({}), false)?);
        }
        let mut single =
            |key, default, least| options.real(key, default, least..=f64::MAX).map(|it| f64::from(it as f32));
        Ok(Self {
            generators,
            max_errors: single("max_errors", 0.5, f64::MIN_POSITIVE)?,
            confidence: single("confidence", 1.0, 0.0)?,
            real_word: single("real_word_error_likelihood", 0.95, f64::MIN_POSITIVE)?,
            smoothing: Smoothing::parse(options.get("smoothing"))?,
            gram_size: options.count("gram_size", 0, 1..=MAX_WORDS)?,
            separator: options.text("separator")?.unwrap_or_else(|| " ".into()),
            forces_unigrams: options.flag("force_unigrams", true)?,
            token_limit: options.count("token_limit", 10, 1..=MAX_WORDS)?,
            tags: options.get("highlight").map(parse_tags).transpose()?,
            collation: options.get("collate").map(Collation::parse).transpose()?,
        })
    }

    pub fn run(
        &self,
        common: &Common,
        field: &Field,
        context: &ShardContext<'_>,
        collate: &mut Collate<'_>,
    ) -> Result<(Kind, Vec<Entry>)> {
        let (analyzer, dictionary) = (common.analyzer(field, context)?, Dictionary::open(field, context)?);
        let shingles = analyzer.shingles();
        if self.forces_unigrams && shingles.is_some_and(|(_, unigrams)| !unigrams) && self.generators[0].field.is_none()
        {
            return Err(Error::illegal_argument(format!(
                "The default analyzer for field: [{}] doesn't emit unigrams. If this is intentional try to set the analyzer explicitly",
                field.name
            )));
        }
        let mut entry = common.whole_entry();
        let places = if dictionary.is_empty() { Vec::new() } else { self.places(common, field, &analyzer, context)? };
        if places.is_empty() {
            return Ok((Kind::Phrase, vec![entry]));
        }
        let mut search = Search {
            places: &places,
            model: Model::new(&dictionary, self.smoothing, &self.separator),
            gram_size: if self.gram_size > 0 { self.gram_size } else { shingles.map_or(1, |(size, _)| size) }.min(3),
            real_word: self.real_word,
            path: Vec::new(),
            best: Vec::new(),
            size: common.shard_size,
            cutoff: 0.0,
            steps: 0,
        };
        search.explore(0.0, 0)?;
        search.cutoff = search.best.pop().map_or(0.0, |(as_typed, _)| as_typed * self.confidence);
        let errors =
            if self.max_errors >= 1.0 { self.max_errors } else { (self.max_errors * places.len() as f64).round() };
        search.explore(0.0, (errors as usize).max(1))?;
        entry.cutoff = search.cutoff;
        for (score, path) in search.best {
            let text = self.spell(&places, &path, None);
            let collated = self.collation.as_ref().map(|collation| collation.matches(&text, collate)).transpose()?;
            let collate_match = collated.filter(|_| self.collation.as_ref().is_some_and(|collation| collation.prunes));
            if collated != Some(false) || collate_match.is_some() {
                let highlighted = self.tags.as_ref().map(|tags| self.spell(&places, &path, Some(tags)));
                entry.options.push(Choice {
                    text,
                    score: score as f32,
                    highlighted,
                    collate_match,
                    ..Choice::default()
                });
            }
        }
        Ok((Kind::Phrase, vec![entry]))
    }

    /// None for a text that is too long.
    fn places(
        &self,
        common: &Common,
        field: &Field,
        analyzer: &Analyzer,
        context: &ShardContext<'_>,
    ) -> Result<Places> {
        let mut sources = Vec::new();
        for generator in &self.generators {
            let field = generator.field.as_ref().map_or(Some(field), |name| context.mapping.field(name));
            let dictionary = field.map(|field| Dictionary::open(field, context)).transpose()?;
            sources.extend(
                dictionary.filter(|dictionary| !dictionary.is_empty()).map(|dictionary| (generator, dictionary)),
            );
        }
        let Some((_, first)) = sources.first() else { return Ok(Vec::new()) };
        let (mut places, mut last_position, mut has_tokens) = (Places::new(), None, false);
        analyzer.try_analyze(&common.text, &mut |token| {
            let (is_stacked, is_full) =
                (last_position.replace(token.position) == Some(token.position), places.len() >= self.token_limit);
            has_tokens = true;
            match places.last_mut() {
                _ if is_full || (self.forces_unigrams && token.kind == TokenKind::Shingle) => {}
                Some(place) if is_stacked && token.kind == TokenKind::Synonym => {
                    place.extend(
                        Some(Candidate::new(token.term, self.real_word, first)?).filter(|it| it.occurrences > 0),
                    );
                }
                _ => places.push(vec![Candidate::new(token.term, 1.0, first)?]),
            }
            Ok(())
        })?;
        if has_tokens && places.is_empty() {
            return Err(Error::new(
                ErrorKind::IllegalState,
                "At least one unigram is required but all tokens were ngrams",
            ));
        } else if places.len() >= self.token_limit {
            return Ok(Vec::new());
        }
        for place in &mut places {
            let (mut others, word) = (place.split_off(1), &place[0].term);
            for (generator, dictionary) in &sources {
                others.append(&mut generator.draw(
                    word,
                    first.documents_with(word),
                    self.real_word,
                    dictionary,
                    context,
                )?);
            }
            others.sort_by(|a, b| a.term.cmp(&b.term));
            others.dedup_by(|a, b| a.term == b.term);
            others.sort_by(|a, b| b.rank.total_cmp(&a.rank));
            others.truncate(if sources.len() > 1 { common.shard_size } else { usize::MAX });
            place.append(&mut others);
        }
        Ok(places)
    }

    /// Tags go around each run of changed words.
    fn spell(&self, places: &Places, path: &[usize], tags: Option<&(String, String)>) -> String {
        let mut words = places.iter().zip(path).map(|(place, &choice)| &*place[choice].term);
        let runs = path.chunk_by(|a, b| (*a == 0) == (*b == 0)).map(|run| {
            let text = words.by_ref().take(run.len()).collect::<Vec<_>>().join(&self.separator);
            tags.filter(|_| run[0] > 0).map_or(text.clone(), |(pre, post)| format!("{pre}{text}{post}"))
        });
        runs.collect::<Vec<_>>().join(&self.separator)
    }
}

fn parse_tags(json: &Value) -> Result<(String, String)> {
    let mut options = Options::new("phrase][highlight", json)?;
    let tags = options.text("pre_tag")?.zip(options.text("post_tag")?);
    options
        .finish(tags)?
        .ok_or_else(|| Error::illegal_argument("Pre and post tag must both be null or both not be null."))
}

impl Collation {
    fn parse(json: &Value) -> Result<Self> {
        let mut options = Options::new("phrase][collate", json)?;
        let collation = Self {
            template: options.get("query").ok_or_else(|| Error::parsing("[collate] requires [query]"))?.clone(),
            params: options
                .get("params")
                .map(|params| object("params", params))
                .transpose()?
                .cloned()
                .unwrap_or_default(),
            prunes: options.flag("prune", false)?,
        };
        options.finish(collation)
    }

    fn matches(&self, phrase: &str, collate: &mut Collate<'_>) -> Result<bool> {
        let mut params = self.params.clone();
        params.insert("suggestion".into(), phrase.into());
        collate(&self.template, &params)
    }
}

struct Search<'a> {
    places: &'a Places,
    model: Model<'a>,
    gram_size: usize,
    real_word: f64,
    /// The candidate taken at each place so far.
    path: Vec<usize>,
    /// The best phrases with their scores, best first.
    best: Vec<(f64, Vec<usize>)>,
    size: usize,
    cutoff: f64,
    steps: usize,
}

impl Search<'_> {
    /// Tries every way to go on from `path`. `sum` is the logarithm of its likelihood.
    fn explore(&mut self, sum: f64, errors_left: usize) -> Result<()> {
        let (places, at) = (self.places, self.path.len());
        let Some(place) = places.get(at) else {
            // OpenSearch adds decimal logarithms and takes the natural power.
            let score = sum.exp();
            let rank = self.best.partition_point(|(other, _)| *other >= score);
            if score > self.cutoff && rank < self.size {
                self.best.insert(rank, (score, self.path.clone()));
                self.best.truncate(self.size);
            }
            return Ok(());
        };
        for (choice, candidate) in place.iter().enumerate().take(if errors_left > 0 { usize::MAX } else { 1 }) {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(Error::illegal_argument(
                    "there are too many phrases to try; lower [max_errors] or the [size] of the generators",
                ));
            }
            self.path.push(choice);
            let words: Vec<&Candidate> =
                ((at + 1).saturating_sub(self.gram_size)..=at).map(|at| &places[at][self.path[at]]).collect();
            let channel = if candidate.likeness == 1.0 { self.real_word } else { candidate.likeness };
            let likelihood = channel * self.model.likelihood(&words)?;
            self.explore(sum + likelihood.log10(), errors_left - usize::from(choice > 0))?;
            self.path.pop();
        }
        Ok(())
    }
}
