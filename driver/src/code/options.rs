//! What the user says of a file of code, and how that is squared with what the file says of itself.

use std::path::{Path, PathBuf};

use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::target::Target;
use wavecheck_xe::target as xe;

use crate::report::{Diagnostic, Report};
use crate::target::{self, Claim, TargetId};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// As [`canonical_target`] gives it. It is needed if the file names no GPU, and picks from a library that has several.
    pub target: Option<String>,
    pub wave: Option<WaveSize>,
    /// Whether the file is said to be bare machine code.
    pub is_raw: bool,
    pub include_folders: Vec<PathBuf>,
    /// Macros for the preprocessor of `.S` files, each as `NAME` or `NAME=VALUE`.
    pub definitions: Vec<String>,
    /// Is told of each file that assembly text may include.
    pub on_include: Option<fn(&Path)>,
}

/// The main name of a GPU that wavecheck models, with the settings of a target id as they were.
pub fn canonical_target(text: &str) -> Result<String, String> {
    let id: TargetId = text.parse()?;
    let target = id.processor.parse::<Target>().map_err(|error| error.to_string())?;
    Ok(format!("{target}{}", text.find(':').map_or("", |at| &text[at..])))
}

impl Options {
    /// The target of `--target` and of what the file called `name` says, if either names one.
    pub(super) fn resolve<'a>(
        &'a self,
        name: &str,
        ids: impl IntoIterator<Item = &'a str>,
    ) -> Result<Option<TargetId>, Report> {
        let claims = ids.into_iter().map(|id| Claim::new(id, name));
        Ok(target::resolve(claims.chain(Claim::of(self.target.as_deref(), "--target")))?)
    }

    /// The target of `--target`, if one is given.
    pub(super) fn given(&self) -> Option<Target> {
        self.target.as_ref()?.split(':').next()?.parse().ok()
    }

    pub(super) fn intel(&self) -> Option<xe::Target> {
        if let Some(Target::Xe(target)) = self.given() { Some(target) } else { None }
    }

    /// The wave size of `--wave` and of what the file says, or else the target's own.
    pub(super) fn wave(&self, name: &str, target: Target, own: Option<WaveSize>) -> Result<WaveSize, Report> {
        let claims = Claim::of(own, name).into_iter().chain(Claim::of(self.wave, "--wave"));
        let wave = target::agree("wave sizes", claims)?.unwrap_or(target.default_wave_size());
        if !target.wave_sizes().contains(&wave) {
            return Err(Diagnostic::bad_input(format!("{target} has no waves of {wave} lanes")).finish());
        }
        Ok(wave)
    }
}

pub(super) fn unnamed_target(name: &str) -> Report {
    target::refusal(format!("{name} names no GPU: give one with --target")).finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flag_and_the_file_must_agree_on_a_wave_size_that_the_target_has() {
        use WaveSize::{W32, W64};
        for (target, flag, file, lanes) in [
            ("gfx1100", None, None, Some(W32)),
            ("gfx1100", Some(W64), None, Some(W64)),
            ("gfx1100", None, Some(W64), Some(W64)),
            ("gfx1100", Some(W32), Some(W64), None),
            ("gfx900", Some(W32), None, None),
        ] {
            let options = Options { wave: flag, ..Options::default() };
            assert_eq!(
                options.wave("k.s", target.parse().unwrap(), file).ok(),
                lanes,
                "{target} {flag:?} {file:?}"
            );
        }
    }
}
