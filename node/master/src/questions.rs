//! Answers that need what only the master knows, and change nothing.

use serde_json::{Value, json};
use shoal_model::Result;
use shoal_rpc::allocation::Question;

use crate::allocator::explain;
use crate::draft::Knowledge;
use crate::{reroute, shutdown};

pub(crate) fn answer(mut known: Knowledge, question: Question, now_millis: i64) -> Result<Value> {
    known.now_millis = now_millis;
    match question {
        Question::Explain { copy, include_yes_decisions, include_disk_info } => {
            explain::explain(&known, copy, include_yes_decisions, include_disk_info)
        }
        Question::Rehearse(commands) => Ok(json!(reroute::rehearse(&known, &commands)?)),
        Question::Shutdowns(nodes) => Ok(shutdown::statuses(&known, &nodes)),
        Question::Nodes => Ok(json!(explain::node_reports(&known))),
    }
}
