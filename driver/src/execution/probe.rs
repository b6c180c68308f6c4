//! Both stages on one function at a time, for a campaign that builds many in one module and chooses what each is worth.

use std::sync::OnceLock;

use wavecheck_amd::isa::{self, Opcode};
use wavecheck_ir::interpret::Program;

use super::{Final, waits};
use crate::backend::without_panic;
use crate::report::{Report, Status};

pub enum Verdict {
    /// It is legal, lacks no wait, and gave what the IR allows on each input.
    Holds,
    Undecided(String),
    Fault(Report),
}

pub struct Probe<'a> {
    code: &'a Final<'a>,
    program: Program<'a>,
    refusals: OnceLock<Vec<(String, String)>>,
}

impl<'a> Probe<'a> {
    pub fn new(code: &'a Final<'a>) -> Probe<'a> {
        Probe { code, program: Program::new(&code.module, code.liberties()), refusals: OnceLock::new() }
    }

    /// `work` is about how many lanes of instructions may run, beyond a share for each of the function's own.
    pub fn judge(&self, name: &str, work: u64) -> Verdict {
        let mut verdict = Verdict::Undecided("wavecheck itself panics".to_owned());
        without_panic(|| {
            verdict = self.run_stages(name, work);
            Ok(())
        });
        verdict
    }

    fn run_stages(&self, name: &str, work: u64) -> Verdict {
        let Final { module, binary, job, .. } = self.code;
        let Some(symbol) = module.symbol_named(name) else {
            return Verdict::Undecided("the IR cannot be read".to_owned());
        };
        let refusal = |name: &str| {
            let all = self.refusals.get_or_init(|| job.build.llc.refused_instructions(job.ir));
            all.iter().find(|it| it.0 == name).map(|it| it.1.clone())
        };
        let hazard = waits::check(binary, name, module.function(symbol), &refusal).and_then(|it| it.report);
        if let Some(fault) = hazard.as_ref().filter(|it| it.status == Status::Fault) {
            return Verdict::Fault(fault.clone());
        }
        match self.code.test(&self.program, symbol, work, false).map(|it| it.0.report.or(hazard)) {
            Ok(None) => Verdict::Holds,
            Ok(Some(report)) if report.status == Status::Fault => Verdict::Fault(report),
            Ok(Some(report)) => Verdict::Undecided(report.code),
            Err(why) => Verdict::Undecided(why),
        }
    }

    /// Those of a function's machine code, as far as it decodes.
    pub fn opcodes(&self, name: &str) -> Vec<Opcode> {
        let Final { module, binary, .. } = self.code;
        let wave = binary.wave(module.symbol_named(name).and_then(|it| module.function(it)));
        let place = binary.place_of(name).unwrap_or_default();
        let mut bytes =
            binary.loaded.object.image.get(place.start as usize..place.end as usize).unwrap_or(&[]);
        let next = || {
            let inst = isa::decode(binary.target(), wave, bytes).ok()?;
            bytes = bytes.get(inst.size()..)?;
            Some(inst.opcode)
        };
        std::iter::from_fn(next).collect()
    }
}
