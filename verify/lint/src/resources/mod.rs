//! Resources: the kernel descriptor covers the registers, LDS and scratch that the code uses, and enables the inputs
//! that it reads.
//!
//! Few addresses are known. So sizes are checked against those, against constant offsets, and against what the metadata
//! and the MIR record.

mod inputs;

use std::cell::LazyCell;

use gcn_tv_mir::{Addressing, Feature, Function, PhysReg, RegFile, Role};

use crate::Rule;
use crate::code::{At, Code, Kind, Op, Values};
use crate::findings::{Draft, Findings};
use crate::read::{Descriptor, register_name};

/// LDS is granted in blocks of at least this many bytes.
const LDS_BLOCK: u32 = 512;
const SCRATCH_BUFFER: PhysReg = PhysReg::new(RegFile::Sgpr, 0, 4);

fn end(reg: PhysReg) -> u32 {
    u32::from(reg.first + reg.halves).div_ceil(2)
}

/// The bytes that one lane moves, at the least.
fn bytes(op: &Op) -> i64 {
    let data = op.reg(Role::Data0).or(op.reg(Role::Dst)).filter(|reg| reg.halves > 2 && !op.is(Kind::ATOMIC));
    data.map_or(1, |reg| i64::from(reg.bits() / 8))
}

pub(crate) fn check(code: &Code, descriptor: &Descriptor, mir: Option<&Function>, findings: &mut Findings) {
    let Some(entry) = code.reachable().next() else { return };
    check_registers(code, descriptor, findings);
    check_lds(code, descriptor, findings);
    check_scratch(code, descriptor, findings);
    inputs::check(code, descriptor, findings);
    let frame =
        mir.into_iter().flat_map(|mir| &mir.frame).filter(|it| !it.index.fixed && !it.says("stack-id: sgpr-spill"));
    let stack =
        frame.map(|object| object.offset.saturating_add_unsigned(object.size).clamp(0, u32::MAX.into()) as u32).max();
    let lds = descriptor.recorded.lds.max(mir.map(|mir| mir.abi.lds_size));
    let sizes = [
        (Rule::LdsSize, "group_segment", descriptor.lds, lds),
        (Rule::ScratchSize, "private_segment", descriptor.scratch, descriptor.recorded.scratch.max(stack)),
    ];
    for (rule, segment, granted, needed) in sizes {
        if let Some(needed) = needed.filter(|&needed| needed > granted) {
            let message = format!("the compiler recorded {needed} bytes, and the descriptor grants {granted}");
            findings.add(rule, entry, || Draft::new(message, format!("set `.amdhsa_{segment}_fixed_size {needed}`")));
        }
    }
    let most = if code.chip.is_gfx950() { 160 << 10 } else { 64 << 10 };
    if descriptor.lds > most {
        let message =
            format!("the descriptor asks for {} bytes of LDS, and a workgroup can have {most}", descriptor.lds);
        findings.add(Rule::LdsSize, entry, || Draft::new(message, "lower `.amdhsa_group_segment_fixed_size`"));
    }
    if code.has(Kind::CALL) {
        findings.assume("the descriptor covers what the kernel's callees use");
    }
}

fn check_registers(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let chip = &code.chip;
    // For each file the highest register, and how many special ones lie above the SGPRs.
    let (mut highest, xnack_mask) = ([None::<(u32, PhysReg, At)>; 3], PhysReg::named("xnack_mask"));
    // The hardware writes FLAT_SCRATCH and XNACK_MASK by itself.
    let mut special = match () {
        _ if chip.has(Feature::ArchitectedFlatScratch) && descriptor.enables_scratch() => 6,
        _ if chip.may_replay() && code.has(Kind::VMEM) => 4,
        _ => 0,
    };
    for at in code.reachable() {
        for &reg in code[at].accesses.iter().map(|access| &access.reg) {
            match reg.file {
                RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr => {
                    let known = &mut highest[reg.file as usize];
                    *known = known.filter(|known| known.0 >= end(reg)).or(Some((end(reg), reg, at)));
                }
                _ if PhysReg::VCC.contains(reg) => special = special.max(2),
                _ if xnack_mask.is_some_and(|mask| mask.contains(reg)) => special = special.max(4),
                _ if PhysReg::FLAT_SCR.contains(reg) && code[at].writes_reg(reg) => special = 6,
                _ => {}
            }
        }
    }
    let total = descriptor.vgprs(chip);
    let split = if chip.since_gfx90a() { descriptor.accum_offset().min(total) } else { total };
    let uses_agprs = highest[RegFile::Agpr as usize].is_some();
    let limits = [
        (descriptor.sgprs(chip).saturating_sub(special), "SGPRs", "next_free_sgpr"),
        if uses_agprs && split < total { (split, "VGPRs", "accum_offset") } else { (total, "VGPRs", "next_free_vgpr") },
        (if chip.since_gfx90a() { total - split } else { total }, "AGPRs", "next_free_vgpr"),
    ];
    for (highest, (granted, file, directive)) in highest.into_iter().zip(limits) {
        if let Some((_, reg, at)) = highest.filter(|highest| highest.0 > granted) {
            let message = format!("{} is used, and the descriptor grants {granted} {file}", register_name(reg));
            let fix = format!("raise `.amdhsa_{directive}`");
            findings.add(Rule::RegisterCount, at, || Draft { register: Some(reg), ..Draft::new(message, fix) });
        }
    }
}

fn check_lds(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let is_access = |op: &Op| op.is(Kind::LOADS | Kind::STORES) && !op.is(Kind::GDS);
    let mut accesses = code.all(Kind::DS | Kind::LDS_DMA).filter(|&at| is_access(&code[at])).peekable();
    if accesses.peek().is_none() {
        return;
    }
    // A compiler records only the static part, and its metadata does not always show that there is more.
    if descriptor.lds == 0 || !code.is_handwritten() {
        return findings.assume("the launch adds whatever LDS is used beyond the descriptor's");
    }
    let values = Values::new(code);
    let may_be_negative = LazyCell::new(|| values.maybe_negative());
    let blocks = i64::from(descriptor.lds.checked_next_multiple_of(LDS_BLOCK).unwrap_or(u32::MAX));
    for at in accesses {
        let op = &code[at];
        let end = match values.lds_bytes(at) {
            Some([first, second]) => Some(first.end.max(second.end)).filter(|&end| end > descriptor.lds.into()),
            None if op.is(Kind::LDS_DMA) => None,
            None => (op.lds_offsets().into_iter().max().map(|offset| offset + op.element_bytes()))
                .filter(|&end| end > blocks && !op.reg(Role::VAddr).is_some_and(&*may_be_negative)),
        };
        // Code switches an access off with an address that is far out of range.
        if let Some(end) = end.filter(|&end| end < 1 << 20) {
            let (last, granted) = (end - 1, descriptor.lds);
            let message = format!("LDS is accessed at byte {last}, and the descriptor grants {granted} bytes");
            let fix = "raise `.amdhsa_group_segment_fixed_size`, unless each launch adds the rest";
            findings.add(Rule::LdsSize, at, || Draft::new(message, fix));
        }
    }
}

fn check_scratch(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    // llc adds the wave's offset to the buffer's address, and leaves its last two words alone.
    let keeps_buffer = descriptor.has_scratch_buffer()
        && !code.all(Kind::WRITES_SCALAR).any(|at| code[at].writes_reg(PhysReg::new(RegFile::Sgpr, 2, 2)));
    let is_scratch = |op: &Op| op.is(Kind::SCRATCH) || keeps_buffer && op.reg(Role::Resource) == Some(SCRATCH_BUFFER);
    let values = LazyCell::new(|| Values::new(code));
    for at in code.all(Kind::SCRATCH | Kind::BUFFER).filter(|&at| is_scratch(&code[at])) {
        let op = &code[at];
        let is_constant = op.row.addressing == Addressing::Offset && op.reg(Role::SOffset).is_none();
        let known_base = || {
            let parts = [Role::SAddr, Role::VAddr].into_iter().filter_map(|role| op.reg(role));
            parts.map(|reg| values.before(at, reg).map(|value| i64::from(value as i32))).sum()
        };
        let base = match is_constant {
            true => Some(0),
            // Compiled code may compute an address beyond an object on a path that never runs.
            false => (op.is(Kind::SCRATCH) && code.is_handwritten()).then(known_base).flatten(),
        };
        let reached = base.map_or(1, |base| base + op.imm(Role::Offset) + bytes(op));
        if !descriptor.enables_scratch() {
            let fix = "enable the private segment, and set `.amdhsa_private_segment_fixed_size`";
            findings
                .add(Rule::ScratchSize, at, || Draft::new("scratch is accessed, and the descriptor enables none", fix));
        } else if reached > descriptor.scratch.into() && !descriptor.has_dynamic_stack() {
            let message =
                format!("scratch is accessed up to byte {reached}, and the descriptor grants {}", descriptor.scratch);
            findings.add(Rule::ScratchSize, at, || Draft::new(message, "raise `.amdhsa_private_segment_fixed_size`"));
        }
    }
}
