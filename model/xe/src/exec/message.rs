//! What the descriptors of a `send` ask for.
//!
//! The data ports `dc0` and `dc1` are the older way to memory, and `ugm` and `slm` the newer. Both come
//! down to an [`Access`]. The fields are those that `iga64 -Xdsd` prints.

use crate::isa::Sfid;

pub(super) enum Request {
    Access(Access),
    /// The model has no caches, so a fence only answers.
    Fence,
    SignalBarrier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Surface {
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

/// The new value of memory, from the old one and up to two operands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atomic {
    Load,
    Store,
    Increment,
    Decrement,
    Add,
    Subtract,
    SubtractFrom,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    And,
    Or,
    Xor,
    CompareAndSwap,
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
    /// Neighbouring bytes, for the whole thread. `skip` bytes of their register are left out.
    Block {
        start: BlockStart,
        bytes: usize,
        skip: usize,
    },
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
        Sfid::Ugm | Sfid::Slm => {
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
        Shape::Block { start: BlockStart::InPayload { size, .. }, .. } => (size, register_bytes),
        Shape::Block { .. } => {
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

fn owords(desc: Descriptor, at: usize, size: usize, scale: usize) -> Option<Shape> {
    let (count, skip) =
        *[(1, 0), (1, OWORD), (2, 0), (4, 0), (8, 0), (16, 0)].get(desc.bits(8, 3) as usize)?;
    Some(Shape::Block {
        start: BlockStart::InPayload { at, size, scale: scale as u64 },
        bytes: count * OWORD,
        skip,
    })
}

fn port_0(desc: Descriptor, register_bytes: usize) -> Option<Access> {
    let channels = 8 << desc.bits(8, 1);
    let shape = match desc.bits(14, 5) {
        0x00 | 0x08 => owords(desc, 8, 4, OWORD)?,
        0x01 => owords(desc, 8, 4, 1)?,
        0x03 | 0x0b if desc.bits(10, 2) == 0 => Shape::Scattered(scattered(channels, 4, 1, 4)),
        0x04 | 0x0c => bytes(desc, channels, 4)?,
        0x10.. => {
            let start = BlockStart::Fixed(u64::from(desc.bits(0, 12)) * HWORD as u64);
            Shape::Block { start, bytes: HWORD << desc.bits(12, 2), skip: 0 }
        }
        _ => return None,
    };
    port_access(desc, if desc.has(17) { Action::Store } else { Action::Load }, shape, register_bytes)
}

fn port_1(desc: Descriptor, register_bytes: usize) -> Option<Access> {
    let kind = desc.bits(14, 5);
    let address_bytes = if kind >= 0x10 { 8 } else { 4 };
    let moves = if matches!(kind, 0x09 | 0x15 | 0x19 | 0x1a) { Action::Store } else { Action::Load };
    let (action, shape) = match kind {
        // Untyped: the mask has the components that are left out.
        0x01 | 0x09 | 0x11 | 0x19 => {
            let channels = [None, Some(16), Some(8), None][desc.bits(12, 2) as usize]?;
            (moves, Shape::Scattered(scattered(channels, address_bytes, desc.bits(8, 4) ^ 15, 4)))
        }
        0x02 => (port_atomic(desc)?, Shape::Scattered(scattered(16 >> desc.bits(12, 1), 4, 1, 4))),
        0x12 => (port_atomic(desc)?, Shape::Scattered(scattered(8, 8, 1, 4 << desc.bits(12, 1)))),
        0x10 | 0x1a => match (desc.bits(8, 2) as usize, 8 << desc.bits(12, 1)) {
            (0, channels) => (moves, bytes(desc, channels, 8)?),
            (dwords @ (1 | 2), channels) => (
                moves,
                Shape::Scattered(scattered(channels, 8, (1 << (1 << desc.bits(10, 2))) - 1, 4 * dwords)),
            ),
            _ => return None,
        },
        0x14 | 0x15 if desc.bits(11, 2) < 2 => (moves, owords(desc, 0, 8, 1)?),
        _ => return None,
    };
    port_access(desc, action, shape, register_bytes)
}

fn port_atomic(desc: Descriptor) -> Option<Action> {
    use Atomic::*;
    let from_1 = [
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
    from_1.get((desc.bits(8, 4) as usize).checked_sub(1)?).copied().map(Action::Atomic)
}

/// `channels` is at least the unit's own width, to which every array is padded.
fn load_store_cache(sfid: Sfid, desc: Descriptor, ex_desc: u32, channels: usize) -> Option<Access> {
    use Atomic::*;
    let address_bytes = [None, None, Some(4), Some(8)][desc.bits(7, 2) as usize]?;
    let surface = match (sfid, desc.bits(29, 2), address_bytes) {
        (Sfid::Slm, 0, 4) if ex_desc == 0 => Surface::Slm,
        (Sfid::Ugm, 0, 8) if ex_desc == 0 => Surface::Flat,
        // The only surface state that a kernel without images can name.
        (Sfid::Ugm, 2, 4) => Surface::Scratch,
        (Sfid::Ugm, 3, 4) if ex_desc << 8 == 0 => Surface::Bound((ex_desc >> 24) as u8),
        _ => return None,
    };
    let action = match desc.bits(0, 6) as usize {
        0 | 2 => Action::Load,
        4 | 6 => Action::Store,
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
        op @ 24..=26 => Action::Atomic([And, Or, Xor][op - 24]),
        _ => return None,
    };
    let (element_bytes, slot_bytes) =
        *[(1, 1), (2, 2), (4, 4), (8, 8), (1, 4), (2, 4)].get(desc.bits(9, 3) as usize)?;
    let (count, has_mask) =
        ([1, 2, 3, 4, 8, 16, 32, 64][desc.bits(12, 3) as usize], matches!(desc.bits(0, 6), 2 | 6));
    let shape = match action {
        _ if slot_bytes < 4 => return None,
        Action::Load | Action::Store if desc.has(15) && !has_mask => Shape::Block {
            start: BlockStart::InPayload { at: 0, size: address_bytes, scale: 1 },
            bytes: count * element_bytes,
            skip: 0,
        },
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

impl Atomic {
    pub(super) fn operands(self) -> usize {
        match self {
            Atomic::Load | Atomic::Increment | Atomic::Decrement => 0,
            Atomic::CompareAndSwap => 2,
            _ => 1,
        }
    }

    /// On numbers of `bits` bits.
    pub(super) fn apply(self, [old, a, b]: [u64; 3], bits: u32) -> u64 {
        let signed = |number: &u64| (number << (64 - bits)) as i64;
        match self {
            Atomic::Load => old,
            Atomic::Store => a,
            Atomic::Increment => old.wrapping_add(1),
            Atomic::Decrement => old.wrapping_sub(1),
            Atomic::Add => old.wrapping_add(a),
            Atomic::Subtract => old.wrapping_sub(a),
            Atomic::SubtractFrom => a.wrapping_sub(old),
            Atomic::SignedMin => std::cmp::min_by_key(old, a, signed),
            Atomic::SignedMax => std::cmp::max_by_key(old, a, signed),
            Atomic::UnsignedMin => old.min(a),
            Atomic::UnsignedMax => old.max(a),
            Atomic::And => old & a,
            Atomic::Or => old | a,
            Atomic::Xor => old ^ a,
            Atomic::CompareAndSwap => {
                if old == a {
                    b
                } else {
                    old
                }
            }
        }
    }
}
