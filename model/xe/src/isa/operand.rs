//! Operands: their types, places and strides.

use wavecheck_core::bits::BitVec;

use super::Reg;
use super::names::named;

named! {
    /// The type of an operand's elements.
    Type {
        Ub = 0, "ub";
        Uw = 1, "uw";
        Ud = 2, "ud";
        Uq = 3, "uq";
        B = 4, "b";
        W = 5, "w";
        D = 6, "d";
        Q = 7, "q";
        Bf8 = 8, "bf8", ShortFloats;
        Hf = 9, "hf";
        F = 10, "f";
        Df = 11, "df";
        Bf = 13, "bf", Systolic;
        Tf32 = 14, "tf32", ShortFloats;
        /// Immediates only: eight numbers of 4 bits, unsigned or signed, or four floats of 8 bits.
        Uv = 0x10, "uv";
        V = 0x14, "v";
        Vf = 0x18, "vf";
        /// The factors of `dpas` only.
        U4 = 0x20, "u4", Systolic;
        S4 = 0x24, "s4", Systolic;
        U2 = 0x40, "u2", Systolic;
        S2 = 0x44, "s2", Systolic;
    }
}

impl Type {
    /// The size of an element. For a packed immediate, that of each element once it is unpacked.
    #[inline]
    pub fn bits(self) -> u32 {
        use Type::*;
        match self {
            U2 | S2 => 2,
            U4 | S4 => 4,
            Ub | B | Bf8 => 8,
            Uw | W | Hf | Bf | Uv | V => 16,
            Ud | D | F | Tf32 | Vf => 32,
            Uq | Q | Df => 64,
        }
    }

    /// At least one.
    #[inline]
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self as u8 & 8 != 0
    }

    /// Whether it is an integer type with a sign.
    #[inline]
    pub fn is_signed(self) -> bool {
        self as u8 & 12 == 4
    }
}

/// Where an operand's first element is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// `offset` counts bytes.
    Direct { reg: Reg, offset: u8 },
    /// In the general registers, `offset` bytes past the address in the 16-bit `a0.{address}`.
    Indirect { address: u8, offset: i16 },
}

/// `<vertical;width,horizontal>`: channel `n` has the element `n / width * vertical + n % width * horizontal`.
///
/// A destination's `<h>`, and that of the last of three sources, is [`Strides::linear`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Strides {
    /// `None` in a multi-indirect operand, each row of which starts at the next address in `a0`.
    pub vertical: Option<u8>,
    pub width: u8,
    pub horizontal: u8,
}

impl Strides {
    pub const SCALAR: Strides = Strides::linear(0);
    pub const PACKED: Strides = Strides::linear(1);

    pub const fn new(vertical: u8, width: u8, horizontal: u8) -> Strides {
        Strides { vertical: Some(vertical), width, horizontal }
    }

    pub const fn linear(stride: u8) -> Strides {
        Strides::new(stride, 1, 0)
    }

    /// `<vertical;horizontal>`, as the first two of three sources have it. The width is implied.
    pub fn ternary(vertical: u8, horizontal: u8) -> Strides {
        Strides::new(vertical, implied_width::<u32>(vertical.into(), horizontal.into()) as u8, horizontal)
    }
}

/// `vertical / horizontal`, or `vertical` if there is no horizontal stride, and at least one.
#[inline]
pub(super) fn implied_width<B: BitVec>(vertical: B, horizontal: B) -> B {
    let width =
        B::select(horizontal.is(4), vertical >> 2, B::select(horizontal.is(2), vertical >> 1, vertical));
    B::select(width.is(0), 1.into(), width)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    pub base: Base,
    pub strides: Strides,
    pub ty: Type,
    pub negate: bool,
    pub abs: bool,
    /// In a math macro, the accumulator with the extra precision: `mme0` to `mme7`, or 8 for `nomme`.
    pub macro_acc: Option<u8>,
}

impl RegOperand {
    pub const fn new(reg: Reg, offset: u8, strides: Strides, ty: Type) -> RegOperand {
        let base = Base::Direct { reg, offset };
        RegOperand { base, strides, ty, negate: false, abs: false, macro_acc: None }
    }

    /// `None` if the operand is indirect.
    #[inline]
    pub fn reg(&self) -> Option<Reg> {
        if let Base::Direct { reg, .. } = self.base { Some(reg) } else { None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Operand {
    #[default]
    None,
    Reg(RegOperand),
    /// The bits above those of the type are clear.
    Imm {
        ty: Type,
        bits: u64,
    },
    /// Bytes from the start of the branch. For `calla`, from the start of the code.
    Label(i32),
}

impl Operand {
    /// An operand of `send`, or the `null` of `sync`: it has no type or strides of its own.
    pub const fn whole(reg: Reg) -> Operand {
        Operand::Reg(RegOperand::new(reg, 0, Strides::PACKED, Type::Ub))
    }

    #[inline]
    pub fn as_reg(&self) -> Option<&RegOperand> {
        if let Operand::Reg(operand) = self { Some(operand) } else { None }
    }

    #[inline]
    pub fn ty(&self) -> Option<Type> {
        match *self {
            Operand::Reg(RegOperand { ty, .. }) | Operand::Imm { ty, .. } => Some(ty),
            Operand::None | Operand::Label(_) => None,
        }
    }
}

impl From<RegOperand> for Operand {
    fn from(operand: RegOperand) -> Operand {
        Operand::Reg(operand)
    }
}
