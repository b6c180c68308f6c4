//! The machine instructions of copies, swaps, spills and reloads.

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::isa::{BuildError, Inst, Modifier, Operand, code};
use wavecheck_amd::target::Target;
use wavecheck_core::problem::{Edit, Lanes, Location};

use super::template::register;
use super::{EmitError, Options};
use crate::encode::pack;

/// They change what the edit names and nothing else, not even `scc`. Only a slot that an offset
/// alone cannot reach takes `m0`, which selection never uses.
pub fn lower_edit(options: Options, edit: &Edit) -> Result<SmallVec<[Inst; 2]>, EmitError> {
    use Location::{Lane, Register, Slot};
    let build = |mnemonic, operands: &[Operand]| Inst::build(options.target, mnemonic, operands, &[]);
    let (off, is_scalar) = (Operand::Off, |location: Location| location.bank() == File::Scalar.bank());
    let is_agpr = |location: Location| location.bank() == File::Accumulator.bank();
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
            _ if is_agpr(to) || is_agpr(from) => {
                let mnemonic = if is_agpr(to) { "v_accvgpr_write_b32" } else { "v_accvgpr_read_b32" };
                let row = options
                    .target
                    .table()
                    .opcodes(mnemonic)
                    .next()
                    .ok_or_else(|| EmitError::Edit(edit.clone()))?;
                Inst::new(row, &[to, from].map(register))
            }
            _ => build(if is_scalar(to) { "s_mov_b32" } else { "v_mov_b32" }, &[to, from].map(register)),
        },
        _ => return Err(EmitError::Edit(edit.clone())),
    };
    Ok(smallvec![inst?])
}

/// What a kernel that uses scratch must do first, where the hardware does not.
pub(super) fn set_up_scratch(target: Target) -> Result<Vec<Inst>, BuildError> {
    const HARDWARE_REGISTERS: [i32; 2] = [20, 21];
    let [base, offset] = Descriptor::SCRATCH_SGPRS;
    let (is_rdna, [low, high]) = (target.family().is_rdna(), [base, base + 1].map(Operand::Sgpr));
    let sum = if is_rdna {
        [low, high]
    } else {
        [0, 1].map(|half| Operand::Sgpr(code::FLAT_SCRATCH as u16 + half))
    };
    let build = |operation, operands: &[Operand]| Inst::build(target, operation, operands, &[]);
    let added = [
        build("s_add_u32", &[sum[0], low, Operand::Sgpr(offset)]),
        build("s_addc_u32", &[sum[1], high, Operand::Int(0)]),
    ];
    let halves = HARDWARE_REGISTERS.into_iter().zip(sum).filter(|_| is_rdna);
    added
        .into_iter()
        .chain(
            halves.map(|(register, half)| build("s_setreg_b32", &[Operand::Imm(register | 31 << 11), half])),
        )
        .collect()
}

fn at_slot(
    Options { target, wave, .. }: Options,
    mnemonic: &str,
    [a, b]: [Operand; 2],
    offset: u32,
) -> Result<SmallVec<[Inst; 2]>, EmitError> {
    let near = Inst::build(target, mnemonic, &[a, b, Operand::Off], &[(Modifier::Offset, offset as i32)]);
    if let Some(near) = near.ok().filter(|near| pack(near, wave).1) {
        return Ok(smallvec![near]);
    }
    Ok(smallvec![
        Inst::build(target, "s_mov_b32", &[Operand::M0, Operand::Literal(offset)], &[])?,
        Inst::build(target, mnemonic, &[a, b, Operand::M0], &[])?
    ])
}
