//! Reading what the source has.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};
use shoal_source::glob;

use crate::client::escaped;
use crate::definition::{Definition, PIPELINES};
use crate::{Import, Result};

const SEARCH_PIPELINE: &str = "index.search.default_pipeline";

pub(crate) struct Survey {
    pub datasets: Vec<Dataset>,
    /// Each comes after what it uses.
    pub objects: Vec<Object>,
}

/// An index, or a data stream.
pub(crate) struct Dataset {
    pub name: String,
    pub is_stream: bool,
    /// Tells it from another of the same name.
    pub identity: String,
    /// The names and ids of the indices that hold its documents.
    pub indices: Vec<(String, String)>,
    /// A data stream's is that of its newest index.
    pub definition: Definition,
    pub standing: Standing,
}

impl Dataset {
    /// The start of the method and path of a search of `index`, which no pipeline may filter or rewrite.
    pub fn search_of(&self, index: &str) -> String {
        // Elasticsearch has neither the setting nor the parameter.
        let has_pipeline = self.definition.settings.contains_key(SEARCH_PIPELINE);
        let option = if has_pipeline { "&search_pipeline=_none" } else { "" };
        format!("POST /{}/_search?allow_partial_search_results=false{option}", escaped(index))
    }

    /// At most `wanted`, and one less than the index allows a search.
    pub fn page_size(&self, wanted: u16) -> usize {
        let limit = self.definition.texts(&["index.max_result_window"]).find_map(|text| text.parse::<usize>().ok());
        limit.map_or(usize::MAX, |limit| limit.saturating_sub(1).max(1)).min(wanted.into())
    }
}

/// Whether Shoal has a dataset.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Absent,
    /// An earlier import created it.
    Imported,
    /// Somebody else did, and it stays as they defined it.
    Adopted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Script,
    IngestPipeline,
    SearchPipeline,
    ComponentTemplate,
    IndexTemplate,
    LegacyTemplate,
}

pub(crate) struct Object {
    pub kind: Kind,
    pub name: String,
    /// As it is put.
    pub body: Value,
}

impl Kind {
    fn path_and_noun(self) -> (&'static str, &'static str) {
        match self {
            Self::Script => ("/_scripts", "script"),
            Self::IngestPipeline => ("/_ingest/pipeline", "ingest pipeline"),
            Self::SearchPipeline => ("/_search/pipeline", "search pipeline"),
            Self::ComponentTemplate => ("/_component_template", "component template"),
            Self::IndexTemplate => ("/_index_template", "index template"),
            Self::LegacyTemplate => ("/_template", "template"),
        }
    }
}

impl Object {
    pub fn path(&self) -> String {
        format!("{}/{}", self.kind.path_and_noun().0, escaped(&self.name))
    }

    pub fn definition(&self) -> Option<Definition> {
        match self.kind {
            Kind::LegacyTemplate => Some(Definition::of(&self.body)),
            Kind::ComponentTemplate | Kind::IndexTemplate => Some(Definition::of(&self.body["template"])),
            _ => None,
        }
    }

    pub fn set_settings(&mut self, definition: Definition) {
        let holder =
            if self.kind == Kind::LegacyTemplate { Some(&mut self.body) } else { self.body.get_mut("template") };
        if let Some(settings) = holder.and_then(|holder| holder.get_mut("settings")) {
            *settings = definition.settings.into();
        }
    }

    pub fn texts(&self, key: &str) -> impl Iterator<Item = &str> {
        self.body[key].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The source installed it for features of its own.
    fn is_built_in(&self) -> bool {
        let mut patterns = self.texts("index_patterns").peekable();
        let is_for_system_indices = patterns.peek().is_some() && patterns.all(|pattern| pattern.starts_with('.'));
        is_for_system_indices || self.name.starts_with('.') || self.body["_meta"]["managed"] == true
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.path_and_noun().1, self.name)
    }
}

impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if self.is_stream { "data stream" } else { "index" }, self.name)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The last pattern that matches decides, and one that starts with `-` leaves out. Only a dot matches a leading dot.
fn is_chosen(patterns: &[String], name: &str) -> bool {
    let verdict = |pattern: &String| match pattern.strip_prefix('-') {
        Some(pattern) => glob(pattern, name).then_some(false),
        None => (glob(pattern, name) && name.starts_with('.') == pattern.starts_with('.')).then_some(true),
    };
    let takes_the_rest = patterns.first().is_none_or(|first| first.starts_with('-'));
    patterns.iter().rev().find_map(verdict).unwrap_or(takes_the_rest && !name.starts_with('.'))
}

impl Import<'_> {
    pub(crate) async fn survey(&self) -> Result<Survey> {
        let (source, target) = (self.source.identity().await?, self.target.identity().await?);
        let (version, cluster) = (text(&source["version"]["number"]), text(&source["cluster_uuid"]));
        let major = version.split('.').next().and_then(|major| major.parse::<u32>().ok());
        if target.get("shoal").is_none() {
            return Err(format!("--url {} is not a Shoal", self.target.url));
        } else if target["cluster_uuid"] == cluster {
            return Err("--from and --url are the same cluster".to_owned());
        } else if source["version"]["distribution"] != "opensearch" && major < Some(7) {
            return Err(format!(
                "--from must be OpenSearch, or Elasticsearch 7 or later, but its version is [{version}]"
            ));
        }
        let (datasets, all) = (self.datasets(&cluster).await?, self.objects().await?);
        Ok(Survey { objects: self.choose(all, &datasets), datasets })
    }

    /// Null if the source is too old to have the API.
    async fn optional(&self, path: &str) -> Result<Value> {
        let answer = self.source.send(&format!("GET {path}"), "").await?;
        if matches!(answer.status, 400 | 404 | 405) { Ok(Value::Null) } else { answer.json() }
    }

    async fn datasets(&self, cluster: &str) -> Result<Vec<Dataset>> {
        let patterns = &self.args.index;
        let indices =
            self.source.ask("GET /_cat/indices?format=json&h=index,status,uuid&expand_wildcards=all", "").await?;
        let streams = self.optional("/_data_stream").await?;
        let (mut datasets, mut backing) = (Vec::new(), BTreeSet::new());
        let dataset = |name, is_stream, identity, indices| Dataset {
            name,
            is_stream,
            identity,
            indices,
            definition: Definition::default(),
            standing: Standing::Absent,
        };
        for stream in items(&streams["data_streams"]) {
            let of_index = |index: &Value| (text(&index["index_name"]), text(&index["index_uuid"]));
            let indices: Vec<_> = items(&stream["indices"]).iter().map(of_index).collect();
            backing.extend(indices.iter().map(|(name, _)| name.clone()));
            datasets.push(dataset(text(&stream["name"]), true, cluster.to_owned(), indices));
        }
        let mut closed = BTreeSet::new();
        for index in items(&indices) {
            let (name, uuid) = (text(&index["index"]), text(&index["uuid"]));
            closed.extend((index["status"] == "close").then(|| name.clone()));
            if !backing.contains(&name) {
                datasets.push(dataset(name.clone(), false, uuid.clone(), vec![(name, uuid)]));
            }
        }
        let matches_none = |it: &&String| !it.starts_with('-') && !datasets.iter().any(|found| glob(it, &found.name));
        if let Some(pattern) = patterns.iter().find(matches_none) {
            return Err(format!("the source has no index or data stream that matches --index {pattern}"));
        }
        datasets.retain(|dataset| is_chosen(patterns, &dataset.name));
        datasets.sort_by(|a, b| a.name.cmp(&b.name));
        let mut open = Vec::new();
        for mut dataset in datasets {
            if let Some((name, _)) = dataset.indices.iter().find(|(name, _)| closed.contains(name)) {
                self.report.refuse(&dataset, format_args!("{name} is closed, so its documents cannot be read"));
            } else if let Some((newest, _)) = dataset.indices.last() {
                let described = self.source.ask(&format!("GET /{}?flat_settings=true", escaped(newest)), "").await?;
                dataset.definition = Definition::of(&described[newest]);
                open.push(dataset);
            }
        }
        Ok(open)
    }

    async fn objects(&self) -> Result<Vec<Object>> {
        let mut all = Vec::new();
        let mut add = |kind, name: String, body: &Value| {
            all.extend(body.is_object().then(|| Object { kind, name, body: body.clone() }));
        };
        let members = |value: &Value| value.as_object().cloned().unwrap_or_default();
        let state = self.optional("/_cluster/state/metadata?filter_path=metadata.stored_scripts").await?;
        for (name, script) in members(&state["metadata"]["stored_scripts"]) {
            add(Kind::Script, name, &json!({"script": script}));
        }
        for kind in [
            Kind::IngestPipeline,
            Kind::SearchPipeline,
            Kind::ComponentTemplate,
            Kind::IndexTemplate,
            Kind::LegacyTemplate,
        ] {
            let path = kind.path_and_noun().0;
            let (found, key) = (self.optional(path).await?, path.trim_start_matches("/_"));
            match kind {
                Kind::ComponentTemplate | Kind::IndexTemplate => {
                    items(&found[format!("{key}s")]).iter().for_each(|it| add(kind, text(&it["name"]), &it[key]));
                }
                _ => members(&found).into_iter().for_each(|(name, body)| add(kind, name, &body)),
            }
        }
        Ok(all)
    }

    /// Without `--index`, all that is the user's own. And in any case what the datasets use, however indirectly.
    fn choose(&self, all: Vec<Object>, datasets: &[Dataset]) -> Vec<Object> {
        let patterns = &self.args.index;
        let is_wanted = |object: &Object| {
            let applies = |pattern: &str| {
                let has_use = |it: &Dataset| glob(pattern, &it.name) && (it.is_stream || !object.is_built_in());
                datasets.iter().any(has_use) || (is_chosen(patterns, pattern) && !object.is_built_in())
            };
            (patterns.is_empty() && !object.is_built_in()) || object.texts("index_patterns").any(applies)
        };
        let mut chosen: Vec<bool> = all.iter().map(is_wanted).collect();
        let mut uses: Vec<_> = datasets.iter().flat_map(|dataset| pipelines_of(&dataset.definition)).collect();
        uses.extend(
            all.iter().zip(&chosen).filter(|(_, is_chosen)| **is_chosen).flat_map(|(object, _)| uses_of(object)),
        );
        while let Some((kind, name)) = uses.pop() {
            if let Some(place) = all.iter().position(|object| object.kind == kind && object.name == name)
                && !std::mem::replace(&mut chosen[place], true)
            {
                uses.extend(uses_of(&all[place]));
            }
        }
        all.into_iter().zip(chosen).filter_map(|(object, is_chosen)| is_chosen.then_some(object)).collect()
    }
}

fn pipelines_of(definition: &Definition) -> Vec<(Kind, String)> {
    let of_ingest = definition.texts(&PIPELINES).map(|name| (Kind::IngestPipeline, name.to_owned()));
    of_ingest.chain(definition.texts(&[SEARCH_PIPELINE]).map(|name| (Kind::SearchPipeline, name.to_owned()))).collect()
}

fn uses_of(object: &Object) -> Vec<(Kind, String)> {
    let mut uses = object.definition().as_ref().map(pipelines_of).unwrap_or_default();
    uses.extend(object.texts("composed_of").map(|name| (Kind::ComponentTemplate, name.to_owned())));
    let mut unvisited = Vec::from_iter(object.definition().is_none().then_some(&object.body));
    while let Some(value) = unvisited.pop() {
        uses.extend(value["pipeline"]["name"].as_str().map(|name| (Kind::IngestPipeline, name.to_owned())));
        uses.extend(value["script"]["id"].as_str().map(|name| (Kind::Script, name.to_owned())));
        unvisited.extend(items(value).iter().chain(value.as_object().into_iter().flat_map(|it| it.values())));
    }
    uses
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_last_pattern_decides_and_dots_must_be_asked_for() {
        let chosen = |patterns: &[&str]| {
            let patterns: Vec<String> = patterns.iter().map(ToString::to_string).collect();
            ["logs-1", "logs-2", "books", ".kibana"].map(|name| u8::from(super::is_chosen(&patterns, name)))
        };
        assert_eq!([chosen(&[]), chosen(&["*"])], [[1, 1, 1, 0]; 2]);
        assert_eq!(chosen(&["logs-*", "-*2", ".k*"]), [1, 0, 0, 1]);
        assert_eq!(chosen(&["-logs-*"]), [0, 0, 1, 0]);
    }
}
