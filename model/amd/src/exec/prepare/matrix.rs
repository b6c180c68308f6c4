//! Where the elements of MFMA's and WMMA's matrices lie, as in AMD's manuals.

use super::Decoded;
use crate::exec::step::{Action, Matrix};
use crate::isa::{Modifier, Port, Type};
use crate::op::{self, Element, Factors};
use crate::target::Feature;

impl Decoded {
    pub(super) fn matrix(&self, shape: op::Matrix) -> Option<Action> {
        let op::Matrix { is_wmma, is_sparse: false, factors: Factors::Of(factors), result, .. } = shape
        else {
            return None;
        };
        let (size, depth) = (usize::from(shape.size), usize::from(shape.depth));
        let negated = self.inst.modifier(Modifier::NegLo);
        let factor = |n: usize| match factors {
            Element::Integer { width, signed: false } => {
                Some((self.storage(1 + n)?, Element::Integer { width, signed: negated >> n & 1 == 1 }))
            }
            _ => Some((self.storage(1 + n)?, factors)),
        };
        let [a, b] = [factor(0)?, factor(1)?];

        let rearranging = [Modifier::Cbsz, Modifier::Abid, Modifier::Blgp, Modifier::Signs, Modifier::NegHi];
        let negates = negated != 0 && !matches!(a.1, Element::Integer { .. });
        if negates
            || rearranging.into_iter().any(|it| self.inst.modifier(it) != 0)
            || result == Element::F64 && size == 4
        {
            return None;
        }
        let (lanes, repeats_factors) = (self.wave.lanes(), self.target.has(Feature::WmmaRepeatsFactors));
        let result_bits = self.inst.opcode.operands()[0].ty.bits(self.wave) as usize;
        let blocks = if !is_wmma { lanes * result_bits / (size * size * result.width() as usize) } else { 1 };
        // RDNA 3 has all of a row in each lane, and the same again in the lanes above.
        let per_lane = match repeats_factors {
            true => depth,
            false => (depth * size * blocks / lanes).max(32 / a.1.width() as usize * usize::from(is_wmma)),
        };
        let in_row = |row: usize| {
            (0..depth)
                .map(move |k| (row + size * blocks * (k / per_lane), (k % per_lane) as u32 * a.1.width()))
        };
        let seat = |block: usize, i: usize, j: usize| match (is_wmma, repeats_factors) {
            (true, true) => {
                let half = 16 * (self.inst.modifier(Modifier::OpSel) as u32 >> 2 & 1);
                (j + 16 * (i % (lanes / 16)), 32 * (i / (lanes / 16)) as u32 + half)
            }
            (true, false) => {
                let per_lane = 256 / lanes;
                (j + 16 * (i / 8) + 32 * (i % 8 / per_lane), (i % per_lane) as u32 * result.width())
            }
            (false, _) => {
                let height: usize = if result == Element::F64 { 1 } else { 4 };
                let blocks_across = (64 * height).div_ceil(size * size);
                let rows_across = 64 / blocks_across / size;
                let group =
                    i / (height * rows_across) + size / (height * rows_across) * (block / blocks_across);
                let lane = j + size * (i / height % rows_across + rows_across * (block % blocks_across));
                (lane, (i % height + height * group) as u32 * result.width())
            }
        };
        let sum = |at: usize| {
            let (block, i, j) = (at / size / size, at / size % size, at % size);
            (seat(block, i, j), block * size + i, block * size + j)
        };
        let constants = match result {
            Element::F16 => Type::F16,
            Element::Bf16 => Type::Bf16,
            Element::F64 => Type::F64,
            _ => Type::B32,
        };
        Some(Action::Matrix(Box::new(Matrix {
            factors: [a, b],
            addend: self.storage_as(3, constants)?,
            result: (self.vgpr(Port::Vdst)?, result),
            saturates: self.inst.modifier(Modifier::Clamp) != 0,
            depth,
            rows: (0..blocks * size).flat_map(in_row).collect(),
            sums: (0..blocks * size * size).map(sum).collect(),
        })))
    }
}
