//! Where the elements of MFMA's and WMMA's matrices lie, as in AMD's manuals. Names give the shapes.

use super::Decoded;
use crate::exec::step::Action;
use crate::exec::step::{Element, Matrix};
use crate::isa::{Modifier, Type};
use crate::target::Family;

impl Decoded {
    /// By a name such as `mfma_f32_32x32x8f16` or `wmma_i32_16x16x16_iu8`.
    pub(super) fn matrix(&self, name: &str) -> Option<Action> {
        let (kind, rest) = name.split_once('_')?;
        let (result, rest) = rest.split_once('_')?;
        let (shape, factors) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != 'x')?);
        let sizes: Vec<usize> = shape.split('x').map(|size| size.parse().ok()).collect::<Option<_>>()?;
        let [size, _, depth] = sizes[..] else { return None };
        let factors = factors.trim_end_matches("_1k").rsplit('_').next()?;
        let negated = self.inst.modifier(Modifier::NegLo);
        let factor =
            |n: usize| Some((self.place(1 + n)?, element(factors, kind == "mfma" || negated >> n & 1 == 1)?));
        let ([a, b], result) = ([factor(0)?, factor(1)?], element(result, true)?);

        let rearranging = [Modifier::Cbsz, Modifier::Abid, Modifier::Blgp, Modifier::Signs, Modifier::NegHi];
        let negates = negated != 0 && !matches!(a.1, Element::Integer { .. });
        if negates
            || rearranging.into_iter().any(|it| self.inst.modifier(it) != 0)
            || result == Element::F64 && size == 4
        {
            return None;
        }
        let (lanes, family) = (self.wave.lanes(), self.target.family());
        let result_bits = self.inst.opcode.operands()[0].ty.bits(self.wave) as usize;
        let blocks =
            if kind == "mfma" { lanes * result_bits / (size * size * result.width() as usize) } else { 1 };
        // RDNA 3 has all of a row in each lane, and the same again in the lanes above.
        let per_lane = match family {
            Family::Gfx1100 => depth,
            _ => (depth * size * blocks / lanes).max(32 / a.1.width() as usize * usize::from(kind == "wmma")),
        };
        let in_row = |row: usize| {
            (0..depth)
                .map(move |k| (row + size * blocks * (k / per_lane), (k % per_lane) as u32 * a.1.width()))
        };
        let seat = |block: usize, i: usize, j: usize| match family {
            Family::Gfx1100 => {
                let half = 16 * (self.inst.modifier(Modifier::OpSel) as u32 >> 2 & 1);
                (j + 16 * (i % (lanes / 16)), 32 * (i / (lanes / 16)) as u32 + half)
            }
            Family::Gfx1201 => {
                let per_lane = 256 / lanes;
                (j + 16 * (i / 8) + 32 * (i % 8 / per_lane), (i % per_lane) as u32 * result.width())
            }
            _ => {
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
            addend: self.place_as(3, constants)?,
            result: (self.vgpr("vdst")?, result),
            saturates: self.inst.modifier(Modifier::Clamp) != 0,
            depth,
            rows: (0..blocks * size).flat_map(in_row).collect(),
            sums: (0..blocks * size * size).map(sum).collect(),
        })))
    }
}

fn element(name: &str, signed: bool) -> Option<Element> {
    Some(match name {
        "f16" => Element::F16,
        "bf16" => Element::Bf16,
        "f32" => Element::F32,
        "f64" => Element::F64,
        "i32" => Element::Integer { width: 32, signed },
        "i8" | "iu8" => Element::Integer { width: 8, signed },
        "iu4" => Element::Integer { width: 4, signed },
        _ => return None,
    })
}
