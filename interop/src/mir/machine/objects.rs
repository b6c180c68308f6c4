//! The stack objects of the first function, each with the place that the second one claims for it.

use std::str::FromStr;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::machine::{Frame, ObjectKind, StackObject};

use crate::mir::body::OperandKind;
use crate::mir::module::Function;
use crate::mir::opcode::Role;
use crate::mir::pair::{Refusal, Side};
use crate::mir::yaml::Record;

const NO_NUMBER: &str = "this is no number, or too large for a frame";

pub(super) struct Objects<'a> {
    pub(super) frame: Frame<'a>,
    /// By whether it is fixed, and its number.
    indices: FxHashMap<(bool, u32), usize>,
}

/// An entry of `stack` or `fixedStack`.
struct Entry<'a, 'f> {
    side: Side,
    function: &'f Function<'a>,
    record: Record<'a>,
}

impl Entry<'_, '_> {
    fn optional<T: FromStr>(&self, key: &str) -> Result<Option<T>, Refusal> {
        let refusal = |text| Refusal::unsupported(self.side, self.function, text, NO_NUMBER);
        self.record.get(key).map(|text| text.parse().map_err(|_| refusal(text))).transpose()
    }

    /// llc leaves out what is zero when it simplifies MIR.
    fn number<T: FromStr + Default>(&self, key: &str) -> Result<T, Refusal> {
        Ok(self.optional(key)?.unwrap_or_default())
    }
}

fn entries<'a, 'f>(
    side: Side,
    function: &'f Function<'a>,
    key: &str,
) -> Result<Vec<(u32, Entry<'a, 'f>)>, Refusal> {
    let records = function.field(&[key]).into_iter().flat_map(|field| field.records());
    records.map(|record| Entry { side, function, record }).map(|it| Ok((it.number("id")?, it))).collect()
}

impl<'a> Objects<'a> {
    pub(super) fn read(before: &Function<'a>, after: &Function<'a>) -> Result<Objects<'a>, Refusal> {
        let bytes = frame_info(after, "stackSize")?;
        let mut objects =
            Objects { frame: Frame { bytes, ..Frame::default() }, indices: FxHashMap::default() };
        for (number, entry) in entries(Side::Before, before, "fixedStack")? {
            objects.add(
                (true, number),
                &entry,
                ObjectKind::Fixed { offset: entry.number("offset")? },
                None,
            )?;
        }
        let (ours, theirs) = (entries(Side::Before, before, "stack")?, entries(Side::After, after, "stack")?);
        // The numbers of dead objects stay unused, unless llc has read the first function from a file: that closes the gaps.
        let (numbers, last): (FxHashSet<u32>, _) =
            (ours.iter().map(|it| it.0).collect(), ours.iter().map(|it| it.0).max());
        let is_renumbered =
            theirs.iter().any(|(number, _)| Some(*number) < last && !numbers.contains(number));
        let (theirs, addressed): (FxHashMap<u32, Entry>, _) =
            (theirs.into_iter().collect(), addressed(before));
        for (rank, (number, entry)) in ours.iter().enumerate() {
            let placed = theirs.get(&if is_renumbered { rank as u32 } else { *number });
            let local_offset = entry.optional("local-offset")?;
            let is_dynamic = entry.record.get("type") == Some("variable-sized");
            objects.frame.has_dynamic_objects |= is_dynamic;
            let has_address = addressed.contains(number) || local_offset.is_some();
            let kind = match placed.filter(|_| has_address && !is_dynamic) {
                Some(placed) => ObjectKind::Local { offset: placed.number("offset")?, local_offset },
                None if addressed.contains(number) => {
                    return Err(Refusal::unsupported(
                        Side::Before,
                        before,
                        entry.record.0,
                        "frame lowering gives this object no offset",
                    ));
                }
                None => ObjectKind::Unaddressed,
            };
            objects.add((false, *number), entry, kind, placed.map(|it| it.record.0.trim_ascii()))?;
        }
        Ok(objects)
    }

    fn add(
        &mut self,
        key: (bool, u32),
        entry: &Entry,
        kind: ObjectKind,
        text: Option<&'a str>,
    ) -> Result<(), Refusal> {
        let name = format!("%{}stack.{}", if key.0 { "fixed-" } else { "" }, key.1);
        let (bytes, alignment) = (entry.number("size")?, entry.number::<u32>("alignment")?.max(1));
        self.indices.insert(key, self.frame.objects.len());
        self.frame.objects.push(StackObject { name, text, kind, bytes, alignment });
        Ok(())
    }

    /// The object of a frame index, which only the first function may have.
    pub(super) fn index(&self, side: Side, operand: OperandKind) -> Option<usize> {
        let key = match operand {
            OperandKind::Stack(number) => (false, number),
            OperandKind::FixedStack(number) => (true, number),
            _ => return None,
        };
        self.indices.get(&key).copied().filter(|_| side == Side::Before)
    }

    pub(super) fn can_spill(&self, object: usize, offset: u32, bytes: u16) -> bool {
        let object = &self.frame.objects[object];
        object.kind == ObjectKind::Unaddressed && offset.saturating_add(bytes.into()) <= object.bytes
    }
}

/// The objects that some instruction takes the address of.
fn addressed(function: &Function) -> FxHashSet<u32> {
    let insts = function
        .body
        .insts
        .iter()
        .filter(|it| !matches!(it.role, Role::Spill | Role::Reload) && !super::is_annotation(it));
    let operands = insts.flat_map(|inst| function.body.operands(inst));
    operands
        .filter_map(|it| if let OperandKind::Stack(number) = it.kind { Some(number) } else { None })
        .collect()
}

/// A number that the lowered function declares of its frame.
pub(super) fn frame_info(after: &Function, key: &str) -> Result<u32, Refusal> {
    let Some(text) = after.field(&["frameInfo", key]).map(|field| field.scalar()) else { return Ok(0) };
    text.parse().map_err(|_| Refusal::unsupported(Side::After, after, text, NO_NUMBER))
}
