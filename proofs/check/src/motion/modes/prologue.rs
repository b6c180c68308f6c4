//! The instructions that `init.exec` and its kin become, at the very start of a function.

use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{Flags, Function, ModeRule, Operand, Role};

use super::fault;
use crate::motion::verdict::{Failure, FaultKind, Undecided};

/// `S_BFE_U32` takes the width of its field in the upper half of an operand, and a count of lanes has 7 bits.
const COUNT_FIELD: i64 = 7 << 16;

#[derive(Default)]
pub(super) struct Prologue {
    /// The instructions before the pass that it stands for.
    pub(super) replaced: Vec<usize>,
    pub(super) len: usize,
    /// A virtual register before the pass, and the one that takes its place.
    pub(super) renamed: Option<[u32; 2]>,
}

pub(super) fn read(
    before: &Function,
    after: &Function,
    rules: &[Option<ModeRule>],
) -> Result<Prologue, Failure> {
    use ModeRule::{InitExec, InitExecFromInput, InitWholeWave};
    let Some(at) =
        rules.iter().position(|it| matches!(it, Some(InitExec | InitExecFromInput | InitWholeWave)))
    else {
        return Ok(Prologue::default());
    };
    let (ours, theirs) = (&before.body, &after.body);
    let (asked, entry) = (ours.operands(&ours.insts[at]), &theirs.insts[theirs.blocks[0].insts.clone()]);
    let operands = |index: usize| entry.get(index).map_or(&[][..], |it| theirs.operands(it));
    let lanes = after.wave().map_or(64, |it| it.lanes() as i64);
    let mut prologue = Prologue { replaced: vec![at], len: 1, renamed: None };
    let is_right = match (rules[at], asked, entry.first().map(|it| it.role()), operands(0)) {
        (Some(InitExec), [mask, ..], Some(Role::Bitwise { function: Logic::Move, .. }), [exec, moved]) => {
            let bits = |it: &Operand| Some(it.immediate()? << (64 - lanes));
            exec.is_exec() && bits(mask) == bits(moved)
        }
        (
            Some(InitWholeWave),
            [result, ..],
            Some(Role::SaveExec { function: Logic::Or, .. }),
            [saved, all, ..],
        ) => {
            prologue.renamed = result.virtual_number().zip(saved.virtual_number()).map(Into::into);
            all.immediate() == Some(-1)
        }
        (Some(InitExecFromInput), [input, shift, ..], ..) => {
            let is_input =
                |it: &Operand| it.register().map(|it| it.register) == input.register().map(|it| it.register);
            let defines =
                |operands: &[Operand]| operands.first().is_some_and(|it| it.has(Flags::DEF) && is_input(it));
            // The copy of the input from its argument comes first.
            let start = usize::from(defines(operands(0)));
            let copy = (0..at).find(|&it| start == 1 && defines(ours.operands(&ours.insts[it])));
            let source = |operands: &[Operand]| operands.get(1).and_then(Operand::tuple);
            let is_copied = start == 0
                || copy.is_some_and(|it| source(ours.operands(&ours.insts[it])) == source(operands(0)));
            prologue.replaced.extend(copy);
            prologue.len = start + ModeRule::EXEC_FROM_INPUT.len();
            let names = entry.iter().skip(start).map(|it| it.name.trim_end_matches(char::is_numeric));
            let (
                [count, from, field, ..],
                [exec, width, offset],
                [compared, size, ..],
                [again, all, ..],
                true,
            ) = (
                operands(start),
                operands(start + 1),
                operands(start + 2),
                operands(start + 3),
                names.take(4).eq(ModeRule::EXEC_FROM_INPUT),
            )
            else {
                return Err(Undecided::UnknownLowering(0).into());
            };
            let expected = [
                shift.immediate().map(|it| it & (2 * lanes - 1) | COUNT_FIELD),
                Some(0),
                Some(lanes),
                Some(-1),
            ];
            is_copied
                && is_input(from)
                && [exec, again].iter().all(|it| it.is_exec())
                && [width, compared].iter().all(|it| it.virtual_number() == count.virtual_number())
                && [field, offset, size, all].map(Operand::immediate) == expected
        }
        _ => false,
    };
    if is_right { Ok(prologue) } else { Err(fault(FaultKind::WrongExec, Some(at), 0)) }
}
