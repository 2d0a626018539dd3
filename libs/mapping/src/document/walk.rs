//! Walking a document's JSON beside its mapping.

use jiter::{Jiter, JiterError, Peek};
use shoal_model::Result;
use shoal_rows::RowWriter;
use shoal_source::MAX_DOCUMENT_DEPTH;

use super::keys::{KeyOrder, KeyPlace, KeyStack};
use super::new_fields::{NewFields, Parent, Resolved, Update};
use super::output::Output;
use super::{DocumentParser, faults};
use crate::definition::Limits;
use crate::layout::{Child, Layout};
use crate::value::Scalar;
use crate::{Field, FieldKind, GeoPoint, Nested};

const ROOT: usize = 0;

/// What a key's value goes to. Arrays pass it on to their elements.
#[derive(Clone, Copy)]
enum Target<'a> {
    Field(&'a Field),
    Object(usize),
    Unmapped(Parent, KeyPlace),
    Metadata(&'static str),
    Alias(&'a str),
    Ignored,
}

/// What encloses a value.
#[derive(Clone, Copy, Default)]
struct Depth {
    objects: u16,
    arrays: u16,
    directly_in_array: bool,
}

impl Depth {
    fn in_object(self) -> Self {
        Self { objects: self.objects + 1, directly_in_array: false, ..self }
    }

    fn in_array(self) -> Self {
        Self { arrays: self.arrays + 1, directly_in_array: true, ..self }
    }
}

struct Walk<'a> {
    json: Jiter<'a>,
    source: &'a [u8],
    layout: &'a Layout,
    limits: &'a Limits,
    order: &'a mut KeyOrder,
    keys: &'a mut KeyStack,
    sink: Sink<'a>,
}

/// Apart from [`Walk`], so that it can take values that borrow from the reader.
struct Sink<'a> {
    output: Output<'a>,
    new_fields: NewFields<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Validate,
    /// Passes over whatever the mapping has no place for.
    Tolerate,
}

impl DocumentParser<'_> {
    /// Gives what the document adds to the mapping. Its row is complete only if that is nothing.
    pub(super) fn walk(&mut self, id: &str, source: &[u8], rows: &mut Vec<u8>, mode: Mode) -> Result<Option<Update>> {
        let Self { mapping, order, keys, positions, children, unescaped, stored, query_check, is_join_child, .. } =
            self;
        keys.clear();
        children.clear();
        positions.start(None);
        let (layout, start, is_tolerant) = (&mapping.layout, rows.len(), mode == Mode::Tolerate);
        let query_check = query_check.filter(|_| !is_tolerant).map(|check| (check, *mapping));
        let row = RowWriter::new(rows);
        let output = Output {
            layout,
            id,
            source,
            scope_start: 0,
            is_tolerant,
            query_check,
            row,
            positions,
            children,
            stored,
            seen: None,
        };
        let mut walk = Walk {
            json: Jiter::with_tape(source, std::mem::take(unescaped)),
            source,
            layout,
            limits: if is_tolerant { &Limits::WIDEST } else { &mapping.defaults.limits },
            order,
            keys,
            sink: Sink { output, new_fields: NewFields::new(mapping, is_tolerant) },
        };
        walk.root()?;
        *unescaped = walk.json.into_tape();
        let Sink { mut output, new_fields } = walk.sink;
        output.end_scope(None);
        output.children.finish(output.row.buffer(), start);
        *is_join_child = output.seen.is_some_and(|seen| seen.is_join_child);
        Ok(new_fields.into_update())
    }
}

/// Unwraps the result of reading JSON. It takes the source alone, since the result may borrow the reader.
#[inline]
fn valid<T>(read: Result<T, JiterError>, source: &[u8]) -> Result<T> {
    read.map_err(|error| faults::syntax(&error, source))
}

#[inline]
pub fn scalar<'j>(json: &'j mut Jiter<'_>, peek: Peek) -> Result<Scalar<'j>, JiterError> {
    match peek {
        Peek::String => json.known_str().map(Scalar::Text),
        Peek::Null => json.known_null().map(|()| Scalar::Null),
        Peek::True | Peek::False => json.known_bool(peek).map(Scalar::Bool),
        // The bytes of a number are ASCII.
        _ => json.known_number_bytes(peek).map(|digits| Scalar::Number(str::from_utf8(digits).unwrap_or_default())),
    }
}

impl<'a> Walk<'a> {
    fn root(&mut self) -> Result<()> {
        if self.json.peek() != Ok(Peek::Object) {
            return Err(faults::not_an_object(self.source));
        }
        self.value(self.target(Child::Object(ROOT)), Peek::Object, Depth::default())?;
        let rest = &self.source[self.json.current_index()..];
        self.json
            .finish()
            .map_err(|error| faults::trailing(rest).unwrap_or_else(|| faults::syntax(&error, self.source)))
    }

    #[inline]
    fn target(&self, child: Child) -> Target<'a> {
        match child {
            Child::Field(place) => Target::Field(&self.layout.mapped[place]),
            Child::Object(place) if self.layout.objects[place].disabled => Target::Ignored,
            Child::Object(place) => Target::Object(place),
            Child::Alias(slot) => Target::Alias(&self.layout.slots[slot].key),
        }
    }

    fn members(&mut self, parent: Parent, depth: Depth) -> Result<()> {
        let mut visit = match parent {
            Parent::Mapped(object) => Some(self.order.visit(self.layout, object)),
            Parent::New(_) => None,
        };
        let opened = self.keys.open();
        let mut next = valid(self.json.known_object(), self.source)?;
        while let Some(key) = next {
            let child = match &mut visit {
                Some(visit) => self.order.find(self.layout, visit, key)?,
                None => None,
            };
            let found = child.ok_or_else(|| self.keys.push(key));
            let peek = valid(self.json.peek(), self.source)?;
            let target = match found {
                Ok(child) => Ok(self.target(child)),
                Err(key) => self.resolve(parent, key, peek),
            };
            match self.sink.output.is_tolerant {
                false => self.value(target?, peek, depth)?,
                true => self.value_if_it_fits(target.ok(), peek, depth)?,
            }
            next = valid(self.json.next_key(), self.source)?;
        }
        self.keys.close(opened)
    }

    #[cold]
    fn value_if_it_fits(&mut self, target: Option<Target<'a>>, peek: Peek, depth: Depth) -> Result<()> {
        let start = self.json.clone();
        if target.is_none_or(|target| self.value(target, peek, depth).is_err()) {
            self.json = start;
            self.skip(peek, depth)?;
        }
        Ok(())
    }

    fn resolve(&mut self, parent: Parent, key: KeyPlace, peek: Peek) -> Result<Target<'a>> {
        Ok(match self.sink.new_fields.resolve(parent, self.keys.get(key), peek == Peek::Null, false)? {
            Resolved::Child(child) => self.target(child),
            Resolved::Unmapped(parent) => Target::Unmapped(parent, key),
            Resolved::Metadata(name) => Target::Metadata(name),
            Resolved::Ignored => Target::Ignored,
        })
    }

    /// Most values are scalars of mapped fields, so that case stays in the caller's loop.
    #[inline(always)]
    fn value(&mut self, target: Target<'a>, peek: Peek, depth: Depth) -> Result<()> {
        match target {
            Target::Field(field) if peek != Peek::Array && peek != Peek::Object => {
                self.sink.field(field, valid(scalar(&mut self.json, peek), self.source)?)
            }
            _ => self.other_value(target, peek, depth),
        }
    }

    fn other_value(&mut self, target: Target<'a>, peek: Peek, depth: Depth) -> Result<()> {
        let start = self.json.current_index();
        match (target, peek) {
            (Target::Ignored, _) | (Target::Object(_) | Target::Unmapped(..), Peek::Null) => self.skip(peek, depth),
            (Target::Alias(name), _) => Err(faults::written_to_alias("write", name)),
            (Target::Metadata(name @ "_doc_count"), _) => {
                self.skip(peek, depth)?;
                let (json, id) = (self.json.slice_to_current(start), self.sink.output.id);
                self.sink
                    .output
                    .doc_count(json)
                    .map_err(|cause| faults::in_field(name, name, id, faults::preview_json(json), cause))
            }
            (Target::Metadata(name), _) => {
                self.skip(peek, depth)?;
                Err(faults::metadata_field(name, self.sink.output.id, self.json.slice_to_current(start)))
            }
            (Target::Field(field), _) if matches!(field.kind, FieldKind::GeoPoint) && self.is_at_point(peek) => {
                self.point(field, peek, depth)
            }
            (_, Peek::Array) => self.elements(target, depth.in_array()),
            (Target::Field(field), _) if field.takes_objects() => {
                self.skip(peek, depth)?;
                self.sink.field(field, Scalar::Object(self.json.slice_to_current(start)))
            }
            (Target::Field(field), _) => {
                self.skip(peek, depth)?;
                let read = self.json.slice_to_current(0);
                self.sink.output.malformed(field, |id| faults::object_for_field(field, id, read, start))
            }
            (_, Peek::Object) if usize::from(depth.objects) >= self.limits.depth => {
                Err(faults::too_deep("field", self.limits.depth))
            }
            (Target::Object(object), Peek::Object) => match self.layout.objects[object].nested {
                None => self.members(Parent::Mapped(object), depth.in_object()),
                Some(nested) => self.child(object, &self.layout.nested[nested], depth.in_object()),
            },
            (Target::Object(object), _) => {
                self.skip(peek, depth)?;
                Err(faults::value_for_object(&self.layout.objects[object].path, depth.directly_in_array))
            }
            (Target::Unmapped(parent, key), Peek::Object) => {
                match self.sink.new_fields.object(parent, self.keys.get(key))? {
                    Some(object) => self.members(object, depth.in_object()),
                    None => self.skip(peek, depth),
                }
            }
            (Target::Unmapped(parent, key), _) => {
                self.sink.new_field(parent, self.keys.get(key), valid(scalar(&mut self.json, peek), self.source)?)
            }
        }
    }

    fn child(&mut self, object: usize, nested: &Nested, depth: Depth) -> Result<()> {
        if self.sink.output.children.count >= self.limits.nested_objects {
            return Err(faults::too_many_children(self.limits.nested_objects));
        }
        let opened = self.sink.output.open_child(nested, self.json.current_index());
        self.members(Parent::Mapped(object), depth)?;
        self.sink.output.close_child(nested, opened);
        Ok(())
    }

    fn elements(&mut self, target: Target<'a>, depth: Depth) -> Result<()> {
        if usize::from(depth.arrays) > self.limits.depth {
            return Err(faults::too_deep("nested array field", self.limits.depth));
        }
        let mut next = valid(self.json.known_array(), self.source)?;
        while let Some(peek) = next {
            match self.sink.output.is_tolerant {
                false => self.value(target, peek, depth)?,
                true => self.value_if_it_fits(Some(target), peek, depth)?,
            }
            next = valid(self.json.array_step(), self.source)?;
        }
        Ok(())
    }

    /// Tells `[lon, lat]` from an array of points.
    fn is_at_point(&self, peek: Peek) -> bool {
        peek == Peek::Object || self.json.clone().known_array().is_ok_and(|first| first.is_some_and(Peek::is_num))
    }

    fn point(&mut self, field: &Field, peek: Peek, depth: Depth) -> Result<()> {
        let start = self.json.clone();
        match GeoPoint::read(&mut self.json, field.intake.ignore_z_value) {
            Ok(point) => self.sink.field(field, Scalar::Point(point)),
            Err(cause) => {
                self.json = start;
                self.skip(peek, depth)?;
                self.sink
                    .output
                    .malformed(field, |id| faults::in_field(&field.name, field.type_name(), id, None, cause))
            }
        }
    }

    /// Passes over a value. The reader's own skipping checks neither UTF-8 nor repeated keys.
    fn skip(&mut self, peek: Peek, depth: Depth) -> Result<()> {
        if peek != Peek::Object && peek != Peek::Array {
            return valid(scalar(&mut self.json, peek), self.source).map(drop);
        }
        if usize::from(depth.objects + depth.arrays) >= MAX_DOCUMENT_DEPTH {
            return Err(faults::unparsable(shoal_source::too_deep(MAX_DOCUMENT_DEPTH)));
        }
        if peek == Peek::Array {
            let mut next = valid(self.json.known_array(), self.source)?;
            while let Some(peek) = next {
                self.skip(peek, depth.in_array())?;
                next = valid(self.json.array_step(), self.source)?;
            }
            return Ok(());
        }
        let opened = self.keys.open();
        let mut next = valid(self.json.known_object(), self.source)?;
        while let Some(key) = next {
            self.keys.push(key);
            let peek = valid(self.json.peek(), self.source)?;
            self.skip(peek, depth.in_object())?;
            next = valid(self.json.next_key(), self.source)?;
        }
        self.keys.close(opened)
    }
}

impl Sink<'_> {
    #[inline]
    fn field(&mut self, field: &Field, value: Scalar<'_>) -> Result<()> {
        self.output.write(field, value)?;
        field.intake.copy_to.iter().try_for_each(|path| match self.copy(path, value) {
            Err(_) if self.output.is_tolerant => Ok(()),
            copied => copied,
        })
    }

    /// A copy is not copied again.
    fn copy(&mut self, path: &str, value: Scalar<'_>) -> Result<()> {
        let layout = self.output.layout;
        let is_null = matches!(value, Scalar::Null);
        match (self.new_fields.resolve(Parent::Mapped(ROOT), path, is_null, true)?, value) {
            (Resolved::Child(Child::Field(place)), Scalar::Object(json)) if !layout.mapped[place].takes_objects() => {
                Err(faults::object_for_field(&layout.mapped[place], self.output.id, json, 0))
            }
            (Resolved::Child(Child::Field(place)), _) => self.output.write(&layout.mapped[place], value),
            (Resolved::Child(Child::Object(_)), _) => Err(faults::value_for_object(path, false)),
            (Resolved::Child(Child::Alias(_)), _) => Err(faults::written_to_alias("copy", path)),
            (Resolved::Metadata(name), _) => Err(faults::metadata_field(name, self.output.id, &[])),
            (Resolved::Unmapped(_), Scalar::Null) | (Resolved::Ignored, _) => Ok(()),
            (Resolved::Unmapped(parent), _) => self.new_field(parent, path, value),
        }
    }

    fn new_field(&mut self, parent: Parent, key: &str, value: Scalar<'_>) -> Result<()> {
        self.new_fields.field(parent, key, value)?.map_or(Ok(()), |field| self.output.write(field, value))
    }
}
