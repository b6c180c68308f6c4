//! Intel's engine. It decodes each instruction once, runs those on numbers from a [`Plan`], and [`Coalesced`] messages
//! in runs. Other messages, matrices, branches and the scoreboard are the reference's.

mod coalesced;
mod decoded;
mod monitored;
mod plan;
mod strided;
mod touched;
mod vector_op;

use wavecheck_core::lanes::LaneMask;
use wavecheck_launch::{Executor, GlobalMemory, Progress, Register, Stop, Workgroup};
use wavecheck_xe::exec::{Dispatch, Surroundings, Thread};
use wavecheck_xe::isa::{Form, Inst};
use wavecheck_xe::object::{Argument, Kernel};
use wavecheck_xe::target::Target;

use self::coalesced::Coalesced;
pub(super) use self::decoded::Decoded;
use self::decoded::{Step, Way};
use self::plan::Plan;
use self::vector_op::Outcome;
use super::places::{Places, Staged};
use super::vectorised::vectorised;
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
    /// Room for one instruction.
    outcomes: Box<[Outcome; 2]>,
    staging: Box<(Places, Staged)>,
}

impl<'a> Engine<'a> {
    pub(super) fn new(
        dispatch: &'a Dispatch,
        decoded: &'a mut Decoded,
        port: Port<'a>,
        monitor: Option<&'a Monitor>,
    ) -> Engine<'a> {
        Engine {
            dispatch,
            decoded,
            port,
            monitor,
            outcomes: Box::default(),
            staging: Box::new((Places::default(), [0; _])),
        }
    }

    #[inline(always)]
    fn run_steps(
        &mut self,
        thread: &mut Thread,
        group: &mut Workgroup,
        limit: u64,
    ) -> Result<Progress, Stop> {
        while group.steps < limit {
            group.steps += 1;
            let Step { inst, timing, way } = self.decoded.fetch(self.dispatch, thread.address())?;
            let touched = match way {
                _ if self.monitor.is_some() => None,
                Way::Planned(plan) if plan.suits(thread) => Some(plan.run(thread, &mut self.outcomes)?),
                Way::Coalesced(access) => {
                    let (channels, around) = (
                        thread.chosen(inst, thread.enabled(inst))?,
                        (self.dispatch, &self.port, &mut *group),
                    );
                    let touched = access.run(&mut thread.registers, channels, &mut self.staging, around);
                    if touched.is_some() {
                        self.port.retire(group, thread.address(), access.message.ordering)?;
                    }
                    touched
                }
                Way::Second | Way::Planned(_) => {
                    *way = way_of(inst, thread)?;
                    group.steps -= 1;
                    continue;
                }
                Way::First => {
                    *way = Way::Second;
                    None
                }
                Way::Reference => None,
            };
            if let Some(touched) = touched {
                thread.retire_with(inst, timing, touched, None)?;
                continue;
            }
            match step_in_full(inst, thread, (self.dispatch, &self.port, group), self.monitor)? {
                Progress::Running if !thread.is_stalled() => {}
                paused => return Ok(paused),
            }
        }
        Ok(Progress::Running)
    }
}

#[inline(never)]
fn way_of(inst: &Inst, thread: &Thread) -> Result<Way, Stop> {
    Ok(if inst.ends_thread() || inst.op.form() == Form::Dpas {
        Way::Reference
    } else if inst.op.computes() {
        Way::Planned(Box::new(Plan::new(inst, thread)?))
    } else {
        Coalesced::of(inst, thread).map_or(Way::Reference, |access| Way::Coalesced(Box::new(access)))
    })
}

/// The reference's step, which the monitor is shown.
#[inline(never)]
fn step_in_full(
    inst: &Inst,
    thread: &mut Thread,
    (dispatch, port, group): (&Dispatch, &Port, &mut Workgroup),
    monitor: Option<&Monitor>,
) -> Result<Progress, Stop> {
    match monitor {
        Some(monitor) if inst.op.form() == Form::Dpas => {
            thread.multiply(inst, group, |ty, bits, terms| monitored::sum(monitor, ty, bits, terms))?
        }
        Some(monitor) if inst.op.computes() && !inst.ends_thread() => {
            let alu = thread.alu(inst)?;
            thread.compute(&alu, |sources| monitored::channel(&alu, monitor, sources))?;
            thread.retire(inst, None)?
        }
        _ => {
            if let Some(monitor) = monitor {
                thread.atomic(inst).into_iter().for_each(|is_read| monitor.note_atomic(is_read));
            }
            port.enter(group, thread.address());
            return thread.step(inst, &mut Surroundings { dispatch, memory: port, group });
        }
    }
    Ok(Progress::Running)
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
        let ran = vectorised(
            thread,
            #[inline(always)]
            |thread| self.run_steps(thread, group, limit),
        );
        ran.inspect_err(|_| self.port.abandon(group, thread.address()))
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
