//! The state of one wave, and what each step does to it.

use std::ops::Range;
use std::sync::Arc;

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::launch::{Cause, Monitor, Order, Progress, Races, Sink, Stop};
use wavecheck_core::memory::{Bytes, Memory};
use wavecheck_core::registers::{File, Load, Queue, RegisterBytes, ScalarFile, VectorRegister};
use wavecheck_core::value::Value;

use super::compute::Workspace;
use super::step::{
    Action, Compute, Condition, Destination, EXEC, Issue, M0, Pipe, Rest, SCALARS, SCC, Scalar, Source, Step,
    Storage, VCC,
};
use crate::function::{FloatMode, Logic};

/// What the waves of a workgroup have in common.
pub(super) struct Surroundings<'a> {
    pub(super) memory: &'a Memory,
    pub(super) shared: Bytes,
    pub(super) races: Races,
    /// Where the code object lies in `memory`.
    pub(super) image: u64,
    /// The addresses in it that follow its constants. Only a launch with a monitor has any.
    pub(super) past_constants: Range<u64>,
    workspace: Workspace,
    /// The lanes of the latest access that went to LDS.
    pub(super) lds_lanes: LaneMask,
    /// How many instructions all waves of the launch have run.
    pub(super) steps: u64,
    pub(super) step_limit: u64,
}

impl Surroundings<'_> {
    pub(super) fn new(memory: &Memory, image: u64, step_limit: u64) -> Surroundings<'_> {
        Surroundings {
            memory,
            shared: Bytes::default(),
            races: Races::default(),
            image,
            past_constants: 0..0,
            workspace: Workspace::default(),
            lds_lanes: LaneMask::NONE,
            steps: 0,
            step_limit,
        }
    }
}

impl AsMut<Races> for Surroundings<'_> {
    fn as_mut(&mut self) -> &mut Races {
        &mut self.races
    }
}

#[derive(Clone)]
pub(super) struct Wave {
    pub(super) size: WaveSize,
    /// Its workgroup's number in the launch.
    pub(super) group: u32,
    pub(super) order: Order,
    pub(super) monitor: Option<Arc<Monitor>>,
    pub(super) pc: u64,
    pub(super) scalars: ScalarFile,
    pub(super) vectors: Vec<VectorRegister>,
    /// The place of `a0` among those.
    first_agpr: usize,
    /// One for each lane.
    pub(super) scratch: Vec<Bytes>,
    pub(super) mode: FloatMode,
    /// How many neighbouring lanes the crossbar of shared memory joins.
    pub(super) permute_lanes: usize,
    index_mode: u8,
    queues: [Queue; Pipe::COUNT],
}

/// The bits of `value`, which is on its way to `sink`.
#[inline]
pub(super) fn require(value: Value, sink: Sink, lane: Option<usize>) -> Result<u64, Stop> {
    value.defined().ok_or_else(|| Cause::Undefined(sink).in_lane(lane))
}

impl Wave {
    /// A wave in which exec holds `lanes`, and every other register is undefined. `agprs` follow its VGPRs.
    pub(super) fn new(size: WaveSize, lanes: LaneMask, agprs: Range<usize>, mode: FloatMode) -> Wave {
        let mut scalars = ScalarFile::new(SCALARS);
        scalars.set(EXEC, 64, Value::new(lanes.0));
        let vectors = vec![VectorRegister::default(); agprs.end];
        Wave {
            size,
            group: 0,
            order: Order::Ascending,
            monitor: None,
            pc: 0,
            scalars,
            vectors,
            first_agpr: agprs.start,
            scratch: Vec::new(),
            mode,
            permute_lanes: size.lanes(),
            index_mode: 0,
            queues: Default::default(),
        }
    }

    /// Always defined: [`Wave::write_scalar`] sees to that.
    #[inline]
    pub(super) fn exec(&self) -> LaneMask {
        LaneMask(self.scalars.get(EXEC, 64).bits) & self.size.all()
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
        self.read(source, 0)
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
    pub(super) fn step(&mut self, step: &Step, around: &mut Surroundings<'_>) -> Result<Progress, Stop> {
        if self.queues.iter().any(Queue::has_loads) {
            let lanes = if matches!(step.action, Action::Cross(_) | Action::Matrix(_)) {
                self.size.all()
            } else {
                self.exec()
            };
            step.touches.iter().try_for_each(|bytes| self.check_arrived(bytes, lanes, None))?;
        }
        let Some(issue) = &step.issue else { return self.act(&step.action, step.next, around) };
        self.act(&step.action, self.pc, around)?;
        self.issue(issue, around.lds_lanes)?;
        self.pc = step.next;
        Ok(Progress::Running)
    }

    #[inline(always)]
    fn act(&mut self, action: &Action, after: u64, around: &mut Surroundings<'_>) -> Result<Progress, Stop> {
        let (mut next, mut progress) = (after, Progress::Running);
        match action {
            Action::Nothing => {}
            Action::Scalar(scalar) => self.scalar(scalar)?,
            Action::SaveExec { save, then } => {
                let width = then.meaning.result.width;
                let old = self.scalars.get(EXEC, width);
                self.scalar(then)?;
                self.write_scalar(*save, width, old)?;
            }
            Action::Vector(compute) if self.index_mode != 0 => self.in_index_mode(compute)?,
            Action::Vector(compute) => self.compute(std::array::from_ref(compute), &mut around.workspace)?,
            Action::Pair(pair) => self.compute(pair, &mut around.workspace)?,
            Action::Cross(cross) => self.cross(cross)?,
            Action::Matrix(matrix) => self.multiply(matrix),
            Action::Both(both) => self.both(both, around)?,
            Action::SetIndexMode(mode) => self.index_mode = *mode,
            Action::IndexedScalar { from, to, index_to } => {
                self.indexed_scalar_move(*from, *to, *index_to)?
            }
            Action::Indexed { from, to, index_from, index_to } => {
                self.indexed_move(*from, *to, self.scalars.get(M0, 32), [*index_from, *index_to])?;
            }
            Action::Access(access) => self.access(access, around)?,
            Action::ScalarLoad { address, into, words, narrow } => {
                self.scalar_load(address, *into, *words, *narrow, around)?
            }
            Action::Wait(counts) => {
                for (queue, count) in self.queues.iter_mut().zip(counts) {
                    count.iter().for_each(|&count| queue.wait(count));
                }
            }
            Action::Branch { when, to } => {
                if when.as_ref().map_or(Ok(true), |condition| self.holds(condition))? {
                    next = *to;
                }
            }
            Action::Jump { link, to } => {
                if let Some(to) = to {
                    next = require(self.read_uniform(to), Sink::Branch, None)?.wrapping_sub(around.image);
                }
                self.write_scalar(*link, 64, Value::new(around.image + after))?;
            }
            Action::SetMode { start, width, bits } => self.mode.set(
                *start,
                *width,
                require(self.read_uniform(bits).field(0, *width), Sink::Branch, None)?,
            ),
            Action::GetMode { start, width, to } => {
                self.write_scalar(*to, 32, Value::new(self.mode.0).field(*start, *width))?
            }
            Action::Barrier => progress = Progress::AtBarrier,
            Action::End => progress = Progress::Ended,
            Action::Stop(cause) => return Err(cause.clone().into()),
        }
        self.pc = next;
        Ok(progress)
    }

    #[inline(never)]
    fn both(&mut self, both: &[Action; 2], around: &mut Surroundings<'_>) -> Result<(), Stop> {
        both.iter().try_for_each(|action| self.act(action, self.pc, around).map(drop))
    }

    #[inline]
    fn scalar(&mut self, Scalar { meaning, sources: [a, b, c], result }: &Scalar) -> Result<(), Stop> {
        let scc = if meaning.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let inputs = [self.read_uniform(a), self.read_uniform(b), self.read_uniform(c), scc];
        let is_float = meaning.result.float || meaning.sources[0].float;
        let [mut value, scc] =
            if is_float { self.mode.apply(meaning, inputs)? } else { meaning.apply(inputs) };
        if let Some(monitor) = &self.monitor {
            value.bits = meaning.monitored(true, monitor, [0, 1, 2].map(|n| inputs[n].bits), value.bits);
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
    fn in_index_mode(&mut self, compute: &Compute) -> Result<(), Stop> {
        let is_move = compute.meaning.function.logic() == Some(Logic::Move) && compute.shuffle.is_none();
        let to = compute.result.filter(|to| is_move && to.width == 32);
        let to = to.ok_or_else(|| Cause::Unsupported("indexing of anything but a move".into()))?;
        let indexed = [1, 8].map(|bit| self.index_mode & bit != 0);
        self.indexed_move(compute.sources[0], to.register, self.scalars.get(M0, 8), indexed)
    }

    fn indexed_scalar_move(&mut self, mut from: Source, mut to: usize, index_to: bool) -> Result<(), Stop> {
        let index = require(self.scalars.get(M0, 32), Sink::Address, None)? as u32;
        let register = match &mut from.storage {
            Storage::Scalar(register) if !index_to => register,
            _ => &mut to,
        };
        *register = index.wrapping_add(*register as u32) as usize;
        if *register + from.width as usize / 32 > VCC {
            return Err(Cause::NoSuchRegister { register: format!("s{register}"), given: VCC }.into());
        }
        from.bytes().iter().try_for_each(|bytes| self.check_arrived(bytes, self.size.all(), None))?;
        self.write_scalar(Some(to), from.width, self.read_uniform(&from))
    }

    fn indexed_move(
        &mut self,
        mut from: Source,
        to: usize,
        index: Value,
        [index_from, index_to]: [bool; 2],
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
            self.check_arrived(&bytes, exec, None).map(|()| register)
        };
        if let Storage::Vector(register) = &mut from.storage {
            *register = indexed(*register, index_from)?;
        }
        let to = Destination::whole(indexed(to, index_to)?);
        exec.iter().for_each(|lane| self.write(to, lane, self.read(&from, lane)));
        Ok(())
    }

    /// Puts an operation in its queues. `lds_lanes` are those of a flat access that went to LDS.
    fn issue(&mut self, issue: &Issue, lds_lanes: LaneMask) -> Result<(), Stop> {
        let lanes = if issue.pipes[0] == Pipe::ScalarMemory { self.size.all() } else { self.exec() };
        issue.into.iter().try_for_each(|into| self.check_arrived(into, lanes, issue.follows))?;
        for &pipe in &issue.pipes {
            let lanes = match (issue.pipes.len(), pipe.is_lds()) {
                (1, _) => lanes,
                (_, true) => lds_lanes,
                (_, false) => lanes - lds_lanes,
            };
            self.queues[pipe as usize].issue(issue.into.clone().map(|into| Load {
                into,
                lanes,
                origin: self.pc,
            }));
        }
        Ok(())
    }

    pub(super) fn vector_name(&self, register: usize) -> String {
        register.checked_sub(self.first_agpr).map_or_else(|| format!("v{register}"), |it| format!("a{it}"))
    }

    fn check_arrived(
        &self,
        bytes: &RegisterBytes,
        lanes: LaneMask,
        except: Option<Pipe>,
    ) -> Result<(), Stop> {
        let lanes = if bytes.file == File::Scalar { self.size.all() } else { lanes };
        let mut queues =
            self.queues.iter().enumerate().filter(|(n, _)| Some(*n) != except.map(|p| p as usize));
        let Some((load, register)) = queues.find_map(|(_, queue)| queue.conflict(bytes, lanes)) else {
            return Ok(());
        };
        let (register, lane) = match bytes.file {
            File::Vector => (self.vector_name(register), (load.lanes & lanes).lowest()),
            File::Scalar if register & !1 == VCC => ("vcc".to_owned(), None),
            File::Scalar => (format!("s{register}"), None),
        };
        Err(Cause::InFlight { register, load: load.origin }.in_lane(lane))
    }
}
