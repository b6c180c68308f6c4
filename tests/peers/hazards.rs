//! `wavecheck hazards` on AMD code that compilers built.

use crate::common::{self, json, script, wavecheck};

#[test]
fn real_code_raises_no_alarm_until_a_wait_is_weakened() {
    script("bench-hazards", &["--mcpu=gfx1100", "piglit-execute"]);
    script("weaken-waits", &["--mcpu=gfx1100", "--count=60"]);
}

#[test]
fn assembly_text_is_reported_at_its_own_lines() {
    let places = |text: &str| {
        let results =
            json(&wavecheck("hazards --target gfx1100 --json -").write_stdin(text).assert().code(1));
        let places = results["files"][0]["reports"][0]["places"].as_array().unwrap().iter();
        Vec::from_iter(places.map(|it| ["line", "column"].map(|key| it[key].as_u64().unwrap())))
    };
    assert_eq!(places(&common::text("corpus/hazards/early-sum.s")), [[5, 1], [3, 1]]);
    let generated = "\
        .file 1 \"k.cl\"\n\
        .macro fetch_into to\n\
        ds_load_b32 \\to, v1\n\
        .endm\n\
        .loc 1 70\n\
        .rept 3\n\
        s_nop 0\n\
        .endr\n\
        fetch_into v0\n\
        done: v_mov_b32 v2, v0 ; v2 = v0\n\
        s_endpgm\n";
    assert_eq!(places(generated), [[10, 7], [3, 1]]);
}
