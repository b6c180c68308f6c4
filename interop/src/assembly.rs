//! Whole kernels as assembly text. Generators use macros and expressions freely, so LLVM assembles these.

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;

use crate::llc::link;
use crate::tool::{Tool, ToolError};

/// What follows the first use of a directive.
fn argument<'a>(text: &'a str, directive: &str) -> Option<&'a str> {
    text[memchr::memmem::find(text.as_bytes(), directive.as_bytes())?..].split_whitespace().nth(1)
}

/// Such as `gfx90a:xnack-`.
pub fn target_id(text: &str) -> Option<&str> {
    let id = argument(text, ".amdgcn_target")?.trim_matches('"');
    Some(&id[id.find("gfx")?..])
}

pub fn wave(text: &str) -> Option<WaveSize> {
    argument(text, ".amdhsa_wavefront_size32").map(|it| if it == "0" { WaveSize::W64 } else { WaveSize::W32 })
}

/// The bytes of a loadable code object.
pub fn build(text: &str, target: Target, wave: WaveSize) -> Result<Vec<u8>, ToolError> {
    let settings = target_id(text).into_iter().flat_map(|id| id.split(':').skip(1));
    let features = settings
        .filter_map(|it| it.split_at_checked(it.len().checked_sub(1)?))
        .map(|(name, sign)| format!(",{sign}{name}"));
    let attributes = format!("-mattr=+wavefrontsize{}{}", wave.lanes(), String::from_iter(features));
    let tool = Tool::llvm("llvm-mc").args(["-triple=amdgcn-amd-amdhsa", "-filetype=obj", "-o", "-"]);
    link(tool.args([format!("-mcpu={target}"), attributes]).run(text.as_bytes())?.stdout)
}
