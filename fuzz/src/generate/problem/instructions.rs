//! The instructions of a raw problem.

use cranelift_entity::EntityRef;
use wavecheck_core::problem::{
    Access, BankId, ClobberId, Constraint, Kind, Lanes, Layout, Operand, Operation, Part, Stride, Value,
    ValueId,
};

use super::{Generator, WIDEST};

/// How many registers of one bank the operands of an instruction have in all, counted as if each
/// were a power of two wide. Half of the smallest bank leaves room for fixed operands to cut it up.
const MOST_REGISTERS: u16 = 8;

impl Generator<'_, '_> {
    fn register_bytes(&self, value: ValueId) -> u16 {
        self.problem.banks[self.problem.values[value].bank].register_bytes
    }

    fn value(&mut self, bank: usize) -> ValueId {
        self.dice.pick(&self.values[bank])
    }

    fn part(&mut self, value: ValueId) -> Part {
        let (total, register) = (self.problem.values[value].bytes, self.register_bytes(value));
        let unit =
            if self.has_parts && self.dice.one_in(3) || total < register { register / 2 } else { register };
        let units = usize::from(total / unit);
        let count = if unit < register {
            1
        } else {
            units.min(WIDEST) - self.dice.below(2) * self.dice.below(units.min(WIDEST))
        };
        Part::new(value, unit * self.dice.below(units + 1 - count) as u16, unit * count as u16)
    }

    fn operand(&mut self, access: Access, part: Part) -> Operand {
        let (value, register) = (self.problem.values[part.value], self.register_bytes(part.value));
        let align = if part.bytes < register {
            self.dice.pick(&[part.bytes, register])
        } else {
            self.dice.pick(&[register, part.bytes.next_power_of_two()])
        };
        let mut operand = Operand::new(access, part, self.class(value.bank, align));
        operand.fresh = access.writes() && self.dice.one_in(4);
        if value.whole_wave && self.dice.one_in(2) {
            operand.lanes = Lanes::All;
        }
        let lanes = self.problem.wave.lanes() as u16;
        if self.problem.layout(part.value) == Layout::Along
            && part.bytes.is_multiple_of(register)
            && part.bytes.is_power_of_two()
            && !self.dice.one_in(4)
        {
            let pitch = (part.bytes / lanes) as u8;
            operand.stride = Some(Stride { element: pitch >> self.dice.below(2), pitch, first_lane: 0 });
        } else if access.writes() && part.bytes < register && align == register && self.dice.one_in(2) {
            operand.excess = part.bytes as u8;
        }
        operand
    }

    fn registers(&self, part: Part) -> u16 {
        part.bytes.div_ceil(self.register_bytes(part.value)).next_power_of_two()
    }

    pub(super) fn instruction(&mut self) {
        let bank = usize::from(!self.dice.one_in(3));
        match self.dice.below(12) {
            8 | 9 => self.copy(bank),
            10 => {
                let value = self.value(bank);
                let part = self.part(value);
                self.problem.push(Kind::Undefine, &[Operand::write(part, Constraint::None)], &[]);
            }
            11 => self.constant(bank),
            6 | 7 if self.has_parts => self.narrow(bank),
            _ => self.opaque(),
        }
    }

    /// A new value that leaves room for others in its register.
    fn narrow(&mut self, bank: usize) {
        let id = BankId::new(bank);
        let value = self.problem.values.push(Value::new(id, self.problem.banks[id].register_bytes / 2));
        let part = self.part(value);
        let result = self.operand(Access::Write, part);
        self.problem.push(Kind::Opaque, &[result], &[]);
        self.values[bank].push(value);
    }

    /// A new value, so that it is written only here and can be rematerialized.
    fn constant(&mut self, bank: usize) {
        let bank_id = BankId::new(bank);
        let bytes = self.problem.banks[bank_id].register_bytes;
        let value = self.problem.values.push(Value::new(bank_id, bytes));
        let (result, number) = (
            Operand::write(Part::new(value, 0, bytes), self.class(bank_id, bytes)),
            2 * self.dice.below(3) + bank,
        );
        self.problem.push(Kind::Pure(Operation(number as u32)), &[result], &[]);
        self.values[bank].push(value);
    }

    fn copy(&mut self, bank: usize) {
        let is_across = self.problem.banks[BankId::new(bank)].layout == Layout::Across;
        let from_bank = if is_across && self.dice.one_in(4) { 0 } else { bank };
        let mut operands = Vec::<Operand>::new();
        for _ in 0..self.dice.within(1..=4) {
            let (to, from) = (self.value(bank), self.value(from_bank));
            let (to, from) = (self.part(to), self.part(from));
            let bytes = to.bytes.min(from.bytes);
            if operands.iter().step_by(2).all(|other| other.part.value != to.value) {
                let fresh = self.dice.one_in(4);
                operands.extend([
                    Operand { fresh, ..Operand::write(Part { bytes, ..to }, Constraint::None) },
                    Operand::read(Part { bytes, ..from }, Constraint::None),
                ]);
            }
        }
        self.problem.push(Kind::Copy, &operands, &[]);
    }

    fn opaque(&mut self) {
        let is_call = self.has_calls && self.dice.one_in(6);
        let (mut operands, mut room) = (Vec::<Operand>::new(), [MOST_REGISTERS; 2]);
        let mut may_fix = [self.dice.one_in(4), self.dice.one_in(4)];
        let accesses = [
            (self.dice.below(4), [Access::Read, Access::Read, Access::LateRead, Access::Mention]),
            (self.dice.within(0..=2), [Access::Write, Access::Write, Access::Write, Access::EarlyWrite]),
        ];
        for access in accesses.into_iter().flat_map(|(count, kinds)| std::iter::repeat_n(kinds, count)) {
            let (bank, access) = (usize::from(!self.dice.one_in(3)), self.dice.pick(&access));
            let value = self.value(bank);
            let part = self.part(value);
            let is_written = operands.iter().any(|other| other.access.writes() && other.part.value == value);
            let Some(left) = room[bank].checked_sub(self.registers(part)).filter(|_| !is_written) else {
                continue;
            };
            room[bank] = left;
            let mut operand = self.operand(access, part);
            if is_call && access.writes() {
                operand = Operand { fresh: true, stride: None, ..operand };
            }
            let is_alike = |other: &Operand| {
                let [ours, theirs] = [value, other.part.value].map(|it| self.problem.values[it]);
                let is_free = operands.iter().all(|it| !matches!(it.constraint, Constraint::Tied(_)));
                is_free
                    && other.access == Access::Read
                    && other.part.bytes == part.bytes
                    && ours.bank == theirs.bank
                    && part.bytes.is_multiple_of(self.register_bytes(value))
            };
            if let Some(read) = operands
                .iter()
                .position(is_alike)
                .filter(|_| access.writes() && operand.stride.is_none())
                .filter(|_| self.dice.one_in(2))
            {
                operand.constraint = Constraint::Tied(read as u16);
            } else if !self.problem.values[value].whole_wave && std::mem::take(&mut may_fix[bank]) {
                let first = self.problem.banks[BankId::new(bank)].allocatable.minimum().unwrap_or(0)
                    + WIDEST * self.dice.below(2);
                operand.constraint = Constraint::Fixed(first as u16 * self.register_bytes(value));
            }
            operands.push(operand);
        }
        self.problem.push(if is_call { Kind::Call(ClobberId::new(0)) } else { Kind::Opaque }, &operands, &[]);
    }

    /// Reads most values, so that they are live up to here.
    pub(super) fn use_some(&mut self) {
        for value in self.values.concat() {
            if !self.dice.one_in(3) {
                let part = self.part(value);
                let operand = self.operand(Access::Read, part);
                self.problem.push(Kind::Opaque, &[operand], &[]);
            }
        }
    }
}
