//! The allocator and the checker on a register file like Intel's, whose lanes lie along the bytes.

use wavecheck_check::execute::{Runs, execute};
use wavecheck_check::{Verdict, check};
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::*;
use wavecheck_impl::alloc::allocate;

const GRF_BYTES: u16 = 32;

/// In SIMD16, with `w` sixteen dwords whose halves are written apart:
///
/// ```text
///        a:d, b:d = ...
///        w.0<2>:w = a
/// (if)   w.1<2>:w = b      and a temporary of two registers
///        use w:d, a:d
/// ```
fn interleaving(registers: u16) -> Problem {
    let all = || (0..usize::from(registers)).collect::<RegisterSet>();
    let bank = |prefix, layout, register_bytes, spills| Bank {
        spills,
        ..Bank::new(prefix, layout, register_bytes, registers)
    };
    let banks =
        [bank("r", Layout::Along, GRF_BYTES, Spills::ToSlots), bank("f", Layout::Scalar, 2, Spills::Never)];
    let mut problem = Problem::new(WaveSize::new(16).unwrap(), banks.into_iter().collect());
    let [grf, flags] = [0, 1].map(BankId::from_u32);
    let class =
        Constraint::Class(problem.classes.push(Class { max_registers: Some(2), ..Class::new(2, all()) }));
    let [a, b, w, temporary] = [(); 4].map(|()| problem.values.push(Value::new(grf, 2 * GRF_BYTES)));
    let saved = Part::new(problem.values.push(Value::new(flags, 2)), 0, 2);
    let region = |access, value, offset: u16, element: u8| Operand {
        stride: Some(Stride { element, pitch: 4, first_lane: 0 }),
        ..Operand::new(access, Part::new(value, offset, 60 + u16::from(element)), class)
    };
    let (read, write) =
        (|value| region(Access::Read, value, 0, 4), |value| region(Access::Write, value, 0, 4));

    problem.push(Kind::Opaque, &[write(a), write(b)], &[]);
    problem.push(Kind::Opaque, &[region(Access::Write, w, 0, 2), read(a)], &[]);
    let narrow = [
        MaskEffect::new(MaskRef::Operand(0), [MaskRef::Exec], |[exec]| exec),
        MaskEffect::new(MaskRef::Exec, [MaskRef::Exec, MaskRef::Unknown], |[exec, chosen]| exec & chosen),
    ];
    problem.push(Kind::Opaque, &[Operand::write(saved, class)], &narrow);
    problem.push(Kind::Branch(Decision::FirstIfNoLaneRuns), &[], &[]);
    let head = problem.end_block();

    problem.push(Kind::Opaque, &[write(temporary), read(b)], &[]);
    problem.push(Kind::Opaque, &[region(Access::Write, w, 2, 2), read(temporary)], &[]);
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    let then = problem.end_block();

    problem.push(
        Kind::Opaque,
        &[Operand::read(saved, class)],
        &[MaskEffect::new(MaskRef::Exec, [MaskRef::Operand(0)], |[saved]| saved)],
    );
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    let restore = problem.end_block();

    problem.push(Kind::Opaque, &[read(w), read(a)], &[]);
    problem.push(Kind::Branch(Decision::Opaque), &[], &[]);
    let join = problem.end_block();

    for (block, wave, lanes) in [
        (head, &[restore, then][..], &[then, join][..]),
        (then, &[restore], &[join]),
        (restore, &[join], &[]),
    ] {
        (problem.blocks[block].successors, problem.blocks[block].lane_successors) =
            (wave.into(), lanes.into());
    }
    problem.validate_for_allocation().unwrap();
    problem
}

#[test]
fn a_strided_write_is_allocated_with_room_and_without() {
    for (registers, spills) in [(128, false), (4, true)] {
        let problem = interleaving(registers);
        let allocation = allocate(&problem).unwrap();
        assert_eq!(check(&problem, &allocation), Verdict::Holds);
        assert_eq!(execute(&problem, &allocation, Runs::default()).unwrap().fraction(), 1.0);
        assert_eq!(allocation.slot_bytes.values().any(|&bytes| bytes > 0), spills);
    }
}

#[test]
fn a_strided_write_to_the_wrong_halves_is_caught() {
    let problem = interleaving(128);
    let mut allocation = allocate(&problem).unwrap();
    let upper = problem.all_operands().iter().position(|operand| operand.part.offset == 2).unwrap();
    let Some(Location::Register { offset, .. }) = &mut allocation.locations[upper] else { panic!() };
    *offset -= 2;
    assert!(matches!(check(&problem, &allocation), Verdict::Fault(_)));
    assert!(execute(&problem, &allocation, Runs::default()).is_err());
}
