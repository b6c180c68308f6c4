//! The rules that make a problem mean something. Everything past this door relies on them.

use std::fmt;

use super::{
    Access, Bank, BankId, BlockId, ClassId, ClobberId, Constraint, Decision, InstId, Kind, Lanes, Layout,
    MaskRef, Operand, Problem, Spills, ValueId,
};

/// A problem that breaks a rule of its types.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{subject}: {reason}")]
pub struct Invalid {
    pub subject: Subject,
    pub reason: &'static str,
}

/// The part of a problem that is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Problem,
    Bank(BankId),
    Class(ClassId),
    Clobber(ClobberId),
    Value(ValueId),
    Block(BlockId),
    Inst(InstId),
    Operand(InstId, usize),
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Subject::Problem => f.write_str("the problem"),
            Subject::Bank(bank) => bank.fmt(f),
            Subject::Class(class) => class.fmt(f),
            Subject::Clobber(clobber) => clobber.fmt(f),
            Subject::Value(value) => value.fmt(f),
            Subject::Block(block) => block.fmt(f),
            Subject::Inst(inst) => inst.fmt(f),
            Subject::Operand(inst, index) => write!(f, "operand {index} of {inst}"),
        }
    }
}

/// The reason, if a rule is broken.
type Rule = Result<(), &'static str>;

fn require(holds: bool, reason: &'static str) -> Rule {
    if holds { Ok(()) } else { Err(reason) }
}

fn about(subject: Subject, rule: Rule) -> Result<(), Invalid> {
    rule.map_err(|reason| Invalid { subject, reason })
}

impl Problem {
    /// Checks every rule that the executor and the checker rely on.
    pub fn validate(&self) -> Result<(), Invalid> {
        about(Subject::Problem, self.whole())?;
        self.banks.iter().try_for_each(|(id, bank)| about(Subject::Bank(id), self.bank(id, bank)))?;
        for (id, class) in &self.classes {
            let aligned = require(class.align.is_power_of_two(), "its alignment is not a power of two");
            about(Subject::Class(id), aligned)?;
        }
        self.clobbers.keys().try_for_each(|id| about(Subject::Clobber(id), self.clobber(id)))?;
        self.values.keys().try_for_each(|id| about(Subject::Value(id), self.value(id)))?;
        for inst in self.insts.keys() {
            for (index, operand) in self.operands(inst).iter().enumerate() {
                about(Subject::Operand(inst, index), self.operand(operand))?;
            }
            for (index, operand) in self.operands(inst).iter().enumerate() {
                about(Subject::Operand(inst, index), self.constraint(inst, operand))?;
            }
            about(Subject::Inst(inst), self.mask_effects(inst).and_then(|()| self.inst(inst)))?;
        }
        self.blocks.keys().try_for_each(|id| about(Subject::Block(id), self.block(id)))
    }

    /// [`Problem::validate`], and the further rules of [`super::Block`] that an allocator relies on.
    pub fn validate_for_allocation(&self) -> Result<(), Invalid> {
        self.validate()?;
        let mut entered = vec![false; self.blocks.len()];
        entered[0] = true;
        for next in self.blocks.values().flat_map(|block| &block.lane_successors) {
            entered[next.0 as usize] = true;
        }
        for (block, entered) in self.blocks.values().zip(entered) {
            let mut in_tail = false;
            for inst in block.insts() {
                let ends = matches!(self.kind(inst), Kind::Branch(_));
                in_tail |= !block.successors.is_empty() && (ends || self.changes_exec(inst));
                let per_lane = self.operands(inst).iter().any(|operand| self.is_masked(operand));
                let rule =
                    require(!per_lane || entered, "it has a per-lane operand, but no lane enters its block")
                        .and(require(!per_lane || !in_tail, "it has a per-lane operand in its block's tail"));
                about(Subject::Inst(inst), rule)?;
            }
        }
        Ok(())
    }

    pub fn changes_exec(&self, inst: InstId) -> bool {
        self.effects(inst).iter().any(|effect| effect.result == MaskRef::Exec)
    }

    fn whole(&self) -> Rule {
        let (_, last) = self.blocks.last().ok_or("it has no block")?;
        require(last.insts.end as usize == self.insts.len(), "some instructions are in no block")?;
        let has = |layout| self.banks.values().any(|bank| bank.layout == layout);
        require(!(has(Layout::Across) && has(Layout::Along)), "its lanes lie both across and along registers")
    }

    fn bank(&self, id: BankId, bank: &Bank) -> Rule {
        require(Bank::is_prefix(&bank.prefix), "its prefix is not made of letters")?;
        let taken = self.banks.iter().any(|(other, it)| other < id && it.prefix == bank.prefix);
        require(!taken, "another bank has its prefix")?;
        require(bank.register_bytes.is_power_of_two(), "its register size is not a power of two")?;
        require(bank.bytes() <= u16::MAX.into(), "it has more than 65,535 bytes")?;
        let last = bank.allocatable.maximum();
        require(last < Some(bank.registers.into()), "an allocatable register does not exist")?;
        require(bank.occupancy.is_sorted_by_key(|step| step.registers), "its occupancy steps do not rise")?;
        require(
            bank.follows.is_none_or(|(first, align)| self.banks.is_valid(first) && align > 0),
            "it follows a bank that does not exist",
        )?;
        if let Spills::ToBank(other) = bank.spills {
            let is_alike = |it: &Bank| (it.layout, it.register_bytes) == (bank.layout, bank.register_bytes);
            require(
                other != id && self.banks.get(other).is_some_and(is_alike),
                "it spills to no other bank that is like it",
            )?;
        }
        if let Spills::ToLanes(host) = bank.spills {
            let host = self.banks.get(host).ok_or("it spills to a bank that does not exist")?;
            require(bank.layout == Layout::Scalar, "only a scalar bank can spill to lanes")?;
            let fits = host.layout == Layout::Across && host.register_bytes >= bank.register_bytes;
            require(fits, "one lane of the bank that it spills to cannot hold one of its registers")?;
        }
        Ok(())
    }

    fn clobber(&self, id: ClobberId) -> Rule {
        self.clobbers[id].iter().try_for_each(|(bank, registers)| {
            let bank = self.banks.get(bank).ok_or("it names a bank that does not exist")?;
            require(
                registers.maximum() < Some(bank.registers.into()),
                "it names a register that does not exist",
            )
        })
    }

    fn value(&self, id: ValueId) -> Rule {
        let value = self.values[id];
        let bank = self.banks.get(value.bank).ok_or("its bank does not exist")?;
        require(value.bytes > 0, "it has no bytes")?;
        let end = value.home.map_or(0, |home| usize::from(home) + usize::from(value.bytes));
        require(end <= bank.bytes(), "its home lies outside its bank")
    }

    fn operand(&self, operand: &Operand) -> Rule {
        let value = self.values.get(operand.part.value).ok_or("its value does not exist")?;
        let layout = self.banks[value.bank].layout;
        require(operand.part.bytes > 0, "it has no bytes")?;
        require(operand.part.range().end <= value.bytes.into(), "it reaches past the end of its value")?;
        let plain = !operand.fresh && operand.excess == 0;
        require(plain || operand.access.writes(), "only a write can be fresh or have excess bytes")?;
        let reaches_inactive_lanes = layout == Layout::Across && operand.lanes == Lanes::All;
        require(
            !reaches_inactive_lanes || value.whole_wave,
            "it touches all lanes of a value that is not whole-wave",
        )?;
        let Some(stride) = operand.stride else { return Ok(()) };
        require(layout == Layout::Along, "it has a stride, but its bank's lanes do not lie along registers")?;
        require((1..=stride.pitch).contains(&stride.element), "its elements are empty or overlap")?;
        let lanes = usize::from(operand.part.bytes.div_ceil(stride.pitch.into()));
        require(
            usize::from(stride.first_lane) + lanes <= self.wave.lanes(),
            "its stride runs past the last lane",
        )
    }

    fn constraint(&self, inst: InstId, operand: &Operand) -> Rule {
        let value = self.values[operand.part.value];
        if !self.kind(inst).is_code() {
            let free = operand.constraint == Constraint::None && operand.excess == 0;
            return require(free, "an operand of a copy or an undefine has no constraint and no excess");
        }
        match operand.constraint {
            Constraint::None => {
                require(value.home.is_some(), "it has no constraint, and its value has no home")
            }
            _ if value.home.is_some() => Err("it has a constraint, though its value has a home"),
            Constraint::Class(class) => require(self.classes.is_valid(class), "its class does not exist"),
            Constraint::Fixed(offset) => {
                let end = usize::from(offset) + operand.extent();
                require(end <= self.banks[value.bank].bytes(), "it is fixed outside its bank")
            }
            Constraint::Tied(index) => {
                require(operand.access.writes(), "only a write can be tied")?;
                let read = self.operands(inst).get(usize::from(index)).ok_or("it is tied to no operand")?;
                let plain = matches!(read.access, Access::Read | Access::Mention);
                require(plain, "it is tied to a write or to a late read")?;
                let alike =
                    read.part.bytes == operand.part.bytes && self.values[read.part.value].bank == value.bank;
                require(alike, "it is tied to an operand of another size or bank")
            }
        }
    }

    fn mask_effects(&self, inst: InstId) -> Rule {
        let mask = |reference, has_access: fn(Access) -> bool| {
            let MaskRef::Operand(index) = reference else { return Ok(()) };
            let operand =
                self.operands(inst).get(usize::from(index)).ok_or("a mask effect names no operand")?;
            require(has_access(operand.access), "a mask effect reads a result, or writes an input")?;
            let is_mask =
                self.layout(operand.part.value) == Layout::Scalar && operand.part.bytes == self.mask_bytes();
            require(is_mask, "a mask effect names an operand that is not a scalar as wide as the wave")
        };
        let effects = self.effects(inst);
        effects.iter().enumerate().try_for_each(|(index, effect)| {
            require(effect.result != MaskRef::Unknown, "a mask effect has no result")?;
            let repeated = effects[..index].iter().any(|other| other.result == effect.result);
            require(!repeated, "two mask effects have one result")?;
            mask(effect.result, Access::writes)?;
            effect.used_inputs().try_for_each(|input| mask(input, |access| !access.writes()))
        })
    }

    fn inst(&self, inst: InstId) -> Rule {
        let (operands, effects) = (self.operands(inst), self.effects(inst));
        let writes = |operand: &Operand| operand.access.writes();
        match self.kind(inst) {
            Kind::Opaque => Ok(()),
            Kind::Pure(_) => self.pure(inst),
            Kind::Call(clobber) => require(self.clobbers.is_valid(clobber), "its clobber set does not exist"),
            Kind::Copy => require(effects.is_empty(), "a copy has no mask effect").and(self.copy(operands)),
            Kind::Undefine => {
                require(effects.is_empty() && operands.iter().all(writes), "an undefine only writes")
            }
            Kind::Branch(_) => {
                require(effects.is_empty() && !operands.iter().any(writes), "a branch writes nothing")
            }
        }
    }

    fn pure(&self, inst: InstId) -> Rule {
        let mut results = self.operands(inst).iter().filter(|operand| operand.access.writes());
        let (Some(result), None) = (results.next(), results.next()) else {
            return Err("a pure instruction has one result");
        };
        let reads_exec =
            self.effects(inst).iter().any(|effect| effect.used_inputs().any(|it| it == MaskRef::Exec));
        require(!reads_exec && !self.changes_exec(inst), "a mask effect of a pure instruction names exec")?;
        let lanes = |operand: &Operand| {
            let has_lanes = operand.stride.is_some() || self.layout(operand.part.value) == Layout::Across;
            has_lanes.then_some(operand.lanes)
        };
        let reads = self.operands(inst).iter().filter(|operand| operand.access.reads());
        let lane_by_lane = reads.filter_map(lanes).all(|read| Some(read) == lanes(result));
        require(lane_by_lane, "a pure instruction reads other lanes than it writes")
    }

    fn copy(&self, operands: &[Operand]) -> Rule {
        let (pairs, []) = operands.as_chunks::<2>() else { return Err("a copy's operands are not pairs") };
        let banks = |pair: &[Operand; 2]| pair.map(|operand| self.values[operand.part.value].bank);
        pairs.iter().try_for_each(|pair @ [to, from]| {
            require(to.access.writes() && from.access.reads(), "a pair of a copy is not a write and a read")?;
            require(to.part.bytes == from.part.bytes, "the sides of a copy differ in size")?;
            require(to.stride.or(from.stride).is_none(), "a copy has no stride")?;
            require(banks(pair) == banks(&pairs[0]), "the pairs of a copy differ in their banks")?;
            let [to, from] = banks(pair).map(|bank| self.banks[bank].layout);
            require(from != Layout::Across || to == Layout::Across, "it copies a per-lane value to a scalar")
        })
    }

    fn block(&self, id: BlockId) -> Rule {
        let block = &self.blocks[id];
        for &next in block.successors.iter().chain(&block.lane_successors) {
            require(self.blocks.is_valid(next), "an edge leads to a block that does not exist")?;
            require(next.0 != 0, "an edge leads to the entry")?;
        }
        let mut insts = block.insts();
        let last = insts.next_back().ok_or("it is empty")?;
        let Kind::Branch(decision) = self.kind(last) else { return Err("it does not end with a branch") };
        require(
            insts.all(|inst| !matches!(self.kind(inst), Kind::Branch(_))),
            "it has a branch before its end",
        )?;
        let two_ways = decision == Decision::Opaque || block.successors.len() == 2;
        require(two_ways, "it branches on a mask, but does not have two successors")?;
        let is_mask = |it: &Operand| {
            it.access.reads()
                && it.part.bytes == self.mask_bytes()
                && self.layout(it.part.value) == Layout::Scalar
        };
        require(
            !matches!(decision, Decision::FirstIfEmpty { .. })
                || self.operands(last).first().is_some_and(is_mask),
            "its branch reads no mask",
        )?;
        let fixed = |operand: &Operand| matches!(operand.constraint, Constraint::Fixed(_) | Constraint::None);
        require(
            block.successors.is_empty() || self.operands(last).iter().all(fixed),
            "a read of its branch is not fixed",
        )
    }
}
