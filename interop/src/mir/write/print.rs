//! Prints the body.

use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::machine::{Block, Bytes, Flags, OperandKind, Register, Role, Traits, Tuple};
use wavecheck_core::problem::{InstId, Location};
use wavecheck_core::source::Span;

use super::lines::{Code, Line, Slot};
use super::live::Halves;

struct Printer<'a> {
    code: &'a Code<'a>,
    out: &'a mut String,
    /// LLVM's verifier refuses a read of anything else, unless it is marked `undef`.
    defined: Halves,
}

impl Code<'_> {
    pub(super) fn print(&self, out: &mut String) {
        out.push_str("body:             |\n");
        let blocks = self.lowered.function.body.blocks.iter().zip(&self.blocks);
        let mut gaps = (!self.whole_wave.is_empty()).then(|| self.gaps());
        for ((block, lines), defined) in blocks.zip(self.live_ins()) {
            let mut printer = Printer { code: self, out, defined };
            printer.heading(block);
            for gap in gaps.take().into_iter().flatten() {
                printer.text("    KILL undef ").name(gap).text("\n");
            }
            let lines = &self.lines[lines.clone()];
            let is_added = |line: &Line| {
                !matches!(line, Line::Original { rematerialized_at: None, .. } | Line::Debug { .. })
            };
            let last_added = lines.iter().rposition(|(line, _)| is_added(line));
            // Exec need not be restored between two runs of moves.
            let is_seam = |at: usize| {
                matches!(lines.get(at..at + 2), Some([(Line::LeaveWholeWave, _), (Line::EnterWholeWave, _)]))
            };
            let is_needed = |&(at, _): &(usize, _)| !is_seam(at) && !at.checked_sub(1).is_some_and(is_seam);
            for (at, &(line, _)) in lines.iter().enumerate().filter(is_needed) {
                printer.line(line, Some(at) < last_added);
            }
            out.push('\n');
        }
    }
}

fn spill_stem(register: Tuple) -> &'static str {
    if register.file == File::Accumulator { "SI_SPILL_A32_" } else { "SI_SPILL_V32_" }
}

impl Printer<'_> {
    fn text(&mut self, text: &str) -> &mut Self {
        self.out.push_str(text);
        self
    }

    fn number(&mut self, number: u32) -> &mut Self {
        self.text(itoa::Buffer::new().format(number))
    }

    fn name(&mut self, tuple: Tuple) -> &mut Self {
        tuple.write_name(self.out);
        self
    }

    fn read(&mut self, tuple: Tuple) -> &mut Self {
        self.text(if self.defined.has_any(tuple) { "" } else { "undef " }).name(tuple)
    }

    fn heading(&mut self, block: &Block) {
        self.text("  ").text(block.label).text("\n");
        if let Some(successors) = block.successors_line {
            self.text("    ").text(successors).text("\n");
        }
        let mut separator = "    liveins: ";
        let mut next = || std::mem::replace(&mut separator, ", ");
        for live_in in block.live_ins.iter().filter(|it| it.register.tuple().is_none()) {
            self.text(next()).text(live_in.text);
        }
        let (defined, code) = (self.defined, self.code);
        for tuple in defined.registers().chain(code.hosts.iter().copied()) {
            self.text(next()).name(tuple);
        }
        self.text(if next() == ", " { "\n\n" } else { "" });
    }

    /// `is_early` says that code was added further down the block, so this cannot be a terminator.
    fn line(&mut self, line: Line, is_early: bool) {
        self.text("    ");
        match line {
            Line::Original { index, inst, rematerialized_at } => {
                self.original(index, Some((inst, rematerialized_at)), is_early)
            }
            Line::Debug { index } => self.original(index, None, false),
            Line::Move { to, from } => self.copy(to, from),
            Line::EnterWholeWave | Line::LeaveWholeWave => self.switch_lanes(line),
            Line::Swap([a, b]) => {
                self.name(a)
                    .text(", ")
                    .name(b)
                    .text(" = V_SWAP_B32 ")
                    .read(b)
                    .text(", ")
                    .read(a)
                    .text(", implicit $exec");
            }
            Line::Spill { slot: Slot::Lane { host, lane }, from } => {
                self.name(host)
                    .text(" = SI_SPILL_S32_TO_VGPR ")
                    .read(from)
                    .text(", ")
                    .number(lane.into())
                    .text(", ")
                    .name(host);
            }
            Line::Reload { slot: Slot::Lane { host, lane }, to } => {
                self.name(to).text(" = SI_RESTORE_S32_FROM_VGPR ").name(host).text(", ").number(lane.into());
            }
            Line::Spill { slot: Slot::Stack(slot), from } => {
                self.text(spill_stem(from))
                    .text("SAVE ")
                    .read(from)
                    .text(", ")
                    .stack_access(slot, "store (s32) into");
            }
            Line::Reload { slot: Slot::Stack(slot), to } => {
                self.name(to)
                    .text(" = ")
                    .text(spill_stem(to))
                    .text("RESTORE ")
                    .stack_access(slot, "load (s32) from");
            }
        }
        self.text("\n");
        if let Some(clobber) = self.code.clobber(line) {
            self.defined = self.defined.without(&Halves::destroyed_by(&self.code.lowered.problem, clobber));
        }
        self.code
            .touches(line)
            .iter()
            .filter(|touch| touch.writes)
            .for_each(|touch| self.defined.insert(touch.tuple));
    }

    /// Plain moves do it, since `scc` may be live.
    fn switch_lanes(&mut self, line: Line) {
        let copy = self.code.exec_copy.expect("a function that saves exec has a place for it");
        let (exec, mov) =
            if copy.bytes.len == DWORD { ("$exec_lo", " = S_MOV_B32 ") } else { ("$exec", " = S_MOV_B64 ") };
        match line {
            Line::EnterWholeWave => {
                self.name(copy).text(mov).text(exec).text("\n    ").text(exec).text(mov).text("-1")
            }
            _ => self.text(exec).text(mov).name(copy),
        };
    }

    fn copy(&mut self, to: Tuple, from: Tuple) {
        // llc's copy propagation takes no heed of exec, and leaves real moves alone.
        let opcode = match (to.file, from.file) {
            _ if to.bytes.len != DWORD => "COPY",
            (File::Vector, File::Vector | File::Scalar) => "V_MOV_B32_e32",
            _ if !self.code.has_wwm_values => "COPY",
            (File::Vector, File::Accumulator) => "V_ACCVGPR_READ_B32_e64",
            (File::Accumulator, File::Vector) => "V_ACCVGPR_WRITE_B32_e64",
            (File::Accumulator, File::Accumulator) => match self.code.agpr_temporary() {
                Some(temporary) => {
                    self.copy(temporary, from);
                    self.text("\n    ").defined.insert(temporary);
                    return self.copy(to, temporary);
                }
                None => "V_ACCVGPR_MOV_B32",
            },
            _ => "COPY",
        };
        self.name(to).text(" = ").text(opcode).text(" ").read(from);
        self.text(if to.file == File::Scalar { "" } else { ", implicit $exec" });
    }

    fn stack_access(&mut self, slot: u32, access: &str) {
        let pointer = self.code.lowered.function.info("stackPtrOffsetReg").unwrap_or("$sp_reg");
        self.text("%stack.").number(slot).text(", ").text(pointer).text(", 0, implicit $exec :: (");
        self.text(access).text(" %stack.").number(slot).text(", addrspace 5)");
    }

    /// Prints a line of the body, changing only its registers and what llc cannot read back.
    fn original(&mut self, index: usize, place: Option<(InstId, Option<&[Location]>)>, is_early: bool) {
        let body = &self.code.lowered.function.body;
        let inst = &body.insts[index];
        let mut done = 0;
        let mut skip = |printer: &mut Self, skipped: Span| {
            printer.text(&inst.text[std::mem::replace(&mut done, skipped.end)..skipped.start]);
        };
        let opcode = Span::of(inst.name, inst.text);
        let mut suffix = (is_early && inst.is(Traits::TERMINATOR))
            .then(|| Span::from(opcode.start + inst.opcode.form().start..opcode.end));
        let mut end_of_operands = opcode.end;
        for (at, operand) in body.operand_indices(inst).zip(body.operands(inst)) {
            let span = Span::of(operand.text, inst.text);
            if let Some(suffix) = suffix.take_if(|_| span.start > opcode.start) {
                skip(self, suffix);
            }
            match operand.kind {
                OperandKind::Register(register) => {
                    let tuple = place.and_then(|(inst, rematerialized_at)| {
                        self.code.register(at, inst, rematerialized_at)
                    });
                    if let Some(tuple) = tuple {
                        skip(self, span);
                        // The lowering knows better whether this reads its operands.
                        let wrong =
                            if inst.role() == Role::SetInactive { Flags::UNDEF } else { Flags::empty() };
                        self.register(tuple, register.flags - wrong, operand.text);
                    } else if let Register::Virtual { .. } = register.register {
                        // Only a debugger's view names one that has no place.
                        skip(self, span);
                        self.text(if register.flags.contains(Flags::DEBUG) {
                            "debug-use $noreg"
                        } else {
                            "$noreg"
                        });
                    }
                }
                OperandKind::Annotation if operand.text.starts_with("mmra ") => {
                    skip(self, Span::from(end_of_operands..span.end));
                }
                _ => {}
            }
            if operand.kind != OperandKind::Annotation {
                end_of_operands = end_of_operands.max(span.end);
            }
        }
        if matches!(inst.role(), Role::Return(_)) && !self.code.restored.is_empty() {
            self.restored(
                &inst.text[done.min(end_of_operands)..end_of_operands],
                end_of_operands == opcode.end,
            );
            done = done.max(end_of_operands);
        }
        self.text(&inst.text[done..]);
        if inst.is_bundled && body.insts.get(index + 1).is_none_or(|next| !next.is_bundled) {
            self.text("\n    }");
        }
    }

    /// Names the restored SGPRs on a return, or llc would take their restores for dead code.
    fn restored(&mut self, before: &str, is_first_operand: bool) {
        self.text(before);
        for (at, &tuple) in self.code.restored.iter().enumerate() {
            self.text(if at == 0 && is_first_operand { " implicit " } else { ", implicit " }).read(tuple);
        }
    }

    fn register(&mut self, tuple: Tuple, flags: Flags, old: &str) {
        let writes = flags.contains(Flags::DEF);
        self.text(match (flags.contains(Flags::IMPLICIT), writes) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, true) if !flags.contains(Flags::LEADING) => "def ",
            (false, _) => "",
        });
        let is_internal = flags.contains(Flags::INTERNAL);
        let is_undefined =
            !writes && !is_internal && (flags.contains(Flags::UNDEF) || !self.defined.has_any(tuple));
        self.text(if is_internal { "internal " } else { "" }).text(if is_undefined { "undef " } else { "" });
        self.text(if flags.contains(Flags::EARLY_CLOBBER) { "early-clobber " } else { "" });
        // llc's parser wants the implicit operands as its tables have them, which is not as it prints them.
        let vcc = |registers| Tuple { file: File::Scalar, bytes: Bytes::dwords(VCC, registers) };
        let is_implicit_vcc = flags.contains(Flags::IMPLICIT) && tuple == vcc(1) && old.contains('$');
        self.name(if is_implicit_vcc { vcc(2) } else { tuple });
        self.text(old.find("(tied-def").map_or("", |at| &old[at..]));
    }
}
