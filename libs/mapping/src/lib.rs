//! Field types, and documents to validated rows.
//!
//! A [`Mapping`] is compiled from its definition, which is what users write and what is stored. A [`DocumentParser`]
//! turns documents into rows under one, and each [`Field`] turns the values of queries into what those rows hold.

mod bounds;
mod compile;
mod definition;
mod describe;
mod document;
mod fetch;
mod field;
mod index_sort;
mod join;
mod layout;
mod lookup;
mod mapping;
mod nested;
mod similarity;
mod timestamp;
mod value;

pub use bounds::DateContext;
pub use describe::Capability;
pub use document::{DocumentParser, Parsed, QueryCheck};
pub use fetch::Fetcher;
pub use field::{Field, FieldKind, Prefixes, Resolution, TermVector, TextFeatures};
pub use index_sort::IndexSort;
pub use join::Join;
pub use lookup::FlatKey;
pub use mapping::Mapping;
pub use nested::Nested;
pub use shoal_geo::{GeoPoint, Relation};
pub use similarity::Similarity;
pub use timestamp::{DEFAULT_TIMESTAMP, timestamp_option};
pub use value::{
    Completion, CompletionContext, CompletionEntry, ContextKind, Feature, NumberCodec, NumberType, RangeFilter,
    RangeType, ip, java,
};

#[cfg(test)]
mod tests;
