//! Finding the master, joining it, and following it until it is lost.
//!
//! A session is three calls at once. `attend` never returns, so that each side learns at once of a closed connection.
//! `ping` finds silence and renews the lease. `follow` brings changes, and may be slow without looking like silence.

use std::future::pending;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::time::Duration;

use shoal_model::{Change, Error, ErrorKind, Result};
use tokio::time::{Instant, sleep, timeout};

use super::{Contact, Membership, Resident, in_touch};
use crate::parts::{Assembly, Update};
use crate::sessions::{Checks, Follow, Join, Joined, LEASE, Position};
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
        let known = match resident {
            Some(resident) => self.has_state().then(|| Position::of(&state)).or(resident.stored()),
            // What a master founded on a wiped metastore must not bind a node once that is rebuilt.
            None => (!state.is_blank()).then(|| Position::of(&state)),
        };
        let mut request = Join { node: self.config.node.clone(), known, copies: resident.is_none().then(Vec::new) };
        let join = async {
            loop {
                match (elected.service.join(request.clone()).await?, resident) {
                    (Some(joined), _) => return Ok(joined),
                    (None, Some(resident)) if request.copies.is_none() => {
                        request.copies = Some(resident.copies().await?)
                    }
                    (None, _) => return Err(Error::new(ErrorKind::IllegalState, "the master has not taken this node")),
                }
            }
        };
        let joined = tokio::select! {
            biased;
            joined = join => joined?,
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
        let mut assembly = Assembly::default();
        loop {
            confirm();
            let parts = tokio::select! {
                biased;
                error = &mut lost => return error,
                parts = contact.service.follow(Follow { session, applied: applied() }) => parts,
            };
            let mut taken = pin!(async {
                let Some(update) = assembly.add(&self.view.current(), parts?)? else { return Ok(()) };
                self.take(update, resident).await
            });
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

    async fn take(&self, Update { state, diffs }: Update, resident: Option<&dyn Resident>) -> Result<()> {
        let is_of_nodes = |change: &Change| matches!(change, Change::PutNode(_) | Change::RemoveNode(_));
        if diffs.as_ref().is_none_or(|diffs| diffs.iter().flat_map(|diff| &diff.changes).any(is_of_nodes)) {
            self.transport.meet(&state);
        }
        match (resident, diffs) {
            (Some(resident), Some(diffs)) => resident.apply(&diffs, &state).await?,
            (Some(resident), None) => resident.reset(&state).await?,
            (None, _) => {}
        }
        self.view.reset(state);
        Ok(())
    }
}
