//! The hidden command in whose process RADV compiles shaders. The driver is told by the environment what to log.

use std::ffi::CString;
use std::io::Cursor;
use std::path::Path;

use anyhow::{Context, Result};
use ash::vk;
use clap::Args;
use wavecheck_driver::report::Outcome;
use wavecheck_interop::radv::{NEXT_SHADER, Radv};

use super::files;

const PUSH_CONSTANT_BYTES: u32 = 8;
const NO_DRIVER: &str = "cannot find RADV: install the Debian package mesa-vulkan-drivers";

/// Creates a compute pipeline for each entry point of the SPIR-V on standard input. Nothing runs
#[derive(Args)]
pub(super) struct CompileShaders {
    wave: u32,
    entry_points: Vec<CString>,
}

pub(super) fn host() -> Result<Radv> {
    Ok(Radv { host: (std::env::current_exe()?, "compile-shaders") })
}

impl CompileShaders {
    #[expect(unsafe_code)]
    pub(super) fn run(self) -> Result<Outcome> {
        let code = ash::util::read_spv(&mut Cursor::new(files::read(Path::new("-"))?))?;
        // SAFETY: Vulkan's loader has no initialiser with preconditions.
        let loader = unsafe { ash::Entry::load() }.context(NO_DRIVER)?;
        let device = open_device(&loader)?;
        let constants = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(PUSH_CONSTANT_BYTES)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&constants);
        // SAFETY: The device is alive, and each description borrows what it points to. The driver trusts the
        // SPIR-V, which is why it has this process to itself.
        unsafe {
            let layout = device.create_pipeline_layout(&layout, None)?;
            let module =
                device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            for name in &self.entry_points {
                files::remark(NEXT_SHADER);
                let mut wave = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
                    .required_subgroup_size(self.wave);
                let stage = vk::PipelineShaderStageCreateInfo::default()
                    .stage(vk::ShaderStageFlags::COMPUTE)
                    .module(module)
                    .name(name)
                    .push_next(&mut wave);
                let pipeline = vk::ComputePipelineCreateInfo::default().layout(layout).stage(stage);
                device
                    .create_compute_pipelines(vk::PipelineCache::null(), &[pipeline], None)
                    .map_err(|it| it.1)?;
            }
        }
        // Unloading the driver under its live objects would be worse than leaving all to the end of the process.
        std::mem::forget(loader);
        Ok(Outcome::DONE)
    }
}

/// RADV's device that has no hardware, with each feature that it has but the checks of bounds.
#[expect(unsafe_code)]
fn open_device(loader: &ash::Entry) -> Result<ash::Device> {
    let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
    let mut features_11 = vk::PhysicalDeviceVulkan11Features::default();
    let mut features_12 = vk::PhysicalDeviceVulkan12Features::default();
    let mut features_13 = vk::PhysicalDeviceVulkan13Features::default();
    let mut features = vk::PhysicalDeviceFeatures2::default()
        .push_next(&mut features_11)
        .push_next(&mut features_12)
        .push_next(&mut features_13);
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    // SAFETY: Each handle comes from the call before, and each description borrows what it points to.
    unsafe {
        let instance =
            loader.create_instance(&vk::InstanceCreateInfo::default().application_info(&application), None);
        let instance = instance.context(NO_DRIVER)?;
        let is_radv = |&gpu: &vk::PhysicalDevice| {
            let properties = instance.get_physical_device_properties(gpu);
            properties.device_name_as_c_str().is_ok_and(|it| it.to_string_lossy().contains("RADV"))
        };
        let gpu = instance
            .enumerate_physical_devices()
            .context(NO_DRIVER)?
            .into_iter()
            .find(is_radv)
            .context(NO_DRIVER)?;
        instance.get_physical_device_features2(gpu, &mut features);
        features.features.robust_buffer_access = vk::FALSE;
        let description =
            vk::DeviceCreateInfo::default().queue_create_infos(&queues).push_next(&mut features);
        Ok(instance.create_device(gpu, &description, None)?)
    }
}
