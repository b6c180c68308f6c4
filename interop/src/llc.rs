//! LLVM's code generator, stopped and resumed around register allocation.

use std::ffi::OsString;
use std::path::PathBuf;

use wavecheck_amd::target::Target;

use crate::tool::{Tool, ToolError};

#[derive(Clone, Debug, Default)]
pub struct Llc {
    /// `llc-22`, if none is given.
    pub program: Option<PathBuf>,
    pub flags: Vec<OsString>,
}

impl Llc {
    fn tool(&self, target: Target) -> Tool {
        let tool =
            self.program.as_ref().map_or_else(|| Tool::llvm("llc"), |program| Tool::new(program, "llvm-22"));
        tool.args(["-mtriple=amdgcn-amd-amdhsa", &format!("-mcpu={target}"), "-o", "-"]).args(&self.flags)
    }

    /// The MIR of `ir` as the register allocator gets it.
    pub fn before_allocation(&self, target: Target, ir: &[u8]) -> Result<String, ToolError> {
        Ok(String::from_utf8_lossy(&self.tool(target).arg("-stop-before=greedy").run(ir)?.stdout)
            .into_owned())
    }

    /// The relocatable object that LLVM makes of `ir` by itself.
    pub fn build(&self, target: Target, ir: &[u8]) -> Result<Vec<u8>, ToolError> {
        Ok(self.tool(target).arg("-filetype=obj").run(ir)?.stdout)
    }

    /// The relocatable object of MIR whose registers are allocated. LLVM's verifier checks it on the way.
    pub fn finish(&self, target: Target, mir: &str) -> Result<Vec<u8>, ToolError> {
        let flags = ["-x=mir", "-start-after=virtregrewriter,2", "-verify-machineinstrs", "-filetype=obj"];
        Ok(self.tool(target).args(flags).run(mir)?.stdout)
    }
}

/// Makes a loadable code object of a relocatable one.
pub fn link(object: Vec<u8>) -> Result<Vec<u8>, ToolError> {
    Ok(Tool::llvm("ld.lld").args(["-shared", "/dev/stdin", "-o", "-"]).run(object)?.stdout)
}
