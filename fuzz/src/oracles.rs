//! What must hold for any input. Each panics if it does not, and is the whole body of a fuzz target.

mod engines;
mod waits;

use arbitrary::{Arbitrary, Unstructured};
use wavecheck_amd::banks::Caps;
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::isa::{self, Rule};
use wavecheck_amd::object::{CodeObject, Kernel};
use wavecheck_amd::target::Target;
use wavecheck_check::aco::masks::{self, Selectors};
use wavecheck_check::hazards;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::seeded::Palette;
use wavecheck_driver::backend::{Backend, Case, Judgement, Oracle, judge_allocation};
use wavecheck_impl::alloc::parallel_copy::{Sequential, sequentialize};
use wavecheck_impl::alloc::{allocate, allocate_with};
use wavecheck_impl::asm::assemble;
use wavecheck_impl::encode::encode;
use wavecheck_impl::engine::seeded::Seeded;
use wavecheck_impl::engine::{Kernels, Memory, Parameter};
use wavecheck_impl::target::Options;
use wavecheck_impl::xe as intel;
use wavecheck_interop::container::{self, Contents};
use wavecheck_interop::problem::{self, Names};
use wavecheck_interop::wave;
use wavecheck_interop::{aco, code_object, mir, zebin};
use wavecheck_launch::{Given, Launch};
use wavecheck_xe as xe;

pub use self::engines::engines;
pub use self::waits::waits;
use crate::generate::{Instruction, RawProblem, any_case};
pub use crate::problem_text::parse_problem;

fn drawn<'a, T: Arbitrary<'a>>(bytes: &'a [u8]) -> T {
    T::arbitrary(&mut Unstructured::new(bytes)).expect("the generators take any bytes")
}

/// A program's code stores what the interpreter does.
pub fn pipeline(bytes: &[u8]) {
    let case = any_case(&mut Unstructured::new(bytes));
    assert_eq!(wave::validate(&case.program), Ok(()), "the generator made\n{}", wave::print(&case.program));
    let outcome = Backend::Own.judge_one(&case).expect("it needs no tool");
    assert_eq!(
        outcome,
        Judgement::Holds,
        "with {:?} and seed {}:\n{}",
        case.options,
        case.seed,
        wave::print(&case.program)
    );
}

/// A problem on any register file is allocated, and passes the checker and the problem executor.
pub fn allocator(bytes: &[u8]) {
    let RawProblem { problem, fast_paths } = drawn(bytes);
    assert_eq!(problem.validate_for_allocation(), Ok(()));
    let text = |allocation: Option<&_>| problem::print(&problem, allocation, &Names::default());
    let allocation =
        allocate_with(&problem, fast_paths).unwrap_or_else(|error| panic!("{error:?}\n{}", text(None)));
    if let Err(outcome) = judge_allocation(&problem, &allocation, Some(0)) {
        panic!(
            "{outcome:?}\n{:?}\n{}",
            wavecheck_check::check(&problem, &allocation),
            text(Some(&allocation))
        );
    }
}

/// Any sequence of calls on register values gives what a set of bytes does.
pub fn values(bytes: &[u8]) {
    crate::values::agree_with_model(&mut Unstructured::new(bytes)).expect("it takes any bytes");
}

/// Register `n` is to get what register `bytes[n]` has.
pub fn parallel_copy(bytes: &[u8]) {
    let wanted: Vec<u16> =
        bytes.iter().take(256).map(|&from| u16::from(from) % bytes.len().min(256) as u16).collect();
    let moves: Vec<(u16, u16)> = (0..).zip(wanted.iter().copied()).filter(|(to, from)| to != from).collect();
    for can_swap in [false, true] {
        let (mut held, mut saved): (Vec<u16>, _) = ((0..wanted.len() as u16).collect(), None);
        sequentialize(&moves, can_swap, |step| match step {
            Sequential::Move { to, from } => held[usize::from(to)] = held[usize::from(from)],
            Sequential::Swap([a, b]) => held.swap(a.into(), b.into()),
            Sequential::Save(from) => assert_eq!(saved.replace(held[usize::from(from)]), None),
            Sequential::Restore(to) => held[usize::from(to)] = saved.take().expect("something is saved"),
        });
        assert_eq!(held, wanted);
    }
}

pub fn encode_then_decode(bytes: &[u8]) {
    let (Instruction { target, wave, inst }, mut code) = (drawn(bytes), Vec::new());
    encode(&inst, wave, &mut code).expect("the operands are legal");
    let is_no_image = matches!(inst.check_rules(target, wave), Err(Rule::ImageModifiers | Rule::PastTheEnd));
    assert_eq!(isa::decode(target, wave, &code).ok(), Some(inst).filter(|_| !is_no_image));
}

/// Whatever decodes can be printed, encoded again and run, and nothing panics.
pub fn decode(bytes: &[u8]) {
    let Some((&choice, code)) = bytes.split_first() else { return };
    decode_amd(choice, code);
    decode_intel(intel_target(choice.into()), code);
}

fn intel_target(choice: usize) -> xe::target::Target {
    xe::target::Target::ALL[choice % xe::target::Target::ALL.len()]
}

fn decode_intel(target: xe::target::Target, code: &[u8]) {
    if let Ok(mut inst) = xe::isa::decode(target, code) {
        // Some compacted words have bits that mean nothing, and iga64 cannot compact their text again either.
        inst.options.set(xe::isa::Options::COMPACTED, false);
        let (text, mut again) = (inst.printed(target).to_string(), Vec::new());
        intel::encode::encode(target, &inst, &mut again).unwrap_or_else(|error| panic!("{text}: {error}"));
        assert_eq!(xe::isa::decode(target, &again), Ok(inst), "{text}");
    }
    hazards::xe::check(target, code);
    let kernels = vec![xe::object::Kernel::new("k", code.to_vec(), WaveSize::W16, 128)];
    run_briefly(&xe::object::Module { target, kernels, segments: Vec::new() });
}

fn decode_amd(choice: u8, code: &[u8]) {
    let target = Target::all().cycle().nth((choice / 2).into()).unwrap_or_default();
    let wave = target.wave_sizes()[usize::from(choice) % target.wave_sizes().len()];
    if let Ok(inst) = isa::decode(target, wave, code) {
        let mut again = Vec::new();
        encode(&inst, wave, &mut again)
            .unwrap_or_else(|error| panic!("{}: {error}", inst.printed(target, wave)));
        assert_eq!(isa::decode(target, wave, &again), Ok(inst));
        assert!(inst.printed(target, wave).to_string().starts_with(&inst.opcode.name.to_string()));
    }
    hazards::amd::check(target, wave, code);
    let kernel = Kernel::bare(Descriptor::new(target, wave, [target.sgprs(), target.vgprs(), 16], 256, 256));
    run_briefly(&CodeObject::of_code(target, code.to_vec(), kernel));
}

fn run_briefly(object: &dyn Kernels) {
    for kernel in 0..object.names().len().min(4) {
        let mut memory = Memory::seeded(Seeded::new(0, Palette::Tiny));
        let given = |parameter: &Parameter| match *parameter {
            Parameter::Buffer => Given::address(memory.add_unbounded("an argument")),
            Parameter::Shared => Given::Shared(256),
            Parameter::Value { bytes, .. } => Given::Bytes(vec![1; bytes as usize]),
        };
        let arguments = object.signature(kernel).parameters.iter().map(given).collect();
        // Any stop will do.
        let _ = object
            .executable(kernel)
            .run(&Launch { step_limit: 200, ..Launch::new([3, 1, 1], [3, 1, 1], arguments) }, &mut memory);
    }
}

/// Text that reads as a program is printed as one, and is compiled rightly.
pub fn parse_wave(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    match wave::parse(&text) {
        Err(error) => assert!(text.get(error.span.range()).is_some()),
        Ok(program) => {
            let printed = wave::print(&program);
            assert_eq!(wave::parse(&printed).map(|it| wave::print(&it)), Ok(printed));
            let outcome = Backend::Own.judge_one(&Case {
                program,
                options: Options::new(Target::default().into()),
                seed: 0,
            });
            assert_eq!(outcome.expect("it needs no tool").kind(), None);
        }
    }
}

/// Text that reads as MIR gives a valid problem, whose allocation can be checked and written.
pub fn parse_mir(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let Ok(module) = mir::Module::read(&text) else { return };
    let functions = (0..module.function_count()).filter_map(|index| module.function(index).ok());
    for lowered in functions.filter_map(|function| {
        mir::lower(function, Target::default(), Caps { vgprs: Some(8), sgprs: None }).ok()
    }) {
        assert_eq!(lowered.problem.validate(), Ok(()));
        // Control flow that LLVM would never make can mislead the allocator, so the checker may refuse.
        if let Ok(allocation) = allocate(&lowered.problem)
            && judge_allocation(&lowered.problem, &allocation, None).is_ok()
            && let Ok(document) = lowered.write(&allocation)
        {
            let written = module.with_functions([document.as_str()]);
            // Any verdict will do, since the text may not be what llc prints.
            let Ok(after) = mir::Module::read(&written).and_then(|it| it.function(0)) else { continue };
            let lowering = wavecheck_check::frames::FrameLowering::new(&after, &after, "gfx1100");
            lowering.iter().for_each(|it| drop(wavecheck_check::hints::frames::search(it)));
            let pair = wavecheck_check::kernel::Pair::new(&lowered.function, &after, "gfx1100");
            pair.iter().for_each(|it| {
                drop(wavecheck_check::hints::attempt(it, wavecheck_check::hints::Strategy::ByUse))
            });
        }
    }
}

pub fn parse_code_object(bytes: &[u8]) {
    code_object::read(bytes).iter().for_each(|it| run_briefly(it));
    zebin::read(bytes).iter().for_each(|it| run_briefly(it));
    let Ok(()) = container::for_each_entry(bytes, |entry| {
        if let Contents::CodeObject(object) = entry.contents {
            let resolved = code_object::with_jumps_resolved(object).unwrap_or_default();
            let functions = code_object::labelled_code(&resolved).into_iter().flatten();
            functions.for_each(|function| assert!(function.bytes.len() <= object.len()));
        }
        Ok::<_, std::convert::Infallible>(())
    });
}

/// Any text assembles, or gives errors that point into it. Its length picks a target of each vendor.
pub fn parse_assembly(bytes: &[u8]) {
    let (text, targets) = (String::from_utf8_lossy(bytes), Vec::from_iter(Target::of_each_family()));
    let target = targets[bytes.len() % targets.len()];
    let errors = assemble(target, target.default_wave_size(), &text).err().unwrap_or_default();
    let others = intel::asm::assemble(intel_target(bytes.len()), &text).err().unwrap_or_default();
    assert!(errors.iter().chain(&others).all(|error| text.get(error.span.range()).is_some()));
}

/// Text that reads as ACO's dumps gives problems that can be checked.
pub fn parse_aco(bytes: &[u8]) {
    for shader in aco::shaders(&String::from_utf8_lossy(bytes)).iter().flatten() {
        aco::wrong_operand(shader);
        let program = shader.after.program();
        let _ = masks::check(&program, &Selectors::new(&program, None), false);
        if let Ok(lowered) = aco::lower(&shader.after, None) {
            // The executor looks at no constraint, so it may only be asked about what has passed.
            assert!(
                !matches!(judge_allocation(&lowered.problem, &lowered.allocation, Some(0)), Err(Judgement::Fault(fault)) if fault.kind.oracle != Oracle::Checker)
            );
        }
    }
}
