use std::sync::Arc;

use serde_json::json;
use shoal_model::{ClusterId, ClusterState, ErrorKind, Script, ScriptCode};
use shoal_resources::{Budget, Cancel};

use super::run;
use crate::cache::Cache;
use crate::scripts::{Lang, Program};
use crate::{Context, Scripts, meter};

#[track_caller]
fn assert_refused(source: &str, reason: &str) {
    let error = run(source).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
    assert_eq!(meter::bytes(), 0, "a value is still held");
}

#[test]
fn work_and_memory_are_bounded_and_no_catch_hides_it() {
    let doubling = format!("def s = 'x'; try {{ {} }} catch (Exception e) {{ return 1 }}", "s += s;".repeat(40));
    assert_refused(&doubling, "at most [128mb]");
    assert_refused("new long[2000000000]", "at most [128mb]");
    let long_text = "def s = 'x'; for (int i = 0; i < 24; i++) { s += s }";
    assert_refused(&format!("{long_text} for (int i = 0; i < 999; i++) {{ s.equals(s) }}"), "steps");
    assert_refused(
        &format!("{long_text} def l = [s]; for (int i = 0; i < 50; i++) {{ l = [l, l] }} '' + l"),
        "at most [128mb]",
    );
    assert_refused(
        "try { return 'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa' =~ /(a|aa)+\\1(?=c)/ } catch (Exception e) { return 1 }",
        "too long",
    );
}

#[test]
fn deep_source_is_refused_and_the_deepest_allowed_runs() {
    let shapes = [
        ("(", "1", ")"),
        ("[", "1", "]"),
        ("- ", "1", ""),
        ("{", "1", "}"),
        ("", "'a'", ".trim()"),
        ("if (true) ", "1", ""),
        ("Math.abs(", "1", ")"),
    ];
    for (open, middle, close) in shapes {
        let nest = |depth: usize| format!("{}{middle}{}", open.repeat(depth), close.repeat(depth));
        assert_refused(&nest(2000), "nest at most");
        let deepest = (1..200).rev().find(|&depth| run(&nest(depth)).is_ok());
        assert!(deepest >= Some(99), "{open}{close}");
    }
    assert_eq!(run(&["1"; 5000].join("+")).unwrap(), "5000");
    let deep_recursion =
        format!("def f(def x) {{ {}[x].stream().map(y -> f(y)){} }} f(1)", "Math.abs(".repeat(110), ")".repeat(110));
    assert_refused(&deep_recursion, "nest too deep");
}

#[test]
fn values_that_nest_deeper_than_the_stack_are_freed() {
    let nest = "def l = []; for (int i = 0; i < 30000; i++) { l = [Optional.of(l), l] }";
    assert_eq!(run(&format!("{nest} 1")).unwrap(), "1");
    assert_refused(&format!("{nest} l.hashCode()"), "nest at most");
}

#[test]
fn a_collection_cannot_hold_itself() {
    for source in [
        "def l = []; l.add(l)",
        "def m = [:]; m.a = [[m]]",
        "def l = [1]; l[0] = Optional.of(l)",
        "def s = new HashSet(); s.add([s])",
    ] {
        assert_refused(source, "self-referencing");
    }
}

#[test]
fn a_script_answers_to_the_budget_and_to_cancellation() {
    let (budget, cancel) = (Budget::new(1 << 20), Cancel::new());
    let scripts = Scripts::new(Arc::new(ClusterState::empty(ClusterId::random())), budget.clone(), cancel.clone());
    let kind =
        |source: &str| scripts.compile(&Script::parse(&json!(source))?, Context::Test)?.runner()?.run().map(drop);
    assert_eq!(kind("new int[200000]").unwrap_err().kind(), ErrorKind::CircuitBreaking);
    assert_eq!((kind("new int[40000]"), budget.used()), (Ok(()), 0));
    cancel.cancel();
    assert_eq!(kind("for (int i = 0; i >= 0; i = 1) {}").unwrap_err().kind(), ErrorKind::TaskCancelled);
}

#[test]
fn the_cache_keeps_what_is_used_and_drops_the_rest() {
    let mut cache = Cache::default();
    let key = |number: usize| (Lang::Painless, Context::Test, number.to_string().into());
    let code = Arc::new(ScriptCode::new("painless", &json!(format!("1{}", " ".repeat(60_000)))).unwrap());
    let program = Arc::new(Program::compile(&code, Lang::Painless, Context::Test).unwrap());
    for number in 0..20 {
        cache.insert(key(number), program.clone());
        assert!(cache.get(&key(0)).is_some());
    }
    assert!(cache.get(&key(1)).is_none() && Arc::strong_count(&program) < 8);
}

/// Cuts and splices the recorded scripts. Whatever results must end in a value or an error.
#[test]
fn mangled_scripts_never_panic() {
    let scripts: Vec<&str> =
        include_str!("answers.txt").lines().step_by(2).filter(|source| !source.contains("while")).collect();
    let extremes = [
        "0",
        "-1",
        "Long.MIN_VALUE",
        "Long.MAX_VALUE",
        "Integer.MAX_VALUE",
        "null",
        "''",
        "'é😀'",
        "[]",
        "[:]",
        "1e300",
    ];
    let seeds: u64 = std::env::var("SHOAL_TEST_SEEDS").map_or(20, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds * 100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let source = scripts[random.usize(..scripts.len())];
        let numbers: Vec<usize> = source.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect();
        let mangled = match random
            .choice(numbers)
            .filter(|_| seed % 4 > 0 && !source.contains("for (int") && !source.contains("fib"))
        {
            Some(at) => {
                let digit = |c: char| c.is_ascii_digit();
                let extreme = extremes[random.usize(..extremes.len())];
                format!("{}{extreme}{}", source[..at].trim_end_matches(digit), source[at..].trim_start_matches(digit))
            }
            None => {
                let from = source.floor_char_boundary(random.usize(..source.len()));
                format!("{}{}", &source[..from], &source[source.ceil_char_boundary(from + random.usize(1..9))..])
            }
        };
        assert!(std::panic::catch_unwind(|| run(&mangled)).is_ok(), "{mangled}");
        assert_eq!(meter::bytes(), 0, "{mangled}");
    }
}
