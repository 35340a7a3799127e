//! The wait states of MFMA and of dot products, on gfx908 and later CDNA processors, and gfx90a's faulty 64-bit shift.

use gcn_tv_mir::{PhysReg, RegFile, Role};

use super::{Need, ROW, Row, any, is_vector, nops, on, shared, when};
use crate::Rule;
use crate::chip::Chip;
use crate::code::{Code, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::register_name;

/// The pipelines that run an MFMA.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    /// Inputs narrower than f32. Before gfx942, f32 too.
    Xdl,
    Single,
    Double,
}

#[derive(Clone, Copy)]
struct Mfma {
    unit: Unit,
    /// The time that it occupies its unit, in passes of four cycles.
    passes: u8,
}

impl Mfma {
    fn of(chip: &Chip, op: &Op) -> Self {
        let (size, depth) = op.row.facts.matrix.map_or((32, 1), |shape| (shape.size, shape.depth));
        // The type of the inputs ends the name.
        let name = op.row.operation;
        let unit = match () {
            _ if name.ends_with("F64") => Unit::Double,
            _ if name.ends_with("F32") && !name.ends_with("XF32") && chip.since_gfx942() => Unit::Single,
            _ => Unit::Xdl,
        };
        let is_slow = match () {
            _ if !chip.since_gfx942() => true,
            // The formats 0 and 1 have eight bits.
            _ if op.row.position(Role::Blgp).is_some() && op.row.position(Role::Abid).is_none() => {
                op.imm(Role::Cbsz) < 2 || op.imm(Role::Blgp) < 2
            }
            _ => depth <= 4 && !name.ends_with("XF32"),
        };
        let passes = match (unit, size) {
            (Unit::Double, 4) => 4,
            (Unit::Double, _) => 8 << u8::from(chip.is_gfx950()),
            (_, 4) => 2,
            (_, 16) => 4 << u8::from(is_slow),
            _ => 8 << u8::from(is_slow),
        };
        Self { unit, passes }
    }

    /// The wait states until its result is in the register file.
    fn latency(self, chip: &Chip) -> u8 {
        match self.unit {
            Unit::Double if self.passes == 4 => 6,
            Unit::Xdl if chip.is_gfx950() && self.passes > 2 => self.passes + 4,
            Unit::Double | Unit::Xdl => self.passes + 3,
            Unit::Single => self.passes + 2,
        }
    }
}

/// No row asks for more wait states after this MFMA.
pub(super) fn reach(chip: &Chip, op: &Op) -> u8 {
    let mfma = Mfma::of(chip, op);
    if mfma.unit == Unit::Double { 19 } else { mfma.passes + 4 }
}

/// One MFMA reads the result of another.
fn chain(chip: &Chip, a: &Op, b: &Op) -> Need {
    let result = a.reg(Role::Dst)?;
    let needs = b.reads().filter(|access| access.reg.overlaps(result)).map(|access| {
        let needed = match access.role {
            Role::Src2 if access.reg == result && !chip.since_gfx90a() => 0,
            Role::Src2 if !chip.since_gfx90a() => 2,
            Role::Src2 => accumulation(chip, Mfma::of(chip, a), Mfma::of(chip, b), access.reg == result),
            _ if !chip.since_gfx90a() => 4,
            _ => Mfma::of(chip, a).latency(chip),
        };
        (needed, Some(access.reg))
    });
    needs.max()
}

/// The second takes the result of the first as its accumulator: the very same registers, or some of them.
fn accumulation(chip: &Chip, first: Mfma, second: Mfma, is_same: bool) -> u8 {
    use Unit::{Double, Single, Xdl};
    let passes = first.passes;
    match (first.unit, second.unit) {
        (Double, Double) if is_same => 4 * u8::from(passes == 4 && second.passes == 4),
        _ if is_same => 2 * u8::from(chip.since_gfx942() && passes == 2),
        (Double | Single, Xdl) => 0,
        (Double, _) if passes == 4 => 4,
        (Double, _) => passes + 1,
        (Single, _) => passes,
        (Xdl, _) if !chip.since_gfx942() => passes + u8::from(second.unit == Double),
        (Xdl, Xdl) => passes + 1 + u8::from(chip.is_gfx950()),
        (Xdl, _) => passes + 1 + u8::from(chip.is_gfx950() && passes != 2),
    }
}

/// What the manuals ask, beyond llc, of an MFMA that takes over the result of another, and of a write of a result.
fn overlap(chip: &Chip, a: &Op, b: &Op) -> Need {
    let (result, first) = (a.reg(Role::Dst)?, Mfma::of(chip, a));
    if !b.is(Kind::MFMA) {
        let is_long = chip.is_gfx950() && first.unit == Unit::Double && first.passes > 4 && b.is(Kind::VALU);
        return on(shared(a.writes().filter(|_| is_long), b.writes()), first.latency(chip));
    }
    let accumulator = b.reg(Role::Src2).filter(|reg| reg.overlaps(result))?;
    let second = Mfma::of(chip, b);
    // Only an MFMA of as many passes gets the very same registers forwarded.
    let needed = match (first.unit, second.unit) {
        _ if accumulator == result && first.passes == second.passes => 0,
        (Unit::Single, Unit::Xdl) if !chip.is_gfx950() => first.passes,
        _ => accumulation(chip, first, second, false),
    };
    on(Some(accumulator).filter(|_| needed > accumulation(chip, first, second, accumulator == result)), needed)
}

/// The wait states for which an MFMA keeps the next one of its unit from being issued.
pub(super) fn occupies(chip: &Chip, op: &Op) -> Option<u8> {
    op.is(Kind::MFMA).then(|| Mfma::of(chip, op)).filter(|mfma| mfma.unit == Unit::Xdl).map(|mfma| mfma.passes - 1)
}

/// Another instruction reads or overwrites the result of an MFMA.
fn result(chip: &Chip, a: &Op, b: &Op) -> Need {
    let result = a.reg(Role::Dst).filter(|_| !b.is(Kind::MFMA))?;
    let needs = b.accesses.iter().filter(|access| access.reg.overlaps(result)).map(|access| {
        let mfma = Mfma::of(chip, a);
        let needed = match mfma.unit {
            Unit::Double if !access.writes && !b.is(Kind::VALU) => 9 << u8::from(mfma.passes > 4),
            Unit::Double if access.writes => mfma.latency(chip).min(11),
            _ => mfma.latency(chip),
        };
        (needed, Some(if access.reg.halves < result.halves { access.reg } else { result }))
    });
    needs.max()
}

/// The accumulator of the MFMA `a` that `b` overwrites.
fn overwritten_accumulator(a: &Op, b: &Op) -> Option<PhysReg> {
    shared(a.reads().filter(|access| access.role == Role::Src2), b.writes()).filter(|_| !b.is(Kind::MFMA))
}

fn dot(_: &Chip, a: &Op, b: &Op) -> Need {
    let is_same = a.row == b.row;
    let uses = b.accesses.iter().filter(|access| !is_same || !access.writes && access.role != Role::Src2);
    on(shared(a.writes(), uses).filter(|_| !b.is(Kind::MFMA)), 3)
}

fn is_accvgpr(op: &Op, direction: &str) -> bool {
    op.is(Kind::ACCVGPR) && op.row.has_word(direction)
}

const USERS: Kind = Kind::VALU.union(Kind::VECTOR_MEMORY).union(Kind::EXPORT);
const MFMA_OR_ACCVGPR: Kind = Kind::MFMA.union(Kind::ACCVGPR);

pub(super) const ROWS: &[Row] = &[
    Row {
        rule: Rule::MfmaSource,
        on: Chip::since_gfx90a,
        consumer: Kind::MFMA,
        reach: 2,
        need: |_, a, b| on(shared(a.writes().filter(|_| !a.is(Kind::MFMA | Kind::DOT)), b.reads()), 2),
        what: "an MFMA reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaSource,
        on: Chip::is_gfx908,
        producer: any(Kind::VALU.union(Kind::INLINE_ASM)),
        consumer: MFMA_OR_ACCVGPR,
        reach: 2,
        need: |_, a, b| on(shared(a.writes(), b.reads().filter(|it| it.reg.file == RegFile::Vgpr)), 2),
        what: "the matrix unit reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaExec,
        on: |chip| chip.since_gfx90a() || chip.is_gfx908(),
        producer: (Kind::VALU, Kind::WRITES_EXEC),
        consumer: MFMA_OR_ACCVGPR,
        reach: 4,
        need: |chip, _, b| {
            on((b.is(Kind::MFMA) || chip.is_gfx908() && is_accvgpr(b, "WRITE")).then_some(PhysReg::EXEC), 4)
        },
        what: "the matrix unit reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaChain,
        on: |chip| chip.since_gfx90a() || chip.is_gfx908(),
        producer: any(Kind::MFMA),
        consumer: Kind::MFMA,
        reach: 20,
        is_by_vector: true,
        need: chain,
        what: "an MFMA reads {} after another wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaResult,
        on: Chip::since_gfx90a,
        producer: any(Kind::MFMA),
        consumer: USERS,
        reach: 20,
        is_by_vector: true,
        need: result,
        what: "{} is used after an MFMA wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaAccumulator,
        on: Chip::since_gfx90a,
        producer: any(Kind::MFMA),
        consumer: USERS,
        reach: 15,
        is_by_vector: true,
        need: |chip, a, b| {
            let (reg, mfma) = (overwritten_accumulator(a, b)?, Mfma::of(chip, a));
            on((mfma.unit == Unit::Xdl).then_some(reg), mfma.passes - 1)
        },
        what: "{} is written while an MFMA still reads it as its accumulator",
        ..ROW
    },
    Row {
        rule: Rule::DotResult,
        on: Chip::since_gfx90a,
        producer: any(Kind::DOT),
        consumer: USERS,
        reach: 3,
        need: dot,
        what: "{} is used after a dot product wrote it",
        ..ROW
    },
    Row {
        rule: Rule::DotMfma,
        on: Chip::since_gfx90a,
        producer: any(Kind::DOT),
        consumer: Kind::MFMA,
        reach: 3,
        need: |_, a, b| on(shared(a.writes(), b.accesses.iter()), 3),
        what: "an MFMA uses {} after a dot product wrote it",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
    Row {
        rule: Rule::MfmaOverlap,
        on: Chip::since_gfx942,
        producer: any(Kind::MFMA),
        consumer: Kind::VALU,
        reach: 20,
        is_by_vector: true,
        need: overlap,
        what: "{} is used after an MFMA wrote it",
        note: Some("LLVM 22 gives fewer wait states than the manuals ask"),
    },
    Row {
        rule: Rule::Dgemm,
        on: Chip::since_gfx90a,
        producer: any(Kind::MFMA),
        reach: 2,
        need: |_, a, b| when(matches!(b.row.operation, "V_FMA_F64" | "V_FMAC_F64") && a.row.has_word("F64"), 2),
        what: "an f64 FMA follows an f64 MFMA",
        note: Some("the manuals do not list this rule"),
        ..ROW
    },
    Row {
        rule: Rule::MfmaResult,
        on: Chip::is_gfx908,
        producer: any(Kind::MFMA),
        consumer: Kind::ACCVGPR,
        reach: 18,
        is_by_vector: true,
        need: |chip, a, b| {
            let (reg, passes) = (shared(a.writes(), b.accesses.iter())?, Mfma::of(chip, a).passes);
            on(Some(reg), if is_accvgpr(b, "READ") { passes + 2 } else { passes - 1 })
        },
        what: "{} is used after an MFMA wrote it",
        ..ROW
    },
    Row {
        rule: Rule::MfmaAccumulator,
        on: Chip::is_gfx908,
        producer: any(Kind::MFMA),
        consumer: Kind::ACCVGPR,
        reach: 13,
        is_by_vector: true,
        need: |chip, a, b| on(overwritten_accumulator(a, b), Mfma::of(chip, a).passes.saturating_sub(3)),
        what: "{} is written while an MFMA still reads it as its accumulator",
        ..ROW
    },
    Row {
        rule: Rule::AccvgprMove,
        on: Chip::is_gfx908,
        producer: any(Kind::ACCVGPR),
        consumer: MFMA_OR_ACCVGPR,
        reach: 3,
        need: |_, a, b| {
            let read = b.reads().filter(|it| it.reg.file == RegFile::Agpr && a.writes_reg(it.reg));
            read.map(|access| (if access.role == Role::Src2 { 1 } else { 3 }, Some(access.reg))).max()
        },
        what: "{} is read after `v_accvgpr_write` wrote it",
        ..ROW
    },
    Row {
        rule: Rule::AccvgprMove,
        on: Chip::is_gfx908,
        producer: any(Kind::ACCVGPR),
        consumer: Kind::VECTOR_MEMORY,
        reach: 2,
        need: |_, a, b| on(shared(a.writes().filter(|it| it.reg.file == RegFile::Vgpr), b.reads()), 2),
        what: "a memory instruction reads {} after `v_accvgpr_read` wrote it",
        ..ROW
    },
];

/// The rules that take more than two instructions.
pub(super) fn check(code: &Code, findings: &mut Findings) {
    let chip = &code.chip;
    if chip.is_gfx90a() {
        check_between(code, findings, Rule::Dgemm, |op| op.is(Kind::MFMA) && op.row.has_word("F64"));
        check_shifts(code, findings);
    } else if chip.is_gfx908() {
        check_between(code, findings, Rule::AccvgprMove, |op| op.is(Kind::ACCVGPR));
    }
}

/// The hardware puts two wait states between a vector result and a memory instruction that reads it, but not if the one
/// instruction between them is of a certain kind.
fn check_between(code: &Code, findings: &mut Findings, rule: Rule, is_between: fn(&Op) -> bool) {
    if !code.has(MFMA_OR_ACCVGPR) {
        return;
    }
    for from in code.all(Kind::VALU).filter(|&at| rule == Rule::Dgemm || !code[at].is(MFMA_OR_ACCVGPR)) {
        code.explore(from, false, |has_passed, at| {
            let op = &code[at];
            let register = shared(code[from].writes().filter(is_vector), op.reads());
            if let Some(reg) = register.filter(|_| has_passed && op.is(Kind::VECTOR_MEMORY)) {
                let name = register_name(reg);
                let message =
                    format!("a memory instruction reads {name} with only the matrix unit's work since its write");
                findings.add(rule, at, || Draft { register, producer: Some(from), ..Draft::new(message, nops(1)) });
            }
            if op.wait_states == 0 { Some(has_passed) } else { (!has_passed && is_between(op)).then_some(true) }
        });
    }
}

/// gfx90a reads the distance of a 64-bit shift as a pair, and goes wrong if the second register is not allocated.
fn check_shifts(code: &Code, findings: &mut Findings) {
    let vgprs = code.reachable().flat_map(|at| &code[at].accesses).filter(|it| it.reg.file == RegFile::Vgpr);
    let mut end = vgprs.map(|access| (access.reg.first + access.reg.halves).div_ceil(2)).max().unwrap_or(0);
    if let Some(descriptor) = code.descriptor() {
        end = end.max(descriptor.vgprs(&code.chip).min(256) as u16);
    }
    let is_shift = |op: &Op| matches!(op.row.operation, "V_LSHLREV_B64" | "V_LSHRREV_B64" | "V_ASHRREV_I64");
    for at in code.all(Kind::VALU).filter(|&at| is_shift(&code[at])) {
        let is_last = |reg: &PhysReg| reg.file == RegFile::Vgpr && reg.first / 2 % 8 == 7 && reg.first / 2 + 1 == end;
        if let Some(reg) = code[at].reg(Role::Src0).filter(is_last) {
            let message = format!("a 64-bit shift takes its distance from {}, the last VGPR", register_name(reg));
            let fix = "keep the distance in another register";
            findings.add(Rule::Shift64, at, || Draft { register: Some(reg), ..Draft::new(message, fix) });
        }
    }
}
