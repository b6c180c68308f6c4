//! Prints the fields of a function other than its body.

use std::fmt::Write;

use wavecheck_amd::machine::{Convention, FRAME_POINTER, Tuple};

use super::lines::Code;
use crate::mir::yaml::Field;

const INFO: &str = "machineFunctionInfo";
const WWM_REGISTERS: &str = "wwmReservedRegs";

pub(super) fn print_field(code: &Code, field: Field, out: &mut String) {
    match field.key {
        "registers" => out.push_str("registers:       []\n"),
        "noVRegs" => out.push_str("noVRegs: true\n"),
        "liveins" => {
            let registers = field.records().filter_map(|record| record.get("reg"));
            print_list(out, "liveins", registers.map(|register| format!("{{ reg: '{register}' }}")));
        }
        "stack" => print_stack(code, Some(field), out),
        INFO => print_info(code, Some(field), out),
        _ => print_lines(out, field.text),
    }
}

/// Adds the fields that spills need and that the function lacks.
pub(super) fn print_missing(code: &Code, out: &mut String) {
    let lacks = |key| code.lowered.function.field(&[key]).is_none();
    if lacks("stack") && !code.stack_slots.is_empty() {
        print_stack(code, None, out);
    }
    if lacks(INFO) && !added_info(code).is_empty() {
        print_info(code, None, out);
    }
}

fn print_stack(code: &Code, field: Option<Field>, out: &mut String) {
    let kept = field.into_iter().flat_map(Field::records).map(|record| format!("{{{}}}", record.0));
    let added =
        code.stack_slots.clone().map(|id| format!("{{ id: {id}, type: spill-slot, size: 4, alignment: 4 }}"));
    print_list(out, "stack", kept.chain(added));
}

fn print_info(code: &Code, field: Option<Field>, out: &mut String) {
    let added = added_info(code);
    let is_replaced = |key| key == WWM_REGISTERS || added.iter().any(|&(added, _)| added == key);
    print_lines(out, &format!("{INFO}:"));
    let kept = field.into_iter().flat_map(Field::nested).filter(|it| !is_replaced(it.key));
    kept.for_each(|it| print_lines(out, it.text));
    added.iter().for_each(|(key, value)| print_lines(out, &format!("  {key}: {value}")));
}

/// What the allocation adds to `machineFunctionInfo`.
fn added_info(code: &Code) -> Vec<(&'static str, String)> {
    let flag = |is_set: bool| is_set.then(|| "true".to_owned());
    // Frame lowering saves the inactive lanes of these for a caller, and takes none of them for itself.
    let reserved: Vec<String> =
        code.hosts.iter().chain(&code.whole_wave).map(|it| format!("'{it}'")).collect();
    // With this flag it may turn a spill slot into an AGPR, whose inactive lanes it would not save.
    let may_use_agprs =
        code.lowered.function.is_entry() || code.exec_copy.is_none() && code.whole_wave.is_empty();
    // llc 22 saves the frame pointer of a chain function that has a call and a stack, and crashes if it has none.
    let (function, pointer) = (&code.lowered.function, Tuple::sgpr(FRAME_POINTER));
    let lacks_pointer = matches!(function.abi.convention, Convention::Chain { .. })
        && function.reserved.frame_pointer.is_none()
        && !code.stack_slots.is_empty()
        && !code.named().has_any(pointer);
    let fields = [
        ("frameOffsetReg", lacks_pointer.then(|| format!("'{pointer}'"))),
        ("hasSpilledVGPRs", flag(!code.stack_slots.is_empty() && may_use_agprs)),
        ("hasSpilledSGPRs", flag(!code.hosts.is_empty())),
        (WWM_REGISTERS, (!reserved.is_empty()).then(|| format!("[ {} ]", reserved.join(", ")))),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

fn print_list(out: &mut String, key: &str, items: impl Iterator<Item = String>) {
    let items = items.fold(String::new(), |mut all, item| {
        write!(all, "\n  - {item}").expect("a string can be written to");
        all
    });
    print_lines(out, &format!("{key}:{}", if items.is_empty() { " []" } else { &items }));
}

fn print_lines(out: &mut String, text: &str) {
    out.push_str(text.trim_ascii_end());
    out.push('\n');
}
