//! The back end for Intel GPUs.

pub mod asm;
pub mod encode;
