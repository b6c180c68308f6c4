//! `wavecheck hazards` on AMD code that compilers built.

use crate::common::script;

#[test]
fn real_code_raises_no_alarm_until_a_wait_is_weakened() {
    script("bench-hazards", &["--mcpu=gfx1100", "piglit-execute"]);
    script("weaken-waits", &["--mcpu=gfx1100", "--count=60"]);
}
