//! What a server asks of the operating system: threads, sockets, signals, open files, and a place for its log.

use std::io;
use std::net::SocketAddr;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use shoal_coordinator::AUDIT_LOG;
use shoal_data::SLOW_LOG;
use shoal_model::{Error, ErrorKind, Result};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Connections that may wait to be accepted; the system may allow fewer.
const BACKLOG: u32 = 4096;

pub fn block_on(work: impl Future<Output = Result<()>>) -> Result<()> {
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.thread_name("shoal").thread_stack_size(shoal_resources::STACK_BYTES).enable_all().build()?.block_on(work)
}

/// `flag` is what sets this address.
pub async fn listen((host, port): (&str, u16), flag: &str) -> Result<(TcpListener, SocketAddr)> {
    let bind = async {
        // `localhost` has an address of each kind, and every client can reach the IPv4 one.
        let address = lookup_host((host, port)).await?.min_by_key(|address| address.is_ipv6());
        let address = address.ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    let listener = bind.await.map_err(|error: io::Error| {
        let why = match error.kind() {
            io::ErrorKind::AddrInUse => format!("the address is already in use. Choose another with {flag}"),
            _ => error.to_string(),
        };
        Error::new(ErrorKind::Io, format!("cannot listen on {host}:{port}: {why}"))
    })?;
    let address = listener.local_addr()?;
    Ok((listener, address))
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn log_to_stderr(level: LevelFilter, format: LogFormat) {
    // The complaint about a log that cannot be written, as on a full disk, would itself panic.
    let logger = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let logger = match format {
        LogFormat::Text => logger.with_target(false).boxed(),
        LogFormat::Json => logger.json().flatten_event(true).boxed(),
    };
    // Below warnings, the libraries that carry gRPC would drown Shoal's own lines.
    let targets = Targets::new().with_target("shoal", level).with_default(level.min(LevelFilter::WARN));
    tracing_subscriber::registry()
        .with(logger)
        .with(targets.with_targets([SLOW_LOG, AUDIT_LOG].map(|it| (it, LevelFilter::TRACE))))
        .init();
}

/// Left to itself, mimalloc keeps what one huge request has freed while the next takes as much again, until the kernel
/// kills the process. Returning small blocks at once too would cost a tenth of the ingest rate.
#[expect(unsafe_code, reason = "mimalloc's options have no safe interface")]
pub fn return_freed_memory() {
    use mimalloc::sys::{mi_option_arena_purge_immediate_size, mi_option_set_default};
    const LARGE_KIB: std::ffi::c_long = 1024;
    // SAFETY: the call stores one integer, and is made before any other thread starts.
    unsafe { mi_option_set_default(mi_option_arena_purge_immediate_size, LARGE_KIB) }
}

/// The soft limit is often 1,024, which a few hundred clients and shards use up.
pub fn raise_open_files_limit() {
    /// macOS reports no hard limit, and refuses more than this.
    const WHEN_UNLIMITED: u64 = 10_240;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(WHEN_UNLIMITED);
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!("cannot raise the limit on open files to {wanted}: {error}");
    }
}

/// Takes over the signals at once. The future completes when SIGTERM or SIGINT has come, however early.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    // Handled, the signal for a file that is too large leaves the write to fail like one to a full disk.
    drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
