//! What clients must not notice.

use super::rig::{Cluster, Node, Shape};
use super::workload::{INDEX, Workload};

#[test]
fn neither_a_rolling_restart_nor_the_death_of_a_data_node_fails_a_request() {
    let mut cluster = Cluster::start(Shape { etcd: 1, masters: 2, data: 3, coordinators: 1 }, &[]);
    let work = Workload::start(&cluster, 1);
    for place in 0..5 {
        let pick = |cluster: &mut Cluster, act: fn(&mut Node)| {
            act(cluster.masters.iter_mut().chain(&mut cluster.data).nth(place).unwrap());
        };
        work.progress();
        pick(&mut cluster, Node::stop);
        work.progress();
        pick(&mut cluster, Node::start);
        cluster.settle();
    }
    let node = cluster.primary_of(INDEX);
    cluster.data[node].kill();
    work.progress();
    cluster.data[node].start();
    let failures = work.finish(&cluster, 1);
    assert_eq!(failures, Vec::<String>::new());
    cluster.coordinators[0].stop();
}
