//! A mapping laid out for look-up: by name for searches, and key by key for the document parser.

use foldhash::HashMap;
use shoal_dates::DateFormat;
use shoal_rows::FieldId;
use shoal_source::SourceFilter;

use crate::definition::Dynamic;
use crate::{Field, IndexSort, Join, Nested};

#[derive(Default)]
pub(crate) struct Layout {
    pub metadata: Vec<Field>,
    /// In the order of their numbers, which have no gaps. Some are only Shoal's, and answer to no name.
    pub mapped: Vec<Field>,
    /// The names of fields and of aliases, in order.
    pub names: Vec<Name>,
    /// The root is first.
    pub objects: Vec<MappedObject>,
    /// The properties of all the objects.
    pub slots: Vec<Slot>,
    pub nested: Vec<Nested>,
    pub join: Option<Join>,
    /// The `constant_keyword` fields.
    pub constants: Vec<FieldId>,
    pub sort: Vec<IndexSort>,
    pub source_filter: Option<SourceFilter>,
    /// The formats by which a new string is a date. Empty when `date_detection` is off.
    pub dynamic_date_formats: Vec<DateFormat>,
    pub numeric_detection: bool,
}

pub(crate) struct Name {
    /// `None` for the field's own.
    pub alias: Option<String>,
    pub field: FieldId,
}

pub(crate) struct MappedObject {
    /// Empty for the root.
    pub path: String,
    /// How many names the path has.
    pub level: usize,
    pub dynamic: Dynamic,
    pub disabled: bool,
    pub is_flat: bool,
    /// A place in [`Layout::nested`], if this object is nested.
    pub nested: Option<usize>,
    /// The nearest nested object that is this one or is above it.
    pub scope: Option<FieldId>,
    /// Places in [`Layout::slots`].
    pub slots: HashMap<Box<str>, usize>,
}

pub(crate) struct Slot {
    pub key: Box<str>,
    pub child: Child,
}

#[derive(Clone, Copy)]
pub(crate) enum Child {
    /// A place in [`Layout::mapped`].
    Field(usize),
    /// A place in [`Layout::objects`].
    Object(usize),
    /// Its own place in [`Layout::slots`].
    Alias(usize),
}

/// The number of the field at a place in [`Layout::mapped`].
pub(crate) fn field_id(place: usize) -> FieldId {
    FieldId(FieldId::FIRST_MAPPED.0 + place as u32)
}

impl Layout {
    /// What counts against `index.mapping.total_fields.limit`.
    pub fn size(&self) -> usize {
        self.names.len() + self.objects.len() - 1
    }

    /// Metadata fields are left out.
    #[inline]
    pub fn field_by_id(&self, id: FieldId) -> Option<&Field> {
        self.mapped.get(id.0.checked_sub(FieldId::FIRST_MAPPED.0)? as usize)
    }

    pub fn any_field_by_id(&self, id: FieldId) -> Option<&Field> {
        self.field_by_id(id).or_else(|| self.metadata.iter().find(|field| field.id == id))
    }

    pub fn text_of<'l>(&'l self, name: &'l Name) -> &'l str {
        name.alias.as_deref().or_else(|| Some(&self.field_by_id(name.field)?.name)).unwrap_or_default()
    }

    /// By its name or an alias.
    pub fn field(&self, name: &str) -> Option<&Field> {
        match self.names.binary_search_by(|other| self.text_of(other).cmp(name)) {
            Ok(found) => self.any_field_by_id(self.names[found].field),
            Err(_) => self.metadata.iter().find(|field| field.name == name),
        }
    }

    pub fn names_starting_with<'l>(&'l self, prefix: &str) -> impl Iterator<Item = (&'l str, &'l Field)> + use<'l> {
        let onwards = &self.names[self.names.partition_point(|name| self.text_of(name) < prefix)..];
        let count = onwards.partition_point(|name| self.text_of(name).starts_with(prefix));
        onwards[..count].iter().filter_map(|name| Some((self.text_of(name), self.any_field_by_id(name.field)?)))
    }

    #[inline]
    pub fn child(&self, object: usize, key: &str) -> Option<Child> {
        self.objects[object].slots.get(key).map(|&slot| self.slots[slot].child)
    }

    /// The innermost object on a path, and the rest of the path.
    pub fn descend<'p>(&self, mut path: &'p str) -> (usize, &'p str) {
        let mut object = 0;
        loop {
            let (name, rest) = path.split_once('.').unwrap_or((path, ""));
            match self.child(object, name) {
                Some(Child::Object(inner)) => (object, path) = (inner, rest),
                _ => return (object, path),
            }
        }
    }

    pub fn is_object(&self, path: &str) -> bool {
        !path.is_empty() && self.descend(path).1.is_empty()
    }

    pub fn nested_by_id(&self, id: FieldId) -> Option<&Nested> {
        self.nested.iter().find(|nested| nested.id == id)
    }

    /// The field that a multi-field or subfield takes its values from.
    pub fn parent_field(&self, field: &Field) -> Option<&Field> {
        let parent = self.field(field.name.rsplit_once('.')?.0)?;
        parent.intake.multi_fields.contains(&field.id).then_some(parent)
    }
}
