//! The verdict of `verify`: on a program through any back end, and on many files together.

use serde::Serialize;

use crate::backend::{Backend, Case};
use crate::llvm;
use crate::page::Page;
use crate::program::{self, Compiled, Options};
use crate::report::{Diagnostic, Outcome, Report, Source, Status};

/// What was found of one file.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verification {
    /// A program holds, through wavecheck's back end.
    Program(program::Verified),
    /// A program holds, through llc or ocloc.
    OtherBackend,
    /// LLVM IR holds, through wavecheck's allocator.
    Llvm(llvm::Verified),
    /// The file does not hold.
    Report(Report),
}

#[derive(Serialize)]
pub struct File {
    pub file: String,
    pub result: Verification,
}

#[derive(Serialize)]
pub struct Files {
    pub files: Vec<Outcome<File>>,
}

/// How a program is built and run.
pub struct Setup<'a> {
    pub backend: Backend,
    pub options: Options,
    pub seed: u64,
    /// The bound on loops, if z3 is to give a second opinion.
    pub smt_rounds: Option<u32>,
    pub page: Option<&'a Page>,
}

/// Compiles a `.wave` program, checks what can be checked of that back end, and runs the code beside the interpreter.
pub fn program(source: Source, setup: &Setup) -> Result<Verification, Report> {
    let verify = || -> Result<_, Diagnostic> {
        let (program, &Setup { options, seed, .. }) = (wavecheck_interop::wave::parse(source.text)?, setup);
        if !matches!(setup.backend, Backend::Own) {
            program::verify_on(&setup.backend, &Case { program, options, seed })?;
            return Ok(Verification::OtherBackend);
        }
        let compiled = Compiled::unchecked(&program, options)?;
        if let Some(page) = setup.page {
            page.check_and_add(source.name, compiled.judged(), source.text);
        }
        compiled.judged().check_and_solve(setup.smt_rounds)?;
        #[cfg(feature = "smt")]
        setup.smt_rounds.map_or(Ok(()), |_| crate::proofs::of_selection(&program, options))?;
        let verified = compiled.verify(seed)?;
        if verified.words == 0 { Err(program::no_stores()) } else { Ok(Verification::Program(verified)) }
    };
    verify().map_err(|diagnostic| diagnostic.finish_in(source).in_file(source.name))
}

/// The verdict on files, each given with its name.
pub fn of_files(results: Vec<(String, Result<Verification, Report>)>) -> Outcome<Files> {
    let of_file = |(file, result): (String, Result<_, _>)| {
        let result = result.unwrap_or_else(Verification::Report);
        let status = match &result {
            Verification::Report(report) => report.status,
            Verification::Program(_) | Verification::OtherBackend | Verification::Llvm(_) => Status::Holds,
        };
        Outcome::new(status, File { file, result })
    };
    Outcome::of_all(results.into_iter().map(of_file).collect()).map(|files| Files { files })
}
