//! The `significant_terms` and `significant_text` aggregations.

use shoal_model::{Error, Result, Script};

use super::param::{Body, Param};
use super::{Kind, Ranking, Selections, Source, source};
use crate::json;
use crate::query::Query;

#[derive(Clone, Debug)]
pub struct Significant {
    /// Has a field and no script.
    pub source: Source,
    pub selections: Selections,
    /// Its order is not used.
    pub ranking: Ranking,
    pub heuristic: Heuristic,
    pub background: Option<Query>,
    /// Present if terms come from analysing `_source`.
    pub text: Option<TextSource>,
}

#[derive(Clone, Debug, Default)]
pub struct TextSource {
    /// Empty for the field itself.
    pub source_fields: Vec<String>,
    pub filter_duplicates: bool,
}

#[derive(Clone, Debug)]
pub enum Heuristic {
    Jlh,
    Percentage,
    MutualInformation { negatives: bool, superset: bool },
    ChiSquare { negatives: bool, superset: bool },
    Gnd { superset: bool },
    Script(Script),
}

const HEURISTICS: [&str; 6] = ["jlh", "percentage", "mutual_information", "chi_square", "gnd", "script_heuristic"];

pub(super) fn parse(body: &Body, mut text: Option<TextSource>) -> Result<Kind> {
    let mut ranking = Ranking { min_doc_count: 3, ..Ranking::default() };
    let (mut selections, mut heuristic, mut background) = (Selections::default(), Heuristic::Jlh, None);
    let source = source::of_field(body, |param| {
        match (param.key, &mut text) {
            ("size" | "shard_size" | "min_doc_count" | "shard_min_doc_count", _) | ("execution_hint", None) => {
                ranking.set(param, body)?
            }
            ("include" | "exclude", _) => selections.set(param)?,
            ("background_filter", _) => background = Some(param.read(Query::parse)?),
            ("source_fields", Some(text)) => text.source_fields = json::strings(param.key, param.value)?,
            ("filter_duplicate_text", Some(text)) => text.filter_duplicates = param.boolean()?,
            (key, _) if HEURISTICS.contains(&key) => heuristic = read_heuristic(param)?,
            _ => return Err(param.unknown_among(HEURISTICS)),
        }
        Ok(())
    })?;
    let ranking = ranking.completed(2);
    Ok(Kind::Significant(Significant { source, selections, ranking, heuristic, background, text }.into()))
}

fn read_heuristic(param: Param) -> Result<Heuristic> {
    let (mut negatives, mut superset, mut script) = (false, true, None);
    param.each(|inner| {
        match (param.key, inner.key) {
            ("mutual_information" | "chi_square", "include_negatives") => negatives = inner.boolean()?,
            ("mutual_information" | "chi_square" | "gnd", "background_is_superset") => superset = inner.boolean()?,
            ("script_heuristic", "script") => script = Some(inner.script()?),
            _ => return Err(inner.unknown()),
        }
        Ok(())
    })?;
    Ok(match param.key {
        "jlh" => Heuristic::Jlh,
        "percentage" => Heuristic::Percentage,
        "mutual_information" => Heuristic::MutualInformation { negatives, superset },
        "chi_square" => Heuristic::ChiSquare { negatives, superset },
        "gnd" => Heuristic::Gnd { superset },
        _ => Heuristic::Script(script.ok_or_else(|| param.failed(Error::illegal_argument("Required [script]")))?),
    })
}
