//! The llc of a run: the machine that it builds for, and the passes that it has.

use std::collections::BTreeSet;

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::llc::{DEFAULT_TRIPLE, Flags, Llc, Passes, SetupError, WAVE_FEATURES};
use wavecheck_interop::mir::Ir;
use wavecheck_interop::tool::ToolError;

use super::{Claim, ID_FEATURES, TargetId, agree, refusal, resolve};
use crate::report::{Diagnostic, Status};

const ARCHITECTURE: &str = "amdgcn";
/// The calling conventions that llc refuses under HSA, and the triple of a module that has one and names none.
const SHADERS: [&str; 11] = [
    "amdgpu_vs",
    "amdgpu_ls",
    "amdgpu_hs",
    "amdgpu_es",
    "amdgpu_gs",
    "amdgpu_ps",
    "amdgpu_cs",
    "amdgpu_cs_chain",
    "amdgpu_cs_chain_preserve",
    "amdgpu_gfx",
    "amdgpu_gfx_whole_wave",
];
const SHADER_TRIPLE: &str = "amdgcn-amd-amdpal";

/// How many GPUs the functions of a module may be for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpus {
    /// The module becomes one code object.
    One,
    /// Each function is looked at by itself. As in llc, `-mcpu` is for those that name no GPU.
    EachItsOwn,
}

/// An llc that is set up for one module of IR, and has accepted its flags.
#[derive(Clone, Debug)]
pub struct Build {
    /// Its flags name the whole machine.
    pub llc: Llc,
    /// None for llc's generic GPU.
    pub gpu: Option<TargetId>,
    pub passes: Passes,
    /// Whether the module defines any.
    pub has_functions: bool,
}

impl Build {
    /// `name` is what the user calls `ir`, and `asked` is the value of `--target`.
    pub fn of(
        name: &str,
        ir: &[u8],
        llc: &Llc,
        asked: Option<&str>,
        gpus: Gpus,
    ) -> Result<Build, Diagnostic> {
        let (flags, text) = (flags_of(llc)?, llc.readable(ir).map_err(|error| error.in_file(name))?);
        let module = Ir::read(&text);
        let (own_triple, of_triple) = module.triple().map(in_old_spelling).unzip();
        check_architecture(&flags, Claim::of(own_triple.as_deref(), name))?;
        for attributes in module.functions() {
            check_wave(attributes.features(), &flags, name)?;
        }
        let named: Vec<Claim<&str>> = gpu_claims(&module, name).collect();
        let of_flags: Vec<Claim<&str>> = Claim::of(asked, "--target")
            .into_iter()
            .chain(Claim::of(flags.cpu.as_deref(), "-mcpu"))
            .chain(Claim::of(of_triple.as_ref().and_then(Option::as_deref), name))
            .collect();
        let gpu = if gpus == Gpus::EachItsOwn && asked.is_none() {
            let has_unnamed = module.functions().any(|it| it.get("target-cpu").is_none());
            default_gpu(&named, of_flags, has_unnamed)?
        } else {
            resolve(named.iter().cloned().chain(of_flags))?
        };
        let has_shaders = module.functions().any(|it| it.convention.is_some_and(|it| SHADERS.contains(&it)));
        let for_shaders = (has_shaders && flags.arch.is_none()).then_some(SHADER_TRIPLE);
        let triple = own_triple.as_deref().or(for_shaders).filter(|_| flags.triple.is_none());
        let llc = for_gpu(llc, &flags, gpu.as_ref())?.with(triple.map(|it| format!("-mtriple={it}")));
        let passes = llc.passes("")?;
        // llc warns of a GPU that it lacks only once it meets a function for it.
        for other in named.iter().filter(|it| gpu.as_ref().is_none_or(|gpu| gpu.processor != it.value)) {
            llc.with([format!("-mcpu={}", other.value)]).passes("")?;
        }
        Ok(Build { llc, gpu, passes, has_functions: module.functions().next().is_some() })
    }

    /// The MIR of `ir` at a place such as `-stop-before=greedy`.
    pub fn mir(&self, ir: &[u8], stop: &str) -> Result<String, ToolError> {
        self.llc.mir("", ir, stop)
    }

    /// Why its final code cannot be run on the model, if it cannot.
    pub fn unmodelled(&self) -> Option<String> {
        match &self.gpu {
            _ if self.llc.read_flags().has_new_pass_manager => {
                Some("llc emits no code under its new pass manager".to_owned())
            }
            None => Some("no one GPU is named".to_owned()),
            Some(gpu) => {
                gpu.modelled::<Target>().is_err().then(|| format!("there is no model of {}", gpu.processor))
            }
        }
    }

    /// The GPU, for work that needs one that wavecheck models.
    pub fn target(&self) -> Result<Target, Diagnostic> {
        self.gpu.as_ref().ok_or_else(super::unnamed)?.modelled()
    }
}

/// The machine that llc is to build `.wave` programs for, as far as the command line says.
#[derive(Clone, Debug)]
pub struct ProgramTarget {
    pub llc: Llc,
    /// Empty if none is named.
    pub targets: Vec<Target>,
    pub wave: Option<WaveSize>,
}

impl ProgramTarget {
    /// `asked` and `wave` are the values of `--target` and `--wave`.
    pub fn of(llc: &Llc, asked: &[Target], wave: Option<WaveSize>) -> Result<ProgramTarget, Diagnostic> {
        let flags = flags_of(llc)?;
        check_architecture(&flags, Some(Claim::new(DEFAULT_TRIPLE, "the program's IR")))?;
        if let Some(triple) = flags.triple.as_ref().filter(|it| !is_hsa(it)) {
            return Err(refusal(format!("programs run as HSA kernels, so -mtriple cannot be {triple}")));
        }
        let (mut gpu, mut targets) = (None, asked.to_vec());
        if let Some(cpu) = Claim::of(flags.cpu.as_deref(), "-mcpu") {
            gpu = resolve(asked.iter().map(|it| Claim::new(it.name(), "--target")).chain([cpu]))?;
            targets = gpu.iter().map(TargetId::modelled).collect::<Result<_, _>>()?;
        }
        let of_flags = flags.waves().map(|wave| Claim::new(wave, "-mattr"));
        let wave = agree("wave sizes", Claim::of(wave, "--wave").into_iter().chain(of_flags))?;
        if let Some(wave) = wave
            && let Some(target) = targets.iter().find(|target| !target.wave_sizes().contains(&wave))
        {
            return Err(refusal(format!("{target} has no waves of {wave} lanes")));
        }
        let resolved = ProgramTarget { llc: for_gpu(llc, &flags, gpu.as_ref())?, targets, wave };
        let or_default = resolved.targets.is_empty().then(Target::default);
        resolved
            .targets
            .iter()
            .copied()
            .chain(or_default)
            .try_for_each(|target| resolved.try_flags(target))?;
        Ok(resolved)
    }

    /// Refuses flags that llc does not take, which would otherwise seem a fault of every program.
    fn try_flags(&self, target: Target) -> Result<(), Diagnostic> {
        match self.llc.passes(target.name()) {
            // LLVM aborts on some flags that it does not support.
            Err(SetupError::Tool(error)) if error.stderr().contains("LLVM ERROR:") => {
                Err(Diagnostic::from(error).with_status(Status::BadInput))
            }
            // Any other crash or hang is the compiler's fault, and is found again with a program to show for it.
            Ok(_) | Err(SetupError::Tool(ToolError::Crashed { .. } | ToolError::TimedOut { .. })) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// One claim for each GPU that some function of `module` names.
pub(crate) fn gpu_claims<'a>(module: &Ir<'a>, name: &str) -> impl Iterator<Item = Claim<&'a str>> {
    let named = module.functions().filter_map(|it| it.get("target-cpu")).filter(|it| !it.is_empty());
    BTreeSet::from_iter(named).into_iter().map(move |gpu| Claim::new(gpu, name))
}

/// The processor that llc takes where nothing names one.
pub(crate) fn generic_gpu(triple: Option<&str>) -> &'static str {
    if triple.is_some_and(is_hsa) { "generic-hsa" } else { "generic" }
}

/// LLVM 23 writes `amdgpu9.42-amd-amdhsa` for gfx942. Gives the triple that every llc knows, and any GPU that it named.
fn in_old_spelling(triple: &str) -> (String, Option<String>) {
    let Some(rest) = triple.strip_prefix("amdgpu") else { return (triple.to_owned(), None) };
    let (version, system) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
    let gpu = version
        .split_once('.')
        .filter(|it| it.1.len() == 2)
        .map(|(major, minor)| format!("gfx{major}{minor}"));
    (format!("{ARCHITECTURE}{system}"), gpu)
}

fn is_hsa(triple: &str) -> bool {
    triple.split('-').any(|part| part == "amdhsa")
}

fn flags_of(llc: &Llc) -> Result<Flags, Diagnostic> {
    let flags = llc.read_flags();
    if flags.others.iter().any(|it| it.as_encoded_bytes().starts_with(b"@")) {
        return Err(refusal("a response file may hide the target: give llc's flags themselves"));
    }
    Ok(flags)
}

/// The `-mcpu` for a module whose functions may each name a GPU. One that no function would be built for is a conflict.
fn default_gpu(
    named: &[Claim<&str>],
    of_flags: Vec<Claim<&str>>,
    has_unnamed: bool,
) -> Result<Option<TargetId>, Diagnostic> {
    let with = |claim: &Claim<&str>| resolve([claim.clone()].into_iter().chain(of_flags.iter().cloned()));
    match named {
        [first, ..] if !has_unnamed && !of_flags.is_empty() => {
            named.iter().map(with).find(Result::is_ok).unwrap_or_else(|| with(first))
        }
        [only] if !has_unnamed => with(only),
        _ => resolve(of_flags),
    }
}

/// `llc` with flags that name `gpu` as it takes that: it knows no target ids.
fn for_gpu(llc: &Llc, flags: &Flags, gpu: Option<&TargetId>) -> Result<Llc, Diagnostic> {
    let Some(TargetId { processor, features }) = gpu else { return Ok(llc.clone()) };
    for name in ID_FEATURES {
        let last = |features: &'_ [String]| features.iter().rfind(|it| it[1..] == *name).cloned();
        let claims = [Claim::of(last(features), "the target id"), Claim::of(last(&flags.features), "-mattr")];
        agree("target features", claims.into_iter().flatten())?;
    }
    let cpu = (flags.cpu.as_ref() != Some(processor)).then(|| format!("-mcpu={processor}"));
    Ok(llc.with(cpu).with(features.iter().map(|feature| format!("-mattr={feature}"))))
}

/// As in llc, `-mtriple` may give a file another operating system. Another architecture is a conflict.
fn check_architecture(flags: &Flags, of_file: Option<Claim<&str>>) -> Result<(), Diagnostic> {
    let claims =
        [of_file, Claim::of(flags.triple.as_deref(), "-mtriple"), Claim::of(flags.arch.as_deref(), "-march")];
    let architectures = claims.into_iter().flatten().filter_map(|Claim { value, origin }| {
        Claim::of(value.split('-').next().filter(|it| !matches!(*it, "" | "unknown")), origin)
    });
    match agree("architectures", architectures)? {
        None | Some(ARCHITECTURE) => Ok(()),
        Some("r600") => Err(Diagnostic::new(
            Status::Undecided,
            "unsupported",
            "r600 is another back end than amdgcn, and is not known",
        )),
        Some(other) => Err(refusal(format!("the architecture is {other}, and only {ARCHITECTURE} is known"))),
    }
}

/// llc appends its `-mattr` to a function's own features, which must then leave only one wave size on.
fn check_wave<'a>(
    own: impl Iterator<Item = &'a str>,
    flags: &'a Flags,
    name: &str,
) -> Result<(), Diagnostic> {
    let of_flags = flags.features.iter().map(|feature| (feature.as_str(), "-mattr"));
    let all: Vec<(&str, &str)> = own.map(|feature| (feature, name)).chain(of_flags).collect();
    let enabled = WAVE_FEATURES.into_iter().filter_map(|(feature, wave)| {
        let (last, origin) = all.iter().rfind(|(it, _)| it.get(1..) == Some(feature))?;
        last.starts_with('+').then(|| Claim::new(wave, origin))
    });
    agree("wave sizes", enabled).map(drop)
}

impl From<SetupError> for Diagnostic {
    fn from(error: SetupError) -> Diagnostic {
        match error {
            SetupError::Tool(error) => error.into(),
            SetupError::UnknownGpu(_) | SetupError::UnknownFeature(_) => refusal(error),
            SetupError::NoAllocator => Diagnostic::new(Status::BadInput, "tool", error),
        }
    }
}
