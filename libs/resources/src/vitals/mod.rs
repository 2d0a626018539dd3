//! What this process and its machine use. Most of it is measured on Linux only, and is absent elsewhere.

#[cfg(target_os = "linux")]
mod linux;

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Vitals {
    pub pid: u32,
    pub processors: u64,
    pub os_name: String,
    pub os_version: String,
    pub architecture: String,
    pub machine: Option<Machine>,
    pub process: Option<Process>,
    pub budget: Option<BudgetUse>,
    pub pools: Vec<PoolUse>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// Of all processors, between the last two readings that were a second or more apart.
    pub cpu_percent: u64,
    /// Over 1, 5 and 15 minutes.
    pub load: [f64; 3],
    pub memory: Space,
    pub swap: Space,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Space {
    pub total: u64,
    pub free: u64,
}

impl Space {
    pub fn used(self) -> u64 {
        self.total.saturating_sub(self.free)
    }

    pub fn used_percent(self) -> u64 {
        (100.0 * self.used() as f64 / self.total.max(1) as f64).round() as u64
    }
}

impl std::iter::Sum for Space {
    fn sum<I: Iterator<Item = Self>>(spaces: I) -> Self {
        spaces.fold(Self::default(), |a, b| Self { total: a.total + b.total, free: a.free + b.free })
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Process {
    pub uptime: Duration,
    pub cpu_time: Duration,
    /// As [`Machine::cpu_percent`].
    pub cpu_percent: u64,
    pub threads: u64,
    pub virtual_bytes: u64,
    pub resident_bytes: u64,
    pub open_files: u64,
    pub max_open_files: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BudgetUse {
    pub limit: u64,
    pub used: u64,
    pub refusals: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolUse {
    pub name: String,
    pub size: u64,
    /// `None` if it never refuses.
    pub queue_size: Option<u64>,
    /// How many have been started. None ends before its pool does.
    pub threads: u64,
    pub active: u64,
    pub queued: u64,
    pub completed: u64,
    pub rejected: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ThreadTime {
    pub id: i32,
    pub name: String,
    pub cpu_time: Duration,
}

/// Blocks briefly.
pub fn measure() -> Vitals {
    let system = rustix::system::uname();
    #[cfg(target_os = "linux")]
    let (machine, process) = linux::measure().ok().unzip();
    #[cfg(not(target_os = "linux"))]
    let (machine, process) = (None, None);
    Vitals {
        pid: std::process::id(),
        processors: std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
        os_name: system.sysname().to_string_lossy().into_owned(),
        os_version: system.release().to_string_lossy().into_owned(),
        architecture: system.machine().to_string_lossy().into_owned(),
        machine,
        process,
        budget: crate::budget::use_of_this_process(),
        pools: crate::pool::uses(),
    }
}

/// The processor time of each thread since it started. Blocks briefly.
pub fn threads() -> Option<Vec<ThreadTime>> {
    #[cfg(target_os = "linux")]
    return linux::threads().ok();
    #[cfg(not(target_os = "linux"))]
    None
}

/// The processor time of the calling thread since it started.
pub fn time_of_this_thread() -> Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

pub fn open_files_limit() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::Nofile).current
}
