//! An instruction as a row of numbers, which is what the formats and the proofs work on.

use std::fmt;
use std::ops::{Index, IndexMut};

use crate::isa::*;

/// The place of one value in [`Values`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(u8);

macro_rules! slots {
    ($names:ident from $first:expr; $($slot:ident $name:literal,)*) => {
        const $names: &[&str] = &[$($name),*];
        slots!(@ $first; $($slot)*);
    };
    (@ $at:expr; $slot:ident $($rest:ident)*) => {
        impl Slot {
            pub(super) const $slot: Slot = Slot($at);
        }
        slots!(@ $at + 1; $($rest)*);
    };
    (@ $at:expr;) => {};
}

slots! { OF_INSTRUCTION from 0;
    DETAIL "the kind of function",
    FUNCTION "the function",
    REPEAT "the repeat count",
    EXEC_SIZE "the execution size",
    CHANNEL_OFFSET "the channel offset",
    NO_MASK "`(W)`",
    FLAG "the flag register",
    PREDICATE "the predicate",
    INVERTED "the inverted predicate",
    CONDITION "the condition modifier",
    SATURATE "`(sat)`",
    PIPE "the pipe",
    DISTANCE "the scoreboard annotation",
    TOKEN_USE "the use of the token",
    TOKEN "the token",
    ACC_WRITE "`AccWrEn`",
    ATOMIC "`Atomic`",
    BREAKPOINT "`Breakpoint`",
    END_OF_THREAD "`EOT`",
    SERIALIZE "`Serialize`",
    EX_BSO "`ExBSO`",
    NO_ACC_SB_SET "`NoAccSBSet`",
    BRANCH_CONTROL "`.b`",
    DESC_IS_REG "a descriptor in a register",
    DESC "the descriptor",
    EX_DESC_IS_REG "an extended descriptor in a register",
    EX_DESC "the extended descriptor",
    HAS_SRC1_LEN "the presence of src1's length",
    SRC1_LEN "the length of src1",
}

// These are the destination's. `Slot::of` gives a source's.
slots! { OF_OPERAND from OF_INSTRUCTION.len() as u8;
    PRESENCE "the kind of operand",
    IS_IMMEDIATE "an immediate",
    IS_INDIRECT "an indirect operand",
    IS_GENERAL "the register file",
    NUMBER "the register or value",
    OFFSET "the offset",
    VERTICAL "the stride",
    WIDTH "the width",
    HORIZONTAL "the horizontal stride",
    TYPE "the type",
    MODIFIERS "the source modifier",
    MACRO_ACC "the macro's accumulator",
}

const OPERANDS: [&str; 4] = ["dst", "src0", "src1", "src2"];
const SLOTS: usize = OF_INSTRUCTION.len() + OPERANDS.len() * OF_OPERAND.len();

/// Values of `PRESENCE`, beside 0 for no operand.
pub(super) const DATA: u32 = 1;
pub(super) const CODE_ADDRESS: u32 = 2;
/// The value of `VERTICAL` in a multi-indirect operand.
pub(super) const ROW_PER_ADDRESS: u32 = 0x100;

const OPTIONS: [(Slot, Options); 8] = [
    (Slot::ACC_WRITE, Options::ACC_WRITE),
    (Slot::ATOMIC, Options::ATOMIC),
    (Slot::BREAKPOINT, Options::BREAKPOINT),
    (Slot::END_OF_THREAD, Options::END_OF_THREAD),
    (Slot::SERIALIZE, Options::SERIALIZE),
    (Slot::EX_BSO, Options::EX_BSO),
    (Slot::NO_ACC_SB_SET, Options::NO_ACC_SB_SET),
    (Slot::BRANCH_CONTROL, Options::BRANCH_CONTROL),
];

impl Slot {
    pub fn all() -> impl Iterator<Item = Slot> {
        (0..SLOTS as u8).map(Slot)
    }

    /// The same slot of another operand: 0 is the destination, and 1 the first source.
    #[inline(always)]
    pub(super) const fn of(self, operand: u8) -> Slot {
        Slot(self.0 + operand * OF_OPERAND.len() as u8)
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match usize::from(self.0).checked_sub(OF_INSTRUCTION.len()) {
            None => f.write_str(OF_INSTRUCTION[usize::from(self.0)]),
            Some(at) => {
                write!(f, "{} in {}", OF_OPERAND[at % OF_OPERAND.len()], OPERANDS[at / OF_OPERAND.len()])
            }
        }
    }
}

/// Values as a reader means them: a stride of 4 is 4, and an offset counts bytes. What is absent is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Values<B = u32>(pub(super) [B; SLOTS]);

impl<B: From<u32> + Copy> Default for Values<B> {
    #[inline]
    fn default() -> Values<B> {
        Values([0.into(); SLOTS])
    }
}

impl<B> Index<Slot> for Values<B> {
    type Output = B;

    #[inline(always)]
    fn index(&self, slot: Slot) -> &B {
        &self.0[usize::from(slot.0)]
    }
}

impl<B> IndexMut<Slot> for Values<B> {
    #[inline(always)]
    fn index_mut(&mut self, slot: Slot) -> &mut B {
        &mut self.0[usize::from(slot.0)]
    }
}

/// The value of `DETAIL` for the forms that have one.
pub(super) const fn detail_of(form: Form) -> u32 {
    form as u32
}

impl Values {
    /// Fills clear values with all of `inst` but its opcode and whether it is compacted.
    #[inline]
    pub fn set(&mut self, inst: &Inst) {
        self.set_detail(inst.detail);
        self[Slot::EXEC_SIZE] = inst.exec_size.into();
        self[Slot::CHANNEL_OFFSET] = inst.channel_offset.into();
        self[Slot::NO_MASK] = inst.no_mask.into();
        self[Slot::FLAG] = inst.flag.0.into();
        self[Slot::CONDITION] = inst.condition.map_or(0, Named::number);
        self[Slot::SATURATE] = inst.saturate.into();
        if let Some(Predicate { control, inverted }) = inst.predicate {
            (self[Slot::PREDICATE], self[Slot::INVERTED]) = (control.number(), inverted.into());
        }
        if let Some(Distance { pipe, count }) = inst.swsb.distance {
            // A distance of nothing must not pass for no distance.
            (self[Slot::PIPE], self[Slot::DISTANCE]) =
                (pipe.number(), if count == 0 { u32::MAX } else { count.into() });
        }
        if let Some(Token { id, usage }) = inst.swsb.token {
            (self[Slot::TOKEN_USE], self[Slot::TOKEN]) = (usage.number(), id.into());
        }
        for (slot, option) in OPTIONS {
            self[slot] = inst.options.contains(option).into();
        }
        self.set_operand(0, &inst.dst);
        self.set_operand(1, &inst.src[0]);
        self.set_operand(2, &inst.src[1]);
        self.set_operand(3, &inst.src[2]);
    }

    #[inline]
    fn set_detail(&mut self, detail: Detail) {
        let (form, function) = match detail {
            Detail::None => return,
            Detail::Math(function) => (Form::Math, function.number()),
            Detail::Sync(function) => (Form::Sync, function.number()),
            Detail::Bfn(table) => (Form::Ternary, table.into()),
            Detail::Dpas { depth, repeat } => {
                self[Slot::REPEAT] = repeat.into();
                (Form::Dpas, depth.into())
            }
            Detail::Send(message) => {
                let parts = |descriptor| match descriptor {
                    Descriptor::Imm(bits) => (0, bits),
                    Descriptor::Reg(number) => (1, number.into()),
                };
                (self[Slot::DESC_IS_REG], self[Slot::DESC]) = parts(message.desc);
                (self[Slot::EX_DESC_IS_REG], self[Slot::EX_DESC]) = parts(message.ex_desc);
                self[Slot::HAS_SRC1_LEN] = message.src1_len.is_some().into();
                self[Slot::SRC1_LEN] = message.src1_len.unwrap_or(0).into();
                (Form::Send, message.sfid.number())
            }
        };
        (self[Slot::DETAIL], self[Slot::FUNCTION]) = (detail_of(form), function);
    }

    #[inline(always)]
    fn set_operand(&mut self, at: u8, operand: &Operand) {
        let mut set = |slot: Slot, value: u32| self[slot.of(at)] = value;
        match *operand {
            Operand::None => {}
            Operand::Label(offset) => {
                set(Slot::PRESENCE, CODE_ADDRESS);
                set(Slot::IS_IMMEDIATE, 1);
                set(Slot::NUMBER, offset as u32);
            }
            Operand::Imm { ty, bits } => {
                set(Slot::PRESENCE, DATA);
                set(Slot::IS_IMMEDIATE, 1);
                set(Slot::TYPE, ty.number());
                set(Slot::NUMBER, bits as u32);
                set(Slot::OFFSET, (bits >> 32) as u32);
            }
            Operand::Reg(RegOperand { base, strides, ty, negate, abs, macro_acc }) => {
                set(Slot::PRESENCE, DATA);
                match base {
                    Base::Direct { reg, offset } => {
                        set(Slot::IS_GENERAL, matches!(reg, Reg::Grf(_)).into());
                        set(Slot::NUMBER, reg.number());
                        set(Slot::OFFSET, offset.into());
                    }
                    Base::Indirect { address, offset } => {
                        set(Slot::IS_INDIRECT, 1);
                        set(Slot::NUMBER, address.into());
                        set(Slot::OFFSET, offset as u32);
                    }
                }
                set(Slot::VERTICAL, strides.vertical.map_or(ROW_PER_ADDRESS, u32::from));
                set(Slot::WIDTH, strides.width.into());
                set(Slot::HORIZONTAL, strides.horizontal.into());
                set(Slot::TYPE, ty.number());
                set(Slot::MODIFIERS, u32::from(negate) << 1 | u32::from(abs));
                set(Slot::MACRO_ACC, macro_acc.map_or(0, |acc| u32::from(acc) + 1));
            }
        }
    }

    /// The instruction, if these are the values of one.
    #[inline]
    pub fn inst(&self, op: Op) -> Option<Inst> {
        let byte = |slot| self[slot] as u8;
        let predicate = PredicateControl::from_number(self[Slot::PREDICATE])
            .map(|control| Predicate { control, inverted: self[Slot::INVERTED] == 1 });
        let distance = PipeName::from_number(self[Slot::PIPE])
            .map(|pipe| Distance { pipe, count: byte(Slot::DISTANCE) })
            .filter(|distance| distance.count > 0);
        let token =
            TokenUse::from_number(self[Slot::TOKEN_USE]).map(|usage| Token { id: byte(Slot::TOKEN), usage });
        let options =
            OPTIONS.iter().fold(0, |all, &(slot, option)| all | (option.bits() * self[slot] as u16));
        Some(Inst {
            op,
            detail: self.detail(op)?,
            exec_size: byte(Slot::EXEC_SIZE),
            channel_offset: byte(Slot::CHANNEL_OFFSET),
            no_mask: self[Slot::NO_MASK] == 1,
            predicate,
            condition: Condition::from_number(self[Slot::CONDITION]),
            flag: Flag(byte(Slot::FLAG)),
            saturate: self[Slot::SATURATE] == 1,
            dst: self.operand(0)?,
            src: [self.operand(1)?, self.operand(2)?, self.operand(3)?],
            swsb: Swsb { distance, token },
            options: Options::from_bits_retain(options),
        })
    }

    #[inline]
    fn detail(&self, op: Op) -> Option<Detail> {
        let function = self[Slot::FUNCTION];
        let descriptor = |is_reg, slot| {
            if self[is_reg] == 1 { Descriptor::Reg(self[slot] as u8) } else { Descriptor::Imm(self[slot]) }
        };
        Some(match op.form() {
            Form::Math => Detail::Math(MathFn::from_number(function)?),
            Form::Sync => Detail::Sync(SyncFn::from_number(function)?),
            Form::Ternary if op == Op::Bfn => Detail::Bfn(function as u8),
            Form::Dpas => Detail::Dpas { depth: function as u8, repeat: self[Slot::REPEAT] as u8 },
            Form::Send => Detail::Send(Message {
                sfid: Sfid::from_number(function)?,
                desc: descriptor(Slot::DESC_IS_REG, Slot::DESC),
                ex_desc: descriptor(Slot::EX_DESC_IS_REG, Slot::EX_DESC),
                src1_len: (self[Slot::HAS_SRC1_LEN] == 1).then_some(self[Slot::SRC1_LEN] as u8),
            }),
            _ => Detail::None,
        })
    }

    #[inline(always)]
    fn operand(&self, at: u8) -> Option<Operand> {
        let get = |slot: Slot| self[slot.of(at)];
        let (number, offset) = (get(Slot::NUMBER), get(Slot::OFFSET));
        let ty = match get(Slot::PRESENCE) {
            DATA => Type::from_number(get(Slot::TYPE))?,
            CODE_ADDRESS => return Some(Operand::Label(number as i32)),
            _ => return Some(Operand::None),
        };
        let base = if get(Slot::IS_IMMEDIATE) == 1 {
            return Some(Operand::Imm { ty, bits: u64::from(offset) << 32 | u64::from(number) });
        } else if get(Slot::IS_INDIRECT) == 1 {
            Base::Indirect { address: number as u8, offset: offset as i16 }
        } else if get(Slot::IS_GENERAL) == 1 {
            Base::Direct { reg: Reg::Grf(number as u8), offset: offset as u8 }
        } else {
            Base::Direct { reg: Reg::architectural(number as u8)?, offset: offset as u8 }
        };
        let vertical = u8::try_from(get(Slot::VERTICAL)).ok();
        Some(Operand::Reg(RegOperand {
            base,
            strides: Strides {
                vertical,
                width: get(Slot::WIDTH) as u8,
                horizontal: get(Slot::HORIZONTAL) as u8,
            },
            ty,
            negate: get(Slot::MODIFIERS) & 2 != 0,
            abs: get(Slot::MODIFIERS) & 1 != 0,
            macro_acc: (get(Slot::MACRO_ACC) as u8).checked_sub(1),
        }))
    }
}
