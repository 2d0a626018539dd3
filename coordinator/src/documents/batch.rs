//! The writes of one request, checked and ready to route. A single write is a batch of one.

use std::borrow::Cow;
use std::sync::Arc;

use bytes::Bytes;
use bytestring::ByteString;
use foldhash::HashMap;
use shoal_model::{Error, Expect, Result};
use shoal_rpc::documents::Action;
use shoal_source::FetchSource;

use super::conditions::Conditions;
use super::update::UpdateSpec;
use crate::http::Charge;

const MAX_ID_BYTES: usize = 512;
/// A batch is refused as soon as it has this many faults.
const MAX_FAULTS: usize = 100;
/// What one write holds on its way to a shard and back, apart from its own text.
const WRITE_BYTES: usize = 600;
/// What each distinct index name holds: its place in the maps, and its error if it is refused.
const NAME_BYTES: usize = 2_000;
const CHARGE_STEP: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Index,
    Create,
    Update,
    Delete,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Index => "index",
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }

    /// Reads `op_type`.
    pub fn of_op_type(op_type: &str) -> Result<Self> {
        [Self::Index, Self::Create]
            .into_iter()
            .find(|verb| op_type.eq_ignore_ascii_case(verb.name()))
            .ok_or_else(|| Error::illegal_argument(format!("opType must be 'create' or 'index', found: [{op_type}]")))
    }
}

/// Where a write goes and on what terms, from a URL or from a bulk's action line.
#[derive(Clone, Debug, Default)]
pub(super) struct Address<'a> {
    pub index: Option<Cow<'a, str>>,
    pub id: Option<ByteString>,
    pub routing: Option<ByteString>,
    pub conditions: Conditions,
    pub require_alias: bool,
    pub pipeline: Option<Arc<str>>,
    /// Fails this write alone.
    pub refusal: Option<Error>,
}

#[derive(Clone)]
pub(super) struct Operation {
    pub verb: Verb,
    /// Its place in [`Batch::names`].
    pub name: usize,
    /// `None` until one is generated.
    pub id: Option<ByteString>,
    pub routing: Option<ByteString>,
    pub expect: Expect,
    pub require_alias: bool,
    pub action: Result<Action>,
    /// What an update's answer shows of the document.
    pub fetch: Option<Arc<FetchSource>>,
    /// In place of the index's default.
    pub pipeline: Option<Arc<str>>,
    /// By a pipeline. Nothing is written, and that is no error.
    pub is_dropped: bool,
}

/// An index or alias that the batch writes to.
#[derive(Clone)]
pub(super) struct Name {
    pub text: Arc<str>,
    pub operations: usize,
    /// Whether some write would create it if it is missing.
    pub creates: bool,
}

#[derive(Clone)]
pub(super) struct Batch {
    pub names: Vec<Name>,
    pub operations: Vec<Operation>,
    pub missing_ids: usize,
}

pub(super) struct BatchBuilder<'a> {
    batch: Batch,
    places: HashMap<Arc<str>, usize>,
    faults: Vec<String>,
    charge: &'a Charge,
    unpaid: usize,
}

impl<'a> BatchBuilder<'a> {
    pub fn new(charge: &'a Charge) -> Self {
        let batch = Batch { names: Vec::new(), operations: Vec::new(), missing_ids: 0 };
        Self { batch, places: HashMap::default(), faults: Vec::new(), charge, unpaid: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.batch.operations.is_empty()
    }

    /// `verb` is `Index` or `Create`.
    pub fn index(&mut self, verb: Verb, mut address: Address, source: Bytes) -> Result<()> {
        let mut expect = match verb {
            Verb::Create => address.conditions.expect_absent(&mut self.faults),
            _ if address.id.is_none() && address.conditions != Conditions::default() => {
                self.faults.push("an id must be provided if version type or value are set".into());
                Expect::Anything
            }
            _ => address.conditions.expect(&mut self.faults),
        };
        match &address.id {
            Some(id) if id.is_empty() => {
                address.refusal = Some(Error::illegal_argument("if _id is specified it must not be empty"));
            }
            Some(id) => self.check_id_length(id),
            None => expect = Expect::FreshId,
        }
        self.push(verb, address, expect, Ok(Action::Index(source)), None)
    }

    pub fn delete(&mut self, mut address: Address) -> Result<()> {
        self.require_id(&address);
        address.require_alias = false;
        let expect = address.conditions.expect(&mut self.faults);
        self.push(Verb::Delete, address, expect, Ok(Action::Delete), None)
    }

    pub fn update(&mut self, address: Address, update: UpdateSpec) -> Result<()> {
        self.require_id(&address);
        address.id.iter().for_each(|id| self.check_id_length(id));
        let expect = address.conditions.expect(&mut self.faults);
        update.check(&address.conditions, &mut self.faults);
        let fetch = update.fetch.clone().filter(|fetch| !matches!(**fetch, FetchSource::Off));
        let action = Ok(update.into_action(fetch.is_some()));
        self.push(Verb::Update, address, expect, action, fetch)
    }

    pub fn finish(mut self) -> Result<Batch> {
        if self.is_empty() {
            self.faults.push("no requests added".into());
        }
        if !self.faults.is_empty() {
            return Err(Error::validation(&self.faults));
        }
        self.charge.add(self.unpaid)?;
        Ok(self.batch)
    }

    fn require_id(&mut self, address: &Address) {
        if address.id.as_ref().is_none_or(|id| id.is_empty()) {
            self.faults.push("id is missing".into());
        }
    }

    fn check_id_length(&mut self, id: &str) {
        self.faults.extend(id_fault(id));
    }

    fn push(
        &mut self,
        verb: Verb,
        address: Address,
        expect: Expect,
        action: Result<Action>,
        fetch: Option<Arc<FetchSource>>,
    ) -> Result<()> {
        let Address { index, id, routing, require_alias, pipeline, refusal, .. } = address;
        let index = index.unwrap_or_default();
        if index.is_empty() {
            self.faults.push("index is missing".into());
        }
        if pipeline.as_deref() == Some("") {
            self.faults.push("pipeline cannot be an empty string".into());
        }
        if self.faults.len() >= MAX_FAULTS {
            return Err(Error::validation(&self.faults));
        }
        let routing = routing.filter(|routing| !routing.is_empty());
        // A name from the URL is sent once, and may come back four times in each write's error.
        self.pay(WRITE_BYTES + 4 * index.len() + routing.as_ref().map_or(0, |routing| routing.len()))?;
        let action = refusal.map_or(action, Err);
        let is_dropped = false;
        self.add(
            &index,
            Operation { verb, name: 0, id, routing, expect, require_alias, action, fetch, pipeline, is_dropped },
        );
        Ok(())
    }

    /// Takes a write that has been checked and paid for, and gives it the place of `index`.
    pub fn add(&mut self, index: &str, operation: Operation) {
        let Operation { verb, expect, require_alias, is_dropped, .. } = operation;
        let place = self.place_of(index);
        let name = &mut self.batch.names[place];
        name.operations += 1;
        // A delete has nothing to put in a new index, unless it brings a version to remember.
        let keeps_something =
            verb != Verb::Delete || matches!(expect, Expect::VersionBelow(_) | Expect::VersionUpTo(_));
        name.creates |= keeps_something && !require_alias && !is_dropped && operation.action.is_ok();
        self.batch.missing_ids += usize::from(operation.id.is_none());
        self.batch.operations.push(Operation { name: place, ..operation });
    }

    fn place_of(&mut self, index: &str) -> usize {
        let Batch { names, operations, .. } = &mut self.batch;
        let previous = operations.last().map(|operation| operation.name).filter(|place| *names[*place].text == *index);
        previous.or_else(|| self.places.get(index).copied()).unwrap_or_else(|| {
            let text = Arc::<str>::from(index);
            self.places.insert(text.clone(), names.len());
            self.unpaid += NAME_BYTES;
            names.push(Name { text, operations: 0, creates: false });
            names.len() - 1
        })
    }

    fn pay(&mut self, bytes: usize) -> Result<()> {
        self.unpaid += bytes;
        if self.unpaid >= CHARGE_STEP { self.charge.add(std::mem::take(&mut self.unpaid)) } else { Ok(()) }
    }
}

pub(super) fn id_fault(id: &str) -> Option<String> {
    (id.len() > MAX_ID_BYTES).then(|| {
        let (shown, length) = (&id[..id.floor_char_boundary(2 * MAX_ID_BYTES)], id.len());
        format!("id [{shown}] is too long, must be no longer than {MAX_ID_BYTES} bytes but was: {length}")
    })
}
