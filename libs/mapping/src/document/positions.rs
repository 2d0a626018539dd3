//! Where the next value of each text field starts.

use shoal_rows::FieldId;

use crate::Field;
use crate::layout::{Layout, field_id};

/// Lucene's limit.
pub const MAX_POSITION: u32 = i32::MAX as u32 - 128;

/// Stands for one document or one nested object. None is given out twice.
pub type Serial = u64;

pub struct Positions {
    /// By field number: the last document that had the field, and the position that it reached. For a nested path,
    /// its object that is open.
    fields: Vec<(Serial, u32)>,
    root: Serial,
    last: Serial,
}

impl Positions {
    /// Has room for one more field, which stands for all those that a document would add.
    pub fn new(layout: &Layout) -> Self {
        Self { fields: vec![(0, 0); field_id(layout.mapped.len()).0 as usize + 1], root: 0, last: 0 }
    }

    /// Starts a document, or an object of a nested path.
    #[inline]
    pub fn start(&mut self, scope: Option<FieldId>) {
        self.last += 1;
        *scope.map_or(&mut self.root, |nested| &mut self.fields[nested.0 as usize].0) = self.last;
    }

    #[inline]
    pub fn serial(&self, scope: Option<FieldId>) -> Serial {
        scope.map_or(self.root, |nested| self.fields[nested.0 as usize].0)
    }

    #[inline]
    pub fn of(&mut self, field: &Field) -> &mut u32 {
        let current = self.serial(field.nested);
        let (serial, position) = &mut self.fields[field.id.0 as usize];
        if *serial != current {
            (*serial, *position) = (current, 0);
        }
        position
    }
}
