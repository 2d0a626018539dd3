//! The endpoints of OpenSearch that Shoal lacks. Each is refused by name, with the reason.

use shoal_model::Error;

use super::{Method, Route};

const REFUSED: &[(&str, &[&str], &str)] = &[
    (
        "voting configuration exclusions",
        &["/_cluster/voting_config_exclusions"],
        "etcd elects the master, so masters do not vote",
    ),
    (
        "decommissioning a zone",
        &[
            "/_cluster/decommission/awareness",
            "/_cluster/decommission/awareness/{attribute}/_status",
            "/_cluster/decommission/awareness/{attribute}/{value}",
        ],
        "drain its nodes with [cluster.routing.allocation.exclude.*] or [_nodes/{node_id}/shutdown]",
    ),
    (
        "weighted routing",
        &["/_cluster/routing/awareness/weights", "/_cluster/routing/awareness/{attribute}/weights"],
        "a coordinator chooses copies by their load, or by [preference]",
    ),
    (
        "dangling indices",
        &["/_dangling", "/_dangling/{index_uuid}"],
        "[shoal rebuild] recovers lost metadata from the data nodes",
    ),
    (
        "the remote store",
        &["/_remotestore/_restore", "/_remotestore/stats/{index}", "/_remotestore/stats/{index}/{shard_id}"],
        "an object store holds only snapshots and the cold tier",
    ),
    (
        "reloading secure settings",
        &["/_nodes/reload_secure_settings", "/_nodes/{node_id}/reload_secure_settings"],
        "there is no keystore",
    ),
    (
        "workload groups",
        &["/_list/wlm_stats", "/_wlm/stats", "/_wlm/workload_group", "/_wlm/workload_group/{name}"],
        "all requests share one memory budget and one set of bounded pools",
    ),
    (
        "the segments of a point in time",
        &["/_cat/pit_segments", "/_cat/pit_segments/_all"],
        "[_search/point_in_time/_all] lists the points that are open",
    ),
];

pub(crate) fn routes() -> impl Iterator<Item = Route> {
    REFUSED.iter().map(|&(name, paths, reason)| {
        let refuse =
            move |_, _| async move { Err(Error::illegal_argument(format!("Shoal does not support {name}: {reason}"))) };
        Route::new(&[Method::GET, Method::PUT, Method::POST, Method::DELETE], paths, refuse).any_params()
    })
}
