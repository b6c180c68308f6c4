//! The order in which a wave runs the blocks that its lanes wait at.

/// Each block's place in a reverse postorder in which every loop is contiguous. A wave that always runs the
/// earliest block reconverges as soon as it can, and lanes that leave a loop wait for the others.
pub fn places(successors: &[Vec<usize>]) -> Vec<usize> {
    let order = reverse_postorder(successors);
    let (mut number, mut predecessors) = (vec![0; successors.len()], vec![Vec::new(); successors.len()]);
    for (at, &block) in order.iter().enumerate() {
        number[block] = at;
        successors[block].iter().for_each(|&next| predecessors[next].push(block));
    }
    // For each block, the headers of the loops around it from the outside in, and then itself.
    let mut nests = vec![Vec::new(); successors.len()];
    for (at, &header) in order.iter().enumerate() {
        nests[header].push(at);
        let mut inside = predecessors[header].clone();
        while let Some(block) = inside.pop() {
            if number[block] > at && nests[block].last() != Some(&at) {
                nests[block].push(at);
                inside.extend(&predecessors[block]);
            }
        }
    }
    let mut sorted = order;
    sorted.sort_by_key(|&block| &nests[block]);
    sorted.iter().enumerate().for_each(|(at, &block)| number[block] = at);
    number
}

fn reverse_postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut is_seen, mut path) = (Vec::new(), vec![false; successors.len()], vec![(0, 0)]);
    is_seen[0] = true;
    while let Some((block, done)) = path.pop() {
        let Some(&next) = successors[block].get(done) else {
            order.push(block);
            continue;
        };
        path.push((block, done + 1));
        if !std::mem::replace(&mut is_seen[next], true) {
            path.push((next, 0));
        }
    }
    order.reverse();
    order
}
