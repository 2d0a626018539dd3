//! A mapped field, as searches and the document parser see it.

use std::sync::Arc;

use shoal_analysis::Analyzer;
use shoal_dates::DateFormat;
use shoal_geo::ShapeOptions;
use shoal_model::{Error, Result};
use shoal_rows::{FieldId, FrequencyFilter, TextOptions};

use crate::value::OwnedScalar;
use crate::{Completion, NumberCodec, NumberType, RangeType, Similarity};

#[derive(Clone)]
pub struct Field {
    pub id: FieldId,
    /// The full dotted name.
    pub name: String,
    pub kind: FieldKind,
    /// The `index` parameter. Numbers have no postings either way: they are searched by their column.
    pub indexed: bool,
    /// The `doc_values` parameter. Numbers, dates, booleans and points have a column even without it.
    pub doc_values: bool,
    pub stored: bool,
    pub similarity: Similarity,
    /// The nearest nested object above it.
    pub nested: Option<FieldId>,
    pub(crate) type_name: &'static str,
    pub(crate) intake: Intake,
}

/// How a field takes the values of a document.
#[derive(Clone, Default)]
pub(crate) struct Intake {
    pub coerce: bool,
    pub ignore_malformed: bool,
    pub ignore_z_value: bool,
    pub null_value: Option<OwnedScalar>,
    pub multi_fields: Vec<FieldId>,
    pub copy_to: Vec<String>,
    pub conversion: Option<Conversion>,
}

/// For a type that is searched as a keyword or a number, but is not written as one; and for shapes.
#[derive(Clone)]
pub(crate) enum Conversion {
    Constant(String),
    TokenCount {
        analyzer: Arc<Analyzer>,
        counts_holes: bool,
    },
    Join,
    /// With the field that holds each leaf after its path.
    FlatObject(FieldId),
    Shape(ShapeOptions),
}

/// How a field lies in a segment. Several types may share a kind.
#[derive(Clone)]
pub enum FieldKind {
    /// Also `match_only_text` and `search_as_you_type`.
    Text {
        analyzer: Arc<Analyzer>,
        search_analyzer: Arc<Analyzer>,
        /// For phrases.
        search_quote_analyzer: Arc<Analyzer>,
        options: TextOptions,
        position_increment_gap: u32,
        features: TextFeatures,
    },
    /// Also `wildcard`, `constant_keyword`, the name of a `join`, and the leaves of a `flat_object`.
    Keyword {
        normalizer: Option<Arc<Analyzer>>,
        /// Longer values, in UTF-16 units, are not indexed.
        ignore_above: usize,
        /// Whether a full-text query is split on whitespace before it is normalized.
        split_queries_on_whitespace: bool,
        /// Whether a match is scored by the similarity, and not by a constant.
        use_similarity: bool,
    },
    /// Also `token_count`.
    Number(NumberType),
    Boolean,
    Date {
        format: DateFormat,
        resolution: Resolution,
    },
    Ip,
    GeoPoint,
    /// With `doc_values`, its bytes are terms without postings.
    Binary,
    /// A term for each range.
    Range(RangeType),
    /// One term for all of a document's shapes.
    GeoShape,
    /// See [`crate::Feature`].
    RankFeature {
        positive_score_impact: bool,
    },
    RankFeatures {
        positive_score_impact: bool,
    },
    /// The query's JSON is its term.
    Percolator,
    Completion(Completion),
}

impl FieldKind {
    pub(crate) const PLAIN_KEYWORD: Self = Self::Keyword {
        normalizer: None,
        ignore_above: usize::MAX,
        split_queries_on_whitespace: false,
        use_similarity: false,
    };
}

/// The unit of a date's column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolution {
    Millis,
    Nanos,
}

impl Resolution {
    pub fn per_milli(self) -> i64 {
        match self {
            Self::Millis => 1,
            Self::Nanos => 1_000_000,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TextFeatures {
    pub fielddata: Option<FrequencyFilter>,
    /// Nothing is stored for it, nor for `offsets`: both come from analysing the source again.
    pub term_vector: Option<TermVector>,
    pub offsets: bool,
    pub prefixes: Option<Prefixes>,
    /// The subfield of pairs of words.
    pub phrases: Option<FieldId>,
    /// The subfields of two words, three words and so on.
    pub shingles: Vec<FieldId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TermVector {
    pub positions: bool,
    pub offsets: bool,
    pub payloads: bool,
}

/// A subfield that holds the starts of terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefixes {
    pub field: FieldId,
    pub min_chars: usize,
    pub max_chars: usize,
}

impl Field {
    pub(crate) fn plain(id: FieldId, name: String, type_name: &'static str, kind: FieldKind) -> Self {
        let (similarity, intake) = (Similarity::default(), Intake::default());
        Self {
            id,
            name,
            kind,
            indexed: true,
            doc_values: true,
            stored: false,
            similarity,
            nested: None,
            type_name,
            intake,
        }
    }

    /// The name of the type in a mapping. A metadata field is its own type.
    pub fn type_name(&self) -> &str {
        self.type_name
    }

    pub fn is_metadata(&self) -> bool {
        self.id < FieldId::FIRST_MAPPED
    }

    /// The value of a `constant_keyword`.
    pub fn constant(&self) -> Option<&str> {
        if let Some(Conversion::Constant(value)) = &self.intake.conversion { Some(value) } else { None }
    }

    pub fn fielddata(&self) -> Option<FrequencyFilter> {
        if let FieldKind::Text { features, .. } = &self.kind { features.fielddata } else { None }
    }

    /// Refuses a field whose values cannot be read by document.
    pub fn check_doc_values(&self) -> Result<()> {
        let (name, type_name) = (&self.name, self.type_name());
        Err(Error::illegal_argument(match self.kind {
            _ if self.doc_values || self.fielddata().is_some() => return Ok(()),
            FieldKind::Text { .. } => format!(
                "Text fields are not optimised for operations that require per-document field data like aggregations and \
                 sorting, so these operations are disabled by default. Please use a keyword field instead. Alternatively, \
                 set fielddata=true on [{name}] in order to load field data by uninverting the inverted index. Note that \
                 this can use significant memory."
            ),
            FieldKind::RankFeature { .. } | FieldKind::RankFeatures { .. } => {
                format!("[{type_name}] fields do not support sorting, scripting or aggregating")
            }
            FieldKind::Percolator | FieldKind::Completion(_) => {
                format!("Fielddata is not supported on field [{name}] of type [{type_name}]")
            }
            _ => format!(
                "Can't load fielddata on [{name}] because fielddata is unsupported on fields of type [{type_name}]. Use \
                 doc values instead."
            ),
        }))
    }

    /// How to read the column of a number, a date or a boolean.
    pub fn codec(&self) -> Option<NumberCodec> {
        match &self.kind {
            FieldKind::Number(number) => Some(number.codec()),
            FieldKind::Boolean | FieldKind::Date { .. } => Some(NumberCodec::I64),
            _ => None,
        }
    }

    /// Whether a JSON object is one of its values.
    pub(crate) fn takes_objects(&self) -> bool {
        use FieldKind::{Completion, GeoShape, Percolator, Range, RankFeatures};
        matches!(self.kind, Range(_) | GeoShape | RankFeatures { .. } | Percolator | Completion(_))
            || matches!(self.intake.conversion, Some(Conversion::Join | Conversion::FlatObject(_)))
    }
}

impl std::fmt::Debug for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "[{}] of type [{}], number {}", self.name, self.type_name(), self.id.0)
    }
}
