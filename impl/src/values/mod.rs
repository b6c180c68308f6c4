//! Registers and LDS for people who generate kernels by hand.
//!
//! A [`Pool`] hands out [`Value`]s. A value is a view of some registers, and more views can be cut from
//! it. The registers go back when the last one is dropped. Nothing is ever moved or spilled. The ideas
//! and the rules of placement are those of rocRoller's register values.
//!
//! ```
//! use wavecheck_impl::values::{DataType, Pool};
//!
//! let pool = Pool::of("gfx942".parse()?);
//! let doubles = pool.vector(DataType::F64, 2).contiguous().allocate()?;
//! assert_eq!(doubles.to_string(), "v[0:3]");
//! assert_eq!(doubles.element(1)?.to_string(), "v[2:3]");
//! assert_eq!(doubles.subset([0, 2])?.to_string(), "[v0, v2]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(missing_docs)]

mod allocation;
pub mod arithmetic;
mod data_type;
mod error;
mod operand;
mod pool;
mod request;
mod shared;
mod shortage;
mod value;
mod views;

pub use data_type::DataType;
pub use error::ValueError;
pub use operand::{AsOperand, Kind, Label, Literal, Operand, Special};
pub use pool::{Fit, Pool, Usage};
pub use request::{Chunk, Placement, Request};
pub use shared::{SharedRequest, SharedValue};
pub use shortage::{Holder, Shortage, Storage};
pub use value::{BitField, Value};

pub(crate) use shortage::Name;
