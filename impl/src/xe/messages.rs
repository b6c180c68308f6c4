//! The messages that compiled programs send.

use wavecheck_core::program::Type as ValueType;
use wavecheck_xe::isa::{Descriptor, Detail, Inst, Message, Op, Operand, Options, Reg, Sfid};
use wavecheck_xe::target::{Feature, Target};

use super::banks::{Geometry, HEADER};

/// Scratch memory is addressed in these.
pub(super) const HWORD: u32 = 32;
const SHARED_SURFACE: u8 = 254;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
}

impl Direction {
    /// Its bit in the descriptors of `dc0` and `dc1`.
    fn in_data_port(self) -> u32 {
        u32::from(self == Direction::Store) << 17
    }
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
/// into SLM. The data has a row for each dword.
pub(super) fn access(
    target: Target,
    geometry: Geometry,
    direction: Direction,
    surface: Option<u8>,
    ty: ValueType,
) -> Inst {
    let (sfid, function, ex_desc) = if target.has(Feature::LoadStoreCache) {
        by_load_store_cache(direction, surface, ty.bytes())
    } else {
        by_data_port(geometry, direction, surface, ty.bytes())
    };
    let lengths = [1, ty.bytes().div_ceil(4) as u8].map(|rows| rows * geometry.row_registers());
    send(sfid, function, ex_desc, direction, lengths)
}

/// The shared function, the descriptor without its lengths, and the extended descriptor.
type Request = (Sfid, u32, u32);

fn by_load_store_cache(direction: Direction, surface: Option<u8>, bytes: u32) -> Request {
    const STORE: u32 = 4;
    const OFFSETS_OF_32_BITS: u32 = 2 << 7;
    const DWORDS: u32 = 2 << 9;
    const BYTES_IN_DWORDS: u32 = 4 << 9;
    const WORDS_IN_DWORDS: u32 = 5 << 9;
    const BINDING_TABLE: u32 = 3 << 29;
    let elements = match bytes {
        1 => BYTES_IN_DWORDS,
        2 => WORDS_IN_DWORDS,
        _ => DWORDS | (bytes / 4 - 1) << 12,
    };
    let function = elements | OFFSETS_OF_32_BITS | if direction == Direction::Store { STORE } else { 0 };
    match surface {
        Some(index) => (Sfid::Ugm, function | BINDING_TABLE, u32::from(index) << 24),
        None => (Sfid::Slm, function, 0),
    }
}

fn by_data_port(geometry: Geometry, direction: Direction, surface: Option<u8>, bytes: u32) -> Request {
    const BYTE_SCATTERED: u32 = 4 << 14;
    const UNTYPED: u32 = 1 << 14;
    let common = direction.in_data_port() | u32::from(surface.unwrap_or(SHARED_SURFACE));
    let is_wide = geometry.row_lanes == 16;
    if bytes < 4 {
        return (Sfid::Dc0, common | BYTE_SCATTERED | bytes.ilog2() << 10 | u32::from(is_wide) << 8, 0);
    }
    let (simd, left_out) = (if is_wide { 1 } else { 2 }, 15 << (bytes / 4) & 15);
    (Sfid::Dc1, common | UNTYPED | simd << 12 | left_out << 8, 0)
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
    let function =
        SCRATCH_WITH_HEADER | direction.in_data_port() | (u32::from(bytes) / HWORD).ilog2() << 12 | start;
    let mut inst =
        send(Sfid::Dc0, function, 0, direction, [1, bytes.div_ceil(geometry.register_bytes) as u8]);
    *(if direction == Direction::Load { &mut inst.dst } else { &mut inst.src[1] }) = Operand::whole(first);
    inst.src[0] = Operand::whole(HEADER);
    Some(Inst { exec_size: 16, ..inst })
}

/// `header` is a copy of `r0` in one of the last 16 registers.
pub(super) fn end_of_thread(target: Target, header: Reg) -> Inst {
    const DEREFERENCE: u32 = 0x10;
    let sfid = if target.has(Feature::ThreadSpawner) { Sfid::ThreadSpawner } else { Sfid::Gateway };
    let mut inst = send(sfid, DEREFERENCE, 0, Direction::Store, [1, 0]);
    (inst.src[0], inst.options) = (Operand::whole(header), Options::END_OF_THREAD);
    inst
}
