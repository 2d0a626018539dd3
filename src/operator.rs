//! The operator's process, and the commands that go with it.

use serde_json::Value;
use shoal_model::{Error, ErrorKind, Result};
use shoal_operator::InPod;
use tracing::level_filters::LevelFilter;

use crate::cli::OperatorArgs;
use crate::process::{self, LogFormat};
use crate::{roles, settings};

pub async fn run(args: OperatorArgs) -> Result<()> {
    process::log_to_stderr(args.log_level, LogFormat::Json);
    let stop = process::stop_signal()?;
    let (listener, address) = process::listen((&args.http.ip().to_string(), args.http.port()), "--http").await?;
    // A stand-by is ready too, or a rollout would wait for it to lead.
    tokio::spawn(shoal_probes::serve(listener, || Ok(())));
    roles::announce("http", address, "the operator's probes and metrics");
    shoal_operator::run(args.operator, settings::host_name(), stop).await.map_err(failed)
}

pub async fn in_pod(command: InPod) -> Result<()> {
    process::log_to_stderr(LevelFilter::INFO, LogFormat::Json);
    // As a container's first process, this would otherwise ignore SIGTERM.
    let stop = process::stop_signal()?;
    tokio::select! {
        outcome = command.run() => outcome.map_err(failed),
        () = stop => Err(failed("stopped by a signal")),
    }
}

pub fn crds() -> Result<String> {
    shoal_operator::crds().map_err(failed)
}

pub fn crds_as_json() -> Result<Vec<Value>> {
    shoal_operator::definitions().iter().map(|it| serde_json::to_value(it).map_err(failed)).collect()
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::IllegalState, format!("{error:#}"))
}
