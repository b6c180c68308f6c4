//! The user's flags for llc, read as LLVM's option parser reads them.

use std::ffi::OsString;

use wavecheck_core::lanes::WaveSize;

/// The flags that say what llc prints and where. wavecheck chooses that itself, so a test's RUN line serves as it is.
const OUTPUT: [&str; 8] = [
    "o",
    "filetype",
    "stop-before",
    "stop-after",
    "debug-pass",
    "print-before",
    "print-after",
    "filter-print-funcs",
];
const MACHINE: [&str; 4] = ["mtriple", "march", "mcpu", "mattr"];
const START: [&str; 2] = ["start-before", "start-after"];
pub const WAVE_FEATURES: [(&str, WaveSize); 2] =
    [("wavefrontsize32", WaveSize::W32), ("wavefrontsize64", WaveSize::W64)];

/// Where a flag is given twice the last counts, but every `-mattr` does.
#[derive(Clone, Debug, Default)]
pub struct Flags {
    pub triple: Option<String>,
    pub arch: Option<String>,
    pub cpu: Option<String>,
    /// Such as `+xnack`, each with its sign.
    pub features: Vec<String>,
    /// Where the user has llc stop, such as `-stop-after=legalizer`. It may not be able to go on from there.
    pub stop: Option<String>,
    pub has_new_pass_manager: bool,
    /// Those of `-run-pass`.
    pub run_passes: Vec<String>,
    /// `-start-before` or `-start-after`.
    pub(super) start: Vec<String>,
    /// All that llc gets as they are.
    pub others: Vec<OsString>,
}

impl Flags {
    pub fn read(words: &[OsString]) -> Flags {
        let (mut flags, mut words) = (Flags::default(), words.iter());
        while let Some(word) = words.next() {
            let option = word.to_str().and_then(|it| it.strip_prefix("--").or(it.strip_prefix('-')));
            let Some(option) = option else {
                flags.others.push(word.clone());
                continue;
            };
            let (name, joined) = option.split_once('=').map_or((option, None), |(name, it)| (name, Some(it)));
            let takes_value =
                OUTPUT.iter().chain(&MACHINE).chain(&START).chain(&["run-pass"]).any(|it| *it == name);
            let value = || joined.map(String::from).or_else(|| Some(words.next()?.to_string_lossy().into()));
            match takes_value.then(value).flatten() {
                Some(value) => flags.set(name, value),
                // The first is standard input, and the second leaves the edges out of MIR.
                None if matches!(name, "" | "simplify-mir") => {}
                None => {
                    if name == "enable-new-pm" {
                        flags.has_new_pass_manager =
                            !matches!(joined, Some("0" | "false" | "False" | "FALSE"));
                    }
                    flags.others.push(word.clone());
                }
            }
        }
        flags
    }

    fn set(&mut self, name: &str, value: String) {
        let given = Some(value.clone()).filter(|it| !it.is_empty());
        match name {
            "mtriple" => self.triple = given,
            "march" => self.arch = given,
            "mcpu" => self.cpu = given,
            "mattr" => self.features.extend(value.split(',').filter(|it| !it.is_empty()).map(signed)),
            "stop-before" | "stop-after" => self.stop = Some(format!("-{name}={value}")),
            "run-pass" => self.run_passes.extend(value.split(',').map(String::from)),
            _ if START.contains(&name) => self.start.push(format!("-{name}={value}")),
            _ => {}
        }
    }

    /// The wave size that each of the two features asks for, by being on or by leaving only the other.
    pub fn waves(&self) -> impl Iterator<Item = WaveSize> {
        (0..2).filter_map(|own| {
            let last = self.features.iter().rfind(|it| it[1..] == *WAVE_FEATURES[own].0)?;
            Some(WAVE_FEATURES[if last.starts_with('+') { own } else { 1 - own }].1)
        })
    }

    /// The flags that choose the machine.
    pub(super) fn machine(&self) -> impl Iterator<Item = String> {
        let features = Some(self.features.join(",")).filter(|it| !it.is_empty());
        let values = [self.triple.clone(), self.arch.clone(), self.cpu.clone(), features];
        MACHINE.into_iter().zip(values).filter_map(|(name, value)| Some(format!("-{name}={}", value?)))
    }
}

/// LLVM turns a feature with no sign on, and ignores case.
fn signed(feature: &str) -> String {
    format!("{}{}", if feature.starts_with(['+', '-']) { "" } else { "+" }, feature.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> Flags {
        Flags::read(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn a_value_is_joined_or_follows_after_one_dash_or_two() {
        let flags = read("-mcpu=gfx900 --mcpu gfx942 -mtriple amdgcn-- --mattr=+xnack -mattr -a,b -O1");
        assert!(flags.machine().eq(["-mtriple=amdgcn--", "-mcpu=gfx942", "-mattr=+xnack,-a,+b"]));
        assert_eq!(flags.others, ["-O1"]);
    }

    #[test]
    fn what_chooses_the_output_is_dropped() {
        let flags = read("-o - -filetype obj - -stop-after=greedy -simplify-mir -enable-new-pm -mcpu");
        assert_eq!((flags.stop.as_deref(), flags.has_new_pass_manager), (Some("-stop-after=greedy"), true));
        assert_eq!(flags.others, ["-enable-new-pm", "-mcpu"]);
    }
}
