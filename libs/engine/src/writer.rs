//! The primary's side of a write: checking versions, giving out sequence numbers, and logging.

use parking_lot::MutexGuard;
use shoal_model::{Error, ErrorKind, Expect, PrimaryTerm, Result, SeqNo};

use crate::batch::Batch;
use crate::buffer::{IdIndex, Mark};
use crate::lookup::Current;
use crate::record::{Operation, Receipt};
use crate::{Engine, Found, Stamp};

/// Gathers writes into one translog record. No other write to the copy runs meanwhile, so what it reads stays true.
/// Nothing takes effect before [`Writer::finish`].
pub struct Writer<'a> {
    engine: &'a Engine,
    _exclusive: MutexGuard<'a, ()>,
    batch: Batch,
    index: IdIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Applied {
    pub stamp: Stamp,
    /// Whether there was a document with this id.
    pub existed: bool,
}

/// What a document was in the index that it is copied from.
#[derive(Clone, Copy, Debug)]
pub struct Original {
    pub version: u64,
    /// A write that expects this operation still finds it.
    pub operation: Option<(SeqNo, PrimaryTerm)>,
}

impl Engine {
    pub fn writer(&self, term: PrimaryTerm) -> Result<Writer<'_>> {
        let exclusive = self.writing.lock();
        let batch = Batch::new(self.logged_in(term)?.operations, term);
        Ok(Writer { engine: self, _exclusive: exclusive, batch, index: IdIndex::default() })
    }
}

impl Writer<'_> {
    pub fn reserve(&mut self, operations: usize, source_bytes: usize, row_bytes: usize) {
        self.batch.reserve(operations, source_bytes, row_bytes);
    }

    /// The size of the record so far.
    pub fn logged_bytes(&self) -> usize {
        self.batch.record().len()
    }

    /// The document as the last write left it, this writer's own included.
    pub fn get(&mut self, id: &str) -> Result<Option<Found>> {
        match self.own(id) {
            Some(index) => Ok(self.engine.load_buffered(&self.batch, index)),
            None => Ok(self.engine.get_realtime(id)?.0),
        }
    }

    /// Fails as a write would if `expect` does not hold.
    pub fn check(&mut self, id: &str, expect: Expect) -> Result<()> {
        next_version(id, &self.current(id, expect)?, expect).map(drop)
    }

    pub fn index(
        &mut self,
        id: &str,
        routing: Option<&str>,
        expect: Expect,
        source: &[u8],
        row: &[u8],
    ) -> Result<Applied> {
        self.write(id, routing, expect, Some(source), row)
    }

    /// Deleting what is not there is an operation too: it leaves a version behind.
    pub fn delete(&mut self, id: &str, routing: Option<&str>, expect: Expect) -> Result<Applied> {
        self.write(id, routing, expect, None, &[])
    }

    /// The routing of the document with this id, if there is one.
    pub fn routing_of(&mut self, id: &str) -> Result<Option<Option<String>>> {
        Ok(if let Current::Live { routing, .. } = self.current(id, Expect::Anything)? { Some(routing) } else { None })
    }

    /// Writes a document as it was elsewhere, or with no source deletes it, whatever is here.
    pub fn copy(
        &mut self,
        id: &str,
        routing: Option<&str>,
        Original { version, operation: origin }: Original,
        source: Option<&[u8]>,
        row: &[u8],
    ) -> Result<Applied> {
        let current = self.current(id, Expect::Anything)?;
        self.push(Operation { id, version, routing, origin, source, ..Operation::default() }, &current, row)
    }

    pub fn is_empty(&self) -> bool {
        self.batch.is_empty()
    }

    /// Takes a sequence number and changes nothing, so that there is a record to carry a receipt.
    pub fn pass(&mut self) -> Result<()> {
        self.batch.push(&Operation::default(), &[]).map(drop)
    }

    /// Logs the writes and lets them take effect; after a failure none has. Every answer that this writer gave, a
    /// refusal too, holds once the copy is committed through the mark.
    pub fn finish(mut self, receipt: Option<Receipt<'_>>) -> Result<Mark> {
        if self.batch.is_empty() {
            return self.engine.logged_in(self.batch.term);
        }
        self.batch.finish(self.engine.committed(), receipt)?;
        self.engine.log(self.batch.term, self.batch)
    }

    fn write(
        &mut self,
        id: &str,
        routing: Option<&str>,
        expect: Expect,
        source: Option<&[u8]>,
        row: &[u8],
    ) -> Result<Applied> {
        let current = self.current(id, expect)?;
        let version = next_version(id, &current, expect)?;
        self.push(Operation { id, version, routing, source, ..Operation::default() }, &current, row)
    }

    /// Under another number of shards, a routing that reached the document here may lead elsewhere. So the operation
    /// says where the document was.
    fn push<'o>(&mut self, mut operation: Operation<'o>, current: &'o Current, row: &[u8]) -> Result<Applied> {
        if let Current::Live { stamp, routing, .. } = current {
            operation.replaces = Some(stamp.seq_no);
            if operation.source.is_none() {
                operation.routing = routing.as_deref();
            } else if operation.routing != routing.as_deref() {
                operation.moved_from = Some(routing.as_deref().unwrap_or_default());
            }
        }
        Ok(Applied { stamp: self.batch.push(&operation, row)?, existed: operation.replaces.is_some() })
    }

    fn current(&mut self, id: &str, expect: Expect) -> Result<Current> {
        if expect == Expect::FreshId {
            return Ok(Current::Unknown);
        }
        match self.own(id) {
            Some(index) => Ok(self.batch.current(index)),
            None => self.engine.watch(self.engine.locate(id)?.0.current()),
        }
    }

    fn own(&mut self, id: &str) -> Option<usize> {
        self.index.find(std::slice::from_ref(&self.batch), id).map(|(_, index)| index)
    }
}

/// The version that a write gives the document, or the conflict that refuses it.
fn next_version(id: &str, current: &Current, expect: Expect) -> Result<u64> {
    let conflict =
        |why: String| Err(Error::new(ErrorKind::VersionConflict, format!("[{id}]: version conflict, {why}")));
    let (live, version, origin) = match *current {
        Current::Live { stamp, origin, .. } => (Some(stamp), Some(stamp.version), origin),
        Current::Deleted { version } => (None, Some(version), None),
        Current::Unknown => (None, None, None),
    };
    match (expect, live, version) {
        (Expect::Absent, Some(Stamp { version, .. }), _) => {
            conflict(format!("document already exists (current version [{version}])"))
        }
        (Expect::Operation(seq_no, term), None, _) => {
            conflict(format!("required seqNo [{seq_no}], primary term [{term}]. but no document was found"))
        }
        (Expect::Operation(seq_no, term), Some(found), _)
            if ![Some((found.seq_no, found.term)), origin].contains(&Some((seq_no, term))) =>
        {
            conflict(format!(
                "required seqNo [{seq_no}], primary term [{term}]. current document has seqNo [{}] and primary term [{}]",
                found.seq_no, found.term
            ))
        }
        (Expect::VersionBelow(given), _, Some(version)) if version >= given => {
            conflict(format!("current version [{version}] is higher or equal to the one provided [{given}]"))
        }
        (Expect::VersionUpTo(given), _, Some(version)) if version > given => {
            conflict(format!("current version [{version}] is higher than the one provided [{given}]"))
        }
        (Expect::VersionBelow(given) | Expect::VersionUpTo(given), ..) => Ok(given),
        (.., Some(version)) if version >= i64::MAX as u64 => conflict(format!("version [{version}] cannot go higher")),
        _ => Ok(version.map_or(1, |version| version + 1)),
    }
}
