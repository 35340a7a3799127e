//! The wait states of gfx6 to gfx9, other than those of matrix instructions.

use gcn_tv_mir::{Encoding, Generation, PhysReg, Role};

use super::{ROW, Row, any, is_vector, on, shared, when};
use crate::Rule;
use crate::chip::Chip;
use crate::code::hardware_register::{MODE, TRAPSTS};
use crate::code::{Access, Kind, Op, is_sgpr};

const VSKIP_BIT: i64 = 28;

const VALU_SCALAR: (Kind, Kind) = (Kind::VALU, Kind::WRITES_SCALAR);
const VALU_EXEC: (Kind, Kind) = (Kind::VALU, Kind::WRITES_EXEC);
const VALU_OR_ASM: Kind = Kind::VALU.union(Kind::INLINE_ASM);

fn sets_vskip(op: &Op) -> bool {
    op.hardware_register() == MODE && op.hardware_bits().contains(&VSKIP_BIT)
}

/// Whether `s_setreg` writes all fields up to VSKIP, as code does that saves and restores the others, and has no
/// constant that sets VSKIP.
pub(super) fn restores_mode(op: &Op, value: Option<u32>) -> bool {
    sets_vskip(op) && op.hardware_bits().start == 0 && value.is_none_or(|value| value >> VSKIP_BIT & 1 == 0)
}

/// The data of a store that is read over two cycles.
fn wide_data<'a>(op: &'a Op, has_offset_register: bool) -> impl Iterator<Item = &'a Access> + Clone {
    let is_exposed = !op.is(Kind::IMAGE) && op.reg(Role::SOffset).is_some() == has_offset_register;
    op.reads().filter(move |access| is_exposed && access.role == Role::Data0 && access.reg.bits() > 64)
}

fn is_mask(op: &Op, access: &Access) -> bool {
    op.is(Kind::READS_MASK) && (access.is_implicit || access.role == Role::Src2 && !op.is(Kind::DIV_FMAS))
}

fn scalar_sources<'a>(op: &'a Op, masks: bool) -> impl Iterator<Item = &'a Access> + Clone {
    op.reads().filter(move |access| {
        let is_source = is_sgpr(access.reg) || !access.is_implicit && !access.reg.is_vector();
        is_source && is_mask(op, access) == masks
    })
}

fn in_role<'a>(op: &'a Op, role: Role) -> impl Iterator<Item = &'a Access> + Clone {
    op.reads().filter(move |access| access.role == role)
}

fn needs_settled_m0(chip: &Chip, op: &Op) -> bool {
    let sends = op.is(Kind::MESSAGE | Kind::GDS) || op.row.name == "S_TTRACEDATA";
    let is_relative = op.row.name.starts_with("S_MOVREL") || op.is(Kind::DS) && op.row.has_word("ADDTID");
    sends && chip.is_gfx8_or_gfx9()
        || chip.is_gfx9() && (is_relative || op.is(Kind::INTERP | Kind::LDS_DMA) || op.reads_reg(PhysReg::LDS_DIRECT))
}

pub(super) const ROWS: &[Row] = &[
    Row {
        rule: Rule::Setreg,
        producer: any(Kind::SETREG),
        consumer: Kind::SETREG.union(Kind::GETREG),
        reach: 2,
        need: |chip, a, b| {
            let is_quick = b.is(Kind::SETREG) && !chip.is_gfx8_or_gfx9();
            when(a.hardware_register() == b.hardware_register(), 2 - u8::from(is_quick))
        },
        what: "a hardware register is accessed after `s_setreg` wrote it",
        ..ROW
    },
    Row {
        rule: Rule::Setreg,
        producer: any(Kind::SETREG),
        consumer: Kind::END,
        need: |_, a, b| when(a.hardware_register() == TRAPSTS && b.row.name.starts_with("S_RFE"), 1),
        what: "`s_rfe` follows a write of TRAPSTS",
        ..ROW
    },
    Row {
        rule: Rule::Vskip,
        producer: any(Kind::VSKIP),
        consumer: Kind::GETREG,
        reach: 2,
        need: |_, _, b| when(b.hardware_register() == MODE, 2),
        what: "MODE is read after `s_setvskip`",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
    Row {
        rule: Rule::Vskip,
        producer: any(Kind::SETREG),
        consumer: Kind::VALU.union(Kind::VECTOR_MEMORY),
        reach: 2,
        need: |_, a, _| when(sets_vskip(a), 2),
        what: "a vector instruction follows a write of MODE.VSKIP",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
    Row {
        rule: Rule::ZeroFlagRead,
        producer: VALU_SCALAR,
        consumer: Kind::READS_ZERO_FLAG,
        reach: 5,
        need: |_, a, b| {
            // The manuals do not pair each register with its own flag.
            on([PhysReg::VCC, PhysReg::EXEC].into_iter().find(|&reg| b.is(Kind::VALU) && a.writes_reg(reg)), 5)
        },
        what: "VCCZ or EXECZ is a source after the vector ALU wrote {}",
        note: Some("LLVM does not keep this rule"),
        ..ROW
    },
    Row {
        rule: Rule::LaneSelect,
        producer: VALU_SCALAR,
        consumer: Kind::READ_LANE.union(Kind::WRITE_LANE),
        reach: 4,
        need: |_, a, b| on(shared(a.writes(), in_role(b, Role::Src1)), 4),
        what: "{} selects a lane after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::DivFmas,
        producer: VALU_SCALAR,
        consumer: Kind::DIV_FMAS,
        reach: 4,
        need: |_, a, _| on(a.writes_reg(PhysReg::VCC).then_some(PhysReg::VCC), 4),
        what: "`v_div_fmas` reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::StoreData,
        on: |chip| chip.is_gcn() && chip.generation != Generation::Gfx6,
        producer: (Kind::STORES, Kind::VMEM),
        consumer: VALU_OR_ASM,
        reach: 2,
        need: |chip, a, b| on(shared(wide_data(a, false), b.writes()), 1 + u8::from(chip.since_gfx942())),
        what: "{} is written while a store of more than 64 bits still reads it",
        ..ROW
    },
    Row {
        rule: Rule::StoreDataOffset,
        on: Chip::since_gfx942,
        producer: (Kind::STORES, Kind::BUFFER),
        consumer: VALU_OR_ASM,
        need: |_, a, b| on(shared(wide_data(a, true), b.writes()), 1),
        what: "{} is written while a store of more than 64 bits still reads it",
        note: Some("the manuals and LLVM 22 exempt a store with an SGPR offset; it was seen to go wrong on gfx950"),
        ..ROW
    },
    Row {
        rule: Rule::SmemSgpr,
        on: |chip| chip.generation == Generation::Gfx6,
        producer: any(Kind::WRITES_SCALAR),
        consumer: Kind::SMEM,
        reach: 4,
        need: |_, a, b| {
            let matters = a.is(Kind::VALU) || a.is(Kind::SALU) && b.row.has_word("BUFFER");
            on(shared(a.writes().filter(|_| matters), b.reads()), 4)
        },
        what: "a scalar load reads {} after an ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::VmemSgpr,
        on: Chip::is_gfx8_or_gfx9,
        producer: VALU_SCALAR,
        consumer: Kind::VMEM,
        reach: 5,
        need: |_, a, b| on(shared(a.writes(), b.reads().filter(|it| !it.is_implicit && !it.reg.is_vector())), 5),
        what: "a memory instruction reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::VmemExec,
        on: Chip::is_gfx8_or_gfx9,
        producer: VALU_SCALAR,
        consumer: Kind::VMEM,
        reach: 5,
        need: |_, a, b| on(shared(a.writes(), b.reads().filter(|it| it.is_implicit)), 5),
        what: "a memory instruction reads {} after the vector ALU wrote it",
        note: Some("the manuals speak only of SGPRs; LLVM also counts registers that are read implicitly"),
        ..ROW
    },
    Row {
        rule: Rule::M0Read,
        producer: (Kind::SALU, Kind::WRITES_M0),
        consumer: Kind::READS_M0,
        need: |chip, _, b| on((needs_settled_m0(chip, b) && !b.is(Kind::BUFFER)).then_some(PhysReg::M0), 1),
        what: "{} is read after the scalar ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::M0Buffer,
        producer: (Kind::SALU, Kind::WRITES_M0),
        consumer: Kind::LDS_DMA,
        need: |chip, _, b| on((needs_settled_m0(chip, b) && b.is(Kind::BUFFER)).then_some(PhysReg::M0), 1),
        what: "a buffer load into LDS reads {} after the scalar ALU wrote it",
        note: Some("LLVM asks for this; the manuals list only global and scratch loads into LDS"),
        ..ROW
    },
    Row {
        rule: Rule::DppSource,
        consumer: Kind::DPP,
        reach: 2,
        need: |_, a, b| on(shared(a.writes(), in_role(b, Role::Src0)), 2),
        what: "DPP reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::DppOperand,
        consumer: Kind::DPP,
        reach: 2,
        need: |_, a, b| on(shared(a.writes(), b.reads().filter(is_vector).filter(|it| it.role != Role::Src0)), 2),
        what: "a DPP instruction reads or keeps {} after the vector ALU wrote it",
        note: Some(
            "this operand stays in its lane; LLVM counts it, and the manuals do not say which operands they mean",
        ),
        ..ROW
    },
    Row {
        rule: Rule::DppExec,
        producer: VALU_EXEC,
        consumer: Kind::DPP,
        reach: 5,
        need: |_, _, _| on(Some(PhysReg::EXEC), 5),
        what: "DPP reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::ValuSgpr,
        on: Chip::since_gfx942,
        producer: VALU_SCALAR,
        reach: 2,
        need: |_, a, b| on(shared(a.writes(), scalar_sources(b, false)), 2),
        what: "the vector ALU reads {} after it wrote it",
        ..ROW
    },
    Row {
        rule: Rule::ValuMask,
        on: Chip::since_gfx942,
        producer: VALU_SCALAR,
        consumer: Kind::READS_MASK,
        reach: 2,
        need: |_, a, b| on(shared(a.writes(), scalar_sources(b, true)), 2),
        what: "the vector ALU reads {} as a lane mask after it wrote it",
        note: Some(
            "LLVM asks for this; the CDNA3 and CDNA4 manuals ask for no wait state before a carry, which is read like any mask",
        ),
        ..ROW
    },
    Row {
        rule: Rule::LaneAccess,
        on: Chip::since_gfx942,
        producer: VALU_EXEC,
        consumer: Kind::READ_LANE.union(Kind::WRITE_LANE),
        reach: 4,
        need: |_, _, _| on(Some(PhysReg::EXEC), 4),
        what: "a lane is accessed after the vector ALU wrote {}",
        ..ROW
    },
    Row {
        rule: Rule::LaneAccess,
        on: Chip::since_gfx942,
        consumer: Kind::READ_LANE,
        need: |_, a, b| on(shared(a.writes(), in_role(b, Role::Src0)), 1),
        what: "a lane of {} is read after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::PartialResult,
        on: Chip::since_gfx942,
        producer: any(Kind::PARTIAL),
        consumer: VALU_OR_ASM,
        need: |_, a, b| on(shared(a.writes().filter(is_vector), b.accesses.iter()), 1),
        what: "{} is used after SDWA or op_sel wrote a part of it",
        ..ROW
    },
    Row {
        rule: Rule::PartialResult,
        on: Chip::since_gfx942,
        producer: any(Kind::INLINE_ASM),
        consumer: VALU_OR_ASM,
        need: |_, a, b| on(shared(a.writes().filter(is_vector), b.accesses.iter()).filter(|_| a.row.name != "COPY"), 1),
        what: "{} is used after inline assembly, which may have written a part of it",
        ..ROW
    },
    Row {
        rule: Rule::MixResult,
        on: Chip::since_gfx942,
        need: |_, a, b| {
            let is_high =
                a.row.encoding == Encoding::Packed && !a.is(Kind::PARTIAL) && a.row.operation.contains("MIXHI");
            on(shared(a.writes().filter(|_| is_high), b.reads()), 1)
        },
        what: "{} is read after `v_fma_mixhi_f16` wrote its high half",
        note: Some("llc waits only if the first source has 16 bits; the manuals speak of any result that is moved"),
        ..ROW
    },
    Row {
        rule: Rule::TransResult,
        on: Chip::since_gfx942,
        producer: any(Kind::TRANS),
        need: |_, a, b| on(shared(a.writes(), b.reads()).filter(|_| !b.is(Kind::TRANS)), 1),
        what: "{} is read after a transcendental instruction wrote it",
        ..ROW
    },
    Row {
        rule: Rule::Permlane,
        on: Chip::is_gfx950,
        consumer: Kind::PERMLANE,
        reach: 2,
        need: |_, a, b| on(shared(a.writes().filter(is_vector), b.reads()), 2),
        what: "`v_permlane` reads {} after the vector ALU wrote it",
        ..ROW
    },
    Row {
        rule: Rule::Permlane,
        on: Chip::is_gfx950,
        producer: (Kind::COMPARE, Kind::WRITES_EXEC),
        consumer: Kind::PERMLANE,
        reach: 4,
        need: |_, _, _| on(Some(PhysReg::EXEC), 4),
        what: "`v_permlane` follows a compare that wrote {}",
        ..ROW
    },
];
