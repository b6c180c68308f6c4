//! `exec` and the Python package, whose tests are in `runtime/tests`.

use crate::common;

#[test]
fn hip_and_triton_programs_run_and_are_checked() {
    assert!(common::script("test-runtime", &[]).contains(" passed"));
}
