//! Campaigns and the reducer, on wavecheck's own back end.

use std::num::NonZeroU64;
use std::time::Duration;

use tempfile::TempDir;
use wavecheck_driver::backend::Backend;
use wavecheck_fuzz::campaign::{Campaign, Limits, Shard};

use crate::common::{json, stderr, wavecheck};

#[test]
fn a_campaign_is_clean_and_rejects_nothing() {
    let folder = TempDir::new().unwrap();
    let totals = json(&wavecheck("fuzz --json --programs 2000 --out").arg(folder.path()).assert().success());
    assert_eq!([&totals["programs"], &totals["rejected"]], [2000, 0]);
}

#[test]
fn shards_split_the_seeds_with_no_overlap() {
    let of_shard = |index| {
        let (shard, targets, never) =
            (Shard { index, count: NonZeroU64::new(3).unwrap() }, Vec::new(), Duration::MAX);
        let limits = Limits {
            first_seed: 100,
            seeds: 20,
            shard,
            duration: never,
            stops_at_first: false,
            kept_per_kind: 3,
            jobs: 1,
            patience: never,
        };
        let campaign = Campaign { backend: Backend::Own, targets, limits };
        (0..).map_while(move |n| campaign.seed(n))
    };
    let mut seeds: Vec<u64> = (0..3).flat_map(of_shard).collect();
    seeds.sort_unstable();
    assert!(seeds.into_iter().eq(100..120));
    assert!(stderr(&wavecheck("fuzz --shard 3/3").assert().code(2)).contains("0 to 2"));
}

#[test]
fn what_does_not_fail_is_not_reduced() {
    assert!(
        stderr(&wavecheck("reduce corpus/programs/collatz.wave -o -").assert().code(2))
            .contains("nothing to keep")
    );
}
