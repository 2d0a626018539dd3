//! Tasks as the REST API shows them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use shoal_model::units::{format_instant, format_time};
use shoal_model::{Error, Node, Result};
use shoal_rpc::nodes::{TaskId, TaskReport};

use crate::admin::nodes::{Answers, introduce};
use crate::http::Params;

#[derive(Clone, Copy)]
pub(super) enum Grouping {
    Nodes,
    Parents,
    None,
}

impl Grouping {
    pub fn of(params: &Params) -> Result<Self> {
        match params.get("group_by") {
            None | Some("nodes") => Ok(Self::Nodes),
            Some("parents") => Ok(Self::Parents),
            Some("none") => Ok(Self::None),
            Some(other) => Err(Error::illegal_argument(format!(
                "[group_by] must be one of [nodes], [parents] or [none] but was [{other}]"
            ))),
        }
    }
}

pub(super) fn task(report: &TaskReport, human: bool) -> Value {
    let TaskId { node, number } = report.id;
    let mut body = json!({"node": node, "id": number, "type": "transport", "action": report.action});
    if let Some(details) = &report.details {
        details.status.iter().for_each(|status| body["status"] = status.clone());
        body["description"] = details.description.as_str().into();
    }
    if human {
        body["start_time"] = format_instant(report.started_millis).into();
        body["running_time"] = format_time(report.running_time).into();
    }
    body["start_time_in_millis"] = report.started_millis.into();
    body["running_time_in_nanos"] = (report.running_time.as_nanos() as u64).into();
    body["cancellable"] = report.is_cancellable.into();
    body["cancelled"] = report.cancelled_millis.is_some().into();
    report.parent.into_iter().for_each(|parent| body["parent_task_id"] = parent.to_string().into());
    body["headers"] = report.opaque_id.as_ref().map_or(json!({}), |id| json!({"X-Opaque-Id": id}));
    report.cancelled_millis.into_iter().for_each(|at| body["cancellation_time_millis"] = at.into());
    if let Some(details) = &report.details {
        body["resource_stats"] = json!({
            "total": {"memory_in_bytes": details.memory_bytes},
            "thread_info": {"thread_executions": details.turns, "active_threads": u8::from(details.is_on_a_thread)},
        });
    }
    body
}

pub(super) fn listing(answers: &Answers<Vec<TaskReport>>, grouping: Grouping, shows_idle: bool, human: bool) -> Value {
    let mut body = json!({});
    if !answers.failures.is_empty() {
        body["node_failures"] = answers.failures_to_json();
    }
    let all = || answers.each.iter().flat_map(|(_, reports)| reports);
    match grouping {
        Grouping::None => body["tasks"] = all().map(|report| task(report, human)).collect(),
        Grouping::Nodes => {
            let describe = |(node, reports): &(Arc<Node>, Vec<TaskReport>)| {
                let mut body = introduce(node);
                body["tasks"] =
                    reports.iter().map(|it| (it.id.to_string(), task(it, human))).collect::<Map<_, _>>().into();
                (node.id.to_string(), body)
            };
            let shown = answers.each.iter().filter(|(_, reports)| shows_idle || !reports.is_empty());
            body["nodes"] = shown.map(describe).collect::<Map<_, _>>().into();
        }
        Grouping::Parents => {
            let listed: BTreeSet<TaskId> = all().map(|report| report.id).collect();
            let mut children = BTreeMap::<Option<TaskId>, Vec<&TaskReport>>::new();
            all().for_each(|it| children.entry(it.parent.filter(|id| listed.contains(id))).or_default().push(it));
            let roots = children.get(&None).into_iter().flatten();
            let families = roots.map(|root| (root.id.to_string(), family(root, &children, human)));
            body["tasks"] = families.collect::<Map<_, _>>().into();
        }
    }
    body
}

fn family(parent: &TaskReport, children: &BTreeMap<Option<TaskId>, Vec<&TaskReport>>, human: bool) -> Value {
    let mut body = task(parent, human);
    if let Some(own) = children.get(&Some(parent.id)) {
        body["children"] = own.iter().map(|child| family(child, children, human)).collect();
    }
    body
}
