//! The fields of each form of instruction, but for those of its operands.

use wavecheck_core::bits::{BitVec, Field};

use super::operands::{DST, SRC0, SRC1};
use super::values::detail_of;
use super::wire::{RESERVED, Wire, is_in};
use super::{Observer, Slot};
use crate::isa::{Condition, Form, MathFn, Named, Op, PredicateControl, Sfid, SyncFn};
use crate::target::Feature;

const fn bit(at: u8) -> Field {
    Field::bits(at..at + 1)
}

const INVERTED: Field = bit(28);
const BREAKPOINT: Field = bit(30);
const NO_MASK: Field = bit(31);
const ATOMIC: Field = bit(32);
/// `AccWrEn`, `Serialize` or `.b`, by the form.
const FORM_OPTION: Field = bit(33);
const SATURATE: Field = bit(34);
/// The condition modifier, or the function of `math`, `sync` or `send`.
const FUNCTION: Field = Field::bits(92..96);
const TRUTH_TABLE: Field = Field::bits(84..88).and(92..96, 4);
const BFN_CONDITION: Field = Field::bits(44..46);
const REPEAT: Field = Field::bits(43..46);
const DEPTH: Field = Field::bits(48..50);

const END_OF_THREAD: Field = bit(34);
const DESC_IS_REG: u8 = 48;
const EX_DESC_IS_REG: u8 = 49;
const EX_BSO: u8 = 39;
const DESC_LOW: Field = Field::bits(81..92).and(113..122, 11).and(51..56, 20).and(67..72, 25);
const DESC_HIGH: Field = Field::NONE.and(122..124, 30);
const EX_DESC: Field = Field::NONE.and(35..48, 11).and(64..66, 24).and(96..98, 26).and(124..128, 28);
const EX_DESC_REG: Field = Field::bits(40..43);
const SRC1_LEN: Field = Field::bits(99..104);

const EXEC_SIZES: [u32; 6] = [1, 2, 4, 8, 16, 32];

impl<B: BitVec, O: Observer<B>, const PACKS: bool> Wire<'_, B, O, PACKS> {
    #[inline(always)]
    pub(super) fn instruction(&mut self) {
        let form = self.op.form();
        if self.op != Op::Illegal {
            self.annotation();
            self.plain(Slot::BREAKPOINT, BREAKPOINT);
        }
        if form == Form::Bare {
            return self.implied(Slot::EXEC_SIZE, 1);
        }
        let size = self.channels();
        match form {
            Form::Bare => {}
            Form::Sync => self.sync(),
            Form::Unary | Form::Binary | Form::Math => self.one_or_two_sources(form, size),
            Form::Ternary => self.three_sources(),
            Form::Dpas => self.dpas(),
            Form::Send => self.send(),
            Form::Jump | Form::Fork | Form::Call => self.jump(form),
        }
    }

    /// The numbers of those of a set of choices that the target has.
    #[inline(always)]
    fn choices<T: Named>(&self) -> u128 {
        T::NUMBERS[self.target as usize]
    }

    /// Which channels run. Gives how many. XeHPC's wider scoreboard field has moved and narrowed these.
    #[inline(always)]
    fn channels(&mut self) -> B {
        self.plain(Slot::NO_MASK, NO_MASK);
        self.plain(Slot::ATOMIC, ATOMIC);
        if self.target.has(Feature::WideEncoding) {
            self.channels_in(
                Field::bits(18..21),
                Field::NONE.and(24..26, 3),
                Field::bits(21..24),
                Field::bits(26..28),
            )
        } else {
            self.channels_in(
                Field::bits(16..19),
                Field::NONE.and(19..22, 2),
                Field::bits(22..24),
                Field::bits(24..28),
            )
        }
    }

    #[inline(always)]
    fn channels_in(&mut self, size: Field, offset: Field, flag: Field, predicate: Field) -> B {
        let size = self.listed(Slot::EXEC_SIZE, size, &EXEC_SIZES);
        self.require(Slot::EXEC_SIZE, size.is(1) | (self.op != Op::Jmpi).into());
        self.plain(Slot::CHANNEL_OFFSET, offset);
        self.plain(Slot::FLAG, flag);
        if self.op.takes_predicate() {
            self.named(Slot::PREDICATE, predicate, self.choices::<PredicateControl>() | 1);
            self.plain(Slot::INVERTED, INVERTED);
        }
        size
    }

    #[inline(always)]
    fn function<T: Named>(&mut self, form: Form) -> B {
        self.implied(Slot::DETAIL, detail_of(form));
        self.named(Slot::FUNCTION, FUNCTION, self.choices::<T>())
    }

    #[inline(always)]
    fn acc_write(&mut self) {
        if !self.target.has(Feature::WideEncoding) {
            self.plain(Slot::ACC_WRITE, FORM_OPTION);
        }
    }

    #[inline(always)]
    fn result_modifiers(&mut self, has_room_for_condition: bool) {
        self.acc_write();
        if self.op.takes_saturation() {
            self.plain(Slot::SATURATE, SATURATE);
        }
        if has_room_for_condition && self.op.takes_condition() {
            self.named(Slot::CONDITION, FUNCTION, self.choices::<Condition>() | 1);
        }
    }

    #[inline(always)]
    fn one_or_two_sources(&mut self, form: Form, size: B) {
        let (mut is_binary, mut is_macro) = (form == Form::Binary, false);
        if form == Form::Math {
            let function = self.function::<MathFn>(form);
            let those = |test: fn(MathFn) -> bool| {
                MathFn::ALL.iter().filter(|&&it| test(it)).fold(0, |set, it| set | 1 << it.number())
            };
            is_macro = self.branch(is_in(function, those(MathFn::is_macro)));
            let has_choice = is_macro || self.target.has(Feature::IntegerDivision);
            is_binary = has_choice && self.branch(is_in(function, those(|it| it.sources() == 2)));
        }
        self.destination(is_macro);
        let has_long_immediate = self.source(SRC0, !is_binary, is_macro);
        if is_binary {
            self.source(SRC1, true, is_macro);
        }
        if is_macro {
            let stride = B::select(size.is(1), 0.into(), 1.into());
            self.filler(SRC0.vertical(), stride);
            self.filler(SRC1.vertical(), stride.masked(is_binary.into()));
        }
        self.result_modifiers(!has_long_immediate);
    }

    #[inline(always)]
    fn three_sources(&mut self) {
        if self.op == Op::Bfn {
            self.implied(Slot::DETAIL, detail_of(Form::Ternary));
            self.plain(Slot::FUNCTION, TRUTH_TABLE);
            let conditions = [0, Condition::Eq as u32, Condition::Gt as u32, Condition::Lt as u32];
            self.listed(Slot::CONDITION, BFN_CONDITION, &conditions);
        }
        self.ternary_operands();
        self.result_modifiers(self.op != Op::Bfn);
    }

    #[inline(always)]
    fn dpas(&mut self) {
        self.implied(Slot::DETAIL, detail_of(Form::Dpas));
        self.listed(
            Slot::FUNCTION,
            DEPTH,
            &[if self.target.has(Feature::DoubleSystolic) { RESERVED } else { 1 }, 2, 4, 8],
        );
        self.listed(Slot::REPEAT, REPEAT, &[1, 2, 3, 4, 5, 6, 7, 8]);
        self.acc_write();
        self.dpas_operands();
    }

    #[inline(always)]
    fn sync(&mut self) {
        let function = self.function::<SyncFn>(Form::Sync);
        let is_named_barrier =
            function.is(SyncFn::Barrier as u32) & self.target.has(Feature::NamedBarriers).into();
        let takes_tokens = function.is(SyncFn::AllRead as u32) | function.is(SyncFn::AllWritten as u32);
        self.sync_source(takes_tokens | is_named_barrier, is_named_barrier);
        self.filler(DST.stride(), 1);
    }

    #[inline(always)]
    fn send(&mut self) {
        self.function::<Sfid>(Form::Send);
        self.plain(Slot::END_OF_THREAD, END_OF_THREAD);
        if !self.target.has(Feature::WideEncoding) {
            self.plain(Slot::SERIALIZE, FORM_OPTION);
        }
        self.payload(DST);
        self.payload(SRC0);
        let (has_src1, src1) = self.payload(SRC1);
        if !self.choice(Slot::DESC_IS_REG, DESC_IS_REG) {
            self.descriptor();
        }
        let has_length = if self.choice(Slot::EX_DESC_IS_REG, EX_DESC_IS_REG) {
            self.plain(Slot::EX_DESC, EX_DESC_REG);
            self.target.has(Feature::ExBso) && self.choice(Slot::EX_BSO, EX_BSO)
        } else {
            self.plain(Slot::EX_DESC, EX_DESC);
            true
        };
        self.implied(Slot::HAS_SRC1_LEN, u32::from(has_length));
        if has_length {
            let length = self.plain(Slot::SRC1_LEN, SRC1_LEN);
            self.require(
                Slot::SRC1_LEN,
                src1.wrapping_add(length).within(0..257) & (has_src1 | length.is(0)),
            );
        }
    }

    /// It lies in five runs of bits, which is one more than a field has.
    #[inline(always)]
    fn descriptor(&mut self) {
        if PACKS {
            let desc = self.take(Slot::DESC);
            for field in [DESC_LOW, DESC_HIGH] {
                let fits = self.write(field, desc.masked(field.value_mask()));
                self.require(Slot::DESC, fits);
            }
        } else {
            let desc = self.read(DESC_LOW) | self.read(DESC_HIGH);
            self.give(Slot::DESC, desc);
        }
    }

    #[inline(always)]
    fn jump(&mut self, form: Form) {
        if matches!(self.op, Op::If | Op::Else | Op::Goto) {
            self.plain(Slot::BRANCH_CONTROL, FORM_OPTION);
        }
        if form == Form::Call {
            self.pointer(DST);
        }
        let may_be_register =
            matches!(self.op, Op::Jmpi | Op::Brd | Op::Brc | Op::Call | Op::Calla | Op::Ret);
        if self.branch_target(SRC0, self.op != Op::Ret, may_be_register) && form == Form::Fork {
            self.branch_target(SRC1, true, false);
        }
    }
}
