//! The numbers in a buffer, and whether a run left the ones that were expected.

use std::fmt;

use serde::{Serialize, Serializer};
use wavecheck_impl::engine::Scalar;

use crate::report::{Diagnostic, Status};

pub struct Array {
    pub element: Scalar,
    pub bytes: Vec<u8>,
}

/// One element of a buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

/// JSON has no number for a NaN or an infinity, so those are strings.
impl Serialize for Number {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match *self {
            Number::Signed(number) => out.serialize_i64(number),
            Number::Unsigned(number) => out.serialize_u64(number),
            Number::Single(number) if number.is_finite() => out.serialize_f64(number.into()),
            Number::Double(number) if number.is_finite() => out.serialize_f64(number),
            _ => out.collect_str(self),
        }
    }
}

impl Serialize for Array {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.numbers())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Signed(number) => write!(out, "{number}"),
            Number::Unsigned(number) => write!(out, "{number}"),
            Number::Single(number) => write!(out, "{number:?}"),
            Number::Double(number) => write!(out, "{number:?}"),
        }
    }
}

impl Array {
    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        self.element.elements(&self.bytes).map(|bits| match self.element {
            Scalar::Signed(8) => Number::Signed(bits as i64),
            Scalar::Signed(_) => Number::Signed(self.element.decode(bits) as i64),
            Scalar::Unsigned(_) => Number::Unsigned(bits),
            Scalar::Float(8) => Number::Double(f64::from_bits(bits)),
            Scalar::Float(_) | Scalar::BFloat | Scalar::Mini(_) => {
                Number::Single(self.element.decode(bits) as f32)
            }
        })
    }
}

/// How far a float may lie from the one that is expected. Integers must be equal.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

impl Tolerance {
    /// Holds the buffer of argument `index` against the array in the file `path`. Returns how many values it compared.
    pub fn compare(
        self,
        index: usize,
        array: &Array,
        path: &str,
        expected: &Array,
    ) -> Result<usize, Diagnostic> {
        let [ours, theirs] = [array, expected].map(|it| (it.bytes.len(), it.element));
        // A reference is often computed in a wider float than the kernel stores.
        let is_wider = ours.1.is_float() && theirs.1.is_float() && theirs.1.bytes() > ours.1.bytes();
        if ours.0 / ours.1.bytes() != theirs.0 / theirs.1.bytes() || ours.1 != theirs.1 && !is_wider {
            let message = format!(
                "argument {index} has {} bytes of {}, but {path} has {} of {}",
                ours.0, ours.1, theirs.0, theirs.1
            );
            return Err(Diagnostic::new(Status::BadInput, "input", message));
        }
        let pairs = || array.numbers().zip(expected.numbers()).enumerate();
        let mut different = pairs().filter(|&(_, (found, wanted))| !self.agree(found, wanted));
        let Some((at, (found, wanted))) = different.next() else { return Ok(pairs().count()) };
        let count = 1 + different.count();
        Err(wrong_result(format!(
            "element {at} of argument {index} is {found}, where {path} has {wanted}; {count} elements differ"
        )))
    }

    fn agree(self, found: Number, wanted: Number) -> bool {
        let (found, wanted) = match (found, wanted) {
            (Number::Single(found), Number::Single(wanted)) => (found.into(), wanted.into()),
            (Number::Single(found), Number::Double(wanted)) => (found.into(), wanted),
            (Number::Double(found), Number::Double(wanted)) => (found, wanted),
            _ => return found == wanted,
        };
        let is_close =
            wanted.is_finite() && (found - wanted).abs() <= self.absolute + self.relative * f64::abs(wanted);
        found == wanted || found.is_nan() && wanted.is_nan() || is_close
    }
}

/// The array in `path` was to go with the next buffer that the run changed, and there is none.
pub fn nothing_changed(path: &str) -> Diagnostic {
    wrong_result(format!("no buffer changed that {path} could be for"))
}

fn wrong_result(message: String) -> Diagnostic {
    Diagnostic::new(Status::Fault, "wrong-result", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_may_differ_by_the_tolerance_and_an_integer_not_at_all() {
        let tolerance = Tolerance { relative: 0.1, absolute: 1.0 };
        for (found, wanted, agree) in [
            (Number::Double(111.0), Number::Double(100.0), true),
            (Number::Double(111.5), Number::Double(100.0), false),
            (Number::Single(f32::NAN), Number::Single(f32::NAN), true),
            (Number::Single(0.0), Number::Single(f32::INFINITY), false),
            (Number::Signed(101), Number::Signed(100), false),
        ] {
            assert_eq!(tolerance.agree(found, wanted), agree, "{found} and {wanted}");
        }
    }
}
