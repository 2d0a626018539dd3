//! What each node holds and has to do, kept up to date by each change.

use std::ops::Bound;
use std::sync::LazyLock;

use imbl::{OrdMap, OrdSet};
use shoal_model::settings::{Watermark, Weights};
use shoal_model::{IndexId, NodeId, ShardId, ShardRouting};

/// What balancing evens out. An empty, idle copy weighs `ONE_SHARD`.
pub(crate) type Weight = u128;
pub(crate) const ONE_SHARD: Weight = 1000;

#[derive(Clone, Default)]
pub(crate) struct Loads {
    nodes: OrdMap<NodeId, NodeLoad>,
    /// The nodes that can be given copies, lightest first.
    ranked: OrdSet<(Weight, NodeId)>,
    /// How many copies of an index a node will have once the moves under way are done. Never zero.
    counts: OrdMap<(IndexId, NodeId), u32>,
    sizes: OrdMap<ShardId, Size>,
    weights: Weights,
    total: Size,
    /// All that are under way, less the quick ones.
    pub recoveries: u64,
}

#[derive(Clone, Default)]
pub(crate) struct NodeLoad {
    shards: OrdSet<ShardId>,
    leftovers: OrdSet<ShardId>,
    /// What it will have once the moves under way are done.
    pub staying: Size,
    /// The size of its started copies.
    pub stored_bytes: u64,
    pub primaries: u64,
    pub incoming: u64,
    pub outgoing: u64,
    pub quick: u64,
    pub disk: Option<Disk>,
}

/// Of one copy, or of several together.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub copies: u64,
    pub bytes: u64,
    pub writes_per_second: u64,
}

/// A node's volumes together, as last reported.
#[derive(Clone, Copy)]
pub(crate) struct Disk {
    pub total_bytes: u64,
    pub free_bytes: u64,
    /// A copy must fit on one volume.
    pub most_free_on_a_volume: u64,
    /// What would be free with no started copy there.
    pub capacity: i128,
    /// The least that has been free since the shards that wait for room were last woken.
    pub least_free_bytes: u64,
}

impl NodeLoad {
    /// Whether the disk will be past a watermark once the moves under way are done and `more_bytes` are added.
    pub fn will_pass(&self, watermark: Watermark, more_bytes: u64) -> bool {
        self.disk.is_some_and(|disk| {
            let free = disk.capacity - i128::from(self.staying.bytes) - i128::from(more_bytes);
            free < watermark.free_bytes(disk.total_bytes).into()
        })
    }

    pub fn is_past(&self, watermark: Watermark) -> bool {
        self.disk.is_some_and(|disk| disk.free_bytes < watermark.free_bytes(disk.total_bytes))
    }
}

impl Size {
    fn count(&mut self, other: Self, sign: i64) {
        count(&mut self.copies, other.copies, sign);
        count(&mut self.bytes, other.bytes, sign);
        count(&mut self.writes_per_second, other.writes_per_second, sign);
    }
}

fn count(total: &mut u64, amount: u64, sign: i64) {
    *total = if sign > 0 { total.wrapping_add(amount) } else { total.wrapping_sub(amount) };
}

impl Loads {
    pub fn of(&self, node: NodeId) -> &NodeLoad {
        static NOTHING: LazyLock<NodeLoad> = LazyLock::new(NodeLoad::default);
        self.nodes.get(&node).unwrap_or(&NOTHING)
    }

    /// The shards with an assignment on the node.
    pub fn held_by(&self, node: NodeId) -> impl Iterator<Item = ShardId> {
        self.held_after(node, None)
    }

    pub fn assignments_on(&self, node: NodeId) -> usize {
        self.of(node).shards.len()
    }

    pub fn held_after(&self, node: NodeId, after: Option<ShardId>) -> impl Iterator<Item = ShardId> {
        self.of(node).shards.range((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded)).copied()
    }

    pub fn held_of_index(&self, node: NodeId, index: IndexId) -> impl Iterator<Item = ShardId> {
        self.of(node).shards.range(ShardId { index, number: 0 }..=ShardId { index, number: u32::MAX }).copied()
    }

    pub fn indices_on(&self, node: NodeId) -> impl Iterator<Item = IndexId> {
        let next = move |after: Option<IndexId>| {
            self.held_after(node, after.map(|index| ShardId { index, number: u32::MAX })).next().map(|it| it.index)
        };
        std::iter::successors(next(None), move |index| next(Some(*index)))
    }

    /// The shards with a leftover on the node.
    pub fn left_on(&self, node: NodeId) -> impl Iterator<Item = ShardId> {
        self.of(node).leftovers.iter().copied()
    }

    pub fn count(&self, index: IndexId, node: NodeId) -> u32 {
        #[cfg(test)]
        crate::tests::scale::LOOKS.with(|looks| looks.update(|count| count + 1));
        self.counts.get(&(index, node)).copied().unwrap_or(0)
    }

    /// The nodes with copies of an index, and how many each has.
    pub fn spread(&self, index: IndexId) -> impl Iterator<Item = (NodeId, u32)> {
        let all = (index, NodeId([0; 16]))..=(index, NodeId([u8::MAX; 16]));
        self.counts.range(all).map(|((_, node), count)| (*node, *count))
    }

    pub fn lightest_first(&self) -> impl DoubleEndedIterator<Item = (Weight, NodeId)> + ExactSizeIterator {
        self.ranked.iter().copied()
    }

    pub fn reported_size(&self, shard: ShardId) -> Option<Size> {
        self.sizes.get(&shard).copied()
    }

    pub fn size(&self, shard: ShardId) -> Size {
        self.reported_size(shard).unwrap_or(Size { copies: 1, ..Size::default() })
    }

    pub fn weigh(&self, size: Size) -> Weight {
        let share = |amount: u64, unit: u64| (Weight::from(amount) * ONE_SHARD).checked_div(unit.into()).unwrap_or(0);
        share(size.copies, 1)
            + share(size.bytes, self.weights.bytes)
            + share(size.writes_per_second, self.weights.writes)
    }

    pub fn weight_of(&self, node: NodeId) -> Weight {
        self.weigh(self.of(node).staying)
    }

    /// The mean weight of a node, once `more_copies` of the mean size are placed.
    pub fn mean_weight(&self, more_copies: u64) -> Weight {
        let total = self.weigh(self.total);
        let more = total.checked_div(self.total.copies.into()).unwrap_or(ONE_SHARD) * Weight::from(more_copies);
        (total + more) / self.ranked.len().max(1) as Weight
    }

    /// The part of a node's mean weight that comes from bytes and writes, which change by themselves.
    pub fn mean_drifting_weight(&self) -> Weight {
        self.weigh(Size { copies: 0, ..self.total }) / self.ranked.len().max(1) as Weight
    }

    pub fn rank(&mut self, nodes: impl Iterator<Item = NodeId>, weights: Weights) {
        self.weights = weights;
        self.ranked = nodes.map(|node| (self.weight_of(node), node)).collect();
    }

    pub fn add(&mut self, shard: ShardId, routing: &ShardRouting) {
        self.account(shard, routing, 1);
    }

    pub fn remove(&mut self, shard: ShardId, routing: &ShardRouting) {
        self.account(shard, routing, -1);
    }

    fn account(&mut self, shard: ShardId, routing: &ShardRouting, sign: i64) {
        let list = |set: &mut OrdSet<ShardId>| if sign > 0 { set.insert(shard) } else { set.remove(&shard) };
        let size = self.size(shard);
        let recoveries = routing.replicas.iter().filter(|it| !it.is_started() && !it.is_quick).count() as u64;
        count(&mut self.recoveries, recoveries, sign);
        for (place, assignment) in routing.assignments().enumerate() {
            let (node, stays) = (assignment.node, routing.moving_from(assignment.node).is_none());
            self.edit(node, |load| {
                list(&mut load.shards);
                load.staying.count(if stays { size } else { Size::default() }, sign);
                count(&mut load.stored_bytes, if assignment.is_started() { size.bytes } else { 0 }, sign);
                if place == 0 && routing.primary.is_some() {
                    count(&mut load.primaries, 1, sign);
                    count(&mut load.outgoing, recoveries, sign);
                } else if !assignment.is_started() {
                    count(if assignment.is_quick { &mut load.quick } else { &mut load.incoming }, 1, sign);
                }
            });
            if stays {
                self.total.count(size, sign);
                match self.count(shard.index, node).saturating_add_signed(sign as i32) {
                    0 => self.counts.remove(&(shard.index, node)),
                    count => self.counts.insert((shard.index, node), count),
                };
            }
        }
        for leftover in &routing.leftovers {
            list(&mut self.nodes.entry(leftover.node).or_default().leftovers);
        }
    }

    fn edit(&mut self, node: NodeId, edit: impl FnOnce(&mut NodeLoad)) {
        let load = self.nodes.entry(node).or_default();
        let held = load.staying;
        edit(load);
        let holds = load.staying;
        if held == holds || self.ranked.is_empty() {
            return;
        }
        let (before, after) = (self.weigh(held), self.weigh(holds));
        if before != after && self.ranked.remove(&(before, node)).is_some() {
            self.ranked.insert((after, node));
        }
    }

    pub fn resize(&mut self, shard: ShardId, routing: &ShardRouting, size: Size) {
        let old = self.size(shard);
        self.sizes.insert(shard, size);
        let exchange =
            |total: &mut Size| [(old, -1), (size, 1)].into_iter().for_each(|(it, sign)| total.count(it, sign));
        for assignment in routing.assignments() {
            let stays = routing.moving_from(assignment.node).is_none();
            if stays {
                exchange(&mut self.total);
            }
            self.edit(assignment.node, |load| {
                if stays {
                    exchange(&mut load.staying);
                }
                if assignment.is_started() {
                    load.stored_bytes = load.stored_bytes.wrapping_sub(old.bytes).wrapping_add(size.bytes);
                    // Only a node's own report says what it has free: the bytes may have been there all along.
                    load.disk
                        .iter_mut()
                        .for_each(|disk| disk.capacity += i128::from(size.bytes) - i128::from(old.bytes));
                }
            });
        }
    }

    pub fn forget_size(&mut self, shard: ShardId) {
        self.sizes.remove(&shard);
    }

    pub fn set_disk(&mut self, node: NodeId, disk: Option<Disk>) {
        self.edit(node, |load| load.disk = disk);
    }

    pub fn forget_node(&mut self, node: NodeId) {
        self.set_disk(node, None);
        if self.of(node).shards.is_empty() && self.of(node).leftovers.is_empty() {
            self.nodes.remove(&node);
        }
    }
}
