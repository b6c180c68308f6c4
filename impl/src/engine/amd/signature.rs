//! What a kernel's metadata and descriptor tell of how it is to be launched.

use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::object::{ArgumentKind, Kernel};
use wavecheck_amd::target::{Feature, MAX_GROUP, Target};

use crate::engine::{Assumptions, DynamicShared, Parameter, Signature};

pub(in crate::engine) fn signature(target: Target, kernel: &Kernel) -> Signature<'_> {
    let type_names = || kernel.explicit_arguments().map(|it| it.type_name.as_deref().unwrap_or_default());
    let parameters = kernel.explicit_arguments().zip(type_names()).map(|(it, type_name)| match it.kind {
        ArgumentKind::Buffer => Parameter::Buffer,
        ArgumentKind::Shared { .. } => Parameter::Shared,
        _ => Parameter::Value { bytes: it.size, type_name },
    });
    let parameters = Vec::from_iter(parameters);
    // Only OpenCL records types. It has no dynamic LDS but for its arguments, and allows any workgroup.
    let is_opencl = type_names().any(|name| !name.is_empty());
    let own_shared = kernel.descriptor.get(Setting::SHARED_BYTES) as u32;
    let dynamic_shared = match own_shared {
        _ if is_opencl => DynamicShared::Never,
        1.. if !has_hidden(kernel, "dynamic_lds_size") => DynamicShared::Unlikely,
        _ => DynamicShared::IfAccessed,
    };
    Signature {
        name: &kernel.name,
        wave: kernel.descriptor.wave(),
        max_group: kernel.max_group.min(MAX_GROUP),
        required_group: kernel.required_group,
        pointees: type_names().map(|name| name.strip_suffix('*').unwrap_or_default()).collect(),
        dimensions: dimensions(target, kernel),
        spare_shared: target.shared_bytes().saturating_sub(own_shared),
        dynamic_shared,
        assumptions: if is_opencl { Assumptions::default() } else { assumptions(kernel, &parameters) },
        parameters,
    }
}

fn has_hidden(kernel: &Kernel, name: &str) -> bool {
    kernel.arguments.iter().any(|it| matches!(&it.kind, ArgumentKind::Hidden(own) if own == name))
}

fn dimensions(target: Target, Kernel { descriptor, .. }: &Kernel) -> usize {
    if target.has(Feature::GroupIdsInTtmps) {
        return 3;
    }
    let of_groups = Setting::GROUP_ID.iter().rposition(|&id| descriptor.has(id)).unwrap_or(0);
    1 + of_groups.max(descriptor.get(Setting::LAST_ITEM_ID) as usize).min(2)
}

/// Triton ends each kernel's arguments with two pointers to scratch buffers, sizes LDS at the
/// launch, and gives its one size of workgroup only as the maximum. So do generators of assembly.
fn assumptions(kernel: &Kernel, parameters: &[Parameter]) -> Assumptions {
    let (descriptor, is_bounded) = (&kernel.descriptor, kernel.max_group < MAX_GROUP);
    let can_learn_size = has_hidden(kernel, "group_size_x") || descriptor.has(Setting::DISPATCH_POINTER);
    let has_value = parameters.iter().any(|it| matches!(it, Parameter::Value { .. }));
    let is_triton = matches!(parameters, [Parameter::Buffer, .., Parameter::Buffer, Parameter::Buffer])
        && descriptor.get(Setting::SHARED_BYTES) == 0
        && descriptor.get(Setting::LAST_ITEM_ID) == 0
        && (is_bounded || has_value && !can_learn_size);
    Assumptions { has_full_groups: is_triton || is_bounded && !can_learn_size, is_triton }
}
