//! Reading the document of a hit, which may be a nested one.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;
use shoal_docscript::DocScript;
use shoal_dsl::FetchSpec;
use shoal_mapping::Mapping;
use shoal_model::{Error, Result};
use shoal_rows::FieldId;
use shoal_script::Compiled;
use shoal_search::{ShardContext, nested_identity};
use shoal_segment::{DocId, Segment, StoreReader, StoredDocument};
use shoal_source::{FetchSource, write_string};

use super::columns::KeywordColumn;

/// Where a document is.
pub(super) struct Address {
    pub doc: DocId,
    /// Itself, unless it is nested.
    pub root: DocId,
    /// The full path and the offset of each level of nesting, from the outermost.
    pub levels: Vec<(String, u32)>,
}

impl Address {
    pub fn of(context: &ShardContext<'_>, segment: usize, doc: DocId) -> Result<Self> {
        let (root, levels) =
            if context.mapping.has_nested() { nested_identity(context, segment, doc)? } else { (doc, Vec::new()) };
        Ok(Self { doc, root, levels })
    }

    /// Each level names its field from the level above.
    fn write_levels(&self, out: &mut Vec<u8>) {
        let mut above = 0;
        for (path, offset) in &self.levels {
            out.extend_from_slice(b",\"_nested\":{\"field\":");
            write_string(out, path.get(above..).unwrap_or(path));
            write_number(b",\"offset\":", (*offset).into(), out);
            above = path.len() + 1;
        }
        out.extend(self.levels.iter().map(|_| b'}'));
    }
}

/// What is opened once for all the hits in a segment.
pub(super) struct Reader<'a> {
    pub place: usize,
    /// One for each script field.
    pub scripts: Vec<DocScript<'a>>,
    segment: &'a Segment,
    store: StoreReader<'a>,
    ids: Option<KeywordColumn<'a>>,
    routings: Option<KeywordColumn<'a>>,
    ignored: Option<KeywordColumn<'a>>,
}

impl<'a> Reader<'a> {
    pub fn open(context: &ShardContext<'a>, place: usize, spec: &FetchSpec, scripts: &[Compiled]) -> Result<Self> {
        let segment = &*context.snapshot.segments[place].segment;
        let metadata = |field| if spec.metadata { KeywordColumn::open(segment, field) } else { Ok(None) };
        let (ids, routings, ignored) =
            (metadata(FieldId::ID)?, metadata(FieldId::ROUTING)?, metadata(FieldId::IGNORED)?);
        let open = |script| DocScript::open(script, context.mapping, &context.index.name, segment);
        let scripts = scripts.iter().map(open).collect::<Result<_>>()?;
        Ok(Self { place, scripts, segment, store: segment.store(), ids, routings, ignored })
    }

    /// What comes between a hit's index and its score.
    pub fn write_identity(&mut self, address: &Address, spec: &FetchSpec, out: &mut Vec<u8>) -> Result<()> {
        write_keyword(b",\"_id\":", &mut self.ids, address.root, out);
        address.write_levels(out);
        let numbers: [(bool, &[u8], FieldId); 3] = [
            (spec.version, b",\"_version\":", FieldId::VERSION),
            (spec.seq_no_primary_term, b",\"_seq_no\":", FieldId::SEQ_NO),
            (spec.seq_no_primary_term, b",\"_primary_term\":", FieldId::PRIMARY_TERM),
        ];
        for (_, key, field) in numbers.into_iter().filter(|(wanted, ..)| *wanted) {
            self.segment.number(field, address.root)?.into_iter().for_each(|number| write_number(key, number, out));
        }
        Ok(())
    }

    pub fn write_metadata(&mut self, doc: DocId, out: &mut Vec<u8>) {
        write_keyword(b",\"_routing\":", &mut self.routings, doc, out);
        if let Some(ignored) = &mut self.ignored {
            let mut opening: &[u8] = b",\"_ignored\":[";
            ignored.for_each(doc, |name| {
                out.extend_from_slice(std::mem::replace(&mut opening, b","));
                write_string(out, &String::from_utf8_lossy(name));
            });
            out.extend_from_slice(if opening == b"," { b"]" } else { b"" });
        }
    }

    /// Without `reads_store`, only the document's columns can be read.
    pub fn read(&mut self, address: &Address, mapping: &Mapping, reads_store: bool) -> Result<Document<'_>> {
        let (segment, doc, parsed) = (self.segment, address.doc, OnceCell::new());
        let mut document =
            Document { segment, doc, root: address.root, stored: None, source: None, opening: 0, parsed };
        if !reads_store {
            return Ok(document);
        }
        if let Some((path, _)) = address.levels.last() {
            let levels = address.levels.iter().filter_map(|(path, at)| Some((mapping.nested(path)?, u64::from(*at))));
            let whole = mapping.visible_source(self.store.get(address.root)?.source)?.unwrap_or_default();
            if let Some(part) = mapping.nested_source(&whole, &levels.collect::<Vec<_>>()) {
                let mut wrapped = vec![b'{'];
                write_string(&mut wrapped, path);
                wrapped.push(b':');
                document.opening = wrapped.len();
                document.source = Some([&wrapped, part, b"}"].concat().into());
            }
        }
        let stored = self.store.get(doc)?;
        if address.levels.is_empty() && !stored.source.is_empty() {
            document.source = mapping.visible_source(stored.source)?;
        }
        Ok(Document { stored: Some(stored), ..document })
    }
}

pub(super) struct Document<'a> {
    pub segment: &'a Segment,
    pub doc: DocId,
    pub root: DocId,
    stored: Option<StoredDocument<'a>>,
    /// A nested document is wrapped in an object under its path, since filters and fields use full names.
    source: Option<Cow<'a, [u8]>>,
    /// How many bytes of that wrapping come before it.
    opening: usize,
    parsed: OnceCell<Value>,
}

impl Document<'_> {
    pub fn source_bytes(&self) -> usize {
        self.source.as_ref().map_or(0, |source| source.len())
    }

    /// Each value is JSON.
    pub fn stored_fields(&self) -> impl Iterator<Item = (FieldId, &[u8])> {
        self.stored.iter().flat_map(StoredDocument::fields)
    }

    pub fn parsed(&self) -> Result<&Value> {
        if let Some(parsed) = self.parsed.get() {
            return Ok(parsed);
        }
        let parsed = serde_json::from_slice(self.source.as_deref().unwrap_or(b"{}"))
            .map_err(|error| Error::illegal_argument(format!("the document's source cannot be read: {error}")))?;
        Ok(self.parsed.get_or_init(|| parsed))
    }

    pub fn write_source(&self, fetch: &FetchSource, out: &mut Vec<u8>) -> Result<()> {
        let Some(source) = self.source.as_deref().filter(|_| !matches!(fetch, FetchSource::Off)) else { return Ok(()) };
        out.extend_from_slice(b",\"_source\":");
        let start = out.len();
        match fetch {
            FetchSource::Filtered(filter) => filter.apply(source, out)?,
            FetchSource::All | FetchSource::Off => out.extend_from_slice(source),
        }
        // A filter that keeps nothing leaves `{}`, which is shorter than any wrapping.
        if self.opening > 0 && out.len() - start > self.opening {
            out.drain(start..start + self.opening);
            out.pop();
        }
        Ok(())
    }
}

fn write_number(key: &[u8], number: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(key);
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn write_keyword(key: &[u8], column: &mut Option<KeywordColumn<'_>>, doc: DocId, out: &mut Vec<u8>) {
    if let Some(column) = column {
        column.for_each(doc, |term| {
            out.extend_from_slice(key);
            write_string(out, &String::from_utf8_lossy(term));
        });
    }
}
