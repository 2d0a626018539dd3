//! Documents in an array, or one after another, laid out over lines in any way. They are cut apart by their brackets
//! alone, so one that is wrong inside fails by itself.

use std::sync::Arc;

use super::action::Action;
use super::check_document;
use super::lines::Bulk;
use crate::input::{Text, unreadable};
use crate::report::Place;
use crate::sender::Sender;
use crate::{MAX_DOCUMENT_BYTES, Result};

pub(crate) fn read_values(text: Text, file: &Arc<str>, sender: &mut Sender<'_>) -> Result<()> {
    let mut cutter = Cutter { text, place: Place::new(file, 1), is_in_array: false };
    let (mut value, mut bulk, mut is_first) = (Vec::new(), None, true);
    while let Some(place) = cutter.next(&mut value)? {
        let checked = check_document(&value);
        let mut strings = Strings::default();
        value.retain(|&byte| strings.holds(byte) || !byte.is_ascii_whitespace());
        // Client libraries take a bulk body as an array, and people save it so.
        if std::mem::take(&mut is_first) && Action::parse(&value).is_some_and(|action| action.is_unmistakable) {
            bulk = Some(Bulk::default());
        }
        match &mut bulk {
            Some(bulk) if checked.is_ok() => bulk.take(place, &value, sender)?,
            Some(bulk) => {
                *bulk = Bulk::default();
                sender.index(place, checked.map(|()| &*value))?;
            }
            None => sender.index(place, checked.map(|()| &*value))?,
        }
    }
    bulk.into_iter().for_each(|bulk| bulk.finish(sender));
    Ok(())
}

struct Cutter {
    text: Text,
    place: Place,
    is_in_array: bool,
}

impl Cutter {
    /// Fills `value`, and returns where it starts.
    fn next(&mut self, value: &mut Vec<u8>) -> Result<Option<Place>> {
        if !self.skip_to_value()? {
            return match self.is_in_array {
                true => Err(format!("{}: the file ends before its array is closed", self.place)),
                false => Ok(None),
            };
        }
        let start = self.place.clone();
        let (mut strings, mut depth, mut is_whole) = (Strings::default(), 0usize, false);
        value.clear();
        self.read_while(|byte| {
            if is_whole || value.len() > MAX_DOCUMENT_BYTES {
                return false;
            }
            match byte {
                _ if strings.holds(byte) => {}
                b'{' | b'[' => depth += 1,
                b'}' | b']' | b',' | b'\n' if depth == 0 && !value.is_empty() => return false,
                b'}' | b']' => (depth, is_whole) = (depth.saturating_sub(1), depth <= 1),
                _ => {}
            }
            value.push(byte);
            true
        })?;
        if depth > 0 || strings.is_inside {
            let reason = check_document(value).err().unwrap_or_default();
            return Err(format!("{start}: the document that starts here does not end, so no more is read: {reason}"));
        }
        Ok(Some(start))
    }

    /// False at the end of the text.
    fn skip_to_value(&mut self) -> Result<bool> {
        let (mut is_in_array, mut is_in_remark) = (self.is_in_array, false);
        let has_more = self.read_while(|byte| {
            is_in_remark = byte != b'\n' && (is_in_remark || matches!(byte, b'/' | b'#' | b'`'));
            if is_in_remark {
                return true;
            }
            let is_outer_bracket = byte == if is_in_array { b']' } else { b'[' };
            is_in_array ^= is_outer_bracket;
            is_outer_bracket || byte == b',' || byte.is_ascii_whitespace()
        })?;
        self.is_in_array = is_in_array;
        Ok(has_more)
    }

    /// False if the text ended first.
    fn read_while(&mut self, mut wanted: impl FnMut(u8) -> bool) -> Result<bool> {
        loop {
            let buffer = self.text.fill_buf().map_err(|error| unreadable(&self.place, error))?;
            let (available, stop) = (buffer.len(), buffer.iter().position(|&byte| !wanted(byte)));
            let used = stop.unwrap_or(available);
            self.place.line += memchr::memchr_iter(b'\n', &buffer[..used]).count() as u64;
            self.text.consume(used);
            if stop.is_some() || available == 0 {
                return Ok(stop.is_some());
            }
        }
    }
}

#[derive(Default)]
struct Strings {
    is_inside: bool,
    is_escaped: bool,
}

impl Strings {
    /// Whether the next byte belongs to a string. A line break ends one, so that a stray quote spoils one line only.
    fn holds(&mut self, byte: u8) -> bool {
        let was_inside = self.is_inside;
        self.is_inside = byte != b'\n' && was_inside != (byte == b'"' && !self.is_escaped);
        self.is_escaped = was_inside && byte == b'\\' && !self.is_escaped;
        was_inside || self.is_inside
    }
}
