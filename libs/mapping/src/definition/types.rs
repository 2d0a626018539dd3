//! The field types, and the parameters of each in the order that OpenSearch shows them.

use super::parameter::{Parameter, Reading, Update};
use crate::{NumberType, Resolution};

pub(crate) const DEFAULT_DATE_FORMAT: &str = "strict_date_optional_time||epoch_millis";

pub(crate) struct FieldType {
    pub name: &'static str,
    pub family: Family,
    pub(super) parameters: &'static [Parameter],
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Family {
    Text,
    MatchOnlyText,
    SearchAsYouType,
    Completion,
    Keyword,
    ConstantKeyword,
    FlatObject,
    Join,
    Number(NumberType),
    ScaledFloat,
    TokenCount,
    Boolean,
    Date(Resolution),
    Ip,
    Range(&'static Family),
    GeoPoint,
    GeoShape,
    Binary,
    RankFeature,
    RankFeatures,
    Percolator,
    Alias,
}

impl Family {
    /// OpenSearch words its refusal of an unknown parameter in two ways.
    pub(super) fn lists_unknown_parameters(self) -> bool {
        use Family::{Alias, ConstantKeyword, FlatObject, GeoPoint, GeoShape, Join, Percolator};
        matches!(self, Alias | ConstantKeyword | FlatObject | GeoPoint | GeoShape | Join | Percolator)
    }
}

impl FieldType {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        TYPES.iter().find(|field_type| field_type.name == name)
    }
}

const fn of(name: &'static str, family: Family, parameters: &'static [Parameter]) -> FieldType {
    FieldType { name, family, parameters }
}

const fn number(number: NumberType) -> FieldType {
    of(number.name(), Family::Number(number), NUMBER)
}

static TYPES: &[FieldType] = &[
    of("text", Family::Text, &TEXT),
    of("keyword", Family::Keyword, KEYWORD),
    number(NumberType::Byte),
    number(NumberType::Short),
    number(NumberType::Integer),
    number(NumberType::Long),
    number(NumberType::UnsignedLong),
    number(NumberType::HalfFloat),
    number(NumberType::Float),
    number(NumberType::Double),
    of("scaled_float", Family::ScaledFloat, SCALED_FLOAT),
    of("boolean", Family::Boolean, BOOLEAN),
    of("date", Family::Date(Resolution::Millis), DATE),
    of("date_nanos", Family::Date(Resolution::Nanos), DATE),
    of("ip", Family::Ip, IP),
    of("geo_point", Family::GeoPoint, GEO_POINT),
    of("geo_shape", Family::GeoShape, GEO_SHAPE),
    of("integer_range", Family::Range(&Family::Number(NumberType::Integer)), RANGE),
    of("long_range", Family::Range(&Family::Number(NumberType::Long)), RANGE),
    of("float_range", Family::Range(&Family::Number(NumberType::Float)), RANGE),
    of("double_range", Family::Range(&Family::Number(NumberType::Double)), RANGE),
    of("date_range", Family::Range(&Family::Date(Resolution::Millis)), RANGE),
    of("ip_range", Family::Range(&Family::Ip), RANGE),
    of("match_only_text", Family::MatchOnlyText, &MATCH_ONLY_TEXT),
    of("search_as_you_type", Family::SearchAsYouType, SEARCH_AS_YOU_TYPE),
    of("completion", Family::Completion, COMPLETION),
    of("token_count", Family::TokenCount, TOKEN_COUNT),
    of("wildcard", Family::Keyword, &[NULL_VALUE, IGNORE_ABOVE, NORMALIZER, shown(DOC_VALUES), META, FIELDS, COPY_TO]),
    of("constant_keyword", Family::ConstantKeyword, &[fixed("value", Reading::Text, "null")]),
    of("binary", Family::Binary, &[META, STORE, NO_DOC_VALUES, FIELDS, COPY_TO]),
    of("rank_feature", Family::RankFeature, RANK_FEATURE),
    of("rank_features", Family::RankFeatures, RANK_FEATURE),
    of("flat_object", Family::FlatObject, &[]),
    of("percolator", Family::Percolator, &[]),
    of("join", Family::Join, JOIN),
    of("alias", Family::Alias, &[updatable("path", Reading::Text, "null")]),
];

/// OpenSearch's other types.
pub(super) const UNSUPPORTED_TYPES: &[&str] = &["derived", "knn_vector", "version", "xy_point", "xy_shape"];

/// With any of these, OpenSearch indexes shapes as cells of a grid.
pub(super) const PREFIX_TREE_PARAMETERS: &[&str] =
    &["distance_error_pct", "points_only", "precision", "strategy", "tree", "tree_levels"];

/// Parameters that OpenSearch accepts on every type, and drops from the types to which they mean nothing.
pub(super) const MEANINGLESS_ELSEWHERE: &[&str] =
    &["boost", "doc_values", "index", "index_options", "similarity", "store"];

const fn fixed(name: &'static str, reading: Reading, default: &'static str) -> Parameter {
    Parameter { name, reading, default, update: Update::Never, is_always_shown: false }
}

const fn shown(parameter: Parameter) -> Parameter {
    Parameter { is_always_shown: true, ..parameter }
}

const fn updatable(name: &'static str, reading: Reading, default: &'static str) -> Parameter {
    Parameter { update: Update::Replace, ..fixed(name, reading, default) }
}

const fn sticky(name: &'static str, reading: Reading) -> Parameter {
    Parameter { update: Update::ReplaceIfGiven, ..fixed(name, reading, "null") }
}

const fn unsupported(name: &'static str, default: &'static str) -> Parameter {
    fixed(name, Reading::OnlyDefault, default)
}

const INDEX: Parameter = fixed("index", Reading::Flag, "true");
const DOC_VALUES: Parameter = fixed("doc_values", Reading::Flag, "true");
const STORE: Parameter = fixed("store", Reading::Flag, "false");
const NULL_VALUE: Parameter = fixed("null_value", Reading::NullValue, "null");
const SIMILARITY: Parameter = fixed("similarity", Reading::Similarity, "null");
const IGNORE_MALFORMED: Parameter = updatable("ignore_malformed", Reading::Flag, "null");
const COERCE: Parameter = updatable("coerce", Reading::Flag, "null");
const META: Parameter = updatable("meta", Reading::Meta, "{}");
const FIELDS: Parameter = updatable("fields", Reading::MultiFields, "{}");
const COPY_TO: Parameter = updatable("copy_to", Reading::Names, "[]");
const BOOST: Parameter = unsupported("boost", "1.0");
// These two tune structures that segments here always have, or never need.
const EAGER_GLOBAL_ORDINALS: Parameter = updatable("eager_global_ordinals", Reading::Flag, "false");
const SKIP_LIST: Parameter = fixed("skip_list", Reading::Flag, "false");

const NO_DOC_VALUES: Parameter = fixed("doc_values", Reading::Flag, "false");
const IGNORE_ABOVE: Parameter = updatable("ignore_above", Reading::Integer { least: 0 }, "2147483647");
const NORMALIZER: Parameter = fixed("normalizer", Reading::Normalizer, "default");
const FORMAT: Parameter = fixed("format", Reading::DateFormat, DEFAULT_DATE_FORMAT);
const LOCALE: Parameter = fixed("locale", Reading::Locale, "");
const INDEX_OPTIONS: Parameter =
    fixed("index_options", Reading::OneOf(&["positions", "docs", "freqs", "offsets"]), "positions");
const NORMS: Parameter = Parameter { update: Update::TurnOff, ..fixed("norms", Reading::Flag, "true") };
const NO_NORMS: Parameter = Parameter { default: "false", ..NORMS };
const ANALYZER: Parameter = fixed("analyzer", Reading::Analyzer, "default");
const SEARCH_ANALYZER: Parameter = updatable("search_analyzer", Reading::Analyzer, "null");
const QUOTE_ANALYZER: Parameter = updatable("search_quote_analyzer", Reading::Analyzer, "null");
const TERM_VECTOR: Parameter = fixed("term_vector", Reading::OneOf(TERM_VECTORS), "no");
const TERM_VECTORS: &[&str] = &[
    "no",
    "yes",
    "with_positions",
    "with_offsets",
    "with_positions_offsets",
    "with_positions_payloads",
    "with_positions_offsets_payloads",
];

const TEXT: [Parameter; 19] = text(INDEX_OPTIONS, NORMS);
const MATCH_ONLY_TEXT: [Parameter; 19] = text(fixed("index_options", Reading::OneOf(&["docs"]), "docs"), NO_NORMS);

const fn text(index_options: Parameter, norms: Parameter) -> [Parameter; 19] {
    [
        BOOST,
        INDEX,
        STORE,
        FIELDS,
        COPY_TO,
        META,
        index_options,
        TERM_VECTOR,
        norms,
        ANALYZER,
        SEARCH_ANALYZER,
        QUOTE_ANALYZER,
        SIMILARITY,
        EAGER_GLOBAL_ORDINALS,
        fixed("position_increment_gap", Reading::Integer { least: -1 }, "-1"),
        updatable("fielddata", Reading::Flag, "false"),
        updatable("fielddata_frequency_filter", Reading::FrequencyFilter, "null"),
        fixed("index_prefixes", Reading::Prefixes, "null"),
        fixed("index_phrases", Reading::Flag, "false"),
    ]
}

const SEARCH_AS_YOU_TYPE: &[Parameter] = &[
    INDEX,
    STORE,
    shown(NO_DOC_VALUES),
    shown(fixed("max_shingle_size", Reading::Integer { least: i32::MIN }, "3")),
    ANALYZER,
    SEARCH_ANALYZER,
    QUOTE_ANALYZER,
    SIMILARITY,
    INDEX_OPTIONS,
    NORMS,
    TERM_VECTOR,
    META,
    FIELDS,
    COPY_TO,
];

const COMPLETION: &[Parameter] = &[
    shown(fixed("analyzer", Reading::Analyzer, "simple")),
    SEARCH_ANALYZER,
    shown(fixed("preserve_separators", Reading::Flag, "true")),
    shown(fixed("preserve_position_increments", Reading::Flag, "true")),
    shown(updatable("max_input_length", Reading::Integer { least: i32::MIN }, "50")),
    fixed("contexts", Reading::Contexts, "[]"),
    META,
    FIELDS,
    COPY_TO,
];

const TOKEN_COUNT: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    updatable("analyzer", Reading::Analyzer, "null"),
    NULL_VALUE,
    fixed("enable_position_increments", Reading::Flag, "true"),
    META,
    FIELDS,
    COPY_TO,
];

const RANK_FEATURE: &[Parameter] = &[fixed("positive_score_impact", Reading::Flag, "true"), META, FIELDS, COPY_TO];

const JOIN: &[Parameter] = &[
    shown(updatable("eager_global_ordinals", Reading::Flag, "true")),
    shown(updatable("relations", Reading::Relations, "{}")),
];

const RANGE: &[Parameter] = &[INDEX, DOC_VALUES, STORE, COERCE, FORMAT, LOCALE, BOOST, META, FIELDS, COPY_TO];

/// Without `use_similarity` a match has a constant score, so `index_options`, `norms` and `similarity` change nothing.
const KEYWORD: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    NULL_VALUE,
    EAGER_GLOBAL_ORDINALS,
    IGNORE_ABOVE,
    fixed("index_options", Reading::OneOf(&["docs", "freqs"]), "docs"),
    NO_NORMS,
    SIMILARITY,
    updatable("use_similarity", Reading::Flag, "false"),
    NORMALIZER,
    updatable("split_queries_on_whitespace", Reading::Flag, "false"),
    BOOST,
    META,
    FIELDS,
    COPY_TO,
];

const NUMBER: &[Parameter] =
    &[INDEX, DOC_VALUES, STORE, SKIP_LIST, IGNORE_MALFORMED, COERCE, NULL_VALUE, META, FIELDS, COPY_TO];

const SCALED_FLOAT: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    IGNORE_MALFORMED,
    META,
    fixed("scaling_factor", Reading::ScalingFactor, "null"),
    COERCE,
    NULL_VALUE,
    SKIP_LIST,
    FIELDS,
    COPY_TO,
];

const BOOLEAN: &[Parameter] = &[META, BOOST, DOC_VALUES, INDEX, NULL_VALUE, STORE, FIELDS, COPY_TO];

const DATE: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    SKIP_LIST,
    FORMAT,
    fixed("print_format", Reading::DateFormat, "strict_date_optional_time"),
    LOCALE,
    NULL_VALUE,
    IGNORE_MALFORMED,
    BOOST,
    META,
    FIELDS,
    COPY_TO,
];

const IP: &[Parameter] = &[INDEX, DOC_VALUES, STORE, IGNORE_MALFORMED, NULL_VALUE, META, FIELDS, COPY_TO];

const GEO_POINT: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    FIELDS,
    COPY_TO,
    META,
    sticky("ignore_malformed", Reading::Flag),
    sticky("ignore_z_value", Reading::Flag),
    sticky("null_value", Reading::NullValue),
];

const GEO_SHAPE: &[Parameter] = &[
    INDEX,
    DOC_VALUES,
    STORE,
    FIELDS,
    COPY_TO,
    META,
    sticky("ignore_malformed", Reading::Flag),
    sticky("ignore_z_value", Reading::Flag),
    sticky("coerce", Reading::Flag),
    sticky("orientation", Reading::Orientation),
];
