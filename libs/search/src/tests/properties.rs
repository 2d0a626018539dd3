//! Exhaustive scoring agrees with the model, and every shortcut agrees with exhaustive scoring.

use std::cmp::Reverse;
use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use shoal_dsl::SortSpec;
use shoal_dsl::query::Query;
use shoal_model::ErrorKind;
use shoal_reduce::SortValue;
use shoal_resources::Budget;

use super::generate::{self, Doc};
use super::shard::Shard;
use super::{model, seeds};
use crate::scorer::Scratch;
use crate::top::seq_no;
use crate::window::{Batch, MISS, Window};
use crate::{After, Docs, FilterCache, Hit, Plan, ShardContext, TopRequest, collapsed_hits, top_hits};

const QUERIES: usize = 40;

fn for_each_query(salt: u64, check: impl Fn(&Shard, &[Doc], &Value, &mut Rng, &str)) {
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed << 8 | salt);
        let (shard, docs) = generate::shard(rng);
        for _ in 0..QUERIES {
            let depth = rng.u32(..3);
            let query = generate::query(rng, depth);
            check(&shard, &docs, &query, rng, &format!("seed {seed}, {query}"));
        }
    }
}

/// Every match in the order written, scored with no floor.
fn exhaustive(shard: &Shard, plan: &Plan) -> Vec<Hit> {
    let (mut hits, mut scratch) = (Vec::new(), Scratch::default());
    for (segment, live) in shard.snapshot.segments.iter().enumerate() {
        let Some(mut scorer) = plan.opener(live).unwrap().scored().unwrap() else { continue };
        let max_doc = live.segment.num_docs();
        for start in (0..max_doc).step_by(Window::MAX as usize) {
            let mut batch = Batch::default();
            scorer.find(Window::around(start, Window::MAX, max_doc), MISS, &mut batch, &mut scratch).unwrap();
            hits.extend(batch.iter().map(|(doc, score)| {
                let seq_no = seq_no(&live.segment, doc).unwrap();
                Hit { segment, doc, seq_no, score: Some(score as f32), sort: Vec::new() }
            }));
        }
    }
    hits
}

fn unscored_matches(shard: &Shard, plan: &Plan) -> Vec<(usize, u32)> {
    let mut found = Vec::new();
    for (segment, live) in shard.snapshot.segments.iter().enumerate() {
        let mut matches = plan.matches(live).unwrap();
        while let Some(docs) = matches.next_batch().unwrap() {
            match docs {
                Docs::Range(range) => found.extend(range.map(|doc| (segment, doc))),
                Docs::List(list) => found.extend(list.iter().map(|&doc| (segment, doc))),
            }
        }
    }
    found
}

fn places(hits: &[Hit]) -> Vec<(usize, u32)> {
    hits.iter().map(|hit| (hit.segment, hit.doc)).collect()
}

fn by_falling_score(mut hits: Vec<Hit>) -> Vec<Hit> {
    hits.sort_by(|a, b| b.score.partial_cmp(&a.score).unwrap());
    hits
}

fn past(hit: &Hit) -> After<'_> {
    After::Hit { sort: &hit.sort, score: hit.score, segment: hit.segment, doc: hit.doc }
}

fn page_size(rng: &mut Rng) -> usize {
    [1, 3, 10, 10, 150][rng.usize(..5)]
}

#[test]
fn matches_and_scores_are_the_models() {
    for_each_query(0, |shard, docs, query, _, case| {
        let plan = shard.plan(query).unwrap();
        let hits = exhaustive(shard, &plan);
        let scored = (0..).zip(model::scores(docs, query)).filter_map(|(seq_no, score)| Some((seq_no, score?)));
        let expected: Vec<(u64, f64)> = scored.filter(|&(seq_no, _)| !docs[seq_no as usize].is_deleted).collect();
        assert_eq!(hits.len(), expected.len(), "{case}");
        for (hit, (seq_no, score)) in hits.iter().zip(expected) {
            let is_close = (f64::from(hit.score.unwrap()) - score).abs() <= 1e-5 * score.max(1.0);
            assert!(hit.seq_no == seq_no && is_close, "{hit:?} is not {seq_no} with {score}: {case}");
        }
        assert!(unscored_matches(shard, &plan) == places(&hits), "{case}");
        assert_eq!(plan.count(&shard.context(), u64::MAX), Ok(hits.len() as u64), "{case}");
    });
}

#[test]
fn pruning_by_score_loses_nothing() {
    for_each_query(1, |shard, _, query, rng, case| {
        let (plan, context) = (shard.plan(query).unwrap(), shard.context());
        let all = by_falling_score(exhaustive(shard, &plan));
        for track_total_up_to in [None, Some(100), Some(u64::MAX)] {
            let size = page_size(rng);
            let top =
                top_hits(&plan, &context, &TopRequest { size, track_total_up_to, ..TopRequest::default() }).unwrap();
            assert_eq!(top.hits, all[..size.min(all.len())], "{track_total_up_to:?}, {case}");
            let (total, limit) = (all.len() as u64, track_total_up_to.unwrap_or(0));
            assert_eq!(top.total_is_exact, track_total_up_to.is_some() && total <= limit, "{case}");
            assert!((total.min(limit)..=total).contains(&top.total), "{case}");
        }
        let Some(at) = rng.choice(0..all.len()) else { return };
        let after = Some(past(&all[at]));
        let next = top_hits(&plan, &context, &TopRequest { size: 10, after, ..TopRequest::default() }).unwrap();
        assert_eq!(next.hits, all[at + 1..all.len().min(at + 11)], "after {at}, {case}");
    });
}

#[test]
fn pruning_by_a_sort_loses_nothing() {
    for_each_query(2, |shard, docs, query, rng, case| {
        let (plan, context) = (shard.plan(query).unwrap(), shard.context());
        let (criteria, size) = (generate::sort(rng), page_size(rng));
        let sort = SortSpec::parse_list(&criteria).unwrap();
        if sort.is_empty() {
            return;
        }
        let (track_scores, track_total_up_to) = (rng.bool(), rng.choice([100, u64::MAX]));
        let shows_scores = track_scores || criteria.to_string().contains("_score");
        let mut all = exhaustive(shard, &plan);
        for hit in &mut all {
            let value = |by| model::sort_value(by, &docs[hit.seq_no as usize], hit.seq_no, hit.score.unwrap());
            hit.sort = criteria.as_array().unwrap().iter().map(value).collect();
            hit.score = hit.score.filter(|_| shows_scores);
        }
        all.sort_by(|a, b| SortValue::compare_all(&a.sort, &b.sort, &sort));
        let check = |after, from: usize| {
            let request = TopRequest { size, sort: &sort, after, track_scores, track_total_up_to, deadline: None };
            let top = top_hits(&plan, &context, &request).unwrap();
            assert_eq!(top.hits, all[from..all.len().min(from + size)], "{criteria} after {after:?}, {case}");
            let (total, limit) = (all.len() as u64, track_total_up_to.unwrap_or(0));
            assert_eq!(top.total_is_exact, total <= limit, "{criteria}, {case}");
            assert!((total.min(limit)..=total).contains(&top.total), "{criteria}, {case}");
        };
        check(None, 0);
        let Some(at) = rng.choice(0..all.len()) else { return };
        let last = &all[at];
        check(Some(past(last)), at + 1);
        let shown = |value: &SortValue| {
            let mut json = Vec::new();
            value.write_json(&mut json);
            serde_json::from_slice(&json).unwrap()
        };
        let values: Vec<Value> = last.sort.iter().map(shown).collect();
        let ties = all[at..].iter().take_while(|hit| hit.sort == last.sort).count();
        let request = TopRequest { size, sort: &sort, after: Some(After::Values(&values)), ..TopRequest::default() };
        let hits = top_hits(&plan, &context, &request).unwrap().hits;
        assert_eq!(places(&hits), places(&all[at + ties..all.len().min(at + ties + size)]), "{criteria}, {case}");
    });
}

#[test]
fn min_score_and_terminate_after_narrow_the_matches() {
    for_each_query(3, |shard, _, query, rng, case| {
        let (mut plan, context) = (shard.plan(query).unwrap(), shard.context());
        let mut kept = exhaustive(shard, &plan);
        let min_score = rng.choice(&kept).map_or(1.0, |hit| hit.score.unwrap());
        plan.keep_from_score(min_score);
        kept.retain(|hit| hit.score >= Some(min_score));
        assert!(unscored_matches(shard, &plan) == places(&kept), "from {min_score}, {case}");
        let most = rng.usize(1..2000);
        assert_eq!(plan.terminate_after(most as u64, &context), Ok(kept.len() > most), "{case}");
        kept.truncate(most);
        let request = TopRequest { size: 10, track_total_up_to: Some(u64::MAX), ..TopRequest::default() };
        let top = top_hits(&plan, &context, &request).unwrap();
        assert_eq!(top.total, kept.len() as u64, "{case}");
        assert_eq!(top.hits, by_falling_score(kept)[..top.total.min(10) as usize], "from {min_score}, {case}");
    });
}

#[test]
fn collapsing_keeps_the_best_of_each_group() {
    for_each_query(4, |shard, docs, query, rng, case| {
        let (plan, size, field) = (shard.plan(query).unwrap(), page_size(rng), rng.choice([0, 2]).unwrap());
        let (mut expected, mut seen) = (by_falling_score(exhaustive(shard, &plan)), HashSet::new());
        let group = |hit: &Hit| docs[hit.seq_no as usize].numbers[field].first().copied();
        expected.retain(|hit| seen.len() < size && seen.insert(group(hit)));
        let request = TopRequest { size, ..TopRequest::default() };
        let (top, groups) = collapsed_hits(&plan, &shard.context(), &request, generate::NUMBERS[field]).unwrap();
        assert_eq!(top.hits, expected, "{case}");
        assert!(
            groups.into_iter().eq(expected.iter().map(|hit| group(hit).map_or(SortValue::Missing, SortValue::Long))),
            "{case}"
        );
    });
}

#[test]
fn a_sorted_index_orders_ties_and_doc_by_its_keys() {
    let settings = json!({"sort.field": ["sizes", "tags"], "sort.order": ["desc", "asc"], "sort.mode": ["min", "max"]});
    for seed in seeds() {
        let rng = &mut Rng::with_seed(seed << 8 | 6);
        let (shard, docs) = generate::shard_with(&settings, rng);
        let key = |hit: &Hit| {
            let doc = &docs[hit.seq_no as usize];
            (Reverse(doc.numbers[1].first()), doc.tags.is_empty(), doc.tags.last())
        };
        for _ in 0..QUERIES / 4 {
            let (query, size, context) = (generate::query(rng, 1), page_size(rng), shard.context());
            let mut plan = shard.plan(&query).unwrap();
            let mut all = exhaustive(&shard, &plan);
            all.sort_by_key(key);
            let page = |plan: &Plan<'_>, sort: &Value, after: Option<After<'_>>| {
                let sort = &SortSpec::parse_list(sort).unwrap();
                top_hits(plan, &context, &TopRequest { size, sort, after, ..TopRequest::default() }).unwrap().hits
            };
            let (by_score, backwards) = (by_falling_score(all.clone()), all.iter().rev().cloned().collect());
            for (sort, order) in [(json!([]), &by_score), (json!("_doc"), &all), (json!({"_doc": "desc"}), &backwards)]
            {
                let expected = |from: usize| places(&order[from.min(order.len())..order.len().min(from + size)]);
                let first = page(&plan, &sort, None);
                assert_eq!(places(&first), expected(0), "seed {seed}, {sort}, {query}");
                let Some(last) = first.last() else { continue };
                let second = page(&plan, &sort, Some(past(last)));
                assert_eq!(places(&second), expected(size), "seed {seed}, {sort}, {query}");
                if let [SortValue::Long(place)] = last.sort[..] {
                    assert_eq!(places(&all[place as usize..][..1]), [(last.segment, last.doc)]);
                    assert_eq!(page(&plan, &sort, Some(After::Values(&[place.into()]))), second);
                }
            }
            assert_eq!(plan.terminate_after(20, &context), Ok(all.len() > 20));
            all.truncate(20);
            all.sort_by_key(|hit| hit.seq_no);
            assert_eq!(exhaustive(&shard, &plan), all, "seed {seed}, {query}");
        }
    }
}

#[test]
fn slices_and_the_cache_change_no_match() {
    let cache = FilterCache::new(Budget::new(50_000));
    for_each_query(5, |shard, _, query, _, case| {
        let context = ShardContext { cache: Some(&cache), ..shard.context() };
        let sliced = |id| {
            let mut plan = Plan::compile(&Query::parse(query).unwrap(), &context).unwrap();
            plan.keep_slice("_id", id, 3, &context).unwrap();
            exhaustive(shard, &plan)
        };
        let mut hits: Vec<_> = (0..3).flat_map(sliced).collect();
        hits.sort_by_key(|hit| hit.seq_no);
        assert!(hits == exhaustive(shard, &shard.plan(query).unwrap()), "{case}");
    });
    let stats = cache.stats();
    assert!(stats.hits > 0 && stats.evictions > 0 && stats.bytes <= 5_000, "{stats:?}");
}

#[test]
fn a_cancelled_search_fails() {
    let (shard, _) = generate::shard(&mut Rng::with_seed(0));
    let plan = shard.plan(&json!({"match": {"body": "w0 w1"}})).unwrap();
    shard.cancel.cancel();
    let result = top_hits(&plan, &shard.context(), &TopRequest { size: 1, ..TopRequest::default() });
    assert_eq!(result.unwrap_err().kind(), ErrorKind::TaskCancelled);
}
