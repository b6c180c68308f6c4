//! Where a function's arguments and results are, after "Calling Conventions" in LLVM's AMDGPUUsage.

use std::ops::Range;

use wavecheck_core::value::{Value, low_bits};
use wavecheck_ir::{Extension, Function, Leaf, Type};

use crate::mir::Entry;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Kernel,
    /// It starts a wave, and ends it or falls off its own end.
    Shader,
    /// C's convention.
    Callable,
    /// `amdgpu_gfx`.
    Graphics,
}

impl Kind {
    pub fn of(function: &Function) -> Option<Kind> {
        Some(match function.convention.as_str() {
            "amdgpu_kernel" | "spir_kernel" => Kind::Kernel,
            "" | "ccc" | "fastcc" | "coldcc" => Kind::Callable,
            "amdgpu_gfx" => Kind::Graphics,
            "amdgpu_vs" | "amdgpu_ls" | "amdgpu_hs" | "amdgpu_es" | "amdgpu_gs" | "amdgpu_ps"
            | "amdgpu_cs" => Kind::Shader,
            _ => return None,
        })
    }

    pub fn is_called(self) -> bool {
        matches!(self, Kind::Callable | Kind::Graphics)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Sgpr(usize),
    Vgpr(usize),
    /// So many bytes past the stack pointer.
    Stack(u64),
}

/// Some bits of a leaf, and where they are in a dword.
#[derive(Clone, Copy)]
pub struct Piece {
    pub home: Home,
    /// Among those of all the parameters, or of the result.
    pub leaf: usize,
    pub from_bit: u32,
    pub to_bit: u32,
    pub width: u32,
    pub extension: Option<Extension>,
}

impl Piece {
    /// What it has of a leaf, and how wide that is once it is extended.
    pub fn bits_of(&self, leaf: u128) -> (u64, u32) {
        let own = Value::new((leaf >> self.from_bit) as u64 & low_bits(self.width));
        match self.extension {
            Some(Extension::Sign) => (own.sign_extend(self.width).bits & low_bits(32), 32),
            Some(Extension::Zero) => (own.bits, 32),
            None => (own.bits, self.width),
        }
    }
}

#[derive(Default)]
pub struct Layout {
    pub arguments: Vec<Piece>,
    pub results: Vec<Piece>,
    /// For each `byval` pointer, its leaf and where its copy is on the stack.
    pub copies: Vec<(usize, Range<u64>)>,
    pub stack_bytes: u64,
}

/// The pieces of each dword of a value whose leaves start at `first`. Two halves share one.
fn dwords(ty: &Type, mut first: usize, extension: Option<Extension>) -> Vec<Vec<Piece>> {
    let mut all = Vec::<Vec<Piece>>::new();
    for (_, part) in ty.parts() {
        let width = part.first_leaf().width();
        let extension = extension.filter(|_| matches!(part, Type::Leaf(Leaf::Integer(..32))));
        for (n, from_bit) in
            (0..part.leaf_count()).flat_map(|n| (0..width).step_by(32).map(move |bit| (n, bit)))
        {
            let to_bit = if width == 16 && n % 2 == 1 { 16 } else { 0 };
            let piece = Piece {
                home: Home::Stack(0),
                leaf: first + n,
                from_bit,
                to_bit,
                width: (width - from_bit).min(32),
                extension,
            };
            match all.last_mut().filter(|_| to_bit != 0) {
                Some(shared) => shared.push(piece),
                None => all.push(vec![piece]),
            }
        }
        first += part.leaf_count();
    }
    all
}

fn at(home: Home, dword: Vec<Piece>) -> impl Iterator<Item = Piece> {
    dword.into_iter().map(move |piece| Piece { home, ..piece })
}

/// The SGPRs in which a caller passes these.
pub const STACK_POINTER: usize = 32;
pub const RETURN_ADDRESS: usize = 30;

/// The one special SGPR that comes after a shader's arguments, or is one of them.
pub const WAVE_OFFSET: &str = "privateSegmentWaveByteOffset";

/// The hardware gives a pixel shader only those of its first so many inputs that it asks for.
const PIXEL_INPUTS: usize = 16;

impl Layout {
    /// For any function but a kernel. An error names what is not known.
    pub fn of(
        function: &Function,
        kind: Kind,
        entry: &Entry,
        has_flat_scratch: bool,
    ) -> Result<Layout, &'static str> {
        let is_taken = |&it: &usize| {
            entry
                .specials
                .iter()
                .filter(|own| own.name != WAVE_OFFSET)
                .any(|own| !own.is_vector && (own.first..own.first + own.count).contains(&it))
        };
        let (sgprs, vgprs): (Vec<usize>, _) = match kind {
            Kind::Callable => ((0..4).filter(|_| has_flat_scratch).chain(16..30).collect(), 31),
            Kind::Graphics => ((4..30).collect(), 32),
            _ => ((0..44).filter(|it| !is_taken(it)).collect(), 136),
        };
        let (mut sgprs, mut vgprs, mut layout) = (sgprs.into_iter(), 0..vgprs, Layout::default());
        let (mut leaf, mut input, present) = (0, 0, entry.get("psInputAddr"));
        let is_pixel_shader = function.convention == "amdgpu_ps";
        // One that interpolates nothing is given a pair of coordinates all the same.
        let asked =
            function.attribute("InitialPSInputAddr").and_then(|it| it.parse::<u64>().ok()).unwrap_or(0);
        let first_input = function.parameters.iter().find(|it| !it.attributes.is_inreg);
        let has_filler = is_pixel_shader
            && present & !asked & 1 == 1
            && !first_input.is_some_and(|it| function.uses(it.slot));
        vgprs.start += 2 * usize::from(has_filler);
        for parameter in &function.parameters {
            let (attributes, first) = (&parameter.attributes, leaf);
            leaf += parameter.ty.leaf_count();
            if is_pixel_shader && !attributes.is_inreg && input < PIXEL_INPUTS {
                matches!(parameter.ty, Type::Leaf(_) | Type::Vector(..))
                    .then_some(())
                    .ok_or("an aggregate input of a pixel shader")?;
                input += 1;
                if present >> (input - 1) & 1 == 0 || has_filler && input == 1 {
                    continue;
                }
            }
            if let Some(ty) = &attributes.by_value {
                let start =
                    layout.stack_bytes.next_multiple_of(attributes.align.unwrap_or(ty.align()).max(4));
                layout.stack_bytes = start + ty.stride().next_multiple_of(4).max(4);
                layout.copies.push((first, start..start + ty.stride()));
                continue;
            }
            let is_flag = parameter.ty.leaves().contains(&Leaf::Integer(1));
            (kind != Kind::Graphics || !is_flag).then_some(()).ok_or("an `i1` argument of `amdgpu_gfx`")?;
            let may_take_vgprs = kind != Kind::Graphics || !attributes.is_inreg;
            for dword in dwords(&parameter.ty, first, attributes.extension) {
                let scalar = attributes.is_inreg.then(|| sgprs.next()).flatten().map(Home::Sgpr);
                let home = scalar
                    .or_else(|| may_take_vgprs.then(|| vgprs.next())?.map(Home::Vgpr))
                    .unwrap_or(Home::Stack(layout.stack_bytes));
                layout.stack_bytes += if let Home::Stack(_) = home { 4 } else { 0 };
                layout.arguments.extend(at(home, dword));
            }
        }
        layout.place_results(function, kind)?;
        Ok(layout)
    }

    fn place_results(&mut self, function: &Function, kind: Kind) -> Result<(), &'static str> {
        (!function.result_attributes.is_inreg).then_some(()).ok_or("an `inreg` result")?;
        let (leaves, mut sgprs) = (function.result.leaves(), 0..44);
        // A result that needs more VGPRs than the function may have goes to memory.
        let is_capped =
            ["amdgpu-num-vgpr", "amdgpu-waves-per-eu"].iter().any(|it| function.attribute(it).is_some());
        let mut vgprs = 0..match kind {
            Kind::Kernel | Kind::Shader => 136,
            _ if is_capped => 24,
            Kind::Callable => 32,
            Kind::Graphics => 64,
        };
        for dword in dwords(&function.result, 0, function.result_attributes.extension) {
            // A shader returns all but short floats in SGPRs.
            let is_scalar =
                kind == Kind::Shader && !matches!(leaves[dword[0].leaf], Leaf::Float(it) if it.width() <= 32);
            let home = if is_scalar { sgprs.next().map(Home::Sgpr) } else { vgprs.next().map(Home::Vgpr) };
            self.results.extend(at(home.ok_or("a result that may be returned in memory")?, dword));
        }
        Ok(())
    }
}

/// Where each of a kernel's arguments is in their block, and where they end.
pub fn kernel_offsets(function: &Function, triple: &str) -> (Vec<u64>, u64) {
    // With no runtime named, nine dwords about the grid come first.
    let start = if ["amdhsa", "amdpal", "mesa3d"].iter().any(|it| triple.contains(it)) { 0 } else { 36 };
    let mut end = 0_u64;
    let offsets = function.parameters.iter().map(|it| {
        let (ty, align) =
            it.attributes.by_reference.as_ref().map_or((&it.ty, None), |ty| (ty, it.attributes.align));
        let offset = end.next_multiple_of(align.unwrap_or(ty.align()));
        end = offset + ty.stride();
        start + offset
    });
    (offsets.collect(), start + end)
}
