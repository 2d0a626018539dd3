//! Taking the entries of nested objects out of a row, and putting them before it as its children.

use foldhash::HashMap;
use shoal_rows::{Entry, FieldId, Row, RowWriter};

use super::output::Output;
use super::positions::{MAX_POSITION, Serial};
use crate::{Field, FieldKind, Nested};

#[derive(Default)]
pub struct Children {
    pub count: usize,
    /// Those that are complete.
    rows: Vec<u8>,
    /// Entries that `include_in_root` sends past the objects between.
    for_root: Vec<u8>,
    /// The entries of the child that is being closed.
    taken: Vec<u8>,
    /// How many objects of a path each parent has so far.
    siblings: HashMap<(Serial, FieldId), u64>,
    included_text: HashMap<(Serial, FieldId), IncludedText>,
}

/// The values of several children in one text field of the document that includes them.
#[derive(Default)]
struct IncludedText {
    child: Serial,
    /// Where that child's positions start, and where the next one's will.
    base: u32,
    next: u32,
}

/// Where a child's entries start in the row, and what to go back to.
pub struct OpenChild {
    start: usize,
    outer_source: usize,
}

impl Children {
    #[inline]
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.count) > 0 {
            self.rows.clear();
            self.for_root.clear();
            self.siblings.clear();
            self.included_text.clear();
        }
    }

    /// `start` is where the document's own entries start.
    #[inline]
    pub fn finish(&mut self, buffer: &mut Vec<u8>, start: usize) {
        if self.count > 0 {
            buffer.extend_from_slice(&self.for_root);
            buffer.splice(start..start, self.rows.drain(..));
        }
    }
}

impl Output<'_> {
    /// `source_start` is where the object's JSON starts.
    pub fn open_child(&mut self, nested: &Nested, source_start: usize) -> OpenChild {
        self.children.count += 1;
        self.positions.start(Some(nested.id));
        OpenChild {
            start: self.row.buffer().len(),
            outer_source: std::mem::replace(&mut self.scope_start, source_start),
        }
    }

    pub fn close_child(&mut self, nested: &Nested, OpenChild { start, outer_source }: OpenChild) {
        self.end_scope(Some(nested.id));
        self.scope_start = outer_source;
        let (Children { rows, for_root, taken, siblings, included_text, .. }, buffer) =
            (&mut *self.children, self.row.buffer());
        taken.clear();
        taken.extend_from_slice(&buffer[start..]);
        buffer.truncate(start);
        let [child, parent, root] = [Some(nested.id), nested.parent, None].map(|scope| self.positions.serial(scope));

        let mut entries = Row::new(taken);
        while let (before, Some((id, entry))) = (entries.rest(), entries.next()) {
            let bytes = &before[..before.len() - entries.rest().len()];
            // `copy_to` and `_ignored` write for the documents above.
            let Some(field) = self.layout.field_by_id(id).filter(|field| is_under(field, nested)) else {
                buffer.extend_from_slice(bytes);
                continue;
            };
            rows.extend_from_slice(bytes);
            for (is_copied, serial, out) in
                [(nested.copies_to_parent, parent, &mut *buffer), (nested.copies_to_root, root, &mut *for_root)]
            {
                match &entry {
                    _ if !is_copied => {}
                    Entry::Text(..) => {
                        included_text.entry((serial, id)).or_default().append(child, field, entry.clone(), out)
                    }
                    _ => out.extend_from_slice(bytes),
                }
            }
        }
        let offset = siblings.entry((parent, nested.id)).or_default();
        let mut row = RowWriter::new(rows);
        row.number(nested.id, *offset);
        *offset += 1;
        row.end_child();
    }
}

fn is_under(field: &Field, nested: &Nested) -> bool {
    field.nested == Some(nested.id) || field.name.strip_prefix(&nested.path).is_some_and(|rest| rest.starts_with('.'))
}

impl IncludedText {
    fn append(&mut self, child: Serial, field: &Field, entry: Entry<'_>, out: &mut Vec<u8>) {
        let (Entry::Text(options, tokens), FieldKind::Text { position_increment_gap, .. }) = (entry, &field.kind)
        else {
            return;
        };
        if self.child != child {
            (self.child, self.base) = (child, self.next);
        }
        let mut row = RowWriter::new(out);
        let mut text = row.text(field.id, options);
        for token in tokens {
            let position = self.base.saturating_add(token.position).min(MAX_POSITION);
            text.token(token.term, position);
            self.next = (position + 1).saturating_add(*position_increment_gap);
        }
    }
}
