//! The values of a field as one text, and passages of it with tags.

use std::ops::Range;

use shoal_model::{Error, Result};

use crate::request::Options;

const MAX_PASSAGE_BYTES: usize = 100 << 20;

/// Offsets in UTF-16 units.
pub(crate) type Span = Range<usize>;

pub(crate) struct Text<'a> {
    pub values: &'a [String],
    /// The values with a space between each two.
    pub units: Vec<u16>,
    /// Where each value is.
    pub spans: Vec<Span>,
}

impl<'a> Text<'a> {
    pub fn new(values: &'a [String]) -> Self {
        let mut units = Vec::new();
        let append = |value: &String| {
            let start = units.len();
            units.extend(value.encode_utf16().chain([u16::from(b' ')]));
            start..units.len() - 1
        };
        let spans = values.iter().map(append).collect();
        units.pop();
        Self { values, units, spans }
    }

    /// The place of the value that holds an offset, or ends at it.
    pub fn value_at(&self, offset: usize) -> usize {
        self.spans.partition_point(|span| span.end < offset).min(self.spans.len() - 1)
    }

    /// `marks` ascend, each with the number of its tags. What overlaps an earlier mark is left out of a later one.
    pub fn render(
        &self,
        passage: Span,
        marks: impl IntoIterator<Item = (Span, usize)>,
        options: &Options,
    ) -> Result<String> {
        let (mut out, mut at) = (String::new(), passage.start);
        let tag = |tags: &'_ [String], number: usize, out: &mut String| *out += &tags[number % tags.len()];
        for (mark, number) in marks {
            let (start, end) = (mark.start.max(at), mark.end.min(passage.end));
            if start < end {
                self.write(at..start, options, &mut out);
                tag(&options.pre_tags, number, &mut out);
                self.write(start..end, options, &mut out);
                tag(&options.post_tags, number, &mut out);
                at = end;
            }
            check_size(out.len())?;
        }
        self.write(at..passage.end, options, &mut out);
        Ok(out)
    }

    fn write(&self, span: Span, options: &Options, out: &mut String) {
        for c in char::decode_utf16(self.units.get(span).unwrap_or_default().iter().copied()).flatten() {
            match c {
                _ if !options.escapes_html => out.push(c),
                '"' => *out += "&quot;",
                '&' => *out += "&amp;",
                '<' => *out += "&lt;",
                '>' => *out += "&gt;",
                '\'' => *out += "&#x27;",
                '/' => *out += "&#x2F;",
                _ => out.push(c),
            }
        }
    }
}

pub(crate) fn check_size(bytes: usize) -> Result<()> {
    if bytes > MAX_PASSAGE_BYTES {
        return Err(Error::illegal_argument(format!(
            "the highlights of one hit take more than {} MB",
            MAX_PASSAGE_BYTES >> 20
        )));
    }
    Ok(())
}

/// Renders passages, as long as they stay within the limit together.
pub(crate) fn collect(passages: impl Iterator<Item = Result<String>>) -> Result<Vec<String>> {
    let mut bytes = 0;
    let mut checked = |passage: String| {
        bytes += passage.len();
        check_size(bytes).map(|()| passage)
    };
    passages.map(|passage| passage.and_then(&mut checked)).collect()
}
