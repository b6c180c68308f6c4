//! Makes up the sizes of a launch.

use super::dice::Dice;
use super::input::{Shape, volume};
use super::{Fixed, Search};

/// Hosts launch a few usual sizes, and kernels with tiles are right for only one of them. The odd ones
/// leave some lanes of a wave off from the start.
const ROWS: [[u32; 3]; 14] = {
    const fn row(size: u32) -> [u32; 3] {
        [size, 1, 1]
    }
    [
        row(1),
        row(2),
        row(4),
        row(7),
        row(16),
        row(32),
        row(48),
        row(64),
        row(64),
        row(128),
        row(128),
        row(256),
        row(256),
        row(512),
    ]
};
const PLANES: [[u32; 3]; 12] = [
    [2, 2, 1],
    [4, 4, 1],
    [5, 3, 1],
    [8, 4, 1],
    [8, 8, 1],
    [8, 8, 1],
    [16, 4, 1],
    [16, 16, 1],
    [16, 16, 1],
    [32, 8, 1],
    [64, 4, 1],
    [32, 32, 1],
];
const BOXES: [[u32; 3]; 5] = [[2, 2, 2], [3, 5, 2], [4, 4, 4], [8, 4, 2], [8, 8, 4]];

/// What each search starts with, as a workgroup and a number of them.
pub(super) const OPENING: [([u32; 3], [u32; 3]); 8] = [
    ([64, 1, 1], [1, 1, 1]),
    ([1, 1, 1], [1, 1, 1]),
    ([64, 1, 1], [3, 1, 1]),
    ([8, 8, 1], [2, 2, 1]),
    ([256, 1, 1], [2, 1, 1]),
    ([16, 16, 1], [1, 2, 1]),
    ([4, 4, 4], [2, 1, 2]),
    ([128, 1, 1], [2, 1, 1]),
];

fn greatest_common_divisor(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

impl Search {
    pub(super) fn new_shape(&mut self) -> Shape {
        let dice: &mut Dice = &mut self.dice;
        // A kernel that is told no id in a dimension can still read the launch's size in it.
        let most = if dice.one_in(12) { 3 } else { self.space.dimensions };
        let dimensions = dice.weighted([(4, 1), (3, 2), (2, 3)]).min(most);
        let group = match if dice.one_in(6) { 1 } else { dimensions } {
            1 if dice.one_in(24) => [1024, 1, 1],
            1 => dice.pick(ROWS),
            2 => dice.pick(PLANES),
            _ => dice.pick(BOXES),
        };
        self.with_new_groups(group, dimensions)
    }

    pub(super) fn with_new_groups(&mut self, group: [u32; 3], dimensions: usize) -> Shape {
        let group = self.allowed(group, [1; 3]).group;
        let mut groups =
            [0, 1, 2].map(|n| if n < dimensions { self.dice.pick([1, 2, 2, 3, 3, 5]) } else { 1 });
        while volume(groups) > 2
            && volume(groups).saturating_mul(volume(group)) > self.reach * dimensions as u32
        {
            let axis = self.dice.pick([0, 1, 2]);
            groups[axis] = (groups[axis] - 1).max(1);
        }
        self.allowed(group, groups)
    }

    /// The nearest launch that the kernel and the user allow. Compilers assume that workgroups divide the grid.
    pub(super) fn allowed(&self, mut group: [u32; 3], groups: [u32; 3]) -> Shape {
        let Fixed { grid, group: fixed, .. } = self.space.fixed;
        while volume(group) > self.space.max_group.max(1) {
            let axis = group.iter().rposition(|&size| size > 1).unwrap_or(0);
            group[axis] /= 2;
        }
        let divisor = grid.map(|grid| [0, 1, 2].map(|n| greatest_common_divisor(grid[n], group[n])));
        let shape =
            Shape::of_groups(groups, fixed.or(self.space.required_group).or(divisor).unwrap_or(group));
        let common = |n: usize| {
            let (own, other) = (shape.group[n], self.space.grid_multiple[n]);
            (own / greatest_common_divisor(own, other).max(1)).saturating_mul(other).saturating_mul(groups[n])
        };
        Shape { grid: grid.unwrap_or([0, 1, 2].map(common)), ..shape }
    }
}
