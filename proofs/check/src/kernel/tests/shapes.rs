//! Which instructions are alike, and which may be rematerialized.

use super::{KERNEL, file, read};
use crate::kernel::shape::Shape;

const DESCRIPTOR: &str = "  scratchRSrcReg: '$sgpr96_sgpr97_sgpr98_sgpr99'\n  stackPtrOffsetReg: '$sgpr32'\n";

#[test]
fn allocation_may_change_only_general_registers() {
    let fixed = |first, second| {
        format!("fixedStack:\n  - {{ id: 0, offset: {first} }}\n  - {{ id: 1, offset: {second} }}\n")
    };
    let moved = DESCRIPTOR.replace("96_sgpr97_sgpr98_sgpr99", "4_sgpr5_sgpr6_sgpr7");
    let fields = [format!("{KERNEL}{DESCRIPTOR}{}", fixed(0, 4)), format!("{KERNEL}{moved}{}", fixed(4, 0))];
    let load = "$sgpr0 = S_LOAD_DWORD_IMM 0";
    let cases = [
        (
            "%0:vgpr_32 = V_NOT_B32_e32 $vgpr1",
            "$vgpr2 = V_NOT_B32_e32 killed $vgpr3, implicit $vgpr3_vgpr4",
            true,
        ),
        ("$vgpr0 = V_NOT_B32_e32 1", "$vgpr0 = V_MOV_B32_e32 1", false),
        ("$vgpr0 = V_NOT_B32_e32 1", "$vgpr0 = V_NOT_B32_e32 2", false),
        ("$vgpr0 = V_NOT_B32_e32 1", "V_NOT_B32_e32 $vgpr0, 1", false),
        ("$vgpr0 = V_MFMA_F32_4X4X1F32_e64 1", "$vgpr0 = V_MFMA_F32_4X4X1F32_mac_vgprcd_e64 1", true),
        ("$vgpr0 = SCRATCH_LOAD_DWORD 1", "$vgpr0 = SCRATCH_LOAD_DWORD_SADDR 1", false),
        ("S_NOP $vgpr0", "S_NOP implicit $vgpr1, $vgpr0", false),
        ("S_NOP $sgpr0", "S_NOP $m0", false),
        ("S_NOP $ttmp7", "S_NOP killed $ttmp7", true),
        ("S_NOP $ttmp7", "S_NOP $ttmp9", false),
        ("S_NOP $sgpr97", "S_NOP $sgpr5", true),
        ("S_NOP $sgpr97", "S_NOP $sgpr6", false),
        ("S_NOP $sgpr99", "S_NOP $sgpr7", true),
        ("S_NOP $sgpr96", "S_NOP $sgpr32", false),
        ("S_NOP %stack.0", "S_NOP %stack.1", false),
        ("S_NOP %fixed-stack.0", "S_NOP %fixed-stack.1", true),
        ("S_NOP %fixed-stack.0", "S_NOP %fixed-stack.0", false),
        ("S_NOP !1, @f", "S_NOP !2, @f, debug-location !3", true),
        ("S_NOP @f", "S_NOP @g", false),
        ("S_BRANCH %bb.0; bb.1:", "S_BRANCH %bb.1; bb.1:", false),
        (&format!("{load} :: (invariant load (s32))"), load, false),
    ];
    for (ours, theirs, is_alike) in cases {
        let files = [file(&fields[0], ours), file(&fields[1], theirs)];
        let [before, after] = files.each_ref().map(|text| read(text));
        assert_eq!(Shape::of(&before, 0) == Shape::of(&after, 0), is_alike, "{ours} and {theirs}");
    }
}

#[test]
fn only_what_depends_on_followed_sources_may_be_rematerialized() {
    let cases = [
        ("%0:vgpr_32 = V_NOT_B32_e32 %1:vgpr_32, implicit $exec, implicit $mode", true),
        ("$sgpr0 = S_CSELECT_B32 $m0, $sgpr_null, implicit $scc", true),
        ("$sgpr0_sgpr1 = S_MOV_B64 $src_shared_base", true),
        ("$sgpr0 = S_LOAD_DWORD_IMM 0 :: (invariant load (s32))", true),
        ("$sgpr0 = S_LOAD_DWORD_IMM 0 :: (load (s32))", false),
        ("$sgpr0 = S_LOAD_DWORD_IMM 0", false),
        ("$vgpr0 = GLOBAL_LOAD_DWORD 0 :: (invariant load (s32))", false),
        ("$sgpr0 = S_GETREG_B32 1", false),
        ("$sgpr0_sgpr1 = S_MOV_B64 $exec", false),
        ("$sgpr0 = S_MOV_B32 $src_execz", false),
        ("$sgpr0 = S_MOV_B32 $sgpr32", false),
        ("$sgpr0 = S_NOT_B32 1, implicit-def $scc", false),
        ("$m0 = S_MOV_B32 1", false),
        ("S_MOV_B32 $sgpr0, 1", false),
        ("%0:vgpr_32 = V_NOT_B32_e32 %0", false),
    ];
    for (line, expected) in cases {
        let text = file(&format!("{KERNEL}{DESCRIPTOR}"), line);
        assert_eq!(Shape::of(&read(&text), 0).is_rematerializable(), expected, "{line}");
    }
}
