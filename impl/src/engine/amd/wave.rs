//! The state of one wave, and what each step does to it.

use std::ops::Range;

use wavecheck_amd::exec::common::{Registers, State};
use wavecheck_amd::exec::step::{Action, Condition, Destination, EXEC, M0, Pipe, Rest, Source, Storage, VCC};
use wavecheck_amd::exec::{Dispatch, WaveStart, barrier, clock, place_for_barrier};
use wavecheck_amd::function::Mode;
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::memory::Bytes;
use wavecheck_core::registers::{Queue, ScalarFile};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, GlobalMemory, Progress, Sink, Stop, Workgroup};

use super::coalesced::Staging;
use super::compute::Workspace;
use super::decoded::Ready;
use super::lanewise::{Feed, Resolved};
use super::product::Elements;
use super::queues::RegisterSet;
use super::registers::VectorRegister;
use crate::engine::trials::Leftovers;
use crate::engine::{Monitor, Port};

/// What all waves on one thread have in common.
pub(super) struct Context<'a> {
    pub(super) dispatch: &'a Dispatch<'a>,
    pub(super) memory: Port<'a>,
    pub(super) monitor: Option<&'a Monitor>,
    /// The addresses in the code object that follow its constants. Only a launch with a monitor has any.
    pub(super) past_constants: Range<u64>,
    pub(super) workspace: Workspace,
    pub(super) staging: Box<Staging>,
    /// Room for those of a matrix product, from the first on.
    pub(super) factors: Option<Box<[Elements; 2]>>,
    /// The lanes of the latest access that went to LDS.
    pub(super) lds_lanes: LaneMask,
}

pub(in crate::engine) struct Wave {
    pub(super) size: WaveSize,
    pub(super) pc: u64,
    pub(super) scalars: ScalarFile,
    pub(super) vectors: Vec<VectorRegister>,
    /// One for each lane.
    pub(super) scratch: Vec<Bytes>,
    pub(super) mode: Mode,
    /// How many neighbouring lanes the crossbar of LDS joins.
    pub(super) permute_lanes: usize,
    pub(super) queues: [Queue; Pipe::COUNT],
    /// The registers that a load in some queue fills, and perhaps more.
    pub(super) awaited: RegisterSet,
    /// Whether there are any.
    pub(super) has_loads: bool,
}

/// The bits of `value`, which is on its way to `sink`.
#[inline]
pub(super) fn require(value: Value, sink: Sink, lane: Option<usize>) -> Result<u64, Stop> {
    value.defined().ok_or_else(|| Cause::Undefined(sink).in_lane(lane))
}

impl Wave {
    pub(super) fn new(dispatch: &Dispatch, start: &WaveStart) -> Wave {
        let mut vectors = vec![VectorRegister::default(); dispatch.agprs.end];
        dispatch.item_ids(start, |register, lane, id| vectors[register].set(lane, id));
        Wave {
            size: dispatch.wave,
            pc: dispatch.entry,
            scalars: dispatch.scalars(start),
            vectors,
            scratch: vec![Bytes::undefined(dispatch.scratch_bytes); dispatch.wave.lanes()],
            mode: dispatch.mode,
            permute_lanes: dispatch.permute_lanes(),
            queues: Default::default(),
            awaited: RegisterSet::default(),
            has_loads: false,
        }
    }

    /// Defines the general registers and the scratch memory of a wave that has not run yet.
    pub(super) fn fill(&mut self, leftovers: Leftovers) {
        let filled = |old: Value, bits: u64| Value::new(old.bits & !old.undefined | bits & old.undefined);
        for register in 0..VCC + 2 {
            self.scalars.set(
                register,
                32,
                filled(self.scalars.get(register, 32), leftovers.at(register, 64)),
            );
        }
        for (lane, scratch) in self.scratch.iter_mut().enumerate() {
            for (number, register) in self.vectors.iter_mut().enumerate() {
                register.set(lane, filled(register.get(lane), leftovers.at(number, lane)));
            }
            for word in 0..scratch.size() / 4 {
                scratch.store(4 * word as u64, 4, Value::new(leftovers.at(word, lane)));
            }
        }
    }

    /// Always defined: [`Wave::write_scalar`] sees to that.
    #[inline]
    pub(super) fn exec(&self) -> LaneMask {
        LaneMask(self.scalars.get(EXEC, 64).bits) & self.size.all()
    }

    #[inline]
    pub(super) fn vector_memory(&self) -> &Queue {
        &self.queues[Pipe::VectorMemory as usize]
    }

    #[inline]
    pub(super) fn mask_width(&self) -> u32 {
        self.size.lanes() as u32
    }

    #[inline]
    pub(super) fn read(&self, source: &Source, lane: usize) -> Value {
        let held = match source.storage {
            Storage::Constant(bits) => Value::new(bits),
            Storage::Scalar(register) => self.scalars.get(register, source.width.max(32)),
            Storage::Vector(register) if source.width <= 32 => self.vectors[register].get(lane),
            Storage::Vector(register) => {
                self.vectors[register].get(lane).with_field(32, 32, self.vectors[register + 1].get(lane))
            }
        };
        if source.is_plain() { held.field(0, source.width) } else { source.select(held) }
    }

    /// A source that is the same in every lane.
    #[inline(never)]
    pub(super) fn read_uniform(&self, source: &Source) -> Value {
        if source.width == 0 { Value::default() } else { self.read(source, 0) }
    }

    /// The same, by its feed.
    #[inline(always)]
    pub(super) fn uniform(&self, feed: &Feed) -> Value {
        match *feed {
            Feed::Absent => Value::default(),
            Feed::Word(bits) => Value::new(bits.into()),
            Feed::Words(bits) => Value::new(bits),
            Feed::Scalar(register) => self.scalars.get(register, 32),
            Feed::Scalars(first) => self.scalars.get(first, 64),
            Feed::Vector(register) => self.read_uniform(&Source::new(Storage::Vector(register), 32)),
            Feed::Vectors(first) => self.read_uniform(&Source::new(Storage::Vector(first), 64)),
            Feed::Modified(ref source) => self.read_uniform(source),
        }
    }

    #[inline]
    pub(super) fn write(&mut self, to: Destination, lane: usize, value: Value) {
        let register = &mut self.vectors[to.register];
        let merged = match to.rest {
            _ if to.width >= 32 => value,
            Rest::Kept => register.get(lane).with_field(to.start, to.width, value),
            Rest::Zero => Value::default().with_field(to.start, to.width, value),
            Rest::Sign => Value::default().with_field(
                to.start,
                32 - to.start,
                value.field(0, to.width).sign_extend(to.width),
            ),
        };
        register.set(lane, merged);
        if to.width > 32 {
            self.vectors[to.register + 1].set(lane, value.field(32, 32));
        } else if let beyond @ 1.. = (to.start + to.width).saturating_sub(32) {
            let next = &mut self.vectors[to.register + 1];
            next.set(lane, next.get(lane).with_field(0, beyond, value.field(32 - to.start, beyond)));
        }
    }

    /// Writes a scalar register, if there is one. Exec steers every lane, so it takes no undefined bit.
    #[inline(always)]
    pub(super) fn write_scalar(
        &mut self,
        register: Option<usize>,
        width: u32,
        value: Value,
    ) -> Result<(), Stop> {
        let Some(register) = register else { return Ok(()) };
        self.scalars.set(register, width, value);
        if register >= M0 {
            let undefined = LaneMask(self.scalars.get(EXEC, 64).undefined) & self.size.all();
            if let Some(lane) = undefined.lowest() {
                return Err(Cause::Undefined(Sink::Branch).in_lane(Some(lane)));
            }
        }
        Ok(())
    }

    /// Runs one instruction.
    #[inline(always)]
    pub(super) fn step(
        &mut self,
        Ready { step, functions, product, .. }: &Ready,
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<Progress, Stop> {
        if self.may_await(step) {
            let lanes = step.action.lanes(self);
            for bytes in &step.touches {
                self.check_arrived(bytes, lanes, None, context.dispatch)?;
            }
        }
        let (next, progress) = match product {
            Some(product)
                if context.monitor.is_none()
                    && product.run(self, context.factors.get_or_insert_default()).is_some() =>
            {
                (step.next, Progress::Running)
            }
            _ => self.act(&step.action, functions, step.next, context, group)?,
        };
        if let Some(issue) = &step.issue {
            self.issue(issue, context)?;
            group.land_in_lds(self.vector_memory().retired())?;
        }
        if let Some(ordering) = step.ordering {
            context.memory.retire(group, self.pc, ordering)?;
        }
        self.pc = next;
        Ok(progress)
    }

    /// Returns where the wave goes on. `after` is the address of the next instruction.
    #[inline(always)]
    fn act(
        &mut self,
        action: &Action,
        functions: &[Resolved],
        after: u64,
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<(u64, Progress), Stop> {
        let (mut next, mut progress, monitor) = (after, Progress::Running, context.monitor);
        match action {
            Action::Nothing | Action::Relative { .. } => {}
            Action::Scalar(scalar) => self.scalar(scalar, &functions[0], monitor)?,
            Action::SaveExec { save, then } => {
                let old = self.scalars.get(EXEC, then.meaning.result.width);
                self.scalar(then, &functions[0], monitor)?;
                self.write_scalar(*save, then.meaning.result.width, old)?;
            }
            Action::Vector(compute) => {
                self.compute(std::array::from_ref(compute), functions, &mut context.workspace, monitor)?
            }
            Action::Pair(pair) => self.compute(pair, functions, &mut context.workspace, monitor)?,
            Action::Several(parts) => self.compute_several(parts, functions, &mut context.workspace)?,
            Action::Cross(cross) => self.cross(cross)?,
            Action::Matrix(matrix) => self.multiply(matrix, monitor),
            Action::Both(both) => next = self.both(both, functions, after, context, group)?,
            Action::Access(access) => {
                group.races.count_stores_at(place_for_barrier(
                    access,
                    context.dispatch.object.target,
                    &self.queues,
                ));
                self.access(access, functions, context, group)?;
                group.races.count_stores_at(None);
            }
            Action::ScalarLoad { address, into, words, narrow } => {
                self.scalar_load(address, *into..*into + *words, *narrow, context, group)?
            }
            Action::Wait(counts) => {
                self.wait(counts);
                group.land_in_lds(self.vector_memory().retired())?;
            }
            Action::Branch { when, to } => {
                if when.as_ref().map_or(Ok(true), |condition| self.holds(condition))? {
                    next = *to;
                }
            }
            Action::Jump { link, to } => {
                let image = context.dispatch.image;
                if let Some(to) = to {
                    next = require(self.read_uniform(to), Sink::Branch, None)?.wrapping_sub(image);
                }
                self.write_scalar(*link, 64, Value::new(image + after))?;
            }
            Action::State(change) => {
                let image = context.dispatch.image;
                next = State { scalars: &mut self.scalars, mode: &mut self.mode, image }
                    .change(change, after)?;
            }
            Action::Barrier { signal, waits } => {
                progress = barrier(*signal, *waits, &self.queues, &mut self.scalars, group)?
            }
            Action::Clock { to, width } => self.write_scalar(*to, *width, clock(&context.memory, group)?)?,
            Action::End => {
                group.land_in_lds(u64::MAX)?;
                progress = Progress::Ended;
            }
            Action::Stop(cause) => return Err(cause.clone().into()),
        }
        Ok((next, progress))
    }

    #[inline(never)]
    fn both(
        &mut self,
        [first, second]: &[Action; 2],
        functions: &[Resolved],
        mut next: u64,
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<u64, Stop> {
        let (of_first, of_second) = functions.split_at(super::decoded::operations(first).len());
        for (action, functions) in [(first, of_first), (second, of_second)] {
            next = self.act(action, functions, next, context, group)?.0;
        }
        Ok(next)
    }

    /// One defined bit that is set shows that a register is not zero, whatever its other bits are.
    #[inline(always)]
    fn holds(&self, condition: &Condition) -> Result<bool, Stop> {
        let value = self.read(&condition.register, 0);
        let zero = value.bits & !value.undefined == 0;
        if zero {
            require(value, Sink::Branch, None)?;
        }
        Ok(zero == condition.zero)
    }
}

impl Registers for Wave {
    #[inline]
    fn size(&self) -> WaveSize {
        self.size
    }

    fn exec(&self) -> LaneMask {
        Wave::exec(self)
    }

    fn mode(&self) -> Mode {
        self.mode
    }

    #[inline]
    fn read(&self, source: &Source, lane: usize) -> Value {
        Wave::read(self, source, lane)
    }

    #[inline]
    fn write(&mut self, to: Destination, lane: usize, value: Value) {
        Wave::write(self, to, lane, value)
    }

    fn write_scalar(&mut self, to: Option<usize>, width: u32, value: Value) -> Result<(), Stop> {
        Wave::write_scalar(self, to, width, value)
    }
}
