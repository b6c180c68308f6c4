//! Compares the buffers of a run with arrays in files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use wavecheck_driver::report::{Diagnostic, Status};

use super::arguments::{Array, Number};

#[derive(Args)]
pub(super) struct Expected {
    /// Compare argument N with an array. Without N, the arrays go with the buffers that changed, in order
    #[arg(long = "expect", value_name = "[N=]FILE.npy")]
    files: Vec<String>,
    /// A float may differ by this much times what is expected...
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "files")]
    rtol: f64,
    /// ...plus this much
    #[arg(long, value_name = "X", default_value_t = 0.0, requires = "files")]
    atol: f64,
}

/// A buffer after a run.
pub(super) struct Output {
    pub(super) index: usize,
    pub(super) array: Array,
    pub(super) has_changed: bool,
}

impl Expected {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Returns how many values it compared.
    pub(super) fn compare(&self, outputs: &[Output]) -> Result<usize> {
        let mut changed = outputs.iter().filter(|it| it.has_changed);
        let compare = |text: &String| {
            let (output, path) = match text
                .split_once('=')
                .and_then(|(index, path)| Some((index.parse::<usize>().ok()?, path)))
            {
                Some((index, path)) => (
                    outputs
                        .iter()
                        .find(|it| it.index == index)
                        .with_context(|| format!("argument {index} is no buffer"))?,
                    path,
                ),
                None => (
                    changed
                        .next()
                        .ok_or_else(|| fault(format!("no buffer changed that {text} could be for")))?,
                    &**text,
                ),
            };
            self.compare_one(output, &Array::read(Path::new(path))?, path)
        };
        self.files.iter().map(compare).sum()
    }

    fn compare_one(
        &self,
        Output { index, array, .. }: &Output,
        expected: &Array,
        path: &str,
    ) -> Result<usize> {
        ensure!(
            (array.element, array.bytes.len()) == (expected.element, expected.bytes.len()),
            "argument {index} has {} bytes of {}, but {path} has {} of {}",
            array.bytes.len(),
            array.element,
            expected.bytes.len(),
            expected.element
        );
        let pairs = || array.numbers().zip(expected.numbers()).enumerate();
        let mut different = pairs().filter(|&(_, (found, wanted))| !self.agree(found, wanted));
        let Some((at, (found, wanted))) = different.next() else { return Ok(pairs().count()) };
        let count = 1 + different.count();
        Err(fault(format!(
            "element {at} of argument {index} is {found}, where {path} has {wanted}; {count} elements differ"
        )))
    }

    fn agree(&self, found: Number, wanted: Number) -> bool {
        let (found, wanted) = match (found, wanted) {
            (Number::Single(found), Number::Single(wanted)) => (found.into(), wanted.into()),
            (Number::Double(found), Number::Double(wanted)) => (found, wanted),
            _ => return found == wanted,
        };
        let is_close =
            wanted.is_finite() && (found - wanted).abs() <= self.atol + self.rtol * f64::abs(wanted);
        found == wanted || found.is_nan() && wanted.is_nan() || is_close
    }
}

fn fault(message: String) -> anyhow::Error {
    Diagnostic::new(Status::Fault, "wrong-result", message).finish().into()
}
