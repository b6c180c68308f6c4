//! The integer instructions that addresses, stack pointers and exec masks are computed with.

use wavecheck_amd::banks::{DWORD, VCC};
use wavecheck_amd::exec::Form;
use wavecheck_amd::machine::{Alu, Effect, RegisterFile, Registers, Source, TruthTable};

use super::inst::Meaning;
use super::operand::Operands;
use crate::mir::body::Inst;
use crate::mir::opcode::Role;

const SCC: Source = Source::Registers(Registers::SCC);

pub(super) fn read<'a>(inst: &Inst<'a>, operands: &Operands<'a>) -> Option<Meaning<'a>> {
    let meaning = match inst.opcode.strip_prefix("V_") {
        Some(name) => vector(name.strip_suffix("_e32").or(name.strip_suffix("_e64"))?, operands),
        None => scalar(inst, operands),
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

fn truth_table(form: Form) -> TruthTable {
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
    Some(match (inst.role, &operands.results[..], &operands.sources[..]) {
        (Role::Bitwise { function: Form::FirstIfFlag, .. }, &[result], &[a, b]) => {
            keeps_flag(Alu::Select, result, &[a, b, SCC])
        }
        (Role::Bitwise { function: Form::Move, .. }, ..) => return None,
        (Role::Bitwise { function, .. }, &[result], sources @ ([_] | [_, _])) => {
            sets_flag(Alu::Bitwise(truth_table(function)), result, sources)
        }
        (Role::SaveExec { function, bytes }, &[saved], sources @ [_]) => {
            let exec = Registers { bytes, ..Registers::EXEC };
            Meaning::new(Effect::SaveExec(truth_table(function)), &[saved, exec, Registers::SCC], sources)
        }
        (_, &[result], &[a, b]) if result.bytes == DWORD => match inst.opcode {
            "S_ADD_I32" => sets_flag(Alu::AddSigned, result, &[a, b]),
            "S_ADD_U32" => sets_flag(Alu::Add, result, &[a, b]),
            "S_ADDC_U32" => sets_flag(Alu::Add, result, &[a, b, SCC]),
            "S_SUB_I32" => sets_flag(Alu::SubtractSigned, result, &[a, b]),
            "S_SUB_U32" => sets_flag(Alu::Subtract, result, &[a, b]),
            "S_SUBB_U32" => sets_flag(Alu::Subtract, result, &[a, b, SCC]),
            "S_LSHL_B32" => sets_flag(Alu::ShiftLeft, result, &[a, b]),
            "S_LSHR_B32" => sets_flag(Alu::ShiftRight, result, &[a, b]),
            "S_BITSET0_B32" => keeps_flag(Alu::ClearBit, result, &[b, a]),
            _ => return None,
        },
        (_, [], &[a, b]) => match inst.opcode {
            "S_BITCMP1_B32" => compares(Alu::TestBit, &[a, b]),
            "S_CMP_LG_U32" => compares(Alu::Bitwise(TruthTable::XOR), &[a, b]),
            _ => return None,
        },
        _ => return None,
    })
}

/// `name` has no `V_` and no encoding.
fn vector<'a>(name: &str, operands: &Operands<'a>) -> Option<Meaning<'a>> {
    let (alu, arity) = match name {
        "ADD_U32" | "ADD_CO_U32" => (Alu::Add, 2),
        "SUB_U32" | "SUB_CO_U32" | "SUBREV_U32" | "SUBREV_CO_U32" => (Alu::Subtract, 2),
        "MAD_U32_U24" => (Alu::MultiplyAdd24, 3),
        "LSHL_B32" | "LSHLREV_B32" => (Alu::ShiftLeft, 2),
        "LSHR_B32" | "LSHRREV_B32" => (Alu::ShiftRight, 2),
        "AND_B32" => (Alu::Bitwise(TruthTable::AND), 2),
        "OR_B32" => (Alu::Bitwise(TruthTable::OR), 2),
        "XOR_B32" => (Alu::Bitwise(TruthTable::XOR), 2),
        _ => return None,
    };
    let (sources, [] | [Source::Constant(0)]) = operands.sources.split_at_checked(arity)? else {
        // It clamps.
        return None;
    };
    let mut meaning = Meaning::new(Effect::Compute(alu), &operands.results, sources);
    if name.contains("REV_") {
        meaning.sources.reverse();
    }
    let is_vcc = |it: &&Registers| it.file == RegisterFile::Sgpr && it.number() == VCC;
    meaning
        .results
        .extend(operands.implicit_results.iter().filter(is_vcc).filter(|_| name.contains("_CO_")).copied());
    let [result, carry @ ..] = &meaning.results[..] else { return None };
    let has_carry =
        |carry: &Registers| name.contains("_CO_") && !carry.file.is_vector() && carry.bytes <= 2 * DWORD;
    (result.file.is_vector() && result.bytes == DWORD && carry.len() <= 1 && carry.iter().all(has_carry))
        .then_some(meaning)
}
