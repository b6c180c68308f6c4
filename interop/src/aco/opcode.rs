//! The one table that resolves ACO's opcode names. No other code looks at their letters.
//!
//! A dump already says which values an instruction reads and writes, and where. The table adds only
//! what it leaves out, so an opcode that matches no row is an ordinary instruction.

use Fact::{Compare, D16, Is, KeepsHalfOnGfx9, Pseudo, SixteenBit, Tied, Valu};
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
    /// The last instruction of its block that the block's lanes run.
    LogicalEnd,
    LogicalPhi,
    LinearPhi,
    ParallelCopy,
    CreateVector,
    SplitVector,
    ExtractVector,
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
    SixteenBit,
    /// A load of half a register.
    D16,
    KeepsHalfOnGfx9,
}

/// An opcode has the facts of all the rows that match it.
const TABLE: [(Pattern, Fact); 34] = [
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
    (StartsWith("p_"), Pseudo),
    (StartsWith("v_cmp"), Compare),
    (Contains("v_mac_"), Tied(2)),
    (Contains("_fmac_"), Tied(2)),
    (Contains("v_writelane"), Tied(2)),
    (Contains("c_f32_f16"), Tied(2)),
    (Contains("c_i32_i8"), Tied(2)),
    (Contains("v_interp_p2_f32"), Tied(2)),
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
    keeps_half: bool,
    keeps_half_on_gfx9: bool,
}

impl Opcode {
    pub(super) fn resolve(name: &str) -> Opcode {
        let matches = |pattern| match pattern {
            Exactly(whole) => name == whole,
            StartsWith(start) => name.starts_with(start),
            Contains(part) => name.contains(part),
        };
        let (mut opcode, mut is_valu, mut is_16_bit) = (Opcode::default(), false, false);
        for (_, fact) in TABLE.into_iter().filter(|&(pattern, _)| matches(pattern)) {
            match fact {
                Is(role) => opcode.role = role,
                Pseudo => opcode.is_pseudo = true,
                Compare => opcode.is_compare = true,
                Tied(operand) => opcode.tied = Some(operand),
                Valu => is_valu = true,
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
