//! The two sides of a divergent branch can share a VGPR, unless one of them writes in WWM.

use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::{
    Allocation, Constraint, Decision, Kind, Lanes, Location, MaskEffect, MaskRef, Operand, Part, Problem,
    Value,
};

use crate::allocation::Equivalence;
use crate::property::Proof;

pub(crate) fn proofs() -> Vec<Proof> {
    let of_wave = |wave: WaveSize| {
        let proof =
            |name, lanes| Proof::new(format!("sharing/wave{}/{name}", wave.lanes()), sides(wave, lanes));
        [
            proof("per-lane-values-can", Lanes::Running),
            proof("whole-wave-values-cannot", Lanes::All).negated(),
        ]
    };
    [WaveSize::W32, WaveSize::W64].into_iter().flat_map(of_wave).collect()
}

/// `v0` holds what the `else` side reads, and meanwhile the `then` side keeps a value of its own there.
fn sides(wave: WaveSize, lanes: Lanes) -> Equivalence {
    let mut problem =
        Problem::new(wave, banks::banks(Target::default(), wave, Budget::of(Target::default())));
    let mut value = |file: File, bytes, whole_wave| {
        Part::new(problem.values.push(Value { whole_wave, ..Value::new(file.bank(), bytes) }), 0, bytes)
    };
    let (kept, own) = (value(File::Vector, DWORD, false), value(File::Vector, DWORD, lanes == Lanes::All));
    let saved = value(File::Scalar, wave.lanes() as u16 / 8, false);
    let [write, read] = [Operand::write, Operand::read]
        .map(|make: fn(_, _) -> _| move |part| make(part, Constraint::Fixed(0)));
    let (exec, mask) = (MaskRef::Exec, MaskRef::Operand(0));
    problem.push(Kind::Opaque, &[write(kept)], &[]);
    let part = [
        MaskEffect::new(mask, [exec], |[exec]| exec),
        MaskEffect::new(exec, [exec, MaskRef::Unknown], |[exec, condition]| exec & condition),
    ];
    problem.push(Kind::Opaque, &[write(saved)], &part);
    problem.push(Kind::Opaque, &[Operand { lanes, ..write(own) }], &[]);
    problem.push(Kind::Opaque, &[Operand { lanes, ..read(own) }], &[]);
    problem.push(
        Kind::Opaque,
        &[read(saved)],
        &[MaskEffect::new(exec, [exec, mask], |[exec, saved]| saved & !exec)],
    );
    problem.push(Kind::Opaque, &[read(kept)], &[]);
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    problem.end_block();
    let locations = problem
        .all_operands()
        .iter()
        .map(|it| Some(Location::Register { bank: problem.values[it.part.value].bank, offset: 0 }))
        .collect();
    Equivalence { problem, allocation: Allocation { locations, ..Allocation::default() }, rounds: 1 }
}
