//! The messages that compiled programs send.

use wavecheck_core::program::Type as ValueType;
use wavecheck_xe::isa::{Descriptor, Detail, Inst, Message, Op, Operand, Options, Reg, Sfid};
use wavecheck_xe::target::Target;

use super::banks::{Geometry, HEADER};

/// Scratch memory is addressed in these.
pub(super) const HWORD: u32 = 32;
const SHARED_SURFACE: u8 = 254;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
}

/// `lengths` are the registers of the addresses and of the data.
fn send(sfid: Sfid, function: u32, ex_desc: u32, direction: Direction, [addresses, data]: [u8; 2]) -> Inst {
    let (response, src1_len) = if direction == Direction::Load { (data, 0) } else { (0, data) };
    let desc = u32::from(addresses) << 25 | u32::from(response) << 20 | function;
    let message = Message {
        sfid,
        desc: Descriptor::Imm(desc),
        ex_desc: Descriptor::Imm(ex_desc),
        src1_len: Some(src1_len),
    };
    let null = Operand::whole(Reg::Null);
    Inst {
        detail: Detail::Send(message),
        no_mask: true,
        dst: null,
        src: [null, null, Operand::None],
        ..Inst::new(Op::Send, 8)
    }
}

/// A load or a store of `ty` for one row of lanes, each with an offset into the surface with this index, or
/// into shared memory. The data has a row for each dword.
pub(super) fn access(
    target: Target,
    geometry: Geometry,
    direction: Direction,
    surface: Option<u8>,
    ty: ValueType,
) -> Inst {
    let (dwords, is_store) = (ty.bytes().div_ceil(4), u32::from(direction == Direction::Store));
    let lengths = [1, dwords as u8].map(|rows| rows * geometry.row_registers());
    if target >= Target::XeHpg {
        const OFFSETS_OF_32_BITS: u32 = 2 << 7;
        const BINDING_TABLE: u32 = 3 << 29;
        let size = match ty.bytes() {
            1 => 4,
            2 => 5,
            _ => 2,
        };
        let function = (dwords - 1) << 12 | size << 9 | OFFSETS_OF_32_BITS | is_store << 2;
        return match surface {
            Some(index) => {
                send(Sfid::Ugm, function | BINDING_TABLE, u32::from(index) << 24, direction, lengths)
            }
            None => send(Sfid::Slm, function, 0, direction, lengths),
        };
    }
    let (common, is_wide) =
        (is_store << 17 | u32::from(surface.unwrap_or(SHARED_SURFACE)), geometry.row_lanes == 16);
    if ty.bytes() < 4 {
        const BYTE_SCATTERED: u32 = 4 << 14;
        return send(
            Sfid::Dc0,
            common | BYTE_SCATTERED | ty.bytes().ilog2() << 10 | u32::from(is_wide) << 8,
            0,
            direction,
            lengths,
        );
    }
    const UNTYPED: u32 = 1 << 14;
    let (simd, left_out) = (if is_wide { 1 } else { 2 }, 15 << dwords & 15);
    send(Sfid::Dc1, common | UNTYPED | simd << 12 | left_out << 8, 0, direction, lengths)
}

/// Moves `bytes` bytes between `first` and the registers after it, and scratch memory. None if the
/// message cannot reach so far.
pub(super) fn scratch(
    geometry: Geometry,
    direction: Direction,
    first: Reg,
    offset: u32,
    bytes: u16,
) -> Option<Inst> {
    const SCRATCH_WITH_HEADER: u32 = 3 << 18;
    let start = Some(offset / HWORD).filter(|&start| start < 1 << 12)?;
    let function = SCRATCH_WITH_HEADER
        | u32::from(direction == Direction::Store) << 17
        | (u32::from(bytes) / HWORD).ilog2() << 12
        | start;
    let mut inst =
        send(Sfid::Dc0, function, 0, direction, [1, bytes.div_ceil(geometry.register_bytes) as u8]);
    *(if direction == Direction::Load { &mut inst.dst } else { &mut inst.src[1] }) = Operand::whole(first);
    inst.src[0] = Operand::whole(HEADER);
    Some(Inst { exec_size: 16, ..inst })
}

/// `header` is a copy of `r0` in one of the last 16 registers.
pub(super) fn end_of_thread(target: Target, header: Reg) -> Inst {
    const DEREFERENCE: u32 = 0x10;
    let sfid = if target >= Target::XeHpg { Sfid::Gateway } else { Sfid::ThreadSpawner };
    let mut inst = send(sfid, DEREFERENCE, 0, Direction::Store, [1, 0]);
    (inst.src[0], inst.options) = (Operand::whole(header), Options::END_OF_THREAD);
    inst
}
