//! Reads a segment every way there is, and compares with what the documents say.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use shoal_rows::{FieldId, TextOptions};

use super::corpus::{Document, KEYWORDS, NUMBERS, STORED, TEXTS, Text, word};
use crate::{DocId, Impacts, NO_MORE_DOCS, Segment, Terms, encode_length};

/// For each term, its documents with their positions.
type Inverted<'a> = BTreeMap<&'a [u8], BTreeMap<DocId, Vec<u32>>>;

pub fn assert_holds(segment: &Segment, docs: &[Document], rng: &mut Rng) {
    segment.verify().unwrap();
    assert_eq!(segment.num_docs() as usize, docs.len());
    check_store(segment, docs, rng);
    for (index, field) in NUMBERS.into_iter().enumerate() {
        let sorted = |doc: &Document| {
            let mut values = doc.numbers[index].clone();
            values.sort_unstable();
            values
        };
        check_column(segment, field, &docs.iter().map(sorted).collect::<Vec<_>>(), rng);
    }
    for (index, (field, options)) in KEYWORDS.into_iter().enumerate() {
        let as_text = |doc: &Document| doc.keywords[index].iter().map(|term| (term.clone(), 0)).collect::<Text>();
        let texts: Vec<_> = docs.iter().map(|doc| Some(as_text(doc)).filter(|text| !text.is_empty())).collect();
        let plain = TextOptions { frequencies: false, positions: false, norms: false, counts_overlaps: false };
        check_field(segment, field, plain, options.column, &texts, rng);
    }
    for (index, (field, options)) in TEXTS.into_iter().enumerate() {
        let texts: Vec<_> = docs.iter().map(|doc| doc.texts[index].clone()).collect();
        check_field(segment, field, options, false, &texts, rng);
    }
}

fn check_store(segment: &Segment, docs: &[Document], rng: &mut Rng) {
    let mut store = segment.store();
    for number in (0..docs.len()).chain((0..docs.len().min(50)).map(|_| rng.usize(..docs.len()))) {
        let (expected, doc) = (&docs[number], number as DocId);
        let found = store.get(doc).unwrap();
        assert_eq!(found.source, expected.source);
        assert!(found.fields().eq(expected.stored.as_deref().map(|json| (STORED, json))));
        assert_eq!(segment.keyword(FieldId::ID, doc).unwrap(), expected.id.clone().map(String::into_bytes));
        assert_eq!(segment.number(FieldId::SEQ_NO, doc).unwrap(), expected.id.as_ref().map(|_| expected.seq_no));
    }
}

fn check_column(segment: &Segment, field: FieldId, expected: &[Vec<u64>], rng: &mut Rng) {
    let all = expected.concat();
    let Some(column) = segment.column(field).unwrap() else { return assert!(all.is_empty()) };
    assert_eq!((Some(&column.min()), Some(&column.max())), (all.iter().min(), all.iter().max()));
    assert_eq!(column.doc_count() as usize, expected.iter().filter(|values| !values.is_empty()).count());
    for (doc, values) in (0..).zip(expected) {
        assert_eq!(&column.values(doc).collect::<Vec<_>>(), values);
    }

    let (mut owners, mut decoded) = (Vec::new(), Vec::new());
    for block in (0..column.num_blocks()).map(|block| column.block(block)) {
        block.owners(&mut owners);
        block.decode(block.indices_of_range(block.docs()), &mut decoded);
        for _ in 0..4 {
            let [low, high] = [(); 2].map(|()| all[rng.usize(..all.len())].saturating_add(rng.u64(..2)));
            let [first, last] = [(); 2].map(|()| all[rng.usize(..all.len())] as u32);
            let half = rng.bool().then_some(crate::LowHalf { first, reach: last.wrapping_sub(first) });
            let mask = block.matching(low, high, half);
            for place in 0..512 {
                let values = expected.get(block.first_doc as usize + place).into_iter().flatten();
                let matches =
                    values.copied().any(|value| (low..=high).contains(&value) && half.is_none_or(|it| it.holds(value)));
                assert_eq!(mask[place / 64] >> (place % 64) & 1 == 1, matches);
            }
        }
    }
    assert_eq!(decoded, all);
    assert!(owners.into_iter().eq((0..).zip(expected).flat_map(|(doc, values)| values.iter().map(move |_| doc))));

    let (mut places, mut indices, mut values) = Default::default();
    for block in (0..column.num_blocks()).map(|block| column.block(block)) {
        let one_in = rng.u8(1..12);
        let some: Vec<DocId> = block.docs().filter(|_| rng.u8(..one_in) == 0).collect();
        block.locate(&some, &mut places, &mut indices);
        block.pick(indices.iter().copied(), &mut values);
        let wanted =
            (0..).zip(&some).flat_map(|(place, &doc)| expected[doc as usize].iter().map(move |&value| (place, value)));
        assert!(places.iter().copied().zip(values.iter().copied()).eq(wanted));
    }
}

fn check_field(
    segment: &Segment,
    field: FieldId,
    options: TextOptions,
    has_ordinals: bool,
    texts: &[Option<Text>],
    rng: &mut Rng,
) {
    let mut inverted = Inverted::new();
    for (doc, text) in (0..).zip(texts) {
        for (term, position) in text.iter().flatten() {
            let positions = inverted.entry(term).or_default().entry(doc).or_default();
            if options.frequencies || positions.is_empty() {
                positions.push(*position);
            }
        }
    }
    let sorted: Vec<&[u8]> = inverted.keys().copied().collect();
    let column_of = |text: &Option<Text>| match text {
        Some(text) if has_ordinals => {
            let ords = text.iter().map(|(term, _)| sorted.binary_search(&term.as_slice()).unwrap() as u64);
            Vec::from_iter(ords.collect::<BTreeSet<_>>())
        }
        _ => text.iter().map(|_| 0).collect(),
    };
    check_column(segment, field, &texts.iter().map(column_of).collect::<Vec<_>>(), rng);
    let Some(terms) = segment.terms(field).unwrap() else { return assert!(inverted.is_empty()) };

    assert_eq!(terms.doc_count() as usize, texts.iter().flatten().filter(|text| !text.is_empty()).count());
    assert_eq!(
        terms.total_tokens() as usize,
        inverted.values().flat_map(BTreeMap::values).map(Vec::len).sum::<usize>()
    );
    let norm_of = |text: &Option<Text>| {
        let tokens = text.iter().flatten();
        let length = match (options.norms, options.frequencies) {
            (false, _) => 1,
            (true, true) => tokens.map(|(_, position)| position).collect::<BTreeSet<_>>().len(),
            (true, false) => tokens.map(|(term, _)| term).collect::<BTreeSet<_>>().len(),
        };
        encode_length(length as u32)
    };
    let norms: Vec<u8> = texts.iter().map(norm_of).collect();
    let found = segment.norms(field).unwrap();
    assert!((0..).zip(&norms).all(|(doc, &norm)| found.get(doc) == norm));

    check_dictionary(&terms, &sorted, rng);
    if terms.has_postings() {
        inverted.iter().for_each(|(term, expected)| check_postings(&terms, term, expected, &norms, rng));
    }
}

fn check_dictionary(terms: &Terms<'_>, sorted: &[&[u8]], rng: &mut Rng) {
    let mut cursor = terms.cursor();
    for (ord, term) in (0..).zip(sorted) {
        assert_eq!((cursor.advance().unwrap().ord, cursor.term()), (ord, *term));
        assert_eq!(terms.get(term).unwrap().ord, ord);
    }
    assert!(cursor.advance().is_none());
    for _ in 0..200 {
        let mut probe = word(rng);
        probe.truncate(rng.usize(..50));
        let place = sorted.binary_search(&probe.as_slice());
        assert_eq!(terms.get(&probe).map(|info| info.ord as usize), place.ok());
        assert_eq!(terms.lower_bound(&probe) as usize, place.unwrap_or_else(|place| place));
        let ord = rng.usize(..=sorted.len());
        assert_eq!(cursor.seek_ord(ord as u32).map(|_| cursor.term()), sorted.get(ord).copied());
    }
}

fn check_postings(terms: &Terms<'_>, term: &[u8], expected: &BTreeMap<DocId, Vec<u32>>, norms: &[u8], rng: &mut Rng) {
    let info = terms.get(term).unwrap();
    assert_eq!(info.doc_freq as usize, expected.len());
    for longest_jump in [0, 20, 900] {
        let mut postings = terms.open_postings(&info, terms.has_positions()).unwrap();
        let mut target = 0;
        while let Some((&doc, positions)) = expected.range(target..).next() {
            let bound = postings.bound(postings.find_block(postings.block(), target)).unwrap();
            assert_eq!(postings.seek(target), doc);
            assert_eq!(postings.block_docs().last(), Some(&bound.last_doc));
            assert_eq!(postings.freq() as usize, positions.len());
            let covers = |impacts: Impacts| {
                impacts
                    .iter()
                    .any(|impact| impact.freq as usize >= positions.len() && impact.norm <= norms[doc as usize])
            };
            assert!(covers(bound.impacts) && covers(postings.impacts()));
            if terms.has_positions() {
                assert_eq!(&postings.positions().collect::<Vec<_>>(), positions);
            }
            target = doc + 1 + rng.u32(..=longest_jump);
            if longest_jump == 0 {
                assert_eq!(postings.advance(), expected.range(target..).next().map_or(NO_MORE_DOCS, |(doc, _)| *doc));
            }
        }
        assert_eq!(postings.find_block(postings.block(), target), postings.num_blocks());
        assert_eq!((postings.seek(target), postings.advance()), (NO_MORE_DOCS, NO_MORE_DOCS));
    }
}
