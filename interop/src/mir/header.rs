//! Reads what a function declares besides its body: its frame, its reserved registers and its convention.

use std::str::FromStr;

use wavecheck_amd::banks::DWORD;
use wavecheck_amd::machine::{
    Abi, CallMask, Convention, Frame, Preserved, ReservedRegisters, SavedSgprs, ScratchArguments,
    StackObject, StackObjectKind, System,
};
use wavecheck_core::source::{ParseError, Span};

use super::ir::{Attributes, Ir};
use super::register;
use super::yaml::{Field, Record};

pub(super) struct Header<'a, 'h> {
    file: &'a str,
    fields: &'h [Field<'a>],
    /// Those under `machineFunctionInfo`.
    info: Vec<Field<'a>>,
    /// Whether callees keep only every other eight of the upper SGPRs, as they do from LLVM 21 on.
    is_striped: bool,
}

fn find<'a>(fields: &[Field<'a>], key: &str) -> Option<Field<'a>> {
    fields.iter().copied().find(|field| field.key == key)
}

impl<'a, 'h> Header<'a, 'h> {
    pub(super) fn new(file: &'a str, fields: &'h [Field<'a>], ir: &Ir) -> Header<'a, 'h> {
        // The release that changed the convention renamed a field and changed the data layout.
        // With `-simplify-mir` the field is left out.
        let has = |key| find(fields, key).is_some();
        let is_striped = has("hasEHContTarget") || !has("hasEHCatchret") && !ir.has_old_layout;
        let info = find(fields, "machineFunctionInfo").into_iter().flat_map(Field::nested).collect();
        Header { file, fields, info, is_striped }
    }

    pub(super) fn field(&self, key: &str) -> Option<Field<'a>> {
        find(self.fields, key)
    }

    pub(super) fn frame(&self) -> Result<Frame<'a>, ParseError> {
        let objects = |key| self.field(key).into_iter().flat_map(Field::records).map(|it| self.object(it));
        let mut frame = Frame {
            objects: objects("stack").collect::<Result<_, _>>()?,
            fixed_objects: objects("fixedStack").collect::<Result<_, _>>()?,
            ..Frame::default()
        };
        for field in self.field("frameInfo").into_iter().flat_map(Field::nested) {
            match field.key {
                "stackSize" => frame.bytes = self.number(field.scalar())?,
                "maxAlignment" => frame.max_alignment = self.number(field.scalar())?,
                _ => {}
            }
        }
        Ok(frame)
    }

    /// llc leaves out what is zero when it simplifies MIR.
    fn object(&self, record: Record<'a>) -> Result<StackObject<'a>, ParseError> {
        let mut object = StackObject { text: record.0.trim_ascii(), ..StackObject::default() };
        for (key, value) in record.entries() {
            match (key, value) {
                ("id", _) => object.number = self.number(value)?,
                ("size", _) => object.bytes = self.number(value)?,
                ("alignment", _) => object.alignment = self.number(value)?,
                ("offset", _) => object.offset = self.number(value)?,
                ("local-offset", _) => object.local_offset = Some(self.number(value)?),
                ("type", "spill-slot") => object.kind = StackObjectKind::SpillSlot,
                ("type", "variable-sized") => object.kind = StackObjectKind::Dynamic,
                ("callee-saved-register", _) => object.saves_register = !value.is_empty(),
                _ => {}
            }
        }
        Ok(object)
    }

    fn number<T: FromStr>(&self, text: &str) -> Result<T, ParseError> {
        text.parse().map_err(|_| {
            ParseError::new(Span::of(text, self.file), "this is no number, or too large for a frame")
        })
    }

    pub(super) fn reserved(&self) -> ReservedRegisters {
        let tuple = |key| register::tuple(find(&self.info, key)?.scalar());
        let whole_wave =
            find(&self.info, "wwmReservedRegs").into_iter().flat_map(|it| it.text.split(['\'', '$']));
        ReservedRegisters {
            stack_pointer: tuple("stackPtrOffsetReg"),
            scratch_descriptor: tuple("scratchRSrcReg"),
            frame_pointer: tuple("frameOffsetReg"),
            exec_copy: tuple("sgprForEXECCopy"),
            whole_wave: whole_wave.filter_map(|name| register::physical(name)?.tuple()).collect(),
            temporaries: ["longBranchReservedReg", "vgprForAGPRCopy"].into_iter().filter_map(tuple).collect(),
        }
    }

    pub(super) fn abi(&self, attributes: &Attributes, triple: Option<&str>) -> Abi {
        let is_set = |key| find(&self.info, key).is_some_and(|it| it.scalar() == "true");
        let is_entry = is_set("isEntryFunction");
        let (convention, owed) = convention(attributes);
        let features = attributes.features();
        let feature =
            |name| features.clone().rfind(|it| it.get(1..) == Some(name)).map(|it| it.starts_with('+'));
        let system = triple.map(system);
        Abi {
            is_entry,
            convention,
            system,
            owes: owed.filter(|_| !is_entry).and_then(|mask| preserved(mask, self.is_striped)),
            may_skip_saving: attributes.may_skip_saving(),
            has_derivatives: has_derivatives(attributes, None),
            wave: attributes.wave(),
            architected_flat_scratch: feature("architected-flat-scratch"),
            enables_flat_scratch: feature("enable-flat-scratch") == Some(true),
            takes_whole_wave: is_set("hasInitWholeWave"),
            reserved_scratch: find(&self.info, "scratchReservedForDynamicVGPRs")
                .and_then(|it| it.scalar().parse().ok())
                .unwrap_or(0),
            table_address_high: system
                .filter(|&it| it == System::Pal)
                .and_then(|_| table_address_high(attributes)),
            scratch_arguments: if is_entry { self.scratch_arguments() } else { ScratchArguments::default() },
        }
    }

    fn scratch_arguments(&self) -> ScratchArguments {
        let mut arguments = ScratchArguments::default();
        for field in find(&self.info, "argumentInfo").into_iter().flat_map(Field::nested) {
            let argument = match field.key {
                "privateSegmentBuffer" => &mut arguments.descriptor,
                "implicitBufferPtr" => &mut arguments.implicit_buffer,
                "privateSegmentWaveByteOffset" => &mut arguments.wave_offset,
                "flatScratchInit" => &mut arguments.flat_scratch_init,
                _ => continue,
            };
            *argument = field.records().next().and_then(|it| register::tuple(it.get("reg")?));
        }
        arguments
    }

    /// What a call with this register mask preserves.
    pub(super) fn call_mask(&self, text: &str) -> CallMask {
        let Some(list) = text.strip_prefix("CustomRegMask(") else {
            return preserved(text, self.is_striped).map_or(CallMask::Unknown, CallMask::Convention);
        };
        let named = list.trim_end_matches(')').split(',').filter_map(|name| register::tuple(name.trim()));
        CallMask::Listed(named.filter(|it| it.bytes.len == DWORD).collect())
    }
}

/// With the name of the mask of what it owes its caller.
fn convention(attributes: &Attributes) -> (Convention, Option<&'static str>) {
    match attributes.convention {
        None => (Convention::Other, Some("csr_amdgpu")),
        Some("amdgpu_gfx") => (Convention::Other, Some("csr_amdgpu_si_gfx")),
        Some("amdgpu_gfx_whole_wave") => (Convention::WholeWave, Some("csr_amdgpu_si_gfx")),
        Some("amdgpu_cs_chain") => (Convention::Chain { preserves: false }, Some("csr_amdgpu_noregs")),
        Some("amdgpu_cs_chain_preserve") => {
            (Convention::Chain { preserves: true }, Some("csr_amdgpu_noregs"))
        }
        Some("amdgpu_kernel") => (Convention::Kernel, None),
        Some("amdgpu_cs") => (Convention::ComputeShader, None),
        Some("amdgpu_hs" | "amdgpu_gs") => (Convention::MergeableShader, None),
        Some(_) => (Convention::Other, None),
    }
}

fn preserved(mask: &str, is_striped: bool) -> Option<Preserved> {
    let (name, agprs) = mask.strip_suffix("_gfx90ainsts").map_or((mask, false), |name| (name, true));
    let sgprs = match name {
        "csr_amdgpu" if is_striped => SavedSgprs::Standard,
        "csr_amdgpu" => SavedSgprs::Unstriped,
        "csr_amdgpu_si_gfx" => SavedSgprs::Graphics,
        "csr_amdgpu_noregs" => SavedSgprs::None,
        _ => return None,
    };
    Some(Preserved { sgprs, vgprs: sgprs != SavedSgprs::None, agprs })
}

fn has_derivatives(attributes: &Attributes, cpu: Option<&str>) -> bool {
    let cpu = attributes.get("target-cpu").or(cpu);
    attributes.convention == Some("amdgpu_ps")
        && cpu.is_some_and(|it| !it.is_empty() && !it.starts_with("generic"))
}

/// As much as its attributes and llc's `-mcpu` say of a function, in every release of LLVM.
pub fn abi_of(attributes: &Attributes, cpu: Option<&str>) -> Abi {
    let (convention, owed) = convention(attributes);
    Abi {
        convention,
        owes: owed.and_then(|it| preserved(it, true)),
        has_derivatives: has_derivatives(attributes, cpu),
        ..Abi::default()
    }
}

fn system(triple: &str) -> System {
    let named = triple.split('-').find_map(|part| match part {
        "amdhsa" => Some(System::Hsa),
        "mesa3d" => Some(System::Mesa),
        "amdpal" => Some(System::Pal),
        _ => None,
    });
    named.unwrap_or(System::Other)
}

fn table_address_high(attributes: &Attributes) -> Option<u32> {
    let text = attributes.get("amdgpu-git-ptr-high")?;
    let high = text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16));
    high.ok().filter(|&it| it != u32::MAX)
}
