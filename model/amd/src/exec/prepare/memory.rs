//! Loads, stores and atomic operations. Their names say what they move.

use wavecheck_core::launch::Space;

use super::Decoded;
use crate::exec::meanings;
use crate::exec::step::{Access, Action, Address, Destination, MemoryPart, Source, Storage, Transfer};
use crate::isa::Modifier;

const CACHE_CONTROL: [&str; 9] =
    ["gl0_inv", "gl1_inv", "inv", "invl2", "wb", "wbinv", "wbl2", "wbinvl1", "wbinvl1_vol"];

/// What a name such as `d16_hi_i8` says of an element.
#[derive(Clone, Copy)]
struct Element {
    bytes: usize,
    signed: bool,
    /// The bits of its register that it has.
    start: u32,
    width: u32,
}

impl Element {
    /// None if the name has a word that is not about the element, save those in `known`.
    fn named(name: &str, known: &[&str]) -> Option<Element> {
        let mut element = Element { bytes: 0, signed: false, start: 0, width: 32 };
        for word in name.split('_').filter(|word| !known.contains(word)) {
            match word.split_at_checked(1)? {
                ("d", "16") => element.width = 16,
                ("h", "i") => element.start = 16,
                (sign @ ("b" | "u" | "i"), bits) => {
                    (element.bytes, element.signed) = (bits.parse::<usize>().ok()? / 8, sign == "i")
                }
                _ => return None,
            }
        }
        Some(element)
    }

    fn pieces(self, offset: i64, first_register: usize) -> impl Iterator<Item = MemoryPart> {
        (0..self.bytes.div_ceil(4)).map(move |word| MemoryPart {
            offset: offset + 4 * word as i64,
            size: self.bytes.min(4),
            signed: self.signed,
            register: Destination {
                start: self.start,
                width: self.width,
                ..Destination::whole(first_register + word)
            },
        })
    }
}

impl Decoded {
    pub(super) fn memory(&self, segment: &str, name: &str) -> Option<Action> {
        let sum = || Some(Address::Sum([self.whole("vaddr")?, self.whole("saddr")?]));
        let (space, address) = match segment {
            _ if CACHE_CONTROL.contains(&name) => return Some(Action::Nothing),
            _ if self.inst.modifier(Modifier::Lds) != 0 => return None,
            "buffer" => (Some(Space::Global), self.buffer_address()?),
            "global" => (Some(Space::Global), sum()?),
            "scratch" => (Some(Space::Scratch), sum()?),
            "flat" => (None, sum()?),
            _ => return None,
        };
        let offset = i64::from(self.inst.modifier(Modifier::Offset));
        let pieces =
            |element, register| Some(Element::named(element, &[])?.pieces(offset, register).collect());
        let result = self.vgpr("vdst").or(self.vgpr("vdata"));
        let transfer = match name.split_once('_')? {
            ("load", element) => Transfer::Load(pieces(element, result?)?),
            ("store", element) => Transfer::Store(pieces(element, self.vgpr("vdata")?)?),
            ("atomic", name) => {
                let (stem, ty) = name.rsplit_once('_')?;
                let meaning = meanings::atomic(stem, ty)?;
                let (width, data) = (meaning.result.width, self.vgpr("vdata")?);
                let data = [1, 2].map(|n| {
                    Source::new(
                        Storage::Vector(data + (n - 1) * width as usize / 32),
                        meaning.sources[n].width,
                    )
                });
                let old_to = result
                    .filter(|_| self.inst.modifier(Modifier::Glc) != 0)
                    .map(|it| Destination { width, ..Destination::whole(it) });
                Transfer::Atomic {
                    meaning,
                    offset,
                    data: data.map(|it| if it.width == 0 { Source::NONE } else { it }),
                    old_to,
                }
            }
            _ => return None,
        };
        Some(Action::Access(Access { space, address, transfer }))
    }

    fn buffer_address(&self) -> Option<Address> {
        let [indexed, has_offset, reports_faults] =
            [Modifier::Idxen, Modifier::Offen, Modifier::Tfe].map(|it| self.inst.modifier(it) != 0);
        let part = |is_there: bool, skip: bool| match self.vgpr("vaddr").filter(|_| is_there) {
            Some(first) => Source::new(Storage::Vector(first + usize::from(skip)), 32),
            None => Source::NONE,
        };
        let (descriptor, scalar_offset) =
            (self.sgpr("srsrc").filter(|_| !reports_faults)?, self.whole("soffset")?);
        Some(Address::Buffer {
            descriptor,
            chooses_check: self.target.family().is_rdna(),
            index: part(indexed, false),
            offset: part(has_offset, indexed),
            scalar_offset,
        })
    }

    pub(super) fn shared(&self, name: &str) -> Option<Action> {
        let offset = |modifier| i64::from(self.inst.modifier(modifier));
        let (verb, rest) = name.split_once('_')?;
        let transfer = if let "load" | "store" = verb {
            let element = Element::named(rest, &["2addr", "stride64"])?;
            let first = self.vgpr("vdst").or(self.vgpr("data0"))?;
            let pieces = if rest.starts_with("2addr") {
                let unit = element.bytes as i64 * if rest.contains("stride64") { 64 } else { 1 };
                let second = self.vgpr("data1").unwrap_or(first + element.bytes / 4);
                let both = [(Modifier::Offset0, first), (Modifier::Offset1, second)];
                both.into_iter()
                    .flat_map(|(modifier, register)| element.pieces(offset(modifier) * unit, register))
                    .collect()
            } else {
                element.pieces(offset(Modifier::Offset), first).collect()
            };
            if verb == "load" { Transfer::Load(pieces) } else { Transfer::Store(pieces) }
        } else {
            let name = name.replace("_rtn", "");
            let (stem, ty) = name.rsplit_once('_')?;
            let meaning = meanings::atomic(stem, ty)?;
            let (data, old_to) =
                ([self.whole("data0")?, self.whole("data1")?], self.destination(meaning.result.width));
            Transfer::Atomic { meaning, offset: offset(Modifier::Offset), data, old_to }
        };
        let address = Address::Sum([self.whole("vaddr")?, Source::NONE]);
        Some(Action::Access(Access { space: Some(Space::Shared), address, transfer }))
    }
}
