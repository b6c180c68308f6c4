//! Code objects: reading them, and saying why a run of one stopped.

use std::collections::BTreeMap;

use wavecheck_amd::object::CodeObject;
use wavecheck_impl::engine::{Kernels, Run, Signature};
use wavecheck_interop::code_object::{self, ReadError};
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::zebin;
use wavecheck_launch::{Cause, Stop};

use crate::report::{Diagnostic, Status};

/// `name` is what the user calls the file.
pub fn read(name: &str, bytes: &[u8]) -> Result<CodeObject, Diagnostic> {
    code_object::read(bytes).map_err(|error| refusal(name, error))
}

/// A code object or a zebin.
pub fn read_any(name: &str, bytes: &[u8]) -> Result<Box<dyn Kernels>, Diagnostic> {
    Ok(if zebin::is_zebin(bytes) {
        Box::new(zebin::read(bytes).map_err(|error| refusal(name, error))?)
    } else {
        Box::new(read(name, bytes)?)
    })
}

pub fn refusal(name: &str, error: ReadError) -> Diagnostic {
    match error {
        ReadError::Malformed { .. } => {
            Diagnostic::new(Status::BadInput, "malformed", format!("{name}: {error}"))
        }
        ReadError::Damaged(_) => Diagnostic::new(Status::Undecided, "damaged", format!("{name}: {error}")),
        _ => Diagnostic::new(Status::Undecided, "unsupported", format!("{name}: {error}")),
    }
}

/// The kernels of several objects, such as the translation units of a library, as those of one.
pub struct Library {
    objects: Vec<Box<dyn Kernels>>,
    kernels: Vec<Member>,
}

struct Member {
    name: String,
    object: usize,
    kernel: usize,
}

impl Library {
    /// A second kernel called `k` becomes `k#2`, so that each can be named.
    pub fn new(objects: Vec<Box<dyn Kernels>>) -> Library {
        let (mut kernels, mut counts) = (Vec::new(), BTreeMap::new());
        for (object, contents) in objects.iter().enumerate() {
            for (kernel, name) in contents.names().into_iter().enumerate() {
                let count = *counts.entry(name).and_modify(|count| *count += 1).or_insert(1);
                let name = if count == 1 { name.to_owned() } else { format!("{name}#{count}") };
                kernels.push(Member { name, object, kernel });
            }
        }
        Library { objects, kernels }
    }
}

impl Kernels for Library {
    fn amd(&self, kernel: usize) -> Option<(&CodeObject, &wavecheck_amd::object::Kernel)> {
        let Member { object, kernel, .. } = self.kernels[kernel];
        self.objects[object].amd(kernel)
    }

    fn names(&self) -> Vec<&str> {
        self.kernels.iter().map(|member| member.name.as_str()).collect()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        let Member { name, object, kernel } = &self.kernels[kernel];
        Signature { name, ..self.objects[*object].signature(*kernel) }
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        let Member { object, kernel, .. } = self.kernels[kernel];
        self.objects[object].executable(kernel)
    }
}

/// The index of the kernel called `name`, or of the only one.
pub fn choose(object: &dyn Kernels, name: Option<&str>) -> Result<usize, Diagnostic> {
    let names = object.names();
    let message = match (name, &names[..]) {
        (None, [_]) => return Ok(0),
        (Some(name), _) if let Some(kernel) = object.position(name) => return Ok(kernel),
        (_, []) => return Err(Diagnostic::new(Status::BadInput, "kernel", "the file has no kernel")),
        (Some(name), _) => format!("there is no kernel `{name}`"),
        (None, _) => "name a kernel with --kernel".to_owned(),
    };
    Err(Diagnostic::new(Status::BadInput, "kernel", message)
        .note(format!("the kernels are: {}", names.join(", "))))
}

impl From<Stop> for Diagnostic {
    fn from(stop: Stop) -> Diagnostic {
        let status = match *stop.cause {
            Cause::BadLaunch(_) => Status::BadInput,
            ref cause if cause.is_fault() => Status::Fault,
            _ => Status::Undecided,
        };
        let earlier = stop.sites().skip(1).map(|site| format!("the other access is {}", site.place(None)));
        stop.place()
            .into_iter()
            .chain(earlier)
            .fold(Diagnostic::new(status, stop.cause.code(), &stop.cause), Diagnostic::note)
    }
}

impl From<ToolError> for Diagnostic {
    fn from(error: ToolError) -> Diagnostic {
        let status = match error {
            ToolError::TimedOut { .. } | ToolError::Crashed { .. } => Status::Undecided,
            _ => Status::BadInput,
        };
        Diagnostic::new(status, "tool", error)
    }
}
