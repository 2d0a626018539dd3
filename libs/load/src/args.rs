//! The command line.

use std::path::PathBuf;

use clap::ValueEnum;
use encoding_rs::Encoding;

#[derive(Clone, Debug, clap::Args)]
pub struct LoadArgs {
    /// JSON Lines, bulk NDJSON, a JSON array or CSV, gzipped or not; - is standard input
    #[arg(value_name = "FILE", default_value = "-")]
    pub(crate) files: Vec<PathBuf>,

    /// The index to load into; it is created if need be
    #[arg(long, env = "SHOAL_INDEX", value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) index: String,

    #[command(flatten)]
    pub(crate) server: Connection,

    /// What the files hold [default: told from each file]
    #[arg(long, env = "SHOAL_FORMAT")]
    pub(crate) format: Option<Format>,

    /// The encoding of files with no byte-order mark, such as windows-1252 [default: utf-8]
    #[arg(long, env = "SHOAL_ENCODING", value_name = "NAME", value_parser = encoding)]
    pub(crate) encoding: Option<&'static Encoding>,

    /// How long to keep retrying while the server answers 429 and takes nothing
    #[arg(long, env = "SHOAL_RETRY_FOR", value_name = "SECONDS", default_value_t = 120)]
    pub(crate) retry_for: u64,

    /// The character between cells, or "tab" [default: told from each file]
    #[arg(long, env = "SHOAL_DELIMITER", value_name = "CHAR", value_parser = delimiter, help_heading = "CSV")]
    pub(crate) delimiter: Option<u8>,

    /// The line that names the columns [default: the first that is not a title]
    #[arg(long, env = "SHOAL_HEADER_LINE", value_name = "N", help_heading = "CSV")]
    pub(crate) header_line: Option<u64>,

    /// How to read 1.234 and 1,234 [default: told from each column]
    #[arg(long, env = "SHOAL_DECIMAL_MARK", value_name = "MARK", help_heading = "CSV")]
    pub(crate) decimal_mark: Option<DecimalMark>,

    /// How to read 01/02/2024 [default: told from each column]
    #[arg(long, env = "SHOAL_DATE_ORDER", value_name = "ORDER", help_heading = "CSV")]
    pub(crate) date_order: Option<DateOrder>,
}

#[derive(Clone, Debug, clap::Args)]
pub struct TailArgs {
    /// An index, an alias, a data stream or a pattern
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(crate) index: String,

    /// Show only the documents that match: a query string, or a query in JSON
    #[arg(long, env = "SHOAL_QUERY", value_name = "Q")]
    pub(crate) query: Option<String>,

    /// Begin with the documents that are there, and not with the next change
    #[arg(long, env = "SHOAL_FROM_BEGINNING")]
    pub(crate) from_beginning: bool,

    #[command(flatten)]
    pub(crate) server: Connection,
}

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Connection {
    /// The server, as http[s]://[USER:PASSWORD@]HOST:PORT
    #[arg(long, env = "SHOAL_URL", hide_env_values = true, default_value = "http://127.0.0.1:9200")]
    pub(crate) url: String,

    /// An API key's token, in place of a user and a password
    #[arg(long, env = "SHOAL_API_KEY", hide_env_values = true, value_name = "TOKEN")]
    pub(crate) api_key: Option<String>,

    /// The PEM certificates to trust, in place of the system's
    #[arg(long, env = "SHOAL_CA", value_name = "FILE")]
    pub(crate) ca: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    /// One document on each line
    Jsonl,
    /// The body of a _bulk request
    Bulk,
    /// An array of documents, or documents that span lines
    Json,
    /// A header and rows
    Csv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum DecimalMark {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum DateOrder {
    Dmy,
    Mdy,
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or("not a known encoding, such as windows-1252 or utf-16le")
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("expected one ASCII character other than a quote, or \"tab\""),
    }
}
