//! Checks a hint's demanded-bits analysis, by 16-bit halves, which shows that parts of some sources cannot matter.
//!
//! When LLVM widens a value without caring for the new bits, its coalescer may give those the name of
//! some other value. Its live intervals remember that they are undefined, and its allocator uses that,
//! but MIR does not show it. What MIR does show is that nothing depends on them.

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{Body, Bytes, Flags, Halves, Inst, Operand, Physical};

use super::Pair;

/// What need not be in the register of each source, by the operand's index.
pub(crate) type Unread = FxHashMap<usize, Halves>;

/// None unless `demanded` has every half that is needed to give those that it has.
pub(super) fn verify(pair: &Pair, demanded: &[Halves]) -> Option<Unread> {
    let is_complete = demanded.len() == pair.before.body.virtual_classes.len();
    let (grown, unread) = is_complete.then(|| propagate(pair, demanded))?;
    (grown == demanded).then_some(unread)
}

/// One backward pass. It gives `demanded` with what that demands, and what is unread if those are the same.
pub(crate) fn propagate(pair: &Pair, demanded: &[Halves]) -> (Vec<Halves>, Unread) {
    let body = &pair.before.body;
    let mut demand = Demand {
        pair,
        anywhere: demanded.to_vec(),
        rewritten: FxHashMap::default(),
        unread: Unread::default(),
    };
    for block in body.blocks.iter().rev() {
        demand.rewritten.clear();
        let insts = body.insts[block.insts.clone()].iter().rev();
        insts.filter(|inst| !inst.role().is_inert()).for_each(|inst| demand.back_over(inst));
    }
    (demand.anywhere, demand.unread)
}

struct Demand<'p> {
    pair: &'p Pair<'p>,
    /// What any instruction needs of each virtual register.
    anywhere: Vec<Halves>,
    /// What is written further down under the same exec, and what is needed before that.
    rewritten: FxHashMap<u32, Rewritten>,
    unread: Unread,
}

#[derive(Default)]
struct Rewritten {
    written: Halves,
    needed: Halves,
}

fn virtual_part(body: &Body, operand: &Operand) -> Option<(u32, Bytes)> {
    operand.virtual_number().zip(body.bytes(operand))
}

impl Demand<'_> {
    fn back_over(&mut self, inst: &Inst) {
        let body = &self.pair.before.body;
        let operands = body.operands(inst);
        let of_result = self.of_result(operands);
        for result in operands.iter().filter(|it| it.has(Flags::DEF)) {
            if let Some((number, part)) = virtual_part(body, result) {
                let it = self.rewritten.entry(number).or_default();
                (it.written, it.needed) = (it.written | Halves::of(part), it.needed & !Halves::of(part));
            }
        }
        if body.writes_exec(inst) {
            self.rewritten.clear();
        }
        for (position, index) in body.operand_indices(inst).enumerate() {
            let source = &operands[position];
            let Some(bytes) = body.bytes(source).filter(|_| !source.has(Flags::DEF)) else { continue };
            let needed = body.demanded(inst, position, of_result) & !self.pair.undefined.in_operand(index);
            let unread = Halves::low(bytes.len) & !needed;
            if unread != Halves::NONE {
                self.unread.insert(index, unread);
            }
            if let Some((number, part)) = virtual_part(body, source) {
                self.need(number, needed.placed(part));
            }
        }
    }

    fn need(&mut self, number: u32, halves: Halves) {
        let anywhere = &mut self.anywhere[number as usize];
        *anywhere = *anywhere | halves;
        self.rewritten.entry(number).and_modify(|it| it.needed = it.needed | halves);
    }

    /// What is needed of an instruction's first result. A second one, such as a carry, may depend on every bit.
    fn of_result(&self, operands: &[Operand]) -> Halves {
        let [result, rest @ ..] = operands else { return Halves::ALL };
        let has_second = rest.iter().any(|it| it.has(Flags::DEF) && !self.is_unused(it));
        match virtual_part(&self.pair.before.body, result) {
            // The lowest half always counts, so that a dead instruction's sources are still checked.
            Some((number, part)) if result.has(Flags::DEF) && !has_second => {
                self.needed(number).within(part) | Halves::only(0)
            }
            _ => Halves::ALL,
        }
    }

    fn is_unused(&self, result: &Operand) -> bool {
        match virtual_part(&self.pair.before.body, result) {
            Some((number, part)) => self.needed(number).within(part) == Halves::NONE,
            None => result.has(Flags::DEAD) || result.physical() == Some(Physical::Null),
        }
    }

    fn needed(&self, number: u32) -> Halves {
        let anywhere = self.anywhere[number as usize];
        self.rewritten.get(&number).map_or(anywhere, |it| anywhere & !it.written | it.needed)
    }
}
