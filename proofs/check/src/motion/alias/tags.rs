//! What the metadata of accesses rules out, after LLVM's Language Reference: "'tbaa' Metadata", and "'noalias' and 'alias.scope' Metadata".
//!
//! llc may number metadata anew each time that it prints, so an access gets the tags of the IR's accesses through its pointer.

use smallvec::SmallVec;
use wavecheck_amd::machine::{MemoryAccess, MemoryFlags};
use wavecheck_ir::{AliasTags, Instruction, Member, Operation, Transfer};

use super::{Alias, Key, Pointers};

/// Types that nest more deeply have a cycle.
const MAX_DEPTH: usize = 64;

/// Those that an access may have. There are none if the IR does not show them.
pub(super) struct Tags(SmallVec<[Tag; 1]>);

#[derive(Default)]
struct Tag {
    /// Each type from the one that is accessed as a whole to the root, with the offset in it.
    types: Vec<(u32, u64)>,
    /// Each scope follows its domain, and they are in order.
    scopes: Vec<[u32; 2]>,
    noalias: Vec<[u32; 2]>,
}

impl Pointers<'_> {
    pub(super) fn tags(&self, pointer: Key, operand: &MemoryAccess) -> Tags {
        let number = |key: &str| operand.text.split_once(key)?.1.split([',', ')']).next()?.parse().ok();
        let printed = AliasTags {
            tbaa: number(", !tbaa !"),
            scopes: number(", !alias.scope !"),
            noalias: number(", !noalias !"),
        };
        // What llc has made while it selected instructions has no number.
        let [has_type, has_scopes] = [", !tbaa ", ", !noalias "].map(|it| operand.text.contains(it));
        if !has_type && !has_scopes && printed.scopes.is_none() {
            return Tags([Tag::default()].into());
        }
        let is_alike = |inst: &&&Instruction| match inst.operation {
            Operation::Access { transfer, .. } => {
                (transfer != Transfer::Load) == operand.flags.contains(MemoryFlags::STORE)
            }
            Operation::Lifetime => false,
            _ => true,
        };
        let mut distinct = SmallVec::<[AliasTags; 1]>::new();
        for inst in self.users.get(&pointer).into_iter().flatten().filter(is_alike) {
            if !distinct.contains(&inst.tags) {
                distinct.push(inst.tags);
            }
        }
        if distinct.contains(&printed) {
            distinct = [printed].into();
        }
        let resolve = |tags: AliasTags| {
            let types = if has_type { self.types(tags.tbaa?)? } else { Vec::new() };
            let noalias = if has_scopes { self.scopes(Some(tags.noalias?)) } else { Vec::new() };
            Some(Tag { types, scopes: self.scopes(tags.scopes), noalias })
        };
        Tags(distinct.into_iter().filter_map(resolve).collect())
    }

    fn node(&self, number: u32) -> &[Member] {
        self.ir.module.metadata.get(&number).map_or(&[], Vec::as_slice)
    }

    fn scopes(&self, list: Option<u32>) -> Vec<[u32; 2]> {
        let with_domain = |member: &Member| {
            let &Member::Node(scope) = member else { return None };
            if let &[_, Member::Node(domain), ..] = self.node(scope) { Some([domain, scope]) } else { None }
        };
        let mut scopes =
            Vec::from_iter(list.into_iter().flat_map(|it| self.node(it)).filter_map(with_domain));
        scopes.sort_unstable();
        scopes
    }

    /// None for the newer format, whose types start with their parent.
    fn types(&self, tag: u32) -> Option<Vec<(u32, u64)>> {
        let &[Member::Node(base), _, Member::Number(offset), ..] = self.node(tag) else { return None };
        // The parent of a scalar type is its only field.
        let field = |&(ty, offset): &(u32, u64)| {
            let starts = |it: &[Member]| match *it {
                [Member::Node(field), Member::Number(start)] => Some((field, offset.checked_sub(start)?)),
                [Member::Node(parent)] => Some((parent, offset)),
                _ => None,
            };
            self.node(ty).get(1..)?.chunks(2).rev().find_map(starts)
        };
        let is_known = self.node(base).first() == Some(&Member::Other);
        is_known.then(|| std::iter::successors(Some((base, offset)), field).take(MAX_DEPTH).collect())
    }
}

impl Tag {
    fn excludes(&self, other: &Tag) -> bool {
        let is_listed = |domain: &[[u32; 2]]| domain.iter().all(|it| self.noalias.binary_search(it).is_ok());
        other.scopes.chunk_by(|a, b| a[0] == b[0]).any(is_listed)
    }

    fn has_other_type(&self, other: &Tag) -> bool {
        let (Some(ours), Some(theirs)) = (self.types.last(), other.types.last()) else { return false };
        let meets = |outer: &Tag, inner: &Tag| {
            outer.types.iter().find(|it| it.0 == inner.types[0].0).map(|it| it.1 == inner.types[0].1)
        };
        ours.0 == theirs.0 && meets(self, other).or_else(|| meets(other, self)) != Some(true)
    }
}

impl Tags {
    pub(super) fn alias(&self, other: &Tags) -> Alias {
        let pair = |(ours, theirs): (&Tag, &Tag)| match ours.has_other_type(theirs)
            || ours.excludes(theirs)
            || theirs.excludes(ours)
        {
            true => Alias::No,
            false => Alias::May,
        };
        Alias::common(self.0.iter().flat_map(|ours| other.0.iter().map(move |it| (ours, it))).map(pair))
    }
}
