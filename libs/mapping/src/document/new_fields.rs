//! Keys that the mapping does not list as written: dotted paths, and the fields that dynamic mapping adds.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use shoal_model::{Error, Result};

use super::faults;
use super::guess::Guess;
use crate::compile::compile_field;
use crate::definition::{
    Dynamic, FieldDefinition, METADATA_NAMES, changed_parameters, changed_type, join, object_against_field,
};
use crate::layout::{Child, field_id};
use crate::value::{Scalar, java};
use crate::{Field, Mapping};

/// The paths of the objects within flat objects may take so many bytes in one document.
const MAX_PREFIX_BYTES: usize = 16 << 20;

/// An object of the mapping, or one that only this document has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Parent {
    Mapped(usize),
    New(usize),
}

/// Where a path leads.
#[derive(Clone, Copy)]
pub enum Resolved {
    Child(Child),
    /// To a name that this object lacks.
    Unmapped(Parent),
    Metadata(&'static str),
    Ignored,
}

/// Within a flat object it is only the start of some names, and is not added.
struct NewObject {
    path: String,
    level: usize,
    /// The nearest object above it that is mapped.
    anchor: usize,
}

enum Added {
    /// A place in [`NewFields::objects`].
    Object(usize),
    Field(Box<NewField>),
    /// A path and its definition, which may be anything. Its values are read once a mapping has it.
    Templated(String, Value),
}

struct NewField {
    guess: Guess,
    definition: Value,
    /// Values are written through it, to prove them valid before the mapping changes.
    trial: Field,
}

/// What becomes of a name that the mapping lacks.
enum Admission {
    Guessed,
    Templated(Value),
    Ignored,
}

/// What one document adds to the mapping. It allocates nothing until there is something.
pub struct NewFields<'m> {
    mapping: &'m Mapping,
    /// Then nothing is added or refused.
    is_frozen: bool,
    objects: Vec<NewObject>,
    added: BTreeMap<(Parent, String), Added>,
    size: usize,
    prefix_bytes: usize,
}

/// A mapping of what a document adds, by dotted name.
pub struct Update {
    pub is_flat: bool,
    pub properties: Map<String, Value>,
    /// Whether the document is known to be valid, and to add nothing more.
    pub is_final: bool,
}

/// The last name of a dotted key. Dots at its end do not count.
fn last_name(key: &str) -> &str {
    let trimmed = key.trim_end_matches('.');
    trimmed.rsplit_once('.').map_or(trimmed, |(_, name)| name)
}

impl<'m> NewFields<'m> {
    pub fn new(mapping: &'m Mapping, is_frozen: bool) -> Self {
        Self { mapping, is_frozen, objects: Vec::new(), added: BTreeMap::new(), size: 0, prefix_bytes: 0 }
    }

    /// An object's path and level, and the nearest mapped object that is it or is above it.
    fn place(&self, parent: Parent) -> (&str, usize, usize) {
        match parent {
            Parent::Mapped(object) => {
                (&self.mapping.layout.objects[object].path, self.mapping.layout.objects[object].level, object)
            }
            Parent::New(object) => {
                (&self.objects[object].path, self.objects[object].level, self.objects[object].anchor)
            }
        }
    }

    fn is_flat(&self, parent: Parent) -> bool {
        self.mapping.layout.objects[self.place(parent).2].is_flat
    }

    fn dynamic(&self, parent: Parent) -> Dynamic {
        if self.is_frozen { Dynamic::Ignore } else { self.mapping.layout.objects[self.place(parent).2].dynamic }
    }

    /// Follows a dotted key, adding the objects on its way unless its value is null. Only a copy may pass through a
    /// nested object, since the mapping lets it name only those that are open.
    pub fn resolve(&mut self, mut parent: Parent, key: &str, is_null: bool, is_copy: bool) -> Result<Resolved> {
        let layout = &self.mapping.layout;
        faults::bad_name(key).map_or(Ok(()), Err)?;
        let mut rest = key.trim_end_matches('.');
        while let Some((name, after)) = rest.split_once('.') {
            if self.is_flat(parent) {
                let (prefix, name) = rest.rsplit_once('.').unwrap_or((name, after));
                let parent = self.prefix(parent, prefix)?;
                return self.step(parent, name, is_null);
            }
            let inner = match self.step(parent, name, is_null)? {
                Resolved::Child(Child::Object(object)) => match &layout.objects[object] {
                    inner if inner.disabled => None,
                    inner if inner.nested.is_some() && !is_copy => {
                        return Err(faults::through_nested(key, &inner.path));
                    }
                    _ => Some(Parent::Mapped(object)),
                },
                Resolved::Child(Child::Field(place)) => {
                    let field = &layout.mapped[place];
                    return Err(faults::not_under_an_object(key, &field.name, field.type_name()));
                }
                Resolved::Child(Child::Alias(_)) => return Err(faults::not_under_an_object(key, name, "alias")),
                Resolved::Metadata(name) => return Err(faults::not_under_an_object(key, name, name)),
                Resolved::Unmapped(_) if !is_null => self.object(parent, name)?,
                Resolved::Unmapped(_) | Resolved::Ignored => None,
            };
            let Some(inner) = inner else { return Ok(Resolved::Ignored) };
            (parent, rest) = (inner, after);
        }
        self.step(parent, rest, is_null)
    }

    fn step(&self, parent: Parent, name: &str, is_null: bool) -> Result<Resolved> {
        let (layout, (path, level, anchor), is_flat) = (&self.mapping.layout, self.place(parent), self.is_flat(parent));
        let child = match parent {
            Parent::Mapped(object) => layout.child(object, name),
            Parent::New(_) if is_flat => {
                layout.child(anchor, &join(path[layout.objects[anchor].path.len()..].trim_start_matches('.'), name))
            }
            Parent::New(_) => None,
        };
        if let Some(child) = child {
            return Ok(Resolved::Child(child));
        }
        if level == 0
            && let Some(name) = METADATA_NAMES.into_iter().find(|reserved| *reserved == name)
        {
            return Ok(Resolved::Metadata(name));
        }
        match self.dynamic(parent) {
            mode @ (Dynamic::Refuse | Dynamic::RefuseUntemplated) if is_null => Err(faults::strict(mode, name, path)),
            // An object here may still hold a name that is mapped.
            _ if is_flat => Ok(Resolved::Unmapped(parent)),
            Dynamic::Refuse => Err(faults::strict(Dynamic::Refuse, name, path)),
            Dynamic::Ignore => Ok(Resolved::Ignored),
            _ => Ok(Resolved::Unmapped(parent)),
        }
    }

    fn push_object(&mut self, parent: Parent, path: String) -> Parent {
        let (_, level, anchor) = self.place(parent);
        self.objects.push(NewObject { path, level: level + 1, anchor });
        Parent::New(self.objects.len() - 1)
    }

    fn prefix(&mut self, parent: Parent, names: &str) -> Result<Parent> {
        let path = join(self.place(parent).0, names);
        self.prefix_bytes += path.len();
        if self.prefix_bytes > MAX_PREFIX_BYTES {
            let reason =
                format!("Limit of [{MAX_PREFIX_BYTES}] bytes of paths under [disable_objects] has been exceeded");
            return Err(Error::illegal_argument(reason));
        }
        Ok(self.push_object(parent, path))
    }

    /// The new object that a key names in `parent`, unless its content is not to be read now.
    pub fn object(&mut self, parent: Parent, key: &str) -> Result<Option<Parent>> {
        if self.is_flat(parent) {
            return self.prefix(parent, last_name(key)).map(Some);
        }
        let place = (parent, last_name(key).to_owned());
        match self.added.get(&place) {
            Some(Added::Object(object)) => return Ok(Some(Parent::New(*object))),
            Some(Added::Field(field)) => return Err(object_against_field(&field.trial.name)),
            Some(Added::Templated(..)) => return Ok(None),
            None => {}
        }
        let path = join(self.place(parent).0, &place.1);
        match self.admit(parent, &path, &place.1, ("object", "object"))? {
            Admission::Ignored => Ok(None),
            Admission::Templated(definition) => {
                self.added.insert(place, Added::Templated(path, definition));
                Ok(None)
            }
            Admission::Guessed => {
                self.mapping.defaults.limits.check_depth(self.place(parent).1 + 1, &path)?;
                self.added.insert(place, Added::Object(self.objects.len()));
                Ok(Some(self.push_object(parent, path)))
            }
        }
    }

    /// The new field that a key names in `parent`, unless its value is not to be read now. All its values in this
    /// document must suggest one type.
    pub fn field(&mut self, parent: Parent, key: &str, value: Scalar<'_>) -> Result<Option<&Field>> {
        let (layout, name) = (&self.mapping.layout, last_name(key));
        let guess = Guess::of(value, layout);
        let (within, _, anchor) = self.place(parent);
        let place =
            if self.is_flat(parent) { (Parent::Mapped(anchor), join(within, name)) } else { (parent, name.to_owned()) };
        if !self.added.contains_key(&place) {
            let path = join(within, name);
            let added = match self.admit(parent, &path, name, guess.names())? {
                Admission::Ignored => return Ok(None),
                Admission::Templated(definition) => Added::Templated(path, guess.with_format(definition, layout)),
                Admission::Guessed => {
                    self.count(usize::from(guess == Guess::Text))?;
                    let (defaults, definition) = (&self.mapping.defaults, guess.definition(layout));
                    let read = FieldDefinition::read(&path, &definition, defaults)?;
                    let trial = compile_field(&read, path, field_id(layout.mapped.len()), defaults)?;
                    Added::Field(Box::new(NewField { guess, definition, trial }))
                }
            };
            self.added.insert(place.clone(), added);
        }
        match &self.added[&place] {
            Added::Field(field) if field.guess == guess => Ok(Some(&field.trial)),
            Added::Field(field) => Err(field.conflict(&guess.definition(layout))),
            Added::Object(object) => Err(object_against_field(&self.objects[*object].path)),
            Added::Templated(..) => Ok(None),
        }
    }

    /// Decides on a new property, and counts it against the limits.
    fn admit(
        &mut self,
        parent: Parent,
        path: &str,
        name: &str,
        (value_type, dynamic_type): (&str, &str),
    ) -> Result<Admission> {
        let mode = self.dynamic(parent);
        let root = self.mapping.definition.iter().filter(|_| !matches!(mode, Dynamic::Ignore | Dynamic::Refuse));
        let mut templates = root.flat_map(|root| &root.templates).flatten();
        let first = templates
            .find_map(|one| one.matches(path, name, value_type).map(|is_match| is_match.then_some(one)).transpose());
        let admission = match (first.transpose()?, mode) {
            (Some(template), _) => Admission::Templated(template.definition(name, dynamic_type)),
            (None, Dynamic::Add) => Admission::Guessed,
            (None, Dynamic::Ignore | Dynamic::IgnoreUntemplated) => return Ok(Admission::Ignored),
            (None, Dynamic::Refuse | Dynamic::RefuseUntemplated) => {
                return Err(faults::strict(mode, name, self.place(parent).0));
            }
        };
        self.count(1)?;
        self.mapping.defaults.limits.check_name(path, name).map(|()| admission)
    }

    fn count(&mut self, properties: usize) -> Result<()> {
        self.size += properties;
        self.mapping.defaults.limits.check_fields(self.mapping.layout.size() + self.size)
    }

    pub fn into_update(mut self) -> Option<Update> {
        if self.added.is_empty() {
            return None;
        }
        let objects = &self.mapping.layout.objects;
        let mut update = Update { is_flat: objects[0].is_flat, properties: Map::new(), is_final: true };
        for ((parent, _), added) in std::mem::take(&mut self.added) {
            // The update is read apart from the mapping, so it must say where dots are part of a name.
            if let Parent::Mapped(object @ 1..) = parent
                && objects[object].is_flat
            {
                update.properties.entry(&objects[object].path).or_insert(json!({"disable_objects": true}));
            }
            update.is_final &= !matches!(added, Added::Templated(..));
            let (path, definition) = match added {
                Added::Object(object) => (self.objects[object].path.clone(), json!({"type": "object"})),
                Added::Field(field) => (field.trial.name, field.definition),
                Added::Templated(path, definition) => (path, definition),
            };
            update.properties.insert(path, definition);
        }
        Some(update)
    }
}

impl Update {
    /// Adds what a later round found.
    pub fn extend(&mut self, later: Self) {
        self.is_final = later.is_final;
        for (path, definition) in later.properties {
            self.properties.entry(path).or_insert(definition);
        }
    }

    pub fn to_json(&self) -> Value {
        let flat = self.is_flat.then_some(("disable_objects", Value::Bool(true)));
        flat.into_iter().chain([("properties", self.properties.clone().into())]).collect()
    }
}

impl NewField {
    fn conflict(&self, other: &Value) -> Error {
        let both = |key: &str| [&self.definition, other].map(|definition| java::text(&definition[key]).into_owned());
        match (both("type"), both("format")) {
            ([old, new], _) if old != new => changed_type(&self.trial.name, &old, &new),
            (_, [old, new]) => changed_parameters(&self.trial.name, &[("format", old, new)]),
        }
    }
}
