//! One launch of a kernel, with all that it reads.

use std::fmt;

use wavecheck_core::seeded::Palette;
use wavecheck_impl::engine::seeded::{Contents, Seeded, Values};
use wavecheck_impl::engine::{Memory, Scalar};
use wavecheck_launch::{Given, Launch};

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    Buffer(Contents),
    /// So many bytes of LDS.
    Shared(u32),
    /// A number, a vector, or a struct taken as a vector.
    Value {
        element: Scalar,
        bytes: Vec<u8>,
    },
}

/// How likely numbers are to lead a kernel into undefined behaviour, least first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Magnitude {
    /// Whatever the user chose.
    #[default]
    Given,
    /// 0 and 1, which index any array.
    Least,
    /// Too small for everyday arithmetic to overflow.
    Small,
    /// The same, with negative integers.
    Signed,
    /// Small floats for a parameter of unknown type. As integers they are large.
    Guessed,
    Large,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shape {
    /// Work items in all.
    pub grid: [u32; 3],
    pub group: [u32; 3],
}

impl Shape {
    pub fn of_groups(groups: [u32; 3], group: [u32; 3]) -> Shape {
        Shape { grid: std::array::from_fn(|n| groups[n].saturating_mul(group[n])), group }
    }

    pub fn groups(self) -> [u32; 3] {
        std::array::from_fn(|n| self.grid[n].div_ceil(self.group[n].max(1)))
    }

    pub fn items(self) -> u32 {
        volume(self.grid)
    }
}

pub fn volume(sizes: [u32; 3]) -> u32 {
    sizes.into_iter().fold(1, u32::saturating_mul)
}

#[derive(Clone, Debug)]
pub struct Input {
    pub shape: Shape,
    pub arguments: Vec<(Argument, Magnitude)>,
    /// Chooses the contents of the memory that no argument points to.
    pub seed: u64,
}

impl Input {
    /// An empty address space for [`Input::launch`].
    pub fn seeded(&self) -> Seeded {
        Seeded::new(
            self.seed,
            if self.magnitude() < Magnitude::Guessed { Palette::Tiny } else { Palette::Floats },
        )
    }

    /// Adds the buffers to `memory`.
    pub fn launch(&self, memory: &mut Memory) -> Launch {
        let given = |(index, (argument, _)): (usize, &(Argument, _))| match argument {
            Argument::Buffer(it) => {
                Given::address(memory.add_seeded(format!("argument {index}"), it.clone()))
            }
            Argument::Shared(bytes) => Given::Shared(*bytes),
            Argument::Value { bytes, .. } => Given::Bytes(bytes.clone()),
        };
        let given = self.arguments.iter().enumerate().map(given).collect();
        Launch { has_canonical_nans: true, ..Launch::new(self.shape.grid, self.shape.group, given) }
    }

    pub fn magnitude(&self) -> Magnitude {
        self.arguments.iter().map(|(_, magnitude)| *magnitude).max().unwrap_or_default()
    }

    /// The integers among the arguments that were made up.
    pub fn integers(&self) -> impl Iterator<Item = f64> {
        let values = self.arguments.iter().filter_map(|it| match it {
            (Argument::Value { element, bytes }, magnitude)
                if *magnitude > Magnitude::Least && !element.is_float() =>
            {
                Some((*element, bytes))
            }
            _ => None,
        });
        values.flat_map(|(element, bytes)| element.elements(bytes).map(move |bits| element.decode(bits)))
    }

    /// Whether each integer that was made up is a positive multiple of this.
    pub fn is_aligned(&self, multiple: f64) -> bool {
        self.arguments.iter().all(|(argument, magnitude)| match argument {
            Argument::Value { element, bytes } if *magnitude != Magnitude::Given => {
                element.elements(bytes).all(|bits| {
                    let number = Scalar::Signed(element.bytes() as u8).decode(bits);
                    number > 0.0 && number % multiple == 0.0
                })
            }
            _ => true,
        })
    }

    /// A copy whose buffers have no bounds.
    pub fn unbounded(&self) -> Input {
        let mut input = self.clone();
        for (argument, _) in &mut input.arguments {
            if let Argument::Buffer(Contents::Bytes { is_bounded, .. }) = argument {
                *is_bounded = false;
            }
        }
        input
    }

    /// Copies in which the numbers beyond 0 and 1 are far larger. An index that follows them then leaves
    /// not only its array, which no run can see, but all the memory that the array lies in.
    pub fn exaggerated(&self) -> Vec<Input> {
        // Cut to 8 or 16 bits, it is still large and positive.
        const FAR: u64 = 0x1_7f7f;
        let with = |values: Option<Values>| {
            let (mut input, mut has_changed) = (self.unbounded(), false);
            for (argument, magnitude) in &mut input.arguments {
                match (argument, &values) {
                    _ if *magnitude <= Magnitude::Least => {}
                    (Argument::Buffer(Contents::Endless { values: own, .. }), Some(values)) => {
                        (*own, has_changed) = (values.clone(), true)
                    }
                    (Argument::Value { element, bytes }, None) => {
                        let far = element.encode(FAR as f64).to_le_bytes();
                        bytes
                            .iter_mut()
                            .zip(far[..element.bytes()].iter().cycle())
                            .for_each(|(it, far)| *it = *far);
                        has_changed = true;
                    }
                    _ => {}
                }
            }
            has_changed.then_some(input)
        };
        [Some(Values::Between(0, FAR as i32)), Some(Values::Noise), None]
            .into_iter()
            .filter_map(with)
            .collect()
    }

    /// What each buffer holds, in words.
    pub fn buffers(&self) -> impl Iterator<Item = String> {
        self.arguments.iter().enumerate().filter_map(|(index, (argument, _))| match argument {
            Argument::Buffer(contents) => Some(format!("argument {index} holds {contents}")),
            _ => None,
        })
    }
}

/// The flags that fix all of it but the buffers.
impl fmt::Display for Input {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { grid, group } = self.shape;
        let dimensions = grid.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1);
        let [grid, group] = [grid, group].map(|sizes| sizes.map(|it| it.to_string())[..dimensions].join(","));
        write!(out, "--grid {grid} --group {group}")?;
        for (index, (argument, _)) in self.arguments.iter().enumerate() {
            match argument {
                Argument::Buffer(_) => {}
                Argument::Shared(bytes) => write!(out, " --arg '{index}=shared[{bytes}]'")?,
                Argument::Value { element, bytes } => {
                    let numbers = Vec::from_iter(element.elements(bytes).map(|bits| text(*element, bits)));
                    write!(out, " --arg {index}={element}={}", numbers.join(","))?
                }
            }
        }
        Ok(())
    }
}

/// In decimal if that is short and gives the same bits back.
fn text(element: Scalar, bits: u64) -> String {
    let number = element.decode(bits);
    let decimal = if element == Scalar::Float(4) { (number as f32).to_string() } else { number.to_string() };
    if decimal.len() <= 12 && number.is_finite() { decimal } else { format!("{bits:#x}") }
}
