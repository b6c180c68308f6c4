//! What a table says about one instruction in one format.

use std::fmt;
use std::ops::{Deref, Range};

use wavecheck_core::bits::{BitVec, Field};
use wavecheck_core::lanes::WaveSize;

use super::{Modifier, Name, PairSide, Special, Spelling, Suffix, Type};
use crate::op::{Kind, Op};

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

    #[inline]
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
            None => write!(f, "{}{}", self.name, self.suffix.text()),
        }
    }
}

/// One instruction in one format.
#[derive(Debug)]
pub struct Row {
    /// The row's place in its table, for use as a dense key.
    pub index: usize,
    /// The mnemonic without its suffix.
    pub name: Name,
    pub suffix: Suffix,
    /// The suffix that names this row's form, which LLVM prints only where there are several forms.
    pub implied_suffix: Suffix,
    /// The name of what the instruction does, which is the same on every target and in every
    /// format: `v_add_f32` for `v_add_f32_e64_dpp` and `v_dual_add_f32` too.
    pub operation: Name,
    /// The format's name in the table, such as `VOP2_DPP16` or `GLOBAL_SADDR`.
    pub format: Name,
    pub op: Op,
    /// None if it is an instruction by itself, and not half of a pair.
    pub pair_side: Option<PairSide>,
    /// In the text of this scalar load, a constant offset can stand in the place of `null`.
    pub offset_replaces_null: bool,
    /// The operation that moves the high half of a register, where this one moves the low half.
    pub high_half_form: Option<Name>,
    /// The operation that does the same in fewer bytes, by updating its result or with a 16-bit constant.
    pub short_form: Option<Name>,
    /// The lines of `tables/wait-states` in which it can be the first instruction, and the second.
    pub(crate) wait_rules: [Vec<u16>; 2],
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

    /// Which operand is in this field.
    pub fn position(&self, port: Port) -> Option<usize> {
        self.operands().iter().position(|operand| operand.port == port)
    }

    /// Whether it is an instruction by itself, and not half of a pair.
    pub fn stands_alone(&self) -> bool {
        self.pair_side.is_none()
    }

    /// Whether `longer` is by design this instruction followed by another. The decoder takes the longer.
    pub fn is_prefix_of(&self, longer: Opcode) -> bool {
        self.op.kind == Kind::MatrixScales && longer.op.matrix().is_some_and(|it| it.is_scaled)
    }

    /// Whether it has a word of DPP or SDWA.
    pub fn is_extended(&self) -> bool {
        self.op.extension.is_some()
    }

    pub fn has(&self, modifier: Modifier) -> bool {
        self.layout.slot_of(modifier).is_some()
    }
}

/// The most words that an instruction takes, with its literal.
pub const MAX_WORDS: usize = 5;
/// The most operands and modifiers that a row has.
pub const MAX_SLOTS: usize = 18;

/// The operands and modifiers of a row, and where they lie. Many rows share one.
#[derive(Debug)]
pub struct Layout {
    /// The length without a literal.
    pub words: usize,
    pub operands: Vec<OperandSpec>,
    /// In the order in which they are written.
    pub modifiers: Vec<Modifier>,
    /// One for each of those.
    pub spellings: Vec<Spelling>,
    /// The slot of each of [`Modifier::ALL`].
    pub(super) places: [Option<u8>; Modifier::ALL.len()],
    /// One for each operand, then one for each modifier.
    pub slots: Vec<Slot>,
    /// The bits that must be as in the row's pattern. Those of an operand that the row lacks need
    /// not: LLVM's compiler and its assembler fill them differently.
    pub fixed: [u32; MAX_WORDS],
}

impl Default for Layout {
    fn default() -> Layout {
        let (operands, modifiers, spellings, slots, fixed) = Default::default();
        Layout { words: 0, operands, modifiers, spellings, places: [None; _], slots, fixed }
    }
}

impl Layout {
    #[inline]
    pub fn slot_of(&self, modifier: Modifier) -> Option<usize> {
        self.places[modifier as usize].map(usize::from)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct OperandSpec {
    /// The field's name, for messages.
    pub name: &'static str,
    pub port: Port,
    pub role: Role,
    pub ty: Type,
    /// The operand's bit in `Abs`, `Neg`, `NegHi`, `OpSel` and `OpSelHi`: `n` for `srcN`, 3 for `vdst`.
    pub modifier_bit: Option<u8>,
    /// It names one half of a VGPR: `v1.l` or `v1.h`.
    pub half: bool,
    /// It is not written in assembly.
    pub hidden: bool,
    /// It is written twice, as the pairs of a compressed export are.
    pub twice: bool,
    /// For an image's data or address: the sizes of its tuples under each setting of the modifiers.
    pub(super) sizes: &'static str,
}

/// The field that an operand is in, as AMD's manuals call it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Port {
    Vdst,
    Sdst,
    Src0,
    Src1,
    Src2,
    Simm,
    Sbase,
    Soffset,
    Vaddr,
    Saddr,
    Srsrc,
    Vdata,
    Data0,
    Data1,
    /// A literal that the row always has.
    K,
    /// Four more registers of an image's address.
    More(u8),
    Other,
}

impl Port {
    pub(super) fn named(field: &str) -> Port {
        match field {
            "vdst" => Port::Vdst,
            "sdst" => Port::Sdst,
            "src0" => Port::Src0,
            "src1" => Port::Src1,
            "src2" => Port::Src2,
            "simm" => Port::Simm,
            "sbase" => Port::Sbase,
            "soffset" => Port::Soffset,
            "vaddr" => Port::Vaddr,
            "saddr" => Port::Saddr,
            "srsrc" => Port::Srsrc,
            "vdata" => Port::Vdata,
            "data0" => Port::Data0,
            "data1" => Port::Data1,
            "k" => Port::K,
            _ => field.strip_prefix("more").and_then(|it| it.parse().ok()).map_or(Port::Other, Port::More),
        }
    }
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
    /// The field has the codes of `m0` and `null` the other way round.
    pub has_m0_first: bool,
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

    /// Between a code and what the field calls it, in either direction.
    #[inline]
    pub fn renumbered<B: BitVec>(&self, code: B) -> B {
        let is_either = self.has_m0_first.then(|| (code >> 1).is(Special::M0 as u32 >> 1));
        is_either.map_or(code, |is_either| B::select(is_either, code ^ 1.into(), code))
    }

    /// Whether `value` is legal here. It may still be too wide for the field.
    #[inline]
    pub fn allows<B: BitVec>(&self, value: B, wave: WaveSize) -> B::Truth {
        let legal = self.legal(wave);
        legal.iter().fold(legal.is_empty().into(), |any, values| any | values.contains(value))
    }
}

/// The multiples of `step`, a power of two, in `range`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values {
    pub range: Range<u32>,
    pub step: u32,
}

impl Values {
    #[inline]
    pub fn contains<B: BitVec>(&self, value: B) -> B::Truth {
        value.within(self.range.clone()) & value.masked(self.step - 1).is(0)
    }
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
    /// The code of a VGPR stands for the AGPR of that number.
    Accumulator,
    /// The bit that marks a VGPR is stored inverted.
    Flipped,
}
