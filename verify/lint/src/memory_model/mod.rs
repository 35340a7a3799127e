//! The memory model: each atomic, fence and volatile access has the code sequence that `AMDGPUUsage` gives it.
//!
//! llc drops a wait for a counter on which nothing is pending, so a sequence cannot be matched word for word. Instead
//! the dataflow of [`crate::waits`] tells which sorts of access may be in flight before each instruction, and a sequence
//! is right if none that it orders is. Write-backs and invalidations must stand in the *gap* next to the access: the
//! instructions up to the nearest other access, barrier, call or message.
//!
//! Orderings and scopes stand only in MIR, and fences only in an [`earlier`] version of the function.
//! Of assembly and objects only the cache instructions can be checked.

mod earlier;
mod order;
mod sequence;

use std::ops::Range;

use gcn_tv_mir::{CallingConvention, MemFlags, Role};

use self::order::{Order, Scope, Spaces, spaces};
use crate::Rule;
use crate::code::{At, Code, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::hazards::Until;
use crate::waits::{self, Debt, Entry, Sort};

/// What is assumed of MIR whose fences are gone, until they are checked against an earlier version.
pub const FENCES_ASSUMED: &str = "fences have their sequences, which finished MIR no longer shows";

const MEMORY: [Sort; 5] = [Sort::Load, Sort::Texture, Sort::Store, Sort::ScratchStore, Sort::LdsDma];

/// Accesses that must have completed before an instruction.
struct Demand {
    rule: Rule,
    at: At,
    what: &'static str,
    covers: Box<dyn Fn(&Entry) -> bool>,
}

struct Model<'c, 'f> {
    code: &'c Code<'c>,
    findings: &'f mut Findings<'c>,
    demands: Vec<Demand>,
}

/// Whether it ends a gap.
fn is_anchor(op: &Op) -> bool {
    op.is(Kind::LOADS | Kind::STORES) && !op.is(Kind::SMEM)
        || op.is(Kind::BARRIER | Kind::CALL | Kind::MESSAGE) && !op.is(Kind::DEALLOC)
}

/// Whether control may leave the block at it.
fn is_exit(op: &Op) -> bool {
    op.is(Kind::BRANCH | Kind::RETURN | Kind::END | Kind::BLOCK_END | Kind::UNKNOWN)
}

fn is_cache_control(op: &Op) -> bool {
    op.is(Kind::INVALIDATE | Kind::WRITE_BACK)
}

fn of_sorts(sorts: Vec<Sort>) -> Box<dyn Fn(&Entry) -> bool> {
    Box::new(move |entry| matches!(entry.debt, Debt::Access(sort) if sorts.contains(&sort)))
}

pub(crate) fn check<'c>(code: &'c Code<'c>, earlier: Option<&Code>, findings: &mut Findings<'c>) {
    let mut model = Model { code, findings, demands: Vec::new() };
    for at in code.all(Kind::LOADS | Kind::STORES).filter(|&at| !code[at].inst.memory.is_empty()) {
        model.check_access(at);
    }
    for at in code.reachable().filter(|&at| code[at].row.name == "ATOMIC_FENCE") {
        let fix = "run `si-memory-legalizer`";
        model.findings.add(Rule::Release, at, || Draft::new("the fence was not turned into instructions", fix));
    }
    earlier.inspect(|earlier| model.check_against(earlier));
    model.demand_write_backs();
    model.demand_flags();
    model.check_demands();
    INVALIDATE_ORDER.check(code, findings);
    if code.listing.is_some() {
        findings.assume("atomics and fences have their sequences, which only MIR can show");
    } else if earlier.is_none() && code.function.embedded_ir().is_some_and(|[_, own]| own.contains(" fence ")) {
        findings.assume(FENCES_ASSUMED);
    }
}

impl Model<'_, '_> {
    fn demand(&mut self, rule: Rule, at: At, what: &'static str, covers: Box<dyn Fn(&Entry) -> bool>) {
        self.demands.push(Demand { rule, at, what, covers });
    }

    /// The gap that ends at `at`.
    fn gap_before(&self, at: At) -> Range<At> {
        let start = self.code.run_of(at).ops.start;
        (start..at).rfind(|&it| is_anchor(&self.code[it])).map_or(start, |anchor| anchor + 1)..at
    }

    /// The gap that begins at `start`. Its end is the instruction that the sequence must precede.
    fn gap_from(&self, start: At) -> Range<At> {
        let ends = |it: &At| is_anchor(&self.code[*it]) || is_exit(&self.code[*it]);
        start..(start..self.code.ops.len()).find(ends).unwrap_or(self.code.ops.len() - 1)
    }

    fn check_access(&mut self, at: At) {
        let (code, op) = (self.code, &self.code[at]);
        let order = match Order::of_access(op.inst) {
            Ok(Some(order)) => order.on(&code.chip),
            Ok(None) => return self.check_volatile(at),
            Err(()) => return self.findings.unsupported(Some(at), "the scope of this atomic is not known"),
        };
        if op.is(Kind::VMEM) && spaces(op.inst).contains(Spaces::GLOBAL) {
            self.check_bits(Rule::CacheBits, at, order.scope);
        }
        if op.is(Kind::STORES) && order.releases {
            self.release(self.gap_before(at), order, true);
        } else if order.is_sequential {
            self.release(self.gap_before(at), order, false);
        }
        if op.is(Kind::LOADS) && order.acquires {
            let gap = self.gap_from(at + 1);
            let firsts = self.invalidate(gap, order, Some(at));
            // The access itself must be over before the caches are emptied, and before the next access begins.
            let waits_in_memory = sequence::may_pass(&code.chip, order.scope);
            let waits_in_lds = order.crosses && order.scope > Scope::Wave && code.chip.has_lds();
            let covers = move |entry: &Entry| {
                let is_shared = matches!(entry.debt, Debt::Access(Sort::Lds | Sort::Gds));
                let matters =
                    if is_shared { waits_in_lds } else { waits_in_memory && matches!(entry.debt, Debt::Access(_)) };
                entry.producer == Some(at) && matters
            };
            for first in firsts {
                self.demand(Rule::Acquire, first, "the acquiring access", Box::new(covers));
            }
        }
    }

    fn check_bits(&mut self, rule: Rule, at: At, scope: Scope) {
        if let Some(bits) = sequence::missing_bits(&self.code.chip, &self.code[at], scope, rule == Rule::Volatile) {
            let message = "the access may stop in a cache that others in its scope do not share";
            self.findings.add(rule, at, || Draft::new(message, format!("give it `{bits}`")));
        }
    }

    fn check_volatile(&mut self, at: At) {
        let op = &self.code[at];
        let is_volatile = op.inst.memory.iter().any(|it| it.flags.contains(MemFlags::VOLATILE));
        let is_in_memory = op.inst.memory.iter().any(|it| !matches!(it.address_space, 2 | 3));
        if !is_volatile || !is_in_memory || !op.is(Kind::VMEM) || op.is(Kind::ATOMIC | Kind::LDS_DMA | Kind::IMAGE) {
            return;
        }
        self.check_bits(Rule::Volatile, at, Scope::System);
        let is_own = move |entry: &Entry| {
            entry.producer == Some(at) && matches!(entry.debt, Debt::Access(sort) if MEMORY.contains(&sort))
        };
        if op.inst.memory.iter().any(|it| matches!(it.address_space, 0 | 1 | 5 | 7..=9)) {
            self.demand(Rule::Volatile, self.gap_from(at + 1).end, "the volatile access", Box::new(is_own));
        }
        if self.code.chip.is_gfx12() && !self.code.chip.is_gfx1250() && op.is(Kind::STORES) {
            let earlier = of_sorts([&MEMORY[..], &[Sort::Scalar]].concat());
            self.demand(Rule::Volatile, at, "an access before this store to the system's scope", earlier);
        }
    }

    /// The sorts of access that an ordering must wait for.
    fn ordered_sorts(&self, order: Order, releases: bool) -> Vec<Sort> {
        let chip = &self.code.chip;
        // From gfx10 on, two waves' accesses may pass each other even within one compute unit.
        let is_unordered = sequence::may_pass(chip, order.scope) || releases && !chip.is_gcn();
        let mut sorts = Vec::new();
        if order.scope > Scope::Wave {
            if order.orders.contains(Spaces::GLOBAL) && is_unordered {
                // An acquiring fence pairs with atomics, which no sampler does.
                sorts.extend(MEMORY.into_iter().filter(|&sort| releases || sort != Sort::Texture));
            }
            if order.orders.contains(Spaces::LDS) && chip.has_lds() {
                sorts.extend(order.crosses.then_some(Sort::Lds));
                sorts.extend(releases.then_some(Sort::LdsDma));
            }
            sorts.extend(
                (order.orders.contains(Spaces::GDS) && order.crosses && order.scope > Scope::Workgroup)
                    .then_some(Sort::Gds),
            );
        }
        sorts
    }

    /// Earlier accesses are complete, and written back, at the end of the gap.
    fn release(&mut self, gap: Range<At>, order: Order, writes_back: bool) {
        let (code, mut sorts) = (self.code, self.ordered_sorts(order, true));
        let needed = sequence::write_back(&code.chip, order.scope).filter(|_| writes_back);
        if let Some(control) = needed.filter(|_| order.orders.contains(Spaces::GLOBAL)) {
            sorts.push(Sort::WriteBack);
            if !gap.clone().any(|it| control.is(&code.chip, &code[it])) {
                let fix = format!("put `{}` and a wait for it before this", control.spelling(&code.chip));
                let message = "a release leaves earlier stores in a cache that others in its scope do not share";
                self.findings.add(Rule::Release, gap.end, || Draft::new(message, fix));
            }
        }
        self.demand(Rule::Release, gap.end, "an access before the release", of_sorts(sorts));
    }

    /// The gap has the invalidations of an acquire, in their order, or else each path from it has them before its next
    /// access. A loop may repeat the acquiring `access` first. Returns where they begin.
    fn invalidate(&mut self, gap: Range<At>, order: Order, access: Option<At>) -> Vec<At> {
        let (code, chip) = (self.code, &self.code.chip);
        let needed = sequence::invalidations(chip, order.scope);
        // The last of each counts, since an earlier one may belong to the access before a fence.
        let mut own = needed.iter().rev().filter(|_| order.orders.contains(Spaces::GLOBAL));
        if let Some(first) =
            own.try_fold(gap.end, |end, control| (gap.start..end).rfind(|&it| control.is(chip, &code[it])))
        {
            return vec![first];
        }
        let (mut firsts, mut is_missing) = (Vec::new(), !code[gap.end].is(Kind::BRANCH | Kind::BLOCK_END));
        code.explore(gap.end, 0, |passed: usize, at| {
            let op = Some(&code[at]).filter(|_| !is_missing && Some(at) != access)?;
            is_missing |= is_anchor(op) || op.is(Kind::RETURN | Kind::END | Kind::UNKNOWN);
            let is_next = needed[passed].is(chip, op);
            firsts.extend((is_next && passed == 0).then_some(at));
            Some(passed + usize::from(is_next)).filter(|&passed| passed < needed.len())
        });
        if !is_missing && !firsts.is_empty() {
            return firsts;
        }
        let all: Vec<_> = needed.iter().map(|control| format!("`{}`", control.spelling(chip))).collect();
        let message = "after an acquire, later loads may still find stale lines in a cache";
        let fix = format!("put {} before this", all.join(" and then "));
        self.findings.add(Rule::Acquire, gap.end, || Draft::new(message, fix));
        vec![gap.end]
    }

    /// Whatever asked for a write-back, a flag that follows it must not overtake it.
    fn demand_write_backs(&mut self) {
        let (code, chip) = (self.code, &self.code.chip);
        let is_flag = |op: &Op| match op.inst.memory.is_empty() {
            true => {
                op.is(Kind::ATOMIC)
                    || chip.is_gfx90a()
                    || op.imm(Role::CachePolicy) != 0 && sequence::scope_of(chip, op) > Scope::Workgroup
            }
            false => op.inst.memory.iter().any(|operand| operand.ordering.is_some()),
        };
        for at in code
            .all(Kind::STORES)
            .filter(|&at| code.has(Kind::WRITE_BACK) && code[at].is(Kind::VMEM | Kind::SMEM) && is_flag(&code[at]))
        {
            self.demand(Rule::WriteBackWait, at, "the write-back of the cache", of_sorts(vec![Sort::WriteBack]));
        }
    }

    /// Code that people wrote has no orderings. But an invalidation that directly follows a coherent load acquires it.
    fn demand_flags(&mut self) {
        let (code, chip) = (self.code, &self.code.chip);
        for at in code.all(Kind::INVALIDATE).filter(|&at| code.is_handwritten() && code[at].is(Kind::VMEM)) {
            let Some(load) = self.gap_before(at).start.checked_sub(1) else { continue };
            let op = &code[load];
            let is_coherent = op.is(Kind::ATOMIC) || sequence::missing_bits(chip, op, Scope::Agent, false).is_none();
            if op.is(Kind::VMEM) && op.is(Kind::LOADS) && is_coherent {
                let is_own = move |entry: &Entry| entry.producer == Some(load) && matches!(entry.debt, Debt::Write(..));
                self.demand(Rule::Acquire, at, "the load that this invalidation follows", Box::new(is_own));
            }
        }
    }

    fn check_demands(self) {
        let Self { code, findings, mut demands } = self;
        if demands.is_empty() {
            return;
        }
        demands.sort_by_key(|demand| (demand.at, demand.rule != Rule::WriteBackWait));
        // What a kernel leaves in flight completes before the dispatch does.
        let is_over = |op: &Op| op.is(Kind::END) && code.function.abi.convention != CallingConvention::Chain;
        waits::trace(code, |pending, at| {
            let own = demands[demands.partition_point(|demand| demand.at < at)..].iter().take_while(|it| it.at == at);
            for demand in own.filter(|_| !is_over(&code[at])) {
                let Some(&entry) = pending.entries.iter().find(|entry| (demand.covers)(entry)) else { continue };
                let rule = if entry.debt == Debt::Access(Sort::WriteBack) { Rule::WriteBackWait } else { demand.rule };
                let what = if rule == Rule::WriteBackWait { "the write-back of the cache" } else { demand.what };
                findings.add(rule, at, || {
                    waits::missing(code, pending, &entry, at, format!("{what} may still be in flight"))
                });
                pending.wait(&code.chip, entry.queue.counter(&code.chip), 0);
            }
        });
    }
}

const INVALIDATE_ORDER: Until = Until {
    rule: Rule::InvalidateOrder,
    message: "GL1 was emptied after GL0, so another wave may have refilled GL0 with a stale line",
    fix: |_| "put `buffer_gl0_inv` after `buffer_gl1_inv`".into(),
    producer: Kind::INVALIDATE,
    opens: |op| (op.row.name == "BUFFER_GL1_INV").into(),
    closes: |_, op| op.row.name == "BUFFER_GL0_INV",
    consumer: Kind::VMEM.union(Kind::RETURN),
    trips: |op| op.is(Kind::LOADS | Kind::RETURN).into(),
};
