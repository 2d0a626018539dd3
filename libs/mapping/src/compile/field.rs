//! From one field's definition to the field.

use std::sync::Arc;

use serde_json::Value;
use shoal_analysis::Analyzer;
use shoal_geo::ShapeOptions;
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, FrequencyFilter, TextOptions};

use crate::definition::{Defaults, Family, FieldDefinition};
use crate::field::{Conversion, Intake};
use crate::similarity::Scoring;
use crate::value::{OwnedScalar, java};
use crate::{
    Completion, CompletionContext, Field, FieldKind, GeoPoint, NumberType, RangeType, Similarity, TermVector,
    TextFeatures,
};

/// One field, without its multi-fields and subfields.
pub(crate) fn compile_field(
    definition: &FieldDefinition,
    name: String,
    id: FieldId,
    defaults: &Defaults,
) -> Result<Field> {
    let family = definition.field_type.family;
    let kind = kind(family, definition, defaults)?;
    let copy_to = definition.parameters.get("copy_to").and_then(Value::as_array).into_iter().flatten();
    let has_doc_values = matches!(
        kind,
        FieldKind::Keyword { .. }
            | FieldKind::Number(_)
            | FieldKind::Boolean
            | FieldKind::Date { .. }
            | FieldKind::Ip
            | FieldKind::GeoPoint
            | FieldKind::GeoShape
            | FieldKind::Range(_)
    );
    Ok(Field {
        id,
        name,
        kind,
        indexed: definition.flag("index").unwrap_or(family != Family::Binary),
        doc_values: definition.flag("doc_values").unwrap_or(has_doc_values),
        stored: definition.flag("store").unwrap_or(false),
        similarity: if family == Family::MatchOnlyText {
            Similarity::Boolean
        } else {
            scoring(definition, defaults).similarity
        },
        nested: None,
        type_name: definition.field_type.name,
        intake: Intake {
            coerce: definition.flag("coerce").unwrap_or(defaults.coerce),
            ignore_malformed: definition.flag("ignore_malformed").unwrap_or(defaults.ignore_malformed),
            ignore_z_value: definition.flag("ignore_z_value").unwrap_or(true),
            null_value: definition.parameters.get("null_value").map(null_value).transpose()?,
            multi_fields: Vec::new(),
            copy_to: copy_to.map(|target| java::text(target).into()).collect(),
            conversion: conversion(definition, defaults)?,
        },
    })
}

fn scoring(definition: &FieldDefinition, defaults: &Defaults) -> Scoring {
    defaults.similarities.get(definition.text("similarity").unwrap_or("default")).copied().unwrap_or_default()
}

fn analyzer(name: &str, defaults: &Defaults) -> Result<Arc<Analyzer>> {
    defaults.analyzers.get(name).ok_or_else(|| Error::illegal_argument(format!("analyzer [{name}] not found")))
}

fn kind(family: Family, definition: &FieldDefinition, defaults: &Defaults) -> Result<FieldKind> {
    let positive_score_impact = definition.flag("positive_score_impact").unwrap_or(true);
    Ok(match family {
        Family::Text | Family::MatchOnlyText | Family::SearchAsYouType => text_kind(definition, defaults)?,
        Family::Completion => FieldKind::Completion(completion(definition, defaults)?),
        Family::Keyword => FieldKind::Keyword {
            normalizer: definition.text("normalizer").and_then(|name| defaults.analyzers.normalizer(name)),
            ignore_above: definition.integer("ignore_above").map_or(usize::MAX, |limit| limit as usize),
            split_queries_on_whitespace: definition.flag("split_queries_on_whitespace").unwrap_or(false),
            use_similarity: definition.flag("use_similarity").unwrap_or(false),
        },
        Family::ConstantKeyword | Family::FlatObject | Family::Join | Family::Alias => FieldKind::PLAIN_KEYWORD,
        Family::Number(number) => FieldKind::Number(number),
        Family::TokenCount => FieldKind::Number(NumberType::Integer),
        Family::ScaledFloat => {
            let factor = definition.parameters.get("scaling_factor").and_then(Value::as_f64);
            FieldKind::Number(NumberType::ScaledFloat(factor.unwrap_or(1.0)))
        }
        Family::Boolean => FieldKind::Boolean,
        Family::Date(resolution) => FieldKind::Date { format: definition.date_format()?, resolution },
        Family::Ip => FieldKind::Ip,
        Family::Range(element) => {
            FieldKind::Range(RangeType { element: Box::new(kind(*element, definition, defaults)?) })
        }
        Family::GeoPoint => FieldKind::GeoPoint,
        Family::GeoShape => FieldKind::GeoShape,
        Family::Binary => FieldKind::Binary,
        Family::RankFeature => FieldKind::RankFeature { positive_score_impact },
        Family::RankFeatures => FieldKind::RankFeatures { positive_score_impact },
        Family::Percolator => FieldKind::Percolator,
    })
}

fn conversion(definition: &FieldDefinition, defaults: &Defaults) -> Result<Option<Conversion>> {
    let text = |name| definition.text(name).unwrap_or_default();
    Ok(Some(match definition.field_type.family {
        Family::ConstantKeyword => Conversion::Constant(text("value").into()),
        Family::TokenCount => Conversion::TokenCount {
            analyzer: analyzer(text("analyzer"), defaults)?,
            counts_holes: definition.flag("enable_position_increments").unwrap_or(true),
        },
        Family::Join => Conversion::Join,
        Family::GeoShape => Conversion::Shape(ShapeOptions {
            clockwise: text("orientation") == "LEFT",
            coerce: definition.flag("coerce").unwrap_or(false),
            ignore_z_value: definition.flag("ignore_z_value").unwrap_or(true),
        }),
        _ => return Ok(None),
    }))
}

fn text_kind(definition: &FieldDefinition, defaults: &Defaults) -> Result<FieldKind> {
    let [analyzer, search_analyzer, search_quote_analyzer] =
        definition.analyzer_names(defaults).map(|name| analyzer(name, defaults));
    let analyzer = analyzer?;
    let index_options = definition.text("index_options");
    let gap = definition.integer("position_increment_gap");
    let filter = definition.parameters.get("fielddata_frequency_filter").and_then(|json| {
        let min_segment_size = json["min_segment_size"].as_u64()? as u32;
        Some(FrequencyFilter { min: json["min"].as_f64()?, max: json["max"].as_f64()?, min_segment_size })
    });
    Ok(FieldKind::Text {
        position_increment_gap: gap.map_or(analyzer.position_increment_gap(), |gap| gap as u32),
        analyzer,
        search_analyzer: search_analyzer?,
        search_quote_analyzer: search_quote_analyzer?,
        options: TextOptions {
            frequencies: index_options != Some("docs"),
            positions: !matches!(index_options, Some("docs" | "freqs")),
            norms: definition.flag("norms").unwrap_or(definition.field_type.family != Family::MatchOnlyText),
            counts_overlaps: scoring(definition, defaults).counts_overlaps,
        },
        features: TextFeatures {
            fielddata: definition.flag("fielddata").map(|_| filter.unwrap_or(FrequencyFilter::NONE)),
            term_vector: definition.text("term_vector").map(|name| {
                let [positions, offsets, payloads] =
                    ["positions", "offsets", "payloads"].map(|part| name.contains(part));
                TermVector { positions, offsets, payloads }
            }),
            offsets: index_options == Some("offsets"),
            prefixes: None,
            phrases: None,
            shingles: Vec::new(),
        },
    })
}

fn completion(definition: &FieldDefinition, defaults: &Defaults) -> Result<Completion> {
    let [index, search, _] = definition.analyzer_names(defaults);
    Ok(Completion {
        analyzer: analyzer(index, defaults)?,
        search_analyzer: analyzer(search, defaults)?,
        preserve_separators: definition.flag("preserve_separators").unwrap_or(true),
        preserve_position_increments: definition.flag("preserve_position_increments").unwrap_or(true),
        max_input_length: definition.integer("max_input_length").unwrap_or(50) as usize,
        contexts: definition.parameters.get("contexts").map_or(Ok(Vec::new()), CompletionContext::read_all)?,
    })
}

fn null_value(canonical: &Value) -> Result<OwnedScalar> {
    Ok(match canonical {
        Value::Number(number) => OwnedScalar::Number(number.to_string()),
        Value::Object(_) => OwnedScalar::Point(GeoPoint::from_json(canonical)?),
        _ => OwnedScalar::Text(java::text(canonical).into()),
    })
}
