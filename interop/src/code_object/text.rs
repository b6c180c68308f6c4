//! A kernel as assembly text, from which LLVM makes the same code, descriptor and metadata as the writer.

use std::fmt::Display;

use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::target::Feature;
use wavecheck_core::lanes::WaveSize;

use super::CompiledKernel;
use super::writer::{argument_bytes, code_object_version, metadata};

/// A whole `.s` file. `body` is the text of the kernel's code.
pub fn write_text(kernel: &CompiledKernel<'_>, body: impl Display) -> String {
    let (name, metadata) = (kernel.name, metadata(kernel, &format!("{}.kd", kernel.name)));
    let (target, yaml) = (
        metadata.target.as_deref().unwrap_or_default(),
        serde_norway::to_string(&metadata).expect("the metadata is plain data"),
    );
    let version = code_object_version(kernel.target);
    let directives =
        String::from_iter(directives(kernel).map(|(name, value)| format!("  .amdhsa_{name} {value}\n")));
    format!(
        ".amdgcn_target \"{target}\"\n.amdhsa_code_object_version {version}\n\n\
         .text\n.globl {name}\n.protected {name}\n.p2align 8\n.type {name},@function\n\
         {name}:\n{body}.size {name}, .-{name}\n\n\
         .rodata\n.p2align 6\n.amdhsa_kernel {name}\n{directives}.end_amdhsa_kernel\n\n\
         .amdgpu_metadata\n---\n{yaml}...\n.end_amdgpu_metadata\n"
    )
}

/// For a descriptor from [`Descriptor::new`] with no scratch memory.
fn directives(kernel: &CompiledKernel<'_>) -> impl Iterator<Item = (&'static str, u64)> {
    let (descriptor, target) = (kernel.descriptor, kernel.target);
    let always = [
        ("group_segment_fixed_size", descriptor.get(Setting::SHARED_BYTES)),
        ("kernarg_size", argument_bytes(kernel)),
        ("user_sgpr_count", descriptor.get(Setting::USER_SGPRS)),
        ("user_sgpr_kernarg_segment_ptr", descriptor.get(Setting::ARGUMENT_POINTER)),
        ("system_sgpr_workgroup_id_x", descriptor.get(Setting::GROUP_ID[0])),
        ("system_sgpr_workgroup_id_y", descriptor.get(Setting::GROUP_ID[1])),
        ("system_sgpr_workgroup_id_z", descriptor.get(Setting::GROUP_ID[2])),
        ("system_vgpr_workitem_id", descriptor.get(Setting::LAST_ITEM_ID)),
        ("float_denorm_mode_32", descriptor.get(Setting::FLOAT_MODE) >> 4 & 3),
        ("next_free_vgpr", kernel.vgprs.max(1).into()),
        ("next_free_sgpr", kernel.sgprs.max(Descriptor::SCRATCH_SGPRS[1] + 1).into()),
    ];
    let rdna = [
        ("wavefront_size32", (descriptor.wave() == WaveSize::W32).into()),
        ("workgroup_processor_mode", 0),
        ("forward_progress", 0),
    ];
    let first_agpr = ("accum_offset", descriptor.vector_files(kernel.target)[1].start as u64);
    let own = rdna.into_iter().filter(move |_| target.has(Feature::WgpMode));
    always.into_iter().chain(own).chain(target.has(Feature::UnifiedVgprs).then_some(first_agpr))
}
