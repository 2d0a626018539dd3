//! Passing a batch's documents through their pipelines, before anything is created or routed.

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use shoal_ingest::{Document, Ending, Metadata, NONE, Session};
use shoal_model::{ClusterState, Error, ErrorKind, Expect, IndexDefinition, IndexSettings, Result};
use shoal_resources::Cancel;
use shoal_rpc::documents::Action;

use super::authorize::destination_of;
use super::batch::{Batch, BatchBuilder, Operation, Verb, id_fault};
use super::conditions::Conditions;
use crate::Coordinator;
use crate::http::Charge;
use crate::pipelines::named_by;
use crate::resolve::date_math;

/// Threads share a large batch, and other requests get their turn between its jobs.
const WRITES_PER_JOB: usize = 200;

/// `index.default_pipeline` and `index.final_pipeline`.
#[derive(Clone, Default)]
pub(super) struct IndexPipelines {
    default: Option<Arc<str>>,
    last: Option<Arc<str>>,
}

impl IndexPipelines {
    /// Of the index that takes the writes to `name`, or else of the one that the first write would create.
    pub fn of(state: &ClusterState, name: &str) -> Self {
        let read = |settings: &IndexSettings| Self {
            default: named_by(settings, "index.default_pipeline"),
            last: named_by(settings, "index.final_pipeline").filter(|id| **id != *NONE),
        };
        let Ok(name) = &date_math(name) else { return Self::default() };
        match destination_of(state, name) {
            Ok(target) => read(&target.index.settings),
            Err(_) if state.has_name(name) => Self::default(),
            // A template that does not compose fails the creation, which reports it.
            Err(_) => {
                shoal_compose::settings(state, name, &IndexDefinition::default()).as_ref().map(read).unwrap_or_default()
            }
        }
    }

    pub fn apply_to(&self, operation: &Operation) -> bool {
        (self.last.is_some() || self.first(operation).is_some()) && source_of(operation).is_some()
    }

    fn first<'a>(&'a self, operation: &'a Operation) -> Option<&'a Arc<str>> {
        operation.pipeline.as_ref().or(self.default.as_ref()).filter(|id| ***id != *NONE)
    }
}

/// The document that a write brings. That of an update is its upsert.
fn source_of(operation: &Operation) -> Option<&Bytes> {
    match operation.action.as_ref().ok().filter(|_| !operation.is_dropped)? {
        Action::Index(source) => Some(source),
        Action::Update(update) => update.upsert.as_ref(),
        Action::Delete | Action::Copy(_) => None,
    }
}

/// The pipelines of each name, unless no write of the batch has any.
pub(super) fn plan(state: &ClusterState, batch: &Batch) -> Option<Vec<IndexPipelines>> {
    let by_name: Vec<_> = batch.names.iter().map(|name| IndexPipelines::of(state, &name.text)).collect();
    batch.operations.iter().any(|operation| by_name[operation.name].apply_to(operation)).then_some(by_name)
}

struct Item {
    operation: Operation,
    index: Arc<str>,
    pipelines: IndexPipelines,
}

/// The same writes in the same order, each changed, dropped or refused by its pipelines.
pub(super) async fn ingest(
    coordinator: &Arc<Coordinator>,
    Batch { names, operations, .. }: Batch,
    by_name: Vec<IndexPipelines>,
    charge: &Charge,
) -> Result<Batch> {
    let mut items = operations.into_iter().map(|operation| Item {
        index: names[operation.name].text.clone(),
        pipelines: by_name[operation.name].clone(),
        operation,
    });
    let jobs =
        std::iter::from_fn(|| Some(Vec::from_iter(items.by_ref().take(WRITES_PER_JOB))).filter(|job| !job.is_empty()));
    let state = coordinator.state();
    let start = |job: Vec<Item>| {
        let (shared, state, charge) = (coordinator.clone(), state.clone(), charge.clone());
        coordinator.pipelines.run(shoal_resources::Lane::of(job.first().map(|item| &item.index)), move |cancel| {
            Worker::run(&shared, state, &charge, cancel, job)
        })
    };
    let mut done = stream::iter(jobs).map(start).buffered(coordinator.pipelines.threads()).boxed();
    let mut batch = BatchBuilder::new(charge);
    while let Some(job) = done.next().await {
        job?.into_iter().for_each(|item| batch.add(&item.index, item.operation));
    }
    batch.finish()
}

struct Worker<'a> {
    session: Session<'a>,
    state: Arc<ClusterState>,
    charge: &'a Charge,
    cancel: Cancel,
    /// Of the indices that pipelines have sent documents to.
    elsewhere: HashMap<String, IndexPipelines>,
}

impl<'a> Worker<'a> {
    fn run(
        coordinator: &'a Coordinator,
        state: Arc<ClusterState>,
        charge: &'a Charge,
        cancel: Cancel,
        mut items: Vec<Item>,
    ) -> Result<Vec<Item>> {
        let pipelines = &coordinator.pipelines;
        let session = Session::new(&pipelines.ingest, state.clone(), &coordinator.config.budget, cancel.clone())?;
        let mut worker = Self { session, state, charge, cancel, elsewhere: HashMap::default() };
        for item in items.iter_mut().filter(|item| item.pipelines.apply_to(&item.operation)) {
            worker.cancel.check()?;
            if let Err(error) = pipelines.documents.measure(|| worker.process(item)) {
                // An error may quote the document, and is held once more as part of the answer.
                charge.add(2 * error.to_json().to_string().len())?;
                item.operation.action = Err(error);
            }
        }
        Ok(items)
    }

    fn process(&mut self, item: &mut Item) -> Result<()> {
        let (before, source) = (metadata_of(item), source_of(&item.operation).cloned().unwrap_or_default());
        let document = Document::parse(&source, &before, self.cancel.clone())?;
        if self.pass(item, &document)? == Ending::Dropped {
            item.operation.id.get_or_insert_with(|| "auto-generated".into());
            item.operation.is_dropped = true;
            return Ok(());
        }
        let (after, mut changed) = document.finish(source.len() + source.len() / 2)?;
        changed.shrink_to_fit();
        self.charge.add(changed.len())?;
        match &mut item.operation.action {
            // An upsert stays where its update looks for the document.
            Ok(Action::Update(update)) => {
                let changed = Bytes::from(changed);
                if update.doc.as_ptr() == source.as_ptr() {
                    update.doc = changed.clone();
                }
                update.upsert = Some(changed);
            }
            action => {
                *action = Ok(Action::Index(changed.into()));
                if after != before {
                    self.charge.add(4 * after.index.len() + after.routing.as_ref().map_or(0, String::len))?;
                    redirect(item, after)?;
                }
            }
        }
        Ok(())
    }

    /// A document that is sent elsewhere gets the final pipeline of that index, and not its default.
    fn pass(&mut self, item: &Item, document: &Document) -> Result<Ending> {
        if let Some(id) = item.pipelines.first(&item.operation)
            && self.session.run(id, document)? == Ending::Dropped
        {
            return Ok(Ending::Dropped);
        }
        let index = document.index()?;
        let pipelines = match index == *item.index || item.operation.verb == Verb::Update {
            true => &item.pipelines,
            false => self.elsewhere.entry(index.clone()).or_insert_with(|| IndexPipelines::of(&self.state, &index)),
        };
        let Some(id) = &pipelines.last else { return Ok(Ending::Kept) };
        let ending = self.session.run(id, document)?;
        if ending == Ending::Kept && document.index()? != index {
            let reason = format!("FINAL pipeline [{id}] can't change the target index");
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
        Ok(ending)
    }
}

fn metadata_of(Item { operation, index, .. }: &Item) -> Metadata {
    let mut metadata = Metadata {
        index: index.to_string(),
        id: operation.id.as_ref().map(ToString::to_string),
        routing: operation.routing.as_ref().map(ToString::to_string),
        ..Metadata::default()
    };
    Conditions::describe(operation.expect, &mut metadata);
    metadata
}

fn redirect(item: &mut Item, to: Metadata) -> Result<()> {
    let (conditions, mut faults) = (Conditions::from_metadata(&to)?, Vec::new());
    let expect = match item.operation.verb {
        Verb::Create => conditions.expect_absent(&mut faults),
        _ => conditions.expect(&mut faults),
    };
    faults.extend(match to.id.as_deref() {
        Some("") => Some("if _id is specified it must not be empty".into()),
        Some(id) => id_fault(id),
        None if conditions != Conditions::default() => {
            Some("an id must be provided if version type or value are set".into())
        }
        None => None,
    });
    if !faults.is_empty() {
        return Err(Error::validation(faults));
    }
    item.operation.expect = if to.id.is_some() { expect } else { Expect::FreshId };
    item.operation.id = to.id.map(Into::into);
    item.operation.routing = to.routing.filter(|routing| !routing.is_empty()).map(Into::into);
    item.index = to.index.into();
    Ok(())
}
