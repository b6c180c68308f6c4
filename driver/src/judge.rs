//! Puts what the checker and the problem executor find into the words and places of the user's file.

use wavecheck_check::execute::{self, Coverage, Failure, Runs};
use wavecheck_check::{BrokenRule, Fault, Loss, LostValue, Malformed, Rule, Verdict};
use wavecheck_core::problem::{Allocation, BlockId, Edit, InstId, Location, Part, Problem, Site};
use wavecheck_core::source::Span;
use wavecheck_impl::alloc::AllocError;

use crate::report::{Diagnostic, Status};

/// Where the parts of a problem came from. Each front end has one.
pub trait Origins {
    /// None for an instruction that the front end made up.
    fn inst_span(&self, inst: InstId) -> Option<Span>;

    fn part_name(&self, part: Part) -> String;

    /// For an instruction that is not a line of the file.
    fn inst_text(&self, _inst: InstId) -> Option<String> {
        None
    }

    fn block_name(&self, block: BlockId) -> String {
        block.to_string()
    }

    /// Where the front end has names of its own for places.
    fn location_name(&self, _location: Location) -> Option<String> {
        None
    }

    /// For an edit that is in the user's file, by its index.
    fn edit_span(&self, _edit: usize) -> Option<Span> {
        None
    }
}

/// An allocation that is being judged.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub problem: &'a Problem,
    pub allocation: &'a Allocation,
    pub origins: &'a dyn Origins,
}

/// The report of a problem that the allocator refused.
pub fn refusal(error: &AllocError, origins: &dyn Origins) -> Diagnostic {
    let diagnostic = match error {
        AllocError::Unsupported { .. } | AllocError::BankTooLarge => {
            Diagnostic::new(Status::Undecided, "unsupported", error)
        }
        _ => Diagnostic::new(Status::BadInput, "out-of-registers", error),
    };
    let names =
        |parts: &[Part]| parts.iter().map(|&part| origins.part_name(part)).collect::<Vec<_>>().join(", ");
    let remark = match error {
        AllocError::DoesNotFit { parts, .. } => format!("needs {} at once", names(parts)),
        AllocError::OverPressure { live, .. } => format!("live here: {}", names(live)),
        _ => String::new(),
    };
    error
        .inst()
        .and_then(|inst| origins.inst_span(inst))
        .into_iter()
        .fold(diagnostic, |diagnostic, span| diagnostic.at(span, &remark))
}

/// The refusal of a build that has no solver.
pub fn without_z3() -> Diagnostic {
    Diagnostic::new(Status::BadInput, "no-solver", "this wavecheck was built without Z3")
        .note("in a checkout, `scripts/prove` installs Z3 and builds with it")
        .note("with Z3 4.13 or later installed, add `--features smt` to `cargo install`")
}

impl Judged<'_> {
    /// Has z3 decide whether any run with at most so many rounds in each loop shows a fault.
    #[cfg(feature = "smt")]
    pub fn solve(&self, rounds: u32) -> Result<(), Diagnostic> {
        use wavecheck_smt::{Equivalence, Outcome, Proof, Settings};
        wavecheck_check::well_formed(self.problem, self.allocation)
            .map_err(|malformed| self.malformed(&malformed))?;
        let property =
            Equivalence { problem: self.problem.clone(), allocation: self.allocation.clone(), rounds };
        match Proof::new(String::new(), property).run(Settings::default()).0 {
            Outcome::Proved => Ok(()),
            Outcome::Refuted(run) => {
                Err(Diagnostic::new(Status::Fault, "refuted", format!("z3 finds a run in which {run}")))
            }
            Outcome::Vacuous => Err(Diagnostic::new(Status::Undecided, "vacuous", "z3 finds no run at all")),
            Outcome::Unknown(why) => {
                Err(Diagnostic::new(Status::Undecided, "not-solved", format!("z3 could not decide: {why}")))
            }
        }
    }

    #[cfg(not(feature = "smt"))]
    pub fn solve(&self, _rounds: u32) -> Result<(), Diagnostic> {
        Err(without_z3())
    }

    /// The checker, and z3 too if it is given a bound. For a fault, z3 adds a run that shows it.
    pub fn check_and_solve(&self, rounds: Option<u32>) -> Result<(), Diagnostic> {
        match (self.check(), rounds.map(|rounds| self.solve(rounds))) {
            (Err(fault), Some(Err(solved))) => Err(fault.note(solved.message())),
            (Err(fault), Some(Ok(()))) => Err(fault.note("z3 finds no run that shows it within the bound")),
            (checked, solved) => checked.and(solved.unwrap_or(Ok(()))),
        }
    }

    /// Runs the static checker.
    pub fn check(&self) -> Result<(), Diagnostic> {
        self.verdict(&wavecheck_check::check(self.problem, self.allocation)).map_or(Ok(()), Err)
    }

    /// Runs the problem with and without the allocation.
    pub fn execute(&self, seed: u64) -> Result<Coverage, Diagnostic> {
        execute::execute(self.problem, self.allocation, Runs { seed, ..Runs::default() })
            .map_err(|it| self.failure(&it))
    }

    /// The report of the checker's verdict, unless the allocation holds.
    pub fn verdict(&self, verdict: &Verdict) -> Option<Diagnostic> {
        match verdict {
            Verdict::Holds => None,
            Verdict::Fault(fault) => Some(self.fault(fault)),
            Verdict::Undecided(why) => {
                let diagnostic = Diagnostic::new(Status::Undecided, "not-followed", why);
                Some(
                    why.site().into_iter().fold(diagnostic, |diagnostic, site| {
                        self.remark(diagnostic, site, "cannot be followed")
                    }),
                )
            }
        }
    }

    fn fault(&self, fault: &Fault) -> Diagnostic {
        match fault {
            Fault::Malformed(malformed) => self.malformed(malformed),
            Fault::Broken(broken) => self.broken(fault.code(), broken),
            Fault::Lost(lost) => self.lost(fault.code(), lost),
        }
    }

    /// The report of a failed run of the problem executor.
    fn failure(&self, failure: &Failure) -> Diagnostic {
        let mismatch = match failure {
            Failure::Malformed(malformed) => return self.malformed(malformed),
            Failure::Mismatch(mismatch) => mismatch,
        };
        let (value, location) = (self.part(mismatch.part), self.location(mismatch.location));
        let message = format!("when the allocation is run, {location} does not hold {value}");
        let remark = format!("reads other bytes in lanes {}", mismatch.lanes);
        self.remark(
            Diagnostic::new(Status::Fault, "wrong-input", message),
            Site::Inst(mismatch.reader),
            &remark,
        )
    }

    fn malformed(&self, malformed: &Malformed) -> Diagnostic {
        let diagnostic =
            Diagnostic::new(Status::Fault, Fault::Malformed(malformed.clone()).code(), malformed);
        // The edit may name a bank that does not exist, so it cannot be put into words.
        let span = malformed.site.and_then(|site| self.edit_span(site).or_else(|| self.inst_span(site)));
        span.into_iter().fold(diagnostic, |diagnostic, span| diagnostic.at(span, ""))
    }

    fn broken(&self, code: &'static str, broken: &BrokenRule) -> Diagnostic {
        let complaint = match broken.rule {
            Rule::Class => "is outside the operand's class",
            Rule::Alignment => "is not aligned as the operand requires",
            Rule::Span => "makes the operand touch too many registers",
            Rule::Fixed => "is not where the operand is fixed",
            Rule::Home => "is not the value's home",
            Rule::Tie => "is not where the operand that it is tied to is",
            Rule::LateKill => "overlaps an input that is read late",
            Rule::OverlappingResults => "overlaps another result",
            Rule::Reserved => "is reserved",
        };
        let location = self.location(broken.location);
        let remark = match broken.part {
            Some(part) => format!("has {} in {location}", self.part(part)),
            None => format!("writes {location}"),
        };
        self.remark(
            Diagnostic::new(Status::Fault, code, format!("{location} {complaint}")),
            broken.site,
            &remark,
        )
    }

    fn lost(&self, code: &'static str, lost: &LostValue) -> Diagnostic {
        let (value, lanes) = (self.part(lost.part), lost.lanes);
        let [location, lost_from] = [lost.location, lost.lost_from].map(|location| self.location(location));
        let (how, deed) = match lost.loss {
            Loss::Overwritten => {
                ("is overwritten", format!("puts something else in {lost_from}, for {lanes}"))
            }
            Loss::InactiveLanes => {
                ("is clobbered in inactive lanes", format!("writes {lost_from} in {lanes} too"))
            }
            Loss::EarlyWrite => {
                ("is overwritten too early", format!("writes {lost_from} before it has read its sources"))
            }
            Loss::Call => ("is clobbered by a call", format!("clobbers {lost_from}, for {lanes}")),
            Loss::StaleLanes => {
                ("is moved while some lanes are inactive", format!("fills {lost_from}, but not in {lanes}"))
            }
            Loss::NeverArrives => {
                ("never gets there", format!("defines it for {lanes}, but not in {lost_from}"))
            }
            Loss::WrongRematerialization => {
                ("is rematerialized wrongly", format!("gives {lost_from} another result, for {lanes}"))
            }
        };
        let diagnostic =
            Diagnostic::new(Status::Fault, code, format!("{value} is read from {location}, but {how}"));
        let mut diagnostic = self.remark(diagnostic, lost.culprit, &deed);
        if lost.definition != lost.culprit {
            diagnostic = self.remark(diagnostic, lost.definition, &format!("defines {value}"));
        }
        let diagnostic = lost.moves.iter().fold(diagnostic, |diagnostic, &site| {
            self.remark(diagnostic, site, &self.propagation(site, lost.loss))
        });
        let diagnostic = self.remark(diagnostic, lost.reader, &format!("needs {value} in {location}"));
        let diagnostic = self
            .change_of_exec(lost)
            .into_iter()
            .fold(diagnostic, |diagnostic, span| diagnostic.at(span, "exec changes here"));
        let mut blocks: Vec<_> = lost.path.iter().map(|&block| self.origins.block_name(block)).collect();
        blocks.dedup();
        if blocks.len() < 2 {
            return diagnostic;
        }
        diagnostic.note(format!("in between, the wave runs {}", blocks.join(" -> ")))
    }

    /// What a move between the loss and the read does.
    fn propagation(&self, site: Site, loss: Loss) -> String {
        let edit = if let Site::Edit(index) = site { Some(&self.allocation.edits[index].1) } else { None };
        let verb = match edit {
            Some(Edit::Move { to: Location::Slot { .. } | Location::Lane { .. }, .. }) => "spills",
            Some(Edit::Move { from: Location::Slot { .. } | Location::Lane { .. }, .. }) => "reloads",
            _ => "copies",
        };
        format!("{verb} {}", if loss == Loss::StaleLanes { "the stale lanes" } else { "the wrong value" })
    }

    /// Where the lanes that a move left out can first come back.
    fn change_of_exec(&self, lost: &LostValue) -> Option<Span> {
        let at = self.allocation.inst_at(lost.culprit);
        let changes =
            |inst: &InstId| self.problem.changes_exec(*inst) && self.origins.inst_span(*inst).is_some();
        let path = lost.path.iter().flat_map(|&block| self.problem.blocks[block].insts());
        let change =
            path.skip_while(|&inst| inst < at).find(changes).filter(|_| lost.loss == Loss::StaleLanes);
        self.origins.inst_span(change?)
    }

    /// Says what `site` does: at its place in the file if it has one, or else in a note.
    fn remark(&self, diagnostic: Diagnostic, site: Site, deed: &str) -> Diagnostic {
        let inst = self.allocation.inst_at(site);
        let block = self.origins.block_name(self.problem.block_of(inst));
        match (site, self.edit_span(site), self.inst_span(site)) {
            (_, Some(span), _) | (Site::Inst(_), _, Some(span)) => {
                diagnostic.at(span, format!("this {deed}"))
            }
            (Site::Edit(index), _, Some(span)) => {
                diagnostic.at(span, format!("before this, {} {deed}", self.edit(index)))
            }
            (Site::Edit(index), ..) => {
                diagnostic.note(format!("before {inst} in {block}, {} {deed}", self.edit(index)))
            }
            (Site::Inst(_), ..) => diagnostic.note(format!("{inst} in {block} {deed}")),
        }
    }

    fn inst_span(&self, site: Site) -> Option<Span> {
        self.origins.inst_span(self.allocation.inst_at(site))
    }

    fn edit_span(&self, site: Site) -> Option<Span> {
        let Site::Edit(index) = site else { return None };
        self.origins.edit_span(index)
    }

    /// One line for a step: its own in `text`, or else what it does. None for one that nobody wrote.
    pub(crate) fn line(&self, site: Site, text: &str) -> Option<String> {
        let quoted =
            |span: Span| Some(text.get(span.range())?.lines().next()?.split(" :: ").next()?.to_owned());
        match site {
            Site::Inst(inst)
                if !self.problem.kind(inst).is_code() || self.allocation.omitted.contains(inst) =>
            {
                None
            }
            Site::Inst(inst) => self.origins.inst_text(inst).or_else(|| quoted(self.inst_span(site)?)),
            Site::Edit(index) => {
                self.edit_span(site).and_then(quoted).or_else(|| match self.allocation.edits[index].1 {
                    Edit::Move { to, .. } => Some(format!("{} to {}", self.edit(index), self.location(to))),
                    _ => Some(self.edit(index)),
                })
            }
        }
    }

    fn edit(&self, index: usize) -> String {
        match self.allocation.edits[index].1 {
            Edit::Move { from, to: Location::Register { .. }, .. }
                if !matches!(from, Location::Register { .. }) =>
            {
                format!("a reload from {}", self.location(from))
            }
            Edit::Move { from, to: Location::Register { .. }, .. } => {
                format!("a copy of {}", self.location(from))
            }
            Edit::Move { from, .. } => format!("a spill of {}", self.location(from)),
            Edit::Swap { .. } => "a swap".to_owned(),
            Edit::Destroy { .. } => "added code".to_owned(),
            Edit::Rematerialize { .. } => "a rematerialized instruction".to_owned(),
        }
    }

    /// Faults are found in the smallest units that any value has. One that is never cut so fine is
    /// named by its whole register.
    fn part(&self, part: Part) -> String {
        let unit = self.problem.banks[self.problem.values[part.value].bank].register_bytes;
        let mut uses =
            self.problem.all_operands().iter().map(|it| it.part).filter(|it| it.value == part.value);
        let is_whole = part.bytes < unit && uses.all(|it| (it.offset | it.bytes).is_multiple_of(unit));
        self.origins.part_name(if is_whole {
            Part::new(part.value, part.offset / unit * unit, unit)
        } else {
            part
        })
    }

    pub(crate) fn location(&self, location: Location) -> String {
        self.origins.location_name(location).unwrap_or_else(|| location.name(self.problem))
    }
}
