//! Code objects: reading them, and saying why a run of one stopped.

use wavecheck_amd::object::CodeObject;
use wavecheck_core::launch::{Cause, Kernels, Stop};
use wavecheck_interop::code_object::{self, ReadError};
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::zebin;

use crate::report::{Draft, Status};

/// `name` is what the user calls the file.
pub fn read(name: &str, bytes: &[u8]) -> Result<CodeObject, Draft> {
    code_object::read(bytes).map_err(|error| refusal(name, error))
}

/// A code object or a zebin.
pub fn read_any(name: &str, bytes: &[u8]) -> Result<Box<dyn Kernels>, Draft> {
    Ok(if zebin::is_zebin(bytes) {
        Box::new(zebin::read(bytes).map_err(|error| refusal(name, error))?)
    } else {
        Box::new(read(name, bytes)?)
    })
}

pub fn refusal(name: &str, error: ReadError) -> Draft {
    match error {
        ReadError::Malformed { .. } => Draft::new(Status::BadInput, "malformed", format!("{name}: {error}")),
        _ => Draft::new(Status::Undecided, "unsupported", format!("{name}: {error}")),
    }
}

/// The index of the kernel called `name`, or of the only one.
pub fn choose(object: &dyn Kernels, name: Option<&str>) -> Result<usize, Draft> {
    let names = object.names();
    let message = match (name, &names[..]) {
        (None, [_]) => return Ok(0),
        (Some(name), _) if let Some(kernel) = object.position(name) => return Ok(kernel),
        (Some(name), _) => format!("there is no kernel `{name}`"),
        (None, _) => "name a kernel with --kernel".to_owned(),
    };
    Err(Draft::new(Status::BadInput, "kernel", message)
        .note(format!("the kernels are: {}", names.join(", "))))
}

impl From<Stop> for Draft {
    fn from(stop: Stop) -> Draft {
        let status = match *stop.cause {
            Cause::BadLaunch(_) => Status::BadInput,
            ref cause if cause.is_fault() => Status::Fault,
            _ => Status::Undecided,
        };
        stop.place().into_iter().fold(Draft::new(status, stop.cause.code(), &stop.cause), Draft::note)
    }
}

impl From<ToolError> for Draft {
    fn from(error: ToolError) -> Draft {
        let status = match error {
            ToolError::TimedOut { .. } | ToolError::Crashed { .. } => Status::Undecided,
            _ => Status::BadInput,
        };
        Draft::new(status, "tool", error)
    }
}
