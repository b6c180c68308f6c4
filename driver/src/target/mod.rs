//! The one target of a run, from all that name one: the file, `--target` and llc's flags.

mod llc;

use std::fmt;
use std::str::FromStr;

use crate::report::{Diagnostic, Status};
pub use llc::{Build, Gpus, ProgramTarget};
pub(crate) use llc::{generic_gpu, gpu_claims};

/// AMD's product names, each with its processor, from the table of processors in LLVM's `AMDGPUUsage`.
const ALIASES: [(&str, &str); 18] = [
    ("tahiti", "gfx600"),
    ("pitcairn", "gfx601"),
    ("verde", "gfx601"),
    ("hainan", "gfx602"),
    ("oland", "gfx602"),
    ("kaveri", "gfx700"),
    ("hawaii", "gfx701"),
    ("kabini", "gfx703"),
    ("mullins", "gfx703"),
    ("bonaire", "gfx704"),
    ("carrizo", "gfx801"),
    ("iceland", "gfx802"),
    ("tonga", "gfx802"),
    ("fiji", "gfx803"),
    ("polaris10", "gfx803"),
    ("polaris11", "gfx803"),
    ("tongapro", "gfx805"),
    ("stoney", "gfx810"),
];

/// The amdgcn processors of LLVM 19 and 22.
const PROCESSORS: &str = "generic generic-hsa gfx600 gfx601 gfx602 gfx700 gfx701 gfx702 gfx703 gfx704 gfx705 \
    gfx801 gfx802 gfx803 gfx805 gfx810 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c gfx940 gfx941 \
    gfx942 gfx950 gfx1010 gfx1011 gfx1012 gfx1013 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036 \
    gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 gfx1250 gfx1251 \
    gfx9-generic gfx9-4-generic gfx10-1-generic gfx10-3-generic gfx11-generic gfx12-generic";

/// The features that a target id can set.
const ID_FEATURES: [&str; 2] = ["sramecc", "xnack"];

/// What one source says of the target.
#[derive(Clone, Debug)]
pub struct Claim<T> {
    pub value: T,
    /// As a message names it, such as `--target` or a file's name.
    pub origin: String,
}

impl<T> Claim<T> {
    pub fn new(value: T, origin: impl ToString) -> Claim<T> {
        Claim { value, origin: origin.to_string() }
    }

    /// The claim of a source that may make none.
    pub fn of(value: Option<T>, origin: impl ToString) -> Option<Claim<T>> {
        value.map(|value| Claim::new(value, origin))
    }
}

/// The value of all the claims, or none if there are none. `what` names it if two differ: "wave size", say.
pub fn agree<T: PartialEq + fmt::Display>(
    what: &str,
    claims: impl IntoIterator<Item = Claim<T>>,
) -> Result<Option<T>, Diagnostic> {
    let mut claims = claims.into_iter();
    let Some(first) = claims.next() else { return Ok(None) };
    match claims.find(|claim| claim.value != first.value) {
        Some(other) => Err(refusal(format!(
            "conflicting {what}: {} says {}, but {} says {}",
            first.origin, first.value, other.origin, other.value
        ))),
        None => Ok(Some(first.value)),
    }
}

/// The one GPU that the claims name, each by a processor, a product name or a target id.
pub fn resolve<'a>(claims: impl IntoIterator<Item = Claim<&'a str>>) -> Result<Option<TargetId>, Diagnostic> {
    let parse = |Claim { value, origin }: Claim<&str>| match value.parse::<TargetId>() {
        Ok(value) => Ok(Claim { value, origin }),
        Err(why) => Err(refusal(format!("{origin} says `{value}`, but {why}"))),
    };
    let ids: Vec<Claim<TargetId>> = claims.into_iter().map(parse).collect::<Result<_, _>>()?;
    let processor = agree("targets", ids.iter().map(|id| Claim::new(&id.value.processor, &id.origin)))?;
    let mut features = Vec::new();
    for name in ID_FEATURES {
        let settings = ids.iter().filter_map(|id| {
            Claim::of(id.value.features.iter().find(|feature| feature[1..] == *name), &id.origin)
        });
        features.extend(agree("target features", settings)?.cloned());
    }
    Ok(processor.map(|processor| TargetId { processor: processor.clone(), features }))
}

/// As [`resolve`], for work that needs a GPU which wavecheck models. `T` is the `Target` of one vendor or of both.
pub fn require<'a, T: FromStr<Err: fmt::Display>>(
    claims: impl IntoIterator<Item = Claim<&'a str>>,
) -> Result<T, Diagnostic> {
    resolve(claims)?.ok_or_else(unnamed)?.modelled()
}

pub(crate) fn unnamed() -> Diagnostic {
    refusal("the file names no target: give one with --target")
}

pub(crate) fn refusal(message: impl ToString) -> Diagnostic {
    Diagnostic::new(Status::BadInput, "target", message)
}

/// A processor with its settings, such as `gfx90a:xnack+`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetId {
    /// Never a product name: `fiji` is `gfx803`.
    pub processor: String,
    /// As `-mattr` takes them, such as `+xnack`.
    pub features: Vec<String>,
}

impl TargetId {
    /// The GPU, if wavecheck models it.
    pub fn modelled<T: FromStr<Err: fmt::Display>>(&self) -> Result<T, Diagnostic> {
        self.processor.parse().map_err(refusal)
    }

    /// Refuses what is no AMD GPU, where there is no llc to ask.
    pub fn known_to_llvm(self) -> Result<TargetId, Diagnostic> {
        if PROCESSORS.split(' ').any(|known| known == self.processor) {
            Ok(self)
        } else {
            Err(refusal(format!("unknown target `{}`: LLVM has no such AMD GPU", self.processor)))
        }
    }
}

impl FromStr for TargetId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<TargetId, &'static str> {
        let mut parts = text.split(':');
        let name = parts.next().filter(|name| !name.is_empty()).ok_or("that names no GPU")?;
        let processor = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, it)| it);
        let mut features: Vec<String> = Vec::new();
        for part in parts {
            let feature = part.strip_suffix(['+', '-']).filter(|feature| {
                ID_FEATURES.contains(feature) && features.iter().all(|earlier| earlier[1..] != **feature)
            });
            let feature =
                feature.ok_or("a target id can set only `sramecc` and `xnack`, as in `gfx90a:xnack+`")?;
            features.push(format!("{}{feature}", &part[feature.len()..]));
        }
        Ok(TargetId { processor: processor.to_owned(), features })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(names: &[&str]) -> Result<Option<TargetId>, String> {
        let claims =
            names.iter().zip(["a.ll", "--target", "-mcpu"]).map(|(&name, origin)| Claim::new(name, origin));
        resolve(claims).map_err(|diagnostic| diagnostic.message().to_owned())
    }

    #[test]
    fn product_names_and_target_ids_agree_with_their_processors() {
        assert_eq!(resolved(&[]), Ok(None));
        assert_eq!(resolved(&["fiji", "gfx803"]).unwrap().unwrap().processor, "gfx803");
        let id = resolved(&["gfx90a:xnack+", "gfx90a", "gfx90a:sramecc-"]).unwrap().unwrap();
        assert_eq!(id.features, ["-sramecc", "+xnack"]);
    }

    #[test]
    fn a_conflict_names_both_origins() {
        assert_eq!(
            resolved(&["gfx900", "gfx900", "gfx942"]).unwrap_err(),
            "conflicting targets: a.ll says gfx900, but -mcpu says gfx942"
        );
        assert!(resolved(&["gfx90a:xnack+", "gfx90a:xnack-"]).unwrap_err().contains("--target says -xnack"));
        for wrong in ["", "gfx90a:", "gfx90a:xnack", "gfx90a:fast+", "gfx90a:xnack+:xnack-"] {
            assert!(resolved(&[wrong]).is_err(), "{wrong}");
        }
    }
}
