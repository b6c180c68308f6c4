//! The part of `.ze_info` that a launch needs.

use serde::Deserialize;
use wavecheck_core::lanes::WaveSize;
use wavecheck_xe::object::{Argument, Content, Kernel, PayloadEntry};

/// These keep a few corrupt bytes from asking for all the memory there is.
const MAX_ARGUMENTS: usize = 4096;
const MAX_PAYLOAD_BYTES: u32 = 1 << 14;

const HIDDEN: [(&str, Content); 8] = [
    ("buffer_offset", Content::BufferOffset),
    ("global_id_offset", Content::GlobalOffset),
    ("global_size", Content::GlobalSize),
    ("group_count", Content::GroupCount),
    ("local_size", Content::LocalSize),
    ("enqueued_local_size", Content::EnqueuedLocalSize),
    ("work_dimensions", Content::Dimensions),
    ("private_base_stateless", Content::PrivateBase),
];

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Info {
    pub(super) kernels: Vec<KernelInfo>,
    kernels_misc_info: Vec<SourceInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KernelInfo {
    pub(super) name: String,
    execution_env: Environment,
    payload_arguments: Vec<Payload>,
    per_thread_payload_arguments: Vec<Payload>,
    binding_table_indices: Vec<Binding>,
    per_thread_memory_buffers: Vec<ThreadMemory>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Environment {
    grf_count: u32,
    simd_size: usize,
    slm_size: u32,
    offset_to_skip_per_thread_data_load: u32,
    required_work_group_size: Option<[u32; 3]>,
    work_group_walk_order_dimensions: Option<[u32; 3]>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    arg_type: String,
    offset: u32,
    size: u32,
    arg_index: usize,
    addrmode: String,
    addrspace: String,
    slm_alignment: u32,
    source_offset: u32,
}

#[derive(Deserialize)]
struct Binding {
    bti_value: u8,
    arg_index: usize,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ThreadMemory {
    r#type: String,
    size: u32,
    /// The size is that for one work item.
    is_simt_thread: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SourceInfo {
    name: String,
    args_info: Vec<SourceArgument>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SourceArgument {
    address_qualifier: String,
    /// With its size, as in `short4;8`.
    type_name: String,
}

impl KernelInfo {
    pub(super) fn has_prologue(&self) -> bool {
        self.execution_env.offset_to_skip_per_thread_data_load > 0
    }
}

impl SourceArgument {
    fn argument(&self) -> Argument {
        let (name, size) = self.type_name.split_once(';').unwrap_or_default();
        match &*self.address_qualifier {
            "__global" | "__constant" => Argument::Buffer,
            "__local" => Argument::Shared { align: 1 },
            _ => Argument::Value {
                bytes: size.parse().unwrap_or(0).min(MAX_PAYLOAD_BYTES),
                type_name: name.to_owned(),
            },
        }
    }
}

impl Info {
    /// The kernel that `entry` describes, or what is wrong with that.
    pub(super) fn kernel(&self, entry: &KernelInfo, code: Vec<u8>) -> Result<Kernel, String> {
        let Environment { grf_count, simd_size, slm_size, required_work_group_size, .. } =
            entry.execution_env;
        let simd = WaveSize::new(simd_size).filter(|&it| it < WaveSize::W64);
        let mut kernel = Kernel::new(&entry.name, code, simd.unwrap_or(WaveSize::W8), grf_count);
        kernel.obstacle = simd.is_none().then(|| format!("a kernel whose SIMD size is {simd_size}"));
        // The dimensions that do not matter are given as 0.
        if !matches!(
            entry.execution_env.work_group_walk_order_dimensions,
            None | Some([0, 0, 0] | [0, 1, 0] | [0, 1, 2])
        ) {
            kernel.obstacle = Some("a workgroup whose ids run in another order than x, y, z".to_owned());
        }
        (kernel.shared_bytes, kernel.required_group) =
            (slm_size, required_work_group_size.filter(|it| *it != [0; 3]));
        // Only this list has the arguments that the code never uses.
        if let Some(source) = self.kernels_misc_info.iter().find(|it| it.name == entry.name) {
            kernel.arguments = source.args_info.iter().map(SourceArgument::argument).collect();
        }
        entry.payload_arguments.iter().try_for_each(|payload| payload.add_to(&mut kernel))?;
        for payload in &entry.per_thread_payload_arguments {
            match (&*payload.arg_type, payload.offset) {
                ("local_id", 0) => kernel.local_id_bytes = payload.size,
                (other, _) => kernel.obstacle = Some(format!("the payload `{other}`")),
            }
        }
        for memory in &entry.per_thread_memory_buffers {
            let bytes = memory.size.saturating_mul(if memory.is_simt_thread {
                kernel.simd.lanes() as u32
            } else {
                1
            });
            match &*memory.r#type {
                "scratch" if kernel.scratch_bytes == 0 => kernel.scratch_bytes = bytes,
                "global" if kernel.private_bytes == 0 => kernel.private_bytes = bytes,
                other => kernel.obstacle = Some(format!("a thread's further memory of type `{other}`")),
            }
        }
        kernel.bindings = entry.binding_table_indices.iter().map(|it| (it.bti_value, it.arg_index)).collect();
        Ok(kernel)
    }
}

impl Payload {
    fn add_to(&self, kernel: &mut Kernel) -> Result<(), String> {
        let (index, from) = (self.arg_index, self.source_offset);
        if index >= MAX_ARGUMENTS || [self.offset, self.size, from].iter().any(|&it| it > MAX_PAYLOAD_BYTES) {
            return Err(format!("has a `{}` far outside its payload", self.arg_type));
        }
        let place = self.offset..self.offset + self.size;
        if let Some(&(_, content)) = HIDDEN.iter().find(|it| it.0 == self.arg_type) {
            kernel.payload.push(PayloadEntry { place, content });
            return Ok(());
        }
        let unknown = Argument::Value { bytes: 0, type_name: String::new() };
        kernel.arguments.resize(kernel.arguments.len().max(index + 1), unknown);
        match (&*self.arg_type, &*self.addrspace, &mut kernel.arguments[index]) {
            ("arg_bypointer", "local", it) => *it = Argument::Shared { align: self.slm_alignment.max(1) },
            ("arg_bypointer", "global" | "constant", it) if self.addrmode != "bindless" => {
                *it = Argument::Buffer
            }
            ("buffer_address", _, it) => *it = Argument::Buffer,
            // A narrow value takes a whole dword here, so the size in the source goes first.
            ("arg_byvalue", _, Argument::Value { bytes, type_name }) if type_name.is_empty() => {
                *bytes = (*bytes).max(from + self.size)
            }
            ("arg_byvalue", ..) => {}
            ("arg_bypointer", space, _) => {
                kernel.obstacle = Some(format!("a {} {space} argument", self.addrmode))
            }
            (other, ..) => _ = kernel.obstacle.get_or_insert_with(|| format!("the payload `{other}`")),
        }
        kernel.payload.push(PayloadEntry { place, content: Content::Argument { index, from } });
        Ok(())
    }
}
