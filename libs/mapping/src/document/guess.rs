//! The type that dynamic mapping gives a value.

use serde_json::{Value, json};

use crate::layout::Layout;
use crate::value::{Scalar, is_integer, java};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Text,
    Long,
    Float,
    Boolean,
    /// With its place among the dynamic date formats.
    Date(usize),
}

impl Guess {
    pub fn of(value: Scalar<'_>, layout: &Layout) -> Self {
        match value {
            Scalar::Bool(_) => Self::Boolean,
            Scalar::Number(text) if is_integer(text) => Self::Long,
            Scalar::Number(_) => Self::Float,
            Scalar::Text(text) if java::try_parse_float::<f64>(text).is_none() => {
                let mut formats = layout.dynamic_date_formats.iter();
                formats.position(|format| format.try_parse_millis(text).is_some()).map_or(Self::Text, Self::Date)
            }
            Scalar::Text(text) if layout.numeric_detection => text.parse::<i64>().map_or(Self::Float, |_| Self::Long),
            _ => Self::Text,
        }
    }

    /// What `match_mapping_type` calls it, and what a mapping does.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Text => ("string", "text"),
            Self::Long => ("long", "long"),
            Self::Float => ("double", "float"),
            Self::Boolean => ("boolean", "boolean"),
            Self::Date(_) => ("date", "date"),
        }
    }

    pub fn definition(self, layout: &Layout) -> Value {
        let mut definition = json!({"type": self.names().1});
        if self == Self::Text {
            definition["fields"] = json!({"keyword": {"type": "keyword", "ignore_above": 256}});
        }
        self.with_format(definition, layout)
    }

    /// Gives a date that names no format the one that was detected.
    pub fn with_format(self, mut definition: Value, layout: &Layout) -> Value {
        if let Self::Date(place) = self
            && (definition["type"] == "date" || definition["type"] == "date_nanos")
            && definition["format"].is_null()
        {
            let format = layout.dynamic_date_formats[place].spec();
            definition["format"] = format.into();
            definition["print_format"] = format.split("||").next().into();
        }
        definition
    }
}
