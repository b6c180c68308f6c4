//! Bytes that nothing reads or nothing defined may be lost. All others may not.

use super::Outcome::{self, Right, Wrong};
use super::{KERNEL, allocated, file, judged, read};
use crate::Undefined;

/// The outcomes of losing the first and the second register of `%0` before `lines` read it. They give `%1`.
fn losing_each_register(lines: &str) -> [Outcome; 2] {
    ["$vgpr0", "$vgpr1"].map(|lost| {
        let lines = format!("{lost} = DS_READ_B32 $vgpr4; {lines}");
        let before = format!("liveins: $vgpr0_vgpr1, $vgpr4; %0:vreg_64 = COPY $vgpr0_vgpr1; {lines}");
        let places = [
            ("%0", "$vgpr0_vgpr1"),
            ("%1:vreg_64", "$vgpr2_vgpr3"),
            ("%1.sub0", "$vgpr2"),
            ("%1.sub1", "$vgpr3"),
            ("%1", "$vgpr2_vgpr3"),
        ];
        allocated(
            KERNEL,
            &before,
            &places.iter().fold(lines, |text, (name, place)| text.replace(name, place)),
        )
    })
}

#[test]
fn a_packed_source_is_needed_where_it_is_selected() {
    let add = |modifiers: u32, used: &str| {
        losing_each_register(&format!(
            "%1:vreg_64 = V_PK_ADD_F32 8, 0, {modifiers}, %0, 0; S_NOP 0, implicit {used}"
        ))
    };
    assert_eq!(add(0, "%1"), [Wrong, Right]);
    assert_eq!(add(12, "%1"), [Right, Wrong]);
    assert_eq!(add(8, "%1"), [Wrong, Wrong]);
    assert_eq!(add(4, "%1"), [Wrong, Wrong]);
    // The other two bits only negate.
    assert_eq!(add(3, "%1"), [Wrong, Right]);
    assert_eq!(add(4, "%1.sub0"), [Right, Wrong]);
}

#[test]
fn a_packed_move_takes_one_element_of_each_source() {
    let check =
        |sources| losing_each_register(&format!("%1:vreg_64 = V_PK_MOV_B32 {sources}; S_NOP 0, implicit %1"));
    assert_eq!(check("8, %0, 8, 0"), [Wrong, Right]);
    assert_eq!(check("8, 0, 12, %0"), [Right, Wrong]);
    assert_eq!(check("8, %0, 12, %0"), [Wrong, Wrong]);
}

#[test]
fn a_packed_16_bit_source_is_needed_where_it_is_selected() {
    let check = |opcode: &str, modifiers: u32| {
        ["$vgpr0_lo16", "$vgpr0_hi16"].map(|lost| {
            let lines =
                format!("{lost} = V_CVT_F16_F32_t16_e64 0, 0; $vgpr2 = {opcode} {modifiers}, %0, 8, 0");
            let before = format!("liveins: $vgpr0; %0:vgpr_32 = COPY $vgpr0; {lines}");
            allocated(KERNEL, &before, &lines.replace("%0", "$vgpr0"))
        })
    };
    assert_eq!(check("V_PK_MUL_F16", 0), [Wrong, Right]);
    assert_eq!(check("V_PK_ADD_U16", 12), [Right, Wrong]);
    assert_eq!(check("V_PK_ADD_U16", 8), [Wrong, Wrong]);
    assert_eq!(check("V_DOT2_F32_F16", 0), [Wrong, Wrong]);
}

#[test]
fn the_upper_half_of_an_addend_is_needed_if_anything_depends_on_it() {
    let check = |carry: &str, clamp: u32, used: &str| {
        losing_each_register(&format!(
            "%1:vreg_64, {carry} = V_MAD_U64_U32_e64 $vgpr4, 3, %0, {clamp}; S_NOP 0, implicit {used}"
        ))
    };
    assert_eq!(check("$sgpr_null", 0, "%1.sub0"), [Wrong, Right]);
    assert_eq!(check("$sgpr_null", 0, "%1.sub1"), [Wrong, Wrong]);
    assert_eq!(check("$sgpr_null", 1, "%1.sub0"), [Wrong, Wrong]);
    assert_eq!(check("$vcc", 0, "%1.sub0"), [Wrong, Wrong]);
}

/// The outcome for a function that the coalescer made of `uncoalesced`. In it `%0` is a pair that both loads
/// define, and the allocator has lost its second register at `LOSS`.
fn coalesced(uncoalesced: &str, lines: &str) -> Outcome {
    let loads = |first: &str, second: &str| format!("{first} = DS_READ_B32 0; {second} = DS_READ_B32 4");
    let loss = |lines: &str| lines.replace("LOSS", "$vgpr1 = DS_READ_B32 8");
    let files = [
        format!(
            "{}; %1:vreg_64 = COPY %0; %1.sub1 = COPY %2; {}",
            loads("undef %0.sub0:vreg_64", "%2:vgpr_32"),
            loss(uncoalesced)
        ),
        format!("{}; {}", loads("undef %0.sub0:vreg_64", "%0.sub1"), loss(lines)),
        format!("{}; {}", loads("$vgpr0", "$vgpr1"), loss(lines).replace("%0", "$vgpr0_vgpr1")),
    ]
    .map(|lines| file(KERNEL, &lines));
    let [early, before, after] = files.each_ref().map(|it| read(it));
    judged(&before, &after, Some(Undefined::of(&before, &early)))
}

#[test]
fn an_element_may_be_lost_only_if_it_was_undefined_before_the_coalescer() {
    let store = |of: &str| format!("DS_WRITE_B64 {of} :: (volatile store (s64))");
    let stores = |first, second| format!("{}; LOSS; {}", store(first), store(second));
    assert_eq!(coalesced(&stores("%1", "%0"), &stores("%0", "%0")), Right);
    assert_eq!(coalesced(&stores("%0", "%1"), &stores("%0", "%0")), Wrong);
    assert_eq!(coalesced(&stores("%1", "%1"), &stores("%0", "%0")), Wrong);
    let lost_first = stores("%0", "%0").replace("LOSS", "$vgpr0 = DS_READ_B32 8");
    let with_poison = stores("%1", "%0").replace("LOSS", "$vgpr0 = DS_READ_B32 8");
    assert_eq!(coalesced(&with_poison, &lost_first), Wrong);
}

#[test]
fn instructions_that_the_scheduler_may_have_swapped_excuse_nothing() {
    let twice = |first: &str, second: &str| {
        format!("$vgpr4 = V_CVT_F32_F64_e32 {first}; LOSS; $vgpr5 = V_CVT_F32_F64_e32 {second}")
    };
    assert_eq!(coalesced(&twice("%1", "%0"), &twice("%0", "%0")), Wrong);
    assert_eq!(coalesced(&twice("%0", "%0"), &twice("%0", "%0")), Right);
}

#[test]
fn an_element_may_be_lost_only_on_the_path_on_which_it_was_undefined() {
    let diamond = |left: &str, right: &str, stored: &str| {
        format!(
            "S_CBRANCH_SCC1 %bb.2, implicit undef $scc; bb.1:; {left}; S_BRANCH %bb.3; bb.2:; {right};
             bb.3:; DS_WRITE_B64 {stored}"
        )
    };
    let (poison, whole) = ("%3:vreg_64 = COPY %0", "%3:vreg_64 = COPY %1");
    let check =
        |left, right| coalesced(&diamond(&format!("LOSS; {left}"), right, "%3"), &diamond("LOSS", "", "%0"));
    assert_eq!(check(poison, whole), Right);
    assert_eq!(check(whole, poison), Wrong);
}

#[test]
fn a_value_is_not_demanded_by_the_reads_of_one_that_replaces_it_under_the_same_exec() {
    let check = |between: &str, later: &str| {
        let (shift, again) = ("%1:vreg_64 = V_LSHLREV_B64_e64 3, %0", "%1 = DS_READ_B64 0");
        losing_each_register(&format!("{shift}; {between}; {again}; {later}; S_NOP 1, implicit %1"))
    };
    let all_on = "$exec = S_MOV_B64 -1";
    assert_eq!(check("S_NOP 0, implicit %1.sub0", ""), [Wrong, Right]);
    assert_eq!(check("S_NOP 0, implicit %1.sub1", ""), [Wrong, Wrong]);
    assert_eq!(
        check("S_NOP 0, implicit %1.sub1; S_NOP 0, implicit %1.sub1; S_NOP 0, implicit %1.sub0", ""),
        [Wrong, Wrong]
    );
    assert_eq!(check("%1.sub0 = DS_READ_B32 0; S_NOP 0, implicit %1", ""), [Wrong, Wrong]);
    assert_eq!(check("%1 = DS_READ_B64 0; S_NOP 0, implicit %1", ""), [Wrong, Right]);
    assert_eq!(check("$exec = S_AND_B64 $exec, undef $vcc", all_on), [Wrong, Wrong]);
    assert_eq!(check("bb.1:", ""), [Wrong, Wrong]);
    assert_eq!(check("KILL %1", ""), [Wrong, Right]);
}

#[test]
fn a_second_result_that_is_used_demands_every_bit() {
    let check = |carry: &str, reader: &str| {
        let lines =
            format!("$vgpr1 = DS_READ_B32 0; %1:vreg_64, {carry} = V_MAD_U64_U32_e64 1, 3, %0, 0; {reader}");
        let before = format!("liveins: $vgpr0_vgpr1; %0:vreg_64 = COPY $vgpr0_vgpr1; {lines}");
        let registers = [("%0", "$vgpr0_vgpr1"), ("%1:vreg_64", "$vgpr2_vgpr3"), ("%2:sreg_64", "$vcc")];
        allocated(
            KERNEL,
            &before,
            &registers.iter().fold(lines, |text, (name, register)| text.replace(name, register)),
        )
    };
    assert_eq!([check("%2:sreg_64", ""), check("dead $vcc", "")], [Right, Right]);
    assert_eq!(check("%2:sreg_64", "S_NOP 0, implicit %2:sreg_64"), Wrong);
}
