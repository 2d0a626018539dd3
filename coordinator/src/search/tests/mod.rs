//! Parameters and ids. `copies` has what needs nodes.

mod copies;

use serde_json::{Value, json};
use shoal_model::NodeId;
use shoal_rpc::search::ContextId;

use super::scroll_id::{self, Part};
use super::{body_object, params};
use crate::http::Params;
use crate::placement::Preference;

fn overlaid(query: &str, body: Value) -> Value {
    let mut body = body_object(Some(body)).unwrap();
    params::overlay(&Params::from_query(query), &mut body).unwrap();
    body.into()
}

#[test]
fn parameters_replace_scalars_and_extend_lists() {
    let body = json!({"size": 1, "sort": "a", "_source": "x"});
    let expected = json!({
        "size": 5,
        "sort": ["a", {"b:c": "desc"}, "d"],
        "_source": {"includes": ["y"], "excludes": ["z"]},
        "track_total_hits": 7,
        "version": true,
    });
    assert_eq!(
        overlaid("size=5&sort=b:c:desc,d&_source=y&_source_excludes=z&track_total_hits=7&version", body),
        expected
    );
    assert_eq!(
        overlaid("_source=false&track_total_hits", json!({})),
        json!({"_source": false, "track_total_hits": true})
    );
}

#[test]
fn what_would_be_ignored_is_refused_by_name() {
    let overlay = |query| params::overlay(&Params::from_query(query), &mut Default::default());
    let refusal = |query| overlay(query).map_err(|error| error.reason().to_owned());
    assert_eq!(refusal("phase_took"), Err("the parameter [phase_took] is not supported by Shoal".into()));
    assert_eq!(refusal("df=a"), Err("the parameter [df] needs [q]".into()));
    assert_eq!(refusal("phase_took=false&df=a&q=b"), Ok(()));
}

#[test]
fn a_preference_can_name_shards() {
    let preference = Preference::parse("_shards:0,2|_local").unwrap();
    assert_eq!([0, 1, 2].map(|shard| preference.allows(shard)), [true, false, true]);
    assert!(Preference::parse("session-7").unwrap().allows(1));
    assert_eq!(Preference::parse("_nearest").unwrap_err().reason(), "no Preference for [_nearest]");
    assert!(Preference::parse("_shards:x").is_err());
}

#[test]
fn only_a_well_formed_scroll_id_is_read() {
    let part = |node| Part { node: NodeId([node; 16]), context: ContextId(u64::from(node) << 40), shards: 3 };
    let id = scroll_id::encode(&[part(1), part(2)]);
    assert_eq!(scroll_id::decode(&id), Ok(vec![part(1), part(2)]));
    let twice = scroll_id::encode(&[part(1), part(1)]);
    for bad in ["", "x", "AQ", "not base64!", &id[..id.len() - 4], &twice] {
        assert_eq!(scroll_id::decode(bad).unwrap_err().reason(), "Cannot parse scroll id");
    }
}
