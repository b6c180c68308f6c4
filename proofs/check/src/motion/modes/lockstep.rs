//! Pairs the instructions from before `si-wqm` with those after it, and runs the added ones for a lane that lives.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{
    Body, Branch, Flags, Function, Inst, ModeRule, Operand, OperandKind, Physical, Register, Role, Traits,
};

use super::prologue::{self, Prologue};
use super::{Part, fault};
use crate::motion::verdict::{Failure, Fault, FaultKind, Undecided};

/// A mask's bit for a live lane, as a truth table over whether the lane is active and whether a kill's condition holds for it.
type Table = u8;
const ALWAYS: Table = 0b1111;
const ACTIVE: Table = 0b1100;
const CONDITION: Table = 0b1010;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Virtual(u32),
    Exec,
    Scc,
    /// The result of a comparison that is not in a virtual register.
    Vcc,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    Mask(Table),
    /// `scc` as the function's own instructions left it.
    Flag,
    /// Whether this mask has any lane.
    Any(Table),
}

/// A kill whose instructions are running.
struct Kill {
    inst: usize,
    dying: Table,
    demotes: bool,
}

struct Lockstep<'f> {
    before: &'f Body<'f>,
    after: &'f Body<'f>,
    rules: &'f [Option<ModeRule>],
    prologue: Prologue,
    originals: FxHashSet<u32>,
    /// What the places hold that the pass works with. The others hold what is not known.
    held: FxHashMap<Place, Held>,
    /// The copy of exec from the start of the function, from which kills take their lanes.
    live: Option<Place>,
    /// What exec is before the pass.
    active: Table,
    is_strict: bool,
    kill: Option<Kill>,
    /// The function's own masks that are known to lie within exec.
    within_exec: FxHashSet<Place>,
}

#[derive(Clone, Copy)]
enum Item {
    Label(u32),
    Inst(usize),
}

/// In the order of their layout, without the jumps to the next block. The pass may split a block after a kill.
fn items(body: &Body, is_original: impl Fn(u32) -> bool) -> Vec<Item> {
    let mut items = Vec::new();
    for (position, block) in body.blocks.iter().enumerate() {
        let goes_on = |inst: &Inst| {
            inst.role() == Role::Branch(Branch::Always)
                && body
                    .operands(inst)
                    .first()
                    .is_some_and(|it| it.kind == OperandKind::Block(position as u32 + 1))
        };
        items.extend(is_original(block.number).then_some(Item::Label(block.number)));
        items.extend(block.insts.clone().filter(|&it| !goes_on(&body.insts[it])).map(Item::Inst));
    }
    items
}

fn place(operand: &Operand) -> Option<Place> {
    match operand.register()?.register {
        Register::Virtual { number, .. } => Some(Place::Virtual(number)),
        Register::Physical(Physical::Exec(_)) => Some(Place::Exec),
        Register::Physical(Physical::Scc) => Some(Place::Scc),
        Register::Physical(_) => operand.register_name().starts_with("$vcc").then_some(Place::Vcc),
    }
}

/// What each instruction of `after` is.
pub(super) fn pair(
    before: &Function,
    after: &Function,
    rules: &[Option<ModeRule>],
) -> Result<Vec<Part>, Failure> {
    let (prologue, before, after) = (prologue::read(before, after, rules)?, &before.body, &after.body);
    let mut parts = vec![Part::Added { keeps_demoted: false }; after.insts.len()];
    parts[..prologue.len].fill(Part::Prologue);
    let labels = FxHashSet::from_iter(before.blocks.iter().map(|it| it.number));
    let (mut ours, mut theirs) = (items(before, |_| true), items(after, |it| labels.contains(&it)));
    ours.retain(|it| !matches!(it, Item::Inst(inst) if prologue.replaced.contains(inst)));
    theirs.retain(|it| !matches!(*it, Item::Inst(inst) if inst < prologue.len));
    let originals =
        before.operands.iter().filter_map(Operand::virtual_number).chain(prologue.renamed.map(|it| it[1]));
    let mut walk = Lockstep {
        before,
        after,
        rules,
        originals: originals.collect(),
        prologue,
        held: FxHashMap::from_iter([(Place::Exec, Held::Mask(ALWAYS)), (Place::Scc, Held::Flag)]),
        live: None,
        active: ALWAYS,
        is_strict: false,
        kill: None,
        within_exec: FxHashSet::default(),
    };
    let (mut ours, mut last) = (ours.into_iter().skip(1).peekable(), 0);
    for item in theirs.into_iter().skip(1) {
        while let Some(&Item::Inst(inst)) = ours.peek()
            && walk.kill.is_none()
            && walk.starts_kill(inst, item)?
        {
            ours.next();
        }
        match (item, ours.peek().copied()) {
            (Item::Inst(at), Some(Item::Inst(inst))) if walk.kill.is_none() && walk.stands_for(inst, at) => {
                parts[at] = Part::Original { inst, is_strict: walk.is_strict };
                walk.original(inst, at)?;
                ours.next();
            }
            (Item::Inst(at), _) if walk.is_added(at) => {
                parts[at] = Part::Added { keeps_demoted: walk.added(at)? }
            }
            _ if let Some(kill) = &walk.kill => {
                return Err(fault(FaultKind::WrongExec, Some(kill.inst), last));
            }
            (Item::Label(number), Some(Item::Label(own))) if number == own => {
                walk.expect_exec(None, last)?;
                walk.forget();
                ours.next();
            }
            (Item::Inst(at), Some(Item::Inst(inst))) if before.insts[inst].name == after.insts[at].name => {
                return Err(fault(FaultKind::WrongValue, Some(inst), at));
            }
            (Item::Inst(at), _) => return Err(Undecided::UnknownLowering(at).into()),
            (Item::Label(_), _) => return Err(Undecided::UnknownLowering(last).into()),
        }
        last = if let Item::Inst(at) = item { at } else { last };
    }
    match (ours.next(), walk.kill) {
        (None, None) => Ok(parts),
        (Some(Item::Inst(inst)), _) | (_, Some(Kill { inst, .. })) => {
            Err(Fault { kind: FaultKind::Dropped, before: Some(inst), after: None, culprit: None }.into())
        }
        _ => Err(Undecided::OtherBranches.into()),
    }
}

impl Lockstep<'_> {
    fn explicit<'b>(body: &'b Body<'b>, inst: usize) -> Vec<&'b Operand<'b>> {
        body.operands(&body.insts[inst]).iter().filter(|it| it.is_explicit()).collect()
    }

    fn is_same(&self, ours: &Operand, theirs: &Operand) -> bool {
        match (ours.kind, theirs.kind) {
            (OperandKind::Register(a), OperandKind::Register(b)) => {
                let is_renamed = ours
                    .virtual_number()
                    .zip(theirs.virtual_number())
                    .is_some_and(|it| Some(it.into()) == self.prologue.renamed);
                (a.register == b.register || is_renamed)
                    && a.flags & (Flags::DEF | Flags::UNDEF) == b.flags & (Flags::DEF | Flags::UNDEF)
            }
            (OperandKind::Block(a), OperandKind::Block(b)) => {
                self.before.blocks[a as usize].number == self.after.blocks[b as usize].number
            }
            (OperandKind::Metadata, OperandKind::Metadata) => true,
            _ => ours.text == theirs.text,
        }
    }

    fn is_own(&self, operand: &Operand) -> bool {
        operand.virtual_number().is_some_and(|it| !self.originals.contains(&it))
    }

    /// Whether the instruction `at` is `inst`, or what the pass makes of that.
    fn stands_for(&self, inst: usize, at: usize) -> bool {
        let (ours, theirs) = (Self::explicit(self.before, inst), Self::explicit(self.after, at));
        let (old, new) = (&self.before.insts[inst], &self.after.insts[at]);
        let same =
            |a: usize, b: usize| ours.get(a).zip(theirs.get(b)).is_some_and(|(a, b)| self.is_same(a, b));
        let is_move = theirs.len() == 2 && matches!(new.role(), Role::Copy | Role::VectorMove) && same(0, 0);
        match (self.rules[inst], old.role()) {
            (Some(ModeRule::Marks(_)), _) => is_move && same(1, 1),
            (Some(ModeRule::LiveMask), _) => is_move,
            (_, Role::SetInactive) if is_move => same(if ours.len() > 3 { 2 } else { 1 }, 1),
            // Its last operand becomes the exec from before WWM.
            (_, Role::SetInactive) if ours.len() > 3 => {
                old.name == new.name
                    && ours.len() == theirs.len()
                    && (0..ours.len() - 1).all(|it| same(it, it))
            }
            _ => old.name == new.name && ours.len() == theirs.len() && (0..ours.len()).all(|it| same(it, it)),
        }
    }

    fn mask(&self, operand: &Operand) -> Option<Table> {
        match (operand.immediate(), place(operand).and_then(|it| self.held.get(&it))) {
            (Some(0), _) => Some(0),
            (Some(-1), _) => Some(ALWAYS),
            (_, Some(&Held::Mask(table))) => Some(table),
            _ => None,
        }
    }

    fn expect_exec(&self, inst: Option<usize>, at: usize) -> Result<(), Failure> {
        let is_right = !self.is_strict && self.held.get(&Place::Exec) == Some(&Held::Mask(self.active));
        if is_right { Ok(()) } else { Err(fault(FaultKind::WrongExec, inst, at)) }
    }

    /// Exec may be any other from here on.
    fn forget(&mut self) {
        self.held.retain(|&place, _| Some(place) == self.live || place == Place::Scc);
        self.held.insert(Place::Exec, Held::Mask(ACTIVE));
        self.active = ACTIVE;
        self.within_exec.clear();
    }

    fn original(&mut self, inst: usize, at: usize) -> Result<(), Failure> {
        let (old, new) = (&self.before.insts[inst], &self.after.insts[at]);
        let (operands, writes_exec) = (self.before.operands(old), self.before.writes_exec(old));
        let is_all_on = self.is_strict && self.held.get(&Place::Exec) == Some(&Held::Mask(ALWAYS));
        if writes_exec || old.role().is_jump() || !is_all_on {
            self.expect_exec(Some(inst), at)?;
        }
        let last = Self::explicit(self.after, at).pop();
        let is_right = match (self.rules[inst], new.role()) {
            (Some(ModeRule::LiveMask), _) => {
                last.and_then(|it| self.mask(it)).is_some_and(|it| it & self.active == self.active)
            }
            (_, Role::SetInactive) if operands.iter().filter(|it| it.is_explicit()).count() > 3 => {
                last.and_then(|it| self.mask(it)) == Some(self.active)
            }
            _ => true,
        };
        let scc = |is_result: bool| {
            operands.iter().any(|it| {
                place(it) == Some(Place::Scc) && it.has(Flags::DEF) == is_result && !it.has(Flags::UNDEF)
            })
        };
        if !is_right || scc(false) && self.held.get(&Place::Scc) != Some(&Held::Flag) {
            return Err(fault(FaultKind::WrongValue, Some(inst), at));
        }
        if scc(true) {
            self.held.retain(|_, it| *it != Held::Flag);
            self.held.insert(Place::Scc, Held::Flag);
        }
        self.note_masks(old);
        if writes_exec {
            self.forget();
        }
        Ok(())
    }

    fn note_masks(&mut self, inst: &Inst) {
        let operands = self.before.operands(inst);
        let is_within = |at: usize| {
            operands.get(at).is_some_and(|it| {
                it.is_exec()
                    || it.immediate() == Some(0)
                    || place(it).is_some_and(|it| self.within_exec.contains(&it))
            })
        };
        let gives_such = match inst.role() {
            Role::Copy => is_within(1),
            Role::Bitwise { function, .. } => {
                let [a, b] =
                    [(1, 0b1100), (2, 0b1010)].map(|(at, free)| if is_within(at) { 0 } else { free });
                function.table(a, b, 0b1111_0000) == 0
            }
            _ => inst.is(Traits::LANE_MASK) && !self.is_strict,
        };
        for result in operands.iter().filter(|it| it.has(Flags::DEF)).filter_map(place) {
            _ = if gives_such { self.within_exec.insert(result) } else { self.within_exec.remove(&result) };
        }
    }

    /// Whether `inst` is a kill, whose instructions start with `next`, if it needs any.
    fn starts_kill(&mut self, inst: usize, next: Item) -> Result<bool, Failure> {
        let operands = Self::explicit(self.before, inst);
        let (dying, demotes) = match (self.rules[inst], &operands[..]) {
            (Some(ModeRule::Kill { demotes }), [condition, value]) => {
                let holds = self.mask(condition).unwrap_or(CONDITION);
                (if value.immediate() == Some(0) { !holds } else { holds }, demotes)
            }
            (Some(ModeRule::KillUnless), _) => (CONDITION, false),
            _ => return Ok(false),
        };
        if dying & ALWAYS == 0 {
            return Ok(true);
        }
        // A change of mode may come first.
        let Item::Inst(at) = next else { return Ok(false) };
        let (new, sources) = (&self.after.insts[at], Self::explicit(self.after, at));
        let is_switch = self.after.writes_exec(new) || new.role() == Role::Copy;
        if is_switch
            && sources.iter().all(|it| it.is_exec() || it.virtual_number().is_none() || self.is_own(it))
        {
            return Ok(false);
        }
        self.expect_exec(Some(inst), at)?;
        if let Some(condition) = place(operands[0]).filter(|_| self.rules[inst] != Some(ModeRule::KillUnless))
        {
            let bound = if self.within_exec.contains(&condition) { self.active } else { ALWAYS };
            self.held.entry(condition).or_insert(Held::Mask(CONDITION & bound));
        }
        self.kill = Some(Kill { inst, dying: dying & self.active, demotes });
        Ok(true)
    }

    /// Whether it changes nothing but exec, `scc` and the pass's own registers.
    fn is_added(&self, at: usize) -> bool {
        let inst = &self.after.insts[at];
        let is_compare = self.kill.is_some() && ModeRule::predicate(inst.name).is_some();
        let is_known = matches!(
            inst.role(),
            Role::Copy
                | Role::Bitwise { .. }
                | Role::SaveExec { .. }
                | Role::WholeQuads
                | Role::EnterWholeWave
                | Role::EnterWholeQuad
                | Role::LeaveWholeWave
                | Role::LeaveWholeQuad
        );
        let is_free = |it: &Operand| self.is_own(it) || matches!(place(it), Some(Place::Exec | Place::Scc));
        is_compare
            || ModeRule::of(inst.name) == Some(ModeRule::Terminates)
            || is_known && self.after.operands(inst).iter().filter(|it| it.has(Flags::DEF)).all(is_free)
    }

    /// Runs it, and says whether it ends a demotion that leaves the demoted lanes on.
    fn added(&mut self, at: usize) -> Result<bool, Failure> {
        let (inst, operands) = (&self.after.insts[at], Self::explicit(self.after, at));
        let dying = self.kill.as_ref().map_or(0, |it| it.dying);
        let mask = |index: usize| operands.get(index).and_then(|it| self.mask(it));
        let exec =
            if let Some(&Held::Mask(table)) = self.held.get(&Place::Exec) { Some(table) } else { None };
        let bitwise =
            |function: Logic, a: Option<Table>, b: Option<Table>| Some(function.table(a?, b?, 0) & ALWAYS);
        let source = mask(1);
        let (result, role) = (operands.first().and_then(|it| place(it)), inst.role());
        let (value, new_exec) = match role {
            Role::Copy | Role::LeaveWholeWave | Role::LeaveWholeQuad => {
                (operands.get(1).and_then(|it| self.held.get(&place(it)?)).copied(), None)
            }
            Role::Bitwise { function, .. } => {
                (bitwise(function, mask(1), mask(operands.len() - 1)).map(Held::Mask), None)
            }
            Role::SaveExec { function, .. } => (exec.map(Held::Mask), Some(bitwise(function, mask(1), exec))),
            // Lanes that are inactive or dying may come on too. In a strict mode, `lanes` sees to what they run.
            Role::EnterWholeWave | Role::EnterWholeQuad => {
                (exec.map(Held::Mask), Some(exec.and(Some(ALWAYS))))
            }
            Role::WholeQuads => (mask(1).filter(|it| it | dying == ALWAYS).map(|_| Held::Mask(ALWAYS)), None),
            Role::VectorAlu => return self.compare(at).map(|()| false),
            _ if self.held.get(&Place::Scc) == Some(&Held::Any(ALWAYS & !dying)) => return Ok(false),
            _ => return Err(fault(FaultKind::WrongBranch, self.kill.as_ref().map(|it| it.inst), at)),
        };
        if role == Role::Copy
            && value == Some(Held::Mask(ALWAYS))
            && self.live.is_none()
            && result != Some(Place::Exec)
        {
            self.live = result;
        }
        self.is_strict = match role {
            Role::EnterWholeWave | Role::EnterWholeQuad => true,
            Role::LeaveWholeWave | Role::LeaveWholeQuad => false,
            _ => self.is_strict,
        };
        if self
            .after
            .operands(inst)
            .iter()
            .any(|it| it.has(Flags::DEF | Flags::IMPLICIT) && place(it) == Some(Place::Scc))
        {
            let table = match value {
                _ if role == Role::WholeQuads => source,
                Some(Held::Mask(table)) => Some(table),
                _ => None,
            };
            self.set(Some(Place::Scc), table.map(Held::Any));
        }
        self.set(result, value);
        new_exec.into_iter().for_each(|it| self.set(Some(Place::Exec), it.map(Held::Mask)));
        match self.kill.take_if(|_| self.after.writes_exec(inst)) {
            Some(kill) => self.end_kill(kill, at),
            None if self.kill.is_none() && result == self.live && value != Some(Held::Mask(ALWAYS)) => {
                Err(fault(FaultKind::WrongExec, None, at))
            }
            None => Ok(false),
        }
    }

    fn set(&mut self, place: Option<Place>, held: Option<Held>) {
        _ = place.map(|place| match held {
            Some(held) => self.held.insert(place, held),
            None => self.held.remove(&place),
        });
    }

    /// The comparison of a kill has its operands the other way round, and gives the lanes that fail.
    fn compare(&mut self, at: usize) -> Result<(), Failure> {
        let inst = self.kill.as_ref().expect("only a kill has one").inst;
        let (ours, theirs) = (Self::explicit(self.before, inst), Self::explicit(self.after, at));
        let (result, sources) = match theirs[..] {
            [first, second] => (Some(Place::Vcc), [first, second]),
            [result, a, first, b, second, c] if [a, b, c].iter().all(|it| it.immediate() == Some(0)) => {
                (place(result), [first, second])
            }
            _ => return Err(Undecided::UnknownLowering(at).into()),
        };
        let is_right = |code: i64, found: i64| {
            let failing = !(code & 0b1001 | code << 1 & 0b100 | code >> 1 & 0b10);
            // From 16 on, NaNs may go either way.
            (failing ^ found) & if code < 16 { 0b1111 } else { 0b111 } == 0
        };
        match (&ours[..], ModeRule::predicate(self.after.insts[at].name)) {
            ([a, b, code], Some(found))
                if self.is_same(a, sources[1])
                    && self.is_same(b, sources[0])
                    && result == Some(Place::Vcc)
                    && code.immediate().is_some_and(|it| is_right(it, found)) =>
            {
                self.set(result, Some(Held::Mask(self.active & CONDITION)));
                Ok(())
            }
            _ => Err(fault(FaultKind::WrongValue, Some(inst), at)),
        }
    }

    /// From here on only the lanes count that have survived.
    fn end_kill(&mut self, Kill { inst, dying, demotes }: Kill, at: usize) -> Result<bool, Failure> {
        let table =
            |place| if let Some(&Held::Mask(table)) = self.held.get(&place) { Some(table) } else { None };
        let (live, exec) = (self.live.and_then(table), table(Place::Exec));
        let wrong = fault(FaultKind::WrongExec, Some(inst), at);
        // llc takes a condition for one that has only active lanes. That is right for most, and not for all.
        if live.is_some_and(|it| {
            it != ALWAYS & !dying && it & self.active == self.active & !dying && it & !self.active != 0
        }) {
            return Err(Undecided::UnknownLowering(at).into());
        }
        let Some(exec) =
            exec.filter(|it| it & !dying == self.active & !dying && (demotes || it & dying == 0))
        else {
            return Err(wrong);
        };
        if live != Some(ALWAYS & !dying) {
            return Err(wrong);
        }
        let active = self.active;
        self.held.retain(|place, it| match *it {
            Held::Mask(table) => {
                *place != Place::Vcc
                    && !matches!(place, Place::Virtual(number) if self.originals.contains(number))
                    && table & !dying == active & !dying
            }
            _ => *it == Held::Flag,
        });
        self.held.values_mut().filter(|it| **it != Held::Flag).for_each(|it| *it = Held::Mask(active));
        self.set(self.live, Some(Held::Mask(ALWAYS)));
        self.within_exec.clear();
        Ok(exec & dying != 0)
    }
}
