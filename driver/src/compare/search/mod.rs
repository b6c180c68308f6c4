//! Searches for inputs that exercise a kernel. It runs nothing, and knows nothing of what is compared.
//!
//! Random bits find little: as a size they make a loop endless, and as an index they miss every guard. So
//! inputs are made of sizes near those of the launch, edge values, and the kernel's own constants, each
//! plus and minus one. The caller says what each input reached. Those that reach new code, or show that
//! a size of workgroup suits the kernel, are kept and varied.

mod arguments;
mod dice;
mod input;
mod numbers;
mod shapes;
mod sizes;

use wavecheck_impl::engine::{Constant, Parameter, Scalar, Signature};

use self::arguments::{Counts, Data, Theme};
use self::dice::Dice;
pub use self::input::{Argument, Input, Magnitude, Shape, volume};
use self::numbers::Constants;
use self::sizes::Record;

/// The most that a pointer into LDS gets.
const SHARED_BYTES: u32 = 16 << 10;
/// How many work items a launch has in each of its dimensions, until that proves too slow.
const FIRST_REACH: u32 = 384;
const LONG_ROW: u32 = 1100;
/// So many inputs that overflow are tried again with smaller numbers.
const MOST_SHRUNK: usize = 6;

/// What the user has chosen. The rest is searched for.
#[derive(Clone, Debug, Default)]
pub struct Fixed {
    pub grid: Option<[u32; 3]>,
    pub group: Option<[u32; 3]>,
    /// By the parameter's index. It may end early.
    pub arguments: Vec<Option<Argument>>,
}

/// A parameter, with the type of its elements if that is known.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    Buffer(Option<Scalar>),
    /// It gets so many bytes.
    Shared(u32),
    Value {
        bytes: usize,
        element: Option<Scalar>,
    },
}

/// The inputs that a kernel can take.
#[derive(Clone, Debug)]
pub struct Space {
    pub slots: Vec<Slot>,
    pub max_group: u32,
    pub required_group: Option<[u32; 3]>,
    /// Each size of the grid is a multiple of these too.
    pub grid_multiple: [u32; 3],
    /// How many dimensions are worth using.
    pub dimensions: usize,
    /// Integers are then mostly positive multiples of 16.
    pub is_triton: bool,
    pub fixed: Fixed,
}

impl Space {
    pub fn of(kernel: &Signature, fixed: Fixed) -> Space {
        let pointers = kernel.parameters.iter().filter(|it| **it == Parameter::Shared).count() as u32;
        // One share more is left for padding.
        let share = (kernel.spare_shared / (pointers + 1)).min(SHARED_BYTES) & !15;
        let element = |name: &str| Scalar::of_opencl(name).map(|(element, _)| element);
        let slot = |(parameter, pointee): (&Parameter, &&str)| match *parameter {
            Parameter::Buffer => Slot::Buffer(element(pointee)),
            Parameter::Shared => Slot::Shared(share),
            Parameter::Value { bytes, type_name } => {
                let bytes = bytes as usize;
                Slot::Value {
                    bytes,
                    element: element(type_name).filter(|it| bytes.is_multiple_of(it.bytes())),
                }
            }
        };
        let full_group = kernel.assumptions.has_full_groups.then_some([kernel.max_group, 1, 1]);
        Space {
            slots: kernel.parameters.iter().zip(&kernel.pointees).map(slot).collect(),
            max_group: kernel.max_group,
            required_group: kernel.required_group.or(full_group),
            grid_multiple: [1; 3],
            dimensions: kernel.dimensions,
            is_triton: kernel.assumptions.is_triton,
            fixed,
        }
    }
}

/// What running an input showed of the input itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct Feedback {
    pub reached_new_code: bool,
    /// The kernel stored something, all of it defined, and no two work items stored to one place.
    pub is_clean: bool,
    /// It took more than its share of the time.
    pub is_slow: bool,
    pub is_very_slow: bool,
    pub has_stored: bool,
    /// It ran into the limit on instructions.
    pub is_endless: bool,
    /// It showed a difference, which an overflow may explain.
    pub may_overflow: bool,
}

/// An endless sequence of inputs, which follows from the seed and the feedback.
pub struct Search {
    space: Space,
    dice: Dice,
    constants: Constants,
    /// How many inputs there have been.
    numbered: usize,
    kept: Vec<Input>,
    /// The workgroups that gave a clean run, each with the number of dimensions of its grid.
    suitable: Vec<([u32; 3], usize)>,
    reach: u32,
    /// The last input that was hard to find, and how many more are to be made from it.
    focus: Option<(Input, usize)>,
    /// One for each parameter.
    records: Vec<Record>,
    /// Smaller copies of an input that overflowed, the last first, and how many inputs have had some.
    smaller: Vec<Input>,
    shrinkings: usize,
    is_shrunk: bool,
}

impl Search {
    pub fn new(space: Space, seed: u64) -> Search {
        let (constants, kept, suitable, focus) = Default::default();
        Search {
            records: vec![Record::default(); space.slots.len()],
            smaller: Vec::new(),
            shrinkings: 0,
            is_shrunk: false,
            space,
            dice: Dice::new(seed),
            constants,
            numbered: 0,
            kept,
            suitable,
            focus,
            reach: FIRST_REACH,
        }
    }

    /// Adds a constant of one of up to eight builds.
    pub fn learn(&mut self, build: usize, constant: Constant) {
        self.constants.add(build, constant);
    }

    /// How many different constants the kernel has been seen to compare with. Each deserves some inputs.
    pub fn compared_constants(&self) -> usize {
        self.constants.compared()
    }

    pub fn next_input(&mut self) -> Input {
        self.is_shrunk = !self.smaller.is_empty();
        self.smaller.pop().unwrap_or_else(|| {
            let input = self.new_input();
            self.with_small_sizes(input)
        })
    }

    fn new_input(&mut self) -> Input {
        self.numbered += 1;
        if let Some(&(group, groups)) = shapes::OPENING.get(self.numbered - 1) {
            return self.opening(group, groups);
        }
        if let Some((input, left @ 1..)) = &mut self.focus {
            *left -= 1;
            let (index, mut input) = (*left % input.arguments.len().max(1), input.clone());
            if let Some(argument) = input.arguments.get_mut(index)
                && !(self.dice.one_in(2) && self.swap_pattern(argument))
            {
                let theme =
                    Theme { data: Data::Constants, counts: Counts::Constants, ..self.new_theme(input.shape) };
                *argument = self.new_argument(index, input.shape, theme);
            }
            return input;
        }
        if let Some(deepest) = self.focus.as_ref().filter(|_| self.dice.one_in(6)) {
            return self.varied(deepest.0.clone());
        }
        if let Some(kept) = self.dice.among(&self.kept).cloned().filter(|_| self.dice.one_in(3)) {
            return self.varied(kept);
        }
        let shape = match self.dice.among(&self.suitable).copied().filter(|_| self.dice.one_in(2)) {
            Some((group, dimensions)) => self.with_new_groups(group, dimensions),
            None => self.new_shape(),
        };
        let theme = self.new_theme(shape);
        self.input(shape, theme)
    }

    /// The input on which the kernel has least to do.
    pub fn least_input(&mut self) -> Input {
        let theme = Theme {
            data: Data::Tiny,
            counts: Counts::Tiny,
            is_whole: false,
            guess: Scalar::Signed(4),
            is_plain: false,
        };
        self.input(self.allowed([1; 3], [1; 3]), theme)
    }

    pub fn tell(&mut self, input: &Input, feedback: Feedback) {
        let Shape { grid, group } = input.shape;
        let launch = (group, grid.iter().rposition(|&size| size > 1).map_or(1, |last| last + 1));
        let is_first_to_suit = feedback.is_clean && volume(group) > 1 && !self.suitable.contains(&launch);
        self.suitable.extend(is_first_to_suit.then_some(launch));
        self.learn_sizes(input, feedback);
        if feedback.may_overflow && !self.is_shrunk && self.shrinkings < MOST_SHRUNK {
            self.shrinkings += 1;
            self.smaller = self.shrunk(input);
            self.smaller.reverse();
        }
        let is_for_its_numbers =
            input.magnitude() >= if feedback.is_endless { Magnitude::Guessed } else { Magnitude::Large };
        if feedback.is_slow && !is_for_its_numbers {
            self.reach = (self.reach * if feedback.is_very_slow { 1 } else { 2 } / 3).max(8);
        }
        // New code has new constants, which matter only on the way that led to it.
        if feedback.reached_new_code && self.is_past_opening() && !feedback.is_slow {
            self.focus = Some((input.clone(), (4 * input.arguments.len()).min(24)));
        }
        if feedback.reached_new_code || is_first_to_suit && !feedback.is_slow {
            self.kept.push(input.clone());
        }
    }

    fn is_past_opening(&self) -> bool {
        self.numbered > shapes::OPENING.len()
    }

    /// A plain input, on which most kernels do their usual work.
    fn opening(&mut self, group: [u32; 3], groups: [u32; 3]) -> Input {
        let flattened =
            |sizes: [u32; 3]| [0, 1, 2].map(|n| if n < self.space.dimensions { sizes[n] } else { 1 });
        let shape = self.allowed(flattened(group), flattened(groups));
        let is_odd = self.numbered % 2 == 1;
        // The size of Triton's tiles is unknown, and its matrices are costly. A few times 16 make a loop over them run.
        let tiles = [16, 16, 80, 128, 48, 96, 192, 64];
        let width = if self.space.is_triton {
            tiles[(self.numbered - 1) % tiles.len()]
        } else {
            shape.grid[0].min(2 * self.reach).into()
        };
        let theme = Theme {
            data: [Data::Tiny, Data::Least, Data::Natural]
                .get(self.numbered - 1)
                .copied()
                .unwrap_or(Data::Natural),
            counts: match self.numbered {
                1 => Counts::Tiny,
                2 => Counts::Least,
                _ => Counts::Alike(width - i64::from(is_odd)),
            },
            is_whole: is_odd,
            is_plain: false,
            // Ordinary halves are ordinary numbers to a kernel that reads them as floats or as bytes too.
            guess: match self.numbered % 3 {
                _ if self.numbered <= 2 => Scalar::Signed(4),
                0 => Scalar::Float(2),
                1 => Scalar::Float(4),
                _ => Scalar::Signed(4),
            },
        };
        self.input(shape, theme)
    }

    fn input(&mut self, shape: Shape, theme: Theme) -> Input {
        let arguments =
            (0..self.space.slots.len()).map(|index| self.new_argument(index, shape, theme)).collect();
        Input { shape, arguments, seed: self.dice.bits() }
    }

    /// The same with a row of more than a thousand work items, and with sizes that let them all work.
    fn lengthened(&mut self, mut input: Input) -> Input {
        let group = input.shape.group;
        input.shape = self.allowed(group, [LONG_ROW.div_ceil(volume(group).max(1)), 1, 1]);
        let counts = Counts::Alike(input.shape.grid[0].min(2 * LONG_ROW).into());
        let theme = Theme { counts, is_plain: true, ..self.new_theme(input.shape) };
        for index in 0..input.arguments.len() {
            if matches!(self.space.slots[index], Slot::Value { .. }) {
                input.arguments[index] = self.new_argument(index, input.shape, theme);
            }
        }
        input
    }

    /// Keeps most of what led the kernel where it went, so as to get further from there.
    fn varied(&mut self, mut input: Input) -> Input {
        if self.reach == FIRST_REACH && !self.space.is_triton && self.dice.one_in(10) {
            return self.lengthened(input);
        }
        if self.dice.one_in(4) {
            input.shape = self.new_shape();
        }
        let mut theme = self.new_theme(input.shape);
        if self.dice.one_in(2) {
            (theme.data, theme.counts) = (Data::Constants, Counts::Constants);
        }
        let count = input.arguments.len();
        let surely = self.dice.between(0, count as i64 - 1) as usize;
        for index in 0..count {
            if (index == surely || self.dice.one_in(4))
                && !(self.dice.one_in(2) && self.swap_pattern(&mut input.arguments[index]))
            {
                input.arguments[index] = self.new_argument(index, input.shape, theme);
            }
        }
        input
    }
}
