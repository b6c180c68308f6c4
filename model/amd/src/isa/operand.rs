//! Operands, their types, and the numbers that stand for them inside an instruction.

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::low_bits;

use super::constant;

/// What an instruction reads or writes. A tuple is named by its first register: the row's
/// [`Type`] says how many follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Sgpr(u16),
    /// A whole VGPR or, for a 16-bit type, its low half.
    Vgpr(u16),
    /// The high half of a VGPR: `v1.h`.
    VgprHigh(u16),
    Agpr(u16),
    /// One of the trap handler's SGPRs.
    Ttmp(u16),
    Special(Special),
    /// An inline constant, from -16 to 64.
    Int(i8),
    Float(InlineFloat),
    /// A constant in the word after the instruction. An instruction has room for one value.
    Literal(u32),
    /// A number in a field of its own, such as a branch offset, or the counts of `s_waitcnt`.
    Imm(i32),
    /// An address part that is not used: `off`.
    Off,
}

/// The scalar registers and read-only values that have names. As 64-bit operands, `VccLo` and
/// `ExecLo` are `vcc` and `exec`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Special {
    VccLo = 106,
    VccHi = 107,
    /// Reads as zero, and drops what is written to it.
    Null = 124,
    M0 = 125,
    ExecLo = 126,
    ExecHi = 127,
    SharedBase = 235,
    SharedLimit = 236,
    PrivateBase = 237,
    PrivateLimit = 238,
    ExitingWave = 239,
    Vccz = 251,
    Execz = 252,
    Scc = 253,
    LdsDirect = 254,
}

impl Special {
    pub const ALL: [Special; 15] = {
        use Special::*;
        [
            VccLo,
            VccHi,
            Null,
            M0,
            ExecLo,
            ExecHi,
            SharedBase,
            SharedLimit,
            PrivateBase,
            PrivateLimit,
            ExitingWave,
            Vccz,
            Execz,
            Scc,
            LdsDirect,
        ]
    };
}

/// The floating-point constants that need no literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InlineFloat {
    Half,
    MinusHalf,
    One,
    MinusOne,
    Two,
    MinusTwo,
    Four,
    MinusFour,
    /// 1 / 2π.
    InverseTwoPi,
}

impl InlineFloat {
    pub const ALL: [InlineFloat; 9] = [
        Self::Half,
        Self::MinusHalf,
        Self::One,
        Self::MinusOne,
        Self::Two,
        Self::MinusTwo,
        Self::Four,
        Self::MinusFour,
        Self::InverseTwoPi,
    ];

    /// What an operand of type `ty` reads for each. 16-bit integer operations get the low half of an `f32`.
    pub(super) fn all_bits(ty: Type) -> [u64; 9] {
        let of = |[half, one, two, four, inverse_two_pi]: [u64; 5], sign: u64| {
            [half, half | sign, one, one | sign, two, two | sign, four, four | sign, inverse_two_pi]
        };
        let singles = of([0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983], 1 << 31);
        match ty {
            Type::F16 | Type::PackedF16 => of([0x3800, 0x3c00, 0x4000, 0x4400, 0x3118], 1 << 15),
            // The hardware's 1 / 2π is cut short, not rounded.
            Type::Bf16 | Type::PackedBf16 => singles.map(|bits| bits >> 16),
            Type::B64 | Type::I64 | Type::F64 => {
                of([0x3fe0 << 48, 0x3ff0 << 48, 0x4000 << 48, 0x4010 << 48, 0x3fc4_5f30_6dc9_c882], 1 << 63)
            }
            Type::B16 => singles.map(|bits| bits & 0xffff),
            _ => singles,
        }
    }
}

/// How wide an operand is, and how it reads a constant. Types that agree in both are one type,
/// so `B32` is also that of `f32` operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    B16,
    F16,
    Bf16,
    B32,
    /// Two 16-bit values in one register.
    PackedB16,
    PackedF16,
    PackedBf16,
    /// Two 32-bit values in a pair of registers. A constant has 32 bits.
    PackedB32,
    /// A literal is extended with zeros.
    B64,
    /// A literal is extended with its sign.
    I64,
    /// A literal is the high half.
    F64,
    /// Three or more registers.
    Dwords(u8),
    /// A matrix, which takes so many registers in wave32 and in wave64.
    PerWave([u8; 2]),
    /// These two count as one register, until [`Inst::tuples`](super::Inst::tuples) says more.
    ImageData,
    ImageAddress,
    /// One bit for each lane: one SGPR in wave32, two in wave64.
    Mask,
    /// An [`Operand::Imm`].
    Imm(Notation),
}

/// How an immediate is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Notation {
    Decimal,
    Hex,
    /// Decimal up to 64, and hexadecimal above.
    Small,
    /// Decimal, and left out when zero.
    Optional,
    /// A signed count of words from the end of the instruction.
    Branch,
    Waitcnt,
    Depctr,
    Delay,
    Hwreg,
    Sendmsg,
    Version,
    /// A signed count of bytes.
    Displacement,
    IndexMode,
    Attribute,
    Parameter,
    Export,
}

impl Type {
    pub fn bits(self, wave: WaveSize) -> u32 {
        match self {
            Type::B16 | Type::F16 | Type::Bf16 => 16,
            Type::B32 | Type::PackedB16 | Type::PackedF16 | Type::PackedBf16 | Type::Imm(_) => 32,
            Type::ImageData | Type::ImageAddress => 32,
            Type::PackedB32 | Type::B64 | Type::I64 | Type::F64 => 64,
            Type::PerWave(counts) => 32 * u32::from(counts[usize::from(wave == WaveSize::W64)]),
            Type::Dwords(count) => 32 * u32::from(count),
            Type::Mask => wave.lanes() as u32,
        }
    }

    /// How many registers an operand takes.
    pub fn dwords(self, wave: WaveSize) -> u32 {
        self.bits(wave).div_ceil(32)
    }

    /// The type of at most 64 bits that reads constants as this one does.
    pub fn of_constants(self, wave: WaveSize) -> Type {
        match (self, wave) {
            (Type::Mask, WaveSize::W64) => Type::B64,
            (Type::Mask | Type::PackedB32 | Type::Dwords(_) | Type::PerWave(_), _) => Type::B32,
            _ => self,
        }
    }
}

/// The numbers that stand for operands in an [`Inst`](super::Inst). Those below 512 are the ones
/// that a source field holds.
pub mod code {
    use std::ops::Range;

    pub const SGPRS: Range<u32> = 0..106;
    /// Before RDNA, the last four of those codes are these two pairs.
    pub const FLAT_SCRATCH: u32 = 102;
    pub const XNACK_MASK: u32 = 104;
    pub const TTMPS: Range<u32> = 108..124;
    /// 0 to 64, then -1 to -16.
    pub const INTS: Range<u32> = 128..209;
    pub const FLOATS: Range<u32> = 240..249;
    pub const LITERAL: u32 = 255;
    pub const VGPRS: Range<u32> = 256..512;
    pub const AGPRS: Range<u32> = 768..1024;
    /// Added to a VGPR's code for its high half.
    pub const HIGH: u32 = 1 << 10;
    /// What stands for that in a format that has no `op_sel`.
    pub const HIGH_IN_NUMBER: u32 = 128;
    pub const OFF: u32 = 1 << 11;
}

impl Operand {
    pub const VCC: Operand = Operand::Special(Special::VccLo);
    pub const EXEC: Operand = Operand::Special(Special::ExecLo);
    pub const M0: Operand = Operand::Special(Special::M0);
    pub const NULL: Operand = Operand::Special(Special::Null);

    /// The cheapest operand that a source of type `ty` reads as `bits`, if there is one.
    pub fn constant(bits: u64, ty: Type, wave: WaveSize) -> Option<Operand> {
        let (code, literal, fits) = constant::choose(bits, ty, wave);
        Operand::from_code(code as u32, literal as u32).filter(|_| fits)
    }

    /// What a source of type `ty` reads, if this is a constant.
    pub fn bits(self, ty: Type, wave: WaveSize) -> Option<u64> {
        let literal = match self {
            Operand::Imm(int) => return Some(int as u64 & low_bits(ty.bits(wave))),
            Operand::Literal(word) => word,
            Operand::Int(_) | Operand::Float(_) => 0,
            _ => return None,
        };
        Some(constant::read(self.code()?.into(), literal.into(), ty, wave))
    }

    /// The operand's [`code`], unless it is an immediate or does not exist.
    #[inline]
    pub fn code(self) -> Option<u32> {
        let nth = |codes: std::ops::Range<u32>, n: u16| codes.into_iter().nth(n.into());
        match self {
            Operand::Sgpr(n) => nth(code::SGPRS, n),
            Operand::Vgpr(n) => nth(code::VGPRS, n),
            Operand::VgprHigh(n) => nth(code::VGPRS, n).map(|low| low + code::HIGH),
            Operand::Agpr(n) => nth(code::AGPRS, n),
            Operand::Ttmp(n) => nth(code::TTMPS, n),
            Operand::Special(special) => Some(special as u32),
            Operand::Int(int @ 0..=64) => nth(code::INTS, int as u16),
            Operand::Int(int @ -16..0) => nth(code::INTS, (64 - int) as u16),
            Operand::Float(float) => nth(code::FLOATS, float as u16),
            Operand::Literal(_) => Some(code::LITERAL),
            Operand::Off => Some(code::OFF),
            Operand::Int(_) | Operand::Imm(_) => None,
        }
    }

    /// The operand with this [`code`], in an instruction whose literal is `literal`.
    #[inline]
    pub fn from_code(number: u32, literal: u32) -> Option<Operand> {
        let index =
            |codes: std::ops::Range<u32>| codes.contains(&number).then(|| (number - codes.start) as u16);
        let int = |n: u16| Operand::Int(if n <= 64 { n as i8 } else { 64 - n as i8 });
        (index(code::VGPRS).map(Operand::Vgpr))
            .or_else(|| index(code::SGPRS).map(Operand::Sgpr))
            .or_else(|| index(code::INTS).map(int))
            .or_else(|| (number == code::LITERAL).then_some(Operand::Literal(literal)))
            .or_else(|| {
                Special::ALL.into_iter().find(|&special| special as u32 == number).map(Operand::Special)
            })
            .or_else(|| index(code::FLOATS).map(|n| Operand::Float(InlineFloat::ALL[usize::from(n)])))
            .or_else(|| {
                index(code::VGPRS.start + code::HIGH..code::VGPRS.end + code::HIGH).map(Operand::VgprHigh)
            })
            .or_else(|| index(code::AGPRS).map(Operand::Agpr))
            .or_else(|| index(code::TTMPS).map(Operand::Ttmp))
            .or_else(|| (number == code::OFF).then_some(Operand::Off))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_and_its_operand_determine_each_other() {
        for number in 0..=code::OFF {
            assert!(Operand::from_code(number, 7).is_none_or(|operand| operand.code() == Some(number)));
        }
        for missing in [Operand::Sgpr(106), Operand::Vgpr(256), Operand::Int(65), Operand::Int(-17)] {
            assert_eq!(missing.code(), None);
        }
    }

    #[test]
    fn a_constant_is_inline_when_it_can_be() {
        let constant = |bits, ty| Operand::constant(bits, ty, WaveSize::W64);
        assert_eq!(constant(0xffff_fff0, Type::B32), Some(Operand::Int(-16)));
        assert_eq!(constant(0x3c00, Type::F16), Some(Operand::Float(InlineFloat::One)));
        assert_eq!(constant(0x3c00, Type::B16), Some(Operand::Literal(0x3c00)));
        assert_eq!(constant(1.5_f64.to_bits(), Type::F64), Some(Operand::Literal(0x3ff8_0000)));
        assert_eq!(constant(u64::MAX, Type::Mask), Some(Operand::Int(-1)));
        assert_eq!(constant(0xffff_ffff, Type::Mask), None);
    }
}
