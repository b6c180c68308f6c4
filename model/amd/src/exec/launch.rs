//! What the runtime and the hardware set up before a kernel's first instruction.
//!
//! This follows "Initial Kernel Execution State" in LLVM's AMDGPUUsage, and the HSA dispatch packet.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::launch::{Cause, Launch};
use wavecheck_core::memory::{Bytes, Memory};
use wavecheck_core::value::Value;

use super::step::{SCRATCH_APERTURE, SHARED_APERTURE};
use super::wave::Wave;
use crate::descriptor::Setting;
use crate::function::FloatMode;
use crate::isa::code;
use crate::object::{ArgumentKind, CodeObject, Kernel};
use crate::target::{MAX_GROUP, Target};

const MAX_PRIVATE_BYTES: u64 = 256 << 10;
/// What each lane gets on top of its fixed scratch if the kernel recurses or calls through pointers.
const DYNAMIC_STACK_BYTES: u64 = 16 << 10;
const PACKET_BYTES: usize = 64;

/// The value of a hidden argument. Those that point to services of the runtime are null.
fn hidden(launch: &Launch, name: &str, dynamic_shared: u64) -> u64 {
    let axis = name
        .rsplit_once('_')
        .and_then(|(stem, axis)| Some((stem, ["x", "y", "z"].iter().position(|&name| name == axis)?)));
    match axis.unwrap_or((name, 0)) {
        ("block_count", n) => (launch.grid[n] / launch.group[n]).into(),
        ("group_size", n) => launch.group[n].into(),
        ("remainder", n) => (launch.grid[n] % launch.group[n]).into(),
        ("global_offset", n) => launch.offset[n],
        ("grid_dims", _) => launch.dimensions.into(),
        ("dynamic_lds_size", _) => dynamic_shared,
        ("shared_base", _) => SHARED_APERTURE >> 32,
        ("private_base", _) => SCRATCH_APERTURE >> 32,
        _ => 0,
    }
}

/// A launch that has been checked, with the code, the arguments and the packet in memory.
pub(super) struct Dispatch<'a> {
    target: Target,
    kernel: &'a Kernel,
    pub(super) launch: &'a Launch,
    pub(super) image: u64,
    arguments: u64,
    packet: u64,
    pub(super) shared_bytes: u64,
    private_bytes: u64,
}

impl<'a> Dispatch<'a> {
    pub(super) fn new(
        object: &CodeObject,
        kernel: &'a Kernel,
        launch: &'a Launch,
        memory: &mut Memory,
    ) -> Result<Dispatch<'a>, Cause> {
        launch.check(
            kernel.max_group.min(MAX_GROUP),
            kernel.required_group,
            kernel.explicit_arguments().count(),
        )?;
        let descriptor = &kernel.descriptor;
        let (block, shared_bytes) = argument_block(kernel, launch)?;
        let private_bytes = descriptor.get(Setting::PRIVATE_BYTES)
            + descriptor.get(Setting::DYNAMIC_STACK) * DYNAMIC_STACK_BYTES;
        for (name, bytes, most) in [
            ("shared", shared_bytes, object.target.shared_bytes().into()),
            ("scratch", private_bytes, MAX_PRIVATE_BYTES),
        ] {
            if bytes > most {
                return Err(Cause::BadLaunch(format!(
                    "{bytes} bytes of {name} memory are needed, but there are {most}"
                )));
            }
        }
        let private_bytes = if descriptor.has(Setting::SCRATCH) { private_bytes } else { 0 };
        let image = load_image(object, memory);
        let arguments = memory.add_protected("the arguments", block, 0..0);
        let mut dispatch = Dispatch {
            target: object.target,
            kernel,
            launch,
            image,
            arguments,
            packet: 0,
            shared_bytes,
            private_bytes,
        };
        dispatch.packet = memory.add_protected("the dispatch packet", dispatch.packet_bytes(), 0..0);
        Ok(dispatch)
    }

    fn packet_bytes(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u64 = 2;
        let Launch { grid, group, dimensions, .. } = *self.launch;
        let mut packet = vec![0; PACKET_BYTES];
        put(&mut packet[0..2], KERNEL_DISPATCH);
        put(&mut packet[2..4], dimensions.into());
        for n in 0..3 {
            put(&mut packet[4 + 2 * n..][..2], group[n].into());
            put(&mut packet[12 + 4 * n..][..4], grid[n].into());
        }
        put(&mut packet[24..28], self.private_bytes);
        put(&mut packet[28..32], self.shared_bytes);
        put(&mut packet[40..48], self.arguments);
        packet
    }

    /// The waves of the workgroup `id`, about to run their first instruction.
    pub(super) fn waves(&self, id: [u32; 3]) -> Vec<Wave> {
        let (shape, descriptor) = (self.launch.shape(id), &self.kernel.descriptor);
        let (items, size) = (shape.iter().product::<u32>() as usize, descriptor.wave());
        let start = |first: usize| {
            let lanes = LaneMask::first(size.lanes().min(items - first));
            let mut wave = Wave::new(
                size,
                lanes,
                descriptor.vector_files(self.target)[1].clone(),
                FloatMode(descriptor.get(Setting::FLOAT_MODE)),
            );
            (wave.pc, wave.order, wave.monitor) =
                (self.kernel.entry, self.launch.order, self.launch.monitor.clone());
            wave.scratch = vec![Bytes::undefined(self.private_bytes as usize); size.lanes()];
            wave.permute_lanes = self.target.permute_lanes();
            self.fill_scalars(&mut wave, id, first / size.lanes());
            lanes.iter().for_each(|lane| self.fill_item_ids(&mut wave, lane, (first + lane) as u32, shape));
            wave
        };
        (0..items).step_by(size.lanes()).map(start).collect()
    }

    fn fill_scalars(&self, wave: &mut Wave, id: [u32; 3], number: usize) {
        let (descriptor, family) = (&self.kernel.descriptor, self.target.family());
        // Each wave has scratch of its own, so that starts at 0 for all. Its buffer is swizzled by lane.
        let user = [
            (Setting::SCRATCH_BUFFER, 2, 1 << 63),
            (Setting::SCRATCH_BUFFER, 2, 1 << 55 | u64::from(u32::MAX)),
            (Setting::DISPATCH_POINTER, 2, self.packet),
            (Setting::QUEUE_POINTER, 2, 0),
            (Setting::ARGUMENT_POINTER, 2, self.arguments),
            (Setting::DISPATCH_ID, 2, 0),
            (Setting::FLAT_SCRATCH_INIT, 2, 0),
            (Setting::PRIVATE_SIZE, 1, self.private_bytes),
        ];
        let mut next = 0;
        for (_, count, value) in user.into_iter().filter(|&(setting, ..)| descriptor.has(setting)) {
            wave.scalars.set(next, 32 * count as u32, Value::new(value));
            next += count;
        }
        let [x, y, z] = id.map(u64::from);
        if family.has_group_ids_in_ttmps() {
            let ttmps = (code::TTMPS.start as usize + 7..).zip([y | z << 16, (number as u64) << 25, x]);
            return ttmps.for_each(|(register, bits)| wave.scalars.set(register, 32, Value::new(bits)));
        }
        let ids = Setting::GROUP_ID.into_iter().zip([x, y, z].map(Value::new));
        let scratch_offset = (!family.sets_up_scratch()).then_some((Setting::SCRATCH, Value::new(0)));
        let system = ids.chain([(Setting::GROUP_INFO, Value::UNDEFINED)]).chain(scratch_offset);
        let wanted = system.filter(|&(setting, _)| descriptor.has(setting));
        for (register, (_, value)) in (descriptor.get(Setting::USER_SGPRS) as usize..).zip(wanted) {
            wave.scalars.set(register, 32, value);
        }
    }

    /// For the `item`th work item of a workgroup.
    fn fill_item_ids(&self, wave: &mut Wave, lane: usize, item: u32, shape: [u32; 3]) {
        let ids = Launch::item_id(item, shape).map(u64::from);
        let wanted = ids.into_iter().take(self.kernel.descriptor.get(Setting::LAST_ITEM_ID) as usize + 1);
        if self.target.family().packs_item_ids() {
            wave.vectors[0]
                .set(lane, Value::new(wanted.zip([0, 10, 20]).map(|(id, shift)| id << shift).sum()));
        } else {
            wave.vectors.iter_mut().zip(wanted).for_each(|(register, id)| register.set(lane, Value::new(id)));
        }
    }
}

fn put(place: &mut [u8], value: u64) {
    place.iter_mut().zip(value.to_le_bytes()).for_each(|(place, byte)| *place = byte);
}

fn load_image(object: &CodeObject, memory: &mut Memory) -> u64 {
    let (base, mut image) = (memory.next_address(), object.image.clone());
    for relocation in &object.relocations {
        put(&mut image[relocation.place as usize..][..8], base.wrapping_add(relocation.points_to));
    }
    memory.add_protected("the code object", image, object.writable.clone())
}

/// The block of arguments, and how many bytes of shared memory a workgroup needs with them.
fn argument_block(kernel: &Kernel, launch: &Launch) -> Result<(Vec<u8>, u64), Cause> {
    let ends = kernel.arguments.iter().map(|argument| u64::from(argument.offset + argument.size));
    let size = ends.fold(kernel.descriptor.get(Setting::ARGUMENT_BYTES), u64::max);
    let mut block = vec![0; size.next_multiple_of(16) as usize];
    let fixed_shared = kernel.descriptor.get(Setting::SHARED_BYTES);
    let mut shared = fixed_shared + u64::from(launch.dynamic_shared);
    for (index, (argument, given)) in kernel.explicit_arguments().zip(&launch.arguments).enumerate() {
        let place = &mut block[argument.offset as usize..][..argument.size as usize];
        match &argument.kind {
            ArgumentKind::Opaque(kind) => {
                return Err(Cause::Unsupported(format!("an argument of kind {kind:?}")));
            }
            ArgumentKind::Shared { align } => put(place, given.place_in_shared(index, *align, &mut shared)?),
            _ => place.copy_from_slice(given.bytes(index, place.len())?),
        }
    }
    for argument in &kernel.arguments {
        if let ArgumentKind::Hidden(name) = &argument.kind {
            put(
                &mut block[argument.offset as usize..][..argument.size as usize],
                hidden(launch, name, shared - fixed_shared),
            );
        }
    }
    Ok((block, shared))
}
