//! The model of Intel's threads, on what ocloc builds.

use tempfile::TempDir;
use wavecheck_core::seeded::Palette;
use wavecheck_interop::ocloc;
use wavecheck_xe::target::Target;

use crate::common::{file, json, script, stderr, wavecheck};

#[test]
fn piglits_values_come_out_with_branches_calls_and_atomics() {
    let files = [
        "switch-case",
        "for-loop",
        "scalar-arithmetic-long",
        "vector-load-int4",
        "builtin/atomic/atomic_add-local",
        "builtin/atomic/atomic_max-global-return",
    ];
    let files = files.map(|name| format!("piglit:tests/cl/program/execute/{name}.cl"));
    let targets = Target::ALL.map(|target| format!("--mcpu={target}"));
    script("piglit", &targets.iter().chain(&files).map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn matrices_subgroups_and_atomics_match_numpy() {
    script(
        "intel-kernels",
        &["--level=2", "--device=acm-g10", "--device=pvc", "matrices", "subgroups", "atomics"],
    );
    script("intel-kernels", &["--level=2", "--device=dg2", "--engine=reference", "shared_matmul"]);
}

#[test]
fn unoptimized_code_calls_through_its_stack() {
    script(
        "intel-kernels",
        &["--level=0", "--device=tgllp", "--device=pvc", "histogram", "program_data", "recursion"],
    );
}

const REVERSE: &str = "
    constant int steps[3] = {1, 10, 100};
    kernel void reverse(global int *data, local int *tile, short scale) {
        size_t own = get_local_id(0);
        tile[own] = data[get_global_id(0)] * scale + steps[own % 3];
        barrier(CLK_LOCAL_MEM_FENCE);
        data[get_global_id(0)] = tile[get_local_size(0) - 1 - own];
    }";

#[test]
fn threads_meet_at_a_barrier_and_race_without_it() {
    let folder = TempDir::new().unwrap();
    let run = |target, source: &str| {
        let zebin = file(&folder, "k.zebin", ocloc::build(target, source).unwrap());
        wavecheck("run --json --grid 160 --group 80 --arg i32[160]=iota --arg shared[320] --arg i16=-2")
            .arg(zebin)
            .assert()
    };
    let expected =
        (0..160).map(|at: i32| (at / 80 * 80 + 79 - at % 80) * -2 + 10_i32.pow((79 - at as u32 % 80) % 3));
    for target in Target::ALL {
        assert_eq!(
            json(&run(target, REVERSE).success())["buffers"][0]["values"],
            serde_json::json!(expected.clone().collect::<Vec<_>>())
        );
    }
    let racy = REVERSE
        .replace("barrier(CLK_LOCAL_MEM_FENCE);", "")
        .replace("get_local_size(0) - 1 - own", "own / 2");
    assert!(stderr(&run(Target::XeHpc, &racy).code(1)).contains("missing-barrier"));
}

#[test]
fn diff_compares_builds_for_different_targets() {
    let folder = TempDir::new().unwrap();
    let build = |name, target, source: &str| file(&folder, name, ocloc::build(target, source).unwrap());
    let reference = build("reference", Target::Gen12Lp, REVERSE);
    wavecheck("diff").args([&reference, &build("same", Target::XeHpc, REVERSE)]).assert().success();
    let wrong = build("wrong", Target::XeHpc, &REVERSE.replace("100", "101"));
    assert!(
        stderr(&wavecheck("diff").args([&reference, &wrong]).assert().code(1)).contains("different-stores")
    );
}

#[test]
fn no_damage_to_a_zebin_makes_the_reader_or_the_model_panic() {
    for target in [Target::Gen12Lp, Target::XeHpc] {
        let whole = ocloc::build(target, REVERSE).unwrap();
        for seed in 0..2000 {
            // The code comes first in the file.
            let (mut bytes, reach) = (whole.clone(), if seed % 2 == 0 { 1024 } else { whole.len() });
            for word in (0..4).map(|index| Palette::Noise.word(seed, index) as usize) {
                bytes[word / 8 % reach] ^= 1 << (word % 8);
            }
            wavecheck_fuzz::oracles::parse_code_object(&bytes);
        }
    }
}
