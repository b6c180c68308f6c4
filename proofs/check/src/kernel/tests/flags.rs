//! Which branches on `vcc` are taken to test a flag.

use super::{KERNEL, file, read};
use crate::hints::{Strategy, propose};
use crate::kernel::{Pair, flags};

/// Whether `vcc` is known to have all active lanes or none after `lines`.
fn leaves_flag(lines: &str) -> bool {
    let files = [
        file(KERNEL, &format!("%1:sreg_64 = S_MOV_B64 -1; %2:sreg_64 = S_GETPC_B64; {lines}")),
        file(KERNEL, ""),
    ];
    let [before, after] = files.each_ref().map(|text| read(text));
    let hint = propose(&Pair::new(&before, &after, "gfx900").unwrap(), Strategy::ByUse).0;
    flags::verify(&before.body, &hint.flags.unwrap()).unwrap()[0]
}

#[test]
fn a_flag_is_made_of_flags_alone() {
    let cases = [
        ("%0:sreg_64 = S_MOV_B64 0", true),
        ("%0:sreg_64 = COPY %1", true),
        ("%0:sreg_64 = IMPLICIT_DEF", true),
        ("%0:sreg_64 = S_XOR_B64 %1, -1, implicit-def $scc", true),
        ("%0:sreg_64 = S_MOV_B64 1", false),
        ("%0:sreg_64 = S_XOR_B64 %1, %2", false),
        ("%0:sreg_64 = S_MOV_B64 $exec", false),
        ("%0:sreg_64 = S_LSHL_B64 %1, -1", false),
        ("%0:sreg_64 = COPY %1; %0.sub0 = S_MOV_B32 0", false),
        ("%3:sreg_64 = S_MOV_B64 0, implicit-def %0:sreg_64", false),
    ];
    for (lines, expected) in cases {
        assert_eq!(leaves_flag(&format!("{lines}; $vcc = S_AND_B64 $exec, %0")), expected, "{lines}");
    }
}

#[test]
fn vcc_must_be_made_of_exec_and_the_flag_and_both_must_stay() {
    let cases = [
        ("$vcc = S_ANDN2_B64 $exec, %1; S_NOP 0, implicit $vcc; $sgpr105 = COPY 0; $vgpr200 = COPY 0", true),
        ("$vcc = S_OR_B64 $exec, %1", false),
        ("$vcc = S_AND_B64 %2, %1", false),
        ("$exec = S_AND_B64 $exec, %1", false),
        ("$vcc = S_AND_B64 $exec, %1; $vcc_hi = COPY 0", false),
        ("$vcc = S_AND_B64 $exec, %1; $vcc_lo = COPY 0", false),
        ("$vcc = S_AND_B64 $exec, %1; $exec = COPY %2", false),
    ];
    for (lines, expected) in cases {
        assert_eq!(leaves_flag(lines), expected, "{lines}");
    }
}
