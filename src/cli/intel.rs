//! Intel's code in the files that `asm`, `disasm` and `hazards` are given.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use wavecheck::backend::xe::annotate::{AnnotateError, annotate};
use wavecheck::backend::xe::asm::assemble;
use wavecheck::backend::xe::encode::encode;
use wavecheck::interop::zebin;
use wavecheck::kernel;
use wavecheck::report::{Draft, Source, Status};
use wavecheck::xe::isa::decode_all;
use wavecheck::xe::object::Module;
use wavecheck::xe::target::Target;

use super::files;
use super::flags::Gpu;

/// The kernels of `bytes`, if they are a zebin.
pub(super) fn module(name: &str, bytes: &[u8], gpu: Gpu) -> Result<Option<Module>> {
    if !zebin::is_zebin(bytes) {
        return Ok(None);
    }
    let module = zebin::read(bytes).map_err(|error| kernel::refusal(name, error).finish())?;
    let is_asked_for = gpu.target.is_none() || gpu.intel() == Some(module.target);
    ensure!(is_asked_for, "{name} has no code for that target: it is for {}", module.target);
    Ok(Some(module))
}

/// The code of a file of assembly text. Of several errors it gives the first.
pub(super) fn assembled(path: &Path, target: Target) -> Result<Vec<u8>> {
    let (name, text) = (path.display().to_string(), files::read_text(path)?);
    let source = Source { name: &name, text: &text };
    assemble(target, &text).map_err(|mut errors| Draft::from(errors.swap_remove(0)).finish_in(source).into())
}

/// The same code, with the waits that it needs in place of those that it has.
pub(super) fn annotated(code: &[u8], gpu: Gpu) -> Result<Vec<u8>> {
    let target = gpu.intel().context("--auto-deps needs an Intel target")?;
    let insts = annotate(target, &decode_all(target, code)?).map_err(|error| match error {
        AnnotateError::UnknownTarget(_) => {
            Draft::new(Status::Undecided, "unsupported", error.to_string()).finish().into()
        }
        _ => anyhow::Error::from(error),
    })?;
    let mut code = Vec::new();
    insts.iter().try_for_each(|inst| encode(target, inst, &mut code))?;
    Ok(code)
}
