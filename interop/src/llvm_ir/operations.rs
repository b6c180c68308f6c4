//! Each operation in LLVM's terms, with nothing left undefined that the language defines.

use wavecheck_core::program::{
    Address, Binary, BufferId, Compare, Convert, Op, Scalar, Space, Type, Unary, ValueId, Vote,
};

use super::{Printer, Typed, constant, type_name};

fn word(bits: u32) -> Typed {
    constant(Scalar::I32, bits.into())
}

impl Printer<'_> {
    fn binary(&mut self, opcode: &str, a: &Typed, b: &Typed) -> Typed {
        self.make(&a.ty, format_args!("{opcode} {a}, {}", b.text))
    }

    fn compare(&mut self, predicate: &str, a: &Typed, b: &Typed) -> Typed {
        self.make("i1", format_args!("{predicate} {a}, {}", b.text))
    }

    fn cast(&mut self, opcode: &str, a: &Typed, to: &str) -> Typed {
        if a.ty == to { a.clone() } else { self.make(to, format_args!("{opcode} {a} to {to}")) }
    }

    fn select(&mut self, condition: &Typed, if_true: &Typed, if_false: &Typed) -> Typed {
        self.make(&if_true.ty, format_args!("select {condition}, {if_true}, {if_false}"))
    }

    fn call(&mut self, ty: &str, intrinsic: &str, arguments: &[Typed]) -> Typed {
        let arguments: Vec<String> = arguments.iter().map(Typed::to_string).collect();
        self.make(ty, format_args!("call {ty} @llvm.{intrinsic}({})", arguments.join(", ")))
    }

    fn canonical(&mut self, ty: Scalar, float: Typed) -> Typed {
        let is_nan = self.compare("fcmp uno", &float, &float);
        self.select(&is_nan, &constant(ty, ty.nan()), &float)
    }

    pub(super) fn operation(&mut self, op: &Op, ty: Type) -> Typed {
        let all: Vec<Typed> = op.operands().into_iter().map(|id| self.get(id)).collect();
        let (name, scalar, keyword) = (type_name(ty), ty.scalar(), op.keyword());
        let overloaded = |stem: &str| format!("{stem}.{}", scalar.keyword());
        match (op, &all[..]) {
            (Op::LaneId, _) => lane(),
            (Op::WaveSize, _) => word(self.wave.lanes() as u32),
            (Op::Unary(Unary::Not, _), [a]) => self.binary("xor", a, &constant(scalar, scalar.mask())),
            (Op::Unary(Unary::Neg, _), [a]) => self.binary("sub", &constant(scalar, 0), a),
            (Op::Unary(Unary::Popcount, _), _) => self.call(&name, &overloaded("ctpop"), &all),
            (Op::Unary(Unary::FNeg, _), [a]) => self.make(&name, format_args!("fneg {a}")),
            (Op::Binary(Binary::Shl | Binary::LShr | Binary::AShr, ..), [a, b]) => {
                let amount = self.binary("and", b, &constant(scalar, (scalar.bits() - 1).into()));
                self.binary(keyword, a, &amount)
            }
            (
                Op::Unary(Unary::FAbs, _)
                | Op::Binary(Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax, ..),
                _,
            ) => self.call(&name, &overloaded(keyword), &all),
            (Op::Binary(..), [a, b]) if !scalar.is_float() => self.binary(keyword, a, b),
            (Op::Binary(..) | Op::Fma(..), _) => {
                let result = if let [a, b] = &all[..] {
                    self.binary(keyword, a, b)
                } else {
                    self.call(&name, &overloaded(keyword), &all)
                };
                self.canonical(scalar, result)
            }
            (Op::Compare(Compare::FNe, ..), [a, b]) => self.compare("fcmp une", a, b),
            (Op::Compare(op, ..), [a, b]) if op.is_float() => {
                self.compare(&format!("fcmp o{}", &keyword[1..]), a, b)
            }
            (Op::Compare(..), [a, b]) => self.compare(&format!("icmp {keyword}"), a, b),
            (&Op::Convert(op, _), [a]) => self.convert(op, a, ty),
            (Op::Select { .. }, [condition, if_true, if_false]) => self.select(condition, if_true, if_false),
            (Op::Vector(_), _) => self.vector(&name, &all),
            (Op::Extract { index, .. }, [vector]) => {
                self.make(&name, format_args!("extractelement {vector}, i32 {index}"))
            }
            (Op::Insert { index, .. }, [vector, element]) => {
                self.make(&name, format_args!("insertelement {vector}, {element}, i32 {index}"))
            }
            (&Op::Load(address), _) => self.load(address, ty, &lane()),
            (&Op::LoadFrom { address, .. }, [_, owner]) => {
                let owner = self.lane_number(owner);
                self.load(address, ty, &owner)
            }
            (Op::Ballot(_), _) => self.call("i64", "amdgcn.ballot.i64", &all),
            (&Op::Vote(vote, _), [a]) => {
                let counted = if vote == Vote::All {
                    self.binary("xor", a, &constant(Scalar::I1, 1))
                } else {
                    a.clone()
                };
                let lanes = self.call("i64", "amdgcn.ballot.i64", &[counted]);
                self.compare(
                    if vote == Vote::All { "icmp eq" } else { "icmp ne" },
                    &lanes,
                    &constant(Scalar::I64, 0),
                )
            }
            (Op::First(_), [a]) => {
                self.by_words(a, ty, |this, word| this.call("i32", "amdgcn.readfirstlane.i32", &[word]))
            }
            (Op::Shuffle { .. }, [value, from]) => {
                let from = self.lane_number(from);
                self.by_words(value, ty, |this, word| this.shuffle(word, &from))
            }
            _ => all[0].clone(),
        }
    }

    fn convert(&mut self, op: Convert, a: &Typed, to: Type) -> Typed {
        let name = type_name(to);
        match op {
            Convert::SToF => self.cast("sitofp", a, &name),
            Convert::UToF => self.cast("uitofp", a, &name),
            Convert::FToS => self.call(&name, "fptosi.sat.i32.f32", std::slice::from_ref(a)),
            Convert::FToU => self.call(&name, "fptoui.sat.i32.f32", std::slice::from_ref(a)),
            Convert::FConvert => {
                let converted = self.cast(if to == Type::F16 { "fptrunc" } else { "fpext" }, a, &name);
                self.canonical(to.scalar(), converted)
            }
            _ => self.cast(op.keyword(), a, &name),
        }
    }

    fn vector(&mut self, ty: &str, elements: &[Typed]) -> Typed {
        let empty = Typed { ty: ty.to_owned(), text: "poison".to_owned() };
        (0..).zip(elements).fold(empty, |vector, (index, element)| {
            self.make(ty, format_args!("insertelement {vector}, {element}, i32 {index}"))
        })
    }

    /// Applies `change` to each 32 bits of a value.
    fn by_words(
        &mut self,
        value: &Typed,
        ty: Type,
        mut change: impl FnMut(&mut Self, Typed) -> Typed,
    ) -> Typed {
        let count = ty.bits().div_ceil(32);
        let (integer, padded, words) =
            (format!("i{}", ty.bits()), format!("i{}", 32 * count), format!("<{count} x i32>"));
        let all = [("bitcast", &integer), ("zext", &padded), ("bitcast", &words)]
            .into_iter()
            .fold(value.clone(), |it, (opcode, to)| self.cast(opcode, &it, to));
        let changed = (0..count).map(|index| {
            let word = self.make("i32", format_args!("extractelement {all}, i32 {index}"));
            change(self, word)
        });
        let changed: Vec<Typed> = changed.collect();
        let all = self.vector(&words, &changed);
        [("bitcast", &padded), ("trunc", &integer), ("bitcast", &value.ty)]
            .into_iter()
            .fold(all, |it, (opcode, to)| self.cast(opcode, &it, to))
    }

    fn lane_number(&mut self, number: &Typed) -> Typed {
        self.binary("and", number, &word(self.wave.lanes() as u32 - 1))
    }

    /// LLVM takes a lane to read what it would hold if it ran, so inactive lanes are tested for.
    fn shuffle(&mut self, value: Typed, from: &Typed) -> Typed {
        let [own, theirs] = [&lane(), from].map(|lane| self.binary("shl", lane, &word(2)));
        let exchanged = if self.wave.lanes() <= self.target.permute_lanes() {
            self.call("i32", "amdgcn.ds.bpermute", &[theirs, value])
        } else {
            self.exchanges = true;
            let base = Typed { ty: "ptr addrspace(3)".to_owned(), text: format!("@{}.exchange", self.name) };
            let [own, theirs] = [own, theirs].map(|offset| self.pointer(&base, &offset));
            self.store_shared(&value, &own, 4);
            self.make("i32", format_args!("load volatile i32, {theirs}, align 4"))
        };
        let (running, place) = (
            self.call("i64", "amdgcn.ballot.i64", &[constant(Scalar::I1, 1)]),
            self.cast("zext", from, "i64"),
        );
        let from_there_on = self.binary("lshr", &running, &place);
        let is_running = self.cast("trunc", &from_there_on, "i1");
        self.select(&is_running, &exchanged, &word(0))
    }

    fn pointer(&mut self, base: &Typed, offset: &Typed) -> Typed {
        self.make(&base.ty, format_args!("getelementptr inbounds i8, {base}, {offset}"))
    }

    /// The place `in_row` bytes into the row of `owner`.
    fn place(&mut self, id: BufferId, owner: &Typed, in_row: &Typed) -> Typed {
        let buffer = &self.program.buffers[id];
        let base = match buffer.space {
            Space::Shared => {
                Typed { ty: "ptr addrspace(3)".to_owned(), text: format!("@{}.{id}", self.name) }
            }
            _ => Typed { ty: "ptr addrspace(1)".to_owned(), text: format!("%{id}") },
        };
        let row = if buffer.space == Space::Input {
            word(0)
        } else {
            self.binary("mul", owner, &word(buffer.row_bytes))
        };
        let offset = self.binary("add", &row, in_row);
        self.pointer(&base, &offset)
    }

    fn address(&mut self, address: Address, ty: Type, owner: &Typed) -> Typed {
        let scaled = self.binary("mul", &self.get(address.index), &word(ty.stride()));
        let in_row = self.binary("and", &scaled, &word(self.program.buffers[address.buffer].row_bytes - 1));
        self.place(address.buffer, owner, &in_row)
    }

    fn load(&mut self, address: Address, ty: Type, owner: &Typed) -> Typed {
        let (pointer, name) = (self.address(address, ty, owner), type_name(ty));
        let volatile =
            if self.program.buffers[address.buffer].space == Space::Shared { " volatile" } else { "" };
        self.make(&name, format_args!("load{volatile} {name}, {pointer}, align {}", ty.stride()))
    }

    pub(super) fn store(&mut self, to: Address, value: ValueId) {
        let ty = self.program.values[value].ty;
        let (pointer, value) = (self.address(to, ty, &lane()), self.get(value));
        if self.has_atomics && ty == Type::I32 {
            let name = self.name;
            self.make("i32", format_args!("atomicrmw add ptr addrspace(3) @{name}.counter, {value} syncscope(\"workgroup\") monotonic"));
        }
        match self.program.buffers[to.buffer].space {
            Space::Shared => self.store_shared(&value, &pointer, ty.stride()),
            _ => self.line(format_args!("store {value}, {pointer}, align {}", ty.stride())),
        }
    }

    /// The barriers keep LLVM from moving the store to where only some lanes have done it.
    fn store_shared(&mut self, value: &Typed, pointer: &Typed, align: u32) {
        self.line("call void @llvm.amdgcn.wave.barrier()");
        self.line(format_args!("store volatile {value}, {pointer}, align {align}"));
        self.line("call void @llvm.amdgcn.wave.barrier()");
    }

    pub(super) fn clear_shared(&mut self) {
        for (id, buffer) in self.program.buffers.iter().filter(|(_, it)| it.space == Space::Shared) {
            let row = self.place(id, &lane(), &word(0));
            self.store_shared(
                &Typed {
                    ty: format!("<{} x i32>", buffer.row_bytes / 4),
                    text: "zeroinitializer".to_owned(),
                },
                &row,
                16,
            );
        }
    }
}

fn lane() -> Typed {
    Typed { ty: "i32".to_owned(), text: "%lane".to_owned() }
}
