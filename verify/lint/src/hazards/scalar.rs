//! Writes of scalar registers that the vector ALU has read, on gfx11 and gfx12.
//!
//! Both hazards take three instructions: the vector ALU reads a register, something writes it, and something reads it
//! again before `s_wait_alu` has let the write settle. The state is the registers that are *exposed* by the first, and
//! those that are *unsettled* by a write of the scalar ALU or of the vector ALU.

use gcn_tv_mir::{PhysReg, Role};

use super::until::{VCC_BIT, scalar_bits, scalars};
use crate::Rule;
use crate::code::{At, Code, Depctr, Kind, Op, is_sgpr};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

const VCC: u128 = 3 << VCC_BIT;
/// The low register of each pair.
const EVEN: u128 = u128::MAX / 3;

fn sgprs(op: &Op, written: bool) -> u128 {
    scalars(op.accesses.iter().filter(|access| access.writes == written && is_sgpr(access.reg)))
}

fn settle(op: &Op, by_salu: &mut u128, by_valu: &mut u128) {
    let clear = |bits: &mut u128, field, which: u128| *bits &= if op.drains(field) { !which } else { u128::MAX };
    clear(by_salu, Depctr::SaSdst, u128::MAX);
    clear(by_valu, Depctr::VaVcc, VCC);
    clear(by_valu, Depctr::VaSdst, !VCC);
}

/// Reports the unsettled registers among `read`, and goes on as if the waits were there.
fn report(
    code: &Code,
    findings: &mut Findings,
    rule: Rule,
    at: At,
    read: u128,
    by_salu: &mut u128,
    by_valu: &mut u128,
) {
    let waits = [(*by_salu, Depctr::SaSdst), (*by_valu & VCC, Depctr::VaVcc), (*by_valu & !VCC, Depctr::VaSdst)];
    let Some(&(unsettled, field)) = waits.iter().find(|(bits, _)| bits & read != 0) else { return };
    findings.add(rule, at, || {
        let unit = if field == Depctr::SaSdst { Kind::SALU } else { Kind::VALU };
        let wrote = |it: At| code[it].is(unit) && sgprs(&code[it], true) & unsettled & read != 0;
        let producer = code.nearest_before(at, wrote, |it| code[it].drains(field));
        let mut written = producer.iter().flat_map(|&it| code[it].writes()).map(|access| access.reg);
        let register = written.find(|&reg| scalar_bits(reg) & unsettled & read != 0);
        let name = register.map(register_name).unwrap_or_default();
        let message = match rule {
            Rule::MaskWrite => format!("{name} is read too soon after a write that followed its use as a lane mask"),
            _ if code[at].is(Kind::CALL | Kind::RETURN) => {
                format!("control leaves while a write of {name} is unsettled")
            }
            _ => format!("{name} is read too soon after a write that followed a read of its pair by the vector ALU"),
        };
        let fields = waits.iter().filter(|(bits, _)| bits & read != 0).map(|&(_, field)| field);
        Draft { register, producer, ..Draft::new(message, Depctr::fix_all(fields, &code.chip)) }
    });
    (*by_salu, *by_valu) = (0, 0);
}

/// gfx11 in wave64: only a read as a lane mask exposes a register, and only to its next write.
pub(super) fn check_mask_writes(code: &Code, findings: &mut Findings) {
    if !code.chip.is_gfx11() || !code.chip.is_wave64() {
        return;
    }
    code.solve([0u128; 3], |[exposed, by_salu, by_valu], at, is_last| {
        let op = &code[at];
        settle(op, by_salu, by_valu);
        if is_last && op.is(Kind::SALU | Kind::VALU) {
            report(code, findings, Rule::MaskWrite, at, sgprs(op, false), by_salu, by_valu);
        }
        let written = sgprs(op, true);
        *by_salu |= if op.is(Kind::SALU) { written & *exposed } else { 0 };
        *by_valu |= if op.is(Kind::VALU) { written & *exposed } else { 0 };
        *exposed &= !written;
        if op.is(Kind::READS_MASK) {
            let is_mask = |role, reg| {
                if op.is(Kind::DIV_FMAS) {
                    role == Role::Other
                } else {
                    role == Role::Src2 || role == Role::Other && reg == PhysReg::VCC
                }
            };
            *exposed |= scalars(op.reads().filter(|it| is_sgpr(it.reg) && is_mask(it.role, it.reg)));
        }
    });
}

/// gfx12: any read by the vector ALU exposes a pair of registers for good.
pub(crate) fn check_sgpr_writes(code: &Code, findings: &mut Findings) {
    if !code.chip.is_gfx12() || code.function.attribute("amdgpu-sgpr-hazard-wait") == Some("0") {
        return;
    }
    let culls = code.function.attribute("amdgpu-sgpr-hazard-boundary-cull").is_some();
    let by_others = if culls { 0 } else { u128::MAX };
    let nops_that_cull = code.chip.target.wave_size() as usize / 8;
    let entry = [if code.function.abi.is_entry { 0 } else { by_others }, 0, 0];
    code.solve(entry, |[exposed, by_salu, by_valu], at, is_last| {
        let op = &code[at];
        settle(op, by_salu, by_valu);
        if op.is(Kind::SMEM | Kind::BUFFER | Kind::IMAGE) {
            (*by_salu, *by_valu) = (0, 0);
        } else if op.is(Kind::DS) {
            let last = code.ops[code.run_of(at).ops.start..=at].iter().rev().take(nops_that_cull);
            *exposed &= if last.filter(|op| op.row.name == "DS_NOP").count() == nops_that_cull { 0 } else { u128::MAX };
        }
        if !op.is(Kind::SALU | Kind::VALU) {
            return;
        }
        // The code at the other end of a call cannot see what is unsettled.
        let leaves = op.is(Kind::CALL) || op.is(Kind::RETURN) && !code.function.abi.is_entry;
        let read = if leaves { u128::MAX } else { sgprs(op, false) };
        if op.is(Kind::SALU) && !leaves {
            // The scalar ALU waits for the vector ALU's writes by itself.
            *by_valu &= !(if read & *exposed & VCC != 0 { VCC } else { 0 }
                | if read & *exposed & !VCC != 0 { !VCC } else { 0 });
        }
        if is_last {
            report(code, findings, Rule::SgprWrite, at, read, by_salu, by_valu);
        }
        if op.is(Kind::VALU) {
            *exposed |= ((read | read >> 1) & EVEN) * 3;
        } else if op.is(Kind::CALL) {
            (*exposed, *by_salu, *by_valu) = (*exposed | by_others, 0, 0);
        }
        let written = sgprs(op, true) & *exposed;
        let (own, other) = if op.is(Kind::SALU) { (by_salu, by_valu) } else { (by_valu, by_salu) };
        *own |= written;
        // LLVM takes only the last write of VCC to count.
        *other &= if written & VCC != 0 { !VCC } else { u128::MAX };
    });
}
