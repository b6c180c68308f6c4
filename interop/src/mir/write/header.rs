//! Prints the fields of a function other than its body.

use std::fmt::Write;

use super::lines::Code;
use crate::mir::yaml::Field;

const INFO: &str = "machineFunctionInfo";

pub(super) fn print_field(code: &Code, field: Field, out: &mut String) {
    match field.key {
        "registers" => out.push_str("registers:       []\n"),
        "noVRegs" => print_flag(out, "", field.key),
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
    if lacks(INFO) && !(code.stack_slots.is_empty() && code.hosts.is_empty()) {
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
    let flags =
        [("hasSpilledVGPRs", !code.stack_slots.is_empty()), ("hasSpilledSGPRs", !code.hosts.is_empty())];
    let set = || flags.iter().filter(|(_, is_set)| *is_set).map(|(key, _)| *key);
    print_lines(out, &format!("{INFO}:"));
    let kept = field.into_iter().flat_map(Field::nested);
    for kept in kept.filter(|kept| set().all(|key| key != kept.key) && kept.key != "wwmReservedRegs") {
        print_lines(out, kept.text);
    }
    set().for_each(|key| print_flag(out, "  ", key));
    if !code.hosts.is_empty() {
        // Frame lowering saves all lanes of these for a caller, and nothing else may use them.
        let hosts: Vec<String> = code.hosts.iter().map(|host| format!("'{host}'")).collect();
        print_lines(out, &format!("  wwmReservedRegs: [ {} ]", hosts.join(", ")));
    }
}

fn print_flag(out: &mut String, indentation: &str, key: &str) {
    print_lines(out, &format!("{indentation}{key}: true"));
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
