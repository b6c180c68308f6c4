//! A `.wave` program at each stage of its compilation.

use wavecheck_core::program::Program;
use wavecheck_impl::target::{Options, Target};
use wavecheck_interop::problem::{self, Names};
use wavecheck_interop::wave;
use wavecheck_interop::{glsl, llvm_ir, opencl};

use crate::backend::stages::KERNEL;
use crate::backend::{Case, llc, ocloc};
use crate::program::Compiled;
use crate::report::{Diagnostic, Status};
use crate::target;

/// A program that has something in it. No stage gives an allocation that has not passed the checker.
pub struct Compilation {
    program: Program,
    options: Options,
}

impl Compilation {
    pub fn new(text: &str, options: Options) -> Result<Compilation, Diagnostic> {
        let program = wave::parse(text)?;
        if program.size() == 0 && program.buffers.is_empty() {
            return Err(Diagnostic::new(Status::Undecided, "no-functions", "the program has nothing in it"));
        }
        Ok(Compilation { program, options })
    }

    /// The program as it was read.
    pub fn program(&self) -> String {
        wave::print(&self.program)
    }

    /// Instructions on virtual registers, with exec masks.
    pub fn selected(&self) -> Result<String, Diagnostic> {
        Ok(self.compiled()?.selected.to_string())
    }

    /// The allocation problem with its solution, as `check` reads it.
    pub fn problem(&self) -> Result<String, Diagnostic> {
        let Compiled { selected, allocation, .. } = self.compiled()?;
        let mut names = Names::default();
        names.function = KERNEL.to_owned();
        for inst in selected.problem().insts().keys() {
            names.comments[inst] = selected.text(inst).unwrap_or_default();
        }
        Ok(problem::print(selected.problem(), Some(&allocation), &names))
    }

    /// With registers, copies and spills.
    pub fn allocated(&self) -> Result<String, Diagnostic> {
        let compiled = self.compiled()?;
        Ok(compiled.selected.listing(&compiled.allocation)?.to_string())
    }

    /// With waits: the final code.
    pub fn assembly(&self) -> Result<String, Diagnostic> {
        Ok(self.compiled()?.listing()?.to_string())
    }

    /// A code object, or a zebin for an Intel target.
    pub fn code_object(&self) -> Result<Vec<u8>, Diagnostic> {
        self.compiled()?.code_object()
    }

    /// As `--backend llc` builds the case of this seed.
    pub fn llvm_ir(&self, seed: u64) -> Result<String, Diagnostic> {
        let Target::Amd(target) = self.options.target else {
            return Err(target::refusal("LLVM IR needs an AMD target"));
        };
        expressible(llvm_ir::obstacle(&self.program, self.options.wave))?;
        Ok(llc::module(target, &[&self.case(seed)]))
    }

    /// As `--backend ocloc` builds the case of this seed.
    pub fn opencl(&self, seed: u64) -> Result<String, Diagnostic> {
        let Target::Xe(_) = self.options.target else {
            return Err(target::refusal("OpenCL C needs an Intel target"));
        };
        expressible(opencl::obstacle(&self.program, self.options.wave))?;
        Ok(ocloc::source(&[&self.case(seed)]))
    }

    /// As `--backend aco` builds it.
    pub fn glsl(&self) -> Result<String, Diagnostic> {
        let Target::Amd(target) = self.options.target else {
            return Err(target::refusal("GLSL needs an AMD target"));
        };
        expressible(glsl::obstacle(&self.program, self.options.wave))?;
        Ok(glsl::shader(target, self.options.wave, &[&self.program]))
    }

    fn compiled(&self) -> Result<Compiled<'_>, Diagnostic> {
        Compiled::new(&self.program, self.options)
    }

    fn case(&self, seed: u64) -> Case {
        Case { program: self.program.clone(), options: self.options, seed }
    }
}

fn expressible(obstacle: Option<&str>) -> Result<(), Diagnostic> {
    obstacle.map_or(Ok(()), |why| Err(Diagnostic::new(Status::Undecided, "unsupported", why)))
}
