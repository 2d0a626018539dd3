//! What no recording of hits shows: classic scores, limits, and the parts of a search around its query.

use serde_json::{Value, json};
use shoal_dsl::SortSpec;
use shoal_dsl::query::{Query, Rescore};
use shoal_model::Result;
use shoal_reduce::RankedHit;

use super::shard::Shard;
use crate::{After, Hit, Pattern, Plan, Rescorer, TopRequest, nested_identity, top_hits};

fn shard(properties: Value, docs: Value) -> Shard {
    let mut shard = Shard::new(&json!({}), &json!({"properties": properties}));
    shard.add_segment(docs.as_array().unwrap().iter().map(|doc| (doc.clone(), false)));
    shard
}

fn books() -> Shard {
    let lines = json!({"type": "nested", "properties": {"n": {"type": "long"}}});
    let parts = json!({"type": "nested", "properties": {"name": {"type": "text"}, "lines": lines}});
    let properties = json!({"title": {"type": "text"}, "year": {"type": "long"}, "parts": parts, "at": {"type": "geo_point"}, "q": {"type": "percolator"}});
    let docs = json!([
        {"title": "red fox", "year": 4, "at": [0, 0], "parts": [{"name": "a", "lines": {"n": 1}}, {"name": "b", "lines": [{"n": 0}, {"n": 1}]}]},
        {"title": "red red dog", "year": 9, "at": [1, 0], "parts": {"name": "b"}, "q": {"match": {"title": "cat"}}},
        {"title": "red cat", "at": [179.99, 0], "q": {"range": {"year": {"gt": 5}}}},
    ]);
    shard(properties, docs)
}

fn best(shard: &Shard, plan: &Plan<'_>) -> Result<Vec<Hit>> {
    Ok(top_hits(plan, &shard.context(), &TopRequest { size: 10, ..TopRequest::default() })?.hits)
}

fn scores(shard: &Shard, query: Value) -> Result<Vec<(u64, f32)>> {
    Ok(best(shard, &shard.plan(&query)?)?.iter().map(|hit| (hit.seq_no, hit.score.unwrap())).collect())
}

fn ids(shard: &Shard, query: Value) -> Vec<u64> {
    scores(shard, query).unwrap().into_iter().map(|(id, _)| id).collect()
}

#[test]
fn classic_scores_follow_the_practical_scoring_function() {
    let docs = json!([{"t": "a a b c"}, {"t": "a"}, {"t": "c"}, {"t": "c"}, {"t": "c"}]);
    let shard = shard(json!({"t": {"type": "text", "similarity": "classic"}}), docs);
    let (a, b) = (1.0 + (5f32 / 3.0).ln(), 1.0 + (5f32 / 2.0).ln());
    let query_norm = 1.0 / a.hypot(b);
    // Four words have a norm of a half. The second document matches half of the query.
    let expected = [query_norm * (2f32.sqrt() * a * a + b * b) * 0.5, 0.5 * query_norm * a * a];
    let found = scores(&shard, json!({"match": {"t": "a b"}})).unwrap();
    assert_eq!(found.len(), 2);
    assert!(
        found.iter().zip(expected).all(|((_, found), expected)| (found - expected).abs() < 1e-6),
        "{found:?} {expected:?}"
    );
}

#[test]
fn rings_and_cells_reach_across_the_dateline() {
    let shard = books();
    // A degree of the equator is 111.2 km.
    assert_eq!(ids(&shard, json!({"geo_distance_range": {"at": [0, 0], "gt": "111km", "lte": "112km"}})), [1]);
    assert_eq!(ids(&shard, json!({"geo_distance_range": {"at": [0, 0], "from": "112km"}})), [2]);
    assert_eq!(ids(&shard, json!({"geo_distance_range": {"at": [-179.99, 0], "to": "3km"}})), [2]);
    let cell = |neighbors| json!({"geohash_cell": {"at": [-179.9, 0.1], "precision": 3, "neighbors": neighbors}});
    assert_eq!((ids(&shard, cell(false)), ids(&shard, cell(true))), (vec![], vec![2]));
    assert_eq!(ids(&shard, json!({"geohash_cell": {"at": "s00"}})), [0, 1]);
}

#[test]
fn a_function_fails_only_on_documents_that_the_rest_accepts() {
    let (shard, by_year) = (books(), json!({"function_score": {"field_value_factor": {"field": "year"}}}));
    assert!(scores(&shard, by_year.clone()).unwrap_err().reason().contains("Missing value"));
    let guarded = json!({"bool": {"must": by_year, "must_not": {"match": {"title": "cat"}}}});
    let either = json!({"bool": {"should": [guarded, {"match_all": {"boost": 0.5}}]}});
    assert_eq!(scores(&shard, either), Ok(vec![(1, 9.5), (0, 4.5), (2, 0.5)]));
    assert_eq!(scores(&shard, guarded), Ok(vec![(1, 9.0), (0, 4.0)]));
}

#[test]
fn inner_hits_are_found_level_by_level() {
    let shard = books();
    let context = shard.context();
    let lines = json!({"nested": {"path": "parts.lines", "query": {"term": {"parts.lines.n": 1}}, "inner_hits": {}}});
    let named = json!({"bool": {"must": [lines, {"match": {"parts.name": {"query": "b", "_name": "second"}}}]}});
    let query = json!({"nested": {"path": "parts", "query": named, "inner_hits": {}}});
    let mut hit = best(&shard, &shard.plan(&query).unwrap()).unwrap().remove(0);
    let (root, mut levels, mut names) = (hit.doc, Query::parse(&query).unwrap().inner_hits().unwrap(), Vec::new());
    while let Some(inner) = levels.pop() {
        let mut plan = Plan::compile_inner(&inner, &context).unwrap().unwrap();
        plan.focus_on(&context, hit.segment, hit.doc).unwrap();
        [hit] = best(&shard, &plan).unwrap().try_into().unwrap();
        names.extend(plan.matched_names(&context, hit.segment, hit.doc).unwrap().into_iter().map(|(name, _)| name));
        levels = inner.children;
    }
    assert_eq!(nested_identity(&context, 0, hit.doc), Ok((root, vec![("parts".into(), 1), ("parts.lines".into(), 1)])));
    assert_eq!(names, ["second"]);
}

#[test]
fn percolation_lists_the_documents_that_each_stored_query_matches() {
    let shard = books();
    let documents = json!([{"title": "a cat", "year": 7}, {"title": "dog", "other": 1}, {"title": "cat"}]);
    let plan = shard.plan(&json!({"percolate": {"field": "q", "documents": documents}})).unwrap();
    let slots = |hit: Hit| (hit.seq_no, plan.percolator_slots(&shard.context(), 0, hit.doc).unwrap().remove(0).1);
    assert_eq!(
        best(&shard, &plan).unwrap().into_iter().map(slots).collect::<Vec<_>>(),
        [(2, vec![0]), (1, vec![0, 2])]
    );
}

#[test]
fn rescoring_changes_only_its_window() {
    let shard = books();
    let query =
        json!({"rescore_query": {"range": {"year": {"gt": 0}}}, "query_weight": 0.5, "rescore_query_weight": 3});
    let rescorer =
        Rescorer::compile(&Rescore::parse_list(&json!({"window_size": 1, "query": query})).unwrap(), &shard.context())
            .unwrap();
    let (plan, context) = (shard.plan(&json!({"match_all": {}})).unwrap(), shard.context());
    let ranked = |hit: Hit| RankedHit { doc: hit.doc, score: hit.score.unwrap(), ..RankedHit::default() };
    let mut hits: Vec<_> = best(&shard, &plan).unwrap().into_iter().map(ranked).collect();
    rescorer.apply(&mut hits).unwrap();
    let explained = |hit: &RankedHit| rescorer.explain(&context, plan.explain(&context, 0, hit.doc).unwrap(), hit);
    let scores: Vec<_> = hits.iter().map(|hit| (hit.score, explained(hit).unwrap().value)).collect();
    assert_eq!(scores, [(3.5, 3.5), (0.5, 0.5), (0.5, 0.5)]);
}

#[test]
fn a_query_is_described_and_says_what_to_highlight() {
    let shard = books();
    let plan = shard
        .plan(&json!({"query_string": {"query": "\"red fox\"~1 AND do* -cat", "default_field": "title"}}))
        .unwrap();
    assert_eq!(plan.describe(), "+title:\"red fox\"~1 +title:do* -title:cat");
    let [phrase, prefix] = &plan.sought(&shard.context()).unwrap()[..] else { panic!("not two") };
    assert!(phrase.slop == 1 && phrase.words[1].any_of[0].matches(b"fox") && prefix.words[0].any_of[0].matches(b"dog"));
}

#[test]
fn what_would_blow_up_is_refused() {
    let deep = "(".repeat(400) + "a" + &")".repeat(400);
    for pattern in ["[ab]*a[ab]{30}", "((a{999}){999}){999}", "(){2000000000}", &deep, &format!("a{}", "*".repeat(900))]
    {
        assert_eq!(Pattern::regexp(pattern).err().map(|error| error.status()), Some(400), "{pattern}");
    }
    let choice = json!({"any_of": {"intervals": [{"match": {"query": "a b"}}, {"match": {"query": "c d"}}]}});
    let queries = [
        json!({"query_string": {"query": deep}}),
        json!({"simple_query_string": {"query": deep}}),
        json!({"simple_query_string": {"query": "a+a|".repeat(200), "fields": ["title"]}}),
        json!({"fuzzy": {"title": "a".repeat(300)}}),
        json!({"intervals": {"title": {"all_of": {"intervals": vec![choice; 40], "max_gaps": 1}}}}),
    ];
    let shard = books();
    queries
        .iter()
        .for_each(|query| assert_eq!(shard.plan(query).err().map(|error| error.status()), Some(400), "{query}"));
}

#[test]
fn no_query_string_panics() {
    let (shard, mut rng) = (books(), fastrand::Rng::with_seed(0));
    let pieces: Vec<_> = "a é AND OR NOT TO title year 1 u"
        .split(' ')
        .map(String::from)
        .chain("+-!():^[]{}\"~*?\\/<>=|&  #@,".chars().map(String::from))
        .collect();
    for _ in 0..3000 {
        let text: String = (0..rng.usize(1..9)).map(|_| pieces[rng.usize(..pieces.len())].as_str()).collect();
        assert!(scores(&shard, json!({"simple_query_string": {"query": text}})).is_ok(), "{text}");
        for query in [json!({"query_string": {"query": text}}), json!({"regexp": {"title": text}})] {
            assert!(scores(&shard, query).err().is_none_or(|error| error.status() == 400), "{text}");
        }
    }
}

#[test]
fn the_deepest_query_runs_and_is_explained() {
    let text = "(dog ".repeat(64) + "red" + &")".repeat(64);
    let wrap = |inner, _| json!({"function_score": {"query": inner, "weight": 1, "min_score": 0}});
    let (shard, query) =
        (books(), (1..50).fold(json!({"query_string": {"query": text, "default_field": "title"}}), wrap));
    let plan = shard.plan(&query).unwrap();
    let hit = best(&shard, &plan).unwrap().remove(0);
    assert_eq!((hit.seq_no, hit.score), (1, Some(plan.explain(&shard.context(), 0, hit.doc).unwrap().value)));
}

#[test]
fn a_script_sorts_by_text_across_segments_and_pages() {
    let mut shard = shard(json!({"n": {"type": "long"}}), json!([{"n": 9}, {"n": 10}, {}]));
    shard.add_segment([100, 2].map(|n| (json!({"n": n}), false)));
    let sort = SortSpec::parse_list(&json!({"_script": {"type": "string", "script": "'n' + doc['n'].value"}})).unwrap();
    let (plan, after) = (shard.plan(&json!({"exists": {"field": "n"}})).unwrap(), [json!("n10")]);
    let request = TopRequest { size: 2, sort: &sort, after: Some(After::Values(&after)), ..TopRequest::default() };
    let hits = top_hits(&plan, &shard.context(), &request).unwrap().hits;
    assert_eq!(hits.iter().map(|hit| hit.seq_no).collect::<Vec<_>>(), [3, 4]);
}

#[test]
fn a_query_string_over_all_fields_is_still_held_to_its_syntax_and_limits() {
    let shard = books();
    let refusal = |text: String| shard.plan(&json!({"query_string": {"query": text}})).err().unwrap();
    assert!(refusal(format!("/{}/", "a".repeat(1001))).reason().contains("The length of regex [1001]"));
    assert_eq!(refusal("/api/v2/cart".into()).cause().unwrap().kind(), shoal_model::ErrorKind::IllegalArgument);
    let null_field = shard.plan(&json!({"query_string": {"query": "a", "fields": ["title", null]}})).err().unwrap();
    assert_eq!(null_field.reason(), "[query_string] field name in [fields] cannot be null");
}

#[test]
fn a_shape_scores_nothing_and_a_boost_is_explained() {
    let shard = shard(json!({"area": {"type": "geo_shape"}}), json!([{"area": "POINT (1 2)"}]));
    assert_eq!(scores(&shard, json!({"geo_shape": {"area": {"shape": "BBOX (0, 3, 3, 0)"}}})), Ok(vec![(0, 0.0)]));
    let plan = shard.plan(&json!({"script_score": {"query": {"match_all": {}}, "script": "3", "boost": 2}})).unwrap();
    let explanation = plan.explain(&shard.context(), 0, 0).unwrap();
    assert_eq!((explanation.value, explanation.details[0].value), (6.0, 2.0));
}

#[test]
fn the_nearest_few_are_the_start_of_the_whole_order() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut place = |_| json!([f64::from(rng.i32(-40..40)) / 8.0, 60.0 + f64::from(rng.i32(-40..40)) / 8.0]);
    let docs: Vec<_> = (0..1500).map(|n| json!({"at": Vec::from_iter((0..n % 3).map(&mut place))})).collect();
    let shard = shard(json!({"at": {"type": "geo_point"}}), docs.into());
    let plan = shard.plan(&json!({"match_all": {}})).unwrap();
    for (origin, mode) in [([0.1, 60.0], "min"), ([4.0, 64.0], "avg"), ([170.0, -80.0], "max")] {
        let sort =
            &SortSpec::parse_list(&json!([{"_geo_distance": {"at": origin, "unit": "km", "mode": mode}}])).unwrap();
        let hits =
            |size| top_hits(&plan, &shard.context(), &TopRequest { size, sort, ..TopRequest::default() }).unwrap().hits;
        let all = hits(1500);
        assert!([1, 10, 200, 1100].into_iter().all(|size| hits(size) == all[..size]), "{origin:?}");
    }
}

#[test]
fn the_best_few_by_a_decay_are_the_start_of_the_whole_order() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut place = |_| json!([rng.f64() * 360.0 - 180.0, 60.0 + rng.f64() * 25.0]);
    let count = |n| if n % 1000 == 999 { 0 } else { 1 + n % 2 };
    let docs: Vec<_> = (0..3000).map(|n| json!({"at": Vec::from_iter((0..count(n)).map(&mut place))})).collect();
    let shard = shard(json!({"at": {"type": "geo_point"}}), docs.into());
    for (curve, origin, offset, mode, weight) in [
        ("gauss", [0.1, 70.0], "0km", "min", 1.0),
        ("gauss", [179.9, 62.0], "200km", "avg", 0.25),
        ("exp", [-170.0, 84.0], "10km", "max", 3.0),
        ("linear", [20.0, 58.0], "0km", "sum", 2.0),
    ] {
        let decay = json!({"at": {"origin": origin, "scale": "300km", "offset": offset}, "multi_value_mode": mode});
        let query = json!({"function_score": {"functions": [{curve: decay, "weight": weight}], "boost": 2}});
        let plan = shard.plan(&query).unwrap();
        let hits =
            |size| top_hits(&plan, &shard.context(), &TopRequest { size, ..TopRequest::default() }).unwrap().hits;
        let all = hits(3000);
        assert!([1, 5, 20, 300].into_iter().all(|size| hits(size) == all[..size]), "{query}");
    }
}
