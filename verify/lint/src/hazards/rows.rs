//! Holds code to the tables of wait states.
//!
//! From each producer every path is followed for as far as any of its rows reaches, so the shortest path decides, however
//! many instructions and blocks it has.

use gcn_tv_mir::{PhysReg, RegFile, Role};
use rustc_hash::FxHashMap;

use super::{Row, gcn, gfx1250, matrix, nops, rdna, written_value};
use crate::Rule;
use crate::code::{At, Code, Kind, Op, is_sgpr};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

/// Two instructions that are too close.
struct Breach {
    rule: Rule,
    row: &'static Row,
    from: At,
    at: At,
    distance: u8,
    needed: u8,
    register: Option<PhysReg>,
}

/// The rows that one class of instruction is the producer of.
struct Plan {
    rows: Vec<&'static Row>,
    reach: u8,
    /// The consumers of all rows, and of those that need no common vector register.
    consumers: [Kind; 2],
}

/// What the search asks of each instruction that it passes.
#[derive(Clone, Copy)]
struct Passed {
    /// The vector registers that it reads and writes. One bit stands for four neighbours.
    reads: u128,
    writes: u128,
    /// See [`matrix::occupies`].
    occupies: Option<u8>,
}

impl Plan {
    fn new(rows: &[&'static Row], kind: Kind) -> Self {
        let rows: Vec<_> = rows
            .iter()
            .copied()
            .filter(|row| kind.contains(row.producer.0) && kind.intersects(row.producer.1))
            .collect();
        let consumers = [true, false]
            .map(|meet| rows.iter().filter(|row| meet || !row.is_by_vector).map(|row| row.consumer).collect());
        Self { reach: rows.iter().map(|row| row.reach).max().unwrap_or(0), consumers, rows }
    }
}

impl Passed {
    fn of(code: &Code, op: &Op) -> Self {
        let mut passed = Self { reads: 0, writes: 0, occupies: matrix::occupies(&code.chip, op) };
        for access in op.accesses.iter().filter(|access| access.reg.is_vector()) {
            let PhysReg { file, first, halves } = access.reg;
            let (low, high) = (u32::from(first) / 8, u32::from(first + halves.max(1) - 1) / 8);
            let bits = (u128::MAX >> 127u32.saturating_sub(high - low))
                .rotate_left(low + 64 * u32::from(file == RegFile::Agpr));
            *if access.writes { &mut passed.writes } else { &mut passed.reads } |= bits;
        }
        passed
    }

    /// False only if neither writes a vector register that the other accesses.
    fn may_meet(&self, other: &Self) -> bool {
        self.writes & (other.reads | other.writes) | self.reads & other.writes != 0
    }
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    let rows = [gcn::ROWS, matrix::ROWS, rdna::ROWS, gfx1250::ROWS].into_iter().flatten();
    let rows: Vec<_> =
        rows.filter(|row| (row.on)(chip) && code.has(row.producer.1) && code.has(row.consumer)).collect();
    let passed: Vec<_> = code.ops.iter().map(|op| Passed::of(code, op)).collect();
    let (mut plans, mut breaches) = (FxHashMap::default(), Vec::new());
    for from in code.all(rows.iter().map(|row| row.producer.1).collect()) {
        let plan = plans.entry(code[from].kind.bits()).or_insert_with(|| Plan::new(&rows, code[from].kind));
        if plan.rows.is_empty() {
            continue;
        }
        let keeps_vskip = code[from].is(Kind::SETREG) && gcn::restores_mode(&code[from], written_value(code, from));
        if keeps_vskip && chip.is_gcn() && written_value(code, from).is_none() {
            findings.assume("a write of all of MODE from a register leaves VSKIP as it is");
        }
        follow(code, &passed, plan, from, |breach| {
            breaches.extend((!keeps_vskip || breach.row.rule != Rule::Vskip).then_some(breach));
        });
    }
    report(code, breaches, findings);
}

/// Finds the consumers that follow a producer too closely.
fn follow(code: &Code, passed: &[Passed], plan: &Plan, from: At, mut found: impl FnMut(Breach)) {
    let (chip, producer) = (&code.chip, &code[from]);
    let is_mfma = producer.is(Kind::MFMA);
    let reach = if is_mfma { plan.reach.min(matrix::reach(chip, producer)) } else { plan.reach };
    // A later instruction may take over the producer's result by overwriting it. An MFMA cannot pass an earlier one, and
    // the scalar ALU cannot pass a vector instruction that writes the same SGPRs. From there on its own rows decide.
    let (result, successor) = match is_mfma {
        true => (producer.reg(Role::Dst), Kind::MFMA),
        false => (producer.writes().map(|access| access.reg).find(|&reg| is_sgpr(reg)), Kind::SALU),
    };
    let takes_over =
        |op: &Op| op.is(successor) && result.is_some_and(|old| op.reg(Role::Dst).is_some_and(|new| new.contains(old)));
    let start = Distance { busy: passed[from].occupies.unwrap_or(0), ..Distance::default() };
    code.explore(from, (start, false), |(before, is_taken_over): (Distance, bool), at| {
        let (consumer, distance, may_meet) = (&code[at], before.counted, passed[from].may_meet(&passed[at]));
        let rows = if consumer.is(plan.consumers[usize::from(!may_meet)]) { &plan.rows[..] } else { &[] };
        for &row in rows {
            let is_void = is_taken_over && matches!(row.rule, Rule::MfmaChain | Rule::MfmaResult | Rule::MfmaOverlap);
            let applies =
                distance < row.reach && consumer.is(row.consumer) && (may_meet || !row.is_by_vector) && !is_void;
            if applies
                && let Some((needed, register)) = (row.need)(chip, producer, consumer).filter(|need| distance < need.0)
            {
                let is_replaced = is_taken_over && register.is_some_and(is_sgpr);
                let rule = match row.rule {
                    Rule::ValuSgpr | Rule::VmemSgpr | Rule::LaneSelect if is_replaced => Rule::ReplacedSgpr,
                    _ if distance + before.stalled >= needed => Rule::MfmaPasses,
                    rule => rule,
                };
                found(Breach { rule, row, from, at, distance, needed, register });
            }
        }
        let next = before.after(consumer, passed[at].occupies.filter(|_| is_mfma));
        (next.counted < reach).then(|| (next, is_taken_over || takes_over(consumer)))
    });
}

fn report(code: &Code, mut breaches: Vec<Breach>, findings: &mut Findings) {
    // Of several faults of one consumer, the one that lacks most is told, so that its fix mends them all.
    breaches.sort_by_key(|breach| (breach.at, std::cmp::Reverse(breach.needed - breach.distance)));
    for Breach { rule, row, from, at, distance, needed, register } in breaches {
        findings.add(rule, at, || {
            let what = row.what.replace("{}", &register.map(register_name).unwrap_or_default());
            let plural = if needed == 1 { "" } else { "s" };
            let message = format!("{what}: this needs {needed} wait state{plural}, and has {distance}");
            let near = |own: u8, at: At| Some(own + code[at].wait_states).filter(|&own| own <= distance);
            let (path, fix) = (code.path(from, at, 0, near), nops(needed - distance));
            let note = match rule {
                Rule::MfmaPasses => {
                    Some("the MFMAs between the two take long enough; LLVM counts each as one wait state")
                }
                Rule::ReplacedSgpr => Some("the scalar ALU has replaced the value since; LLVM still waits"),
                _ => row.note,
            };
            Draft { register, producer: Some(from), path, note, ..Draft::new(message, fix) }
        });
    }
}

/// The time between two instructions, in wait states.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Distance {
    /// One for each instruction, and those of `s_nop`.
    counted: u8,
    /// Those that MFMAs spent waiting for the matrix unit.
    stalled: u8,
    /// For how many more that unit is taken.
    busy: u8,
}

impl Distance {
    fn after(self, op: &Op, occupies: Option<u8>) -> Self {
        let counted = self.counted + op.wait_states;
        match occupies {
            Some(busy) => Self { counted, stalled: (self.stalled + self.busy).min(20), busy },
            None => Self { counted, busy: self.busy.saturating_sub(op.wait_states), ..self },
        }
    }
}
