//! Drafts the waiting tasks as one diff. Each sees those before it, and fails alone.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use shoal_model::{Change, Diff, Error, ErrorKind, IndexId, Result, StateVersion};
use shoal_rpc::master::{NewIndex, Task};

use crate::allocator::{disks, round};
use crate::draft::{Draft, Knowledge};
use crate::indices::Disposal;
use crate::mappings::DynamicFields;
use crate::{
    aliases, cluster_settings, deadlines, indices, mappings, rebuilds, records, recycle_bin, reroute, resize, rollover,
    scripts, shards, shutdown, snapshots, streams, templates,
};

/// What a batch takes from the world, so that the same inputs always give the same diff.
pub(crate) struct Inputs<F> {
    pub now_millis: i64,
    pub new_index_id: F,
}

pub(crate) struct Planned {
    /// One for each task, in order.
    pub answers: Vec<Result<StateVersion>>,
    /// How many tasks came before the first change. Their answers hold even if the commit fails.
    pub settled: usize,
    /// It may have changed with no diff: not all that the master knows is in the state.
    pub known: Knowledge,
    pub diff: Option<Diff>,
}

pub(crate) fn plan(mut known: Knowledge, tasks: Vec<Task>, mut inputs: Inputs<impl FnMut() -> IndexId>) -> Planned {
    known.now_millis = inputs.now_millis;
    let (version, is_tick) = (known.state.version, matches!(tasks[..], [Task::Tick]));
    let (mut draft, mut dynamic) = (Draft::new(known), DynamicFields::default());
    let (mut answers, mut settled) = (Vec::with_capacity(tasks.len()), 0);
    for task in tasks {
        let needs_commit = matches!(task, Task::Usage(_) | Task::Suspects(_) | Task::Tick) || settled < answers.len();
        let planning = AssertUnwindSafe(|| changes_of(task, &mut draft.known, &mut dynamic, &mut inputs));
        let changes = catch_unwind(planning).unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::IllegalState, "the master failed while planning this change"))
        });
        let applied = changes.map(|changes| draft.extend(changes));
        answers.push(applied.map(|()| if draft.is_empty() { version } else { version.next() }));
        settled += usize::from(draft.is_empty() && !needs_commit);
    }
    deadlines::run(&mut draft);
    round::run(&mut draft, is_tick);
    let (known, diff) = draft.finish();
    Planned { answers, settled, known, diff }
}

fn changes_of(
    task: Task,
    known: &mut Knowledge,
    dynamic: &mut DynamicFields,
    inputs: &mut Inputs<impl FnMut() -> IndexId>,
) -> Result<Vec<Change>> {
    let state = &known.state;
    let new_id = &mut inputs.new_index_id;
    Ok(match task {
        Task::Join { node, copies } => shards::join(known, node, &copies),
        Task::Leave(node, incarnation) => {
            let node = state.node(node).filter(|node| node.incarnation == incarnation);
            node.map(|node| shards::leave(known, node)).unwrap_or_default()
        }
        Task::ShardsStarted(reports) => shards::started(known, reports),
        Task::ShardFailed { shard, since, reason, is_damaged } => {
            Vec::from_iter(shards::failed(known, shard, since, &reason, is_damaged))
        }
        Task::DropCopies(requests) => shards::drop_copies(known, requests),
        Task::Usage(usage) => {
            // Each of the three may change an index, so the later ones wait for another report.
            let mut changes = disks::take_report(known, &usage);
            if changes.is_empty() {
                changes = recycle_bin::make_room(known, usage.node);
            }
            if changes.is_empty() {
                let grown: BTreeSet<_> = usage.shards.iter().map(|it| it.shard.index).collect();
                changes.extend(
                    grown.into_iter().filter_map(|id| rebuilds::split_if_large(known, id, &mut *new_id)).flatten(),
                );
            }
            changes
        }
        Task::Suspects(nodes) => shards::suspect(known, nodes),
        Task::IndicesPurged { node, indices } => {
            indices.into_iter().filter_map(|index| shards::purged(state, node, index)).collect()
        }
        Task::AutoCreate { name } if state.has_name(&name) => Vec::new(),
        Task::AutoCreate { name } if shoal_compose::stream_template(state, &name).is_ok() => {
            shoal_compose::check_auto_create(state, &name)?;
            streams::create(known, &name, new_id())?
        }
        Task::AutoCreate { name } => {
            shoal_compose::check_auto_create(state, &name)?;
            indices::create(known, NewIndex { name, ..NewIndex::default() }, new_id())?
        }
        Task::AddDynamicFields { index, updates } => Vec::from_iter(dynamic.add(known, index, updates)?),
        Task::CreateIndex(new) => indices::create(known, *new, new_id())?,
        Task::SetClosed(names, is_closed) => indices::set_closed(known, &names, is_closed)?,
        Task::CreateStream(name) => streams::create(known, &name, new_id())?,
        Task::DeleteStreams(names) => streams::delete(known, &names)?,
        Task::Rollover(request) => rollover::plan(known, *request, new_id())?,
        Task::Guarded(edit, task) => {
            [records::edit(state, vec![edit])?, changes_of(*task, known, dynamic, inputs)?].concat()
        }
        Task::Together(tasks) => {
            let mut draft = Draft::new(known.clone());
            for task in tasks {
                let changes = changes_of(task, &mut draft.known, dynamic, inputs)?;
                draft.extend(changes);
            }
            draft.into_changes()
        }
        Task::DeleteIndices(names) => indices::delete(known, &names, Disposal::Recycle)?,
        Task::DestroyIndices(names) => indices::delete(known, &names, Disposal::Destroy)?,
        Task::Undelete(request) => recycle_bin::undelete(known, request)?,
        Task::Purge(ids) => ids.into_iter().flat_map(|id| recycle_bin::purge(state, id)).collect(),
        Task::BeginRebuild(request) => rebuilds::begin(known, *request, new_id)?,
        Task::AdvanceRebuild(request) => rebuilds::advance(known, *request)?,
        Task::Follow(request) => rebuilds::follow(known, *request, new_id)?,
        Task::Promote(index) => Vec::from_iter(rebuilds::promote(known, index)?),
        Task::UpdateSettings { indices, update, preserve_existing } => {
            let mut draft = Draft::new(known.clone());
            draft.extend(indices::update_settings(known, &indices, &update, preserve_existing)?);
            // An idle index reports no size, so a new target size is looked at here.
            for id in indices.iter().filter_map(|name| Some(known.state.index_named(name)?.id)) {
                draft.extend(rebuilds::split_if_large(&draft.known, id, &mut *new_id).unwrap_or_default());
            }
            draft.into_changes()
        }
        Task::PutMapping { indices, mapping } => mappings::put(known, &indices, &mapping)?,
        Task::UpdateAliases(actions) => aliases::update(known, &actions)?,
        Task::PutTemplate(request) => templates::put(state, request)?,
        Task::DeleteTemplates(kind, pattern) => templates::delete(state, kind, &pattern)?,
        Task::PutScript(id, code) => scripts::put(state, id, code)?,
        Task::DeleteScript(id) => scripts::delete(state, id)?,
        Task::EditRecords(edits) => records::edit(state, edits)?,
        Task::Restore(request) => snapshots::restore(known, *request, new_id)?,
        Task::Resize(request) => resize::plan(known, *request, new_id())?,
        Task::UpdateClusterSettings { persistent, transient } => {
            Vec::from_iter(cluster_settings::update(state, &persistent, &transient)?)
        }
        Task::Configure(settings) => Vec::from_iter(cluster_settings::configure(state, &settings)?),
        Task::Cold(task) => crate::cold::plan(known, task, new_id)?,
        Task::Reroute(commands) => reroute::plan(known, &commands)?,
        Task::Shutdown(request) => shutdown::plan(known, request)?,
        Task::Tick | Task::Barrier => Vec::new(),
    })
}
