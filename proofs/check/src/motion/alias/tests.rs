use wavecheck_interop::llvm_ir;
use wavecheck_interop::mir::Module;

use super::Alias::{May, No, Unknown};
use super::*;

const METADATA: &str = r#"
@a = addrspace(3) global [64 x i32] poison
@b = addrspace(3) global [64 x i32] poison
@c = external addrspace(3) global [0 x i32]
@d = external addrspace(3) global [0 x i32]
!0 = !{!"root"}
!1 = !{!"char", !0, i64 0}
!2 = !{!"int", !1, i64 0}
!3 = !{!"float", !1, i64 0}
!4 = !{!"pair", !2, i64 0, !2, i64 4}
!10 = !{!1, !1, i64 0}
!11 = !{!2, !2, i64 0}
!12 = !{!3, !3, i64 0}
!13 = !{!4, !2, i64 0}
!14 = !{!4, !2, i64 4}
!20 = distinct !{!20, !"domain"}
!21 = distinct !{!21, !20, !"first"}
!22 = distinct !{!22, !20, !"second"}
!23 = !{!21}
!24 = !{!22}
!25 = !{!21, !22}"#;

/// Of a store of a dword and a load of one, in a function with these lines. Each is a flat pointer, with any metadata after it.
fn alias(lines: &str, accesses: [&str; 2]) -> Alias {
    let (lines, [store, load]) = (lines.replace(';', "\n"), accesses);
    let ir = llvm_ir::read(&format!(
        "define void @f(ptr %p, ptr %q, ptr noalias %own, i32 %i, i32 %j, i1 %c) {{\n{lines}
         store i32 0, ptr {store}\nload i32, ptr {load}\nret void\n}}{METADATA}"
    ));
    let [store, load] = accesses.map(|it| match it.strip_prefix('%') {
        Some(value) => format!("%ir.{value}"),
        None => format!("`ptr {it}`"),
    });
    let mir = format!(
        "---\nname: f\nbody: |\n  bb.0:\n    FLAT_X :: (store (s32) into {store}), (load (s32) from {load})\n"
    );
    let body = Module::read(&mir).unwrap().function(0).unwrap().machine.body;
    let pointers = Pointers::new(Ir { module: &ir, function: ir.functions().next().unwrap().1 });
    let [store, load] = [0, 1].map(|it| Located::new(&body.accesses[it], Some(&pointers)));
    assert_eq!(store.alias(&load), load.alias(&store));
    store.alias(&load)
}

#[test]
fn pointers_into_one_object_are_told_apart_by_their_distance() {
    let at = |first: &str, second: &str| format!("%x = getelementptr {first}; %y = getelementptr {second}");
    for (lines, expected) in [
        (at("i8, ptr %p, i32 4", "i8, ptr %p, i32 8"), No),
        (at("i8, ptr %p, i32 4", "i8, ptr %p, i32 7"), May),
        (at("i32, ptr %p, i32 %i", "i32, ptr %p, i32 %j"), May),
        (at("i32, ptr %p, i32 %i", "i32, ptr %x, i32 -1"), No),
        (at("[2 x i32], ptr %p, i32 %i, i32 0", "[2 x i32], ptr %p, i32 %j, i32 1"), No),
        (format!("%k = add nsw i32 %i, 1; {}", at("i32, ptr %p, i32 %i", "i32, ptr %p, i32 %k")), No),
        (
            format!(
                "%n = add i32 %i, 1; %k = xor i32 %i, 7; %l = xor i32 %n, 7; {}",
                at("i32, ptr %p, i32 %k", "i32, ptr %p, i32 %l")
            ),
            No,
        ),
        (format!("%k = xor i32 %i, 12; {}", at("i8, ptr %p, i32 %i", "i8, ptr %p, i32 %k")), No),
        (format!("%k = xor i32 %i, 6; {}", at("i8, ptr %p, i32 %i", "i8, ptr %p, i32 %k")), Unknown),
        (format!("%k = and i32 %i, 3; {}", at("i32, ptr %p, i32 4", "i32, ptr %p, i32 %k")), No),
        (format!("%k = and i32 %i, 7; {}", at("i32, ptr %p, i32 4", "i32, ptr %p, i32 %k")), Unknown),
    ] {
        assert_eq!(alias(&lines, ["%x", "%y"]), expected, "{lines}");
    }
}

#[test]
fn other_pointers_are_told_apart_by_their_objects() {
    let [a, b, c, d] =
        ["@a", "@b", "@c", "@d"].map(|it| format!("addrspacecast (ptr addrspace(3) {it} to ptr)"));
    for (lines, accesses, expected) in [
        ("", ["%p", "%q"], May),
        ("", ["%p", "%own"], No),
        ("", [&a, &b], No),
        ("", [&a, "%p"], May),
        ("", [&a, &c], No),
        ("", [&c, &d], May),
        ("%x = select i1 %c, ptr %p, ptr %q", ["%x", "%own"], No),
        ("%x = select i1 %c, ptr %p, ptr %own", ["%x", "%own"], Unknown),
        ("%x = load ptr, ptr %p", ["%x", "%own"], No),
        ("store ptr %own, ptr %q; %x = load ptr, ptr %p", ["%x", "%own"], Unknown),
    ] {
        assert_eq!(alias(lines, accesses), expected, "{lines} {accesses:?}");
    }
}

#[test]
fn metadata_tells_types_fields_and_scopes_apart() {
    for (first, second, expected) in [
        ("!tbaa !11", "!tbaa !12", No),
        ("!tbaa !11", "!tbaa !10", May),
        ("!tbaa !11", "!tbaa !14", May),
        ("!tbaa !13", "!tbaa !14", No),
        ("!alias.scope !23", "!noalias !23", No),
        ("!alias.scope !23", "!noalias !24", May),
        ("!alias.scope !25", "!noalias !23", May),
    ] {
        assert_eq!(
            alias("", [&format!("%p, {first}"), &format!("%q, {second}")]),
            expected,
            "{first} {second}"
        );
    }
}
