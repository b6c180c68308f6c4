//! The usual matrix product as a small GEMM, in the layout that the registers have.
//!
//! In every large shape, 16 neighbouring lanes of a result share their row of A, and their columns of B lie in
//! neighbouring lanes too. So such a strip is a sum of vectors times scalars, and nothing needs to be gathered.

use wavecheck_amd::exec::common::{Denormals, Factor, Matrix, Seat};
use wavecheck_amd::exec::step::{Source, Storage};
use wavecheck_amd::function::{Encoding, Operand};
use wavecheck_amd::op::Element;
use wavecheck_core::lanes::LaneMask;

use super::registers::{Row, VectorRegister};
use super::wave::Wave;
use crate::engine::blocks::for_blocks_of;
use crate::engine::vectorised::vectorised;

const STRIP_LANES: usize = 16;
/// How many fields a lane may have in one factor.
const MOST_FIELDS: usize = 32;

/// The elements of a factor, by their field and then their lane.
pub(super) struct Elements([f64; 64 * MOST_FIELDS]);

impl Default for Elements {
    fn default() -> Elements {
        Elements([0.0; 64 * MOST_FIELDS])
    }
}

struct Side {
    first: usize,
    registers: usize,
    encoding: Encoding,
    copies: usize,
    /// Where each element of each line is, among the [`Elements`].
    places: Vec<u16>,
}

/// Neighbouring lanes of one register of the result.
struct Strip {
    register: usize,
    lane: usize,
    row: usize,
    /// That of the first lane.
    column: usize,
}

pub(super) struct Product {
    sides: [Side; 2],
    length: usize,
    strips: Vec<Strip>,
    addend: Storage,
    result: (usize, Element),
    registers: usize,
    saturates: bool,
    denormals: Denormals,
}

impl Side {
    fn of(factor: &Factor) -> Option<Side> {
        let (&Factor { storage: Storage::Vector(first), encoding, copies, .. }, None, None, [false, false]) =
            (factor, &factor.scales, &factor.indexes, factor.negated)
        else {
            return None;
        };
        let (width, last) = (encoding.width(), factor.seats.iter().map(|seat| seat.1).max()?);
        let place = |&(lane, bit): &Seat| (bit / width * 64) as u16 + lane as u16;
        let (registers, places) = (last as usize / 32 + 1, factor.seats.iter().map(place).collect());
        (32 % width == 0 && registers * 32 <= MOST_FIELDS * width as usize).then_some(Side {
            first,
            registers,
            encoding,
            copies,
            places,
        })
    }

    /// None if an element may be undefined.
    #[inline(always)]
    fn decode(&self, wave: &Wave, flushes: bool, into: &mut Elements) -> Option<()> {
        let (registers, lanes) = (defined(wave, self.first, self.registers)?, wave.size.all());
        let is_repeated = |it: &VectorRegister| {
            it.bits.0[..16 * self.copies].chunks(16).all(|copy| copy == &it.bits.0[..16])
        };
        (self.copies == 1 || registers.iter().all(is_repeated)).then_some(())?;
        // The usual encodings get a loop each.
        match self.encoding {
            Encoding::Plain(element) if flushes => {
                into.fill(registers, lanes, element.width(), |bits| element.decode(element.flushed(bits)))
            }
            Encoding::Plain(Element::F16) => {
                into.fill(registers, lanes, 16, |bits| Element::F16.decode(bits))
            }
            Encoding::Plain(Element::Bf16) => {
                into.fill(registers, lanes, 16, |bits| Element::Bf16.decode(bits))
            }
            Encoding::Plain(Element::F32) => {
                into.fill(registers, lanes, 32, |bits| Element::F32.decode(bits))
            }
            encoding => into.fill(registers, lanes, encoding.width(), |bits| encoding.decode(bits)),
        }
        Some(())
    }
}

impl Elements {
    #[inline(always)]
    fn fill(
        &mut self,
        registers: &[VectorRegister],
        lanes: LaneMask,
        width: u32,
        decode: impl Fn(u64) -> f64,
    ) {
        let mut fields = self.0.as_chunks_mut::<64>().0.iter_mut();
        for register in registers {
            for (start, values) in (0..32).step_by(width as usize).zip(&mut fields) {
                let field = |lane| register.bits[lane] >> start & u32::MAX >> (32 - width);
                for_blocks_of(lanes, |lane| values[lane] = decode(field(lane).into()));
            }
        }
    }
}

#[inline(always)]
fn defined(wave: &Wave, first: usize, count: usize) -> Option<&[VectorRegister]> {
    Some(&wave.vectors[first..][..count])
        .filter(|all| all.iter().all(|it| (it.tainted() & wave.size.all()).is_empty()))
}

impl Product {
    pub(super) fn of(matrix: &Matrix) -> Option<Box<Product>> {
        let &Matrix { addend, result, saturates, denormals, .. } = matrix;
        let (sides, length) =
            ([Side::of(&matrix.factors[0])?, Side::of(&matrix.factors[1])?], matrix.factors[0].length);
        (result.1.width() == 32 && matrix.addend_signs == [false; 2]).then_some(())?;
        let mut sums = matrix.sums.clone();
        sums.sort_unstable_by_key(|&((lane, bit), ..)| (bit, lane));
        let strip = |sums: &[(Seat, usize, usize)]| {
            let ((lane, bit), row, column) = sums[0];
            let line = |column: usize| sides[1].places[column * length..][..length].iter();
            let follows = |(n, &(seat, own_row, own_column)): (usize, &(Seat, usize, usize))| {
                (seat, own_row) == ((lane + n, bit), row)
                    && line(own_column).zip(line(column)).all(|(&own, &first)| own == first + n as u16)
            };
            (sums.len() == STRIP_LANES && sums.iter().enumerate().all(follows)).then_some(Strip {
                register: bit as usize / 32,
                lane,
                row,
                column,
            })
        };
        let strips: Vec<Strip> = sums.chunks(STRIP_LANES).map(strip).collect::<Option<_>>()?;
        let registers = strips.last()?.register + 1;
        Some(Box::new(Product { sides, length, strips, addend, result, registers, saturates, denormals }))
    }

    /// Does what [`Matrix::multiply`] would, or else nothing.
    #[inline(never)]
    pub(super) fn run(&self, wave: &mut Wave, factors: &mut [Elements; 2]) -> Option<()> {
        vectorised(
            factors,
            #[inline(always)]
            move |factors| match (self.result.1, self.denormals) {
                (Element::F32, Denormals::Kept | Denormals::ByMode) => {
                    self.multiply(wave, factors, Element::F32, false)
                }
                (element, denormals) => {
                    self.multiply(wave, factors, element, denormals == Denormals::Flushed)
                }
            },
        )
    }

    #[inline(always)]
    fn multiply(
        &self,
        wave: &mut Wave,
        [a, b]: &mut [Elements; 2],
        element: Element,
        flushes_all: bool,
    ) -> Option<()> {
        let flushes =
            flushes_all || self.denormals == Denormals::ByMode && wave.mode.flushes_input(f32::KIND);
        let flushed = |bits: u64| if flushes_all { element.flushed(bits) } else { bits };
        self.sides[0].decode(wave, flushes, a)?;
        self.sides[1].decode(wave, flushes, b)?;
        let (mut addends, lanes) = (Row::default(), wave.size.all());
        match self.addend {
            // Each register of the result is written before the next addend is read.
            Storage::Vector(first) if (first + 1..first + self.registers).contains(&self.result.0) => {
                return None;
            }
            Storage::Vector(first) => _ = defined(wave, first, self.registers)?,
            uniform => addends = Row([wave.read_uniform(&Source::new(uniform, 32)).defined()? as u32; 64]),
        }
        let mut results = Row::default();
        for strips in self.strips.chunk_by(|a, b| a.register == b.register) {
            let register = strips[0].register;
            let addends = if let Storage::Vector(first) = self.addend {
                &wave.vectors[first + register].bits
            } else {
                &addends
            };
            for &Strip { lane, row, column, .. } in strips {
                let mut sums = [0.0; STRIP_LANES];
                for (sum, &addend) in sums.iter_mut().zip(&addends.0[lane..][..STRIP_LANES]) {
                    *sum = element.decode(flushed(addend.into()));
                }
                let line = |side: usize, number: usize| {
                    self.sides[side].places[number * self.length..][..self.length].iter()
                };
                for (&in_row, &in_column) in line(0, row).zip(line(1, column)) {
                    let (scalar, vector) =
                        (a.0[usize::from(in_row)], &b.0[usize::from(in_column)..][..STRIP_LANES]);
                    for n in 0..STRIP_LANES {
                        sums[n] += scalar * vector[n];
                    }
                }
                for (result, sum) in results.0[lane..][..STRIP_LANES].iter_mut().zip(sums) {
                    *result = flushed(element.rounded_sum(sum, self.saturates)) as u32;
                }
            }
            wave.vectors[self.result.0 + register].set_row(lanes, &results);
        }
        Some(())
    }
}
