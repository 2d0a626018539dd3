//! Opening a repository with what this process has: its `path.repo`, and the credentials in its environment.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use parking_lot::Mutex;
use shoal_bucket::{Access, Bucket};
use shoal_model::Result;
use shoal_model::restore::RepositorySpec;

use crate::settings::{self, Location};
use crate::{Repository, fault};

const MOST_KEPT_OPEN: usize = 256;

static ALLOWED_DIRS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
static OPEN: Mutex<BTreeMap<String, (RepositorySpec, Repository)>> = Mutex::new(BTreeMap::new());

/// Until this is called, no `fs` repository opens.
pub fn set_allowed_dirs(dirs: Vec<PathBuf>) {
    *ALLOWED_DIRS.lock() = dirs;
}

impl Repository {
    /// Sends no request.
    pub async fn open(spec: &RepositorySpec) -> Result<Self> {
        if let Some((_, repository)) = OPEN.lock().get(&spec.name).filter(|(known, _)| known == spec) {
            return Ok(repository.clone());
        }
        let (location, tuning) = settings::parse(spec)?;
        let bucket = tokio::task::spawn_blocking(move || open_bucket(location)).await;
        let bucket = bucket.map_err(|why| fault(&spec.name, why))?;
        let bucket = bucket.map_err(|cause| fault(&spec.name, "failed to create repository").caused_by(cause))?;
        let (repository, mut open) = (Self::new(&spec.name, bucket, tuning), OPEN.lock());
        if open.len() >= MOST_KEPT_OPEN {
            open.pop_first();
        }
        open.insert(spec.name.clone(), (spec.clone(), repository.clone()));
        Ok(repository)
    }
}

fn open_bucket(location: Location) -> Result<Bucket> {
    match location {
        Location::Directory(location) => {
            let allowed = ALLOWED_DIRS.lock().clone();
            Bucket::open_directory(&confine(&location, &allowed)?)
        }
        Location::Service { url, client, options } => {
            let access = options.into_iter().fold(access_of(&client), |access, (name, value)| access.with(name, value));
            Bucket::open(&url, &access)
        }
    }
}

/// The client `backup` has the usual variables, each with `SHOAL_CLIENT_BACKUP_` before its name.
fn access_of(client: &str) -> Access {
    if client == "default" {
        return Access::from_environment();
    }
    let prefix = format!("SHOAL_CLIENT_{}_", client.to_uppercase().replace('-', "_"));
    Access::from_variables(std::env::vars_os().filter_map(|(name, value)| {
        Some((name.to_str()?.strip_prefix(&prefix)?.to_owned(), value.into_string().ok()?))
    }))
}

/// A relative location is under the first of the directories that it does not leave.
pub fn confine(location: &str, allowed: &[PathBuf]) -> Result<PathBuf> {
    let inside = |dir: &PathBuf| {
        let dir = real_path(&std::path::absolute(dir).ok()?)?;
        real_path(&dir.join(location)).filter(|path| path.starts_with(&dir))
    };
    allowed.iter().find_map(inside).ok_or_else(|| {
        let because = if allowed.is_empty() { " because this setting is empty" } else { "" };
        let reason =
            format!("location [{location}] doesn't match any of the locations specified by path.repo{because}");
        shoal_model::Error::new(shoal_model::ErrorKind::Repository, reason)
    })
}

/// With links followed, as far as the path exists. `None` if one of them leads nowhere.
fn real_path(path: &Path) -> Option<PathBuf> {
    let mut real = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(real.pop()),
            Component::CurDir => {}
            other => real.push(other),
        }
        if real.is_symlink() {
            real = real.canonicalize().ok()?;
        }
    }
    Some(real)
}
