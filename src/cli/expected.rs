//! Compares the buffers of a run with arrays in files.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use wavecheck_driver::array::{self, Array, Tolerance};
use wavecheck_driver::report::Diagnostic;

use super::files;
use super::npy::{self, Shape};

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
    pub(super) shape: Shape,
    pub(super) has_changed: bool,
}

impl Output {
    pub(super) fn find(outputs: &[Output], index: usize) -> Result<&Output> {
        outputs.iter().find(|it| it.index == index).with_context(|| format!("argument {index} is no buffer"))
    }
}

/// The two sides of `N=TEXT`. The number may be hexadecimal.
pub(super) fn numbered(text: &str) -> Option<(usize, &str)> {
    let (number, rest) = text.split_once('=')?;
    let (digits, radix) = number.strip_prefix("0x").map_or((number, 10), |digits| (digits, 16));
    Some((usize::from_str_radix(digits, radix).ok()?, rest))
}

impl Expected {
    pub(super) fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// The arrays are read only after the run, when `--save` has been at work.
    pub(super) fn protect(&self) {
        self.files.iter().for_each(|text| files::protect(numbered(text).map_or(&**text, |it| it.1).as_ref()));
    }

    /// Returns how many values it compared.
    pub(super) fn compare(&self, outputs: &[Output]) -> Result<usize> {
        let (tolerance, mut changed) = (
            Tolerance { relative: self.rtol, absolute: self.atol },
            outputs.iter().filter(|it| it.has_changed),
        );
        let compare = |text: &String| {
            let (output, path) = match numbered(text) {
                Some((index, path)) => (Output::find(outputs, index)?, path),
                None => (changed.next().ok_or_else(|| array::nothing_changed(text).finish())?, &**text),
            };
            let expected = npy::read_like(Path::new(path), output.array.element)?;
            Ok(tolerance.compare(output.index, &output.array, path, &expected).map_err(Diagnostic::finish)?)
        };
        self.files.iter().map(compare).sum()
    }
}
