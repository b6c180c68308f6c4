//! Makes llc count a kernel's user SGPRs rightly when it resumes from MIR.
//!
//! The hardware puts the workgroup's ids after as many user SGPRs as the kernel descriptor states. On GPUs with
//! the `user-sgpr-init16-bug`, such as gfx1100 in wave32, LLVM pads those with dead inputs. MIR does not record
//! the padding: llc's reader adds up the entries of `argumentInfo`, and the descriptor then puts the ids where
//! the code does not read them. The one entry of any size is that of preloaded arguments. These GPUs preload
//! nothing, so the padding is recorded there and changes only the count.

use std::fmt::Write;

use crate::mir::register::Physical;

/// The entries of `argumentInfo` that llc's reader counts as user SGPRs.
const USER_INPUTS: [&str; 7] = [
    "privateSegmentBuffer",
    "dispatchPtr",
    "queuePtr",
    "kernargSegmentPtr",
    "dispatchID",
    "flatScratchInit",
    "implicitBufferPtr",
];
/// The first system SGPR of every kernel that has any.
const GROUP_ID: &str = "workGroupIDX";
const ARGUMENTS: &str = "\n  argumentInfo:\n";
const PRELOADED: &str = "\n  numKernargPreloadSGPRs:";

/// The MIR comes from an LLVM that has no field in which to record the padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "llc would resume from this MIR with a kernel descriptor that puts the workgroup ids in the wrong SGPRs"
)]
pub struct PaddingLost;

/// The MIR document of a kernel with its padding recorded, or none if that needs no change.
pub fn with_padding_recorded(kernel: &str) -> Result<Option<String>, PaddingLost> {
    let Some((head, tail)) = kernel.split_once(ARGUMENTS) else { return Ok(None) };
    let registers = |key: &str| {
        let mut entries = tail.lines().take_while(|line| line.starts_with("    "));
        let entry = entries.find_map(|line| line.trim_start().strip_prefix(key)?.strip_prefix(':'))?;
        let name = entry.split_once('$')?.1.split(['\'', '"']).next()?;
        Some(Physical::parse(name)?.tuple()?.bytes.registers())
    };
    let field = tail.split_once(PRELOADED).and_then(|(before, rest)| Some((before, rest.split_once('\n')?)));
    let counted: usize = USER_INPUTS.into_iter().filter_map(registers).map(|it| it.len()).sum();
    let padding = registers(GROUP_ID).map_or(0, |id| id.start.saturating_sub(counted));
    match field {
        _ if padding == 0 => Ok(None),
        // The gap holds arguments that really are preloaded, and llc counts those.
        Some((_, (preloaded, _))) if preloaded.trim() != "0" => Ok(None),
        Some((between, (_, rest))) => {
            let mut text =
                format!("{head}{ARGUMENTS}    firstKernArgPreloadReg: {{ reg: '$sgpr{counted}' }}\n");
            let _ = write!(text, "{between}{PRELOADED} {padding}\n{rest}");
            Ok(Some(text))
        }
        None => Err(PaddingLost),
    }
}
