//! A function that can be run on both sides, and what a search needs to know of it.

use wavecheck_amd::machine::{Preserved, SavedSgprs};
use wavecheck_amd::object::Kernel;
use wavecheck_amd::target::{Feature, MAX_GROUP};
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::convention::{Home, Kind, Layout, WAVE_OFFSET};
use wavecheck_interop::mir::Entry;
use wavecheck_ir::interpret::Program;
use wavecheck_ir::{AddressSpace, Function, Initial, Leaf, Operation, Query, Scalar, Transfer};

use super::binary::{Binary, Entries};

/// How the waves of a function are set up.
pub(super) enum Start<'a> {
    Descriptor(&'a Kernel),
    /// As its MIR says.
    Entry(&'a Entry),
}

pub(super) struct Subject<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) binary: &'a Binary,
    pub(super) symbol: u32,
    pub(super) name: &'a str,
    pub(super) function: &'a Function,
    pub(super) kind: Kind,
    pub(super) wave: WaveSize,
    pub(super) start: Start<'a>,
    pub(super) layout: Layout,
    pub(super) has_flat_scratch: bool,
    /// Itself, and all that it can call.
    pub(super) functions: Vec<&'a Function>,
    /// Each variable in global memory that it can reach and that has a symbol, with its offset in the image.
    pub(super) variables: Vec<(u32, u64)>,
}

/// For a query, the attribute that promises that it is not made, and the name of its register in MIR.
fn spellings(query: Query) -> Option<[String; 2]> {
    let axis = |n: usize, [attribute, name]: [&str; 2]| {
        [format!("{attribute}{}", ["x", "y", "z"][n]), format!("{name}{}", ["X", "Y", "Z"][n])]
    };
    Some(match query {
        Query::ItemId(n) => axis(n, ["amdgpu-no-workitem-id-", "workItemID"]),
        Query::GroupId(n) => axis(n, ["amdgpu-no-workgroup-id-", "workGroupID"]),
        Query::DispatchPacket => ["amdgpu-no-dispatch-ptr", "dispatchPtr"].map(String::from),
        Query::ImplicitArguments => ["amdgpu-no-implicitarg-ptr", "implicitArgPtr"].map(String::from),
        Query::Arguments => ["", "kernargSegmentPtr"].map(String::from),
        _ => return None,
    })
}

fn unless(is_lacking: bool, what: &'static str) -> Result<(), &'static str> {
    if is_lacking { Err(what) } else { Ok(()) }
}

impl<'a> Subject<'a> {
    /// An error names what keeps it from being run.
    pub(super) fn new(
        program: &'a Program<'a>,
        binary: &'a Binary,
        entries: &'a dyn Fn() -> &'a Entries,
        symbol: u32,
    ) -> Result<Subject<'a>, &'static str> {
        let module = program.module();
        let (name, function) =
            (&*module.symbols[symbol as usize].name, module.function(symbol).ok_or("it is no function")?);
        let kind = Kind::of(function).ok_or("its calling convention is not modelled")?;
        unless(
            binary.place_of(name).is_none_or(|it| it.is_empty() || it.end > binary.loaded.object.code.end),
            "it has no code of its own",
        )?;
        let reached = program.reachable(symbol);
        let functions = Vec::from_iter(reached.iter().filter_map(|&it| module.function(it)));
        unless(!functions.iter().all(|it| binary.suits(it)), "it is for another GPU than its module")?;
        let start = match binary.loaded.object.kernel(name) {
            Some(kernel) => Start::Descriptor(kernel),
            None => Start::Entry(entries().all.get(name).ok_or("its MIR cannot be read")?),
        };
        let has_flat_scratch = binary.target().has(Feature::ArchitectedFlatScratch)
            || binary.feature(Some(function), "enable-flat-scratch") == Some(true);
        let layout = match start {
            Start::Entry(entry) if kind != Kind::Kernel => {
                Layout::of(function, kind, entry, has_flat_scratch)?
            }
            _ => Layout::default(),
        };
        let mut variables = Vec::new();
        for (index, variable) in reached.iter().filter_map(|&it| Some((it, module.variable(it)?))) {
            let place = binary.place_of(&module.symbols[index as usize].name);
            match variable.space {
                AddressSpace::Shared => {
                    unless(kind.is_called(), "it uses LDS that only a kernel can place")?;
                    unless(binary.loaded.has_unplaced_lds, "it uses LDS that only a linker can place")?;
                }
                AddressSpace::Global | AddressSpace::Constant | AddressSpace::Flat => {
                    unless(
                        place.is_none() && matches!(variable.initial, Initial::External),
                        "it uses an external variable that has no name",
                    )?;
                    variables.extend(place.map(|it| (index, it.start)))
                }
                _ => return Err("it uses a variable in an unusual address space"),
            }
        }
        let wave = binary.wave(Some(function));
        let subject = Subject {
            program,
            binary,
            symbol,
            name,
            function,
            kind,
            wave,
            start,
            layout,
            has_flat_scratch,
            functions,
            variables,
        };
        subject.check_inputs(entries).map(|()| subject)
    }

    /// Whether all that it asks of its caller can be given.
    fn check_inputs(&self, entries: &dyn Fn() -> &'a Entries) -> Result<(), &'static str> {
        // A kernel always gets its first two ids, and LLVM leaves the attributes on it that say otherwise.
        let is_optional =
            |it: &Query| self.kind != Kind::Kernel || !matches!(it, Query::ItemId(0) | Query::GroupId(0));
        for [promise, register] in self.queries().filter(is_optional).filter_map(spellings) {
            unless(
                self.functions.iter().any(|it| it.attribute(&promise).is_some())
                    && self.function.attribute(&promise).is_some(),
                "it uses an input that an attribute denies it",
            )?;
            let is_given = match self.start {
                Start::Entry(entry) if self.kind != Kind::Kernel => {
                    entry.specials.iter().any(|it| it.name == register)
                }
                _ => true,
            };
            unless(!is_given, "it uses an input that its convention lacks")?;
        }
        unless(
            self.functions
                .iter()
                .any(|it| it.attribute("amdgpu-32bit-address-high-bits").is_some_and(|it| it != "0")),
            "its pointers of 32 bits have high bits",
        )?;
        let Start::Entry(entry) = self.start else { return Ok(()) };
        let has_inreg = self.function.parameters.iter().any(|it| it.attributes.is_inreg);
        unless(
            has_inreg && self.kind == Kind::Callable && entries().drops_implicit_arguments,
            "attributes may have moved its `inreg` arguments",
        )?;
        unless(
            self.kind == Kind::Kernel && entry.get("numKernargPreloadSGPRs") > 0,
            "it has preloaded arguments and no descriptor",
        )?;
        let has_stack = ["stackSize", "hasCalls"].iter().any(|it| entry.get(it) > 0)
            || self
                .operations()
                .any(|it| matches!(it, Operation::Allocate { .. }) && self.function.blocks.len() > 1);
        let wave_offset =
            entry.specials.iter().find(|it| it.name == WAVE_OFFSET).map(|it| Home::Sgpr(it.first));
        unless(
            has_stack && self.layout.arguments.iter().any(|it| Some(it.home) == wave_offset),
            "an argument is also the offset of its scratch memory",
        )?;
        let is_in_table = self.binary.triple.contains("amdpal")
            || entry.specials.iter().any(|it| it.name == "implicitBufferPtr");
        unless(
            has_stack
                && is_in_table
                && !self.kind.is_called()
                && !self.binary.target().has(Feature::ArchitectedFlatScratch),
            "its scratch memory is set up from the driver's tables",
        )
    }

    /// What it owes its caller. LLVM may leave it to the callers of a local function to save what they need.
    pub(super) fn preserved(&self) -> Option<Preserved> {
        let sgprs = if self.kind == Kind::Graphics { SavedSgprs::Graphics } else { SavedSgprs::Standard };
        let preserved =
            Preserved { sgprs, vgprs: true, agprs: self.binary.target().has(Feature::UnifiedVgprs) };
        (self.kind.is_called() && !self.function.is_local).then_some(preserved)
    }

    pub(super) fn operations(&self) -> impl Iterator<Item = &'a Operation> + use<'a, '_> {
        self.functions.iter().flat_map(|it| it.instructions()).map(|it| &it.operation)
    }

    /// Whether all work items do the same, so that more of them show little more than one.
    pub(super) fn is_uniform(&self) -> bool {
        let tells_lanes_apart = |it: &Operation| match it {
            Operation::Query(query) => {
                matches!(query, Query::ItemId(_) | Query::WaveId | Query::LanesBelow { .. })
            }
            Operation::Access { transfer, .. } | Operation::Buffer(transfer, _) => {
                !matches!(transfer, Transfer::Load | Transfer::Store)
            }
            Operation::Cross(_) | Operation::Matrix(_) | Operation::SetInactive | Operation::WholeWave => {
                true
            }
            _ => false,
        };
        (self.kind == Kind::Kernel || self.function.parameters.iter().all(|it| it.attributes.is_inreg))
            && !self.operations().any(tells_lanes_apart)
    }

    /// Whether a release comes just before each barrier, and an acquire just after.
    pub(super) fn fences_its_barriers(&self) -> bool {
        self.functions.iter().flat_map(|it| &it.blocks).all(|block| {
            let all = Vec::from_iter(
                block.instructions.iter().map(|it| &it.operation).filter(|it| **it != Operation::Nothing),
            );
            (0..all.len()).filter(|&at| *all[at] == Operation::Barrier).all(|at| {
                matches!(all[..at].last(), Some(Operation::Fence { releases: true, .. }))
                    && matches!(all.get(at + 1), Some(Operation::Fence { acquires: true, .. }))
            })
        })
    }

    /// Whether it chooses an element of a vector by a variable.
    pub(super) fn indexes_vectors(&self) -> bool {
        self.functions.iter().flat_map(|it| it.instructions()).any(|it| {
            matches!(it.operation, Operation::ExtractElement | Operation::InsertElement)
                && it.operands.last().is_some_and(|index| index.constants().is_empty())
        })
    }

    pub(super) fn queries(&self) -> impl Iterator<Item = Query> {
        self.operations().filter_map(|it| if let Operation::Query(query) = it { Some(*query) } else { None })
    }

    /// Whether it has pointers into this space, beside those to its own variables.
    pub(super) fn is_given_pointers_to(&self, space: AddressSpace) -> bool {
        let is_one = |leaf: Leaf| leaf == Leaf::Pointer(space);
        let is_foreign = |it: &&wavecheck_ir::Instruction| {
            matches!(
                it.operation,
                Operation::Access { .. } | Operation::Elementwise(wavecheck_ir::Elementwise::Cast(_))
            )
        };
        let is_dynamic = |it: &Scalar| match *it {
            Scalar::Address { object, .. } => {
                self.program.module().variable(object).is_some_and(|it| it.bytes == 0)
            }
            _ => true,
        };
        self.function.parameters.iter().any(|it| it.ty.leaves().into_iter().any(is_one))
            || self.functions.iter().any(|function| {
                function.instructions().filter(is_foreign).any(|it| is_one(it.ty.first_leaf()))
                    || function.operands().any(|it| is_one(it.leaf) && it.constants().iter().any(is_dynamic))
            })
    }

    /// The fewest and the most work items in its workgroup.
    pub(super) fn group_limits(&self) -> [u32; 2] {
        let numbers =
            self.function.attribute("amdgpu-flat-work-group-size").and_then(|it| it.split_once(','));
        let limits =
            numbers.and_then(|(least, most)| Some([least.trim().parse().ok()?, most.trim().parse().ok()?]));
        limits
            .filter(|&[least, most]: &[u32; 2]| 1 <= least && least <= most && most <= MAX_GROUP)
            .unwrap_or([1, MAX_GROUP])
    }

    pub(super) fn instructions(&self) -> usize {
        self.functions.iter().flat_map(|it| &it.blocks).map(|it| it.instructions.len() + 1).sum()
    }
}
