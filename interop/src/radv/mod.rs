//! Mesa's Vulkan driver for AMD, which compiles shaders with ACO for a GPU that is not there.

mod spirv;

use std::path::PathBuf;
use std::{fs, io};

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use crate::aco::Listing;
use crate::glsl;
use crate::tool::{TemporaryFolder, Tool, ToolError};

/// Each GPU, and the names that versions of Mesa have for it.
const FAMILIES: [(&str, &[&str]); 5] = [
    ("gfx900", &["vega10"]),
    ("gfx906", &["vega20"]),
    ("gfx1010", &["navi10"]),
    ("gfx1030", &["navi21"]),
    ("gfx1100", &["gfx1100", "navi31"]),
];
/// The line that the host writes into the log before each shader.
pub const NEXT_SHADER: &str = "wavecheck: next shader";
const GLSLANG: &str = "glslangValidator";
const PACKAGE: &str = "mesa-vulkan-drivers";

/// The driver runs in a process of its own, which may crash.
#[derive(Clone, Debug)]
pub struct Radv {
    /// A program and its first argument. It is given a wave size and the names of entry points, reads their
    /// SPIR-V, and creates a pipeline for each.
    pub host: (PathBuf, &'static str),
}

#[derive(Debug, thiserror::Error)]
pub enum BuildError {
    /// Nothing of ACO's has run.
    #[error(transparent)]
    Setup(#[from] ToolError),
    /// With the index of the shader that it was at.
    #[error("{1}")]
    Driver(usize, ToolError),
}

impl Radv {
    pub fn has(target: Target) -> bool {
        FAMILIES.iter().any(|it| it.0 == target.name())
    }

    pub fn gpus() -> String {
        FAMILIES.map(|it| it.0).join(", ")
    }

    /// The log of each function of a [`glsl::shader`], with ACO's dumps and the machine code.
    pub fn build(
        &self,
        target: Target,
        wave: WaveSize,
        source: &str,
        count: usize,
    ) -> Result<Vec<String>, BuildError> {
        let names = Vec::from_iter((0..count).map(glsl::function_name));
        let unreadable = || ToolError::Io {
            program: GLSLANG.to_owned(),
            cause: io::Error::other("its SPIR-V cannot be read"),
        };
        let module = spirv::with_entry_points(&spirv_of(source)?, &names).ok_or_else(unreadable)?;
        let (program, command) = &self.host;
        let tool = Tool::new(program, PACKAGE)
            .args([command, &*wave.to_string()])
            .args(&names)
            .env("VK_LOADER_DRIVERS_SELECT", "*radeon*")
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .env("RADV_DEBUG", "nocache,shaders")
            .env("ACO_DEBUG", "validatera,liveinfo");
        let mut failure =
            ToolError::Missing { program: format!("RADV for {target}"), package: PACKAGE.to_owned() };
        for family in FAMILIES.iter().filter(|it| it.0 == target.name()).flat_map(|it| it.1) {
            match tool.clone().env("RADV_FORCE_FAMILY", family).run(module.clone()) {
                Ok(output) => {
                    return Ok(output.stderr.split(NEXT_SHADER).skip(1).map(String::from).collect());
                }
                Err(error) if error.stderr().contains("Unknown family") => {}
                Err(error) => failure = error,
            }
        }
        Err(match failure.stderr().matches(NEXT_SHADER).count().checked_sub(1) {
            Some(index) => BuildError::Driver(index, last_words(failure)),
            None => BuildError::Setup(failure),
        })
    }
}

/// Without the dumps of the shaders before, and with ACO's own complaint first if it has one.
fn last_words(mut error: ToolError) -> ToolError {
    if let ToolError::Crashed { program, stderr, .. } | ToolError::Failed { program, stderr, .. } = &mut error
    {
        let own = stderr.rsplit(NEXT_SHADER).next().unwrap_or_default();
        let start = own.find("ACO ERROR").or(own.trim_end().rfind('\n')).unwrap_or(0);
        (*stderr, *program) = (own[start..].to_owned(), "RADV".to_owned());
    }
    error
}

fn spirv_of(source: &str) -> Result<Vec<u8>, ToolError> {
    let broken = |cause: io::Error| ToolError::Io { program: GLSLANG.to_owned(), cause };
    let folder = TemporaryFolder::new().map_err(broken)?;
    let output = folder.path().join("shader.spv");
    Tool::new(GLSLANG, "glslang-tools")
        .args(["--target-env", "vulkan1.2", "--quiet", "--stdin", "-S", "comp", "-o"])
        .arg(&output)
        .complaining_on_stdout()
        .run(source)?;
    fs::read(output).map_err(broken)
}

/// The bytes of the disassembly in one shader's log. None if it has none, or a line that is not known.
pub fn machine_code(log: &str) -> Option<Vec<u8>> {
    Some(Listing::read(log, log)?.insts.into_iter().flat_map(|it| it.bytes).collect())
}

/// Whether a shader gets the address of the driver's own tables in `s[0:1]`, and its push constant in the two SGPRs after.
pub fn has_constant_in_sgprs(log: &str) -> bool {
    let start =
        log.rsplit_once("After RA:").and_then(|it| it.1.lines().find(|it| it.ends_with("p_startpgm")));
    let places = start.into_iter().flat_map(|it| it.split(',')).filter_map(|it| it.rsplit(':').next());
    places.take(3).eq(["s[0-1]", "s[2]", "s[3]"])
}

#[cfg(test)]
mod tests {
    #[test]
    fn repeated_instructions_are_spelled_out() {
        let log =
            "\ndisasm:\nBB0:\n\ta ; 00000001 00000002\n\tb ; 00000003\n\t(then repeated 2 times)\n\nrest";
        assert_eq!(super::machine_code(log), Some([1_u32, 2, 3, 3, 3].map(u32::to_le_bytes).concat()));
        assert_eq!(super::machine_code("\ndisasm:\n\tno words\n"), None);
    }
}
