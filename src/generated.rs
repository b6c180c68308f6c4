//! Kernels that are written by hand or by a generator: from a [`Builder`] to the output formats, the hazard check and the
//! model. `docs/generating-kernels.md` is a guide.
//!
//! ```
//! use wavecheck::generated::{self, Arguments, Builder, Config, DataType};
//!
//! let (mut k, entry) = Builder::new(Config::new("squares", "gfx1100".parse()?))?;
//! let (pool, id) = (k.pool(), &entry.item_id[0]);
//! let output = k.argument(&entry.arguments, "output", DataType::Pointer)?;
//! let offset = pool.vector(DataType::U32, 1).named("offset").placeholder()?;
//! let square = pool.vector(DataType::U32, 1).named("square").placeholder()?;
//! k.emit("v_lshlrev_b32", &[&offset, &2, id])?;
//! k.emit("v_mul_lo_u32", &[&square, id, id])?;
//! k.emit("global_store_b32", &[&offset, &square, &output])?;
//! k.emit("s_endpgm", &[])?;
//! let kernel = k.finish()?;
//!
//! generated::check_hazards(&kernel)?;
//! let mut arguments = Arguments::default();
//! let squares = arguments.buffer(&[0_u32; 64]);
//! generated::run(&kernel, [1, 1, 1], &mut arguments)?;
//! assert_eq!(arguments.read(&squares)?[9], 81);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub use wavecheck_driver::generated::{
    Arguments, AsOperand, BitField, Buffer, BuildError, Builder, Chunk, Config, DataType, Element, Entry,
    Fit, Holder, Kernel, Kind, Label, Literal, Modifiers, Operand, Origin, Placement, Pool, Request,
    SharedRequest, SharedValue, Shortage, Special, Storage, Usage, Value, ValueError, Waits, assembly,
    check_hazards, check_with_llvm, code_object, run,
};
