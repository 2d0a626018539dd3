//! One shard's suggestions, with the documents of its completions.

use std::time::Instant;

use serde_json::{Value, json};
use shoal_dsl::json::Object;
use shoal_dsl::query::Query;
use shoal_model::{Error, Result, Script};
use shoal_reduce::RankedHit;
use shoal_reduce::suggest::{Choice, Kind, Suggestions};
use shoal_search::{Plan, TopRequest, top_hits};
use shoal_suggest::Suggest;
use shoal_template::Template;

use super::job::OnShard;
use super::{counters, fetch};

impl OnShard<'_> {
    pub fn suggest(&self) -> Result<Suggestions> {
        let Some(json) = &self.job.source.suggest else { return Ok(Suggestions::default()) };
        let started = Instant::now();
        let mut all =
            Suggest::parse(json)?.run(&self.context(), &mut |template, params| self.collate(template, params))?;
        let completions = all.0.values_mut().filter(|suggestion| matches!(suggestion.kind, Kind::Completion { .. }));
        completions
            .flat_map(|suggestion| &mut suggestion.entries)
            .try_for_each(|entry| self.add_hits(&mut entry.options))?;
        counters::add(&mut self.pinned.shard.stats.search.lock().suggest, started.elapsed());
        Ok(all)
    }

    fn add_hits(&self, choices: &mut [Choice]) -> Result<()> {
        let slot = self.member.slot;
        let hit = |&Choice { place: (_, segment, doc), score, .. }| RankedHit {
            slot,
            segment,
            doc,
            score,
            ..RankedHit::default()
        };
        let hits = fetch::each(self, &self.job.source.fetch, &Vec::from_iter(choices.iter().map(hit)))?;
        for (choice, hit) in choices.iter_mut().zip(hits) {
            (choice.place.0, choice.hit) = (Some(slot), String::from_utf8_lossy(&hit).into_owned());
        }
        Ok(())
    }

    fn collate(&self, template: &Value, params: &Object) -> Result<bool> {
        let mut template = if template.is_object() { template.clone() } else { json!({"source": template}) };
        if template.get("id").is_none() {
            template["lang"] = "mustache".into();
        }
        let rendered =
            Template::parse(Script::parse(&template)?.code(&self.job.state)?)?.render(&params.clone().into())?;
        let unreadable = |error| Error::parsing(format!("the query of [collate] is not JSON: {error}"));
        let (context, query) = (self.context(), Query::parse(&serde_json::from_str(&rendered).map_err(unreadable)?)?);
        let request = TopRequest { track_total_up_to: Some(1), ..TopRequest::default() };
        Ok(top_hits(&Plan::compile(&query, &context)?, &context, &request)?.total > 0)
    }
}
