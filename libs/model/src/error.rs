//! The one error type, and the one place that gives each kind its HTTP status and OpenSearch name.

use std::{fmt, io};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::IndexMeta;

pub type Result<T, E = Error> = std::result::Result<T, E>;

macro_rules! kinds {
    ($($kind:ident => $status:literal $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum ErrorKind {
            $($kind,)*
            /// From a node of a later release.
            #[serde(other)]
            Unknown,
        }

        impl ErrorKind {
            pub fn status(self) -> u16 {
                match self { $(Self::$kind => $status,)* Self::Unknown => 500 }
            }

            /// The `type` of an error body.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => $name,)* Self::Unknown => "exception" }
            }
        }
    };
}

kinds! {
    ActionRequestValidation => 400 "action_request_validation_exception",
    AggregationExecution => 500 "aggregation_execution_exception",
    AggregationInitialization => 500 "aggregation_initialization_exception",
    AliasesNotFound => 404 "aliases_not_found_exception",
    ArrayIndexOutOfBounds => 500 "array_index_out_of_bounds_exception",
    CircuitBreaking => 429 "circuit_breaking_exception",
    ClusterBlock => 403 "cluster_block_exception",
    ConcurrentSnapshotExecution => 503 "concurrent_snapshot_execution_exception",
    ContentTypeHeader => 400 "content_type_header_exception",
    Corrupt => 500 "corrupt_index_exception",
    CursorExpired => 410 "cursor_expired_exception",
    DateTimeParse => 400 "date_time_parse_exception",
    DiskFull => 429 "cluster_block_exception",
    DocumentMissing => 404 "document_missing_exception",
    DocumentSourceMissing => 400 "document_source_missing_exception",
    FailProcessor => 500 "fail_processor_exception",
    FormatTooNew => 500 "index_format_too_new_exception",
    IllegalArgument => 400 "illegal_argument_exception",
    IllegalState => 500 "illegal_state_exception",
    IndexClosed => 400 "index_closed_exception",
    IndexNotFound => 404 "index_not_found_exception",
    IndexTemplateMissing => 404 "index_template_missing_exception",
    IngestProcessor => 500 "ingest_processor_exception",
    InputCoercion => 400 "input_coercion_exception",
    InvalidAliasName => 400 "invalid_alias_name_exception",
    InvalidIndexName => 400 "invalid_index_name_exception",
    InvalidIndexTemplate => 400 "invalid_index_template_exception",
    InvalidSnapshotName => 400 "invalid_snapshot_name_exception",
    Io => 500 "i_o_exception",
    JsonEof => 400 "json_e_o_f_exception",
    JsonParse => 400 "json_parse_exception",
    Mapper => 500 "mapper_exception",
    MapperParsing => 400 "mapper_parsing_exception",
    MaxBytesLengthExceeded => 400 "max_bytes_length_exceeded_exception",
    NodeNotConnected => 503 "node_not_connected_exception",
    NoMaster => 503 "cluster_manager_not_discovered_exception",
    NoShardAvailable => 503 "no_shard_available_action_exception",
    NotPrimary => 503 "retry_on_primary_exception",
    NotXContent => 400 "not_x_content_exception",
    NumberFormat => 400 "number_format_exception",
    OutcomeUnknown => 503 "outcome_unknown_exception",
    Parse => 400 "parse_exception",
    Parsing => 400 "parsing_exception",
    QueryShard => 400 "query_shard_exception",
    Rejected => 429 "rejected_execution_exception",
    Repository => 500 "repository_exception",
    RepositoryMissing => 404 "repository_missing_exception",
    RepositoryVerification => 500 "repository_verification_exception",
    ResourceAlreadyExists => 400 "resource_already_exists_exception",
    ResourceNotFound => 404 "resource_not_found_exception",
    RoutingMissing => 400 "routing_missing_exception",
    Script => 400 "script_exception",
    Search => 500 "search_exception",
    SearchContextMissing => 404 "search_context_missing_exception",
    SearchPhaseExecution => 503 "search_phase_execution_exception",
    Security => 403 "security_exception",
    Settings => 400 "settings_exception",
    ShardNotFound => 404 "shard_not_found_exception",
    Snapshot => 500 "snapshot_exception",
    SnapshotInProgress => 400 "snapshot_in_progress_exception",
    SnapshotMissing => 404 "snapshot_missing_exception",
    SnapshotRestore => 500 "snapshot_restore_exception",
    Status => 500 "status_exception",
    StrictDynamicMapping => 400 "strict_dynamic_mapping_exception",
    Superseded => 503 "unavailable_shards_exception",
    TaskCancelled => 400 "task_cancelled_exception",
    TaskTimeout => 500 "timeout_exception",
    Timeout => 503 "process_cluster_event_timeout_exception",
    TooManyBuckets => 503 "too_many_buckets_exception",
    TooManyClauses => 400 "too_many_clauses",
    UnavailableShards => 503 "unavailable_shards_exception",
    Validation => 400 "validation_exception",
    VersionConflict => 409 "version_conflict_engine_exception",
    XContentParse => 400 "x_content_parse_exception",
}

/// One pointer wide, so that a `Result` costs little on the paths that succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error(Box<Inner>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Inner {
    kind: ErrorKind,
    status: u16,
    reason: String,
    details: Map<String, Value>,
    cause: Option<Error>,
}

impl Error {
    #[cold]
    pub fn new(kind: ErrorKind, reason: impl Into<String>) -> Self {
        Self(Box::new(Inner { kind, status: kind.status(), reason: reason.into(), details: Map::new(), cause: None }))
    }

    pub fn illegal_argument(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::IllegalArgument, reason)
    }

    pub fn parsing(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::Parsing, reason)
    }

    pub fn corrupt(reason: impl Into<String>) -> Self {
        Self::new(ErrorKind::Corrupt, reason)
    }

    /// Refuses, by name, something that OpenSearch has and Shoal lacks.
    pub fn unsupported(what: impl fmt::Display) -> Self {
        Self::illegal_argument(format!("{what} is not supported by Shoal"))
    }

    /// Refuses stored bytes that a later release wrote.
    pub fn format_too_new(what: impl fmt::Display, found: u32, newest: u32) -> Self {
        let reason = format!("{what} has format version {found}, but this release reads only up to version {newest}");
        Self::new(ErrorKind::FormatTooNew, reason)
    }

    /// Lists what is wrong with a request.
    pub fn validation<T: fmt::Display>(faults: impl IntoIterator<Item = T>) -> Self {
        let faults: String = faults.into_iter().zip(1..).map(|(fault, number)| format!("{number}: {fault};")).collect();
        Self::new(ErrorKind::ActionRequestValidation, format!("Validation Failed: {faults}"))
    }

    pub fn index_not_found(name: &str) -> Self {
        Self::new(ErrorKind::IndexNotFound, format!("no such index [{name}]"))
            .with("index", name)
            .with("resource.id", name)
            .with("resource.type", "index_or_alias")
            .with("index_uuid", "_na_")
    }

    /// Adds a field to the error's body.
    #[must_use]
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.details.insert(key.to_owned(), value.into());
        self
    }

    #[must_use]
    pub fn in_index(self, index: &IndexMeta) -> Self {
        self.with("index", &*index.name).with("index_uuid", index.id.to_string())
    }

    #[must_use]
    pub fn in_shard(self, index: &IndexMeta, shard: u32) -> Self {
        self.in_index(index).with("shard", shard.to_string())
    }

    #[must_use]
    pub fn caused_by(mut self, cause: Error) -> Self {
        self.0.cause = Some(cause);
        self
    }

    /// For errors that take their status from what they wrap.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.0.status = status;
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn status(&self) -> u16 {
        self.0.status
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }

    pub fn details(&self) -> &Map<String, Value> {
        &self.0.details
    }

    pub fn cause(&self) -> Option<&Error> {
        self.0.cause.as_ref()
    }

    /// `{"type", "reason", details.., "caused_by"}`, as in a bulk item or a shard failure.
    pub fn to_json(&self) -> Value {
        let mut body = Map::new();
        body.insert("type".into(), self.0.kind.name().into());
        body.insert("reason".into(), self.0.reason.as_str().into());
        body.extend(self.0.details.clone());
        if let Some(cause) = &self.0.cause {
            body.insert("caused_by".into(), cause.to_json());
        }
        Value::Object(body)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.reason)?;
        self.0.cause.iter().try_for_each(|cause| write!(f, ": {cause}"))
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded | io::ErrorKind::FileTooLarge => {
                Self::new(ErrorKind::DiskFull, format!("the disk is full: {error}"))
            }
            _ => Self::new(ErrorKind::Io, error.to_string()),
        }
    }
}
