//! Shows the sums of a matrix product to the launch's [`Monitor`].

use wavecheck_amd::exec::common::{Matrix, Sum};
use wavecheck_amd::op::Element;

use super::wave::Wave;
use crate::engine::{Monitor, Scalar};

fn format(element: Element) -> Option<Scalar> {
    match element {
        Element::Integer { .. } => None,
        Element::Bf16 => Some(Scalar::BFloat),
        Element::F16 | Element::F32 | Element::Xf32 | Element::F64 => {
            Some(Scalar::Float(element.width() as u8 / 8))
        }
    }
}

impl Wave {
    #[inline(never)]
    pub(super) fn multiply(&mut self, matrix: &Matrix, monitor: Option<&Monitor>) {
        let monitored = monitor.zip(format(matrix.result.1));
        matrix.multiply(self, self.mode, |bits, Sum { row, column, addend }| {
            let Some((monitor, format)) = monitored else { return bits };
            let terms = row.iter().zip(column).map(|(a, b)| a * b).chain([addend]);
            monitor.rounded_sum(format, bits, &Vec::from_iter(terms.filter(|term| *term != 0.0)))
        });
    }
}
