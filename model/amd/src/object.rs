//! A code object as a loader leaves it: one image in memory, and the kernels in it.

use std::ops::Range;

use crate::descriptor::Descriptor;
use crate::target::{Feature, Target};

/// A loaded code object. Addresses are offsets into `image`, and equal those that llvm-objdump prints.
#[derive(Clone, Debug)]
pub struct CodeObject {
    pub target: Target,
    /// Whether the code may run with error correction on, where a d16 load clears the other half of its register.
    pub sram_ecc: bool,
    pub image: Vec<u8>,
    /// The part of the image that holds instructions.
    pub code: Range<u64>,
    /// The part of the image that holds variables.
    pub writable: Range<u64>,
    pub relocations: Vec<Relocation>,
    /// Where functions lie, as far as the symbols say.
    pub functions: Vec<Range<u64>>,
    /// The writable variables that it exports, each with where it lies.
    pub variables: Vec<(String, Range<u64>)>,
    /// The formats of its buffered `printf` calls, as the metadata's `amdhsa.printf` has them.
    pub printf_formats: Vec<String>,
    pub kernels: Vec<Kernel>,
}

impl CodeObject {
    /// An image that holds the code of one kernel, and nothing else.
    pub fn of_code(target: Target, code: Vec<u8>, kernel: Kernel) -> CodeObject {
        let all = 0..code.len() as u64;
        CodeObject {
            target,
            sram_ecc: target.has(Feature::SramEcc),
            image: code,
            code: all.clone(),
            writable: 0..0,
            relocations: Vec::new(),
            functions: vec![all],
            variables: Vec::new(),
            printf_formats: Vec::new(),
            kernels: vec![kernel],
        }
    }

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

/// Eight bytes of the image that must hold the address of another part of it.
#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub place: u64,
    pub points_to: u64,
}

/// An entry point, with what a launch needs to know of it.
#[derive(Clone, Debug)]
pub struct Kernel {
    pub name: String,
    /// The address of its first instruction.
    pub entry: u64,
    pub descriptor: Descriptor,
    /// The user's arguments and the hidden ones.
    pub arguments: Vec<Argument>,
    /// The most work items that a workgroup may have.
    pub max_group: u32,
    /// The only size of workgroup that the code is right for, if there is one.
    pub required_group: Option<[u32; 3]>,
}

impl Kernel {
    /// One that starts at address 0, and takes no arguments.
    pub fn bare(descriptor: Descriptor) -> Kernel {
        Kernel {
            name: String::new(),
            entry: 0,
            descriptor,
            arguments: Vec::new(),
            max_group: 64,
            required_group: None,
        }
    }

    /// The arguments that the caller must give.
    pub fn explicit_arguments(&self) -> impl Iterator<Item = &Argument> {
        self.arguments.iter().filter(|argument| !matches!(argument.kind, ArgumentKind::Hidden(_)))
    }
}

/// A place in the block of memory that holds a kernel's arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub offset: u32,
    pub size: u32,
    pub kind: ArgumentKind,
    /// The type in the source language, such as `float4*`, if the compiler recorded it.
    pub type_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ArgumentKind {
    /// A number, a vector or a struct.
    Value,
    /// An address in global memory.
    Buffer,
    /// An address in shared memory, of a block whose size the caller chooses.
    Shared { align: u32 },
    /// Filled in by the launch. The name is the metadata's, without `hidden_`.
    Hidden(String),
    /// An image, a sampler, a pipe or a queue.
    Opaque(String),
}
