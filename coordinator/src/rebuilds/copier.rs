//! Filling an heir from its index's changes until it has nearly all, and then pausing writes for the rest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytestring::ByteString;
use futures_util::future::join;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shoal_model::succession::{Driver, REBUILDING};
use shoal_model::{ClusterState, Error, ErrorKind, IndexId, IndexMeta, Place, Result, StateVersion};
use shoal_rpc::changes::{Change, Extent, Wanted};
use shoal_rpc::rebuilds::Step;
use shoal_rpc::shards::Maintenance;
use tokio::time::{Instant, sleep};

use crate::Coordinator;
use crate::admin::on_primaries;
use crate::changes::Primaries;
use crate::documents::copy;
use crate::tasks::Progress;

/// One read takes so many changes, and so many of them from one shard.
const PAGE: u64 = 8192;
const PAGE_OF_A_SHARD: u64 = 4096;
const SAVE_EVERY: Duration = Duration::from_secs(5);
const MASTER_PATIENCE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Writes pause for at most this long. If that is not enough several times over, as on slow disks, it doubles.
const PAUSE: Duration = Duration::from_millis(800);
const PAUSES_BEFORE_DOUBLING: u32 = 5;
const MOST_DOUBLINGS: u32 = 4;
/// A round of copying must be this quick before writes are paused, unless so many in a row have not become quicker.
const QUICK_ROUND: Duration = Duration::from_millis(150);
const MOST_SLOW_ROUNDS: u32 = 10;
/// A rebuild fails once so many documents do not fit, or any still does not after so many rounds.
const MOST_MISFITS: usize = 100;
const MOST_ROUNDS_WITH_MISFITS: u32 = 3;
const MOST_REASON_BYTES: usize = 500;

pub(super) enum Setback {
    Passing(Error),
    Final(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        if error.kind() == ErrorKind::CursorExpired { Self::Final(error) } else { Self::Passing(error) }
    }
}

/// What `_tasks` shows.
#[derive(Default)]
pub(super) struct Gauge(Mutex<Reading>);

#[derive(Default)]
struct Reading {
    phase: Option<&'static str>,
    copied: u64,
    pending: u64,
    waiting_for: Option<String>,
    failed_pauses: u32,
    per_second: Option<f64>,
}

impl Gauge {
    /// How long so many changes must take at the rate that is asked for.
    fn time_for(&self, changes: usize) -> Duration {
        let time = |rate| Duration::try_from_secs_f64(changes as f64 / rate).unwrap_or(Duration::MAX);
        self.0.lock().per_second.filter(|_| changes > 0).map(time).unwrap_or_default()
    }

    pub fn wait_for(&self, error: &Error) {
        self.0.lock().waiting_for = Some(error.to_string());
    }
}

impl Progress for Gauge {
    fn status(&self) -> Value {
        let Reading { phase, copied, pending, ref waiting_for, .. } = *self.0.lock();
        let mut status = json!({"phase": phase.unwrap_or("allocating"), "total": copied + pending, "copied": copied});
        waiting_for.iter().for_each(|why| status["waiting_for"] = why.as_str().into());
        status
    }

    fn rethrottle(&self, per_second: Option<f64>) {
        self.0.lock().per_second = per_second;
    }
}

pub(super) struct Copier<'a> {
    coordinator: &'a Coordinator,
    index: IndexId,
    heir: IndexId,
    token: u64,
    gauge: &'a Gauge,
    /// The heir has every change before these, but for the misfits.
    places: Vec<Place>,
    copied: u64,
    saved_at: Instant,
    /// By id and routing, the last change of each document that the heir has refused. A later change may mend it.
    misfits: BTreeMap<(ByteString, Option<ByteString>), (Change, Error)>,
}

/// Some changes, and where their shards are after them.
#[derive(Default)]
struct Load {
    changes: Vec<Change>,
    places: Vec<Place>,
    state: StateVersion,
}

impl<'a> Copier<'a> {
    /// Each run claims the heir under a new token, so that no write of an earlier run can still arrive. It goes on from
    /// what was last saved, since that run's writes may have been applied or not.
    pub async fn run(
        coordinator: &'a Coordinator,
        index: IndexId,
        heir: IndexId,
        (driver, token): (Driver, u64),
        gauge: &'a Gauge,
    ) -> Result<(), Setback> {
        let (places, saved_at, misfits) = (Vec::new(), Instant::now(), BTreeMap::new());
        let mut copier = Self { coordinator, index, heir, token, gauge, places, copied: 0, saved_at, misfits };
        let state = copier.tell(Step::Claim(driver)).await?;
        let rebuild = state.rebuild(REBUILDING, index).ok_or_else(has_ended)?;
        (copier.places, copier.copied) = (rebuild.places, rebuild.copied);
        copier.await_primaries().await;
        if copier.places.is_empty() {
            copier.places =
                copier.extents(&coordinator.state(), index, true).await?.into_iter().map(Extent::beginning).collect();
            copier.save().await?;
        }
        let outcome = copier.see_through().await;
        if let Err(Setback::Passing(_)) = outcome {
            drop(copier.save().await);
        }
        outcome
    }

    async fn await_primaries(&self) {
        let lacking = |state: &ClusterState| {
            let mut shards = [self.index, self.heir].into_iter().flat_map(|id| state.shards(id));
            shards.find(|shard| shard.active_primary().is_none()).map(|shard| shard.failure.clone())
        };
        while let Err(state) = self.coordinator.view.wait_until(RETRY_AFTER, |state| lacking(state).is_none()).await {
            let why = lacking(&state).flatten().map_or(String::new(), |failure| format!(": {failure}"));
            self.gauge.0.lock().waiting_for = Some(format!("a shard has no primary{why}"));
        }
    }

    async fn see_through(&mut self) -> Result<(), Setback> {
        self.gauge.0.lock().phase = Some("copying");
        loop {
            self.catch_up().await?;
            let state = self.coordinator.state();
            if let Err(why) = state.check_may_switch(meta(&state, self.index)?, meta(&state, self.heir)?) {
                self.gauge.wait_for(&why);
                sleep(RETRY_AFTER).await;
                continue;
            }
            // So that the refresh during the pause has little to do.
            self.refresh_heir().await?;
            self.catch_up().await?;
            let doublings = (self.gauge.0.lock().failed_pauses / PAUSES_BEFORE_DOUBLING).min(MOST_DOUBLINGS);
            self.gauge.0.lock().phase = Some("switching");
            let Err(setback) = self.switch(PAUSE * (1 << doublings)).await else { return Ok(()) };
            self.gauge.0.lock().failed_pauses += 1;
            drop(self.tell(Step::Resume).await);
            return Err(setback);
        }
    }

    /// Copies in rounds, each of what came during the one before, until they are short.
    async fn catch_up(&mut self) -> Result<(), Setback> {
        let (mut quickest, mut slow_rounds, mut rounds_with_misfits) = (Duration::MAX, 0, 0);
        loop {
            let began = Instant::now();
            let ends = self.extents(&self.coordinator.state(), self.index, false).await?;
            self.copy_through(&ends, true).await?;
            self.gauge.0.lock().phase = Some("catching_up");
            let took = began.elapsed();
            slow_rounds = if took < quickest / 2 { 0 } else { slow_rounds + 1 };
            quickest = quickest.min(took);
            rounds_with_misfits = if self.misfits.is_empty() { 0 } else { rounds_with_misfits + 1 };
            match rounds_with_misfits {
                0 if took <= QUICK_ROUND || slow_rounds >= MOST_SLOW_ROUNDS && took < PAUSE => return Ok(()),
                0 => {}
                MOST_ROUNDS_WITH_MISFITS => return Err(Setback::Final(self.misfits_error())),
                _ => sleep(RETRY_AFTER).await,
            }
        }
    }

    async fn switch(&mut self, longest: Duration) -> Result<(), Setback> {
        let state = self.tell(Step::Pause(longest)).await?;
        let ran_out = || Error::new(ErrorKind::Timeout, "the pause of writes ran out");
        let pause = meta(&state, self.index)?.pause().ok_or_else(ran_out)?.since;
        let ends = self.extents(&state, self.index, true).await?;
        self.copy_through(&ends, false).await?;
        if !self.misfits.is_empty() {
            return Err(Setback::Passing(self.misfits_error()));
        }
        let (refreshed, starts) = join(self.refresh_heir(), self.extents(&state, self.heir, true)).await;
        let starts = refreshed.and(starts)?.iter().map(|extent| extent.end).collect();
        let ends = ends.iter().map(|extent| extent.end.next).collect();
        Ok(self.tell(Step::Switch { pause, ends, starts, copied: self.copied }).await.map(drop)?)
    }

    /// Reads each load while the one before is written.
    async fn copy_through(&mut self, ends: &[Extent], is_at_leisure: bool) -> Result<(), Setback> {
        let (coordinator, index) = (self.coordinator, self.index);
        let mut next = read(coordinator, index, self.places.clone(), ends).await?;
        while let Some(load) = next {
            let began = Instant::now();
            let (written, read) = join(self.write(&load), read(coordinator, index, load.places.clone(), ends)).await;
            written?;
            (self.places, self.copied) = (load.places, self.copied + load.changes.len() as u64);
            self.show(ends);
            if self.misfits.len() >= MOST_MISFITS {
                return Err(Setback::Final(self.misfits_error()));
            }
            if is_at_leisure && self.saved_at.elapsed() >= SAVE_EVERY {
                self.save().await?;
            }
            // In short rests, since the rate may change meanwhile.
            while is_at_leisure
                && let Some(rest) =
                    self.gauge.time_for(load.changes.len()).checked_sub(began.elapsed()).filter(|rest| !rest.is_zero())
            {
                sleep(rest.min(RETRY_AFTER)).await;
            }
            next = read?;
        }
        // A document that moves to another routing can arrive before the delete that makes way for it.
        let changes = self.misfits.values().map(|(change, _)| change.clone()).collect();
        self.write(&Load { changes, ..Load::default() }).await?;
        self.show(ends);
        Ok(())
    }

    fn show(&self, ends: &[Extent]) {
        let mut reading = self.gauge.0.lock();
        reading.pending = ends.iter().zip(&self.places).map(|(it, place)| it.end.next.saturating_sub(place.next)).sum();
        (reading.copied, reading.waiting_for) = (self.copied, None);
    }

    async fn write(&mut self, load: &Load) -> Result<()> {
        let state = self.coordinator.view.catch_up(load.state).await?;
        let sources = load.changes.iter().filter_map(|change| change.source.as_ref());
        let _memory = self.coordinator.config.budget.count(sources.map(|source| source.len()).sum());
        let answers = copy(self.coordinator, meta(&state, self.heir)?, self.token, &load.changes).await;
        answers.iter().filter_map(|it| it.as_ref().err()).find(|it| !is_misfit(it)).cloned().map_or(Ok(()), Err)?;
        for (change, answer) in load.changes.iter().zip(answers) {
            let key = |routing: Option<&ByteString>| (change.id.clone(), routing.filter(|it| !it.is_empty()).cloned());
            if !self.misfits.is_empty() {
                self.misfits.remove(&key(change.routing.as_ref()));
                change.moved_from.iter().for_each(|from| _ = self.misfits.remove(&key(Some(from))));
            }
            self.misfits.extend(answer.err().map(|error| (key(change.routing.as_ref()), (change.clone(), error))));
        }
        Ok(())
    }

    async fn extents(&self, state: &ClusterState, of: IndexId, is_exact: bool) -> Result<Vec<Extent>> {
        let place = |number: u32| self.places.get(number as usize).copied().filter(|_| of == self.index);
        let shards = meta(state, of)?.shards().map(|shard| (shard, place(shard.number))).collect();
        Primaries { coordinator: self.coordinator, state }.extents(shards, is_exact).await.into_iter().collect()
    }

    async fn refresh_heir(&self) -> Result<()> {
        let shards: Vec<_> = meta(&self.coordinator.state(), self.heir)?.shards().collect();
        let (_, failures) = on_primaries(self.coordinator, shards, Maintenance::Refresh, false).await;
        failures.into_iter().next().map_or(Ok(()), |(.., error)| Err(error))
    }

    /// While there are misfits it saves nothing, so that another run would find them again.
    async fn save(&mut self) -> Result<()> {
        self.saved_at = Instant::now();
        if self.misfits.is_empty() {
            self.tell(Step::Save { places: self.places.clone(), copied: self.copied }).await?;
        }
        Ok(())
    }

    /// Returns a state that has the step.
    async fn tell(&self, step: Step) -> Result<Arc<ClusterState>> {
        let version =
            self.coordinator.membership.commit(super::step(self.heir, self.token, step), MASTER_PATIENCE).await?;
        self.coordinator.view.catch_up(version).await
    }

    fn misfits_error(&self) -> Error {
        let describe = |(change, error): &(Change, Error)| {
            let reason = error.to_string();
            let reason = &reason[..reason.floor_char_boundary(MOST_REASON_BYTES)];
            let mut named = json!({"_id": change.id, "type": error.kind().name(), "reason": reason});
            change.routing.iter().for_each(|routing| named["_routing"] = json!(routing));
            named
        };
        let count = self.misfits.len().min(MOST_MISFITS);
        let more = if count == MOST_MISFITS { " or more" } else { "" };
        Error::illegal_argument(format!("[{count}]{more} documents do not fit, so the index stays as it was"))
            .with("documents", self.misfits.values().take(count).map(describe).collect::<Vec<_>>())
    }
}

/// The next changes before `ends`, from few shards at a time. `None` once there are no more.
async fn read(
    coordinator: &Coordinator,
    index: IndexId,
    mut places: Vec<Place>,
    ends: &[Extent],
) -> Result<Option<Load>> {
    let (state, mut room, mut wanted) = (coordinator.state(), PAGE, Vec::new());
    for ((shard, from), extent) in meta(&state, index)?.shards().zip(places.iter().copied()).zip(ends) {
        let most = extent.end.next.saturating_sub(from.next).min(PAGE_OF_A_SHARD).min(room);
        room -= most;
        wanted.extend((most > 0).then_some(Wanted { shard, from, most: most as usize, filter: None }));
    }
    if wanted.is_empty() {
        return Ok(None);
    }
    let (mut load, before) = (Load::default(), places.clone());
    let pages = Primaries { coordinator, state: &state }.read(wanted.clone(), true).await;
    for (wanted, page) in wanted.iter().zip(pages) {
        let page = page?;
        load.changes.extend(page.changes);
        (places[wanted.shard.number as usize], load.state) = (page.next, load.state.max(page.state));
    }
    if places == before {
        return Err(Error::new(ErrorKind::UnavailableShards, "a new primary has yet to commit what it has"));
    }
    Ok(Some(Load { places, ..load }))
}

fn meta(state: &ClusterState, id: IndexId) -> Result<&Arc<IndexMeta>> {
    state.index(id).ok_or_else(has_ended)
}

fn has_ended() -> Error {
    Error::new(ErrorKind::TaskCancelled, "the rebuild has ended")
}

/// Whether it is the document that the index has refused, and not the request.
fn is_misfit(error: &Error) -> bool {
    use ErrorKind::{IndexClosed, IndexNotFound, Mapper, ShardNotFound, TaskCancelled};
    let is_about_index = matches!(error.kind(), IndexClosed | IndexNotFound | ShardNotFound | TaskCancelled);
    error.kind() == Mapper || error.status() < 429 && !is_about_index
}
