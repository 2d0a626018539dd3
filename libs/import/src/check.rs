//! Asking Shoal, without changing it, what it would not accept.

use std::fmt::Display;

use serde_json::{Map, Value, json};
use shoal_source::glob;

use crate::client::escaped;
use crate::definition::Definition;
use crate::survey::{Dataset, Kind, Object, Standing, Survey};
use crate::{Import, Result};

const NEEDED_BY_MAPPINGS: [&str; 4] = ["index.analysis.*", "index.similarity.*", "index.mapping.*", "index.max_*_diff"];

impl Import<'_> {
    /// Reports each fault, and leaves in the survey only what can be copied.
    pub(crate) async fn check(&self, survey: &mut Survey) -> Result<()> {
        let [mut objects, mut kept, mut refused]: [Vec<Object>; 3] = Default::default();
        for mut object in std::mem::take(&mut survey.objects) {
            if self.target.send(&format!("GET {}", object.path()), "").await?.is_success() {
                self.report.note(&object, "Shoal has one of this name, which stays as it is");
                kept.push(object);
                continue;
            }
            let is_part = |it: &&Object| {
                it.kind == Kind::ComponentTemplate && object.texts("composed_of").any(|name| name == it.name)
            };
            if let Some(part) = refused.iter().find(is_part) {
                self.report.refuse(&object, format_args!("it is composed of {part}"));
                refused.push(object);
                continue;
            }
            // Its mappings may name the analyzers and similarities of its parts.
            let parts = objects.iter().chain(&kept).filter(is_part).filter_map(Object::definition);
            let is_needed = |name: &str| NEEDED_BY_MAPPINGS.iter().any(|pattern| glob(pattern, name));
            let inherited = parts.flat_map(|part| part.settings).filter(|(name, _)| is_needed(name)).collect();
            if self.check_object(&mut object, inherited).await? { &mut objects } else { &mut refused }.push(object);
        }
        for mut dataset in std::mem::take(&mut survey.datasets) {
            let is_its_template = |it: &&Object| {
                it.body.get("data_stream").is_some() && it.texts("index_patterns").any(|it| glob(it, &dataset.name))
            };
            if let Some(template) = refused.iter().find(is_its_template).filter(|_| dataset.is_stream) {
                self.report.refuse(&dataset, format_args!("it needs {template}"));
            } else if self.check_dataset(&mut dataset).await? {
                survey.datasets.push(dataset);
            }
        }
        survey.objects = objects;
        Ok(())
    }

    /// A script or a search pipeline cannot be tried without storing it.
    async fn check_object(&self, object: &mut Object, inherited: Map<String, Value>) -> Result<bool> {
        if let Some(mut definition) = object.definition() {
            let is_accepted = self.check_definition(&*object, &mut definition, inherited).await?;
            object.set_settings(definition);
            return Ok(is_accepted);
        }
        if object.kind != Kind::IngestPipeline {
            return Ok(true);
        }
        let trial = json!({"pipeline": object.body, "docs": [{"_source": {}}]});
        let answer = self.target.send("POST /_ingest/pipeline/_simulate", trial).await?;
        if !answer.is_success() {
            self.report.refuse(&*object, answer.reason());
        }
        Ok(answer.is_success())
    }

    async fn check_dataset(&self, dataset: &mut Dataset) -> Result<bool> {
        let source = dataset.definition.mappings.get("_source").cloned().unwrap_or_default();
        if source["enabled"] == false {
            self.report.refuse(&*dataset, "it keeps no _source, so its documents cannot be read");
            return Ok(false);
        } else if source.get("includes").or(source.get("excludes")).is_some() {
            self.report
                .refuse(&*dataset, "the fields that its _source leaves out cannot be read, and would be missing");
        }
        if self.target.find(&format!("/{}/_settings", escaped(&dataset.name))).await?.is_some() {
            dataset.standing = match self.standing_of(dataset).await? {
                Some(standing) => standing,
                None if self.args.into_existing => Standing::Adopted,
                None => {
                    self.report.refuse(&*dataset, "Shoal has one of this name; delete it, or use --into-existing");
                    return Ok(false);
                }
            };
        }
        // A data stream gets its definition from its template, which has been checked.
        if dataset.standing == Standing::Adopted || dataset.is_stream {
            return Ok(true);
        }
        let subject = dataset.to_string();
        self.check_definition(subject, &mut dataset.definition, Map::new()).await
    }

    /// Takes out the settings that are refused. Returns whether the rest is accepted.
    async fn check_definition(
        &self,
        subject: impl Display,
        definition: &mut Definition,
        inherited: Map<String, Value>,
    ) -> Result<bool> {
        loop {
            let mut whole = definition.clone();
            whole.settings = inherited.clone().into_iter().chain(whole.settings).collect();
            let Some(reason) = self.objection(&whole).await? else { return Ok(true) };
            let is_named =
                |name: &&String| !name.starts_with("index.analysis.") && reason.contains(&format!("[{name}]"));
            let Some(name) = definition.settings.keys().find(is_named).cloned() else {
                self.blame_fields(whole, reason).await?.into_iter().for_each(|it| self.report.refuse(&subject, it));
                return Ok(false);
            };
            self.report.refuse(&subject, reason);
            definition.settings.shift_remove(&name);
        }
    }

    /// An objection names only the first fault, so each field is tried by itself.
    async fn blame_fields(&self, mut definition: Definition, first: String) -> Result<Vec<String>> {
        let fields = definition.mappings.shift_remove("properties").unwrap_or_default();
        definition.aliases.clear();
        definition.settings.retain(|name, _| !name.starts_with("index.sort."));
        let mut reasons = Vec::from_iter(self.objection(&definition).await?);
        let is_up_to_the_fields = reasons.is_empty();
        for (name, field) in fields.as_object().into_iter().flatten().filter(|_| is_up_to_the_fields) {
            // An alias cannot stand without its target.
            if field["type"] != "alias" {
                definition.mappings.insert("properties".to_owned(), json!({name: field}));
                reasons.extend(self.objection(&definition).await?.map(|reason| format!("field {name}: {reason}")));
            }
        }
        Ok(if reasons.is_empty() { vec![first] } else { reasons })
    }

    async fn objection(&self, definition: &Definition) -> Result<Option<String>> {
        let trial =
            json!({"index_patterns": ["shoal-import-trial"], "priority": i32::MAX, "template": definition.to_json()});
        let answer = self.target.send("POST /_index_template/_simulate", trial).await?;
        if matches!(answer.status, 400 | 500) {
            Ok(Some(without_the_trial(answer.reason())))
        } else {
            answer.json::<Value>().map(|_| None)
        }
    }
}

/// The first reason may be about the template that stood in for the definition.
fn without_the_trial(reason: String) -> String {
    match reason.split_once(" is invalid: ").or_else(|| reason.split_once(" invalid, cause ")) {
        Some((_, cause)) => cause.to_owned(),
        None => reason,
    }
}
