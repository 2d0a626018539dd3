//! One run of one river on one coordinator: claiming it, trying its source again and again, and saving its progress.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use shoal_model::{Error, ErrorKind, Expected, RecordEdit, Result, chance};
use shoal_rivers::{Definition, Phase, Source};
use shoal_rpc::master::Task;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use super::metrics::METRICS;
use super::progress::{Counts, Live, Progress};
use super::record::{Order, PROGRESS, RIVERS, River};
use super::{follower, rejected, rights};
use crate::Coordinator;
use crate::security::actions::PUT_RIVER;
use crate::security::permit::Permit;
use crate::security::{Authority, Needs};
use crate::tasks::{Caller, Running, Spec};

pub(super) const ACTION: &str = "indices:data/write/river";
const SAVE_EVERY: Duration = Duration::from_secs(5);
/// For the batch under way, and again for the last save.
const STOP_WITHIN: Duration = Duration::from_secs(5);
const CLAIM_AGAIN_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Driver {
    pub coordinator: Arc<Coordinator>,
    pub live: Arc<Live>,
    pub definition: Definition,
    /// Fences the drivers before it.
    pub token: u64,
    /// That the river's record is as it was when this began.
    unchanged: Expected,
    task: Running,
    pub saved: parking_lot::Mutex<Progress>,
    saving: Mutex<()>,
    pub busy: Mutex<()>,
}

impl Driver {
    pub async fn drive(
        coordinator: Arc<Coordinator>,
        live: Arc<Live>,
        unchanged: Expected,
        mut stop: watch::Receiver<bool>,
    ) {
        let name = live.river.name.clone();
        let mut stopped = async || drop(stop.wait_for(|is_stopping| *is_stopping).await);
        let claimed = tokio::select! {
            claimed = Self::claim(coordinator, live, unchanged) => claimed,
            () = stopped() => return,
        };
        let driver = match claimed {
            Ok(driver) => driver,
            Err(error) => {
                if error.kind() != ErrorKind::VersionConflict {
                    tracing::warn!("the river [{name}] cannot be started, and will be tried again: {error}");
                }
                return drop(timeout(CLAIM_AGAIN_AFTER, stopped()).await);
            }
        };
        let settled = async {
            stopped().await;
            timeout(STOP_WITHIN, driver.busy.lock()).await
        };
        tokio::select! {
            () = driver.work() => {}
            () = driver.save_until_replaced() => {}
            _ = settled => {}
        }
        drop(timeout(STOP_WITHIN, driver.save_progress()).await);
    }

    async fn claim(coordinator: Arc<Coordinator>, live: Arc<Live>, unchanged: Expected) -> Result<Self> {
        let (river, state, token) = (&live.river, coordinator.state(), chance::number());
        let definition = river.definition()?;
        let mut progress = Progress { driver: token, revision: river.revision, ..Progress::of(&state, &river.name)? };
        progress.forget_attempts();
        progress.pulse.phase = Phase::Connecting;
        let claim = PROGRESS.put(&river.name, Expected::unchanged(state.record(PROGRESS, &river.name)), &progress)?;
        live.progress.lock().clone_from(&progress);
        let (source, index) = (&definition.source, &definition.index);
        let description =
            format!("river [{}] from {} at [{}] to [{index}]", river.name, source.subject(), source.endpoint());
        let spec = Spec { progress: Some(live.clone()), ..Spec::new(ACTION, move || description.clone()) };
        // This only says whose task it is. Each request finds the owner's privileges anew.
        let authority = coordinator.authority_of(river.owner.as_ref()).await.unwrap_or(Authority::Anonymous);
        let task = coordinator.tasks.begin_own(spec, authority.owner());
        coordinator.submit(Task::EditRecords(vec![RIVERS.put(&river.name, unchanged, river)?, claim])).await?;
        let (saved, saving, busy) = (progress.into(), Mutex::default(), Mutex::default());
        Ok(Self { coordinator, live, definition, token, unchanged, task, saved, saving, busy })
    }

    pub fn river(&self) -> &River {
        &self.live.river
    }

    /// Ends only when the river has been deleted.
    async fn work(&self) {
        loop {
            let outcome = match self.river().order {
                Order::Deleting => self.clean_up().await,
                _ => self.flow().await.map(|never| match never {}),
            };
            let Err(error) = outcome else { return };
            self.back_off(error).await;
        }
    }

    async fn flow(&self) -> Result<Infallible> {
        self.live.progress.lock().pulse.phase = Phase::Connecting;
        rights::check_host(&self.coordinator, &self.definition)?;
        self.owner().await?;
        let name = self.river().outside_name();
        match &self.definition.source {
            Source::Postgres(source) => source.run(&name, self).await,
            Source::Rabbit(source) => source.run(&name, self).await,
            Source::Shoal(source) => follower::run(self, source).await,
        }
    }

    async fn clean_up(&self) -> Result<()> {
        let (coordinator, definition) = (&self.coordinator, &self.definition);
        match &definition.source {
            // A position is saved before anything is made at the server.
            Source::Postgres(source) if !self.saved.lock().position.is_null() => {
                rights::check_host(coordinator, definition)?;
                source.clean_up(&self.river().outside_name()).await?;
            }
            Source::Shoal(_) => {
                if let Some(release) = follower::release(&coordinator.state(), definition) {
                    self.submit_guarded(release).await?;
                }
            }
            _ => {}
        }
        rejected::remove(coordinator, self.river()).await?;
        coordinator.submit(Task::EditRecords(self.river().removal(definition, self.unchanged))).await.map(drop)
    }

    pub async fn back_off(&self, error: Error) {
        METRICS.failures.inc();
        let (pause, is_news) = {
            let mut progress = self.live.progress.lock();
            let is_news = !progress.is_failing || progress.last_failure.as_ref().is_none_or(|last| last.error != error);
            (progress.fail(error.clone(), chance::wall_clock_millis()), is_news)
        };
        if is_news {
            tracing::warn!("the river [{}] backs off: {error}", self.river().name);
            drop(self.save_progress().await);
        }
        sleep(pause).await;
    }

    pub fn count(&self, Counts { written, superseded, rejected }: Counts) {
        METRICS.written.inc_by(written);
        METRICS.superseded.inc_by(superseded);
        METRICS.rejected.inc_by(rejected);
        let counts = &mut self.live.progress.lock().counts;
        counts.written += written;
        counts.superseded += superseded;
        counts.rejected += rejected;
    }

    /// The river's owner, unless that may no longer do what the river does.
    pub async fn owner(&self) -> Result<Caller> {
        let authority = self.coordinator.authority_of(self.river().owner.as_ref()).await?;
        let (permit, state) = (Permit::issue(&authority, Needs::Cluster(PUT_RIVER))?, self.coordinator.state());
        rights::check_writes(&permit, &state, &self.definition)?;
        rights::check_creation(&permit, &state, &self.definition)?;
        Ok(Caller { authority, ..self.task.as_caller() })
    }

    /// For the river's own book-keeping, which shows nothing to anybody.
    pub fn itself(&self) -> Caller {
        Caller { authority: Authority::Unlimited, ..self.task.as_caller() }
    }

    async fn save_until_replaced(&self) {
        loop {
            sleep(SAVE_EVERY).await;
            if self.progress_edit(&Progress::default()).is_err() {
                return;
            }
            let saved = self.saved.lock().clone();
            let is_due = self.live.progress.lock().is_worth_saving(&saved);
            if is_due && let Err(error) = self.save_progress().await {
                tracing::warn!("the progress of the river [{}] was not saved: {error}", self.river().name);
            }
        }
    }

    /// It holds only while this is the last driver to have claimed the river.
    fn progress_edit(&self, progress: &Progress) -> Result<RecordEdit> {
        let (state, name) = (self.coordinator.state(), &self.river().name);
        let record = state.record(PROGRESS, name).filter(|record| record.value["driver"] == self.token);
        let replaced = || Error::new(ErrorKind::VersionConflict, "another coordinator has taken the river over");
        PROGRESS.put(name, Expected::Version(record.ok_or_else(replaced)?.version), progress)
    }

    pub async fn save_progress(&self) -> Result<()> {
        self.save_with(|edit| Task::EditRecords(vec![edit])).await
    }

    /// Saves the progress and does the task together, and only if neither the river nor its driver has changed.
    pub async fn submit_guarded(&self, task: Task) -> Result<()> {
        let river = RIVERS.put(&self.river().name, self.unchanged, self.river())?;
        let guarded = |edit| Task::Guarded(river.clone(), Box::new(Task::Guarded(edit, Box::new(task.clone()))));
        self.save_with(guarded).await
    }

    async fn save_with(&self, task: impl Fn(RecordEdit) -> Task) -> Result<()> {
        let _turn = self.saving.lock().await;
        let progress = self.live.progress.lock().clone();
        match self.coordinator.submit(task(self.progress_edit(&progress)?)).await {
            // A save of its own that was given up may have been committed all the same.
            Err(error) if error.kind() == ErrorKind::VersionConflict => {
                self.coordinator.submit(Task::Barrier).await?;
                self.coordinator.submit(task(self.progress_edit(&progress)?)).await?
            }
            outcome => outcome?,
        };
        *self.saved.lock() = progress;
        Ok(())
    }
}
