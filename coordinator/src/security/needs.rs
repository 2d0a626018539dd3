//! The privilege that each route needs. A route that is not listed here keeps the server from starting.

use hyper::Method;
use shoal_model::glob;

use self::Needs::{Cluster, Indices, Login, Nothing, Writes};
use self::actions::{ALIASES, CREATE, DELETE, GET, INDEX, SEARCH, SETTINGS, UPDATE};

/// Those that handlers ask for by themselves.
pub(crate) mod actions {
    pub const ALIASES: &str = "indices:admin/aliases";
    pub const CHANGES: &str = "indices:data/read/changes";
    pub const CREATE: &str = "indices:admin/create";
    pub const DELETE: &str = "indices:data/write/delete";
    pub const DELETE_INDEX: &str = "indices:admin/delete";
    pub const GET: &str = "indices:data/read/get";
    pub const GET_INDEX: &str = "indices:admin/get";
    pub const INDEX: &str = "indices:data/write/index";
    pub const REBUILD: &str = "indices:admin/mapping/rebuild";
    pub const PUT_RIVER: &str = "cluster:admin/river/put";
    pub const SEARCH: &str = "indices:data/read/search";
    pub const SETTINGS: &str = "cluster:admin/settings/update";
    pub const TERM_VECTORS: &str = "indices:data/read/tv";
    pub const UPDATE: &str = "indices:data/write/update";

    pub const ON_DOCUMENTS: [&str; 7] = [SEARCH, GET, CHANGES, TERM_VECTORS, INDEX, UPDATE, DELETE];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    /// Any user may, with what is the user's own. This privilege extends that to everybody's.
    Login(&'static str),
    Cluster(&'static str),
    /// On each index that the request reaches.
    Indices(&'static str),
    /// Each item needs the action for its own verb and index.
    Writes,
}

const REPOSITORY: &str = "/_snapshot/{repository}";

/// A privilege, methods, and paths without their placeholders. The first row that matches counts.
const TABLE: &[(Needs, &str, &str)] = &[
    (Nothing, "*", "healthz readyz metrics"),
    (Cluster("cluster:monitor/main"), "*", "/ _license _xpack"),
    (Indices(CREATE), "PUT", "/{index}"),
    (Indices(actions::GET_INDEX), "GET HEAD", "/{index}"),
    (Indices(actions::DELETE_INDEX), "DELETE", "/{index}"),
    (Indices(INDEX), "PUT POST", "_doc _create /{index}/{type}"),
    (Indices(DELETE), "DELETE", "_doc"),
    (Indices(UPDATE), "*", "_update"),
    (Writes, "*", "_bulk"),
    (Indices(GET), "GET HEAD", "_doc _source"),
    (Indices(GET), "*", "_mget"),
    (Indices(actions::TERM_VECTORS), "*", "_termvectors _mtermvectors"),
    (
        Indices(SEARCH),
        "*",
        "_search _count _msearch _search/template _msearch/template _render/template _rank_eval _explain _cat/count _scripts/painless/_execute",
    ),
    (Indices(SEARCH), "*", "_search/scroll _reindex _update_by_query _delete_by_query"),
    (Indices(SEARCH), "*", "_search/point_in_time _search/point_in_time/_all _pit"),
    (Indices(actions::CHANGES), "*", "_changes"),
    (Indices("indices:monitor/rebuild"), "GET", "_rebuild"),
    (Indices("indices:admin/rebuild/cancel"), "DELETE", "_rebuild"),
    (Indices("indices:monitor/recycle_bin"), "GET", "_recycle_bin"),
    (Indices("indices:admin/recycle_bin/purge"), "DELETE", "_recycle_bin"),
    (Indices("indices:admin/recycle_bin/restore"), "*", "_recycle_bin/_restore"),
    (Indices("indices:data/read/field_caps"), "*", "_field_caps"),
    (Indices("indices:admin/validate/query"), "*", "_validate/query"),
    (Indices("indices:admin/shards/search_shards"), "*", "_search_shards"),
    (Indices("indices:admin/analyze"), "*", "_analyze"),
    (Indices("indices:admin/resolve/index"), "*", "_resolve/index"),
    (Indices("indices:admin/mappings/get"), "GET", "_mapping _mappings"),
    (Indices("indices:admin/mappings/fields/get"), "GET", "_mapping/field"),
    (Indices("indices:admin/mapping/put"), "PUT POST", "_mapping _mappings"),
    (Indices("indices:monitor/settings/get"), "GET", "_settings"),
    (Indices("indices:admin/settings/update"), "PUT", "_settings"),
    (Indices("indices:admin/aliases/get"), "GET HEAD", "_alias _aliases _cat/aliases"),
    (Indices(ALIASES), "PUT POST DELETE", "_alias _aliases"),
    (Indices("indices:admin/close"), "*", "_close"),
    (Indices("indices:admin/open"), "*", "_open"),
    (Indices("indices:admin/block/add"), "*", "_block"),
    (Indices("indices:admin/rollover"), "*", "_rollover"),
    (Indices("indices:admin/resize"), "*", "_split _shrink _clone"),
    (Indices("indices:admin/refresh"), "*", "_refresh"),
    (Indices("indices:admin/flush"), "*", "_flush"),
    (Indices("indices:admin/forcemerge"), "*", "_forcemerge _optimize"),
    (Indices("indices:admin/cache/clear"), "*", "_cache/clear"),
    (Indices("indices:admin/upgrade"), "POST", "_upgrade"),
    (Indices("indices:monitor/upgrade"), "GET", "_upgrade"),
    (
        Indices("indices:monitor/stats"),
        "*",
        "_stats _cat/indices _cat/shards _cat/segment_replication _list/indices _list/shards",
    ),
    (Indices("indices:monitor/segments"), "*", "_segments _cat/segments"),
    (Indices("indices:monitor/recovery"), "*", "_recovery _cat/recovery"),
    (Indices("indices:monitor/shard_stores"), "*", "_shard_stores"),
    (Indices("indices:admin/data_stream/create"), "PUT", "_data_stream"),
    (Indices("indices:admin/data_stream/get"), "GET", "_data_stream"),
    (Indices("indices:admin/data_stream/delete"), "DELETE", "_data_stream"),
    (Indices("indices:monitor/data_stream/stats"), "*", "_data_stream/_stats"),
    (
        Indices("indices:admin/opensearch/ism/managedindex"),
        "*",
        "*/_ism/add */_ism/remove */_ism/retry */_ism/change_policy",
    ),
    (Indices("indices:monitor/ism/explain"), "*", "*/_ism/explain"),
    (Cluster("cluster:admin/opendistro/ism/policy/get"), "GET HEAD", "*/_ism/policies"),
    (Cluster("cluster:admin/opendistro/ism/policy/write"), "PUT", "*/_ism/policies"),
    (Cluster("cluster:admin/opendistro/ism/policy/delete"), "DELETE", "*/_ism/policies"),
    (Cluster("indices:admin/template/get"), "GET HEAD", "_template _cat/templates"),
    (Cluster("indices:admin/template/put"), "PUT POST", "_template"),
    (Cluster("indices:admin/template/delete"), "DELETE", "_template"),
    (Cluster("indices:admin/index_template/get"), "GET HEAD", "_index_template"),
    (Cluster("indices:admin/index_template/put"), "PUT POST", "_index_template"),
    (Cluster("indices:admin/index_template/delete"), "DELETE", "_index_template"),
    (
        Cluster("indices:admin/index_template/simulate"),
        "*",
        "_index_template/_simulate _index_template/_simulate_index",
    ),
    (Cluster("cluster:admin/component_template/get"), "GET HEAD", "_component_template"),
    (Cluster("cluster:admin/component_template/put"), "PUT POST", "_component_template"),
    (Cluster("cluster:admin/component_template/delete"), "DELETE", "_component_template"),
    (
        Cluster("cluster:admin/script/get"),
        "GET",
        "_scripts _script_context _script_language _scripts/painless/_context",
    ),
    (Cluster("cluster:admin/script/put"), "PUT POST", "_scripts"),
    (Cluster("cluster:admin/script/delete"), "DELETE", "_scripts"),
    (Cluster("cluster:admin/ingest/pipeline/get"), "GET", "_ingest/pipeline _ingest/processor/grok"),
    (Cluster("cluster:admin/ingest/pipeline/put"), "PUT", "_ingest/pipeline"),
    (Cluster("cluster:admin/ingest/pipeline/delete"), "DELETE", "_ingest/pipeline"),
    (Cluster("cluster:admin/ingest/pipeline/simulate"), "*", "_ingest/pipeline/_simulate"),
    (Cluster("cluster:admin/search/pipeline/get"), "GET", "_search/pipeline"),
    (Cluster("cluster:admin/search/pipeline/put"), "PUT", "_search/pipeline"),
    (Cluster("cluster:admin/search/pipeline/delete"), "DELETE", "_search/pipeline"),
    (Cluster("cluster:admin/repository/put"), "PUT POST", REPOSITORY),
    (Cluster("cluster:admin/repository/delete"), "DELETE", REPOSITORY),
    (Cluster("cluster:admin/repository/get"), "GET", REPOSITORY),
    (Cluster("cluster:admin/repository/get"), "GET", "/_snapshot _cat/repositories"),
    (Cluster("cluster:admin/snapshot/get"), "GET", "_snapshot _snapshot/_status _cat/snapshots"),
    (Cluster("cluster:admin/snapshot/create"), "PUT POST", "_snapshot _snapshot/_clone _snapshot/_verify"),
    (Cluster("cluster:admin/snapshot/delete"), "DELETE", "_snapshot"),
    (Cluster("cluster:admin/snapshot/delete"), "*", "_snapshot/_cleanup"),
    (Cluster("cluster:admin/snapshot/restore"), "*", "_snapshot/_restore"),
    (
        Cluster("cluster:admin/opensearch/snapshot_management/policy/get"),
        "GET",
        "_plugins/_sm/policies _plugins/_sm/policies/_explain",
    ),
    (
        Cluster("cluster:admin/opensearch/snapshot_management/policy/write"),
        "*",
        "_plugins/_sm/policies _plugins/_sm/policies/_start _plugins/_sm/policies/_stop",
    ),
    (Cluster("cluster:monitor/river/get"), "GET", "_river _river/_rejected"),
    (Cluster(actions::PUT_RIVER), "PUT", "_river"),
    (Cluster("cluster:admin/river/delete"), "DELETE", "_river _river/_rejected"),
    (Cluster("cluster:admin/river/control"), "POST", "_river/_pause _river/_resume _river/_resync"),
    (Cluster("cluster:admin/river/promote"), "POST", "_river/_promote"),
    (Indices("indices:monitor/cold"), "*", "_cold"),
    (Cluster("cluster:admin/cold/restore"), "*", "_cold/_catalog _cold/_restore"),
    (Cluster("cluster:monitor/health"), "*", "_cluster/health _cat _cat/health _list"),
    (Cluster("cluster:monitor/state"), "*", "_cluster/state _cat/cluster_manager _cat/master _remote/info"),
    (Cluster("cluster:monitor/state"), "GET", "_cluster/settings"),
    (Cluster(SETTINGS), "PUT", "_cluster/settings"),
    (Cluster("cluster:monitor/stats"), "*", "_cluster/stats _cluster/stats/nodes"),
    (Cluster("cluster:monitor/task"), "*", "_cluster/pending_tasks _cat/pending_tasks"),
    (Cluster("cluster:monitor/allocation/explain"), "*", "_cluster/allocation/explain"),
    (Cluster("cluster:admin/reroute"), "*", "_cluster/reroute"),
    (Cluster("cluster:monitor/nodes/info"), "GET", "_nodes _nodes/shutdown _cat/nodes _cat/nodeattrs _cat/plugins"),
    (
        Cluster("cluster:monitor/nodes/stats"),
        "*",
        "_nodes/stats _nodes/usage _cat/allocation _cat/fielddata _cat/thread_pool",
    ),
    (Cluster("cluster:monitor/nodes/hot_threads"), "*", "*nodes/hot_threads *nodes/hotthreads"),
    (Cluster("cluster:admin/shutdown"), "PUT DELETE", "_nodes/shutdown"),
    (Cluster("cluster:monitor/tasks/lists"), "*", "_cat/tasks"),
    (Login("cluster:monitor/tasks/lists"), "*", "_tasks"),
    (Login("cluster:admin/tasks/cancel"), "*", "_tasks/_cancel"),
    (Login("cluster:admin/reindex/rethrottle"), "*", "*/_rethrottle"),
    (Login("cluster:monitor/main"), "*", "_console"),
    (Login("restapi:account"), "*", "_plugins/_security/authinfo _plugins/_security/api/account"),
    (Login("restapi:admin/apitokens"), "*", "_plugins/_security/api/apitokens"),
    (Cluster("restapi:admin/internalusers"), "*", "_plugins/_security/api/internalusers"),
    (Cluster("restapi:admin/roles"), "*", "_plugins/_security/api/roles"),
    (Cluster("restapi:admin/rolesmapping"), "*", "_plugins/_security/api/rolesmapping"),
];

impl Needs {
    pub(crate) fn of(method: &Method, path: &str) -> Option<Self> {
        let words: Vec<&str> = path.split('/').filter(|word| !word.is_empty() && !word.starts_with('{')).collect();
        let key = if words.is_empty() || ["/_snapshot", REPOSITORY].contains(&path) {
            path.to_owned()
        } else {
            words.join("/")
        };
        let matches = |list: &str, wanted: &str| list.split(' ').any(|pattern| glob(pattern, wanted));
        let row = TABLE.iter().find(|(_, methods, keys)| matches(methods, method.as_str()) && matches(keys, &key));
        row.map(|(needs, ..)| *needs)
    }

    pub fn action(self) -> &'static str {
        match self {
            Nothing => "",
            Login(action) | Cluster(action) | Indices(action) => action,
            Writes => "indices:data/write/bulk",
        }
    }
}
