//! Matrix products, whose elements the lanes of a wave hold together.
//!
//! The layouts are those of the ISA guides' chapters on matrix arithmetic. The hardware sums in an order and with a
//! precision of its own, so a result is known only where every order is exact: on small whole numbers.

use crate::cast::bitcast;
use crate::{Format, Leaf, Operand, Scalar, signed};

/// `blocks` products of `size` by `depth` and `depth` by `size`, each added to a square of `size`.
pub(crate) struct Product {
    size: usize,
    depth: usize,
    blocks: usize,
    factor: Leaf,
    /// The numbers of the operands that are the two factors and the addend.
    operands: [usize; 3],
    is_signed: [bool; 2],
    /// How the rows of the sum are dealt out: so many go to one lane, and the next to another.
    rows_together: usize,
    /// Each half of the wave holds all of the factors.
    repeats_factors: bool,
}

impl Product {
    /// `name` is such as `mfma.f32.16x16x16f16`. None for a product, or a modifier, that is not modelled.
    pub(crate) fn of(name: &str, operands: &[Operand], lanes: usize) -> Option<Product> {
        let mut words = name.splitn(3, '.');
        let (kind, sum, rest) = (words.next()?, words.next()?, words.next()?);
        let (shape, factor) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit() && it != 'x')?);
        let [size, _, depth] = Vec::from_iter(shape.split('x').flat_map(str::parse::<usize>))[..] else {
            return None;
        };
        let factor = match factor.trim_start_matches('.').split('.').next()? {
            "f16" => Leaf::Float(Format::Half),
            "bf16" => Leaf::Float(Format::BFloat),
            "f32" => Leaf::Float(Format::Single),
            "f64" if size == 16 => Leaf::Float(Format::Double),
            "i8" | "iu8" => Leaf::Integer(8),
            "iu4" => Leaf::Integer(4),
            _ => return None,
        };
        let has_signs = kind == "wmma" && sum == "i32";
        let numbers = if has_signs { [1, 3, 4] } else { [0, 1, 2] };
        let flag = |n: usize| operands.get(n).map(|it| it.constants() != [Scalar::ZERO]);
        if !matches!(sum, "f32" | "i32" | "f64")
            || (numbers[2] + 1..operands.len()).any(|n| flag(n) == Some(true))
        {
            return None;
        }
        let (first, addend) = (operands.get(numbers[0])?, operands.get(numbers[2])?);
        let held = first.count * first.leaf.width() as usize / factor.width() as usize;
        let repeats_factors = kind == "wmma" && held == depth;
        let blocks = addend.count * lanes / (size * size).max(1);
        let is_whole = blocks > 0 && (repeats_factors || held * lanes == blocks * size * depth);
        let rows_together = match kind {
            "mfma" if sum != "f64" => 4,
            "wmma" if !repeats_factors && lanes == 32 => 8,
            "wmma" if !repeats_factors => return None,
            _ => 1,
        };
        let is_signed = if has_signs { [flag(0)?, flag(2)?] } else { [true; 2] };
        is_whole.then_some(Product {
            size,
            depth,
            blocks,
            factor,
            operands: numbers,
            is_signed,
            rows_together,
            repeats_factors,
        })
    }

    /// Gives each leaf of the result in each lane, lane by lane. `read` gives an operand's leaves in one lane.
    pub(crate) fn multiply(
        &self,
        operands: &[Operand],
        lanes: usize,
        read: impl Fn(&Operand, usize) -> Vec<Scalar>,
    ) -> Vec<Scalar> {
        let Product { size, depth, blocks, .. } = *self;
        let [a, b] = [0, 1].map(|n| {
            let operand = &operands[self.operands[n]];
            let count = operand.count * operand.leaf.width() as usize / self.factor.width() as usize;
            let elements = |lane| {
                let leaves = read(operand, lane);
                Vec::from_iter(
                    bitcast(operand.leaf, &leaves, self.factor, count)
                        .map(|it| whole(self.factor, it, self.is_signed[n], 64)),
                )
            };
            Vec::from_iter((0..lanes).map(elements))
        });
        let element = |matrix: &[Vec<Option<i64>>], block: usize, line: usize, k: usize| {
            let (held, lane) = (matrix[0].len(), block * size + line);
            if self.repeats_factors {
                return matrix[line][k]
                    .filter(|&it| (line..lanes).step_by(size).all(|copy| matrix[copy][k] == Some(it)));
            }
            matrix[lane + k / held * size * blocks][k % held]
        };
        let addend = &operands[self.operands[2]];
        let mut sums = Vec::new();
        for lane in 0..lanes {
            for (n, start) in read(addend, lane).into_iter().enumerate() {
                // Rows are counted through all the blocks.
                let row = (n / self.rows_together * (lanes / size) + lane / size) * self.rows_together
                    + n % self.rows_together;
                let term = |k| {
                    Some(element(&a, row / size, row % size, k)? * element(&b, row / size, lane % size, k)?)
                };
                let sum = (0..depth)
                    .map(term)
                    .chain([whole(addend.leaf, start, true, 1 << 20)])
                    .sum::<Option<i64>>();
                sums.push(match (sum, addend.leaf) {
                    (None, _) => Scalar::Unknown,
                    (Some(0), Leaf::Float(_)) => Scalar::Between(-1, 0),
                    (Some(sum), Leaf::Float(format)) => format.encode(sum as f64).into(),
                    (Some(sum), _) => Scalar::Exact((sum as u32).into()),
                });
            }
        }
        sums
    }
}

/// The value of an integer, or of a float that is a whole number within `limit`.
fn whole(leaf: Leaf, value: Scalar, is_signed: bool, limit: i64) -> Option<i64> {
    match (leaf, value) {
        (Leaf::Float(_), Scalar::Between(-1, 0)) => Some(0),
        (Leaf::Float(format), _) => Some(format.decode(value.exact()? as u64))
            .filter(|it| it.fract() == 0.0 && it.abs() <= limit as f64)
            .map(|it| it as i64),
        _ => {
            value.exact().map(|bits| if is_signed { signed(bits, leaf.width()) as i64 } else { bits as i64 })
        }
    }
}
