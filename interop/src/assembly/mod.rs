//! Whole kernels as assembly text. Generators use macros and expressions freely, so LLVM assembles these.

mod includes;
mod lines;

use std::borrow::Cow;

pub use includes::{IncludeError, Includes};
pub use lines::{MAIN_FILE, Origin, directive_arguments, lines_with_origins, misread_line};
use wavecheck_amd::target::{Feature, Target};
use wavecheck_core::lanes::WaveSize;

use crate::code_object::turns_xnack_off;
use crate::llc::link;
use crate::tool::{Tool, ToolError};

/// Those that name the GPU, with a triple before it.
pub const TARGET_DIRECTIVES: [&str; 2] = [".amdgcn_target", ".amd_amdgpu_isa"];
/// Debug information that only newer assemblers know. Triton is built on one.
const NEWER_DIRECTIVES: [&str; 4] = [
    ".cfi_llvm_register_pair",
    ".cfi_llvm_vector_registers",
    ".cfi_llvm_vector_offset",
    ".cfi_llvm_vector_register_mask",
];

/// After some errors llvm-mc skips past the line's end in search of one, and never stops if there is no other.
const POSTLUDE: &str = "\n\n\n";

/// How llvm-mc is run.
#[derive(Clone, Debug)]
pub struct Assembler {
    pub target: Target,
    pub wave: WaveSize,
    /// As `-mattr` takes them, such as `+xnack`.
    pub features: Vec<String>,
    /// What [`named_target`] has found in the text, which is then accepted however its triple is spelled.
    pub named_target: Option<String>,
    pub includes: Includes,
}

/// The bytes of a loadable code object, of a text from [`write_text`](crate::code_object::write_text).
pub fn build(text: &str, target: Target, wave: WaveSize) -> Result<Vec<u8>, ToolError> {
    let features = Vec::from_iter(turns_xnack_off(target).then(|| "-xnack".to_owned()));
    Assembler { target, wave, features, named_target: None, includes: Includes::default() }.build(text)
}

impl Assembler {
    /// The bytes of a loadable code object.
    pub fn build(&self, text: &str) -> Result<Vec<u8>, ToolError> {
        link(self.assemble(text)?)
    }

    /// The bytes of an unlinked one.
    pub fn assemble(&self, text: &str) -> Result<Vec<u8>, ToolError> {
        let mut features = vec![format!("+wavefrontsize{}", self.wave.lanes())];
        features.extend(self.features.iter().cloned());
        if self.target.has(Feature::True16) {
            // With this a 16-bit operand can be `v0.l` as well as `v0`.
            features.push("+real-true16".to_owned());
        }
        let mut prelude = String::from_iter(NEWER_DIRECTIVES.map(|name| overriding(name, &[])));
        if let Some(named) = &self.named_target {
            let body =
                [&format!(r#".ifnc "\value","{named}""#), r#".error "this names a second target""#, ".endif"];
            prelude.extend(TARGET_DIRECTIVES.map(|name| overriding(name, &body)));
        }
        let is_pal = self.named_target.as_ref().is_some_and(|named| named.contains("-amdpal"));
        let tool = llvm_mc(if is_pal { "amdpal" } else { "amdhsa" }, self.target, &self.includes).args([
            &format!("-mattr={}", features.join(",")),
            "-filetype=obj",
            "-o",
            "-",
        ]);
        Ok(tool.run(prelude + &without_prefetch_sizes(text) + POSTLUDE)?.stdout)
    }
}

fn llvm_mc(system: &str, target: Target, includes: &Includes) -> Tool {
    includes
        .given_to(Tool::llvm_for("llvm-mc", Some(target)))
        .args([format!("-triple=amdgcn-amd-{system}"), format!("-mcpu={target}")])
}

/// A macro, which goes before the directive of its name. A carriage return ends a statement, but is not counted as a
/// line, so the text after this keeps its line numbers.
fn overriding(directive: &str, body: &[&str]) -> String {
    let body = String::from_iter(body.iter().flat_map(|statement| [statement, "\r"]));
    format!(".macro {directive} value, rest:vararg\r{body}.endm\r")
}

/// Newer compilers give this hint by a function that LLVM 22 lacks. It changes only how soon code is fetched.
fn without_prefetch_sizes(text: &str) -> Cow<'_, str> {
    const FUNCTION: &str = "instprefsize(";
    let is_hint =
        |line: &str| line.trim_start().starts_with(".amdhsa_inst_pref_size") && line.contains(FUNCTION);
    match text.contains(FUNCTION) {
        true => text.split_inclusive('\n').map(|line| if is_hint(line) { "\n" } else { line }).collect(),
        false => text.into(),
    }
}

/// The argument of the first of the [`TARGET_DIRECTIVES`] that the assembler gets to, past comments, conditions,
/// macros and includes. It must be told some GPU to get there.
pub fn named_target(text: &str, any: Target, includes: &Includes) -> Result<Option<String>, ToolError> {
    const MARK: &str = "wavecheck-target=";
    let body = [&format!(r#".print "{MARK}\value""#), ".end"];
    let prelude = String::from_iter(TARGET_DIRECTIVES.map(|name| overriding(name, &body)));
    let tool = llvm_mc("amdhsa", any, includes).arg("-filetype=null").complaining_on_stdout();
    let printed = match tool.run(prelude + text + POSTLUDE) {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        // That GPU may lack the instructions before the directive. The real run reports any real error.
        Err(ToolError::Failed { stderr, .. }) => stderr,
        Err(error) => return Err(error),
    };
    Ok(printed.lines().find_map(|line| line.strip_prefix(MARK)).map(str::to_owned))
}

/// Runs the C preprocessor, as Clang does on a `.S` file. The result has the markers of [`lines_with_origins`].
pub fn preprocess(
    text: &str,
    target: Option<Target>,
    includes: &Includes,
    definitions: &[String],
) -> Result<String, ToolError> {
    let tool = includes
        .given_to(Tool::llvm_for("clang", target))
        .args(["-E", "-x", "assembler-with-cpp", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-"])
        .args(target.map(|target| format!("-mcpu={target}")))
        .args(definitions.iter().map(|definition| format!("-D{definition}")));
    Ok(String::from_utf8_lossy(&tool.run(text)?.stdout).into_owned())
}
