//! The builder's side of `scripts/bench-builder`: builds an unrolled matrix multiply of 10,000 instructions
//! and its waits, again and again, and prints the seconds that each round took.
//!
//! usage: bench_builder TARGET ROUNDS FOLDER

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, bail};
use wavecheck::amd::isa::Modifier::Offset;
use wavecheck::amd::target::{Feature, Target};
use wavecheck::generated::DataType::{F16x2, F32, Pointer, U32};
use wavecheck::generated::{self, Builder, Config, Kernel};

/// Each has 25 instructions of the generator's own.
const STAGES: i32 = 400;

fn generate(target: Target) -> Result<Kernel> {
    let (mut k, entry) = Builder::new(Config::new("unrolled", target))?;
    let (pool, at) = (k.pool(), &entry.item_id[0]);
    let matrix = k.argument(&entry.arguments, "matrix", Pointer)?;
    let stride = k.argument(&entry.arguments, "stride", U32)?;
    let (multiply, sums, factor_size) = match target.has(Feature::Agprs) {
        true => ("v_mfma_f32_16x16x16_f16", pool.accumulator(F32, 4), 2),
        false => ("v_wmma_f32_16x16x16_f16", pool.vector(F32, 8), 8),
    };
    let sums: Vec<_> = (0..4).map(|_| sums.clone().contiguous().placeholder()).collect::<Result<_, _>>()?;
    let (source, scale) = (pool.vector(U32, 1).placeholder()?, pool.vector(F32, 1).placeholder()?);
    sums.iter().chain([&source, &scale]).try_for_each(|it| k.fill(it, 0))?;
    for stage in 0..STAGES {
        let fetched = pool.vector(F32, 4).contiguous().placeholder()?;
        k.emit_with("global_load_b128", &[&fetched, &source, &matrix], &[(Offset, stage % 64 * 16)])?;
        k.emit("v_add_nc_u32", &[&source, &stride, &source])?;
        let mut factors = Vec::new();
        for index in 0..4 {
            let factor = pool.vector(F16x2, factor_size).contiguous().placeholder()?;
            k.emit_with("ds_load_b64", &[&factor.elements(0..2)?, at], &[(Offset, 512 * index)])?;
            factors.push(factor);
        }
        for (index, sum) in sums.iter().enumerate() {
            k.emit(multiply, &[sum, &factors[index / 2], &factors[2 + index % 2], sum])?;
        }
        for index in 0..4 {
            let (element, scaled) = (fetched.element(index)?, pool.vector(F32, 1).placeholder()?);
            k.emit("v_mul_f32", &[&scaled, &1.5, &element])?;
            k.emit("v_fma_f32", &[&element, &scaled, &scale, &-&element])?;
            k.emit("v_max_f32", &[&scale, &scale, &element])?;
        }
        k.emit_with("ds_store_b128", &[at, &fetched], &[(Offset, 2048)])?;
        k.emit("s_add_u32", &[&stride, &stride, &(stage * 64)])?;
        k.emit("s_and_b32", &[&stride, &stride, &0xffff])?;
    }
    k.emit("s_endpgm", &[])?;
    Ok(k.finish()?)
}

fn main() -> Result<()> {
    let [target, rounds, folder] = &Vec::from_iter(std::env::args().skip(1))[..] else {
        bail!("usage: bench_builder TARGET ROUNDS FOLDER");
    };
    let target = target.parse()?;
    for _ in 0..rounds.parse::<u32>()? {
        let started = Instant::now();
        std::hint::black_box(generated::code_object(&generate(target)?));
        println!("{}", started.elapsed().as_secs_f64());
    }
    let kernel = generate(target)?;
    generated::check_hazards(&kernel)?;
    std::fs::write(Path::new(folder).join("kernel.s"), generated::assembly(&kernel))?;
    Ok(std::fs::write(Path::new(folder).join("ours"), kernel.code())?)
}
