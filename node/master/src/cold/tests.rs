use shoal_model::cold::ColdPointer;
use shoal_model::{Assignment, ClusterId, ClusterState, NodeId, ShardRouting, StateVersion};
use shoal_rpc::master::NewIndex;

use super::*;

#[test]
fn only_the_primary_of_the_current_term_commits_and_only_the_next_manifest() {
    let (mut state, index) = (ClusterState::empty(ClusterId::random()), IndexId::random());
    let new = NewIndex { name: "logs".into(), ..NewIndex::default() };
    let created = crate::indices::create(&Knowledge::new(state.clone()), new, index).unwrap();
    created.iter().for_each(|change| state.apply_change(change));
    let (shard, primary) = (ShardId { index, number: 0 }, Assignment::initializing(NodeId::random(), StateVersion(1)));
    let routing = ShardRouting { term: PrimaryTerm(2), primary: Some(primary), ..ShardRouting::default() };
    state.apply_change(&Change::PutShard(shard, routing));

    let attempts = [(1, 1, "deposed"), (2, 2, "early"), (2, 1, "first"), (2, 1, "repeated"), (2, 2, "second")];
    let committed = attempts.map(|(term, generation, name)| {
        let (operations, digest, segments, bytes, deleted_docs, index_version) = Default::default();
        let manifest = name.into();
        let pointer =
            ColdPointer { generation, manifest, operations, digest, segments, bytes, deleted_docs, index_version };
        let task = ColdTask::Publish { shard, term: PrimaryTerm(term), pointer };
        let changes = plan(&Knowledge::new(state.clone()), task, IndexId::random).unwrap();
        changes.iter().for_each(|change| state.apply_change(change));
        state.shard(shard).unwrap().cold_pointer().map_or(String::new(), |pointer| pointer.manifest.to_string())
    });
    assert_eq!(committed, ["", "", "first", "first", "second"]);
}
