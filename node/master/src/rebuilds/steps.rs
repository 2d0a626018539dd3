//! What the coordinator that drives a rebuild asks for.

use std::sync::Arc;

use shoal_lifecycle::MANAGED;
use shoal_model::succession::{Handover, Pause, REBUILDING, REBUILT, Rebuild, Succession, Tenure};
use shoal_model::{Change, Error, ErrorKind, Expected, IndexMeta, Result};
use shoal_rpc::rebuilds::{Advance, Step};

use super::{abandon, erase, retired_until, with_pause, write};
use crate::draft::Knowledge;
use crate::indices;

/// A cursor can follow an index through so many rebuilds.
const MOST_HANDOVERS: usize = 4;

pub(crate) fn advance(known: &Knowledge, Advance { heir, token, step }: Advance) -> Result<Vec<Change>> {
    let state = &known.state;
    let running = state.index(heir).and_then(|heir| {
        let Tenure::Building { of, .. } = heir.succession.tenure else { return None };
        Some((state.index(of)?, heir, state.rebuild(REBUILDING, of)?))
    });
    let is_allowed =
        |heir: &IndexMeta| heir.succession.copier == Some(token) || matches!(step, Step::Claim(_) | Step::Cancel);
    let Some((index, heir, rebuild)) = running.filter(|(_, heir, _)| is_allowed(heir)) else {
        return Err(Error::new(ErrorKind::TaskCancelled, "the rebuild has ended, or has another driver"));
    };
    Ok(match step {
        Step::Claim(driver) => {
            let mut heir = IndexMeta::clone(heir);
            heir.succession.copier = Some(token);
            let record = write(state, REBUILDING, index.id, &Rebuild { driver: Some(driver), ..rebuild })?;
            // In this order, since the heir is made to follow its index as it then is.
            with_pause(known, index, None).into_iter().chain(known.put_index(heir)).chain(record).collect()
        }
        Step::Save { places, copied } => {
            Vec::from_iter(write(state, REBUILDING, index.id, &Rebuild { places, copied, ..rebuild })?)
        }
        Step::Pause(longest) => {
            let pause =
                Pause { since: state.version.next(), until_millis: known.now_millis + longest.as_millis() as i64 };
            Vec::from_iter(with_pause(known, index, index.pause().or(Some(pause))))
        }
        Step::Resume => Vec::from_iter(with_pause(known, index, None)),
        Step::Switch { pause, ends, starts, copied } if index.pause().is_some_and(|it| it.since == pause) => {
            let handover = Handover { from: index.id, to: heir.id, ends, starts };
            switch(known, index, heir, handover, Rebuild { copied, ..rebuild })?
        }
        Step::Switch { .. } => return Err(Error::new(ErrorKind::Timeout, "the pause of writes ran out")),
        Step::Fail(why) => abandon(known, index, why)?,
        Step::Cancel => abandon(known, index, Error::new(ErrorKind::TaskCancelled, "cancelled by user request"))?,
    })
}

fn switch(
    known: &Knowledge,
    index: &IndexMeta,
    heir: &IndexMeta,
    handover: Handover,
    rebuild: Rebuild,
) -> Result<Vec<Change>> {
    let (state, now) = (&known.state, known.now_millis);
    state.check_may_switch(index, heir)?;
    let mut handovers = index.succession.handovers.clone();
    handovers.push(Arc::new(handover));
    let forgotten: Vec<_> = handovers.drain(..handovers.len().saturating_sub(MOST_HANDOVERS)).collect();
    let copier = index.succession.copier;
    let listed = IndexMeta {
        id: heir.id,
        keys: heir.keys,
        settings: Arc::new(index.settings.as_rebuilt_in(&heir.settings)?),
        mapping: heir.mapping.clone(),
        mapping_version: heir.mapping_version + 1,
        succession: Succession {
            handovers,
            copier,
            leader: copier.and(heir.succession.leader),
            ..Succession::default()
        },
        ..index.clone()
    };
    let tenure = Tenure::Retired { heir: heir.id, since_millis: now, until_millis: retired_until(index, now) };
    let retired = IndexMeta { succession: Succession { tenure, ..Succession::default() }, ..index.clone() };
    let mut changes: Vec<_> = [retired, listed].into_iter().filter_map(|index| known.put_index(index)).collect();
    changes.extend(forgotten.iter().flat_map(|handover| indices::destruction(state, handover.from)));
    changes.extend([REBUILDING, REBUILT, MANAGED].into_iter().filter_map(|kind| erase(state, kind, index.id)));
    changes.extend(write(
        state,
        REBUILT,
        heir.id,
        &Rebuild { places: Vec::new(), ended_millis: Some(now), ..rebuild },
    )?);
    if let Some(managed) = state.record(MANAGED, &index.id.to_string()) {
        changes.extend(MANAGED.put(&heir.id.to_string(), Expected::Anything, &managed.value)?.plan(state)?);
    }
    Ok(changes)
}
