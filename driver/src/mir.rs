//! Allocates the functions of a MIR file, and checks each result.

use std::time::{Duration, Instant};

use rayon::prelude::*;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Target;
use wavecheck_core::problem::{Allocation, BlockId, InstId, Part};
use wavecheck_core::source::Span;
use wavecheck_interop::llc::{PaddingLost, with_padding_recorded};
use wavecheck_interop::mir::{self, LowerError, Lowered, Module};

use crate::foreign::no_functions;
use crate::judge::{Judged, Origins};
use crate::report::{Diagnostic, Status};
use crate::statistics::Statistics;
use crate::target::{self, Claim};

/// One function with its allocation.
pub struct Allocated<'a> {
    pub lowered: Lowered<'a>,
    pub allocation: Allocation,
    /// What liveness, spilling, assignment and copies took.
    pub time: Duration,
}

impl<'a> Allocated<'a> {
    /// Allocates the function of `module` with this index. The result is not checked yet.
    pub fn new(
        module: &Module<'a>,
        index: usize,
        target: Target,
        caps: Caps,
    ) -> Result<Allocated<'a>, Diagnostic> {
        let lowered = mir::lower(module.function(index)?, target, caps)?;
        let started = Instant::now();
        let allocation = wavecheck_impl::alloc::allocate(&lowered.problem);
        let time = started.elapsed();
        let allocation = allocation.map_err(|error| crate::judge::refusal(&error, &lowered))?;
        Ok(Allocated { lowered, allocation, time })
    }

    pub fn judged(&self) -> Judged<'_> {
        Judged { problem: &self.lowered.problem, allocation: &self.allocation, origins: &self.lowered }
    }
}

/// A MIR file with all its functions allocated and checked.
pub struct AllocatedFile {
    /// What llc takes with `-start-after` its last rewriter.
    pub text: String,
    pub functions: Vec<Statistics>,
    /// Set if llc will describe a kernel wrongly when it resumes from `text`.
    pub padding_lost: Option<PaddingLost>,
}

/// Works on the functions in parallel, and has `inspect` check each. `target` is needed only if the file names none.
/// A file with no function is undecided.
///
/// The error is the first fault in the file, or else the first of any kind.
pub fn allocate_and<T: Send>(
    text: &str,
    target: Option<Target>,
    caps: Caps,
    inspect: impl Fn(&Allocated) -> Result<T, Diagnostic> + Sync,
) -> Result<(AllocatedFile, Vec<T>), Diagnostic> {
    let module = Module::read(text)?;
    let asked = Claim::of(target.map(Target::name), "--target");
    let gpu = target::resolve(target::gpu_claims(module.ir(), "the file").chain(asked))?;
    if module.function_count() == 0 {
        return Err(no_functions("the file"));
    }
    let target: Target = gpu.ok_or_else(target::unnamed)?.modelled()?;
    let each = |index| {
        let allocated = Allocated::new(&module, index, target, caps)?;
        let inspected = inspect(&allocated)?;
        let Allocated { lowered, allocation, time } = &allocated;
        let statistics = Statistics::new(lowered.function.name, &lowered.problem, allocation, *time);
        let document = lowered.write(allocation)?;
        // Only a kernel's user SGPRs are padded.
        let is_kernel = lowered.function.attributes.convention.is_none_or(|it| it == "amdgpu_kernel");
        let padded = if is_kernel && lowered.function.is_entry() {
            with_padding_recorded(&document, module.ir())
        } else {
            Ok(None)
        };
        let padding_lost = padded.as_ref().err().copied();
        Ok(((padded.ok().flatten().unwrap_or(document), padding_lost), (statistics, inspected)))
    };
    // Collected first, so that the error is the same whatever the threads do.
    let results: Vec<Result<_, Diagnostic>> =
        (0..module.function_count()).into_par_iter().map(each).collect();
    if let Some(fault) =
        results.iter().filter_map(|it| it.as_ref().err()).find(|it| it.status() == Status::Fault)
    {
        return Err(fault.clone());
    }
    let (documents, (functions, inspected)): (Vec<_>, (Vec<_>, Vec<_>)) =
        results.into_iter().collect::<Result<_, _>>()?;
    let text = module.with_functions(documents.iter().map(|(document, _)| document.as_str()));
    let padding_lost = documents.iter().find_map(|&(_, lost)| lost);
    Ok((AllocatedFile { text, functions, padding_lost }, inspected))
}

impl From<LowerError> for Diagnostic {
    fn from(error: LowerError) -> Diagnostic {
        match error {
            LowerError::Invalid(error) => error.into(),
            LowerError::Malformed(error) => {
                Diagnostic::new(Status::BadInput, "malformed", error.message).at(error.span, "")
            }
            LowerError::Unsupported(error) => {
                Diagnostic::new(Status::Undecided, "unsupported", error.message).at(error.span, "")
            }
        }
    }
}

impl Origins for Lowered<'_> {
    fn inst_span(&self, inst: InstId) -> Option<Span> {
        Some(self.span(inst))
    }

    fn part_name(&self, part: Part) -> String {
        self.name(part)
    }

    fn block_name(&self, block: BlockId) -> String {
        Lowered::block_name(self, block)
    }
}
