//! Finding fields by the names and patterns that requests use.

use foldhash::HashSet;
use shoal_rows::FieldId;
use shoal_source::glob;

use crate::field::Conversion;
use crate::{Feature, Field, FieldKind, Mapping};

/// A path within a `flat_object`.
#[derive(Clone, Debug)]
pub struct FlatKey<'m> {
    /// A keyword that holds each leaf after its full path and `=`.
    pub field: &'m Field,
    pub prefix: String,
}

impl Mapping {
    /// A field or multi-field by its full name or an alias, or one of `_id`, `_routing`, `_seq_no` and `_ignored`.
    pub fn field(&self, name: &str) -> Option<&Field> {
        self.layout.field(name)
    }

    pub fn field_by_id(&self, id: FieldId) -> Option<&Field> {
        self.layout.any_field_by_id(id)
    }

    /// Every field and multi-field, by name. Metadata fields are left out.
    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.layout.names_starting_with("").filter(|(name, field)| *name == field.name).map(|(_, field)| field)
    }

    /// The names that a pattern with `*` matches, in order. An alias comes with its target. A metadata field answers
    /// only to its own name.
    pub fn names_matching<'m>(&'m self, pattern: &str) -> impl Iterator<Item = (&'m str, &'m Field)> {
        let prefix = pattern.split_once('*').map(|(prefix, _)| prefix);
        let metadata = self.layout.metadata.iter().filter(move |field| field.name == pattern);
        let candidates = self.layout.names_starting_with(prefix.unwrap_or(pattern));
        let candidates = candidates.take(if prefix.is_some() { usize::MAX } else { 1 });
        metadata
            .map(|field| (field.name.as_str(), field))
            .chain(candidates.filter(move |(name, _)| glob(pattern, name)))
    }

    /// The fields of [`Self::names_matching`], once each.
    pub fn fields_matching<'m>(&'m self, pattern: &str) -> impl Iterator<Item = &'m Field> {
        distinct(self.names_matching(pattern))
    }

    /// The fields at any depth under an object, by name.
    pub fn fields_under<'m>(&'m self, object: &str) -> impl Iterator<Item = &'m Field> + use<'m> {
        distinct(self.layout.names_starting_with(&format!("{object}.")))
    }

    /// Nested objects are objects too.
    pub fn is_object(&self, path: &str) -> bool {
        self.layout.is_object(path)
    }

    /// A `rank_feature` field, or a key after the name of a `rank_features` field.
    pub fn feature(&self, name: &str) -> Option<Feature<'_>> {
        let (field, key) = self.field(name).map(|field| (field, "")).or_else(|| self.field_above(name))?;
        match (&field.kind, key.is_empty()) {
            (&FieldKind::RankFeature { positive_score_impact }, true)
            | (&FieldKind::RankFeatures { positive_score_impact }, false) => {
                Some(Feature::new(field, key, positive_score_impact))
            }
            _ => None,
        }
    }

    pub fn flat_key(&self, name: &str) -> Option<FlatKey<'_>> {
        let (root, key) = self.field_above(name)?;
        let Some(Conversion::FlatObject(paths)) = root.intake.conversion else { return None };
        Some(FlatKey { field: self.field_by_id(paths)?, prefix: format!("{}.{key}=", root.name) })
    }

    /// The field that a name goes on past, and the rest of the name.
    pub(crate) fn field_above<'n>(&self, name: &'n str) -> Option<(&Field, &'n str)> {
        let mut dots = name.match_indices('.').take(shoal_source::MAX_DOCUMENT_DEPTH);
        dots.find_map(|(dot, _)| Some((self.field(&name[..dot])?, &name[dot + 1..])))
    }
}

fn distinct<'m>(names: impl Iterator<Item = (&'m str, &'m Field)>) -> impl Iterator<Item = &'m Field> {
    let mut seen = HashSet::default();
    names.map(|(_, field)| field).filter(move |field| seen.insert(field.id))
}
