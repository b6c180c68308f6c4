//! Looks back from each instruction, along every path, for one that must be further away.

use rustc_hash::FxHashSet;
use wavecheck_amd::isa::Role;
use wavecheck_amd::op::Unit;
use wavecheck_amd::timing::{Halves, Rule, RuleSet, wait_states};

use super::Code;
use crate::hazards::{Findings, Hazard};

/// The most wait states that one `s_nop` gives on every target.
const LONGEST_NOP: u32 = 8;

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let started = code.lines.iter().fold(RuleSet::default(), |all, line| all | line.facts.as_first);
    let mut search = Search { code, pending: Vec::new(), seen: FxHashSet::default() };
    for (index, block) in code.graph.blocks.iter().enumerate().filter(|_| !started.is_empty()) {
        for at in block.insts.clone() {
            let rules = code.lines[at].facts.as_second & started;
            findings.hazards.extend((!rules.is_empty()).then(|| search.worst(index, at, rules)).flatten());
        }
    }
}

fn nops(states: u32) -> String {
    let nop = |given| format!("s_nop {}", u32::min(states - given, LONGEST_NOP) - 1);
    (0..states).step_by(LONGEST_NOP as usize).map(nop).collect::<Vec<_>>().join("; ")
}

/// Wait states, as all instructions give them and as only vector instructions do.
type Distance = [u32; 2];

struct Search<'a> {
    code: &'a Code,
    /// A block, the end of its part that is still to be looked at, and the wait states after that.
    pending: Vec<(usize, usize, Distance)>,
    seen: FxHashSet<(usize, Distance)>,
}

impl Search<'_> {
    /// The hazard that takes the most wait states to fix.
    fn worst(&mut self, block: usize, second: usize, rules: RuleSet) -> Option<Hazard> {
        let (code, all) = (self.code, &self.code.timing.rules);
        let mut reach = Distance::default();
        rules.among(all).for_each(|it| reach[it.clock()] = reach[it.clock()].max(it.reach()));
        let (mut touches, mut worst) = (None, None::<(u32, &Rule, usize, Halves)>);
        self.seen.clear();
        self.pending.push((block, second, Distance::default()));
        while let Some((block, end, mut between)) = self.pending.pop() {
            for first in (code.graph.blocks[block].insts.start..end).rev() {
                let (line, mut own) = (&code.lines[first], None);
                for rule in (line.facts.as_first & rules).among(all) {
                    let lacking = rule.states(&line.inst, line.facts).saturating_sub(between[rule.clock()]);
                    if lacking > worst.map_or(0, |(most, ..)| most) {
                        let ours = (&line.inst, &own.get_or_insert_with(|| code.touches(first))[..]);
                        let theirs = (
                            &code.lines[second].inst,
                            &touches.get_or_insert_with(|| code.touches(second))[..],
                        );
                        worst =
                            rule.binds(ours, theirs).map(|halves| (lacking, rule, first, halves)).or(worst);
                    }
                }
                let given = [wait_states(&line.inst), (line.inst.opcode.op.unit == Unit::Vector).into()];
                between = [0, 1].map(|clock| reach[clock].min(between[clock] + given[clock]));
                if between == reach {
                    break;
                }
            }
            for &before in code.graph.blocks[block].predecessors.iter().filter(|_| between != reach) {
                if self.seen.insert((before, between)) {
                    self.pending.push((before, code.graph.blocks[before].insts.end, between));
                }
            }
        }
        let (lacking, rule, first, halves) = worst?;
        Some(Hazard {
            code: "missing-wait-states",
            rule: rule.name,
            register: halves.to_string(),
            first: code.place(first),
            second: code.place(second),
            overwrites: touches?
                .iter()
                .filter(|it| it.halves.shared_with(halves).is_some())
                .map(|it| it.role)
                .eq([Role::Write]),
            path: code.offsets(code.graph.shown_path(first, second, |block| {
                block == code.graph.block_of(second) || self.seen.iter().any(|it| it.0 == block)
            })),
            mend: if rule.counts_vector_only { "v_nop".to_owned() } else { nops(lacking) },
            doubt: None,
        })
    }
}
