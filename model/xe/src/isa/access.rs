//! The bytes that an instruction reads and writes, if all its channels are on.

use smallvec::SmallVec;

use super::*;
use crate::region::Region;
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub is_write: bool,
    pub extent: Extent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// Counted from the start of the register, and running on into the next ones.
    Bytes(Reg, Region),
    /// General registers from this one on, as many as a descriptor in a register says.
    From(u8),
    /// General registers that `a0` points to.
    Indirect,
}

/// The most that any instruction has, so that listing them never allocates.
pub(super) type Accesses = SmallVec<[Access; 12]>;

impl Inst {
    /// All of them, implicit ones included. `null` is left out.
    pub fn accesses(&self, target: Target) -> Accesses {
        let mut all = Accesses::new();
        let operands = [&self.dst, &self.src[0], &self.src[1], &self.src[2]];
        for (at, operand) in operands.into_iter().enumerate().filter_map(|(at, it)| Some((at, it.as_reg()?)))
        {
            let is_write = at == 0;
            match operand.base {
                Base::Direct { reg: Reg::Null, .. } => {}
                Base::Direct { reg, offset } => {
                    let extent = self.direct(target, at, operand, reg, offset.into());
                    all.extend(extent.map(|extent| Access { is_write, extent }));
                }
                Base::Indirect { address, .. } => {
                    let Strides { vertical, width, .. } = operand.strides;
                    let rows = if self.op == Op::Movi && !is_write {
                        self.exec_size
                    } else if vertical.is_some() {
                        1
                    } else {
                        self.exec_size.div_ceil(width.max(1))
                    };
                    all.push(read(Reg::Address, 2 * u32::from(address), 2 * u32::from(rows)));
                    all.push(Access { is_write, extent: Extent::Indirect });
                }
            }
        }
        self.add_implicit(target, &mut all);
        all
    }

    /// `at` is 0 for the destination, and 1 for the first source.
    fn direct(
        &self,
        target: Target,
        at: usize,
        operand: &RegOperand,
        reg: Reg,
        offset: i32,
    ) -> Option<Extent> {
        let (channels, size) = (u32::from(self.exec_size), target.register_bytes());
        let len = match self.detail {
            Detail::Send(message) => {
                match ([message.dst_len(), message.src0_len(), message.src1_len][at.min(2)], reg) {
                    (None, Reg::Grf(first)) => return Some(Extent::From(first)),
                    (len, _) => u32::from(len?) * size,
                }
            }
            Detail::Dpas { .. } => self.dpas_bytes(target, at),
            Detail::Sync(_) => 4,
            Detail::Math(MathFn::IntDiv) if at == 0 => {
                2 * (channels * operand.ty.bytes()).next_multiple_of(size)
            }
            // A return address is followed by the mask of the caller's channels.
            _ if self.op.is_branch() => 4 << u32::from(at == 0 || matches!(self.op, Op::Ret | Op::Brc)),
            _ => {
                let region = Region::of_operand(offset, operand.ty.bytes(), channels, operand.strides);
                return Some(Extent::Bytes(reg, region));
            }
        };
        (len > 0).then_some(Extent::Bytes(reg, Region::span(offset, len)))
    }

    /// A stage of the systolic array takes 32 bits of the wider factor, or eight elements if that is fewer.
    pub(crate) fn products_in_a_stage(&self) -> u32 {
        (32 / self.src[1..].iter().filter_map(Operand::ty).map(Type::bits).max().unwrap_or(32)).clamp(1, 8)
    }

    /// `at` is 0 for the destination, and 1 for the first source.
    pub(crate) fn dpas_bytes(&self, target: Target, at: usize) -> u32 {
        let Detail::Dpas { depth, repeat } = self.detail else { return 0 };
        let bits = |operand: &Operand| operand.ty().map_or(32, Type::bits);
        let (first, second, size) = (bits(&self.src[1]), bits(&self.src[2]), target.register_bytes());
        let (elements, repeat, channels) =
            (u32::from(depth) * self.products_in_a_stage(), u32::from(repeat), size / 4);
        match at {
            0 => repeat * channels * bits(&self.dst) / 8,
            1 => repeat * channels * bits(&self.src[0]) / 8,
            2 => elements * channels * first / 8,
            // Two threads each supply half of the registers, and the first supplies an odd one.
            _ if self.op == Op::Dpasw => (elements * repeat * second / 8).div_ceil(2 * size) * size,
            _ => elements * repeat * second / 8,
        }
    }

    fn add_implicit(&self, target: Target, all: &mut Accesses) {
        let written = |access: Access| Access { is_write: true, ..access };
        if let Some(Predicate { control, .. }) = self.predicate {
            match control {
                PredicateControl::AnyV | PredicateControl::AllV => all.push(read(Reg::Flag(0), 0, 8)),
                _ => all.push(self.flag_bytes(control.group().map_or(1, |(size, _)| size))),
            }
        }
        // On `sel` and `csel` the condition chooses, and is not kept.
        if self.condition.is_some() && !matches!(self.op, Op::Sel | Op::Csel)
            || self.op == Op::Math && self.is_macro()
        {
            all.push(written(self.flag_bytes(1)));
        }
        let element = self.dst.ty().map_or(4, Type::bytes);
        let acc = read(
            Reg::Acc(0),
            0,
            (u32::from(self.exec_size) * element).next_multiple_of(target.register_bytes()),
        );
        if self.op.reads_accumulator() {
            all.push(acc);
        }
        if self.options.contains(Options::ACC_WRITE) || matches!(self.op, Op::Addc | Op::Subb | Op::Mach) {
            all.push(written(acc));
        }
        for descriptor in self.message().into_iter().flat_map(|message| [message.desc, message.ex_desc]) {
            if let Descriptor::Reg(number) = descriptor {
                all.push(read(Reg::Address, 4 * u32::from(number), 4));
            }
        }
    }

    /// The bytes of the flag that have a bit of the instruction's channels, taken in groups of `group`.
    fn flag_bytes(&self, group: u32) -> Access {
        let first = u32::from(self.flag.0 % 2) * 16 + u32::from(self.channel_offset);
        let (start, end) =
            (first / group * group, (first + u32::from(self.exec_size)).next_multiple_of(group));
        read(Reg::Flag(self.flag.0 / 2), start / 8, end.div_ceil(8) - start / 8)
    }
}

fn read(reg: Reg, offset: u32, len: u32) -> Access {
    Access { is_write: false, extent: Extent::Bytes(reg, Region::span(offset as i32, len)) }
}
