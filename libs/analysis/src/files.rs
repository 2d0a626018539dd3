//! Word lists and rules that settings name by their path. Only files in the config directory can be read.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use shoal_model::{Error, Result};

const MAX_BYTES: u64 = 64 << 20;

static CONFIG_DIR: Mutex<Option<PathBuf>> = Mutex::new(None);

/// It is `./config` until this is called.
pub fn set_config_dir(dir: PathBuf) {
    *CONFIG_DIR.lock() = Some(dir);
}

/// Tells whether a file has changed since it was read.
#[derive(Clone)]
pub(crate) struct Stamp {
    path: PathBuf,
    version: Option<(SystemTime, u64)>,
}

impl Stamp {
    fn of(path: PathBuf) -> Self {
        Self { version: fs::metadata(&path).and_then(|about| Ok((about.modified()?, about.len()))).ok(), path }
    }

    pub fn is_current(&self) -> bool {
        Self::of(self.path.clone()).version == self.version
    }
}

/// The trimmed lines that are neither blank nor comments.
pub(crate) fn read_lines(option: &str, name: &str) -> Result<(Vec<String>, Stamp)> {
    let fault = |why| Error::illegal_argument(format!("cannot read [{name}], which [{option}] names: {why}"));
    let dir = CONFIG_DIR.lock().clone().unwrap_or_else(|| "config".into());
    let stamp = Stamp::of(dir.join(name));
    let text = read_inside(&dir, Path::new(name)).map_err(|error| fault(error.to_string()))?;
    let lines = text.trim_start_matches('\u{FEFF}').split(['\n', '\r']).map(str::trim);
    Ok((lines.filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect(), stamp))
}

fn read_inside(dir: &Path, name: &Path) -> io::Result<String> {
    let outside = || io::Error::other("it is outside the config directory (path.conf)");
    // Checked before the disk is asked, so that the answer does not tell which files exist elsewhere.
    let relative = name.strip_prefix(std::path::absolute(dir)?).unwrap_or(name);
    if !relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let path = dir.join(relative).canonicalize()?;
    if !path.starts_with(dir.canonicalize()?) {
        return Err(outside());
    }
    let about = fs::metadata(&path)?;
    if !about.is_file() || about.len() > MAX_BYTES {
        return Err(io::Error::other(format!("it is not a file of at most {} MB", MAX_BYTES >> 20)));
    }
    io::read_to_string(File::open(path)?.take(MAX_BYTES))
}
