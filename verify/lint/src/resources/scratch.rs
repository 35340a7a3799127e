//! A kernel that uses scratch has it enabled and set up, and stays within its size where the addresses are known.

use gcn_tv_mir::{Addressing, Feature, Function, PhysReg, RegFile, Role};

use crate::Rule;
use crate::code::hardware_register::FLAT_SCR_LO;
use crate::code::{Code, Kind, Op};
use crate::findings::{Draft, Findings};
use crate::read::Descriptor;

/// The bytes that one lane moves, at the least.
fn bytes(op: &Op) -> i64 {
    let data = op.reg(Role::Data0).or(op.reg(Role::Dst)).filter(|reg| reg.halves > 2 && !op.is(Kind::ATOMIC));
    data.map_or(1, |reg| i64::from(reg.bits() / 8))
}

/// Whether the instruction tells the wave where its scratch lies.
fn sets_flat_scratch(op: &Op) -> bool {
    op.writes_reg(PhysReg::FLAT_SCR) || op.is(Kind::SETREG) && op.hardware_register() == FLAT_SCR_LO
}

pub(super) fn check(code: &Code, descriptor: &Descriptor, mir: Option<&Function>, findings: &mut Findings) {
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
