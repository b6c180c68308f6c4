//! The back end for Intel GPUs.

pub mod annotate;
pub mod asm;
pub mod encode;
pub mod layout;
pub mod region;
