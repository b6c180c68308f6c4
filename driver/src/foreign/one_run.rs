//! Proves allocation and frame lowering from one run of llc, where stopping it around each would take four.
//!
//! llc is stopped after frame lowering, and dumps each function on its way there. A dump lacks the header of MIR, so it
//! takes that of the function's last state. The little that frame lowering changes in a header is read off the code.
//! That can only be too strict, and so nothing but a proof counts here: for any other verdict llc is stopped at each place.

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{
    self, Flags, Inst, Operand, OperandKind, Role, SpillTo, StackObjectKind, Traits, Tuple,
};
use wavecheck_check::Undefined;
use wavecheck_interop::mir::{Function, Module, Stage};

use super::llvm::{CheckedIr, Files, IrFile};
use super::{Checked, Extras};
use crate::report::{Source, Status};
use crate::target::Build;

/// None unless each of `stages` holds for every function.
pub(crate) fn prove(file: &IrFile, build: &Build, stages: &[Stage]) -> Option<CheckedIr> {
    let passes = &build.passes;
    if build.llc.read_flags().has_new_pass_manager {
        return None;
    }
    let (allocation, frames) = (passes.span(Stage::Allocation), passes.span(Stage::FrameLowering));
    let places = [
        passes.coalescer_index().unwrap_or(allocation.start),
        allocation.start,
        allocation.end,
        frames.start,
    ];
    let [_, stop] = passes.around(Stage::FrameLowering);
    let (dumps, mir) = build.llc.dumps_until(file.ir, passes, &places, &stop).ok()?;
    let (module, name) = (
        Module::read(&mir).ok()?,
        format!("{}.after-{}.mir", file.stem, passes.of(Stage::FrameLowering)[0].name),
    );
    let indices = module.indices();
    let each = |(number, own_name): (usize, &String)| {
        let last = module.function(*indices.get(&**own_name)?).ok()?;
        let text = |place| Some(dumps.get(number, place)?.as_mir());
        let [unallocated, allocated, unframed] = [text(places[1])?, text(places[2])?, text(places[3])?];
        let first = with_header(&unallocated, &last, None)?;
        let descriptor = first.reserved.scratch_descriptor;
        // The coalescer may give undefined bytes the name of defined ones, which only its input shows.
        let find_undefined = |function: &machine::Function| {
            let text = text(places[0]).filter(|_| places[0] != places[1])?;
            Some(Undefined::of(function, &with_header(&text, &last, descriptor)?.machine))
        };
        let mut first = Some(first);
        let check = |&stage: &Stage| {
            let functions = match stage {
                Stage::Allocation => [first.take()?, with_header(&allocated, &last, descriptor)?],
                Stage::FrameLowering => [with_header(&unframed, &last, descriptor)?, last.clone()],
            };
            let [before, after] = functions.each_ref().map(|it| Source { name: &name, text: it.file });
            let files = Files { stage, before, after, cpu: None, passes: Some(passes) };
            let (checked, _) =
                files.check_function(functions, module.ir(), &find_undefined, Extras::default()).ok()?;
            if checked.status != Status::Holds {
                log::debug!(
                    "the {} of `{own_name}` is not proved from dumps: {:?}",
                    stage.name(),
                    checked.report
                );
            }
            (checked.status == Status::Holds).then(|| Checked { name: own_name.clone(), ..checked })
        };
        Some((indices[&**own_name], stages.iter().map(check).collect::<Option<Vec<_>>>()?))
    };
    let mut proved = dumps.names().par_iter().enumerate().map(each).collect::<Option<Vec<_>>>()?;
    if proved.len() != module.function_count() || proved.is_empty() {
        return None;
    }
    proved.sort_by_key(|it| it.0);
    let functions =
        (0..stages.len()).flat_map(|stage| proved.iter().map(move |it| it.1[stage].clone())).collect();
    Some(CheckedIr { functions, build: build.clone(), texts: vec![(name, mir)] })
}

/// The function of a dump. `descriptor` is where the scratch descriptor is until frames are lowered, if an earlier dump has shown that.
fn with_header<'a>(dump: &'a str, last: &Function<'a>, descriptor: Option<Tuple>) -> Option<Function<'a>> {
    let mut function = Module::read(dump).ok()?.function(0).ok()?;
    function.attributes = last.attributes;
    let own = &mut function.machine;
    // A dump does not show the register classes that assembly asks for.
    if own.body.insts.iter().any(|it| it.role() == Role::InlineAsm) {
        return None;
    }
    (own.abi, own.reserved, own.frame.max_alignment) =
        (last.abi.clone(), last.reserved.clone(), last.frame.max_alignment);
    for object in &mut own.frame.objects {
        let placed = last
            .frame
            .objects
            .binary_search_by_key(&object.number, |it| it.number)
            .ok()
            .map(|at| &last.frame.objects[at]);
        // Only spill slots die.
        (object.kind, object.local_offset) =
            placed.map_or((StackObjectKind::SpillSlot, None), |it| (it.kind, it.local_offset));
    }
    // A dump cuts the list of a mask short.
    let masks = |function: &machine::Function| {
        Vec::from_iter(function.body.operands.iter().filter_map(|it| {
            if let OperandKind::CallMask(mask) = it.kind { Some(mask as usize) } else { None }
        }))
    };
    let (ours, theirs) = (masks(own), masks(last));
    for (&index, &other) in ours.iter().zip(&theirs) {
        own.body.call_masks[index] = last.body.call_masks[other].clone();
    }
    let are_same = ours
        .iter()
        .map(|&it| &own.body.call_masks[it])
        .eq(theirs.iter().map(|&it| &last.body.call_masks[it]));
    own.reserved.scratch_descriptor =
        last.reserved.scratch_descriptor.map(|it| descriptor.or_else(|| first_descriptor(own)).unwrap_or(it));
    own.reserved.exec_copy = exec_copy(own).or(own.reserved.exec_copy);
    own.reserved.whole_wave.extend(whole_wave_registers(&own.body));
    are_same.then_some(function)
}

/// Before allocation, the only four SGPRs that a function reads and is neither given nor writes.
fn first_descriptor(function: &machine::Function) -> Option<Tuple> {
    let operands = || function.body.operands.iter();
    let taken =
        operands().filter(|it| it.has(Flags::DEF)).filter_map(Operand::tuple).chain(function.arguments());
    let taken =
        FxHashSet::from_iter(taken.filter(|it| it.file == File::Scalar).flat_map(|it| it.bytes.registers()));
    let is_free = |it: &Tuple| {
        it.file == File::Scalar
            && it.bytes.len == 4 * DWORD
            && it.bytes.registers().all(|it| !taken.contains(&it))
    };
    operands().filter(|it| it.is_explicit() && !it.has(Flags::UNDEF)).filter_map(Operand::tuple).find(is_free)
}

/// Where the allocator saves exec to turn every lane on.
fn exec_copy(function: &machine::Function) -> Option<Tuple> {
    function.body.insts.iter().find_map(|inst| match (inst.role(), function.body.operands(inst)) {
        (Role::SaveExec { function: Logic::Or, .. }, [copy, all, ..]) if all.immediate() == Some(-1) => {
            copy.tuple()
        }
        _ => None,
    })
}

/// Those that hold spilled SGPRs, or are copied or spilled in all their lanes.
fn whole_wave_registers(body: &machine::Body) -> Vec<Tuple> {
    let is_whole = |it: &&Inst| it.role() == Role::Spill(SpillTo::Lane) || it.is(Traits::ALL_LANES);
    let named = body.insts.iter().filter(is_whole).filter_map(|it| body.operands(it).first()?.tuple());
    let mut registers = Vec::from_iter(named.filter(|it| it.file != File::Scalar));
    registers.dedup();
    registers
}
