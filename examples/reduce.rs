//! Generates a wave reduction for gfx1100 in both wave sizes, runs it on the model, and compares it with
//! the CPU. Each wave adds up one float from each of its lanes, and stores the sum.
//!
//! usage: cargo run --release --example reduce [-- --assembly 32|64]

use anyhow::{Result, bail, ensure};
use wavecheck::generated::DataType::{F32, Pointer, U32};
use wavecheck::generated::{self, Arguments, Builder, Config, Kernel, Special, Value};
use wavecheck::model::lanes::WaveSize;

const WAVES: [WaveSize; 2] = [WaveSize::W32, WaveSize::W64];

/// Emits `body` for the lanes in which `a < b`.
fn where_below(
    k: &mut Builder,
    [a, b]: [&Value; 2],
    body: impl FnOnce(&mut Builder) -> Result<()>,
) -> Result<()> {
    let (lanes, saved) = (k.config().wave.lanes(), k.pool().lane_mask(1).named("saved exec").placeholder()?);
    k.emit("v_cmp_lt_u32", &[&Special::Vcc, a, b])?;
    k.emit(&format!("s_and_saveexec_b{lanes}"), &[&saved, &Special::Vcc])?;
    body(k)?;
    Ok(k.emit(&format!("s_mov_b{lanes}"), &[&Special::Exec, &saved])?)
}

/// Leaves the sum of the wave in every lane. Each step adds what the lane across one bit has.
fn add_across_lanes(k: &mut Builder, sum: &Value) -> Result<()> {
    for bit in [1, 2, 4, 8] {
        k.emit_with("v_add_f32", &[sum, sum, sum], format!("row_xmask:{bit}").as_str())?;
    }
    // All the lanes of a row agree by now, so any lane of the other row will do.
    let other = sum.another().named("other half").allocate()?;
    k.emit("v_permlanex16_b32", &[&other, sum, &0, &0])?;
    k.emit("v_add_f32", &[sum, sum, &other])?;
    if k.config().wave == WaveSize::W64 {
        k.emit("v_permlane64_b32", &[&other, sum])?;
        k.emit("v_add_f32", &[sum, sum, &other])?;
    }
    Ok(())
}

/// It takes the floats, room for the sums, and the number of floats. A workgroup is one wave.
fn generate(wave: WaveSize) -> Result<Kernel> {
    let lanes = wave.lanes() as u32;
    let config = Config { wave, group: [lanes, 1, 1], ..Config::new("reduce", "gfx1100".parse()?) };
    let (mut k, entry) = Builder::new(config)?;
    let (pool, lane, group) = (k.pool(), &entry.item_id[0], &entry.group_id[0]);
    let input = k.argument(&entry.arguments, "input", Pointer)?;
    let output = k.argument(&entry.arguments, "output", Pointer)?;
    let count = k.argument(&entry.arguments, "count", U32)?;

    let sum = pool.vector(F32, 1).named("sum").placeholder()?;
    let index = pool.vector(U32, 1).named("index").placeholder()?;
    k.fill(&sum, 0)?;
    k.emit("v_mad_u32_u24", &[&index, group, &lanes, lane])?;
    where_below(&mut k, [&index, &count], |k| {
        k.emit("v_lshlrev_b32", &[&index, &2, &index])?;
        Ok(k.emit("global_load_b32", &[&sum, &index, &input])?)
    })?;
    add_across_lanes(&mut k, &sum)?;

    k.fill(&count, 1)?;
    where_below(&mut k, [lane, &count], |k| {
        k.emit("v_lshlrev_b32", &[&index, &2, group])?;
        Ok(k.emit("global_store_b32", &[&index, &sum, &output])?)
    })?;
    k.emit("s_endpgm", &[])?;
    Ok(k.finish()?)
}

fn compare_with_cpu(kernel: &Kernel) -> Result<()> {
    // Small integers add up exactly in any order, and the last wave is not full.
    let input = Vec::from_iter((0..1000_u32).map(|at| (at * at % 1009) as f32));
    let lanes = kernel.config().wave.lanes();
    let expected = Vec::from_iter(input.chunks(lanes).map(|wave| wave.iter().sum::<f32>()));
    let mut arguments = Arguments::default();
    arguments.buffer(&input);
    let output = arguments.buffer(&vec![f32::NAN; expected.len()]);
    arguments.value(input.len() as u32);
    generated::check_hazards(kernel)?;
    generated::run(kernel, [expected.len() as u32, 1, 1], &mut arguments)?;
    let sums = arguments.read(&output)?;
    ensure!(sums == expected, "the sums are {sums:?}, and should be {expected:?}");
    println!("wave{lanes}: the sums of {} waves match the CPU", sums.len());
    Ok(())
}

fn main() -> Result<()> {
    let wave = match Vec::from_iter(std::env::args().skip(1)).join(" ").as_str() {
        "" => return WAVES.into_iter().try_for_each(|wave| compare_with_cpu(&generate(wave)?)),
        "--assembly 32" => WaveSize::W32,
        "--assembly 64" => WaveSize::W64,
        _ => bail!("usage: reduce [--assembly 32|64]"),
    };
    print!("{}", generated::assembly(&generate(wave)?));
    Ok(())
}

#[test]
fn it_matches_the_cpu_and_llvm() -> Result<()> {
    WAVES.into_iter().try_for_each(|wave| {
        let kernel = generate(wave)?;
        generated::check_with_llvm(&kernel)?;
        compare_with_cpu(&kernel)
    })
}
