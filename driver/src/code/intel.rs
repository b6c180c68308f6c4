//! Intel's assembly text.

use wavecheck_impl::xe::annotate::{AnnotateError, annotate};
use wavecheck_impl::xe::asm::assemble;
use wavecheck_impl::xe::encode::encode;
use wavecheck_xe::isa::decode_all;
use wavecheck_xe::target::Target;

use crate::report::{Diagnostic, Report, Source, Status};

/// Of several errors it gives the first.
pub(super) fn assembled(source: Source, target: Target) -> Result<Vec<u8>, Report> {
    assemble(target, source.text)
        .map_err(|mut errors| Diagnostic::from(errors.swap_remove(0)).finish_in(source))
}

/// The same code, with the waits that it needs in place of those that it has.
pub(super) fn annotated(code: &[u8], target: Target) -> Result<Vec<u8>, Report> {
    let insts = decode_all(target, code).map_err(Diagnostic::bad_input)?;
    let insts = annotate(target, &insts).map_err(|error| match error {
        AnnotateError::UnknownTarget(_) => Diagnostic::new(Status::Undecided, "unsupported", error),
        _ => Diagnostic::bad_input(error),
    })?;
    let mut code = Vec::new();
    insts.iter().try_for_each(|inst| encode(target, inst, &mut code)).map_err(Diagnostic::bad_input)?;
    Ok(code)
}
