//! The `shoal` binary: flags and wiring.

mod cli;
mod cluster;
mod data_dir;
mod lone;
mod operator;
mod process;
mod rebuild;
mod reference;
mod roles;
mod security;
mod settings;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use shoal_model::Result;
use shoal_security::Secret;

use crate::cli::{Cli, ClusterArgs, Command, DataArgs, ServerArgs};
use crate::settings::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let outcome = match Cli::parse().into_command() {
        Command::Load(args) => return shoal_load::run(args),
        Command::Tail(args) => return shoal_load::tail(args),
        Command::Import(args) => return shoal_import::run(args),
        Command::Operator(args) => process::block_on(operator::run(args)),
        Command::Crds => operator::crds().and_then(print),
        Command::Reference { page } => reference::render(page).and_then(print),
        Command::Completions { shell } => print(Cli::completions(shell)),
        Command::InPod(command) => process::block_on(operator::in_pod(command)),
        Command::Rebuild(mut args) => {
            let server = ServerArgs { settings: std::mem::take(&mut args.settings), ..ServerArgs::default() };
            let settings = start(server, DataArgs::default(), Some(ClusterArgs { etcd: args.etcd.take(), grpc: None }));
            settings.and_then(|settings| process::block_on(rebuild::run(args, settings)))
        }
        Command::Serve { server, data } => start(server, data, None).and_then(lone::run),
        Command::Data { cluster, server, data } => start(server, data, Some(cluster)).and_then(cluster::data),
        Command::Master { cluster, server } => {
            start(server, DataArgs::default(), Some(cluster)).and_then(|it| process::block_on(cluster::master(it)))
        }
        Command::Coordinator { cluster, server } => {
            start(server, DataArgs::default(), Some(cluster)).and_then(|it| process::block_on(cluster::coordinator(it)))
        }
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("shoal: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A reader such as `head` may stop early.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(text.as_ref()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => Ok(written?),
    }
}

fn start(server: ServerArgs, data: DataArgs, cluster: Option<ClusterArgs>) -> Result<Settings> {
    let inherited = std::env::var("SHOAL_SETTINGS").unwrap_or_default();
    let mut settings = Settings::load(server, data, cluster, &inherited)?;
    let password = std::env::var_os(security::PASSWORD_VARIABLE);
    settings.security.set_admin_password(password.map(|it| Secret(it.to_string_lossy().into_owned())))?;
    process::log_to_stderr(settings.log_level, settings.log_format);
    shoal_analysis::set_config_dir(settings.config_dir.clone());
    shoal_repository::set_allowed_dirs(settings.repository_dirs.clone());
    std::mem::take(&mut settings.pools).apply();
    process::raise_open_files_limit();
    process::return_freed_memory();
    Ok(settings)
}
