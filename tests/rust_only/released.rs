//! The library paths that the manual and the examples of 0.1.0 show, each used as a program of that time uses it.
//!
//! Only `wavecheck::` is named here. If a change breaks this file, it breaks users: change the facade, not the test.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use wavecheck::amd::isa::{Inst, Modifier, Operand, decode};
use wavecheck::amd::target::Target;
use wavecheck::compare::{Terms, compare_named};
use wavecheck::foreign::Extras;
use wavecheck::foreign::llvm::{Files, Stage};
use wavecheck::fuzz::corrupt_mir::{KINDS, corrupted};
use wavecheck::generated::{self, Arguments, Builder, Config, DataType, Kernel};
use wavecheck::model::lanes::WaveSize;
use wavecheck::model::launch::{Coverage, Given, Kernels, Launch, Run, Signature, Stop, Traced};
use wavecheck::model::memory::Memory;
use wavecheck::report::{OnFault, Report, Source, Status};
use wavecheck::{backend, check, kernel, llvm, xe};

use crate::common;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[test]
fn a_problem_is_allocated_checked_and_executed() -> Result {
    use wavecheck::model::problem::execute::{Runs, execute};
    use wavecheck::model::problem::*;

    let mut problem = Problem::new(WaveSize::W32, Default::default());
    let bank = problem.banks.push(Bank::new("r", Layout::Across, 4, 2));
    let any = Constraint::Class(problem.classes.push(Class::new(4, (0..2).collect())));
    let [a, b, c] = [(); 3].map(|()| Part::new(problem.values.push(Value::new(bank, 4)), 0, 4));
    for value in [a, b, c] {
        problem.push(Kind::Opaque, &[Operand::write(value, any)], &[]);
    }
    problem.push(Kind::Opaque, &[Operand::read(b, any), Operand::read(c, any)], &[]);
    let exit = problem.push(Kind::Branch(Decision::Opaque), &[Operand::read(a, Constraint::Fixed(4))], &[]);
    problem.end_block();
    problem.validate_for_allocation()?;

    let mut allocation: Allocation = backend::alloc::allocate(&problem)?;
    assert_eq!(allocation.locations(&problem, exit), [Some(Location::Register { bank, offset: 4 })]);
    let edits: Vec<String> = allocation.edits.iter().map(|(_, edit)| edit.text(&problem)).collect();
    assert_eq!(edits, ["r.slot0 = r1, 4 bytes, Running", "r1 = r.slot0, 4 bytes, Running"]);
    assert_eq!(check::check(&problem, &allocation), check::Verdict::Holds);
    assert!(execute(&problem, &allocation, Runs::default()).is_ok());
    allocation.edits.pop();
    assert!(matches!(check::check(&problem, &allocation), check::Verdict::Fault(_)));
    Ok(())
}

#[test]
fn a_pair_of_mir_files_is_checked_and_each_fault_is_told() -> Result {
    let before = common::SMALL_MIR;
    let right = common::stdout(
        &common::wavecheck("alloc - -o - --target gfx1100").write_stdin(before).assert().success(),
    );
    let (told, shown_wrong) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let judge = |after: &str| {
        let execute = |_: &str, judged: wavecheck::judge::Judged, _: &str, _: &_| {
            shown_wrong.fetch_add(judged.execute(0).is_err().into(), Relaxed);
        };
        let [before, after] = [before, after].map(|text| Source { name: "", text });
        let files = Files { stage: Stage::Allocation, before, after, cpu: Some("gfx1100"), passes: None };
        let tell = |_: &Report| _ = told.fetch_add(1, Relaxed);
        let checked =
            files.check_and_tell(Extras { confirms: false, inspect: Some(&execute) }, OnFault(Some(&tell)));
        assert_eq!(checked.is_ok(), files.check(Extras::default()).is_ok());
        checked.map_or_else(|report| report.status, |functions| functions[0].status)
    };
    assert_eq!((judge(&right), told.load(Relaxed), shown_wrong.load(Relaxed)), (Status::Holds, 0, 0));
    let wrong = (0..KINDS.len()).flat_map(|kind| (0..4).map(move |seed| (kind, seed)));
    let wrong = wrong.filter_map(|(kind, seed)| corrupted(&right, kind, seed));
    let faults = wrong.filter(|(after, _line)| judge(after) == Status::Fault).count();
    assert!(faults > 0 && shown_wrong.load(Relaxed) > 0);
    assert_eq!(told.load(Relaxed), faults);
    Ok(())
}

/// Each work item stores what `operation` makes of its id and its id.
fn kernel_of(operation: &str) -> Result<Kernel> {
    let (mut k, entry) = Builder::new(Config::new("k", "gfx1100".parse()?))?;
    let (pool, id) = (k.pool(), &entry.item_id[0]);
    let output = k.argument(&entry.arguments, "output", DataType::Pointer)?;
    let offset = pool.vector(DataType::U32, 1).named("offset").placeholder()?;
    let result = pool.vector(DataType::U32, 1).named("result").placeholder()?;
    k.emit("v_lshlrev_b32", &[&offset, &2, id])?;
    k.emit(operation, &[&result, id, id])?;
    k.emit_with("global_store_b32", &[&offset, &result, &output], &[(Modifier::Offset, 0)])?;
    k.emit("s_endpgm", &[])?;
    Ok(k.finish()?)
}

fn build_of(operation: &str) -> Result<Box<dyn Kernels>> {
    Ok(kernel::read_any("k", &generated::code_object(&kernel_of(operation)?)).map_err(|it| it.finish())?)
}

#[test]
fn a_generated_kernel_is_checked_and_run() -> Result {
    let kernel = kernel_of("v_mul_lo_u32")?;
    generated::check_hazards(&kernel)?;
    assert!(generated::assembly(&kernel).contains(".amdhsa_kernel k"));
    let mut arguments = Arguments::default();
    let squares = arguments.buffer(&[0_u32; 64]);
    generated::run(&kernel, [1, 1, 1], &mut arguments)?;
    assert_eq!(arguments.read(&squares)?[9], 81);
    Ok(())
}

#[test]
fn a_code_object_is_read_run_and_traced() -> Result {
    let (object, mut memory, trace) = (build_of("v_mul_lo_u32")?, Memory::default(), Mutex::new(Vec::new()));
    let output = memory.add("the output", vec![0; 256]);
    let launch =
        Launch { step_limit: 100, ..Launch::new([64, 1, 1], [64, 1, 1], vec![Given::address(output)]) };
    let mut executable = object.executable(object.position("k").ok_or("no kernel")?);
    executable.trace(Box::new(|step: Traced| trace.lock().unwrap().push(step.site.instruction)));
    let steps = executable.run(&launch, &mut memory)?;
    assert_eq!(memory.contents(output).ok_or("no buffer")?[4 * 9], 81);
    assert_eq!(trace.lock().unwrap().len() as u64, steps);
    assert_eq!(trace.lock().unwrap().last().map(String::as_str), Some("s_endpgm"));
    Ok(())
}

/// A build that counts its runs.
struct Counted {
    build: Box<dyn Kernels>,
    runs: AtomicU64,
}

struct CountedRun<'a> {
    inner: Box<dyn Run<'a> + 'a>,
    runs: &'a AtomicU64,
}

impl Kernels for Counted {
    fn names(&self) -> Vec<&str> {
        self.build.names()
    }

    fn signature(&self, kernel: usize) -> Signature<'_> {
        self.build.signature(kernel)
    }

    fn executable<'a>(&'a self, kernel: usize) -> Box<dyn Run<'a> + 'a> {
        Box::new(CountedRun { inner: self.build.executable(kernel), runs: &self.runs })
    }
}

impl<'a> Run<'a> for CountedRun<'a> {
    fn run(&mut self, launch: &Launch, memory: &mut Memory) -> std::result::Result<u64, Stop> {
        self.runs.fetch_add(1, Relaxed);
        self.inner.run(launch, memory)
    }

    fn trace(&mut self, tracer: Box<dyn FnMut(Traced) + 'a>) {
        self.inner.trace(tracer);
    }

    fn coverage(&self) -> Coverage {
        self.inner.coverage()
    }

    fn has_indexed_private_data(&self) -> bool {
        self.inner.has_indexed_private_data()
    }
}

#[test]
fn builds_are_compared_through_a_wrapper_of_the_users() -> Result {
    let reference = build_of("v_and_b32")?;
    for (operation, excuse, status) in [
        ("v_or_b32", None, Status::Holds),
        ("v_xor_b32", None, Status::Fault),
        ("v_xor_b32", Some("but that is known"), Status::Undecided),
    ] {
        let other = Counted { build: build_of(operation)?, runs: AtomicU64::new(0) };
        let terms = Terms { names: ["theirs", "ours"], seed: 0, excuse };
        let kernels = compare_named(&*reference, &other, &["k"], terms).map_err(|it| it.finish())?;
        assert_eq!(kernels[0].status, status, "{operation}");
        assert!(other.runs.into_inner() > 0);
        assert!(compare_named(&*reference, &*other.build, &["absent"], terms).is_err());
    }
    Ok(())
}

#[test]
fn builds_of_llvm_ir_need_the_llc_that_their_options_name() {
    let mut options = llvm::Options { on_fault: OnFault::default(), seed: 1, ..Default::default() };
    options.llc.program = Some("/nonexistent/llc".into());
    let ir = b"define amdgpu_kernel void @k() \"target-cpu\"=\"gfx1100\" {\n  ret void\n}\n";
    fn names(objects: &[impl Kernels; 2]) -> usize {
        objects[0].names().len()
    }
    let built =
        llvm::builds("k.ll", ir, &options).map(|builds| builds.objects.map(|objects| names(&objects)));
    assert_eq!(built.unwrap_err().code, "tool");
}

#[test]
fn instructions_are_assembled_built_encoded_decoded_and_searched_for_hazards() -> Result {
    let (target, wave) = (Target::GFX1100, WaveSize::W32);
    let text = "global_load_b32 v0, v1, s[4:5] offset:-8";
    let operands = [Operand::Vgpr(0), Operand::Vgpr(1), Operand::Sgpr(4)];
    let load = Inst::build(target, "global_load_b32", &operands, &[(Modifier::Offset, -8)])?;
    assert_eq!(load.opcode.format.to_string(), "GLOBAL_SADDR");
    let mut code = Vec::new();
    backend::encode::encode(&load, wave, &mut code)?;
    assert_eq!(backend::asm::assemble(target, wave, text).unwrap(), code);
    let decoded = decode(target, wave, &code)?;
    assert_eq!((decoded.size(), decoded.printed(target, wave).to_string()), (8, text.to_owned()));

    code.extend(backend::asm::assemble(target, wave, "v_mov_b32 v2, v0\ns_endpgm").unwrap());
    let findings: check::hazards::Findings = check::hazards::amd::check(target, wave, &code);
    assert_eq!(findings.hazards[0].mend, "s_waitcnt vmcnt(0)");
    Ok(())
}

#[test]
fn intels_regions_and_scoreboard_are_reached() -> Result {
    use wavecheck::backend::xe::region::{PredicateRegion, Region};

    let target: xe::target::Target = "xehp".parse()?;
    let text = "mov (8|M0) r1.0<1>:f r2.0<1;1,0>:f\nmov (8|M0) r3.0<1>:d r1.0<1;1,0>:d";
    let code = backend::xe::asm::assemble(target, text).unwrap();
    assert_eq!(check::hazards::xe::check(target, &code).hazards[0].register, "r1");
    assert_eq!(Vec::from_iter(xe::region::Region::span(4, 2).bytes()), [4, 5]);
    assert!(Region::whole(4, 8).subregion(2..4).is_some_and(|part| part.is_contiguous()));
    assert_eq!(PredicateRegion::new(4, 4).map(|flags| flags.read(0xa5)), Some(0xa));
    Ok(())
}
