//! Intel's assembly text.

use anyhow::Result;
use wavecheck_driver::report::{Draft, Source, Status};
use wavecheck_impl::xe::annotate::{AnnotateError, annotate};
use wavecheck_impl::xe::asm::assemble;
use wavecheck_impl::xe::encode::encode;
use wavecheck_xe::isa::decode_all;
use wavecheck_xe::target::Target;

/// Of several errors it gives the first.
pub(super) fn assembled(source: Source, target: Target) -> Result<Vec<u8>> {
    assemble(target, source.text)
        .map_err(|mut errors| Draft::from(errors.swap_remove(0)).finish_in(source).into())
}

/// The same code, with the waits that it needs in place of those that it has.
pub(super) fn annotated(code: &[u8], target: Target) -> Result<Vec<u8>> {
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
