//! Intel's engine. It decodes each instruction once and runs the usual ones on numbers from a [`Plan`].
//! Messages, matrices, branches and the scoreboard are the reference's.

mod decoded;
mod monitored;
mod plan;

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Executor, Progress, Register, Stop, Workgroup};
use wavecheck_xe::exec::{Dispatch, Surroundings, Thread};
use wavecheck_xe::isa::Form;
use wavecheck_xe::object::{Argument, Kernel};
use wavecheck_xe::target::Target;

pub(super) use self::decoded::Decoded;
use self::decoded::Step;
use self::plan::Plan;
use super::{Assumptions, DynamicShared, Monitor, Parameter, Port, Signature};

pub(super) fn signature(target: Target, kernel: &Kernel) -> Signature<'_> {
    let parameters = kernel.arguments.iter().map(|argument| match argument {
        Argument::Buffer => Parameter::Buffer,
        Argument::Shared { .. } => Parameter::Shared,
        Argument::Value { bytes, type_name } => Parameter::Value { bytes: *bytes, type_name },
    });
    Signature {
        name: &kernel.name,
        wave: kernel.simd,
        max_group: kernel.max_group(),
        required_group: kernel.required_group,
        parameters: parameters.collect(),
        pointees: vec![""; kernel.arguments.len()],
        dimensions: 3,
        spare_shared: target.slm_bytes().saturating_sub(kernel.shared_bytes),
        dynamic_shared: DynamicShared::Never,
        assumptions: Assumptions::default(),
    }
}

pub(super) struct Engine<'a> {
    dispatch: &'a Dispatch<'a>,
    decoded: &'a mut Decoded,
    port: Port<'a>,
    monitor: Option<&'a Monitor>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        dispatch: &'a Dispatch,
        decoded: &'a mut Decoded,
        port: Port<'a>,
        monitor: Option<&'a Monitor>,
    ) -> Engine<'a> {
        Engine { dispatch, decoded, port, monitor }
    }

    #[inline]
    fn step(&mut self, thread: &mut Thread, group: &mut Workgroup) -> Result<Progress, Stop> {
        let Step { inst, plan, has_run } = self.decoded.fetch(self.dispatch, thread.address())?;
        if inst.op.form() == Form::Dpas {
            let watch =
                |ty, bits, terms: &[f64]| self.monitor.map_or(bits, |it| monitored::sum(it, ty, bits, terms));
            return thread.multiply(inst, group, watch).map(|()| Progress::Running);
        }
        if !inst.op.computes() || inst.ends_thread() {
            if let Some(monitor) = self.monitor {
                thread.atomic(inst).into_iter().for_each(|is_read| monitor.note_atomic(is_read));
            }
            self.port.enter(group, thread.address());
            return thread
                .step(inst, &mut Surroundings { dispatch: self.dispatch, memory: &self.port, group });
        }
        if let Some(monitor) = self.monitor {
            let alu = thread.alu(inst)?;
            thread.compute(&alu, |sources| monitored::channel(&alu, monitor, sources))?;
        } else if !std::mem::replace(has_run, true) {
            // A plan costs about as much as one run, and much code runs only once.
            let alu = thread.alu(inst)?;
            thread.compute(&alu, |sources| alu.channel(sources))?;
        } else {
            match plan {
                Some(plan) if plan.suits(thread) => plan.run(thread)?,
                _ => plan.insert(Box::new(Plan::new(inst, thread)?)).run(thread)?,
            }
        }
        thread.retire(inst, None)?;
        Ok(Progress::Running)
    }
}

impl Executor for Engine<'_> {
    type Wave = Thread;

    fn lds_bytes(&self) -> usize {
        self.dispatch.slm_bytes as usize
    }

    fn waves(&mut self, id: [u32; 3]) -> Vec<Thread> {
        self.dispatch.threads(id)
    }

    fn run(&mut self, thread: &mut Thread, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        let mut progress = Progress::Running;
        while progress == Progress::Running && group.steps < limit {
            group.steps += 1;
            progress =
                self.step(thread, group).inspect_err(|_| self.port.abandon(group, thread.address()))?;
            if thread.is_stalled() {
                break;
            }
        }
        Ok(progress)
    }

    fn address(&self, thread: &Thread) -> u64 {
        thread.address()
    }

    fn exec(&self, thread: &Thread) -> LaneMask {
        thread.exec()
    }

    fn registers(&self, thread: &Thread) -> Vec<Register> {
        thread.registers.all()
    }

    fn text_at(&self, address: u64) -> String {
        self.dispatch.text_at(address)
    }
}
