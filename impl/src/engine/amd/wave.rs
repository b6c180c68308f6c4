//! The state of one wave, and what each step does to it.

use std::ops::Range;

use wavecheck_amd::exec::common::Registers;
use wavecheck_amd::exec::step::{
    Action, Compute, Condition, Destination, EXEC, Issue, M0, Pipe, Rest, SCC, Scalar, Source, Storage, VCC,
};
use wavecheck_amd::exec::{Dispatch, WaveStart};
use wavecheck_amd::function::{FloatMode, Logic};
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::launch::{Cause, Progress, Sink, Stop, Workgroup};
use wavecheck_core::memory::Bytes;
use wavecheck_core::registers::{File, Load, Queue, RegisterBytes, ScalarFile};
use wavecheck_core::value::Value;

use super::compute::Workspace;
use super::decoded::Ready;
use super::lanewise::Resolved;
use super::registers::VectorRegister;
use crate::engine::{Memory, Monitor};

/// What all waves on one thread have in common.
pub(super) struct Context<'a> {
    pub(super) dispatch: &'a Dispatch<'a>,
    pub(super) memory: &'a Memory,
    pub(super) monitor: Option<&'a Monitor>,
    /// The addresses in the code object that follow its constants. Only a launch with a monitor has any.
    pub(super) past_constants: Range<u64>,
    pub(super) workspace: Workspace,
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
    pub(super) mode: FloatMode,
    /// How many neighbouring lanes the crossbar of LDS joins.
    pub(super) permute_lanes: usize,
    index_mode: u8,
    queues: [Queue; Pipe::COUNT],
    /// Whether any queue has a load.
    has_loads: bool,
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
            index_mode: 0,
            queues: Default::default(),
            has_loads: false,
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
    #[inline]
    pub(super) fn read_uniform(&self, source: &Source) -> Value {
        match source.storage {
            Storage::Constant(bits) if source.is_plain() => Value::new(bits).field(0, source.width),
            _ if source.width == 0 => Value::default(),
            _ => self.read(source, 0),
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
        }
    }

    /// Writes a scalar register, if there is one. Exec steers every lane, so it takes no undefined bit.
    #[inline]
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
    #[inline]
    pub(super) fn step(
        &mut self,
        Ready { step, functions }: &Ready,
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<Progress, Stop> {
        if self.has_loads {
            let is_across = matches!(step.action, Action::Cross(_) | Action::Matrix(_));
            let lanes = if is_across { self.size.all() } else { self.exec() };
            step.touches.iter().try_for_each(|bytes| self.check_arrived(bytes, lanes, None, context))?;
        }
        let (next, progress) = self.act(&step.action, functions, step.next, context, group)?;
        if let Some(issue) = &step.issue {
            self.issue(issue, context)?;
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
            Action::Nothing => {}
            Action::Scalar(scalar) => self.scalar(scalar, &functions[0], monitor)?,
            Action::SaveExec { save, then } => {
                let old = self.scalars.get(EXEC, then.meaning.result.width);
                self.scalar(then, &functions[0], monitor)?;
                self.write_scalar(*save, then.meaning.result.width, old)?;
            }
            Action::Vector(compute) if self.index_mode != 0 => self.in_index_mode(compute, context)?,
            Action::Vector(compute) => {
                self.compute(std::array::from_ref(compute), functions, &mut context.workspace, monitor)?
            }
            Action::Pair(pair) => self.compute(pair, functions, &mut context.workspace, monitor)?,
            Action::Cross(cross) => self.cross(cross)?,
            Action::Matrix(matrix) => self.multiply(matrix, monitor),
            Action::Both(both) => self.both(both, functions, context, group)?,
            Action::SetIndexMode(mode) => self.index_mode = *mode,
            Action::IndexedScalar { from, to, index_to } => {
                self.indexed_scalar_move(*from, *to, *index_to, context)?
            }
            Action::Indexed { from, to, index_from, index_to } => {
                self.indexed_move(*from, *to, self.scalars.get(M0, 32), [*index_from, *index_to], context)?;
            }
            Action::Access(access) => self.access(access, functions, context, group)?,
            Action::ScalarLoad { address, into, words, narrow } => {
                self.scalar_load(address, *into..*into + *words, *narrow, context, group)?
            }
            Action::Wait(counts) => {
                for (queue, count) in self.queues.iter_mut().zip(counts) {
                    count.iter().for_each(|&count| queue.wait(count));
                }
                self.has_loads = self.queues.iter().any(Queue::has_loads);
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
            Action::SetMode { start, width, bits } => {
                let bits = require(self.read_uniform(bits).field(0, *width), Sink::Branch, None)?;
                self.mode = self.mode.with_field(*start, *width, bits);
            }
            Action::GetMode { start, width, to } => {
                self.write_scalar(*to, 32, Value::new(self.mode.0).field(*start, *width))?
            }
            Action::Barrier => progress = Progress::AtBarrier,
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
        context: &mut Context,
        group: &mut Workgroup,
    ) -> Result<(), Stop> {
        let (of_first, of_second) = functions.split_at(super::decoded::operations(first).len());
        for (action, functions) in [(first, of_first), (second, of_second)] {
            self.act(action, functions, self.pc, context, group)?;
        }
        Ok(())
    }

    #[inline]
    fn scalar(
        &mut self,
        Scalar { meaning, sources: [a, b, c], result }: &Scalar,
        function: &Resolved,
        monitor: Option<&Monitor>,
    ) -> Result<(), Stop> {
        let scc = if meaning.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let mut inputs = [self.read_uniform(a), self.read_uniform(b), self.read_uniform(c), scc];
        let is_float = meaning.result.float || meaning.sources[0].float;
        if is_float {
            self.mode.check(meaning, false)?;
            inputs
                .iter_mut()
                .zip(meaning.sources)
                .for_each(|(it, kind)| it.bits = self.mode.input(kind, it.bits));
        }
        let [mut value, scc] = function.apply(meaning, inputs);
        if is_float {
            value.bits = self.mode.output(meaning.result, value.bits);
        }
        if let Some(monitor) = monitor {
            value.bits =
                function.latitude.monitored(meaning, monitor, [0, 1, 2].map(|n| inputs[n].bits), value.bits);
        }
        if meaning.writes_flag {
            self.scalars.set(SCC, 1, scc);
        }
        self.write_scalar(*result, meaning.result.width, value)
    }

    /// One defined bit that is set shows that a register is not zero, whatever its other bits are.
    fn holds(&self, condition: &Condition) -> Result<bool, Stop> {
        let value = self.read_uniform(&condition.register);
        let zero = value.bits & !value.undefined == 0;
        if zero {
            require(value, Sink::Branch, None)?;
        }
        Ok(zero == condition.zero)
    }

    #[cold]
    fn in_index_mode(&mut self, compute: &Compute, context: &Context) -> Result<(), Stop> {
        let is_move = compute.meaning.function.logic() == Some(Logic::Move) && compute.shuffle.is_none();
        let to = compute.result.filter(|to| is_move && to.width == 32);
        let to = to.ok_or_else(|| Cause::Unsupported("indexing of anything but a move".into()))?;
        let indexed = [1, 8].map(|bit| self.index_mode & bit != 0);
        self.indexed_move(compute.sources[0], to.register, self.scalars.get(M0, 8), indexed, context)
    }

    fn indexed_scalar_move(
        &mut self,
        mut from: Source,
        mut to: usize,
        index_to: bool,
        context: &Context,
    ) -> Result<(), Stop> {
        let index = require(self.scalars.get(M0, 32), Sink::Address, None)? as u32;
        let register = match &mut from.storage {
            Storage::Scalar(register) if !index_to => register,
            _ => &mut to,
        };
        *register = index.wrapping_add(*register as u32) as usize;
        if *register + from.width as usize / 32 > VCC {
            return Err(Cause::NoSuchRegister { register: format!("s{register}"), given: VCC }.into());
        }
        let bytes = RegisterBytes {
            file: File::Scalar,
            bytes: 4 * *register..4 * *register + from.width as usize / 8,
        };
        self.check_arrived(&bytes, self.size.all(), None, context)?;
        self.write_scalar(Some(to), from.width, self.read_uniform(&from))
    }

    fn indexed_move(
        &mut self,
        mut from: Source,
        to: usize,
        index: Value,
        [index_from, index_to]: [bool; 2],
        context: &Context,
    ) -> Result<(), Stop> {
        let exec = self.exec();
        if exec.is_empty() {
            return Ok(());
        }
        let index = require(index, Sink::Address, None)? as u32;
        let indexed = |register: usize, add: bool| {
            let register = if add { index.wrapping_add(register as u32) as usize } else { register };
            if register >= self.vectors.len() {
                return Err(Cause::NoSuchRegister {
                    register: format!("v{register}"),
                    given: self.vectors.len(),
                }
                .into());
            }
            let bytes = RegisterBytes { file: File::Vector, bytes: 4 * register..4 * register + 4 };
            self.check_arrived(&bytes, exec, None, context).map(|()| register)
        };
        if let Storage::Vector(register) = &mut from.storage {
            *register = indexed(*register, index_from)?;
        }
        let to = Destination::whole(indexed(to, index_to)?);
        exec.iter().for_each(|lane| self.write(to, lane, self.read(&from, lane)));
        Ok(())
    }

    /// Puts an operation in its queues.
    fn issue(&mut self, issue: &Issue, context: &Context) -> Result<(), Stop> {
        self.has_loads |= issue.into.is_some();
        let lanes = if issue.pipes[0] == Pipe::ScalarMemory { self.size.all() } else { self.exec() };
        issue.into.iter().try_for_each(|into| self.check_arrived(into, lanes, issue.follows, context))?;
        for &pipe in &issue.pipes {
            let lanes = match (issue.pipes.len(), pipe.is_lds()) {
                (1, _) => lanes,
                (_, true) => context.lds_lanes,
                (_, false) => lanes - context.lds_lanes,
            };
            self.queues[pipe as usize].issue(issue.into.clone().map(|into| Load {
                into,
                lanes,
                origin: self.pc,
            }));
        }
        Ok(())
    }

    fn check_arrived(
        &self,
        bytes: &RegisterBytes,
        lanes: LaneMask,
        except: Option<Pipe>,
        context: &Context,
    ) -> Result<(), Stop> {
        let lanes = if bytes.file == File::Scalar { self.size.all() } else { lanes };
        let mut queues =
            self.queues.iter().enumerate().filter(|(n, _)| Some(*n) != except.map(|p| p as usize));
        let Some((load, register)) = queues.find_map(|(_, queue)| queue.conflict(bytes, lanes)) else {
            return Ok(());
        };
        let lane = (load.lanes & lanes).lowest().filter(|_| bytes.file == File::Vector);
        let register = context.dispatch.register_name(bytes.file, register);
        Err(Cause::InFlight { register, load: load.origin }.in_lane(lane))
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
