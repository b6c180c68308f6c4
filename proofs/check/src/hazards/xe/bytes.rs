//! The bytes that an instruction touches, in the register files that the scoreboard looks after.

use smallvec::SmallVec;
use wavecheck_xe::isa::{Base, Descriptor, Detail, Extent, Inst, Message, Op, Operand, Reg, RegOperand};
use wavecheck_xe::region::Region;
use wavecheck_xe::scoreboard::{self, File};
use wavecheck_xe::target::Target;

use super::addresses::Interval;

/// Some bytes of one register.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) file: File,
    /// `None` if it could be any of the file.
    pub(super) register: Option<u16>,
    pub(super) bytes: u64,
    pub(super) is_write: bool,
    /// If not, whether these bytes are touched depends on a value in `a0`.
    pub(super) is_certain: bool,
}

pub(super) type Touches = SmallVec<[Touch; 6]>;

/// The most registers that a descriptor can give an operand.
const LONGEST_PAYLOAD: u32 = 32;
/// No target has more general registers.
const MOST_REGISTERS: i128 = 256;

/// `address` bounds so many bytes from some byte of `a0` on, if anything is known of them.
pub(super) fn touches(
    target: Target,
    inst: &Inst,
    address: impl Fn(u32, u32) -> Option<Interval>,
) -> Touches {
    let (mut all, size) = (Touches::new(), target.register_bytes());
    let operands = [&inst.dst].into_iter().chain(&inst.src).filter_map(Operand::as_reg);
    let mut indirect = operands.filter(|it| it.reg().is_none());
    for access in scoreboard::accesses(target, &with_lengths(inst, &address)) {
        let any = Touch {
            file: File::General,
            register: None,
            bytes: u64::MAX,
            is_write: access.is_write,
            is_certain: false,
        };
        match access.extent {
            Extent::Indirect => match indirect.next().and_then(|it| reach(target, inst, it, &address)) {
                Some(rows) => rows.into_iter().for_each(|(region, is_certain)| {
                    add(&mut all, Touch { is_certain, ..any }, 0, region, size)
                }),
                None => all.push(any),
            },
            Extent::From(first) => add(&mut all, any, first, Region::span(0, LONGEST_PAYLOAD * size), size),
            Extent::Bytes(reg, region) => {
                let Some(file) = File::of(reg) else { continue };
                let first = if let Reg::Grf(number) | Reg::Acc(number) | Reg::Flag(number) = reg {
                    number
                } else {
                    0
                };
                add(&mut all, Touch { file, is_certain: true, ..any }, first, region, size);
            }
        }
    }
    all
}

/// The same instruction with the lengths of its message spelled out, as far as the descriptors in `a0` fix them.
fn with_lengths(inst: &Inst, address: impl Fn(u32, u32) -> Option<Interval>) -> Inst {
    let Some(&message) = inst.message() else { return *inst };
    let known_from = |descriptor, bit: u32| {
        let Descriptor::Reg(dword) = descriptor else { return None };
        let Interval { low, high } = address(4 * u32::from(dword), 4)?.exact(32, false);
        (low >> bit == high >> bit).then_some(low as u32)
    };
    let desc = known_from(message.desc, 20).map_or(message.desc, Descriptor::Imm);
    let src1_len = message.src1_len.or_else(|| known_from(message.ex_desc, 6).map(|it| (it >> 6 & 31) as u8));
    Inst { detail: Detail::Send(Message { desc, src1_len, ..message }), ..*inst }
}

/// The bytes that an indirect operand can touch from each of its addresses, and whether they are just those that it does.
fn reach(
    target: Target,
    inst: &Inst,
    operand: &RegOperand,
    address: impl Fn(u32, u32) -> Option<Interval>,
) -> Option<Vec<(Region, bool)>> {
    let Base::Indirect { address: first, offset } = operand.base else { return None };
    let (channels, width) = (u32::from(inst.exec_size), u32::from(operand.strides.width.max(1)));
    let count = if operand.strides.vertical.is_some() { channels } else { width.min(channels) };
    let region = Region::of_operand(0, operand.ty.bytes(), count, operand.strides);
    let length = region.bytes().max()? as u32 + 1;
    let row = |row: u32| {
        let start = address(2 * (u32::from(first) + row), 2)?.plus(Interval::of(offset.into()));
        let Interval { low, high } = start.exact(16, false);
        (high < MOST_REGISTERS * i128::from(target.register_bytes())).then(|| match high - low {
            0 => (Region { offset: low as i32, ..region }, true),
            spread => (Region::span(low as i32, spread as u32 + length), false),
        })
    };
    let mut rows = (0..channels / count).map(row).collect::<Option<Vec<_>>>()?;
    rows.dedup();
    (inst.op.computes() && inst.op != Op::Movi).then_some(rows)
}

/// Adds a touch like `like` for each register that `region` reaches from the register `first` on.
fn add(all: &mut Touches, like: Touch, first: u8, region: Region, size: u32) {
    let known = all.len();
    for element in 0..region.count {
        let mut at = region.start_of(element) as u32;
        let end = at + region.element_bytes;
        while at < end {
            let (register, count) =
                (Some(u16::from(first) + (at / size) as u16), (end - at).min(size - at % size));
            let bytes = u64::MAX >> (64 - count) << (at % size);
            match all[known..].iter_mut().rfind(|it| it.register == register) {
                Some(touch) => touch.bytes |= bytes,
                None => all.push(Touch { register, bytes, ..like }),
            }
            at += count;
        }
    }
}

impl Touch {
    pub(super) fn of_control(is_write: bool) -> Touch {
        Touch { file: File::Control, register: Some(0), bytes: u64::MAX, is_write, is_certain: true }
    }

    pub(super) fn meets(&self, other: &Touch) -> bool {
        self.file == other.file
            && self.bytes & other.bytes != 0
            && self.register.zip(other.register).is_none_or(|(a, b)| a == b)
    }

    pub(super) fn name(&self) -> Option<String> {
        let letters = match self.file {
            File::General => "r",
            File::Accumulator => "acc",
            File::Address => "a",
            File::Flag => "f",
            File::Control => "cr",
        };
        Some(format!("{letters}{}", self.register?))
    }
}
