//! A process of the test's own.

use std::io::{self, BufRead, BufReader};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use rustix::process::{Pid, Signal, kill_process};

use super::{PATIENCE, eventually};

/// The binary, untouched by any `SHOAL_*` variable of whoever runs the tests.
pub fn shoal() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_shoal"));
    command.env_clear().stdin(Stdio::null());
    command
}

/// Killed when dropped. A test that fails shows what it printed.
pub struct Process {
    child: Child,
    output: Mutex<Receiver<String>>,
}

impl Process {
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        let (reader, writer) = io::pipe().unwrap();
        let child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        // The command would otherwise hold the pipe open.
        command.stdout(Stdio::null()).stderr(Stdio::null());
        let ((sender, output), name) = (mpsc::channel(), name.to_owned());
        thread::spawn(move || {
            for line in BufReader::new(reader).lines().map_while(Result::ok) {
                println!("{name}: {line}");
                drop(sender.send(line));
            }
        });
        Self { child, output: Mutex::new(output) }
    }

    /// Waits for the first line that `pick` takes.
    pub fn said<T>(&self, pick: impl FnMut(String) -> Option<T>) -> Option<T> {
        std::iter::from_fn(|| self.output.lock().unwrap().recv_timeout(PATIENCE).ok()).find_map(pick)
    }

    pub fn url(&self) -> String {
        let url = self.said(|line| Some(line.split_once("is serving on ")?.1.split(' ').next()?.to_owned()));
        url.expect("the server says that it is ready")
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    /// Sends SIGTERM, and checks that the process exits with 0.
    pub fn stop(mut self) {
        self.signal(Signal::TERM);
        assert_eq!(self.exit_status().code(), Some(0));
    }

    /// `kill -9`, after checking that it has neither panicked nor ended by itself.
    pub fn kill(mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None);
        let panic = self.output.lock().unwrap().try_iter().find(|line| line.contains("panicked"));
        assert_eq!(panic, None);
    }

    /// What the process says as it fails.
    pub fn refusal(mut self) -> String {
        let status = self.exit_status();
        let said = self.output.lock().unwrap().iter().collect::<Vec<_>>().join("\n");
        assert!(status.code().is_some_and(|code| code != 0) && !said.contains("panicked"), "{status}: {said}");
        said
    }

    pub fn exit_status(&mut self) -> ExitStatus {
        eventually("the process exits", || self.child.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
