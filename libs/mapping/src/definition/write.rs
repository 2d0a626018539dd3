//! Writing a definition as `GET _mapping` shows it. Reading that JSON gives the same definition.

use serde_json::{Value, json};

use super::parameter::{Parameter, Reading};
use super::{Defaults, Family, FieldDefinition, Object, Property, Root, SourceOptions, Template};

type Member = (&'static str, Option<Value>);

fn object_of(members: impl IntoIterator<Item = Member>) -> Value {
    members.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

impl Root {
    pub fn to_json(&self, defaults: &Defaults) -> Value {
        let options = [
            ("_meta", self.meta.clone()),
            ("_routing", (self.routing_required == Some(true)).then(|| json!({"required": true}))),
            ("_data_stream_timestamp", self.timestamp_field.as_deref().map(crate::timestamp_option)),
            ("_field_names", self.field_names.map(|enabled| json!({"enabled": enabled}))),
            (
                "_source",
                self.source.as_ref().filter(|source| **source != SourceOptions::default()).map(SourceOptions::to_json),
            ),
            ("dynamic_date_formats", self.date_formats.clone().map(Value::from)),
            ("dynamic_templates", self.templates.as_ref().map(|all| all.iter().map(Template::to_json).collect())),
            ("date_detection", self.date_detection.map(Value::from)),
            ("numeric_detection", self.numeric_detection.map(Value::from)),
        ];
        let [dynamic, enabled, flat, properties] = self.object.members(defaults);
        object_of([dynamic, enabled, flat].into_iter().chain(options).chain([properties]))
    }
}

impl SourceOptions {
    fn to_json(&self) -> Value {
        let list = |patterns: &[String]| (!patterns.is_empty()).then(|| patterns.into());
        let enabled = self.disabled.then_some(false.into());
        object_of([("enabled", enabled), ("includes", list(&self.includes)), ("excludes", list(&self.excludes))])
    }
}

impl Object {
    fn members(&self, defaults: &Defaults) -> [Member; 4] {
        let properties = self.properties.iter().map(|(name, property)| match property {
            Property::Object(object) => (name, object.to_json(defaults)),
            Property::Field(field) => (name, field.to_json(defaults, false)),
        });
        [
            ("dynamic", self.dynamic.map(|dynamic| dynamic.name().into())),
            ("enabled", self.disabled.then_some(false.into())),
            ("disable_objects", self.is_flat.then_some(true.into())),
            ("properties", (!self.properties.is_empty()).then(|| properties.collect())),
        ]
    }

    fn to_json(&self, defaults: &Defaults) -> Value {
        let type_name = self.nested.map(|_| "nested").or(self.properties.is_empty().then_some("object"));
        let nesting = [
            ("type", type_name.map(Value::from)),
            ("include_in_parent", self.nested.filter(|nested| nested.in_parent).map(|_| true.into())),
            ("include_in_root", self.nested.filter(|nested| nested.in_root).map(|_| true.into())),
        ];
        object_of(nesting.into_iter().chain(self.members(defaults)))
    }
}

impl FieldDefinition {
    pub fn to_json(&self, defaults: &Defaults, with_defaults: bool) -> Value {
        // An implied analyzer is spelled out when a later one in the chain differs from it.
        let [index, search, quoted] = self.analyzer_names(defaults);
        let is_chained = !matches!(self.field_type.family, Family::TokenCount | Family::Completion);
        let multi_fields =
            || self.multi_fields.iter().map(|(name, field)| (name, field.to_json(defaults, with_defaults))).collect();
        let parameters = self.field_type.parameters.iter().map(|parameter| {
            let value = match parameter.name {
                "analyzer" if is_chained && (index != search || index != quoted) => Some(index.into()),
                "search_analyzer" if with_defaults || search != quoted => Some(search.into()),
                "search_quote_analyzer" if with_defaults => Some(quoted.into()),
                _ if parameter.reading == Reading::MultiFields => (!self.multi_fields.is_empty()).then(multi_fields),
                name if self.parameters.contains_key(name) => self.parameters.get(name).cloned(),
                _ if with_defaults || parameter.is_always_shown => parameter.default_json(defaults),
                _ => None,
            };
            (parameter.name, value)
        });
        object_of([("type", Some(self.field_type.name.into()))].into_iter().chain(parameters))
    }
}

impl Parameter {
    fn default_json(&self, defaults: &Defaults) -> Option<Value> {
        Some(match self.name {
            "copy_to" | "contexts" => return None,
            "coerce" => defaults.coerce.into(),
            "ignore_malformed" => defaults.ignore_malformed.into(),
            "ignore_z_value" => true.into(),
            "orientation" => "RIGHT".into(),
            "fielddata_frequency_filter" => json!({"min": 0.0, "max": f64::from(i32::MAX), "min_segment_size": 0}),
            _ => self.default.parse().unwrap_or_else(|_| self.default.into()),
        })
    }
}
