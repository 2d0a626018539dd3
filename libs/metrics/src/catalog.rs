//! Every metric. Its name is its constant's in lower case, after `shoal_`, and stays the same from release to release.
//!
//! No label may grow with the data: none names an index or a shard.

use crate::{Description, Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Kind, Metric};

macro_rules! catalog {
    ($($roles:literal { $($name:ident: $kind:ident[$($label:ident),*] = $help:literal;)* })*) => {
        $($(pub const $name: Metric<$kind> = Metric {
            description: Description {
                constant: stringify!($name),
                labels: &[$(stringify!($label)),*],
                help: $help,
                roles: $roles,
            },
            make: $kind::make,
        };)*)*

        /// Each with the name of its kind.
        pub const ALL: &[(Description, &str)] = &[$($(($name.description, $kind::NAME),)*)*];
    };
}

catalog! {
    "Every node" {
        HAS_MASTER: IntGauge[] = "Whether this node is in touch with a master.";
        CLUSTER_STATE_VERSION: IntGauge[] = "The version of this node's cluster state.";
        NODES: IntGauge[] = "Nodes in the cluster.";
        SHARDS: IntGaugeVec[state] = "Shard copies in the cluster.";
        SHARDS_WITHOUT_PRIMARY: IntGauge[] = "Shards that make the cluster red.";
        POOL_QUEUED_JOBS: IntGaugeVec[pool] = "Jobs that wait for a thread.";
        REJECTIONS_TOTAL: IntCounterVec[by] = "Work refused by a full pool, by `memory` or by `indexing_pressure`.";
    }
    "Masters" {
        MASTER_ELECTED: IntGauge[] = "Whether this node is the elected master.";
        MASTER_TASKS_TOTAL: IntCounter[] = "Tasks that this master has planned.";
        METADATA_COMMIT_SECONDS: Histogram[] = "Storing one diff in the metastore.";
        METADATA_COMMIT_FAILURES_TOTAL: IntCounter[] = "Diffs that the metastore did not confirm.";
        COLD_DELETED_OBJECTS_TOTAL: IntCounter[] = "Objects that this master has deleted as unused.";
    }
    "Coordinators" {
        HTTP_CONNECTIONS: IntGauge[] = "Open HTTP connections.";
        HTTP_REQUEST_SECONDS: HistogramVec[route] =
            "From a request's last byte to its answer, by its route's first method and path.";
        HTTP_RESPONSES_TOTAL: IntCounterVec[status] = "HTTP responses sent, from `2xx` to `5xx`.";
        HTTP_RECEIVED_BYTES_TOTAL: IntCounter[] = "Request body bytes, as they were sent.";
        HTTP_SENT_BYTES_TOTAL: IntCounter[] = "Response body bytes, as they were sent.";
        DOCUMENT_WRITES_TOTAL: IntCounterVec[outcome] = "Index, update and delete operations, `done` or `failed`.";
        RIVERS: IntGaugeVec[state] = "Rivers that this coordinator drives, `running` or `backing_off`.";
        RIVER_WRITES_TOTAL: IntCounterVec[outcome] =
            "Rows, lines and changes that rivers have `written`, `superseded` or `rejected`.";
        RIVER_FAILURES_TOTAL: IntCounter[] = "Failures after which a river has backed off.";
        RIVER_LAG_MILLISECONDS: IntGauge[] = "The time since the river that is furthest behind was in step.";
    }
    "Coordinators and data nodes" {
        MEMORY_BUDGET_BYTES: IntGauge[] = "The memory that requests and buffers may hold.";
        MEMORY_RESERVED_BYTES: IntGauge[] = "The part of the memory budget that is in use.";
    }
    "Data nodes" {
        LOCAL_SHARDS: IntGauge[] = "Shard copies that are open on this node.";
        INDEXED_DOCUMENTS_TOTAL: IntCounterVec[copy] =
            "Documents that this node has indexed, as `primary` or `replica`.";
        REPLICATION_WAIT_SECONDS: Histogram[] = "From logging a write to its sync on every in-sync copy.";
        REPLICATION_LAG_OPERATIONS: IntGauge[] = "Logged here, and not known to be on every in-sync copy.";
        TRANSLOG_BYTES: IntGauge[] = "The size of the translogs.";
        TRANSLOG_SYNC_SECONDS: Histogram[] = "One sync of a translog, for a group of writes.";
        WRITE_BUFFER_BYTES: IntGauge[] = "Memory held by writes that are in no segment yet.";
        REFRESH_SECONDS: Histogram[] = "A refresh of one shard.";
        FLUSH_SECONDS: Histogram[] = "A flush of one or more shards.";
        MERGE_SECONDS: Histogram[] = "A merge.";
        MERGED_BYTES_TOTAL: IntCounter[] = "Bytes of segments that have been merged.";
        SHARD_QUERY_SECONDS: Histogram[] = "The query phase on one shard.";
        SHARD_FETCH_SECONDS: Histogram[] = "The fetch phase on one shard.";
        RECOVERIES_TOTAL: IntCounterVec[outcome] =
            "Recoveries of replicas onto this node that have reached their last stage, or failed.";
        RECOVERED_BYTES_TOTAL: IntCounter[] = "Bytes of segments that recoveries have copied here.";
        CACHE_BYTES: IntGaugeVec[cache] = "Memory held by the `request` or `filter` cache.";
        CACHE_LOOKUPS_TOTAL: IntCounterVec[cache, outcome] = "Lookups in a cache, each a `hit` or a `miss`.";
        VOLUME_BYTES: IntGaugeVec[space] = "The `total` and `free` space of this node's working volumes together.";
        COLD_UPLOADS_TOTAL: IntCounterVec[outcome] = "Uploads of segments to the cold tier, `done` or `failed`.";
        COLD_UPLOADED_BYTES_TOTAL: IntCounter[] = "Bytes of segments that have gone to the cold tier.";
        COLD_CACHE_LOOKUPS_TOTAL: IntCounterVec[outcome] =
            "Reads of one cold segment by one request. A `hit` waited for no bucket.";
        COLD_CACHE_BYTES: IntGauge[] = "Disk space that the cache of cold segments takes.";
        COLD_CACHE_EVICTED_BYTES_TOTAL: IntCounter[] = "Bytes that the cache has dropped to make room.";
    }
    "Nodes that use a bucket" {
        BUCKET_REQUESTS_TOTAL: IntCounterVec[operation] = "Requests to buckets. Each retry is one more.";
        BUCKET_FAILURES_TOTAL: IntCounterVec[operation] = "Requests to buckets that failed or stalled.";
        BUCKET_REQUEST_SECONDS: HistogramVec[operation] = "How long a request to a bucket took.";
        BUCKET_BYTES_TOTAL: IntCounterVec[direction] = "Bytes that are `read` from buckets and `written` to them.";
    }
    "The operator" {
        OPERATOR_LEADER: IntGauge[] = "Whether this replica holds the lease.";
        OPERATOR_RESOURCES: IntGaugeVec[kind, ready] = "Custom resources, by their readiness.";
        OPERATOR_RECONCILES_TOTAL: IntCounterVec[kind, outcome] = "Reconciles.";
        OPERATOR_RECONCILE_SECONDS: HistogramVec[kind] = "The time of a reconcile.";
        OPERATOR_STEPS_TOTAL: IntCounterVec[step] = "Changes made to clusters.";
    }
}
