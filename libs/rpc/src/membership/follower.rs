//! Finding the master, joining it, and following it until it is lost.
//!
//! A session is three calls at once. `attend` never returns, so that each side learns at once of a closed connection.
//! `ping` finds silence and renews the lease. `follow` brings changes, and may be slow without looking like silence.

use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use shoal_model::{Change, ClusterState, Diff, Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, timeout};

use super::{Contact, Membership, Resident, in_touch};
use crate::sessions::{Checks, Follow, Join, Joined, LEASE, Position, Update};
use crate::transport::Elected;

const FIRST_PAUSE: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// After a refusal or a local failure, which will not pass as soon as an election does.
const PAUSE_AFTER_FAULT: Duration = Duration::from_secs(2);
/// An ordinary start or handover is over by then, and deserves no warning.
const QUIET_FOR: Duration = Duration::from_secs(3);

impl Membership {
    /// Keeps the node in the cluster until it leaves. To the master, dropping this is a crash.
    pub async fn run(&self, resident: Option<&dyn Resident>) {
        let (mut pause, mut reported, mut lost_at) = (FIRST_PAUSE, None, Instant::now());
        while !self.is_leaving.load(Ordering::SeqCst) {
            let error = match self.join(resident).await {
                Ok((elected, joined)) => {
                    let error = self.follow(elected, joined, resident).await;
                    tracing::info!("this node's session with the master has ended: {error}");
                    (pause, reported, lost_at) = (FIRST_PAUSE, None, Instant::now());
                    error
                }
                Err(error) => error,
            };
            self.contact.send_replace(Some(Err(error.clone())));
            let is_passing = matches!(error.kind(), ErrorKind::NoMaster | ErrorKind::NodeNotConnected);
            let is_news = reported.as_ref() != Some(&error) && (!is_passing || lost_at.elapsed() > QUIET_FOR);
            if is_news && !self.is_leaving.load(Ordering::SeqCst) {
                tracing::warn!("this node is not in a cluster, and keeps trying: {error}");
                reported = Some(error);
            }
            sleep(if is_passing { pause } else { PAUSE_AFTER_FAULT }).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn join(&self, resident: Option<&dyn Resident>) -> Result<(Elected, Joined)> {
        let elected = self.transport.find_master().await?;
        let state = self.view.current();
        let (known, copies) = match resident {
            Some(resident) if self.has_state() => (Some(Position::of(&state)), resident.copies().await?),
            Some(resident) => (resident.stored(), resident.copies().await?),
            // What a master founded on a wiped metastore must not bind a node once that is rebuilt.
            None => ((!state.is_blank()).then(|| Position::of(&state)), Vec::new()),
        };
        let joined = tokio::select! {
            biased;
            joined = elected.service.join(Join { node: self.config.node.clone(), known, copies }) => joined?,
            error = self.superseded(elected.ticket) => return Err(error),
        };
        tracing::info!("joined the cluster [{}] under master [{}]", joined.position.cluster, joined.master);
        Ok((elected, joined))
    }

    /// Returns why the session ended.
    async fn follow(&self, elected: Elected, joined: Joined, resident: Option<&dyn Resident>) -> Error {
        let Joined { session, master, position, interval } = joined;
        let contact = Contact { service: elected.service, master, session };
        let applied = || {
            let state = self.view.current();
            let is_same_history = state.cluster == position.cluster && state.term.epoch == position.term.epoch;
            is_same_history.then_some(state.version)
        };
        let confirm = || {
            if applied().is_some() && in_touch(&self.contact.borrow()).is_none() {
                self.contact.send_replace(Some(Ok(contact.clone())));
            }
        };
        let mut lost = pin!(async {
            tokio::select! {
                biased;
                end = contact.service.attend(session) => {
                    end.err().unwrap_or_else(|| Error::new(ErrorKind::NoMaster, "the master ended this node's session"))
                }
                error = self.ping(&contact, elected.ticket, interval, &confirm) => error,
            }
        });
        loop {
            confirm();
            let update = tokio::select! {
                biased;
                error = &mut lost => return error,
                update = contact.service.follow(Follow { session, applied: applied() }) => update,
            };
            let mut taken = pin!(async { self.take(update?, resident).await });
            tokio::select! {
                biased;
                taken = &mut taken => if let Err(error) = taken { return error },
                // An update is never left half taken.
                error = &mut lost => return taken.await.err().unwrap_or(error),
            }
        }
    }

    /// A silent master is reported as missing, but its session is kept: if it was only paused, nothing is disturbed.
    async fn ping(&self, contact: &Contact, ticket: u64, wanted: Option<Duration>, confirm: &impl Fn()) -> Error {
        let Some(Checks { interval, timeout: patience, retries }) = self.config.checks else { return pending().await };
        let for_lease = self.config.node.roles.coordinator.then_some(LEASE / 3);
        let interval = wanted.into_iter().chain(for_lease).fold(interval, Duration::min);
        let mut failures = 0;
        loop {
            let asked = Instant::now();
            let answer = tokio::select! {
                biased;
                answer = timeout(patience, contact.service.ping(contact.session)) => answer,
                error = self.superseded(ticket) => return error,
            };
            match answer {
                Ok(Ok(pong)) => {
                    failures = 0;
                    if let Some(from) = pong.lease_from.filter(|_| !self.is_leaving.load(Ordering::SeqCst)) {
                        self.lease.renew(asked, from, &self.view);
                    }
                    confirm();
                }
                Ok(Err(error)) if error.kind() != ErrorKind::NodeNotConnected => return error,
                _ => {
                    failures += 1;
                    if failures >= retries {
                        let reason = format!("the master has not answered {failures} pings");
                        if failures == retries {
                            tracing::warn!("{reason}");
                        }
                        self.contact.send_replace(Some(Err(Error::new(ErrorKind::NodeNotConnected, reason))));
                    }
                    if let Some(error) = self.find_successor(ticket).await {
                        return error;
                    }
                }
            }
            sleep(interval.saturating_sub(asked.elapsed())).await;
        }
    }

    /// Completes if another master is elected while an answer is overdue. A node whose master answers asks nobody else.
    async fn superseded(&self, ticket: u64) -> Error {
        let Some(checks) = self.config.checks else { return pending().await };
        sleep(checks.timeout.min(LONGEST_PAUSE)).await;
        loop {
            if let Some(error) = self.find_successor(ticket).await {
                return error;
            }
            sleep(LONGEST_PAUSE).await;
        }
    }

    async fn find_successor(&self, ticket: u64) -> Option<Error> {
        let elected = timeout(LONGEST_PAUSE, self.transport.find_master()).await.ok()?.ok()?;
        (elected.ticket != ticket).then(|| Error::new(ErrorKind::NoMaster, "another master has been elected"))
    }

    async fn take(&self, update: Update, resident: Option<&dyn Resident>) -> Result<()> {
        let state = match update {
            Update::Snapshot(state) => {
                self.transport.meet(&state);
                if let Some(resident) = resident {
                    resident.reset(&state).await?;
                }
                state
            }
            Update::Diffs(diffs) => {
                let state = Arc::new(advance(&self.view.current(), &diffs)?);
                let mut changes = diffs.iter().flat_map(|diff| &diff.changes);
                if changes.any(|change| matches!(change, Change::PutNode(_) | Change::RemoveNode(_))) {
                    self.transport.meet(&state);
                }
                if let Some(resident) = resident {
                    resident.apply(&diffs, &state).await?;
                }
                state
            }
        };
        self.view.reset(state);
        Ok(())
    }
}

fn advance(state: &ClusterState, diffs: &[Arc<Diff>]) -> Result<ClusterState> {
    let mut state = state.clone();
    for diff in diffs {
        if diff.version != state.version.next() {
            let reason = format!("the master sent version [{}] after [{}]", diff.version, state.version);
            return Err(Error::new(ErrorKind::IllegalState, reason));
        }
        state.apply(diff);
    }
    Ok(state)
}
