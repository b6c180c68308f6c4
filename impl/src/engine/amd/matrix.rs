//! Matrix multiplication across the lanes of a wave: MFMA and WMMA. Exec has no effect on it.

use wavecheck_amd::exec::step::{Destination, Element, Matrix, Seat, Source, Storage};
use wavecheck_core::value::Value;

use super::wave::Wave;
use crate::engine::{Monitor, Scalar};

fn format(element: Element) -> Option<Scalar> {
    match element {
        Element::Integer { .. } => None,
        Element::Bf16 => Some(Scalar::BFloat),
        Element::F16 | Element::F32 | Element::F64 => Some(Scalar::Float(element.width() as u8 / 8)),
    }
}

impl Wave {
    /// Each row and column is decoded once.
    pub(super) fn multiply(&mut self, matrix: &Matrix, monitor: Option<&Monitor>) {
        let read = |place: Storage, element: Element, (lane, bit): Seat| {
            let source = match place {
                Storage::Vector(first) => Source {
                    start: bit % 32,
                    ..Source::new(Storage::Vector(first + bit as usize / 32), element.width())
                },
                _ => Source::new(place, element.width()),
            };
            let value = self.read(&source, lane);
            value.defined().map(|bits| element.decode(bits))
        };
        let [a, b] = matrix.factors.map(|(place, element)| {
            let row = |seats: &[Seat]| seats.iter().map(|&seat| read(place, element, seat)).collect();
            matrix.rows.chunks(matrix.depth).map(row).collect::<Vec<Option<Vec<f64>>>>()
        });
        let (first, element) = matrix.result;
        let sum = |&(seat, row, column): &(Seat, usize, usize)| {
            let (row, column) = (a[row].as_ref()?, b[column].as_ref()?);
            let addend = read(matrix.addend, element, seat)?;
            let bits = element.sum_of_products(row, column, addend, matrix.saturates);
            Some(monitor.zip(format(element)).map_or(bits, |(monitor, format)| {
                let terms =
                    row.iter().zip(column).map(|(a, b)| a * b).chain([addend]).filter(|term| *term != 0.0);
                monitor.rounded_sum(format, bits, &Vec::from_iter(terms))
            }))
        };
        let sums: Vec<Option<u64>> = matrix.sums.iter().map(sum).collect();
        for (&((lane, bit), ..), sum) in matrix.sums.iter().zip(sums) {
            let to = Destination {
                start: bit % 32,
                width: element.width(),
                ..Destination::whole(first + bit as usize / 32)
            };
            self.write(to, lane, sum.map_or(Value::UNDEFINED, Value::new));
        }
    }
}
