//! The little languages: Painless, dates and grok.

use std::sync::Arc;

use serde_json::{Value, json};
use shoal_dates::{CalendarUnit, DateFormat, Rounding, Zone};
use shoal_ingest::{Catalog, Document, Metadata, Pipeline, Session, Stored};
use shoal_model::{Change, ClusterId, ClusterState, Record, Result, Script, StateVersion};
use shoal_resources::Budget;
use shoal_script::{Context, Scripts};

use crate::{json_lines, with_time_limit};

const BUDGET_BYTES: usize = 16 << 20;

pub fn painless(source: &[u8]) -> bool {
    let script = json!({"source": String::from_utf8_lossy(source), "params": {"a": 1, "s": "x"}});
    let budget = Budget::new(BUDGET_BYTES);
    let outcome = with_time_limit(|cancel| {
        let scripts = Scripts::new(ClusterState::empty(ClusterId([0; 16])).into(), budget.clone(), cancel.clone());
        let value = scripts.compile(&Script::parse(&script)?, Context::Test)?.runner()?.run()?;
        drop(value.to_json());
        value.to_text()
    });
    assert_eq!(budget.used(), 0);
    outcome.is_ok()
}

pub fn scripts() -> Vec<Vec<u8>> {
    include_str!("../../libs/script/src/tests/answers.txt").lines().step_by(2).map(Vec::from).collect()
}

/// Three lines: a format, a date with or without math, and a zone.
pub fn date(lines: &[u8]) -> bool {
    let lines = String::from_utf8_lossy(lines);
    let mut lines = lines.split('\n');
    let [format, text, zone] = [(); 3].map(|()| lines.next().unwrap_or_default());
    read_date(format, text, zone).is_ok()
}

fn read_date(format: &str, text: &str, zone: &str) -> Result<()> {
    let (format, zone, utc) = (DateFormat::parse(format)?, Zone::parse(zone)?, Zone::parse("Z")?);
    drop((format.parse_nanos(text), format.parse_math_nanos(text, 0, true, &zone)));
    drop(format.parse_math(text, 1_700_000_000_000, true, &zone));
    let millis = format.parse_math(text, 1_700_000_000_000, false, &zone)?;
    drop((format.format(millis, &zone), format.format_nanos(millis, &zone)));
    // The years that have four digits.
    if (-62_000_000_000_000..253_000_000_000_000).contains(&millis) {
        let standard = DateFormat::parse("strict_date_optional_time")?;
        assert_eq!(standard.parse_millis(&standard.format(millis, &utc)), Ok(millis));
        for unit in ["hour", "day", "month"].into_iter().filter_map(CalendarUnit::parse) {
            let rounding = Rounding::calendar(unit, zone.clone(), 0);
            let start = rounding.round(millis);
            assert!(start <= millis && start < rounding.next(start), "{start} is not the start of {millis}");
        }
    }
    Ok(())
}

pub fn dates() -> Vec<Vec<u8>> {
    [
        "strict_date_optional_time||epoch_millis\n2024-03-31T02:30:00.123456789+01:00||+1M-2d/w\nEurope/Paris",
        "date_optional_time\nnow-1y/M+3h\nAmerica/St_Johns",
        "epoch_second\n-1700000000.5\n-03:30",
        "epoch_millis\n1700000000000\nUTC",
        "dd/MMM/yyyy:HH:mm:ss Z\n10/Oct/2000:13:55:36 -0700\nAsia/Kathmandu",
        "EEE, d MMMM uuuu['T'hh:mm a[ VV]]\nTue, 3 March 2020T01:02 PM Europe/Rome\nZ",
        "YYYY-'W'ww-e||yyDDD\n2020-W53-7\nPacific/Apia",
        "G y QQQ L d k K n A XXX zzz O\nAD 1 Q1 1 1 1 1 1 1 Z UTC GMT\n+18",
        "basic_week_date_time||strict_ordinal_date||t_time\n2020W107T010203.004Z\nAustralia/Lord_Howe",
    ]
    .map(Vec::from)
    .into()
}

/// A pattern, and on the next line a text.
pub fn grok(lines: &[u8]) -> bool {
    let lines = String::from_utf8_lossy(lines);
    let (pattern, text) = lines.split_once('\n').unwrap_or((&lines, ""));
    let definitions = json!({"LOOP": "%{LOOP}", "PAIR": "(?<key>\\w+)=%{INT:value:int}"});
    let grok = json!({"grok": {"field": "a", "patterns": [pattern], "pattern_definitions": definitions}});
    let mut state = ClusterState::empty(ClusterId([0; 16]));
    let record = Record { version: StateVersion::default(), value: json!({"processors": [grok]}) };
    state.apply_change(&Change::PutRecord(Pipeline::KIND.key("main"), Arc::new(record)));
    let outcome = with_time_limit(|cancel| {
        let (source, metadata) = (json!({"a": text}).to_string(), Metadata::of_example(&Default::default())?);
        let (document, catalog) = (Document::parse(source.as_bytes(), &metadata, cancel.clone())?, Catalog::default());
        Session::new(&catalog, state.into(), &Budget::new(BUDGET_BYTES), cancel.clone())?.run("main", &document)?;
        document.finish(0)
    });
    outcome.inspect(|(_, source)| assert!(serde_json::from_slice::<Value>(source).is_ok())).is_ok()
}

pub fn groks() -> Vec<Vec<u8>> {
    let lines =
        |case: Value| Some(format!("{}\n{}", case[0][0]["grok"]["patterns"][0].as_str()?, case[1]["a"].as_str()?));
    let recorded = json_lines(include_str!("../../libs/ingest/src/tests/answers.jsonl")).filter_map(lines);
    let own = [r"%{PAIR}(?i:\h*\Qa.b\E)[[:alpha:]&&[^b]]{1,2}+(?<!x)\k<key>".to_owned() + "\nk=1a.bck"];
    // The large patterns of the library would take most of the time to compile.
    recorded.filter(|seed| seed.len() < 100).chain(own).map(String::into_bytes).collect()
}
