//! The integer instructions that addresses, stack pointers and exec masks are computed with.

use wavecheck_amd::banks::{DWORD, VCC};
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{Alu, FlagUse, Inst, Role, Semantics, Traits, TruthTable};

use super::inst::Meaning;
use super::operand::Operands;
use crate::frames::code::{Effect, RegisterFile, Registers, Source};

const SCC: Source = Source::Registers(Registers::SCC);

pub(super) fn read<'a>(inst: &Inst<'a>, operands: &Operands<'a>) -> Option<Meaning<'a>> {
    let meaning = match inst.opcode.semantics {
        Semantics::Vector { alu, is_reversed } => {
            vector(alu, is_reversed, inst.is(Traits::LANE_MASK), operands)
        }
        _ => scalar(inst, operands),
    }?;
    // Nothing is known of an instruction whose operands are not those of its opcode.
    let width = meaning.results.first().filter(|&&it| it != Registers::SCC).map_or(DWORD, |it| it.bytes);
    let fits = |it: Registers| {
        it == Registers::SCC
            || it.bytes == width && (!it.file.is_vector() || meaning.results[0].file.is_vector())
    };
    let is_plain = meaning.sources.iter().filter_map(|it| it.named_registers()).all(fits);
    (is_plain && [DWORD, 2 * DWORD].contains(&width)).then_some(meaning)
}

fn truth_table(form: Logic) -> TruthTable {
    TruthTable(form.table(TruthTable::FIRST.0, TruthTable::SECOND.0, 0) & TruthTable::ONES.0)
}

fn scalar<'a>(inst: &Inst<'a>, operands: &Operands<'a>) -> Option<Meaning<'a>> {
    let sets_flag = |alu, result, sources: &[Source<'a>]| {
        Meaning::new(Effect::Compute(alu), &[result, Registers::SCC], sources)
    };
    let keeps_flag =
        |alu, result, sources: &[Source<'a>]| Meaning::new(Effect::Compute(alu), &[result], sources);
    let compares =
        |alu, sources: &[Source<'a>]| Meaning::new(Effect::Compare(alu), &[Registers::SCC], sources);
    Some(match (inst.role(), &operands.results[..], &operands.sources[..]) {
        (Role::Bitwise { function: Logic::FirstIfFlag, .. }, &[result], &[a, b]) => {
            keeps_flag(Alu::Select, result, &[a, b, SCC])
        }
        (Role::Bitwise { function: Logic::Move, .. }, ..) => return None,
        (Role::Bitwise { function, .. }, &[result], sources @ ([_] | [_, _])) => {
            sets_flag(Alu::Bitwise(truth_table(function)), result, sources)
        }
        (Role::SaveExec { function, bytes }, &[saved], sources @ [_]) => {
            let exec = Registers { bytes, ..Registers::EXEC };
            Meaning::new(Effect::SaveExec(truth_table(function)), &[saved, exec, Registers::SCC], sources)
        }
        (_, results, &[a, b]) if let Semantics::Scalar(alu, flag) = inst.opcode.semantics => {
            match (flag, results) {
                (FlagUse::Compares, []) => compares(alu, &[a, b]),
                (_, [result]) if result.bytes != DWORD => return None,
                (FlagUse::Sets, &[result]) => sets_flag(alu, result, &[a, b]),
                (FlagUse::Carries, &[result]) => sets_flag(alu, result, &[a, b, SCC]),
                // The old value of the result is its last source.
                (FlagUse::Keeps, &[result]) => keeps_flag(alu, result, &[b, a]),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn vector<'a>(
    alu: Alu,
    is_reversed: bool,
    gives_carry: bool,
    operands: &Operands<'a>,
) -> Option<Meaning<'a>> {
    let arity = if alu == Alu::MultiplyAdd24 { 3 } else { 2 };
    let (sources, [] | [Source::Constant(0)]) = operands.sources.split_at_checked(arity)? else {
        // It clamps.
        return None;
    };
    let mut meaning = Meaning::new(Effect::Compute(alu), &operands.results, sources);
    if is_reversed {
        meaning.sources.reverse();
    }
    let is_vcc = |it: &&Registers| it.file == RegisterFile::Sgpr && it.number() == VCC;
    meaning.results.extend(operands.implicit_results.iter().filter(is_vcc).filter(|_| gives_carry).copied());
    let [result, carry @ ..] = &meaning.results[..] else { return None };
    let has_carry = |carry: &Registers| gives_carry && !carry.file.is_vector() && carry.bytes <= 2 * DWORD;
    (result.file.is_vector() && result.bytes == DWORD && carry.len() <= 1 && carry.iter().all(has_carry))
        .then_some(meaning)
}
