//! The emoji sequences of UTS #51, each of which is one token.

use super::cursor::Cursor;
use crate::class::Class;

pub(super) const JOINER: char = '\u{200D}';
const AS_TEXT: char = '\u{FE0E}';
const AS_EMOJI: char = '\u{FE0F}';
const KEYCAP: char = '\u{20E3}';
const END_OF_TAGS: char = '\u{E007F}';

/// Returns the cursor past the sequence that starts at it.
pub(super) fn sequence(first: char, class: Class, mut cursor: Cursor<'_>) -> Option<Cursor<'_>> {
    if matches!(first, '0'..='9' | '#' | '*') {
        keycap(cursor)
    } else if class.is(Class::REGIONAL) {
        cursor.take_marked(Class::REGIONAL)?;
        cursor.take_marked(Class::REGIONAL).map(|_| cursor)
    } else if first == JOINER || class.is(Class::PICTOGRAPH.or(Class::SKIN_TONE)) {
        pictographs(cursor)
    } else {
        None
    }
}

fn is_mark(c: char, class: Class) -> bool {
    class.is(Class::EXTENDER) && c != AS_TEXT && c != AS_EMOJI
}

fn keycap(mut cursor: Cursor<'_>) -> Option<Cursor<'_>> {
    cursor.take_if(|_, _| true)?;
    let mut is_capped = false;
    while let Some((c, _)) = cursor.take_if(is_mark) {
        is_capped |= c == KEYCAP;
    }
    let mut selected = cursor;
    if selected.take(AS_EMOJI) && selected.take(KEYCAP) {
        selected.take_while(is_mark);
        return Some(selected);
    }
    is_capped.then_some(cursor)
}

fn pictographs(mut cursor: Cursor<'_>) -> Option<Cursor<'_>> {
    let mut end = None;
    // A skin tone stands alone, or straight after the one joiner that follows a whole emoji.
    let mut allowed = match cursor.take_while(|c, _| c == JOINER) {
        Some(_) => Class::PICTOGRAPH,
        None => Class::PICTOGRAPH.or(Class::SKIN_TONE),
    };
    while let Some((_, class)) = cursor.take_if(|_, class| class.is(allowed)) {
        let is_first = end.is_none();
        let last_mark = cursor.take_while(is_mark);
        let is_selected = class.is(Class::PICTOGRAPH) && cursor.take(AS_EMOJI);
        end = Some(cursor);
        allowed = Class::PICTOGRAPH;
        if !is_selected && last_mark == Some(JOINER) {
            continue;
        }
        if !cursor.take(JOINER) {
            let is_tagged = cursor.take_while(|c, _| ('\u{E0020}'..END_OF_TAGS).contains(&c)).is_some();
            return if is_first && is_tagged && cursor.take(END_OF_TAGS) { Some(cursor) } else { end };
        }
        if cursor.take_while(|c, _| c == JOINER).is_none() {
            allowed = allowed.or(Class::SKIN_TONE);
        }
    }
    end
}
