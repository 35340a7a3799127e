//! Resources: the kernel descriptor covers the registers, LDS and scratch that the code uses, and enables the inputs
//! that it reads.
//!
//! Not all addresses are known. So sizes are checked against those that are, against constant offsets, and against what
//! the metadata and the MIR record.

mod inputs;
mod sign;

use std::cell::LazyCell;

use gcn_tv_mir::{Addressing, Feature, Function, PhysReg, RegFile, Role, Traits};

use crate::Rule;
use crate::code::hardware_register::FLAT_SCR_LO;
use crate::code::{At, Code, Kind, Op, Origin};
use crate::findings::{Draft, Findings};
use crate::read::{Descriptor, register_name};

/// LDS is granted in blocks of at least this many bytes.
const LDS_BLOCK: u32 = 512;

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
    check_scratch(code, descriptor, mir, findings);
    inputs::check(code, descriptor, findings);
    if code.is_handwritten() {
        check_arguments(code, descriptor, findings);
        check_wave_size(code, findings);
    }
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
    let most = code.chip.most_lds();
    if descriptor.lds > most {
        let message =
            format!("the descriptor asks for {} bytes of LDS, and a workgroup can have {most}", descriptor.lds);
        findings.add(Rule::LdsSize, entry, || Draft::new(message, "lower `.amdhsa_group_segment_fixed_size`"));
    }
    if code.has(Kind::CALL) {
        findings.assume(
            "the descriptor covers the stack of the kernel's callees, and the registers of those that are not known",
        );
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
    let of_callees = code.listing.map_or(&[][..], |listing| &listing.registers_of_callees);
    for at in code.reachable() {
        let of_callees = if code[at].is(Kind::CALL) { of_callees } else { &[] };
        for &reg in code[at].accesses.iter().map(|access| &access.reg).chain(of_callees) {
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
    let accesses = code.all(Kind::DS | Kind::LDS_DMA | Kind::ASYNC).filter(|&at| code[at].accesses_lds());
    let Some(first) = accesses.clone().next() else { return };
    // llc keeps the instructions of a kernel that uses LDS in this mode, where its behaviour is undefined.
    if !code.chip.has_lds() && code.is_handwritten() {
        let message = "LDS is accessed, and a workgroup that is split over compute units has none";
        return findings.add(Rule::LdsSize, first, || Draft::new(message, "set `.amdhsa_tg_split 0`"));
    }
    // A compiler records only the static part, and its metadata does not always show that there is more.
    if descriptor.lds == 0 || !code.is_handwritten() {
        findings.assume("the launch adds whatever LDS is used beyond the descriptor's");
    }
    if !code.is_handwritten() {
        return;
    }
    let (values, may_be_negative) = (code.values(), LazyCell::new(|| sign::maybe_negative(code)));
    let granted = if descriptor.lds == 0 { code.chip.most_lds() } else { descriptor.lds };
    let blocks = i64::from(granted.checked_next_multiple_of(LDS_BLOCK).unwrap_or(u32::MAX));
    // Code switches an access off with an address that is far out of range.
    let is_beyond = |end: &i64| (i64::from(granted) + 1..1 << 20).contains(end);
    let sure_waves = if values.required_size().is_some() { usize::MAX } else { 1 };
    for at in accesses {
        let op = &code[at];
        let end = match values.footprint(at).filter(|footprint| footprint.base.is_none()) {
            Some(footprint) if footprint.bounds.end <= granted.into() => continue,
            Some(footprint) => {
                let sure = footprint.touches(values).iter().filter(|it| it.is_sure && it.wave < sure_waves);
                sure.map(|touch| footprint.end(touch)).rfind(is_beyond)
            }
            None if op.is(Kind::LDS_DMA) => None,
            None => (op.offsets().into_iter().max().map(|offset| offset + op.element_bytes()))
                .filter(|&end| end > blocks && !op.reg(Role::VAddr).is_some_and(&*may_be_negative)),
        };
        let Some(end) = end else {
            findings.assume("the addresses in LDS that are not known lie within its size");
            continue;
        };
        let (limit, fix) = match descriptor.lds {
            0 => ("a workgroup can have", "use a lower address"),
            _ => {
                ("the descriptor grants", "raise `.amdhsa_group_segment_fixed_size`, unless each launch adds the rest")
            }
        };
        let message = format!("LDS is accessed at byte {}, and {limit} {granted} bytes", end - 1);
        findings.add(Rule::LdsSize, at, || Draft::new(message, fix));
    }
}

/// llc may load past the last argument, but no load begins there.
fn check_arguments(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let inputs = descriptor.inputs(code.chip.target);
    let Some(&(_, pointer, _)) = inputs.iter().find(|it| it.0 == "kernargSegmentPtr" && descriptor.arguments > 0)
    else {
        return;
    };
    for at in code.all(Kind::SMEM).filter(|&at| code[at].is(Kind::LOADS) && code[at].reg(Role::SAddr).is_some()) {
        let Some(footprint) = code.values().footprint(at) else { continue };
        let is_argument = footprint.base.is_some_and(|it| {
            it.origin == Origin::Entry && it.dword.first == pointer.first && it.dword.file == pointer.file
        });
        if is_argument && footprint.bounds.start >= descriptor.arguments.into() {
            let (start, size) = (footprint.bounds.start, descriptor.arguments);
            let message =
                format!("an argument is loaded from byte {start}, and the descriptor has {size} bytes of them");
            findings.add(Rule::KernargSize, at, || Draft::new(message, "raise `.amdhsa_kernarg_size`"));
        }
    }
}

/// Code for 32 lanes in a wave of 64 leaves the upper ones active in all its branches.
fn check_wave_size(code: &Code, findings: &mut Findings) {
    let is_narrow = |op: &Op| op.row.is(Traits::SAVES_EXEC) && op.row.name.contains("_B32");
    let writes_all = |op: &Op| !is_narrow(op) && op.writes_reg(PhysReg::EXEC_HI);
    let mut writers = code.all(Kind::WRITES_EXEC);
    if code.chip.is_wave64()
        && !writers.clone().any(|at| writes_all(&code[at]))
        && let Some(at) = writers.find(|&at| is_narrow(&code[at]))
    {
        let message = "only 32 lanes are masked, and the descriptor asks for waves of 64";
        findings.add(Rule::WaveSize, at, || Draft::new(message, "set `.amdhsa_wavefront_size32 1`"));
    }
}

/// Whether the instruction tells the wave where its scratch lies.
fn sets_flat_scratch(op: &Op) -> bool {
    op.writes_reg(PhysReg::FLAT_SCR) || op.is(Kind::SETREG) && op.hardware_register() == FLAT_SCR_LO
}

fn check_scratch(code: &Code, descriptor: &Descriptor, mir: Option<&Function>, findings: &mut Findings) {
    // llc adds the wave's offset to the buffer's address, and leaves its last two words alone.
    let keeps_buffer = descriptor.has_scratch_buffer()
        && !code.all(Kind::WRITES_SCALAR).any(|at| code[at].writes_reg(PhysReg::new(RegFile::Sgpr, 2, 2)));
    let is_scratch = |op: &Op| {
        op.is(Kind::SCRATCH) || keeps_buffer && op.reg(Role::Resource) == Some(PhysReg::ABI_SCRATCH_DESCRIPTOR)
    };
    if !code.chip.has(Feature::ArchitectedFlatScratch) && code.has(Kind::SCRATCH) && descriptor.enables_scratch() {
        code.solve(false, |is_set, at, is_last| {
            *is_set |= sets_flat_scratch(&code[at]);
            if is_last && !*is_set && code[at].is(Kind::SCRATCH) {
                let message = "scratch is accessed, and no path has set FLAT_SCRATCH";
                let fix = "set it from the inputs `flat_scratch_init` and `private_segment_wavefront_offset`";
                findings.add(Rule::DisabledInput, at, || Draft::new(message, fix));
                *is_set = true;
            }
        });
    }
    for at in code.all(Kind::SCRATCH | Kind::BUFFER).filter(|&at| is_scratch(&code[at])) {
        let op = &code[at];
        let is_constant = op.row.addressing == Addressing::Offset && op.reg(Role::SOffset).is_none();
        let known_base = || {
            let (values, footprint) = (code.values(), code.values().footprint(at).filter(|it| it.base.is_none())?);
            let last = footprint.touches(values).iter().rfind(|touch| touch.is_sure && touch.wave == 0)?;
            Some(last.start - op.imm(Role::Offset))
        };
        let base = match is_constant {
            true => Some(0),
            // Compiled code may compute an address beyond an object on a path that never runs.
            false => (op.is(Kind::SCRATCH) && code.is_handwritten()).then(known_base).flatten(),
        };
        if base.is_none() && code.is_handwritten() {
            findings.assume("the addresses in scratch that are not known lie within its size");
        }
        // A kernel without a frame has nothing that a private pointer could point to, so such an access may never run.
        if base.is_none() && mir.is_some_and(|mir| mir.frame.is_empty()) {
            continue;
        }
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
