use std::sync::Arc;

use shoal_model::SeqNo;
use shoal_resources::Budget;
use shoal_rows::{FieldId, FrequencyFilter, Row, RowWriter, TextOptions};

use crate::{DocSet, Identity, LiveSegment, Segment, SegmentBuilder, merge};

const FIELD: FieldId = FieldId(20);

/// Operation `2 * n` writes the row that `write` makes of `rows[n]`.
fn segment_of<T>(rows: &[T], write: impl Fn(&mut RowWriter<'_>, &T)) -> Arc<Segment> {
    let mut builder = SegmentBuilder::new();
    for (seq_no, content) in (0..).step_by(2).zip(rows) {
        let (id, mut row) = (seq_no.to_string(), Vec::new());
        write(&mut RowWriter::new(&mut row), content);
        let identity = Identity::first(&id, seq_no);
        builder.add(Some(&identity), Row::new(&row), id.as_bytes()).unwrap();
    }
    let mut bytes = Vec::new();
    builder.finish(&mut bytes).unwrap();
    Arc::new(Segment::open(bytes.into()).unwrap())
}

#[test]
fn an_operation_s_children_are_found_deleted_and_merged_with_it() {
    let children = [0, 3, 1200, 0, 0, 63, 1];
    let segment = segment_of(&children, |row, &count| {
        for offset in 0..count {
            row.number(FIELD, offset);
            row.end_child();
        }
    });
    let mut deleted = DocSet::new(segment.num_docs());
    for doc in [2, 6].into_iter().flat_map(|seq_no| segment.written_by(SeqNo(seq_no)).unwrap().unwrap()) {
        deleted.insert(doc);
    }
    let words = segment.roots().unwrap().unwrap().words().iter().zip(deleted.words());
    let live_roots: u32 = words.map(|(roots, deleted)| (roots & !deleted).count_ones()).sum();
    let live = LiveSegment { segment, deleted: Some(Arc::new(deleted)) };
    assert_eq!((live_roots, live.live_docs()), (5, 1269));

    let mut bytes = Vec::new();
    merge(&[live], &mut bytes).unwrap();
    let merged = Segment::open(bytes.into()).unwrap();
    let roots = merged.roots().unwrap().unwrap();
    assert_eq!(merged.docs_with(FIELD).unwrap().len(), 1264);
    for seq_no in 0..14 {
        let Some(block) = merged.written_by(SeqNo(seq_no)).unwrap() else {
            assert!(seq_no % 2 == 1 || [2, 6].contains(&seq_no));
            continue;
        };
        let root = block.end - 1;
        assert_eq!(block.len() as u64, children[seq_no as usize / 2] + 1);
        assert_eq!((roots.next_from(block.start), roots.last_before(root)), (Some(root), block.start.checked_sub(1)));
        assert_eq!(merged.store().get(root).unwrap().source, seq_no.to_string().as_bytes());
        assert!((0..).zip(block.start..root).all(|(offset, doc)| merged.number(FIELD, doc) == Ok(Some(offset))));
    }
    assert_eq!(roots.next_from(merged.num_docs()), None);
}

#[test]
fn fielddata_holds_each_document_s_terms_and_its_memory() {
    let segment = segment_of(&["b a b", "", "c b"], |row, text| {
        let mut tokens = row.text(FIELD, TextOptions::ALL);
        (0..).zip(text.split_whitespace()).for_each(|(position, word)| tokens.token(word.as_bytes(), position));
    });
    assert_eq!(segment.roots(), Ok(None));
    let terms = segment.terms(FIELD).unwrap().unwrap();
    assert_eq!((terms.sum_doc_freq(), terms.total_term_freq(&terms.get(b"b").unwrap())), (4, Ok(3)));
    assert!(segment.uninverted(FIELD, FrequencyFilter::NONE, &Budget::new(10)).is_err());
    let budget = Budget::new(1 << 20);
    let ordinals = |filter| {
        let column = segment.uninverted(FIELD, filter, &budget).unwrap().unwrap();
        [0, 1, 2].map(|doc| column.values(doc).collect::<Vec<_>>())
    };
    assert_eq!(ordinals(FrequencyFilter::NONE), [vec![0, 1], vec![], vec![1, 2]]);
    assert_eq!(ordinals(FrequencyFilter { min: 2.0, ..FrequencyFilter::NONE }), [vec![1], vec![], vec![1]]);
    let used = budget.used();
    assert!(used > 0 && ordinals(FrequencyFilter::NONE)[0] == [0, 1] && budget.used() == used);
    drop(segment);
    assert_eq!(budget.used(), 0);
}
