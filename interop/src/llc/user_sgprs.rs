//! Makes llc count a kernel's user SGPRs rightly when it resumes from MIR.
//!
//! The hardware puts the workgroup's ids after as many user SGPRs as the kernel descriptor states. On GPUs with
//! the `user-sgpr-init16-bug`, such as gfx1100 in wave32, LLVM pads those with dead inputs. MIR does not record
//! the padding: llc's reader adds up the entries of `argumentInfo`, and the descriptor then puts the ids where
//! the code does not read them. The one entry of any size is that of preloaded arguments. These GPUs preload
//! nothing, so the padding is recorded there and changes only the count.

use crate::mir::Ir;
use crate::mir::register;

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
const ARGUMENTS: &str = "argumentInfo:";
const PRELOADED: &str = "numKernargPreloadSGPRs:";

/// The MIR comes from an LLVM that has no field in which to record the padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "llc would resume from this MIR with a kernel descriptor that puts the workgroup ids in the wrong SGPRs"
)]
pub struct PaddingLost;

/// The MIR document of a kernel in the module `ir` with its padding recorded, or none if that needs no change.
pub fn with_padding_recorded(kernel: &str, ir: &Ir) -> Result<Option<String>, PaddingLost> {
    let header = || kernel.split_inclusive('\n').take_while(|line| !line.starts_with("body:"));
    let line_of = |key: &str| header().find(|line| line.trim_start().starts_with(key));
    let registers = |key: &str| {
        let name = line_of(&format!("{key}:"))?.split_once('$')?.1.split(['\'', '"']).next()?;
        Some(register::physical(name)?.tuple()?.bytes.registers())
    };
    let counted: usize = USER_INPUTS.into_iter().filter_map(registers).map(|it| it.len()).sum();
    let padding = registers(GROUP_ID).map_or(0, |id| id.start.saturating_sub(counted));
    // Where arguments really are preloaded, they fill the gap, and llc counts them.
    let preloads =
        line_of(PRELOADED).is_some_and(|line| line.trim().trim_start_matches(PRELOADED).trim() != "0");
    let Some(arguments) = line_of(ARGUMENTS).filter(|_| padding > 0 && !preloads) else { return Ok(None) };
    if ir.has_old_layout {
        return Err(PaddingLost);
    }
    let indentation = &arguments[..arguments.len() - arguments.trim_start().len()];
    let recorded = format!(
        "{indentation}{PRELOADED} {padding}\n{arguments}{indentation}  firstKernArgPreloadReg: {{ reg: '$sgpr{counted}' }}\n"
    );
    let without_zero =
        line_of(PRELOADED).map_or_else(|| kernel.to_owned(), |line| kernel.replacen(line, "", 1));
    Ok(Some(without_zero.replacen(arguments, &recorded, 1)))
}
