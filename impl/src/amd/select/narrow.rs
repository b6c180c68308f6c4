//! Divergent values of 8 and 16 bits, which take only their own bytes of a VGPR where they can.
//!
//! Loads, stores and integer arithmetic work on them where they lie. For any other operation one is
//! widened into a dword first.

use wavecheck_amd::banks::File;
use wavecheck_amd::isa::Modifier;
use wavecheck_amd::target::Feature;
use wavecheck_core::problem::Part;
use wavecheck_core::program::{Binary, Convert, Op, Scalar, ValueId};

use super::Selector;
use super::integers::word_mnemonics;
use crate::amd::builder::{Extras, Src};
use crate::amd::template::{BYTE_0, WORD_0};

/// The bits of `Sext` for both sources.
const BOTH_SOURCES: i32 = 0b11;

impl Selector<'_> {
    /// Makes [`Selector::get`] give these values as dwords, for the statement in hand.
    pub(super) fn widen(&mut self, ids: &[ValueId]) {
        for &id in ids {
            if let Some(part) = self.narrow[id] {
                self.values[id] = Some(self.extended(part, false));
            }
        }
    }

    fn extended(&mut self, part: Part, is_signed: bool) -> Src {
        let mnemonic = if is_signed { "v_bfe_i32" } else { "v_bfe_u32" };
        self.make(File::Vector, mnemonic, &[part.into(), Src::Const(0), Src::Const((8 * part.bytes).into())])
    }

    /// A value for an operand that looks only at the bytes which its type has.
    pub(super) fn own_bytes(&self, id: ValueId) -> Src {
        self.narrow[id].map_or_else(|| self.get(id), Src::Reg)
    }

    /// Defines `result` without widening its operands, if that can be done.
    pub(super) fn define_narrow(&mut self, result: ValueId, op: &Op) -> Option<()> {
        let (ty, bytes) = (self.ty(result), self.ty(result).bytes() as u16);
        (self.file(result) == File::Vector).then_some(())?;
        let in_vgprs = |id| match self.own_bytes(id) {
            src @ Src::Reg(part) if self.code.file(src) == File::Vector => Some(part),
            _ => None,
        };
        let part = match *op {
            Op::Convert(op @ (Convert::ZExt | Convert::SExt), a) if ty.scalar() == Scalar::I32 => {
                let src = self.extended(self.narrow[a]?, op == Convert::SExt);
                self.bind(result, src);
                return Some(());
            }
            _ if ty.bits() >= 32 => return None,
            Op::Copy(a) | Op::Convert(Convert::Bitcast | Convert::Trunc, a) => Part { bytes, ..in_vgprs(a)? },
            // Not every instruction can reach an odd byte.
            Op::Extract { vector, index } if (bytes * u16::from(index)).is_multiple_of(2) => {
                in_vgprs(vector).map(|it| Part::new(it.value, it.offset + bytes * u16::from(index), bytes))?
            }
            Op::Load(address) => self.load_narrow(ty, address),
            Op::Binary(op, a, b) => {
                self.narrow_binary(op, ty.scalar(), [a, b].map(|it| self.own_bytes(it)))?
            }
            _ => return None,
        };
        self.bind(result, part.into());
        self.narrow[result] = Some(part);
        Some(())
    }

    fn narrow_binary(&mut self, op: Binary, ty: Scalar, [a, b]: [Src; 2]) -> Option<Part> {
        let (is_signed, is_byte) = (matches!(op, Binary::SMin | Binary::SMax), ty == Scalar::I8);
        let orders = is_signed || matches!(op, Binary::UMin | Binary::UMax);
        (op == Binary::Sub || op.identity(ty).is_some()).then_some(())?;
        let wide = if op == Binary::Mul { "v_mul_u32_u24" } else { word_mnemonics(op)[1] };
        let selector = if is_byte { BYTE_0 } else { WORD_0 };
        let selectors = [
            (Modifier::DstSel, selector),
            (Modifier::Src0Sel, selector),
            (Modifier::Src1Sel, selector),
            (Modifier::Sext, if is_signed { BOTH_SOURCES } else { 0 }),
        ];
        let (mnemonic, modifiers) = match op {
            _ if self.code.selected.options.target.has(Feature::Sdwa) => (wide.to_owned(), &selectors[..]),
            // An operation on halves would compare what lies above a byte too.
            _ if orders && is_byte => return None,
            // LLVM 22 cannot read these back with an upper half on gfx12, where it does not name halves.
            Binary::And | Binary::Or | Binary::Xor
                if !self.code.selected.options.target.has(Feature::NamesLowHalves) =>
            {
                return None;
            }
            _ => (word_mnemonics(op)[1].replace("32", "16"), &[][..]),
        };
        let result = self.code.value(File::Vector, ty.bits() as u16 / 8);
        self.code.emit(&mnemonic, &[result.into(), a, b], Extras { modifiers, ..Extras::default() });
        Some(result)
    }
}
