//! Rules that no wait state can satisfy: forms that an instruction must not have, and what must or must not follow it.
//!
//! llc keeps these as it selects instructions and allocates registers, and no later pass mends a breach. So they are
//! asked only of disassembled code.

use gcn_tv_mir::{Encoding, Feature, PhysReg, Role};

use super::{Until, is_vector};
use crate::Rule;
use crate::chip::Chip;
use crate::code::{At, Code, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::register_name;
use crate::waits::{Counter, waits};

pub(super) fn check(code: &Code, findings: &mut Findings) {
    if code.listing.is_none() {
        return;
    }
    check_gws_waits(code, findings);
    check_overlaps(code, findings);
    if !code.function.abi.is_entry {
        RETURN_ADDRESS.check(code, findings);
    }
    if code.chip.is_gcn() {
        return;
    }
    check_dpp_sources(code, findings);
    for at in code.all(Kind::SALU).filter(|&at| code[at].row.name == "S_CLAUSE") {
        check_clause(code, at, findings);
    }
    check_freed_vgprs(code, findings);
    check_offsets(code, findings);
}

fn check_gws_waits(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    for at in code.all(Kind::GDS).filter(|&at| code[at].row.has_word("GWS")) {
        if code.ops.get(at + 1).is_none_or(|next| !waits(chip, next).contains(&(Counter::Ds, 0))) {
            let message = "a GWS instruction is not directly followed by a wait for it";
            findings.add(Rule::GwsWait, at, || Draft::new(message, "put `s_waitcnt 0` after it"));
        }
    }
}

fn check_dpp_sources(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    for at in
        code.all(Kind::DPP).filter(|&at| code[at].row.encoding == Encoding::E64Dpp && !chip.has(Feature::DppSrc1Sgpr))
    {
        if code[at].row.position(Role::Src1).is_some() && !code[at].reg(Role::Src1).is_some_and(PhysReg::is_vector) {
            let message = "the second source of a DPP instruction is no VGPR, which this processor cannot encode";
            findings.add(Rule::DppConstant, at, || Draft::new(message, "move it into a VGPR"));
        }
    }
}

fn check_freed_vgprs(code: &Code, findings: &mut Findings) {
    for from in code.all(Kind::DEALLOC) {
        code.explore(from, (), |(), at| {
            let Some(access) = code[at].accesses.iter().find(is_vector) else { return Some(()) };
            let message = format!("{} is used after the wave has freed its VGPRs", register_name(access.reg));
            let draft = Draft::new(message, "send `MSG_DEALLOC_VGPRS` just before `s_endpgm`");
            findings.add(Rule::DeallocUse, at, || Draft { producer: Some(from), register: Some(access.reg), ..draft });
            None
        });
    }
}

fn check_offsets(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    for at in code.all(Kind::FLAT | Kind::SCRATCH).filter(|_| chip.is_gfx10()) {
        let (op, offset) = (&code[at], code[at].imm(Role::Offset));
        let message = match () {
            _ if op.is(Kind::FLAT) && chip.is_gfx10_1() && offset != 0 => "a flat access to memory loses its offset",
            _ if op.is(Kind::SCRATCH) && op.reg(Role::VAddr).is_some() && offset < 0 && offset % 4 != 0 => {
                "a scratch access goes wrong if its offset is negative and no multiple of 4"
            }
            _ => continue,
        };
        findings.add(Rule::OffsetBug, at, || Draft::new(message, "add the offset to the address"));
    }
    for at in code.all(Kind::BRANCH).filter(|&at| chip.is_gfx10_1() && code[at].row.position(Role::Target).is_some()) {
        let address = |at: At| code.listing?.address(code[at].ordinal as usize);
        let target = code.run_of(at).successors.last().map(|&run| &code.runs[run].ops).filter(|ops| !ops.is_empty());
        if target.and_then(|ops| address(ops.start)?.checked_sub(address(at)?)) == Some(4 + 4 * 0x3f) {
            findings
                .add(Rule::OffsetBug, at, || Draft::new("a branch by 0x3f words goes wrong", "put `s_nop 0` after it"));
        }
    }
}

/// A function saves its return address by a copy, in a lane or in memory, and no arithmetic brings it back.
const RETURN_ADDRESS: Until = Until {
    rule: Rule::ReturnAddress,
    message: "the function returns through s[30:31], which no longer holds its return address",
    fix: |_| "save the pair before it is overwritten, and restore it".into(),
    producer: Kind::WRITES_SCALAR,
    opens: |op| (op.writes_reg(PhysReg::RETURN_ADDRESS) && !may_restore(op)).into(),
    closes: |_, op| op.writes_reg(PhysReg::RETURN_ADDRESS) && may_restore(op),
    consumer: Kind::RETURN,
    trips: |op| (!op.is(Kind::CALL)).into(),
};

fn may_restore(op: &Op) -> bool {
    op.is(Kind::READ_LANE | Kind::SMEM) || matches!(op.row.facts.stem, "MOV" | "CSELECT") && op.is(Kind::READS_SCALAR)
}

/// Results that overlap their sources. Compiled code is left out, since there such a source may be undefined.
fn check_overlaps(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    let kind = if chip.is_gfx11_0() || chip.is_gfx1250() { Kind::VALU | Kind::VMEM } else { Kind::WMMA | Kind::MFMA };
    for at in code.all(kind).filter(|_| code.is_handwritten()) {
        let op = &code[at];
        let sources: &[_] = match op.row.operation {
            _ if op.is(Kind::WMMA) => &[Role::Src0, Role::Src1],
            // A result of more than four registers is written in several passes.
            _ if op.is(Kind::MFMA) && op.reg(Role::Dst).is_some_and(|reg| reg.bits() > 128) => {
                &[Role::Src0, Role::Src1, Role::Src2][..2 + usize::from(op.reg(Role::Src2) != op.reg(Role::Dst))]
            }
            "V_MAD_U64_U32" | "V_MAD_I64_I32" if chip.is_gfx11_0() => &[Role::Src0, Role::Src1, Role::Src2],
            name if name.starts_with("V_CVT_SCALE_") => &[Role::Src0, Role::Src1],
            // It has no row, so its operands have no roles.
            _ if op.row.name.contains("_LOAD_BLOCK") => &[],
            _ => continue,
        };
        let read = op.reads().filter(|it| sources.is_empty() || sources.contains(&it.role));
        if let Some(reg) = read.map(|it| it.reg).find(|&it| it.is_vector() && op.writes_reg(it)) {
            let message = format!("the result may be written before the source {} is read", register_name(reg));
            let draft = Draft::new(message, "give the result other registers");
            findings.add(Rule::ResultOverlap, at, || Draft { register: Some(reg), ..draft });
        }
    }
}

/// What the instructions of one clause must share. Those that can be in none have nothing.
fn clause_type(chip: &Chip, op: &Op) -> Option<(Kind, Kind)> {
    let units = [Kind::VALU, Kind::SMEM, Kind::DS, Kind::FLAT, Kind::VMEM];
    let unit = units.into_iter().find(|&unit| op.is(unit) && !op.is(Kind::GDS))?;
    let is_directed = op.is(Kind::VMEM) && chip.since_gfx11() && !chip.is_gfx1250();
    Some((unit, if is_directed { op.kind & (Kind::LOADS | Kind::STORES) } else { Kind::empty() }))
}

fn check_clause(code: &Code, from: At, findings: &mut Findings) {
    let length = (code[from].imm(Role::Imm) & 63) as usize + 1;
    let own = code.ops.get(from + 1).and_then(|first| clause_type(&code.chip, first));
    let is_foreign = |&at: &At| {
        let op = &code[at];
        let is_internal = op.is(Kind::WAIT | Kind::DEPCTR)
            || matches!(op.row.name, "S_NOP" | "S_SLEEP" | "S_DELAY_ALU" | "S_SET_VGPR_MSB");
        !op.is(Kind::UNKNOWN) && (own.is_none() || !is_internal && clause_type(&code.chip, op) != own)
    };
    let mut members = (from + 1..code.ops.len()).take(length).take_while(|&at| code[at].row.name != "S_TRAP");
    if let Some(at) = members.find(is_foreign) {
        let message = format!("a clause of {length} instructions holds one that is not of its type");
        let draft = Draft::new(message, "shorten the clause; its operand is one less than its length");
        findings.add(Rule::HardClause, at, || Draft { producer: Some(from), ..draft });
    }
}
