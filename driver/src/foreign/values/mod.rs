//! The stage `values`: the passes of LLVM that only move, rename or reorder values.
//!
//! One run of llc dumps each function around each span of such passes, and a span is proved as a whole. Only the
//! functions for which that fails are compiled again, with a dump after every pass of the span.

mod ir;
mod passes;
mod wording;

use std::borrow::Cow;
use std::ops::Range;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use wavecheck_amd::machine::Abi;
use wavecheck_check::motion::{self, Failure, Undecided};
use wavecheck_interop::llc::{Dumps, Llc, Pass, Passes};
use wavecheck_interop::llvm_ir;
use wavecheck_interop::mir::{self, Ir, Module};
use wavecheck_interop::tool::ToolError;

use self::ir::LazyIr;
pub use self::passes::only_moves;
use super::llvm::IrFile;
use super::{Checked, Scope, blame};
use crate::report::{Diagnostic, OnFault, Report, Source, Status};
use crate::target::Build;

pub const NAME: &str = "values";

pub fn scope() -> Scope {
    Scope {
        proves: "the passes that only move values give each instruction the same ones, in the same lanes",
        leaves_open: vec![
            "passes that rewrite arithmetic, such as `si-fold-operands`, and the expansion of indexed and 64-bit DPP moves",
        ],
    }
}

/// What was found in the passes of one build.
#[derive(Default)]
pub struct Moved {
    pub functions: Vec<Checked>,
    /// Those that were checked, as llc's flags name them.
    pub passes: Vec<Pass>,
    /// Each MIR text that reports point into, under its name there.
    pub texts: Vec<(String, String)>,
}

/// One function of a build, between some passes.
#[derive(Clone, Copy)]
struct Subject<'a> {
    file: &'a IrFile<'a>,
    passes: &'a [Pass],
    name: &'a str,
    /// Its place among the module's, by which its files are named.
    number: usize,
    abi: &'a Abi,
    ir: &'a LazyIr<'a>,
}

/// Why a span of passes is not proved, with the texts before it and after it.
struct Finding {
    report: Report,
    /// Whether each pass of the span would only take as long again.
    is_too_complex: bool,
    texts: Vec<(String, String)>,
}

/// The spans of a function that are not proved as a whole.
struct Progress<'a> {
    subject: Subject<'a>,
    checked: Checked,
    open: Vec<Range<usize>>,
}

/// Runs llc to its end, with a dump around each span. Also gives its object.
pub fn dumps(file: &IrFile, build: &Build) -> Result<(Dumps, Option<Vec<u8>>), ToolError> {
    let ends = |span: &Range<usize>| {
        Vec::from_iter(
            passes::interruptions(&build.passes, span)
                .flat_map(|at| [at, at + 1])
                .chain([span.start, span.end]),
        )
    };
    let ends = Vec::from_iter(passes::spans(&build.passes).iter().flat_map(ends));
    build.llc.dumps(file.ir, &build.passes, &ends, &[])
}

/// `mir` is any that llc has printed since it selected instructions, which spares another run for the IR in it.
pub fn of_ir(
    file: &IrFile,
    build: &Build,
    dumps: Result<Dumps, ToolError>,
    mir: Option<&str>,
    on_fault: OnFault,
) -> Result<Moved, Report> {
    let (spans, all) = (passes::spans(&build.passes), build.passes.all());
    let failure = |error: ToolError| Diagnostic::from(error.in_file(file.name)).finish();
    let dumps = dumps.map_err(failure)?;
    let text = build.llc.readable(file.ir).map_err(failure)?;
    let ir = Ir::read(&text);
    let cpu = build.gpu.as_ref().map(|it| &*it.processor);
    let abis = Vec::from_iter(dumps.names().iter().map(|it| mir::abi_of(&ir.attributes(it), cpu)));
    let read = || {
        let own = || build.mir(file.ir, &build.passes.on_machine_code()[0].stop_before()).unwrap_or_default();
        let text = mir.map_or_else(|| Cow::Owned(own()), Cow::Borrowed);
        llvm_ir::read(&mir::embedded_ir(&text))
    };
    let selected = LazyIr::new(&read);
    let first_look = |number: usize| {
        let name = &dumps.names()[number];
        let subject = Subject { file, passes: all, name, number, abi: &abis[number], ir: &selected };
        let started = Instant::now();
        let pieces = Vec::from_iter(spans.iter().flat_map(|it| subject.pieces(&dumps, &build.passes, it)));
        let findings = Vec::from_par_iter(pieces.par_iter().map(|it| subject.check(&dumps, number, it)));
        let sizes = pieces.iter().filter_map(|it| Some(dumps.get(number, it.start)?.lines()));
        let (instructions, mut open, mut report) = (sizes.max().unwrap_or(0), Vec::new(), None);
        for (span, finding) in pieces.into_iter().zip(findings) {
            match finding {
                Some(finding) if finding.is_too_complex => report = Some(finding.report),
                Some(_) => open.push(span),
                None => {}
            }
        }
        Progress { subject, checked: Checked::new(name, NAME, instructions, started.elapsed(), report), open }
    };
    let mut progress = Vec::from_par_iter((0..dumps.names().len()).into_par_iter().map(first_look));
    let mut texts = Vec::new();
    let unproved = Vec::from_iter(progress.iter().filter(|it| !it.open.is_empty()).map(|it| it.subject.name));
    if !unproved.is_empty() {
        let between =
            Vec::from_iter(progress.iter().flat_map(|it| &it.open).flat_map(|it| it.start..=it.end));
        let (dumps, _) = build.llc.dumps(file.ir, &build.passes, &between, &unproved).map_err(failure)?;
        texts.par_extend(progress.par_iter_mut().flat_map_iter(|it| it.pass_by_pass(&dumps, on_fault)));
    }
    let checked = spans.iter().flat_map(|it| &all[it.clone()]).filter(|it| only_moves(&it.name));
    Ok(Moved {
        functions: progress.into_iter().map(|it| it.checked).collect(),
        passes: checked.cloned().collect(),
        texts,
    })
}

impl Progress<'_> {
    /// Keeps the first fault, or else the first doubt. Gives the texts that its report points into.
    fn pass_by_pass(&mut self, dumps: &Dumps, on_fault: OnFault) -> Vec<(String, String)> {
        let (subject, started) = (self.subject, Instant::now());
        // llc dumps all functions if it is asked for one with no name, and so that keeps its number.
        let by_name = || dumps.names().iter().position(|it| it == subject.name).unwrap_or(usize::MAX);
        let index = if subject.name.is_empty() { subject.number } else { by_name() };
        let movers = self.open.iter().cloned().flatten().filter(|&at| only_moves(&subject.passes[at].name));
        let findings = movers.filter_map(|at| Some((at, subject.check(dumps, index, &(at..at + 1))?)));
        let Some((at, Finding { report, texts, .. })) =
            findings.min_by_key(|(_, it)| it.report.status != Status::Fault)
        else {
            return Vec::new();
        };
        let time = started.elapsed() + Duration::from_secs_f64(self.checked.check_seconds);
        self.checked = Checked::new(subject.name, NAME, self.checked.instructions, time, Some(report));
        blame(&mut self.checked, &subject.passes[at].instance, on_fault);
        texts
    }
}

fn blame(checked: &mut Checked, pass: &str, on_fault: OnFault) {
    if checked.status == Status::Fault {
        blame::on_instance(checked, pass);
    } else {
        checked.report = checked.report.take().map(|it| it.with_note(format!("in the pass `{pass}`")));
    }
    checked.report.iter().for_each(|report| on_fault.tell(report));
}

impl Subject<'_> {
    /// The parts of `span` that are each checked as one.
    fn pieces(self, dumps: &Dumps, passes: &Passes, span: &Range<usize>) -> Vec<Range<usize>> {
        let is_felt = |&at: &usize| {
            dumps.get(self.number, at) != dumps.get(self.number, at + 1)
                || self.passes[at].name == passes::MODES && self.abi.has_derivatives
        };
        let cuts = passes::interruptions(passes, span).filter(is_felt).flat_map(|at| [at, at + 1]);
        let ends = Vec::from_iter([span.start].into_iter().chain(cuts).chain([span.end]));
        let pieces = ends.windows(2).map(|it| it[0]..it[1]);
        pieces.filter(|it| self.passes[it.clone()].iter().any(|it| only_moves(&it.name))).collect()
    }

    /// `index` is the function's among `dumps`.
    fn check(self, dumps: &Dumps, index: usize, span: &Range<usize>) -> Option<Finding> {
        let [Some(before), Some(after)] = [span.start, span.end].map(|it| dumps.get(index, it)) else {
            let why = format!("llc has not dumped just one function `{}` around this pass", self.name);
            return Some(Finding {
                report: Diagnostic::new(Status::Undecided, "not-followed", why).finish(),
                is_too_complex: false,
                texts: Vec::new(),
            });
        };
        let is_of_modes = span.len() == 1 && self.passes[span.start].name == passes::MODES;
        if before == after && !(is_of_modes && self.abi.has_derivatives) {
            return None;
        }
        let [before, after] = [before, after].map(|it| it.as_mir());
        let name = |when: &str, at: usize| {
            format!(
                "{}.{}.{when}-{}.mir",
                self.file.stem,
                self.number,
                self.passes[at].instance.replace(',', "-")
            )
        };
        let texts = [(name("before", span.start), before), (name("after", span.end - 1), after)];
        let files = texts.each_ref().map(|(name, text)| Source { name, text });
        let [before, after] = files.map(|file| {
            let function = Module::read(file.text).and_then(|it| it.function(0));
            function.map_err(|error| Diagnostic::from(error).with_status(Status::Undecided).finish_in(file))
        });
        let mut is_too_complex = false;
        let report = match (before, after) {
            (Ok(mut before), Ok(after)) => {
                before.machine.abi = self.abi.clone();
                // The scope says that this is left open. The other passes of its span are still to be checked.
                let is_left_open =
                    |it: &Failure| span.len() == 1 && matches!(it, Failure::Undecided(Undecided::Expanded));
                let outcome = match is_of_modes {
                    true => motion::check_modes(&before, &after),
                    false => motion::check(&before, &after, &|| self.ir.function(self.name)),
                };
                let failure = outcome.err().filter(|it| !is_left_open(it))?;
                log::debug!(
                    "`{}` is not proved from {} to {}: {failure:?}",
                    self.name,
                    texts[0].0,
                    texts[1].0
                );
                is_too_complex = matches!(failure, Failure::Undecided(Undecided::TooComplex));
                wording::report(failure, self.name, [&before, &after], files)
            }
            (Err(report), _) | (_, Err(report)) => report,
        };
        Some(Finding { report, is_too_complex, texts: texts.into() })
    }
}

/// Checks each function of two MIR files. `pass` is the one that lies between them, if that is known.
pub fn of_files(files: [Source; 2], pass: Option<&str>, on_fault: OnFault) -> Result<Vec<Checked>, Report> {
    let read = |file: Source<'_>, error| Diagnostic::from(error).finish_in(file);
    let [before, after] = files.map(|file| Module::read(file.text).map_err(|it| read(file, it)));
    let (before, after) = (before?, after?);
    let (theirs, read_ir) = (after.indices(), || before.ir().module());
    let ir = LazyIr::new(&read_ir);
    let unpaired = || {
        Diagnostic::new(Status::BadInput, "not-a-pair", "the two files do not have the same functions")
            .finish()
    };
    let each = |index| {
        let first = before.function(index).map_err(|it| read(files[0], it))?;
        let other = theirs
            .get(first.name)
            .filter(|_| theirs.len() == before.function_count())
            .ok_or_else(unpaired)?;
        let (second, started) = (after.function(*other).map_err(|it| read(files[1], it))?, Instant::now());
        let outcome = match pass == Some(passes::MODES) {
            true => motion::check_modes(&first, &second),
            false => motion::check(&first, &second, &|| ir.function(first.name)),
        };
        let report = outcome.err().map(|it| wording::report(it, first.name, [&first, &second], files));
        report.iter().for_each(|report| on_fault.tell(report));
        Ok(Checked::new(first.name, NAME, first.body.insts.len(), started.elapsed(), report))
    };
    (0..before.function_count()).into_par_iter().map(each).collect::<Vec<_>>().into_iter().collect()
}

/// Has llc run `passes` on `mir`, and checks each against what came before it.
pub fn of_passes(mir: Source, llc: &Llc, passes: &[String], on_fault: OnFault) -> Result<Moved, Report> {
    let printed = |count: usize| {
        let run = if count == 0 { &["none".to_owned()] } else { &passes[..count] };
        let text =
            llc.run_passes(mir.text, run).map_err(|it| Diagnostic::from(it.in_file(mir.name)).finish())?;
        let stem = mir.name.rsplit('/').next().unwrap_or(mir.name).trim_end_matches(".mir");
        Ok((
            format!(
                "{stem}.{count}.{}-{}.mir",
                if count == 0 { "before" } else { "after" },
                passes[count.max(1) - 1]
            ),
            text,
        ))
    };
    let texts: Vec<(String, String)> = (0..=passes.len()).map(printed).collect::<Result<_, Report>>()?;
    let mut functions = Vec::<Checked>::new();
    for (pass, pair) in passes.iter().zip(texts.windows(2)) {
        let files = [&pair[0], &pair[1]].map(|(name, text)| Source { name, text });
        for (index, mut checked) in of_files(files, Some(pass), OnFault::default())?.into_iter().enumerate() {
            if checked.status == Status::Fault && !only_moves(pass) {
                let why =
                    format!("`{pass}` may do more than move values, and has done so in `{}`", checked.name);
                let report = Diagnostic::new(Status::Undecided, "not-followed", why)
                    .help("the stage `execution` tests such a pass");
                checked = Checked::new(
                    &checked.name,
                    NAME,
                    checked.instructions,
                    Duration::ZERO,
                    Some(report.finish()),
                );
            }
            let is_news =
                |earlier: &Checked| earlier.status != Status::Fault && checked.status != Status::Holds;
            if functions.get(index).is_none_or(is_news) {
                blame(&mut checked, pass, on_fault);
                functions.splice(index..functions.len().min(index + 1), [checked]);
            }
        }
    }
    Ok(Moved { functions, passes: Vec::new(), texts })
}
