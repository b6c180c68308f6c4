//! The allocator on ACO's own input.

use crate::common::{self, json, listed_by, wavecheck};

#[test]
fn acos_own_input_is_allocated_in_about_as_many_registers() {
    let folder = tempfile::tempdir().unwrap();
    for log in listed_by("scripts/aco-dumps", &["--mcpu=gfx1030", "--wave=64", "corpus", "spill"]) {
        let listing = folder.path().join("listing");
        let results =
            json(&wavecheck("alloc --json --target gfx1030 -o").args([&listing, &log]).assert().success());
        for shader in results["functions"].as_array().unwrap() {
            let [ours, theirs] = ["cost", "cost_by_aco"].map(|side| shader[side]["vgprs"].as_u64().unwrap());
            assert!(0 < ours && ours <= theirs + 3, "{shader}");
        }
        assert!(common::text(listing).contains("s_endpgm"));
    }
}
