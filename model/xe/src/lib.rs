//! Intel GPU instructions, Gen12 to XeHPC: formats, regions, the scoreboard and execution.

#![forbid(unsafe_code)]

pub mod exec;
pub mod isa;
pub mod object;
pub mod region;
pub mod scoreboard;
pub mod target;
