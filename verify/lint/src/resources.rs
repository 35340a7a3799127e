//! Resources: the kernel descriptor covers the registers, LDS and scratch that the code uses, and enables the inputs
//! that it reads.
//!
//! Addresses are known only where they are constants, and compiled code may read registers whose values do not matter.
//! So sizes are checked against constant addresses, and against what the metadata and the MIR record. An input counts
//! as missing only if no path has written its register.

use gcn_tv_mir::{Addressing, Function, Generation, PhysReg, RegFile, Role, Traits};

use crate::Rule;
use crate::code::{At, Code, Kind, Op};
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
    check_inputs(code, descriptor, findings);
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
    if code.has(Kind::CALL) {
        findings.assume("the descriptor covers what the kernel's callees use");
    }
}

fn check_registers(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let chip = &code.chip;
    // For each file the highest register, and how many special ones lie above the SGPRs.
    let (mut highest, mut special) = ([None::<(u32, PhysReg, At)>; 3], 0);
    for at in code.reachable() {
        for &reg in code[at].accesses.iter().map(|access| &access.reg) {
            match reg.file {
                RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr => {
                    let known = &mut highest[reg.file as usize];
                    *known = known.filter(|known| known.0 >= end(reg)).or(Some((end(reg), reg, at)));
                }
                _ if PhysReg::VCC.contains(reg) => special = special.max(2),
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

/// The address register's value, if a move shortly before gives it a constant.
fn constant_address(code: &Code, at: At) -> Option<i64> {
    const LOOK_BACK: usize = 32;
    let reg = code[at].reg(Role::VAddr).filter(|_| code[at].row.position(Role::Offset).is_some())?;
    let last = code.ops[code.run_of(at).ops.start..at].iter().rev().take(LOOK_BACK).find(|op| op.writes_reg(reg))?;
    last.inst.imm(Role::Src0).filter(|&value| last.row.name == "V_MOV_B32_e32" && (0..1 << 20).contains(&value))
}

fn check_lds(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let accesses = code.all(Kind::DS).filter(|&at| code[at].is(Kind::LOADS | Kind::STORES) && !code[at].is(Kind::GDS));
    for at in accesses {
        // Metadata does not always show dynamic LDS, so a size that a compiler recorded is taken for the static part.
        if descriptor.lds == 0 || descriptor.recorded.lds.is_some() {
            return findings.assume("the launch adds whatever LDS is used beyond the descriptor's");
        }
        // A base that is not known may be a little below 0.
        let op = &code[at];
        let element = op.row.facts.transfer.map_or(4, |it| i64::from(it.count) * i64::from(it.width) / 8);
        let stride = element * if op.row.is(Traits::STRIDE_64) { 64 } else { 1 };
        let offset = op.imm(Role::Offset) + op.imm(Role::Offset0).max(op.imm(Role::Offset1)) * stride;
        let (last, granted) = match constant_address(code, at) {
            Some(base) => (base + offset + bytes(&code[at]) - 1, descriptor.lds),
            None => (offset, descriptor.lds.checked_next_multiple_of(LDS_BLOCK).unwrap_or(u32::MAX)),
        };
        if last >= granted.into() {
            let message = format!("LDS is accessed at byte {last}, and the descriptor grants {} bytes", descriptor.lds);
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
    for at in code.all(Kind::SCRATCH | Kind::BUFFER).filter(|&at| is_scratch(&code[at])) {
        let op = &code[at];
        let is_constant = op.row.addressing == Addressing::Offset && op.reg(Role::SOffset).is_none();
        let reached = if is_constant { op.imm(Role::Offset) + bytes(op) } else { 1 };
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

/// SGPRs have their own bits. Above them stand v0 to v2, and v0 as it is on entry.
const FIRST_VGPR_BIT: u32 = 112;
const V0_IS_WRITTEN: u128 = 1 << 120;

fn input_bits(reg: PhysReg) -> u128 {
    let dwords = u32::from(reg.first / 2)..end(reg);
    match reg.file {
        RegFile::Sgpr => dwords.fold(0, |bits, index| bits | 1 << index),
        RegFile::Vgpr => {
            dwords.take_while(|&index| index < 3).fold(0, |bits, index| bits | 1 << (FIRST_VGPR_BIT + index))
        }
        _ => 0,
    }
}

/// The state is the registers that some path has given a value.
fn check_inputs(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    const MOST_INPUTS: u32 = 21;
    let (chip, ids) = (&code.chip, descriptor.work_item_ids());
    let packs_ids = chip.since_gfx90a() || chip.generation >= Generation::Gfx11;
    let vgprs: u128 = if packs_ids { 7 } else { (1 << ids) - 1 };
    // A register beyond all inputs is not read for one.
    let entry =
        ((1 << descriptor.initial_sgprs(chip)) - 1) | vgprs << FIRST_VGPR_BIT | ((1 << 106) - (1 << MOST_INPUTS));
    let mut report = |at, reg, message: String, fix: &str| {
        findings.add(Rule::DisabledInput, at, || Draft { register: Some(reg), ..Draft::new(message, fix) });
    };
    code.solve(entry, |written, at, is_last| {
        let op = &code[at];
        let is_missing = |reg: PhysReg, role| {
            // llc may leave a part of a wider operand undefined, but not of an address.
            let whole = reg.halves <= 2 && role != Role::Old || role == Role::SAddr;
            whole && input_bits(reg) & !*written != 0
        };
        // llc adds the wave's scratch offset to its bases even where it enables no scratch, and uses none.
        let sum = op.reg(Role::Dst).filter(|_| matches!(op.row.name, "S_ADD_U32" | "S_ADD_I32"));
        let sets_up_scratch = descriptor.has_scratch_buffer()
            && op.reg(Role::Src1).is_some_and(|reg| u32::from(reg.first / 2) == descriptor.initial_sgprs(chip))
            && sum.is_some_and(|sum| PhysReg::FLAT_SCR.contains(sum) || op.reg(Role::Src0) == Some(sum));
        let clears = op.row.facts.stem == "XOR" && op.reg(Role::Src0) == op.reg(Role::Src1);
        if is_last
            && !clears
            && !sets_up_scratch
            && !matches!(op.row.operation, "S_MOV_B32" | "V_MOV_B32" | "V_WRITELANE_B32")
        {
            if let Some(access) = op.reads().find(|access| is_missing(access.reg, access.role)) {
                let message = format!(
                    "{} is read, but nothing writes it and the descriptor enables no input there",
                    register_name(access.reg)
                );
                report(at, access.reg, message, "enable the input in the descriptor, or write the register first");
            }
            let v0 = PhysReg::new(RegFile::Vgpr, 0, 1);
            let field = (op.row.operation == "V_BFE_U32" && op.reg(Role::Src0) == Some(v0))
                .then(|| (op.imm(Role::Src1), op.imm(Role::Src2)));
            if let Some((shift @ (10 | 20), 10)) =
                field.filter(|it| packs_ids && *written & V0_IS_WRITTEN == 0 && it.0 / 10 >= ids.into())
            {
                let message = format!(
                    "the work-item id in {} is read, which the descriptor does not enable",
                    if shift == 10 { "y" } else { "z" }
                );
                report(at, v0, message, "raise `.amdhsa_system_vgpr_workitem_id`");
            }
        }
        for access in op.writes() {
            let bits = input_bits(access.reg);
            *written |= bits | if bits >> FIRST_VGPR_BIT & 1 != 0 { V0_IS_WRITTEN } else { 0 };
        }
        *written |= if op.is(Kind::CALL | Kind::INDEXED) { u128::MAX } else { 0 };
    });
}
