//! Cuts each value into fragments of about one size, and keeps those with the most different terms.

use foldhash::{HashMap, HashSet};
use shoal_model::{Error, Result};

use crate::matching::{Reach, Seeker};
use crate::request::Options;
use crate::text::{self, Span, Text};

/// The most overlapping tokens that are marked as one.
const MAX_GROUP: usize = 50;

#[derive(Default)]
struct Fragment {
    span: Span,
    marks: Vec<(Span, usize)>,
    terms: HashSet<usize>,
    score: f32,
}

/// Tokens that overlap.
struct Group {
    /// Of those that match, or else of the first.
    span: Span,
    end: usize,
    tokens: usize,
    is_match: bool,
}

pub(crate) fn highlight(
    values: &[String],
    seeker: &Seeker,
    reach: Reach<'_>,
    options: &Options,
) -> Result<Vec<String>> {
    if !matches!(&*options.fragmenter, "simple" | "span") {
        return Err(Error::illegal_argument(format!("unknown fragmenter option [{}]", options.fragmenter)));
    }
    let (mut all, mut bytes) = (Vec::new(), 0);
    for value in values.chunks(1) {
        let text = Text::new(value);
        let mut fragments = fragments(&text, seeker, reach, options)?;
        fragments.sort_by(|a, b| b.score.total_cmp(&a.score));
        for fragment in fragments.into_iter().take(options.fragments.max(1)) {
            let rendered = text.render(fragment.span, fragment.marks, options)?;
            bytes += rendered.len();
            text::check_size(bytes)?;
            all.push((fragment.score, rendered));
        }
    }
    if options.orders_by_score {
        all.sort_by(|a, b| b.0.total_cmp(&a.0));
    }
    if all.is_empty() && options.no_match_size > 0 {
        return opening(&Text::new(&values[..1]), seeker, reach, options);
    }
    Ok(all
        .into_iter()
        .map(|(_, text)| text)
        .take(if options.fragments > 0 { options.fragments } else { usize::MAX })
        .collect())
}

/// Up to the last token that ends within `no_match_size`.
fn opening(text: &Text<'_>, seeker: &Seeker, reach: Reach<'_>, options: &Options) -> Result<Vec<String>> {
    let (mut end, mut is_cut) = (0, false);
    seeker.tokens(text, reach, &mut |_, span, _| {
        if !is_cut && span.end <= options.no_match_size {
            end = span.end;
        }
        is_cut |= span.end >= options.no_match_size;
        Ok(())
    })?;
    (end > 0).then(|| text.render(0..end, [], options)).into_iter().collect()
}

/// Those that have a match.
fn fragments(text: &Text<'_>, seeker: &Seeker, reach: Reach<'_>, options: &Options) -> Result<Vec<Fragment>> {
    // The weight of each matching token, and where a phrase that starts at a position ends.
    let (mut terms, mut weights, mut phrase_ends) = (HashMap::default(), HashMap::default(), HashMap::default());
    for found in seeker.matches(text, reach, &mut terms)? {
        if let [first, .., last] = &*found.hits {
            phrase_ends.entry(i64::from(first.position)).or_insert(i64::from(last.position));
        }
        for hit in &found.hits {
            let weight = weights.entry((hit.position, hit.term)).or_insert(0.0f32);
            *weight = weight.max(found.boost);
        }
    }
    if weights.is_empty() {
        return Ok(Vec::new());
    }
    let (length, size) = (text.units.len(), options.fragment_size);
    let (mut done, mut fragment, mut group) = (Vec::new(), Fragment::default(), None::<Group>);
    let close = |group: Group, fragment: &mut Fragment| {
        fragment.span.end = fragment.span.end.max(group.span.end);
        fragment.marks.extend(group.is_match.then_some((group.span, 0)));
    };
    // Lucene's fragmenter counts only the tokens that it is asked about, so it runs behind the true positions.
    let (mut count, mut counted, mut last_position, mut wait_for) = (1usize, -1i64, 0u32, -1i64);
    seeker.tokens(text, reach, &mut |term, span, position| {
        let term = terms.get(term).copied();
        if let Some(ended) = group.take_if(|group| span.start >= group.end) {
            close(ended, &mut fragment);
            counted += i64::from(position) - i64::from(last_position);
            let mut is_new = options.fragments > 0 && span.end >= size * count;
            if options.fragmenter == "span" {
                is_new &= wait_for <= counted && length - span.end >= size / 2;
                let phrase_end = phrase_ends.get(&counted).filter(|_| term.is_some() && wait_for <= counted);
                wait_for = phrase_end.map_or(wait_for, |end| end + 1);
            }
            if is_new {
                count += 1;
                let next = Fragment { span: fragment.span.end..fragment.span.end, ..Fragment::default() };
                done.extend(Some(std::mem::replace(&mut fragment, next)).filter(|fragment| fragment.score > 0.0));
            }
        }
        last_position = position;
        let weight = term.and_then(|term| weights.get(&(position, term))).copied().unwrap_or(0.0);
        if weight > 0.0 && term.is_some_and(|term| fragment.terms.insert(term)) {
            fragment.score += weight;
        }
        let group = group.get_or_insert(Group { span: span.clone(), end: span.end, tokens: 0, is_match: false });
        if group.tokens < MAX_GROUP {
            (group.tokens, group.end) = (group.tokens + 1, group.end.max(span.end));
            if weight > 0.0 {
                group.span =
                    if group.is_match { group.span.start.min(span.start)..group.span.end.max(span.end) } else { span };
                group.is_match = true;
            }
        }
        Ok(())
    })?;
    group.into_iter().for_each(|last| close(last, &mut fragment));
    fragment.span.end = fragment.span.end.max(length.min(reach.last_start.saturating_add(1)));
    done.extend(Some(fragment).filter(|fragment| fragment.score > 0.0));
    Ok(done)
}
