//! What the device says of itself: as attributes, and as `hipDeviceProp_t`, which HIP 6 laid out anew.

use std::ffi::c_int;

use crate::client::client;
use crate::device::{check_device, give_text};
use crate::errors::{Result, give, require};
use crate::protocol::{Gpu, MEMORY_BYTES};

/// Programs size their grids by this, so a small number keeps them quick.
pub(crate) const COMPUTE_UNITS: u32 = 8;
pub(crate) const UNIT_THREADS: u32 = 2048;
pub(crate) const PITCH: u64 = 256;
const MAX_GROUP: u32 = 1024;
const INT_MAX: u64 = i32::MAX as u64;
const KILOHERTZ: u32 = 1_000_000;
/// Of `hipDeviceArch_t`: atomics, doubles, votes, shuffles, system fences and grids of three dimensions.
const ARCH_FLAGS: u32 = 0b0_1001_0111_1111_1111;
const NAME_BYTES: c_int = 256;

#[derive(Clone, Copy)]
enum Value {
    Int(u32),
    Size(u64),
}

/// Its `hipDeviceAttribute_t`, its offset in HIP 5's struct and in HIP 6's, and its value.
type Property = (Option<c_int>, Option<usize>, usize, Value);

/// `gfx90a` is 9.0, and `gfx1100` is 11.0.
fn version(gpu: &Gpu) -> (u32, u32) {
    let number = u32::from_str_radix(gpu.name.trim_start_matches("gfx"), 16).unwrap_or(0);
    ((number >> 12) * 10 + (number >> 8 & 15), number >> 4 & 15)
}

/// All others are zero.
fn properties(gpu: &Gpu) -> Vec<Property> {
    use Value::{Int, Size};
    let ((major, minor), lds) = (version(gpu), gpu.lds_bytes.into());
    vec![
        (Some(84), Some(256), 288, Size(MEMORY_BYTES)), // totalGlobalMem
        (Some(74), Some(264), 296, Size(lds)),          // sharedMemPerBlock
        (Some(10002), Some(376), 1416, Size(lds)),      // maxSharedMemoryPerMultiProcessor
        (Some(76), None, 640, Size(lds)),               // sharedMemPerMultiprocessor
        (Some(75), None, 696, Size(lds)),               // sharedMemPerBlockOptin
        (Some(83), Some(320), 352, Size(INT_MAX)),      // totalConstMem
        (Some(58), Some(712), 312, Size(INT_MAX)),      // memPitch
        (Some(81), Some(720), 368, Size(PITCH)),        // textureAlignment
        (Some(82), Some(728), 376, Size(PITCH)),        // texturePitchAlignment
        (Some(71), Some(272), 304, Int(65536)),         // regsPerBlock
        (Some(72), None, 648, Int(65536)),              // regsPerMultiprocessor
        (Some(87), Some(276), 308, Int(gpu.lanes)),     // warpSize
        (Some(56), Some(280), 320, Int(MAX_GROUP)),     // maxThreadsPerBlock
        (Some(26), Some(284), 324, Int(MAX_GROUP)),     // maxThreadsDim[0]
        (Some(27), Some(288), 328, Int(MAX_GROUP)),     // maxThreadsDim[1]
        (Some(28), Some(292), 332, Int(MAX_GROUP)),     // maxThreadsDim[2]
        (Some(29), Some(296), 336, Int(INT_MAX as u32)), // maxGridSize[0]
        (Some(30), Some(300), 340, Int(65536)),         // maxGridSize[1]
        (Some(31), Some(304), 344, Int(65536)),         // maxGridSize[2]
        (Some(23), Some(328), 360, Int(major)),         // major
        (Some(61), Some(332), 364, Int(minor)),         // minor
        (Some(63), Some(336), 388, Int(COMPUTE_UNITS)), // multiProcessorCount
        (Some(57), Some(344), 624, Int(UNIT_THREADS)),  // maxThreadsPerMultiProcessor
        (Some(25), None, 712, Int(UNIT_THREADS / gpu.lanes)), // maxBlocksPerMultiProcessor
        (Some(5), Some(308), 348, Int(KILOHERTZ)),      // clockRate
        (Some(10000), Some(352), 1424, Int(KILOHERTZ)), // clockInstructionRate
        (Some(60), Some(312), 608, Int(KILOHERTZ)),     // memoryClockRate
        (Some(59), Some(316), 612, Int(256)),           // memoryBusWidth
        (Some(19), Some(340), 616, Int(4 << 20)),       // l2CacheSize
        (Some(8), Some(360), 576, Int(0)),              // concurrentKernels
        (Some(10), Some(656), 688, Int(0)),             // cooperativeLaunch
        (Some(3), Some(388), 400, Int(1)),              // canMapHostMemory
        (Some(4), None, 684, Int(1)),                   // canUseHostPointerForRegisteredMem
        (Some(90), None, 728, Int(1)),                  // hostRegisterSupported
        (Some(85), None, 604, Int(1)),                  // unifiedAddressing
        (Some(24), Some(772), 652, Int(1)),             // managedMemory
        (Some(9), Some(780), 676, Int(1)),              // concurrentManagedAccess
        (Some(88), None, 744, Int(1)),                  // memoryPoolsSupported
        (None, Some(356), 1428, Int(ARCH_FLAGS)),       // arch
    ]
}

struct Layout {
    size: usize,
    /// The offset of `gcnArchName`.
    target: usize,
    offset: fn(&Property) -> Option<usize>,
}

const HIP_5: Layout = Layout { size: 792, target: 396, offset: |property| property.1 };
const HIP_6: Layout = Layout { size: 1472, target: 1160, offset: |property| Some(property.2) };

fn gpu(device: c_int) -> Result<Gpu> {
    check_device(device).and_then(|()| client().gpu())
}

fn name(gpu: &Gpu) -> String {
    format!("wavecheck {}", gpu.name)
}

unsafe fn describe(to: *mut u8, device: c_int, layout: Layout) -> Result {
    let gpu = require(!to.is_null()).and_then(|()| gpu(device))?;
    unsafe {
        to.write_bytes(0, layout.size);
        for property in properties(&gpu) {
            match ((layout.offset)(&property), property.3) {
                (Some(offset), Value::Int(value)) => give(to.add(offset).cast(), value)?,
                (Some(offset), Value::Size(value)) => give(to.add(offset).cast(), value)?,
                (None, _) => {}
            }
        }
        give_text(to, NAME_BYTES, &name(&gpu)).and(give_text(to.add(layout.target), NAME_BYTES, &gpu.name))
    }
}

calls! {
    fn hipGetDeviceProperties | hipGetDevicePropertiesR0000(to: *mut u8, device: c_int) { describe(to, device, HIP_5) }
    fn hipGetDevicePropertiesR0600(to: *mut u8, device: c_int) { describe(to, device, HIP_6) }
    fn hipDeviceGetName(to: *mut u8, room: c_int, device: c_int) { give_text(to, room, &name(&gpu(device)?)) }
    fn hipDeviceComputeCapability(major: *mut u32, minor: *mut u32, device: c_int) {
        let version = version(&gpu(device)?);
        give(major, version.0).and(give(minor, version.1))
    }
    fn hipDeviceGetAttribute(to: *mut u32, attribute: c_int, device: c_int) {
        const MAX_THREADS_DIM: c_int = 55;
        const PHYSICAL_UNITS: c_int = 10015;
        const WALL_CLOCK_RATE: c_int = 10017;
        const CHIPLETS: c_int = 10018;
        let listed = properties(&gpu(device)?).into_iter().find(|property| property.0 == Some(attribute));
        give(to, match (listed.map(|property| property.3), attribute) {
            (Some(Value::Int(value)), _) => value,
            (Some(Value::Size(value)), _) => value.min(INT_MAX) as u32,
            (None, MAX_THREADS_DIM) => MAX_GROUP,
            (None, PHYSICAL_UNITS) => COMPUTE_UNITS,
            (None, WALL_CLOCK_RATE) => KILOHERTZ,
            (None, CHIPLETS) => 1,
            // The others that the headers list are about features that the device lacks.
            (None, 0..=91 | 10000..=10016) => 0,
            (None, _) => return Err(client().lacks(format!("the device attribute {attribute}"))),
        })
    }
}
