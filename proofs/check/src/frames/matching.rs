//! Checks a hint of which instructions are the original ones.
//!
//! A pair counts only if [`is_same`] holds and both get equal inputs, and whatever is left out of a pair is
//! evaluated. So a wrong hint cannot make a wrong function pass.

use wavecheck_amd::machine::Alu;

use super::code::{Access, Effect, FrameLowering, Inst, RegisterMask, Registers, Source};
use super::verdict::Undecided;
use crate::refusal::Side;

/// Whether `inst` can be run by itself, with no partner in the other function.
pub(crate) fn can_evaluate(side: Side, inst: &Inst) -> bool {
    match inst.effect {
        Effect::Opaque | Effect::OpaqueInAllLanes | Effect::Call(_) | Effect::Return | Effect::TailCall => {
            false
        }
        Effect::Spill(_) | Effect::Reload(_) => side == Side::Before,
        Effect::Access(Access { is_plain }) => side == Side::After && is_plain,
        _ => true,
    }
}

/// Moves are followed on each side by itself, and so are the additions that frame lowering folds an address into.
pub(crate) fn can_pair(inst: &Inst) -> bool {
    match inst.effect {
        _ if !can_evaluate(Side::Before, inst) => true,
        Effect::Compute(Alu::Add | Alu::AddSigned) => {
            !inst.sources.iter().any(|it| matches!(it, Source::Object(_)))
        }
        Effect::Move => inst.writes(Registers::EXEC),
        Effect::Nothing
        | Effect::Spill(_)
        | Effect::Reload(_)
        | Effect::WriteLane(_)
        | Effect::ReadLane(_) => false,
        _ => true,
    }
}

/// Whether the two do the same with the same inputs. Their addresses are inputs, however they are made up.
pub(crate) fn is_same(before: &Inst, after: &Inst, renamable: &RegisterMask) -> bool {
    // No operand of a plain access is implicit or tied, so only its values matter.
    let is_free = before.effect == Effect::Access(Access { is_plain: true });
    let same_registers = |ours: Registers, theirs: Registers| {
        ours == theirs
            || (is_free || renamable.contains(ours)) && ours.bytes == theirs.bytes && ours.file == theirs.file
    };
    let same_source = |(ours, theirs): (&Source, &Source)| match (*ours, *theirs) {
        (Source::Registers(ours), Source::Registers(theirs))
        | (Source::Undefined(ours), Source::Undefined(theirs)) => same_registers(ours, theirs),
        (Source::Object(_), Source::Registers(_) | Source::Constant(_)) => true,
        (Source::Object(_), _) => false,
        _ => ours == theirs,
    };
    let address = if matches!(before.effect, Effect::Access(_)) { Access::DATA } else { 0 };
    let is_exit = matches!(before.effect, Effect::Return | Effect::TailCall);
    // Frame lowering may tell a return of more registers that are live.
    let has_all =
        after.sources.len() == before.sources.len() || is_exit && after.sources.len() > before.sources.len();
    (before.opcode, before.effect, before.results.len()) == (after.opcode, after.effect, after.results.len())
        && has_all
        && before.results.iter().zip(&after.results).all(|(&ours, &theirs)| same_registers(ours, theirs))
        && before.sources.iter().zip(&after.sources).skip(address).all(same_source)
}

/// Whether the partners are alike and in order in each block, and whether all else of the first function can be evaluated.
pub(super) fn verify(lowering: &FrameLowering, partners: &[Option<u32>]) -> Result<(), Undecided> {
    let FrameLowering { before, after, renamable, .. } = lowering;
    for (ours, theirs) in before.blocks.iter().zip(&after.blocks) {
        let mut rest = theirs.insts.clone();
        for index in ours.insts.clone() {
            let inst = &before.insts[index];
            match partners.get(index).map(|it| it.map(|at| at as usize)) {
                Some(Some(at))
                    if rest.contains(&at) && can_pair(inst) && is_same(inst, &after.insts[at], renamable) =>
                {
                    rest.start = at + 1;
                }
                Some(None) if can_evaluate(Side::Before, inst) => {}
                _ => return Err(Undecided::Dropped(index)),
            }
        }
    }
    Ok(())
}

/// The active lanes are followed only from pair to pair. Without that a fault can be found, but nothing is proved.
pub(super) fn changes_of_exec_are_paired(
    lowering: &FrameLowering,
    partners: &[Option<u32>],
) -> Result<(), Undecided> {
    let mut insts = lowering.before.insts.iter().zip(partners).enumerate();
    insts
        .position(|(at, (inst, partner))| {
            partner.is_none() && inst.writes(Registers::EXEC) && !lowering.restores_incoming_exec(at)
        })
        .map_or(Ok(()), |index| Err(Undecided::Dropped(index)))
}

#[cfg(test)]
mod tests {
    use wavecheck_interop::mir::Module;

    use crate::frames::{FrameLowering, check};

    /// How many of all possible hints pass.
    fn passing_hints(before: &str, after: &str) -> usize {
        let files = [before, after].map(|lines| {
            let lines = format!("liveins: $sgpr0_sgpr1, $vgpr0, $vgpr1;{lines}").replace(';', "\n    ");
            format!(
                "---\nname: f\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    {lines}\n"
            )
        });
        let [before, after] = files.each_ref().map(|it| Module::read(it).unwrap().function(0).unwrap());
        let lowering = FrameLowering::new(&before, &after, "gfx900").unwrap();
        let (length, choices) = (before.body.insts.len() as u32, after.body.insts.len() as u32 + 2);
        let hint = |number: u32| {
            Vec::from_iter((0..length).map(|at| (number / choices.pow(at) % choices).checked_sub(1)))
        };
        assert!(check(&lowering, &[]).is_err());
        (0..choices.pow(length)).filter(|&number| check(&lowering, &hint(number)).is_ok()).count()
    }

    #[test]
    fn no_hint_passes_a_wrong_function() {
        let (narrow, widen) =
            ("$sgpr2_sgpr3 = S_AND_SAVEEXEC_B64 $sgpr0_sgpr1", "$exec = S_MOV_B64 $sgpr2_sgpr3");
        let (copy, store, add) =
            ("$vgpr1 = COPY $vgpr0", "DS_WRITE_B32 $vgpr1", "$vgpr1 = V_ADD_U32_e32 1, $vgpr1");
        let cases: [[&[&str]; 2]; 8] = [
            [&[store], &["DS_WRITE_B16 $vgpr1"]],
            [&[store, store], &[store]],
            [&[store], &[store, store]],
            [&[store, "DS_WRITE_B32 $vgpr0"], &["DS_WRITE_B32 $vgpr0", store]],
            [&[add, store], &[add, add, store]],
            [&[store, "bb.1:", "S_NOP 0"], &["bb.1:", store, "S_NOP 0"]],
            [&[narrow, copy, widen, store], &[copy, narrow, widen, store]],
            [&[narrow, store, widen], &[narrow, widen, store]],
        ];
        for lines in cases {
            let [right, wrong] = lines.map(|it| it.join(";"));
            assert!(passing_hints(&right, &right) > 0, "{right}");
            assert_eq!(passing_hints(&right, &wrong), 0, "{wrong}");
        }
    }
}
