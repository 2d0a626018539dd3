//! From a definition to its layout: inheriting options, resolving analyzers and formats, and numbering fields.

mod field;
mod references;
mod subfields;

use foldhash::HashMap;
use shoal_dates::DateFormat;
use shoal_model::Result;
use shoal_rows::FieldId;
use shoal_source::SourceFilter;

use crate::definition::{
    DEFAULT_DATE_FORMAT, Defaults, Dynamic, Family, FieldDefinition, Inclusion, Object, Property, Root, join,
};
use crate::layout::{Child, Layout, MappedObject, Name, Slot, field_id};
use crate::{Field, FieldKind, Nested, NumberType};
pub(crate) use field::compile_field;
pub(crate) use references::check_references;
use references::{Alias, index_names};

const DEFAULT_DYNAMIC_DATE_FORMATS: [&str; 2] = [DEFAULT_DATE_FORMAT, "yyyy/MM/dd HH:mm:ss||yyyy/MM/dd||epoch_millis"];

struct Compiler<'a> {
    defaults: &'a Defaults,
    /// The places in [`Layout::mapped`] that earlier mappings gave out.
    places: HashMap<&'a str, usize>,
    next_place: usize,
    aliases: Vec<Alias>,
    layout: Layout,
}

/// What an object takes from those above it.
#[derive(Clone, Copy)]
struct Inherited {
    level: usize,
    dynamic: Dynamic,
    scope: Option<FieldId>,
    /// Whether the values of the scope are the root's too.
    reaches_root: bool,
}

/// `numbered` names the fields that already have numbers, in order. The others get the numbers after them.
pub(crate) fn compile(root: &Root, numbered: &[&str], defaults: &Defaults) -> Result<Layout> {
    let date_formats = match &root.date_formats {
        _ if root.date_detection == Some(false) => Vec::new(),
        Some(specs) => specs.iter().map(String::as_str).collect(),
        None => DEFAULT_DYNAMIC_DATE_FORMATS.to_vec(),
    };
    let filtered = root.source.as_ref().filter(|source| !source.includes.is_empty() || !source.excludes.is_empty());
    let layout = Layout {
        metadata: metadata_fields(),
        source_filter: filtered.map(|source| SourceFilter::new(&source.includes, &source.excludes)),
        dynamic_date_formats: date_formats.into_iter().map(DateFormat::parse).collect::<Result<_>>()?,
        numeric_detection: root.numeric_detection == Some(true),
        ..Layout::default()
    };
    let places = numbered.iter().copied().zip(0..).collect();
    let mut compiler = Compiler { defaults, places, next_place: numbered.len(), aliases: Vec::new(), layout };
    compiler.object(
        &root.object,
        "",
        Inherited { level: 0, dynamic: Dynamic::Add, scope: None, reaches_root: true },
    )?;

    let mut layout = compiler.layout;
    layout.mapped.sort_unstable_by_key(|field| field.id);
    index_names(&mut layout, compiler.aliases)?;
    layout.sort = defaults.sort.resolve(&layout)?;
    Ok(layout)
}

impl Compiler<'_> {
    fn object(&mut self, object: &Object, path: &str, mut inherited: Inherited) -> Result<usize> {
        let place = self.layout.objects.len();
        inherited.dynamic = object.dynamic.unwrap_or(inherited.dynamic);
        let nested = object.nested.map(|inclusion| self.nested(path, inclusion, &mut inherited));
        let Inherited { level, dynamic, scope, .. } = inherited;
        let Object { disabled, is_flat, .. } = *object;
        let slots = HashMap::default();
        self.layout.objects.push(MappedObject {
            path: path.into(),
            level,
            dynamic,
            disabled,
            is_flat,
            nested,
            scope,
            slots,
        });
        for (name, property) in &object.properties {
            let path = join(path, name);
            let child = match property {
                Property::Object(inner) => {
                    Child::Object(self.object(inner, &path, Inherited { level: level + 1, ..inherited })?)
                }
                Property::Field(alias) if alias.field_type.family == Family::Alias => {
                    self.aliases.push(Alias {
                        name: path,
                        target: alias.text("path").unwrap_or_default().into(),
                        scope,
                    });
                    Child::Alias(self.layout.slots.len())
                }
                Property::Field(field) => Child::Field(self.field(field, path, scope)?),
            };
            self.layout.objects[place].slots.insert(name.as_str().into(), self.layout.slots.len());
            self.layout.slots.push(Slot { key: name.as_str().into(), child });
        }
        Ok(place)
    }

    fn nested(&mut self, path: &str, Inclusion { in_parent, in_root }: Inclusion, inherited: &mut Inherited) -> usize {
        let (id, parent) = (field_id(self.place_of(path)), inherited.scope);
        let offsets = Field::plain(id, path.into(), "nested", FieldKind::Number(NumberType::UnsignedLong));
        self.layout.mapped.push(Field { nested: Some(id), ..offsets });
        let copies_to_parent = in_parent || in_root && parent.is_none();
        let reaches_through_parent = copies_to_parent && inherited.reaches_root;
        let copies_to_root = in_root && !reaches_through_parent;
        (inherited.scope, inherited.reaches_root) = (Some(id), reaches_through_parent || copies_to_root);
        self.layout.nested.push(Nested { id, path: path.into(), parent, copies_to_parent, copies_to_root });
        self.layout.nested.len() - 1
    }

    fn field(&mut self, definition: &FieldDefinition, path: String, nested: Option<FieldId>) -> Result<usize> {
        let place = self.place_of(&path);
        let mut field = Field { nested, ..compile_field(definition, path, field_id(place), self.defaults)? };
        self.subfields(&mut field, definition)?;
        for (name, multi_field) in &definition.multi_fields {
            field.intake.multi_fields.push(field_id(self.field(multi_field, join(&field.name, name), nested)?));
        }
        self.add(field);
        Ok(place)
    }

    /// A name that comes twice gets two places, and is refused later.
    fn place_of(&mut self, name: &str) -> usize {
        self.places.remove(name).unwrap_or_else(|| {
            self.next_place += 1;
            self.next_place - 1
        })
    }

    fn add(&mut self, field: Field) {
        self.layout.constants.extend(field.constant().map(|_| field.id));
        self.layout.names.push(Name { alias: None, field: field.id });
        self.layout.mapped.push(field);
    }
}

fn metadata_fields() -> Vec<Field> {
    let fields = [
        (FieldId::ID, "_id", FieldKind::PLAIN_KEYWORD),
        (FieldId::ROUTING, "_routing", FieldKind::PLAIN_KEYWORD),
        (FieldId::SEQ_NO, "_seq_no", FieldKind::Number(NumberType::UnsignedLong)),
        (FieldId::IGNORED, "_ignored", FieldKind::PLAIN_KEYWORD),
    ];
    fields.map(|(id, name, kind)| Field::plain(id, name.to_owned(), name, kind)).into()
}
