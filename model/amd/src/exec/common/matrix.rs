//! Matrix multiplication across the lanes of a wave. Exec has no effect on it.
//!
//! An element of the result is undefined if any bit of its row, its column or its addend is.

use wavecheck_core::value::Value;

use super::Registers;
use crate::exec::step::{Destination, Source, Storage};
use crate::function::{Encoding, Mode, Operand, block_scale};
use crate::op::Element;

/// Where an element is: its lane, and its first bit among that lane's registers.
pub type Seat = (usize, u32);

/// How many elements along K share a scale.
const SCALE_BLOCK: usize = 32;

/// `D = A × B + C`, in one block or in several.
pub struct Matrix {
    pub factors: [Factor; 2],
    pub addend: Storage,
    /// The addend loses its sign, and then is negated.
    pub addend_signs: [bool; 2],
    pub result: (usize, Element),
    pub saturates: bool,
    pub denormals: Denormals,
    /// For each element of C and D: its seat, its row of A, and its column of B.
    pub sums: Vec<(Seat, usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denormals {
    Kept,
    /// Those of A and B are flushed if the float mode flushes an `f32`.
    ByMode,
    /// Those of all four matrices.
    Flushed,
}

/// A or B. Its lines are the rows of A, or the columns of B.
pub struct Factor {
    pub storage: Storage,
    pub encoding: Encoding,
    /// How many elements each line holds. A sparse line holds two of every four.
    pub length: usize,
    /// The elements of each line, one line after another.
    pub seats: Vec<Seat>,
    /// Whether those in the low halves of their registers are negated, and those in the high halves.
    pub negated: [bool; 2],
    /// So many lanes, 16 apart, must hold the same. If they do not, the line is undefined.
    pub copies: usize,
    /// The byte that has a scale in each lane. Its lanes go through all lines, and then on to the next block.
    pub scales: Option<Source>,
    /// For each element of a sparse line, the two bits that say which of its four it is.
    pub indexes: Option<(Storage, Vec<Seat>)>,
}

/// The terms of one element of the result.
pub struct Sum<'a> {
    pub row: &'a [f64],
    pub column: &'a [f64],
    pub addend: f64,
}

struct Line {
    values: Vec<f64>,
    /// Where along K each value is. It is empty unless the line is sparse.
    places: Vec<usize>,
}

/// `None` if a bit is undefined. A constant or a scalar is every element of its matrix.
#[inline]
fn bits_at(registers: &impl Registers, storage: Storage, (lane, bit): Seat, width: u32) -> Option<u64> {
    let Storage::Vector(first) = storage else {
        return registers.read(&Source::new(storage, width), lane).defined();
    };
    let covering =
        Source::new(Storage::Vector(first + bit as usize / 32), (bit % 32 + width).next_multiple_of(32));
    registers.read(&covering, lane).field(bit % 32, width).defined()
}

impl Factor {
    fn lines(&self, registers: &impl Registers, flushes: bool) -> Vec<Option<Line>> {
        (0..self.seats.len() / self.length).map(|number| self.line(registers, number, flushes)).collect()
    }

    fn line(&self, registers: &impl Registers, number: usize, flushes: bool) -> Option<Line> {
        let own = number * self.length..(number + 1) * self.length;
        let mut values = Vec::with_capacity(self.length);
        for &seat in &self.seats[own.clone()] {
            values.push(self.element(registers, seat, flushes)?);
        }
        if let Some(scales) = &self.scales {
            let lines = self.seats.len() / self.length;
            for (block, values) in values.chunks_mut(SCALE_BLOCK).enumerate() {
                let scale = block_scale(registers.read(scales, number + block * lines).defined()?);
                values.iter_mut().for_each(|value| *value *= scale);
            }
        }
        let mut places = Vec::new();
        if let Some((storage, seats)) = &self.indexes {
            for (n, &seat) in seats[own].iter().enumerate() {
                places.push(n / 2 * 4 + bits_at(registers, *storage, seat, 2)? as usize);
            }
        }
        Some(Line { values, places })
    }

    #[inline]
    fn element(&self, registers: &impl Registers, (lane, bit): Seat, flushes: bool) -> Option<f64> {
        let in_copy =
            |copy: usize| bits_at(registers, self.storage, (lane + 16 * copy, bit), self.encoding.width());
        let bits = in_copy(0).filter(|&bits| (1..self.copies).all(|copy| in_copy(copy) == Some(bits)))?;
        let value = match self.encoding {
            Encoding::Plain(element) if flushes => element.decode(element.flushed(bits)),
            encoding => encoding.decode(bits),
        };
        Some(if self.negated[bit as usize / 16 % 2] { -value } else { value })
    }
}

impl Matrix {
    /// `adjust` sees each element of the result with its terms, and gives the bits to write.
    pub fn multiply(&self, registers: &mut impl Registers, mode: Mode, adjust: impl Fn(u64, Sum) -> u64) {
        let flushes_all = self.denormals == Denormals::Flushed;
        let flushes = flushes_all || self.denormals == Denormals::ByMode && mode.flushes_input(f32::KIND);
        let [rows, columns] = self.factors.each_ref().map(|factor| factor.lines(registers, flushes));
        let (first, element) = self.result;
        let flushed = |bits| if flushes_all { element.flushed(bits) } else { bits };
        let sum = |&(seat, row, column): &(Seat, usize, usize)| {
            let (row, column) = (rows[row].as_ref()?, &columns[column].as_ref()?.values);
            let picked = Vec::from_iter(row.places.iter().map(|&k| column[k]));
            let (row, column) = (&row.values[..], if picked.is_empty() { &column[..] } else { &picked[..] });
            let addend =
                self.signed(element.decode(flushed(bits_at(registers, self.addend, seat, element.width())?)));
            let bits = flushed(element.sum_of_products(row, column, addend, self.saturates));
            Some(adjust(bits, Sum { row, column, addend }))
        };
        let sums = Vec::from_iter(self.sums.iter().map(sum));
        for (&((lane, bit), ..), sum) in self.sums.iter().zip(sums) {
            let whole = Destination::whole(first + bit as usize / 32);
            let to = Destination { start: bit % 32, width: element.width(), ..whole };
            registers.write(to, lane, sum.map_or(Value::UNDEFINED, Value::new));
        }
    }

    #[inline]
    fn signed(&self, addend: f64) -> f64 {
        let [abs, neg] = self.addend_signs;
        let addend = if abs { addend.abs() } else { addend };
        if neg { -addend } else { addend }
    }
}
