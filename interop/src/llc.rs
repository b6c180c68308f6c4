//! LLVM's code generator, stopped and resumed around register allocation.

use std::borrow::Cow;
use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use wavecheck_amd::target::Target;

use crate::mir::Stage;
use crate::tool::{Tool, ToolError};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Llc {
    /// `llc-22`, if none is given.
    pub program: Option<PathBuf>,
    pub flags: Vec<OsString>,
}

impl Llc {
    /// `cpu` is a GPU's name. A `-mcpu` among the flags goes before it.
    fn tool(&self, cpu: &str) -> Tool {
        let tool =
            self.program.as_ref().map_or_else(|| Tool::llvm("llc"), |program| Tool::new(program, "llvm-22"));
        let defaults = [("mtriple", "amdgcn-amd-amdhsa"), ("mcpu", cpu)]
            .into_iter()
            .filter(|(name, _)| self.flag(name).is_none());
        tool.args(defaults.map(|(name, value)| format!("-{name}={value}")))
            .args(["-o", "-"])
            .args(&self.flags)
    }

    /// The same llc at `-O0`, for the same machine.
    pub fn unoptimised(&self) -> Llc {
        let kept = ["mtriple", "mcpu", "mattr"]
            .into_iter()
            .filter_map(|name| Some(format!("-{name}={}", self.flag(name)?)));
        Llc {
            program: self.program.clone(),
            flags: kept.chain(["-O0".to_owned()]).map(OsString::from).collect(),
        }
    }

    /// The value of `-name=value` among the flags.
    pub fn flag(&self, name: &str) -> Option<&str> {
        self.flags
            .iter()
            .rev()
            .find_map(|flag| flag.to_str()?.trim_start_matches('-').strip_prefix(name)?.strip_prefix('='))
    }

    /// The MIR of `ir` at a place such as `-stop-before=greedy`.
    pub fn mir(&self, cpu: &str, ir: &[u8], stop: &str) -> Result<String, ToolError> {
        Ok(String::from_utf8_lossy(&self.tool(cpu).arg(stop).run(ir)?.stdout).into_owned())
    }

    /// Text in which to look up the functions of `ir` and their attributes. For bitcode, llc prints it.
    pub fn readable<'a>(&self, ir: &'a [u8]) -> Result<Cow<'a, str>, ToolError> {
        // Given a GPU, llc would name it in every function that names none.
        str::from_utf8(ir).map(Cow::from).or_else(|_| self.mir("", ir, "-stop-after=verify").map(Cow::from))
    }

    /// Asks llc which passes it runs with these flags. None if they allocate no registers.
    pub fn passes(&self, cpu: &str) -> Result<Option<Passes>, ToolError> {
        let listing = self.tool(cpu).arg("-debug-pass=Arguments").run("")?.stderr;
        let lists = listing.lines().filter_map(|line| line.strip_prefix("Pass Arguments:"));
        Ok(Passes::new(
            lists
                .flat_map(str::split_ascii_whitespace)
                .map(|name| name.trim_start_matches('-').to_owned())
                .collect(),
        ))
    }

    /// The MIR of `ir` as the register allocator gets it.
    pub fn before_allocation(&self, target: Target, ir: &[u8]) -> Result<String, ToolError> {
        self.mir(target.name(), ir, "-stop-before=greedy")
    }

    /// The relocatable object that LLVM makes of `ir` by itself.
    pub fn build(&self, target: Target, ir: &[u8]) -> Result<Vec<u8>, ToolError> {
        Ok(self.tool(target.name()).arg("-filetype=obj").run(ir)?.stdout)
    }

    /// The relocatable object of MIR whose registers are allocated. LLVM's verifier checks it on the way.
    pub fn finish(&self, target: Target, mir: &str) -> Result<Vec<u8>, ToolError> {
        let flags = ["-x=mir", "-start-after=virtregrewriter,2", "-verify-machineinstrs", "-filetype=obj"];
        Ok(self.tool(target.name()).args(flags).run(mir)?.stdout)
    }
}

/// The passes of one run of llc.
#[derive(Clone, Debug)]
pub struct Passes {
    names: Vec<String>,
    /// From the first allocator to the last pass that replaces virtual registers.
    allocation: RangeInclusive<usize>,
}

impl Passes {
    pub const FRAME_LOWERING: &str = "prologepilog";
    const ALLOCATORS: [&str; 3] = ["greedy", "regallocfast", "regallocbasic"];
    /// What is in the names of the passes that only look.
    const ANALYSES: [&str; 14] = [
        "domtree", "loops", "freq", "remark", "analysis", "info", "live", "indexes", "Info", "layout",
        "cycles", "resource", "tracker", "aa",
    ];

    fn new(names: Vec<String>) -> Option<Passes> {
        let first = names.iter().position(|name| Passes::ALLOCATORS.contains(&name.as_str()))?;
        let last = names.iter().rposition(|name| name == "virtregrewriter" || name == "regallocfast")?;
        Some(Passes { names, allocation: first..=last })
    }

    /// Such as `greedy,2` for the third of that name, as llc's flags take it.
    fn instance(&self, at: usize) -> String {
        let name = &self.names[at];
        match self.names[..at].iter().filter(|it| *it == name).count() {
            0 => name.clone(),
            earlier => format!("{name},{earlier}"),
        }
    }

    /// The flags that stop llc just before a stage, and just after it.
    pub fn around(&self, stage: Stage) -> [String; 2] {
        let name = |&at: &usize| {
            if stage == Stage::Allocation { self.instance(at) } else { Passes::FRAME_LOWERING.to_owned() }
        };
        [
            format!("-stop-before={}", name(self.allocation.start())),
            format!("-stop-after={}", name(self.allocation.end())),
        ]
    }

    /// The allocators, which take SGPRs, then any whole-wave registers, then VGPRs.
    pub fn allocators(&self) -> Vec<String> {
        self.allocation
            .clone()
            .filter(|&at| Passes::ALLOCATORS.contains(&self.names[at].as_str()))
            .map(|at| self.instance(at))
            .collect()
    }

    /// Those that change code after allocation, save frame lowering.
    pub fn after_allocation(&self) -> Vec<&str> {
        let later = self.names[self.allocation.end() + 1..].iter().map(String::as_str);
        later
            .filter(|name| {
                *name != Passes::FRAME_LOWERING && !Passes::ANALYSES.iter().any(|part| name.contains(part))
            })
            .collect()
    }
}

/// Makes a loadable code object of a relocatable one.
pub fn link(object: Vec<u8>) -> Result<Vec<u8>, ToolError> {
    Ok(Tool::llvm("ld.lld").args(["-shared", "/dev/stdin", "-o", "-"]).run(object)?.stdout)
}
