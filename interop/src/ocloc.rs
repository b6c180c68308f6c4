//! Intel's offline compiler for OpenCL C.

use std::{fs, io};

use wavecheck_xe::target::Target;

use crate::tool::{TemporaryFolder, Tool, ToolError};

const PROGRAM: &str = "ocloc";

/// The zebin of `source`.
pub fn build(target: Target, source: &str) -> Result<Vec<u8>, ToolError> {
    let broken = |cause: io::Error| ToolError::Io { program: PROGRAM.to_owned(), cause };
    // It reads and writes only files.
    let folder = TemporaryFolder::new().map_err(broken)?;
    let input = folder.path().join("kernels.cl");
    fs::write(&input, source).map_err(broken)?;
    Tool::new(PROGRAM, "intel-opencl-icd")
        .args([
            "compile",
            "-q",
            "-device",
            target.ocloc_device(),
            "--format",
            "zebin",
            "-options",
            "-w -cl-std=CL2.0",
        ])
        .args(["-output", "built", "-output_no_suffix", "-out_dir"])
        .args([folder.path(), "-file".as_ref(), &input])
        .working_in(folder.path())
        .temporary_files_in(folder.path())
        .complaining_on_stdout()
        .run("")?;
    fs::read(folder.path().join("built")).map_err(broken)
}
