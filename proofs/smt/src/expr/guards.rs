//! Guards: the truths that say whether a lane runs a piece of code.
//!
//! They are logic on few atoms, so binary decision diagrams (Bryant, 1986) decide them, and give each one form. Thus exec
//! is plainly restored after an `if`, and a read sees through the write that had its own mask.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Call, Expr, Op, deeper, remembered};

/// The steps that one question may take. Past them it gets no answer, which costs only sharing.
const MOST_STEPS: u32 = 20_000;
/// A guard with more atoms is not searched for those that it can do without.
const MOST_ATOMS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Diagram(u32);

const NEVER: Diagram = Diagram(0);
const ALWAYS: Diagram = Diagram(1);

/// An atom, and what follows if it holds and if it does not. Newer atoms are tested first.
type Test = (Expr, Diagram, Diagram);

#[derive(Default)]
struct Diagrams {
    tests: Vec<Test>,
    numbers: FxHashMap<Test, Diagram>,
    choices: FxHashMap<[Diagram; 3], Diagram>,
    of_terms: FxHashMap<Expr, Option<Diagram>>,
    terms: FxHashMap<Diagram, Expr>,
    steps: u32,
}

thread_local! {
    static DIAGRAMS: RefCell<Diagrams> = RefCell::default();
}

pub(super) fn forget() {
    DIAGRAMS.take();
}

fn with_diagrams<T>(work: impl FnOnce(&mut Diagrams) -> Option<T>) -> Option<T> {
    DIAGRAMS.with_borrow_mut(|diagrams| {
        diagrams.steps = 0;
        work(diagrams)
    })
}

impl Diagrams {
    fn top(&self, diagram: Diagram) -> Option<Test> {
        self.tests.get((diagram.0 as usize).checked_sub(2)?).copied()
    }

    fn test(&mut self, test @ (_, then, otherwise): Test) -> Diagram {
        if then == otherwise {
            return then;
        }
        *self.numbers.entry(test).or_insert_with(|| {
            self.tests.push(test);
            Diagram(self.tests.len() as u32 + 1)
        })
    }

    fn choose(&mut self, all @ [condition, then, otherwise]: [Diagram; 3]) -> Option<Diagram> {
        match all {
            [NEVER, ..] => return Some(otherwise),
            [_, ALWAYS, NEVER] => return Some(condition),
            _ if condition == ALWAYS || then == otherwise => return Some(then),
            _ if let Some(&known) = self.choices.get(&all) => return Some(known),
            _ => self.steps += 1,
        }
        let atom = all
            .iter()
            .filter_map(|&it| self.top(it))
            .map(|it| it.0)
            .max()
            .filter(|_| self.steps < MOST_STEPS)?;
        let sides = all.map(|it| self.top(it).filter(|it| it.0 == atom).map_or((it, it), |it| (it.1, it.2)));
        let (then, otherwise) =
            deeper(|| Some((self.choose(sides.map(|it| it.0))?, self.choose(sides.map(|it| it.1))?)))?;
        let result = self.test((atom, then, otherwise));
        self.choices.insert(all, result);
        Some(result)
    }

    fn and(&mut self, a: Diagram, b: Diagram) -> Option<Diagram> {
        self.choose([a, b, NEVER])
    }

    fn not(&mut self, it: Diagram) -> Option<Diagram> {
        self.choose([it, NEVER, ALWAYS])
    }

    /// Logic that is too large counts as an atom.
    fn of(&mut self, truth: Expr) -> Diagram {
        let known = self.of_terms.get(&truth).copied().unwrap_or_else(|| deeper(|| self.of_logic(truth)));
        self.of_terms.insert(truth, known);
        known.unwrap_or_else(|| self.test((truth, ALWAYS, NEVER)))
    }

    fn of_logic(&mut self, truth: Expr) -> Option<Diagram> {
        let node = truth.node();
        match node.op {
            Op::Constant(bit) => return Some(Diagram(bit as u32)),
            Op::Not | Op::And | Op::Or | Op::Xor | Op::Select | Op::Merge => {}
            _ => return None,
        }
        let operands = Vec::from_iter(node.operands.iter().map(|&it| self.of(it)));
        match (&node.op, &operands[..]) {
            (Op::Not, &[it]) => self.not(it),
            (Op::Select | Op::Merge, &[condition, then, otherwise]) => {
                self.choose([condition, then, otherwise])
            }
            (Op::And, _) => operands.into_iter().try_fold(ALWAYS, |all, it| self.and(it, all)),
            (Op::Or, _) => operands.into_iter().try_fold(NEVER, |all, it| self.choose([it, ALWAYS, all])),
            _ => operands.into_iter().try_fold(NEVER, |all, it| {
                let flipped = self.not(all)?;
                self.choose([it, flipped, all])
            }),
        }
    }

    fn term(&mut self, diagram: Diagram) -> Option<Expr> {
        let Some((atom, then, otherwise)) = self.top(diagram) else {
            return Some((diagram == ALWAYS).into());
        };
        if let Some(&known) = self.terms.get(&diagram) {
            return Some(known);
        }
        let term = deeper(|| Some(atom.select(self.term(then)?, self.term(otherwise)?)))?;
        self.terms.insert(diagram, term);
        self.of_terms.insert(term, Some(diagram));
        Some(term)
    }

    /// In order.
    fn atoms(&self, roots: &[Diagram]) -> Vec<Expr> {
        let (mut open, mut seen, mut atoms) = (roots.to_vec(), FxHashSet::default(), Vec::new());
        while let Some(diagram) = open.pop() {
            if let Some((atom, then, otherwise)) = self.top(diagram).filter(|_| seen.insert(diagram)) {
                atoms.push(atom);
                open.extend([then, otherwise]);
            }
        }
        atoms.sort_unstable();
        atoms.dedup();
        atoms
    }

    fn with_atom(
        &mut self,
        diagram: Diagram,
        fixed @ (atom, holds): (Expr, bool),
        done: &mut FxHashMap<Diagram, Diagram>,
    ) -> Option<Diagram> {
        Some(match self.top(diagram) {
            Some((own, then, otherwise)) if own == atom => [otherwise, then][usize::from(holds)],
            Some(_) if let Some(&known) = done.get(&diagram) => known,
            Some((own, then, otherwise)) if own > atom => {
                let sides = deeper(|| {
                    Some((self.with_atom(then, fixed, done)?, self.with_atom(otherwise, fixed, done)?))
                })?;
                let result = self.test((own, sides.0, sides.1));
                done.insert(diagram, result);
                result
            }
            _ => diagram,
        })
    }

    /// Where `guard` holds, and so does all that is true of the atoms: what holds in this lane holds in some.
    fn care_set(&mut self, guard: Diagram, truth: Diagram) -> Option<Diagram> {
        let mut care = guard;
        for atom in self.atoms(&[guard, truth]).into_iter().filter(|it| it.node().op == Op::Any) {
            let [here, anywhere] = [atom.node().operands[0], atom].map(|it| self.of(it));
            let follows = self.choose([here, anywhere, ALWAYS])?;
            care = self.and(care, follows)?;
        }
        Some(care)
    }

    fn simplest(&mut self, truth: Expr, guard: Expr) -> Option<Expr> {
        let (mut diagram, guard) = (self.of(truth), self.of(guard));
        let care = self.care_set(guard, diagram)?;
        match self.and(care, diagram)? {
            NEVER => return Some(false.into()),
            cared if cared == care => return Some(true.into()),
            cared if care != ALWAYS => {
                let mut atoms = self.atoms(&[diagram]);
                atoms.sort_by_key(|it| it.node().op != Op::Any);
                for fixed in atoms.into_iter().take(MOST_ATOMS).flat_map(|it| [(it, true), (it, false)]) {
                    let Some(simpler) = self.with_atom(diagram, fixed, &mut FxHashMap::default()) else {
                        break;
                    };
                    diagram = if self.and(care, simpler) == Some(cared) { simpler } else { diagram };
                }
            }
            _ => {}
        }
        self.term(diagram)
    }
}

impl Expr {
    /// A truth that is the same wherever `guard` holds, with no atom that it can do without there.
    pub(crate) fn simplest(self, guard: Expr) -> Expr {
        if self.value().is_some() {
            return self;
        }
        remembered(Call::Simplest(self, guard), || with_diagrams(|it| it.simplest(self, guard)), || self)
    }

    /// The one form of this guard.
    pub(crate) fn canonical(self) -> Expr {
        self.simplest(true.into())
    }

    /// False also where it is too hard to tell.
    pub(crate) fn plainly_implies(self, other: Expr) -> bool {
        self == other || other.simplest(self).is_true()
    }

    /// An atom that is the same in all lanes, with what is left if it holds and if it does not.
    pub(super) fn split_on_uniform_atom(self) -> Option<[Expr; 3]> {
        with_diagrams(|diagrams| {
            let diagram = diagrams.of(self);
            let uniform =
                Vec::from_iter(diagrams.atoms(&[diagram]).into_iter().filter(|it| !it.is_varying()));
            let atom = *uniform.last().filter(|_| uniform.len() <= 10)?;
            let [then, otherwise] = [true, false].map(|holds| {
                let rest = diagrams.with_atom(diagram, (atom, holds), &mut FxHashMap::default())?;
                diagrams.term(rest)
            });
            Some([atom, then?, otherwise?])
        })
    }

    /// A term that is the same wherever `guard` holds, without the merges that this settles.
    pub(crate) fn given(self, guard: Expr) -> Expr {
        let node = self.node();
        if guard.is_true() || !matches!(node.op, Op::Merge | Op::Concat | Op::Extract(_)) {
            return self;
        }
        let simpler = || {
            let operand = |n: usize| node.operands[n].given(guard);
            if node.op != Op::Merge {
                let operands = Vec::from_iter((0..node.operands.len()).map(operand));
                return (operands[..] != node.operands[..])
                    .then(|| Expr::build(&node.op, node.width, &operands));
            }
            let condition = node.operands[0].simplest(guard);
            Some(match condition.value() {
                Some(holds) => operand(2 - holds as usize),
                None => {
                    // The narrower guard settles the arm's own merge, and no more is asked, which keeps this linear.
                    let arm = |n: usize, side: Expr| operand(n).settled((guard & side).canonical());
                    condition.merge(arm(1, condition), arm(2, !condition))
                }
            })
        };
        remembered(Call::Given(self, guard), simpler, || self)
    }

    fn settled(mut self, guard: Expr) -> Expr {
        loop {
            let node = self.node();
            match (node.op == Op::Merge).then(|| node.operands[0].simplest(guard).value()).flatten() {
                Some(holds) => self = node.operands[2 - holds as usize],
                None => return self,
            }
        }
    }

    /// As [`Expr::merge`], for a wave that comes by one of two ways. A write whose mask leaves only one of them open
    /// needs no test of the way.
    pub(crate) fn merge_ways(self, then: Expr, otherwise: Expr) -> Expr {
        let lifted = |way: Expr, own: Expr, other: Expr| {
            let node = Some(own.node()).filter(|it| it.op == Op::Merge && own != other)?;
            let [mask, inside, outside] = node.operands[..] else { return None };
            if mask.plainly_implies(way) {
                return deeper(|| Some(mask.merge(inside, way.merge_ways(outside, other))));
            }
            (!mask).plainly_implies(way).then_some(())?;
            deeper(|| Some(mask.merge(way.merge_ways(inside, other), outside)))
        };
        lifted(self, then, otherwise)
            .or_else(|| lifted(!self, otherwise, then))
            .unwrap_or_else(|| self.merge(then, otherwise))
    }
}
