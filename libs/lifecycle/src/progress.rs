//! How far an index has come in its policy.

use serde::{Deserialize, Serialize};

use crate::{Action, Policy, State, Version};

const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Managed {
    pub policy: Version,
    pub state: String,
    pub entered_millis: i64,
    /// The state's action that is next. Past the last come its transitions.
    pub action: usize,
    pub action_began_millis: i64,
    /// Of this action.
    pub failures: u32,
    pub failed_millis: i64,
    pub status: Status,
    /// It holds nothing that varies from run to run, so an index that only waits costs no change to the state.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<PolicyChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    Running,
    /// Until somebody asks for a retry.
    Failed,
    Completed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PolicyChange {
    pub policy: Version,
    pub state: Option<String>,
}

impl Managed {
    pub fn begin(state: String, policy: Version, now_millis: i64) -> Self {
        Self {
            message: format!("Entered the state [{state}] of the policy [{}]", policy.id),
            policy,
            state,
            entered_millis: now_millis,
            action: 0,
            action_began_millis: now_millis,
            failures: 0,
            failed_millis: 0,
            status: Status::Running,
            change: None,
        }
    }

    #[must_use]
    pub fn entering(self, state: &str, now_millis: i64) -> Self {
        Self { change: self.change, ..Self::begin(state.to_owned(), self.policy, now_millis) }
    }

    #[must_use]
    pub fn saying(self, message: &str) -> Self {
        Self { message: message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned(), ..self }
    }

    #[must_use]
    pub fn after_action(self, action: &Action, now_millis: i64) -> Self {
        let message = format!("The action [{}] has succeeded", action.operation.name());
        Self { action: self.action + 1, ..self.retried(now_millis) }.saying(&message)
    }

    /// With a new allowance of time and failures for the same action.
    #[must_use]
    pub fn retried(self, now_millis: i64) -> Self {
        Self { action_began_millis: now_millis, failures: 0, failed_millis: 0, status: Status::Running, ..self }
    }

    #[must_use]
    pub fn after_failure(self, action: &Action, why: &str, now_millis: i64) -> Self {
        let failures = self.failures.saturating_add(1);
        let status = if u64::from(failures) > action.retry.count.0 { Status::Failed } else { Status::Running };
        let message = format!("The action [{}] has failed: {why}", action.operation.name());
        Self { failures, failed_millis: now_millis, status, ..self }.saying(&message)
    }

    #[must_use]
    pub fn ended(self, status: Status, message: &str) -> Self {
        Self { status, ..self }.saying(message)
    }

    pub fn is_backing_off(&self, action: &Action, now_millis: i64) -> bool {
        self.failures > 0 && now_millis.saturating_sub(self.failed_millis) < action.retry.delay_millis(self.failures)
    }

    pub fn has_timed_out(&self, action: &Action, now_millis: i64) -> bool {
        action.timeout.as_ref().is_some_and(|timeout| now_millis - self.action_began_millis > timeout.millis())
    }

    /// The index under the policy that it is to change to, or `None` if it must finish the actions of `old` first.
    pub fn changed(&self, old: &State, new: &Policy, now_millis: i64) -> Option<Self> {
        let PolicyChange { policy, state } = self.change.clone()?;
        let kinds = |state: &State| state.actions.iter().map(|action| action.operation.name()).collect::<Vec<_>>();
        let (namesake, is_through) = (new.state(&self.state).ok(), self.action >= old.actions.len());
        let staying =
            |action| Self { policy: policy.clone(), action, change: None, ..self.clone().retried(now_millis) };
        match (state, namesake) {
            (None, Some(namesake)) if kinds(namesake) == kinds(old) => Some(staying(self.action)),
            _ if self.status == Status::Running && !is_through => None,
            (Some(state), _) => Some(Self::begin(state, policy, now_millis)),
            (None, Some(namesake)) => Some(staying(if is_through { namesake.actions.len() } else { 0 })),
            (None, None) => Some(Self::begin(new.default_state.clone(), policy, now_millis)),
        }
    }
}
