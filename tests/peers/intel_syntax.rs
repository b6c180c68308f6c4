//! Generated instructions, compared with iga64 in both directions.

use std::collections::BTreeMap;

use fastrand::Rng;
use wavecheck_impl::xe::asm::assemble;
use wavecheck_impl::xe::encode::{encode, is_compactable};
use wavecheck_xe::isa::compact::Compaction;
use wavecheck_xe::isa::{Flag, Inst, MathFn, Named, Op, Operand, Options, decode, size_of_next};
use wavecheck_xe::target::Target;

use crate::iga;

/// How many for each target. `scripts/check-xe-syntax` asks for more.
fn count() -> usize {
    std::env::var("WAVECHECK_INSTRUCTIONS").map_or(10_000, |count| count.parse().unwrap())
}

/// For each opcode, full and compacted, a walk that flips bits and keeps what still decodes. Also gives the
/// compacted ones as they were found.
fn generated(target: Target) -> (Vec<Inst>, Vec<u8>) {
    const COMPACTED: u128 = 1 << 29;
    let mut random = Rng::with_seed(target as u64);
    let decoded = |word: u128| decode(target, &word.to_le_bytes()).ok();
    let mut walks = Vec::new();
    for op in Op::ALL.iter().filter(|op| op.is_on(target)) {
        for size in [0].into_iter().chain(Compaction::of(target, *op).map(|_| COMPACTED)) {
            // Each function of `math` has its own format, which a walk would seldom come upon.
            let functions = MathFn::ALL.iter().filter(|it| *op == Op::Math && it.is_on(target));
            let own = functions.map(|it| (0xf << 92, u128::from(it.number()) << 92));
            for (mask, bits) in own.chain((*op != Op::Math).then_some((0, 0))) {
                let (fixed, bits) = (mask | 0x7f | COMPACTED, bits | size | u128::from(op.number()));
                let sparse = |_| random.u128(..) & random.u128(..) & !fixed | bits;
                let start = (0..1_000_000).map(sparse).find(|&word| decoded(word).is_some());
                // No table has the types of `srnd`.
                assert!(
                    start.is_some() || (*op, size) == (Op::Srnd, COMPACTED),
                    "no `{op}` decodes on {target}"
                );
                walks.extend(start.map(|start| (start, fixed)));
            }
        }
    }
    let mut compacted = Vec::new();
    let mut step = |n: usize| {
        let at = n % walks.len();
        let (word, fixed) = &mut walks[at];
        for _ in 0..20 {
            let flips = (random.u128(..) & random.u128(..) & 0xff) << (7 + random.u32(..121))
                | 1 << (7 + random.u32(..121));
            *word = Some(*word ^ flips & !*fixed).filter(|&it| decoded(it).is_some()).unwrap_or(*word);
        }
        let mut inst = decoded(*word).unwrap();
        if inst.size() == 8 {
            compacted.extend(&word.to_le_bytes()[..8]);
        }
        // A compacted instruction can have bits set that its text leaves out, without which it is in no table.
        let is_plain = Inst { exec_size: 1, channel_offset: 0, flag: Flag(0), ..inst } == inst;
        let stays_compacted =
            inst.size() == 8 && is_compactable(target, &inst) && (inst.op != Op::Sync || is_plain);
        inst.options.set(Options::COMPACTED, stays_compacted);
        // iga64 gives every `jmpi` this, whatever the text says.
        inst.no_mask |= inst.op == Op::Jmpi;
        inst
    };
    let mut insts: Vec<Inst> = (0..count()).map(&mut step).collect();
    aim_branches(&mut insts, &mut random);
    (insts, compacted)
}

/// iga64 takes only branches to the start of an instruction.
fn aim_branches(insts: &mut [Inst], random: &mut Rng) {
    let starts: Vec<usize> =
        insts.iter().scan(0, |at, inst| Some(std::mem::replace(at, *at + inst.size()))).collect();
    for (inst, &at) in insts.iter_mut().zip(&starts) {
        let origin = inst.label_target(at, 0);
        for source in &mut inst.src {
            if let Operand::Label(label) = source {
                *label = (starts[random.usize(..starts.len())] as i64 - origin) as i32;
            }
        }
    }
}

fn code_of(target: Target, insts: &[Inst]) -> Vec<u8> {
    let mut code = Vec::new();
    for inst in insts {
        let start = code.len();
        encode(target, inst, &mut code).unwrap_or_else(|why| panic!("{}: {why}", inst.printed(target)));
        assert_eq!(decode(target, &code[start..]).as_ref(), Ok(inst));
    }
    code
}

fn instructions(mut code: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || code.split_off(..size_of_next(code)))
}

/// Fails with one example for each mnemonic.
fn assert_none(what: &str, differences: impl Iterator<Item = (String, String)>) {
    let mnemonic = |text: &str| {
        text.split([' ', '.']).find(|it| Op::from_name(it.as_bytes()).is_some()).map(str::to_owned)
    };
    let examples: BTreeMap<_, _> =
        differences.map(|(text, how)| (mnemonic(&text), format!("{text}\n    {how}"))).collect();
    assert!(examples.is_empty(), "{what}:\n{}", examples.into_values().collect::<Vec<_>>().join("\n"));
}

fn assert_same_code(what: &str, target: Target, ours: &[u8], (theirs, complaints): (Vec<u8>, String)) {
    assert!(
        !theirs.is_empty(),
        "{what} on {target}: {}",
        complaints.lines().filter(|it| !it.contains("warning")).take(30).collect::<Vec<_>>().join("\n")
    );
    let differing = instructions(ours).zip(instructions(&theirs)).filter(|(ours, theirs)| ours != theirs);
    let shown = |(ours, theirs): (&[u8], &[u8])| {
        (
            decode(target, ours).unwrap().printed(target).to_string(),
            format!("we have {ours:02x?}\n    iga64   {theirs:02x?}"),
        )
    };
    assert_none(&format!("{what} on {target}"), differing.map(shown));
    assert_eq!(ours.len(), theirs.len());
}

/// Gives iga64's text.
fn assert_same_text(target: Target, code: &[u8]) -> String {
    let (text, _) = iga::run(target, code, &["-d", "--output-on-fail"]);
    let ours = iga::our_listing(target, code);
    let (our_lines, their_lines) = (iga::lines(&ours), iga::lines(&text));
    let is_label = |line: &&String| line.ends_with(':');
    let [our_insts, their_insts] =
        [&our_lines, &their_lines].map(|lines| lines.iter().filter(|it| !is_label(it)));
    let differing = our_insts.zip(their_insts).filter(|(ours, theirs)| ours != theirs);
    assert_none(
        &format!("printed on {target}"),
        differing.map(|(ours, theirs)| (ours.clone(), format!("iga64 has {theirs}"))),
    );
    let first = our_lines.windows(2).zip(their_lines.windows(2)).find(|(ours, theirs)| ours != theirs);
    assert_eq!((first, our_lines.len()), (None, their_lines.len()), "the labels differ");
    String::from_utf8(text).unwrap()
}

fn agrees_with_iga(target: Target) {
    let (insts, compacted) = generated(target);
    assert_same_text(target, &compacted);
    let text = assert_same_text(target, &code_of(target, &insts));

    // The text leaves out fields that mean nothing, so these need not be the bytes that it came from.
    let code = assemble(target, &text).unwrap_or_else(|errors| {
        let line = |at: usize| text[text[..at].rfind('\n').unwrap()..].lines().nth(1).unwrap().to_owned();
        assert_none(
            &format!("refused on {target}"),
            errors.iter().map(|it| (line(it.span.start), it.message.clone())),
        );
        unreachable!()
    });
    let ours = iga::our_listing(target, &code);
    assert!(iga::lines(&ours) == iga::lines(text.as_bytes()), "what is assembled prints otherwise");
    assert_same_code("assembled", target, &code, iga::run(target, &ours, &["-a", "-Wnone"]));
}

/// Whatever iga64 can compact we can, and nothing else.
fn compacts_as_iga(target: Target) {
    let computes = |inst: &Inst| !inst.op.is_branch();
    let line = |inst: &Inst| {
        format!("{}\n", Inst { options: inst.options - Options::COMPACTED, ..*inst }.printed(target))
    };
    let text: String = generated(target).0.iter().filter(|it| computes(it)).map(line).collect();
    let mut insts: Vec<Inst> =
        instructions(&assemble(target, &text).unwrap()).map(|it| decode(target, it).unwrap()).collect();
    for inst in &mut insts {
        inst.options.set(Options::COMPACTED, is_compactable(target, inst));
    }
    let theirs = iga::run(target, text.as_bytes(), &["-a", "-Wnone", "-Xautocompact"]);
    assert_same_code("compacted", target, &code_of(target, &insts), theirs);
}

macro_rules! for_each_target {
    ($($name:ident $target:ident,)*) => {$(
        mod $name {
            #[test]
            fn agrees_with_iga() {
                super::agrees_with_iga(super::Target::$target);
            }

            #[test]
            fn compacts_as_iga() {
                super::compacts_as_iga(super::Target::$target);
            }
        }
    )*};
}

for_each_target!(gen12lp Gen12Lp, xehp XeHp, xehpg XeHpg, xehpc XeHpc,);
