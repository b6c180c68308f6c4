//! The stages that look at llc's final code: `hazards`, and `execution` and `smt`, which hold it against the IR.
//!
//! The interpreter runs first, and draws each input when it is first read. The model then starts from the same
//! arguments and memory, and what it leaves must be among what the IR allows.

mod binary;
mod blame;
mod describe;
mod difference;
mod input;
mod interpreted;
mod intrinsics;
mod machine;
mod memory;
mod numbers;
pub mod probe;
#[cfg(feature = "smt")]
mod proof;
mod search;
mod subject;
mod trial;
mod waits;

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::Instant;

use rayon::prelude::*;
use serde::Serialize;
use wavecheck_interop::llvm_ir;
use wavecheck_interop::mir;
use wavecheck_ir::interpret::{Liberties, Program};
use wavecheck_ir::{Definition, Module};

use self::binary::{Binary, Entries};
use self::blame::{Blame, Suspects};
use self::describe::Words;
pub use self::interpreted::Interpreted;
use self::machine::Manner;
use self::search::{Found, Search};
use self::subject::Subject;
use self::trial::Bench;
use crate::foreign::{Checked, Scope};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::smt;
use crate::target::Build;

pub const HAZARDS: &str = waits::STAGE;
pub const EXECUTION: &str = "execution";
pub const SMT: &str = "smt";

/// The work that the functions of a module share, the least share, and what each gets for an instruction of its own.
const SHARED_WORK: u64 = 1_500_000;
const LEAST_SHARE: u64 = 100_000;
const WORK_PER_INSTRUCTION: u64 = 600;
/// Each takes a dozen more runs of llc.
const MOST_BLAMED: usize = 3;

/// What one of these stages says of a function that holds.
pub fn scope(stage: &str) -> Scope {
    match stage {
        HAZARDS => Scope {
            proves: "the final code is legal and lacks no wait",
            leaves_open: vec!["LDS that is in flight at a barrier, or that a load is yet to write"],
        },
        SMT => Scope {
            proves: "the final code refines the IR, for every input and exec mask",
            leaves_open: vec!["the order of memory among waves; which NaN is given"],
        },
        _ => Scope {
            proves: "",
            leaves_open: vec![
                "other inputs; more than one workgroup; the order of global memory among waves",
            ],
        },
    }
}

/// What testing has covered.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Coverage {
    pub inputs: usize,
    /// Of the functions that were tested, how many blocks ran and how many there are.
    pub reached_blocks: usize,
    pub blocks: usize,
    /// The functions that were not, by the reason.
    pub not_tested: BTreeMap<String, Vec<String>>,
    /// Those that were tested, but not on the inputs that lead to something which is not modelled.
    pub tested_in_part: BTreeMap<String, Vec<String>>,
}

/// A module, and the llc that builds it.
pub struct Job<'a> {
    pub name: &'a str,
    pub ir: &'a [u8],
    pub build: &'a Build,
    pub seed: u64,
    pub blames: bool,
    pub on_fault: OnFault<'a>,
}

/// The final code of a module.
pub struct Final<'a> {
    job: Job<'a>,
    /// What the user calls the IR's text, and that text.
    source: (String, String),
    module: Module,
    binary: Binary,
    entries: OnceLock<Entries>,
}

/// Also gives what reports call the text of `ir`, and that text.
fn read(name: &str, ir: &[u8], build: &Build) -> Result<(Module, (String, String)), Diagnostic> {
    let text = build.llc.readable(ir)?;
    let source = match text.as_bytes().starts_with(b"--- |") {
        true => (format!("{name} (as text)"), mir::embedded_ir(&text)),
        false => (name.to_owned(), text.into_owned()),
    };
    Ok((llvm_ir::read(&source.1), source))
}

impl<'a> Final<'a> {
    pub fn build(job: Job<'a>) -> Result<Final<'a>, Diagnostic> {
        Final::of(job, None)
    }

    /// `object` is what llc has made of the job, if it has run already.
    pub fn of(job: Job<'a>, object: Option<Vec<u8>>) -> Result<Final<'a>, Diagnostic> {
        let llc = &job.build.llc;
        let binary = || object.map_or_else(|| Binary::build(llc, job.ir), |it| Binary::load(llc, &it));
        let (binary, read) = rayon::join(binary, || read(job.name, job.ir, job.build));
        let (module, source) = read?;
        Ok(Final { binary: binary?, job, source, module, entries: OnceLock::new() })
    }

    /// MIR from after frame lowering, which spares a run of llc.
    pub fn learn(&self, mir: &str) {
        self.entries.get_or_init(|| Entries::read(mir));
    }

    fn entries(&self) -> &Entries {
        self.entries.get_or_init(|| self.binary.entries(self.job.build, self.job.ir))
    }

    fn suspects(&self) -> Suspects<'_> {
        Suspects { build: self.job.build, ir: self.job.ir }
    }

    /// The symbols of the functions that the module defines.
    fn defined(&self) -> Vec<u32> {
        let is_defined = |it: &Definition| {
            matches!(it, Definition::Function(_) | Definition::Unsupported { is_function: true, .. })
        };
        (0..)
            .zip(&self.module.symbols)
            .filter(|(_, it)| is_defined(&it.definition))
            .map(|(symbol, _)| symbol)
            .collect()
    }

    pub fn hazards(&self) -> Vec<Checked> {
        let refusals = OnceLock::new();
        let refusal = |name: &str| {
            refusals
                .get_or_init(|| self.job.build.llc.refused_instructions(self.job.ir))
                .iter()
                .find(|it| it.0 == name)
                .map(|it| it.1.clone())
        };
        let check = |symbol: u32| {
            waits::check(
                &self.binary,
                &self.module.symbols[symbol as usize].name,
                self.module.function(symbol),
                &refusal,
            )
        };
        let mut all: Vec<Checked> = self.defined().into_par_iter().filter_map(check).collect();
        all.iter().flat_map(|it| &it.report).for_each(|it| self.job.on_fault.tell(it));
        for checked in
            all.iter_mut().filter(|it| it.status == Status::Fault && self.job.blames).take(MOST_BLAMED)
        {
            let function = self.module.symbol_named(&checked.name).and_then(|it| self.module.function(it));
            waits::blame(self.suspects(), &self.binary, &checked.name, function)
                .into_iter()
                .for_each(|it| it.apply(checked));
        }
        all
    }

    /// What llc's flags allow in all float arithmetic.
    fn liberties(&self) -> Liberties {
        let mut liberties = Liberties::default();
        for flag in self.job.build.llc.read_flags().others.iter().filter_map(|it| it.to_str()) {
            let flag = flag.trim_start_matches('-').trim_start_matches("enable-");
            let (key, value) = flag.split_once('=').unwrap_or((flag, "true"));
            liberties.grant(key, value);
        }
        liberties
    }

    /// Gives each function that was tested. A fault among `earlier` explains a wrong result, so no other pass is sought.
    pub fn execution(&self, earlier: &[Checked]) -> (Vec<Checked>, Coverage) {
        let (program, symbols) = (Program::new(&self.module, self.liberties()), self.defined());
        let shared_work = (SHARED_WORK / symbols.len().max(1) as u64).max(LEAST_SHARE);
        let mut outcomes: Vec<_> =
            symbols.par_iter().map(|&symbol| self.test(&program, symbol, shared_work, false)).collect();
        let faulty = symbols
            .iter()
            .zip(&mut outcomes)
            .filter(|(_, it)| matches!(it, Ok((it, _)) if it.status == Status::Fault));
        let is_explained = |symbol: u32| {
            let reached = program.reachable(symbol);
            let names = || reached.iter().map(|&it| &self.module.symbols[it as usize].name);
            earlier.iter().any(|it| it.status == Status::Fault && names().any(|name| *name == it.name))
        };
        for (&symbol, outcome) in
            faulty.filter(|(it, _)| self.job.blames && !is_explained(**it)).take(MOST_BLAMED)
        {
            *outcome = self.test(&program, symbol, shared_work, true);
        }
        let (mut all, mut sum) = (Vec::new(), Coverage::default());
        for (symbol, outcome) in symbols.into_iter().zip(outcomes) {
            match outcome {
                Ok((checked, own)) => {
                    all.push(checked);
                    sum.inputs += own.inputs;
                    own.tested_in_part
                        .into_iter()
                        .for_each(|(why, names)| sum.tested_in_part.entry(why).or_default().extend(names));
                    (sum.reached_blocks, sum.blocks) =
                        (sum.reached_blocks + own.reached_blocks, sum.blocks + own.blocks);
                }
                Err(why) => sum
                    .not_tested
                    .entry(why)
                    .or_default()
                    .push(self.module.symbols[symbol as usize].name.clone()),
            }
        }
        (all, sum)
    }

    /// An error says why no input could be compared.
    fn test(
        &self,
        program: &Program,
        symbol: u32,
        shared_work: u64,
        blames: bool,
    ) -> Result<(Checked, Coverage), String> {
        self.obstacle(symbol).map_or(Ok(()), Err)?;
        let (started, entries) = (Instant::now(), || self.entries());
        let subject = Subject::new(program, &self.binary, &entries, symbol)?;
        let (bench, instructions) = (Bench::new(&subject), subject.instructions());
        let (tally, found) =
            Search::new(&bench, self.job.seed).run(shared_work + WORK_PER_INSTRUCTION * instructions as u64);
        if tally.inputs == 0 {
            return Err(tally
                .void
                .into_iter()
                .max_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)))
                .map(|it| it.0)
                .unwrap_or_default());
        }
        if !tally.has_compared {
            return Err("the IR allows any value for each output".to_owned());
        }
        let tested_in_part =
            tally.obstacle.into_iter().map(|it| (it, vec![subject.name.to_owned()])).collect();
        let report = found.as_ref().map(|found| self.report(&subject, found));
        report.iter().filter(|_| !blames).for_each(|it| self.job.on_fault.tell(it));
        let mut checked = Checked::new(subject.name, EXECUTION, instructions, started.elapsed(), report);
        found
            .filter(|_| blames)
            .and_then(|it| self.blame(&bench, &it))
            .into_iter()
            .for_each(|it| it.apply(&mut checked));
        let blocks = subject.function.blocks.len();
        Ok((
            checked,
            Coverage {
                inputs: tally.inputs,
                reached_blocks: tally.blocks,
                blocks,
                tested_in_part,
                ..Coverage::default()
            },
        ))
    }

    /// Gives each function that has code.
    #[cfg(feature = "smt")]
    pub fn smt(&self, limits: smt::Limits, earlier: &[Checked]) -> Vec<Checked> {
        let (program, blamed) =
            (Program::new(&self.module, self.liberties()), std::sync::atomic::AtomicUsize::new(0));
        let prove = |symbol: u32| {
            let (name, entries) = (&self.module.symbols[symbol as usize].name, || self.entries());
            self.binary.place_of(name).filter(|it| !it.is_empty())?;
            let subject = Subject::new(&program, &self.binary, &entries, symbol)
                .map_err(|why| self.obstacle(symbol).unwrap_or(why.to_owned()));
            let is_new = !earlier.iter().any(|it| it.status == Status::Fault && it.name == *name);
            let blames = || {
                self.job.blames
                    && is_new
                    && blamed.fetch_add(1, std::sync::atomic::Ordering::Relaxed) < MOST_BLAMED
            };
            Some(
                subject
                    .map_or_else(|why| proof::not_proved(name, &why), |it| self.prove(&it, limits, blames)),
            )
        };
        // A thread that waited for this inside a proof could take up another.
        self.defined()
            .iter()
            .any(|&it| self.binary.loaded.object.kernel(&self.module.symbols[it as usize].name).is_none())
            .then(|| self.entries());
        self.defined().into_par_iter().with_max_len(1).filter_map(prove).collect()
    }

    #[cfg(not(feature = "smt"))]
    pub fn smt(&self, _: smt::Limits, _: &[Checked]) -> Vec<Checked> {
        let report = crate::judge::without_z3().finish();
        vec![Checked::new(self.job.name, SMT, 0, std::time::Duration::ZERO, Some(report))]
    }

    /// Why the IR of a function could not be read, if it could not.
    fn obstacle(&self, symbol: u32) -> Option<String> {
        let Definition::Unsupported { what, .. } = &self.module.symbols[symbol as usize].definition else {
            return None;
        };
        Some(format!("{what} is not modelled"))
    }

    fn report(&self, subject: &Subject, found: &Found) -> Report {
        Words { subject, found }.diagnostic().finish_in(Source { name: &self.source.0, text: &self.source.1 })
    }

    fn blame(&self, bench: &Bench, found: &Found) -> Option<Blame> {
        let (subject, suspects, Found { input, expected, .. }) = (bench.site.subject, self.suspects(), found);
        let passes_with = |manner| bench.judge(input, expected, manner).is_ok_and(|it| it.failure.is_none());
        if let Some(at) =
            found.mode_change.filter(|_| passes_with(Manner { restores_mode: true, ..Manner::default() }))
        {
            let why =
                "after which a callee returns in another mode; with the mode restored the fault is absent";
            return suspects.that_adds(&Words { subject, found }.instruction(at), why);
        }
        let result = subject.function.result.leaves();
        let disagrees = |later: &Program| {
            Some(difference::disagree(&expected.run, &bench.interpret_again(later, expected)?, &result))
        };
        let fails = |binary: &Binary| {
            let entries = OnceLock::new();
            let entries = || entries.get_or_init(|| binary.entries(self.job.build, self.job.ir));
            let subject = Subject::new(subject.program, binary, &entries, subject.symbol).ok()?;
            let bench = Bench::new(&subject);
            let expected = bench.interpret(input, expected.launch.step_limit).ok()?;
            Some(bench.judge(input, &expected, Manner::default()).ok()?.failure.is_some())
        };
        suspects.among_ir_passes(disagrees).or_else(|| suspects.among_optional_passes(fails))
    }
}
