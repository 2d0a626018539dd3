//! Expected tokens are OpenSearch 3.5's.

mod chains;

use std::borrow::Cow;

use serde_json::{Value, json};
use shoal_model::{IndexSettings, Result};

use crate::{Analyzer, Analyzers, Token};

fn show(analyzer: &Analyzer, text: &str, one: impl Fn(Token<'_>) -> String) -> String {
    let mut shown = Vec::new();
    analyzer.analyze(text, &mut |token| shown.push(one(token))).unwrap();
    shown.join("|")
}

fn terms(analyzer: &Analyzer, text: &str) -> String {
    show(analyzer, text, |token| token.term.to_owned())
}

fn built_in(name: &str) -> Analyzer {
    Analyzer::clone(&Analyzers::default().get(name).unwrap())
}

fn defined(analysis: &Value) -> Result<Analyzers> {
    let options = analysis.as_object().unwrap().iter();
    let explicit = options.map(|(key, value)| (format!("index.analysis.{key}"), value.clone())).collect();
    Analyzers::new(&IndexSettings { explicit, ..IndexSettings::default() })
}

#[test]
fn standard_words() {
    for (text, expected) in [
        ("Don't e-mail Bob@Example.com, it's 3.14!", "don't|e|mail|bob|example.com|it's|3.14"),
        ("GET /a_b/v1.2.html?x=1,000;2 a:b 1:2 __ _x_", "get|a_b|v1.2|html|x|1,000;2|a:b|1|2|_x_"),
        ("İSTANBUL ΟΔΟΣ Straße l’été cafe\u{301}", "istanbul|οδοσ|straße|l’été|cafe\u{301}"),
        ("צה\"ל ג' a\"b", "צה\"ל|ג'|a|b"),
        ("👩‍👩‍👧🇫🇷🇩🇪👍🏽 #️⃣ 🇫", "👩‍👩‍👧|🇫🇷|🇩🇪|👍🏽|#️⃣"),
        (" \n.", ""),
    ] {
        assert_eq!(terms(&built_in("standard"), text), expected);
    }
}

#[test]
fn standard_kinds() {
    assert_eq!(
        show(&built_in("standard"), "x1 12 東京のタワー 서울 ภาษาไทย ☃", |token| format!(
            "{}{}",
            token.term,
            token.kind.name()
        )),
        "x1<ALPHANUM>|12<NUM>|東<IDEOGRAPHIC>|京<IDEOGRAPHIC>|の<HIRAGANA>|タワー<KATAKANA>|서울<HANGUL>|\
         ภาษาไทย<SOUTHEAST_ASIAN>|☃<EMOJI>"
    );
}

#[test]
fn long_tokens_are_split() {
    let lengths = |name, text: &str| show(&built_in(name), text, |token| token.term.encode_utf16().count().to_string());
    assert_eq!(lengths("standard", &"a".repeat(600)), "255|255|90");
    assert_eq!(lengths("standard", &"𝐀".repeat(130)), "254|6");
    assert_eq!(lengths("whitespace", &"𝐀".repeat(130)), "256|4");
    assert_eq!(lengths("standard", &("_".repeat(1000) + "a")), "255");
    assert_eq!(lengths("keyword", &"a".repeat(600)), "600");
}

#[test]
fn a_long_run_that_makes_no_token_is_passed_once() {
    let tokenizer = json!({"type": "standard", "max_token_length": 100_000});
    let analyzer = Analyzers::default().custom(Some(&tokenizer), &[], &[]).unwrap();
    assert_eq!(terms(&analyzer, &("_".repeat(100_000) + " " + &"\u{200D}".repeat(100_000) + " end")), "end");
}

#[test]
fn other_built_in_analyzers() {
    let text = "The 2nd\u{A0}Qüick-Fox\u{2003}ran";
    assert_eq!(terms(&built_in("simple"), text), "the|nd|qüick|fox|ran");
    assert_eq!(terms(&built_in("stop"), text), "nd|qüick|fox|ran");
    assert_eq!(terms(&built_in("whitespace"), text), "The|2nd\u{A0}Qüick-Fox|ran");
    assert_eq!(terms(&built_in("keyword"), text), text);
    assert_eq!(built_in("keyword").analyze("", &mut |token| assert_eq!(token.term, "")), Ok(1));
    assert_eq!(Analyzers::default().get("klingon"), None);
}

#[test]
fn removed_tokens_leave_holes() {
    let place = |token: Token<'_>| format!("{}@{}:{}-{}", token.term, token.position, token.start, token.end);
    assert_eq!(show(&built_in("stop"), "Éire is an isle of", place), "éire@0:0-5|isle@3:12-16");
    assert_eq!(built_in("stop").analyze("Éire is an isle of", &mut |_| {}), Ok(5));
}

#[test]
fn an_index_defines_its_own_chains() {
    let analyzers = defined(&json!({
        "tokenizer.short.type": "whitespace", "tokenizer.short.max_token_length": "4",
        "filter.dull.type": "stop", "filter.dull.stopwords": ["Um", "_english_"], "filter.dull.ignore_case": "true",
        "analyzer.default.tokenizer": "short", "analyzer.default.filter": ["dull", "uppercase"],
        "analyzer.default.position_increment_gap": "7",
        "analyzer.default_search.type": "standard", "analyzer.default_search.stopwords": "x, y",
        "normalizer.loud.filter": "uppercase",
    }))
    .unwrap();
    assert_eq!(terms(&analyzers.default_index(), "uM The größer"), "GRÖß|ER");
    assert_eq!(analyzers.default_index().position_increment_gap(), 7);
    assert_eq!(analyzers.default_index().normalize("the um*").unwrap(), "THE UM*");
    assert_eq!(terms(&analyzers.default_search(), "X the Z"), "the|z");
    assert_eq!(analyzers.normalizer("loud").unwrap().normalize("a ᾀ").unwrap(), "A ᾈ");
    let inline = [json!("lowercase"), json!({"type": "stop", "stopwords": ["b"]}), json!("dull")];
    assert_eq!(terms(&analyzers.custom(Some(&json!("letter")), &inline, &[]).unwrap(), "A1B2C"), "c");
}

#[test]
fn normalizing_copies_only_what_changes() {
    let lowercase = Analyzers::default().normalizer("lowercase").unwrap();
    assert!(matches!(lowercase.normalize("déjà vu").unwrap(), Cow::Borrowed("déjà vu")));
    assert_eq!(lowercase.normalize("DÉJÀ Vu").unwrap(), "déjà vu");
    assert_eq!(built_in("whitespace").normalize("Ab").unwrap(), "Ab");
}

#[test]
fn what_is_missing_is_refused_by_name() {
    for (analysis, named) in [
        (json!({"analyzer.a.type": "klingon"}), "[klingon]"),
        (json!({"analyzer.a.type": "simple", "analyzer.a.colour": "red"}), "[colour]"),
        (json!({"analyzer.a.filter": "lowercase"}), "must specify either an analyzer type, or a tokenizer"),
        (json!({"analyzer.a.tokenizer": "knife"}), "failed to find tokenizer under name [knife]"),
        (json!({"analyzer.a.tokenizer": "letter", "analyzer.a.filter": ["sieve"]}), "filter under name [sieve]"),
        (json!({"analyzer.a.tokenizer": "letter", "analyzer.a.char_filter": ["soap"]}), "[soap]"),
        (json!({"filter.f.type": "hunspell"}), "[hunspell]"),
        (json!({"filter.f.type": "lowercase", "filter.f.language": "latin"}), "[latin]"),
        (json!({"tokenizer.t.type": "standard", "tokenizer.t.max_token_length": "0"}), "[max_token_length]"),
        (json!({"normalizer.n.filter": ["stop"]}), "may not use filter [stop]"),
        (json!({"analyser.a.type": "simple"}), "[index.analysis.analyser.a.type]"),
    ] {
        let error = defined(&analysis).unwrap_err();
        assert!(error.status() == 400 && error.reason().contains(named), "{error}");
    }
}
