//! Asking several nodes at once.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join, join_all};
use serde_json::{Map, Value, json};
use shoal_model::{Error, ErrorKind, Node, Result};
use shoal_rpc::holdings::{Depth, Holdings};
use shoal_rpc::nodes::Condition;

use crate::Coordinator;

pub(crate) struct Answers<T> {
    pub each: Vec<(Arc<Node>, T)>,
    /// By the node's id.
    pub failures: Vec<(String, Error)>,
}

impl<T> Default for Answers<T> {
    fn default() -> Self {
        Self { each: Vec::new(), failures: Vec::new() }
    }
}

pub(crate) async fn ask_each<T, F: Future<Output = Result<T>>>(
    nodes: Vec<Arc<Node>>,
    patience: Duration,
    ask: impl Fn(Arc<Node>) -> F,
) -> Answers<T> {
    let outcomes = join_all(nodes.iter().map(|node| tokio::time::timeout(patience, ask(node.clone())))).await;
    let mut answers = Answers::default();
    for (node, outcome) in nodes.into_iter().zip(outcomes) {
        let silent =
            |_| Err(Error::new(ErrorKind::TaskTimeout, format!("node [{}] did not answer in time", node.name)));
        match outcome.unwrap_or_else(silent) {
            Ok(answer) => answers.each.push((node, answer)),
            Err(error) => answers.failures.push((node.id.to_string(), error)),
        }
    }
    answers
}

impl<T> Answers<T> {
    pub fn failures_to_json(&self) -> Value {
        let describe = |(node, error): &(String, Error)| {
            let reason = format!("Failed node [{node}]");
            json!({"type": "failed_node_exception", "reason": reason, "node_id": node, "caused_by": error.to_json()})
        };
        self.failures.iter().map(describe).collect()
    }

    /// `_nodes` and `cluster_name`.
    pub fn header(&self, coordinator: &Coordinator) -> Value {
        let (successful, failed) = (self.each.len(), self.failures.len());
        let mut summary = json!({"total": successful + failed, "successful": successful, "failed": failed});
        if failed > 0 {
            summary["failures"] = self.failures_to_json();
        }
        json!({"_nodes": summary, "cluster_name": coordinator.config.cluster_name})
    }

    /// The header, and `nodes`.
    pub fn to_json(&self, coordinator: &Coordinator, describe: impl Fn(&Node, &T) -> Value) -> Value {
        let mut body = self.header(coordinator);
        let nodes = self.each.iter().map(|(node, answer)| (node.id.to_string(), describe(node, answer)));
        body["nodes"] = nodes.collect::<Map<_, _>>().into();
        body
    }
}

/// Each part is there if it was asked for, and the holdings only of a data node.
#[derive(Default)]
pub(in crate::admin) struct Survey {
    pub condition: Option<Condition>,
    pub holdings: Option<Holdings>,
}

pub(in crate::admin) async fn survey(
    coordinator: &Arc<Coordinator>,
    nodes: Vec<Arc<Node>>,
    patience: Duration,
    wants_condition: bool,
    depth: Option<Depth>,
) -> Answers<Survey> {
    let of_node = |node: Arc<Node>| async move {
        let id = node.id;
        let condition = wants_condition.then_some(async move { coordinator.node_service(id)?.condition(()).await });
        let holdings = |depth| async move { coordinator.transport.data(id)?.holdings(depth).await };
        let holdings = depth.filter(|_| node.roles.data).map(holdings);
        let (condition, holdings) = join(OptionFuture::from(condition), OptionFuture::from(holdings)).await;
        Ok(Survey { condition: condition.transpose()?, holdings: holdings.transpose()? })
    };
    ask_each(nodes, patience, of_node).await
}
