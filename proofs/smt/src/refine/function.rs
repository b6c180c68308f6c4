//! Whether a function's machine code refines its IR.

use rustc_hash::FxHashSet;
use wavecheck_amd::banks::File;
use wavecheck_amd::exec::step::{EXEC, VCC};
use wavecheck_amd::target::Feature;
use wavecheck_core::bits::Truth;
use wavecheck_interop::convention::{Home, Kind, Piece, RETURN_ADDRESS, STACK_POINTER};
use wavecheck_ir::{AddressSpace, Extension, Flags, Function, Leaf, Operation, Transfer};
use wavecheck_launch::Space;

use super::claims::{Claim, Memories, separations};
use super::counterexample::{Replayer, Run, own_place};
use super::decide::Problem;
use super::ir::{Hints, Interpreter, Ir, Objects, recut, space_of};
use super::launch::{Launches, Wave};
use super::machine::{Code, Machine, State};
use super::memory::{Access, Memory, Promises};
use super::value::{Object, Origin, Value};
use super::{Budget, Limits, Verdict};
use crate::expr::{Expr, Op, Sign, lanes, with_arena};
use crate::solve::samples::samples;

/// Decides whether `code` does only what `ir` allows, in every launch and on every input.
pub fn refines<Fault>(
    ir: &Ir,
    code: &Code,
    launches: &Launches,
    limits: Limits,
    run: Run<Fault>,
) -> Verdict<Fault> {
    with_arena(code.dispatch.wave, || {
        let function = ir.program.module().function(ir.symbol).ok_or("it is no function")?;
        let wave = Wave::new(launches, ir.kind, code.dispatch.object.target.has(Feature::GroupIdsInTtmps));
        Call { ir, code, function, wave: &wave, budget: &Budget::new(limits) }.decide(launches, run)
    })
    .unwrap_or_else(Verdict::Unknown)
}

/// One call of the function, or its start.
#[derive(Clone, Copy)]
struct Call<'a> {
    ir: &'a Ir<'a>,
    code: &'a Code<'a>,
    function: &'a Function,
    wave: &'a Wave,
    budget: &'a Budget,
}

/// The bits that a piece has of a leaf, extended as they are passed.
fn passed(piece: &Piece, leaf: Value) -> Value {
    let own = leaf.extract(piece.from_bit, piece.width);
    match piece.extension {
        Some(Extension::Sign) => own.rearranged(|it| it.extended(Sign::Signed, 32)),
        Some(Extension::Zero) => own.rearranged(|it| it.resized(32)),
        None => own,
    }
}

impl Call<'_> {
    fn decide<Fault>(self, launches: &Launches, run: Run<Fault>) -> Result<Verdict<Fault>, String> {
        let Call { ir, code, wave, budget, .. } = self;
        let reached = Vec::from_iter(
            ir.program.reachable(ir.symbol).into_iter().filter_map(|it| ir.program.module().function(it)),
        );
        let instructions = || reached.iter().flat_map(|it| it.instructions());
        let swaps = |it: &Operation| {
            matches!(
                it,
                Operation::Access { transfer: Transfer::CompareExchange, .. }
                    | Operation::Buffer(Transfer::CompareExchange, _)
            )
        };
        let mut machine = Machine::new(code, budget);
        machine.retries_atomics = !instructions().any(|it| swaps(&it.operation));
        machine.owes_lds_at_barriers = ir.fences_its_barriers;
        let (mut start, mut assumptions) = (code.start(wave, &machine.memory), wave.assumptions.clone());
        let arguments = self.arguments(&mut start, &machine.memory, &mut assumptions);
        let mut replayer = Replayer {
            wave,
            launches,
            stack_pointer: ir.stack_pointer,
            arguments: arguments.iter().map(|it| it.bits).collect(),
            pointers: self.pointers(&arguments),
            may_alias: !instructions().any(|it| it.flags.contains(Flags::ALIAS_METADATA)),
            loaded: Vec::new(),
            run,
        };
        let typical = replayer.typical();
        let mut samples = samples(&[&[(wave.is_active, 1)], &typical[..]].concat());
        // What the IR lacks is the better reason, and is often why the code cannot be run.
        let end = machine.run(start.clone());
        let mut hints = Hints::new(&machine.floats, samples.clone());
        let mut objects = Objects::new(ir, wave.stack_pointer, code.runtime_blocks());
        let constants = objects.constants();
        if objects.has_unplaced_lds() {
            let mut trial =
                Interpreter::new((ir, code), wave, budget, &mut hints, (objects.clone(), &constants));
            trial.call(ir.symbol, arguments.clone(), wave.is_active).map_err(not_modelled)?;
            objects.place_lds(&trial.memory, &machine.memory);
        }
        let mut interpreter = Interpreter::new((ir, code), wave, budget, &mut hints, (objects, &constants));
        let results = interpreter.call(ir.symbol, arguments, wave.is_active).map_err(not_modelled)?;
        // llc leaves no code for what is never defined.
        if interpreter.assumptions.contains(&!wave.is_active) {
            return Ok(Verdict::Vacuous);
        }
        let (end, wanted) = (end?, &interpreter.memory);
        assumptions.extend(interpreter.assumptions.iter().copied().chain(self.promises_about(wanted)));
        assumptions.extend(virtual_addresses(wanted, &replayer.pointers));
        let memories = Memories { wanted, found: &machine.memory, stack_pointer: wave.stack_pointer };
        let mut claims = memories.claims(budget, &mut samples)?;
        claims[0].splice(..0, machine.claims(wave.stack_pointer));
        match &end {
            Some(end) => {
                claims[0].extend(self.results(&results, end));
                self.kept_state(&start, end, &mut claims);
            }
            None => claims[0].push(Claim::that("it ends", true.into(), false.into())),
        }
        replayer.loaded = wanted.accesses.iter().map(|it| it.value.bits).collect();
        let (is_active, beyond) = (wave.is_active, [interpreter.beyond, machine.beyond]);
        Ok(Problem { assumptions, is_active, claims, beyond, is_bounded: machine.has_retried, typical }
            .decide(budget, &mut replayer))
    }

    /// The leaves of all the parameters, which are what `start` has where the convention puts them.
    fn arguments(self, start: &mut State, memory: &Memory, assumptions: &mut Vec<Expr>) -> Vec<Value> {
        let leaves = match self.ir.kind {
            Kind::Kernel => self.kernel_arguments(memory, assumptions),
            _ => self.passed_arguments(start, memory, assumptions),
        };
        let owners = self
            .function
            .parameters
            .iter()
            .enumerate()
            .flat_map(|(n, it)| it.ty.leaves().into_iter().map(move |leaf| (n, leaf)));
        let with_origin = |(bits, (number, leaf)): (Expr, (usize, Leaf))| {
            // The host can give a kernel no address in LDS or scratch memory as a flat one.
            let space = (self.ir.kind == Kind::Kernel && leaf == Leaf::Pointer(AddressSpace::Flat))
                .then_some(Space::Global);
            let object = matches!(leaf, Leaf::Pointer(_)).then_some(Object::Parameter(number));
            Value { origin: Origin { object, space }, ..bits.into() }
        };
        leaves.into_iter().zip(owners).map(with_origin).collect()
    }

    fn kernel_arguments(self, memory: &Memory, assumptions: &mut Vec<Expr>) -> Vec<Expr> {
        let mut leaves = Vec::new();
        for (parameter, offset) in self.function.parameters.iter().zip(&self.ir.offsets) {
            let address =
                |more: u64| Expr::constant(64, (self.code.dispatch.arguments + offset + more).into());
            if parameter.attributes.by_reference.is_some() {
                leaves.push(address(0));
                continue;
            }
            for (start, part) in parameter.ty.parts() {
                let (place, width) =
                    (memory.place(Space::Global, address(start), true.into()), part.first_leaf().width());
                let stride = if part.is_bit_packed() { width } else { width.next_multiple_of(8) };
                let bytes =
                    Vec::from_iter((0..part.store_bytes()).map(|it| Value::from(place.plus(it).initial(1))));
                leaves
                    .extend(recut(&bytes, stride, part.leaf_count()).iter().map(|it| it.bits.resized(width)));
                // The host pads with zeros.
                let used = (width * part.leaf_count() as u32) % 8;
                assumptions
                    .extend((used > 0).then(|| bytes[bytes.len() - 1].bits.extract(used, 8 - used).is(0)));
            }
        }
        leaves
    }

    fn passed_arguments(self, start: &mut State, memory: &Memory, assumptions: &mut Vec<Expr>) -> Vec<Expr> {
        let Call { ir, wave, .. } = self;
        if ir.kind.is_called() {
            // A pointer into a swizzled buffer counts the bytes of all lanes.
            let scale = if ir.has_flat_scratch { 1 } else { lanes() };
            start.scalars[STACK_POINTER] = Expr::sum(32, [(wave.stack_pointer, scale.into())], 0);
        }
        let on_stack = |offset: u64| wave.stack_pointer.plus(Expr::constant(32, offset.into()));
        let widths = self.function.parameters.iter().flat_map(|it| it.ty.leaves()).map(Leaf::width);
        // A pixel shader is not given the inputs that it does not use.
        let mut leaves = Vec::from_iter(widths.map(Expr::zero));
        for piece in &ir.layout.arguments {
            let held = match piece.home {
                Home::Sgpr(register) => start.scalars[register],
                Home::Vgpr(register) => start.vectors[register],
                Home::Stack(offset) => memory.place(Space::Scratch, on_stack(offset), true.into()).initial(4),
            };
            leaves[piece.leaf] =
                leaves[piece.leaf].with_part(piece.from_bit, held.extract(piece.to_bit, piece.width));
            let extended = passed(piece, leaves[piece.leaf].into()).bits;
            match piece.home {
                _ if piece.extension.is_none() => {}
                Home::Sgpr(register) => start.scalars[register] = extended,
                Home::Vgpr(register) => start.vectors[register] = wave.is_active.merge(extended, held),
                Home::Stack(_) => assumptions.push(wave.is_active.implies(held.equals(extended))),
            }
        }
        ir.layout.copies.iter().for_each(|(leaf, copy)| leaves[*leaf] = on_stack(copy.start));
        leaves
    }

    fn pointers(self, arguments: &[Value]) -> Vec<(Expr, Expr)> {
        let leaves = self.function.parameters.iter().flat_map(|it| it.ty.leaves()).zip(arguments).enumerate();
        let is_copy = |leaf: usize| self.ir.layout.copies.iter().any(|it| it.0 == leaf);
        let placed = leaves.filter(|it| !is_copy(it.0) && it.1.1.bits.value().is_none()).filter_map(
            |(number, (leaf, value))| match leaf {
                Leaf::Pointer(AddressSpace::BufferResource | AddressSpace::Constant32) => None,
                Leaf::Pointer(space) => Some((
                    value.bits,
                    own_place(
                        value.bits,
                        space_of(space).unwrap_or(Space::Global),
                        number,
                        self.ir.shared.start,
                    ),
                )),
                _ => None,
            },
        );
        placed.collect()
    }

    /// What `noalias` and invariant loads promise.
    fn promises_about(self, memory: &Memory) -> Vec<Expr> {
        let is_noalias = |it: Object| matches!(it, Object::Parameter(n) if self.function.parameters[n].attributes.is_noalias);
        let are_apart = |store: Promises, other: Promises| {
            let objects = store.origin.object.zip(other.origin.object);
            other.is_invariant || objects.is_some_and(|(a, b)| a != b && (is_noalias(a) || is_noalias(b)))
        };
        let mut all = separations(&memory.accesses, are_apart);
        for load in memory.accesses.iter().filter(|it| it.promises.is_invariant) {
            let in_epoch = |epoch: u128| {
                super::memory::Place { epoch: memory.epoch.like(epoch), ..load.place }.initial(load.bytes())
            };
            let epochs = 1..=memory.epoch.given(self.wave.is_active).value().unwrap_or(0);
            all.extend(epochs.map(|it| load.guard.implies(in_epoch(it).equals(in_epoch(0)))));
        }
        all
    }

    fn results(self, wanted: &[Value], end: &State) -> Vec<Claim> {
        let is_active = self.wave.is_active;
        let of_leaf = |pieces: &[Piece]| {
            let (first, leaf) = (pieces[0], wanted[pieces[0].leaf].given(is_active));
            let held = |piece: &Piece| {
                let dword = match piece.home {
                    Home::Sgpr(register) => end.scalars[register],
                    Home::Vgpr(register) => end.vectors[register],
                    Home::Stack(_) => unreachable!("a result on the stack has no layout"),
                };
                dword.given(is_active).extract(piece.to_bit, piece.bits_of(0).1)
            };
            // An SGPR can hold only a value that is the same in all lanes.
            let is_read = !matches!(first.home, Home::Sgpr(_)) || !leaf.bits.is_varying();
            let premise = Expr::from(is_read) | Expr::lane().equals(is_active.first());
            let value = if first.extension.is_some() { passed(&first, leaf) } else { leaf };
            Claim::refines(
                "it returns the right value",
                premise,
                value,
                Expr::concat(pieces.iter().map(held)),
            )
        };
        self.ir.layout.results.chunk_by(|a, b| a.leaf == b.leaf).map(of_leaf).collect()
    }

    /// What a caller must get back as it was: in the active lanes, and in the others.
    fn kept_state(self, start: &State, end: &State, [active, inactive]: &mut [Vec<Claim>; 2]) {
        let Call { ir, code, wave, .. } = self;
        active.push(Claim::that("it ends", true.into(), end.path));
        if !ir.kind.is_called() {
            return;
        }
        let kept = |name: String, premise: Expr, [before, after]: [Expr; 2]| {
            Claim::refines(
                &format!("it keeps {name}"),
                true.into(),
                before.given(premise).into(),
                after.given(premise),
            )
        };
        active.push(Claim::that(
            "it keeps the mode",
            true.into(),
            (start.mode == end.mode && !end.has_lost_mode).into(),
        ));
        active.push(Claim::that("it keeps exec", true.into(), end.exec));
        inactive.push(Claim::that("it keeps exec", true.into(), !end.exec));
        let is_saved =
            |file, register: usize| ir.preserved.is_some_and(|it| it.contains(file, register as u16));
        let is_return_address = |register: &usize| (RETURN_ADDRESS..RETURN_ADDRESS + 2).contains(register);
        for register in (0..VCC.min(EXEC))
            .filter(|it| !is_return_address(it))
            .filter(|&it| it == STACK_POINTER || is_saved(File::Scalar, it))
        {
            active.push(kept(
                format!("s{register}"),
                true.into(),
                [start.scalars[register], end.scalars[register]],
            ));
        }
        let agprs = code.dispatch.agprs.start;
        for (register, both) in start
            .vectors
            .iter()
            .zip(&end.vectors)
            .map(|(&a, &b)| [a, b])
            .enumerate()
            .filter(|it| it.1[0] != it.1[1])
        {
            let name = || code.dispatch.register_name(wavecheck_core::registers::File::Vector, register);
            let is_result = ir.layout.results.iter().any(|it| it.home == Home::Vgpr(register));
            if !is_result
                && register
                    .checked_sub(agprs)
                    .map_or(is_saved(File::Vector, register), |it| is_saved(File::Accumulator, it))
            {
                active.push(kept(name(), wave.is_active, both));
            }
            inactive.extend(
                ir.preserved
                    .map(|_| kept(format!("the inactive lanes of {}", name()), !wave.is_active, both)),
            );
        }
    }
}

/// A pointer through which global memory is reached has 48 bits. LLVM relies on that when it makes a buffer of one.
fn virtual_addresses(memory: &Memory, pointers: &[(Expr, Expr)]) -> FxHashSet<Expr> {
    let mut all = FxHashSet::default();
    for Access { place, guard, .. } in memory.accesses.iter().filter(|it| it.place.space == Space::Global) {
        let given =
            pointers.iter().map(|it| it.0).filter(|it| it.width() == 64 && place.base.is_based_on(*it));
        let loaded = matches!(place.base.node().op, Op::Input(..)).then_some(place.base);
        all.extend(given.chain(loaded).map(|it| guard.implies(it.extract(48, 16).is(0))));
    }
    all
}

fn not_modelled(what: String) -> String {
    if what == Budget::SPENT { what } else { format!("{what} is not modelled") }
}
