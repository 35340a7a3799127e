//! A kernel reads no input that its descriptor does not enable.
//!
//! The state of the dataflow is the registers that some path has given a value. A move gives one only if its source has
//! one. Compiled code may move values that do not matter, and leave parts of a tuple undefined, so a move is no fault by
//! itself, and only a use is.

use gcn_tv_mir::{Encoding, Generation, PhysReg, RegFile, Role};

use crate::Rule;
use crate::code::{Access, Code, Join, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::{Descriptor, register_name};

/// No input lies in a later SGPR.
const MOST_INPUTS: u32 = 21;
const V0: PhysReg = PhysReg::new(RegFile::Vgpr, 0, 1);

/// A word for the scalar registers, and two each for VGPRs and AGPRs. The top bit of the first says that v0 is no longer
/// as on entry.
#[derive(Clone)]
struct Defined([u128; 5]);

const V0_IS_WRITTEN: u128 = 1 << 127;
const VCC_BIT: u16 = 106;
const M0_BIT: u16 = 108;

fn bits(reg: PhysReg) -> impl Iterator<Item = (usize, u128)> + Clone {
    let (first_word, first, limit) = match reg.file {
        RegFile::Sgpr => (0, reg.first / 2, VCC_BIT),
        RegFile::Vgpr => (1, reg.first / 2, 256),
        RegFile::Agpr => (3, reg.first / 2, 256),
        _ if PhysReg::VCC.contains(reg) => (0, VCC_BIT + reg.first / 2 % 2, M0_BIT),
        _ if reg == PhysReg::M0 => (0, M0_BIT, M0_BIT + 1),
        _ => (0, 0, 0),
    };
    let dwords = first..(first + reg.halves.div_ceil(2)).min(limit);
    dwords.map(move |index| (first_word + usize::from(index / 128), 1 << (index % 128)))
}

impl Defined {
    fn lacks(&self, reg: PhysReg) -> impl Iterator<Item = bool> {
        bits(reg).map(|(word, bit)| self.0[word] & bit == 0)
    }

    fn run(&mut self, op: &Op) {
        let source = op.reg(Role::Src0).filter(|_| is_move(op));
        let lacked: u32 = (0..)
            .zip(source.into_iter().flat_map(|source| self.lacks(source)))
            .map(|(index, lacks)| u32::from(lacks) << index)
            .sum();
        for access in op.writes() {
            for (index, (word, bit)) in bits(access.reg).enumerate() {
                self.0[word] = if lacked >> (index % 32) & 1 != 0 { self.0[word] & !bit } else { self.0[word] | bit };
            }
            self.0[0] |= if access.reg.overlaps(V0) { V0_IS_WRITTEN } else { 0 };
        }
        if op.is(Kind::CALL | Kind::INDEXED) {
            self.0 = [u128::MAX; 5];
        }
    }
}

impl Join for Defined {
    fn join(&mut self, other: &Self) -> bool {
        self.0.join(&other.0)
    }
}

fn is_move(op: &Op) -> bool {
    matches!(op.row.operation, "S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32" | "V_MOV_B64")
        && matches!(op.row.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64)
        || op.row.has_word("ACCVGPR")
}

pub(super) fn check(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let (chip, ids) = (&code.chip, descriptor.work_item_ids());
    let is_compiled = !code.is_handwritten();
    let packs_ids = chip.since_gfx90a() || chip.generation >= Generation::Gfx11;
    // Compiled code reads any register for a value that is undefined. Only those in which inputs arrive count there.
    let others = if is_compiled { u128::MAX } else { 0 };
    let sgprs = ((1 << descriptor.initial_sgprs(chip)) - 1) | others << MOST_INPUTS & !V0_IS_WRITTEN;
    let vgprs = if packs_ids { 1 | others } else { others << 3 | ((1 << ids) - 1) };
    let mut report = |at, reg, message: String, fix: &str| {
        findings.add(Rule::DisabledInput, at, || Draft { register: Some(reg), ..Draft::new(message, fix) });
    };
    code.solve(Defined([sgprs, vgprs, others, others, others]), |defined, at, is_last| {
        let op = &code[at];
        let is_missing = |access: &&Access| {
            let is_address = matches!(access.role, Role::SAddr | Role::VAddr) && !op.is(Kind::IMAGE);
            let may_lack_parts = is_compiled && access.reg.halves > 2 && !is_address;
            access.role != Role::Old && !may_lack_parts && defined.lacks(access.reg).any(|lacks| lacks)
        };
        if let Some(access) =
            op.reads().filter(|_| is_last).find(is_missing).filter(|_| !is_harmless(code, descriptor, op))
        {
            let name = register_name(access.reg);
            let message = format!("{name} is read, but neither an instruction nor an enabled input gives it a value");
            report(at, access.reg, message, "enable the input in the descriptor, or write the register first");
        }
        let holds_ids = is_last && packs_ids && defined.0[0] & V0_IS_WRITTEN == 0;
        if holds_ids && let Some(dimension) = unpacked_id(op).filter(|&dimension| dimension >= ids) {
            let name = if dimension == 1 { "y" } else { "z" };
            let message = format!("the work-item id in {name} is read, which the descriptor does not enable");
            report(at, V0, message, "raise `.amdhsa_system_vgpr_workitem_id`");
        }
        defined.run(op);
    });
}

/// The dimension whose id the instruction takes from v0.
fn unpacked_id(op: &Op) -> Option<u32> {
    let is_field = op.reg(Role::Src0) == Some(V0) && op.row.operation == "V_BFE_U32" && op.imm(Role::Src2) == 10;
    [1, 2].into_iter().find(|&dimension| is_field && op.imm(Role::Src1) == i64::from(10 * dimension))
}

/// Whether the instruction may have a source without a value.
fn is_harmless(code: &Code, descriptor: &Descriptor, op: &Op) -> bool {
    // llc adds the wave's scratch offset to its bases even where it enables no scratch, and uses none.
    let sum = op.reg(Role::Dst).filter(|_| matches!(op.row.name, "S_ADD_U32" | "S_ADD_I32"));
    let sets_up_scratch = descriptor.has_scratch_buffer()
        && op.reg(Role::Src1).is_some_and(|reg| u32::from(reg.first / 2) == descriptor.initial_sgprs(&code.chip))
        && sum.is_some_and(|sum| PhysReg::FLAT_SCR.contains(sum) || op.reg(Role::Src0) == Some(sum));
    let cancels = matches!(op.row.facts.stem, "XOR" | "SUB") || op.row.operation.starts_with("S_CMP_");
    let clears = cancels && op.reg(Role::Src0).is_some() && op.reg(Role::Src0) == op.reg(Role::Src1)
        || op.row.facts.stem == "AND" && [Role::Src0, Role::Src1].iter().any(|&role| op.inst.imm(role) == Some(0));
    // These may leave the value unused, or keep only a part of the register.
    let passes_on = op.row.operation.starts_with("S_CSELECT") || op.row.operation.starts_with("S_SET_GPR_IDX");
    sets_up_scratch || clears || passes_on || is_move(op) || matches!(op.row.operation, "V_MOV_B32" | "V_WRITELANE_B32")
}
