//! `wavecheck hazards`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use serde_json::json;
use wavecheck::amd::target::Target;
use wavecheck::check::hazards::{amd, xe};
use wavecheck::hazards::{Origin, Summary};
use wavecheck::interop::code_object::{Code, Function, functions_in};
use wavecheck::kernel;
use wavecheck::report::{Draft, Report, Status};
use wavecheck::xe::target::Target as IntelTarget;

use super::files::Assembly;
use super::flags::{Gpu, Jobs};
use super::mapped::Mapped;
use super::{files, intel, report_of, signals};

/// Find missing waits on every path of machine code, without running it
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Hazards {
    /// Code objects, zebins, libraries with offload bundles, `.s` files or raw code
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    gpu: Gpu,
    #[command(flatten)]
    jobs: Jobs,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

impl Hazards {
    pub(super) fn run(self) -> Result<Status> {
        self.jobs.start()?;
        let (mut status, mut results) = (Status::Holds, Vec::new());
        for path in &self.files {
            let (name, mut summary) = (path.display().to_string(), Summary::default());
            let refusal = self.check(path, &mut summary).err().map(report_of);
            let reports: Vec<Report> = self.reports(path, &summary).into_iter().chain(refusal).collect();
            let own = reports.iter().map(|it| it.status).max().unwrap_or_default();
            status = status.max(own);
            if self.json {
                results.push(json!({ "file": name, "status": own, "checked": summary, "reports": reports }));
                continue;
            }
            reports.iter().for_each(files::complain);
            signals::release(&name);
            let verdict = if own == Status::Holds { "no wait is missing" } else { "see above" };
            files::say(format_args!(
                "{name}: {} instructions in {} functions; {verdict}",
                summary.instructions, summary.functions
            ));
        }
        if self.json {
            files::say(json!({ "status": status, "files": results }));
        }
        Ok(status)
    }

    fn reports(&self, path: &Path, summary: &Summary) -> Vec<Report> {
        if summary.holds() {
            return Vec::new();
        }
        let assembly = Assembly::of(path, self.gpu);
        summary
            .drafts_in(&assembly.lines)
            .into_iter()
            .map(|draft| draft.finish_in(assembly.source()))
            .collect()
    }

    fn check(&self, path: &Path, summary: &mut Summary) -> Result<()> {
        let (name, file) = (path.display().to_string(), Mapped::code(path, self.gpu)?);
        if let Some(module) = intel::module(&name, &file, self.gpu)? {
            let kernels: Vec<_> =
                module.kernels.iter().map(|it| (it.name.as_str(), it.code.as_slice())).collect();
            return check_intel(&name, module.target, &kernels, summary);
        }
        let mut objects =
            match functions_in(&file).transpose().map_err(|error| kernel::refusal(&name, error).finish())? {
                Some(objects) => objects,
                None if let Some(target) = self.gpu.intel() => {
                    return check_intel(&name, target, &[("", &file)], summary);
                }
                None => {
                    let functions = vec![Function { name: "", address: 0, bytes: &file, wave: None }];
                    vec![Code { target: Ok(self.gpu.choose(None, None)?.0), functions }]
                }
            };
        objects.retain(|code| self.gpu.picks(code));
        let total: usize = objects.iter().flat_map(|code| &code.functions).map(|it| it.bytes.len()).sum();
        ensure!(
            total > 0,
            "{name} has no code{}",
            if self.gpu.target.is_some() { " for that target" } else { "" }
        );

        let (progress, mut unknown) = (progress_bar(total)?, None);
        for code in &objects {
            match code.target {
                Ok(target) => self.check_functions(target, &code.functions, &progress, summary)?,
                Err(machine) => unknown = Some(machine),
            }
            hold_faults(&name, summary);
            file.release();
        }
        progress.finish_and_clear();
        let why =
            |machine| format!("a code object in {name} is for GPU number {machine:#x}, which is not known");
        unknown.map_or(Ok(()), |machine| {
            Err(Draft::new(Status::Undecided, "unsupported", why(machine)).finish().into())
        })
    }

    fn check_functions(
        &self,
        target: Target,
        functions: &[Function],
        progress: &ProgressBar,
        summary: &mut Summary,
    ) -> Result<()> {
        let check = |function: &Function| {
            let findings =
                amd::check(target, self.gpu.choose(Some(target), function.wave)?.1, function.bytes);
            progress.inc(function.bytes.len() as u64);
            anyhow::Ok(findings)
        };
        for (function, findings) in
            functions.iter().zip(functions.par_iter().map(check).collect::<Result<Vec<_>>>()?)
        {
            summary.add(
                Origin { function: function.name, target: target.name(), address: function.address },
                &findings,
            );
        }
        Ok(())
    }
}

/// `kernels` are names with their code.
fn check_intel(
    name: &str,
    target: IntelTarget,
    kernels: &[(&str, &[u8])],
    summary: &mut Summary,
) -> Result<()> {
    let total: usize = kernels.iter().map(|(_, code)| code.len()).sum();
    ensure!(total > 0, "{name} has no code");
    let progress = progress_bar(total)?;
    let check = |&(_, code): &(&str, &[u8])| {
        let findings = xe::check(target, code);
        progress.inc(code.len() as u64);
        findings
    };
    for (&(function, _), findings) in kernels.iter().zip(kernels.par_iter().map(check).collect::<Vec<_>>()) {
        summary.add(Origin { function, target: target.name(), address: 0 }, &findings);
    }
    hold_faults(name, summary);
    progress.finish_and_clear();
    Ok(())
}

/// A library has many code objects, and JSON waits for the last file.
fn hold_faults(name: &str, summary: &Summary) {
    let faults = summary.drafts().into_iter().filter(|draft| draft.status() == Status::Fault);
    let text: String = faults.map(|draft| draft.finish().in_file(name).rendered).collect();
    if !text.is_empty() {
        signals::hold(name, text);
    }
}

fn progress_bar(bytes: usize) -> Result<ProgressBar> {
    Ok(ProgressBar::new(bytes as u64)
        .with_style(ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}")?))
}
