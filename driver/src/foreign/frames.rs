//! Checks LLVM's frame lowering, and puts what is found into the words and places of the user's files.

use std::time::Instant;

use wavecheck_amd::machine::Function;
use wavecheck_check::frames::{Failure, Fault, FrameLowering, Held, LayoutRule, Mismatch, Undecided};
use wavecheck_check::{LostLanes, Refusal, Side, hints};
use wavecheck_interop::llc::Passes;
use wavecheck_interop::mir::Stage;

use super::{Checked, blame};
use crate::report::{Diagnostic, Report, Source, Status};

/// What the output says of a function that is proved.
pub(super) const PROVES: &str = "instructions keep their inputs and exec, stack objects have addresses of their own, and callers get their registers back";
/// What the output says that this leaves open.
pub(super) const LEAVES_OPEN: &[&str] = &[
    "whether inserted instructions are legal and within the register budget",
    "the callee-saved registers of internal functions whose saves LLVM leaves to their callers",
];

/// `cpu` is a processor such as `gfx803`, or `generic` or `generic-hsa` where llc was given none. `files` are
/// those of `before` and `after`. An error means that a file is not what it should be.
pub(super) fn check_function(
    [before, after]: [Function; 2],
    cpu: &str,
    files: [Source; 2],
    passes: Option<&Passes>,
) -> Result<Checked, Report> {
    let (started, stage) = (Instant::now(), Stage::FrameLowering);
    let mut is_inherited = false;
    let finding = match FrameLowering::cases(&before, &after, cpu) {
        Ok(cases) => cases.iter().find_map(|lowering| {
            let failure = hints::frames::search(lowering).err()?;
            is_inherited = matches!(failure, Failure::Fault(Fault::NotRestored { is_inherited: true, .. }));
            Some(Wording { lowering, before: &before, after: &after }.failure(&failure))
        }),
        Err(Refusal { side, error }) => Some((side, Diagnostic::from(error))),
    };
    let report = finding.map(|(side, diagnostic)| {
        let diagnostic = diagnostic.note(format!("in the {} of `{}`", stage.name(), before.name));
        diagnostic.finish_in(files[usize::from(side == Side::After)])
    });
    if let Some(report) = report.as_ref().filter(|it| it.status == Status::BadInput) {
        return Err(report.clone());
    }
    let mut checked =
        Checked::new(before.name, stage.name(), before.body.insts.len(), started.elapsed(), report);
    if let Some(passes) = passes.filter(|_| checked.status == Status::Fault && !is_inherited) {
        blame::on_pass(&mut checked, &passes.of(stage)[0]);
    }
    Ok(checked)
}

struct Wording<'a, 'f> {
    lowering: &'f FrameLowering<'a>,
    before: &'f Function<'a>,
    after: &'f Function<'a>,
}

impl Wording<'_, '_> {
    /// The report, and the file that it points into.
    fn failure(&self, failure: &Failure) -> (Side, Diagnostic) {
        let why = match *failure {
            Failure::Fault(ref fault) => return (Side::After, self.fault(fault)),
            Failure::Undecided(why) => why,
        };
        let diagnostic = Diagnostic::new(Status::Undecided, "not-followed", why);
        match why {
            Undecided::Dropped(inst) | Undecided::TakesFrameRegister(inst) => {
                (Side::Before, diagnostic.at(self.before.span(self.lowering.before.insts[inst].text), ""))
            }
            Undecided::UnknownInsertion(inst) | Undecided::LocalBlockMoved { inst } => {
                (Side::After, self.at(diagnostic, inst, ""))
            }
            Undecided::InactiveLanes { inst, .. } => {
                (Side::After, self.at(diagnostic, inst, "they have changed by here"))
            }
            Undecided::UndeclaredLiveIn { inst } => {
                (Side::After, self.at(diagnostic, inst, "it is read here"))
            }
            Undecided::TooComplex => (Side::After, diagnostic),
        }
    }

    fn fault(&self, fault: &Fault) -> Diagnostic {
        let diagnostic = Diagnostic::new(Status::Fault, fault.code(), fault.message(self.lowering));
        match *fault {
            Fault::WrongInput(ref mismatch) => self.mismatch(diagnostic, mismatch, "needs"),
            Fault::NotRestored { ref mismatch, is_inherited } => {
                let diagnostic = self.mismatch(diagnostic, mismatch, "owes the caller");
                if is_inherited {
                    diagnostic.note("it is lost before frame lowering already")
                } else {
                    diagnostic
                }
            }
            Fault::WrongAddress { inst, expected, found } => self.at(
                diagnostic,
                inst,
                format!("this accesses {}, and not {}", self.held(found), self.held(expected)),
            ),
            Fault::StrayAccess { inst, address, .. } => {
                self.at(diagnostic, inst, format!("this accesses {}", self.held(address)))
            }
            Fault::OffsetTooWide { inst } => {
                let range = &self.lowering.abi.immediates;
                self.at(
                    diagnostic,
                    inst,
                    format!("the offset must be from {} to {}", range.start(), range.end()),
                )
            }
            Fault::UncoveredFrame { inst, stack_pointer, .. }
            | Fault::MisplacedTop { inst, stack_pointer } => self.at(
                diagnostic,
                inst,
                format!(
                    "this takes stack from {}, which is {}",
                    self.lowering.abi.stack_pointer,
                    self.held(stack_pointer)
                ),
            ),
            Fault::Misplaced { object, rule } => {
                let other = if let LayoutRule::Overlaps(other) = rule { Some(other) } else { None };
                let objects =
                    [Some(object), other].into_iter().flatten().map(|it| &self.lowering.frame.objects[it]);
                let placed = objects.filter_map(|it| Some((self.after.span(it.text?), &it.name)));
                placed.fold(diagnostic, |diagnostic, (span, name)| {
                    diagnostic.at(span, format!("{name} is put here"))
                })
            }
        }
    }

    fn mismatch(&self, diagnostic: Diagnostic, mismatch: &Mismatch, verb: &str) -> Diagnostic {
        let &Mismatch { inst, register, lanes, expected, found } = mismatch;
        let writer = mismatch.last_writer(self.lowering);
        let lanes = match lanes {
            LostLanes::All => String::new(),
            LostLanes::Active => ", in the active lanes".to_owned(),
            LostLanes::Inactive => ", in the inactive lanes".to_owned(),
            LostLanes::One(lane) => format!(", in lane {lane}"),
        };
        let place = register.map_or("its immediate".to_owned(), |it| it.to_string());
        let wanted =
            if expected == Held::Other { "its value from before".to_owned() } else { self.held(expected) };
        let diagnostic = writer.into_iter().fold(diagnostic, |diagnostic, writer| {
            self.at(diagnostic, writer, format!("{place} is last written here"))
        });
        let diagnostic = self.at(diagnostic, inst, format!("this {verb} {wanted} in {place}{lanes}"));
        if found == Held::Other {
            diagnostic
        } else {
            diagnostic.note(format!("{place} holds {}", self.held(found)))
        }
    }

    fn held(&self, held: Held) -> String {
        match held {
            Held::Constant(constant) => constant.cast_signed().to_string(),
            Held::Entry(register) => format!("the incoming {register}"),
            Held::StackPointer(0) => "the incoming stack pointer".to_owned(),
            Held::StackPointer(offset) => format!("the incoming stack pointer {offset:+}"),
            Held::FrameAddress(offset) => format!("byte {offset} of the frame"),
            Held::Result(inst) => format!("the result of {}", self.lowering.after.insts[inst].opcode[0]),
            Held::Stale => "that value only in the lanes of another exec".to_owned(),
            Held::Other => "an address that is not known".to_owned(),
        }
    }

    fn at(&self, diagnostic: Diagnostic, inst: usize, remark: impl ToString) -> Diagnostic {
        let text = self.lowering.after.insts.get(inst).map_or(self.after.name, |it| it.text);
        diagnostic.at(self.after.span(text), remark)
    }
}
