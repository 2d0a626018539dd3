//! The resources that stand for something inside a cluster.

use std::collections::{BTreeMap, BTreeSet};

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AnyObject, Conditions, Location, Retention};

/// A resource that names a cluster, and stands for one thing in it.
macro_rules! declared {
    (
        #[kube($($kube:tt)*)]
        #[doc = $on_deletion:literal]
        #[default = $default:literal]
        pub struct $spec:ident { $($fields:tt)* }
    ) => {
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, CustomResource)]
        #[kube(
            group = "shoal.dev",
            version = "v1",
            $($kube)*,
            namespaced,
            category = "shoal",
            status = "DeclaredStatus",
            printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
            printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#),
            printcolumn(name = "Status", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].reason"#),
            printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
        )]
        #[serde(rename_all = "camelCase")]
        pub struct $spec {
            #[serde(flatten)]
            pub target: Target,
            $($fields)*
            #[doc = $on_deletion]
            #[serde(default = $default)]
            pub deletion_policy: Retention,
        }
    };
}

declared! {
    #[kube(kind = "SearchIndex", plural = "searchindices", shortname = "searchindexes", doc = "An index of a SearchCluster.")]
    /// Whether deleting this resource deletes the index, with its documents.
    #[default = "Retention::retain"]
    pub struct SearchIndexSpec {
        #[serde(flatten)]
        pub definition: Definition,
    }
}

declared! {
    #[kube(kind = "SearchIndexTemplate", doc = "A composable index template of a SearchCluster.")]
    /// Whether deleting this resource deletes the template. Indices that were made from it stay either way.
    #[default = "Retention::retain"]
    pub struct SearchIndexTemplateSpec {
        /// The names of the new indices that it applies to, such as `logs-*`.
        #[schemars(length(min = 1))]
        pub index_patterns: Vec<String>,
        /// Of the templates that match a name, the highest applies.
        #[serde(default)]
        #[schemars(range(min = 0))]
        pub priority: i64,
        /// Component templates, which are merged in this order beneath this one.
        #[serde(default)]
        pub composed_of: Vec<String>,
        /// If given, even as `{}`, the names that match are data streams.
        pub data_stream: Option<DataStream>,
        #[serde(flatten)]
        pub definition: Definition,
    }
}

declared! {
    #[kube(kind = "SearchLifecyclePolicy", plural = "searchlifecyclepolicies", doc = "A lifecycle policy of a SearchCluster.")]
    /// Whether deleting this resource deletes the policy. Indices that run it go on either way.
    #[default = "Retention::retain"]
    pub struct SearchLifecyclePolicySpec {
        /// The policy, as `PUT /_plugins/_ism/policies/NAME` takes it. The indices that run it follow each change.
        pub policy: AnyObject,
    }
}

declared! {
    #[kube(kind = "SearchRepository", plural = "searchrepositories", doc = "A snapshot repository of a SearchCluster.")]
    /// Whether deleting this resource makes the cluster forget the repository. Its snapshots stay either way.
    #[default = "Retention::retain"]
    pub struct SearchRepositorySpec {
        #[serde(flatten)]
        pub location: Location,
    }
}

declared! {
    #[kube(kind = "SearchBackupSchedule", doc = "Snapshots that a SearchCluster takes by the clock.")]
    /// Whether deleting this resource ends the schedule. Its snapshots stay either way.
    #[default = "Retention::retain"]
    pub struct SearchBackupScheduleSpec {
        /// The name of a repository of the cluster.
        #[schemars(length(min = 1, max = 255))]
        pub repository: String,
        /// Five fields, as cron has them, such as `0 2 * * *`.
        #[schemars(length(min = 9, max = 255))]
        pub schedule: String,
        /// Such as `Europe/Paris`. Left out, it is UTC.
        pub time_zone: Option<String>,
        /// Names and wildcards. Left out, the snapshots hold everything.
        #[schemars(length(min = 1))]
        pub indices: Option<Vec<String>>,
        /// Left out, no snapshot is deleted.
        pub retention: Option<BackupRetention>,
    }
}

declared! {
    #[kube(kind = "SearchUser", doc = "A user of a SearchCluster, who logs in by password.")]
    /// Whether deleting this resource deletes the user, with its API keys.
    #[default = "Retention::delete"]
    pub struct SearchUserSpec {
        /// The Secret that has the `password`. If there is none, the operator makes it. Left out, it is `NAME-password`,
        /// after this resource.
        #[schemars(length(min = 1, max = 253))]
        pub secret_name: Option<String>,
        /// Built-in roles, or those of the cluster.
        #[serde(default)]
        pub roles: Vec<String>,
        /// Read from the Secret for each reconcile.
        #[serde(skip)]
        pub password: Option<Password>,
    }
}

declared! {
    #[kube(kind = "SearchRole", doc = "A role of a SearchCluster.")]
    /// Whether deleting this resource deletes the role.
    #[default = "Retention::delete"]
    pub struct SearchRoleSpec {
        /// Actions and groups of them, such as `cluster_monitor`.
        #[serde(default)]
        pub cluster_permissions: Vec<String>,
        /// What the role may do to which indices.
        #[serde(default)]
        pub index_permissions: Vec<IndexPermission>,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IndexPermission {
    /// Names and wildcards, such as `logs-*`.
    #[schemars(length(min = 1))]
    pub index_patterns: Vec<String>,
    /// Actions and groups of them, such as `read`.
    #[schemars(length(min = 1))]
    pub allowed_actions: Vec<String>,
}

#[derive(Clone, PartialEq)]
pub struct Password {
    pub text: String,
    /// Of its Secret. It changes whenever the text does, and says nothing about that.
    pub version: String,
}

impl std::fmt::Debug for Password {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the password of version {}", self.version)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DataStream {
    /// Left out, it is `@timestamp`.
    pub timestamp_field: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.maxAge) || has(self.maxCount)",
    "message": "give maxAge or maxCount",
}]))]
pub struct BackupRetention {
    /// Older snapshots are deleted, such as after `30d`.
    #[schemars(length(max = 16), regex(pattern = "^[1-9][0-9]*[dhms]$"))]
    pub max_age: Option<String>,
    /// The oldest are deleted while there are more.
    #[schemars(range(min = 1))]
    pub max_count: Option<i32>,
    /// So many are kept however old they are. Left out, it is one.
    #[schemars(range(min = 1))]
    pub min_count: Option<i32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.cluster == oldSelf.cluster && has(self.name) == has(oldSelf.name) && (!has(self.name) || self.name == oldSelf.name)",
    "message": "cluster and name cannot change",
}]))]
pub struct Target {
    /// A SearchCluster in this namespace.
    #[schemars(length(min = 1, max = 30), regex(pattern = "^[a-z]([-a-z0-9]*[a-z0-9])?$"))]
    pub cluster: String,
    /// Its name in the cluster, if not that of this resource.
    #[schemars(length(min = 1, max = 255), regex(pattern = r##"^\.?[^-_+.A-Z\\/*?"<>| ,#:][^A-Z\\/*?"<>| ,#:]*$"##))]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Definition {
    /// Index settings, as the REST API takes them.
    pub settings: Option<AnyObject>,
    /// The mapping, as the REST API takes it.
    pub mappings: Option<AnyObject>,
    /// Aliases by name, as the REST API takes them.
    pub aliases: Option<BTreeMap<String, AnyObject>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DeclaredStatus {
    /// The generation of the spec that this is about.
    pub observed_generation: i64,
    /// `Ready`: the cluster has what the spec says.
    pub conditions: Conditions,
    pub managed: Managed,
    /// A hash of how the cluster spells the spec, where that differs from how it was written.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spelling: Option<String>,
}

/// What the spec has set. One that leaves the spec is reset; others are left alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Managed {
    /// The names of the settings.
    #[schemars(with = "Vec<String>")]
    pub settings: BTreeSet<String>,
    /// The names of the aliases.
    #[schemars(with = "Vec<String>")]
    pub aliases: BTreeSet<String>,
}
