//! From index templates to the definition of a new index.

mod check;
mod mappings;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_mapping::timestamp_option;
use shoal_model::settings::AutoCreate;
use shoal_model::{
    Alias, Backing, ClusterState, Error, ErrorKind, IndexDefinition, IndexSettings, Result, Template, TemplateKind,
};
use shoal_source::glob;

pub use self::check::{orphaned_streams, stored};

const HIDDEN: &str = "index.hidden";

/// What is left when the layers of an index are merged.
#[derive(Debug)]
pub struct Composed {
    pub settings: IndexSettings,
    pub mapping: Option<Value>,
    pub aliases: Vec<(String, Alias)>,
}

/// The index that a request to create `name` makes.
pub fn new_index(state: &ClusterState, name: &str, request: &IndexDefinition) -> Result<Composed> {
    if let Ok((template, _)) = stream_template(state, name) {
        return Err(Error::illegal_argument(format!(
            "cannot create index with name [{name}], because it matches with template [{template}] that creates data \
             streams only, use create data stream api instead"
        )));
    }
    let (layers, kind) = layers_under(state, name, request);
    merge(name, &layers, kind)
}

/// An index of a data stream.
pub fn backing_index(state: &ClusterState, backing: &Backing) -> Result<Composed> {
    backing_of(state, stream_template(state, &backing.stream)?.1, &backing.timestamp_field, &backing.index_name())
}

/// The template that makes the indices of a data stream.
pub fn stream_template<'a>(state: &'a ClusterState, stream: &'a str) -> Result<(&'a Arc<str>, &'a Arc<Template>)> {
    winner(state, stream, false)
        .filter(|(_, template)| template.data_stream.is_some())
        .ok_or_else(|| Error::illegal_argument(format!("no matching index template found for data stream [{stream}]")))
}

fn backing_of(state: &ClusterState, template: &Template, timestamp: &str, name: &str) -> Result<Composed> {
    let beneath = IndexDefinition {
        settings: Some([(HIDDEN.to_owned(), "true".into())].into()),
        mapping: Some(json!({"properties": {timestamp: {"type": "date"}}})),
        aliases: None,
    };
    let above = IndexDefinition {
        mapping: Some(json!({"_data_stream_timestamp": timestamp_option(timestamp)})),
        ..IndexDefinition::default()
    };
    let all: Vec<_> = [&beneath].into_iter().chain(layers(state, template)).chain([&above]).collect();
    merge(name, &all, TemplateKind::Composable)
}

/// Its settings alone.
pub fn settings(state: &ClusterState, name: &str, request: &IndexDefinition) -> Result<IndexSettings> {
    merge_settings(&layers_under(state, name, request).0)
}

fn layers_under<'a>(
    state: &'a ClusterState,
    name: &'a str,
    request: &'a IndexDefinition,
) -> (Vec<&'a IndexDefinition>, TemplateKind) {
    let is_hidden = request.settings.as_ref().is_some_and(|it| it.get(HIDDEN).is_some_and(|it| it == "true"));
    if let Some((_, template)) = winner(state, name, is_hidden) {
        return (layers(state, template).chain([request]).collect(), TemplateKind::Composable);
    }
    let mut legacy: Vec<_> = matching(state, TemplateKind::Legacy, name, is_hidden).map(|(_, it)| it).collect();
    legacy.sort_by_key(|template| template.rank());
    (legacy.iter().map(|template| &template.definition).chain([request]).collect(), TemplateKind::Legacy)
}

/// The index that a template makes by itself.
pub fn sample(state: &ClusterState, template: &Template, index_name: &str) -> Result<Composed> {
    merge(index_name, &layers(state, template).collect::<Vec<_>>(), TemplateKind::Composable)
}

/// The composable template for a name. No two of one priority match the same name.
pub fn winner<'a>(
    state: &'a ClusterState,
    name: &'a str,
    is_hidden: bool,
) -> Option<(&'a Arc<str>, &'a Arc<Template>)> {
    matching(state, TemplateKind::Composable, name, is_hidden).max_by_key(|(_, template)| template.rank())
}

/// The templates of a kind that match some name which one of `patterns` matches.
pub fn overlapping<'a>(
    state: &'a ClusterState,
    kind: TemplateKind,
    patterns: &'a [String],
) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<Template>)> {
    state.templates(kind).filter(|(_, other)| other.patterns.iter().any(|a| patterns.iter().any(|b| overlap(a, b))))
}

/// A template for every index leaves hidden ones alone.
fn matching<'a>(
    state: &'a ClusterState,
    kind: TemplateKind,
    name: &'a str,
    is_hidden: bool,
) -> impl Iterator<Item = (&'a Arc<str>, &'a Arc<Template>)> {
    state.templates(kind).filter(move |(_, template)| {
        !(is_hidden && is_global(template)) && template.patterns.iter().any(|pattern| glob(pattern, name))
    })
}

/// Whether a write may create this index.
pub fn check_auto_create(state: &ClusterState, name: &str) -> Result<()> {
    let why = match &state.settings().auto_create {
        AutoCreate::Any => return Ok(()),
        AutoCreate::None => "is [false]".to_owned(),
        AutoCreate::Patterns(patterns) => match patterns.iter().find(|(pattern, _)| glob(pattern, name)) {
            Some((_, true)) => return Ok(()),
            Some((pattern, false)) => format!("contains [-{pattern}] which forbids automatic creation of the index"),
            None => {
                let spell = |(pattern, allows): &(String, bool)| format!("{}{pattern}", if *allows { "" } else { "-" });
                format!("([{}]) doesn't match", patterns.iter().map(spell).collect::<Vec<_>>().join(","))
            }
        },
    };
    let reason = format!("no such index [{name}] and [action.auto_create_index] {why}");
    Err(Error::new(ErrorKind::IndexNotFound, reason).with("index", name).with("index_uuid", "_na_"))
}

fn is_global(template: &Template) -> bool {
    template.patterns.iter().any(|pattern| pattern == "*")
}

/// Between two patterns with stars, the middles can always be laid end to end, so only the two ends can clash.
pub fn overlap(a: &str, b: &str) -> bool {
    let ends = |pattern| Some((str::split_once(pattern, '*')?.0, str::rsplit_once(pattern, '*')?.1));
    match (ends(a), ends(b)) {
        (Some((start, end)), Some((other_start, other_end))) => {
            (start.starts_with(other_start) || other_start.starts_with(start))
                && (end.ends_with(other_end) || other_end.ends_with(end))
        }
        _ => glob(a, b) || glob(b, a),
    }
}

/// From the weakest.
fn layers<'a>(state: &'a ClusterState, template: &'a Template) -> impl Iterator<Item = &'a IndexDefinition> {
    let components = template.composed_of.iter().filter_map(|name| state.template(TemplateKind::Component, name));
    components.map(|component| &component.definition).chain([&template.definition])
}

fn merge(name: &str, layers: &[&IndexDefinition], kind: TemplateKind) -> Result<Composed> {
    let mappings: Vec<_> = layers.iter().filter_map(|layer| layer.mapping.as_ref()).collect();
    let aliases = layers.iter().flat_map(|layer| layer.aliases.iter().flatten());
    let aliases: BTreeMap<_, _> = aliases.map(|(alias, it)| (alias.replace("{index}", name), it.clone())).collect();
    Ok(Composed {
        settings: merge_settings(layers)?,
        mapping: mappings::merge(&mappings, kind)?,
        aliases: aliases.into_iter().collect(),
    })
}

fn merge_settings(layers: &[&IndexDefinition]) -> Result<IndexSettings> {
    IndexSettings::from_flat(layers.iter().filter_map(|layer| layer.settings.clone()).flatten().collect())
}

#[cfg(test)]
mod tests {
    use super::overlap;

    #[test]
    fn patterns_overlap_if_one_name_matches_both() {
        for (a, b) in [("a*", "*b"), ("a*x*c", "ab*y*bc"), ("ab", "a*"), ("ab", "ab"), ("*", "x")] {
            assert!(overlap(a, b) && overlap(b, a), "{a} {b}");
        }
        for (a, b) in [("a*", "b*"), ("*a", "*b"), ("ab", "a*c"), ("a", "b"), ("a*a", "a")] {
            assert!(!overlap(a, b) && !overlap(b, a), "{a} {b}");
        }
    }
}
