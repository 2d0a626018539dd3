//! A read-only copy of an index of another cluster. It repeats the leader's changes with their versions and routing.
//!
//! Each page of changes comes with the definition of the index that took them, and the follower is made like that before
//! it writes them. So it holds whatever the leader has accepted, and in the same shards.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use shoal_model::succession::REBUILT;
use shoal_model::{ClusterState, Error, ErrorKind, IndexMeta, Result, chance};
use shoal_rivers::leader::{Entry, Feed, Leader, Op, Outline};
use shoal_rivers::{Backlog, Definition, Mirror, Phase, Sink};
use shoal_rpc::changes::Change;
use shoal_rpc::master::Task;
use shoal_rpc::rebuilds::FollowIndex;

use super::driver::Driver;
use super::progress::Counts;
use crate::documents::copy;

#[derive(Serialize, Deserialize)]
struct Position {
    cursor: String,
    resyncs: u64,
    has_caught_up: bool,
}

/// One run. It has a token of its own, so that no write of an earlier one can still arrive.
struct Follower<'a> {
    driver: &'a Driver,
    feed: Feed<'a>,
    token: u64,
}

/// What makes the follower an ordinary index, if it is there.
pub(super) fn release(state: &ClusterState, definition: &Definition) -> Option<Task> {
    state.index_named(&definition.index).map(|index| Task::Promote(index.id))
}

pub(super) async fn run(driver: &Driver, leader: &Leader) -> Result<Infallible> {
    let follower = Follower { driver, feed: leader.feed()?, token: chance::number() };
    let stored = Option::<Position>::deserialize(&driver.position());
    let stored = stored.map_err(|why| Error::corrupt(format!("the position cannot be read: {why}")))?;
    match stored.filter(|position| position.resyncs == driver.resyncs()) {
        Some(position) => follower.follow(position).await,
        None => follower.follow(follower.begin().await?).await,
    }
}

impl Follower<'_> {
    /// Makes an empty follower. What had its name goes to the recycle bin.
    async fn begin(&self) -> Result<Position> {
        let (driver, (page, outline)) = (self.driver, self.feed.beginning().await?);
        let old = driver.coordinator.state().index_named(driver.index()).cloned();
        if driver.resyncs() == 0 && old.as_ref().is_some_and(|old| old.succession.copier.is_none()) {
            let reason =
                format!("the index [{}] has been made by somebody else; [_resync] replaces it", driver.index());
            return Err(Error::new(ErrorKind::ResourceAlreadyExists, reason));
        }
        let deletion = old.map(|old| Task::DeleteIndices(vec![old.name.clone()]));
        driver
            .submit_guarded(Task::Together(deletion.into_iter().chain([self.task(&outline, true)]).collect()))
            .await?;
        // Saved before any write: the beginning of a later time would lack the deletes of what is written meanwhile.
        let position = Position { cursor: page.cursor, resyncs: driver.resyncs(), has_caught_up: false };
        driver.reach(json!(position));
        driver.save().await.map(|()| position)
    }

    async fn follow(&self, mut position: Position) -> Result<Infallible> {
        let (driver, mut adopted) = (self.driver, None);
        loop {
            let asked_millis = chance::wall_clock_millis();
            let (page, outline) = self.feed.next(&position.cursor).await.map_err(advise)?;
            driver.owner().await?;
            if adopted.as_ref() != Some(&outline) {
                self.adopt(&outline).await?;
                adopted = Some(outline);
            }
            let _held = driver.hold().await;
            self.write(&page.changes).await?;
            driver.count(Counts { written: page.changes.len() as u64, ..Counts::default() });
            driver.measured(Backlog::Changes(page.pending), page.is_last().then_some(asked_millis));
            position.has_caught_up |= page.is_last();
            position.cursor = page.cursor;
            driver.reach(json!(position));
            driver.enter(if position.has_caught_up { Phase::Following } else { Phase::Copying });
        }
    }

    /// Returns once the index is like the outline. That saves the position, so no later run goes back over a rebuild.
    async fn adopt(&self, outline: &Outline) -> Result<()> {
        let (driver, name) = (self.driver, self.driver.index());
        loop {
            self.index()?;
            driver.submit_guarded(self.task(outline, false)).await?;
            if self.index()?.succession.leader == Some(outline.uuid) {
                return Ok(());
            }
            driver.enter(Phase::Rebuilding);
            let has_ended =
                |state: &ClusterState| state.index_named(name).is_none_or(|it| it.succession.heir.is_none());
            let (Ok(state) | Err(state)) = driver.coordinator.view.wait_until(Duration::MAX, has_ended).await;
            if let Some(cause) = state.rebuild(REBUILT, self.index()?.id).and_then(|last| last.error) {
                // Its causes would name documents to whoever may see the river.
                let reason = format!("[{name}] could not be rebuilt like its leader: {}", cause.reason());
                return Err(Error::new(cause.kind(), reason));
            }
        }
    }

    fn task(&self, outline: &Outline, creates: bool) -> Task {
        Task::Follow(Box::new(FollowIndex {
            name: self.driver.index().into(),
            creates,
            copier: self.token,
            leader: outline.uuid,
            settings: outline.settings.clone(),
            mapping: outline.mappings.clone(),
        }))
    }

    /// Nothing is ever passed over.
    async fn write(&self, entries: &[Entry]) -> Result<()> {
        let (coordinator, changes) =
            (&self.driver.coordinator, entries.iter().map(change_of).collect::<Result<Vec<_>>>()?);
        let bytes = changes.iter().filter_map(|change| change.source.as_ref()).map(|source| source.len());
        let _memory = coordinator.config.budget.count(2 * bytes.sum::<usize>());
        copy(coordinator, &self.index()?, self.token, &changes).await.into_iter().collect()
    }

    /// One that has been restored, from the recycle bin or a snapshot, has no copier and may have been written to.
    fn index(&self) -> Result<Arc<IndexMeta>> {
        let (state, name) = (self.driver.coordinator.state(), self.driver.index());
        let gone = || format!("the follower [{name}] has been deleted or replaced; [_resync] copies the leader anew");
        let index = state.index_named(name).filter(|index| index.succession.copier.is_some());
        index.cloned().ok_or_else(|| Error::new(ErrorKind::IndexNotFound, gone()))
    }
}

fn change_of(entry: &Entry) -> Result<Change> {
    let source = entry.source.as_ref().map(|source| source.get().as_bytes().to_vec().into());
    if (entry.op == Op::Index) != source.is_some() {
        return Err(Error::illegal_argument(format!("the leader shows no [_source] for [{}]", entry.id)));
    }
    Ok(Change {
        id: entry.id.as_str().into(),
        routing: entry.routing.as_deref().map(Into::into),
        moved_from: entry.previous_routing.as_deref().map(Into::into),
        version: entry.version,
        // The follower numbers its operations itself.
        seq_no: Default::default(),
        term: Default::default(),
        source,
    })
}

/// It never starts again by itself: the follower may be the last copy of what the leader has lost.
fn advise(error: Error) -> Error {
    if error.status() != 410 {
        return error;
    }
    let reason =
        "the leader no longer has the changes that come next; [_resync] copies it anew, or [_promote] ends the river";
    Error::new(ErrorKind::CursorExpired, reason).caused_by(error)
}
