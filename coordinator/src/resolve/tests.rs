use serde_json::json;
use shoal_model::{Change, ClusterId, ClusterState, Result};

use super::*;
use crate::http::Params;
use crate::rig::index;
use crate::security::permit::Permit;

fn resolve(state: &ClusterState, expressions: &[&str], options: IndexOptions) -> Result<Vec<Target>> {
    Permit::default().call(|| super::resolve(state, expressions, options))
}

fn single_index(state: &ClusterState, name: &str) -> Result<Single> {
    Permit::default().call(|| super::single_index(state, name))
}

fn write_index(state: &ClusterState, name: &str) -> Result<Single> {
    Permit::default().call(|| super::write_index(state, name))
}

#[test]
fn work_on_nobodys_behalf_reaches_no_index() {
    assert!(super::resolve(&state(), &["*"], IndexOptions::STRICT).is_err());
    assert!(super::single_index(&state(), "other").is_err() && super::write_index(&state(), "current").is_err());
}

fn state() -> ClusterState {
    let (red, blue) = (json!({"term": {"colour": "red"}}), json!({"term": {"colour": "blue"}}));
    let aliases = json!({
        "red": {"filter": red, "search_routing": "1,2", "index_routing": "1"},
        "blue": {"filter": blue, "search_routing": "3"},
        "all-logs": {},
        "current": {"is_write_index": false},
    });
    let indices = [
        index("logs-1", json!({"number_of_shards": 5}), aliases),
        index("logs-2", json!({}), json!({"all-logs": {}, "current": {"is_write_index": true}})),
        index("logs-hidden", json!({"hidden": true}), json!({"peek": {}, "secret": {"is_hidden": true}})),
        index(".dotted", json!({"hidden": true}), json!({"frozen": {"is_write_index": false}})),
        index("other", json!({}), json!({})),
    ];
    let mut state = ClusterState::empty(ClusterId::random());
    indices.into_iter().for_each(|index| state.apply_change(&Change::PutIndex(index)));
    state
}

/// `url` is a list of expressions and a query string.
fn targets(url: &str) -> Result<Vec<Target>> {
    let (list, query) = url.split_once('?').unwrap_or((url, ""));
    let expressions: Vec<&str> = list.split_terminator(',').collect();
    resolve(&state(), &expressions, IndexOptions::STRICT.with_params(&Params::from_query(query))?)
}

#[test]
fn expressions_select_indices_in_name_order() {
    let cases = [
        ("", "logs-1 logs-2 other"),
        ("_all?expand_wildcards=all", ".dotted logs-1 logs-2 logs-hidden other"),
        ("*?expand_wildcards=closed", ""),
        ("other,logs-2,other", "logs-2 other"),
        ("l*s-*", "logs-1 logs-2"),
        ("logs-*?expand_wildcards=open,hidden", "logs-1 logs-2 logs-hidden"),
        ("logs-hidden", "logs-hidden"),
        (".*", ".dotted"),
        ("logs*,-logs-1", "logs-2"),
        ("logs*,o*,-*1,-absent", "logs-2 other"),
        ("logs*,-logs*,logs-1", "logs-1"),
        ("all*", "logs-1 logs-2"),
        ("red,logs*,-logs-1", "logs-1 logs-2"),
        ("pe*", "logs-hidden"),
        ("sec*", ""),
        ("secret", "logs-hidden"),
        ("absent*", ""),
        ("absent,other?ignore_unavailable", "other"),
    ];
    for (url, expected) in cases {
        let names: Vec<_> = targets(url).unwrap().iter().map(|target| target.index.name.clone()).collect();
        assert_eq!(names.join(" "), expected, "{url}");
    }
}

#[test]
fn what_is_missing_or_malformed_is_named() {
    let cases = [
        ("other,absent", "no such index [absent]"),
        ("-other", "no such index [-other]"),
        ("other,absent*?allow_no_indices=false", "no such index [absent*]"),
        ("absent?ignore_unavailable&allow_no_indices=false", "no such index [absent]"),
        ("other,_all", "Invalid index name [_all], must not start with '_'."),
        ("<logs-{now/y{'old'}}>", "no such index [logs-old]"),
        ("*?expand_wildcards=some", "No valid expand wildcard value [some]"),
    ];
    for (url, reason) in cases {
        assert_eq!(targets(url).unwrap_err().reason(), reason);
    }
    let concrete = IndexOptions { ignore_aliases: true, ..IndexOptions::STRICT };
    assert!(resolve(&state(), &["red"], concrete).unwrap_err().reason().contains("[red] matches an alias"));
    assert!(resolve(&state(), &["re*"], concrete).unwrap().is_empty());
}

#[test]
fn an_alias_restricts_unless_another_way_to_the_index_does_not() {
    let filters = |url| targets(url).unwrap()[0].filters().map(|filters| filters.len());
    assert_eq!([filters("red"), filters("re*"), filters("red,blue")], [Some(1), Some(1), Some(2)]);
    assert_eq!([filters("red,logs-1"), filters("red,all-logs"), filters("*")], [None; 3]);

    let shards = |url, routing| targets(url).unwrap()[0].shards(routing).iter().map(|it| it.number).collect::<Vec<_>>();
    assert_eq!(shards("red", &[]), shards("logs-1", &["2", "1"]));
    assert_eq!(shards("red,blue", &["3", "4"]), shards("logs-1", &["3"]));
    assert_eq!(shards("red,all-logs", &[]), [0, 1, 2, 3, 4]);
    assert_eq!(shards("blue", &[]).len(), 1);
}

#[test]
fn one_document_needs_one_index() {
    let state = state();
    assert_eq!(&*write_index(&state, "current").unwrap().index.name, "logs-2");
    for alias in ["all-logs", "frozen"] {
        assert!(write_index(&state, alias).unwrap_err().reason().starts_with("no write index is defined"));
    }
    assert!(single_index(&state, "current").unwrap_err().reason().contains("associated with it [logs-1, logs-2]"));
    assert_eq!(single_index(&state, "logs*").unwrap_err().status(), 404);

    let red = write_index(&state, "red").unwrap();
    assert_eq!(red.alias_routing(None).unwrap().unwrap(), "1");
    assert!(red.alias_routing(Some("2")).unwrap_err().reason().ends_with("[2], rejecting operation"));
}
