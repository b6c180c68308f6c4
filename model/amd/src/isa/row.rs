//! What a table says about one instruction in one format.

use std::fmt;
use std::ops::{Deref, Range};

use wavecheck_core::bits::{BitVec, Field};
use wavecheck_core::lanes::WaveSize;

use super::Type;

/// A row of a table. It is as cheap to copy and to compare as a pointer.
#[derive(Clone, Copy)]
pub struct Opcode(pub(super) &'static Row);

impl Opcode {
    /// The row, for as long as the program runs.
    pub fn row(self) -> &'static Row {
        self.0
    }
}

impl Deref for Opcode {
    type Target = Row;

    fn deref(&self) -> &Row {
        self.0
    }
}

impl PartialEq for Opcode {
    fn eq(&self, other: &Opcode) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Opcode {}

impl fmt::Debug for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({})", self.format)
    }
}

/// The mnemonic, as LLVM prints it.
impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.halves {
            Some([x, y]) => write!(f, "{x} :: {y}"),
            None => write!(f, "{}{}", self.name, self.suffix),
        }
    }
}

/// One instruction in one format.
#[derive(Debug)]
pub struct Row {
    /// The row's place in its table, for use as a dense key.
    pub index: usize,
    /// The mnemonic without its suffix.
    pub name: &'static str,
    /// `_e32`, `_e64`, `_dpp`, `_e64_dpp` or nothing.
    pub suffix: &'static str,
    /// The name of what the instruction does, which is the same on every target and in every
    /// format: `v_add_f32` for `v_add_f32_e64_dpp` and `v_dual_add_f32` too.
    pub operation: &'static str,
    /// The format's name in the table, such as `VOP2_DPP16` or `GLOBAL_SADDR`.
    pub format: &'static str,
    /// The two instructions of a dual-issue pair. The pair's operands are theirs, in order.
    pub halves: Option<[Opcode; 2]>,
    /// The values of the bits that are in no slot: the format's mark, the opcode, and spare bits.
    pub pattern: [u32; MAX_WORDS],
    pub layout: &'static Layout,
}

impl Row {
    /// The operands, in the order in which they are written.
    pub fn operands(&self) -> &'static [OperandSpec] {
        &self.layout.operands
    }

    /// Which operand is in the field called `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.operands().iter().position(|operand| operand.name == name)
    }

    /// The suffix that names this row's form, which LLVM prints only where there are several forms.
    pub(super) fn implied_suffix(&self) -> &'static str {
        match (self.format.starts_with("VOP3"), self.format.contains("DPP")) {
            _ if !self.format.starts_with("VOP") => "",
            (false, false) => "_e32",
            (false, true) => "_dpp",
            (true, false) => "_e64",
            (true, true) => "_e64_dpp",
        }
    }

    /// Whether it is an instruction by itself, and not half of a pair.
    pub fn stands_alone(&self) -> bool {
        !self.format.starts_with("VOPD_")
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.layout.slot_of(modifier).is_some()
    }
}

/// The most words that an instruction takes, with its literal.
pub const MAX_WORDS: usize = 3;
/// The most operands and modifiers that a row has.
pub const MAX_SLOTS: usize = 16;

/// The operands and modifiers of a row, and where they lie. Many rows share one.
#[derive(Debug)]
pub struct Layout {
    /// The length without a literal.
    pub words: usize,
    pub operands: Vec<OperandSpec>,
    /// In the order in which they are written.
    pub modifiers: Vec<Modifier>,
    /// For each modifier that is written as a list, the bit of each entry. A `.` is always zero.
    pub lists: Vec<&'static str>,
    /// One for each operand, then one for each modifier.
    pub slots: Vec<Slot>,
    /// The bits that must be as in the row's pattern. Those of an operand that the row lacks need
    /// not: LLVM's compiler and its assembler fill them differently.
    pub fixed: [u32; MAX_WORDS],
}

impl Layout {
    #[inline]
    pub fn slot_of(&self, modifier: Modifier) -> Option<usize> {
        Some(self.operands.len() + self.modifiers.iter().position(|&own| own == modifier)?)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OperandSpec {
    /// The field's name: `vdst`, `sdst`, `src0` to `src2`, `simm`, `sbase`, `soffset`, `vaddr`,
    /// `saddr`, `srsrc`, `vdata`, `data0`, `data1`; or `vcc` or `k`, which take no bits.
    pub name: &'static str,
    pub role: Role,
    pub ty: Type,
    /// The operand's bit in `Abs`, `Neg`, `NegHi`, `OpSel` and `OpSelHi`: `n` for `srcN`, 3 for `vdst`.
    pub modifier_bit: Option<u8>,
    /// It names one half of a VGPR: `v1.l` or `v1.h`.
    pub half: bool,
    /// It is not written in assembly.
    pub hidden: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    /// An accumulator, or another register that is read and then written.
    ReadWrite,
}

/// Where one operand or modifier lies, and which values it may have.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub field: Field,
    pub codec: Codec,
    /// Added to what the field holds. It is the whole value when the field has no bits.
    pub base: u32,
    /// The legal values in wave32 and in wave64. With none, all that fit are legal.
    pub(super) legal: [&'static [Values]; 2],
    /// The operand may be a literal.
    pub takes_literal: bool,
}

impl Slot {
    #[inline]
    pub fn legal(&self, wave: WaveSize) -> &'static [Values] {
        self.legal[usize::from(wave == WaveSize::W64)]
    }

    /// Whether `value` is legal here. It may still be too wide for the field.
    #[inline]
    pub fn allows<B: BitVec>(&self, value: B, wave: WaveSize) -> B::Truth {
        let legal = self.legal(wave);
        let is_among = |it: &Values| value.within(it.range.clone()) & value.masked(it.step - 1).is(0);
        legal.iter().fold(legal.is_empty().into(), |any, values| any | is_among(values))
    }
}

/// The multiples of `step`, a power of two, in `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    pub range: Range<u32>,
    pub step: u32,
}

/// How the bits of a field stand for a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    Plain,
    /// Two's complement, with this as the sign bit.
    Signed(u32),
    /// Bit 7 of a VGPR's number picks the high half, so only `v0` to `v127` can be named.
    Half,
    /// The lowest bit is not stored: it is the opposite of this bit of the words.
    OppositeOf(u8),
}

macro_rules! modifiers {
    ($($(#[$doc:meta])* $variant:ident $name:literal,)*) => {
        /// A part of an instruction that is not an operand. One that a row lacks reads as zero.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Modifier {
            $($(#[$doc])* $variant,)*
        }

        impl Modifier {
            /// The name in a table.
            pub fn name(self) -> &'static str {
                match self {
                    $(Modifier::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Modifier> {
                match name {
                    $($name => Some(Modifier::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

modifiers! {
    /// Bit `n` clears the sign of source `n`.
    Abs "abs",
    /// Bit `n` flips the sign of source `n`, after `Abs`.
    Neg "neg",
    /// Bit `n` flips the sign of the low half of packed source `n`.
    NegLo "neg_lo",
    NegHi "neg_hi",
    /// Bit `n` picks the high half of source `n`, and bit 3 that of the result. In a packed
    /// operation it picks the half that feeds the low result.
    OpSel "op_sel",
    /// Bit `n` picks the half of source `n` that feeds the high result; all are set by default.
    /// In `v_fma_mix*` it marks an `f16` source, and none is set by default.
    OpSelHi "op_sel_hi",
    Clamp "clamp",
    /// 1, 2 and 3 multiply the result by 2, 4 and 0.5.
    Omod "omod",
    /// In bytes. It may be negative in scalar, global and scratch accesses.
    Offset "offset",
    /// The offsets of a two-address LDS access, in elements.
    Offset0 "offset0",
    Offset1 "offset1",
    /// The lane pattern of `ds_swizzle_b32`.
    Swizzle "swizzle",
    Gds "gds",
    /// On an atomic, this asks for the old value.
    Glc "glc",
    Slc "slc",
    Dlc "dlc",
    Idxen "idxen",
    Offen "offen",
    Tfe "tfe",
    /// How a typed buffer access converts its data.
    DataFormat "data_format",
    /// Which lane each lane of a row of 16 reads `src0` from.
    DppCtrl "dpp_ctrl",
    /// Three bits for each lane of a group of 8: the lane that it reads `src0` from.
    Dpp8 "dpp8",
    /// All are set by default.
    RowMask "row_mask",
    /// All are set by default.
    BankMask "bank_mask",
    BoundCtrl "bound_ctrl",
    /// Lanes that are off may be read.
    Fi "fi",
}
