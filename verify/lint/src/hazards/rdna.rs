//! The hazards of gfx10 to gfx12, other than those of scalar writes on gfx11 and gfx12.

use gcn_tv_mir::{CallingConvention, PhysReg, Role, ValueType};

use super::until::{Until, scalar_bits, scalars};
use super::{ROW, Row, any, is_vector, nops, shared, when};
use crate::Rule;
use crate::chip::Chip;
use crate::code::hardware_register::{STATE_PRIV, STATUS};
use crate::code::{Access, At, Code, Depctr, Kind, Op, whole};
use crate::findings::{Draft, Findings};
use crate::read::register_name;
use crate::waits::{Counter, waits};

pub(super) const ROWS: &[Row] = &[
    Row {
        rule: Rule::SetregPair,
        on: |chip| chip.is_gfx10() && chip.follows_manuals,
        producer: any(Kind::SETREG),
        consumer: Kind::SETREG,
        need: |_, a, b| when(a.hardware_register() == b.hardware_register(), 1),
        what: "a hardware register is written after `s_setreg` wrote it",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
    Row {
        rule: Rule::NsaVmem,
        on: Chip::is_gfx10_1,
        producer: any(Kind::IMAGE),
        consumer: Kind::BUFFER,
        // The sixth address register makes the encoding 16 bytes long.
        need: |_, a, b| {
            when(a.reads().filter(|it| it.role == Role::VAddr).count() > 5 && b.imm(Role::Offset) & 6 != 0, 1)
        },
        what: "a buffer access whose offset has bit 1 or 2 set follows a long image instruction",
        ..ROW
    },
    Row {
        rule: Rule::GetregState,
        on: Chip::is_gfx12,
        producer: any(Kind::SALU),
        consumer: Kind::GETREG,
        need: |_, a, b| match (a.row.name, b.hardware_register()) {
            ("S_SETHALT", STATUS | STATE_PRIV) | ("S_SETPRIO", STATE_PRIV) => when(true, 1),
            _ => None,
        },
        what: "the wave's state is read after an instruction changed it",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
];

pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    if chip.is_gfx10_1() {
        for rule in [VMEM_SCALAR_WRITE, VMEM_EXEC_WRITE, SMEM_VECTOR_WRITE, VCMPX_EXEC_READ] {
            rule.check(code, findings);
        }
        check_lds_branch_vmem(code, findings);
    }
    if chip.is_gfx10() {
        check_denorm_mode(code, findings);
    }
    // RDNA2's manual has the rule, which llc leaves out there. From RDNA3 on, the manuals let `v_nop` count.
    match code.is_handwritten() {
        true if chip.since_gfx11() => {
            Until { closes: |_, op| op.is(Kind::VALU), ..VCMPX_PERMLANE }.check(code, findings)
        }
        true if chip.is_gfx10() => VCMPX_PERMLANE.check(code, findings),
        _ if chip.is_gfx10_1() || chip.since_gfx11() => VCMPX_PERMLANE.check(code, findings),
        _ => {}
    }
    if chip.since_gfx11() {
        check_wmma(code, findings);
        check_lds_direct(code, findings);
    }
    if chip.is_gfx11_0() {
        check_trans_use(code, findings);
    }
    if chip.is_gfx11() && chip.is_wave64() {
        check_partial_forwarding(code, findings);
    }
    if chip.is_gfx11() && (!chip.is_gfx11_0() || chip.target.cpu() == "gfx11-generic") {
        check_export_priority(code, findings);
    }
}

fn waits_for_zero(chip: &Chip, op: &Op, counter: Counter) -> bool {
    op.is(Kind::WAIT) && waits(chip, op).contains(&(counter, 0))
}

/// Whether earlier vector memory instructions are known to have read their registers after it.
fn settles_memory_sources(op: &Op) -> bool {
    op.is(Kind::VALU) || op.drains(Depctr::VmVsrc) || op.row.operation == "S_WAITCNT" && op.imm(Role::Imm) == 0
}

/// Whether earlier instructions of the vector ALU are known to have written their results after it.
fn settles_valu(op: &Op) -> bool {
    op.is(Kind::VECTOR_MEMORY | Kind::EXPORT | Kind::CALL) || op.drains(Depctr::VaVdst)
}

/// Program control, which does not pass through the scalar ALU.
fn is_sopp(op: &Op) -> bool {
    let has_operands = op.accesses.iter().any(|access| !access.is_implicit) || op.row.position(Role::Src0).is_some();
    !has_operands && !op.is(Kind::GETREG) || op.is(Kind::WAIT | Kind::VSKIP)
}

const VMEM_SCALAR_WRITE: Until = Until {
    rule: Rule::VmemScalarWrite,
    message: "a scalar register is written while a vector memory instruction may not have read it",
    fix: |chip| Depctr::VmVsrc.fix(chip),
    producer: Kind::VECTOR_MEMORY,
    opens: |op| scalars(op.reads()),
    closes: |_, op| settles_memory_sources(op),
    consumer: Kind::SALU.union(Kind::SMEM),
    trips: |op| scalars(op.writes().filter(|access| !access.is_implicit)),
};

/// `s_and_saveexec` and its like write EXEC without naming it, which LLVM overlooks.
const VMEM_EXEC_WRITE: Until = Until {
    rule: Rule::VmemExecWrite,
    trips: |op| scalars(op.writes().filter(|access| access.is_implicit)),
    ..VMEM_SCALAR_WRITE
};

const SMEM_VECTOR_WRITE: Until = Until {
    rule: Rule::SmemVectorWrite,
    message: "the vector ALU writes a scalar register that a scalar load may not have read",
    fix: |_| "put `s_mov_b32 null, 0` before it".into(),
    producer: Kind::SMEM,
    opens: |op| scalars(op.reads()),
    closes: |chip, op| op.is(Kind::SALU) && !is_sopp(op) || waits_for_zero(chip, op, Counter::Ds),
    consumer: Kind::VALU,
    trips: |op| scalars(op.writes()),
};

const VCMPX_EXEC_READ: Until = Until {
    rule: Rule::VcmpxExecRead,
    message: "the vector ALU writes EXEC while an earlier instruction may not have read it",
    fix: |chip| Depctr::SaSdst.fix(chip),
    producer: Kind::SALU.union(Kind::VECTOR_MEMORY).union(Kind::EXPORT),
    opens: |op| scalars(op.reads()) & scalar_bits(PhysReg::EXEC),
    closes: |_, op| {
        let names_mask = || op.row.operands[..op.row.results].iter().any(|it| it.ty == ValueType::LaneMask);
        op.drains(Depctr::SaSdst)
            || op.is(Kind::VALU) && !op.is(Kind::READ_LANE) && (op.is(Kind::WRITES_SCALAR) || names_mask())
    },
    consumer: Kind::WRITES_EXEC,
    trips: |op| if op.is(Kind::VALU) { scalars(op.writes()) } else { 0 },
};

const VCMPX_PERMLANE: Until = Until {
    rule: Rule::Permlane,
    message: "`v_permlane` follows a compare that wrote EXEC, with no other vector instruction between them",
    fix: |_| "put a `v_mov_b32` of some register to itself before it".into(),
    producer: Kind::COMPARE,
    opens: |op| op.is(Kind::WRITES_EXEC).into(),
    closes: |_, op| op.is(Kind::VALU) && !op.row.name.starts_with("V_NOP"),
    consumer: Kind::PERMLANE,
    trips: |_| 1,
};

fn between(producer: At, register: Option<PhysReg>, message: impl Into<String>, fix: impl Into<String>) -> Draft {
    Draft { producer: Some(producer), register, ..Draft::new(message, fix) }
}

fn check_lds_branch_vmem(code: &Code, findings: &mut Findings) {
    let memory = Kind::VMEM.difference(Kind::FLAT);
    for (first, second) in [(Kind::DS, memory), (memory, Kind::DS)] {
        // LLVM counts a flat access from release 21 on, and no manual decides. So one ends the hazard, and starts none.
        let ends = |op: &Op| op.is(Kind::DS | Kind::VMEM) || waits_for_zero(&code.chip, op, Counter::Store);
        // Bit 0: the last access was of the first kind. Bit 1: and a branch has followed.
        code.solve(0u128, |state, at, is_last| {
            let op = &code[at];
            if is_last && *state & 2 != 0 && op.is(second) {
                let message = "LDS and memory are accessed on the two sides of a branch";
                findings.add(Rule::LdsBranchVmem, at, || Draft {
                    producer: code.nearest_before(at, |it| code[it].is(first), |it| ends(&code[it])),
                    ..Draft::new(message, "put `s_waitcnt_vscnt null, 0` before it")
                });
            }
            *state =
                if ends(op) { op.is(first).into() } else { *state | (*state & u128::from(op.is(Kind::BRANCH))) << 1 };
        });
    }
}

fn check_denorm_mode(code: &Code, findings: &mut Findings) {
    let is_float = |op: &Op| ["FMIN", "FMAX", "FCMPSWAP", "F32", "F64"].iter().any(|word| op.row.has_word(word));
    for from in code.all(Kind::ATOMIC).filter(|&at| code[at].is(Kind::VMEM) && is_float(&code[at])) {
        code.explore(from, 0, |distance: u8, at| {
            let op = &code[at];
            if op.row.name == "S_DENORM_MODE" {
                let message = format!(
                    "the denormal mode changes after a float atomic: this needs 3 wait states, and has {distance}"
                );
                findings.add(Rule::AtomicDenormMode, at, || between(from, None, message, nops(3 - distance)));
            }
            Some(distance + op.wait_states).filter(|&distance| distance < 3 && !op.is(Kind::VALU | Kind::WAIT))
        });
    }
}

fn check_wmma(code: &Code, findings: &mut Findings) {
    for from in code.all(Kind::WMMA) {
        code.explore(from, (), |(), at| {
            let op = &code[at];
            let factors = op.reads().filter(|access| matches!(access.role, Role::Src0 | Role::Src1 | Role::Src3));
            if let Some(reg) = shared(code[from].writes(), factors).filter(|_| op.is(Kind::WMMA)) {
                let message =
                    format!("a WMMA multiplies {}, the result of the WMMA just before it", register_name(reg));
                findings.add(Rule::Wmma, at, || between(from, Some(reg), message, "put `v_nop` before it"));
            }
            (!op.is(Kind::VALU)).then_some(())
        });
    }
}

/// A direct load from LDS overtakes the vector ALU and memory instructions, except as far as its own fields wait.
fn check_lds_direct(code: &Code, findings: &mut Findings) {
    const NO_WAIT: u8 = 15;
    if !code.has(Kind::LDS_DIRECT) {
        return;
    }
    let gfx12 = code.chip.is_gfx12();
    let valu_wait = |op: &Op| op.field_from_end(gfx12.into()).map_or(NO_WAIT, |count| count as u8);
    let waits_for_sources = |op: &Op| gfx12 && op.is(Kind::LDS_DIRECT) && op.field_from_end(0) == Some(0);
    let clash = |from: At, op: &Op| shared(op.writes().filter(|_| op.is(Kind::LDS_DIRECT)), code[from].accesses.iter());
    let mut report = |from, at, reg, fix: String| {
        let message =
            format!("a direct load writes {} while an earlier instruction may still use it", register_name(reg));
        findings.add(Rule::LdsDirect, at, || between(from, Some(reg), message, fix));
    };
    for from in code.all(Kind::VALU) {
        // Transcendental instructions complete out of order, so that only a count of 0 says anything.
        code.explore(from, (0, code[from].is(Kind::TRANS)), |(later, is_unordered): (u8, bool), at| {
            let (op, allowed) = (&code[at], if is_unordered { 0 } else { later });
            if op.is(Kind::LDS_DIRECT) && valu_wait(op) <= allowed {
                return None;
            }
            if let Some(reg) = clash(from, op) {
                report(from, at, reg, format!("set its `wait_va_vdst` or `wait_vdst` to {allowed}"));
            }
            let later = later + u8::from(op.is(Kind::VALU));
            (later < NO_WAIT && !settles_valu(op)).then_some((later, is_unordered || op.is(Kind::TRANS)))
        });
    }
    for from in code.all(Kind::VECTOR_MEMORY) {
        code.explore(from, (), |(), at| {
            let op = Some(&code[at]).filter(|op| !waits_for_sources(op))?;
            if let Some(reg) = clash(from, op) {
                report(from, at, reg, Depctr::VmVsrc.fix(&code.chip));
            }
            (!settles_memory_sources(op) && !op.is(Kind::EXPORT)).then_some(())
        });
    }
}

fn check_trans_use(code: &Code, findings: &mut Findings) {
    for from in code.all(Kind::TRANS) {
        code.explore(from, (0, 0), |(valus, trans): (u8, u8), at| {
            let op = &code[at];
            // No manual has this hazard, and LLVM keeps the two halves of a VGPR apart for it.
            let is_read = |result: &&Access| op.is(Kind::VALU) && op.reads().any(|it| it.reg.overlaps(result.reg));
            if let Some(reg) = shared(code[from].writes().filter(is_vector).filter(is_read), op.reads()) {
                let name = register_name(reg);
                let message =
                    format!("{name} is read within five vector instructions of the transcendental that wrote it");
                findings.add(Rule::TransUse, at, || between(from, Some(reg), message, Depctr::VaVdst.fix(&code.chip)));
                return None;
            }
            let next = (valus + u8::from(op.is(Kind::VALU)), trans + u8::from(op.is(Kind::TRANS)));
            (next.0 <= 5 && next.1 <= 1 && !settles_valu(op)).then_some(next)
        });
    }
}

/// How far a path has come in the pattern of partial forwarding, with the vector instructions since its last stage.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Forwarding {
    BeforeExec(u8),
    AfterExec(u8),
    AfterSecond(u8, PhysReg),
}

/// In wave64, an instruction reads one VGPR that was written just before a change of EXEC, and one just after.
fn check_partial_forwarding(code: &Code, findings: &mut Findings) {
    use Forwarding::{AfterExec, AfterSecond, BeforeExec};
    let writes = |from: At| code[from].writes().filter(is_vector).map(move |access| (from, access.reg));
    let overwrites = |op: &Op, reg| op.writes().any(|access| access.reg.overlaps(reg));
    // The second write is the one after `skip` other vector instructions.
    for ((from, first), skip) in code.all(Kind::VALU).flat_map(writes).flat_map(|it| [(it, 0), (it, 1), (it, 2)]) {
        code.explore(from, BeforeExec(0), |stage, at| {
            let op = Some(&code[at]).filter(|op| !settles_valu(op))?;
            let written = op.writes().find(is_vector).map(|access| access.reg);
            let next = match stage {
                BeforeExec(count) if op.kind.contains(Kind::SALU | Kind::WRITES_EXEC) => AfterExec(count),
                _ if !op.is(Kind::VALU) => stage,
                BeforeExec(count) => BeforeExec(Some(count + 1).filter(|&count| count <= skip)?),
                AfterExec(count) if count < skip => AfterExec(count + 1),
                AfterExec(_) => AfterSecond(0, written?),
                AfterSecond(_, second) if reads_apart(op, first, second) => {
                    let message = "two sources were written just before and just after a change of EXEC";
                    let fix = Depctr::VaVdst.fix(&code.chip);
                    findings.add(Rule::PartialForwarding, at, || between(from, Some(first), message, fix));
                    return None;
                }
                AfterSecond(count, second) => {
                    AfterSecond(Some(count + 1).filter(|&count| count <= 4 && !overwrites(op, second))?, second)
                }
            };
            (!op.is(Kind::VALU) || !overwrites(op, first)).then_some(next)
        });
    }
}

/// Whether one source lies in `first`, and another in `second`. The other half of what was written does not count.
fn reads_apart(op: &Op, first: PhysReg, second: PhysReg) -> bool {
    op.reads().any(|access| access.reg.overlaps(second))
        && op.reads().any(|access| access.reg.overlaps(first) && !access.reg.overlaps(whole(second)))
}

/// On gfx11.5 a wave must lower its priority after its exports, so that others can export too.
fn check_export_priority(code: &Code, findings: &mut Findings) {
    if code.function.abi.convention == CallingConvention::Kernel {
        return;
    }
    for at in code.all(Kind::EXPORT) {
        let next = code.ops[at + 1..].iter().find(|op| op.wait_states > 0);
        if !next.is_some_and(|op| op.is(Kind::EXPORT) || op.row.name == "S_SETPRIO" && op.imm(Role::Imm) == 0) {
            let fix = "put `s_setprio 0` and two `s_nop 0` after it";
            findings.add(Rule::ExportPriority, at, || Draft::new("the wave keeps its priority after an export", fix));
        }
    }
}
