//! What is made of small dumps of ACO.

use wavecheck_check::execute::{Runs, execute};
use wavecheck_interop::aco::{lower, shaders, wrong_operand};

/// A dump of one block, which has these lines with `;` between them.
fn dump(heading: &str, lines: &str) -> String {
    let start = "v1: %1:v[0], v1: %2:v[1], s2: %3:s[0-1] = p_startpgm";
    let lines = format!("{start};{lines};s_endpgm").replace(';', "\n\t");
    format!("{heading}\nBB0\n/* logical preds: / linear preds: / kind: uniform, */\n\t{lines}\n\n")
}

#[test]
fn sources_change_places_only_with_the_opcode() {
    let is_wrong = |after: &str| {
        let log = dump("After Spilling:", "v1: %4 = v_sub_f32 %1, %2") + &dump("After RA:", after);
        wrong_operand(&shaders(&log).unwrap()[0]).is_some()
    };
    assert!(!is_wrong("v1: %4:v[2] = v_sub_f32 %1:v[0], %2:v[1]"));
    assert!(!is_wrong("v1: %4:v[2] = v_subrev_f32 %2:v[1], %1:v[0]"));
    assert!(is_wrong("v1: %4:v[2] = v_sub_f32 %2:v[1], %1:v[0]"));
}

#[test]
fn a_value_is_followed_into_exec_and_out_of_it() {
    let is_right = |[to, from]: [&str; 2]| {
        let log = dump("After RA:", &format!("s2: %4:{to} = s_not_b64 %3:s[0-1];s_nop %4:{from}"));
        let lowered = lower(&shaders(&log).unwrap()[0].after, None).unwrap();
        execute(&lowered.problem, &lowered.allocation, Runs::default()).is_ok()
    };
    assert_eq!(
        [["exec", "exec"], ["exec", "s[8-9]"], ["s[8-9]", "exec"]].map(is_right),
        [true, false, false]
    );
}

#[test]
fn no_instruction_is_dropped_and_no_fixed_register_is_left() {
    let is_wrong = |after: &str| {
        let before = "s1: %4:m0 = s_mov_b32 1;ds_write_b32 %1, %2, %4:m0;ds_write_b32 %1, %2, %4:m0";
        let log = dump("After Spilling:", before) + &dump("After RA:", after);
        wrong_operand(&shaders(&log).unwrap()[0]).is_some()
    };
    let with = |register: &str, stores: usize| {
        format!("s1: %4:{register} = s_mov_b32 1")
            + &format!(";ds_write_b32 %1:v[0], %2:v[1], %4:{register}").repeat(stores)
    };
    assert_eq!(
        [with("m0", 2), with("m0", 1), with("m0", 3), with("s[9]", 2)].map(|it| is_wrong(&it)),
        [false, true, true, true]
    );
}

#[test]
fn the_registers_of_the_trap_handler_are_reserved() {
    let log = dump("After RA:", "s_nop");
    let problem = lower(&shaders(&log).unwrap()[0].after, None).unwrap().problem;
    let scalars = &problem.banks.values().next().unwrap().allocatable;
    assert_eq!([107, 108, 123, 124].map(|it| scalars.contains(it)), [true, false, false, true]);
}

#[test]
fn a_literal_may_be_moved_into_a_register() {
    let is_wrong = |moved: &str| {
        let after = format!("s1: %5:s[4] = {moved};v1: %4:v[2] = v_add_u32 %5:s[4], %1:v[0]");
        let log = dump("After Spilling:", "v1: %4 = v_add_u32 0x1234, %1") + &dump("After RA:", &after);
        wrong_operand(&shaders(&log).unwrap()[0]).is_some()
    };
    assert_eq!(["s_mov_b32 0x1234", "s_not_b32 0x1234"].map(is_wrong), [false, true]);
}
