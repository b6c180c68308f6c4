//! A fast GPU back end: selection, exec masks, register allocation, waits and encoding.

pub mod alloc;
pub mod amd;
pub mod asm;
pub mod builder;
mod control;
pub mod encode;
pub mod engine;
pub mod selected;
pub mod target;
pub mod values;
pub mod xe;
