//! A read-only copy of an index of another cluster. It repeats the leader's changes with their versions and routing.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
use shoal_model::{ClusterState, Error, ErrorKind, IndexMeta, Result, chance};
use shoal_rivers::leader::{Entry, Feed, Leader, Op, Outline};
use shoal_rivers::{Backlog, Definition, Mirror, Phase, Rejection, Sink};
use shoal_rpc::changes::Change;
use shoal_rpc::master::Task;
use tokio::time::Instant;

use super::driver::Driver;
use super::likeness::Likeness;
use super::mirror::is_empty;
use super::progress::Counts;
use crate::documents::{copy, is_misfit};

/// While there are no changes. Otherwise it is read before each page is written.
const READ_OUTLINE_EVERY: Duration = Duration::from_secs(5);

#[derive(Default, Serialize, Deserialize)]
struct Position {
    cursor: Option<String>,
    resyncs: u64,
    has_caught_up: bool,
}

/// What makes the follower an ordinary index, if it is there.
pub(super) fn release(state: &ClusterState, definition: &Definition) -> Option<Task> {
    state.index_named(&definition.index).map(|index| Task::SetCopier { index: index.id, copier: None })
}

/// Each run has a token of its own, so that no write of an earlier one can still arrive.
pub(super) async fn run(driver: &Driver, leader: &Leader) -> Result<Infallible> {
    let (feed, token) = (leader.feed()?, chance::number());
    let stored = Option::<Position>::deserialize(&driver.position());
    let stored = stored.map_err(|why| Error::corrupt(format!("the position cannot be read: {why}")))?;
    let position = match stored.filter(|position| position.resyncs == driver.resyncs()) {
        Some(position) => {
            driver.submit_guarded(Task::SetCopier { index: follower(driver)?.id, copier: Some(token) }).await?;
            position
        }
        None => begin(driver, &feed.outline().await?, token).await?,
    };
    follow(driver, &feed, token, position).await
}

/// Makes an empty follower. What had its name goes to the recycle bin.
async fn begin(driver: &Driver, outline: &Outline, token: u64) -> Result<Position> {
    let (coordinator, name) = (&driver.coordinator, driver.index());
    let occupied = || {
        let reason = format!("the index [{name}] has documents that are not the leader's; [_resync] replaces it");
        Error::new(ErrorKind::ResourceAlreadyExists, reason)
    };
    if let Some(old) = coordinator.state().index_named(name) {
        if driver.resyncs() == 0 && old.succession.copier.is_none() && !is_empty(coordinator, name).await? {
            return Err(occupied());
        }
        driver.submit_guarded(Task::DeleteIndices(vec![old.name.clone()])).await?;
    }
    Likeness::create(driver, outline).await?;
    let index = coordinator.state().index_named(name).ok_or_else(|| Error::index_not_found(name))?.id;
    driver.submit_guarded(Task::SetCopier { index, copier: Some(token) }).await?;
    // It was open to writes for a moment.
    if !is_empty(coordinator, name).await? {
        return Err(occupied());
    }
    let position = Position { resyncs: driver.resyncs(), ..Position::default() };
    driver.reach(json!(position));
    driver.save().await.map(|()| position)
}

async fn follow(driver: &Driver, feed: &Feed<'_>, token: u64, mut position: Position) -> Result<Infallible> {
    let (mut likeness, mut outline, mut read_at) = (Likeness::new(driver), feed.outline().await?, Instant::now());
    loop {
        let asked_millis = chance::wall_clock_millis();
        let page = feed.next(position.cursor.as_deref()).await.map_err(advise)?;
        driver.enter(if position.has_caught_up { Phase::Following } else { Phase::Copying });
        if !page.changes.is_empty() || read_at.elapsed() >= READ_OUTLINE_EVERY {
            (outline, read_at) = (feed.outline().await?, Instant::now());
        }
        driver.owner().await?;
        let is_mapped = likeness.adopt(&*follower(driver)?, &outline).await?;
        let held = driver.hold().await;
        let misfits = write(driver, token, &page.changes).await?;
        // Either way the follower has nothing left that only the leader's earlier mapping would take.
        let is_ripe = page.is_last() || !misfits.is_empty();
        likeness.rebuild(&*follower(driver)?, &outline, is_ripe).await?;
        if !is_mapped && !misfits.is_empty() {
            drop(held);
            let reason = format!("[{}] must be rebuilt under the leader's new mapping first", driver.index());
            driver.back_off(Error::new(ErrorKind::Status, reason)).await;
            continue;
        }
        driver.count(Counts { written: (page.changes.len() - misfits.len()) as u64, ..Counts::default() });
        driver.reject(misfits).await;
        driver.measured(Backlog::Changes(page.pending), page.is_last().then_some(asked_millis));
        position.has_caught_up |= page.is_last();
        position.cursor = Some(page.cursor);
        driver.reach(json!(position));
    }
}

/// Gives the documents that the mapping refuses.
async fn write(driver: &Driver, token: u64, entries: &[Entry]) -> Result<Vec<Rejection>> {
    let changes: Vec<Change> = entries.iter().map(change_of).collect::<Result<_>>()?;
    let bytes = changes.iter().filter_map(|change| change.source.as_ref()).map(|source| source.len());
    let _memory = driver.coordinator.config.budget.count(2 * bytes.sum::<usize>());
    let answers = copy(&driver.coordinator, &follower(driver)?, token, &changes).await;
    let failures = changes.iter().zip(answers).filter_map(|(change, answer)| Some((change, answer.err()?)));
    let rejection = |(change, error): (&Change, Error)| match &change.source {
        Some(source) if is_misfit(&error) => {
            Ok(Rejection::new(driver.index(), Some(change.id.to_string()), &error, source))
        }
        _ => Err(error),
    };
    failures.map(rejection).collect()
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

/// One that has been restored, from the recycle bin or a snapshot, has no copier and may have been written to.
fn follower(driver: &Driver) -> Result<Arc<IndexMeta>> {
    let name = driver.index();
    let index = driver.coordinator.state().index_named(name).filter(|it| it.succession.copier.is_some()).cloned();
    let gone = || format!("the follower [{name}] has been deleted or replaced; [_resync] copies the leader anew");
    index.ok_or_else(|| Error::new(ErrorKind::IndexNotFound, gone()))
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
