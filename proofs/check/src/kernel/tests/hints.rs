//! No hint gets a wrong allocation through.

use fastrand::Rng;
use wavecheck_amd::machine::Halves;

use super::{KERNEL, file, read};
use crate::Verdict;
use crate::hints::{Strategy, propose};
use crate::kernel::{Claim, Hint, Pair};

fn passes(pair: &Pair, hint: &Hint) -> bool {
    pair.check(hint).is_ok_and(|it| it.verdict == Verdict::Holds)
}

/// For each instruction of the second function, the claims that name one with its opcode.
fn plausible_claims(pair: &Pair) -> Vec<Vec<Option<Claim>>> {
    let for_line = |name: &str| {
        let alike =
            pair.before.body.insts.iter().enumerate().filter(|(_, it)| it.name == name && name != "COPY");
        let claims: Vec<_> =
            alike.flat_map(|(at, _)| [Claim::Original(at), Claim::Rematerialized(at)].map(Some)).collect();
        if claims.is_empty() { vec![None] } else { claims }
    };
    pair.after.body.insts.iter().map(|inst| for_line(inst.name)).collect()
}

/// A real hint, with some of it replaced by plausible claims, by any claims, and by made-up dataflow facts.
fn random_hint(pair: &Pair, real: &[Hint], rng: &mut Rng) -> Hint {
    let (mut hint, plausible) = (rng.choice(real).unwrap().clone(), plausible_claims(pair));
    for _ in 0..rng.usize(..4) {
        let (line, any) = (rng.usize(..plausible.len()), rng.usize(..pair.before.body.insts.len() + 2));
        hint.claims[line] = match rng.u8(..8) {
            0 => rng.choice([None, Some(Claim::Original(any)), Some(Claim::Rematerialized(any))]).unwrap(),
            _ => *rng.choice(&plausible[line]).unwrap(),
        };
    }
    for halves in hint.demanded.iter_mut().flatten() {
        *halves = *halves & if rng.u8(..4) == 0 { !Halves::only(rng.usize(..4)) } else { Halves::ALL };
    }
    hint.flags.iter_mut().flatten().for_each(|is_flag| *is_flag |= rng.u8(..4) == 0);
    match rng.u8(..32) {
        0 => hint.claims.truncate(rng.usize(..plausible.len())),
        1 => hint.demanded = Some(Vec::new()),
        2 => hint.flags = Some(vec![true; rng.usize(..16)]),
        _ => {}
    }
    hint
}

fn real_hints(pair: &Pair) -> [Hint; 3] {
    [Strategy::InOrder, Strategy::ByUse, Strategy::InOrderWithDataflow].map(|it| propose(pair, it).0)
}

/// A function, a right allocation of it and a wrong one, each made to tempt one kind of claim.
const TEMPTING: [[&str; 3]; 9] = [
    // The same instruction on another source.
    [
        "liveins: $vgpr0, $vgpr1; %0:vgpr_32 = V_NOT_B32_e32 $vgpr0; %1:vgpr_32 = V_NOT_B32_e32 $vgpr1; S_NOP 0, implicit %0",
        "$vgpr2 = V_NOT_B32_e32 $vgpr0; S_NOP 0, implicit $vgpr2",
        "$vgpr2 = V_NOT_B32_e32 $vgpr1; S_NOP 0, implicit $vgpr2",
    ],
    // Another constant.
    [
        "%0:sgpr_32 = S_MOV_B32 1; %1:sgpr_32 = S_MOV_B32 2; S_NOP 0, implicit %0",
        "$sgpr0 = S_MOV_B32 2; $sgpr0 = S_MOV_B32 1; S_NOP 0, implicit $sgpr0",
        "$sgpr0 = S_MOV_B32 1; $sgpr0 = S_MOV_B32 2; S_NOP 0, implicit $sgpr0",
    ],
    // A source that has changed since.
    [
        "%0:vgpr_32 = DS_READ_B32 0; %1:vgpr_32 = V_NOT_B32_e32 %0; %0 = DS_READ_B32 4; S_NOP 0, implicit %1",
        "$vgpr0 = DS_READ_B32 0; $vgpr1 = V_NOT_B32_e32 $vgpr0; $vgpr0 = DS_READ_B32 4; S_NOP 0, implicit $vgpr1",
        "$vgpr0 = DS_READ_B32 0; $vgpr0 = DS_READ_B32 4; $vgpr1 = V_NOT_B32_e32 $vgpr0; S_NOP 0, implicit $vgpr1",
    ],
    // A load that has moved past a store.
    [
        "%0:vgpr_32 = DS_READ_B32 0; DS_WRITE_B32 0; S_NOP 0, implicit %0",
        "$vgpr0 = DS_READ_B32 0; DS_WRITE_B32 0; S_NOP 0, implicit $vgpr0",
        "DS_WRITE_B32 0; $vgpr0 = DS_READ_B32 0; S_NOP 0, implicit $vgpr0",
    ],
    // A store that is made twice, and one that is dropped.
    ["DS_WRITE_B32 0", "DS_WRITE_B32 0", "DS_WRITE_B32 0; DS_WRITE_B32 0"],
    ["DS_WRITE_B32 0; DS_WRITE_B32 0", "DS_WRITE_B32 0; DS_WRITE_B32 0", "DS_WRITE_B32 0"],
    // A store in another block.
    ["DS_WRITE_B32 0; bb.1:; S_NOP 0", "DS_WRITE_B32 0; bb.1:; S_NOP 0", "bb.1:; DS_WRITE_B32 0; S_NOP 0"],
    // The stack pointer is not followed, and has moved.
    [
        "%0:sgpr_32 = S_MOV_B32 $sgpr32; $sgpr32 = S_MOV_B32 64; S_NOP 0, implicit %0",
        "$sgpr0 = S_MOV_B32 $sgpr32; $sgpr32 = S_MOV_B32 64; S_NOP 0, implicit $sgpr0",
        "$sgpr32 = S_MOV_B32 64; $sgpr0 = S_MOV_B32 $sgpr32; S_NOP 0, implicit $sgpr0",
    ],
    // A half that is demanded only through two more instructions.
    [
        "%0:vreg_64 = DS_READ_B64 0; %1:vgpr_32 = DS_READ_B32 8; %2:vreg_64 = V_LSHLREV_B64_e64 0, %0; %3:vreg_64 = COPY %2; S_NOP 0, implicit %3",
        "$vgpr0_vgpr1 = DS_READ_B64 0; $vgpr2 = DS_READ_B32 8; $vgpr0_vgpr1 = V_LSHLREV_B64_e64 0, $vgpr0_vgpr1; S_NOP 0, implicit $vgpr0_vgpr1",
        "$vgpr0_vgpr1 = DS_READ_B64 0; $vgpr1 = DS_READ_B32 8; $vgpr0_vgpr1 = V_LSHLREV_B64_e64 0, $vgpr0_vgpr1; S_NOP 0, implicit $vgpr0_vgpr1",
    ],
];

#[test]
fn no_hint_passes_an_allocation_that_is_known_to_be_wrong() {
    let (fields, mut rng) = (format!("{KERNEL}  stackPtrOffsetReg: '$sgpr32'\n"), Rng::with_seed(0));
    for lines in TEMPTING {
        let files = lines.map(|lines| file(&fields, lines));
        let [before, right, wrong] = files.each_ref().map(|text| read(text));
        let [right, wrong] = [&right, &wrong].map(|after| Pair::new(&before, after, "gfx900").unwrap());
        assert!(real_hints(&right).iter().any(|hint| passes(&right, hint)), "{lines:?}");

        let mut all_claims = vec![Vec::new()];
        for choices in plausible_claims(&wrong) {
            all_claims = all_claims
                .iter()
                .flat_map(|head| choices.iter().map(move |&it| [&head[..], &[it]].concat()))
                .collect();
        }
        let real = real_hints(&wrong);
        let plausible = all_claims.into_iter().map(|claims| Hint { claims, ..real[1].clone() });
        for hint in plausible.chain((0..24).map(|_| random_hint(&wrong, &real, &mut rng))) {
            assert!(!passes(&wrong, &hint), "{lines:?} passes with {hint:?}");
        }
    }
}

#[test]
fn dataflow_facts_that_are_no_fixed_point_are_refused() {
    let files = [
        "%0:sreg_64 = S_GETPC_B64; %1:sreg_64 = S_MOV_B64 -1; S_NOP 0, implicit %0",
        "$sgpr0_sgpr1 = S_GETPC_B64; $sgpr2_sgpr3 = S_MOV_B64 -1; S_NOP 0, implicit $sgpr0_sgpr1",
    ]
    .map(|lines| file(KERNEL, lines));
    let [before, after] = files.each_ref().map(|text| read(text));
    let pair = Pair::new(&before, &after, "gfx900").unwrap();
    let real = propose(&pair, Strategy::InOrder).0;
    let with_flags = |flags: [bool; 2]| passes(&pair, &Hint { flags: Some(flags.into()), ..real.clone() });
    assert_eq!([[false, false], [false, true], [true, true]].map(with_flags), [true, true, false]);
    let with_demanded =
        |bytes| passes(&pair, &Hint { demanded: Some(vec![Halves::low(bytes); 2]), ..real.clone() });
    assert_eq!([16, 8, 6].map(with_demanded), [true, true, false]);
}

/// Straight-line code, whose meaning this file knows by itself.
#[derive(Clone, Copy)]
struct Line {
    opcode: usize,
    registers: [usize; 3],
}

const REGISTERS: usize = 3;
/// The last two are seen from outside.
const OPCODES: [&str; 8] = [
    "D = V_MOV_B32_e32 1",
    "D = V_MOV_B32_e32 2",
    "D = V_SUB_U32_e32 A, B",
    "D = V_AND_B32_e32 255, A",
    "D = V_LSHLREV_B32_e32 16, A",
    "D = COPY A",
    "D = DS_READ_B32 A",
    "DS_WRITE_B32 A, B",
];

fn random_line(rng: &mut Rng) -> Line {
    Line { opcode: rng.usize(..OPCODES.len()), registers: [(); 3].map(|()| rng.usize(..REGISTERS)) }
}

/// Each load and store, with its operands.
fn accesses(lines: &[Line]) -> Vec<(u32, Option<u32>)> {
    let (mut rng, mut seen) = (Rng::with_seed(1), Vec::new());
    let mut values = [(); REGISTERS].map(|()| rng.u32(..));
    for &Line { opcode, registers: [to, a, b] } in lines {
        let (a, b) = (values[a], values[b]);
        seen.extend((opcode >= 6).then_some((a, (opcode == 7).then_some(b))));
        let loaded = if opcode == 6 { rng.u32(..) } else { 0 };
        values[to] = [1, 2, a.wrapping_sub(b), a & 255, a << 16, a, loaded, values[to]][opcode];
    }
    seen
}

fn text(lines: &[Line], name: impl Fn(usize) -> String) -> String {
    let word = |word: &str, [to, a, b]: [usize; 3]| match word {
        "D" => name(to),
        "A" => name(a),
        "A," => name(a) + ",",
        "B" => name(b),
        _ => word.to_owned(),
    };
    let line = |line: &Line| {
        Vec::from_iter(OPCODES[line.opcode].split(' ').map(|it| word(it, line.registers))).join(" ")
    };
    let arguments = (0..REGISTERS).map(|it| format!("liveins: $vgpr{it}; {} = COPY $vgpr{it}", name(it)));
    file(KERNEL, &Vec::from_iter(arguments.chain(lines.iter().map(line))).join(";"))
}

/// Changes random code at random, and tries real and random hints on it. `WAVECHECK_HINT_CASES` asks for more.
#[test]
fn whatever_passes_behaves_the_same() {
    let cases = std::env::var("WAVECHECK_HINT_CASES").map_or(48, |it| it.parse().unwrap());
    let (mut passed, mut wrong) = (0, 0);
    for seed in 0..cases {
        let mut rng = Rng::with_seed(seed);
        let mut ours: Vec<Line> = (0..6).map(|_| random_line(&mut rng)).collect();
        ours.push(Line { opcode: 7, ..random_line(&mut rng) });
        let mut theirs = ours.clone();
        for _ in 0..rng.usize(1..3) {
            let [at, other] = [(); 2].map(|()| rng.usize(..theirs.len()));
            match rng.u8(..4) {
                0 => theirs.insert(at, theirs[other]),
                1 => drop(theirs.remove(at)),
                2 => theirs.swap(at, other),
                _ => theirs[at].registers[rng.usize(..3)] = rng.usize(..REGISTERS),
            }
        }
        let files = [text(&ours, |it| format!("%{it}:vgpr_32")), text(&theirs, |it| format!("$vgpr{it}"))];
        let [before, after] = files.each_ref().map(|text| read(text));
        let pair = Pair::new(&before, &after, "gfx900").unwrap();
        let (real, is_wrong) = (real_hints(&pair), accesses(&ours) != accesses(&theirs));
        let mut hints = real.clone().into_iter().chain((0..12).map(|_| random_hint(&pair, &real, &mut rng)));
        let passing = hints.find(|hint| passes(&pair, hint));
        assert!(!is_wrong || passing.is_none(), "{}\n{}\npasses with {passing:?}", files[0], files[1]);
        (passed, wrong) = (passed + u64::from(passing.is_some()), wrong + u64::from(is_wrong));
    }
    println!("{wrong} of {cases} are wrong, and {passed} of the others pass");
    assert!(passed > cases / 10 && wrong > cases / 4);
}
