//! The ways in which a campaign has llc build a module.

use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::llc::Llc;

use super::generate::Machine;
use crate::generate::Dice;

pub(super) const GLOBAL_ISEL: &str = "-global-isel";
const WAVE64: &str = "-mattr=+wavefrontsize64";

/// One thing that is varied, unless the user's own flags have settled it.
struct Knob {
    /// What a flag that settles it holds.
    key: &'static str,
    /// It is turned in one module of so many.
    odds: usize,
    choices: &'static [&'static str],
    /// An instruction without which a GPU has no use for it.
    needs: Option<&'static str>,
}

const KNOBS: [Knob; 6] = [
    Knob { key: GLOBAL_ISEL, odds: 3, choices: &[GLOBAL_ISEL], needs: None },
    Knob { key: "-O", odds: 4, choices: &["-O0", "-O0", "-O1", "-O3"], needs: None },
    Knob {
        key: "true16",
        odds: 3,
        choices: &["-mattr=+real-true16", "-mattr=-real-true16"],
        needs: Some("v_mov_b16_e32"),
    },
    Knob { key: "flat-scratch", odds: 12, choices: &["-mattr=+enable-flat-scratch"], needs: None },
    Knob {
        key: "atomic-optimizer",
        odds: 6,
        choices: &["-amdgpu-atomic-optimizer-strategy=DPP"],
        needs: None,
    },
    Knob { key: "sched-strategy", odds: 16, choices: &["-amdgpu-sched-strategy=max-ilp"], needs: None },
];

#[derive(Clone, Debug)]
pub(super) struct Setting {
    pub(super) machine: Machine,
    pub(super) triple: String,
    /// The flags that the campaign has added to the user's.
    pub(super) varied: Vec<&'static str>,
}

impl Setting {
    /// With no flag but the user's.
    pub(super) fn plain(user: &Llc, target: Target, triple: &str) -> Setting {
        let wave = user.read_flags().waves().next().unwrap_or(target.default_wave_size());
        Setting { machine: Machine { target, wave }, triple: triple.to_owned(), varied: Vec::new() }
    }

    pub(super) fn varied(mut self, user: &Llc, dice: &mut Dice) -> Setting {
        let target = self.machine.target;
        let is_open = |key: &str| !user.flags.iter().any(|it| it.to_string_lossy().contains(key));
        for Knob { key, odds, choices, needs } in KNOBS {
            let applies = needs.is_none_or(|it| target.table().opcodes(it).next().is_some());
            self.varied.extend((dice.one_in(odds) && applies && is_open(key)).then(|| dice.pick(choices)));
        }
        // GlobalISel cannot build all IR, and one such function would cost the whole module.
        self.varied.extend(self.is_global_isel().then_some("-global-isel-abort=0"));
        if dice.one_in(3) && self.machine.wave != WaveSize::W64 && is_open("wavefrontsize") {
            self.machine.wave = WaveSize::W64;
            self.varied.push(WAVE64);
        }
        self
    }

    pub(super) fn is_global_isel(&self) -> bool {
        self.varied.contains(&GLOBAL_ISEL)
    }

    pub(super) fn without(&self, flag: &str) -> Setting {
        Setting { varied: self.varied.iter().copied().filter(|&it| it != flag).collect(), ..self.clone() }
    }

    pub(super) fn llc(&self, user: &Llc) -> Llc {
        let machine = [format!("-mtriple={}", self.triple), format!("-mcpu={}", self.machine.target)];
        Llc { program: user.program.clone(), flags: Vec::new() }
            .with(machine)
            .with(&self.varied)
            .with(&user.flags)
    }
}
