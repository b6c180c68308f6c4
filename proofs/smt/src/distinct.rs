//! No two rows share an encoding, and an instruction's first words say how long it is.

use std::collections::{BTreeMap, HashSet};

use wavecheck_amd::isa::{MAX_WORDS, Name, Opcode, unpack};
use wavecheck_amd::target::Target;
use wavecheck_core::bits::{BitVec, Truth};
use wavecheck_core::lanes::WaveSize;

use crate::property::{Claim, Proof, Property, all, same};

pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    let rows: Vec<Opcode> = target.table().rows().filter(|row| row.stands_alone()).collect();
    let mut formats = BTreeMap::<Name, Format>::new();
    let (mut seen_pairs, mut seen_layouts) = (HashSet::new(), HashSet::new());
    for (at, &row) in rows.iter().enumerate() {
        let format = formats.entry(row.format).or_insert_with(|| Format {
            waves: target.wave_sizes(),
            rows: Vec::new(),
            rivals: Vec::new(),
        });
        format.rows.extend(seen_layouts.insert(std::ptr::from_ref(row.layout)).then_some(row));
        // Rows whose fixed bits differ are apart whatever their operands are. Of the other pairs, those
        // that differ only in bits which both rows fix are alike.
        let common = |other: Opcode, word: usize| row.layout.fixed[word] & other.layout.fixed[word];
        let is_rival = |other: &Opcode| {
            (0..MAX_WORDS).all(|word| (row.pattern[word] ^ other.pattern[word]) & common(*other, word) == 0)
        };
        for other in rows[..at].iter().copied().filter(is_rival).filter(|&other| !row.is_prefix_of(other)) {
            let own = |it: Opcode| {
                (
                    std::ptr::from_ref(it.layout),
                    std::array::from_fn::<_, MAX_WORDS, _>(|word| it.pattern[word] & !common(other, word)),
                )
            };
            format.rivals.extend(seen_pairs.insert([own(row), own(other)]).then_some([row, other]));
        }
    }
    formats
        .into_iter()
        .map(|(name, format)| Proof::new(format!("encoding/{target}/{name}/distinct"), format))
        .collect()
}

struct Format {
    waves: &'static [WaveSize],
    /// One of each layout.
    rows: Vec<Opcode>,
    rivals: Vec<[Opcode; 2]>,
}

impl Property for Format {
    const IS_WIDE: bool = false;

    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let [words, others]: [[B; MAX_WORDS]; 2] =
            ["word", "other"].map(|name| std::array::from_fn(|at| input(&format!("{name}{at}"))));
        let mut conclusions = Vec::new();
        for &wave in self.waves {
            for &[a, b] in &self.rivals {
                conclusions.push((
                    format!("no words are both {a:?} and {b:?}"),
                    !(unpack(a, wave, &words).1 & unpack(b, wave, &words).1),
                ));
            }
            for &row in &self.rows {
                let followed_otherwise =
                    std::array::from_fn(|at| if at < row.layout.words { words[at] } else { others[at] });
                let [(a, is_a), (b, is_b)] =
                    [words, followed_otherwise].map(|words| unpack(row, wave, &words));
                let holds = all([same(is_a, is_b), is_a.implies(same(a.has_literal(), b.has_literal()))]);
                conclusions
                    .push((format!("the length of {row:?} does not depend on what follows it"), holds));
            }
        }
        Ok(Claim { assumed: true.into(), conclusions })
    }
}
