//! Intel's encoding, regions and scoreboard.

mod iga;
mod syntax;
