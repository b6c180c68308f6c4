//! Sequentializes a parallel copy: orders moves that are meant to happen at once.
//!
//! Guarantees one move for each target outside a cycle. A cycle of `n` takes `n - 1` swaps, or else
//! `n + 1` moves through one temporary. This is the usual algorithm of out-of-SSA translation, except that
//! a cycle is never broken through a copy that one of its members already has outside it.

use super::regset::MAX_REGISTERS;

/// A register by its index in its bank.
type Reg = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sequential {
    Move {
        to: Reg,
        from: Reg,
    },
    Swap([Reg; 2]),
    /// Saves a register in the temporary. Only cycles are left by then, so no other source is needed.
    Save(Reg),
    /// Restores the temporary to a register.
    Restore(Reg),
}

/// Each of `moves` is a target and a different source, below 512. No two have the same target.
pub fn sequentialize(moves: &[(Reg, Reg)], can_swap: bool, mut emit: impl FnMut(Sequential)) {
    if let [] | [_] = moves {
        return moves.iter().for_each(|&(to, from)| emit(Sequential::Move { to, from }));
    }
    let mut sources = [None; MAX_REGISTERS];
    let mut readers = [0_u16; MAX_REGISTERS];
    for &(to, from) in moves {
        debug_assert!(
            to != from && sources[usize::from(to)].is_none(),
            "{to} is written twice, or by itself"
        );
        sources[usize::from(to)] = Some(from);
        readers[usize::from(from)] += 1;
    }
    // A target that nothing still reads can be written, which may in turn free its source.
    for &(mut to, _) in moves {
        while let Some(from) = sources[usize::from(to)].take_if(|_| readers[usize::from(to)] == 0) {
            emit(Sequential::Move { to, from });
            readers[usize::from(from)] -= 1;
            to = from;
        }
    }
    // Only disjoint cycles remain.
    for &(first, _) in moves {
        if sources[usize::from(first)].is_some() && !can_swap {
            emit(Sequential::Save(first));
        }
        let mut to = first;
        while let Some(from) = sources[usize::from(to)].take() {
            match (from == first, can_swap) {
                (false, false) => emit(Sequential::Move { to, from }),
                (false, true) => emit(Sequential::Swap([to, from])),
                (true, false) => emit(Sequential::Restore(to)),
                (true, true) => {}
            }
            to = from;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parallel_copy_takes_the_fewest_steps() {
        use Sequential::{Restore, Save, Swap};
        let moved = |to, from| Sequential::Move { to, from };
        for (moves, can_swap, expected) in [
            (&[][..], false, &[][..]),
            (&[(1, 0), (2, 1)], false, &[moved(2, 1), moved(1, 0)]),
            (&[(1, 0), (2, 0)], false, &[moved(1, 0), moved(2, 0)]),
            (&[(0, 1), (1, 0)], true, &[Swap([0, 1])]),
            (&[(0, 1), (1, 0)], false, &[Save(0), moved(0, 1), Restore(1)]),
            (&[(0, 1), (1, 2), (2, 0)], true, &[Swap([0, 1]), Swap([1, 2])]),
            (&[(0, 511), (511, 0), (7, 0)], true, &[moved(7, 0), Swap([0, 511])]),
        ] {
            let mut steps = Vec::new();
            sequentialize(moves, can_swap, |step| steps.push(step));
            assert_eq!(steps, expected, "{moves:?}");
        }
    }

    #[test]
    fn every_shuffle_of_five_registers_arrives() {
        for (shuffle, can_swap) in (0..5_u16.pow(5)).flat_map(|it| [(it, false), (it, true)]) {
            let wanted: [Reg; 5] = std::array::from_fn(|to| shuffle / 5_u16.pow(to as u32) % 5);
            let moves: Vec<_> = (0..).zip(wanted).filter(|(to, from)| to != from).collect();
            let (mut held, mut saved) = ([0, 1, 2, 3, 4], None);
            sequentialize(&moves, can_swap, |step| match step {
                Sequential::Move { to, from } => held[usize::from(to)] = held[usize::from(from)],
                Sequential::Swap([a, b]) => held.swap(a.into(), b.into()),
                Sequential::Save(from) => assert_eq!(saved.replace(held[usize::from(from)]), None),
                Sequential::Restore(to) => held[usize::from(to)] = saved.take().unwrap(),
            });
            assert_eq!((held, saved), (wanted, None));
        }
    }
}
