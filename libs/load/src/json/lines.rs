//! JSON Lines and bulk NDJSON.

use std::io::{BufRead, Read};
use std::sync::Arc;

use super::action::Action;
use super::{check_document, is_remark};
use crate::input::{Text, unreadable};
use crate::report::Place;
use crate::sender::Sender;
use crate::{MAX_DOCUMENT_BYTES, Result};

const NO_ACTION: &str = r#"expected a bulk action, such as {"index":{}}"#;
const NO_DOCUMENT: &str = "this action is not followed by a document";

pub(crate) fn read_lines(text: Text, file: &Arc<str>, sender: &mut Sender<'_>) -> Result<()> {
    for_each_line(text, file, |place, line| sender.index(place, check_document(line).map(|()| line)))
}

pub(crate) fn read_bulk(text: Text, file: &Arc<str>, sender: &mut Sender<'_>) -> Result<()> {
    let mut bulk = Bulk::default();
    for_each_line(text, file, |place, line| bulk.take(place, line, sender))?;
    bulk.finish(sender);
    Ok(())
}

/// Pairs actions with their documents.
#[derive(Default)]
pub(super) struct Bulk {
    waiting: Option<(Place, Action)>,
    action_line: Vec<u8>,
}

impl Bulk {
    pub fn take(&mut self, place: Place, line: &[u8], sender: &mut Sender<'_>) -> Result<()> {
        let parsed = Action::parse(line).filter(|action| self.waiting.is_none() || action.is_unmistakable);
        match (self.waiting.take(), parsed) {
            (Some((_, action)), None) => match check_document(line) {
                Ok(()) => sender.write(place, action.id.as_deref(), &[&self.action_line, line]),
                Err(reason) => sender.index(place, Err(reason)),
            },
            (None, None) => sender.index(place, check_document(line).and(Err(NO_ACTION.into()))),
            (before, Some(action)) => {
                before.inspect(|(place, _)| sender.report().reject(place, NO_DOCUMENT));
                action.index.iter().for_each(|index| sender.writes_to(index, &place));
                if !action.has_document {
                    return sender.write(place, action.id.as_deref(), &[line]);
                }
                line.clone_into(&mut self.action_line);
                self.waiting = Some((place, action));
                Ok(())
            }
        }
    }

    pub fn finish(self, sender: &Sender<'_>) {
        self.waiting.inspect(|(place, _)| sender.report().reject(place, NO_DOCUMENT));
    }
}

/// Visits each line that is not blank or a remark, trimmed. One that is over the limit is cut just past it.
fn for_each_line(mut text: Text, file: &Arc<str>, mut visit: impl FnMut(Place, &[u8]) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    for number in 1.. {
        let place = Place::new(file, number);
        line.clear();
        let read = text.by_ref().take(MAX_DOCUMENT_BYTES as u64 + 1).read_until(b'\n', &mut line);
        if read.map_err(|error| unreadable(&place, error))? == 0 {
            break;
        }
        if line.len() > MAX_DOCUMENT_BYTES && !line.ends_with(b"\n") {
            text.skip_until(b'\n').map_err(|error| unreadable(&place, error))?;
            visit(place, &line)?;
            continue;
        }
        // Files that were joined keep their byte-order marks.
        let content = line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&line).trim_ascii();
        if !content.is_empty() && !is_remark(content) {
            visit(place, content)?;
        }
    }
    Ok(())
}
