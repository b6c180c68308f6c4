//! LLVM's code generator, stopped and resumed around register allocation.

mod dumps;
mod flags;
mod passes;
mod preload;
mod user_sgprs;

use std::borrow::Cow;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wavecheck_amd::target::Target;

use crate::mir::Stage;
use crate::tool::{self, Output, Tool, ToolError};
pub use dumps::{Boundary, Dump, Dumps};
pub use flags::{Flags, WAVE_FEATURES};
pub use passes::{Pass, Passes};
pub use user_sgprs::{PaddingLost, with_padding_recorded};

/// The triple where neither the flags nor the file give one.
pub const DEFAULT_TRIPLE: &str = "amdgcn-amd-amdhsa";
/// How bitcode starts: bare, and in its wrapper.
const BITCODE: [&[u8]; 2] = [b"BC\xc0\xde", b"\xde\xc0\x17\x0b"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Llc {
    /// If none is given it is `llc-22`, or an older one for a GPU that LLVM has dropped.
    pub program: Option<PathBuf>,
    pub flags: Vec<OsString>,
}

/// Why llc is of no use with its flags.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Tool(#[from] ToolError),
    /// llc itself only warns of this, and builds for another machine than was meant.
    #[error("unknown target `{0}`: this llc has no such GPU")]
    UnknownGpu(String),
    #[error("unknown feature `{0}`: this llc has no such `-mattr`")]
    UnknownFeature(String),
    #[error("with these flags llc runs no register allocator that is known")]
    NoAllocator,
}

impl Llc {
    /// The same with more flags, which override its own.
    pub fn with(&self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Llc {
        let flags = self.flags.iter().cloned().chain(flags.into_iter().map(Into::into));
        Llc { program: self.program.clone(), flags: flags.collect() }
    }

    pub fn read_flags(&self) -> Flags {
        Flags::read(&self.flags)
    }

    /// `cpu` is a GPU's name, or empty for llc's generic one. A `-mcpu` among the flags overrides it.
    fn flags_for(&self, cpu: &str) -> Flags {
        let mut flags = self.read_flags();
        flags.cpu = flags.cpu.or((!cpu.is_empty()).then(|| cpu.to_owned()));
        flags.triple = flags.triple.or(flags.arch.is_none().then(|| DEFAULT_TRIPLE.to_owned()));
        flags
    }

    fn tool(&self, flags: &Flags) -> Tool {
        let tool = match &self.program {
            Some(program) => Tool::new(program, "llvm-22"),
            None => Tool::llvm_for("llc", flags.cpu.as_ref().and_then(|cpu| cpu.parse().ok())),
        };
        // With its input named, llc refuses a file among the flags, which it would otherwise build in place of ours.
        tool.args(["-", "-o", "-"]).args(flags.machine()).args(&flags.start).args(&flags.others)
    }

    /// The flags with which llc builds the same by itself.
    pub fn command_flags(&self) -> Vec<String> {
        let flags = self.flags_for("");
        flags
            .machine()
            .chain(flags.start.clone())
            .chain(flags.others.iter().map(|it| it.to_string_lossy().into_owned()))
            .collect()
    }

    /// The same llc at `-O0`, for the same machine.
    pub fn unoptimised(&self) -> Llc {
        Llc { program: self.program.clone(), flags: Vec::new() }
            .with(self.read_flags().machine())
            .with(["-O0"])
    }

    /// The MIR of `ir` at a place such as `-stop-before=greedy`.
    pub fn mir(&self, cpu: &str, ir: &[u8], stop: &str) -> Result<String, ToolError> {
        Ok(tool::text(self.tool(&self.flags_for(cpu)).arg(stop).run(ir)?.stdout))
    }

    /// Text in which to look up the triple of `ir`, its functions and their attributes. For bitcode, llc prints it.
    pub fn readable<'a>(&self, ir: &'a [u8]) -> Result<Cow<'a, str>, ToolError> {
        if !BITCODE.iter().any(|magic| ir.starts_with(magic)) {
            return Ok(String::from_utf8_lossy(ir));
        }
        // Given a triple or a GPU, llc would put that in the text. This pass is its first.
        let flags = ["-march=amdgcn", "-O0", "-stop-before=pre-isel-intrinsic-lowering"];
        let printed = self.tool(&Flags::default()).args(flags).run(ir)?.stdout;
        Ok(String::from_utf8_lossy(&printed).into_owned().into())
    }

    /// The GPUs that it has.
    pub fn gpus(&self) -> Result<Vec<String>, ToolError> {
        let help = self.tool(&Flags::default()).args(["-march=amdgcn", "-mcpu=help"]).run("")?.stderr;
        let gpus = help.lines().filter_map(|line| line.split_once(" - Select the "));
        Ok(gpus.map(|(name, _)| name.trim().to_owned()).collect())
    }

    /// Asks llc which passes it runs with these flags. That builds an empty module, and so also tries the flags.
    pub fn passes(&self, cpu: &str) -> Result<Passes, SetupError> {
        let flags = self.flags_for(cpu);
        let listing =
            if flags.has_new_pass_manager { "-print-pipeline-passes" } else { "-debug-pass=Arguments" };
        let output = self.tool(&flags).arg(listing).run("")?;
        let unknown = |kind: &str| {
            let warning = format!("' is not a recognized {kind}");
            output
                .stderr
                .lines()
                .find_map(|line| Some(line.split_once(&warning)?.0.strip_prefix('\'')?.to_owned()))
        };
        if let Some(error) = unknown("processor")
            .map(SetupError::UnknownGpu)
            .or(unknown("feature").map(SetupError::UnknownFeature))
        {
            return Err(error);
        }
        let passes = if flags.has_new_pass_manager {
            Passes::of_new_manager(&String::from_utf8_lossy(&output.stdout))
        } else {
            Passes::of_legacy_manager(&output.stderr)
        };
        passes.ok_or(SetupError::NoAllocator)
    }

    /// The relocatable object that LLVM makes of `ir` by itself. It is empty under a pass manager that emits no code.
    pub fn build(&self, target: Target, ir: &[u8]) -> Result<Vec<u8>, ToolError> {
        Ok(self.tool(&self.flags_for(target.name())).arg("-filetype=obj").run(ir)?.stdout)
    }

    /// The same for the machine that its flags name.
    pub fn object(&self, ir: &[u8]) -> Result<Output, ToolError> {
        self.tool(&self.flags_for("")).arg("-filetype=obj").run(ir)
    }

    /// Each run of a pass on a function that llc can skip, in order.
    pub fn optional_passes(&self, ir: &[u8]) -> Result<Vec<String>, ToolError> {
        let said = self.with(["-opt-bisect-limit=-1"]).object(ir)?.stderr;
        let name = |line: &str| {
            Some(
                line.strip_prefix("BISECT: running pass (")?
                    .split_once(") ")?
                    .1
                    .split_once(" on ")?
                    .0
                    .to_owned(),
            )
        };
        Ok(said.lines().filter_map(name).collect())
    }

    /// The same llc, which skips all but so many of those.
    pub fn with_first_optional_passes(&self, count: usize) -> Llc {
        self.with([format!("-opt-bisect-limit={count}")])
    }

    /// The instructions of llc's own text that llvm-mc refuses: each function's name, with the words for one.
    pub fn refused_instructions(&self, ir: &[u8]) -> Vec<(String, String)> {
        let flags = self.flags_for("");
        let Ok(Output { stdout, .. }) = self.tool(&flags).run(ir) else { return Vec::new() };
        let text = String::from_utf8_lossy(&stdout);
        let assembler = Tool::llvm_for("llvm-mc", flags.cpu.as_ref().and_then(|it| it.parse().ok()));
        let machine = flags.machine().map(|it| it.replace("-mtriple", "-triple").replace("-march", "-arch"));
        let Err(error) = assembler.args(machine).arg("-filetype=null").run(stdout.clone()) else {
            return Vec::new();
        };
        let lines = Vec::from_iter(text.lines());
        let refusal = |line: &str| {
            let (place, why) = line.strip_prefix("<stdin>:")?.split_once(": error: ")?;
            let before = lines.get(..place.split(':').next()?.parse().ok()?)?;
            let (name, _) = before
                .iter()
                .rev()
                .find_map(|it| it.trim().strip_prefix(".type")?.split_once(",@function"))?;
            let instruction = before.last()?.trim();
            (!instruction.starts_with('.')).then(|| {
                (name.trim().trim_matches('"').to_owned(), format!("llvm-mc refuses `{instruction}`: {why}"))
            })
        };
        error.stderr().lines().filter_map(refusal).collect()
    }

    /// The MIR that these passes make of `mir`.
    pub fn run_passes(&self, mir: &str, passes: &[String]) -> Result<String, ToolError> {
        let tool =
            self.tool(&self.flags_for("")).args(["-x=mir", &format!("-run-pass={}", passes.join(","))]);
        Ok(String::from_utf8_lossy(&tool.run(mir)?.stdout).into_owned())
    }

    /// The relocatable object that the passes after this one make of `mir`.
    pub fn finish_after(&self, pass: &str, mir: &str) -> Result<Vec<u8>, ToolError> {
        let flags = Flags { start: vec![format!("-start-after={pass}")], ..self.flags_for("") };
        Ok(self.tool(&flags).args(["-x=mir", "-filetype=obj"]).run(mir)?.stdout)
    }

    /// The relocatable object of MIR whose registers are allocated. LLVM's verifier checks it on the way.
    pub fn resume(&self, target: Target, passes: &Passes, mir: &str) -> Result<Vec<u8>, ToolError> {
        let flags = Flags { start: vec![passes.start_after_allocation()], ..self.flags_for(target.name()) };
        Ok(self.tool(&flags).args(["-x=mir", "-verify-machineinstrs", "-filetype=obj"]).run(mir)?.stdout)
    }

    /// The MIR of `ir` as the register allocator gets it, for a caller that does not have the passes.
    pub fn before_allocation(&self, target: Target, ir: &[u8]) -> Result<String, SetupError> {
        let [before, _] = self.passes(target.name())?.around(Stage::Allocation);
        Ok(self.mir(target.name(), ir, &before)?)
    }

    /// As [`Llc::resume`], for a caller that does not have the passes.
    pub fn finish(&self, target: Target, mir: &str) -> Result<Vec<u8>, SetupError> {
        Ok(self.resume(target, &self.passes(target.name())?, mir)?)
    }
}

/// Makes a loadable code object of a relocatable one.
pub fn link(object: Vec<u8>) -> Result<Vec<u8>, ToolError> {
    Ok(Tool::llvm("ld.lld").args(["-shared", "/dev/stdin", "-o", "-"]).run(object)?.stdout)
}
