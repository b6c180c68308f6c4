//! Shows the registers of a launch's waves as it runs.

use std::fmt;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Executor, Progress, Register, Site, Stop, Workgroup};

/// One instruction that has run.
#[derive(Clone, Debug)]
pub struct Traced {
    pub site: Site,
    /// As it was before.
    pub exec: LaneMask,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub register: String,
    /// The new value in each lane where it is another, or the one value of a scalar. `None` is undefined.
    pub values: Vec<(Option<usize>, Option<u32>)>,
}

/// Neighbouring lanes with one value are written once, as in `0-31:0x7`.
impl fmt::Display for Traced {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { address, instruction, group: [x, y, z], wave } = &self.site;
        write!(out, "{x},{y},{z}/{wave}  {address:#06x}  exec={:#x}  {instruction}", self.exec.0)?;
        for Change { register, values } in &self.changes {
            write!(out, "\n    {register} =")?;
            for run in values.chunk_by(|a, b| a.0.map(|lane| lane + 1) == b.0 && a.1 == b.1) {
                match (run[0].0, run.len()) {
                    (None, _) => out.write_str(" ")?,
                    (Some(lane), 1) => write!(out, " {lane}:")?,
                    (Some(lane), count) => write!(out, " {lane}-{}:", lane + count - 1)?,
                }
                match run[0].1 {
                    Some(bits) => write!(out, "{bits:#x}")?,
                    None => out.write_str("undefined")?,
                }
            }
        }
        Ok(())
    }
}

/// Who looks at registers, and when.
pub enum Observer<'a> {
    /// After each instruction.
    Instructions(&'a mut dyn FnMut(Traced)),
    /// Whenever a wave has had its turn: at a barrier, at its end, and now and then. It leaves the executor
    /// to run many instructions at once, as it does when nobody looks.
    Turns(&'a mut dyn FnMut(Site, Vec<Register>)),
}

/// An executor with an [`Observer`].
pub(super) struct Observed<'a, E> {
    pub(super) executor: E,
    pub(super) observer: Observer<'a>,
}

impl<E: Executor> Executor for Observed<'_, E> {
    type Wave = E::Wave;

    fn run(&mut self, wave: &mut E::Wave, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop> {
        let executor = &mut self.executor;
        let tracer = match &mut self.observer {
            Observer::Instructions(tracer) => tracer,
            Observer::Turns(look) => {
                let progress = executor.run(wave, group, limit)?;
                look(executor.site(group, executor.address(wave)), executor.registers(wave));
                return Ok(progress);
            }
        };
        let (mut progress, mut before) = (Progress::Running, executor.registers(wave));
        while progress == Progress::Running && group.steps < limit {
            let (address, exec) = (executor.address(wave), executor.exec(wave));
            progress = executor.run(wave, group, group.steps + 1)?;
            let after = executor.registers(wave);
            let changes = before.into_iter().zip(&after).filter_map(|(old, new)| change(old, new)).collect();
            tracer(Traced { site: executor.site(group, address), exec, changes });
            before = after;
        }
        Ok(progress)
    }

    fn lds_bytes(&self) -> usize {
        self.executor.lds_bytes()
    }

    fn waves(&mut self, id: [u32; 3]) -> Vec<E::Wave> {
        self.executor.waves(id)
    }

    fn address(&self, wave: &E::Wave) -> u64 {
        self.executor.address(wave)
    }

    fn exec(&self, wave: &E::Wave) -> LaneMask {
        self.executor.exec(wave)
    }

    fn registers(&self, wave: &E::Wave) -> Vec<Register> {
        self.executor.registers(wave)
    }

    fn text_at(&self, address: u64) -> String {
        self.executor.text_at(address)
    }
}

fn change(old: Register, new: &Register) -> Option<Change> {
    let shown = |value: &Value| value.defined().map(|bits| bits as u32);
    let lanes = old.values.iter().map(shown).zip(new.values.iter().map(shown)).enumerate();
    let changed = lanes.filter(|(_, (old, new))| old != new);
    let values =
        Vec::from_iter(changed.map(|(lane, (_, bits))| ((new.values.len() > 1).then_some(lane), bits)));
    (!values.is_empty()).then_some(Change { register: old.name, values })
}
