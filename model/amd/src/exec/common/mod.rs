//! The steps that both executors run by the same code: matrix products, changes of the mode, and the rarer memory accesses.
//!
//! An executor lends them its state through [`Registers`] and [`Memories`].

mod matrix;
mod parameters;
mod state;
mod transfer;
mod typed;

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Order, Sink, Space, Stop, Update, Workgroup};

pub use self::matrix::{Denormals, Factor, Matrix, Seat, Sum};
pub use self::parameters::Parameters;
pub use self::state::{State, StateChange};
pub use self::transfer::{Direct, Exchange, Rare, ScalarTransfer, Transpose};
pub use self::typed::Typed;
use super::Dispatch;
use super::step::{Access, Action, Address, Cross, Destination, Source, Storage};
use crate::function::{BufferDescriptor, BufferOperands, Location, Mode};

/// A wave's registers.
pub trait Registers {
    fn size(&self) -> WaveSize;
    fn exec(&self) -> LaneMask;
    fn mode(&self) -> Mode;
    fn read(&self, source: &Source, lane: usize) -> Value;
    fn write(&mut self, to: Destination, lane: usize, value: Value);
    fn write_scalar(&mut self, to: Option<usize>, width: u32, value: Value) -> Result<(), Stop>;
}

/// Some bytes that one lane accesses.
#[derive(Clone, Copy)]
pub struct Span {
    pub space: Space,
    pub address: u64,
    pub size: usize,
    pub lane: usize,
}

/// All that a memory instruction can reach. Each access is checked as that of an ordinary instruction is.
pub trait Memories {
    fn dispatch(&self) -> &Dispatch<'_>;
    fn registers(&mut self) -> &mut dyn Registers;
    fn group(&mut self) -> &mut Workgroup;
    /// The instruction's address, and how many operations are before it on the counter of vector memory.
    fn place(&self) -> (u64, u64);
    fn load(&mut self, span: Span) -> Result<Value, Cause>;
    fn store(&mut self, span: Span, value: Value) -> Result<(), Cause>;
    /// An atomic operation, which gives the old value.
    fn update(&mut self, span: Span, new: Update) -> Result<Value, Cause>;
}

impl Location {
    /// `None` if a buffer descriptor forbids these bytes.
    #[inline]
    pub fn span(self, offset: i64, size: usize, lane: usize) -> Option<Span> {
        Some(Span { space: self.space, address: self.at(offset, size)?, size, lane })
    }
}

impl Action {
    /// The lanes in which it uses its vector registers. A load into any others may still be in flight.
    #[inline]
    pub fn lanes(&self, registers: &impl Registers) -> LaneMask {
        let (all, exec) = (registers.size().all(), registers.exec());
        let chosen = |number: &Source| {
            let number = registers.read(number, 0).field(0, registers.size().lanes().ilog2());
            number.defined().map_or(all, |lane| LaneMask::only(lane as usize))
        };
        match self {
            Action::Cross(Cross::ReadLane { lane: None, .. }) => LaneMask::only(exec.lowest().unwrap_or(0)),
            Action::Cross(Cross::ReadLane { lane: Some(lane), .. } | Cross::WriteLane { lane, .. }) => {
                chosen(lane)
            }
            Action::Cross(Cross::Gather { route, .. }) if route.reads_inactive() => all,
            Action::Cross(Cross::Exchange { .. }) | Action::Matrix(_) => all,
            Action::Vector(compute) if compute.shuffles.iter().any(|it| it.1.read_inactive) => all,
            _ => exec,
        }
    }
}

impl Access {
    /// Where it goes in one lane.
    #[inline]
    pub fn locate<R: Registers + ?Sized>(&self, registers: &R, lane: usize) -> Result<Location, Cause> {
        let number = |source: &Source| match source.width {
            0 => Ok(0),
            _ => registers.read(source, lane).defined().ok_or(Cause::Undefined(Sink::Address)),
        };
        let sum = |[a, b]: &[Source; 2]| Ok::<_, Cause>(number(a)?.wrapping_add(number(b)?));
        match &self.address {
            Address::Sum(terms) => Ok(Location::new(self.space, sum(terms)?)),
            Address::ByLane(base) => {
                Ok(Location::new(self.space, number(base)?.wrapping_add(4 * lane as u64)))
            }
            Address::Buffer { descriptor, rules, index, offset, scalar_offset } => {
                let operands = BufferOperands {
                    index: Some(number(index)?).filter(|_| index.width > 0),
                    offset: number(offset)?,
                    scalar_offset: number(scalar_offset)?,
                    lane,
                };
                Location::in_buffer(
                    descriptor_in(registers, *descriptor),
                    *rules,
                    operands,
                    registers.size().lanes(),
                )
            }
        }
    }
}

#[inline]
fn descriptor_in<R: Registers + ?Sized>(registers: &R, first: usize) -> BufferDescriptor {
    BufferDescriptor([0, 2].map(|half| registers.read(&Source::new(Storage::Scalar(first + half), 64), 0)))
}

/// Gives each of `lanes` its turn, in the launch's order.
fn each_lane(
    order: Order,
    lanes: LaneMask,
    mut turn: impl FnMut(usize) -> Result<(), Cause>,
) -> Result<(), Stop> {
    order.lanes(lanes).try_for_each(|lane| turn(lane).map_err(|cause| cause.in_lane(Some(lane))))
}

/// What a descriptor forbids reads as zero.
fn load_or_zero(memories: &mut dyn Memories, span: Option<Span>) -> Result<Value, Cause> {
    span.map_or(Ok(Value::new(0)), |span| memories.load(span))
}
