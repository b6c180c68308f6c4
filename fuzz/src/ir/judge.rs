//! Has llc build functions as one module, and gets a verdict on each.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::{ControlFlow, Range};
use std::sync::{Arc, Mutex};

use wavecheck_amd::isa::Opcode;
use wavecheck_driver::execution::probe::{Probe, Verdict};
use wavecheck_driver::execution::{Final, Job};
use wavecheck_driver::foreign::Checked;
use wavecheck_driver::report::{Diagnostic, OnFault, Status};
use wavecheck_driver::target::{Build, Gpus};
use wavecheck_interop::llc::Llc;

use super::function::{Function, module, name_of};
use crate::campaign::lock;

/// What reports call a module.
const NAME: &str = "case.ll";
const TIMED_OUT: &str = "did not finish";

/// Asks llc for its passes once for each set of flags.
#[derive(Default)]
pub(super) struct Builds(Mutex<HashMap<Vec<OsString>, Arc<Build>>>);

impl Builds {
    pub(super) fn of(&self, llc: &Llc) -> Result<Arc<Build>, Diagnostic> {
        if let Some(known) = lock(&self.0).get(&llc.flags) {
            return Ok(known.clone());
        }
        let build = Arc::new(Build::of(NAME, b"", llc, None, Gpus::One)?);
        lock(&self.0).insert(llc.flags.clone(), build.clone());
        Ok(build)
    }
}

pub(super) enum Judged {
    Built(Verdict, Vec<Opcode>),
    /// llc does not take it for valid IR.
    Rejected(String),
    /// llc crashes on it, or says that it cannot build it.
    Unbuilt(String),
}

#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub(super) build: &'a Build,
    /// How long each function's inputs are searched.
    pub(super) work: u64,
    pub(super) seed: u64,
}

type Listener<'a> = dyn FnMut(usize, Judged) -> ControlFlow<()> + 'a;

impl<'a> Judge<'a> {
    /// Tells the verdict on each function in turn, with its index, until `listen` has heard enough.
    pub(super) fn each(self, functions: &[Function], listen: &mut Listener) {
        _ = self.some(functions, 0..functions.len(), listen);
    }

    pub(super) fn first_failing(self, functions: &[Function], code: &str) -> Option<usize> {
        let mut first = None;
        self.each(functions, &mut |index, judged| {
            first =
                matches!(judged, Judged::Built(Verdict::Fault(it), _) if it.code == code).then_some(index);
            if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        first
    }

    /// The fault of a module, with the pass that is to blame if one can be found.
    pub(super) fn blame(self, ir: &str, code: &str) -> Option<Checked> {
        let built = Final::build(Job { blames: true, ..self.job(ir) }).ok()?;
        let has_it =
            |it: &Checked| it.status == Status::Fault && it.report.as_ref().is_some_and(|it| it.code == code);
        built.hazards().into_iter().find(has_it).or_else(|| built.execution(&[]).0.into_iter().find(has_it))
    }

    fn job(self, ir: &'a str) -> Job<'a> {
        let (build, seed) = (self.build, self.seed);
        Job { name: NAME, ir: ir.as_bytes(), build, seed, blames: false, on_fault: OnFault::default() }
    }

    fn some(self, all: &[Function], range: Range<usize>, listen: &mut Listener) -> ControlFlow<()> {
        if range.is_empty() {
            return ControlFlow::Continue(());
        }
        let ir = module(&all[range.clone()]);
        let failure = match Final::build(self.job(&ir)) {
            Ok(built) => {
                let probe = Probe::new(&built);
                return range.enumerate().try_for_each(|(own, index)| {
                    let name = name_of(own);
                    listen(index, Judged::Built(probe.judge(&name, self.work), probe.opcodes(&name)))
                });
            }
            Err(failure) => failure,
        };
        let named = culprit(failure.message(), &ir).filter(|&it| it < range.len());
        let Some(own) = named.or((range.len() == 1).then_some(0)) else {
            // Bisecting a hang would wait for it at each level.
            let part = if failure.message().contains(TIMED_OUT) { 1 } else { range.len().div_ceil(2) };
            let mut starts = range.clone().step_by(part);
            return starts.try_for_each(|start| self.some(all, start..range.end.min(start + part), listen));
        };
        self.some(all, range.start..range.start + own, listen)?;
        listen(range.start + own, refusal(failure.message()))?;
        self.some(all, range.start + own + 1..range.end, listen)
    }
}

/// The function that llc names as it fails, or in whose lines it does.
fn culprit(complaint: &str, ir: &str) -> Option<usize> {
    let number_after = |text: &str, word: &str| {
        text.split_once(word)?.1.split(|it: char| !it.is_ascii_digit()).next()?.parse::<usize>().ok()
    };
    let by_line = || {
        let before = ir.lines().take(number_after(complaint, "<stdin>:")?);
        number_after(before.filter(|it| it.starts_with("define ")).last()?, "@case")
    };
    ["function '@case", "function: case", "function case"]
        .iter()
        .find_map(|it| number_after(complaint, it))
        .or_else(by_line)
}

fn refusal(complaint: &str) -> Judged {
    let after = |word| Some(complaint.split_once(word)?.1.lines().next()?.trim());
    if complaint.contains("<stdin>:") || complaint.contains("cannot be verified") {
        return Judged::Rejected(complaint.to_owned());
    }
    let pass = complaint.rsplit_once("Running pass '").and_then(|it| it.1.split('\'').next());
    // The rest of an error names values, and would make each a reason of its own.
    let error = after("LLVM ERROR:").and_then(|it| it.split(':').next());
    Judged::Unbuilt(match (error, pass) {
        (Some(error), _) => format!("llc stops with `{error}`"),
        (None, Some(pass)) if complaint.contains("SIGXCPU") => format!("llc does not finish `{pass}`"),
        (None, Some(pass)) => format!("llc crashes in `{pass}`"),
        (None, None) if complaint.contains(TIMED_OUT) => "llc does not finish".to_owned(),
        (None, None) => "llc cannot build it".to_owned(),
    })
}
