//! The state of one wave: its registers, and the loads that are outstanding.

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::memory::Bytes;
use wavecheck_core::registers::{File, Load, Queue, RegisterBytes, ScalarFile};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Sink, Stop};

use super::Instruction;
use crate::exec::common::Registers;
use crate::exec::step::{Destination, EXEC, Issue, Pipe, Rest, Source, Storage};
use crate::exec::{Dispatch, WaveStart};
use crate::function::Mode;

pub struct Wave {
    pub(super) size: WaveSize,
    pub pc: u64,
    pub scalars: ScalarFile,
    /// The VGPRs and then the AGPRs, each with a value for each lane.
    pub vectors: Vec<[Value; 64]>,
    /// One for each lane.
    pub scratch: Vec<Bytes>,
    pub mode: Mode,
    pub(super) queues: [Queue; Pipe::COUNT],
}

/// The bits of `value`, which is on its way to `sink`.
pub(super) fn require(value: Value, sink: Sink, lane: Option<usize>) -> Result<u64, Stop> {
    value.defined().ok_or_else(|| Cause::Undefined(sink).in_lane(lane))
}

impl Wave {
    pub(super) fn new(dispatch: &Dispatch, start: &WaveStart) -> Wave {
        let mut vectors = vec![[Value::UNDEFINED.field(0, 32); 64]; dispatch.agprs.end];
        dispatch.item_ids(start, |register, lane, id| vectors[register][lane] = id);
        Wave {
            size: dispatch.wave,
            pc: dispatch.entry,
            scalars: dispatch.scalars(start),
            vectors,
            scratch: vec![Bytes::undefined(dispatch.scratch_bytes); dispatch.wave.lanes()],
            mode: dispatch.mode,
            queues: Default::default(),
        }
    }

    /// Always defined: [`Wave::write_scalar`] sees to that.
    pub(super) fn exec(&self) -> LaneMask {
        LaneMask(self.scalars.get(EXEC, 64).bits) & self.size.all()
    }

    /// Scalars and constants are the same in every lane.
    pub(super) fn read(&self, source: &Source, lane: usize) -> Value {
        let dword = |n: usize| match source.storage {
            Storage::Constant(bits) => Value::new(bits).field(32 * n as u32, 32),
            Storage::Scalar(register) => self.scalars.get(register + n, 32),
            Storage::Vector(register) => self.vectors[register + n][lane],
        };
        source.select(if source.width > 32 { dword(0).with_field(32, 32, dword(1)) } else { dword(0) })
    }

    pub(super) fn write(&mut self, to: Destination, lane: usize, value: Value) {
        let (start, width) = (to.start, to.width.min(32));
        let register = &mut self.vectors[to.register][lane];
        *register = match to.rest {
            Rest::Kept => register.with_field(start, width, value),
            Rest::Zero => Value::new(0).with_field(start, width, value),
            Rest::Sign => Value::new(0).with_field(start, 32 - start, value.sign_extend(width)),
        }
        .field(0, 32);
        if let beyond @ 1.. = (start + to.width).saturating_sub(32) {
            let next = &mut self.vectors[to.register + 1][lane];
            *next = next.with_field(0, beyond, value.field(32 - start, beyond));
        }
    }

    /// Writes a scalar register, if there is one. Exec steers every lane, so it takes no undefined bit.
    pub(super) fn write_scalar(&mut self, to: Option<usize>, width: u32, value: Value) -> Result<(), Stop> {
        if let Some(register) = to {
            self.scalars.set(register, width, value);
        }
        match (LaneMask(self.scalars.get(EXEC, 64).undefined) & self.size.all()).lowest() {
            None => Ok(()),
            lane => Err(Cause::Undefined(Sink::Branch).in_lane(lane)),
        }
    }

    pub(super) fn vector_memory(&self) -> &Queue {
        &self.queues[Pipe::VectorMemory as usize]
    }

    pub(super) fn wait(&mut self, counts: &[Option<u64>; Pipe::COUNT]) {
        for (queue, count) in self.queues.iter_mut().zip(counts) {
            queue.wait(count.unwrap_or(u64::MAX));
        }
    }
}

impl Registers for Wave {
    fn size(&self) -> WaveSize {
        self.size
    }

    fn exec(&self) -> LaneMask {
        Wave::exec(self)
    }

    fn mode(&self) -> Mode {
        self.mode
    }

    fn read(&self, source: &Source, lane: usize) -> Value {
        Wave::read(self, source, lane)
    }

    fn write(&mut self, to: Destination, lane: usize, value: Value) {
        Wave::write(self, to, lane, value)
    }

    fn write_scalar(&mut self, to: Option<usize>, width: u32, value: Value) -> Result<(), Stop> {
        Wave::write_scalar(self, to, width, value)
    }
}

impl Instruction<'_> {
    /// Takes a place in each of its queues.
    pub(super) fn issue(&mut self, Issue { pipes, into, follows, capacities }: &Issue) -> Result<(), Stop> {
        let exec = self.wave.exec();
        if let Some(into) = into {
            self.check_arrived(into, exec, *follows)?;
        }
        for &pipe in pipes {
            let lanes = match pipe {
                Pipe::ScalarMemory => self.wave.size.all(),
                _ if pipes.len() == 1 => exec,
                _ if pipe.is_lds() => self.lds_lanes,
                _ => exec - self.lds_lanes,
            };
            let load = into.clone().map(|into| Load { into, lanes, origin: self.wave.pc });
            self.wave.queues[pipe as usize].issue(load);
            self.wave.queues[pipe as usize].wait(capacities[pipe as usize]);
        }
        Ok(())
    }

    /// Fails if a load into these bytes is outstanding in one of `lanes`, in any pipe but `except`.
    pub(super) fn check_arrived(
        &self,
        bytes: &RegisterBytes,
        lanes: LaneMask,
        except: Option<Pipe>,
    ) -> Result<(), Stop> {
        let is_vector = bytes.file == File::Vector;
        let lanes = if is_vector { lanes } else { self.wave.size.all() };
        for (pipe, queue) in self.wave.queues.iter().enumerate() {
            if except.is_none_or(|own| !own.arrives_after(pipe))
                && let Some((load, register)) = queue.conflict(bytes, lanes)
            {
                let register = self.dispatch.register_name(bytes.file, register);
                let lane = (load.lanes & lanes).lowest().filter(|_| is_vector);
                return Err(Cause::InFlight { register, load: load.origin }.in_lane(lane));
            }
        }
        Ok(())
    }
}
