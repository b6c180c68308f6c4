//! Vectors. Narrow elements share a dword, and are read and written through strided regions.

use smallvec::smallvec;
use wavecheck_core::program::{Scalar, ValueId};
use wavecheck_xe::isa::{Op, Type};

use super::{Dwords, Selector, raw_type};
use crate::xe::builder::scalar;
use crate::xe::operand::Src;

/// The dword that an element starts in, and which of the elements there it is.
fn place(element: Scalar, index: u8) -> (usize, u8) {
    let bit = u32::from(index) * element.bits();
    ((bit / 32) as usize, (bit % 32 / element.bits()) as u8)
}

impl Selector<'_> {
    pub(super) fn vector(&mut self, element: Scalar, elements: &[ValueId]) -> Dwords {
        let dwords: Dwords = elements.iter().flat_map(|&it| self.dwords(it)).collect();
        let packed = |sharing: &[Src]| {
            let others: Vec<(u8, Src)> = (1..).zip(sharing[1..].iter().copied()).collect();
            if others.is_empty() { sharing[0] } else { self.with_elements(element, sharing[0], &others) }
        };
        dwords.chunks(32_usize.div_ceil(element.bits() as usize)).map(packed).collect()
    }

    pub(super) fn extract(&mut self, element: Scalar, vector: &[Src], index: u8) -> Dwords {
        match place(element, index) {
            (dword, 0) => vector[dword..][..element.bits().div_ceil(32) as usize].into(),
            (dword, within) => smallvec![self.code.make(
                Op::Mov,
                Type::Ud,
                &[vector[dword].element(raw_type(element), within)]
            )],
        }
    }

    pub(super) fn insert(&mut self, element: Scalar, mut vector: Dwords, index: u8, new: &[Src]) -> Dwords {
        let (dword, within) = place(element, index);
        if element.bits() < 32 {
            vector[dword] = self.with_elements(element, vector[dword], &[(within, new[0])]);
        } else {
            vector[dword..][..new.len()].copy_from_slice(new);
        }
        vector
    }

    /// A copy of `dword` with some of its elements replaced.
    fn with_elements(&mut self, element: Scalar, dword: Src, replaced: &[(u8, Src)]) -> Src {
        let (ty, file) =
            (raw_type(element), replaced.iter().fold(dword.file(), |file, it| file.max(it.1.file())));
        let result = self.code.make_in(file, scalar(Op::Mov), Type::Ud, &[dword.ud()]);
        for &(index, new) in replaced {
            // Only a move between bytes may write an odd byte, and no immediate is one.
            let new = if ty == Type::Ub { self.code.in_register(new) } else { new };
            self.code.emit(file, scalar(Op::Mov), Some(result.element(ty, index)), &[new.view(ty)]);
        }
        result
    }
}
