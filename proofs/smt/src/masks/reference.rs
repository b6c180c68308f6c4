//! What one lane of a program stores. This is the specification: it has no masks in it at all.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use wavecheck_core::bits::BitVec;
use wavecheck_core::program::{
    Action, Address, Binary, Block, BufferId, Compare, Jump, Loop, Op, Program, ValueId,
};

use super::shapes::ROUNDS;

pub(super) struct Lane<'a, B: BitVec> {
    program: &'a Program,
    values: SecondaryMap<ValueId, B>,
    /// The words of the lane's row in each buffer.
    pub(super) rows: PrimaryMap<BufferId, Vec<B>>,
    /// Whether it leaves every loop within the bound.
    pub(super) ends: B::Truth,
}

/// The innermost loop, and whether the lane has broken out of it, or has continued in this round.
type Jumps<'a, B> = Option<(&'a Loop, [<B as BitVec>::Truth; 2])>;

impl<'a, B: BitVec> Lane<'a, B> {
    /// `program` is one of the shapes.
    pub(super) fn run(program: &'a Program, rows: PrimaryMap<BufferId, Vec<B>>) -> Self {
        let mut lane =
            Lane { program, values: SecondaryMap::with_default(0.into()), rows, ends: true.into() };
        lane.block(&program.body, true.into(), &[], &mut None);
        lane
    }

    fn get(&self, id: ValueId) -> B {
        self.program.values[id].literal.map_or(self.values[id], B::wide)
    }

    fn word(&mut self, address: Address) -> &mut B {
        let index = self.program.values[address.index].literal.expect("the shapes have literal indices");
        &mut self.rows[address.buffer][index as usize]
    }

    fn assign(&mut self, on: B::Truth, targets: &[ValueId], sources: &[ValueId]) {
        let sources: Vec<B> = sources.iter().map(|&id| self.get(id)).collect();
        targets
            .iter()
            .zip(sources)
            .for_each(|(&id, value)| self.values[id] = B::select(on, value, self.values[id]));
    }

    /// Returns whether the lane yields.
    fn block(
        &mut self,
        block: &'a Block,
        mut on: B::Truth,
        results: &[ValueId],
        jumps: &mut Jumps<'a, B>,
    ) -> B::Truth {
        for statement in &block.statements {
            match &statement.action {
                Action::Define { result, op } => self.values[*result] = self.compute(op),
                Action::Store { to, value } => {
                    *self.word(*to) = B::select(on, self.get(*value), *self.word(*to))
                }
                // Only stores show, and a helper has none.
                Action::Retire { condition, .. } => on = on & self.get(*condition).is(0),
                Action::If(it) => {
                    let holds = !self.get(it.condition).is(0);
                    on = self.block(&it.then, on & holds, &it.results, jumps)
                        | self.block(&it.otherwise, on & !holds, &it.results, jumps);
                }
                Action::Loop(it) => on = self.repetition(it, on),
            }
        }
        let (targets, taken) = match (block.exit.jump, jumps) {
            (Jump::Break, Some((open, [broke, _]))) => (&open.results, broke),
            (Jump::Continue, Some((open, [_, continued]))) => (&open.carried, continued),
            _ => {
                self.assign(on, results, &block.exit.values);
                return on;
            }
        };
        *taken = *taken | on;
        self.assign(on, targets, &block.exit.values);
        false.into()
    }

    fn repetition(&mut self, it: &'a Loop, mut on: B::Truth) -> B::Truth {
        let mut broke = false.into();
        self.assign(true.into(), &it.carried, &it.initial);
        for _ in 0..ROUNDS {
            let mut jumps = Some((it, [broke, false.into()]));
            self.block(&it.body, on, &[], &mut jumps);
            [broke, on] = jumps.map_or([broke, on], |(_, taken)| taken);
        }
        self.ends = self.ends & !on;
        broke
    }

    fn compute(&mut self, op: &Op) -> B {
        match *op {
            Op::Load(address) => *self.word(address),
            Op::Binary(Binary::And, a, b) => self.get(a) & self.get(b),
            Op::Binary(Binary::Xor, a, b) => self.get(a) ^ self.get(b),
            Op::Compare(Compare::Ne, a, b) => B::select(self.get(a).equals(self.get(b)), 0.into(), 1.into()),
            Op::Select { condition, if_true, if_false } => {
                B::select(self.get(condition).is(0), self.get(if_false), self.get(if_true))
            }
            // The shapes never use its result.
            Op::Vote(..) => 0.into(),
            _ => unreachable!("the shapes have no other operation"),
        }
    }
}

#[cfg(test)]
mod tests {
    use wavecheck_core::lanes::WaveSize;
    use wavecheck_core::program::Contents;
    use wavecheck_core::seeded::Palette;
    use wavecheck_interop::wave::parse;

    use super::super::shapes::{self, WORDS};
    use super::*;

    #[test]
    fn the_specification_agrees_with_the_interpreter() {
        let first_rows = |contents: &Contents| -> PrimaryMap<BufferId, Vec<u64>> {
            let row = |bytes: &Vec<u8>| {
                bytes.as_chunks().0.iter().take(WORDS).map(|&word| u32::from_le_bytes(word).into()).collect()
            };
            contents.values().map(row).collect()
        };
        for (name, text) in shapes::all() {
            let (mut program, mut compared) = (parse(&text).unwrap(), 0);
            program.lanes.0 = 1;
            for seed in 0..32 {
                let mut contents = program.contents(WaveSize::W32, seed, Palette::Noise);
                let lane = Lane::run(&program, first_rows(&contents));
                if lane.ends {
                    program.interpret(WaveSize::W32, &mut contents).unwrap();
                    assert_eq!(lane.rows, first_rows(&contents), "{name}");
                    compared += 1;
                }
            }
            assert!(compared >= 8, "{name}");
        }
    }
}
