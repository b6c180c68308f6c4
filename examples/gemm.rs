//! Generates a tiled matrix multiply for gfx942, runs it on the model, and compares it with the CPU.
//!
//! `C = A × Bᵀ`, where the rows of A and B are halves and those of C are floats. A workgroup of four waves
//! makes 64 × 64 elements of C. It stages 32 columns of A and B at a time in shared memory, from where
//! each wave feeds its quarter to the matrix unit.
//!
//! usage: cargo run --release --example gemm [-- --assembly]

use anyhow::{Result, ensure};
use half::f16;
use wavecheck::amd::isa::Modifier::Offset;
use wavecheck::generated::DataType::{F16, F16x2, F32, Pointer, U32};
use wavecheck::generated::{self, Arguments, AsOperand, Builder, Config, Entry, Kernel, SharedValue, Value};

/// The side of a workgroup's tile of C, and of a wave's.
const TILE: u32 = 64;
const WAVE_TILE: u32 = 32;
/// The bytes of each row that are staged at once, and those that one MFMA takes.
const STAGE_BYTES: u32 = 64;
const MFMA_BYTES: u32 = 16;
/// The bytes that each work item moves. A staged row is padded by as many, against bank conflicts.
const ITEM_BYTES: u32 = 16;
const PITCH: u32 = STAGE_BYTES + ITEM_BYTES;

/// Emits an instruction into a new value, which is an SGPR unless an operand differs between lanes.
#[track_caller]
fn compute(k: &mut Builder, mnemonic: &str, sources: &[&dyn AsOperand]) -> Result<Value> {
    let result = k.pool().result_of(sources, U32)?.placeholder()?;
    k.emit(mnemonic, &[&[&result as &dyn AsOperand], sources].concat())?;
    Ok(result)
}

/// Where a work item stands in the layouts of `v_mfma_f32_32x32x8_f16`.
struct Seat {
    /// The first row and the first column of its wave's tile, in the workgroup's.
    corner: [Value; 2],
    /// Its row of A and of B, and its column of C.
    line: Value,
    /// Whether it is in the wave's upper half, which has the later columns of A and B and rows of C.
    half: Value,
}

impl Seat {
    fn new(k: &mut Builder, item: &Value) -> Result<Seat> {
        let mut corner = |bit: u32| {
            let wave = compute(k, "v_bfe_u32", &[item, &bit, &1])?;
            compute(k, "v_mul_u32_u24", &[&WAVE_TILE, &wave])
        };
        Ok(Seat {
            corner: [corner(7)?, corner(6)?],
            line: compute(k, "v_and_b32", &[&(WAVE_TILE - 1), item])?,
            half: compute(k, "v_bfe_u32", &[item, &5, &1])?,
        })
    }
}

/// A or B, on its way from global memory through shared memory to the matrix unit.
struct Factor {
    matrix: Value,
    tile: SharedValue,
    /// Where the work item reads the matrix, writes the tile, and reads the tile.
    source: Value,
    staged_at: Value,
    fragment_at: Value,
}

impl Factor {
    fn new(
        k: &mut Builder,
        entry: &Entry,
        seat: &Seat,
        axis: usize,
        matrix: Value,
        row_bytes: &Value,
    ) -> Result<Factor> {
        let (item, pitch) = (&entry.item_id[0], compute(k, "s_mov_b32", &[&PITCH])?);
        let tile =
            k.pool().shared(F16, (TILE * PITCH / 2) as usize).aligned(ITEM_BYTES).named("tile").allocate()?;
        let row = compute(k, "v_lshrrev_b32", &[&2, item])?;
        let column = compute(k, "v_and_b32", &[&3, item])?;
        k.emit("v_mul_u32_u24", &[&column, &ITEM_BYTES, &column])?;
        let staged_at = compute(k, "v_mad_u32_u24", &[&row, &pitch, &column])?;
        k.emit("v_mad_u32_u24", &[&row, &entry.group_id[axis], &TILE, &row])?;
        let source = compute(k, "v_mad_u32_u24", &[&row, row_bytes, &column])?;

        k.emit("v_add_u32", &[&row, &seat.corner[axis], &seat.line])?;
        k.emit("v_mul_u32_u24", &[&column, &(MFMA_BYTES / 2), &seat.half])?;
        let fragment_at = compute(k, "v_mad_u32_u24", &[&row, &pitch, &column])?;
        Ok(Factor { matrix, tile, source, staged_at, fragment_at })
    }

    fn fetch(&self, k: &mut Builder) -> Result<Value> {
        let data = k.pool().vector(F16x2, 4).contiguous().named("fetched").placeholder()?;
        k.emit("global_load_dwordx4", &[&data, &self.source, &self.matrix])?;
        k.emit("v_add_u32", &[&self.source, &STAGE_BYTES, &self.source])?;
        Ok(data)
    }

    fn stage(&self, k: &mut Builder, data: Value) -> Result<()> {
        Ok(k.emit_with("ds_write_b128", &[&self.staged_at, &data], &[(Offset, self.tile.offset() as i32)])?)
    }

    /// The operand of each MFMA of this stage.
    fn fragments(&self, k: &mut Builder) -> Result<Vec<Value>> {
        let steps = (STAGE_BYTES / MFMA_BYTES) as usize;
        let all = k.pool().vector(F16x2, 2 * steps).chunks(2).named("fragments").allocate()?;
        let fragments = all.split((0..steps).map(|step| 2 * step..2 * step + 2))?;
        for (fragment, offset) in fragments.iter().zip((self.tile.offset()..).step_by(MFMA_BYTES as usize)) {
            k.emit_with("ds_read_b64", &[fragment, &self.fragment_at], &[(Offset, offset as i32)])?;
        }
        Ok(fragments)
    }
}

fn multiply(k: &mut Builder, [a, b]: &[Factor; 2], bytes_left: &Value) -> Result<Value> {
    let (sums, stage) =
        (k.pool().accumulator(F32, 16).contiguous().named("sums").placeholder()?, k.label("stage"));
    k.fill(&sums, 0)?;
    k.place(&stage)?;
    for (factor, data) in [(a, a.fetch(k)?), (b, b.fetch(k)?)] {
        factor.stage(k, data)?;
    }
    k.barrier()?;
    for (a, b) in a.fragments(k)?.into_iter().zip(b.fragments(k)?) {
        k.emit("v_mfma_f32_32x32x8_f16", &[&sums, &a, &b, &sums])?;
    }
    // No wave may stage the next columns while another still reads these.
    k.barrier()?;
    k.emit("s_sub_u32", &[bytes_left, bytes_left, &STAGE_BYTES])?;
    k.emit("s_cmp_lg_u32", &[bytes_left, &0])?;
    k.emit("s_cbranch_scc1", &[&stage])?;
    Ok(sums)
}

fn store(k: &mut Builder, entry: &Entry, seat: &Seat, sums: &Value, c: &Value, width: &Value) -> Result<()> {
    let row = compute(k, "v_mad_u32_u24", &[&entry.group_id[0], &TILE, &seat.corner[0]])?;
    let column = compute(k, "v_mad_u32_u24", &[&entry.group_id[1], &TILE, &seat.corner[1]])?;
    k.emit("v_mad_u32_u24", &[&row, &4, &seat.half, &row])?;
    k.emit("v_add_u32", &[&column, &column, &seat.line])?;
    for index in 0..sums.count() {
        // A lane has four rows of every eight.
        let at = compute(k, "v_add_u32", &[&(index / 4 * 8 + index % 4), &row])?;
        k.emit("v_mad_u32_u24", &[&at, &at, width, &column])?;
        k.emit("v_lshlrev_b32", &[&at, &2, &at])?;
        k.emit("global_store_dword", &[&at, &sums.element(index)?, c])?;
    }
    Ok(())
}

/// It takes A, B, C, the width of C and the width of A and B. The sizes must be whole tiles and stages.
fn generate() -> Result<Kernel> {
    let (mut builder, entry) =
        Builder::new(Config { group: [256, 1, 1], ..Config::new("gemm", "gfx942".parse()?) })?;
    let k = &mut builder;
    let [a, b, c] = ["a", "b", "c"].map(|name| k.argument(&entry.arguments, name, Pointer));
    let [width, depth] = ["width", "depth"].map(|name| k.argument(&entry.arguments, name, U32));
    let (seat, row_bytes) = (Seat::new(k, &entry.item_id[0])?, compute(k, "s_lshl_b32", &[&depth?, &1])?);
    let factors = [
        Factor::new(k, &entry, &seat, 0, a?, &row_bytes)?,
        Factor::new(k, &entry, &seat, 1, b?, &row_bytes)?,
    ];
    let sums = multiply(k, &factors, &row_bytes)?;
    drop(factors);
    store(k, &entry, &seat, &sums, &c?, &width?)?;
    k.emit("s_endpgm", &[])?;
    Ok(builder.finish()?)
}

/// Scrambled multiples of 1/8, whose products add up exactly in any order.
fn matrix(elements: u32, seed: u32) -> Vec<f16> {
    let scrambled = |at: u32| (at + seed).pow(2).wrapping_mul(0x9e37_79b9) >> 27;
    (0..elements).map(|at| f16::from_f32(scrambled(at) as f32 / 8.0 - 2.0)).collect()
}

fn compare_with_cpu(kernel: &Kernel, [height, width, depth]: [u32; 3]) -> Result<()> {
    let (a, b, mut arguments) =
        (matrix(height * depth, 1), matrix(width * depth, 20_000), Arguments::default());
    arguments.buffer(&a);
    arguments.buffer(&b);
    let c = arguments.buffer(&vec![f32::NAN; (height * width) as usize]);
    arguments.value(width);
    arguments.value(depth);
    generated::check_hazards(kernel)?;
    let steps = generated::run(kernel, [height / TILE, width / TILE, 1], &mut arguments)?;

    let dot = |a: &[f16], b: &[f16]| a.iter().zip(b).map(|(a, b)| a.to_f32() * b.to_f32()).sum::<f32>();
    let expected = a.chunks(depth as usize).flat_map(|a| b.chunks(depth as usize).map(move |b| dot(a, b)));
    for (at, (expected, got)) in expected.zip(arguments.read(&c)?).enumerate() {
        ensure!(got == expected, "element {at} of C is {got}, and should be {expected}");
    }
    println!(
        "{height} x {width} x {depth}: all of C matches the CPU, after {steps} instructions on the model"
    );
    Ok(())
}

fn main() -> Result<()> {
    let kernel = generate()?;
    if std::env::args().any(|it| it == "--assembly") {
        print!("{}", generated::assembly(&kernel));
        return Ok(());
    }
    let (bytes, vgprs) = (kernel.code().len(), kernel.vgprs());
    println!("gemm for gfx942: {bytes} bytes of code, {} SGPRs, {vgprs} VGPRs and AGPRs", kernel.sgprs());
    compare_with_cpu(&kernel, [128, 192, 96])
}

#[test]
fn it_matches_the_cpu_and_llvm() -> Result<()> {
    let kernel = generate()?;
    generated::check_with_llvm(&kernel)?;
    [[64, 64, 32], [128, 192, 96]].into_iter().try_for_each(|sizes| compare_with_cpu(&kernel, sizes))
}
