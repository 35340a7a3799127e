//! The descriptor grants each register that the kernel and its known callees name.

use gcn_tv_mir::{Feature, PhysReg, RegFile};

use crate::Rule;
use crate::code::{At, Code, Kind};
use crate::findings::{Draft, Findings};
use crate::read::{Descriptor, register_name};

fn end(reg: PhysReg) -> u32 {
    u32::from(reg.first + reg.halves).div_ceil(2)
}

pub(super) fn check(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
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
