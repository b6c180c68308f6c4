//! What the reference does to registers, step by step. The tests of the engine, in `wavecheck-impl`, have an
//! assembler, and run whole kernels on both.

use wavecheck_core::lanes::WaveSize;
use wavecheck_launch::{Cause, Launch};

use super::*;
use crate::descriptor::Descriptor;
use crate::exec::step::{Compute, Cross, Destination, Rest, Route, Shuffle, Source, Storage, VCC};
use crate::function::{Function, Meaning, VectorOp, Width};
use crate::object::{CodeObject, Kernel};
use crate::target::Target;

/// A wave of 64 lanes in which `v0` is the lane's number.
fn wave(exec: u64) -> Wave {
    let (target, launch) = (Target::default(), Launch::new([64, 1, 1], [64, 1, 1], Vec::new()));
    let object = CodeObject::of_code(
        target,
        Vec::new(),
        Kernel::bare(Descriptor::new(target, WaveSize::W64, [8, 8, 0], 0, 0)),
    );
    let dispatch =
        Dispatch::new(&object, &object.kernels[0], &launch, 0, Default::default(), &mut |_, _| 0).unwrap();
    let mut wave = Wave::new(&dispatch, &dispatch.waves([0; 3]).next().unwrap());
    wave.write_scalar(Some(EXEC), 64, Value::new(exec)).unwrap();
    wave
}

const fn vgpr(register: usize) -> Source {
    Source::new(Storage::Vector(register), 32)
}

const fn constant(bits: u64) -> Source {
    Source::new(Storage::Constant(bits), 32)
}

fn compute(function: Function, to: usize, [a, b]: [Source; 2]) -> Compute {
    Compute {
        meaning: Meaning::of(function),
        sources: [a, b, Source::NONE],
        flags_from: Source::NONE,
        result: Some(Destination::whole(to)),
        flags_to: None,
        modifiers: Default::default(),
        shuffles: Vec::new(),
    }
}

fn first_lanes(wave: &Wave, register: usize) -> [Option<u64>; 4] {
    [0, 1, 2, 3].map(|lane| wave.vectors[register][lane].defined())
}

#[test]
fn a_partial_write_keeps_clears_or_extends_the_rest() {
    for (start, width, rest, expected) in [
        (16, 16, Rest::Kept, 0x0080_1111),
        (8, 8, Rest::Kept, 0x1111_8011),
        (8, 8, Rest::Zero, 0x0000_8000),
        (8, 8, Rest::Sign, 0xffff_8000),
    ] {
        let mut wave = wave(1);
        wave.write(Destination::whole(1), 0, Value::new(0x1111_1111));
        wave.write(Destination { register: 1, start, width, rest }, 0, Value::new(0x80));
        assert_eq!(wave.vectors[1][0], Value::new(expected), "{rest:?}");
    }
}

#[test]
fn an_inactive_lane_keeps_its_register_and_has_zero_in_a_mask() {
    let mut wave = wave(0b1011);
    let add = compute(Function::Vector(VectorOp::AddCarryOut), 1, [vgpr(0), constant(0xffff_ffff)]);
    wave.vector(&[Compute { flags_to: Some(VCC), ..add }]).unwrap();
    assert_eq!(first_lanes(&wave, 1), [Some(0xffff_ffff), Some(0), None, Some(2)]);
    assert_eq!(wave.scalars.get(VCC, 64), Value::new(0b1010));
}

#[test]
fn dpp_from_an_inactive_or_missing_lane_gives_zero_or_writes_nothing() {
    for (zero_fill, read_inactive, expected) in [
        (false, false, [None, Some(0), None, None]),
        (true, false, [Some(0), Some(0), None, Some(0)]),
        (false, true, [None, Some(0), None, Some(2)]),
    ] {
        let (mut wave, from) = (wave(0b1011), std::array::from_fn(|lane| (lane as u8).checked_sub(1)));
        let shuffles = vec![(0, Shuffle { from, enabled: LaneMask::first(64), zero_fill, read_inactive })];
        wave.vector(&[Compute {
            shuffles,
            ..compute(Function::copy(Width::B32), 1, [vgpr(0), Source::NONE])
        }])
        .unwrap();
        assert_eq!(first_lanes(&wave, 1), expected, "{zero_fill} {read_inactive}");
    }
}

#[test]
fn lanes_reach_each_other() {
    let gather = |address, offset| Cross::Gather {
        from: vgpr(0),
        route: Route::Addressed { address, offset, read_inactive: false },
        to: 1,
    };
    for (cross, expected) in [
        (gather(constant(8), 4), [Some(3), Some(3), None, Some(3)]),
        (gather(constant(8), 0), [Some(0), Some(0), None, Some(0)]),
        (gather(vgpr(2), 0), [None; 4]),
        (
            Cross::Scatter { from: vgpr(0), address: constant(4), offset: 0, to: 1 },
            [Some(0), Some(3), None, Some(0)],
        ),
        (Cross::WriteLane { from: constant(7), lane: constant(66), to: 1 }, [None, None, Some(7), None]),
        (
            Cross::CountLower { mask: constant(0b1101), half: 0, plus: constant(10), to: 1 },
            [Some(10), Some(11), None, Some(12)],
        ),
    ] {
        let mut wave = wave(0b1011);
        wave.cross(&cross, 64).unwrap();
        assert_eq!(first_lanes(&wave, 1), expected);
    }
}

#[test]
fn a_branch_needs_only_the_bits_that_decide_it() {
    let undecided = || Err(Cause::Undefined(Sink::Branch).into());
    for (bits, undefined, expected) in
        [(0, 0, Ok(true)), (1, 2, Ok(false)), (0, 2, undecided()), (2, 2, undecided())]
    {
        let mut wave = wave(1);
        wave.scalars.set(VCC, 64, Value { bits, undefined });
        let condition = Condition { register: Source::new(Storage::Scalar(VCC), 64), zero: true };
        assert_eq!(holds(&wave, &condition), expected);
    }
}
