//! Walks over the characters that one token may take.

use crate::class::Class;

/// Lucene matches its rules against no more than the longest token allowed, and so does this.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    rest: &'t str,
    /// In UTF-16 units.
    room: usize,
}

impl<'t> Cursor<'t> {
    pub fn new(rest: &'t str, room: usize) -> Self {
        Self { rest, room }
    }

    /// Bytes to the end of the text.
    pub fn left(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn take_if(&mut self, wanted: impl FnOnce(char, Class) -> bool) -> Option<(char, Class)> {
        let mut chars = self.rest.chars();
        let c = chars.next()?;
        let (room, class) = (self.room.checked_sub(c.len_utf16())?, Class::of(c));
        wanted(c, class).then(|| {
            *self = Self { rest: chars.as_str(), room };
            (c, class)
        })
    }

    pub fn take(&mut self, wanted: char) -> bool {
        self.take_if(|c, _| c == wanted).is_some()
    }

    /// Returns the last character taken.
    #[inline]
    pub fn take_while(&mut self, wanted: impl Fn(char, Class) -> bool) -> Option<char> {
        std::iter::from_fn(|| self.take_if(&wanted)).last().map(|(c, _)| c)
    }

    /// Takes a character that has any of `properties`, and the marks on it.
    #[inline]
    pub fn take_marked(&mut self, properties: Class) -> Option<Class> {
        let (_, class) = self.take_if(|_, class| class.is(properties))?;
        self.take_marks();
        Some(class)
    }

    #[inline]
    pub fn take_marks(&mut self) {
        self.take_while(|_, class| class.is(Class::EXTENDER));
    }
}
