//! Blocks and branches, and what the pseudo-instructions of structured control flow mean.

use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{self, Behaviour, Branch, Flags, Inst, Operand, OperandKind, Role, Structured};

use super::{Decoder, Identity};
use crate::motion::code::{Action, Block, Exit, Source};
use crate::motion::units::{Span, Storage};
use crate::refusal::Refusal;

/// The block of the IR that a label such as `bb.3.loop (align 64):` or `bb.3 (%ir-block.5):` names.
fn origin(label: &str) -> Option<&str> {
    let rest = label.strip_prefix("bb.")?.trim_start_matches(|it: char| it.is_ascii_digit());
    rest.strip_prefix('.').or_else(|| rest.strip_prefix(" (%"))?.split([' ', ',', ')', ':']).next()
}

impl<'f> Decoder<'f, '_> {
    pub(super) fn function(mut self) -> Result<Vec<Block>, Refusal> {
        let body = &self.function.body;
        for (position, block) in body.blocks.iter().enumerate() {
            let number = match self.identity {
                Identity::Position => Some(position as u32),
                Identity::Number => Some(block.number),
                Identity::Origin => origin(block.label).map(|it| self.shared.name(it).0),
            };
            self.blocks.push(Block { number, position, ..Block::default() });
        }
        let ends = self.ends_of_ifs();
        for (position, block) in body.blocks.iter().enumerate() {
            self.open = position;
            self.undefine_on_entry(block);
            self.open_with_waiting_lanes(block)?;
            let falls_through = !block.successors.is_empty() && position + 1 < body.blocks.len();
            let mut exit = if falls_through { Exit::Jump(position + 1) } else { Exit::End };
            for at in block.insts.clone() {
                self.at = at;
                if let Some(last) = self.control(&body.insts[at], &ends)? {
                    exit = last;
                    break;
                }
            }
            self.blocks[self.open].exit = exit;
        }
        Ok(self.blocks)
    }

    fn structured(&mut self, inst: &Inst<'f>) -> Option<Structured> {
        let behaviour = (inst.role() == Role::Unlowered).then(|| self.shared.remembered(inst.name).behaviour);
        if let Some(Behaviour::Structured(it)) = behaviour { Some(it) } else { None }
    }

    /// Decodes an instruction. Gives the block's exit, if nothing after it can run.
    fn control(&mut self, inst: &'f Inst<'f>, ends: &[Option<usize>]) -> Result<Option<Exit>, Refusal> {
        let (operands, exec) = (self.function.body.operands(inst), self.shared.exec);
        if let Some(structured) = self.structured(inst) {
            return self.lower(inst, structured, ends).map(|()| None);
        }
        match inst.role() {
            Role::Branch(Branch::Always) => return Ok(Some(Exit::Jump(self.target(inst)?))),
            Role::Branch(Branch::OnExec { if_empty }) => self.branch(inst, exec, if_empty)?,
            Role::Branch(Branch::OnVcc { if_empty }) => {
                self.branch(inst, Span::VCC.part(0, exec.len), if_empty)?
            }
            Role::Branch(Branch::OnScc { if_clear }) => self.branch(inst, Span::SCC, if_clear)?,
            Role::Branch(Branch::Otherwise) => {
                return Err(self.unsupported(inst.name, "this branch is not followed"));
            }
            Role::Return(exit) => {
                self.inst(inst)?;
                let returns = exit != machine::Exit::EndProgram;
                return Ok(Some(if returns { Exit::Return { inst: self.at } } else { Exit::End }));
            }
            Role::InlineAsm if operands.iter().any(|it| matches!(it.kind, OperandKind::Block(_))) => {
                return Err(self.unsupported(inst.name, "assembly that branches is not followed"));
            }
            _ => self.inst(inst).and_then(|()| self.undefine_after(inst))?,
        }
        Ok(None)
    }

    fn target(&self, inst: &Inst) -> Result<usize, Refusal> {
        let block = |it: &Operand| {
            if let OperandKind::Block(position) = it.kind { Some(position as usize) } else { None }
        };
        let target = self.function.body.operands(inst).iter().find_map(block);
        target.ok_or_else(|| self.unsupported(inst.name, "where this leads is not known"))
    }

    /// Ends the open block, and opens another for what follows the branch.
    fn branch(&mut self, inst: &Inst, tested: Span, is_taken_if_zero: bool) -> Result<(), Refusal> {
        let (target, rest) = (self.target(inst)?, self.blocks.len());
        let ways = if is_taken_if_zero { [target, rest] } else { [rest, target] };
        let is_undefined =
            self.function.body.operands(inst).iter().any(|it| it.has(Flags::UNDEF) && !it.is_exec());
        self.blocks[self.open].exit = Exit::Branch { tested, is_undefined, ways, inst: self.at };
        self.blocks.push(Block { position: self.blocks[self.open].position, ..Block::default() });
        self.open = rest;
        Ok(())
    }

    fn masks(&mut self, function: Logic, result: Span, [a, b]: [Source; 2]) {
        self.push(Action::Bitwise(function), &[result], &[a, b]);
    }

    /// The lanes that waited come back at the start of the block that has an `SI_ELSE` or an `SI_END_CF`.
    fn open_with_waiting_lanes(&mut self, block: &machine::Block) -> Result<(), Refusal> {
        let (body, exec) = (&self.function.body, self.shared.exec);
        for at in block.insts.clone() {
            let inst = &body.insts[at];
            self.at = at;
            match (self.structured(inst), body.operands(inst)) {
                (Some(Structured::Else), [_, waiting, ..]) => {
                    let (waiting, done) = (self.source(waiting)?, self.lanes_of_then());
                    self.copy(done, Source::Units(exec));
                    self.masks(Logic::Or, exec, [Source::Units(exec), waiting]);
                }
                (Some(Structured::End), [waiting, ..]) if !self.is_written_earlier(block, waiting) => {
                    let waiting = self.source(waiting)?;
                    self.masks(Logic::Or, exec, [Source::Units(exec), waiting]);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn is_written_earlier(&mut self, block: &machine::Block, mask: &Operand) -> bool {
        let body = &self.function.body;
        let writes = |it: &Operand| it.has(Flags::DEF) && it.virtual_number() == mask.virtual_number();
        let mut writers =
            body.insts[block.insts.start..self.at].iter().filter(|it| body.operands(it).iter().any(writes));
        writers.any(|it| self.shared.remembered(it.name).behaviour != Behaviour::Phi)
    }

    fn lanes_of_then(&mut self) -> Span {
        let bytes = self.shared.units.bytes(self.shared.exec);
        self.shared.units.of(Storage::Temporary(1), false, bytes)
    }

    fn lower(
        &mut self,
        inst: &Inst<'f>,
        structured: Structured,
        ends: &[Option<usize>],
    ) -> Result<(), Refusal> {
        let (body, exec) = (&self.function.body, self.shared.exec);
        let (active, temporary) = (Source::Units(exec), self.temporary(exec));
        match (structured, body.operands(inst)) {
            (Structured::If, [saved, condition, ..]) => {
                let (condition, all_return) = (self.source(condition)?, self.all_lanes_return(saved, ends));
                let saved = self.result(saved)?;
                self.masks(Logic::And, temporary, [active, condition]);
                let left_out = if all_return { Source::Constant(0) } else { Source::Units(temporary) };
                self.masks(Logic::Xor, saved, [active, left_out]);
                self.copy(exec, Source::Units(temporary));
                self.branch(inst, exec, true)
            }
            (Structured::Else, [saved, ..]) => {
                let (saved, done) = (self.result(saved)?, self.lanes_of_then());
                self.masks(Logic::And, saved, [active, Source::Units(done)]);
                self.masks(Logic::Xor, exec, [active, Source::Units(saved)]);
                self.branch(inst, exec, true)
            }
            (Structured::IfBreak, [left, condition, earlier, ..]) => {
                let (condition, earlier, left) =
                    (self.source(condition)?, self.source(earlier)?, self.result(left)?);
                self.masks(Logic::And, temporary, [active, condition]);
                self.masks(Logic::Or, left, [Source::Units(temporary), earlier]);
                Ok(())
            }
            (Structured::Loop, [left, ..]) => {
                let left = self.source(left)?;
                self.masks(Logic::AndNotSecond, exec, [active, left]);
                self.branch(inst, exec, false)
            }
            (Structured::WaterfallLoop, _) => self.branch(inst, exec, false),
            (Structured::End, [waiting, ..]) => {
                if self.is_written_earlier(&body.blocks[self.blocks[self.open].position], waiting) {
                    let waiting = self.source(waiting)?;
                    self.masks(Logic::Or, exec, [active, waiting]);
                }
                Ok(())
            }
            _ => Err(self.unsupported(inst.text, "this lacks an operand")),
        }
    }

    /// By virtual register, the block of the `SI_END_CF` that is its only reader.
    fn ends_of_ifs(&mut self) -> Vec<Option<usize>> {
        let body = &self.function.body;
        let (mut ends, mut reads) =
            (vec![None; body.virtual_classes.len()], vec![0_u32; body.virtual_classes.len()]);
        for (at, inst) in body.insts.iter().enumerate().filter(|(_, it)| it.role() != Role::Debug) {
            let end = (self.structured(inst) == Some(Structured::End)).then(|| body.block_of(at));
            let sources = body.operands(inst).iter().filter(|it| !it.has(Flags::DEF));
            for number in sources.filter_map(Operand::virtual_number).map(|it| it as usize) {
                if let Some(count) = reads.get_mut(number) {
                    *count += 1;
                    ends[number] = end.filter(|_| *count == 1);
                }
            }
        }
        ends
    }

    /// Whether the `SI_IF` in hand has no `else`, and kills no lane before its end. Its mask may then be all of exec.
    fn all_lanes_return(&mut self, saved: &Operand, ends: &[Option<usize>]) -> bool {
        let body = &self.function.body;
        let Some(end) = saved.virtual_number().and_then(|it| *ends.get(it as usize)?) else { return false };
        // Either mask is right. The proof is easiest with the pass's own, and that looks only at ends which it has yet to lower.
        let position = self.blocks[self.open].position;
        if end < position || !self.has_kills {
            return end >= position;
        }
        let mut is_seen = vec![false; body.blocks.len()];
        is_seen[end] = true;
        let mut pending = body.blocks[position].successors.to_vec();
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut is_seen[next], true) {
                let block = &body.blocks[next];
                if body.insts[block.insts.clone()].iter().any(|it| self.shared.is_kill(it)) {
                    return false;
                }
                pending.extend(&block.successors);
            }
        }
        true
    }
}
