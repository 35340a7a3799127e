//! Holds code to the fences and the waits of an earlier version of its function.
//!
//! Fences stand only before `si-memory-legalizer`, and a later pass must not lose a wait. Each is placed in the new code by
//! counting the accesses before it in its block.

use std::ops::Range;

use gcn_tv_mir::Role;
use rustc_hash::FxHashMap;

use super::order::{Order, Scopes};
use super::{Model, is_anchor, is_cache_control, is_exit, of_sorts};
use crate::Rule;
use crate::code::{At, Code, Kind, Op};
use crate::findings::Draft;
use crate::waits::{self, Counter, Debt, Entry, Queue, Sort};

impl Model<'_, '_> {
    pub(super) fn check_against(&mut self, earlier: &Code) {
        let (code, scopes) = (self.code, std::cell::LazyCell::new(|| Scopes::new(earlier.function)));
        let is_lowered = code.ops.iter().all(|op| op.row.name != "ATOMIC_FENCE");
        let is_fence = |op: &Op| is_lowered && op.row.name == "ATOMIC_FENCE";
        let anchors = |code: &Code, ops: &Range<At>| ops.clone().filter(|&at| is_anchor(&code[at])).collect::<Vec<_>>();
        let is_owed = |op: &Op| is_fence(op) || op.is(Kind::WAIT) || is_cache_control(op);
        let blocks = |code: &Code| -> Vec<_> {
            let ranges = code.function.layout.iter().map(|block| code.blocks[block.index()].clone());
            ranges.map(|ops| (anchors(code, &ops), ops)).collect()
        };
        let (old_blocks, new_blocks) = (blocks(earlier), blocks(code));
        if !old_blocks.iter().map(|it| it.0.len()).eq(new_blocks.iter().map(|it| it.0.len())) {
            // Nothing can be placed. It is enough that all is still there, if the earlier version needed no more.
            let owed = |code: &Code| {
                let mut counts = FxHashMap::<_, usize>::default();
                code.ops
                    .iter()
                    .filter(|op| is_owed(op))
                    .for_each(|op| *counts.entry((op.row, op.inst.operands.clone())).or_default() += 1);
                counts
            };
            let kept = owed(code);
            if owed(earlier).iter().any(|(inst, count)| kept.get(inst) < Some(count)) {
                self.findings.unsupported(None, "the pass changed both the blocks and the fences or waits in them");
            }
            return;
        }
        for ((before, old), (after, new)) in old_blocks.into_iter().zip(new_blocks) {
            for at in old.filter(|&at| is_owed(&earlier[at]) && earlier.run_of(at).is_reachable) {
                let passed = before.partition_point(|&anchor| anchor < at);
                let gap = self.gap_from(passed.checked_sub(1).map_or(new.start, |last| after[last] + 1));
                if is_cache_control(&earlier[at]) {
                    self.keep_control(earlier, at, gap);
                } else if !is_fence(&earlier[at]) {
                    self.keep_wait(earlier, at, gap);
                } else if let Some(order) = Order::of_fence(earlier.function, &scopes, earlier[at].inst) {
                    self.check_fence(gap, order.on(&code.chip));
                } else {
                    self.findings.unsupported(Some(gap.end), "the scope of the fence before this is not known");
                }
            }
        }
    }

    fn check_fence(&mut self, gap: Range<At>, order: Order) {
        if order.releases {
            self.release(gap.clone(), order, true);
        }
        if order.acquires {
            for at in self.invalidate(gap, order, None) {
                let sorts = of_sorts(self.ordered_sorts(order, false));
                self.demand(Rule::Acquire, at, "an access before the acquiring fence", sorts);
            }
        }
    }

    fn keep_control(&mut self, earlier: &Code, control: At, gap: Range<At>) {
        let describe = |op: &Op| (op.row.name, op.imm(Role::CachePolicy));
        if !gap.clone().any(|it| describe(&self.code[it]) == describe(&earlier[control])) {
            let fix = format!("put `{}` back before this", earlier.site(control).text);
            self.findings
                .add(Rule::DroppedWait, gap.end, || Draft::new("a cache instruction of the pass's input is gone", fix));
        }
    }

    /// A wait may be dropped only where nothing that it waits for is in flight.
    fn keep_wait(&mut self, earlier: &Code, wait: At, gap: Range<At>) {
        let (code, chip) = (self.code, self.code.chip);
        // It keeps its place among the cache instructions of the gap.
        let behind = earlier.ops[wait..]
            .iter()
            .take_while(|op| !is_anchor(op) && !is_exit(op))
            .filter(|op| is_cache_control(op))
            .count();
        let controls = gap.clone().rev().filter(|&it| is_cache_control(&code[it]));
        let end = controls.take(behind).last().unwrap_or(gap.end);
        for (counter, count) in waits::waits(&chip, &earlier[wait]) {
            let is_enough =
                |it: At| waits::waits(&chip, &code[it]).iter().any(|&(own, most)| own == counter && most <= count);
            if count == 0
                || !(gap.start..end).any(is_enough)
                    && !earlier[wait].row.has_word("soft")
                    && self.is_beyond(gap.start, counter, count)
            {
                // Scalar loads and exports may have been issued since, and order nothing.
                let covers = move |entry: &Entry| {
                    matches!(entry.debt, Debt::Access(sort) if !matches!(sort, Sort::Scalar | Sort::Export))
                        && entry.queue.counter(&chip) == counter
                };
                self.demand(Rule::DroppedWait, end, "an access that the pass's input waited for", Box::new(covers));
            }
        }
        if earlier[wait].row.name == "S_WAITCNT_lds_direct" {
            self.demand(
                Rule::DroppedWait,
                end,
                "a direct load that the pass's input waited for",
                of_sorts(vec![Sort::LdsDma]),
            );
        }
    }

    /// Whether more than `count` operations on the counter stand before `at`, so that a wait for that count may matter.
    fn is_beyond(&self, at: At, counter: Counter, count: u8) -> bool {
        let chip = &self.code.chip;
        let counts = |op: &&Op| waits::queues(chip, op).iter().any(|queue: &Queue| queue.counter(chip) == counter);
        self.code.ops[..at].iter().rev().filter(counts).nth(count.into()).is_some()
    }
}
