//! The words of LLVM's syntax that both printing and reading need.

use std::ops::Range;

use super::{Inst, Modifier, Notation, Type};
use crate::op::Direction;
use crate::target::{Feature, Target};

/// The counters of `s_waitcnt`, in the order of [`Counts::into_array`](super::Counts::into_array).
pub const COUNTERS: [&str; 3] = ["vmcnt", "expcnt", "lgkmcnt"];

/// The counters of `s_waitcnt_depctr`, each with its first bit and its largest value.
pub fn dependencies(target: Target) -> &'static [(&'static str, u32, u32)] {
    &DEPENDENCIES[usize::from(!target.has(Feature::HoldCount))..]
}

/// The bits of those counters. With all set, the instruction waits for nothing.
pub fn dependency_bits(target: Target) -> u32 {
    dependencies(target).iter().fold(0, |all, (_, start, most)| all | most << start)
}

const DEPENDENCIES: [(&str, u32, u32); 7] = [
    ("depctr_hold_cnt", 7, 1),
    ("depctr_sa_sdst", 0, 1),
    ("depctr_va_vdst", 12, 15),
    ("depctr_va_sdst", 9, 7),
    ("depctr_va_ssrc", 8, 1),
    ("depctr_va_vcc", 1, 1),
    ("depctr_vm_vsrc", 2, 7),
];

/// Some bits of a hardware register, as `hwreg(...)` names them.
#[derive(Clone, Copy)]
pub struct HardwareBits {
    pub register: u32,
    pub start: u32,
    pub width: u32,
}

impl HardwareBits {
    pub fn of(immediate: u32) -> HardwareBits {
        HardwareBits {
            register: immediate & 63,
            start: immediate >> 6 & 31,
            width: (immediate >> 11 & 31) + 1,
        }
    }

    /// Those that `s_setreg` or `s_getreg` names.
    pub fn named_by(inst: &Inst) -> Option<HardwareBits> {
        let n = inst.opcode.operands().iter().position(|it| it.ty == Type::Imm(Notation::Hwreg))?;
        Some(HardwareBits::of(inst.values[n]))
    }

    pub fn immediate(self) -> u32 {
        self.register | self.start << 6 | (self.width - 1) << 11
    }
}

const DELAYS: &[&str] = &[
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];

/// The parts of `s_delay_alu`, each with its first bit, its largest value and the names of its values.
pub const DELAY_PARTS: [(&str, u32, u32, &[&str]); 3] = [
    ("instid0", 0, 15, DELAYS),
    ("instskip", 4, 7, &["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"]),
    ("instid1", 7, 511, DELAYS),
];

/// The flags of `s_version`.
pub const VERSION_FLAGS: [(&str, u32); 3] =
    [("UC_VERSION_W64_BIT", 0x2000), ("UC_VERSION_W32_BIT", 0x4000), ("UC_VERSION_MDP_BIT", 0x8000)];

/// The controls of DPP after `quad_perm`: a name, the arguments that it takes, and the code of the first.
pub const DPP_CONTROLS: [(&str, Range<u32>, u32); 14] = [
    ("row_shl", 1..16, 0x101),
    ("row_shr", 1..16, 0x111),
    ("row_ror", 1..16, 0x121),
    ("wave_shl", 1..2, 0x130),
    ("wave_rol", 1..2, 0x134),
    ("wave_shr", 1..2, 0x138),
    ("wave_ror", 1..2, 0x13c),
    ("row_mirror", 0..0, 0x140),
    ("row_half_mirror", 0..0, 0x141),
    ("row_bcast", 15..16, 0x142),
    ("row_bcast", 31..32, 0x143),
    ("row_share", 0..16, 0x150),
    // What `row_share` is called before RDNA.
    ("row_newbcast", 0..16, 0x150),
    ("row_xmask", 0..16, 0x160),
];

pub const OUTPUT_MODIFIERS: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];
pub const CHANNELS: [&str; 4] = [".x", ".y", ".z", ".w"];
/// The scalar pairs that lie just below `vcc` before RDNA, with their halves.
pub const BELOW_VCC: [[&str; 3]; 2] = [
    ["flat_scratch_lo", "flat_scratch_hi", "flat_scratch"],
    ["xnack_mask_lo", "xnack_mask_hi", "xnack_mask"],
];

impl Notation {
    /// The set of names in the table that its values have.
    pub fn names(self) -> &'static str {
        match self {
            Notation::Hwreg => "hwreg",
            Notation::Sendmsg => "sendmsg",
            Notation::Version => "version",
            Notation::IndexMode => "index_mode",
            Notation::Parameter => "parameter",
            Notation::Export => "export",
            _ => "",
        }
    }
}

impl Inst {
    /// The two parts of the name that a temporal hint has in this instruction, if it has one.
    pub fn hint_name(&self, hint: u32) -> Option<[&'static str; 2]> {
        let (direction, scope) =
            (self.opcode.op.memory().map(|it| it.direction), self.modifier(Modifier::Scope));
        let (kind, names) = if direction == Some(Direction::Atomic) {
            let [cascade, cascade_nt] = if scope >= 2 { ["CASCADE_RT", "CASCADE_NT"] } else { [""; 2] };
            ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", cascade, "", cascade_nt, ""])
        } else {
            let is_store = direction == Some(Direction::Store);
            let third = if scope == 3 {
                "BYPASS"
            } else if is_store {
                "WB"
            } else {
                "LU"
            };
            let names =
                ["RT", "NT", "HT", third, "NT_RT", "RT_NT", "NT_HT", if is_store { "NT_WB" } else { "" }];
            (if is_store { "TH_STORE_" } else { "TH_LOAD_" }, names)
        };
        names.get(hint as usize).filter(|name| !name.is_empty()).map(|name| [kind, name])
    }
}
