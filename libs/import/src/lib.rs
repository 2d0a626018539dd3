//! `shoal import`: copies from a running Elasticsearch or OpenSearch. It knows both servers only by their REST APIs.

mod args;
mod check;
mod client;
mod copy;
mod definition;
mod ledger;
mod prune;
mod report;
mod survey;
mod target;
mod window;

use std::process::ExitCode;

use futures_util::{StreamExt, TryStreamExt, stream};

pub use crate::args::ImportArgs;
use crate::client::Client;
use crate::report::Report;
use crate::survey::{Dataset, Survey};

/// An error is the message that ends the import.
type Result<T, E = String> = std::result::Result<T, E>;

struct Import<'a> {
    args: &'a ImportArgs,
    source: Client,
    target: Client,
    report: &'a Report,
}

/// Fails if anything is refused or rejected, or if the counts differ at the end.
pub fn run(args: ImportArgs) -> ExitCode {
    let report = Report::default();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let outcome = runtime.map_err(|error| error.to_string()).and_then(|it| it.block_on(import(&args, &report)));
    report.end_progress();
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            report.say(format_args!("error: {message}"));
            ExitCode::FAILURE
        }
    }
}

async fn import(args: &ImportArgs, report: &Report) -> Result<()> {
    let import = Import { args, source: Client::of_source(args)?, target: Client::of_target(args)?, report };
    let mut survey = import.survey().await?;
    import.check(&mut survey).await?;
    let (datasets, objects, refusals) = (survey.datasets.len(), survey.objects.len(), report.refusals());
    report.print(format_args!(
        "{datasets} indices and data streams, and {objects} templates, pipelines and scripts can be copied; \
         {refusals} things cannot"
    ));
    if refusals > 0 && !args.skip_unsupported {
        return Err("nothing was copied; --skip-unsupported goes on without what is listed above".to_owned());
    }
    if args.check { Ok(()) } else { import.carry_out(survey).await }
}

impl Import<'_> {
    async fn carry_out(&self, Survey { datasets, objects, .. }: Survey) -> Result<()> {
        // Indices come before the templates, which would add to them. A data stream needs its template.
        let (streams, indices): (Vec<_>, Vec<_>) = datasets.iter().partition(|dataset| dataset.is_stream);
        let mut shards = Vec::new();
        for index in indices {
            shards.extend(self.prepare(index).await?);
        }
        for object in &objects {
            self.put_object(object).await?;
        }
        for stream in streams {
            shards.extend(self.prepare(stream).await?);
        }
        self.report.start_progress(shards.iter().map(|shard| shard.remaining).sum());
        let copies = stream::iter(shards).map(|shard| self.copy(shard)).buffer_unordered(self.args.workers.into());
        copies.try_collect::<()>().await?;
        self.report.end_progress();

        // An alias has one write index at a time, so the index that it has left goes first.
        let writes = |dataset: &&Dataset| dataset.definition.aliases.values().any(|it| it["is_write_index"] == true);
        let mut unequal = 0;
        for dataset in datasets.iter().filter(|it| !writes(it)).chain(datasets.iter().filter(writes)) {
            unequal += usize::from(!self.conclude(dataset).await?);
        }
        self.report.print(self.report.summary());
        match (unequal, self.report.rejected()) {
            (0, 0) => Ok(()),
            (0, _) => Err("some documents were rejected".to_owned()),
            _ => Err(format!("the counts of {unequal} of {} differ; run the import again to catch up", datasets.len())),
        }
    }

    /// Returns whether both servers have as many documents.
    async fn conclude(&self, dataset: &Dataset) -> Result<bool> {
        let name = &dataset.name;
        let (theirs, mut ours) = (self.source.count(dataset).await?, self.target.count(dataset).await?);
        if self.args.prune && ours > theirs && !dataset.is_stream {
            self.prune(dataset).await?;
            ours = self.target.count(dataset).await?;
        }
        self.finish(dataset).await?;
        let verdict = if ours == theirs { "equal" } else { "DIFFERENT" };
        self.report.print(format_args!("{name}: {theirs} documents in the source, {ours} in Shoal: {verdict}"));
        Ok(ours == theirs)
    }
}
