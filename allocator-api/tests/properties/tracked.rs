use allocator_api::{Error, Hierarchy, Plugin, Quantity, RoleId, RoleTracker, Setup, Tracked, Usage};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

struct Flat;

impl Plugin for Flat {
    const NAME: &str = "flat";

    fn new(_: &Setup) -> Result<Self, Error> {
        Ok(Self)
    }
}

impl Hierarchy for Flat {
    fn parent(&self, _: &str) -> Option<String> {
        None
    }
}

#[test]
fn subtree_totals_equal_their_sums() {
    // Role n is under role n / 2.
    let is_under = |role: u32, top: u32| (0..4).any(|up| role >> up == top);
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    let mut tracker: Tracked<Flat> = crate::plugin();
    (1..12).for_each(|role| tracker.add_role(RoleId(role), "", RoleId(role / 2)));
    let mut own = [[0; 3]; 12];
    for _ in 0..2000 {
        let role = rng.random_range(1..12);
        let amounts: Vec<i64> = (0..rng.random_range(0..=3)).map(|_| rng.random_range(0..4)).collect();
        own[role as usize] = [0, 1, 2].map(|resource| amounts.get(resource).copied().unwrap_or(0));
        let usage =
            |n: i64| Usage { allocated: Quantity(n), offered: Quantity(2 * n), reserved: Quantity(3 * n) };
        tracker.set_usage(RoleId(role), &amounts.into_iter().map(usage).collect::<Vec<_>>());

        let (top, resource) = (rng.random_range(1..12), rng.random_range(0..3));
        let sum = (1..12).filter(|&role| is_under(role, top)).map(|role| own[role as usize][resource]).sum();
        assert_eq!(tracker.report(RoleId(top)).total.get(resource).copied().unwrap_or_default(), usage(sum));
    }
}
