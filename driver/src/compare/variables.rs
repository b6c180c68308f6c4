//! Where two runs leave other values in the variables that the host can read.

use wavecheck_impl::engine::{Event, Variable};
use wavecheck_launch::Order;

use super::build::{Manner, Ran, Scrutiny};
use super::search::Input;
use super::trial::{Outcome, Pair, Reason};
use crate::report::{Diagnostic, Status};

/// The first byte that differs, by its variable and offset, with its value in each run.
pub(super) fn difference([first, second]: [&Ran; 2]) -> Option<(&Variable, usize, [u8; 2])> {
    first.variables.iter().find_map(|ours| {
        let theirs = second.variables.iter().find(|it| it.name == ours.name)?;
        let mut bytes = ours.bytes.iter().zip(&theirs.bytes).enumerate();
        let (offset, (&a, &b)) = bytes.find(|(_, (a, b))| a != b)?;
        (ours.changed_words + theirs.changed_words > 0).then_some((ours, offset, [a, b]))
    })
}

impl Pair<'_> {
    /// For an input on which the builds agree in their buffers, but not in their variables.
    pub(super) fn examine_variables(&mut self, input: &Input, manners: [Manner; 2]) -> Outcome {
        let [first, second] = [0, 1].map(|side| {
            self.builds[side].run(input, Manner { scrutiny: Scrutiny::Watched, ..manners[side] })
        });
        let runs = [&first, &second];
        // Races are watched for in buffers only. One on a variable shows in that the order of work items matters.
        let reordered = self.builds[0].run(input, Manner { order: Order::Descending, ..manners[0] });
        let is_racing = first.seeded.conflicts().is_some_and(|it| it.race().is_some());
        let Some((variable, offset, bytes)) =
            difference(runs).filter(|_| !is_racing && difference([&first, &reordered]).is_none())
        else {
            return Outcome::Void(Reason::Race, None);
        };
        if let Some(reason) = self.excuse(input, runs, manners) {
            return Outcome::Void(reason, None);
        }
        let message =
            format!("the two builds leave different values at byte {offset} of `{}`", variable.name);
        let notes = self.names.iter().zip(bytes).map(|(name, byte)| format!("{name} leaves {byte:#04x}"));
        let diagnostic =
            notes.fold(Diagnostic::new(Status::Fault, "different-stores", message), Diagnostic::note);
        let may_round = !self.is_exact && runs.iter().any(|run| run.has_seen(Event::Rounding));
        Outcome::Finding(if may_round {
            diagnostic.excused("but that may come of rounding; --exact allows for none")
        } else {
            diagnostic
        })
    }
}
