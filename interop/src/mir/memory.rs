//! Reads a memory operand, as LLVM's `MachineMemOperand::print` writes it.

use wavecheck_amd::machine::{AddressSpace, MemoryAccess, MemoryFlags, Pointer};

/// `text` is such as `(volatile load (s32) from %ir.p + 4, align 8, addrspace 1)`.
/// An access that cannot be read may do anything.
pub(super) fn access(text: &str) -> MemoryAccess<'_> {
    read(text).unwrap_or(MemoryAccess::unknown(text))
}

fn read(text: &str) -> Option<MemoryAccess<'_>> {
    let (mut rest, mut flags) = (text.strip_prefix('(')?.strip_suffix(')')?, MemoryFlags::empty());
    let bytes = loop {
        if let Some(sized) = rest.strip_prefix('(') {
            let ty;
            (ty, rest) = split_at_byte(sized, b')')?;
            break size(ty);
        }
        if let Some(after) = rest.strip_prefix("unknown-size") {
            rest = after;
            break None;
        }
        let word;
        (word, rest) = split_at_byte(rest, b' ')?;
        flags |= match word {
            "load" => MemoryFlags::LOAD,
            "store" => MemoryFlags::STORE,
            "volatile" => MemoryFlags::VOLATILE,
            "invariant" => MemoryFlags::INVARIANT,
            "unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst" => MemoryFlags::ATOMIC,
            "dereferenceable" => MemoryFlags::DEREFERENCEABLE,
            "non-temporal" => MemoryFlags::empty(),
            // A target's own flag, or the scope of an ordering.
            _ if word.starts_with('"') || word.starts_with("syncscope(") => MemoryFlags::empty(),
            _ => return None,
        };
    };
    let space = match rest.trim_end_matches(|it: char| it.is_ascii_digit()) {
        head if head.ends_with(", addrspace ") => rest[head.len()..].parse().ok()?,
        _ => 0,
    };
    let (pointer, offset) = pointer(rest).unwrap_or((Pointer::Unknown, 0));
    Some(MemoryAccess { text, flags, space: AddressSpace::numbered(space), pointer, offset, bytes })
}

fn split_at_byte(text: &str, byte: u8) -> Option<(&str, &str)> {
    text.bytes().position(|it| it == byte).map(|at| (&text[..at], &text[at + 1..]))
}

/// That of a type such as `s32`, `p1` or `<4 x s16>`.
fn size(ty: &str) -> Option<u32> {
    let (count, element) = match ty.strip_prefix('<').and_then(|it| it.strip_suffix('>')) {
        Some(vector) => split_at_byte(vector, b' ')
            .and_then(|(count, rest)| Some((count.parse().ok()?, rest.strip_prefix("x ")?)))?,
        None => (1, ty),
    };
    let bits = match element.split_at_checked(1)? {
        ("s", bits) => bits.parse().ok()?,
        ("p", space) => wavecheck_ir::AddressSpace::numbered(space.parse().ok()?)?.width(),
        _ => return None,
    };
    Some(bits.checked_mul(count)?.div_ceil(u8::BITS))
}

fn pointer(text: &str) -> Option<(Pointer<'_>, i64)> {
    let text = [" from ", " into ", " on "].into_iter().find_map(|word| text.strip_prefix(word))?;
    let (pointer, rest) = if let Some(quoted) = text.strip_prefix('`') {
        let (constant, rest) = split_at_byte(quoted, b'`')?;
        let untyped = constant.strip_prefix("ptr ")?;
        let value = if untyped.starts_with("addrspace(") { split_at_byte(untyped, b' ')?.1 } else { untyped };
        (Pointer::Constant(value), rest)
    } else {
        let mut is_quoted = false;
        let ends = |byte: u8| {
            is_quoted ^= byte == b'"';
            !is_quoted && matches!(byte, b' ' | b',')
        };
        let (name, rest) = text.split_at(text.bytes().position(ends).unwrap_or(text.len()));
        (named_pointer(name)?, rest)
    };
    let digits = |sign| rest.strip_prefix(sign)?.split(',').next();
    let offset = match (digits(" + "), digits(" - ")) {
        (Some(digits), _) => digits.parse().ok()?,
        (_, Some(digits)) => digits.parse::<i64>().ok()?.checked_neg()?,
        _ => 0,
    };
    Some((pointer, offset))
}

fn named_pointer(name: &str) -> Option<Pointer<'_>> {
    let number = |object: &str| object.split('.').next()?.parse().ok();
    Some(match name {
        _ if let Some(value) = name.strip_prefix("%ir.") => Pointer::Value(value.trim_matches('"')),
        _ if let Some(object) = name.strip_prefix("%stack.") => Pointer::Stack(number(object)?),
        _ if let Some(object) = name.strip_prefix("%fixed-stack.") => Pointer::Argument(number(object)?),
        _ if name.starts_with('@') => Pointer::Constant(name),
        "stack" | "got" | "constant-pool" | "jump-table" => Pointer::Special(name),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use wavecheck_amd::machine::AddressSpace::{Flat, Global, Lds, Scratch};
    use wavecheck_amd::machine::MemoryFlags as Is;

    use super::*;
    use crate::mir::Module;

    #[test]
    fn an_access_has_its_flags_its_space_and_its_bytes() {
        let (named, unknown) = (Pointer::Value("p"), Pointer::Unknown);
        let cases = [
            ("(load (s32) from %ir.p + 4, align 8, addrspace 1)", Is::LOAD, Global, named, 4, Some(4)),
            (
                "(store (<4 x s16>) into %stack.3.x - 8, addrspace 5)",
                Is::STORE,
                Scratch,
                Pointer::Stack(3),
                -8,
                Some(8),
            ),
            (
                "(dereferenceable invariant load (p1), addrspace 4)",
                Is::LOAD | Is::INVARIANT | Is::DEREFERENCEABLE,
                Global,
                unknown,
                0,
                Some(8),
            ),
            (
                "(volatile store (s1) into `ptr addrspace(3) undef`, addrspace 3)",
                Is::STORE | Is::VOLATILE,
                Lds,
                Pointer::Constant("undef"),
                0,
                Some(1),
            ),
            (
                "(load store syncscope(\"agent\") seq_cst (s64) on %ir.p)",
                Is::LOAD | Is::STORE | Is::ATOMIC,
                Flat,
                named,
                0,
                Some(8),
            ),
            (
                "(\"amdgpu-noclobber\" load unknown-size from %ir.\"a, b\", align 4)",
                Is::LOAD,
                Flat,
                Pointer::Value("a, b"),
                0,
                None,
            ),
        ];
        for (text, flags, space, pointer, offset, bytes) in cases {
            assert_eq!(access(text), MemoryAccess { text, flags, space, pointer, offset, bytes });
        }
        assert_eq!(access("(peek (s32))"), MemoryAccess::unknown("(peek (s32))"));
    }

    #[test]
    fn only_instructions_that_could_tell_must_keep_their_order() {
        let access = |what: &str| format!("FLAT_STORE_DWORD 0 :: ({what})");
        let store = access("store (s32) into %ir.p, addrspace 1");
        let cases = [
            (&store, access("load (s32) from %ir.q, addrspace 1"), true),
            (&store, access("load (s32) from %ir.q, addrspace 4"), true),
            (&store, access("load (s32) from %ir.q"), true),
            (&store, access("load (s32) from %ir.q, addrspace 3"), false),
            (&store, access("invariant load (s32) from %ir.q, addrspace 4"), false),
            (&store, access("store (s32) into %ir.p + 3, addrspace 1"), true),
            (&store, access("store (s32) into %ir.p + 4, addrspace 1"), false),
            (&store, access("load acquire (s32) from %ir.q, addrspace 3"), true),
            (&store, "DS_READ_B32 0".into(), true),
            (&store, "ATOMIC_FENCE 4, 1".into(), true),
            (&store, "INLINEASM &\"\", 1 /* sideeffect attdialect */".into(), true),
            (&store, "INLINEASM &\"\", 0 /* attdialect */".into(), false),
            (&store, "$vgpr0 = V_MOV_B32_e32 0".into(), false),
            (&access("load (s32)"), access("load (s32)"), false),
            (&access("volatile load (s32), addrspace 1"), access("volatile load (s32), addrspace 3"), true),
            (&access("store (s32) into %stack.0"), access("store (s32) into %stack.1"), false),
            (&access("store (s32), addrspace 2"), access("store (s32)"), false),
        ];
        for (first, second, is_ordered) in cases {
            let text = format!("---\nname: f\nbody: |\n  bb.0:\n    {first}\n    {second}\n");
            let body = Module::read(&text).unwrap().function(0).unwrap().machine.body;
            let both_ways =
                [[0, 1], [1, 0]].map(|[a, b]| body.must_keep_order(&body.insts[a], &body.insts[b]));
            assert_eq!(both_ways, [is_ordered; 2], "{first}; {second}");
        }
    }
}
