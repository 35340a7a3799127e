//! A kernel reads no input that its descriptor does not enable.
//!
//! The state of the dataflow is the registers that some path has given a value. A move gives one only if its source has
//! one. Compiled code may move values that do not matter, and leave parts of a tuple undefined, so a move is no fault by
//! itself, and only a use is.

use gcn_tv_mir::{Encoding, PhysReg, RegFile, Role};

use crate::Rule;
use crate::code::{Access, At, Code, Join, Kind, Op, Origin, V0};
use crate::findings::{Draft, Findings};
use crate::read::{Descriptor, register_name};

/// No input lies in a later SGPR.
const MOST_INPUTS: u32 = 21;
/// gfx12 gives the workgroup's ids in y and z here.
const TTMP7: PhysReg = PhysReg::new(RegFile::Ttmp, 7, 1);

const VCC_BIT: u16 = 106;
const M0_BIT: u16 = 108;

/// A bit for each dword: 128 for the scalar registers, and 256 each for VGPRs and AGPRs. The last word is a spare.
#[derive(Clone)]
struct Defined([u64; 11]);

/// The word and the bit where a register starts in [`Defined`], and a bit for each of its dwords.
fn place(reg: PhysReg) -> (usize, u16, u32) {
    let (base, first, limit) = match reg.file {
        RegFile::Sgpr => (0, reg.first / 2, VCC_BIT),
        RegFile::Vgpr => (128, reg.first / 2, 256),
        RegFile::Agpr => (384, reg.first / 2, 256),
        _ if PhysReg::VCC.contains(reg) => (0, VCC_BIT + reg.first / 2 % 2, M0_BIT),
        _ if reg == PhysReg::M0 => (0, M0_BIT, M0_BIT + 1),
        _ => (0, 0, 0),
    };
    let (start, count) = (base + first.min(limit), reg.halves.div_ceil(2).min(limit.saturating_sub(first)).min(32));
    (usize::from(start / 64), start % 64, ((1u64 << count) - 1) as u32)
}

/// What an instruction does to [`Defined`], beyond giving values to its results.
#[derive(Clone, Copy)]
struct Move {
    source: Option<PhysReg>,
    /// The dimension whose id it takes out of v0, though the descriptor does not enable that.
    disabled_id: Option<u32>,
}

impl Defined {
    fn new(sgprs: u128, vgprs: u128, others: u128) -> Self {
        let mut words = [others as u64; 11];
        words[..3].copy_from_slice(&[sgprs as u64, (sgprs >> 64) as u64, vgprs as u64]);
        Self(words)
    }

    fn pair(&self, word: usize) -> u128 {
        u128::from(self.0[word]) | u128::from(self.0[word + 1]) << 64
    }

    /// A bit for each dword of the register that has no value.
    fn lacks(&self, reg: PhysReg) -> u32 {
        let (word, shift, dwords) = place(reg);
        !(self.pair(word) >> shift) as u32 & dwords
    }

    /// `lacked` has a bit for each dword of a result that gets no value.
    fn run(&mut self, op: &Op, lacked: u32) {
        for access in op.writes() {
            let (word, shift, dwords) = place(access.reg);
            let pair = self.pair(word) & !(u128::from(dwords) << shift) | u128::from(dwords & !lacked) << shift;
            (self.0[word], self.0[word + 1]) = (pair as u64, (pair >> 64) as u64);
        }
        if op.is(Kind::CALL | Kind::INDEXED) {
            self.0.fill(u64::MAX);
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
        || op.row.facts.stem.starts_with("ACCVGPR")
}

/// The source of a move, or of an instruction that picks some of its bits.
fn moved(op: &Op) -> Option<PhysReg> {
    let picks = matches!(op.row.operation, "V_AND_B32" | "V_LSHRREV_B32") && op.inst.imm(Role::Src0).is_some();
    if picks { op.reg(Role::Src1) } else { op.reg(Role::Src0).filter(|_| is_move(op)) }
}

pub(super) fn check(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let (chip, ids) = (&code.chip, descriptor.work_item_ids());
    let is_compiled = !code.is_handwritten();
    let packs_ids = chip.packs_ids();
    check_workgroup_ids(code, descriptor, findings);
    // Compiled code reads any register for a value that is undefined. Only those in which inputs arrive count there.
    let others = if is_compiled { u128::MAX } else { 0 };
    let sgprs = ((1 << descriptor.initial_sgprs(chip)) - 1) | others << MOST_INPUTS;
    let vgprs = if packs_ids { 1 | others } else { others << 3 | ((1 << ids) - 1) };
    let mut report = |at, reg, message: String, fix: &str| {
        findings.add(Rule::DisabledInput, at, || Draft { register: Some(reg), ..Draft::new(message, fix) });
    };
    let describe = |at: At| {
        let may_unpack = packs_ids && ids < 3 && code.run_of(at).is_reachable;
        let disabled_id = may_unpack.then(|| unpacked_id(code, at)).flatten().filter(|&it| it >= ids);
        Move { source: moved(&code[at]), disabled_id }
    };
    let moves: Vec<_> = (0..code.ops.len()).map(describe).collect();
    code.solve(Defined::new(sgprs, vgprs, others), |defined, at, is_last| {
        let (op, Move { source, disabled_id }) = (&code[at], moves[at]);
        let is_missing = |access: &&Access| {
            let is_address = matches!(access.role, Role::SAddr | Role::VAddr) && !op.is(Kind::IMAGE);
            let may_lack_parts = is_compiled && access.reg.halves > 2 && !is_address;
            access.role != Role::Old && !may_lack_parts && defined.lacks(access.reg) != 0
        };
        if is_last && let Some(access) = op.reads().find(is_missing).filter(|_| !is_harmless(code, descriptor, op)) {
            let name = register_name(access.reg);
            let message = format!("{name} is read, but neither an instruction nor an enabled input gives it a value");
            report(at, access.reg, message, "enable the input in the descriptor, or write the register first");
        }
        // Prologues shift all three ids out, whether they use them or not.
        let is_shift = disabled_id.is_some() && op.row.operation != "V_BFE_U32";
        if let Some(dimension) = disabled_id.filter(|_| is_last && !is_shift) {
            let name = if dimension == 1 { "y" } else { "z" };
            let message = format!("the work-item id in {name} is read, which the descriptor does not enable");
            report(at, V0, message, "raise `.amdhsa_system_vgpr_workitem_id`");
        }
        defined.run(op, source.map_or(0, |source| defined.lacks(source)) | u32::from(is_shift && !is_compiled));
    });
}

fn check_workgroup_ids(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let chip = &code.chip;
    let has_bug = matches!(chip.target.cpu(), "gfx1100" | "gfx1102" | "gfx11-generic") && !chip.is_wave64();
    if has_bug && descriptor.workgroup_ids() != 0 && descriptor.initial_sgprs(chip) < 16 {
        findings.add(Rule::UserSgprs, 0, || Draft {
            note: Some("the manuals do not list this rule"),
            ..Draft::new(
                "the workgroup's ids may not arrive, with fewer than 16 SGPRs of inputs",
                "raise `.amdhsa_user_sgpr_count`",
            )
        });
    }
    let is_disabled = chip.is_gfx12() && code.is_handwritten() && descriptor.workgroup_ids() >> 1 == 0;
    for at in code.reachable().filter(|&at| is_disabled && code[at].reads_reg(TTMP7) && !is_move(&code[at])) {
        if code.values().symbol(at, TTMP7).origin == Origin::Entry {
            let message = "the workgroup's id in y or z is read, which the descriptor does not enable";
            let draft = Draft::new(message, "set `.amdhsa_system_sgpr_workgroup_id_y 1`");
            findings.add(Rule::DisabledInput, at, || Draft { register: Some(TTMP7), ..draft });
        }
    }
}

/// The dimension whose id the instruction takes from v0 as it was on entry, or from a copy of that.
fn unpacked_id(code: &Code, mut at: At) -> Option<u32> {
    let op = &code[at];
    let (mut source, shift) = match op.row.operation {
        "V_BFE_U32" if op.imm(Role::Src2) == 10 => (op.reg(Role::Src0)?, op.imm(Role::Src1)),
        "V_LSHRREV_B32" => (op.reg(Role::Src1)?, op.imm(Role::Src0)),
        _ => return None,
    };
    let dimension = [1, 2].into_iter().find(|&dimension| shift == i64::from(10 * dimension))?;
    loop {
        match code.values().symbol(at, source).origin {
            Origin::Entry => return (source == V0).then_some(dimension),
            Origin::Op(copy) if code[copy].row.operation == "V_MOV_B32" && is_move(&code[copy]) => {
                (at, source) = (copy, code[copy].reg(Role::Src0)?)
            }
            _ => return None,
        }
    }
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
    sets_up_scratch
        || clears
        || passes_on
        || is_move(op)
        || moved(op).is_some()
        || matches!(op.row.operation, "V_MOV_B32" | "V_WRITELANE_B32")
}
