//! The machine instructions of copies, swaps, spills and reloads.

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::isa::{Inst, Modifier, Operand};
use wavecheck_core::problem::{Edit, Lanes, Location};

use super::{EmitError, Options};
use crate::encode::pack;

pub(super) fn register(location: Location) -> Operand {
    let number = location.offset() as u16 / DWORD;
    match File::of(location.bank()) {
        File::Scalar => Operand::from_code(number.into(), 0).unwrap_or(Operand::Sgpr(number)),
        _ => Operand::Vgpr(number),
    }
}

/// They change what the edit names and nothing else, not even `scc`. Only a slot that is too far
/// for an offset takes `m0`, which selection never uses.
pub fn lower_edit(options: Options, edit: &Edit) -> Result<SmallVec<[Inst; 2]>, EmitError> {
    use Location::{Lane, Register, Slot};
    let build = |mnemonic, operands: &[Operand]| Inst::build(options.target, mnemonic, operands, &[]);
    let (off, is_scalar) = (Operand::Off, |location: Location| location.bank() == File::Scalar.bank());
    let inst = match *edit {
        Edit::Swap { bank, offsets, bytes: DWORD, lanes: Lanes::Running } => {
            build("v_swap_b32", &offsets.map(|offset| register(Register { bank, offset })))
        }
        Edit::Move { to, from, bytes: 8, .. } if is_scalar(to) => {
            build("s_mov_b64", &[to, from].map(register))
        }
        Edit::Move { to, from, bytes: DWORD, lanes: Lanes::Running } => match (to, from) {
            (Slot { offset, .. }, _) => {
                return at_slot(options, "scratch_store_b32", [off, register(from)], offset);
            }
            (_, Slot { offset, .. }) => {
                return at_slot(options, "scratch_load_b32", [register(to), off], offset);
            }
            (Lane { lane, .. }, _) => {
                build("v_writelane_b32", &[register(to), register(from), Operand::Int(lane as i8)])
            }
            (_, Lane { lane, .. }) => {
                build("v_readlane_b32", &[register(to), register(from), Operand::Int(lane as i8)])
            }
            _ => build(if is_scalar(to) { "s_mov_b32" } else { "v_mov_b32" }, &[to, from].map(register)),
        },
        _ => return Err(EmitError::Edit(edit.clone())),
    };
    Ok(smallvec![inst?])
}

fn at_slot(
    Options { target, wave, .. }: Options,
    mnemonic: &str,
    [a, b]: [Operand; 2],
    offset: u32,
) -> Result<SmallVec<[Inst; 2]>, EmitError> {
    let near = Inst::build(target, mnemonic, &[a, b, Operand::Off], &[(Modifier::Offset, offset as i32)])?;
    if pack(&near, wave).1 {
        return Ok(smallvec![near]);
    }
    Ok(smallvec![
        Inst::build(target, "s_mov_b32", &[Operand::M0, Operand::Literal(offset)], &[])?,
        Inst::build(target, mnemonic, &[a, b, Operand::M0], &[])?
    ])
}
