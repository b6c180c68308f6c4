//! `wavecheck diff`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck_driver::array::Array;
use wavecheck_driver::compare::search::{self, Fixed};
use wavecheck_driver::compare::{self, Comparison, Options};
use wavecheck_driver::report::{Diagnostic, Outcome, Status, counted};
use wavecheck_driver::smt;
use wavecheck_impl::engine::seeded::Contents;
use wavecheck_impl::engine::{Kernels, Scalar};

use super::arguments::{Argument, Sizes, sizes};
use super::code::Reading;
use super::flags::{Jobs, Smt};
use super::{files, signals};

/// Search for inputs on which two builds of the same kernels store different values
#[derive(Args)]
pub(super) struct Diff {
    /// The code object or zebin that is taken to be right
    reference: PathBuf,
    /// The one to hold against it
    other: PathBuf,
    /// Compare only this kernel
    #[arg(long, short, value_name = "NAME")]
    kernel: Option<String>,
    /// Chooses the inputs
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Fix the work items in all
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    grid: Option<Sizes>,
    /// Fix the work items in each workgroup
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes)]
    group: Option<Sizes>,
    /// Fix the next argument, or argument N, as `run` takes it: `i32=7`, `2=i32=7`. `_` leaves one to the search
    #[arg(long = "arg", value_name = "[N=]A")]
    arguments: Vec<String>,
    /// Fix the bytes of dynamic LDS [default: all there is, for a kernel that reaches for some]
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// Leave an input out if the first build runs this many instructions on it [default: 300000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    /// Allow nothing for rounding or overflow, as between builds of the same optimised IR
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    smt: Smt,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub(super) fn run(self) -> Result<Outcome> {
        self.jobs.start()?;
        let smt = self.smt.limits(false)?;
        let is_fixed = self.grid.or(self.group).is_some() || !self.arguments.is_empty();
        ensure!(
            smt.is_none() || !is_fixed,
            "--smt is about all inputs, so it takes no --grid, --group or --arg"
        );
        let [reference, other] =
            [&self.reference, &self.other].map(|path| self.reading.open(path)?.kernels());
        let (reference, other) = (reference?, other?);
        let names = [&self.reference, &self.other].map(|path| path.display().to_string());
        let options = Options {
            names: [&names[0], &names[1]],
            kernel: self.kernel.as_deref(),
            seed: self.seed,
            fixed: Fixed {
                grid: self.grid.map(|it| it.each),
                group: self.group.map(|it| it.each),
                arguments: self.fixed_arguments(&*reference)?,
            },
            dynamic_shared: self.shared,
            step_limit: self.max_steps,
            is_exact: self.exact,
            smt,
            on_fault: signals::hold_faults(),
            ..Options::default()
        };
        let outcome = compare::builds(&*reference, &*other, &options).map_err(Diagnostic::finish)?;
        Ok(files::conclude(outcome, self.json, |compare::Compared { kernels }| {
            for kernel in kernels {
                files::say(format_args!("{}: {}", kernel.kernel, summary(kernel)));
                smt.and_then(|it| proved(kernel, it))
                    .iter()
                    .for_each(|it| files::say(format_args!("  {it}")));
                kernel.report.iter().for_each(files::complain);
            }
        }))
    }

    fn fixed_arguments(&self, object: &dyn Kernels) -> Result<Vec<Option<search::Argument>>> {
        if self.arguments.is_empty() {
            return Ok(Vec::new());
        }
        let kernel =
            wavecheck_driver::kernel::choose(object, self.kernel.as_deref()).map_err(Diagnostic::finish)?;
        let kernel = object.signature(kernel);
        let (mut fixed, mut next) = (vec![None; kernel.parameters.len()], 0);
        for text in &self.arguments {
            let numbered = text.split_once('=').and_then(|(index, rest)| Some((index.parse().ok()?, rest)));
            let (index, text): (usize, _) = numbered.unwrap_or((next, text));
            ensure!(
                index < fixed.len(),
                "`{}` has no argument {index}: it takes {}",
                kernel.name,
                fixed.len()
            );
            ensure!(fixed[index].is_none(), "argument {index} is given twice");
            if text != "_" {
                fixed[index] = Some(for_search(Argument::read(text, index, &kernel)?));
            }
            next = index + 1;
        }
        Ok(fixed)
    }
}

fn for_search(argument: Argument) -> search::Argument {
    match argument {
        Argument::Value(Array { element, bytes }) => search::Argument::Value { element, bytes },
        Argument::Struct(bytes) => search::Argument::Value { element: Scalar::Unsigned(1), bytes },
        Argument::Shared(bytes) => search::Argument::Shared(bytes),
        Argument::Buffer(Array { bytes, .. }, _) => {
            search::Argument::Buffer(Contents::Bytes { bytes: bytes.into(), is_bounded: true })
        }
    }
}

/// What a proof says, if there is one.
fn proved(it: &Comparison, limits: smt::Limits) -> Option<String> {
    let bound = match it.outcome? {
        smt::Outcome::Proved => String::new(),
        smt::Outcome::ProvedUpToTheBound => format!(", {}", limits.bound()),
        _ => return None,
    };
    let apart = if it.needs_separate_buffers { "whose buffers do not overlap and " } else { "" };
    Some(format!(
        "proved for all inputs {apart}on which the first build has no race{bound}; not checked: the order of memory among waves"
    ))
}

/// What was compared, and what was not.
pub(super) fn summary(it: &Comparison) -> String {
    let verdict = match &it.report {
        None => {
            let rounded = (it.rounded_words > 0)
                .then(|| format!(", {} of them only but for rounding", it.rounded_words));
            format!(
                "both builds store the same {} words on {}{}",
                it.words,
                counted(it.inputs, "input"),
                rounded.unwrap_or_default()
            )
        }
        Some(report) if report.status == Status::Undecided => format!("undecided: {}", report.message),
        Some(report) => return report.message.clone(),
    };
    let left_out = it.left_out.iter().map(|(reason, &count)| {
        format!("; left out {} on which {}", counted(count, "input"), reason.clause())
    });
    format!(
        "{verdict}; {} of {} instructions ran{}",
        it.reached,
        it.instructions,
        String::from_iter(left_out)
    )
}
