//! Runs a kernel's IR by itself, on the memory and the launch that its machine code would get.

use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::exec::{Dispatch, Services};
use wavecheck_amd::object::CodeObject;
use wavecheck_amd::target::Target;
use wavecheck_core::source::Span;
use wavecheck_impl::engine::Memory;
use wavecheck_interop::convention::kernel_offsets;
use wavecheck_interop::llc::Llc;
use wavecheck_ir::interpret::{self, BufferAccess, Host, Program, Reason, Run};
use wavecheck_ir::memory::{Place, Record, Region};
use wavecheck_ir::{AddressSpace, BufferForm, Function, Leaf, Module, Scalar, low_bits};
use wavecheck_launch::Launch;

use super::binary::{Binary, IMAGE};
use super::{difference, intrinsics};
use crate::report::{Diagnostic, Report, Source, Status};
use crate::target::{Build, Gpus};

/// A module of IR. llc's build of it only says where a kernel's arguments lie.
pub struct Interpreted {
    module: Module,
    source: (String, String),
    binary: Binary,
}

/// Gives the interpreter what the buffers hold.
struct Buffers<'a> {
    memory: &'a Memory,
    target: Target,
    /// The first load from what is no buffer, or was never written.
    stray_load: Option<(Place, u32)>,
}

impl Host for Buffers<'_> {
    fn input(&mut self, place: Place, leaf: Leaf, item: u32) -> u128 {
        let word = |start: u64| {
            let size = leaf.bytes().saturating_sub(start).min(8) as usize;
            if size == 0 { Some(0) } else { self.memory.load(place.address + start, size).ok()?.defined() }
        };
        let words = (place.region == Region::Global).then(|| word(0).zip(word(8))).flatten();
        self.stray_load = self.stray_load.or(words.is_none().then_some((place, item)));
        words.map_or(0, |(low, high)| u128::from(high) << 64 | u128::from(low))
    }

    fn instruction(&self, name: &str, operands: &[(Leaf, u64)], result: Leaf) -> Option<Option<u64>> {
        intrinsics::instruction(name, operands, result)
    }

    fn buffer(&self, resource: u128, form: BufferForm, operands: [u32; 3], bytes: u64) -> BufferAccess {
        intrinsics::buffer(self.target, resource, form, operands, bytes)
    }
}

impl Interpreted {
    /// `asked` is the value of `--target`.
    pub fn read(name: &str, ir: &[u8], llc: &Llc, asked: Option<&str>) -> Result<Interpreted, Diagnostic> {
        let build = Build::of(name, ir, llc, asked, Gpus::One)?;
        build.target()?;
        let (binary, read) = rayon::join(|| Binary::build(&build.llc, ir), || super::read(name, ir, &build));
        let (module, source) = read?;
        Ok(Interpreted { module, source, binary: binary? })
    }

    pub fn object(&self) -> &CodeObject {
        &self.binary.loaded.object
    }

    /// Runs each workgroup of the object's `kernel`th kernel in turn, and gives how many instructions the waves ran.
    pub fn run(&self, kernel: usize, launch: &Launch, memory: &mut Memory) -> Result<u64, Report> {
        let source = Source { name: &self.source.0, text: &self.source.1 };
        self.run_groups(kernel, launch, memory).map_err(|it| it.finish_in(source))
    }

    fn run_groups(&self, kernel: usize, launch: &Launch, memory: &mut Memory) -> Result<u64, Diagnostic> {
        let (object, program) = (self.object(), Program::definite(&self.module));
        let kernel = &object.kernels[kernel];
        let symbol = self.module.symbol_named(&kernel.name);
        let Some((symbol, function)) = symbol.and_then(|it| Some((it, self.module.function(it)?))) else {
            return Err(unsupported(format!("the IR of `{}` is not modelled", kernel.name)));
        };
        let dispatch = Dispatch::new(object, kernel, launch, IMAGE, Services::default(), &mut |name, it| {
            memory.add(name, it)
        })
        .map_err(Diagnostic::bad_input)?;
        let (arguments, end) = self.arguments(function, dispatch.arguments, memory)?;
        let mut each = interpret::Launch {
            wave: dispatch.wave,
            group: launch.group,
            group_id: [0; 3],
            exec: dispatch.wave.all(),
            arguments: vec![arguments],
            dispatch_packet: Some(dispatch.packet),
            argument_block: Some(dispatch.arguments),
            implicit_arguments: Some(dispatch.arguments + end.next_multiple_of(8)),
            read_only: Vec::new(),
            shared: kernel.descriptor.get(Setting::SHARED_BYTES)..dispatch.lds_bytes as u64,
            private: Vec::new(),
            permute_lanes: dispatch.permute_lanes(),
            step_limit: launch.step_limit,
        };
        let is_alone = launch.group_id(1).is_none();
        for id in (0..).map_while(|number| launch.group_id(number)) {
            (each.group, each.group_id) = (launch.shape(id), id);
            let mut host = Buffers { memory, target: object.target, stray_load: None };
            let run = program.run(symbol, &each, &mut host);
            let in_group = |it: Diagnostic| it.note(format!("in workgroup {},{},{}", id[0], id[1], id[2]));
            if let Some((place, item)) = host.stray_load {
                return Err(in_group(stray_load(place, item, memory)));
            }
            let run = run.map_err(|it| in_group(stopped(&it)))?;
            self.keep_stores(&run, is_alone, memory).map_err(in_group)?;
            each.step_limit -= run.steps;
        }
        Ok(launch.step_limit - each.step_limit)
    }

    /// The leaves that the block at `block` holds, and where in it they end.
    fn arguments(
        &self,
        function: &Function,
        block: u64,
        memory: &Memory,
    ) -> Result<(Vec<Scalar>, u64), Diagnostic> {
        let ((offsets, end), mut leaves) = (kernel_offsets(function, &self.binary.triple), Vec::new());
        let mut host = Buffers { memory, target: self.object().target, stray_load: None };
        for (parameter, offset) in function.parameters.iter().zip(offsets) {
            if parameter.attributes.by_reference.is_some() {
                leaves.push((block + offset).into());
                continue;
            }
            for (start, part) in parameter.ty.parts() {
                if part.is_bit_packed() {
                    return Err(unsupported("an argument whose elements are parts of bytes is not modelled"));
                }
                let leaf = part.first_leaf();
                leaves.extend((0..part.leaf_count() as u64).map(|n| {
                    let place =
                        Place { region: Region::Global, address: block + offset + start + n * leaf.bytes() };
                    Scalar::Exact(host.input(place, leaf, 0) & low_bits(leaf.width()))
                }));
            }
        }
        match host.stray_load {
            Some(_) => Err(Diagnostic::bad_input("the block of arguments is too short")),
            None => Ok((leaves, end)),
        }
    }

    fn keep_stores(&self, run: &Run, is_alone: bool, memory: &mut Memory) -> Result<(), Diagnostic> {
        for Record { place, leaf, value, item, store, .. } in difference::stored(run) {
            let at =
                |it: Diagnostic| it.at(store.unwrap_or(Span::from(0..0)), format!("in work item {item}"));
            let is_global = |it| self.module.variable(it).is_some_and(|it| it.space != AddressSpace::Shared);
            match (place.region, value) {
                (Region::Global, Scalar::Exact(bits)) => memory
                    .write(place.address, &bits.to_le_bytes()[..leaf.bytes() as usize])
                    .map_err(|_| {
                        let message =
                            format!("a store to {} is out of bounds", memory.describe(place.address));
                        at(Diagnostic::new(Status::Fault, "out-of-bounds", message))
                    })?,
                (Region::Global, Scalar::Poison) => return Err(at(unsupported("poison is stored"))),
                (Region::Global, _) => return Err(at(unsupported("the IR leaves open what is stored"))),
                (Region::Object(it), _) if !is_alone && is_global(it) => {
                    return Err(at(unsupported("a variable that workgroups share is not modelled")));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn unsupported(message: impl ToString) -> Diagnostic {
    Diagnostic::new(Status::Undecided, "unsupported", message)
}

fn stray_load(place: Place, item: u32, memory: &Memory) -> Diagnostic {
    match place.region {
        Region::Global => {
            let message = format!(
                "work item {item} loads from {}, which is out of bounds",
                memory.describe(place.address)
            );
            Diagnostic::new(Status::Fault, "out-of-bounds", message)
        }
        _ => unsupported(format!("work item {item} loads what nothing has stored")),
    }
}

fn stopped(stop: &interpret::Stop) -> Diagnostic {
    let diagnostic = match stop.reason {
        Reason::Undefined(_) => Diagnostic::new(Status::Fault, "undefined-behaviour", &stop.reason),
        Reason::StepLimit => Diagnostic::new(Status::Undecided, "step-limit", &stop.reason),
        // It takes atomic loads and stores for plain ones, so it may see a race where there is none.
        _ => unsupported(&stop.reason),
    };
    diagnostic.at(stop.span, format!("in work item {}", stop.items.first().unwrap_or(&0)))
}
