//! Which copy to move between a node's volumes, if any.

use shoal_disk::Space;

use super::{CROWDED, fullness};

/// Below these, a node's bytes and writes are too few to be worth moving anything for.
const NOTABLE_BYTES: f64 = (1 << 30) as f64;
const NOTABLE_WRITES: f64 = 1000.0;
/// Of a volume's fair load.
const TOLERATED_GAP: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct Tenant {
    pub volume: usize,
    pub bytes: u64,
    pub writes_per_second: f32,
}

/// A tenant and the volume for it. Copies, bytes and writes each count by their share of the node's.
pub fn next_move(spaces: &[Space], tenants: &[Tenant]) -> Option<(usize, usize)> {
    let bytes = tenants.iter().map(|it| it.bytes as f64).sum::<f64>() + NOTABLE_BYTES;
    let writes = tenants.iter().map(|it| f64::from(it.writes_per_second)).sum::<f64>() + NOTABLE_WRITES;
    let weight =
        |it: &Tenant| 1.0 / tenants.len() as f64 + it.bytes as f64 / bytes + f64::from(it.writes_per_second) / writes;
    let capacity: f64 = spaces.iter().map(|space| space.total_bytes as f64).sum();
    let on = |volume: usize, weight: f64| weight * capacity / spaces[volume].total_bytes.max(1) as f64;
    let mut loads = vec![0.0; spaces.len()];
    tenants.iter().for_each(|it| loads[it.volume] += on(it.volume, weight(it)));

    let is_crowded = |volume: usize| fullness(spaces[volume]) > CROWDED;
    let order = |a: &usize, b: &usize| is_crowded(*a).cmp(&is_crowded(*b)).then(loads[*a].total_cmp(&loads[*b]));
    let (from, to) = ((0..spaces.len()).max_by(order)?, (0..spaces.len()).min_by(order)?);
    let fits = |it: &Tenant| {
        fullness(Space { free_bytes: spaces[to].free_bytes.saturating_sub(it.bytes), ..spaces[to] }) <= CROWDED
    };
    let movable = tenants.iter().enumerate().filter(|(_, it)| from != to && it.volume == from && fits(it));
    if is_crowded(from) {
        return movable.filter(|(_, it)| it.bytes > 0).max_by_key(|(_, it)| it.bytes).map(|(place, _)| (place, to));
    }
    let gap = loads[from] - loads[to];
    let gap_after = |it: &Tenant| (gap - on(from, weight(it)) - on(to, weight(it))).abs();
    let (place, best) = movable.min_by(|(_, a), (_, b)| gap_after(a).total_cmp(&gap_after(b)))?;
    // A move must gain clearly, or the next one might undo it.
    let is_worth_it = gap > TOLERATED_GAP * tenants.iter().map(weight).sum::<f64>()
        && gap - gap_after(best) >= on(to, weight(best)) / 2.0;
    is_worth_it.then_some((place, to))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIB: u64 = 1 << 30;
    const ROOMY: Space = Space { total_bytes: 100 * GIB, free_bytes: 90 * GIB };

    /// How many tenants each volume ends with, and how many moves that took.
    fn settle(spaces: &[Space], tenants: &[(usize, u64, f32)]) -> (Vec<usize>, usize) {
        let tenant = |&(volume, bytes, writes_per_second)| Tenant { volume, bytes, writes_per_second };
        let mut tenants: Vec<_> = tenants.iter().map(tenant).collect();
        let step = |_: &usize| next_move(spaces, &tenants).map(|(tenant, to)| tenants[tenant].volume = to).is_some();
        let moves = (0..100).take_while(step).count();
        ((0..spaces.len()).map(|volume| tenants.iter().filter(|it| it.volume == volume).count()).collect(), moves)
    }

    #[test]
    fn a_new_volume_takes_its_share_and_then_nothing_moves() {
        assert_eq!(settle(&[ROOMY; 2], &[(0, 0, 0.0); 6]), (vec![3, 3], 3));
        assert_eq!(settle(&[ROOMY; 2], &[(0, GIB, 0.0); 3]), (vec![2, 1], 1));
        assert_eq!(settle(&[ROOMY; 2], &[(0, GIB, 0.0)]), (vec![1, 0], 0));
    }

    #[test]
    fn large_copies_and_busy_ones_are_parted() {
        assert_eq!(settle(&[ROOMY; 2], &[(0, 9 * GIB, 0.0), (0, 9 * GIB, 0.0), (1, 0, 0.0), (1, 0, 0.0)]).0, [2, 2]);
        assert_eq!(settle(&[ROOMY; 2], &[(0, 0, 9e4), (0, 0, 9e4), (1, 0, 0.0), (1, 0, 0.0)]), (vec![2, 2], 2));
    }

    #[test]
    fn a_crowded_volume_gives_and_never_takes() {
        let crowded = Space { free_bytes: 5 * GIB, ..ROOMY };
        assert_eq!(settle(&[ROOMY, crowded], &[(0, GIB, 0.0), (0, GIB, 0.0), (1, GIB, 0.0)]), (vec![3, 0], 1));
    }
}
