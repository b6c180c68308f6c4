//! Runs the instructions and the edits, on values and on storage side by side.

use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::problem::{
    BlockId, ClobberId, Decision, Edit, InstId, Kind, Lanes, Location, Operand, Part,
};

use super::{EXEC, Run, StateKey, UNDEFINED};
use crate::sweep::Guarded;

impl<B: BitVec> Run<'_, B> {
    /// Returns when each successor follows.
    pub(super) fn block(&mut self, block: BlockId, here: &mut Guarded<B>) -> Result<Vec<B::Truth>, String> {
        let (problem, allocation) = (self.problem, self.allocation);
        for inst in problem.blocks[block].insts() {
            allocation
                .edits_before(inst)
                .iter()
                .try_for_each(|(_, edit)| self.edit(edit, &mut here.state))?;
            self.instruction(inst, here);
        }
        let ways = problem.blocks[block].successors.len() as u32;
        let tested = problem.blocks[block].insts().next_back().and_then(|branch| {
            match (problem.kind(branch), problem.operands(branch)) {
                (Kind::Branch(Decision::FirstIfNoLaneRuns), _) => Some(here.state[EXEC]),
                (Kind::Branch(Decision::FirstIfEmpty { .. }), [Operand { part, .. }, ..]) => {
                    Some(*self.at(&mut here.state, StateKey::Mask(part.value, part.offset)))
                }
                _ => None,
            }
        });
        if let Some(mask) = tested {
            return Ok(vec![mask.is(0), !mask.is(0)]);
        }
        let way = if ways > 1 { self.unknown(&format!("way from {block}")) } else { 0.into() };
        Ok((0..ways)
            .map(|number| if number + 1 == ways { !way.below(number.into()) } else { way.is(number) })
            .collect())
    }

    fn edit(&mut self, edit: &Edit, state: &mut Vec<B>) -> Result<(), String> {
        let (ends, bytes, lanes) = match *edit {
            Edit::Move { to, from, bytes, lanes } => (vec![(to, from)], bytes, lanes),
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [a, b] = offsets.map(|offset| Location::Register { bank, offset });
                (vec![(a, b), (b, a)], bytes, lanes)
            }
            Edit::Destroy { at, bytes, lanes } => {
                self.destroy(state, at, bytes, lanes);
                return Ok(());
            }
            Edit::Rematerialize { inst, ref locations } => {
                let [operand] = self.problem.operands(inst) else {
                    return Err("an instruction with inputs is rematerialized".to_owned());
                };
                self.destroy_excess(state, operand, locations[0]);
                for byte in self.steps(operand.part.bytes) {
                    let (when, value) = (self.touches(state[EXEC], operand, byte), self.result(inst, byte));
                    self.store(state, locations[0].plus(byte), operand.lanes, when, value);
                }
                return Ok(());
            }
        };
        let moved: Vec<_> = self
            .steps(bytes)
            .flat_map(|byte| ends.iter().map(move |(to, from)| (to.plus(byte), from.plus(byte))))
            .collect();
        let moved: Vec<_> =
            moved.into_iter().map(|(to, from)| (to, *self.at(state, StateKey::Storage(from)))).collect();
        moved.into_iter().for_each(|(to, value)| {
            self.store(state, to, lanes, self.reaches(state[EXEC], to.bank(), lanes), value)
        });
        Ok(())
    }

    fn instruction(&mut self, inst: InstId, Guarded { when: is_here, state }: &mut Guarded<B>) {
        let (problem, exec) = (self.problem, state[EXEC]);
        let (kind, operands, locations) =
            (problem.kind(inst), problem.operands(inst), self.allocation.locations(problem, inst));
        let value = |part: Part, byte| StateKey::Value(part.value, part.offset + byte);
        let mut results = Vec::new();
        for (index, operand) in operands.iter().enumerate() {
            for byte in self.steps(operand.part.bytes) {
                let when = self.touches(exec, operand, byte);
                match (locations[index], kind) {
                    (Some(at), _) if operand.access.reads() => {
                        let [wanted, found] = [value(operand.part, byte), StateKey::Storage(at.plus(byte))]
                            .map(|key| *self.at(state, key));
                        let holds = (*is_here & when & !wanted.is(UNDEFINED)).implies(wanted.equals(found));
                        self.conclusions.push((
                            format!("{inst} finds {} in {}", operand.part.value, at.plus(byte).name(problem)),
                            holds,
                        ));
                    }
                    _ if !operand.access.writes() => {}
                    (_, Kind::Copy) => results.push((
                        index,
                        byte,
                        when,
                        *self.at(state, value(operands[index + 1].part, byte)),
                    )),
                    (_, Kind::Undefine) => results.push((index, byte, when, UNDEFINED.into())),
                    _ => results.push((index, byte, when, self.result(inst, byte))),
                }
            }
        }
        let masks = self.new_masks(inst, state);
        if let Kind::Call(clobber) = kind {
            self.call(state, clobber);
        }
        for (operand, location) in operands.iter().zip(locations) {
            if operand.fresh {
                self.undefine_rest(state, operand);
            }
            location.iter().for_each(|&at| self.destroy_excess(state, operand, at));
        }
        for (index, byte, when, result) in results {
            self.set(state, value(operands[index].part, byte), when, result);
            locations[index]
                .into_iter()
                .for_each(|at| self.store(state, at.plus(byte), operands[index].lanes, when, result));
        }
        for (key, mask) in masks {
            *if let Some(key) = key { self.at(state, key) } else { &mut state[EXEC] } = mask;
        }
    }

    fn call(&mut self, state: &mut Vec<B>, clobber: ClobberId) {
        let problem = self.problem;
        for (bank, registers) in &problem.clobbers[clobber] {
            let size = problem.banks[bank].register_bytes;
            for offset in registers.ones().map(|register| register as u16 * size) {
                self.destroy(state, Location::Register { bank, offset }, size, Lanes::Running);
            }
        }
    }

    fn undefine_rest(&mut self, state: &mut Vec<B>, Operand { part, lanes, .. }: &Operand) {
        let whole = self.problem.values[part.value];
        let when = self.reaches(state[EXEC], whole.bank, *lanes);
        for byte in self.steps(whole.bytes).filter(|&byte| !part.range().contains(&byte.into())) {
            self.set(state, StateKey::Value(part.value, byte), when, UNDEFINED.into());
        }
    }

    fn destroy_excess(&mut self, state: &mut Vec<B>, operand: &Operand, at: Location) {
        self.destroy(state, at.plus(operand.part.bytes), operand.excess.into(), operand.lanes);
    }
}
