//! Tries programs on llc: its allocation and frame lowering go to the checker, and its code is run.

use std::cell::LazyCell;

use rustc_hash::FxHashMap;
use wavecheck_amd::target::Target;
use wavecheck_check::frames::{Failure, FrameLowering};
use wavecheck_check::kernel::Pair;
use wavecheck_check::{Undefined, Verdict, hints};
use wavecheck_interop::llc::{self, Llc, SetupError};
use wavecheck_interop::mir::{Module, Stage};
use wavecheck_interop::tool::ToolError;
use wavecheck_interop::{code_object, llvm_ir};

use crate::backend::{self, Case, Effort, Fault, Judgement, Oracle, run_named, without_panic};

/// The IR of cases for one target and wave size. Their kernels are `k0`, `k1` and so on.
pub fn module(target: Target, cases: &[&Case]) -> String {
    let names: Vec<String> = (0..cases.len()).map(|at| format!("k{at}")).collect();
    let kernels = cases.iter().zip(&names).map(|(case, name)| llvm_ir::Kernel {
        name,
        program: &case.program,
        caps: case.options.caps,
        has_atomics: case.seed % 2 == 1,
    });
    llvm_ir::module(target, cases[0].options.wave, &kernels.collect::<Vec<_>>())
}

/// One outcome for each of some cases that share their target and wave size.
pub(crate) fn judge(
    llc: &Llc,
    target: Target,
    cases: &[&Case],
    effort: Effort,
) -> Result<Vec<Judgement>, ToolError> {
    if let Some(why) = cases.iter().find_map(|case| llvm_ir::obstacle(&case.program, case.options.wave)) {
        let [_, _, ..] = cases else { return Ok(vec![Judgement::Undecided(why.to_owned())]) };
        return Ok(cases
            .chunks(1)
            .map(|one| judge(llc, target, one, effort))
            .collect::<Result<Vec<_>, _>>()?
            .concat());
    }
    match together(llc, target, cases, effort) {
        Err(error @ (ToolError::Missing { .. } | ToolError::Io { .. })) => Err(error),
        Err(error) if cases.len() == 1 => Ok(vec![refusal(&error)]),
        // One kernel spoils the module. If llc does not say which, halving finds it.
        Err(error) => {
            let message = error.stderr();
            let is_named = |at: usize| message.contains(&format!("function 'k{at}'"));
            let (named, others): (Vec<usize>, Vec<usize>) =
                (0..cases.len()).partition(|&at| is_named(at) && is_out_of_registers(message));
            let mut outcomes = vec![refusal(&error); cases.len()];
            for part in others.chunks(if named.is_empty() { cases.len().div_ceil(2) } else { cases.len() }) {
                let judged =
                    judge(llc, target, &part.iter().map(|&at| cases[at]).collect::<Vec<_>>(), effort)?;
                part.iter().zip(judged).for_each(|(&at, outcome)| outcomes[at] = outcome);
            }
            Ok(outcomes)
        }
        outcomes => outcomes,
    }
}

fn together(llc: &Llc, target: Target, cases: &[&Case], effort: Effort) -> Result<Vec<Judgement>, ToolError> {
    let ir = module(target, cases);
    let is_wanted =
        |is_static: bool| !matches!(effort, Effort::For(oracle) if (oracle == Oracle::Checker) != is_static);
    let built = is_wanted(false).then(|| llc.build(target, ir.as_bytes())).transpose()?;
    let emits_nothing = built.as_ref().is_some_and(Vec::is_empty) && llc.read_flags().has_new_pass_manager;
    let bytes = built.filter(|_| !emits_nothing).map(llc::link).transpose()?;
    let mut found = FxHashMap::default();
    let mut unchecked =
        emits_nothing.then(|| "under -enable-new-pm this llc emits no code to run".to_owned());
    match is_wanted(true).then(|| llc.passes(target.name())) {
        Some(Ok(passes)) => {
            let mir = |stop: &str| llc.mir(target.name(), ir.as_bytes(), stop);
            let uncoalesced = LazyCell::new(|| mir(&passes.coalescer()?.stop_before()).ok());
            for stage in [Stage::FrameLowering, Stage::Allocation] {
                let [before, after] = passes.around(stage).map(|stop| mir(&stop));
                let checked =
                    check(stage, [&before?, &after?], || uncoalesced.as_deref(), target.name(), &mut found);
                unchecked = unchecked.or(checked.err());
            }
        }
        Some(Err(SetupError::Tool(error))) => return Err(error),
        Some(Err(error)) => unchecked = Some(error.to_string()),
        None => {}
    }
    let object = bytes.as_deref().map(code_object::read);
    let judge = |(at, case): (usize, &&Case)| {
        let name = format!("k{at}");
        let checked =
            found.get(&name).cloned().or(unchecked.clone().map(Judgement::Undecided)).map_or(Ok(()), Err);
        let Some(object) = &object else { return checked };
        match (checked, run_named(case, object.as_ref(), &name)) {
            (Err(Judgement::Fault(Fault { kind, message })), ran) => {
                let shown = if let Err(Judgement::Fault(run)) = ran {
                    format!("and on the model {}", run.message)
                } else {
                    "though no run showed it".to_owned()
                };
                Err(Judgement::Fault(Fault { kind, message: format!("{message}, {shown}") }))
            }
            (checked, ran) => ran.and(checked),
        }
    };
    Ok(cases.iter().enumerate().map(|it| without_panic(|| judge(it))).collect())
}

/// Adds the outcome of each function that does not hold, though no doubt in place of a fault. An error says
/// why none could be checked. `uncoalesced` gives the MIR from before the coalescer, which shows what is undefined.
fn check<'a>(
    stage: Stage,
    texts: [&str; 2],
    uncoalesced: impl Fn() -> Option<&'a str>,
    cpu: &str,
    found: &mut FxHashMap<String, Judgement>,
) -> Result<(), String> {
    let [before, after] = texts.map(|text| Module::read(text).map_err(|error| error.to_string()));
    let (before, after) = (before?, after?);
    for (name, index) in before.indices() {
        let judge = || {
            let undecided = |why: &dyn ToString| Judgement::Undecided(why.to_string());
            let [before, after] =
                [&before, &after].map(|module| module.function(index).map_err(|error| undecided(&error)));
            let fault = |code| {
                Judgement::fault(
                    Oracle::Checker,
                    code,
                    format!("llc's {} does not pass `wavecheck check`", stage.name()),
                )
            };
            let (before, after) = (before?, after?);
            if stage == Stage::FrameLowering {
                let lowering =
                    FrameLowering::new(&before, &after, cpu).map_err(|refusal| undecided(&refusal.error))?;
                return hints::frames::search(&lowering).map_err(|failure| match failure {
                    Failure::Fault(found) => fault(found.code()),
                    Failure::Undecided(why) => undecided(&why),
                });
            }
            let undefined = || {
                let module = Module::read(uncoalesced()?).ok()?;
                Some(Undefined::of(&before, &module.function(*module.indices().get(name)?).ok()?.machine))
            };
            let attempt =
                Pair::new(&before, &after, cpu).and_then(|mut pair| hints::search(&mut pair, undefined));
            let attempt = attempt.map_err(|refusal| undecided(&refusal.error))?;
            match attempt.outcome.verdict {
                Verdict::Holds => Ok(()),
                Verdict::Fault(_) if attempt.rests_on_a_guess => {
                    Err(undecided(&"a rematerialized instruction could only be guessed"))
                }
                Verdict::Fault(found) => Err(fault(found.code())),
                Verdict::Undecided(why) => Err(undecided(&why)),
            }
        };
        let outcome = without_panic(judge);
        let has_fault = matches!(found.get(name), Some(Judgement::Fault(_)));
        if outcome.kind().is_some() || outcome != Judgement::Holds && !has_fault {
            found.insert(name.to_owned(), outcome);
        }
    }
    Ok(())
}

fn is_out_of_registers(message: &str) -> bool {
    ["ran out of registers", "no registers from class", "cannot find enough VGPRs"]
        .iter()
        .any(|it| message.contains(it))
}

fn refusal(error: &ToolError) -> Judgement {
    if is_out_of_registers(error.stderr()) {
        Judgement::Undecided("llc ran out of registers".to_owned())
    } else {
        backend::refusal(error)
    }
}
