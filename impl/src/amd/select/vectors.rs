//! Vectors: tuples of registers, with narrow elements packed into them.

use wavecheck_amd::banks::{DWORD, File};
use wavecheck_core::problem::Part;
use wavecheck_core::program::{Binary, Scalar, Type, ValueId};

use super::{Dwords, Selector};
use crate::amd::builder::Src;

/// The dword that an element starts in, and its first bit there.
fn place(element: Scalar, index: u8) -> (u16, u64) {
    let bit = u32::from(index) * element.bits();
    ((bit / 32) as u16, (bit % 32).into())
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, ty: Type, file: File, elements: &[ValueId]) -> Src {
        let mut dwords = Dwords::new();
        for (&element, index) in elements.iter().zip(0..) {
            match (place(ty.scalar(), index), dwords.last().copied()) {
                ((dword, shift @ 1..), Some(below)) => {
                    dwords[usize::from(dword)] = self.placed(file, below, self.get(element), shift)
                }
                _ => dwords.extend(self.dwords(element)),
            }
        }
        self.joined(file, &dwords)
    }

    pub(super) fn extract(&mut self, element: Scalar, file: File, vector: Src, index: u8) -> Src {
        let (dword, shift) = place(element, index);
        match vector {
            Src::Reg(part) if element == Scalar::I64 => {
                Part::new(part.value, part.offset + dword * DWORD, 2 * DWORD).into()
            }
            _ if shift == 0 => self.narrowed(file, element, vector.dword(dword)),
            _ => {
                let shifted = self.word(Binary::LShr, file, vector.dword(dword), Src::Const(shift));
                self.narrowed(file, element, shifted)
            }
        }
    }

    pub(super) fn insert(
        &mut self,
        element: Scalar,
        file: File,
        mut dwords: Dwords,
        index: u8,
        new: Src,
    ) -> Src {
        let (first, shift) = place(element, index);
        for at in 0..element.bits().div_ceil(32) as u16 {
            let dword = &mut dwords[usize::from(first + at)];
            *dword = if element.bits() < 32 {
                let rest =
                    self.word(Binary::And, file, *dword, Src::Const(!(element.mask() << shift)).dword(0));
                self.placed(file, rest, new, shift)
            } else {
                new.dword(at)
            };
        }
        self.joined(file, &dwords)
    }

    fn placed(&mut self, file: File, rest: Src, element: Src, shift: u64) -> Src {
        let shifted = self.word(Binary::Shl, file, element, Src::Const(shift));
        self.word(Binary::Or, file, rest, shifted)
    }
}
