//! Hazards: dependencies that the hardware does not check, and that no counter covers.
//!
//! Most are a [`Row`]: a producer, a consumer, and the wait states that must lie between them.
//! Others last [`Until`] some instruction ends them, and are a dataflow over sets of registers.

mod clause;
mod form;
mod gcn;
mod gfx1250;
mod matrix;
mod rdna;
mod rows;
mod scalar;
mod until;

use gcn_tv_mir::PhysReg;

pub(crate) use self::scalar::check_sgpr_writes;
pub(crate) use self::until::Until;
use crate::Rule;
use crate::chip::Chip;
use crate::code::{Access, At, Code, Kind, Op, whole};
use crate::findings::Findings;

/// The wait states that two instructions need between them, and the register that is the cause.
type Need = Option<(u8, Option<PhysReg>)>;

/// One line of a target's table of wait states.
struct Row {
    rule: Rule,
    on: fn(&Chip) -> bool,
    /// The earlier instruction is in all of the first classes, and in one of the second.
    producer: (Kind, Kind),
    /// The later one is in one of these.
    consumer: Kind,
    /// The most wait states that `need` asks for.
    reach: u8,
    /// Whether `need` asks for nothing unless one of the two writes a VGPR or an AGPR that the other accesses.
    is_by_vector: bool,
    need: fn(&Chip, &Op, &Op) -> Need,
    /// What the two do, with `{}` for the register.
    what: &'static str,
    note: Option<&'static str>,
}

/// The defaults of a row.
const ROW: Row = Row {
    rule: Rule::Setreg,
    on: Chip::is_gcn,
    producer: any(Kind::VALU),
    consumer: Kind::VALU,
    reach: 1,
    is_by_vector: false,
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
    rows::check(code, findings);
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

/// What `s_setreg` writes, if it is a constant.
pub(crate) fn written_value(code: &Code, at: At) -> Option<u32> {
    code.values().operand(at, 0)?.as_constant()
}

/// The advice to add wait states. One `s_nop` gives eight on every target.
fn nops(count: u8) -> String {
    let each = (0..count).step_by(8).map(|done| format!("`s_nop {}`", (count - done).min(8) - 1));
    format!("put {} before it", each.collect::<Vec<_>>().join(", "))
}
