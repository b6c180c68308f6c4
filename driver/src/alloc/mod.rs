//! The verdict of `alloc`: wavecheck's allocator on another compiler's input. Each allocation passes the checker
//! before it is printed.

mod aco;
mod problems;

use serde::Serialize;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;

use crate::foreign::problems::has_its_own_machine;
use crate::judge::Judged;
use crate::mir;
use crate::page::Page;
use crate::report::{Diagnostic, Outcome, Report, Source, Status};
use crate::statistics::Statistics;
pub use aco::Shader;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// From `llc -stop-before=greedy`.
    Mir,
    RadvLog,
    Problems,
}

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// The GPU, if the input names none.
    pub target: Option<Target>,
    pub caps: Caps,
    /// Gets each function.
    pub page: Option<&'a Page>,
}

#[derive(Serialize)]
pub struct Allocated {
    /// MIR, problems or a listing of shaders. None if no function has been allocated.
    #[serde(skip)]
    pub text: Option<String>,
    /// One for each shader that is left out.
    #[serde(skip)]
    pub undecided: Vec<Report>,
    pub alloc_seconds: f64,
    pub functions: Figures,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Figures {
    Functions(Vec<Statistics>),
    /// These have ACO's own figures beside them.
    Shaders(Vec<Shader>),
}

pub fn allocate(source: Source, format: Format, options: &Options) -> Result<Outcome<Allocated>, Report> {
    let check = |name: &str, judged: Judged| {
        options.page.into_iter().for_each(|page| page.check_and_add(name, judged, source.text));
        judged.check()
    };
    let has_caps = options.caps != Caps::default();
    let (text, functions) = match format {
        Format::RadvLog if has_caps => {
            return Err(
                Diagnostic::bad_input("ACO has spilled these shaders already, so they take no caps").finish()
            );
        }
        Format::RadvLog => return shaders(source, options.target, check),
        Format::Problems if has_caps => {
            return Err(has_its_own_machine("--max-vgprs and --max-sgprs").finish());
        }
        Format::Problems if options.target.is_some() => return Err(has_its_own_machine("--target").finish()),
        Format::Problems => problems::allocate(source, check)?,
        Format::Mir => {
            machine_ir(source.text, options, check).map_err(|diagnostic| diagnostic.finish_in(source))?
        }
    };
    Ok(Outcome::holds(Allocated {
        text: Some(text),
        undecided: Vec::new(),
        alloc_seconds: functions.iter().map(|function| function.alloc_seconds).sum(),
        functions: Figures::Functions(functions),
    }))
}

fn machine_ir(
    text: &str,
    options: &Options,
    check: impl Fn(&str, Judged) -> Result<(), Diagnostic> + Sync,
) -> Result<(String, Vec<Statistics>), Diagnostic> {
    let check = |it: &mir::Allocated| check(it.lowered.function.name, it.judged());
    let (file, _) = mir::allocate_and(text, options.target, options.caps, check)?;
    match file.padding_lost {
        None => Ok((file.text, file.functions)),
        Some(lost) => Err(Diagnostic::new(Status::Undecided, "unsupported", lost)
            .help("make the MIR with llc 22, whose MIR can hold the padding of a kernel's user SGPRs")),
    }
}

/// A log is of a whole application, so a shader that is undecided does not hold up the others.
fn shaders(
    log: Source,
    target: Option<Target>,
    check: impl Fn(&str, Judged) -> Result<(), Diagnostic> + Sync,
) -> Result<Outcome<Allocated>, Report> {
    let results = aco::allocate(log.text, target.map(Target::name), check).map_err(|it| it.finish_in(log))?;
    let (mut shaders, mut undecided) = (Vec::new(), Vec::new());
    for result in results {
        match result.map_err(|diagnostic| diagnostic.finish_in(log)) {
            Ok(shader) => shaders.push(shader),
            Err(report) if report.status == Status::Undecided => undecided.push(report),
            Err(report) => return Err(report),
        }
    }
    let status = if undecided.is_empty() && !shaders.is_empty() { Status::Holds } else { Status::Undecided };
    let allocated = Allocated {
        text: (!shaders.is_empty()).then(|| shaders.iter().map(|shader| &*shader.listing).collect()),
        undecided,
        alloc_seconds: shaders.iter().map(|shader| shader.alloc_seconds).sum(),
        functions: Figures::Shaders(shaders),
    };
    Ok(Outcome::new(status, allocated))
}
