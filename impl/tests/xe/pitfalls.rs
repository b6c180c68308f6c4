//! Places where an encoder or a decoder is easily wrong. The bytes and the refusals are iga64's.

use wavecheck_impl::xe::asm::assemble;
use wavecheck_xe::isa::{DecodeError, Extent, Inst, Operand, Reg, Successors, decode};
use wavecheck_xe::target::Target::{self, *};

const ADD: &str = "add (8|M0) r1.0<1>:d r2.0<1;1,0>:d r3.0<1;1,0>:d";
const SEND: &str = "send.dc0 (8|M0) r1 r2 null 0x0 0x02100000";

fn bytes(words: &str) -> Vec<u8> {
    words.split(' ').flat_map(|word| u32::from_str_radix(word, 16).unwrap().to_be_bytes()).collect()
}

fn inst(target: Target, text: &str) -> Inst {
    decode(target, &assemble(target, text).unwrap()).unwrap()
}

#[track_caller]
fn assert_pair(target: Target, text: &str, words: &str) {
    assert_eq!(assemble(target, text).unwrap(), bytes(words));
    assert_eq!(decode(target, &bytes(words)).unwrap().printed(target).to_string(), text);
}

#[track_caller]
fn assert_refused(target: Target, text: &str, cause: &str) {
    let message = &assemble(target, text).expect_err(text)[0].message;
    assert!(message.contains(cause), "{message}");
}

fn with_annotation(target: Target, text: &str, code: u32) -> Result<String, DecodeError> {
    let mut bytes = assemble(target, text).unwrap();
    bytes[1] = code as u8;
    bytes[2] |= (code >> 8) as u8;
    decode(target, &bytes).map(|inst| inst.printed(target).to_string())
}

/// The bytes that it touches of each general register operand, counted from the start of `r0`.
fn touched(target: Target, text: &str) -> Vec<Vec<i32>> {
    let general = |place| match place {
        Extent::Bytes(Reg::Grf(number), region) => Some(
            region.bytes().map(|byte| byte + i32::from(number) * target.register_bytes() as i32).collect(),
        ),
        _ => None,
    };
    inst(target, text).accesses(target).into_iter().filter_map(|access| general(access.extent)).collect()
}

fn registers(target: Target, text: &str) -> Vec<usize> {
    touched(target, text).iter().map(|bytes| bytes.len() / target.register_bytes() as usize).collect()
}

#[test]
fn a_long_immediate_has_its_high_word_first() {
    assert_pair(
        Gen12Lp,
        "mov (1|M0) r1.0<1>:uq 0x1122334455667788:uq",
        "61000000 30430501 44332211 88776655",
    );
}

#[test]
fn a_short_immediate_fills_both_halves_except_with_three_sources() {
    assert_pair(XeHp, "mov (8|M0) r1.0<1>:w -1:w", "61000300 50450501 00000000 ffffffff");
    assert_pair(
        XeHp,
        "add3 (8|M0) r1.0<1>:d -3:w r2.0<0;1>:d 0xFFFF:uw",
        "52000300 60c50401 fdff0106 0502ffff",
    );
}

#[test]
fn an_annotation_that_has_no_code_is_refused() {
    let cases =
        [(XeHp, ADD, "F@2,$3.dst"), (XeHp, ADD, "@2,$3.src"), (XeHp, ADD, "M@2"), (XeHpc, ADD, "I@2,$3.dst")];
    for (target, text, annotation) in
        cases.into_iter().chain([(XeHpc, SEND, "@2,$3.dst"), (Gen12Lp, ADD, "A@1"), (XeHp, ADD, "@0")])
    {
        assert_refused(target, &format!("{text} {{{annotation}}}"), "scoreboard annotation");
    }
}

#[test]
fn reserved_annotations_do_not_decode() {
    assert!((0x30..0x80).chain(0xe0..0xf0).all(|code| with_annotation(XeHpc, ADD, code).is_err()));
    assert!((0x58..0x80).all(|code| with_annotation(XeHp, ADD, code).is_err()));
    assert!(
        [0x08, 0x80, 0x8f].iter().all(|&code| with_annotation(XeHp, ADD, code).is_err()),
        "a distance of 0"
    );
}

#[test]
fn gen12lp_has_no_pipe_to_name_on_a_send() {
    assert!(with_annotation(Gen12Lp, SEND, 0xa3).unwrap().ends_with("{@2,$3}"));
    assert!(with_annotation(XeHp, SEND, 0xa3).unwrap().ends_with("{A@2,$3}"));
}

#[test]
fn bf8_has_code_8() {
    assert_pair(XeHpc, "mov (8|M0) r1.0<1>:bf8 r2.0<1;1,0>:hf", "61000c00 80090501 04021000 00000000");
    assert!(decode(XeHpc, &bytes("61000c00 f0090501 04021000 00000000")).is_err());
}

#[test]
fn xehpc_has_the_low_bit_of_a_destination_apart() {
    let text = "mov (1|M0) r1.1<1>:ub r2.3<0;1,0>:ub";
    assert_pair(XeHpc, text, "61000000 02000501 0c028000 00000000");
    assert_eq!(touched(XeHpc, text), [[65], [131]]);
}

#[test]
fn xehpc_has_no_odd_bytes_in_src1_or_with_three_sources() {
    assert_refused(XeHpc, "add3 (8|M0) r1.0<1>:w r2.0<0;0>:b r3.1<0;0>:b r4.0<0>:b", "offset in src1");
    assert_refused(XeHpc, "add3 (8|M0) r1.1<1>:b r2.0<0;0>:b r3.0<0;0>:b r4.0<0>:b", "offset in dst");
    assert_refused(XeHpc, "add (8|M0) r1.0<1>:w r2.1<0;1,0>:b r3.1<0;1,0>:b", "offset in src1");
}

#[test]
fn a_ternary_destination_and_immediate_are_narrow() {
    let mad = |dst: &str, last: &str| format!("mad (8|M0) {dst}:w r2.0<1;0>:w r3.0<1;0>:w {last}");
    assert!(assemble(Gen12Lp, &mad("r1.4<2>", "1:w")).is_ok());
    assert_refused(Gen12Lp, &mad("r1.2<1>", "1:w"), "offset in dst");
    assert_refused(Gen12Lp, &mad("r1.0<4>", "1:w"), "stride in dst");
    assert_refused(Gen12Lp, &mad("r1.0<1>", "70000:d"), "in src2");
    assert_refused(Gen12Lp, &mad("r1.0<1>", "70000:w"), "does not fit");
}

#[test]
fn a_ternary_width_is_implied() {
    let mad = |strides: &str| format!("mad (8|M0) r1.0<1>:f r2.0<{strides}>:f r3.0<1;0>:f r4.0<1>:f");
    let mut read = touched(XeHp, &mad("4;0")).swap_remove(1);
    read.sort_unstable();
    read.dedup();
    assert_eq!(read, Vec::from_iter((64..68).chain(80..84)));
    assert_refused(XeHp, &mad("2;1"), "stride in src0");
    assert_refused(XeHp, &mad("16;1"), "stride in src0");

    let mut narrow = inst(XeHp, &mad("4;0"));
    if let Operand::Reg(source) = &mut narrow.src[0] {
        source.strides.width = 1;
    }
    assert!(!wavecheck_impl::xe::encode::fits(XeHp, &narrow));
}

#[test]
fn branch_offsets_are_signed_bytes() {
    assert_pair(Gen12Lp, "(f0.0) while (8|M0) -32", "27000301 00400000 00000000 e0ffffff");
    let jumps = |text| Vec::from_iter(inst(Gen12Lp, text).successors(64).known());
    assert_eq!(jumps("(f0.0) while (8|M0) -24"), [80, 40]);
    assert_eq!(jumps("jmpi 24"), [88]);
    assert_eq!(jumps("calla (8|M0) r4.0 16"), [16]);
    assert_eq!(inst(Gen12Lp, &format!("{SEND} {{EOT}}")).successors(0), Successors::default());
    assert!(inst(Gen12Lp, "ret (8|M0) r4.0").successors(0).is_unknown);
}

#[test]
fn nop_has_no_operands_and_csel_has_three_sources() {
    assert_pair(Gen12Lp, "nop", "60000000 00000000 00000000 00000000");
    assert!(inst(Gen12Lp, "nop").accesses(Gen12Lp).is_empty());
    for name in ["bfe", "bfi2", "csel"] {
        assert_eq!(registers(Gen12Lp, &format!("{name} (8|M0) r1:d r2:d r3:d r4:d")), [1; 4]);
    }
}

#[test]
fn a_channel_offset_on_xehpc_is_no_predicate() {
    let text = "(W) mov (16|M16) r1.0<1>:d r2.0<1;1,0>:d";
    assert_pair(XeHpc, text, "61001082 60060501 04021000 00000000");
    assert_eq!(inst(XeHpc, text).predicate, None);
}

#[test]
fn the_lengths_of_dpas_follow_its_precisions() {
    assert_eq!(registers(XeHp, "dpas.8x8 (8|M0) r10:d r20:d r30:b r40:b"), [8, 8, 8, 8]);
    assert_eq!(registers(XeHp, "dpas.8x8 (8|M0) r10:d r20:d r30:s4 r40:b"), [8, 8, 4, 8]);
    assert_eq!(registers(XeHp, "dpas.8x8 (8|M0) r10:d r20:d r30:b r40:s4"), [8, 8, 8, 4]);
    assert_eq!(registers(XeHpc, "dpas.8x8 (16|M0) r10:f null:f r30:bf r40:bf"), [8, 8, 4]);
}

#[test]
fn a_response_of_31_is_32_only_in_a_2d_block_load() {
    assert_eq!(registers(XeHpc, "send.dc1 (8|M0) r10 r2 null:0 0x0 0x03F06E00"), [31, 1]);
    assert_eq!(registers(XeHpc, "send.ugm (1|M0) r10 r2 null:0 0x0 0x03F00403"), [32, 1]);
    assert_refused(XeHpc, "send.ugm (1|M0) null r2 r10:32 0x0 0x02000504", "length of src1");
}

#[test]
fn ex_bso_keeps_the_length_in_the_instruction() {
    let text = "send.ugm (8|M0) null r2 r10:2 a0.2 0x02000504 {ExBSO,$0}";
    assert_pair(XeHpg, text, "31400300 80020200 0c0208fa 140a0000");
    assert_eq!(registers(XeHpg, text), [1, 2]);
    assert_refused(XeHpg, "send.ugm (8|M0) null r2 r10:2 a0.2 0x02000504", "length");
}

#[test]
fn what_xehpc_lacks_is_refused() {
    assert_refused(XeHpc, "mov (4|M4) r1:d r2:d", "channel offset");
    assert_refused(XeHpc, "(f0.0.any16h) mov (8|M0) r1:d r2:d", "predicate");
    assert_refused(XeHpc, "mov (8|M0) r1:d r2:d {AccWrEn}", "AccWrEn");
}

#[test]
fn an_indirect_offset_does_not_wrap() {
    let text = "mov (8|M0) r1.0<1>:d r[a0.0,600]<1;1,0>:d";
    assert_refused(Gen12Lp, text, "offset in src0");
    assert_eq!(inst(XeHpc, text).printed(XeHpc).to_string(), text);
}

#[test]
fn a_modifier_that_iga64_would_drop_is_refused() {
    assert_refused(XeHp, "and (8|M0) (sat)r1:d r2:d r3:d", "(sat)");
    assert_refused(XeHp, "mov (8|M0) (eq)f0.0 r1:q 5:q", "condition");
    assert_refused(XeHp, "(f0.0) cmp (8|M0) (eq)f1.0 null:d r2:d r3:d", "one flag");
}

#[test]
fn text_that_is_cut_anywhere_gives_an_error_or_code() {
    let text = "é: /* a\n */ (W&~f0.1.any8h) bfn.(s0&~(s1|s2)) (8|M8) (eq)f0.1 r1.2<1>:d -3:w r2.0<1;0>:d 0x4:uw {A@1}\r\n\
        L1: mov (8) (sat)r[a0.1,-4]<2>:f -qnan(0x1):f; sync.allwr ($1,$3) // é\n.byte 1, 2\ngoto.b (8) L1 -16";
    for (at, _) in text.char_indices() {
        for part in [&text[..at], &text[at..]] {
            for error in assemble(XeHp, part).err().unwrap_or_default() {
                assert!(part.get(error.span.range()).is_some(), "{error} in {part}");
            }
        }
    }
    assert_eq!(assemble(XeHp, &text[3..]).unwrap().len(), 4 * 16 + 2);
}
