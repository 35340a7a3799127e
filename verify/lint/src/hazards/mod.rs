//! Hazards: dependencies that the hardware does not check, and that no counter covers.
//!
//! Most are a [`Row`]: a producer, a consumer, and the wait states that must lie between them. From each producer every
//! path is followed for as far as any of its rows reaches, so the shortest path decides, however many instructions and
//! blocks it has. Others last [`Until`] some instruction ends them, and are a dataflow over sets of registers.

mod clause;
mod form;
mod gcn;
mod gfx1250;
mod matrix;
mod rdna;
mod scalar;
mod until;

use gcn_tv_mir::{PhysReg, Role};
use smallvec::SmallVec;

pub(crate) use self::scalar::check_sgpr_writes;
pub(crate) use self::until::Until;
use crate::Rule;
use crate::chip::Chip;
use crate::code::{Access, At, Code, Kind, Op, is_sgpr, whole};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

/// The wait states that two instructions need between them, and the register that is the cause.
type Need = Option<(u8, Option<PhysReg>)>;

/// One line of a target's table of wait states.
struct Row {
    rule: Rule,
    on: fn(&Chip) -> bool,
    /// The producer is in all of `first.0`, and in one of `first.1`.
    first: (Kind, Kind),
    /// The consumer is in one of these.
    second: Kind,
    /// No pair needs more.
    reach: u8,
    need: fn(&Chip, &Op, &Op) -> Need,
    /// What the two do, with `{}` for the register.
    what: &'static str,
    note: Option<&'static str>,
}

/// The defaults of a row.
const ROW: Row = Row {
    rule: Rule::Setreg,
    on: Chip::is_gcn,
    first: any(Kind::VALU),
    second: Kind::VALU,
    reach: 1,
    need: |_, _, _| None,
    what: "",
    note: None,
};

const fn any(kind: Kind) -> (Kind, Kind) {
    (Kind::empty(), kind)
}

/// The first register that both lists touch.
fn shared<'a>(
    mut first: impl Iterator<Item = &'a Access>,
    second: impl Iterator<Item = &'a Access> + Clone,
) -> Option<PhysReg> {
    first.find_map(|a| {
        let b = second.clone().find(|b| whole(a.reg).overlaps(b.reg))?;
        Some(if a.reg.halves < b.reg.halves { a.reg } else { b.reg })
    })
}

/// `count` wait states, if there is a register to cause them.
fn on(reg: Option<PhysReg>, count: u8) -> Need {
    reg.map(|reg| (count, Some(reg)))
}

/// `count` wait states, if the condition holds.
fn when(holds: bool, count: u8) -> Need {
    holds.then_some((count, None))
}

fn is_vector(access: &&Access) -> bool {
    access.reg.is_vector()
}

pub(crate) fn check(code: &Code, findings: &mut Findings) {
    check_rows(code, findings);
    clause::check(code, findings);
    form::check(code, findings);
    matrix::check(code, findings);
    rdna::check(code, findings);
    gfx1250::check(code, findings);
    scalar::check_mask_writes(code, findings);
    if code.has(Kind::CALL) || code.has(Kind::RETURN) && code.is_handwritten() {
        findings.assume("no hazard reaches across a call or a return");
    }
}

fn check_rows(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    let rows = [gcn::ROWS, matrix::ROWS, rdna::ROWS, gfx1250::ROWS].into_iter().flatten();
    let rows: Vec<_> = rows.filter(|row| (row.on)(chip) && code.has(row.first.1) && code.has(row.second)).collect();
    let mut found = Vec::new();
    for from in code.all(rows.iter().map(|row| row.first.1).collect()) {
        let producer = &code[from];
        let fits = |row: &&&Row| producer.kind.contains(row.first.0) && producer.is(row.first.1);
        let mut own: SmallVec<[&Row; 16]> = rows.iter().filter(fits).copied().collect();
        let Some(reach) = own.iter().map(|row| row.reach).max() else { continue };
        let reach = if producer.is(Kind::MFMA) { reach.min(matrix::reach(chip, producer)) } else { reach };
        // An MFMA cannot pass an earlier one, nor the scalar ALU a vector instruction that writes the same SGPRs. Once
        // it has taken over the result, its own rows decide.
        let (result, successor) = match producer.is(Kind::MFMA) {
            true => (producer.reg(Role::Dst), Kind::MFMA),
            false => (producer.writes().map(|access| access.reg).find(|&reg| is_sgpr(reg)), Kind::SALU),
        };
        let takes_over =
            |op: &Op| op.is(successor) && result.zip(op.reg(Role::Dst)).is_some_and(|(old, new)| new.contains(old));
        if producer.is(Kind::SETREG) && gcn::restores_mode(producer, written_value(code, from)) {
            own.retain(|row| row.rule != Rule::Vskip);
            if chip.is_gcn() && written_value(code, from).is_none() {
                findings.assume("a write of all of MODE from a register leaves VSKIP as it is");
            }
        }
        let start = Distance { busy: matrix::occupies(chip, producer).unwrap_or(0), ..Distance::default() };
        code.explore(from, (start, false), |(before, is_taken_over): (Distance, bool), at| {
            let (consumer, distance) = (&code[at], before.counted);
            let applies = |row: &&&Row| {
                !is_taken_over || !matches!(row.rule, Rule::MfmaChain | Rule::MfmaResult | Rule::MfmaOverlap)
            };
            for &row in own.iter().filter(|row| distance < row.reach && consumer.is(row.second)).filter(applies) {
                if let Some((needed, reg)) = (row.need)(chip, producer, consumer).filter(|need| distance < need.0) {
                    let is_replaced = is_taken_over && reg.is_some_and(is_sgpr);
                    let rule = match row.rule {
                        Rule::ValuSgpr | Rule::VmemSgpr | Rule::LaneSelect if is_replaced => Rule::ReplacedSgpr,
                        _ if distance + before.stalled >= needed => Rule::MfmaPasses,
                        rule => rule,
                    };
                    found.push((rule, row, from, at, distance, needed, reg));
                }
            }
            let next =
                before.after(consumer, producer.is(Kind::MFMA).then(|| matrix::occupies(chip, consumer)).flatten());
            Some((next, is_taken_over || takes_over(consumer))).filter(|_| next.counted < reach)
        });
    }
    // Of several faults of one consumer, the one that lacks most is told, so that its fix mends them all.
    found.sort_by_key(|&(_, _, _, at, distance, needed, _)| (at, std::cmp::Reverse(needed - distance)));
    for (rule, row, from, at, distance, needed, register) in found {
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

/// What `s_setreg` writes, if it is a constant.
pub(crate) fn written_value(code: &Code, at: At) -> Option<u32> {
    code.values().operand(at, 0)?.as_constant()
}

/// The advice to add wait states. One `s_nop` gives eight on every target.
fn nops(count: u8) -> String {
    let each = (0..count).step_by(8).map(|done| format!("`s_nop {}`", (count - done).min(8) - 1));
    format!("put {} before it", each.collect::<Vec<_>>().join(", "))
}
