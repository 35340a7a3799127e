//! Soft clauses. With XNACK, adjacent memory instructions of one kind are replayed together after a page fault, so none
//! may overwrite what one of them reads.

use gcn_tv_mir::{PhysReg, RegFile};

use super::nops;
use crate::Rule;
use crate::code::{At, Code, Join, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

/// Two words for each of VGPRs and AGPRs, and one for scalar registers.
type Registers = [u128; 5];

fn bits(reg: PhysReg) -> Registers {
    let mut set = [0, 0, 0, 0, super::until::scalar_bits(reg)];
    let base = if reg.file == RegFile::Agpr { 2 } else { 0 };
    for index in (reg.first / 2..(reg.first + reg.halves).div_ceil(2)).filter(|_| reg.is_vector()) {
        set[base + usize::from(index / 128 % 2)] |= 1 << (index % 128);
    }
    set
}

fn meet(a: &Registers, b: &Registers) -> bool {
    a.iter().zip(b).any(|(a, b)| a & b != 0)
}

pub(super) fn check(code: &Code, findings: &mut Findings) {
    if code.chip.may_replay() && !code.chip.is_gfx1250() {
        check_kind(code, findings, Kind::SMEM);
        if code.chip.is_gcn() {
            check_kind(code, findings, Kind::VMEM);
        }
    }
}

/// The state is what the clause so far reads, and what it writes.
fn check_kind(code: &Code, findings: &mut Findings, kind: Kind) {
    if !code.has(kind) {
        return;
    }
    let ends = |at: At| code[at].wait_states > 0 && !code[at].is(kind);
    // After an instruction that ends the clause, another has nothing to end.
    let ends_first = |at: At| ends(at) && (at == code.run_of(at).ops.start || !ends(at - 1));
    let step = |state: &mut [Registers; 2], at: At, is_last: bool| {
        let op = &code[at];
        if !op.is(kind) {
            if op.wait_states > 0 {
                *state = Default::default();
            }
            return;
        }
        let follows_result = state[1] != Registers::default();
        let before = state[0];
        for access in &op.accesses {
            state[usize::from(access.writes)].join(&bits(access.reg));
        }
        if !is_last {
            return;
        }
        if !follows_result {
            // A replay cannot find half of a single dword written, and an atomic is never replayed after it has returned.
            let is_wide = kind == Kind::SMEM && op.writes().any(|access| access.reg.halves > 2) && !op.is(Kind::ATOMIC);
            let overwrites = |op: &Op| op.writes().any(|access| meet(&bits(access.reg), &before));
            if is_wide && meet(&state[0], &state[1]) || overwrites(op) {
                findings.add(Rule::XnackSource, at, || Draft {
                    fix: "load into other registers".into(),
                    ..describe(code, at, &ends, state)
                });
            }
            return;
        }
        if meet(&state[0], &state[1]) {
            findings.add(Rule::XnackClause, at, || describe(code, at, &ends, state));
            *state = Default::default();
        } else if op.is(Kind::STORES) {
            findings.add(Rule::XnackStore, at, || Draft {
                producer: code.nearest_before(at, |it| code[it].is(kind) && code[it].writes().next().is_some(), ends),
                note: Some("the manuals do not list this rule; it matters only if the two may have the same address"),
                ..Draft::new("a store shares a clause with a load, which a replay would run after it", nops(1))
            });
            *state = Default::default();
        }
    };
    code.solve_over(|at| code[at].is(kind) || ends_first(at), [Registers::default(); 2], step);
}

fn describe(code: &Code, at: At, ends: &impl Fn(At) -> bool, [read, written]: &[Registers; 2]) -> Draft {
    let both: Registers = std::array::from_fn(|word| read[word] & written[word]);
    let touched = |at: At| code[at].accesses.iter().map(|access| access.reg).find(|&reg| meet(&bits(reg), &both));
    let producer = code.nearest_before(at, |it| !ends(it) && touched(it).is_some(), ends);
    let register = touched(at).or_else(|| touched(producer?));
    let name = register.map(register_name).unwrap_or_default();
    let message = format!("a clause both reads and writes {name}, so a replay after a page fault reads another value");
    Draft { register, producer, ..Draft::new(message, nops(1)) }
}
