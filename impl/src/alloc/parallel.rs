//! Puts moves that are meant to happen at once into an order in which they can happen one by one.

use super::regset::MAX_REGISTERS;

/// A register by its index in its bank.
type Reg = u16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serial {
    Move {
        to: Reg,
        from: Reg,
    },
    Swap([Reg; 2]),
    /// Puts a register's contents aside. Only cycles are left by then, so no other source is needed.
    Park(Reg),
    /// Takes what was put aside.
    Unpark(Reg),
}

/// Each of `moves` is a target and a different source, below 512. No two have the same target.
pub fn serialize(moves: &[(Reg, Reg)], can_swap: bool, mut emit: impl FnMut(Serial)) {
    if let [] | [_] = moves {
        return moves.iter().for_each(|&(to, from)| emit(Serial::Move { to, from }));
    }
    let mut sources = [None; MAX_REGISTERS];
    let mut readers = [0_u16; MAX_REGISTERS];
    for &(to, from) in moves {
        sources[usize::from(to)] = Some(from);
        readers[usize::from(from)] += 1;
    }
    for &(mut to, _) in moves {
        while let Some(from) = sources[usize::from(to)].take_if(|_| readers[usize::from(to)] == 0) {
            emit(Serial::Move { to, from });
            readers[usize::from(from)] -= 1;
            to = from;
        }
    }
    for &(first, _) in moves {
        if sources[usize::from(first)].is_some() && !can_swap {
            emit(Serial::Park(first));
        }
        let mut to = first;
        while let Some(from) = sources[usize::from(to)].take() {
            match (from == first, can_swap) {
                (false, false) => emit(Serial::Move { to, from }),
                (false, true) => emit(Serial::Swap([to, from])),
                (true, false) => emit(Serial::Unpark(to)),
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
    fn every_shuffle_of_five_registers_arrives() {
        for (shuffle, can_swap) in (0..5_u16.pow(5)).flat_map(|it| [(it, false), (it, true)]) {
            let wanted: [Reg; 5] = std::array::from_fn(|to| shuffle / 5_u16.pow(to as u32) % 5);
            let moves: Vec<_> = (0..).zip(wanted).filter(|(to, from)| to != from).collect();
            let (mut held, mut parked) = ([0, 1, 2, 3, 4], None);
            serialize(&moves, can_swap, |serial| match serial {
                Serial::Move { to, from } => held[usize::from(to)] = held[usize::from(from)],
                Serial::Swap([a, b]) => held.swap(a.into(), b.into()),
                Serial::Park(from) => assert_eq!(parked.replace(held[usize::from(from)]), None),
                Serial::Unpark(to) => held[usize::from(to)] = parked.take().unwrap(),
            });
            assert_eq!((held, parked), (wanted, None));
        }
    }
}
