//! Buckets, and what a cluster keeps in them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const URL: &str = r"^(s3|gs|az)://[-A-Za-z0-9_.]+(/[^\s]*)?$";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    /// Where cold segments go, such as `s3://bucket/prefix`. No other cluster may write there.
    #[schemars(length(max = 1024), regex(pattern = URL), extend("x-kubernetes-validations" = [{
        "rule": "self == oldSelf",
        "message": "the cold segments cannot move to another url",
    }]))]
    pub url: Option<String>,
    /// A Secret whose keys become the nodes' environment, such as `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and
    /// `AWS_ENDPOINT`. Snapshot repositories use it too. The nodes read it when they start.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: Option<String>,
    /// How much of each data node's volume may cache cold segments, such as `5gb`.
    #[schemars(length(max = 16), regex(pattern = "^[1-9][0-9]*[mgt]b$"))]
    pub cache_size: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Location {
    /// Where the snapshots are, such as `s3://bucket/prefix`. The credentials are those of the cluster's `bucket`.
    #[schemars(length(max = 1024), regex(pattern = URL))]
    pub url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Restore {
    #[serde(flatten)]
    pub location: Location,
    /// Left out, it is the newest that has succeeded.
    #[schemars(length(min = 1, max = 255))]
    pub snapshot: Option<String>,
}

impl Location {
    /// The body of `PUT /_snapshot/NAME`.
    pub fn repository(&self) -> Value {
        let (scheme, rest) = self.url.split_once("://").unwrap_or_default();
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let (kind, key) = match scheme {
            "gs" => ("gcs", "bucket"),
            "az" => ("azure", "container"),
            _ => ("s3", "bucket"),
        };
        let mut body = json!({"type": kind, "settings": {key: bucket}});
        if let Some(prefix) = Some(prefix.trim_matches('/')).filter(|prefix| !prefix.is_empty()) {
            body["settings"]["base_path"] = prefix.into();
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_becomes_a_repository() {
        for (url, expected) in [
            ("s3://b/x/y/", json!({"type": "s3", "settings": {"bucket": "b", "base_path": "x/y"}})),
            ("gs://b", json!({"type": "gcs", "settings": {"bucket": "b"}})),
            ("az://c/", json!({"type": "azure", "settings": {"container": "c"}})),
        ] {
            assert_eq!(Location { url: url.into() }.repository(), expected);
        }
    }
}
