//! Intel's encoding, regions and scoreboard.

mod pitfalls;
mod regions;
