//! The ways in which a program can be made smaller. An edit may leave it invalid.

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use wavecheck_core::program::{
    Action, Address, Block, BufferId, Jump, Op, Program, Scalar, Statement, Type, Value, ValueId, Values,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    /// Removes a run of statements, with what then becomes unused.
    Remove,
    /// Puts one of a statement's blocks in its place.
    Inline,
    /// Removes one result or carried value.
    DropVariable,
    /// Uses another value in place of a statement's result.
    Replace,
    /// Makes one operand a literal or an earlier value.
    Simplify,
    /// Makes a value and all others of its type narrower or plainer.
    Retype,
}

/// Ordered so that every edit that is kept makes progress.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Sizes {
    statements: usize,
    variables: usize,
    unusual_types: usize,
    /// The sum of how late each operand is defined. Literals come first of all.
    operands: usize,
}

fn each_block(block: &mut Block, visit: &mut impl FnMut(&mut Block)) {
    visit(block);
    block
        .statements
        .iter_mut()
        .flat_map(|statement| blocks_of(&mut statement.action))
        .for_each(|inner| each_block(inner, visit));
}

fn blocks_of(action: &mut Action) -> Vec<&mut Block> {
    match action {
        Action::If(it) => vec![&mut it.then, &mut it.otherwise],
        Action::Loop(it) => vec![&mut it.body],
        Action::Define { .. } | Action::Store { .. } | Action::Retire { .. } => Vec::new(),
    }
}

/// The values that a statement names itself, and that the exits of its own blocks take along.
fn change_operands(action: &mut Action, change: &mut impl FnMut(ValueId) -> ValueId) {
    match action {
        Action::Define { op, .. } => *op = op.clone().map_operands(&mut *change),
        Action::Store { to, value } => (to.index, *value) = (change(to.index), change(*value)),
        Action::Retire { condition, .. } => *condition = change(*condition),
        Action::If(it) => it.condition = change(it.condition),
        Action::Loop(it) => it.initial.iter_mut().for_each(|id| *id = change(*id)),
    }
    blocks_of(action).into_iter().flat_map(|block| &mut block.exit.values).for_each(|id| *id = change(*id));
}

fn each_action(body: &mut Block, mut visit: impl FnMut(&mut Action)) {
    each_block(body, &mut |block| {
        block.statements.iter_mut().for_each(|statement| visit(&mut statement.action))
    });
}

fn change_uses(body: &mut Block, mut change: impl FnMut(ValueId) -> ValueId) {
    each_action(body, |action| change_operands(action, &mut change));
}

/// Every value that is defined, in the order of the text.
fn definitions(block: &Block, all: &mut Vec<ValueId>) {
    for Statement { action, .. } in &block.statements {
        if let Action::Loop(it) = action {
            all.extend(&it.carried);
        }
        action.blocks().for_each(|inner| definitions(inner, all));
        all.extend(action.results());
    }
}

fn defined(block: &Block) -> Vec<ValueId> {
    let mut all = Vec::new();
    definitions(block, &mut all);
    all
}

impl Sizes {
    pub(super) fn of(program: &Program) -> Sizes {
        let (all, mut ranks, mut operands) =
            (defined(&program.body), SecondaryMap::<ValueId, usize>::new(), 0);
        (2..).zip(&all).for_each(|(rank, &id)| ranks[id] = rank);
        change_uses(&mut program.body.clone(), |id| {
            operands += ranks[id].max(usize::from(program.values[id].literal > Some(1)));
            id
        });
        let oddity = |id: &ValueId| {
            if program.values[*id].ty == Type::I32 { 0 } else { program.values[*id].ty.bytes() as usize }
        };
        Sizes {
            statements: program.size(),
            variables: all.len(),
            unusual_types: all.iter().map(oddity).sum(),
            operands,
        }
    }
}

/// The block that holds the statement with this number in the order of the text, its place there, and
/// the values that it can see.
fn locate<'a>(
    block: &'a mut Block,
    number: &mut usize,
    visible: &mut Vec<ValueId>,
) -> Option<(&'a mut Block, usize)> {
    fn size(action: &Action) -> usize {
        1 + action.blocks().flat_map(|block| &block.statements).map(|it| size(&it.action)).sum::<usize>()
    }
    let at = block.statements.iter().position(|statement| {
        let is_here = *number < size(&statement.action);
        if !is_here {
            *number -= size(&statement.action);
            visible.extend(statement.action.results());
        }
        is_here
    })?;
    let Some(rest) = number.checked_sub(1) else { return Some((block, at)) };
    *number = rest;
    let action = &mut block.statements[at].action;
    if let Action::Loop(it) = action {
        visible.extend(&it.carried);
    }
    let outer = visible.len();
    blocks_of(action).into_iter().find_map(|inner| {
        visible.truncate(outer);
        locate(inner, number, visible)
    })
}

impl Edit {
    pub(super) const ALL: [Edit; 6] =
        [Edit::Remove, Edit::Inline, Edit::DropVariable, Edit::Replace, Edit::Simplify, Edit::Retype];

    /// Applies one variant of the edit at a statement. None once there are no more variants.
    pub(super) fn apply(self, program: &mut Program, mut number: usize, variant: usize) -> Option<()> {
        let (Program { body, values, .. }, mut visible) = (&mut *program, Vec::new());
        let (block, at) = locate(body, &mut number, &mut visible)?;
        let mut renamed = Vec::<(ValueId, ValueId)>::new();
        let mut prunes = false;
        match self {
            Edit::Remove => {
                let count = *[32, 8, 1, 1].get(variant)?;
                prunes = variant < 3;
                let removed: Vec<Statement> =
                    block.statements.drain(at.saturating_sub(count - 1)..=at).collect();
                let gone: Vec<ValueId> = removed.iter().flat_map(|it| it.action.results()).copied().collect();
                visible.retain(|id| !gone.contains(id));
                renamed.extend(
                    gone.into_iter().filter_map(|id| Some((id, *stand_ins(values, id, &visible).first()?))),
                );
            }
            Edit::Replace => {
                let id = *block.statements[at].action.results().first()?;
                renamed.push((id, *stand_ins(values, id, &visible).get(variant)?));
                block.statements.remove(at);
            }
            Edit::Inline => inline(block, at, variant, &mut renamed)?,
            Edit::DropVariable => {
                let (id, initial) = drop_variable(&mut block.statements[at].action, variant)?;
                renamed.extend(
                    initial.or_else(|| stand_ins(values, id, &visible).first().copied()).map(|new| (id, new)),
                );
            }
            Edit::Simplify => {
                let (mut seen, mut is_done) = (0, false);
                change_operands(&mut block.statements[at].action, &mut |id| {
                    let others = stand_ins(values, id, &visible);
                    let new = variant.checked_sub(seen).and_then(|at| others.get(at));
                    seen += others.len();
                    is_done |= new.is_some();
                    new.copied().unwrap_or(id)
                });
                is_done.then_some(())?;
            }
            Edit::Retype => {
                let old = values[*block.statements[at].action.results().first()?].ty;
                let new =
                    *[Type::I32, Type::I64, Type::vector(Scalar::I32, old.count().max(2))?].get(variant)?;
                let retyped = |value: Value| {
                    value
                        .literal
                        .map_or(Value { ty: new, ..value }, |bits| Value::literal(new.scalar(), bits))
                };
                values
                    .values_mut()
                    .filter(|value| value.ty == old)
                    .for_each(|value| *value = retyped(*value));
            }
        }
        change_uses(&mut program.body, |id| {
            renamed.iter().fold(id, |id, &(old, new)| if id == old { new } else { id })
        });
        while orphans(program) {}
        while prunes && prune(program) {}
        Some(())
    }
}

fn used(body: &Block) -> EntitySet<ValueId> {
    let mut used = EntitySet::new();
    change_uses(&mut body.clone(), |id| {
        used.insert(id);
        id
    });
    used
}

/// Removes the operations and stores that use a value which is gone and had no stand-in. Returns
/// whether there were any.
fn orphans(program: &mut Program) -> bool {
    let (mut known, before) = (EntitySet::new(), program.size());
    defined(&program.body).into_iter().for_each(|id| _ = known.insert(id));
    let Program { body, values, .. } = program;
    let mut gone = Vec::new();
    each_block(body, &mut |block| {
        block.statements.retain_mut(|Statement { action, .. }| {
            let mut is_whole = true;
            if action.blocks().next().is_none() {
                change_operands(action, &mut |id| {
                    is_whole &= known.contains(id) || values[id].literal.is_some();
                    id
                });
            }
            gone.extend(action.results().iter().filter(|_| !is_whole).copied());
            is_whole
        })
    });
    let literals: Vec<_> =
        gone.into_iter().filter_map(|id| Some((id, *stand_ins(values, id, &[]).first()?))).collect();
    change_uses(body, |id| literals.iter().find(|(old, _)| *old == id).map_or(id, |&(_, new)| new));
    program.size() < before
}

/// Removes the definitions that nothing uses. Returns whether there were any.
fn prune(program: &mut Program) -> bool {
    let (used, before) = (used(&program.body), program.size());
    each_block(&mut program.body, &mut |block| {
        block
            .statements
            .retain(|it| !matches!(it.action, Action::Define { result, .. } if !used.contains(result)))
    });
    program.size() < before
}

/// What could be used in place of `id`: two literals, and the first and last few values like it.
fn stand_ins(values: &mut PrimaryMap<ValueId, Value>, id: ValueId, visible: &[ValueId]) -> Values {
    let Value { ty, uniform, .. } = values[id];
    let mut alike: Values = visible
        .iter()
        .rev()
        .copied()
        .filter(|&it| it != id && values[it].ty == ty && (values[it].uniform || !uniform))
        .collect();
    if alike.len() > 5 {
        alike.drain(3..alike.len() - 2);
    }
    let literal = |bits| {
        let literal = Value::literal(ty.scalar(), bits);
        let known = values.iter().find(|(_, it)| **it == literal).map(|(id, _)| id);
        known.unwrap_or_else(|| values.push(literal))
    };
    (0..2).filter(|_| !ty.is_vector()).map(literal).chain(alike).collect()
}

fn inline(block: &mut Block, at: usize, variant: usize, renamed: &mut Vec<(ValueId, ValueId)>) -> Option<()> {
    let pairs = |old: &Values, new: &Values| old.iter().copied().zip(new.iter().copied()).collect::<Vec<_>>();
    let statements = match (block.statements[at].action.clone(), variant) {
        (Action::If(it), 0 | 1) => {
            let side = if variant == 0 { it.then } else { it.otherwise };
            if side.exit.jump == Jump::Yield {
                renamed.extend(pairs(&it.results, &side.exit.values));
            } else {
                block.statements.truncate(at + 1);
                block.exit = side.exit;
            }
            side.statements
        }
        // One round, without the statements that leave it.
        (Action::Loop(mut it), 0) => {
            let leaves = |statement: &Statement| {
                statement.action.blocks().find(|side| side.exit.jump != Jump::Yield).cloned()
            };
            let exits = it
                .body
                .statements
                .iter()
                .filter_map(leaves)
                .map(|side| side.exit)
                .chain([it.body.exit.clone()]);
            renamed.extend(
                exits
                    .filter(|exit| exit.jump == Jump::Break)
                    .take(1)
                    .flat_map(|exit| pairs(&it.results, &exit.values)),
            );
            renamed.extend(pairs(&it.carried, &it.initial));
            it.body.statements.retain(|statement| leaves(statement).is_none());
            it.body.statements
        }
        _ => return None,
    };
    block.statements.splice(at..=at, statements);
    Some(())
}

/// Returns the value that is gone, and its initial value if it was carried.
fn drop_variable(action: &mut Action, at: usize) -> Option<(ValueId, Option<ValueId>)> {
    fn drop_from_exits(block: &mut Block, jump: Jump, at: usize) {
        if block.exit.jump == jump {
            block.exit.values.remove(at);
        }
        let ifs = block
            .statements
            .iter_mut()
            .filter(|it| jump != Jump::Yield && matches!(it.action, Action::If(_)));
        ifs.flat_map(|statement| blocks_of(&mut statement.action))
            .for_each(|side| drop_from_exits(side, jump, at));
    }
    let (jump, at, gone) = match action {
        Action::If(it) if at < it.results.len() => (Jump::Yield, at, (it.results.remove(at), None)),
        Action::Loop(it) if at < it.results.len() => (Jump::Break, at, (it.results.remove(at), None)),
        Action::Loop(it) if at < it.results.len() + it.carried.len() => {
            let at = at - it.results.len();
            (Jump::Continue, at, (it.carried.remove(at), Some(it.initial.remove(at))))
        }
        _ => return None,
    };
    blocks_of(action).into_iter().for_each(|block| drop_from_exits(block, jump, at));
    Some(gone)
}

fn each_address(body: &mut Block, mut visit: impl FnMut(&mut Address)) {
    each_action(body, |action| {
        if let Action::Store { to: address, .. }
        | Action::Define { op: Op::Load(address) | Op::LoadFrom { address, .. }, .. } = action
        {
            visit(address);
        }
    });
}

pub(super) fn without_unused_buffer(program: &Program) -> Option<Program> {
    let (mut program, mut used) = (program.clone(), Vec::new());
    each_address(&mut program.body, |address| used.push(address.buffer));
    let unused = program.buffers.keys().rev().find(|id| !used.contains(id))?;
    program.buffers =
        program.buffers.iter().filter(|(id, _)| *id != unused).map(|(_, buffer)| buffer.clone()).collect();
    each_address(&mut program.body, |address| {
        address.buffer = BufferId::new(address.buffer.index() - usize::from(address.buffer > unused))
    });
    Some(program)
}

/// Numbers the values from 0, in the order of the text.
pub(super) fn tidy(program: &mut Program) {
    (0..)
        .zip(defined(&program.body))
        .for_each(|(number, id): (usize, _)| program.names[id] = number.to_string());
}
