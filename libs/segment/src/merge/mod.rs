//! Joining segments into one, without their deleted documents.

mod terms;

use std::collections::BTreeSet;
use std::io::Write;

use shoal_model::Result;
use shoal_rows::FieldId;

use crate::column::ColumnWriter;
use crate::directory::{ColumnEntry, Directory, FieldEntry, StoreRun};
use crate::file::FileWriter;
use crate::store::StoreWriter;
use crate::{Column, DocId, LiveSegment, NO_MORE_DOCS, Norms, Segment, norms};

/// Writes the live documents of `segments`, in order, as one segment. To stop a merge, make `out` fail.
pub fn merge(segments: &[LiveSegment], out: &mut dyn Write) -> Result<()> {
    merge_shifted(segments, 0, out)
}

/// The same, adding `shift` to every sequence number.
pub fn merge_shifted(segments: &[LiveSegment], shift: u64, out: &mut dyn Write) -> Result<()> {
    let mut num_docs = 0;
    let inputs: Vec<_> = segments.iter().map(|segment| Input::new(segment, shift, &mut num_docs)).collect();
    let mut file = FileWriter::new(out);
    let store = merge_store(&inputs, &mut file)?;
    let numbers: BTreeSet<_> =
        inputs.iter().flat_map(|input| &input.segment.directory.fields).map(|f| f.field).collect();
    let mut fields = Vec::with_capacity(numbers.len());
    for field in numbers {
        let entry = merge_field(&inputs, FieldId(field), num_docs, &mut file)?;
        fields.extend((entry.column.doc_count > 0).then_some(entry));
    }
    Directory { num_docs, fields, store }.finish_file(file)
}

struct Input<'a> {
    segment: &'a Segment,
    /// The new number of the first live document.
    base: DocId,
    /// The new number of each document, or `NO_MORE_DOCS`. Empty if none is deleted.
    renumbered: Vec<DocId>,
    seq_no_shift: u64,
}

impl<'a> Input<'a> {
    fn new(live: &'a LiveSegment, seq_no_shift: u64, next: &mut DocId) -> Self {
        let base = *next;
        *next += live.live_docs();
        let mut numbers = base..;
        let renumber = |doc| live.is_live(doc).then(|| numbers.next()).flatten().unwrap_or(NO_MORE_DOCS);
        let affected = if live.deleted_docs() > 0 { live.segment.num_docs() } else { 0 };
        Self { segment: &live.segment, base, renumbered: (0..affected).map(renumber).collect(), seq_no_shift }
    }

    #[inline]
    fn new_doc(&self, doc: DocId) -> Option<DocId> {
        let new = self.renumbered.get(doc as usize).copied().unwrap_or(self.base + doc);
        (new != NO_MORE_DOCS).then_some(new)
    }

    /// Visits each value of a live document, with the document's new number.
    fn for_each_value(&self, column: Column<'_>, mut visit: impl FnMut(DocId, u64) -> Result<()>) -> Result<()> {
        let (mut owners, mut values) = (Vec::new(), Vec::new());
        for block in (0..column.num_blocks()).map(|block| column.block(block)) {
            block.owners(&mut owners);
            block.decode(0..block.value_count, &mut values);
            for (doc, value) in owners.drain(..).zip(values.drain(..)) {
                self.new_doc(doc).map_or(Ok(()), |doc| visit(doc, value))?;
            }
        }
        Ok(())
    }
}

fn merge_store(inputs: &[Input<'_>], file: &mut FileWriter<'_>) -> Result<Vec<StoreRun>> {
    let mut store = StoreWriter::default();
    for input in inputs {
        let mut reader = input.segment.store();
        for run in &input.segment.directory.store {
            let docs = run.first_doc..run.first_doc + run.docs;
            let live = || docs.clone().filter(|&doc| input.new_doc(doc).is_some());
            if run.dictionary_len > 0 && live().count() == docs.len() {
                store.copy_run(file, *run, input.segment.file.read(run.whole())?)?;
                continue;
            }
            for doc in live() {
                let document = reader.get(doc)?;
                store.push(document.source, document.fields)?;
            }
            store.drain(file)?;
        }
    }
    store.finish(file)
}

fn merge_field(inputs: &[Input<'_>], field: FieldId, num_docs: u32, file: &mut FileWriter<'_>) -> Result<FieldEntry> {
    let inputs: Vec<_> = inputs.iter().filter(|input| input.segment.entry(field).is_some()).collect();
    let norms = merge_norms(&inputs, field, num_docs)?;
    let merged = terms::merge(&inputs, field, num_docs, norms.as_deref().unwrap_or_default(), file)?;
    let (terms, ordinals) = merged.map(|merged| (merged.entry, merged.ordinals)).unzip();
    Ok(FieldEntry {
        field: field.0,
        terms,
        norms: norms.map(|norms| norms::write(file, &norms)).transpose()?,
        column: merge_column(&inputs, field, num_docs, &ordinals.unwrap_or_default(), file)?,
    })
}

/// Norms survive only if every input has them: a mapping can turn them off, and never back on.
fn merge_norms(inputs: &[&Input<'_>], field: FieldId, num_docs: u32) -> Result<Option<Vec<u8>>> {
    let mut merged = Vec::new();
    for input in inputs {
        let norms = input.segment.norms(field)?;
        let mut set = |doc: DocId, norm| {
            merged.resize(num_docs as usize, 0);
            merged[doc as usize] = norm;
        };
        match norms {
            Norms::Omitted => return Ok(None),
            Norms::Dense(norms) => {
                (0..).zip(norms).for_each(|(doc, &norm)| input.new_doc(doc).into_iter().for_each(|doc| set(doc, norm)));
            }
            Norms::Sparse(column) => input.for_each_value(column, |doc, norm| {
                set(doc, norm as u8);
                Ok(())
            })?,
        }
    }
    merged.resize(num_docs as usize, 0);
    Ok(Some(merged))
}

/// `ordinals` maps each input's ordinals to the new ones, if that is what the column holds.
fn merge_column(
    inputs: &[&Input<'_>],
    field: FieldId,
    num_docs: u32,
    ordinals: &[Vec<u32>],
    file: &mut FileWriter<'_>,
) -> Result<ColumnEntry> {
    let mut writer = ColumnWriter::new(file, num_docs);
    for (index, input) in inputs.iter().enumerate() {
        let Some(column) = input.segment.column(field)? else { continue };
        let shift = if field == FieldId::SEQ_NO { input.seq_no_shift } else { 0 };
        match ordinals.get(index) {
            Some(new) => input.for_each_value(column, |doc, ord| writer.push(doc, new[ord as usize].into()))?,
            None => input.for_each_value(column, |doc, value| writer.push(doc, value + shift))?,
        }
    }
    writer.finish()
}
