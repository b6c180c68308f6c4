//! The machine instructions of copies, swaps, spills and reloads.

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::isa::syntax::HardwareBits;
use wavecheck_amd::isa::{BuildError, Inst, Modifier, Operand, code};
use wavecheck_amd::target::{Feature, Target};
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
    const HARDWARE_REGISTERS: [u32; 2] = [20, 21];
    let [base, offset] = Descriptor::SCRATCH_SGPRS;
    let (is_operand, [low, high]) = (!target.has(Feature::FixedSgprs), [base, base + 1].map(Operand::Sgpr));
    let sum = if is_operand {
        [0, 1].map(|half| Operand::Sgpr(code::FLAT_SCRATCH as u16 + half))
    } else {
        [low, high]
    };
    let build = |operation, operands: &[Operand]| Inst::build(target, operation, operands, &[]);
    let added = [
        build("s_add_u32", &[sum[0], low, Operand::Sgpr(offset)]),
        build("s_addc_u32", &[sum[1], high, Operand::Int(0)]),
    ];
    let whole = |register| Operand::Imm(HardwareBits { register, start: 0, width: 32 }.immediate() as i32);
    let halves = HARDWARE_REGISTERS.into_iter().zip(sum).filter(|_| !is_operand);
    added
        .into_iter()
        .chain(halves.map(|(register, half)| build("s_setreg_b32", &[whole(register), half])))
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

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(target: Target, insts: &[Inst]) -> String {
        Vec::from_iter(insts.iter().map(|it| it.printed(target, target.default_wave_size()).to_string()))
            .join("; ")
    }

    /// The model does not follow the base of scratch, so no run would notice. These are llc's sequences.
    #[test]
    fn scratch_is_set_up_as_llvm_does_it() {
        let [gfx900, gfx1030] = ["gfx900", "gfx1030"]
            .map(|name| name.parse().unwrap())
            .map(|it| printed(it, &set_up_scratch(it).unwrap()));
        assert_eq!(gfx900, "s_add_u32 flat_scratch_lo, s2, s16; s_addc_u32 flat_scratch_hi, s3, 0");
        assert_eq!(
            gfx1030,
            "s_add_u32 s2, s2, s16; s_addc_u32 s3, s3, 0; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s2; s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s3"
        );
    }

    #[test]
    fn each_route_has_its_instruction() {
        let [s, v, a] = [File::Scalar, File::Vector, File::Accumulator]
            .map(|file| move |number: u16| Location::Register { bank: file.bank(), offset: DWORD * number });
        let (bank, lanes, target) = (File::Vector.bank(), Lanes::Running, "gfx942".parse().unwrap());
        let (slot, lane) =
            (|offset| Location::Slot { bank, offset }, Location::Lane { bank, offset: 4, lane: 7 });
        let moved = |to, from, bytes| Edit::Move { to, from, bytes, lanes };
        for (edit, expected) in [
            (moved(s(1), s(2), 4), Some("s_mov_b32 s1, s2")),
            (moved(s(2), s(4), 8), Some("s_mov_b64 s[2:3], s[4:5]")),
            (moved(v(1), s(2), 4), Some("v_mov_b32_e32 v1, s2")),
            (moved(v(2), v(4), 8), None),
            (moved(a(1), v(2), 4), Some("v_accvgpr_write_b32 a1, v2")),
            (moved(v(1), a(2), 4), Some("v_accvgpr_read_b32 v1, a2")),
            (moved(lane, s(2), 4), Some("v_writelane_b32 v1, s2, 7")),
            (moved(s(2), lane, 4), Some("v_readlane_b32 s2, v1, 7")),
            (moved(slot(8), v(2), 4), Some("scratch_store_dword off, v2, off offset:8")),
            (moved(v(2), slot(0x4000), 4), Some("s_mov_b32 m0, 0x4000; scratch_load_dword v2, off, m0")),
            (Edit::Swap { bank, offsets: [4, 8], bytes: 4, lanes }, Some("v_swap_b32 v1, v2")),
        ] {
            let lowered = lower_edit(Options::new(target), &edit).ok();
            assert_eq!(lowered.map(|insts| printed(target, &insts)).as_deref(), expected);
        }
    }
}
