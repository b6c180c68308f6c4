//! Code objects: reading them, and saying why a run of one stopped.

use wavecheck_amd::object::{CodeObject, Kernel};
use wavecheck_core::launch::{Cause, Stop};
use wavecheck_interop::code_object::{self, ReadError};
use wavecheck_interop::tool::ToolError;

use crate::report::{Draft, Status};

/// `name` is what the user calls the file.
pub fn read(name: &str, bytes: &[u8]) -> Result<CodeObject, Draft> {
    code_object::read(bytes).map_err(|error| refusal(name, error))
}

pub fn refusal(name: &str, error: ReadError) -> Draft {
    match error {
        ReadError::Malformed { .. } => Draft::new(Status::BadInput, "malformed", format!("{name}: {error}")),
        _ => Draft::new(Status::Undecided, "unsupported", format!("{name}: {error}")),
    }
}

/// The kernel called `name`, or the only one.
pub fn choose<'a>(object: &'a CodeObject, name: Option<&str>) -> Result<&'a Kernel, Draft> {
    let message = match (name, &object.kernels[..]) {
        (None, [only]) => return Ok(only),
        (Some(name), _) if let Some(kernel) = object.kernel(name) => return Ok(kernel),
        (Some(name), _) => format!("there is no kernel `{name}`"),
        (None, _) => "name a kernel with --kernel".to_owned(),
    };
    let names: Vec<&str> = object.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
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
