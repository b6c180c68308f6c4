//! What the descriptors of a `send` ask for.
//!
//! The data ports `dc0` and `dc1` are the older way to memory, and `ugm` and `slm` the newer. Both come
//! down to an [`Access`]. The fields are those that `iga64 -Xdsd` prints.

use super::atomic::Atomic;
use super::tile::Layout;
use crate::isa::Sfid;

pub(super) enum Request {
    Access(Access),
    /// The model has no caches, so a fence only answers.
    Fence,
    SignalBarrier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Surface {
    /// By its index in the binding table.
    Bound(u8),
    Slm,
    Scratch,
    /// Addresses of 64 bits.
    Flat,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Load,
    Store,
    Atomic(Atomic),
}

pub(super) struct Access {
    pub(super) surface: Surface,
    pub(super) action: Action,
    pub(super) shape: Shape,
    /// How far into the payload the data of a store starts. None if it is all of the second source.
    pub(super) data_at: Option<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Scattered(Scattered),
    Block(Block),
    Tile(Layout),
}

/// Neighbouring bytes, for the whole thread.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) start: BlockStart,
    pub(super) bytes: usize,
    /// How many bytes of their first register are left out.
    pub(super) skip: usize,
    pub(super) align: u64,
}

#[derive(Clone, Copy)]
pub(super) enum BlockStart {
    /// A number of `size` bytes at this byte of the payload, in units of `scale` bytes.
    InPayload {
        at: usize,
        size: usize,
        scale: u64,
    },
    Fixed(u64),
}

/// An address for each channel. In registers, each component is an array of slots, one for each channel.
#[derive(Clone, Copy)]
pub(super) struct Scattered {
    /// How many channels the payload has room for.
    pub(super) channels: usize,
    pub(super) address_bytes: usize,
    /// A bit for each of the neighbouring elements that is accessed.
    pub(super) components: u64,
    pub(super) element_bytes: usize,
    pub(super) slot_bytes: usize,
    /// Whether a load clears the rest of a slot, and does not leave it undefined.
    pub(super) extends: bool,
    pub(super) align: u64,
}

#[derive(Clone, Copy)]
struct Descriptor(u32);

impl Descriptor {
    fn bits(self, first: u32, count: u32) -> u32 {
        self.0 >> first & ((1 << count) - 1)
    }

    fn has(self, bit: u32) -> bool {
        self.bits(bit, 1) == 1
    }
}

const HWORD: usize = 32;
const OWORD: usize = 16;

/// None if the model does not cover the message.
pub(super) fn request(
    sfid: Sfid,
    desc: u32,
    ex_desc: u32,
    exec_size: usize,
    register_bytes: usize,
) -> Option<Request> {
    const SIGNAL_BARRIER: u32 = 4;
    let desc = Descriptor(desc);
    match sfid {
        Sfid::Gateway => (desc.bits(0, 3) == SIGNAL_BARRIER).then_some(Request::SignalBarrier),
        Sfid::Dc0 if desc.bits(14, 5) == 7 => Some(Request::Fence),
        Sfid::Dc0 | Sfid::DcReadOnly => port_0(desc, register_bytes).map(Request::Access),
        Sfid::Dc1 => port_1(desc, register_bytes).map(Request::Access),
        Sfid::Ugm | Sfid::Ugml | Sfid::Slm | Sfid::Tgm if desc.bits(0, 6) == 31 => Some(Request::Fence),
        Sfid::Ugm if matches!(desc.bits(0, 6), 3 | 7) => {
            tile(desc, ex_desc, register_bytes).map(Request::Access)
        }
        Sfid::Ugm | Sfid::Ugml | Sfid::Slm => {
            load_store_cache(sfid, desc, ex_desc, exec_size.max(register_bytes / 4)).map(Request::Access)
        }
        _ => None,
    }
}

/// The surface of an address of 32 bits. Without one, such an address is in the thread's scratch memory.
fn indexed_surface(desc: Descriptor) -> Option<Surface> {
    match desc.bits(0, 8) as u8 {
        254 => Some(Surface::Slm),
        251 | 253 | 255 => Some(Surface::Scratch),
        240.. => None,
        index => Some(Surface::Bound(index)),
    }
}

fn port_access(desc: Descriptor, action: Action, shape: Shape, register_bytes: usize) -> Option<Access> {
    let (address_bytes, data_at) = match shape {
        // A header could add an offset to each address.
        Shape::Scattered(_) if desc.has(19) => return None,
        Shape::Scattered(it) => {
            (it.address_bytes, (it.channels * it.address_bytes).next_multiple_of(register_bytes))
        }
        Shape::Block(Block { start: BlockStart::InPayload { size, .. }, .. }) => (size, register_bytes),
        Shape::Block(_) | Shape::Tile(_) => {
            return Some(Access { surface: Surface::Scratch, action, shape, data_at: Some(register_bytes) });
        }
    };
    let surface = if address_bytes == 8 { Surface::Flat } else { indexed_surface(desc)? };
    Some(Access { surface, action, shape, data_at: Some(data_at) })
}

fn scattered(channels: usize, address_bytes: usize, components: u32, element_bytes: usize) -> Scattered {
    let (slot_bytes, align) = (element_bytes.max(4), element_bytes as u64);
    Scattered {
        channels,
        address_bytes,
        components: components.into(),
        element_bytes,
        slot_bytes,
        extends: false,
        align,
    }
}

/// One to four bytes at any address.
fn bytes(desc: Descriptor, channels: usize, address_bytes: usize) -> Option<Shape> {
    let size = *[1, 2, 4].get(desc.bits(10, 2) as usize)?;
    Some(Shape::Scattered(Scattered { align: 1, ..scattered(channels, address_bytes, 1, size) }))
}

/// The bytes and the `skip` of a block of owords.
fn owords(desc: Descriptor) -> Option<(usize, usize)> {
    let (count, skip) =
        *[(1, 0), (1, OWORD), (2, 0), (4, 0), (8, 0), (16, 0)].get(desc.bits(8, 3) as usize)?;
    Some((count * OWORD, skip))
}

/// The same for hwords.
fn hwords(desc: Descriptor) -> Option<(usize, usize)> {
    matches!(desc.bits(8, 3), 1..=4).then(|| (HWORD << (desc.bits(8, 3) - 1), 0))
}

fn block(start: BlockStart, (bytes, skip): (usize, usize), align: usize) -> Shape {
    Shape::Block(Block { start, bytes, skip, align: align as u64 })
}

fn port_0(desc: Descriptor, register_bytes: usize) -> Option<Access> {
    let channels = 8 << desc.bits(8, 1);
    let in_header = |scale: usize| BlockStart::InPayload { at: 8, size: 4, scale: scale as u64 };
    let shape = match desc.bits(14, 5) {
        0x00 | 0x08 => block(in_header(OWORD), owords(desc)?, OWORD),
        0x01 | 0x09 if desc.has(13) => block(in_header(1), hwords(desc)?, HWORD),
        0x01 => block(in_header(1), owords(desc)?, 4),
        0x03 | 0x0b if desc.bits(10, 2) == 0 => Shape::Scattered(scattered(channels, 4, 1, 4)),
        0x05 | 0x0d if desc.bits(10, 2) == 0 => Shape::Scattered(scattered(channels, 4, 1, 8)),
        0x04 | 0x0c => bytes(desc, channels, 4)?,
        0x10.. => {
            let start = BlockStart::Fixed(u64::from(desc.bits(0, 12)) * HWORD as u64);
            block(start, (HWORD << desc.bits(12, 2), 0), HWORD)
        }
        _ => return None,
    };
    port_access(desc, if desc.has(17) { Action::Store } else { Action::Load }, shape, register_bytes)
}

fn port_1(desc: Descriptor, register_bytes: usize) -> Option<Access> {
    let kind = desc.bits(14, 5);
    let address_bytes = if kind >= 0x10 && !matches!(kind, 0x1b | 0x1c) { 8 } else { 4 };
    let moves = if matches!(kind, 0x09 | 0x15 | 0x19 | 0x1a) { Action::Store } else { Action::Load };
    let (action, shape) = match kind {
        // Untyped: the mask has the components that are left out.
        0x01 | 0x09 | 0x11 | 0x19 => {
            let channels = [None, Some(16), Some(8), None][desc.bits(12, 2) as usize]?;
            (moves, Shape::Scattered(scattered(channels, address_bytes, desc.bits(8, 4) ^ 15, 4)))
        }
        0x02 | 0x03 | 0x12 | 0x13 | 0x1b..=0x1e => port_atomic(desc, kind, address_bytes, register_bytes)?,
        0x10 | 0x1a => match (desc.bits(8, 2) as usize, 8 << desc.bits(12, 1)) {
            (0, channels) => (moves, bytes(desc, channels, 8)?),
            (dwords @ (1 | 2), channels) => (
                moves,
                Shape::Scattered(scattered(channels, 8, (1 << (1 << desc.bits(10, 2))) - 1, 4 * dwords)),
            ),
            _ => return None,
        },
        0x14 | 0x15 => {
            let start = BlockStart::InPayload { at: 0, size: 8, scale: 1 };
            match desc.bits(11, 2) {
                0 => (moves, block(start, owords(desc)?, OWORD)),
                1 => (moves, block(start, owords(desc)?, 4)),
                3 => (moves, block(start, hwords(desc)?, HWORD)),
                _ => return None,
            }
        }
        _ => return None,
    };
    port_access(desc, action, shape, register_bytes)
}

fn port_atomic(
    desc: Descriptor,
    kind: u32,
    address_bytes: usize,
    register_bytes: usize,
) -> Option<(Action, Shape)> {
    use Atomic::*;
    const ON_INTEGERS: [Atomic; 14] = [
        And,
        Or,
        Xor,
        Store,
        Increment,
        Decrement,
        Add,
        Subtract,
        SubtractFrom,
        SignedMax,
        SignedMin,
        UnsignedMax,
        UnsignedMin,
        CompareAndSwap,
    ];
    const ON_FLOATS: [Atomic; 5] = [FloatMax, FloatMin, FloatCompareAndSwap, FloatAdd, FloatSubtract];
    let operations: &[Atomic] = if kind >= 0x1b { &ON_FLOATS } else { &ON_INTEGERS };
    let operation = *operations.get((desc.bits(8, 4) as usize).checked_sub(1)?)?;
    let element_bytes = match kind {
        0x03 | 0x13 | 0x1c | 0x1e => 2,
        0x12 if desc.has(12) => 8,
        _ => 4,
    };
    let channels = if address_bytes == 8 { register_bytes / 4 } else { 16 >> desc.bits(12, 1) };
    Some((Action::Atomic(operation), Shape::Scattered(scattered(channels, address_bytes, 1, element_bytes))))
}

/// Only the targets with registers of 64 bytes have these.
fn tile(desc: Descriptor, ex_desc: u32, register_bytes: usize) -> Option<Access> {
    let element_bytes = *[1, 2, 4, 8].get(desc.bits(9, 3) as usize)?;
    let shape = Shape::Tile(Layout { element_bytes, is_transposed: desc.has(15), is_packed: desc.has(7) });
    let action = if desc.has(2) { Action::Store } else { Action::Load };
    (register_bytes == 64 && ex_desc == 0 && desc.bits(29, 2) == 0).then_some(Access {
        surface: Surface::Flat,
        action,
        shape,
        data_at: None,
    })
}

/// `channels` is at least the unit's own width, to which every array is padded.
fn load_store_cache(sfid: Sfid, desc: Descriptor, ex_desc: u32, channels: usize) -> Option<Access> {
    use Atomic::*;
    let address_bytes = [None, None, Some(4), Some(8)][desc.bits(7, 2) as usize]?;
    let surface = match (sfid, desc.bits(29, 2), address_bytes) {
        (Sfid::Slm, 0, 4) if ex_desc == 0 => Surface::Slm,
        (Sfid::Ugm | Sfid::Ugml, 0, 8) if ex_desc == 0 => Surface::Flat,
        // The only surface state that a kernel without images can name.
        (Sfid::Ugm, 2, 4) => Surface::Scratch,
        (Sfid::Ugm, 3, 4) if ex_desc << 8 == 0 => Surface::Bound((ex_desc >> 24) as u8),
        _ => return None,
    };
    let action = match desc.bits(0, 6) as usize {
        0 | 2 => Action::Load,
        4 | 6 | 28 => Action::Store,
        op @ 8..=18 => Action::Atomic(
            [
                Increment,
                Decrement,
                Load,
                Store,
                Add,
                Subtract,
                SignedMin,
                SignedMax,
                UnsignedMin,
                UnsignedMax,
                CompareAndSwap,
            ][op - 8],
        ),
        op @ 19..=23 => {
            Action::Atomic([FloatAdd, FloatSubtract, FloatMin, FloatMax, FloatCompareAndSwap][op - 19])
        }
        op @ 24..=26 => Action::Atomic([And, Or, Xor][op - 24]),
        _ => return None,
    };
    let (element_bytes, slot_bytes) =
        *[(1, 1), (2, 2), (4, 4), (8, 8), (1, 4), (2, 4)].get(desc.bits(9, 3) as usize)?;
    let (count, has_mask) =
        ([1, 2, 3, 4, 8, 16, 32, 64][desc.bits(12, 3) as usize], matches!(desc.bits(0, 6), 2 | 6));
    let shape = match action {
        _ if slot_bytes < 4 => return None,
        Action::Atomic(_) if element_bytes == 1 || count > 1 || desc.has(15) => return None,
        _ if element_bytes < slot_bytes && count > 1 && !has_mask => return None,
        // A single narrow element has the same place, transposed or not.
        _ if desc.has(15) && !has_mask && element_bytes == slot_bytes => block(
            BlockStart::InPayload { at: 0, size: address_bytes, scale: 1 },
            (count * element_bytes, 0),
            4,
        ),
        _ => {
            let components = if has_mask { desc.bits(12, 4).into() } else { u64::MAX >> (64 - count) };
            // A single element may lie anywhere.
            let align = if components == 1 && !matches!(action, Action::Atomic(_)) {
                1
            } else {
                element_bytes as u64
            };
            Shape::Scattered(Scattered {
                channels,
                address_bytes,
                components,
                element_bytes,
                slot_bytes,
                extends: true,
                align,
            })
        }
    };
    Some(Access { surface, action, shape, data_at: None })
}

/// Whether a load from `ugm` is not to be served by the L1 cache, as a volatile one is not.
pub(super) fn skips_l1(desc: u32) -> bool {
    matches!(Descriptor(desc).bits(17, 3), 1 | 2)
}
