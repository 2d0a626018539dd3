use serde_json::{Value, json};
use shoal_model::Result;

use super::{built_in, defined, show, terms};
use crate::{Analyzer, Analyzers, Joining, TokenKind, Utf16Offsets};

/// Each line is a request to `_analyze`, and OpenSearch 3.5's answer in the form that `answer` gives.
const RECORDED: &str = include_str!("recorded.jsonl");

fn analyzer_of(request: &Value) -> Result<Analyzer> {
    let list = |key: &str| request[key].as_array().cloned().unwrap_or_default();
    match request["analyzer"].as_str() {
        Some(name) => Ok(built_in(name)),
        None => Analyzers::default().custom(request.get("tokenizer"), &list("filter"), &list("char_filter")),
    }
}

fn answer(request: &Value, text: &str) -> Result<String> {
    let (mut shown, mut offsets) = (Vec::new(), Utf16Offsets::new(text, 0));
    analyzer_of(request)?.analyze(text, &mut |token| {
        assert!(text.get(token.start..token.end).is_some(), "{request} {text:?} {token:?}");
        let span = if token.position_length > 1 { format!("+{}", token.position_length) } else { String::new() };
        let kind = if matches!(token.kind, TokenKind::Word | TokenKind::Alphanumeric) { "" } else { token.kind.name() };
        let (start, end) = (offsets.at(token.start), offsets.at(token.end));
        shown.push(format!("{}@{}{span}:{start}-{end}{kind}", token.term, token.position));
    })?;
    Ok(shown.join("|"))
}

fn recorded() -> impl Iterator<Item = (Value, String)> {
    RECORDED.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn chains_give_the_recorded_tokens() {
    for (request, expected) in recorded() {
        let found = answer(&request, request["text"].as_str().unwrap());
        assert_eq!(found.unwrap_or_else(|error| format!("error: {}", error.reason())), expected, "{request}");
    }
}

#[test]
fn any_text_gives_tokens_in_order_and_inside_it() {
    let seeds = std::env::var("SHOAL_TEST_SEEDS").map_or(2, |count| count.parse().unwrap());
    let requests: Vec<Value> = recorded().map(|(request, _)| request).collect();
    let words: Vec<&str> =
        requests.iter().flat_map(|request| request["text"].as_str().unwrap().split_inclusive(' ')).collect();
    for seed in 0..seeds {
        let mut rng = fastrand::Rng::with_seed(seed);
        for request in &requests {
            let other = &requests[rng.usize(..requests.len())];
            let filters: Value =
                [request, other].iter().flat_map(|it| it["filter"].as_array()).flatten().cloned().collect();
            let mut mixed = request.clone();
            mixed["filter"] = filters;
            let Ok(analyzer) = analyzer_of(&mixed) else { continue };
            for _ in 0..4 {
                let mut part = |_| {
                    let word = words[rng.usize(..words.len())];
                    &word[word.floor_char_boundary(rng.usize(..4))..]
                };
                let (text, mut last) = (String::from_iter((0..seed % 3 * 4 + 3).map(&mut part)), 0);
                let outcome = analyzer.analyze(&text, &mut |token| {
                    assert!(
                        text.get(token.start..token.end).is_some() && token.position >= last,
                        "{mixed} {text:?} {token:?}"
                    );
                    last = token.position;
                });
                assert!(
                    outcome.as_ref().map_or_else(|error| error.status() == 400, |used| *used >= last),
                    "{mixed} {text:?}"
                );
            }
        }
    }
}

#[test]
fn chains_that_explode_are_refused() {
    let doubling = json!({"type": "pattern_replace", "pattern": "(.+)", "replacement": "$1$1$1$1"});
    let long = json!({"type": "edge_ngram", "max_gram": 20_000});
    for (request, text) in [
        (json!({"tokenizer": "keyword", "filter": [long, long]}), "a".repeat(20_000)),
        (json!({"tokenizer": long}), "a".repeat(20_000)),
        (json!({"tokenizer": "keyword", "char_filter": vec![doubling; 40]}), "a".into()),
    ] {
        assert_eq!(analyzer_of(&request).unwrap().analyze(&text, &mut |_| {}).unwrap_err().status(), 400, "{request}");
    }
}

#[test]
fn chinese_is_cut_into_words() {
    assert_eq!(terms(&built_in("ik_smart"), "我们在北京大学学习Ｒust，很好。"), "我们|在|北京大学|学习|rust|很|好");
    let placed =
        show(&built_in("ik_max_word"), "北京大学的图书馆", |token| format!("{}{}", token.term, token.position));
    assert_eq!(placed, "北京大学0|北京0|大学0|的1|图书馆2|图书2|书馆2");
    let own =
        defined(&json!({"analyzer.a.type": "smartcn", "analyzer.a.user_dictionary": ["大学学 3 n", "T恤"]})).unwrap();
    assert_eq!(terms(&own.get("a").unwrap(), "北京大学学T恤 AT恤"), "北京|大学学|t恤|at|恤");
}

#[test]
fn thai_is_cut_into_words() {
    assert_eq!(terms(&built_in("thai"), "แมวและปลา Cat ๑๒"), "แมว|ปลา|cat|12");
}

#[test]
fn wrappers_follow_the_graph() {
    let analyzer = built_in("stop");
    assert_eq!(terms(&analyzer.with_shingles(2), "big fox in den"), "big fox|fox ");
    assert_eq!(
        terms(&analyzer.with_prefix_shingles(2).with_edge_ngrams(3, 4, true), "ox den"),
        "ox |ox d|ox den|den|den "
    );
    let synonyms =
        json!({"tokenizer": "letter", "filter": [{"type": "synonym_graph", "synonyms": ["ny, new york"]}, "stop"]});
    let paths =
        |keeps_holes| analyzer_of(&synonyms).unwrap().paths("ny is big", Joining { separator: Some('_'), keeps_holes });
    assert_eq!(paths(true).unwrap(), ["new_york__big", "ny__big"]);
    assert_eq!(paths(false).unwrap(), ["new_york_big", "ny_big"]);
}

#[test]
fn files_come_only_from_the_config_directory() {
    let root = tempfile::tempdir().unwrap();
    let (dir, outside) = (root.path().join("config"), root.path().join("outside.txt"));
    std::fs::create_dir(&dir).unwrap();
    std::fs::write(&outside, "a").unwrap();
    std::fs::write(dir.join("stop.txt"), "\u{FEFF}a\r\n# b\r\n\r\n c ").unwrap();
    std::os::unix::fs::symlink(&outside, dir.join("link.txt")).unwrap();
    crate::set_config_dir(dir.clone());
    let with = |path: &str| defined(&json!({"analyzer.a.type": "stop", "analyzer.a.stopwords_path": path}));
    let first = with("stop.txt").unwrap();
    assert_eq!(terms(&first.get("a").unwrap(), "a b c"), "b");
    std::fs::write(dir.join("stop.txt"), "b").unwrap();
    assert_eq!(terms(&with("stop.txt").unwrap().get("a").unwrap(), "a b c"), "a|c");
    for path in ["../outside.txt", "../absent.txt", "link.txt", outside.to_str().unwrap()] {
        assert!(with(path).unwrap_err().reason().contains("outside the config directory"), "{path}");
    }
}
