//! What the interpreter asks about the GPU: the intrinsics that stand for one instruction, and buffers.

use wavecheck_amd::function::Meaning;
use wavecheck_amd::target::{Feature, Target};
use wavecheck_core::value::Value;
use wavecheck_ir::interpret::BufferAccess;
use wavecheck_ir::intrinsic::stems;
use wavecheck_ir::{BufferForm, Leaf};

/// Each intrinsic, and the operation that takes its operands in their order. A `*` or `#` is the float or bit type of the first.
const OPERATIONS: &str = "ubfe:bfe_u32 sbfe:bfe_i32 mul.u24:mul_u32_u24 mul.i24:mul_i32_i24 mulhi.u24:mul_hi_u32_u24 \
    mulhi.i24:mul_hi_i32_i24 perm:perm_b32 alignbyte:alignbyte_b32 lerp:lerp_u8 sad.u8:sad_u8 sad.hi.u8:sad_hi_u8 \
    sad.u16:sad_u16 msad.u8:msad_u8 sffbh:ffbh_i32 cvt.pkrtz:cvt_pkrtz_f16_f32 cvt.pknorm.i16:cvt_pknorm_i16_f32 \
    cvt.pknorm.u16:cvt_pknorm_u16_f32 cvt.pk.i16:cvt_pk_i16_i32 cvt.pk.u16:cvt_pk_u16_u32 cvt.pk.u8.f32:cvt_pk_u8_f32 \
    cvt.off.f32.i4:cvt_off_f32_i4 cubeid:cubeid_f32 cubema:cubema_f32 cubesc:cubesc_f32 cubetc:cubetc_f32 \
    fmul.legacy:mul_legacy_f32 fmad.ftz:mad_* fract:fract_* frexp.mant:frexp_mant_* rcp:rcp_* rsq:rsq_* sqrt:sqrt_* \
    log:log_* exp2:exp_* sin:sin_* cos:cos_* div.fixup:div_fixup_* trig.preop:trig_preop_f64 udot4:dot4_u32_u8 \
    sdot4:dot4_i32_i8 udot8:dot8_u32_u4 sdot8:dot8_i32_i4 udot2:dot2_u32_u16 sdot2:dot2_i32_i16 \
    div.fmas:div_fmas_* fma.legacy:fma_legacy_f32 s.wqm:wqm_# s.quadmask:quadmask_# s.bitreplicate:bitreplicate_b64_b32";
/// One of these has each of them, which means there what it does on any GPU.
const GPUS: [&str; 2] = ["gfx906", "gfx1030"];

/// The operation that an intrinsic stands for, by the types of its first operand and its result.
pub(super) fn meaning(name: &str, first: Leaf, result: Leaf) -> Option<Meaning> {
    let pairs = || OPERATIONS.split_ascii_whitespace().filter_map(|it| it.split_once(':'));
    let (stem, operation) = stems(name).find_map(|stem| pairs().find(|it| it.0 == stem))?;
    let unit = if stem.starts_with("s.") { 's' } else { 'v' };
    let [float, bits] = ['f', 'b'].map(|kind| format!("{kind}{}", first.width()));
    let mnemonic = format!("{unit}_{}", operation.replace('*', &float).replace('#', &bits));
    let row = GPUS.iter().filter_map(|it| it.parse::<Target>().ok()).find_map(|gpu| {
        ["", "_e32", "_e64"]
            .iter()
            .find_map(|suffix| gpu.table().opcodes(&format!("{mnemonic}{suffix}")).next())
    })?;
    let meaning = Meaning::of(row.op.function()?);
    let is_plain =
        first != Leaf::Float(wavecheck_ir::Format::BFloat) && (result.width() <= meaning.result.width);
    is_plain.then_some(meaning)
}

/// None if it is not modelled, and then None for a result that the IR leaves open.
pub(super) fn instruction(name: &str, operands: &[(Leaf, u64)], result: Leaf) -> Option<Option<u64>> {
    // A fourth operand that is no flag asks for a clamp.
    let meaning = meaning(name, operands.first()?.0, result)
        .filter(|it| it.reads_flag || operands.iter().skip(3).all(|it| it.1 == 0))?;
    let sources = std::array::from_fn(|n| Value::new(operands.get(n).map_or(0, |it| it.1)));
    // LLVM folds a field that is too wide, or that leaves its word, in its own way.
    let is_open = stems(name).any(|it| it.ends_with("bfe")) && sources[1].bits + sources[2].bits >= 32;
    Some(meaning.apply(sources)[0].defined().filter(|_| !is_open))
}

/// An access is in bounds, or out of them, only where that is so however its offset is divided among the fields.
pub(super) fn buffer(
    target: Target,
    resource: u128,
    form: BufferForm,
    operands: [u32; 3],
    bytes: u64,
) -> BufferAccess {
    let field = |start: u32, width: u32| (resource >> start) as u64 & ((1 << width) - 1);
    let (base, stride, records) = (field(0, 48), field(48, 14), field(64, 32));
    let [index, offset, scalar] = operands.map(u64::from);
    let (is_swizzled, has_format, is_buffer) =
        (field(62, 2) | field(119, 1) != 0, field(111, 4) | field(108, 3) != 0, field(126, 2) == 0);
    let is_raw = stride == 0
        && form != BufferForm::Structured
        && (!target.has(Feature::BufferOobSelect) || field(124, 2) == 3);
    let end = offset + scalar + bytes;
    match () {
        () if is_swizzled
            || !has_format
            || !is_buffer
            || field(115, 4) != 0 && target.has(Feature::BufferStrideScale) =>
        {
            BufferAccess::Unclear
        }
        () if end <= records.min(1 << 31)
            && (is_raw
                || form == BufferForm::Structured && index < records.min(1 << 16) && end <= stride) =>
        {
            BufferAccess::At(base + index * stride + offset + scalar)
        }
        () if is_raw && form == BufferForm::Raw && scalar == 0 && offset == 1 << 31 && records < 1 << 31 => {
            BufferAccess::OutOfBounds
        }
        () => BufferAccess::Unclear,
    }
}
