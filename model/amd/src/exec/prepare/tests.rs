use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::*;
use crate::exec::step::{Access, Pipe, Transfer};
use crate::isa::{Name, Opcode};

/// An instruction of this row with registers wherever they are legal.
fn sample(target: Target, row: Opcode, immediate: u32) -> Decoded {
    let (wave, mut inst) = (target.default_wave_size(), Inst::blank(row));
    for (value, (spec, slot)) in inst.values.iter_mut().zip(row.operands().iter().zip(&row.layout.slots)) {
        let preferred = match row.op.kind {
            Kind::Wait(_) => Operand::NULL,
            Kind::Control(crate::op::Control::BarrierSignal | crate::op::Control::BarrierSignalIsFirst) => {
                Operand::Int(-1)
            }
            _ => Operand::Vgpr(0),
        };
        let preferred = preferred.code().filter(|&code| slot.allows(code, wave));
        *value = match slot.legal(wave).first() {
            _ if matches!(spec.ty, isa::Type::Imm(_)) => immediate,
            Some(legal) => preferred.unwrap_or(legal.range.start),
            None => slot.base,
        };
    }
    Decoded { inst, target, wave, first_agpr: 256, has_ecc: true, is_in_cu_mode: false, next: 0 }
}

fn named(target: &str, mnemonic: &str) -> Decoded {
    let target: Target = target.parse().unwrap();
    sample(target, target.table().opcodes(mnemonic).next().unwrap(), 0)
}

/// Whether some instruction of this row has semantics.
fn runs(target: Target, row: Opcode) -> bool {
    // For the mode register, for two messages, and for a barrier.
    let samples = [1, 3, 131, 0xffff].map(|it| sample(target, row, it));
    samples
        .into_iter()
        .flat_map(|it| [it, Decoded { wave: WaveSize::W64, ..it }])
        .any(|it| it.action().is_some())
}

#[test]
fn at_most_one_opcode_in_a_hundred_lacks_semantics() {
    const NOT_COUNTED: [&str; 7] =
        ["image_", "exp", "s_rfe_", "s_endpgm_saved", "s_sendmsghalt", "s_setkill", "v_illegal"];
    let is_counted = |row: &Opcode| !NOT_COUNTED.iter().any(|it| row.name.to_string().starts_with(it));
    for target in Target::of_each_family() {
        let mut has_semantics = BTreeMap::<Name, bool>::new();
        for row in target.table().rows().filter(|row| row.stands_alone()).filter(is_counted) {
            let known = has_semantics.entry(row.name).or_default();
            *known = *known || runs(target, row);
        }
        let lacking = Vec::from_iter(has_semantics.iter().filter(|it| !it.1).map(|it| it.0.to_string()));
        let all = has_semantics.len();
        println!("{}: {} of {all}", target.table_name(), lacking.len());
        assert!(100 * lacking.len() <= all, "of {all} on {target}, these have none: {lacking:?}");
    }
}

/// With `INSTA_UPDATE=always`, this rewrites the list.
#[test]
fn rows_without_semantics() {
    let (mut text, mut lacking) = (String::new(), BTreeMap::<(Name, bool), Vec<&str>>::new());
    for target in Target::of_each_family() {
        let (mut with, mut without, mut rows) = (BTreeSet::new(), BTreeSet::new(), 0);
        for row in target.table().rows().filter(|row| row.stands_alone()) {
            let runs = runs(target, row);
            if runs { &mut with } else { &mut without }.insert(row.name);
            rows += usize::from(!runs);
        }
        let (table, all) = (target.table_name(), with.union(&without).count());
        let none = without.difference(&with).count();
        writeln!(text, "{table}: {rows} rows, and all those of {none} of its {all} mnemonics").unwrap();
        without.iter().for_each(|&name| lacking.entry((name, with.contains(&name))).or_default().push(table));
    }
    for ((name, is_partly), tables) in lacking {
        let tables = Vec::from_iter(tables.iter().map(|it| it.trim_start_matches("gfx"))).join(" ");
        write!(text, "\n{name}{}: {tables}", if is_partly { " (some forms)" } else { "" }).unwrap();
    }
    insta::assert_snapshot!(text);
}

#[test]
fn an_instruction_takes_a_place_on_the_counters_that_count_it() {
    use Pipe::*;
    for (target, mnemonic, pipes, follows) in [
        ("gfx1201", "global_inv", &[VectorMemory][..], None),
        ("gfx1201", "global_wb", &[], None),
        ("gfx1201", "global_load_b32", &[VectorMemory], None),
        ("gfx1100", "global_load_b32", &[VectorMemory], Some(VectorMemory)),
        ("gfx1100", "global_store_b32", &[], None),
        ("gfx1100", "flat_load_b32", &[VectorMemory, Lds], None),
        ("gfx1100", "flat_store_b32", &[Lds], None),
        ("gfx1100", "ds_bpermute_b32", &[Lds], Some(Lds)),
        ("gfx1100", "s_load_b32", &[ScalarMemory], None),
        ("gfx942", "global_store_dword", &[VectorMemory], Some(VectorMemory)),
        ("gfx942", "buffer_wbl2", &[VectorMemory], Some(VectorMemory)),
        ("gfx942", "buffer_inv", &[], None),
        ("gfx942", "flat_load_dword", &[UnorderedVectorMemory, UnorderedLds], None),
    ] {
        let (_, issue) = named(target, mnemonic).in_queues();
        let found = issue.map_or((Vec::new(), None), |it| (it.pipes.to_vec(), it.follows));
        assert_eq!(found, (pipes.to_vec(), follows), "{mnemonic} on {target}");
    }
}

#[test]
fn error_correction_makes_a_d16_load_clear_the_other_half() {
    for (target, has_ecc, rest) in
        [("gfx942", true, Rest::Zero), ("gfx942", false, Rest::Kept), ("gfx900", true, Rest::Kept)]
    {
        let action = Decoded { has_ecc, ..named(target, "ds_read_u16_d16_hi") }.action();
        let Some(Action::Access(Access { transfer: Transfer::Load(parts), .. })) = action else {
            panic!("no load")
        };
        assert_eq!((parts[0].register.start, parts[0].register.rest), (16, rest), "{target}");
    }
}
