//! The order in which to visit the blocks of a function.

/// The blocks that the first reaches, of `count` in all.
pub(crate) fn postorder<I: Iterator<Item = usize>>(
    count: usize,
    successors: impl Fn(usize) -> I,
) -> Vec<usize> {
    let mut is_seen = vec![false; count];
    is_seen[0] = true;
    let (mut order, mut path) = (Vec::new(), vec![(0, successors(0))]);
    while let Some((block, rest)) = path.last_mut() {
        match rest.next() {
            Some(next) if !std::mem::replace(&mut is_seen[next], true) => path.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order
}
