//! Small allocations that are right, each beside ones that are wrong in one way.
//!
//! The problem executor has to agree with each verdict on values, so no expectation rests on the checker alone.

mod sketch;

use sketch::Sketch;
use wavecheck_check::execute::{Runs, execute};
use wavecheck_check::{Fault, Loss, Undecided, Verdict, check};
use wavecheck_core::problem::Layout;

fn verdict(layout: Layout, text: &str) -> String {
    let sketch = Sketch::new(layout, text);
    let runs_well =
        execute(&sketch.problem, &sketch.allocation, Runs { seed: 0, least: 64, most: 64 }).is_ok();
    match check(&sketch.problem, &sketch.allocation) {
        Verdict::Holds if runs_well => "holds".to_owned(),
        // The executor reads all operands before it writes any, so it cannot show an early write.
        Verdict::Fault(ref fault @ Fault::Lost(ref lost)) if !runs_well || lost.loss == Loss::EarlyWrite => {
            format!("{} at `{}` in {}", fault.code(), sketch.text_of(lost.culprit), lost.lanes)
        }
        Verdict::Fault(fault @ (Fault::Broken(_) | Fault::Malformed(_))) => fault.code().to_owned(),
        Verdict::Undecided(why) => format!("undecided at `{}`", sketch.text_of(why.site().unwrap())),
        other => format!("the executor disagrees with {other:?}"),
    }
}

/// Each line is a sketch, `=>`, and how its verdict starts.
#[track_caller]
fn expect_in(layout: Layout, table: &str) {
    let rows = table.trim().lines().map(|row| row.trim().split_once(" => ").unwrap());
    let wrong: Vec<String> = rows
        .map(|(text, expected)| (text, expected, verdict(layout, text)))
        .filter(|(_, expected, found)| !found.starts_with(expected))
        .map(|(text, expected, found)| format!("{text}\n  expected {expected}\n     found {found}\n"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.concat());
}

#[track_caller]
fn expect(table: &str) {
    expect_in(Layout::Across, table);
}

#[test]
fn an_operand_keeps_its_constraint() {
    expect(
        "
        op >x@v2/align=8/below=3/span=1 => holds
        op >x@v1/align=8 => misaligned
        op >x@v3/below=3 => wrong-class
        op >x@v2/below=3/excess=4 => wrong-class
        op >x@v0+2/span=1 => too-many-registers
        op >x@v2/fixed=2 => holds
        op >x@v1/fixed=2 => not-in-place
        op >X@s3/home=2/from=4 => holds
        op >X@s2/home=2/from=4 => not-in-place
        op >x@v1/tied=1 y@v1 => holds
        op >x@v1/tied=1 y@v2 => broken-tie
        f >x@v0; repeat 0 v1 => holds
        f >x@v0/align=8; repeat 0 v1 => misaligned
    ",
    );
}

#[test]
fn a_reserved_register_is_used_only_where_the_problem_names_it() {
    expect(
        "
        op >x@v7 => reserved-register
        op >x@v7; op y@v7/fixed=7 => holds
        op >x@v6/tied=1/excess=4 y@v6 => reserved-register
        op >x@v5/tied=1/excess=4 y@v5 => holds
        op >x@v6/tied=1/excess=1 y@v6 => reserved-register
        op >X@s7/tied=1/from=4 Y@s7/home=6/from=4 => holds
        move v7 v0 => reserved-register
        move v6 v0 8 => reserved-register
        destroy v7 => reserved-register
        swap v0 v7 => reserved-register
        move s7 s0; op X@s6/home=6 => holds
        op >Y@s7; op X@s6/home=6 => reserved-register
    ",
    );
}

#[test]
fn results_overlap_only_what_they_may() {
    expect(
        "
        op >x@v0 y@v0 => holds
        op >x@v0 ~y@v0 => late-kill
        op >x@v0 ~Y@s0 => holds
        op x@v0 ~y@v0 => holds
        op >x@v0/fixed=0 ~y@v0 => late-kill
        op >x@v0 ~y@v0/fixed=0 => late-kill
        op >x@v0/fixed=0 ~y@v0/fixed=0 => holds
        op >x@v0 >y@v0 => overlapping-results
        op >x@v0/excess=4 >y@v1 => overlapping-results
        op >x@v1 >x@v1/from=4 => overlapping-results
        op >x@v2/bytes=8 >x@v3/from=4 => holds
        op >y@v0; op !x@v0 y@v0 => early-clobber at `op !x@v0 y@v0` in the lanes that are active here
        op >y@v0; op !x@v0/fixed=0 y@v0 => early-clobber
        op >y@v0; op !x@v0 y@v0/fixed=0 => early-clobber
        op >y@v2; op !x@v1/excess=4 y@v2 => early-clobber
        op >y@v2; op !x@v1 y@v2 => holds
        op >y@v0; op !x@v0/fixed=0 y@v0/fixed=0 => holds
        op >y@v0; op !x@v0/tied=1 y@v0 => holds
        op >y@v0; op !x@v0 ?y@v0 => holds
        op >Y@s0; op !x@v0 Y@s0 => holds
        op !x@v0 y@v0 => holds
    ",
    );
}

#[test]
fn a_value_is_followed_through_moves_and_copies() {
    expect(
        "
        op >x@v0; move v.slot4 v0; op >y@v0; move v1 v.slot4; op x@v1 => holds
        op >x@v0; move v.slot4 v0; move v1 v.slot0; op x@v1 => never-arrives at `op >x@v0`
        op >x@v0; op >y@v0; op x@v0 => overwritten at `op >y@v0` in the lanes that are active here
        op >X@s0; op >Y@s0; op X@s0 => overwritten at `op >Y@s0` in the whole wave
        op >x@v0; move v0 v1; op x@v0 => overwritten at `move v0 v1` in the lanes that are active here
        op >X@s0; move s0 s1; op X@s0 => overwritten at `move s0 s1` in the whole wave
        op >x@v0; op >y@v1; move v0 v1; op y@v0; op x@v0 => overwritten at `move v0 v1`
        op >x@v0; move v2 v3; move v1 v2; op x@v1 => never-arrives at `op >x@v0`
        op >x@v0; op >y@v1; swap v0 v1; op x@v1 y@v0 => holds
        op >x@v0; swap v0 v1; op x@v0 => overwritten at `swap v0 v1`
        op >x@v0; destroy v0; op x@v0 => overwritten at `destroy v0`
        op >x@v2; call; op x@v2 => call-clobber at `call`
        op >x@v1 >y@v3; call >z@v2; op x@v1 y@v3 z@v2 => holds
        op >x@v0; copy >y x; op y@v0 x@v0 => holds
        op >x@v0; copy >y x; op y@v1 => never-arrives
        op >x@v0 >y@v1; copy >x y >y x; op x@v1 y@v0 => holds
        op >X@s0; move v1 s0; copy >y X; op y@v1 => holds
        op >x@v0; undefine >x; op x@v1 => holds
        op >x@v0; op ?x@v1 => holds
    ",
    );
}

#[test]
fn each_byte_is_followed_by_itself() {
    expect(
        "
        op >x@v0/bytes=8; op x@v1/from=4 => holds
        op >x@v0/bytes=8; move v2 v0; op x@v2/bytes=8 => never-arrives
        op >x@v0/bytes=8; op >x@v2/fresh; op x@v2/bytes=8 => holds
        op >x@v0/bytes=8; op >x@v2; op x@v2/bytes=8 => never-arrives
        op >x@v0+2/bytes=2; op >y@v0/bytes=2; op x@v0+2/bytes=2 => holds
        op >x@v0+2/bytes=2; op >y@v0/bytes=2/excess=2; op x@v0+2/bytes=2 => overwritten
        op >x@v0; op x@v0/from=1 => overwritten at `op >x@v0`
        op >x@v0; op x@v0+1 => never-arrives
        op >x@v0; op x@v0/from=1/bytes=1 => overwritten
        op >x@v0; op x@v0+1/bytes=1 => overwritten
        op >x@v0; op >x@v0/bytes=1/excess=1; op x@v0 => overwritten
        op >x@v0; move v1+1 v0+1; op x@v1 => never-arrives
        op >x@v0; move v1+1 v0+1 1; op x@v1 => never-arrives
        op >x@v0; move v1 v0+1 1; op x@v1 => never-arrives
        op >x@v1; destroy v0+3 3; op x@v1 => overwritten
        op >x@v0; swap v0+1 v2+1; op x@v2 => never-arrives
        op >x@v0; swap v0 v1+1 1; op x@v1 => never-arrives
        op >x@v0; move v1 v0; destroy v0+3 1; destroy v0 3; op x@v1 => holds
        op >X@s0; move v0 s0; copy >y X; op y@v0+2/bytes=2 => overwritten
        op >X@s0; move v0 s0; destroy s0+1 1; copy >y X; op y@v0 => holds
        op >x@v0; move v1 v0 3; op x@v1 => never-arrives
        op >x@v0; move v1+1 v0; op x@v1 => overwritten at `op >x@v0`
        op >x@v0; move v1 v0+1; op x@v1 => overwritten at `op >x@v0`
        op >x@v0; move v1+1 v0; move v3 v1+1; op x@v3 => holds
        op >x@v1; move v0+1 v3+1; op x@v1 => overwritten
        op >x@v1; destroy v0+1; op x@v1 => overwritten
        op >x@v0; destroy v0+1 1; op x@v0 => overwritten
        op >x@v1; swap v0+1 v3+1; op x@v1 => overwritten
        op >x@v1; swap v0+1 v3; op x@v1 => overwritten
        op >x@v0; op >x@v0/bytes=2/excess=2; op x@v0 => overwritten
        op >x@v0; swap v0 v1 1; op x@v1 => never-arrives
        op >x@v1; f >y@v3; repeat 1 v0+1; op x@v1 => overwritten
        op >x@v0+1/bytes=1/excess=1; op >y@v2; move v0+2 v2 1; op x@v0+1/bytes=1 => holds
        op >X@s0; move v0 s0; copy >y X; op y@v0+2/from=2/bytes=2 => holds
        op >X@s0; destroy s0+2 2; move v0 s0; copy >y X; op y@v0 => overwritten at `destroy s0+2 2`
    ",
    );
}

#[test]
fn a_move_reaches_only_the_lanes_that_are_on() {
    expect("
        op >x@v0; narrow >M@s0; restore M@s0; move v1 v0; op x@v1 => holds
        op >x@v0; narrow >M@s0; move v1 v0; restore M@s0; op x@v1 => stale-lanes at `move v1 v0` in the lanes that are inactive here
        op >x@v0; narrow >M@s0; move v1 v0 all; restore M@s0; op x@v1 => holds
        op >x@v0; narrow >M@s0; move v1 v0; flip M@s0; move v1 v0; restore M@s0; op x@v1 => holds
        op >x@v0; narrow >M@s0; move v1 v2; restore M@s0; op x@v1 => never-arrives
        op >x@v0; narrow >M@s0; move v1 v0; op x@v1; flip M@s0; op x@v1 => stale-lanes
        op >x@v0; narrow >M@s0; move v1 v0; restore M@s0; narrow >M@s0; op x@v1 => stale-lanes
        op >x@v0; narrow >M@s0; move v1 v0; narrow >N@s1; restore N@s1; restore M@s0; op x@v1 => stale-lanes
        op >x@v0/all; move v1 v0; scramble >N@s0; drop N@s0; op x@v1 => stale-lanes
        op >x@v0; narrow >M@s0; op >y@v0; flip M@s0; op x@v0 => holds
        op >x@v0; narrow >M@s0; op >y@v0/all; flip M@s0; op x@v0 => parked-lanes at `op >y@v0/all` in the lanes that are inactive here
        op >x@v0; narrow >M@s0; move v0 v1 all; flip M@s0; op x@v0 => parked-lanes at `move v0 v1 all`
        op >x@v0; narrow >M@s0; move v0.lane1 s1; flip M@s0; op x@v0 => overwritten at `move v0.lane1 s1` in lane 1
        op >x@v0; op >y@v0/all; op x@v0 => overwritten at `op >y@v0/all` in the whole wave
        op >x@v0/all; narrow >M@s0; move v1 v0; op x@v1/all => stale-lanes
        op >X@s1; narrow >M@s0; op >Y@s1; flip M@s0; op X@s1 => overwritten
    ");
}

#[test]
fn a_mask_is_known_until_it_is_written() {
    let known = [
        ("", "M@s0"),
        ("copy >N M;", "N@s0"),
        ("copy >N/from=4 M;", "N@s0/from=4"),
        ("op >M@s1/from=4;", "M@s0"),
        ("copy >N/from=4 M; op >N@s3;", "N@s0/from=4"),
        ("copy >N/from=4 M; copy >P/bytes=8 N/bytes=8;", "P@s0/from=4"),
        ("copy >N/from=4 M; copy >P N/from=4;", "P@s0"),
    ];
    let unknown = [
        ("op >M@s0;", "M@s0"),
        ("op >M@s0 M@s0;", "M@s0"),
        ("op >M@s0+2/from=2/bytes=2;", "M@s0"),
        ("op >M@s0/bytes=2;", "M@s0"),
        ("op >N@s0; copy >M N;", "M@s0"),
        ("copy >N/from=4 M; op >N@s0/from=4;", "N@s0/from=4"),
        ("save >P@s2; copy >N/from=4 M; op >Q@s0; copy >N/from=4/bytes=2 Q/bytes=2;", "N@s0/from=4"),
    ];
    let all = known.map(|it| (it, "holds")).into_iter().chain(unknown.map(|it| (it, "stale-lanes")));
    for ((between, mask), expected) in all {
        expect(&format!(
            "op >x@v0/all; move v1 v0; narrow >M@s0; {between} restore {mask}; op x@v1 => {expected}"
        ));
    }
}

#[test]
fn a_branch_shows_something_of_the_lanes() {
    expect("
        op >x@v0; if_idle 1 2; destroy v0 all; op x@v0; go; op x@v0 => holds
        op >x@v0; if_idle 2 1; destroy v0 all; op x@v0; go; op x@v0 => overwritten
        op >x@v0 >M@s0; if_empty M@s0/fixed=0 1 2; destroy v0; keep M@s0; op x@v0; go; op => holds
        op >x@v0 >M@s0; if_empty M@s0/fixed=0 2 1; destroy v0; keep M@s0; op x@v0; go; op => overwritten
        op >x@v0 >M@s0; if_empty M@s0/fixed=0 2 1; destroy v0; go 2; if_empty M@s0/fixed=0 4 3; op x@v0; go; op => overwritten
        op >x@v0; save >M@s0; if_clear M@s0/fixed=0 2 1; destroy v0; go 2; if_clear M@s0/fixed=0 3 4; op x@v0; go; op => holds
        op >X@s1; save >M@s0; if_clear M@s0/fixed=0 1 2; destroy s1; go 2; if_clear M@s0/fixed=0 4 3; op X@s1; go; op => holds
        op >x@v0; go 1; op x@v0; go 2; op >y@v1; go 1 3; op => holds
        op >x@v0; go 1; op x@v0; go 2; op >y@v0; go 1 3; op => overwritten at `op >y@v0`
        op >x@v0; go 2; op >y@v0; go 2; op x@v0 => holds
        op >x@v0 >M@s0; if_empty M@s0/fixed=0 2 1; destroy v0; drop M@s0; op x@v0; go; op => overwritten
        op >x@v0; narrow >M@s1; save >F@s0; if_clear F@s0/fixed=0 2 1; move v1 v0; restore M@s1; op x@v1; go; op => stale-lanes
        op >X@s2; narrow >M@s1; save >F@s0; if_clear F@s0/fixed=0 2 1; flip M@s1; copy >y X; op y@v1; go; op => never-arrives
    ");
}

#[test]
fn a_need_that_grows_in_a_loop_is_followed_again() {
    let before = "op >x@v0 >z@v3; copy >y z >w z; narrow >M@s0; move v1 v0; go 1";
    // The copy makes the needs come round in another order.
    expect(&format!(
        "{before}; op x@v1 y@v3 w@v3; go 2; restore M@s0; copy >x x >y z >w u; go 1 3; op => stale-lanes"
    ));
}

#[test]
fn a_scalar_keeps_to_its_lane() {
    expect("
        op >X@s0; move v0.lane1 s0; move v0.lane0 s1; move s2 v0.lane1; op X@s2 => holds
        op >X@s0; move v0.lane1 s0; move s2 v0.lane0; op X@s2 => never-arrives
        op >X@s0; move v0.lane1 s0; move v0.lane1 s1; move s2 v0.lane1; op X@s2 => overwritten at `move v0.lane1 s1` in lane 1
        op >X@s0; move v0.lane1 s0; op >y@v0; move s2 v0.lane1; op X@s2 => overwritten at `op >y@v0` in lane 1
        op >X@s0; move v0.lane1 s0; op >y@v0/all; move s2 v0.lane1; op X@s2 => overwritten at `op >y@v0/all` in lane 1
        op >X@s0; move v0.lane1 s0; move v1 v0 all; move s2 v1.lane1; op X@s2 => holds
        op >X@s0; move v0.lane1 s0; move v1 v0; move s2 v1.lane1; op X@s2 => stale-lanes
        op >X@s0; move v0 s0 all; move s2 v0.lane1; op X@s2 => holds
        op >X@s0; op >Y@s0; move v0 s0 all; move s2 v0.lane1; op X@s2 => overwritten at `op >Y@s0` in the whole wave
        op >x@v0/all; move s0 v0.lane1; move v1 s0; op x@v1 => undecided at `op >x@v0/all`
    ");
}

#[test]
fn a_repeat_stands_for_a_result_while_its_inputs_are_unchanged() {
    expect(
        "
        f >x; repeat 0 v1; op x@v1 => holds
        f >x; op x@v1 => never-arrives at `f >x`
        f >x@v1 omitted; op x@v1 => never-arrives
        f >x@v7 omitted => holds
        op >a@v0; f >x@v1 a@v2 omitted => holds
        op >a@v0; f >x a; narrow >M@s0; copy >a a; flip M@s0; repeat 1 v1 v0; op x@v1 => holds
        f >x; g >y; repeat 1 v1; op x@v1 => overwritten at `repeat 1 v1`
        f >x; f >y@v1; op x@v1 => holds
        f >y@v1; f >x; op x@v1 => holds
        f >x/bytes=8; repeat 0 v1; op x@v2 => overwritten
        op >a@v0; f >x a; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0; f >x a; repeat 1 v1 v2; op x@v1 => never-arrives at `op >a@v0`
        op >a@v0; f >x a; repeat 1 v1 v2; op => holds
        op >a@v0; f >x/bytes=8 a; repeat 1 v1 v0; op x@v2 => wrong-repeat
        op >a@v0; f >x a; op >a@v0; repeat 1 v1 v0; op x@v1 => wrong-repeat at `repeat 1 v1 v0`
        op >a@v0; f >x a; op >b@v2; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0; f >x a; op >a@v2/from=4; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0/from=4; f >x a/from=4; op >a@v2; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0; f >x a; op >a@v0+2/from=2/bytes=2; repeat 1 v1 v0; op x@v1 => wrong-repeat
        op >a@v0; f >x a; op >a@v0/from=4/fresh; repeat 1 v1 v0; op x@v1 => wrong-repeat
        op >a@v0; f >x a; narrow >M@s0; op >a@v0; flip M@s0; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0; f !x a; repeat 1 v1 v0; op x@v1 => holds
        op >a@v0; f !x a; repeat 1 v0 v0; op x@v0 => early-clobber at `repeat 1 v0 v0`
        op >a@v0 >B@s1; f >x a B; narrow >M@s0; op >a@v0 >B@s1; flip M@s0; repeat 1 v1 v0 s1; op x@v1 => wrong-repeat
        op >a@v0; f >x a; copy >b a; op >a@v2; copy >a b; repeat 1 v1 v0; op x@v1 => undecided at `copy >a b`
        op >a@v0; f >x a; copy >a a; repeat 1 v1 v0; op x@v1 => undecided at `copy >a a`
        op >a@v0; f >x a; f >y@v1 a@v0; op x@v1 => holds
        op >a@v0; f >x a; g >y@v1 a@v0; op x@v1 => overwritten at `g >y@v1 a@v0`
        op >a@v0 >b@v2; f >x a; f >y@v1 b@v2; op x@v1 => overwritten
    ",
    );
}

#[test]
fn lanes_along_a_register_have_their_own_bytes() {
    expect_in(
        Layout::Along,
        "
        op >x@v0/pitch=2; op >y@v0+1/pitch=2/bytes=3; op x@v0/pitch=2 => holds
        op >x@v0; op >x@v1/pitch=2/all; op x@v1 => never-arrives
        op >x@v0; op >x@v1/pitch=3/all; op x@v1/bytes=2 => never-arrives
        op >x@v0; op >x@v1/pitch=2/all/excess=1; op x@v1 => never-arrives
        op >x@v0/pitch=2; op >y@v0/pitch=2; op x@v0/pitch=2 => overwritten at `op >y@v0/pitch=2` in lane
        op >x@v0/pitch=1; narrow >M@s0; op >y@v0/pitch=1; flip M@s0; op x@v0/pitch=1 => holds
        op >x@v0/pitch=1; narrow >M@s0; op >y@v0/pitch=2; flip M@s0; op x@v0/pitch=1 => overwritten
        op >x@v0/pitch=1; narrow >M@s0; op >y@v0/pitch=1/all; flip M@s0; op x@v0/pitch=1 => overwritten
        op >x@v0/pitch=1; narrow >M@s0; move v1 v0; flip M@s0; op x@v1/pitch=1 => holds
        op >x@v0/pitch=1; narrow >M@s0; op >x@v1/pitch=1; op x@v1/pitch=1 => holds
        op >x@v0/pitch=1; narrow >M@s0; op >x@v1/pitch=1; restore M@s0; op x@v1/pitch=1 => never-arrives
    ",
    );
}

#[test]
fn a_loss_names_the_way_from_its_culprit_to_its_reader() {
    let text = "op >x@v0/bytes=8; op >y@v1; go 1; move v2 v0 8; go 2; move v4 v2 8; op x@v4/bytes=8";
    let sketch = Sketch::new(Layout::Across, text);
    let Verdict::Fault(Fault::Lost(lost)) = check(&sketch.problem, &sketch.allocation) else {
        panic!("nothing is lost")
    };
    let steps = [lost.definition, lost.culprit].into_iter().chain(lost.moves).chain([lost.reader]);
    assert_eq!(
        Vec::from_iter(steps.map(|site| sketch.text_of(site))),
        ["op >x@v0/bytes=8", "op >y@v1", "move v2 v0 8", "move v4 v2 8", "op x@v4/bytes=8"]
    );
    assert_eq!(Vec::from_iter(lost.path.iter().map(|block| block.as_u32())), [0, 1, 2]);
    assert_eq!([lost.lost_from, lost.location].map(|it| it.name(&sketch.problem)), ["v1", "v5"]);
    assert_eq!(lost.part.range(), 4..8);
}

#[test]
fn of_two_reads_a_loss_names_the_one_that_fails() {
    let text = "op >x@v0; narrow >M@s0; move v1 v0; op x@v1; flip M@s0; op ~x@v1";
    let sketch = Sketch::new(Layout::Across, text);
    let Verdict::Fault(Fault::Lost(lost)) = check(&sketch.problem, &sketch.allocation) else {
        panic!("nothing is lost")
    };
    assert_eq!(sketch.text_of(lost.reader), "op ~x@v1");
}

#[test]
fn a_condition_on_too_many_masks_is_undecided() {
    let steps = Vec::from_iter((0..2001).map(|n| format!("keep M{n}@s0")));
    let text = format!("{}; op x@v0", steps.join(";"));
    let sketch = Sketch::new(Layout::Across, &text);
    assert_eq!(check(&sketch.problem, &sketch.allocation), Verdict::Undecided(Undecided::TooComplex));
}

/// Nothing says that a mention finds its value, though the executor takes it so.
#[test]
fn a_mask_that_is_only_mentioned_is_not_known() {
    let sketch =
        Sketch::new(Layout::Across, "op >x@v0/all; move v1 v0; narrow >M@s0; restore ?M@s1; op x@v1");
    assert!(matches!(check(&sketch.problem, &sketch.allocation), Verdict::Fault(Fault::Lost(_))));
}
