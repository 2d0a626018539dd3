//! A real S3 server, MinIO, on a loopback port and a directory of its own.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use rustix::process::Signal;
use shoal_bucket::{Access, Bucket};
use tempfile::TempDir;

use super::{Client, Process, eventually};

const USER: &str = "shoal-test";
const PASSWORD: &str = "shoal-test-password";

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let found =
        Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/find-program")).arg("minio").output().unwrap();
    assert!(found.status.success(), "{}", String::from_utf8_lossy(&found.stderr));
    String::from_utf8(found.stdout).unwrap().trim().to_owned()
});

/// It has one bucket, [`S3::BUCKET`], which starts empty.
pub struct S3 {
    process: Option<Process>,
    /// The API's, and the console's.
    addresses: [String; 2],
    dir: TempDir,
}

impl S3 {
    pub const BUCKET: &str = "shoal";

    pub fn start() -> Self {
        let dir = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(dir.path().join("data").join(Self::BUCKET)).unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let addresses = listeners.map(|listener| listener.local_addr().unwrap().to_string());
        let mut server = Self { process: None, addresses, dir };
        server.restart();
        server
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process.take().unwrap().kill();
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().unwrap().signal(signal);
    }

    /// On the same port, with the same objects.
    pub fn restart(&mut self) {
        let mut command = Command::new(&*PROGRAM);
        command.env_clear().stdin(Stdio::null()).env("HOME", self.dir.path());
        command.envs([("MINIO_ROOT_USER", USER), ("MINIO_ROOT_PASSWORD", PASSWORD), ("MINIO_CI_CD", "on")]);
        command.envs(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"].map(|name| (name, "off")));
        command.args(["server", "--quiet", "--address", &self.addresses[0], "--console-address", &self.addresses[1]]);
        self.process = Some(Process::spawn("minio", command.arg(self.dir.path().join("data"))));
        let client = Client::new(self.endpoint());
        let is_ready = || client.try_send("GET /minio/health/cluster", "").ok().filter(|reply| reply.status == 200);
        eventually("the S3 server is ready", is_ready);
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.addresses[0])
    }

    pub fn url(&self, prefix: &str) -> String {
        format!("s3://{}/{prefix}", Self::BUCKET)
    }

    /// The environment in which a process reaches this server.
    pub fn variables(&self) -> Vec<(String, String)> {
        let endpoint = self.endpoint();
        [("AWS_ENDPOINT_URL", &*endpoint), ("AWS_ACCESS_KEY_ID", USER), ("AWS_SECRET_ACCESS_KEY", PASSWORD)]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into()
    }

    pub fn bucket(&self, prefix: &str) -> Bucket {
        Bucket::open(&self.url(prefix), &Access::from_variables(self.variables())).unwrap()
    }
}
