//! Intel GPU instructions, Gen12 to XeHPC: formats, regions, the scoreboard and execution.

#![forbid(unsafe_code)]

pub mod isa;
pub mod scoreboard;
pub mod target;
