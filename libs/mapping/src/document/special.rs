//! The types whose values are objects, or must be converted. The common types pay nothing for what is here.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashSet;
use jiter::{Jiter, Peek};
use serde_json::Value;
use shoal_geo::{Geometry, Shape, ShapeOptions};
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, KeywordOptions, MAX_TERM_BYTES};

use super::faults;
use super::output::{Output, text_of};
use super::positions::Serial;
use crate::field::Conversion;
use crate::value::{Number, Scalar, count_tokens, java};
use crate::{Feature, Field, FieldKind, NumberType, RangeType};

/// The terms that repeat parts of a document may take so many bytes for each of its bytes, and this many more.
const EXPANSION: (usize, usize) = (32, 16 << 20);

/// What these types remember over one document.
#[derive(Default)]
pub struct Seen {
    /// All of a document's shapes in one field are one term, so they wait for its end.
    shapes: Vec<(FieldId, Vec<Shape>)>,
    /// What a document may have only one of.
    singles: HashSet<(Serial, FieldId, String)>,
    expanded_bytes: usize,
    pub is_join_child: bool,
    /// The object that completion contexts are read from, after where it starts.
    pub context_source: Option<(usize, Value)>,
}

/// A value of a document as a tree.
pub fn json_of(value: Scalar<'_>) -> Result<Value> {
    let parsed = match value {
        Scalar::Object(json) => serde_json::from_slice(json),
        Scalar::Number(text) => serde_json::from_str(text),
        Scalar::Bool(flag) => Ok(flag.into()),
        Scalar::Null => Ok(Value::Null),
        Scalar::Text(_) | Scalar::Point(_) => Ok(text_of(value).into()),
    };
    parsed.map_err(|error| Error::illegal_argument(error.to_string()))
}

impl Output<'_> {
    pub fn seen(&mut self) -> &mut Seen {
        self.seen.get_or_insert_default()
    }

    #[inline(never)]
    pub fn special(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        let written = match (&field.intake.conversion, &field.kind) {
            (Some(Conversion::Constant(constant)), _) => check_constant(field, constant, value),
            _ if matches!(value, Scalar::Null) => Ok(()),
            (Some(Conversion::TokenCount { analyzer, counts_holes }), _) => {
                let count = count_tokens(analyzer, *counts_holes, &text_of(value))?;
                self.number(field, NumberType::Integer, Scalar::Number(&count.to_string()))
            }
            (Some(Conversion::FlatObject(paths)), _) => self.flat_object(field, *paths, value),
            (Some(Conversion::Shape(options)), _) => self.shape(field, *options, value),
            (Some(Conversion::Join), _) => return self.join(field, value).map_err(faults::unparsable),
            (_, FieldKind::Range(range)) => self.range(field, range, value),
            (_, &FieldKind::RankFeature { positive_score_impact }) => {
                self.feature(Feature::new(field, "", positive_score_impact), "", value)
            }
            (_, &FieldKind::RankFeatures { positive_score_impact }) => {
                return self.features(field, positive_score_impact, value).map_err(faults::unparsable);
            }
            (_, FieldKind::Percolator) => return self.query(field, value).map_err(faults::unparsable),
            (_, FieldKind::Completion(completion)) => return self.suggestions(field, completion, value),
            _ => self.binary(field, value),
        };
        written.or_else(|cause| self.malformed(field, |id| faults::bad_value(field, id, value, cause)))
    }

    /// Writes what waits for the end of a document, or of a nested object.
    pub fn end_scope(&mut self, scope: Option<FieldId>) {
        let layout = self.layout;
        let in_scope = |id: FieldId| layout.field_by_id(id).filter(|field| field.nested == scope);
        for field in layout.constants.iter().filter_map(|&id| in_scope(id)) {
            self.row.keyword(field.id, KeywordOptions::ALL, field.constant().unwrap_or_default().as_bytes());
        }
        let Some(seen) = &mut self.seen else { return };
        for (id, shapes) in seen.shapes.extract_if(.., |(id, _)| in_scope(*id).is_some()) {
            self.row.keyword(id, KeywordOptions::ALL, &Shape::union(shapes).encode());
        }
    }

    /// Counts terms that repeat parts of the document, so that a small one cannot grow without bound.
    pub fn expand(&mut self, bytes: usize) -> Result<()> {
        let limit = EXPANSION.0 * self.source.len() + EXPANSION.1;
        let seen = self.seen();
        seen.expanded_bytes = seen.expanded_bytes.saturating_add(bytes);
        if seen.expanded_bytes > limit {
            return Err(Error::illegal_argument(format!(
                "the document would be indexed as more than [{limit}] bytes of terms"
            )));
        }
        Ok(())
    }

    fn is_first(&mut self, scope: Option<FieldId>, field: FieldId, key: &str) -> bool {
        let serial = self.positions.serial(scope);
        self.seen().singles.insert((serial, field, key.to_owned()))
    }

    pub fn doc_count(&mut self, json: &[u8]) -> Result<()> {
        let count = match str::from_utf8(json).unwrap_or_default() {
            text if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {
                NumberType::Long.read(Scalar::Number(text), false)?
            }
            _ => return Err(Error::parsing("Failed to parse object: expecting token of type [VALUE_NUMBER]")),
        };
        let Number::Whole(count @ 1..) = count else {
            return Err(Error::illegal_argument("Field [_doc_count] must be a positive integer."));
        };
        self.row.number(FieldId::DOC_COUNT, count as u64);
        Ok(())
    }

    fn binary(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        if !field.stored && !field.doc_values {
            return Ok(());
        }
        let Scalar::Text(text) = value else {
            return Err(Error::illegal_argument(format!(
                "expected a string of base64, but got {}",
                value.token_name()
            )));
        };
        let bytes = BASE64_STANDARD.decode(text.replace(|c: char| c.is_ascii_whitespace(), ""));
        let bytes =
            bytes.map_err(|error| Error::illegal_argument(format!("Failed to decode the value as base64: {error}")))?;
        if field.doc_values {
            self.row.keyword(field.id, KeywordOptions { postings: false, column: true }, &bytes);
        }
        self.store_text(field, || BASE64_STANDARD.encode(&bytes));
        Ok(())
    }

    fn range(&mut self, field: &Field, range: &RangeType, value: Scalar<'_>) -> Result<()> {
        let json = json_of(value)?;
        let term = range.term(field, &json, self.coerces(field))?;
        self.row.keyword(field.id, KeywordOptions::ALL, &term);
        if field.stored { self.store_literal(field, json) } else { Ok(()) }
    }

    fn shape(&mut self, field: &Field, options: ShapeOptions, value: Scalar<'_>) -> Result<()> {
        let geometry = Geometry::from_json(&json_of(value)?, options)?;
        if geometry.has_circle() {
            return Err(Error::illegal_argument("circle geometry is not supported"));
        }
        let shape = Shape::new(&geometry)?;
        self.store_text(field, || geometry.to_wkt());
        let shapes = &mut self.seen().shapes;
        match shapes.iter_mut().find(|(id, _)| *id == field.id) {
            _ if shape.is_empty() => {}
            Some((_, earlier)) => earlier.push(shape),
            None => shapes.push((field.id, vec![shape])),
        }
        Ok(())
    }

    fn feature(&mut self, feature: Feature<'_>, key: &str, value: Scalar<'_>) -> Result<()> {
        let field = feature.field;
        let term = feature.term(java::parse_float(&text_of(value))?)?;
        if !self.is_first(field.nested, field.id, key) {
            let what = if key.is_empty() {
                format!("field [{}]", field.name)
            } else {
                format!("rank feature [{}.{key}]", field.name)
            };
            return Err(Error::illegal_argument(format!(
                "[{}] fields do not support indexing multiple values for the same {what} in the same document",
                field.type_name()
            )));
        }
        self.row.keyword(field.id, KeywordOptions::ALL, &term);
        Ok(())
    }

    fn features(&mut self, field: &Field, is_positive: bool, value: Scalar<'_>) -> Result<()> {
        let refuse = |reason: String| Err(Error::illegal_argument(format!("[rank_features] fields {reason}")));
        let Value::Object(members) = json_of(value)? else {
            return refuse(format!("must be json objects, expected a START_OBJECT but got: {}", value.token_name()));
        };
        for (key, value) in members.iter().filter(|(_, value)| !value.is_null()) {
            if !value.is_number() && !value.is_string() {
                let token = shoal_source::token_name(value);
                return refuse(format!(
                    "take hashes that map a feature to a strictly positive float, but got unexpected token {token}"
                ));
            }
            if key.contains('\0') {
                return refuse("take no feature whose name holds a null character".into());
            }
            self.feature(Feature::new(field, key, is_positive), key, Scalar::Text(&java::text(value)))?;
        }
        Ok(())
    }

    fn query(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        let query = json_of(value)?;
        if !query.is_object() {
            return Err(Error::parsing("[_na] query malformed, must start with start_object"));
        }
        if !self.is_first(field.nested, field.id, "") {
            return Err(Error::illegal_argument("a document can only contain one percolator query"));
        }
        self.query_check.map_or(Ok(()), |(check, mapping)| check(mapping, &query))?;
        self.row.keyword(field.id, KeywordOptions::ALL, query.to_string().as_bytes());
        Ok(())
    }

    fn join(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        let refuse = |what: &str| Err(Error::illegal_argument(format!("{what} join field [{}]", field.name)));
        let (json, Some(join)) = (json_of(value)?, &self.layout.join) else { return Ok(()) };
        if let Some((key, _)) =
            json.as_object().into_iter().flatten().find(|(key, _)| *key != "name" && *key != "parent")
        {
            return refuse(&format!("unknown field name [{key}] in"));
        }
        let Some(name) = json.as_str().or(json["name"].as_str()) else { return refuse("[name] must be a string for") };
        let parent = match (join.parent_of(name), &json["parent"]) {
            (None, _) if join.children_of(name).is_none() => {
                return Err(Error::illegal_argument(format!("unknown join name [{name}] for field [{}]", field.name)));
            }
            (None, _) => None,
            (Some(parent), id @ (Value::String(_) | Value::Number(_))) => Some((parent, java::text(id))),
            (Some(_), _) => return refuse("[parent] is missing for"),
        };
        if !self.is_first(None, field.id, "") {
            return refuse("a document can have only one value in the");
        }
        self.seen().is_join_child = parent.is_some();
        self.row.keyword(field.id, KeywordOptions::ALL, name.as_bytes());
        for (relation, id) in parent.into_iter().chain([(name, self.id.into())]) {
            if let Some(ids) = join.id_field(relation) {
                self.row.keyword(ids, KeywordOptions::ALL, id.as_bytes());
            }
        }
        Ok(())
    }

    fn flat_object(&mut self, field: &Field, paths: FieldId, value: Scalar<'_>) -> Result<()> {
        let Scalar::Object(json) = value else {
            let token = shoal_source::token_name(&json_of(value)?);
            return Err(Error::parsing(format!(
                "[{}] unexpected token [{token}] in flat_object field value",
                field.name
            )));
        };
        self.leaves(field, paths, &mut Jiter::new(json), &mut field.name.clone())
    }

    /// Reads the JSON itself, so that a number is indexed as it was written. Its depth has been checked.
    fn leaves(&mut self, field: &Field, paths: FieldId, json: &mut Jiter<'_>, path: &mut String) -> Result<()> {
        let (length, syntax) = (path.len(), |error: jiter::JiterError| Error::illegal_argument(error.to_string()));
        match json.peek().map_err(syntax)? {
            Peek::Object => {
                let mut next = json.known_object().map_err(syntax)?;
                while let Some(key) = next {
                    path.extend([".", key]);
                    self.leaves(field, paths, json, path)?;
                    path.truncate(length);
                    next = json.next_key().map_err(syntax)?;
                }
            }
            Peek::Array => {
                let mut next = json.known_array().map_err(syntax)?;
                while next.is_some() {
                    self.leaves(field, paths, json, path)?;
                    next = json.array_step().map_err(syntax)?;
                }
            }
            Peek::Null => json.known_null().map_err(syntax)?,
            peek => {
                let leaf = text_of(super::walk::scalar(json, peek).map_err(syntax)?);
                path.extend(["=", &leaf]);
                if path.len() > MAX_TERM_BYTES {
                    return Err(faults::immense_term(field, path.as_bytes()));
                }
                self.expand(length)?;
                self.row.keyword(field.id, KeywordOptions::ALL, leaf.as_bytes());
                self.row.keyword(paths, KeywordOptions::ALL, path.as_bytes());
                path.truncate(length);
            }
        }
        Ok(())
    }
}

fn check_constant(field: &Field, constant: &str, value: Scalar<'_>) -> Result<()> {
    let wanted = match value {
        Scalar::Null => String::new(),
        _ if text_of(value) == constant => return Ok(()),
        _ => format!(" of [{constant}]"),
    };
    Err(Error::illegal_argument(format!("constant keyword field [{}] must have a value{wanted}", field.name)))
}
