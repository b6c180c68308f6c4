//! Carries out a message: between its payload in registers, and memory.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Coherence, Fence, Marking, Ordering, Returns, Sink, Stop};

use super::access::Element;
use super::message::{self, Access, Action, Block, BlockStart, Request, Scattered, Shape, Surface};
use super::thread::{Surroundings, Thread, in_channel, unsupported};
use super::tile::{Layout, Tile};
use crate::isa::{Descriptor, Inst, Message, Operand, Reg, Sfid};
use crate::target::Feature;

/// Some whole registers of a message.
#[derive(Clone, Copy)]
struct Run {
    reg: Reg,
    bytes: usize,
}

impl Run {
    fn new(operand: &Operand, bytes: usize) -> Run {
        match operand.as_reg().and_then(|it| it.reg()) {
            Some(reg @ Reg::Grf(_)) => Run { reg, bytes },
            _ => Run { reg: Reg::Null, bytes: 0 },
        }
    }
}

struct Payload {
    /// The two sources make one sequence of bytes.
    sources: [Run; 2],
    response: Run,
}

/// A load or a store of neighbouring dwords, from an address in each channel on. Its places are in the general registers.
pub struct ScatteredDwords {
    pub surface: Surface,
    pub is_store: bool,
    /// How many channels the payload has room for.
    pub channels: usize,
    /// The place of the addresses, and the size of one.
    pub addresses: (usize, usize),
    pub align: u64,
    /// For each dword, the place of an array with one for each channel.
    pub arrays: Vec<usize>,
    pub ordering: Ordering,
}

impl Payload {
    /// The register in which some bytes of the sources lie, and how far into it.
    fn locate(&self, at: usize, size: usize) -> Result<(Reg, usize), Cause> {
        let [first, second] = self.sources;
        let (run, at) = if at < first.bytes { (first, at) } else { (second, at - first.bytes) };
        if at + size > run.bytes {
            return Err(Cause::ShortMessage { part: "payload" });
        }
        Ok((run.reg, at))
    }
}

impl Thread {
    /// What `inst` does, if that is so simple and its descriptors cannot change.
    pub fn scattered_dwords(&self, inst: &Inst) -> Option<ScatteredDwords> {
        let message @ Message { desc: Descriptor::Imm(_), ex_desc: Descriptor::Imm(_), .. } =
            inst.message()?
        else {
            return None;
        };
        let (payload, Some(request @ Request::Access(access))) = &self.request(inst, message).ok()? else {
            return None;
        };
        let (Shape::Scattered(shape), Action::Load | Action::Store) = (access.shape, access.action) else {
            return None;
        };
        let (is_store, size) = (access.action == Action::Store, 4 * shape.channels);
        ((shape.element_bytes, shape.slot_bytes) == (4, 4) && (shape.components + 1).is_power_of_two())
            .then_some(())?;
        let in_payload = |at, size| {
            payload.locate(at, size).and_then(|(reg, at)| self.registers.place(reg, at, size)).ok()
        };
        let array = |n: usize| match n * size.next_multiple_of(self.registers.register_bytes()) {
            at if is_store => in_payload(access.data_at.unwrap_or(payload.sources[0].bytes) + at, size),
            at => self
                .registers
                .place(payload.response.reg, at, size)
                .ok()
                .filter(|_| at + size <= payload.response.bytes),
        };
        Some(ScatteredDwords {
            surface: access.surface,
            is_store,
            channels: shape.channels,
            addresses: (in_payload(0, shape.channels * shape.address_bytes)?, shape.address_bytes),
            align: shape.align,
            arrays: (0..shape.components.count_ones() as usize).map(array).collect::<Option<_>>()?,
            ordering: self.ordering(message, request, payload).ok()?,
        })
    }

    fn ordering(&self, message: &Message, request: &Request, payload: &Payload) -> Result<Ordering, Cause> {
        let is_uncached = message.sfid == Sfid::Ugm && message::skips_l1(self.descriptor(message.desc)?);
        Ok(ordering(request, is_uncached, payload.response.reg != Reg::Null))
    }

    /// The message's registers, and what it asks for. The one that ends a thread asks for nothing.
    fn request(&self, inst: &Inst, message: &Message) -> Result<(Payload, Option<Request>), Stop> {
        let (desc, ex_desc) = (self.descriptor(message.desc)?, self.descriptor(message.ex_desc)?);
        let known = Message { desc: Descriptor::Imm(desc), ..*message };
        let register_bytes = self.registers.register_bytes();
        let run = |operand, length: Option<u8>| {
            Run::new(operand, usize::from(length.unwrap_or(0)) * register_bytes)
        };
        let second = message.src1_len.or(Some((ex_desc >> 6 & 31) as u8));
        let payload = Payload {
            sources: [run(&inst.src[0], known.src0_len()), run(&inst.src[1], second)],
            response: run(&inst.dst, known.dst_len()),
        };
        if inst.ends_thread() && matches!(message.sfid, Sfid::ThreadSpawner | Sfid::Gateway) {
            return Ok((payload, None));
        }
        let request = message::request(message.sfid, desc, ex_desc, inst.exec_size.into(), register_bytes);
        let request =
            request.ok_or_else(|| unsupported(format!("the message {desc:#010x} to `{}`", message.sfid)))?;
        Ok((payload, Some(request)))
    }

    /// If `inst` is about to do an atomic operation in some channel, whether that returns the old value.
    pub fn atomic(&self, inst: &Inst) -> Option<bool> {
        let (payload, request) = self.request(inst, inst.message()?).ok()?;
        let is_atomic = matches!(request?, Request::Access(Access { action: Action::Atomic(_), .. }));
        let is_run = self.chosen(inst, self.enabled(inst)).is_ok_and(|channels| !channels.is_empty());
        (is_atomic && is_run).then_some(payload.response.reg != Reg::Null)
    }

    pub(super) fn send(
        &mut self,
        inst: &Inst,
        message: &Message,
        around: &mut Surroundings,
    ) -> Result<(), Stop> {
        let (payload, request) = self.request(inst, message)?;
        let Some(request) = request else { return Ok(self.note_header(&payload)?) };
        let channels = self.chosen(inst, self.enabled(inst))?;
        let ordering = self.ordering(message, &request, &payload)?;
        match request {
            _ if channels.is_empty() => {}
            Request::SignalBarrier => {
                self.check_barrier(&payload)?;
                self.has_signalled = true;
                around.group.races.signal(Default::default())?;
            }
            Request::Fence => (0..payload.response.bytes)
                .step_by(8)
                .try_for_each(|at| self.respond(&payload, at, 8, Value::UNDEFINED))?,
            Request::Access(access) => match access.shape {
                Shape::Block(block) => self.block(&access, &payload, block, around)?,
                Shape::Tile(layout) => self.tile(&access, &payload, layout, around)?,
                Shape::Scattered(shape) => self.scatter(inst, &access, &shape, &payload, channels, around)?,
            },
        }
        Ok(around.memory.retire(around.group, self.address(), ordering)?)
    }

    fn descriptor(&self, descriptor: Descriptor) -> Result<u32, Cause> {
        let value = match descriptor {
            Descriptor::Imm(bits) => return Ok(bits),
            Descriptor::Reg(dword) => {
                self.registers.peek(self.registers.place(Reg::Address, 4 * usize::from(dword), 4)?, 4)
            }
        };
        value.defined().map(|bits| bits as u32).ok_or(Cause::Undefined(Sink::Address))
    }

    /// Reads a header whose contents the model has no use for, so that the scoreboard sees it.
    fn note_header(&mut self, payload: &Payload) -> Result<(), Cause> {
        (0..32).step_by(8).try_for_each(|at| self.payload(payload, at, 8).map(drop))
    }

    /// The model has one barrier, for all threads. From XeHPG on the header says how many take part, and on
    /// XeHPC which barrier it is and in what role.
    fn check_barrier(&mut self, payload: &Payload) -> Result<(), Cause> {
        self.note_header(payload)?;
        let (header, all) = (self.payload(payload, 8, 4)?, Value::new(0x101 * u64::from(self.group_threads)));
        if self.target.has(Feature::LoadStoreCache) && header.field(16, 16) != all
            || self.target.has(Feature::NamedBarriers) && header.field(0, 16) != Value::new(0)
        {
            return Err(Cause::Unsupported("a named barrier, or one for only some threads".to_owned()));
        }
        Ok(())
    }

    fn payload(&mut self, payload: &Payload, at: usize, size: usize) -> Result<Value, Cause> {
        let (reg, at) = payload.locate(at, size)?;
        Ok(self.registers.read(self.registers.place(reg, at, size)?, size))
    }

    /// Without a destination, a load is a prefetch and an atomic operation returns nothing.
    fn respond(&mut self, payload: &Payload, at: usize, size: usize, value: Value) -> Result<(), Cause> {
        match payload.response {
            Run { reg: Reg::Null, .. } => {}
            Run { bytes, .. } if at + size > bytes => return Err(Cause::ShortMessage { part: "response" }),
            Run { reg, .. } => self.registers.write(self.registers.place(reg, at, size)?, size, value),
        }
        Ok(())
    }

    fn address_in(&mut self, payload: &Payload, at: usize, size: usize) -> Result<u64, Cause> {
        self.payload(payload, at, size)?.defined().ok_or(Cause::Undefined(Sink::Address))
    }

    fn block(
        &mut self,
        access: &Access,
        payload: &Payload,
        Block { start, bytes, skip, align }: Block,
        around: &mut Surroundings,
    ) -> Result<(), Cause> {
        let start = match start {
            BlockStart::InPayload { at, size, scale } => {
                self.address_in(payload, at, size)?.wrapping_mul(scale)
            }
            BlockStart::Fixed(start) => self.note_header(payload).map(|()| start)?,
        };
        if access.action == Action::Load && payload.response.reg == Reg::Null {
            return Ok(());
        }
        aligned(start, align)?;
        let data_at = access.data_at.unwrap_or(payload.sources[0].bytes) + skip;
        for at in (0..bytes).step_by(4) {
            let element = Element::new(access.surface, start.wrapping_add(at as u64), 4, 0);
            if access.action == Action::Store {
                let value = self.payload(payload, data_at + at, 4)?;
                self.store(element, value, around)?;
                continue;
            }
            let value = match self.load(element, around) {
                // Compilers round a block's size up, and never look at the excess.
                Err(Cause::OutOfBounds { .. }) if at > 0 => self.load_what_is_there(element, around),
                loaded => loaded?,
            };
            self.respond(payload, skip + at, 4, value)?;
        }
        Ok(())
    }

    fn tile(
        &mut self,
        access: &Access,
        payload: &Payload,
        layout: Layout,
        around: &mut Surroundings,
    ) -> Result<(), Cause> {
        let (mut dwords, is_store, size) = ([0; 8], access.action == Action::Store, layout.element_bytes);
        for (index, dword) in dwords.iter_mut().enumerate() {
            *dword = self.address_in(payload, 4 * index, 4)?;
        }
        if !is_store && payload.response.reg == Reg::Null {
            return Ok(());
        }
        let tile = Tile::new(layout, dwords, is_store)?;
        for (index, address) in tile.addresses(self.registers.register_bytes()).enumerate() {
            match address.map(|it| Element::new(access.surface, it, size, 0)) {
                Some(element) if is_store => {
                    let value = self.payload(payload, payload.sources[0].bytes + index * size, size)?;
                    self.store(element, value, around)?
                }
                Some(element) => {
                    let value = self.load(element, around)?;
                    self.respond(payload, index * size, size, value)?
                }
                None if is_store => {}
                None => self.respond(payload, index * size, size, Value::new(0))?,
            }
        }
        Ok(())
    }

    fn scatter(
        &mut self,
        inst: &Inst,
        access: &Access,
        shape: &Scattered,
        payload: &Payload,
        channels: LaneMask,
        around: &mut Surroundings,
    ) -> Result<(), Stop> {
        let channels = channels & LaneMask::first(shape.channels);
        // The response may lie over the payload, so all of that is read first.
        let mut responses = Vec::new();
        for channel in around.dispatch.launch.order.lanes(channels) {
            let lane = usize::from(inst.channel_offset) + channel;
            self.in_one_channel(access, shape, payload, (channel, lane), around, &mut responses)
                .map_err(|cause| in_channel(cause, inst, channel))?;
        }
        Ok(responses
            .into_iter()
            .try_for_each(|(at, value)| self.respond(payload, at, shape.slot_bytes, value))?)
    }

    /// Adds to `responses` each value that the channel gets, with its place in the response.
    fn in_one_channel(
        &mut self,
        access: &Access,
        shape: &Scattered,
        payload: &Payload,
        (channel, lane): (usize, usize),
        around: &mut Surroundings,
        responses: &mut Vec<(usize, Value)>,
    ) -> Result<(), Cause> {
        let start = self.address_in(payload, channel * shape.address_bytes, shape.address_bytes)?;
        if access.action == Action::Load && payload.response.reg == Reg::Null {
            return Ok(());
        }
        aligned(start, shape.align)?;
        let (size, data_at) = (shape.element_bytes, access.data_at.unwrap_or(payload.sources[0].bytes));
        let array_bytes =
            (shape.channels * shape.slot_bytes).next_multiple_of(self.registers.register_bytes());
        let slot = |array: usize| array * array_bytes + channel * shape.slot_bytes;
        let rest = if shape.extends { Value::new(0) } else { Value::UNDEFINED };
        for (array, component) in LaneMask(shape.components).iter().enumerate() {
            let element =
                Element::new(access.surface, start.wrapping_add((component * size) as u64), size, lane);
            let loaded = match access.action {
                Action::Load => self.load(element, around)?,
                Action::Store => {
                    let value = self.payload(payload, data_at + slot(array), size)?;
                    self.store(element, value, around)?;
                    continue;
                }
                Action::Atomic(op) => {
                    let mut operands = [Value::default(); 2];
                    for (n, operand) in operands.iter_mut().enumerate().take(op.operands()) {
                        *operand = self.payload(payload, data_at + slot(n), size)?;
                    }
                    self.update(
                        element,
                        Returns::of(payload.response.reg != Reg::Null, op.operands()),
                        around,
                        &|old| op.updated(old, operands, size),
                    )?
                }
            };
            responses.push((slot(array), rest.with_field(0, 8 * size as u32, loaded)));
        }
        Ok(())
    }
}

/// Every atomic operation and every fence is taken to reach the whole device.
fn ordering(request: &Request, is_uncached: bool, has_response: bool) -> Ordering {
    let (coherence, returns) = match request {
        Request::Fence => return Ordering::Fence(Fence { releases: true, acquires: true }),
        Request::SignalBarrier => return Ordering::Fence(Fence { releases: true, acquires: false }),
        Request::Access(access) => match access.action {
            Action::Load if is_uncached => (Coherence::Device, Returns::Nothing),
            Action::Load => (Coherence::Plain, Returns::Nothing),
            Action::Store => (Coherence::Unknown, Returns::Nothing),
            Action::Atomic(op) => (Coherence::Device, Returns::of(has_response, op.operands())),
        },
    };
    Ordering::Access(Marking { coherence, returns })
}

fn aligned(address: u64, align: u64) -> Result<(), Cause> {
    let what =
        || Cause::Unsupported(format!("an address that is not a multiple of {align}, in this message"));
    address.is_multiple_of(align).then_some(()).ok_or_else(what)
}
