//! The one table that resolves ACO's opcode names. No other code looks at their letters.
//!
//! A dump already says which values an instruction reads and writes, and where. The table adds only
//! what it leaves out, so an opcode that matches no row is an ordinary instruction.

use Fact::{
    BranchesIfZero, Compare, D16, Export, IgnoresExec, Is, KeepsHalfOnGfx9, Pseudo, Sample, SixteenBit, Tied,
    Valu,
};
use Pattern::{Contains, Exactly, StartsWith};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Role {
    #[default]
    Ordinary,
    /// Its results are the shader's arguments.
    Start,
    /// The program ends with it.
    End,
    Branch,
    LogicalStart,
    /// The last instruction of its block that the block's lanes run.
    LogicalEnd,
    LogicalPhi,
    LinearPhi,
    ParallelCopy,
    CreateVector,
    SplitVector,
    ExtractVector,
    /// Widens a byte or a half.
    Extract,
    /// Shifts a byte or a half into zeros.
    Insert,
    /// A move of the hardware, which may have modifiers.
    Move,
    /// A copy whose source must be right in helper lanes.
    WholeQuadCopy,
    WholeQuads,
    AsUniform,
    Spill,
    Reload,
    StartLinear,
    Discard,
    Demote,
    ExitEarly,
    /// These three are as in [`wavecheck_amd::aco::Role`].
    Expanded,
    ScratchSetup,
    Marker,
    /// A pseudo-instruction that becomes one instruction.
    Renamed,
}

#[derive(Clone, Copy)]
enum Pattern {
    Exactly(&'static str),
    StartsWith(&'static str),
    Contains(&'static str),
}

#[derive(Clone, Copy)]
enum Fact {
    Is(Role),
    Pseudo,
    Compare,
    Tied(u8),
    Valu,
    BranchesIfZero(bool),
    IgnoresExec,
    Export,
    /// Whether it takes derivatives of its coordinates. The last row that matches counts.
    Sample(bool),
    SixteenBit,
    /// A load of half a register.
    D16,
    KeepsHalfOnGfx9,
}

/// An opcode has the facts of all the rows that match it.
const TABLE: &[(Pattern, Fact)] = &[
    (Exactly("p_startpgm"), Is(Role::Start)),
    (Exactly("s_endpgm"), Is(Role::End)),
    (Exactly("s_setpc_b64"), Is(Role::End)),
    (Exactly("p_jump_to_epilog"), Is(Role::End)),
    (Exactly("p_end_with_regs"), Is(Role::End)),
    (StartsWith("p_branch"), Is(Role::Branch)),
    (StartsWith("p_cbranch"), Is(Role::Branch)),
    (Exactly("p_logical_end"), Is(Role::LogicalEnd)),
    (Exactly("p_phi"), Is(Role::LogicalPhi)),
    (Exactly("p_linear_phi"), Is(Role::LinearPhi)),
    (Exactly("p_parallelcopy"), Is(Role::ParallelCopy)),
    (Exactly("p_create_vector"), Is(Role::CreateVector)),
    (Exactly("p_split_vector"), Is(Role::SplitVector)),
    (Exactly("p_extract_vector"), Is(Role::ExtractVector)),
    (Exactly("p_logical_start"), Is(Role::LogicalStart)),
    (Exactly("p_extract"), Is(Role::Extract)),
    (Exactly("p_insert"), Is(Role::Insert)),
    (Exactly("s_mov_b32"), Is(Role::Move)),
    (Exactly("s_mov_b64"), Is(Role::Move)),
    (Exactly("v_mov_b32"), Is(Role::Move)),
    (StartsWith("s_wqm"), Is(Role::WholeQuads)),
    (Exactly("p_cbranch_z"), BranchesIfZero(true)),
    (Exactly("p_cbranch_nz"), BranchesIfZero(false)),
    (Exactly("p_wqm"), Is(Role::WholeQuadCopy)),
    (Exactly("p_as_uniform"), Is(Role::AsUniform)),
    (Exactly("p_spill"), Is(Role::Spill)),
    (Exactly("p_reload"), Is(Role::Reload)),
    (Exactly("p_start_linear_vgpr"), Is(Role::StartLinear)),
    (Exactly("p_discard_if"), Is(Role::Discard)),
    (Exactly("p_demote_to_helper"), Is(Role::Demote)),
    (StartsWith("p_exit_early_if"), Is(Role::ExitEarly)),
    (Exactly("p_reduce"), Is(Role::Expanded)),
    (Exactly("p_inclusive_scan"), Is(Role::Expanded)),
    (Exactly("p_exclusive_scan"), Is(Role::Expanded)),
    (StartsWith("p_bpermute"), Is(Role::Expanded)),
    (Exactly("p_constaddr"), Is(Role::Expanded)),
    (Exactly("p_interp_gfx11"), Is(Role::Expanded)),
    (Exactly("p_dual_src_export_gfx11"), Is(Role::Expanded)),
    (Exactly("p_init_scratch"), Is(Role::ScratchSetup)),
    (Exactly("p_end_linear_vgpr"), Is(Role::Marker)),
    (Exactly("p_barrier"), Is(Role::Marker)),
    (Exactly("p_debug_info"), Is(Role::Marker)),
    (StartsWith("p_v_cvt_"), Is(Role::Renamed)),
    (StartsWith("p_s_cvt_"), Is(Role::Renamed)),
    (Exactly("p_cvt_f16_f32_rtne"), Is(Role::Renamed)),
    (StartsWith("p_"), Pseudo),
    (StartsWith("s_"), IgnoresExec),
    (StartsWith("p_s_"), IgnoresExec),
    (Exactly("p_constaddr"), IgnoresExec),
    (StartsWith("v_readlane"), IgnoresExec),
    (StartsWith("v_writelane"), IgnoresExec),
    (Exactly("exp"), Export),
    (Exactly("p_jump_to_epilog"), Export),
    (Exactly("p_dual_src_export_gfx11"), Export),
    (StartsWith("image_sample"), Sample(true)),
    (Exactly("image_get_lod"), Sample(true)),
    (StartsWith("image_sample_l"), Sample(false)),
    (StartsWith("image_sample_c_l"), Sample(false)),
    (StartsWith("image_sample_d"), Sample(false)),
    (StartsWith("image_sample_c_d"), Sample(false)),
    (StartsWith("v_cmp"), Compare),
    (Contains("v_mac_"), Tied(2)),
    (Contains("_fmac_"), Tied(2)),
    (Contains("v_writelane"), Tied(2)),
    (Contains("c_f32_f16"), Tied(2)),
    (Contains("c_i32_i8"), Tied(2)),
    (Exactly("v_interp_p2_f32"), Tied(2)),
    (Contains("s_addk"), Tied(0)),
    (Contains("s_mulk"), Tied(0)),
    (Contains("buffer_atomic"), Tied(3)),
    (StartsWith("v_"), Valu),
    (Contains("16"), SixteenBit),
    (Contains("d16"), D16),
    (Contains("v_mad"), KeepsHalfOnGfx9),
    (Contains("v_fma"), KeepsHalfOnGfx9),
    (Contains("v_mac"), KeepsHalfOnGfx9),
    (Contains("v_div_fixup"), KeepsHalfOnGfx9),
    (Contains("v_interp"), KeepsHalfOnGfx9),
    (Contains("_d16"), KeepsHalfOnGfx9),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Opcode {
    pub(super) role: Role,
    /// It is lowered after allocation, to code that needs no alignment and writes only its results' bytes.
    pub(super) is_pseudo: bool,
    /// Its lane mask had best go to `vcc`, which gives the short encoding.
    pub(super) is_compare: bool,
    /// The index of the operand that its result is tied to.
    pub(super) tied: Option<u8>,
    /// None unless it is a conditional branch.
    pub(super) branches_if_zero: Option<bool>,
    pub(super) ignores_exec: bool,
    pub(super) is_export: bool,
    pub(super) takes_derivatives: bool,
    keeps_half: bool,
    keeps_half_on_gfx9: bool,
}

/// The name that the instruction tables have for an opcode.
pub(super) fn hardware_name(name: &str) -> String {
    if name.starts_with("v_cmp") {
        name.replace("_lg_i", "_ne_i").replace("_lg_u", "_ne_u")
    } else {
        name.to_owned()
    }
}

impl Opcode {
    pub(super) fn resolve(name: &str) -> Opcode {
        let matches = |pattern| match pattern {
            Exactly(whole) => name == whole,
            StartsWith(start) => name.starts_with(start),
            Contains(part) => name.contains(part),
        };
        let (mut opcode, mut is_valu, mut is_16_bit) = (Opcode::default(), false, false);
        for (_, fact) in TABLE.iter().copied().filter(|&(pattern, _)| matches(pattern)) {
            match fact {
                Is(role) => opcode.role = role,
                Pseudo => opcode.is_pseudo = true,
                Compare => opcode.is_compare = true,
                Tied(operand) => opcode.tied = Some(operand),
                Valu => is_valu = true,
                BranchesIfZero(is_taken) => opcode.branches_if_zero = Some(is_taken),
                IgnoresExec => opcode.ignores_exec = true,
                Export => opcode.is_export = true,
                Sample(takes_derivatives) => opcode.takes_derivatives = takes_derivatives,
                SixteenBit => is_16_bit = true,
                D16 => opcode.keeps_half = true,
                KeepsHalfOnGfx9 => opcode.keeps_half_on_gfx9 = true,
            }
        }
        Opcode { keeps_half: opcode.keeps_half || is_valu && is_16_bit, ..opcode }
    }

    /// Whether a 16-bit result leaves the other half of its register alone.
    pub(super) fn keeps_half(self, is_gfx9: bool) -> bool {
        self.keeps_half && (!is_gfx9 || self.keeps_half_on_gfx9)
    }

    pub(super) fn is_phi(self) -> bool {
        matches!(self.role, Role::LogicalPhi | Role::LinearPhi)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_resolve_to_their_facts() {
        for (name, role, tied, keeps_half) in [
            ("v_add_f32", Role::Ordinary, None, [false, false]),
            ("v_add_f16", Role::Ordinary, None, [true, false]),
            ("v_fmac_f32", Role::Ordinary, Some(2), [false, false]),
            ("v_mac_f16", Role::Ordinary, Some(2), [true, true]),
            ("v_interp_p2_f32_inreg", Role::Ordinary, None, [false, false]),
            ("v_dot4c_i32_i8", Role::Ordinary, Some(2), [false, false]),
            ("s_addk_i32", Role::Ordinary, Some(0), [false, false]),
            ("s_pack_ll_b32_b16", Role::Ordinary, None, [false, false]),
            ("buffer_load_short_d16", Role::Ordinary, None, [true, true]),
            ("buffer_atomic_add", Role::Ordinary, Some(3), [false, false]),
            ("p_cbranch_z", Role::Branch, None, [false, false]),
            ("p_linear_phi", Role::LinearPhi, None, [false, false]),
        ] {
            let opcode = Opcode::resolve(name);
            let halves = [false, true].map(|is_gfx9| opcode.keeps_half(is_gfx9));
            assert_eq!((opcode.role, opcode.tied, halves), (role, tied, keeps_half), "{name}");
        }
    }
}
