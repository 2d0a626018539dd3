//! One rule at a time. The simulation in `e2e/` runs them together.

use shoal_model::{Assignment, CopyId, NodeId, ShardRouting, StateVersion};

use crate::{Due, Errand, Group, Progress, Request};

const SINCE: StateVersion = StateVersion(3);
const NODE: NodeId = NodeId([2; 16]);
const OWN: CopyId = CopyId([1; 16]);
const OTHER: CopyId = CopyId([2; 16]);

fn recovering() -> Assignment {
    Assignment::initializing(NODE, SINCE)
}

fn routing(in_sync: &[CopyId], replicas: &[Assignment]) -> ShardRouting {
    ShardRouting { in_sync: in_sync.to_vec(), replicas: replicas.to_vec(), ..ShardRouting::default() }
}

fn answer(group: &mut Group, logged: u64, synced: u64) -> Errand {
    let errand = group.errand(NODE).unwrap();
    group.answered(NODE, &errand, OTHER, Progress { logged, synced });
    errand
}

fn write(group: &mut Group, operations: u64) {
    group.want_committed(operations);
    group.synced(operations);
}

fn with_replica() -> Group {
    let mut group = Group::new(OWN, 0, 0, &routing(&[OWN, OTHER], &[recovering().started(OTHER)]));
    assert!(answer(&mut group, 0, 0).with_history);
    group
}

#[test]
fn a_write_is_committed_once_every_copy_has_synced_it() {
    let mut group = with_replica();
    group.want_committed(5);
    let errand = answer(&mut group, 5, 0);
    assert_eq!((errand.records_from, errand.sync, errand.with_history), (Some(0), true, false));
    assert_eq!((group.standing().replicated, group.standing().committed), (5, 0));
    answer(&mut group, 5, 5);
    assert_eq!(group.standing().committed, 0);
    group.synced(5);
    assert_eq!(group.standing().committed, 5);
    assert_eq!(group.due().collect::<Vec<_>>(), [Due { node: NODE, is_recovering: false, is_urgent: false }]);
    assert_eq!(answer(&mut group, 5, 5).committed, 5);
    assert_eq!(group.errand(NODE), None);
}

#[test]
fn a_failed_replica_holds_writes_up_until_the_master_has_removed_it() {
    let mut group = with_replica();
    write(&mut group, 1);
    group.errand(NODE).unwrap();
    group.failed(NODE, SINCE, "full".into(), false);
    assert_eq!(group.requests().collect::<Vec<_>>(), [Request::Fail { since: SINCE, reason: "full".into() }]);
    assert_eq!(group.standing().committed, 0);
    group.follow(&routing(&[OWN], &[]), 1);
    assert_eq!((group.standing().committed, group.requests().count(), group.retained_from()), (1, 0, Some(0)));
}

#[test]
fn an_absent_copy_stays_in_sync_until_it_holds_something_up() {
    let mut group = with_replica();
    group.follow(&routing(&[OWN, OTHER], &[]), 1);
    assert_eq!(group.requests().count(), 0);
    write(&mut group, 1);
    assert_eq!((group.standing().replicated, group.requests().next()), (0, Some(Request::DropAbsent(OTHER))));
}

#[test]
fn only_a_call_that_began_after_a_round_confirms_it() {
    let mut group = with_replica();
    write(&mut group, 1);
    let earlier = group.errand(NODE).unwrap();
    let round = group.confirm_term();
    group.answered(NODE, &earlier, OTHER, Progress { logged: 1, synced: 1 });
    assert!(group.standing().confirmed_round < round);
    answer(&mut group, 1, 1);
    assert_eq!(group.standing().confirmed_round, round);
}

#[test]
fn a_new_copy_is_waited_for_before_it_is_proposed() {
    let mut group = Group::new(OWN, 10, 10, &routing(&[OWN], &[recovering()]));
    group.admit(NODE, SINCE, OTHER, 4, true);
    answer(&mut group, 4, 0);
    write(&mut group, 11);
    assert_eq!((group.standing().committed, group.retained_from()), (11, Some(4)));

    assert_eq!(answer(&mut group, 11, 0).records_from, Some(4));
    write(&mut group, 12);
    assert_eq!((group.standing().committed, group.requests().count()), (11, 0));
    answer(&mut group, 12, 12);
    assert!(answer(&mut group, 12, 12).refresh);
    assert_eq!(group.requests().collect::<Vec<_>>(), [Request::Start { since: SINCE, copy: OTHER }]);
    group.follow(&routing(&[OWN, OTHER], &[recovering().started(OTHER)]), 1);
    assert_eq!((group.requests().count(), group.retained_from()), (0, None));
}
