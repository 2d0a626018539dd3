//! A policy: states, each with actions to take and transitions to other states.

use std::collections::BTreeSet;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use shoal_model::{Error, Result};

use crate::values::Count;
use crate::{Action, Conditions, Operation};

/// The master compares each new index with the patterns of every policy.
const MAX_PATTERNS: usize = 256;
const MAX_STEPS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(default)]
    pub description: String,
    pub default_state: String,
    pub states: Vec<State>,
    /// Which new indices it takes on.
    #[serde(default, deserialize_with = "one_or_many")]
    pub ism_template: Option<Vec<Adoption>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct State {
    pub name: String,
    #[serde(default)]
    pub actions: Vec<Action>,
    #[serde(default)]
    pub transitions: Vec<Transition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub state_name: String,
    #[serde(default, deserialize_with = "at_most_one", skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Adoption {
    pub index_patterns: Vec<String>,
    #[serde(default)]
    pub priority: Count,
    /// Comes with a policy that was read from OpenSearch.
    #[serde(default, skip_serializing)]
    last_updated_time: Value,
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<Adoption>>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        one @ Value::Object(_) => vec![one].into(),
        list => list,
    };
    serde_json::from_value(list).map_err(serde::de::Error::custom)
}

fn at_most_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Conditions>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(entries) if entries.is_empty() => Ok(None),
        Value::Object(entries) if entries.len() > 1 => {
            Err(serde::de::Error::custom("Cannot provide more than one Transition condition"))
        }
        one => serde_json::from_value(one).map_err(serde::de::Error::custom),
    }
}

impl Policy {
    /// Reads what a client sends as `policy`, which may be what it has read of one.
    pub fn parse(mut json: Value) -> Result<Self> {
        if let Some(entries) = json.as_object_mut() {
            if entries.get("error_notification").is_some_and(|notification| !notification.is_null()) {
                return Err(Error::unsupported("a policy's [error_notification]"));
            }
            let derived = ["error_notification", "last_updated_time", "policy_id", "schema_version"];
            entries.retain(|key, _| !derived.contains(&key.as_str()));
        }
        let policy: Self =
            serde_json::from_value(json).map_err(|why| Error::illegal_argument(format!("invalid policy: {why}")))?;
        policy.check().map(|()| policy)
    }

    pub fn state(&self, name: &str) -> Result<&State> {
        let missing = || Error::illegal_argument(format!("the policy has no state [{name}]"));
        self.states.iter().find(|state| state.name == name).ok_or_else(missing)
    }

    /// Each pattern, with its priority.
    pub fn patterns(&self) -> impl Iterator<Item = (&str, u64)> {
        let adoptions = self.ism_template.iter().flatten();
        adoptions.flat_map(|it| it.index_patterns.iter().map(|pattern| (pattern.as_str(), it.priority.0)))
    }

    fn check(&self) -> Result<()> {
        let steps = self.states.iter().map(|state| 1 + state.actions.len() + state.transitions.len());
        if steps.sum::<usize>() > MAX_STEPS || self.patterns().count() > MAX_PATTERNS {
            return Err(Error::illegal_argument(format!(
                "a policy may have at most [{MAX_STEPS}] states, actions and transitions, and [{MAX_PATTERNS}] patterns"
            )));
        }
        self.state(&self.default_state)?;
        let mut names = BTreeSet::new();
        for State { name, actions, transitions } in &self.states {
            let refuse = |why| Err(Error::illegal_argument(format!("the state [{name}] {why}")));
            if !names.insert(name) {
                return refuse("is defined twice");
            }
            let deletion = actions.iter().position(|action| action.operation == Operation::Delete {});
            if deletion.is_some_and(|place| place + 1 < actions.len() || !transitions.is_empty()) {
                return refuse("cannot have actions or transitions after a delete action");
            }
            actions.iter().try_for_each(|action| action.operation.check())?;
            for transition in transitions {
                self.state(&transition.state_name)?;
                if let Some(Conditions::Cron { cron }) = &transition.conditions {
                    cron.next_after(0)?;
                }
            }
        }
        Ok(())
    }
}
