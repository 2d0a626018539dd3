//! Second queries that change the scores of a shard's best hits.

use shoal_dsl::query::{Combine, Rescore};
use shoal_model::Result;
use shoal_reduce::RankedHit;

use crate::sort::put_in_index_order;
use crate::{Explanation, Plan, ShardContext};

pub struct Rescorer<'a>(Vec<Step<'a>>);

struct Step<'a> {
    plan: Plan<'a>,
    window_size: usize,
    weights: (f32, f32),
    mode: Combine,
}

impl Step<'_> {
    /// `second` is not a number where the query does not match.
    fn combine(&self, first: f32, second: f32) -> f32 {
        let first = first * self.weights.0;
        if second.is_nan() { first } else { self.mode.apply(first.into(), (second * self.weights.1).into()) as f32 }
    }
}

impl<'a> Rescorer<'a> {
    pub fn compile(rescores: &[Rescore], context: &ShardContext<'a>) -> Result<Self> {
        let step = |rescore: &Rescore| {
            let (plan, weights) =
                (Plan::compile(&rescore.query, context)?, (rescore.query_weight, rescore.rescore_query_weight));
            Ok(Step { plan, window_size: rescore.window_size, weights, mode: rescore.score_mode })
        };
        rescores.iter().map(step).collect::<Result<_>>().map(Self)
    }

    pub fn plans(&self) -> impl Iterator<Item = &Plan<'a>> {
        self.0.iter().map(|step| &step.plan)
    }

    /// How many hits it needs to see.
    pub fn window(&self) -> usize {
        self.0.iter().map(|step| step.window_size).max().unwrap_or(0)
    }

    /// Takes hits by falling score, and leaves them so.
    pub fn apply(&self, hits: &mut [RankedHit]) -> Result<()> {
        for (number, step) in self.0.iter().enumerate() {
            let (context, window) = (&step.plan.context, step.window_size.min(hits.len()));
            hits[..window].sort_unstable_by_key(|hit| (hit.segment, hit.doc));
            hits[..window].iter_mut().for_each(|hit| hit.rescored_by |= 1 << number);
            let mut seconds = Vec::with_capacity(hits.len());
            for run in hits[..window].chunk_by(|a, b| a.segment == b.segment) {
                let docs: Vec<_> = run.iter().map(|hit| hit.doc).collect();
                step.plan.scores(&context.snapshot.segments[run[0].segment as usize])?.of(&docs, &mut seconds)?;
            }
            seconds.resize(hits.len(), f32::NAN);
            for (hit, second) in hits.iter_mut().zip(seconds) {
                hit.score = step.combine(hit.score, second);
            }
            put_in_index_order(hits, context)?;
            hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        }
        Ok(())
    }

    /// `first` explains the score that the hit had before.
    pub fn explain(&self, context: &ShardContext<'_>, first: Explanation, hit: &RankedHit) -> Result<Explanation> {
        let weighted = |own: Explanation, weight: f32, name: &str| {
            Explanation::of(own.value * weight, "product of:", vec![own, Explanation::of(weight, name, Vec::new())])
        };
        self.0.iter().enumerate().try_fold(first, |first, (number, step)| {
            if hit.rescored_by >> number & 1 == 0 {
                return Ok(weighted(first, step.weights.0, "primaryWeight"));
            }
            let second = step.plan.explain(context, hit.segment as usize, hit.doc)?;
            let value = step.combine(first.value, second.value);
            let first = weighted(first, step.weights.0, "primaryWeight");
            let description = format!("{:?} of:", step.mode).to_lowercase().replace("multiply", "product");
            Ok(match second.matched {
                true => Explanation::of(
                    value,
                    description,
                    vec![first, weighted(second, step.weights.1, "secondaryWeight")],
                ),
                false => first,
            })
        })
    }
}
