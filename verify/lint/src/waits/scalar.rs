//! What the scalar unit of older processors leaves behind: a stale VCCZ, and stores that lie in its cache.

use gcn_tv_mir::{Generation, PhysReg, Role};

use super::{Counter, waits};
use crate::Rule;
use crate::code::{Code, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::hazards::Until;

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    if chip.is_gcn() {
        STALE_VCCZ.check(code, findings);
    }
    if chip.generation < Generation::Gfx8 {
        check_corrupt_vccz(code, findings);
    }
    if code.all(Kind::SMEM).any(|at| is_scalar_store(&code[at])) {
        SCALAR_STORE.check(code, findings);
    }
}

/// Before gfx8, a scalar load that returns may corrupt VCCZ. Only a later write of VCC mends it.
fn check_corrupt_vccz(code: &Code, findings: &mut Findings) {
    code.solve([false; 2], |[is_loading, is_corrupt], at, is_last| {
        let op = &code[at];
        if is_last && *is_corrupt && op.is(STALE_VCCZ.consumer) && (STALE_VCCZ.trips)(op) != 0 {
            let fix = "put `s_waitcnt lgkmcnt(0)` and `s_mov_b64 vcc, vcc` before it";
            findings
                .add(Rule::StaleVccz, at, || Draft::new("VCCZ is read, which a scalar load may have corrupted", fix));
            *is_corrupt = false;
        }
        if op.is(Kind::SMEM) {
            (*is_loading, *is_corrupt) = (true, true);
        } else if op.is(Kind::CALL) || waits(&code.chip, op).contains(&(Counter::Ds, 0)) {
            *is_loading = false;
        } else if op.writes().any(|access| access.reg == PhysReg::VCC) {
            *is_corrupt = *is_loading;
        }
    });
}

fn is_scalar_store(op: &Op) -> bool {
    // With GLC it writes through the cache.
    op.is(Kind::SMEM) && op.is(Kind::STORES) && !op.is(Kind::ATOMIC) && op.imm(Role::CachePolicy) & 1 == 0
}

const STALE_VCCZ: Until = Until {
    rule: Rule::StaleVccz,
    message: "VCCZ is read, which a write of half of VCC does not update",
    fix: |_| "put `s_mov_b64 vcc, vcc` before it".into(),
    producer: Kind::WRITES_SCALAR,
    opens: |op| op.writes().any(|it| matches!(it.reg, PhysReg::VCC_LO | PhysReg::VCC_HI)).into(),
    closes: |_, op| op.is(Kind::WRITES_SCALAR) && op.writes().any(|access| access.reg == PhysReg::VCC),
    consumer: Kind::BRANCH.union(Kind::READS_ZERO_FLAG),
    trips: |op| match op.is(Kind::BRANCH) {
        true => (op.reads_reg(PhysReg::VCC) && !op.inst.regs().any(|operand| operand.is_undef())).into(),
        false => op.reads_reg(PhysReg::SRC_VCCZ).into(),
    },
};

const SCALAR_STORE: Until = Until {
    rule: Rule::ScalarStoreWriteBack,
    message: "the wave ends while a scalar store may still lie in the scalar cache",
    fix: |_| "put `s_dcache_wb` before it".into(),
    producer: Kind::SMEM,
    opens: |op| is_scalar_store(op).into(),
    closes: |_, op| op.is(Kind::SMEM) && op.is(Kind::WRITE_BACK) && !op.row.has_word("VOL"),
    consumer: Kind::END,
    trips: |_| 1,
};
