//! The stages of wavecheck's own back ends, for a target of either vendor.

use std::fmt;

use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_check::hazards::{self, Findings};
use wavecheck_core::problem::{Allocation, InstId, Part, Problem};
use wavecheck_core::program::Program;
use wavecheck_core::source::Span;
use wavecheck_impl::alloc::AllocError;
use wavecheck_impl::engine::Kernels;
use wavecheck_impl::target::{Options, Target};
use wavecheck_impl::{amd, xe};
use wavecheck_interop::code_object::{self, CompiledKernel};
use wavecheck_interop::zebin;
use wavecheck_xe::object::Module;

/// The name of the kernel in a compiled program.
pub const KERNEL: &str = "main";
const POINTER_BYTES: u32 = 8;

/// The same expression for either vendor.
macro_rules! either {
    ($value:expr, $it:ident => $body:expr) => {
        match $value {
            Self::Amd($it) => $body,
            Self::Xe($it) => $body,
        }
    };
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EmitError {
    #[error(transparent)]
    Amd(#[from] amd::EmitError),
    #[error(transparent)]
    Xe(#[from] xe::EmitError),
}

/// A program as an allocation problem.
pub enum Selected {
    Amd(amd::Selected),
    Xe(xe::Selected),
}

/// Machine instructions with their registers.
pub enum Listing {
    Amd(amd::Listing),
    Xe(xe::Listing),
}

/// Encoded instructions, with what a runtime must know of them. The kernel takes the address of each global
/// buffer of its program.
pub enum Code {
    Amd { listing: amd::Listing, bytes: Vec<u8>, arguments: Vec<Argument> },
    Xe(Module),
}

impl Selected {
    /// `program` must be valid.
    pub fn new(program: &Program, options: Options) -> Selected {
        match options.target {
            Target::Amd(target) => Selected::Amd(amd::select(program, options.on(target))),
            Target::Xe(target) => Selected::Xe(xe::select(program, options.on(target))),
        }
    }

    pub fn problem(&self) -> &Problem {
        either!(self, it => &it.problem)
    }

    pub fn allocate(&self) -> Result<Allocation, AllocError> {
        either!(self, it => it.allocate())
    }

    pub fn span(&self, inst: InstId) -> Option<Span> {
        either!(self, it => it.spans[inst])
    }

    pub fn text(&self, inst: InstId) -> Option<String> {
        either!(self, it => it.text(inst))
    }

    pub fn name(&self, part: Part) -> String {
        either!(self, it => it.name(part))
    }

    /// It has no waits yet.
    pub fn listing(&self, allocation: &Allocation) -> Result<Listing, EmitError> {
        Ok(match self {
            Selected::Amd(it) => Listing::Amd(amd::Listing::new(it, allocation)?),
            Selected::Xe(it) => Listing::Xe(xe::Listing::new(it, allocation)?),
        })
    }
}

impl Listing {
    pub fn with_waits(mut self) -> Result<Listing, EmitError> {
        match &mut self {
            Listing::Amd(it) => it.insert_waits().map_err(amd::EmitError::from)?,
            Listing::Xe(it) => it.insert_waits()?,
        }
        Ok(self)
    }

    pub fn code(self, program: &Program) -> Result<Code, EmitError> {
        Ok(match self {
            Listing::Amd(listing) => {
                let buffers = program.buffers.values().filter(|buffer| buffer.space.is_global());
                let argument = |index| Argument {
                    offset: index * POINTER_BYTES,
                    size: POINTER_BYTES,
                    kind: ArgumentKind::Buffer,
                    type_name: None,
                };
                Code::Amd {
                    bytes: listing.assemble()?,
                    arguments: (0..buffers.count() as u32).map(argument).collect(),
                    listing,
                }
            }
            Listing::Xe(it) => Code::Xe(Module {
                target: it.options.target,
                kernels: vec![it.kernel(KERNEL, program)?],
                segments: Vec::new(),
            }),
        })
    }
}

impl Code {
    /// Looks for missing waits on every path.
    pub fn hazards(&self) -> Findings {
        match self {
            Code::Amd { listing, bytes, .. } => {
                hazards::amd::check_kernel(listing.options.target, listing.descriptor, bytes)
            }
            Code::Xe(module) => hazards::xe::check(module.target, &module.kernels[0].code),
        }
    }

    /// The bytes of a code object, or of a zebin.
    pub fn file(&self) -> Vec<u8> {
        match self {
            Code::Amd { listing, bytes, arguments } => code_object::write(&CompiledKernel {
                target: listing.options.target,
                name: KERNEL,
                code: bytes,
                descriptor: listing.descriptor,
                arguments,
                max_group: listing.options.wave.lanes() as u32,
                sgprs: listing.sgprs,
                vgprs: listing.vgprs,
            }),
            Code::Xe(module) => zebin::write(module.target, &module.kernels[0]),
        }
    }

    /// What loading that file gives, without the detour.
    pub fn loaded(self) -> Box<dyn Kernels> {
        match self {
            Code::Amd { listing: amd::Listing { options, descriptor, .. }, bytes, arguments } => {
                let (name, max_group) = (KERNEL.to_owned(), options.wave.lanes() as u32);
                let kernel =
                    Kernel { name, entry: 0, descriptor, arguments, max_group, required_group: None };
                Box::new(CodeObject::of_code(options.target, bytes, kernel))
            }
            Code::Xe(module) => Box::new(module),
        }
    }
}

impl fmt::Display for Selected {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        either!(self, it => it.fmt(out))
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        either!(self, it => it.fmt(out))
    }
}
