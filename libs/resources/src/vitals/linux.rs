//! Reading `/proc`.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use procfs::process::Stat;
use procfs::{Current, CurrentSI, KernelStats, LoadAverage, Meminfo, ProcResult, Uptime};
use rustix::process::{Resource, getrlimit};

use super::{Machine, Process, Space, ThreadTime};

/// The kernel counts in ticks, of which a shorter time has too few.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

/// Processor time since boot.
#[derive(Clone, Copy, Default)]
struct Ticks {
    all: u64,
    busy: u64,
    ours: u64,
}

/// The shares of the machine and of this process since the last reading. The first is since boot.
fn cpu_percents(now: Ticks) -> [u64; 2] {
    static LAST: Mutex<Option<(Instant, Ticks, [u64; 2])>> = Mutex::new(None);
    let mut last = LAST.lock();
    let before = match *last {
        Some((at, _, percents)) if at.elapsed() < LEAST_INTERVAL => return percents,
        Some((_, before, _)) => before,
        None => Ticks::default(),
    };
    let all = now.all.saturating_sub(before.all).max(1);
    let share = |now: u64, before: u64| (now.saturating_sub(before) * 100 / all).min(100);
    last.insert((Instant::now(), now, [share(now.busy, before.busy), share(now.ours, before.ours)])).2
}

fn duration(ticks: u64) -> Duration {
    Duration::from_millis(ticks * 1000 / procfs::ticks_per_second())
}

fn cpu_ticks(stat: &Stat) -> u64 {
    stat.utime + stat.stime
}

pub(super) fn measure() -> ProcResult<(Machine, Process)> {
    let myself = procfs::process::Process::myself()?;
    let (stat, cpu) = (myself.stat()?, KernelStats::current()?.total);
    let (memory, load) = (Meminfo::current()?, LoadAverage::current()?);
    let busy = cpu.user + cpu.nice + cpu.system + [cpu.irq, cpu.softirq, cpu.steal].into_iter().flatten().sum::<u64>();
    let all = busy + cpu.idle + cpu.iowait.unwrap_or(0);
    let [machine_percent, process_percent] = cpu_percents(Ticks { all, busy, ours: cpu_ticks(&stat) });
    let machine = Machine {
        cpu_percent: machine_percent,
        load: [load.one, load.five, load.fifteen].map(|load| (f64::from(load) * 100.0).round() / 100.0),
        memory: Space { total: memory.mem_total, free: memory.mem_free },
        swap: Space { total: memory.swap_total, free: memory.swap_free },
    };
    let process = Process {
        uptime: Uptime::current()?.uptime_duration().saturating_sub(duration(stat.starttime)),
        cpu_time: duration(cpu_ticks(&stat)),
        cpu_percent: process_percent,
        threads: stat.num_threads.unsigned_abs(),
        virtual_bytes: stat.vsize,
        resident_bytes: stat.rss * procfs::page_size(),
        open_files: myself.fd_count()? as u64,
        max_open_files: getrlimit(Resource::Nofile).current,
    };
    Ok((machine, process))
}

/// A thread that ends meanwhile is left out.
pub(super) fn threads() -> ProcResult<Vec<ThreadTime>> {
    let stats = procfs::process::Process::myself()?.tasks()?.filter_map(|thread| thread.ok()?.stat().ok());
    Ok(stats.map(|stat| ThreadTime { id: stat.pid, cpu_time: duration(cpu_ticks(&stat)), name: stat.comm }).collect())
}
