//! What a shard can say about a query without ranking by it.

use bytes::Bytes;
use serde_json::Value;
use shoal_dsl::json::Object;
use shoal_dsl::query::Statistics;
use shoal_model::{Error, ErrorKind, Result};
use shoal_reduce::RankedHit;
use shoal_rpc::search::Explained;
use shoal_search::Rescorer;
use shoal_vectors::{Origin, VectorRequest};

use super::fetch;
use super::job::OnShard;

impl OnShard<'_> {
    pub fn statistics(&self) -> Result<Statistics> {
        let (context, mut sum) = (self.context(), Statistics::default());
        let (plan, rescorer) = (self.compile(None)?, Rescorer::compile(&self.job.source.rescore, &context)?);
        for plan in [&plan].into_iter().chain(rescorer.plans()) {
            // Each term counts once for this shard, however many plans have it.
            sum.include(plan.statistics(&context)?);
        }
        Ok(sum)
    }

    pub fn term_vectors(&self, id: Option<&str>, source: &[u8], options: &Object) -> Result<Bytes> {
        let context = self.context();
        let _held = self.job.budget.try_reserve(VectorRequest::bytes_needed(source), "<term_vectors>")?;
        let origin = match id.map(|id| context.snapshot.find(id)).transpose()? {
            None => Origin::Artificial,
            Some(None) => Origin::Pending,
            Some(Some(_)) => Origin::Searchable,
        };
        Ok(Value::from(VectorRequest::parse(options)?.run(source, origin, &context)?).to_string().into())
    }

    pub fn explain(&self, id: &str, routed: bool) -> Result<Option<Explained>> {
        let context = self.context();
        if !routed && context.mapping.routing_required() {
            let reason = format!("routing is required for [{}]/[{id}]", context.index.name);
            return Err(Error::new(ErrorKind::RoutingMissing, reason));
        }
        let Some((segment, doc)) = context.snapshot.find(id)? else { return Ok(None) };
        let matched = self.compile(None)?.explain(&context, segment, doc)?.matched;
        let (slot, segment) = (self.member.slot, segment as u32);
        let hit = RankedHit { slot, segment, doc, score: f32::NAN, ..RankedHit::default() };
        Ok(fetch::each(self, &self.job.source.fetch, &[hit])?.pop().map(|hit| Explained { matched, hit: hit.into() }))
    }
}
