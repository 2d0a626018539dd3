//! The `_snapshot` API, and the work behind it that outlasts a request.
//!
//! A snapshot that is being taken is a record in the cluster state. One coordinator drives them all, and any other can
//! carry on from the same record: the data nodes keep what they have done, and the repository admits one ending.

mod body;
mod clone;
mod create;
mod delete;
mod driver;
mod job;
pub(crate) mod list;
mod policies;
pub(crate) mod repositories;
mod restore;
mod select;
mod status;
mod uploads;

use std::time::Duration;

pub(crate) use driver::run;
use shoal_model::restore::RepositorySpec;
use shoal_model::{ClusterState, Error, ErrorKind, Result};
use shoal_repository::Repository;
use shoal_rpc::master::Task;

use crate::Coordinator;
use crate::admin::change;
use crate::http::{Method, Request, Route};
use crate::security::permit::Permit;

const MASTER_PARAMS: &[&str] = &["cluster_manager_timeout", "master_timeout"];
const MAX_NAME_BYTES: usize = 255;
/// For the changes that no client is waiting for.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn routes() -> Vec<Route> {
    use Method as M;
    const REPOSITORY: &[&str] = &["/_snapshot/{repository}"];
    const SNAPSHOT: &[&str] = &["/_snapshot/{repository}/{snapshot}"];
    const STATUS: &[&str] = &[
        "/_snapshot/_status",
        "/_snapshot/{repository}/_status",
        "/_snapshot/{repository}/{snapshot}/_status",
        "/_snapshot/{repository}/{snapshot}/{index}/_status",
    ];
    let routes = [
        Route::new(&[M::PUT, M::POST], REPOSITORY, repositories::put).params(&["timeout", "verify"]),
        Route::new(&[M::GET], &["/_snapshot", "/_snapshot/{repository}"], repositories::get).params(&["local"]),
        Route::new(&[M::DELETE], REPOSITORY, repositories::delete).params(&["timeout"]),
        Route::new(&[M::POST], &["/_snapshot/{repository}/_verify"], repositories::verify).params(&["timeout"]),
        Route::new(&[M::POST], &["/_snapshot/{repository}/_cleanup"], repositories::cleanup).params(&["timeout"]),
        Route::new(&[M::PUT, M::POST], SNAPSHOT, create::create).params(&["wait_for_completion"]),
        Route::new(&[M::GET], SNAPSHOT, list::get).params(&["ignore_unavailable", "verbose"]),
        Route::new(&[M::DELETE], SNAPSHOT, delete::delete),
        Route::new(&[M::GET], STATUS, status::get).params(&["ignore_unavailable"]),
        Route::new(&[M::PUT], &["/_snapshot/{repository}/{snapshot}/_clone/{target_snapshot}"], clone::clone),
        Route::new(&[M::POST], &["/_snapshot/{repository}/{snapshot}/_restore"], restore::restore)
            .params(&["source_remote_store_repository", "wait_for_completion"]),
    ];
    routes.into_iter().map(|route| route.params(MASTER_PARAMS)).chain(policies::routes()).collect()
}

async fn open(state: &ClusterState, repository: &str) -> Result<Repository> {
    Repository::open(&RepositorySpec::find(state, repository)?).await
}

/// The repository that the path names, and how long the client will wait for a master.
async fn open_named(coordinator: &Coordinator, request: &Request) -> Result<(Repository, Duration)> {
    let patience = change::master_timeout(&request.params)?;
    Ok((open(&coordinator.state(), request.params.get("repository").unwrap_or_default()).await?, patience))
}

/// Returns once this coordinator's state has the change.
async fn commit(coordinator: &Coordinator, task: Task, patience: Duration) -> Result<()> {
    let version = coordinator.membership.commit(task, patience).await?;
    coordinator.membership.acknowledged(version, PATIENCE).await;
    coordinator.view.catch_up(version).await.map(drop)
}

/// Runs work to its end, even if the client goes away.
async fn detached<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
    tokio::spawn(Permit::current()?.run(work))
        .await
        .map_err(|why| Error::new(ErrorKind::IllegalState, why.to_string()))?
}

/// Why a repository, a snapshot or a policy cannot be called that.
fn name_fault(name: &str) -> Option<&'static str> {
    Some(match name {
        "" => "cannot be empty",
        _ if name.contains(char::is_whitespace) || name.contains(char::is_control) => "must not contain whitespace",
        _ if name.contains('#') => "must not contain '#'",
        _ if name.starts_with('_') => "must not start with '_'",
        _ if name.contains(['"', '*', '\\', '<', '|', ',', '>', '/', '?']) => {
            r#"must not contain the following characters [ , ", *, \, <, |, ,, >, /, ?]"#
        }
        _ if name.len() > MAX_NAME_BYTES => "must be no longer than 255 bytes",
        _ => return None,
    })
}

fn snapshot_name_fault(name: &str) -> Option<&'static str> {
    name_fault(name).or_else(|| (name.to_lowercase() != name).then_some("must be lowercase"))
}

fn missing(repository: &Repository, snapshot: &str) -> Error {
    repository.refusal(ErrorKind::SnapshotMissing, snapshot, "is missing")
}
