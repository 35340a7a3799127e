//! The hazards of gfx1250. Its transcendental and matrix instructions run beside the vector instructions that follow
//! them, and only such instructions, not `s_nop`, count as a distance.

use gcn_tv_mir::{Function, PhysReg, RegFile, Role};

use super::{ROW, Row, any, is_vector, shared, when};
use crate::Rule;
use crate::chip::Chip;
use crate::code::hardware_register::{MODE, STATE_PRIV, STATUS};
use crate::code::{At, Code, Depctr, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

/// The last two hold the flags of exceptions.
const UNSETTLED_REGISTERS: [i64; 4] = [STATUS, STATE_PRIV, 17, 18];
/// XNACK_STATE_PRIV and XNACK_MASK.
const XNACK_REGISTERS: [i64; 2] = [33, 34];
const SCRATCH_BASE: [i64; 2] = [20, 21];
/// For so many writes of SGPRs, a write of s102 or s103 may be forwarded to a read of the scratch base.
const FORWARDED_WRITES: u8 = 10;
/// A wave gets its VGPRs in blocks of so many.
const VGPR_BLOCK: u32 = 16;

pub(super) const ROWS: &[Row] = &[Row {
    rule: Rule::SetregWindow,
    on: Chip::is_gfx1250,
    producer: any(Kind::SETREG),
    consumer: Kind::SALU,
    need: |_, a, b| when(a.hardware_register() == MODE && b.row.name == "S_SET_VGPR_MSB", 1),
    what: "`s_set_vgpr_msb` follows a write of MODE",
    note: Some("LLVM 22 does not keep this rule"),
    ..ROW
}];

pub(super) fn check(code: &Code, findings: &mut Findings) {
    if !code.chip.is_gfx1250() {
        return;
    }
    code.all(Kind::TRANS | Kind::WMMA).for_each(|from| check_coexecution(code, from, findings));
    check_neighbours(code, findings);
    check_scratch_base(code, findings);
    check_last_vgpr(code, findings);
    match code.listing {
        Some(_) => check_windows(code, findings),
        None if code.function.selects_windows() => {
            findings.assume("the VGPR windows select the registers that MIR names")
        }
        None => {}
    }
}

/// How many vector instructions may run beside this one.
fn slots(chip: &Chip, op: &Op) -> u8 {
    let has = |word| op.row.has_word(word);
    let is_slow = has("IU8") || has("F8F6F4") && has("f8");
    // gfx1251 takes twice the passes.
    let scale = u8::from(is_slow) + u8::from(chip.target.cpu() == "gfx1251" && chip.follows_manuals);
    match () {
        _ if op.is(Kind::TRANS) => 1,
        _ if op.row.operation.ends_with("X4_F32") || has("F64") => 0,
        _ if has("SWMMAC") => 2 << scale,
        _ => 4 << scale,
    }
}

fn check_coexecution(code: &Code, from: At, findings: &mut Findings) {
    let (producer, slots) = (&code[from], slots(&code.chip, &code[from]));
    let is_factor = |role| matches!(role, Role::Src0 | Role::Src1 | Role::Src3);
    let held = || {
        producer
            .accesses
            .iter()
            .filter(is_vector)
            .filter(|it| producer.is(Kind::TRANS) != it.writes || is_factor(it.role))
    };
    code.explore(from, 0, |passed: u8, at| {
        let op = Some(&code[at]).filter(|_| slots > 0)?;
        let results = producer.writes().filter(|it| it.role == Role::Dst);
        let (needed, register) = match () {
            _ if !op.is(Kind::VALU) => return Some(passed),
            _ if op.is(Kind::WMMA) && producer.is(Kind::WMMA) && self::slots(&code.chip, op) == 0 => (0, None),
            _ if op.is(Kind::WMMA) && producer.is(Kind::WMMA) => {
                (slots + 1, shared(results, op.reads().filter(|it| is_factor(it.role))))
            }
            _ if op.is(Kind::TRANS) && producer.is(Kind::TRANS) && !code.is_handwritten() => (0, None),
            _ => {
                // LLVM minds only the main result, which is scalar in a read of a lane.
                let minds_sgprs = producer.is(Kind::TRANS) && (op.is(Kind::READ_LANE) || code.is_handwritten());
                let sgprs = producer.reads().filter(|it| minds_sgprs && !it.is_implicit);
                let used = shared(results, op.reads().filter(|it| !it.is_implicit || code.is_handwritten()));
                (slots, used.or(shared(held().chain(sgprs), op.writes())))
            }
        };
        if let Some(reg) = register.filter(|_| passed < needed) {
            let (name, lacks) = (register_name(reg), needed - passed);
            let message = format!("{name} is used while an earlier instruction still runs: this needs {needed} vector instructions between the two, and has {passed}");
            let draft = Draft::new(message, format!("put {lacks} `v_nop` before it"));
            let is_special = op.row.halves().is_some() || op.is(Kind::TRANS);
            let rule = if is_special { Rule::CoexecutionSpecial } else { Rule::Coexecution };
            findings.add(rule, at, || Draft { producer: Some(from), register, ..draft });
        }
        Some(passed + 1).filter(|&passed| passed <= slots)
    });
}

/// The instructions that need a wait right next to them.
fn check_neighbours(code: &Code, findings: &mut Findings) {
    let is_real = |op: &&Op| op.wait_states > 0 && op.row.name != "S_DELAY_ALU" && op.row.name != "S_SET_VGPR_MSB";
    let before = |at: At| code.ops[code.run_of(at).ops.start..at].iter().rev().find(is_real);
    for at in code.all(Kind::GETREG | Kind::SETREG) {
        let register = code[at].hardware_register();
        let is_xnack = XNACK_REGISTERS.contains(&register) && code.is_handwritten();
        let is_unsettled =
            UNSETTLED_REGISTERS.contains(&register) || SCRATCH_BASE.contains(&register) && code.is_handwritten();
        let is_idle = |at: At| {
            let op = &code[at];
            op.row.name == "S_WAIT_IDLE" || !is_xnack && op.is(Kind::DEPCTR) && op.imm(Role::Imm) & 0xff1f == 0
        };
        let is_busy = |at: At| {
            let op = &code[at];
            is_real(&op) && !is_idle(at) && op.row.name != "S_NOP" && !op.is(Kind::BRANCH | Kind::WAIT)
        };
        if (is_xnack || is_unsettled && code[at].is(Kind::GETREG))
            && (code.nearest_before(at, is_busy, is_idle).is_some()
                || code.nearest_before(at, is_idle, |_| false).is_none())
        {
            let message = "the wave's state is accessed while earlier instructions may still change it";
            let fix = if is_xnack { "put `s_wait_idle` before it" } else { "put `s_wait_alu 0` before it" };
            findings.add(Rule::GetregState, at, || Draft::new(message, fix));
        }
    }
    for at in code.all(Kind::ASYNC).filter(|&at| code[at].is(Kind::DS)) {
        let neighbours = [before(at), code.ops[at + 1..].iter().find(is_real)];
        if !neighbours.into_iter().all(|op| op.is_some_and(|op| op.drains(Depctr::VmVsrc))) {
            let message = "an asynchronous arrival at a barrier is not set apart from other memory instructions";
            let fix = format!("{}, and after it", Depctr::VmVsrc.fix(&code.chip));
            findings.add(Rule::AsyncArrive, at, || Draft::new(message, fix));
        }
    }
}

fn check_scratch_base(code: &Code, findings: &mut Findings) {
    for half in 0..2 {
        let sgpr = PhysReg::new(RegFile::Sgpr, 102 + half, 1);
        let base =
            PhysReg { first: PhysReg::FLAT_SCRATCH_BASE.first + 2 * half, halves: 2, ..PhysReg::FLAT_SCRATCH_BASE };
        let reads = |op: &Op| {
            op.reads_reg(base) || op.is(Kind::GETREG) && op.hardware_register() == SCRATCH_BASE[usize::from(half)]
        };
        for from in code
            .all(Kind::WRITES_SCALAR)
            .filter(|&at| code[at].is(Kind::SALU | Kind::VALU) && code[at].writes_reg(sgpr))
        {
            code.explore(from, 0, |writes: u8, at| {
                let op = Some(&code[at]).filter(|op| !(op.drains(Depctr::SaSdst) && op.drains(Depctr::VaSdst)))?;
                if reads(op) {
                    let message = format!("the scratch base is read soon after a write of {}", register_name(sgpr));
                    let draft =
                        Draft::new(message, Depctr::fix_all([Depctr::SaSdst, Depctr::VaSdst].into_iter(), &code.chip));
                    findings.add(Rule::ScratchBase, at, || Draft {
                        producer: Some(from),
                        register: Some(sgpr),
                        ..draft
                    });
                }
                let counts = op.is(Kind::SALU | Kind::VALU) && op.writes().any(|access| !access.reg.is_vector());
                Some(writes + u8::from(counts)).filter(|&writes| writes < FORWARDED_WRITES)
            });
        }
    }
}

/// Beside a 64-bit operation, the second half of a dual instruction misreads the last VGPR that its wave has.
fn check_last_vgpr(code: &Code, findings: &mut Findings) {
    let granted = code.descriptor().map(|descriptor| descriptor.vgprs(&code.chip));
    // Without a descriptor, the wave's VGPRs may end with any block.
    let is_last = |reg: &PhysReg| {
        let end = u32::from(reg.first + reg.halves).div_ceil(2);
        reg.file == RegFile::Vgpr && granted.map_or(end.is_multiple_of(VGPR_BLOCK), |granted| end == granted)
    };
    for at in code.all(Kind::VALU) {
        let Some([_, second]) = code[at].inst.halves().filter(|halves| halves[0].opcode.has_word("F64")) else {
            continue;
        };
        if let Some(reg) = second.regs().filter(|it| !it.is_def()).filter_map(|it| it.reg.as_physical()).find(is_last) {
            let message = format!("{} is read beside a 64-bit operation, and may be the last VGPR", register_name(reg));
            let draft = Draft::new(message, "issue the two operations one after the other");
            findings.add(Rule::DualLastVgpr, at, || Draft { register: Some(reg), ..draft });
        }
    }
}

/// The reader has moved each VGPR into its window, where all paths agree on that.
fn check_windows(code: &Code, findings: &mut Findings) {
    if !code.function.selects_windows() && !code.has(Kind::SETREG) {
        return;
    }
    let mut numbered: Function = code.function.clone();
    numbered.blocks.iter_mut().flat_map(|block| &mut block.insts).zip(0..).for_each(|(inst, at)| inst.line = at);
    for fault in numbered.window_faults() {
        let at = fault.line as At;
        match fault.is_sure {
            true => findings.add(Rule::VgprWindow, at, || {
                Draft::new(
                    "paths arrive with different VGPR windows, or control leaves with other than the first",
                    "put `s_set_vgpr_msb` before it",
                )
            }),
            false => findings.unsupported(Some(at), "the VGPR windows are not known here"),
        }
    }
}
