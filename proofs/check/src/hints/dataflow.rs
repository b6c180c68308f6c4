//! Searches for the fixed points that the kernel checks.

use wavecheck_amd::machine::{Body, Halves};

use crate::kernel::demand::{self, Unread};
use crate::kernel::{Pair, flags};

/// The fewest halves of each virtual register that can be demanded, and what is then unread.
pub(super) fn demanded(pair: &Pair) -> (Vec<Halves>, Unread) {
    let mut demanded = vec![Halves::NONE; pair.before.body.virtual_classes.len()];
    loop {
        let (grown, unread) = demand::propagate(pair, &demanded);
        if grown == demanded {
            return (demanded, unread);
        }
        demanded = grown;
    }
}

/// The most virtual registers that can be flags.
pub(super) fn flags(body: &Body) -> Vec<bool> {
    let mut claimed = vec![true; body.virtual_classes.len()];
    loop {
        let refuted: Vec<u32> = flags::refuted(body, &claimed).collect();
        if refuted.is_empty() {
            return claimed;
        }
        refuted.into_iter().for_each(|number| claimed[number as usize] = false);
    }
}
