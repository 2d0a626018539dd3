//! Why a document is refused, in OpenSearch's words.

use jiter::{JiterError, LinePosition};
use serde_json::Value;
use shoal_model::{Error, ErrorKind};
use shoal_rows::MAX_TERM_BYTES;

use crate::definition::{Dynamic, ROOT_NAME};
use crate::value::{Scalar, is_integer, java};
use crate::{Field, FieldKind, NumberCodec, NumberType};

/// A larger object is not parsed again only to be quoted in an error.
const MAX_PREVIEWED_BYTES: usize = 64 << 10;

fn mapper_parsing(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::MapperParsing, reason)
}

#[cold]
pub fn unparsable(cause: Error) -> Error {
    mapper_parsing("failed to parse").caused_by(cause)
}

#[cold]
pub fn syntax(error: &JiterError, source: &[u8]) -> Error {
    let rest = source.get(error.index..).unwrap_or_default();
    if rest.starts_with(b"//") || rest.starts_with(b"/*") {
        return unparsable(Error::new(ErrorKind::JsonParse, "Invalid JSON: a document may not hold comments"));
    }
    unparsable(shoal_source::syntax_error(error, source))
}

pub fn not_an_object(source: &[u8]) -> Error {
    if source.starts_with("\u{feff}".as_bytes()) {
        return unparsable(Error::new(
            ErrorKind::JsonParse,
            "Invalid JSON: the document starts with a byte order mark",
        ));
    }
    let reason = "Compressor detection can only be called on some xcontent bytes or compressed xcontent bytes";
    unparsable(Error::new(ErrorKind::NotXContent, reason))
}

/// `rest` is what follows the document's object.
pub fn trailing(rest: &[u8]) -> Option<Error> {
    let next: Value = match rest.trim_ascii_start().first()? {
        b'{' => Value::Object(Default::default()),
        b'[' => Value::Array(Vec::new()),
        b'"' => "".into(),
        b'-' | b'0'..=b'9' => 0.into(),
        _ => return None,
    };
    let reason = format!("Malformed content, found extra data after parsing: {}", shoal_source::token_name(&next));
    Some(unparsable(Error::illegal_argument(reason)))
}

#[cold]
pub fn too_deep(what: &str, limit: usize) -> Error {
    let reason = format!(
        "The depth of the {what} has exceeded the allowed limit of [{limit}]. This limit can be set by changing the \
         [index.mapping.depth.limit] index level setting."
    );
    unparsable(Error::new(ErrorKind::Parse, reason))
}

/// What is wrong with a key as the name of a field, if anything.
pub fn bad_name(key: &str) -> Option<Error> {
    let trimmed = key.trim_end_matches('.');
    let blank = |name: &&str| name.chars().all(char::is_whitespace);
    let reason = match trimmed.split('.').find(blank)? {
        _ if key.is_empty() => "field name cannot be an empty string".to_owned(),
        _ if trimmed.is_empty() => "field name cannot contain only the character [.]".to_owned(),
        _ if !key.contains('.') => return None,
        "" => format!("object field starting or ending with a [.] makes object resolution ambiguous: [{key}]"),
        _ => format!("object field cannot contain only whitespace: ['{key}']"),
    };
    Some(unparsable(Error::illegal_argument(reason)))
}

pub fn strict(mode: Dynamic, name: &str, parent: &str) -> Error {
    let parent = if parent.is_empty() { ROOT_NAME } else { parent };
    let reason =
        format!("mapping set to {}, dynamic introduction of [{name}] within [{parent}] is not allowed", mode.name());
    Error::new(ErrorKind::StrictDynamicMapping, reason)
}

pub fn through_nested(key: &str, path: &str) -> Error {
    mapper_parsing(format!(
        "Cannot add a value for field [{key}] since one of the intermediate objects is mapped as a nested object: [{path}]"
    ))
}

#[cold]
pub fn too_many_children(limit: usize) -> Error {
    mapper_parsing(format!(
        "The number of nested documents has exceeded the allowed limit of [{limit}]. This limit can be set by changing \
         the [index.mapping.nested_objects.limit] index level setting."
    ))
}

#[cold]
pub fn written_to_alias(verb: &str, name: &str) -> Error {
    unparsable(Error::illegal_argument(format!("Cannot {verb} to a field alias [{name}].")))
}

pub fn not_under_an_object(key: &str, field: &str, type_name: &str) -> Error {
    mapper_parsing(format!(
        "Could not dynamically add mapping for field [{key}]. Existing mapping for [{field}] must be of type object \
         but found [{type_name}]."
    ))
}

#[cold]
pub fn value_for_object(path: &str, in_array: bool) -> Error {
    let name = if in_array { "null" } else { path.rsplit_once('.').map_or(path, |(_, name)| name) };
    mapper_parsing(format!(
        "object mapping for [{path}] tried to parse field [{name}] as object, but found a concrete value"
    ))
}

#[cold]
pub fn metadata_field(name: &str, id: &str, json: &[u8]) -> Error {
    let cause = mapper_parsing(format!(
        "Field [{name}] is a metadata field and cannot be added inside a document. Use the index API request parameters."
    ));
    in_field(name, name, id, preview_json(json), cause)
}

#[cold]
pub fn bad_value(field: &Field, id: &str, value: Scalar<'_>, cause: Error) -> Error {
    let preview = match value {
        Scalar::Object(json) => return in_field(&field.name, field.type_name(), id, preview_json(json), cause),
        Scalar::Null => "null".to_owned(),
        Scalar::Bool(flag) => flag.to_string(),
        Scalar::Number(text) if !is_integer(text) => match field.codec() {
            Some(NumberCodec::F32) => text.parse::<f32>().map(java::float_text).unwrap_or_default(),
            _ => text.parse::<f64>().map(java::float_text).unwrap_or_default(),
        },
        Scalar::Number(text) | Scalar::Text(text) => text.to_owned(),
        Scalar::Point(point) => format!("{}, {}", point.lat, point.lon),
    };
    in_field(&field.name, field.type_name(), id, Some(preview), cause)
}

/// An object, which starts at `start` and ends with `read`, was given to a field.
#[cold]
pub fn object_for_field(field: &Field, id: &str, read: &[u8], start: usize) -> Error {
    let cause = match field.kind {
        FieldKind::Number(_) => NumberType::token_not_numeric("START_OBJECT"),
        FieldKind::Boolean => not_boolean("START_OBJECT"),
        _ => {
            let LinePosition { line, column } = LinePosition::find(read, start);
            Error::new(ErrorKind::IllegalState, format!("Can't get text on a START_OBJECT at {line}:{column}"))
        }
    };
    in_field(&field.name, field.type_name(), id, preview_json(&read[start..]), cause)
}

pub fn not_boolean(token: &str) -> Error {
    Error::new(ErrorKind::JsonParse, format!("Current token ({token}) not of boolean type"))
}

pub fn preview_json(json: &[u8]) -> Option<String> {
    let value: Value = serde_json::from_slice((json.len() <= MAX_PREVIEWED_BYTES).then_some(json)?).ok()?;
    Some(java::text(&value).into())
}

pub fn in_field(name: &str, type_name: &str, id: &str, preview: Option<String>, cause: Error) -> Error {
    let failed = format!("failed to parse field [{name}] of type [{type_name}]");
    let reason = match preview {
        _ if type_name.starts_with("geo_") => failed,
        Some(preview) => format!("{failed} in document with id '{id}'. Preview of field's value: '{preview}'"),
        None => format!("{failed} in document with id '{id}'. Could not parse field value preview,"),
    };
    mapper_parsing(reason).caused_by(cause)
}

#[cold]
pub fn immense_term(field: &Field, term: &[u8]) -> Error {
    let prefix: Vec<_> = term.iter().take(30).map(|byte| byte.cast_signed()).collect();
    let original = format!("bytes can be at most {MAX_TERM_BYTES} in length; got {}", term.len());
    Error::illegal_argument(format!(
        "Document contains at least one immense term in field=\"{}\" (whose UTF8 encoding is longer than the max length \
         {MAX_TERM_BYTES}), all of which were skipped.  Please correct the analyzer to not produce such terms.  The \
         prefix of the first immense term is: '{prefix:?}...', original message: {original}",
        field.name
    ))
    .caused_by(Error::new(ErrorKind::MaxBytesLengthExceeded, original))
}

#[cold]
pub fn position_overflow(field: &Field) -> Error {
    Error::illegal_argument(format!("position overflowed Integer.MAX_VALUE for field '{}'", field.name))
}
