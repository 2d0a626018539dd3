use shoal_mapping::Mapping;
use shoal_model::{Alias, ErrorKind, SettingsUpdate};
use shoal_rpc::master::AliasAction;

use super::*;

fn with_indices(names: &[&str]) -> Cluster {
    let mut cluster = Cluster::new();
    cluster.batch(names.iter().map(|name| create(name, 1)).collect());
    cluster
}

fn add(index: &str, name: &str, alias: Value) -> AliasAction {
    let alias: Alias = serde_json::from_value(alias).unwrap();
    AliasAction::Add { indices: vec![index.into()], names: vec![name.into()], alias }
}

fn remove(index: &str, pattern: &str, must_exist: Option<bool>) -> AliasAction {
    AliasAction::Remove { indices: vec![index.into()], patterns: vec![pattern.into()], must_exist }
}

fn settings(indices: &[&str], json: Value) -> Task {
    let (indices, update) = (indices.iter().map(|name| (*name).into()).collect(), SettingsUpdate::from_json(&json));
    Task::UpdateSettings { indices, update: update.unwrap(), preserve_existing: false }
}

fn put_field(indices: &[&str], name: &str, kind: &str) -> Task {
    let mapping = json!({"properties": {name: {"type": kind}}});
    Task::PutMapping { indices: indices.iter().map(|name| (*name).into()).collect(), mapping }
}

fn kinds(answers: Vec<Result<StateVersion>>) -> Vec<Option<ErrorKind>> {
    answers.into_iter().map(|answer| answer.err().map(|error| error.kind())).collect()
}

#[test]
fn a_task_sees_those_before_it_and_fails_alone_and_whole() {
    let mut cluster = with_indices(&["a"]);
    let answers = cluster.batch(vec![
        create("b", 1),
        create("b", 1),
        put_field(&["b"], "f", "long"),
        put_field(&["a", "b"], "f", "keyword"),
        Task::DeleteIndices(vec!["a".into(), "absent".into()]),
    ]);
    let expected = [
        None,
        Some(ErrorKind::ResourceAlreadyExists),
        None,
        Some(ErrorKind::IllegalArgument),
        Some(ErrorKind::IndexNotFound),
    ];
    assert_eq!(kinds(answers), expected);
    assert_eq!((cluster.index("a").mapping_version, cluster.index("b").mapping_version), (1, 2));
    assert_eq!(cluster.last_diff.unwrap().changes.len(), 1);
}

#[test]
fn tasks_that_change_nothing_commit_nothing() {
    let mut cluster = with_indices(&["a"]);
    let tasks = || {
        vec![
            Task::AutoCreate { name: "b".into() },
            put_field(&["a"], "f", "long"),
            settings(&["a"], json!({"hidden": true})),
            Task::UpdateAliases(vec![add("a", "x", json!({}))]),
            Task::AutoCreate { name: "x".into() },
            Task::Barrier,
        ]
    };
    let first = cluster.batch(tasks());
    assert_eq!(first, vec![Ok(StateVersion(2)); 6]);
    assert_eq!(cluster.batch(tasks()), first);
    assert_eq!(cluster.last_diff, None);
}

#[test]
fn a_diff_is_as_small_in_a_large_cluster_as_in_an_empty_one() {
    let diff_bytes = |existing: usize| {
        let mut cluster = Cluster::new();
        cluster.batch((0..existing).map(|n| create(&format!("old-{n}"), 4)).chain([join(1, &[])]).collect());
        cluster.batch(vec![create("a", 2), put_field(&["a"], "f", "long")]);
        json!(cluster.last_diff).to_string().len()
    };
    assert_eq!(diff_bytes(300), diff_bytes(0));
}

#[test]
fn the_first_type_that_documents_give_a_field_stays() {
    let mut cluster = with_indices(&["a"]);
    let index = cluster.index("a").id;
    let dynamic = |name: &str, kind: &str| Task::AddDynamicFields {
        index,
        updates: vec![json!({"properties": {name: {"type": kind}}})],
    };
    let answers =
        cluster.batch(vec![dynamic("f", "long"), dynamic("f", "long"), dynamic("f", "float"), dynamic("g", "date")]);
    assert_eq!(kinds(answers), [None; 4]);
    let index = cluster.index("a");
    let mapping = Mapping::from_stored(&index.mapping, &index.settings).unwrap().to_json();
    assert_eq!(mapping, json!({"properties": {"f": {"type": "long"}, "g": {"type": "date"}}}));
    assert_eq!(cluster.last_diff.unwrap().changes.len(), 1);
}

#[test]
fn an_alias_has_one_write_index_when_the_request_ends() {
    let mut cluster = with_indices(&["a", "b"]);
    let writes = |index, is_write_index| add(index, "x", json!({"is_write_index": is_write_index}));
    cluster.run(Task::UpdateAliases(vec![writes("a", true)])).unwrap();
    let error = cluster.run(Task::UpdateAliases(vec![writes("b", true)])).unwrap_err();
    assert_eq!(error.reason(), "alias [x] has more than one write index [a,b]");
    cluster.run(Task::UpdateAliases(vec![writes("b", true), writes("a", false)])).unwrap();
    assert_eq!(cluster.index("b").aliases["x"].is_write_index, Some(true));
}

#[test]
fn an_alias_can_replace_an_index_in_one_step() {
    let mut cluster = with_indices(&["a", "b"]);
    let refused = cluster.run(Task::UpdateAliases(vec![add("b", "a", json!({}))]));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidAliasName);
    let swap = vec![add("b", "a", json!({})), AliasAction::RemoveIndices(vec!["a".into()])];
    cluster.run(Task::UpdateAliases(swap)).unwrap();
    assert!(cluster.follower.is_alias("a") && cluster.follower.index_named("a").is_none());
    assert_eq!(cluster.run(create("a", 1)).unwrap_err().kind(), ErrorKind::InvalidIndexName);
}

#[test]
fn removing_a_missing_alias_fails_as_must_exist_says() {
    let mut cluster = with_indices(&["a"]);
    let missing = Some(ErrorKind::AliasesNotFound);
    for (actions, expected) in [
        (vec![remove("a", "x*", None)], missing),
        (vec![remove("a", "x*", Some(false))], None),
        (vec![add("a", "y", json!({})), remove("a", "x*", Some(true))], missing),
        (vec![add("a", "x1", json!({})), remove("a", "x*", None)], None),
        (vec![add("a", "x2", json!({})), remove("a", "x*", Some(true))], None),
        (vec![add("a", "y", json!({"filter": {"nonsense": {}}}))], Some(ErrorKind::IllegalArgument)),
        (vec![add("a", "y", json!({"index_routing": "1,2"}))], Some(ErrorKind::IllegalArgument)),
    ] {
        assert_eq!(kinds(cluster.batch(vec![Task::UpdateAliases(actions)])), [expected]);
    }
    assert_eq!(cluster.index("a").aliases.keys().map(|name| &**name).collect::<Vec<_>>(), ["x2"]);
}

#[test]
fn a_read_only_index_allows_only_lifting_the_block() {
    let mut cluster = with_indices(&["a"]);
    cluster.run(settings(&["a"], json!({"blocks.read_only": true}))).unwrap();
    let changes = || {
        vec![
            settings(&["a"], json!({"hidden": true})),
            put_field(&["a"], "f", "long"),
            Task::UpdateAliases(vec![add("a", "x", json!({}))]),
            Task::DeleteIndices(vec!["a".into()]),
        ]
    };
    assert_eq!(kinds(cluster.batch(changes())), [Some(ErrorKind::ClusterBlock); 4]);
    cluster.run(settings(&["a"], json!({"blocks.read_only": null}))).unwrap();
    assert_eq!(kinds(cluster.batch(changes())), [None; 4]);
}

#[test]
fn static_settings_and_absurd_replica_counts_are_refused() {
    let mut cluster = with_indices(&["a"]);
    let error = cluster.run(settings(&["a"], json!({"number_of_shards": 2}))).unwrap_err();
    assert!(error.reason().starts_with("Can't update non dynamic settings [[index.number_of_shards]]"));
    let error = cluster.run(settings(&["a"], json!({"number_of_replicas": i32::MAX}))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Validation);
}

#[test]
fn a_request_cannot_multiply_itself_without_bound() {
    let mut cluster = with_indices(&["a"]);
    let alias = Alias { search_routing: Some("r".repeat(1 << 20)), ..Alias::default() };
    let names = (0..1000).map(|number| format!("alias-{number}")).collect();
    let action = AliasAction::Add { indices: vec!["a".into()], names, alias };
    assert!(cluster.run(Task::UpdateAliases(vec![action])).unwrap_err().reason().contains("[128mb]"));
}
