//! Checks LLVM's register allocation and frame lowering.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use wavecheck_amd::banks::File;
use wavecheck_check::{Fault, Verdict};
use wavecheck_core::problem::{BlockId, Edit, InstId, Lanes, Location, Part, Site};
use wavecheck_core::source::Span;
use wavecheck_interop::llc::{Llc, Passes};
pub use wavecheck_interop::mir::Stage;
use wavecheck_interop::mir::{Function, Ir, Look, Module, Paired, Refusal, Side};
use wavecheck_interop::tool::ToolError;

use super::{Checked, Extras};
use crate::judge::{Judged, Origins};
use crate::report::{Draft, OnFault, Report, Source, Status};

/// Two MIR files of the same functions.
pub struct Files<'a> {
    pub stage: Stage,
    pub before: Source<'a>,
    pub after: Source<'a>,
    /// The GPU's name, if the files give none.
    pub cpu: Option<&'a str>,
    /// The passes between them, if those are known.
    pub passes: Option<&'a Passes>,
}

impl Files<'_> {
    /// Checks the functions in parallel. An error means that a file is not what it should be.
    pub fn check(&self, extras: Extras) -> Result<Vec<Checked>, Report> {
        self.check_and_tell(extras, OnFault::default())
    }

    /// As [`Files::check`], but each fault is also told as it is found.
    pub fn check_and_tell(&self, extras: Extras, on_fault: OnFault) -> Result<Vec<Checked>, Report> {
        let [before, after] = [self.before, self.after]
            .map(|source| Module::read(source.text).map_err(|error| Draft::from(error).finish_in(source)));
        let (before, after) = (before?, after?);
        let refusal = |message: String| Draft::new(Status::BadInput, "not-a-pair", message).finish();
        let (ours, theirs) = (before.indices(), after.indices());
        if let Some(name) = theirs.keys().filter(|name| !ours.contains_key(*name)).min() {
            return Err(refusal(format!("{} has no function `{name}`", self.before.name)));
        }
        let check = |index, look| {
            let first = before.function(index).map_err(|error| Draft::from(error).finish_in(self.before))?;
            let other = theirs
                .get(first.name)
                .ok_or_else(|| refusal(format!("{} has no function `{}`", self.after.name, first.name)))?;
            let second = after.function(*other).map_err(|error| Draft::from(error).finish_in(self.after))?;
            let cpu = before.target_cpu().or(self.cpu).unwrap_or("generic");
            if self.stage == Stage::FrameLowering {
                return super::frames::check_function(first, second, cpu, [self.before, self.after], extras);
            }
            self.function(first, second, cpu, look, extras)
        };
        let each = |index| {
            let mut checked = check(index, Look::Quick)?;
            if checked.status != Status::Holds && self.stage == Stage::Allocation {
                let careful = check(index, Look::Careful)?;
                checked = Checked { check_seconds: checked.check_seconds + careful.check_seconds, ..careful };
            }
            checked.report.iter().for_each(|report| on_fault.tell(report));
            Ok(checked)
        };
        (0..before.function_count()).into_par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn function(
        &self,
        before: Function,
        after: Function,
        cpu: &str,
        look: Look,
        extras: Extras,
    ) -> Result<Checked, Report> {
        let (name, instructions, started) = (before.name, before.body.insts.len(), Instant::now());
        let paired = match self.stage.pair(before, after, cpu, look) {
            Ok(paired) => paired,
            Err(Refusal { side, error }) => {
                let report =
                    Draft::from(error).finish_in(if side == Side::Before { self.before } else { self.after });
                let undecided = |report| {
                    Checked::new(name, self.stage.name(), instructions, started.elapsed(), Some(report))
                };
                return if report.status == Status::Undecided { Ok(undecided(report)) } else { Err(report) };
            }
        };
        paired.problem.validate().map_err(|error| {
            Draft::new(
                Status::BadInput,
                "malformed",
                format!("`{name}` is not a function that llc could have made: {}", error.reason),
            )
            .finish()
        })?;
        let (matching, title) = (started.elapsed(), format!("the {} of `{name}`", self.stage.name()));
        let (verdict, checking, mut draft) = extras.judge(&title, judged(&paired), self.after.text);
        let mut pass = None;
        if let Verdict::Fault(fault) = &verdict {
            if fault.sites().any(|site| paired.is_guess(site)) {
                draft = draft
                    .map(|it| it.excused("unless another instruction was repeated here than was guessed"));
            }
            pass = self.passes.and_then(|passes| self.blame(passes, &paired, fault));
        }
        let draft = draft.map(|draft| {
            pass.iter().fold(draft, |draft, pass| draft.note(format!("the pass `{pass}` brought it in")))
        });
        Ok(Checked {
            pass,
            ..Checked::new(
                name,
                self.stage.name(),
                instructions,
                matching + checking,
                draft.map(|it| it.finish_in(self.after)),
            )
        })
    }

    /// Each allocator has its own kind of register, so the place of a fault says whose it is.
    fn blame(&self, passes: &Passes, paired: &Paired, fault: &Fault) -> Option<String> {
        let (site, location) = match fault {
            _ if self.stage == Stage::FrameLowering => return Some(Passes::FRAME_LOWERING.to_owned()),
            Fault::Malformed(_) => return None,
            Fault::Broken(broken) => (broken.site, broken.location),
            Fault::Lost(lost) => (lost.culprit, lost.lost_from),
        };
        let edit = if let Site::Edit(index) = site { Some(&paired.allocation.edits[index].1) } else { None };
        let allocators = passes.allocators();
        match (edit, location) {
            (Some(Edit::Destroy { .. }), _) => Some("si-lower-wwm-copies".to_owned()),
            (Some(Edit::Move { to: Location::Lane { .. }, .. }), _) => {
                Some("si-lower-sgpr-spills".to_owned())
            }
            (Some(Edit::Move { lanes: Lanes::All, .. }), _) => allocators.get(1).cloned(),
            _ if location.bank() == File::Scalar.bank() => allocators.first().cloned(),
            _ => allocators.last().cloned(),
        }
    }
}

fn judged<'a>(paired: &'a Paired) -> Judged<'a> {
    Judged { problem: &paired.problem, allocation: &paired.allocation, origins: paired }
}

/// What llc made of some IR on its way, and what was found in that.
pub struct CheckedIr {
    pub functions: Vec<Checked>,
    /// The passes that change code after allocation and that were not checked.
    pub unchecked: Vec<String>,
    /// Each MIR text that reports point into, under its name there.
    pub texts: Vec<(String, String)>,
}

/// The GPU that IR is to be built for.
pub(crate) fn cpu_of(ir: &[u8], llc: &Llc, asked: Option<&str>) -> Result<Option<String>, ToolError> {
    match llc.flag("mcpu").or(asked) {
        Some(cpu) => Ok(Some(cpu.to_owned())),
        None => Ok(Ir::read(&llc.readable(ir)?).target_cpu().map(String::from)),
    }
}

/// LLVM IR, and how llc is to build it.
pub struct IrFile<'a> {
    pub name: &'a str,
    /// Reports call the MIR files `STEM.before-greedy.mir` and so on.
    pub stem: &'a str,
    pub ir: &'a [u8],
    pub llc: &'a Llc,
    /// The GPU's name, if neither llc's flags nor the IR are to choose it.
    pub cpu: Option<&'a str>,
}

impl IrFile<'_> {
    /// Runs llc, and checks each of `stages`.
    pub fn check(&self, stages: &[Stage], extras: Extras, on_fault: OnFault) -> Result<CheckedIr, Report> {
        let refusal = |code, message: &str| Draft::new(Status::BadInput, code, message).finish();
        let tool = |error: ToolError| Draft::from(error.in_file(self.name)).finish();
        let cpu = &cpu_of(self.ir, self.llc, self.cpu)
            .map_err(tool)?
            .ok_or_else(|| refusal("target", "the file names no target: give one with --target"))?;
        let passes = (self.llc.passes(cpu).map_err(tool)?).ok_or_else(|| {
            refusal("tool", "with these flags llc runs no register allocator that is known")
        })?;
        let unchecked = passes.after_allocation().into_iter().map(String::from).collect();
        let mut checked = CheckedIr { functions: Vec::new(), unchecked, texts: Vec::new() };
        for &stage in stages {
            let outcome = self.mir_around(stage, cpu, &passes).map_err(tool).and_then(|texts| {
                let [before, after] = texts.each_ref().map(|(name, text)| Source { name, text });
                let files = Files { stage, before, after, cpu: Some(cpu), passes: Some(&passes) };
                Ok((files.check_and_tell(extras, on_fault)?, texts))
            });
            match outcome {
                Ok((functions, texts)) => {
                    checked.functions.extend(functions);
                    checked.texts.extend(texts);
                }
                // A wrong allocation may well be what llc fails on later, and that must not hide it.
                Err(report) if checked.functions.iter().any(|it| it.status == Status::Fault) => {
                    let stopped = Checked::new(self.name, stage.name(), 0, Duration::ZERO, Some(report));
                    checked.functions.push(Checked { status: Status::Undecided, ..stopped });
                }
                Err(report) => return Err(report),
            }
        }
        Ok(checked)
    }

    /// The MIR from before a stage and from after it, each under its name.
    fn mir_around(
        &self,
        stage: Stage,
        cpu: &str,
        passes: &Passes,
    ) -> Result<[(String, String); 2], ToolError> {
        let named_text = |stop: &str| {
            let name = format!("{}.{}.mir", self.stem, stop.replace("-stop-", "").replace([',', '='], "-"));
            self.llc.mir(cpu, self.ir, stop).map(|text| (name, text))
        };
        let [first, last] = passes.around(stage);
        let (before, after) = rayon::join(|| named_text(&first), || named_text(&last));
        Ok([before?, after?])
    }
}

impl Origins for Paired<'_> {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        Paired::inst_span(self, inst)
    }

    fn part_name(&self, part: Part) -> String {
        Paired::part_name(self, part)
    }

    fn block_name(&self, block: BlockId) -> String {
        Paired::block_name(self, block)
    }

    fn location_name(&self, location: Location) -> Option<String> {
        Some(Paired::location_name(self, location))
    }

    fn edit_span(&self, edit: usize) -> Option<Span> {
        Some(Paired::edit_span(self, edit))
    }
}
