//! Intel's encoding, regions and scoreboard.

mod iga;
mod pitfalls;
mod regions;
mod syntax;
