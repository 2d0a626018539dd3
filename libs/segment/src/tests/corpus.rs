//! Random documents that reach every shape of column, dictionary and postings.

use fastrand::Rng;
use shoal_model::SeqNo;
use shoal_rows::{FieldId, KeywordOptions, Row, RowWriter, TextOptions};

use crate::{Identity, SegmentBuilder};

pub const NUMBERS: [FieldId; 3] = [FieldId(16), FieldId(17), FieldId(18)];
pub const KEYWORDS: [(FieldId, KeywordOptions); 3] = [
    (FieldId(20), KeywordOptions::ALL),
    (FieldId(21), KeywordOptions { postings: false, column: true }),
    (FieldId(22), KeywordOptions { postings: true, column: false }),
];
pub const TEXTS: [(FieldId, TextOptions); 4] = [
    (FieldId(30), TextOptions::ALL),
    (FieldId(31), TextOptions::ALL),
    (FieldId(32), TextOptions { frequencies: true, positions: false, norms: false, counts_overlaps: false }),
    (FieldId(33), TextOptions { frequencies: false, positions: false, norms: true, counts_overlaps: false }),
];
pub const STORED: FieldId = FieldId(40);

pub type Text = Vec<(Vec<u8>, u32)>;

pub struct Document {
    /// A nested child has none.
    pub id: Option<String>,
    pub seq_no: u64,
    pub numbers: [Vec<u64>; 3],
    pub keywords: [Vec<Vec<u8>>; 3],
    pub texts: [Option<Text>; 4],
    pub stored: Option<Vec<u8>>,
    pub source: Vec<u8>,
}

pub fn word(rng: &mut Rng) -> Vec<u8> {
    let rank = (rng.f64().powi(6) * 2000.0) as usize;
    match rank % 5 {
        4 => [b"a shared prefix of some length ".as_slice(), &rank.to_be_bytes()].concat(),
        3 => vec![0; rank % 23],
        _ => format!("w{rank}").into_bytes(),
    }
}

fn text(rng: &mut Rng) -> Text {
    let length = if rng.u8(..) == 0 { 900 } else { rng.usize(..25) };
    let mut position = 0;
    let token = |_| {
        position += [1, 1, 1, 1, 0, 100][rng.usize(..6)];
        (word(rng), position)
    };
    (0..length).map(token).collect()
}

pub fn documents(rng: &mut Rng, first: usize, count: usize) -> Vec<Document> {
    let document = |number: usize| Document {
        id: (rng.u8(..20) > 0).then(|| format!("doc-{number}")),
        seq_no: number as u64,
        numbers: [
            vec![1_700_000_000_000 + number as u64 * 1000],
            (0..u8::from(rng.bool() && number % 2000 < 900)).map(|_| rng.u64(..500) * 3).collect(),
            (0..rng.u8(..4)).map(|_| rng.u64(..) >> rng.u8(..64)).collect(),
        ],
        keywords: [3, 2, 3].map(|most| (0..rng.u8(..most)).map(|_| word(rng)).collect()),
        texts: [1, 40, 2, 2].map(|one_in| (rng.u8(..one_in) == 0).then(|| text(rng))),
        stored: rng.bool().then(|| number.to_string().into_bytes()),
        source: (0..rng.usize(..120)).flat_map(|_| word(rng)).collect(),
    };
    (first..first + count).map(document).collect()
}

pub fn build(documents: &[Document]) -> Vec<u8> {
    let mut builder = SegmentBuilder::new();
    for document in documents {
        let mut bytes = Vec::new();
        let mut row = RowWriter::new(&mut bytes);
        for (field, values) in NUMBERS.iter().zip(&document.numbers) {
            values.iter().for_each(|&value| row.number(*field, value));
        }
        for ((field, options), terms) in KEYWORDS.iter().zip(&document.keywords) {
            terms.iter().for_each(|term| row.keyword(*field, *options, term));
        }
        for ((field, options), text) in TEXTS.iter().zip(&document.texts) {
            let Some(text) = text else { continue };
            let mut value = row.text(*field, *options);
            text.iter().for_each(|(term, position)| value.token(term, *position));
        }
        document.stored.iter().for_each(|json| row.stored(STORED, json));
        let seq_no = SeqNo(document.seq_no);
        let identity = document.id.as_ref().map(|id| Identity::first(id, seq_no.0));
        builder.add(identity.as_ref(), Row::new(&bytes), &document.source).unwrap();
    }
    let mut bytes = Vec::new();
    builder.finish(&mut bytes).unwrap();
    bytes
}
