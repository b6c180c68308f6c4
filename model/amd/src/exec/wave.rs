//! The state of one wave, and what each step does to it.

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::memory::{Bytes, Memory};
use wavecheck_core::registers::{File, Load, Queue, RegisterBytes, ScalarFile, VectorRegister};
use wavecheck_core::value::Value;

use super::compute::{FloatMode, Workspace};
use super::step::{Action, Condition, Destination, EXEC, M0, Place, SCALARS, SCC, Scalar, Source, Step, VCC};
use super::stop::{Cause, Sink, Stop};

/// What the waves of a workgroup have in common.
pub(super) struct Surroundings<'a> {
    pub(super) memory: &'a mut Memory,
    pub(super) shared: Bytes,
    /// Where the code object lies in `memory`.
    pub(super) image: u64,
    workspace: Workspace,
    /// How many instructions all waves of the launch have run.
    pub(super) steps: u64,
    pub(super) step_limit: u64,
}

impl Surroundings<'_> {
    pub(super) fn new(memory: &mut Memory, image: u64, step_limit: u64) -> Surroundings<'_> {
        Surroundings {
            memory,
            shared: Bytes::default(),
            image,
            workspace: Workspace::default(),
            steps: 0,
            step_limit,
        }
    }
}

/// The queues in which a wave's memory operations wait.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pipe {
    VectorMemory,
    Shared,
    /// These loads return in any order, so only a wait for all of them proves anything.
    ScalarMemory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Running,
    AtBarrier,
    Ended,
}

pub(super) struct Wave {
    pub(super) size: WaveSize,
    /// Its number in the launch.
    pub(super) number: u32,
    pub(super) pc: u64,
    pub(super) scalars: ScalarFile,
    pub(super) vectors: Vec<VectorRegister>,
    /// One for each lane.
    pub(super) scratch: Vec<Bytes>,
    pub(super) mode: FloatMode,
    queues: [Queue; 3],
}

/// The bits of `value`, which is on its way to `sink`.
#[inline]
pub(super) fn require(value: Value, sink: Sink, lane: Option<usize>) -> Result<u64, Stop> {
    value.defined().ok_or_else(|| Cause::Undefined(sink).in_lane(lane))
}

impl Wave {
    /// A wave in which exec holds `lanes`, and every other register is undefined.
    pub(super) fn new(size: WaveSize, lanes: LaneMask, vgprs: usize, mode: FloatMode) -> Wave {
        let mut scalars = ScalarFile::new(SCALARS);
        scalars.set(EXEC, 64, Value::new(lanes.0));
        let vectors = vec![VectorRegister::default(); vgprs];
        Wave {
            size,
            number: 0,
            pc: 0,
            scalars,
            vectors,
            scratch: Vec::new(),
            mode,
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
        let held = match source.place {
            Place::Constant(bits) => Value::new(bits),
            Place::Scalar(register) => self.scalars.get(register, source.width.max(32)),
            Place::Vector(register) if source.width <= 32 => self.vectors[register].get(lane),
            Place::Vector(register) => {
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
        let merged =
            if to.width < 32 { register.get(lane).with_field(to.start, to.width, value) } else { value };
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
            let lanes = if matches!(step.action, Action::Cross(_)) { self.size.all() } else { self.exec() };
            step.touches.iter().try_for_each(|bytes| self.check_arrived(bytes, lanes, None))?;
        }
        let (mut next, mut progress) = (step.next, Progress::Running);
        match &step.action {
            Action::Nothing => {}
            Action::Scalar(scalar) => self.scalar(scalar)?,
            Action::SaveExec { save, then } => {
                let width = then.meaning.result.width;
                let old = self.scalars.get(EXEC, width);
                self.scalar(then)?;
                self.write_scalar(*save, width, old)?;
            }
            Action::Vector(compute) => self.compute(std::array::from_ref(compute), &mut around.workspace)?,
            Action::Pair(pair) => self.compute(pair, &mut around.workspace)?,
            Action::Cross(cross) => self.cross(cross)?,
            Action::Indexed { from, to, index_from, index_to } => {
                self.indexed_move(*from, *to, *index_from, *index_to)?;
            }
            Action::Access(access) => self.access(access, around)?,
            Action::ScalarLoad { address, into, words } => {
                self.scalar_load(address, *into, *words, around)?
            }
            Action::Wait { vector_memory, shared_and_scalar } => {
                self.wait(*vector_memory, *shared_and_scalar)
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
                self.write_scalar(*link, 64, Value::new(around.image + step.next))?;
            }
            Action::SetMode { start, width, bits } => self.mode.set(*start, *width, *bits),
            Action::Barrier => progress = Progress::AtBarrier,
            Action::End => progress = Progress::Ended,
            Action::Stop(cause) => return Err(cause.clone().into()),
        }
        self.pc = next;
        Ok(progress)
    }

    #[inline]
    fn scalar(&mut self, Scalar { meaning, sources: [a, b, c], result }: &Scalar) -> Result<(), Stop> {
        let scc = if meaning.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let [value, scc] =
            meaning.apply([self.read_uniform(a), self.read_uniform(b), self.read_uniform(c), scc]);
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

    fn indexed_move(
        &mut self,
        mut from: Source,
        to: usize,
        index_from: bool,
        index_to: bool,
    ) -> Result<(), Stop> {
        let (exec, index) = (self.exec(), self.scalars.get(M0, 32));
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
        if let Place::Vector(register) = &mut from.place {
            *register = indexed(*register, index_from)?;
        }
        let to = Destination::whole(indexed(to, index_to)?);
        exec.iter().for_each(|lane| self.write(to, lane, self.read(&from, lane)));
        Ok(())
    }

    fn wait(&mut self, vector_memory: Option<u64>, shared_and_scalar: Option<u64>) {
        let all_scalar = shared_and_scalar.filter(|&count| count == 0);
        for (queue, count) in self.queues.iter_mut().zip([vector_memory, shared_and_scalar, all_scalar]) {
            count.into_iter().for_each(|count| queue.wait(count));
        }
    }

    /// Puts an operation in a queue. If it loads, no load that could return after it may be in flight
    /// into the same registers.
    pub(super) fn issue(
        &mut self,
        pipe: Pipe,
        into: Option<RegisterBytes>,
        lanes: LaneMask,
    ) -> Result<(), Stop> {
        if let Some(into) = &into {
            self.check_arrived(into, lanes, Some(pipe).filter(|&pipe| pipe != Pipe::ScalarMemory))?;
        }
        self.queues[pipe as usize].issue(into.map(|into| Load { into, lanes, origin: self.pc }));
        Ok(())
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
            File::Vector => (format!("v{register}"), (load.lanes & lanes).lowest()),
            File::Scalar if register & !1 == VCC => ("vcc".to_owned(), None),
            File::Scalar => (format!("s{register}"), None),
        };
        Err(Cause::InFlight { register, load: load.origin }.in_lane(lane))
    }
}
