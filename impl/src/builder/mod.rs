//! Builds a kernel from instructions whose operands are [values](crate::values).
//!
//! Each instruction is checked against the target's table when it is emitted, by the assembler's rules.
//! [`Builder::finish`] inserts the waits and encodes the code.
//!
//! ```
//! use wavecheck_impl::builder::{Builder, Config};
//! use wavecheck_impl::values::DataType;
//!
//! let (mut k, entry) = Builder::new(Config::new("iota", "gfx1100".parse()?))?;
//! let output = k.argument(&entry.arguments, "output", DataType::Pointer)?;
//! let offset = k.pool().vector(DataType::U32, 1).placeholder()?;
//! k.emit("v_lshlrev_b32", &[&offset, &2, &entry.item_id[0]])?;
//! k.emit("global_store_b32", &[&offset, &entry.item_id[0], &output])?;
//! k.emit("s_endpgm", &[])?;
//! assert!(k.finish()?.to_string().contains("s_waitcnt lgkmcnt(0)\n  global_store_b32 v1, v0, s[2:3]"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

mod config;
mod emit;
mod entry;
mod error;
mod flow;
mod idioms;
mod kernel;
mod loops;

use std::panic::Location;

use wavecheck_amd::isa::Opcode;
use wavecheck_amd::object::Argument;

pub use config::{Config, Waits};
pub use emit::Modifiers;
pub use entry::Entry;
pub use error::BuildError;
pub use kernel::Kernel;

use crate::values::Pool;

/// The line of a generator that emitted an instruction.
pub type Origin = &'static Location<'static>;

/// A kernel that is being written.
pub struct Builder {
    config: Config,
    pool: Pool,
    arguments: Vec<Argument>,
    flow: flow::Flow,
    history: loops::History,
    /// For each instruction so far.
    origins: Vec<(Opcode, Origin)>,
}

impl Builder {
    /// A kernel with no instructions of yours yet, and the values that its waves start with.
    #[track_caller]
    pub fn new(config: Config) -> Result<(Builder, Entry), BuildError> {
        config.check()?;
        let pool = Pool::new(config.target, config.wave, config.caps, config.fit);
        let (arguments, flow, history, origins) = Default::default();
        let mut builder = Builder { config, pool, arguments, flow, history, origins };
        builder.enter().map(|entry| (builder, entry))
    }

    /// Where the kernel's values come from.
    pub fn pool(&self) -> Pool {
        self.pool.clone()
    }

    /// What it is built for.
    pub fn config(&self) -> &Config {
        &self.config
    }
}
