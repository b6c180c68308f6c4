//! What is in llc's files, what is not known, and functions that are only partly allocated.

use super::Outcome::{Right, Undecided, Wrong};
use super::{CALLEE, KERNEL, allocated, file, judged, read};

#[test]
fn virtual_registers_may_go_by_name() {
    let before = "%sum:vgpr_32 = DS_READ_B32 0; %1:vgpr_32 = DS_READ_B32 4; undef %pair.sub0:vreg_64 = COPY %sum; \
        S_NOP 0, implicit %pair.sub0, implicit %1";
    let check = |read: &str| {
        let after = format!(
            "$vgpr0 = DS_READ_B32 0; $vgpr1 = DS_READ_B32 4; S_NOP 0, implicit {read}, implicit $vgpr1"
        );
        allocated(KERNEL, before, &after)
    };
    assert_eq!(["$vgpr0", "$vgpr1"].map(check), [Right, Wrong]);
}

#[test]
fn the_symbol_of_a_call_is_no_register() {
    for symbol in ["%ptr", "%0"] {
        let call = format!("$sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, {symbol}, csr_amdgpu");
        assert_eq!(allocated(KERNEL, &call, &call), Right);
    }
}

#[test]
fn the_name_of_a_stack_object_hides_no_operand() {
    let fields = format!("{KERNEL}stack:\n  - {{ id: 0, name: 'a::B{{(, it''s', size: 4 }}\n");
    let check = |read: &str| {
        let lines = |value, read| {
            format!("{value} = DS_READ_B32 0; SCRATCH_STORE_DWORD %stack.0.a::B{{(, it's, {read}")
        };
        allocated(&fields, &lines("%0:vgpr_32", "%0"), &lines("$vgpr0", read))
    };
    assert_eq!(["$vgpr0", "$vgpr1"].map(check), [Right, Wrong]);
}

#[test]
fn a_call_destroys_every_vgpr_past_the_first_256() {
    let check = |register: &str| {
        let lines = |value| {
            format!(
                "{value} = DS_READ_B32 0; $sgpr30_sgpr31 = SI_CALL undef $sgpr0_sgpr1, 0, csr_amdgpu; S_NOP 0, implicit {value}"
            )
        };
        allocated(KERNEL, &lines("%0:vgpr_32"), &lines(register))
    };
    assert_eq!(["$vgpr248", "$vgpr296", "$vgpr1023"].map(check), [Right, Wrong, Wrong]);
}

#[test]
fn an_argument_in_a_callee_saved_register_must_come_back() {
    let check = |result: &str| {
        let before = "liveins: $sgpr48; %0:sgpr_32 = S_NOT_B32 $sgpr48; SI_RETURN";
        allocated(CALLEE, before, &before.replace("%0:sgpr_32", result))
    };
    assert_eq!(["$sgpr4", "$sgpr48"].map(check), [Right, Wrong]);
}

#[test]
fn what_is_not_known_is_undecided() {
    assert_eq!(allocated(KERNEL, "SI_NEW_PSEUDO 0", "SI_NEW_PSEUDO 0"), Undecided);
    assert_eq!(allocated(KERNEL, "S_NOP 0", "$vgpr0_vgpr1 = COPY $vgpr2; S_NOP 0"), Undecided);
    // Nothing says that its memory stays as it is.
    let load = "S_LOAD_DWORD_IMM undef $sgpr0_sgpr1, 0, 0";
    let before = format!("%0:sgpr_32 = {load}; S_NOP 0; S_NOP 1, implicit %0");
    assert_eq!(
        allocated(KERNEL, &before, &format!("S_NOP 0; $sgpr4 = {load}; S_NOP 1, implicit $sgpr4")),
        Undecided
    );
}

#[test]
fn the_value_for_inactive_lanes_is_needed_in_those() {
    let check = |copy_at: usize| {
        let lines = |saved: &str, value: &str, read: &str, result: &str| {
            vec![
                format!(
                    "{saved} = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec"
                ),
                format!("{value} = DS_READ_B32 0"),
                format!("$exec = EXIT_STRICT_WWM {saved}"),
                format!(
                    "{saved} = ENTER_STRICT_WWM -1, implicit-def $exec, implicit-def $scc, implicit $exec"
                ),
                format!("{result} = V_SET_INACTIVE_B32 0, 0, 0, {read}, {saved}, implicit $exec"),
            ]
        };
        let before = lines("%0:sreg_64", "%1:vgpr_32", "%1", "%2:vgpr_32");
        let mut after = lines("$sgpr0_sgpr1", "$vgpr0", "$vgpr1", "$vgpr2");
        after.insert(copy_at, "$vgpr1 = COPY $vgpr0".to_owned());
        allocated(KERNEL, &before.join(";"), &after.join(";"))
    };
    assert_eq!([2, 3].map(check), [Right, Wrong]);
}

#[test]
fn registers_that_are_still_virtual_are_followed_too() {
    let call = "$sgpr30_sgpr31 = SI_CALL undef $sgpr0_sgpr1, 0, csr_amdgpu";
    let before = format!(
        "%0:sgpr_32 = S_GETREG_B32 1; %1:vgpr_32 = DS_READ_B32 0; {call}; S_NOP 0, implicit %0, implicit %1"
    );
    let check = |after: &str| {
        let files = [&before, after].map(|lines| file(KERNEL, lines));
        let [before, mut after] = files.each_ref().map(|it| read(it));
        assert!(after.assign_stand_ins());
        judged(&before, &after, None)
    };
    let with_sgpr = |name| before.replace("%0:sgpr_32", name).replace("%0", name);
    assert_eq!(check(&before), Right);
    assert_eq!(["$sgpr48", "$sgpr4"].map(|name| check(&with_sgpr(name))), [Right, Wrong]);
    assert_eq!(check(&before.replace("implicit %1", "implicit %2:vgpr_32")), Wrong);
}
