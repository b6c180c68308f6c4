//! Register values and the kernel builder, as the author of a generator uses them.

use anyhow::Result;
use half::f16;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::isa::Modifier::Offset;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_driver::generated::DataType::{
    BufferDescriptor, F16, F16x2, F32, F64, I8x4, Pointer, U16x2, U32, U64,
};
use wavecheck_driver::generated::{
    self, Arguments, AsOperand, BuildError, Builder, Config, Entry, Fit, Kernel, Kind, Pool,
};
use wavecheck_driver::generated::{Special, Storage, Value, Waits};

fn config(target: &str) -> Config {
    Config::new("test", target.parse().unwrap())
}

fn start(target: &str) -> (Builder, Entry, Pool) {
    let (k, entry) = Builder::new(config(target)).unwrap();
    let pool = k.pool();
    (k, entry, pool)
}

fn end(mut k: Builder) -> Result<Kernel> {
    k.emit("s_endpgm", &[])?;
    Ok(k.finish()?)
}

#[track_caller]
fn assert_says<T>(result: Result<T, impl ToString>, words: &str) {
    let said = result.err().expect("it is refused").to_string();
    assert!(said.contains(words), "`{words}` is not in: {said}");
}

fn small_pool(fit: Fit) -> Pool {
    Pool::new(Target::GFX1100, WaveSize::W32, Caps { vgprs: Some(8), sgprs: None }, fit)
}

#[test]
fn views_print_as_registers() -> Result<()> {
    let pool = Pool::of("gfx942".parse()?);
    let halves = pool.vector(F16x2, 4).named("halves").allocate()?;
    let views = [
        halves.clone(),
        halves.subset([0, 2])?,
        -halves.element(3)?,
        halves.segment(3)?,
        halves.bitfield(40, 3)?,
    ];
    assert_eq!(
        views.map(|it| it.to_string()),
        ["v[0:3]", "[v0, v2]", "-v3", "v1.bits[16:31]", "v1.bits[8:10]"]
    );
    assert_eq!(halves.segment(3)?.description(), "`halves` (v1.bits[16:31], 1 x F16)");
    assert_eq!(halves.retyped(F64)?.element(1)?.to_string(), "v[2:3]");
    assert_says(halves.subset([0, 1, 2])?.retyped(F64), "no whole number of elements of F64");
    let scalars =
        [pool.scalar(U32, 1), pool.scalar(BufferDescriptor, 1), pool.lane_mask(1), pool.accumulator(F32, 1)];
    assert_eq!(
        format!("{:?}", scalars.map(|it| it.allocate().unwrap()).each_ref().map(Value::to_string)),
        r#"["s0", "s[4:7]", "s[2:3]", "a0"]"#
    );
    assert_eq!(small_pool(Fit::First).lane_mask(1).allocate()?.register_count(), 1);
    Ok(())
}

#[test]
fn a_result_is_of_the_widest_kind() -> Result<()> {
    let (mut k, entry, pool) = start("gfx942");
    let kind = |operands: &[&dyn AsOperand]| pool.result_of(operands, U32)?.placeholder().map(|it| it.kind());
    assert_eq!(kind(&[&1, &entry.group_id[0], &Special::M0])?, Kind::Scalar);
    assert_eq!(kind(&[&entry.item_id[0], &1.5, &entry.group_id[0]])?, Kind::Vector);
    assert_says(kind(&[&1, &k.label("here")]), "Label");
    Ok(())
}

#[test]
fn perfect_fit_keeps_the_long_gap() -> Result<()> {
    for (fit, expected) in [(Fit::First, "v0"), (Fit::Perfect, "v4")] {
        let pool = small_pool(fit);
        let _kept = pool.vector(U32, 8).allocate()?.split([3..4, 5..8])?;
        assert_eq!(pool.vector(U32, 1).allocate()?.to_string(), expected);
    }
    Ok(())
}

#[test]
fn running_out_shows_the_holders_and_the_gaps() -> Result<()> {
    let pool = small_pool(Fit::First);
    let parts = pool.vector(U32, 8).named("tile").allocate()?.split([vec![1, 2], vec![5, 7]])?;
    parts[1].set_name("addresses");
    let wide = pool.vector(F64, 1).named("wide").placeholder()?;
    assert!(!wide.would_fit());
    assert_eq!(
        wide.allocate().unwrap_err().to_string(),
        "out of VGPRs: `wide` needs 2, 2 in a row, where start % 2 == 0
  4 of 8 are free, at most 2 in a row: v0 v[3:4] v6
  `tile` holds 2: v[1:2]
  `addresses` holds 2: v5 v7"
    );
    let (_tile, line) = (pool.shared(F32, 16_000).allocate()?, line!());
    assert_says(pool.shared(F32, 400).allocate(), &format!("values.rs:{line} holds 64000: lds[0:63999]"));
    assert_says(pool.vector(F64, usize::MAX).placeholder(), "cannot have");
    assert_says(pool.shared(F64, usize::MAX).allocate(), "cannot have");
    assert_says(parts[0].clone().split([[0]]), "1 other view is alive");
    Ok(())
}

#[test]
fn a_refused_instruction_says_why_and_leaves_no_trace() -> Result<()> {
    let (mut k, entry, pool) = start("gfx942");
    let (id, [x, y, _]) = (&entry.item_id[0], &entry.group_id);
    let (four, new) = (pool.vector(F16x2, 4).allocate()?, pool.vector(F32, 1).named("new").placeholder()?);
    let (foreign, wide) =
        (small_pool(Fit::First).vector(F32, 1).placeholder()?, pool.scalar(U64, 1).allocate()?);
    let (label, before) = (start("gfx942").0.label("theirs"), pool.usage(Storage::Vector));
    let refused: &[(&str, &[&dyn AsOperand], &str)] = &[
        ("v_frobnicate", &[&new], "gfx942 has no such instruction"),
        ("v_add_f32", &[&new, id], "takes 3 operands, not 2"),
        ("v_add_f32", &[&new, x, y], "the constant bus takes 1"),
        ("v_add_f32", &[&new, &new, id], "operand 1, `new` (placeholder, 1 x F32): this reads it"),
        ("v_fmac_f32", &[&new, id, id], "nothing has written or allocated it"),
        ("v_mov_b32", &[id, &0], "`item id x` (v0, 1 x U32): it is read-only"),
        ("v_mov_b32", &[&new, &four], "takes 1 register"),
        ("v_mov_b32", &[&foreign, &0], "another kernel"),
        ("v_mov_b32", &[&new, &Special::Null], "cannot be"),
        ("v_mov_b32", &[&new, &Special::Ttmp(16)], "cannot be"),
        ("v_mov_b32", &[&new, &(1_u64 << 32)], "does not fit a literal"),
        ("v_mov_b32", &[&new, &four.bitfield(3, 8)?], "this bitfield"),
        ("v_add_f32", &[&-&new, id, id], "cannot be negated"),
        ("v_add_f32", &[&new, &-id, id], "this is an integer"),
        ("v_cvt_f32_f64", &[&new, &four.subset([0, 2])?], "must follow one another"),
        ("v_cvt_f32_f64", &[&new, &four.subset([0, 1])?], "multiple of 2"),
        ("ds_write_b32", &[id, &four.segment(0)?], "this bitfield"),
        ("ds_read_u16_d16", &[&four.segment(0)?, id], "this bitfield"),
        ("s_mov_b64", &[&wide, &-100], "extended to this number"),
        ("s_load_dwordx2", &[&wide, &entry.arguments, &(1 << 24)], "out of range"),
        ("s_waitcnt", &[&"vmcnt(0)\ns_nop 0"], "the end of the text"),
        ("s_branch", &[&4], "anything but a label"),
        ("s_branch", &[&label], "another kernel"),
        ("s_setpc_b64", &[&wide], "only branches to labels"),
    ];
    for (mnemonic, operands, words) in refused {
        assert_says(k.emit(mnemonic, operands), words);
    }
    assert_says(k.emit_with("ds_read_b32", &[&new, id], &[(Offset, 1 << 16)]), "from 0 to 65535");
    assert_says(k.emit_with("ds_read_b32", &[&new, id], "clamp"), &format!("{}:{}", file!(), line!()));
    assert_says(k.copy(&four.subset(0..2)?, &four.subset(1..3)?), "overlap");
    assert!(new.is_placeholder() && foreign.is_placeholder());
    assert_eq!(pool.usage(Storage::Vector), before);
    assert_eq!(end(k)?.to_string(), "  s_endpgm\n");
    Ok(())
}

#[test]
fn impossible_kernels_are_refused() -> Result<()> {
    let with = |change: fn(&mut Config)| {
        let mut config = config("gfx942");
        change(&mut config);
        Builder::new(config)
    };
    assert_says(with(|it| it.name = "a b".to_owned()), "no name for a kernel");
    assert_says(with(|it| it.wave = WaveSize::W32), "no waves of 32 lanes");
    assert_says(with(|it| it.group = [1 << 16, 1 << 16, 1]), "from 1 to 1024");
    assert_says(with(|it| it.caps.sgprs = Some(10)), "`group id x` in s15, but the cap is 10");
    let (k, _) = with(|it| it.group = [1024, 1, 1])?;
    k.pool().vector(F32, 200).allocate()?;
    assert_says(end(k), "has 16 waves, but a compute unit holds only 8");

    assert_eq!(start("gfx942").0.finish().err(), Some(BuildError::NoEnd));
    for (is_placed, words) in [(false, "`out` is never placed"), (true, "past the end")] {
        let (mut k, ..) = start("gfx942");
        let label = k.label("out");
        k.emit("s_cbranch_scc0", &[&label])?;
        k.emit("s_endpgm", &[])?;
        if is_placed {
            k.place(&label)?;
            assert_says(k.place(&label), "placed twice");
        }
        assert_says(k.finish(), words);
    }
    Ok(())
}

#[test]
fn a_value_that_the_next_round_needs_may_not_be_dropped() -> Result<()> {
    let looped = |is_set_inside: bool, is_dropped: bool| {
        let (mut k, _entry, pool) = start("gfx1100");
        let (step, top) = (pool.vector(U32, 1).named("step").placeholder()?, k.label("top"));
        k.fill(&step, 1)?;
        k.place(&top)?;
        is_set_inside.then(|| k.fill(&step, 2)).transpose()?;
        let sum = step.another().placeholder()?;
        k.emit("v_add_nc_u32", &[&sum, &step, &step])?;
        let _kept = Some(step).filter(|_| !is_dropped);
        k.fill(&sum.another().placeholder()?, 3)?;
        k.emit("s_cbranch_scc0", &[&top])
    };
    assert_says(looped(false, true), "`step` is dropped inside the loop `top`");
    Ok(looped(false, false).and(looped(true, true))?)
}

/// Numbers the work items of 2 × 2 × 2 workgroups by their six ids.
#[test]
fn waves_start_alike_on_every_target() -> Result<()> {
    for (target, wave) in
        Target::of_each_family().flat_map(|it| it.wave_sizes().iter().map(move |&wave| (it, wave)))
    {
        let (mut k, entry) = Builder::new(Config { wave, group: [8, 4, 4], ..Config::new("ids", target) })?;
        let (pool, output) = (k.pool(), k.argument(&entry.arguments, "output", Pointer)?);
        let [number, at, seen] = [(); 3].map(|()| pool.vector(U32, 1).placeholder().unwrap());
        k.fill(&number, 0)?;
        for (id, shift) in entry.item_id.iter().chain(&entry.group_id).zip([0, 3, 5, 7, 8, 9]) {
            k.emit("v_lshl_or_b32", &[&number, id, &shift, &number])?;
        }
        // Each work item reads what its mirror image in the workgroup wrote, which is in another wave.
        let (_before, exchange) =
            (pool.shared(F16, 3).allocate()?, pool.shared(U32, 128).aligned(16).allocate()?);
        let offset = [(Offset, exchange.offset() as i32)];
        k.emit("v_and_b32", &[&at, &127, &number])?;
        k.emit("v_lshlrev_b32", &[&at, &2, &at])?;
        k.emit_with("ds_store_b32", &[&at, &number], &offset)?;
        k.barrier()?;
        k.emit("v_xor_b32", &[&at, &508, &at])?;
        k.emit("v_add_nc_u32", &[&at, &exchange, &at])?;
        k.emit("ds_load_b32", &[&seen, &at])?;
        k.emit("v_lshlrev_b32", &[&at, &2, &number])?;
        k.emit("global_store_b32", &[&at, &seen, &output])?;

        let (kernel, mut arguments) = (end(k)?, Arguments::default());
        let output = arguments.buffer(&[u32::MAX; 1024]);
        generated::check_hazards(&kernel)?;
        generated::check_with_llvm(&kernel)?;
        generated::run(&kernel, [2, 2, 2], &mut arguments)?;
        assert_eq!(arguments.read(&output)?, Vec::from_iter((0..1024).map(|it| it ^ 127)), "{target}");
    }
    Ok(())
}

#[test]
fn lds_is_waited_for_at_a_bare_barrier_and_after_a_load_into_it() -> Result<()> {
    let (mut k, entry, pool) = start("gfx942");
    let (input, at) = (k.argument(&entry.arguments, "input", Pointer)?, &entry.item_id[0]);
    let seen = pool.vector(U32, 1).placeholder()?;
    k.emit("ds_store_b32", &[at, at])?;
    k.emit("s_barrier", &[])?;
    k.emit("global_load_lds_b32", &[at, &input])?;
    k.emit("ds_load_b32", &[&seen, at])?;
    let text = generated::assembly(&end(k)?);
    let before = |name: &str| text.lines().take_while(|it| !it.contains(name)).last().unwrap().trim();
    assert_eq!([before("s_barrier"), before("ds_read")], ["s_waitcnt lgkmcnt(0)", "s_waitcnt vmcnt(0)"]);
    Ok(())
}

#[test]
fn segments_and_signs_reach_the_right_bits() -> Result<()> {
    for target in ["gfx900", "gfx942", "gfx1030", "gfx1100"] {
        let (mut k, entry, pool) = start(target);
        let output = k.argument(&entry.arguments, "output", Pointer)?;
        let (halves, zero) = (pool.vector(F16x2, 1).placeholder()?, pool.vector(U32, 1).placeholder()?);
        let (bytes, results) = (pool.scalar(I8x4, 1).placeholder()?, pool.vector(F32, 5).allocate()?);
        let pair = |low: f32, high: f32| {
            u32::from(f16::from_f32(low).to_bits()) | u32::from(f16::from_f32(high).to_bits()) << 16
        };
        k.fill(&halves, pair(1.5, 3.0))?;
        k.fill(&bytes, 0x11fe_2233)?;
        k.fill(&zero, 0)?;
        k.emit("v_cvt_f32_f16", &[&results.element(0)?, &-halves.segment(1)?])?;
        k.emit("v_pk_add_f16", &[&results.element(1)?, &-&halves, &-&halves])?;
        k.copy(&results.element(2)?, &bytes.segment(2)?)?;
        let scalar = pool.scalar(U32, 1).placeholder()?;
        k.copy(&scalar, &bytes.bitfield(12, 9)?)?;
        k.copy(&results.element(3)?, &scalar)?;
        k.copy(&results.element(4)?, &halves)?;
        k.emit(
            "v_mul_f16",
            &[&results.element(4)?.retyped(F16x2)?.segment(1)?, &halves.segment(0)?, &halves.segment(1)?],
        )?;
        for index in 0..5 {
            k.emit_with(
                "global_store_b32",
                &[&zero, &results.element(index)?, &output],
                &[(Offset, 4 * index as i32)],
            )?;
        }
        k.emit_with("global_store_b16", &[&zero, &halves.retyped(U16x2)?.segment(1)?, &output], "offset:20")?;

        let (kernel, mut arguments) = (end(k)?, Arguments::default());
        let output = arguments.buffer(&[0_u32; 6]);
        generated::check_with_llvm(&kernel)?;
        generated::run(&kernel, [1, 1, 1], &mut arguments)?;
        let expected =
            [(-3_f32).to_bits(), pair(-3.0, -6.0), -2_i32 as u32, 0x1e2, pair(1.5, 4.5), pair(3.0, 0.0)];
        assert_eq!(arguments.read(&output)?, expected, "{target}:\n{kernel}");
    }
    Ok(())
}

#[test]
fn a_missing_wait_is_found_with_the_lines_that_emitted_it() -> Result<()> {
    for (waits, by_hand) in [(Waits::Inserted, false), (Waits::ByHand, true), (Waits::ByHand, false)] {
        let (mut k, entry) = Builder::new(Config { waits, ..config("gfx942") })?;
        let (output, first) = (k.argument(&entry.arguments, "output", Pointer)?, line!());
        by_hand.then(|| k.emit("s_waitcnt", &[&"lgkmcnt(0)"])).transpose()?;
        let ((), second) =
            (k.emit("global_store_byte", &[&entry.item_id[0], &entry.item_id[0], &output])?, line!());
        let (kernel, mut arguments) = (end(k)?, Arguments::default());
        let [first, second] = [first, second].map(|line| format!("emitted at {}:{line}:", file!()));
        arguments.buffer(&[0_u8; 63]);
        if waits == Waits::ByHand && !by_hand {
            [first, second].iter().for_each(|place| assert_says(generated::check_hazards(&kernel), place));
        } else {
            generated::check_hazards(&kernel)?;
            assert_says(generated::run(&kernel, [1, 1, 1], &mut arguments), "byte 63 of argument 0");
            assert_says(generated::run(&kernel, [1, 1, 1], &mut arguments), &second);
            assert_says(generated::run(&kernel, [u32::MAX, 1, 1], &mut arguments), "more work items");
        }
    }
    Ok(())
}
