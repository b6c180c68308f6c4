//! The memory accesses that do more than move each lane's registers to or from its address.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Space, Stop};

use super::{Memories, Parameters, Span, Typed, each_lane, load_or_zero};
use crate::exec::step::{Access, Address, Destination, M0, Source, Storage};
use crate::function::{Location, Meaning};

/// Each `offset` is the instruction's own, in bytes.
pub enum Rare {
    IntoLds(Direct),
    FromLds(Direct),
    Transposed(Transpose),
    Typed(Typed),
    Parameters(Parameters),
    /// Those of 32 registers that have their bit in M0. Each has its own place in memory, whatever the others do.
    Block {
        offset: i64,
        first: usize,
        is_store: bool,
    },
    /// Two exchanges, which both read their registers before either writes.
    Exchanges([Exchange; 2]),
    /// An atomic operation whose data is in LDS too. `distance` is the instruction's 16 bits that say where.
    WithinLds {
        meaning: Meaning,
        distance: u32,
    },
    /// Adds `step` for each active lane to one word, whose old value they all get.
    Count {
        offset: i64,
        step: i32,
        to: usize,
    },
    /// One access for the wave. In scratch, the second term of its address counts 64 bytes.
    Scalar {
        offset: i64,
        in_scratch: bool,
        transfer: ScalarTransfer,
    },
}

/// Moves `count` bytes for each lane between its address and LDS at `base`. The offset is added to both.
///
/// A lane has 4 bytes of LDS or 16. Less than a dword is extended, and three dwords leave a gap. The source is
/// "Memory Buffer Load to LDS" in the ISA guides.
pub struct Direct {
    pub offset: i64,
    pub count: usize,
    pub signed: bool,
    pub base: Source,
}

/// In each group of lanes, what they load is the rows of a tile, and each gets a column.
pub struct Transpose {
    pub offset: i64,
    pub to: usize,
    /// How many bytes a lane loads, and the bits of an element.
    pub count: usize,
    pub width: usize,
    pub group: usize,
    /// So many neighbouring lanes load the same part of neighbouring rows, and the next lanes their next part.
    pub stacked: usize,
    /// How many lanes load. If the wave has twice as many, its upper half gets the second half of each column.
    pub loading: usize,
}

pub struct Exchange {
    pub offset: i64,
    pub data: Source,
    pub old_to: Destination,
}

pub enum ScalarTransfer {
    Load { into: usize, count: usize, signed: bool },
    Store { from: usize, count: usize },
    Atomic { meaning: Meaning, data: [Source; 2], old_to: Option<usize> },
}

/// What an instruction does in one lane, given the place that the lane addresses.
type Turn<'a> = dyn Fn(&mut dyn Memories, Location, usize) -> Result<(), Cause> + 'a;

impl Rare {
    pub fn run(&self, access: &Access, memories: &mut dyn Memories) -> Result<(), Stop> {
        let (order, exec) = (memories.dispatch().launch.order, memories.registers().exec());
        let mut in_each_lane = |turn: &Turn| {
            each_lane(order, exec, |lane| {
                let location = access.locate(memories.registers(), lane)?;
                turn(memories, location, lane)
            })
        };
        match *self {
            Rare::IntoLds(ref direct) => in_each_lane(&|memories, at, lane| direct.load(memories, at, lane)),
            Rare::FromLds(ref direct) => in_each_lane(&|memories, at, lane| direct.store(memories, at, lane)),
            Rare::Typed(ref typed) => in_each_lane(&|memories, at, lane| typed.run(memories, at, lane)),
            Rare::Block { offset, first, is_store } => {
                in_each_lane(&|memories, at, lane| block(memories, at, lane, (offset, first, is_store)))
            }
            Rare::Exchanges(ref both) => {
                in_each_lane(&|memories, at, lane| exchange(memories, at, lane, both))
            }
            Rare::WithinLds { ref meaning, distance } => {
                in_each_lane(&|memories, at, lane| within_lds(memories, at, lane, meaning, distance))
            }
            Rare::Parameters(ref parameters) => parameters.run(memories),
            Rare::Transposed(ref transpose) => transpose.run(access, memories),
            Rare::Count { offset, step, to } => Ok(count(memories, offset, step, to)?),
            Rare::Scalar { offset, in_scratch, ref transfer } => {
                let at = if in_scratch {
                    scalar_scratch(access, memories)
                } else {
                    access.locate(memories.registers(), 0)
                };
                transfer.run(memories, at?, offset)
            }
        }
    }
}

fn required(memories: &mut dyn Memories, source: Source) -> Result<u64, Cause> {
    memories.registers().read(&source, 0).defined().ok_or(Cause::Undefined(Sink::Address))
}

impl Direct {
    fn in_lds(&self, memories: &mut dyn Memories, lane: usize) -> Result<u64, Cause> {
        let own = lane * self.count.next_power_of_two().max(4);
        Ok(u64::from((required(memories, self.base)? + own as u64).wrapping_add_signed(self.offset) as u32))
    }

    fn load(&self, memories: &mut dyn Memories, from: Location, lane: usize) -> Result<(), Cause> {
        let (first, (origin, place)) = (self.in_lds(memories, lane)?, memories.place());
        for byte in (0..self.count as u64).step_by(4) {
            let value =
                load_or_zero(memories, from.span(self.offset + byte as i64, self.count.min(4), lane))?;
            let value =
                if self.signed { value.sign_extend(8 * self.count as u32).field(0, 32) } else { value };
            if !memories.group().load_into_lds(first + byte, value, origin, place)? {
                return Err(memories.dispatch().out_of_bounds(Space::Shared, first + byte));
            }
        }
        Ok(())
    }

    fn store(&self, memories: &mut dyn Memories, to: Location, lane: usize) -> Result<(), Cause> {
        let address = self.in_lds(memories, lane)?;
        let value = memories.load(Span { space: Space::Shared, address, size: self.count, lane })?;
        to.span(self.offset, self.count, lane).map_or(Ok(()), |span| memories.store(span, value))
    }
}

fn block(
    memories: &mut dyn Memories,
    at: Location,
    lane: usize,
    (offset, first, is_store): (i64, usize, bool),
) -> Result<(), Cause> {
    for n in LaneMask(required(memories, Source::new(Storage::Scalar(M0), 32))?).iter() {
        let Some(span) = at.span(offset + 4 * n as i64, 4, lane) else { continue };
        let register = Destination::whole(first + n);
        if is_store {
            let value = memories.registers().read(&register.as_source(), lane);
            memories.store(span, value)?;
        } else {
            let value = memories.load(span)?;
            memories.registers().write(register, lane, value);
        }
    }
    Ok(())
}

/// Both give the values from before the instruction, even if their addresses are the same.
fn exchange(
    memories: &mut dyn Memories,
    at: Location,
    lane: usize,
    both: &[Exchange; 2],
) -> Result<(), Cause> {
    let data = both.each_ref().map(|it| memories.registers().read(&it.data, lane));
    let spans = both.each_ref().map(|it| at.span(it.offset, it.data.width as usize / 8, lane));
    for (exchange, span) in both.iter().zip(spans) {
        let old = span.map_or(Ok(Value::new(0)), |span| memories.update(span, &|old| old))?;
        memories.registers().write(exchange.old_to, lane, old);
    }
    spans
        .into_iter()
        .flatten()
        .zip(data)
        .try_for_each(|(span, new)| memories.update(span, &|_| new).map(drop))
}

/// The distance is 15 bits of dwords, with a sign. If bit 15 is set, they are the top of the address instead.
fn within_lds(
    memories: &mut dyn Memories,
    at: Location,
    lane: usize,
    meaning: &Meaning,
    distance: u32,
) -> Result<(), Cause> {
    let (size, given) = (meaning.result.width as usize / 8, at.at(0, 0).unwrap_or(0) as u32);
    let (address, dwords) = match distance >> 15 {
        0 => (given, (distance << 17) as i32 >> 17),
        _ => (given & 0x1_ffff, given as i32 >> 17),
    };
    let span = |address: u32| Span { space: Space::Shared, address: address.into(), size, lane };
    let data = memories.load(span(address.wrapping_add_signed(4 * dwords)))?;
    memories
        .update(span(address), &|old| meaning.apply([old, data, Value::new(0), Value::new(0)])[0])
        .map(drop)
}

fn count(memories: &mut dyn Memories, offset: i64, step: i32, to: usize) -> Result<(), Cause> {
    let exec = memories.registers().exec();
    let Some(lane) = exec.lowest() else { return Ok(()) };
    // LLVM passes a base in M0, and the ISA guides say that LDS ignores it.
    if memories.registers().read(&Source::new(Storage::Scalar(M0), 16), 0).defined().is_some_and(|it| it != 0)
    {
        return Err(Cause::Unsupported("`ds_append` or `ds_consume` with a base in m0".into()));
    }
    let change = step * exec.iter().count() as i32;
    let new = |old: Value| {
        let sum = old.defined().map(|old| (old as u32).wrapping_add_signed(change));
        sum.map_or(Value::UNDEFINED.field(0, 32), |sum| Value::new(sum.into()))
    };
    let old = memories.update(Span { space: Space::Shared, address: offset as u64, size: 4, lane }, &new)?;
    exec.iter().for_each(|lane| memories.registers().write(Destination::whole(to), lane, old));
    Ok(())
}

impl Transpose {
    /// The ISA guides leave the result undefined unless all lanes are active.
    fn run(&self, access: &Access, memories: &mut dyn Memories) -> Result<(), Stop> {
        let (order, exec) = (memories.dispatch().launch.order, memories.registers().exec());
        let size = memories.registers().size();
        let mut loaded = [[Value::UNDEFINED; 4]; 64];
        let loading = if exec == size.all() { LaneMask::first(self.loading) } else { LaneMask::NONE };
        each_lane(order, loading, |lane| {
            let at = access.locate(memories.registers(), lane)?;
            for (word, value) in loaded[lane].iter_mut().enumerate().take(self.count / 4) {
                *value = load_or_zero(memories, at.span(self.offset + 4 * word as i64, 4, lane))?;
            }
            Ok(())
        })?;

        let elements = 8 * self.count / self.width;
        let (kept, lanes_a_row) = (elements * self.loading / size.lanes(), self.group / elements);
        for lane in exec.iter() {
            let (column, first_row) = (lane % self.group, lane / self.loading * kept);
            let mut gathered = [Value::new(0); 4];
            for n in 0..kept {
                let (stack, in_stack) = ((first_row + n) / self.stacked, (first_row + n) % self.stacked);
                let in_group = (stack * lanes_a_row + column / elements) * self.stacked + in_stack;
                let from = lane % self.loading - column + in_group;
                copy_bits(
                    &loaded[from],
                    column % elements * self.width,
                    &mut gathered,
                    n * self.width,
                    self.width,
                );
            }
            for (word, &value) in gathered.iter().enumerate().take(kept * self.width / 32) {
                memories.registers().write(Destination::whole(self.to + word), lane, value);
            }
        }
        Ok(())
    }
}

/// Between arrays of dwords. Six bits may lie in two, so it goes in pieces that cannot.
fn copy_bits(from: &[Value], start: usize, to: &mut [Value], to_start: usize, width: usize) {
    let piece = 1 << width.trailing_zeros();
    for (at, to_at) in (0..width).step_by(piece).map(|done| (start + done, to_start + done)) {
        let bits = from[at / 32].field(at as u32 % 32, piece as u32);
        to[to_at / 32] = to[to_at / 32].with_field(to_at as u32 % 32, piece as u32, bits);
    }
}

/// The base is a global address. The model's own scratch is in no such memory, and seems to be at 0.
fn scalar_scratch(access: &Access, memories: &mut dyn Memories) -> Result<Location, Cause> {
    let unknown = Cause::Unsupported("a scalar access to the wave's own scratch".into());
    let Address::Sum([base, offset]) = access.address else { return Err(unknown) };
    match required(memories, base)? {
        base if base >> 32 == 0 => Err(unknown),
        base => Ok(Location::new(Some(Space::Global), base.wrapping_add(64 * required(memories, offset)?))),
    }
}

impl ScalarTransfer {
    /// It is made whatever exec is, and the low bits of its address are ignored.
    fn run(&self, memories: &mut dyn Memories, at: Location, offset: i64) -> Result<(), Stop> {
        let lane = memories.registers().exec().lowest().unwrap_or(0);
        let span = |word: usize, size: usize| {
            let span = at.span(offset + 4 * word as i64, size, lane)?;
            Some(Span { address: span.address & !(size.min(4) as u64 - 1), ..span })
        };
        match *self {
            ScalarTransfer::Load { into, count, signed } => {
                for word in 0..count.div_ceil(4) {
                    let value = match load_or_zero(memories, span(word, count.min(4))) {
                        // Compilers widen scalar loads.
                        Err(Cause::OutOfBounds { .. }) if word > 0 => Value::UNDEFINED,
                        loaded => loaded?,
                    };
                    let value = if signed { value.sign_extend(8 * count as u32) } else { value };
                    memories.registers().write_scalar(Some(into + word), 32, value)?;
                }
            }
            ScalarTransfer::Store { from, count } => {
                for word in 0..count / 4 {
                    let value = memories.registers().read(&Source::new(Storage::Scalar(from + word), 32), 0);
                    span(word, 4).map_or(Ok(()), |span| memories.store(span, value))?;
                }
            }
            ScalarTransfer::Atomic { ref meaning, data, old_to } => {
                let [first, second] = data.map(|source| memories.registers().read(&source, 0));
                let new = |old| meaning.apply([old, first, second, Value::new(0)])[0];
                let span = span(0, meaning.result.width as usize / 8);
                let old = span.map_or(Ok(Value::new(0)), |span| memories.update(span, &new))?;
                memories.registers().write_scalar(old_to, meaning.result.width, old)?;
            }
        }
        Ok(())
    }
}
