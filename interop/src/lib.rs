//! The formats and programs of other GPU tools: MIR, code objects, llc and lld.

pub mod aco;
pub mod assembly;
mod c_like;
pub mod code_object;
pub mod compile_commands;
pub mod container;
pub mod convention;
pub mod glsl;
pub mod lit;
pub mod llc;
pub mod llvm_ir;
pub mod mir;
pub mod ocloc;
pub mod opencl;
pub mod problem;
pub mod radv;
mod tokens;
pub mod tool;
pub mod wave;
pub mod zebin;
