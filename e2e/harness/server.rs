//! A `shoal` process on a port and a data directory of its own.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::process::{Pid, Signal};
use tempfile::TempDir;

use super::{Client, NO_WATERMARKS, Process, files_under, shoal};

fn serve(data: &Path, settings: &[&str]) -> Process {
    let settings = [NO_WATERMARKS, "http.port=0"].iter().chain(settings).flat_map(|setting| ["-E", setting]);
    Process::spawn("shoal", shoal().args(settings).arg("--data").arg(data))
}

/// A running server. Requests go to it through [`Deref`].
pub struct Server {
    process: Process,
    client: Client,
    data: TempDir,
}

impl Server {
    pub fn start() -> Self {
        Self::start_in(tempfile::tempdir().unwrap())
    }

    pub fn start_with(settings: &[&str]) -> Self {
        Stopped { data: tempfile::tempdir().unwrap() }.start_with(settings)
    }

    pub fn start_in(data: TempDir) -> Self {
        Stopped { data }.start()
    }

    pub fn pid(&self) -> Pid {
        self.process.pid()
    }

    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// `kill -9`.
    pub fn kill(self) -> Stopped {
        drop(self.process);
        Stopped { data: self.data }
    }

    /// Sends SIGTERM, and checks that the server exits with 0.
    pub fn stop(self) -> Stopped {
        self.process.stop();
        Stopped { data: self.data }
    }

    /// What a second server on the same directory says as it refuses to start.
    pub fn refusal_of_a_second(&self) -> String {
        refusal(self.data.path())
    }

    pub fn dir(&self) -> &Path {
        self.data.path()
    }

    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_with(self.data.path(), extension)
    }
}

impl Deref for Server {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// A data directory that no server has open.
pub struct Stopped {
    data: TempDir,
}

impl Stopped {
    pub fn start(self) -> Server {
        self.start_with(&[])
    }

    pub fn start_with(self, settings: &[&str]) -> Server {
        let process = serve(self.data.path(), settings);
        Server { client: Client::new(process.url()), process, data: self.data }
    }

    /// Starts a server, and kills it after `delay`, whether or not it has finished recovering.
    pub fn start_and_kill(&self, delay: Duration) {
        let _process = serve(self.data.path(), &[]);
        thread::sleep(delay);
    }

    /// What a server says as it refuses to start here.
    pub fn refusal(&self) -> String {
        refusal(self.data.path())
    }

    pub fn dir(&self) -> &Path {
        self.data.path()
    }

    pub fn files(&self, extension: &str) -> Vec<PathBuf> {
        files_with(self.dir(), extension)
    }
}

fn refusal(data: &Path) -> String {
    serve(data, &[]).refusal()
}

fn files_with(dir: &Path, extension: &str) -> Vec<PathBuf> {
    files_under(dir).into_iter().filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}
