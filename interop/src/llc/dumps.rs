//! The machine code between passes, from one run of llc.
//!
//! llc prints MIR only where it stops. On its way it can only dump functions for a human reader, in nearly the same syntax.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::preload::buffering_dumps;
use super::{Llc, Passes};
use crate::tool::{self, Output, Tool, ToolError};

/// llc lists the registers of a call's mask by their numbers, so this many include every SGPR, AGPR and low VGPR.
const MASK_REGISTERS: usize = 800;
const BANNER: &str = "# *** IR Dump ";
const FUNCTION: &str = "# Machine code for function ";
const END: &str = "\n# End machine code for function ";
/// What inline assembly may say of itself, by the bit of LLVM's `InlineAsm::Extra_*`.
const ASM_WORDS: [&str; 7] = [
    "[sideeffect]",
    "[alignstack]",
    "[inteldialect]",
    "[mayload]",
    "[maystore]",
    "[isconvergent]",
    "[unwind]",
];

/// The place just before the pass with this index among those of a [`Passes`].
pub type Boundary = usize;

pub struct Dumps {
    text: String,
    /// In the order in which llc compiles them. A name may be empty.
    names: Vec<String>,
    /// By the function's index and by [`Place::key`], its dumps in order.
    bodies: FxHashMap<(usize, String), Vec<Range<usize>>>,
    places: FxHashMap<Boundary, Place>,
}

/// How llc is asked for a boundary. It dumps at every instance of the pass.
struct Place {
    is_after: bool,
    pass: String,
    instance: usize,
    instances: usize,
}

impl Place {
    fn of(passes: &Passes, boundary: Boundary) -> Place {
        let all = passes.all();
        let around = |(at, is_after): (usize, bool)| {
            let pass = all.get(at)?.name.clone();
            let count = |end: usize| all[..end].iter().filter(|it| it.name == pass).count();
            Some(Place { is_after, instance: count(at), instances: count(all.len()), pass })
        };
        let both = [(boundary.wrapping_sub(1), true), (boundary, false)].into_iter().filter_map(around);
        both.min_by_key(|it| it.instances).expect("a boundary has a pass beside it")
    }

    fn key(&self) -> String {
        format!("{}={}", if self.is_after { "after" } else { "before" }, self.pass)
    }
}

impl Llc {
    /// Compiles `ir`, and keeps the functions named `only`, or else all, as they are at each of `boundaries`.
    /// Also gives the relocatable object, if llc gets so far.
    pub fn dumps(
        &self,
        ir: &[u8],
        passes: &Passes,
        boundaries: &[Boundary],
        only: &[&str],
    ) -> Result<(Dumps, Option<Vec<u8>>), ToolError> {
        let (tool, places) = self.dumping(passes, boundaries, only);
        // What goes wrong after the last boundary is for other stages to report.
        let last = &passes.all()[boundaries.iter().max().map_or(0, |it| it.saturating_sub(1))];
        match buffering_dumps(tool.clone()).arg("-filetype=obj").run(ir) {
            Ok(Output { stdout, stderr }) => Ok((Dumps::read(stderr, places), Some(stdout))),
            Err(ToolError::Failed { .. } | ToolError::Crashed { .. }) => {
                // An error quotes what llc has printed, which should not be these dumps.
                self.mir("", ir, &last.stop_after())?;
                Ok((Dumps::read(tool.arg(last.stop_after()).run(ir)?.stderr, places), None))
            }
            Err(error) => Err(error),
        }
    }

    /// The dumps on the way to a place such as `-stop-after=prologepilog`, and the MIR there.
    pub fn dumps_until(
        &self,
        ir: &[u8],
        passes: &Passes,
        boundaries: &[Boundary],
        stop: &str,
    ) -> Result<(Dumps, String), ToolError> {
        let (tool, places) = self.dumping(passes, boundaries, &[]);
        let Output { stdout, stderr } = buffering_dumps(tool).arg(stop).run(ir)?;
        Ok((Dumps::read(stderr, places), tool::text(stdout)))
    }

    fn dumping(
        &self,
        passes: &Passes,
        boundaries: &[Boundary],
        only: &[&str],
    ) -> (Tool, FxHashMap<Boundary, Place>) {
        let places = FxHashMap::from_iter(boundaries.iter().map(|&it| (it, Place::of(passes, it))));
        let can_filter = !only.is_empty() && only.iter().all(|it| !it.is_empty() && !it.contains(','));
        let tool = (self.tool(&self.flags_for("")))
            .args(places.values().map(|it| format!("-print-{}", it.key())))
            .args(only.iter().filter(|_| can_filter).map(|it| format!("-filter-print-funcs={it}")))
            .args([
                format!("-print-regmask-num-regs={MASK_REGISTERS}"),
                "-print-slotindexes=false".to_owned(),
            ]);
        (tool, places)
    }
}

impl Dumps {
    fn read(text: String, places: FxHashMap<Boundary, Place>) -> Dumps {
        let (mut names, mut indices, mut bodies) =
            (Vec::new(), FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        let mut seen = FxHashMap::default();
        for start in memchr::memmem::find_iter(text.as_bytes(), BANNER) {
            let Some((key, name, body)) = dump(&text[start + BANNER.len()..]) else { continue };
            // Functions with no name are told apart by how often llc has dumped one at this place.
            let earlier = seen.entry((name, key.clone())).or_insert(0);
            let instances = places.values().find(|it| it.key() == key).map_or(1, |it| it.instances);
            let ordinal = if name.is_empty() { *earlier / instances } else { 0 };
            *earlier += 1;
            let index = *indices.entry((name, ordinal)).or_insert_with(|| {
                names.push(name.to_owned());
                names.len() - 1
            });
            let offset = body.as_ptr().addr() - text.as_ptr().addr();
            bodies.entry((index, key)).or_default().push(offset..offset + body.len());
        }
        Dumps { text, names, bodies, places }
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The function with this index among [`Dumps::names`]. None if llc has not dumped it just once there.
    pub fn get(&self, function: usize, boundary: Boundary) -> Option<Dump<'_>> {
        let place = self.places.get(&boundary)?;
        let all = self.bodies.get(&(function, place.key())).filter(|it| it.len() == place.instances)?;
        Some(Dump(&self.text[all[place.instance].clone()]))
    }
}

/// One function at one place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dump<'a>(&'a str);

impl Dump<'_> {
    pub fn lines(self) -> usize {
        memchr::memchr_iter(b'\n', self.0.as_bytes()).count()
    }

    /// As a file of its own.
    pub fn as_mir(self) -> String {
        as_mir(self.0)
    }
}

/// The key of its place, the function's name and its lines, from what follows a banner's first words.
fn dump(text: &str) -> Option<(String, &str, &str)> {
    let (banner, rest) = text.split_once('\n')?;
    let (when, pass) = (banner.split_once(' ')?.0, banner.rsplit_once(" (")?.1.split_once(')')?.0);
    let rest = rest.strip_prefix(FUNCTION)?;
    let (title, body) =
        (rest.split_once('\n')?.0, &rest[..memchr::memmem::find(rest.as_bytes(), END.as_bytes())?]);
    Some((format!("{}={pass}", when.to_ascii_lowercase()), title.rsplit_once(": ")?.0, body))
}

fn as_mir(body: &str) -> String {
    let mut mir = String::with_capacity(body.len() + body.len() / 8);
    let is_ssa = body
        .lines()
        .next()
        .and_then(|it| it.rsplit_once(": "))
        .is_some_and(|(_, properties)| properties.contains("IsSSA"));
    mir.extend(["---\nname: function\nisSSA: ", if is_ssa { "true" } else { "false" }, "\n"]);
    push_stack_objects(&mut mir, body);
    mir.push_str("body: |\n");
    let [has_assembly, has_calls] =
        ["INLINEASM", "<regmask"].map(|it| memchr::memmem::find(body.as_bytes(), it.as_bytes()).is_some());
    let lines = body.lines().skip(1).skip_while(|it| !it.starts_with("bb."));
    let mut lines =
        lines.filter(|it| !it.trim_ascii().is_empty() && !it.trim_ascii_start().starts_with(';')).peekable();
    while let Some(line) = lines.next() {
        let text = line.trim_ascii();
        mir.push_str(if line.starts_with("bb.") { "  " } else { "    " });
        match text {
            _ if text.starts_with("successors:") => mir.extend(text.split(';').next()),
            _ if has_assembly && let Some(line) = with_assembly_flags(text) => mir.push_str(&line),
            _ if has_calls => push_with_call_mask(&mut mir, text),
            _ => mir.push_str(text),
        }
        mir.push('\n');
        // A block with no list has no successor in a dump, and falls through in MIR.
        if line.starts_with("bb.")
            && lines.peek().is_none_or(|it| !it.trim_ascii().starts_with("successors:"))
        {
            mir.push_str("    successors:\n");
        }
    }
    mir
}

/// A dump lists them as in `fi#-2: size=4, align=16, fixed, at location [SP+32]`, the fixed ones first. It does not say which are spill slots.
fn push_stack_objects(mir: &mut String, body: &str) {
    let lines = body.lines().take_while(|it| !it.starts_with("bb."));
    let objects = Vec::from_iter(lines.filter_map(|it| it.strip_prefix("  fi#")?.split_once(": ")));
    let (fixed, others) = objects.split_at(objects.partition_point(|it| it.0.starts_with('-')));
    for (key, objects) in [("fixedStack:\n", fixed), ("stack:\n", others)] {
        mir.push_str(key);
        for (id, (_, text)) in objects.iter().enumerate().filter(|(_, it)| !it.1.ends_with("dead")) {
            let after = |word| {
                text.split_once(word)
                    .and_then(|it| it.1.split([',', ']']).next())
                    .filter(|it| !it.is_empty())
                    .unwrap_or("0")
            };
            let [size, alignment, offset] = ["size=", "align=", "[SP"].map(after);
            writeln!(mir, "  - {{ id: {id}, size: {size}, alignment: {alignment}, offset: {offset} }}")
                .expect("a string takes any text");
        }
    }
}

/// A dump lists the registers of a mask, and MIR does too, in other brackets.
fn push_with_call_mask(mir: &mut String, line: &str) {
    let mut brackets = memchr::memchr_iter(b'<', line.as_bytes());
    let parts = brackets
        .find(|&at| line[at..].starts_with("<regmask"))
        .and_then(|at| Some((&line[..at], line[at..].split_once('>')?)));
    let Some((head, (list, tail))) = parts else { return mir.push_str(line) };
    let single = list.split(' ').filter(|it| it.starts_with('$') && it.contains("gpr") && !it.contains('_'));
    write!(mir, "{head}CustomRegMask({}){tail}", Vec::from_iter(single).join(","))
        .expect("a string takes any text");
}

/// A dump spells out the flags of inline assembly, as in `&"x" [sideeffect] [attdialect], $0:[regdef:VGPR_32], def %1`.
fn with_assembly_flags(line: &str) -> Option<String> {
    let (head, rest) = line.split_once("INLINEASM")?;
    let is_opcode = head.chars().all(|it| it.is_ascii_lowercase() || it == ' ' || it == '-');
    let (opcode, rest) = rest.split_once(" &").filter(|_| is_opcode)?;
    // A quote inside a string is printed as `\22`.
    let text_end = rest.strip_prefix('"').map_or_else(|| rest.find(' '), |it| Some(it.find('"')? + 2))?;
    let (text, rest) = rest.split_at(text_end);
    let (words, operands) = rest.split_at(rest.rfind("dialect]")? + "dialect]".len());
    let flags: u32 =
        ASM_WORDS.iter().enumerate().map(|(bit, word)| u32::from(words.contains(word)) << bit).sum();
    let operand = |it: &str| match it.split_once(":[") {
        Some((number, kind)) if number.starts_with('$') => {
            format!("\"{}\"", kind.split([':', ']', ' ']).next().unwrap_or(kind))
        }
        _ => it.to_owned(),
    };
    let operands = Vec::from_iter(operands.split(", ").map(operand)).join(", ");
    Some(format!("{head}INLINEASM{opcode} &{text}, {flags}{operands}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mir::Module;

    #[test]
    fn a_dump_reads_as_mir() {
        let text = "After Machine code sinking (machine-sink) ***:\n# Machine code for function a: b: IsSSA, TracksLiveness
Frame Objects:\n  fi#-1: size=4, align=16, fixed, at location [SP+32]\n  fi#0: id=1 dead\n  fi#1: size=8, align=4, at location [SP]\n\nbb.0 (%ir-block.0):
  successors: %bb.1(0x80000000); %bb.1(100.00%)\n  liveins: $vgpr0
  INLINEASM &\"; x, $0\" [sideeffect] [maystore] [attdialect], $0:[regdef:VGPR_32], def %1:vgpr_32, $1:[clobber], implicit-def $m0
\nbb.1.next:\n; predecessors: %bb.0
  $sgpr30_sgpr31 = SI_CALL %2:sreg_64, @f, <regmask $sgpr_null $sgpr30 $sgpr30_lo16 $vgpr40 and 9 more...>, implicit $vgpr0
\n# End machine code for function a: b.\n";
        let (key, name, body) = dump(text).unwrap();
        assert_eq!((&*key, name), ("after=machine-sink", "a: b"));
        let mir = as_mir(body);
        let wavecheck_amd::machine::Function { body, frame, .. } =
            Module::read(&mir).unwrap().function(0).unwrap().machine;
        let objects =
            frame.fixed_objects.iter().chain(&frame.objects).map(|it| (it.number, it.bytes, it.offset));
        assert!(objects.eq([(0, 4, 32), (1, 8, 0)]));
        let lines = [
            "INLINEASM &\"; x, $0\", 17, \"regdef\", def %1:vgpr_32, \"clobber\", implicit-def $m0",
            "$sgpr30_sgpr31 = SI_CALL %2:sreg_64, @f, CustomRegMask($sgpr30,$vgpr40), implicit $vgpr0",
        ];
        assert!(body.insts.iter().map(|it| it.text).eq(lines));
        assert_eq!(body.blocks[0].successors[..], [1]);
    }
}
