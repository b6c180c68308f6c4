//! Where the elements of the matrices lie.
//!
//! The sources are the ISA guides and AMD's matrix instruction calculator, with which `scripts/matrix-layouts`
//! compares. That lacks CDNA 4, whose operands of eight registers are as in AMD's emulator, rocjitsu.

use wavecheck_core::minifloat::Minifloat;

use super::Decoded;
use crate::exec::common::{Denormals, Factor, Matrix, Seat};
use crate::exec::step::{Action, Source};
use crate::function::Encoding;
use crate::isa::{Modifier, Port, Type};
use crate::op::{self, Element, Factors, Float8};
use crate::target::Feature;

/// The positions of the operands. A sparse product has its indexes in the place of the addend.
const RESULT: usize = 0;
const FACTORS: usize = 1;
const ADDEND: usize = 3;
const SCALES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum MatrixUnit {
    Mfma,
    /// RDNA 3 has all of a line in each lane, and the same again in every 16 lanes.
    RepeatingWmma,
    Wmma,
}

#[derive(Clone, Copy)]
struct Layout {
    unit: MatrixUnit,
    lanes: usize,
    size: usize,
    depth: usize,
    blocks: usize,
}

impl Layout {
    /// How many places along K a lane holds, if each takes so many bits.
    fn per_lane(self, bits: usize) -> usize {
        let share = self.depth * self.size * self.blocks / self.lanes;
        match self.unit {
            MatrixUnit::Mfma => share,
            MatrixUnit::RepeatingWmma => self.depth,
            MatrixUnit::Wmma => share.max(32 / bits),
        }
    }

    /// The lane that has place `k` of a line, and how many places come before it there.
    fn place(self, line: usize, k: usize, bits: usize) -> (usize, usize) {
        let per_lane = self.per_lane(bits);
        let groups = self.depth / per_lane;
        // An MFMA's operand of eight registers is two of four, of which the second has the upper half of K.
        let run =
            if self.unit == MatrixUnit::Mfma && per_lane * bits == 256 { per_lane / 2 } else { per_lane };
        let group = match k / run % groups {
            group if self.unit == MatrixUnit::Wmma && groups == 4 => group / 2 + group % 2 * 2,
            group => group,
        };
        (line + self.size * self.blocks * group, k / run / groups * run + k % run)
    }

    /// The seat of row `i` and column `j` of a block's result.
    fn result(self, block: usize, i: usize, j: usize, width: u32) -> Seat {
        let Layout { lanes, size, .. } = self;
        match self.unit {
            MatrixUnit::RepeatingWmma => (j + 16 * (i % (lanes / 16)), 32 * (i / (lanes / 16)) as u32),
            MatrixUnit::Wmma => {
                let per_lane = 256 / lanes;
                (j + 16 * (i / 8) + 32 * (i % 8 / per_lane), (i % per_lane) as u32 * width)
            }
            MatrixUnit::Mfma => {
                // So many rows lie together in a lane.
                let height: usize = if width == 64 { 1 } else { 4 };
                let blocks_across = (64 * height).div_ceil(size * size);
                let rows_across = 64 / blocks_across / size;
                let group =
                    i / (height * rows_across) + size / (height * rows_across) * (block / blocks_across);
                let lane = j + size * (block % blocks_across + blocks_across * (i / height % rows_across));
                (lane, (i % height + height * group) as u32 * width)
            }
        }
    }
}

/// The lane of B that is read in place of `lane`, under the pattern `blgp`.
fn permuted_lane(pattern: usize, lane: usize) -> usize {
    match pattern {
        0 => lane,
        1 | 2 => lane % 32 + 32 * (pattern - 1),
        3 => (lane + 16) % 64,
        _ => lane % 16 + 16 * (pattern - 4),
    }
}

impl Decoded {
    pub(super) fn matrix(&self, shape: op::Matrix) -> Option<Action> {
        self.inst.has_index_set(self.wave).then_some(())?;
        let (layout, result) = (self.layout(shape), shape.result);
        let Layout { size, blocks, .. } = layout;
        let (broadcast, source_block) = self.broadcast(shape, blocks)?;
        let half = if layout.unit == MatrixUnit::RepeatingWmma {
            16 * self.bit(Modifier::OpSel, 2) as u32
        } else {
            0
        };
        let sum = |at: usize| {
            let (block, i, j) = (at / size / size, at / size % size, at % size);
            let (lane, bit) = layout.result(block, i, j, result.width());
            ((lane, bit + half), (block - block % broadcast + source_block) * size + i, block * size + j)
        };
        let is_integer = matches!(result, Element::Integer { .. });
        if is_integer && (self.bit(Modifier::NegLo, 2) || self.inst.modifier(Modifier::NegHi) != 0) {
            return None;
        }
        let constants = match result {
            Element::F16 => Type::F16,
            Element::Bf16 => Type::Bf16,
            Element::F64 => Type::F64,
            _ => Type::B32,
        };
        let negates = self.bit(Modifier::NegLo, 2) || self.bit(Modifier::Signs, 2);
        Some(Action::Matrix(Box::new(Matrix {
            factors: [self.factor(shape, layout, 0)?, self.factor(shape, layout, 1)?],
            addend: self.storage_as(if shape.is_sparse { RESULT } else { ADDEND }, constants)?,
            addend_signs: [self.bit(Modifier::NegHi, 2), negates],
            result: (self.vgpr(Port::Vdst)?, result),
            saturates: self.inst.modifier(Modifier::Clamp) != 0,
            denormals: match shape.factors {
                Factors::Of(Element::F32) => Denormals::ByMode,
                Factors::Of(Element::F16 | Element::Bf16)
                    if self.target.has(Feature::MatrixFlushesHalves) =>
                {
                    Denormals::Flushed
                }
                _ => Denormals::Kept,
            },
            sums: (0..blocks * size * size).map(sum).collect(),
        })))
    }

    fn bit(&self, modifier: Modifier, n: usize) -> bool {
        self.inst.modifier(modifier) >> n & 1 == 1
    }

    fn layout(&self, shape: op::Matrix) -> Layout {
        let (lanes, size) = (self.wave.lanes(), usize::from(shape.size));
        let result_bits = self.inst.opcode.operands()[RESULT].ty.bits(self.wave) as usize;
        let (unit, blocks) = match shape.is_wmma {
            false => (MatrixUnit::Mfma, lanes * result_bits / (size * size * shape.result.width() as usize)),
            true if self.target.has(Feature::WmmaRepeatsFactors) => (MatrixUnit::RepeatingWmma, 1),
            true => (MatrixUnit::Wmma, 1),
        };
        Layout { unit, lanes, size, depth: shape.depth.into(), blocks }
    }

    /// How many neighbouring blocks share one A, and which of them has it.
    fn broadcast(&self, shape: op::Matrix, blocks: usize) -> Option<(usize, usize)> {
        let (count, source) =
            (1 << self.inst.modifier(Modifier::Cbsz), self.inst.modifier(Modifier::Abid) as usize);
        let most = if shape.result == Element::F64 { 1 } else { blocks };
        match shape.factors {
            _ if shape.is_sparse => Some((1, 0)),
            Factors::Chosen => Some((1, 0)),
            _ => (count <= most && source < count).then_some((count, source)),
        }
    }

    /// A for 0, and B for 1.
    fn factor(&self, shape: op::Matrix, layout: Layout, n: usize) -> Option<Factor> {
        let encoding = self.encoding(shape.factors, n)?;
        let pattern = if n == 1 { self.lane_pattern(shape, layout)? } else { 0 };
        // A sparse line has an element, and two bits of index, for every second place.
        let step = if shape.is_sparse && n == 0 { 2 } else { 1 };
        let bits = encoding.width() as usize / step;
        let seats = |bits_a_place: usize, first_bit: usize| {
            let places = (0..layout.blocks * layout.size)
                .flat_map(|line| (0..layout.depth).step_by(step).map(move |k| layout.place(line, k, bits)));
            places
                .map(|(lane, n)| (permuted_lane(pattern, lane), (first_bit + n * bits_a_place) as u32))
                .collect()
        };
        let is_float = !matches!(encoding, Encoding::Plain(Element::Integer { .. }));
        let negates = |halves| is_float && (self.bit(halves, n) || self.bit(Modifier::Signs, n));
        let index_bits = layout.per_lane(bits);
        Some(Factor {
            storage: self.storage(FACTORS + n)?,
            encoding,
            length: layout.depth / step,
            seats: seats(bits, 0),
            negated: [Modifier::NegLo, Modifier::NegHi].map(negates),
            copies: if layout.unit == MatrixUnit::RepeatingWmma { layout.lanes / 16 } else { 1 },
            scales: if shape.is_scaled { Some(self.scales(n)?) } else { None },
            indexes: match step {
                2 => Some((self.storage(ADDEND)?, seats(1, self.index_set() * index_bits % 32))),
                _ => None,
            },
        })
    }

    fn encoding(&self, factors: Factors, n: usize) -> Option<Encoding> {
        use Minifloat::*;
        let [fp8, bf8] =
            if self.target.has(Feature::FnuzFloats) { [E4M3Fnuz, E5M2Fnuz] } else { [E4M3, E5M2] };
        Some(match factors {
            Factors::Of(Element::Integer { width, signed: false }) => {
                Encoding::Plain(Element::Integer { width, signed: self.bit(Modifier::NegLo, n) })
            }
            Factors::Of(element) => Encoding::Plain(element),
            Factors::Bytes(both) => Encoding::Mini(if both[n] == Float8::Fp8 { fp8 } else { bf8 }),
            Factors::Chosen => {
                let choice = self.inst.modifier([Modifier::Cbsz, Modifier::Blgp][n]);
                Encoding::Mini(*[fp8, bf8, E2M3, E3M2, E2M1].get(choice as usize)?)
            }
        })
    }

    /// `blgp`, where it permutes the lanes of B. From CDNA 3 on only some instructions may have one.
    fn lane_pattern(&self, shape: op::Matrix, layout: Layout) -> Option<usize> {
        let pattern = self.inst.modifier(Modifier::Blgp) as usize;
        let is_allowed = match shape.factors {
            Factors::Chosen => return Some(0),
            Factors::Of(Element::F64) => false,
            Factors::Of(Element::F32) => true,
            _ => layout.blocks > 1 || !self.target.has(Feature::Cdna3Matrix),
        };
        (pattern == 0 || is_allowed).then_some(pattern)
    }

    /// Which of the sets of indexes in a register is used.
    fn index_set(&self) -> usize {
        let by_abid =
            if self.inst.modifier(Modifier::Cbsz) & 3 == 0 { self.inst.modifier(Modifier::Abid) } else { 0 };
        (by_abid | self.inst.modifier(Modifier::IndexKey)) as usize
    }

    fn scales(&self, n: usize) -> Option<Source> {
        let byte = u32::from(self.bit(Modifier::OpSel, n)) + 2 * u32::from(self.bit(Modifier::OpSelHi, n));
        Some(Source { start: 8 * byte, ..Source::new(self.storage(SCALES + n)?, 8) })
    }
}
