//! A new snapshot of some indices of another. It shares every blob, so no data is copied.

use std::sync::Arc;

use serde_json::json;
use shoal_model::chance::wall_clock_millis;
use shoal_model::restore::Progress;
use shoal_model::{Error, ErrorKind, Result};
use shoal_repository::{Entry, Manifest, Repository, State, Summary};

use super::body::Body;
use super::create::check_new_name;
use super::select::{Selection, select};
use super::{detached, missing, open_named};
use crate::Coordinator;
use crate::http::{Request, Response};

pub(super) async fn clone(coordinator: Arc<Coordinator>, request: Request) -> Result<Response> {
    let mut body = Body::new(request.json()?)?;
    let (expressions, options) = (body.list("indices")?, body.index_options()?);
    body.finish()?;
    if expressions.is_empty() {
        return Err(Error::validation(["indices patterns are empty"]));
    }
    let (repository, _) = open_named(&coordinator, &request).await?;
    let [source, target] = ["snapshot", "target_snapshot"].map(|name| request.params.get(name).unwrap_or_default());
    check_new_name(&coordinator.state(), &repository, target)?;
    repository.check_writable("create snapshot in")?;
    let entry = repository.catalog().await?.named(source).cloned().ok_or_else(|| missing(&repository, source))?;
    let summary: Summary = repository.read(entry.summary).await?;
    let chosen = select(&summary.indices, &expressions, options)?;
    if chosen.indices.is_empty() {
        let reason = format!("No indices in the source snapshot [{source}] matched requested pattern");
        return Err(repository.refusal(ErrorKind::Snapshot, target, reason));
    }
    if let Some(failure) = summary.failures.iter().find(|failure| chosen.indices.contains(&failure.index)) {
        let reason = format!("Can't clone index [{}] because its snapshot was not successful.", failure.index);
        return Err(repository.refusal(ErrorKind::Snapshot, target, reason));
    }
    detached(write(repository, entry, summary, chosen, target.to_owned())).await?;
    Ok(Response::json(&json!({"acknowledged": true})))
}

async fn write(
    repository: Repository,
    source: Entry,
    mut summary: Summary,
    chosen: Selection,
    name: String,
) -> Result<()> {
    let (start_millis, mut manifest) = (wall_clock_millis(), repository.read::<Manifest>(source.manifest).await?);
    manifest.indices.retain(|index| chosen.indices.contains(&index.name));
    for shard in manifest.indices.iter_mut().flat_map(|index| index.shards.iter_mut().flatten()) {
        shard.progress = Progress { total: shard.progress.total, start_millis, ..Default::default() };
    }
    summary.indices.retain(|index| chosen.indices.contains(&index.name));
    for index in &mut summary.indices {
        index.data_stream.take_if(|stream| !chosen.streams.contains(stream));
    }
    let pending = repository.begin(&name, &[source.id]).await?;
    let (id, state, end_millis) = (pending.id, State::Success, Some(wall_clock_millis()));
    // Its metadata may tie the source to a policy, whose retention is not meant for the clone.
    let summary =
        Summary { id, name, state, start_millis, end_millis, failures: Vec::new(), metadata: None, ..summary };
    let outcome = match pending.bases.is_empty() {
        true => Err(missing(&repository, &source.name)),
        false => repository.commit(&summary, &manifest).await,
    };
    if outcome.is_err() {
        drop(repository.abandon(id).await);
    }
    outcome
}
