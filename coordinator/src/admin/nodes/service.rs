//! A coordinator's answers about itself.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use shoal_model::{NodeId, Result};
use shoal_resources::vitals::ThreadTime;
use shoal_rpc::nodes::{Condition, NodeService, TaskQuery, TaskReport, ThisProcess};

use crate::Coordinator;
use crate::admin::ENTRY_BYTES;
use crate::http::connection_stats;

impl Coordinator {
    pub(crate) fn node_service(self: &Arc<Self>, node: NodeId) -> Result<Arc<dyn NodeService>> {
        if node == self.config.node.id { Ok(self.clone()) } else { self.transport.node(node) }
    }
}

#[async_trait]
impl NodeService for Coordinator {
    async fn condition(&self, (): ()) -> Result<Condition> {
        let (pipelines, state) = (self.pipelines.clone(), self.state());
        let bytes = state.all_records().len() * ENTRY_BYTES;
        let pipelines = self.compute(bytes, move || Ok(pipelines.stats(&state))).await?;
        Ok(Condition {
            sections: pipelines.into_iter().chain([("http".to_owned(), connection_stats())]).collect(),
            routes: self.router.usage(),
            started_millis: self.tasks.started_millis,
            ..ThisProcess.condition(()).await?
        })
    }

    async fn threads(&self, interval: Duration) -> Result<Vec<ThreadTime>> {
        ThisProcess.threads(interval).await
    }

    async fn tasks(&self, query: TaskQuery) -> Result<Vec<TaskReport>> {
        self.tasks.answer(query).await
    }
}
