//! Matrix multiplication across the lanes of a wave: MFMA and WMMA. Exec has no effect on it.
//!
//! Each element of the result is summed in `f64` and rounded once. Hardware rounds along the way.

use half::{bf16, f16};
use wavecheck_core::float::{Float, round_to_bfloat, round_to_half};
use wavecheck_core::launch::Scalar;
use wavecheck_core::value::Value;

use super::step::{Destination, Element, Matrix, Seat, Source, Storage};
use super::wave::Wave;

impl Element {
    fn format(self) -> Option<Scalar> {
        match self {
            Element::Integer { .. } => None,
            Element::Bf16 => Some(Scalar::BFloat),
            _ => Some(Scalar::Float(self.width() as u8 / 8)),
        }
    }

    fn decode(self, value: Value) -> f64 {
        match self {
            Element::F16 => f16::decode(value.bits).into(),
            Element::Bf16 => bf16::from_bits(value.bits as u16).into(),
            Element::F32 => f32::decode(value.bits).into(),
            Element::F64 => f64::decode(value.bits),
            Element::Integer { width, signed: true } => value.sign_extend(width).bits as i32 as f64,
            Element::Integer { .. } => value.bits as f64,
        }
    }

    fn encode(self, sum: f64, saturates: bool) -> u64 {
        match self {
            Element::F16 => round_to_half(sum).encode(),
            Element::Bf16 => round_to_bfloat(sum).to_bits().into(),
            Element::F32 => (sum as f32).encode(),
            Element::F64 => sum.encode(),
            Element::Integer { .. } if saturates => (sum as i32 as u32).into(),
            Element::Integer { .. } => (sum as i64 as u32).into(),
        }
    }
}

impl Wave {
    pub(super) fn multiply(&mut self, matrix: &Matrix) {
        let read = |place: Storage, element: Element, (lane, bit): Seat| {
            let source = match place {
                Storage::Vector(first) => Source {
                    start: bit % 32,
                    ..Source::new(Storage::Vector(first + bit as usize / 32), element.width())
                },
                _ => Source::new(place, element.width()),
            };
            let value = self.read(&source, lane);
            value.defined().map(|_| element.decode(value))
        };
        let [a, b] = matrix.factors.map(|(place, element)| {
            let row = |seats: &[Seat]| seats.iter().map(|&seat| read(place, element, seat)).collect();
            matrix.rows.chunks(matrix.depth).map(row).collect::<Vec<Option<Vec<f64>>>>()
        });
        let (first, element) = matrix.result;
        let sum = |&(seat, row, column): &(Seat, usize, usize)| {
            let products = a[row].as_ref()?.iter().zip(b[column].as_ref()?);
            let addend = read(matrix.addend, element, seat)?;
            let sum = match element {
                Element::F64 => products.clone().fold(addend, |sum, (a, b)| a.mul_add(*b, sum)),
                _ => products.clone().fold(addend, |sum, (a, b)| sum + a * b),
            };
            let bits = element.encode(sum, matrix.saturates);
            Some(self.monitor.as_ref().zip(element.format()).map_or(bits, |(monitor, format)| {
                let terms = products.map(|(a, b)| a * b).chain([addend]).filter(|term| *term != 0.0);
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
