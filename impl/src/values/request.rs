//! Asking for registers, and the options that say where they may lie.

use super::allocation::Allocation;
use super::{DataType, Name, Pool, Storage, Value, ValueError};
use crate::alloc::regset::{MAX_REGISTERS, Reg};

/// How many of a value's registers must lie side by side. Its chunks may scatter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Chunk {
    /// Those of one element.
    #[default]
    Element,
    /// So many. The last chunk has what is left.
    Registers(usize),
    /// All of them.
    Whole,
}

/// Where a value's registers may lie. Each chunk starts where `start % alignment == phase`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The width of the chunks.
    pub chunk: Chunk,
    /// A power of two. The default suits any instruction that takes a chunk: 4 for buffer descriptors
    /// and for scalar chunks wider than two, 2 for other chunks wider than one, and else 1.
    pub alignment: Option<u32>,
    /// It is below the alignment.
    pub phase: u32,
}

/// A valid placement of so many registers, with its defaults filled in.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) size: Reg,
    pub(super) chunk: Reg,
    pub(super) alignment: u32,
    pub(super) phase: u32,
}

/// A value that is being asked for.
#[derive(Clone)]
#[must_use = "a request gives a value by `allocate` or `placeholder`"]
pub struct Request {
    pool: Pool,
    storage: Storage,
    data_type: DataType,
    count: usize,
    placement: Placement,
    name: Name,
}

impl Request {
    #[track_caller]
    pub(super) fn new(pool: &Pool, storage: Storage, data_type: DataType, count: usize) -> Request {
        Request {
            pool: pool.clone(),
            storage,
            data_type,
            count,
            placement: Placement::default(),
            name: Name::here(),
        }
    }

    /// Errors call the value this. Without a name, they say where in the source it was asked for.
    pub fn named(mut self, name: &str) -> Request {
        self.name.given = Some(name.into());
        self
    }

    /// Sets every option at once.
    pub fn placed(self, placement: Placement) -> Request {
        Request { placement, ..self }
    }

    /// All its registers lie side by side, so the whole value can be one operand.
    pub fn contiguous(mut self) -> Request {
        self.placement.chunk = Chunk::Whole;
        self
    }

    /// Each `registers` of its registers lie side by side.
    pub fn chunks(mut self, registers: usize) -> Request {
        self.placement.chunk = Chunk::Registers(registers);
        self
    }

    /// Each chunk starts at a multiple of this power of two, plus the phase.
    pub fn aligned(mut self, alignment: u32) -> Request {
        self.placement.alignment = Some(alignment);
        self
    }

    /// Each chunk starts so far past a multiple of the alignment.
    pub fn phase(mut self, phase: u32) -> Request {
        self.placement.phase = phase;
        self
    }

    /// The value, with its registers.
    pub fn allocate(self) -> Result<Value, ValueError> {
        let value = self.placeholder()?;
        value.allocate().map(|()| value)
    }

    /// The value, with no registers until an instruction writes it or [`Value::allocate`] is called.
    pub fn placeholder(self) -> Result<Value, ValueError> {
        let shape = self.shape()?;
        Ok(Value::of(
            Allocation::new(self.pool, self.storage, self.placement, shape, self.name),
            self.data_type,
        ))
    }

    fn shape(&self) -> Result<Shape, ValueError> {
        let Placement { chunk, alignment, phase } = self.placement;
        let size = self.count.saturating_mul(self.data_type.registers());
        if !(1..=MAX_REGISTERS).contains(&size) {
            return Err(ValueError::Count(self.count, self.data_type));
        }
        let chunk = match chunk {
            Chunk::Element => self.data_type.registers(),
            Chunk::Registers(0) => return Err(ValueError::EmptyChunk),
            Chunk::Registers(width) => width.min(size),
            Chunk::Whole => size,
        };
        let alignment = alignment.unwrap_or(match chunk {
            _ if self.data_type == DataType::BufferDescriptor => 4,
            3.. if self.storage == Storage::Scalar => 4,
            2.. => 2,
            _ => 1,
        });
        check_alignment(alignment)?;
        if phase >= alignment {
            return Err(ValueError::Phase(phase, alignment));
        }
        Ok(Shape { size: size as Reg, chunk: chunk as Reg, alignment, phase })
    }
}

pub(super) fn check_alignment(alignment: u32) -> Result<(), ValueError> {
    if alignment.is_power_of_two() { Ok(()) } else { Err(ValueError::Alignment(alignment)) }
}
