//! The cluster state under diffs, and routing.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use crate::*;

fn index(name: &str, shards: u32, settings: serde_json::Value, aliases: &[&str]) -> IndexMeta {
    IndexMeta {
        id: IndexId::random(),
        name: name.into(),
        version: StateVersion(1),
        created_millis: 0,
        keys: KeySpace::new(shards),
        settings: Arc::new(IndexSettings::from_json(&settings).unwrap()),
        mapping: "".into(),
        mapping_version: 1,
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
        aliases: aliases.iter().map(|alias| (Arc::from(*alias), Alias::default())).collect(),
    }
}

fn random_change(rng: &mut fastrand::Rng, state: &ClusterState) -> Change {
    let name = format!("index-{}", rng.u8(..6));
    let aliases: Vec<&str> = ["a", "ab", "b"].into_iter().filter(|_| rng.bool()).collect();
    let fresh = index(&name, rng.u32(1..4), json!({"number_of_replicas": rng.u8(..3)}), &aliases);
    let Some(old) = state.index_named(&name) else { return Change::PutIndex(Arc::new(fresh)) };
    match rng.u8(..8) {
        0 => Change::DeleteIndex(old.id),
        1 | 2 => Change::PutIndex(Arc::new(IndexMeta { id: old.id, keys: old.keys, ..fresh })),
        _ => {
            let states = [None, Some(CopyState::Initializing), Some(CopyState::Started)];
            let primary = states[rng.usize(..3)]
                .map(|state| Assignment { state, ..Assignment::initializing(NodeId([1; 16]), StateVersion(0)) });
            let in_sync = if rng.bool() { vec![CopyId([2; 16])] } else { Vec::new() };
            let routing = ShardRouting { primary, in_sync, ..ShardRouting::default() };
            Change::PutShard(old.shard(rng.u32(..old.keys.shards)), routing)
        }
    }
}

fn assert_consistent(state: &ClusterState) {
    let mut total = ShardTally::default();
    for index in state.indices_with_prefix("") {
        let mut tally = ShardTally::default();
        state.shards(index.id).iter().for_each(|shard| tally += shard.tally(index.settings.number_of_replicas));
        assert_eq!(state.index_tally(index.id), tally);
        assert_eq!(tally.copies(), u64::from(index.keys.shards * (1 + index.settings.number_of_replicas)));
        total += tally;
    }
    assert_eq!(state.tally(), total);
    for alias in ["a", "ab", "b"] {
        let holders = state.indices_with_prefix("").filter(|index| index.aliases.contains_key(alias));
        let expected: BTreeSet<_> = holders.map(|index| index.id).collect();
        assert_eq!(state.aliased(alias).map(|index| index.id).collect::<BTreeSet<_>>(), expected);
        assert_eq!(state.is_alias(alias), !expected.is_empty());
    }
}

#[test]
fn tallies_and_aliases_follow_random_diffs_and_old_versions_stay_whole() {
    for seed in 0..10 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut state = ClusterState::empty(ClusterId::random());
        for _ in 0..200 {
            let (before, tally_before) = (state.clone(), state.tally());
            let changes = vec![random_change(&mut rng, &state)];
            let diff = Diff { term: state.term, version: state.version.next(), changes };
            assert_eq!(serde_json::from_value::<Diff>(json!(diff)).unwrap(), diff);
            state.apply(&diff);
            assert_consistent(&state);
            assert_consistent(&before);
            assert_eq!(before.tally(), tally_before, "seed {seed}");
        }
    }
}

#[test]
fn a_tombstone_names_the_nodes_that_held_shards() {
    let (mut state, meta, node) =
        (ClusterState::empty(ClusterId::random()), index("i", 3, json!({}), &[]), NodeId::random());
    state.apply_change(&Change::PutIndex(Arc::new(meta.clone())));
    let former = Leftover { node: NodeId([0; 16]), copy: None, state: LeftoverState::Kept };
    for number in [0, 2] {
        let primary = Some(Assignment::initializing(node, StateVersion(0)));
        let routing = ShardRouting { primary, leftovers: vec![former], ..ShardRouting::default() };
        state.apply_change(&Change::PutShard(meta.shard(number), routing));
    }
    state.apply_change(&Change::DeleteIndex(meta.id));
    assert_eq!(state.tombstone(meta.id), Some(&[former.node, node][..]));
    state.apply_change(&Change::ForgetTombstone(meta.id));
    assert!(!state.is_deleted(meta.id));
}

#[test]
fn only_a_primary_that_once_started_or_failed_makes_red() {
    let health = |routing: ShardRouting, replicas| routing.tally(replicas).health();
    let started =
        Some(Assignment { state: CopyState::Started, ..Assignment::initializing(NodeId::random(), StateVersion(0)) });
    assert_eq!(health(ShardRouting { primary: started, ..Default::default() }, 0), Health::Green);
    assert_eq!(health(ShardRouting { primary: started, ..Default::default() }, 1), Health::Yellow);
    assert_eq!(health(ShardRouting::default(), 0), Health::Yellow);
    assert_eq!(health(ShardRouting { in_sync: vec![CopyId::random()], ..Default::default() }, 0), Health::Red);
    assert_eq!(health(ShardRouting { failure: Some("full".into()), ..Default::default() }, 0), Health::Red);
}

#[test]
fn blocks_forbid_what_they_forbid_in_opensearch() {
    use Access::*;
    for (block, status, forbidden) in [
        ("read_only", 403, &[Write, WriteMetadata, DeleteIndex][..]),
        ("read_only_allow_delete", 429, &[Write, WriteMetadata]),
        ("read", 403, &[Read]),
        ("write", 403, &[Write]),
        ("metadata", 403, &[ReadMetadata, WriteMetadata, DeleteIndex]),
    ] {
        let meta = index("i", 1, json!({"blocks": {block: true}}), &[]);
        for access in [Read, Write, ReadMetadata, WriteMetadata, DeleteIndex] {
            let found = meta.check_block(access).err().map(|error| error.status());
            assert_eq!(found, forbidden.contains(&access).then_some(status), "{block} {access:?}");
        }
    }
}

/// The expected shards are OpenSearch 3.5's answers to `_search_shards?routing=`.
#[test]
fn routing_picks_the_shards_that_opensearch_picks() {
    let values = ["1", "2", "abc", "user-42", "é", "日本語", "😀x", &"a".repeat(41)];
    assert_eq!(values.map(|id| KeySpace::new(5).shard_of(id, None)), [4, 3, 4, 1, 4, 2, 4, 0]);
    let doubled = KeySpace { shards: 6, routing_shards: 12, partition_size: 1 };
    assert_eq!(values.map(|routing| doubled.shard_of("any", Some(routing))), [5, 1, 1, 4, 3, 0, 5, 5]);

    let partitioned = KeySpace { shards: 8, routing_shards: 8, partition_size: 3 };
    let expected = [[3, 4, 5], [3, 4, 5], [3, 4, 5], [1, 2, 3], [0, 1, 7], [5, 6, 7], [2, 3, 4], [3, 4, 5]];
    for (routing, expected) in values.into_iter().zip(expected.map(BTreeSet::from)) {
        assert_eq!(partitioned.shards_of_routing(routing).collect::<BTreeSet<_>>(), expected);
        let used: BTreeSet<_> = (0..50).map(|id| partitioned.shard_of(&id.to_string(), Some(routing))).collect();
        assert_eq!(used, expected);
    }
}
