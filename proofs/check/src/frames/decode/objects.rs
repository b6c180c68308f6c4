//! The stack objects of the first function, each with the place that the second one claims for it.

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::machine::{self, Function, OperandKind, StackObjectKind};

use crate::frames::code::{Frame, ObjectKind, StackObject};
use crate::refusal::{Refusal, Side};

pub(super) struct Objects<'a> {
    pub(super) frame: Frame<'a>,
    /// By whether it is fixed, and its number.
    indices: FxHashMap<(bool, u32), usize>,
}

/// A number that `function` declares at `text`, in the size that frames are checked with.
pub(super) fn narrow<T>(
    side: Side,
    function: &Function,
    text: &str,
    number: impl TryInto<T>,
) -> Result<T, Refusal> {
    number.try_into().map_err(|_| Refusal::unsupported(side, function, text, "this is too large for a frame"))
}

impl<'a> Objects<'a> {
    pub(super) fn read(before: &Function<'a>, after: &Function<'a>) -> Result<Objects<'a>, Refusal> {
        let bytes = narrow(Side::After, after, after.name, after.frame.bytes)?;
        let mut objects =
            Objects { frame: Frame { bytes, ..Frame::default() }, indices: FxHashMap::default() };
        for object in &before.frame.fixed_objects {
            let offset = narrow(Side::Before, before, object.text, object.offset)?;
            objects.add(before, object, ObjectKind::Fixed { offset }, None)?;
        }
        let (ours, theirs) = (&before.frame.objects, &after.frame.objects);
        // The numbers of dead objects stay unused, unless llc has read the first function from a file: that closes the gaps.
        let numbers: FxHashSet<u32> = ours.iter().map(|it| it.number).collect();
        let last = numbers.iter().max();
        let is_renumbered = theirs.iter().any(|it| Some(&it.number) < last && !numbers.contains(&it.number));
        let theirs: FxHashMap<u32, _> = theirs.iter().map(|it| (it.number, it)).collect();
        let addressed = addressed(before);
        for (rank, object) in ours.iter().enumerate() {
            let placed = theirs.get(&if is_renumbered { rank as u32 } else { object.number });
            let local_offset =
                object.local_offset.map(|it| narrow(Side::Before, before, object.text, it)).transpose()?;
            let (is_dynamic, is_addressed) =
                (object.kind == StackObjectKind::Dynamic, addressed.contains(&object.number));
            objects.frame.has_dynamic_objects |= is_dynamic;
            let kind = match placed.filter(|_| (is_addressed || local_offset.is_some()) && !is_dynamic) {
                Some(placed) => ObjectKind::Local {
                    offset: narrow(Side::After, after, placed.text, placed.offset)?,
                    local_offset,
                },
                None if is_addressed => {
                    let message = "frame lowering gives this object no offset";
                    return Err(Refusal::unsupported(Side::Before, before, object.text, message));
                }
                None => ObjectKind::Unaddressed,
            };
            objects.add(before, object, kind, placed.map(|it| it.text))?;
        }
        Ok(objects)
    }

    fn add(
        &mut self,
        before: &Function,
        object: &machine::StackObject,
        kind: ObjectKind,
        text: Option<&'a str>,
    ) -> Result<(), Refusal> {
        let is_fixed = matches!(kind, ObjectKind::Fixed { .. });
        let name = format!("%{}stack.{}", if is_fixed { "fixed-" } else { "" }, object.number);
        let [bytes, alignment] =
            [object.bytes, object.alignment.max(1)].map(|it| narrow(Side::Before, before, object.text, it));
        self.indices.insert((is_fixed, object.number), self.frame.objects.len());
        self.frame.objects.push(StackObject { name, text, kind, bytes: bytes?, alignment: alignment? });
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
    let insts =
        function.body.insts.iter().filter(|it| !it.role().is_spill_or_reload() && !super::is_annotation(it));
    let operands = insts.flat_map(|inst| function.body.operands(inst));
    operands
        .filter_map(|it| if let OperandKind::Stack(number) = it.kind { Some(number) } else { None })
        .collect()
}
