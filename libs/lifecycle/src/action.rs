//! What a policy does to an index.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use shoal_model::{Error, Result};

use crate::values::{Count, Size, Span};

/// OpenSearch has these and Shoal does not.
const UNSUPPORTED: &[&str] =
    &["convert_index_to_remote", "notification", "rollup", "search_only", "shrink", "stop_replication", "transform"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Map<String, Value>")]
pub struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Span>,
    pub retry: Retry,
    #[serde(flatten)]
    pub operation: Operation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retry {
    pub count: Count,
    backoff: Backoff,
    delay: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Backoff {
    #[serde(alias = "Exponential", alias = "EXPONENTIAL")]
    Exponential,
    #[serde(alias = "Constant", alias = "CONSTANT")]
    Constant,
    #[serde(alias = "Linear", alias = "LINEAR")]
    Linear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Operation {
    /// As `POST /_aliases` takes them, without an index.
    Alias {
        actions: Vec<Value>,
    },
    Allocation(Allocation),
    Close {},
    Cold {},
    Delete {},
    ForceMerge {
        max_num_segments: Count,
    },
    Hot {},
    IndexPriority {
        priority: Count,
    },
    Open {},
    ReadOnly {},
    ReadWrite {},
    ReplicaCount {
        number_of_replicas: Count,
    },
    Rollover(RolloverAction),
    Snapshot {
        repository: String,
        snapshot: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Allocation {
    pub require: BTreeMap<String, String>,
    pub include: BTreeMap<String, String>,
    pub exclude: BTreeMap<String, String>,
    /// The action lasts until the shards have moved.
    pub wait_for: bool,
}

/// Any one condition is enough, and so is having none.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RolloverAction {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_size: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_primary_shard_size: Option<Size>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_doc_count: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_index_age: Option<Span>,
    pub copy_alias: bool,
}

impl TryFrom<Map<String, Value>> for Action {
    type Error = Error;

    fn try_from(mut entries: Map<String, Value>) -> Result<Self> {
        let invalid = |error: serde_json::Error| Error::illegal_argument(error.to_string());
        let mut take = |key| entries.shift_remove(key).unwrap_or_default();
        let timeout = serde_json::from_value(take("timeout")).map_err(invalid)?;
        let retry = serde_json::from_value::<Option<Retry>>(take("retry")).map_err(invalid)?.unwrap_or_default();
        match Vec::from_iter(entries.keys().map(String::as_str))[..] {
            [name] if UNSUPPORTED.contains(&name) => Err(Error::unsupported(format_args!("the action [{name}]"))),
            [_] => Ok(Self { timeout, retry, operation: serde_json::from_value(entries.into()).map_err(invalid)? }),
            ref names => {
                Err(Error::illegal_argument(format!("an action has one operation, not [{}]", names.join(", "))))
            }
        }
    }
}

impl Default for Retry {
    fn default() -> Self {
        let delay = Span::try_from("1m".to_owned()).expect("the default parses");
        Self { count: Count(3), backoff: Backoff::Exponential, delay }
    }
}

impl Retry {
    /// How long to wait after so many failures, of which there is at least one.
    pub fn delay_millis(&self, failures: u32) -> i64 {
        self.delay.millis().saturating_mul(match self.backoff {
            Backoff::Exponential => 2i64.saturating_pow(failures.saturating_sub(1)),
            Backoff::Constant => 1,
            Backoff::Linear => failures.into(),
        })
    }
}

impl Operation {
    pub fn name(&self) -> String {
        let tagged = serde_json::to_value(self).unwrap_or_default();
        tagged.as_object().and_then(|entries| entries.keys().next().cloned()).unwrap_or_default()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let is_own = |action: &Value| {
            let named = |verb| action[verb].as_object();
            let body = named("add").or_else(|| named("remove"));
            body.is_some_and(|body| !body.contains_key("index") && !body.contains_key("indices"))
        };
        let fault = match self {
            Self::Alias { actions } if actions.is_empty() || !actions.iter().all(is_own) => {
                "takes [add] and [remove] actions that name no index"
            }
            Self::Allocation(it) if it.require.is_empty() && it.include.is_empty() && it.exclude.is_empty() => {
                "needs one of [require], [include] and [exclude]"
            }
            Self::ForceMerge { max_num_segments: Count(0) } => "needs a [max_num_segments] of 1 or more",
            _ => return Ok(()),
        };
        Err(Error::illegal_argument(format!("the action [{}] {fault}", self.name())))
    }
}
