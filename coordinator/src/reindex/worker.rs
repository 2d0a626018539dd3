//! One slice of a job: read a page, wait for the throttle, write it.

use std::sync::Arc;
use std::time::Duration;

use shoal_model::{Error, ErrorKind, Result};
use tokio::time::Instant;

use super::job::{Job, Outcome};
use super::source::{Page, Scroll};
use super::writes::write;

pub(super) async fn run(job: &Arc<Job>, slice: u32) -> Result<Outcome> {
    let (mut scroll, mut outcome) = (Scroll::new(job, slice), Outcome::default());
    let ended = work(job, slice, &mut scroll, &mut outcome).await;
    job.progress.end_slice(slice);
    scroll.close().await;
    match ended {
        // A job that is cancelled answers with what it has done.
        Err(error) if error.kind() != ErrorKind::TaskCancelled || job.task.cancellation().is_none() => Err(error),
        _ => Ok(outcome),
    }
}

/// The first slices take what does not divide.
fn share_of(most: u64, slice: u32, slices: u32) -> u64 {
    most / u64::from(slices) + u64::from(u64::from(slice) < most % u64::from(slices))
}

async fn work(job: &Arc<Job>, slice: u32, scroll: &mut Scroll<'_>, outcome: &mut Outcome) -> Result<()> {
    let Job { plan, progress, task, .. } = &**job;
    let most = plan.max_docs.map_or(u64::MAX, |most| share_of(most, slice, job.slices));
    let Page { total, mut hits, mut held, mut failures, mut timed_out } =
        task.unless_cancelled(scroll.open(plan.batch_size.min(most))).await?;
    progress.count(slice, |counts| counts.total = total.min(most));
    let mut seen = hits.len() as u64;
    while !hits.is_empty() && failures.is_empty() && !timed_out {
        let room = most - progress.count(slice, |counts| counts.written());
        let rest = hits.split_off(room.min(hits.len() as u64) as usize);
        let (began, count) = (Instant::now(), hits.len() as u64);
        write(job, slice, std::mem::replace(&mut hits, rest), outcome).await?;
        if !outcome.failures.is_empty() || progress.count(slice, |counts| counts.written()) >= most {
            return Ok(());
        }
        let due = progress.due(began, count);
        if hits.is_empty() {
            drop(held);
            let pause: Duration = due.saturating_duration_since(Instant::now());
            Page { hits, held, failures, timed_out, .. } = task.unless_cancelled(scroll.next(pause)).await?;
            seen += hits.len() as u64;
        }
        let pause = async {
            progress.pause(slice, began, count, due).await;
            Ok(())
        };
        task.unless_cancelled(pause).await?;
    }
    if failures.is_empty() && !timed_out && seen < total {
        let reason = format!("the source's scroll ended after [{seen}] of its [{total}] documents");
        return Err(Error::new(ErrorKind::IllegalState, reason));
    }
    (outcome.failures, outcome.timed_out) = (failures, timed_out);
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_slices_shares_add_up_to_max_docs() {
        assert_eq!([0, 1, 2].map(|slice| super::share_of(11, slice, 3)), [4, 4, 3]);
    }
}
