//! The blocks and instructions of a machine function.

use std::ops::Range;

use smallvec::SmallVec;

use super::{
    Bytes, CallMask, MemoryAccess, Opcode, Operand, Physical, Register, RegisterClass, RegisterOperand, Role,
    Traits,
};

/// Instructions, operands and accesses each lie in one list, so that an index names any of them.
#[derive(Clone, Debug, Default)]
pub struct Body<'a> {
    /// In their layout order. The first is the entry.
    pub blocks: Vec<Block<'a>>,
    pub insts: Vec<Inst<'a>>,
    pub operands: Vec<Operand<'a>>,
    pub accesses: Vec<MemoryAccess<'a>>,
    /// What each kind of call preserves.
    pub call_masks: Vec<CallMask>,
    /// The register classes that the function names.
    pub classes: Vec<NamedClass<'a>>,
    /// By the number of each virtual register that has a class, the index of that.
    pub virtual_classes: Vec<Option<u32>>,
    /// The virtual registers that go by a name. They have the last numbers.
    pub named: Vec<&'a str>,
}

#[derive(Clone, Debug)]
pub struct NamedClass<'a> {
    pub name: &'a str,
    /// None if it is not one of general registers.
    pub class: Option<RegisterClass>,
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    /// The `N` of `bb.N`, which need not be its position.
    pub number: u32,
    /// Its first line.
    pub label: &'a str,
    /// Its `successors:` line, if it has one.
    pub successors_line: Option<&'a str>,
    /// By position.
    pub successors: SmallVec<[usize; 2]>,
    /// As the compiler declares them.
    pub live_ins: Vec<LiveIn<'a>>,
    /// Its part of [`Body::insts`].
    pub insts: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub struct LiveIn<'a> {
    pub text: &'a str,
    pub register: Physical,
    /// LLVM's lane mask, which has two bits for each register: its high half, then its low one.
    pub halves: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Inst<'a> {
    /// Its line, without the space around it.
    pub text: &'a str,
    /// That of its opcode.
    pub name: &'a str,
    pub opcode: Opcode,
    /// Whether it stands between the braces of the bundle that an earlier instruction heads.
    pub is_bundled: bool,
    /// Whether it is marked as a part of the prologue.
    pub is_frame_setup: bool,
    /// Its part of [`Body::operands`].
    pub operands: Range<u32>,
    /// Its part of [`Body::accesses`].
    pub accesses: Range<u32>,
}

impl<'a> Inst<'a> {
    pub fn role(&self) -> Role {
        self.opcode.role
    }

    /// Whether its opcode has all of `traits`.
    pub fn is(&self, traits: Traits) -> bool {
        self.opcode.traits.contains(traits)
    }

    /// What comes before and after [`Opcode::form`] in its name.
    pub fn name_without_form(&self) -> [&'a str; 2] {
        let form = self.opcode.form();
        [&self.name[..form.start], &self.name[form.end..]]
    }
}

impl<'a> Body<'a> {
    /// Results first, as they are printed.
    pub fn operands(&self, inst: &Inst) -> &[Operand<'a>] {
        &self.operands[self.operand_indices(inst)]
    }

    /// Where the operands of `inst` are among those of the whole body.
    pub fn operand_indices(&self, inst: &Inst) -> Range<usize> {
        inst.operands.start as usize..inst.operands.end as usize
    }

    /// The register operands of `inst`.
    pub fn registers(&self, inst: &Inst) -> impl Iterator<Item = RegisterOperand> + Clone {
        self.operands(inst).iter().filter_map(Operand::register)
    }

    /// The position of the block that has the instruction with this index.
    pub fn block_of(&self, inst: usize) -> usize {
        self.blocks.partition_point(|block| block.insts.end <= inst)
    }

    /// Whether `other` has as many blocks, with the same edges.
    pub fn has_edges_of(&self, other: &Body) -> bool {
        self.blocks.iter().map(|it| &it.successors).eq(other.blocks.iter().map(|it| &it.successors))
    }

    /// The index in [`Body::classes`] of a virtual register's class.
    pub fn class_index(&self, virtual_register: u32) -> Option<usize> {
        Some((*self.virtual_classes.get(virtual_register as usize)?)? as usize)
    }

    pub fn class(&self, virtual_register: u32) -> Option<&RegisterClass> {
        self.classes[self.class_index(virtual_register)?].class.as_ref()
    }

    /// Such as `%7`.
    pub fn virtual_name(&self, number: u32) -> String {
        let among_named = (number as usize + self.named.len()).checked_sub(self.virtual_classes.len());
        match among_named.and_then(|at| self.named.get(at)) {
            Some(name) => format!("%{name}"),
            None => format!("%{number}"),
        }
    }

    /// The bytes that an operand names, in its virtual register or in its file of general registers.
    pub fn bytes(&self, operand: &Operand) -> Option<Bytes> {
        match operand.register()?.register {
            Register::Virtual { number, part } => {
                let whole = Bytes { offset: 0, len: self.class(number)?.bytes };
                Some(part.unwrap_or(whole)).filter(|&part| whole.contains(part))
            }
            Register::Physical(physical) => physical.tuple().map(|it| it.bytes),
        }
    }

    /// Where the terminators of a block start: its branches, and the changes of exec that go with them.
    pub fn first_terminator(&self, block: &Block) -> usize {
        let ends_block = |inst: &&Inst| inst.role().is_jump() || inst.is(Traits::TERMINATOR);
        block.insts.end - self.insts[block.insts.clone()].iter().rev().take_while(ends_block).count()
    }

    /// Whether `inst` only copies some general registers to themselves. The rewriter drops that.
    pub fn is_identity_copy(&self, inst: &Inst) -> bool {
        let is_same = |to: &Operand, from: &Operand| to.tuple().is_some() && to.tuple() == from.tuple();
        inst.role() == Role::Copy && matches!(self.operands(inst), [to, from] if is_same(to, from))
    }
}

/// For each block, those that have an edge to it, given the successors of each.
pub fn predecessors<'s>(successors: impl ExactSizeIterator<Item = &'s [usize]>) -> Vec<SmallVec<[usize; 2]>> {
    let mut predecessors = vec![SmallVec::new(); successors.len()];
    for (position, successors) in successors.enumerate() {
        successors.iter().for_each(|&next| predecessors[next].push(position));
    }
    predecessors
}
