use serde_json::{Value, json};
use shoal_model::StateVersion;

use crate::{Conditions, Managed, Policy, PolicyChange, Status, Version};

fn with_states(states: Value) -> shoal_model::Result<Policy> {
    Policy::parse(json!({"default_state": "a", "states": states}))
}

fn version(id: &str) -> Version {
    Version { id: id.into(), stamp: StateVersion(1) }
}

#[test]
fn a_policy_as_dashboards_export_it_is_read_and_reads_back() {
    let retry = json!({"count": 3, "backoff": "exponential", "delay": "1m"});
    let policy = Policy::parse(json!({
        "policy_id": "p", "description": "d", "last_updated_time": 1, "schema_version": 21, "error_notification": null,
        "default_state": "a",
        "states": [
            {"name": "a", "actions": [{"retry": retry, "rollover": {"min_doc_count": "5", "copy_alias": false}}],
             "transitions": [{"state_name": "b", "conditions": {"min_index_age": "7d"}}, {"state_name": "a", "conditions": {}}]},
            {"name": "b", "actions": [{"timeout": "1h", "delete": {}}]},
        ],
        "ism_template": {"index_patterns": ["logs-*"], "last_updated_time": 1},
    }))
    .unwrap();
    let shown = json!(policy);
    assert_eq!(shown["states"][1]["actions"], json!([{"timeout": "1h", "retry": retry, "delete": {}}]));
    assert_eq!(shown["states"][0]["actions"][0]["rollover"]["min_doc_count"], 5);
    assert_eq!(shown["ism_template"], json!([{"index_patterns": ["logs-*"], "priority": 0}]));
    assert_eq!(json!(Policy::parse(shown.clone()).unwrap()), shown);
}

#[test]
fn a_bad_policy_is_refused_with_the_cause() {
    let acting = |action: Value| json!([{"name": "a", "actions": [action]}]);
    let when =
        |conditions: Value| json!([{"name": "a", "transitions": [{"state_name": "a", "conditions": conditions}]}]);
    for (states, cause) in [
        (json!([]), "no state [a]"),
        (json!([{"name": "a"}, {"name": "a"}]), "twice"),
        (json!([{"name": "a", "transitions": [{"state_name": "b"}]}]), "no state [b]"),
        (json!([{"name": "a", "actions": [{"delete": {}}, {"close": {}}]}]), "after a delete"),
        (acting(json!({"rollup": {}})), "[rollup] is not supported"),
        (acting(json!({"freeze": {}})), "freeze"),
        (acting(json!({"close": {}, "open": {}})), "[close, open]"),
        (acting(json!({"close": {"soon": true}})), "soon"),
        (acting(json!({"rollover": {"max_docs": 1}})), "max_docs"),
        (acting(json!({"rollover": {"min_size": "5"}})), "unit"),
        (acting(json!({"replica_count": {"number_of_replicas": -1}})), "[-1]"),
        (acting(json!({"alias": {"actions": [{"add": {"index": "other", "alias": "x"}}]}})), "name no index"),
        (when(json!({"min_size": "1gb", "min_doc_count": 1})), "more than one"),
        (when(json!({"cron": {"cron": {"expression": "daily", "timezone": "UTC"}}})), "[daily]"),
        (when(json!({"cron": {"cron": {"expression": "* * * * *", "timezone": "Mars"}}})), "[Mars]"),
    ] {
        let error = with_states(states.clone()).unwrap_err();
        assert!(error.reason().contains(cause), "{states}: {error}");
    }
}

#[test]
fn a_schedule_is_in_its_own_zone() {
    let cron = json!({"cron": {"cron": {"expression": "0 17 * * SAT", "timezone": "America/Los_Angeles"}}});
    let Conditions::Cron { cron } = serde_json::from_value(cron).unwrap() else { panic!("not a schedule") };
    // From Monday 2024-01-01T00:00Z to Sunday 2024-01-07T01:00Z.
    assert_eq!(cron.next_after(1_704_067_200_000).unwrap(), 1_704_589_200_000);
}

#[test]
fn failures_back_off_and_then_stop_the_policy() {
    let action = json!({"retry": {"count": 2, "delay": "1s"}, "timeout": "1m", "close": {}});
    let policy = with_states(json!([{"name": "a", "actions": [action]}])).unwrap();
    let action = &policy.states[0].actions[0];
    let twice = Managed::begin("a".into(), version("p"), 0).after_failure(action, "x", 0).after_failure(action, "x", 0);
    assert_eq!((twice.status, twice.is_backing_off(action, 1999)), (Status::Running, true));
    assert!(!twice.is_backing_off(action, 2000) && !twice.has_timed_out(action, 60_000));
    let failed = twice.after_failure(action, "x", 60_001);
    assert_eq!((failed.status, failed.has_timed_out(action, 60_001)), (Status::Failed, true));
    let again = failed.retried(70_000);
    assert!(
        again.status == Status::Running
            && !again.is_backing_off(action, 70_000)
            && !again.has_timed_out(action, 70_000)
    );
}

#[test]
fn a_new_policy_waits_for_the_end_of_a_state_whose_actions_differ() {
    let policy = |actions: Value| with_states(json!([{"name": "a", "actions": actions}, {"name": "b"}])).unwrap();
    let old = policy(json!([{"open": {}}, {"rollover": {"min_doc_count": 9}}]));
    let tuned = policy(json!([{"open": {}}, {"rollover": {"min_doc_count": 1}}]));
    let other = policy(json!([{"close": {}}]));
    let outcome = |action, state: Option<&str>, new: &Policy| {
        let change = Some(PolicyChange { policy: version("new"), state: state.map(Into::into) });
        let managed = Managed { action, change, ..Managed::begin("a".into(), version("old"), 0) };
        let changed = managed.changed(&old.states[0], new, 5)?;
        assert_eq!((&*changed.policy.id, &changed.change), ("new", &None));
        Some((changed.state, changed.action))
    };
    assert_eq!(outcome(1, None, &tuned), Some(("a".into(), 1)));
    assert_eq!(outcome(1, None, &other), None);
    assert_eq!(outcome(1, Some("b"), &tuned), None);
    assert_eq!(outcome(2, None, &other), Some(("a".into(), 1)));
    assert_eq!(outcome(2, Some("b"), &other), Some(("b".into(), 0)));
}
