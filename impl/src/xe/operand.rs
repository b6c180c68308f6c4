//! Operands during selection.

use wavecheck_core::problem::Part;
use wavecheck_core::value::low_bits;
use wavecheck_xe::isa::Type;

use super::banks::File;

/// A dword or a mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Src {
    /// `f0`, the lanes that run.
    Exec,
    Scalar(Part),
    /// A dword for each lane. In a wave of one row, both are the same.
    Rows([Part; 2]),
    Const(u32),
}

/// Some bytes of a dword, as a number. For rows, that is a strided region.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct View {
    pub(super) src: Src,
    pub(super) byte: u8,
    pub(super) ty: Type,
    /// In a bitwise operation, a not.
    pub(super) negate: bool,
}

impl Src {
    pub(super) fn file(self) -> File {
        if let Src::Rows(_) = self { File::Rows } else { File::Scalar }
    }

    /// The `index`th of the elements of this type that it has.
    pub(super) fn element(self, ty: Type, index: u8) -> View {
        View { src: self, byte: index * ty.bytes() as u8, ty, negate: false }
    }

    pub(super) fn view(self, ty: Type) -> View {
        self.element(ty, 0)
    }

    pub(super) fn ud(self) -> View {
        self.view(Type::Ud)
    }
}

pub(super) fn number(bits: u32) -> View {
    Src::Const(bits).ud()
}

impl View {
    pub(super) fn negated(self) -> View {
        View { negate: !self.negate, ..self }
    }

    /// If it is a constant, its bits, extended to 32 as its type says.
    pub(super) fn constant(self, is_bitwise: bool) -> Option<u32> {
        let Src::Const(bits) = self.src else { return None };
        let spare = 32 - self.ty.bits();
        let high = bits >> (8 * self.byte) << spare;
        let extended = if self.ty.is_signed() { (high as i32 >> spare) as u32 } else { high >> spare };
        Some(match (self.negate, is_bitwise) {
            (false, _) => extended,
            (true, true) => !extended,
            (true, false) => extended.wrapping_neg(),
        })
    }

    /// There is no immediate of one byte.
    pub(super) fn immediate(self, is_bitwise: bool) -> Option<wavecheck_xe::isa::Operand> {
        let ty = match self.ty {
            Type::B => Type::W,
            Type::Ub => Type::Uw,
            ty => ty,
        };
        Some(wavecheck_xe::isa::Operand::Imm {
            ty,
            bits: u64::from(self.constant(is_bitwise)?) & low_bits(ty.bits()),
        })
    }
}
