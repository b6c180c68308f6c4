//! The back end's regions against the model's lists of bytes.

use std::collections::BTreeSet;

use quickcheck::{Arbitrary, Gen, QuickCheck, Testable};
use wavecheck_impl::xe::encode::fits;
use wavecheck_impl::xe::region::{Addressing, PredicateRegion, Region, Role, Shape};
use wavecheck_xe::isa::{Inst, Op, Operand, Reg, RegOperand, Strides, Type};
use wavecheck_xe::target::Target;

#[derive(Clone, Copy, Debug)]
struct Any(Region);

impl Arbitrary for Any {
    fn arbitrary(random: &mut Gen) -> Any {
        let mut pick = |choices: &[i32]| *random.choose(choices).unwrap();
        let element_bytes = pick(&[1, 2, 4, 8]);
        Any(Region::from(Shape {
            offset: element_bytes * (256 / element_bytes + pick(&[0, 0, 1, 2, 3, 7, 8, 20])),
            element_bytes: element_bytes as u32,
            count: pick(&[1, 2, 3, 4, 6, 8, 13, 16, 32, 50]) as u32,
            vertical: pick(&[0, 1, 2, 3, 4, 8, 16, 32, -4]),
            width: pick(&[1, 2, 3, 4, 8, 16, 64]) as u32,
            horizontal: pick(&[0, 1, 1, 2, 3, 4, -1]),
        }))
    }
}

fn check(law: impl Testable) {
    QuickCheck::new().tests(5000).quickcheck(law);
}

fn bytes(region: &Region) -> Vec<i32> {
    region.shape.bytes().collect()
}

fn of_dwords(count: u32, vertical: i32, width: u32, horizontal: i32) -> Region {
    Shape { offset: 0, element_bytes: 4, count, vertical, width, horizontal }.into()
}

#[test]
fn a_length_ends_at_the_last_byte() {
    assert_eq!(
        [of_dwords(8, 16, 8, 2), of_dwords(1, 0, 1, 4)].map(|it| (it.row_length(), it.length())),
        [(60, 60), (4, 4)]
    );
}

#[test]
fn a_short_last_row_counts() {
    assert_eq!(
        [of_dwords(6, 4, 4, 1), of_dwords(3, 4, 4, 1), of_dwords(3, 8, 4, 1)].map(|it| it.length()),
        [24, 12, 12]
    );
    assert!(!of_dwords(6, 4, 4, 1).has_whole_rows());
}

#[test]
fn negative_strides_do_not_wrap() {
    assert_eq!([of_dwords(4, 0, 4, -1), of_dwords(8, -4, 4, 1)].map(|it| it.length()), [16, 32]);
}

#[test]
fn one_element_is_scalar_however_it_is_written() {
    assert!([of_dwords(1, 1, 1, 1), of_dwords(4, 0, 1, 1)].iter().all(|it| it.is_scalar() && !it.is_2d()));
}

#[test]
fn regions_differ_by_their_counts_and_their_address_offsets() {
    assert!(!of_dwords(4, 4, 4, 1).is_similar(&of_dwords(8, 4, 4, 1)));
    let indirect = |offset| {
        let shape = Shape { offset, ..Region::whole(4, 4).shape };
        Region { addressing: Addressing::Indirect { value: 0 }, ..shape.into() }
    };
    assert!(indirect(0) != indirect(16) && indirect(0).is_strictly_similar(&indirect(16)));
    assert!(!indirect(0).overlaps(&indirect(16)) && indirect(0).overlaps(&of_dwords(1, 0, 1, 0)));
    assert!(Region::whole(4, 4).is_similar(&Region::whole(2, 8)) && Region::whole(2, 8).is_whole(16));
}

#[test]
fn the_measures_are_those_of_the_bytes() {
    fn law(Any(region): Any) -> bool {
        let (list, set) = (bytes(&region), BTreeSet::from_iter(bytes(&region)));
        let (low, high) = (*set.first().unwrap(), *set.last().unwrap());
        region.length() == (high + 1 - low) as u32
            && region.is_scalar() == (set.len() == region.shape.element_bytes as usize)
            && region.is_contiguous() == list.iter().copied().eq(low..=high)
            && region.access_bitmap(low).unwrap().ones().map(|bit| bit as i32 + low).eq(set)
    }
    check(law as fn(_) -> _);
}

#[test]
fn overlap_is_a_byte_in_common() {
    fn law(Any(a): Any, Any(b): Any) -> bool {
        a.overlaps(&b) != BTreeSet::from_iter(bytes(&a)).is_disjoint(&BTreeSet::from_iter(bytes(&b)))
    }
    check(law as fn(_, _) -> _);
}

#[test]
fn parts_have_their_bytes_and_join_again() {
    fn law(Any(region): Any, cut: u32) -> bool {
        let (count, cut) = (region.shape.count, cut % region.shape.count);
        let (Some(head), Some(tail)) = (region.subregion(0..cut), region.subregion(cut..count)) else {
            return cut == 0 || !cut.is_multiple_of(region.shape.width);
        };
        [bytes(&head), bytes(&tail)].concat() == bytes(&region)
            && head.append(&tail).is_some_and(|it| bytes(&it) == bytes(&region))
    }
    check(law as fn(_, _) -> _);
}

#[test]
fn another_element_size_keeps_the_bytes() {
    fn law(Any(region): Any, log: u8) -> bool {
        let size = 1 << (log % 4);
        match region.with_element_bytes(size) {
            Some(other) => other.shape.element_bytes == size && bytes(&other) == bytes(&region),
            None => !(region.is_contiguous() && region.length().is_multiple_of(size)),
        }
    }
    check(law as fn(_, _) -> _);
}

#[test]
fn a_bitmap_gives_its_elements() {
    assert_eq!(bytes(&Region::from_bitmap(0b10_1010, 2).unwrap()), [2, 3, 6, 7, 10, 11]);
    assert!(Region::from_bitmap(0b11_0011, 1).unwrap().is_2d());
    assert_eq!([0, 0b1_0001_1101].map(|bits| Region::from_bitmap(bits, 1)), [None; 2]);
}

#[test]
fn values_go_through_addresses_and_masks() {
    let shape = Shape { offset: 1, element_bytes: 1, count: 4, vertical: 0, width: 2, horizontal: 2 };
    let region = Region {
        addressing: Addressing::MultiIndirect { value: 0, first: 0 },
        mask: Some(0b1101),
        ..shape.into()
    };
    let value = [10, 11, 12, 13, 14, 15, 16, 17];
    assert_eq!(region.read(&value, &[4, -1]).unwrap(), [15, 17, 10, 12]);
    assert_eq!(region.subregion(2..4).unwrap().read(&value, &[4, -1]).unwrap(), [10, 12]);
    assert_eq!(region.write(&value, &[4, -1], &[1, 2, 3, 4]).unwrap(), [3, 11, 4, 13, 14, 1, 16, 17]);
    assert_eq!([&[5, 0][..], &[0]].map(|addresses| region.read(&value, addresses)), [None, None]);
}

#[test]
fn the_pieces_of_a_split_encode_and_have_the_bytes_in_order() {
    fn law(Any(region): Any, is_wide: bool, is_source: bool) -> bool {
        let target = if is_wide { Target::XeHpc } else { Target::Gen12Lp };
        let (size, mut listed) = (target.register_bytes() as i32, Vec::new());
        let region = Region { shape: Shape { offset: region.shape.offset + 2048, ..region.shape }, ..region };
        for piece in region.split(target, if is_source { Role::Source } else { Role::Destination }).unwrap() {
            let Shape { offset, element_bytes, count, .. } = piece.region.shape;
            let ty = [Type::Ub, Type::Uw, Type::Ud, Type::Uq][element_bytes.ilog2() as usize];
            let own = RegOperand::new(
                Reg::Grf((offset / size % 128) as u8),
                (offset % size) as u8,
                piece.strides,
                ty,
            );
            let other = RegOperand::new(Reg::Null, 0, Strides::PACKED, ty);
            let (dst, src) = if is_source { (other, own) } else { (own, other) };
            let mov = Inst {
                dst: dst.into(),
                src: [src.into(), Operand::None, Operand::None],
                ..Inst::new(Op::Mov, count as u8)
            };
            let named =
                Vec::from_iter(Shape::of_operand(offset, element_bytes, count, piece.strides).bytes());
            let registers = BTreeSet::from_iter(named.iter().map(|byte| byte / size));
            if !fits(target, &mov) || registers.last().unwrap() - registers.first().unwrap() > 1 {
                return false;
            }
            listed.extend(named);
        }
        listed == bytes(&region)
    }
    check(law as fn(_, _, _) -> _);
}

#[test]
fn a_split_is_no_finer_than_it_must_be() {
    let counts = |region: Region, role| {
        Vec::from_iter(region.split(Target::XeHp, role).unwrap().iter().map(|it| it.region.shape.count))
    };
    assert_eq!(counts(Region::whole(4, 35), Role::Destination), [16, 16, 2, 1]);
    assert_eq!(counts(of_dwords(8, 8, 4, 1), Role::Source), [8]);
    assert_eq!(counts(of_dwords(8, 8, 4, 1), Role::Destination), [4, 4]);
    let indirect = Region { addressing: Addressing::Indirect { value: 0 }, ..Region::whole(4, 4) };
    assert_eq!(counts(indirect, Role::Source), [1; 4]);
    assert_eq!(counts(Region { parent_width: Some(4), ..indirect }, Role::Source), [4]);
}

#[test]
fn a_predicate_region_is_a_run_of_bits() {
    let [middle, high] = [(4, 4), (8, 8)].map(|(first, count)| PredicateRegion::new(first, count).unwrap());
    assert_eq!((middle.read(0xabc), middle.write(0xabc, 0x15, 0b0111)), (0xb, 0xadc));
    assert!(!middle.overlaps(high) && middle.is_legal(Target::XeHp) && !middle.is_legal(Target::XeHpc));
    assert_eq!(PredicateRegion::new(30, 4), None);
}
