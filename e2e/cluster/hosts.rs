//! Where a process runs: on loopback, or in a network namespace that can be cut off from others.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, Once};

use crate::harness::Process;

const INSIDE: &str = "SHOAL_TEST_IN_NAMESPACE";

/// The path of a program such as `etcd`, which is fetched if it is missing.
pub fn program(name: &str) -> String {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    run(Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/find-program")).arg(name))
}

fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn is_in_namespace() -> bool {
    std::env::var_os(INSIDE).is_some()
}

/// Runs the calling test again in user and network namespaces of its own, where it is root and reaches nothing else.
#[cfg(target_os = "linux")]
pub fn in_namespace(test: impl FnOnce()) {
    if is_in_namespace() {
        return test();
    }
    // There is no network in there to fetch them over.
    drop((program("etcd"), program("nft")));
    let name = std::thread::current().name().unwrap().to_owned();
    let mut again = Command::new("unshare");
    again.args(["--user", "--map-root-user", "--net"]).arg(std::env::current_exe().unwrap());
    let output = again.args(["--exact", &name, "--nocapture"]).env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    println!("{said}{}", String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && said.contains(" 1 passed"), "it failed, or user namespaces are not allowed");
}

pub struct Host {
    pub ip: String,
    /// Keeps the namespace in being.
    holder: Option<Process>,
}

impl Host {
    pub fn new() -> Self {
        static BRIDGE: Once = Once::new();
        static COUNT: AtomicU32 = AtomicU32::new(2);
        if !is_in_namespace() {
            return Self { ip: "127.0.0.1".into(), holder: None };
        }
        let ip = |mut command: Command, line: &str| run(command.args(line.split(' ')));
        let hub = || Command::new("ip");
        BRIDGE.call_once(|| {
            for line in ["link add name hub up type bridge", "address add 10.77.0.1/24 dev hub"] {
                ip(hub(), line);
            }
            // Otherwise it would change with each host that is added.
            ip(hub(), "link set dev hub address 02:00:00:00:00:01");
        });
        let mut hold = Command::new("unshare");
        let holder =
            Process::spawn("host", hold.args(["--net", "sh", "-c", "echo made; exec cat"]).stdin(Stdio::piped()));
        assert_eq!(holder.said(Some).as_deref(), Some("made"));
        let (number, pid) = (COUNT.fetch_add(1, Ordering::Relaxed), holder.pid().as_raw_pid());
        ip(hub(), &format!("link add name to{number} up master hub type veth peer name wire netns {pid}"));
        let host = Self { ip: format!("10.77.0.{number}"), holder: Some(holder) };
        for line in [&format!("address add {}/24 dev wire", host.ip), "link set dev wire up", "link set dev lo up"] {
            ip(host.command("ip"), line);
        }
        host
    }

    /// With no variable of whoever runs the tests, but `PATH`.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(if self.holder.is_some() { "nsenter".as_ref() } else { program.as_ref() });
        if let Some(holder) = &self.holder {
            command.args(["--net", "--target", &holder.pid().as_raw_pid().to_string()]).arg(program);
        }
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default()).stdin(Stdio::null());
        command
    }

    /// Below the ports that the system hands out, so that nothing takes it while its process restarts.
    pub fn address(&self) -> String {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let ports = std::iter::repeat_with(|| {
            20_000 + (std::process::id() * 300 + COUNT.fetch_add(1, Ordering::Relaxed)) % 12_000
        });
        let mut addresses = ports.map(|port| format!("{}:{port}", self.ip));
        addresses.find(|address| self.holder.is_some() || TcpListener::bind(address).is_ok()).unwrap()
    }

    /// Drops every packet to or from these addresses, and no others.
    #[cfg(target_os = "linux")]
    pub fn cut_off_from(&self, ips: &[String]) {
        assert!(self.holder.is_some(), "rules belong only in a namespace that the test has made");
        let mut rules = "add table ip cut; delete table ip cut; add table ip cut".to_owned();
        for (hook, field) in [("input", "saddr"), ("output", "daddr")] {
            rules += &format!("; add chain ip cut {hook} {{ type filter hook {hook} priority 0; }}");
            rules.extend(ips.iter().map(|ip| format!("; add rule ip cut {hook} ip {field} {ip} drop")));
        }
        run(self.command(program("nft")).arg(rules));
    }
}
