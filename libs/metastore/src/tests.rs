use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};
use shoal_disk::SimDisk;
use shoal_model::{
    Change, ClusterState, Diff, ErrorKind, IndexId, IndexMeta, KeySpace, NodeId, PrimaryTerm, Result, ShardRouting,
};

use crate::{EmbeddedStore, Metastore, Mirror, layout, rebuild};

async fn lead(disk: &SimDisk) -> Result<(EmbeddedStore, ClusterState)> {
    let store = EmbeddedStore::open(disk.shared(), Path::new("/meta"))?;
    let state = store.lead().await?;
    Ok((store, state))
}

async fn commit(store: &EmbeddedStore, state: &mut ClusterState, changes: Vec<Change>) -> Result<()> {
    let diff = Arc::new(Diff { term: state.term, version: state.version.next(), changes });
    store.commit(diff.clone()).await?;
    state.apply(&diff);
    Ok(())
}

/// Step by step, creates an index, changes one of its shards, and deletes the one before.
fn changes(state: &ClusterState, mapping_bytes: usize) -> Vec<Change> {
    let step = state.version.0;
    let meta = Arc::new(IndexMeta {
        id: IndexId([step as u8; 16]),
        name: format!("index-{step}").into(),
        version: state.version.next(),
        created_millis: 0,
        keys: KeySpace::new(2),
        settings: Arc::default(),
        // Random, so that it takes room when compressed.
        mapping: (0..mapping_bytes.div_ceil(16)).map(|_| IndexId::random().to_string()).collect::<String>().into(),
        mapping_version: 1,
        is_closed: false,
        succession: Default::default(),
        lineage: Default::default(),
        aliases: Default::default(),
    });
    let routing = ShardRouting {
        term: PrimaryTerm(step),
        primary: Some(shoal_model::Assignment::initializing(NodeId([9; 16]), Default::default())),
        ..Default::default()
    };
    let mut changes = vec![Change::PutIndex(meta.clone()), Change::PutShard(meta.shard(1), routing)];
    match step % 3 {
        1 => changes.push(Change::DeleteIndex(IndexId([step as u8 - 1; 16]))),
        2 if step > 3 => changes.push(Change::ForgetTombstone(IndexId([step as u8 - 5; 16]))),
        _ => {}
    }
    changes
}

fn contents(state: &ClusterState) -> Value {
    let indices: Vec<_> = state.indices_with_prefix("").map(|index| (index, state.shards(index.id))).collect();
    let tombstones: Vec<_> = state.tombstones().map(|id| (id, state.tombstone(id))).collect();
    json!([state.cluster, state.version, indices, tombstones])
}

#[tokio::test]
async fn a_power_cut_keeps_every_commit_and_at_most_the_one_in_flight() {
    for seed in 0..25 {
        let disk = SimDisk::new();
        let (store, mut state) = lead(&disk).await.unwrap();
        disk.cut_power_after(1 + seed * 5);
        let mut in_flight = state.clone();
        while disk.has_power() {
            let changes = changes(&state, 10);
            in_flight.apply(&Diff { term: state.term, version: state.version.next(), changes: changes.clone() });
            if commit(&store, &mut state, changes).await.is_ok() && state.version.0.is_multiple_of(4) {
                let _ = store.fold(Arc::new(state.clone())).await;
            }
        }
        let (_, found) = lead(&disk.lose_power(seed)).await.unwrap();
        assert!([contents(&state), contents(&in_flight)].contains(&contents(&found)), "seed {seed}");
    }
}

#[tokio::test]
async fn a_fold_after_a_restart_covers_the_log_from_before_it() {
    let disk = SimDisk::new();
    let (store, mut state) = lead(&disk).await.unwrap();
    for _ in 0..6 {
        let changes = changes(&state, 10);
        commit(&store, &mut state, changes).await.unwrap();
    }
    let disk = disk.lose_power(1);
    let (store, restarted) = lead(&disk).await.unwrap();
    assert!(restarted.term > state.term);
    store.fold(Arc::new(restarted)).await.unwrap();
    assert_eq!(contents(&lead(&disk.lose_power(2)).await.unwrap().1), contents(&state));
}

#[tokio::test]
async fn an_earlier_master_is_fenced_out() {
    let (store, mut old) = lead(&SimDisk::new()).await.unwrap();
    let mut new = store.lead().await.unwrap();
    assert_eq!(commit(&store, &mut old, Vec::new()).await.unwrap_err().kind(), ErrorKind::NoMaster);
    assert_eq!(store.fold(Arc::new(old)).await.unwrap_err().kind(), ErrorKind::NoMaster);
    commit(&store, &mut new, Vec::new()).await.unwrap();
}

#[tokio::test]
async fn commits_resume_after_a_full_disk() {
    let disk = SimDisk::new();
    let (store, mut state) = lead(&disk).await.unwrap();
    disk.set_capacity(Some(disk.used_bytes()));
    let too_large = changes(&state, disk.used_bytes() as usize + 1);
    assert_eq!(commit(&store, &mut state, too_large).await.unwrap_err().kind(), ErrorKind::DiskFull);
    disk.set_capacity(None);
    let changes = changes(&state, 10);
    commit(&store, &mut state, changes).await.unwrap();
    assert_eq!(contents(&lead(&disk.lose_power(1)).await.unwrap().1), contents(&state));
}

#[test]
fn a_mirror_keeps_the_newest_state_through_folds_gaps_and_a_failed_volume() {
    let disks = [SimDisk::new(), SimDisk::new()];
    let open = |disks: &[SimDisk]| {
        Mirror::open(&disks.iter().map(|disk| (disk.shared(), "/state".into())).collect::<Vec<_>>()).unwrap()
    };
    let (mut mirror, mut state) = (open(&disks), ClusterState::empty(shoal_model::ClusterId::random()));
    for step in 0..90 {
        let diff = Arc::new(Diff { term: state.term, version: state.version.next(), changes: changes(&state, 10) });
        state.apply(&diff);
        match step {
            70 => continue,
            80 => disks[0].cut_power_after(0),
            _ => {}
        }
        mirror.store(&[diff], &Arc::new(state.clone())).unwrap();
    }
    let disks = disks.map(|disk| disk.lose_power(1));
    assert_eq!(open(&disks[..1]).state().unwrap().version.0, 80);
    assert_eq!(contents(&open(&disks).state().unwrap()), contents(&state));
}

#[test]
fn a_rebuild_takes_the_newest_state_of_all_data_nodes_and_overwrites_nothing_of_value() {
    let mut state = ClusterState::empty(shoal_model::ClusterId::random());
    let roles = shoal_model::Roles { master: false, data: true, coordinator: false };
    let nodes = [1, 2].map(|n| Arc::new(shoal_model::Node::new(NodeId([n; 16]), format!("data-{n}"), roles)));
    let states = nodes.clone().map(|node| {
        let changes = [changes(&state, 1), vec![Change::PutNode(node.clone())]].concat();
        state.apply(&Diff { term: state.term, version: state.version.next(), changes });
        (node.id, Arc::new(state.clone()))
    });
    assert!(rebuild::newest(&states[1..], false).unwrap_err().reason().contains("[data-1 at"));
    assert_eq!(rebuild::newest(&states[1..], true).unwrap().version, state.version);
    let newest = rebuild::newest(&states, false).unwrap();

    let (blank, mut other) = (ClusterState::empty(shoal_model::ClusterId::random()), state.clone());
    other.cluster = blank.cluster;
    assert!(rebuild::successor(newest, Some(&other)).unwrap_err().reason().contains("another cluster"));
    assert!(rebuild::successor(newest, Some(&state)).unwrap_err().reason().contains("nothing to rebuild"));
    for stored in [None, Some(&blank), Some(&*states[0].1)] {
        let (next, shard) =
            (rebuild::successor(newest, stored).unwrap(), state.index_named("index-1").unwrap().shard(1));
        assert!(next.cluster == state.cluster && next.term.epoch == 1 && next.version > state.version);
        assert!(next.shard(shard).unwrap().term > state.shard(shard).unwrap().term);
        assert_ne!(next.node(nodes[0].id).unwrap().incarnation, nodes[0].incarnation);
    }
}

fn load_text(records: &str, format_version: u8) -> Result<ClusterState> {
    let scan = |prefix: &str| {
        let records =
            records.lines().filter_map(|line| line.split_once(' ')).filter(|(key, _)| key.starts_with(prefix));
        Ok(records.map(|(_, json)| [&[format_version], json.as_bytes()].concat()).collect())
    };
    Ok(layout::load(scan)?.unwrap().state)
}

const VERSION_1: &str = include_str!("../fixtures/v1.txt");

#[test]
fn version_1_is_read() {
    let state = load_text(VERSION_1, 1).unwrap();
    let (node, books) = (NodeId([2; 16]), state.aliased("novels").next().unwrap());
    assert_eq!((state.version.0, &*books.name, books.settings.number_of_replicas), (8, "books", 0));
    assert_eq!(state.node(node).unwrap().attributes["zone"], "a");
    assert_eq!(state.shards(books.id)[0].active_primary(), Some(node));
    assert_eq!(state.shards(books.id)[1].failure.as_deref(), Some("the disk is full"));
    assert_eq!(state.tombstone(IndexId([4; 16])), Some(&[node][..]));
}

#[test]
fn added_fields_are_tolerated_but_not_a_newer_format_or_a_gap() {
    let extended = VERSION_1.replace(r#""version":"#, r#""added":[1],"version":"#);
    assert_eq!(contents(&load_text(&extended, 1).unwrap()), contents(&load_text(VERSION_1, 1).unwrap()));
    assert_eq!(load_text(VERSION_1, 3).unwrap_err().kind(), ErrorKind::FormatTooNew);
    let gap = VERSION_1.replace(r#""version":8"#, r#""version":9"#);
    assert_eq!(load_text(&gap, 1).unwrap_err().kind(), ErrorKind::Corrupt);
}

/// The state of the first fixture, with each value in hexadecimal.
const VERSION_2: &str = include_str!("../fixtures/v2.txt");

#[test]
fn version_2_is_read_unless_it_is_damaged() {
    let load = |flipped: u8| {
        let value = |hex: &str| {
            let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap() ^ if at == 60 { flipped } else { 0 };
            (0..hex.len()).step_by(2).map(byte).collect()
        };
        let records = || VERSION_2.lines().filter_map(|line| line.split_once(' '));
        layout::load(|prefix| Ok(records().filter(|(key, _)| key.starts_with(prefix)).map(|it| value(it.1)).collect()))
    };
    assert_eq!(contents(&load(0).unwrap().unwrap().state), contents(&load_text(VERSION_1, 1).unwrap()));
    assert_eq!(load(1).err().map(|error| error.kind()), Some(ErrorKind::Corrupt));
}
