//! Taking rebuilds to their end. Each falls to one coordinator, and to another when that one leaves.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use shoal_model::succession::{Driver, REBUILDING, Rebuild};
use shoal_model::{ClusterState, IndexId, IndexMeta};
use shoal_rpc::rebuilds::Step;
use tokio::task::JoinSet;
use tokio::time::sleep;

use super::copier::{Copier, Gauge, Setback};
use super::{is_building, status, step};
use crate::Coordinator;
use crate::tasks::Spec;

/// On each coordinator. The others wait their turn.
const MOST_AT_ONCE: usize = 4;
const RETRY_AFTER: Duration = Duration::from_secs(1);
const MASTER_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn run(coordinator: Arc<Coordinator>) -> Infallible {
    let (mut drives, mut heirs) = (JoinSet::new(), HashMap::<tokio::task::Id, IndexId>::new());
    loop {
        let state = coordinator.state();
        for (index, record) in state.records(REBUILDING, "").filter(|_| coordinator.membership.is_current()) {
            if heirs.len() >= MOST_AT_ONCE {
                break;
            }
            let index = index.parse().ok().and_then(|index| state.index(index));
            let Some((index, rebuild)) = index.zip(record.parse::<Rebuild>().ok()) else { continue };
            if falls_to(&coordinator, &state, &rebuild) && heirs.values().all(|heir| *heir != rebuild.heir) {
                let heir = rebuild.heir;
                heirs.insert(drives.spawn(drive(coordinator.clone(), index.clone(), rebuild)).id(), heir);
            }
        }
        let patience = if state.records(REBUILDING, "").next().is_some() { RETRY_AFTER } else { Duration::MAX };
        let has_news = |now: &ClusterState| now.records(REBUILDING, "").any(|(_, it)| it.version > state.version);
        tokio::select! {
            _ = coordinator.view.wait_until(patience, has_news) => {}
            Some(ended) = drives.join_next_with_id() => {
                heirs.remove(&ended.as_ref().map_or_else(|error| error.id(), |(id, ())| *id));
                if ended.is_err() {
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }
}

/// Two may both think so for a moment. The later claim then shuts the other out.
fn falls_to(coordinator: &Coordinator, state: &ClusterState, rebuild: &Rebuild) -> bool {
    let is_present = |driver: &Driver| state.node(driver.node).is_some_and(|it| it.incarnation == driver.incarnation);
    let coordinators: Vec<_> = state.nodes().filter(|node| node.roles.coordinator).map(|node| node.id).collect();
    let drawn = coordinators.get(usize::from(rebuild.heir.0[0]) % coordinators.len().max(1)).copied();
    rebuild.driver.filter(is_present).map(|driver| driver.node).or(drawn) == Some(coordinator.config.node.id)
}

async fn drive(coordinator: Arc<Coordinator>, index: Arc<IndexMeta>, Rebuild { heir, aim, owner, .. }: Rebuild) {
    let (description, gauge) = (status::description(&index.name, aim), Arc::new(Gauge::default()));
    let spec = Spec::new(status::action(aim), move || description.clone());
    let task = coordinator.tasks.begin_own(Spec { is_cancellable: true, progress: Some(gauge.clone()), ..spec }, owner);
    let node = &coordinator.config.node;
    let driver = Driver { node: node.id, incarnation: node.incarnation, task: task.id.number };
    let tell = async |token, last: Step| {
        while let Err(error) = coordinator.membership.commit(step(heir, token, last.clone()), MASTER_PATIENCE).await {
            gauge.wait_for(&error);
            sleep(RETRY_AFTER).await;
            if error.status() < 429 {
                break;
            }
        }
    };
    let work = async {
        loop {
            let token = shoal_model::chance::number();
            match Copier::run(&coordinator, index.id, heir, (driver, token), &gauge).await {
                Ok(()) => {}
                Err(Setback::Passing(error)) => gauge.wait_for(&error),
                Err(Setback::Final(error)) => {
                    tracing::warn!("[{}] stays as it was: {error}", index.name);
                    tell(token, Step::Fail(error)).await;
                }
            }
            sleep(RETRY_AFTER).await;
        }
    };
    let is_over = |state: &ClusterState| {
        !is_building(state, heir)
            || !state.rebuild(REBUILDING, index.id).is_some_and(|it| falls_to(&coordinator, state, &it))
    };
    let until_cancelled = async {
        tokio::select! {
            biased;
            () = task.cancelled() => tell(0, Step::Cancel).await,
            () = work => {}
        }
        std::future::pending::<()>().await;
    };
    tokio::select! {
        biased;
        _ = coordinator.view.wait_until(Duration::MAX, is_over) => {}
        () = until_cancelled => {}
    }
}
