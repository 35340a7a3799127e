//! Resources: the kernel descriptor covers the registers, LDS and scratch that the code uses, and enables the inputs
//! that it reads.
//!
//! Not all addresses are known. So sizes are checked against those that are, against constant offsets, and against what
//! the metadata and the MIR record.

mod inputs;
mod lds;
mod registers;
mod scratch;
mod sign;

use gcn_tv_mir::{Function, PhysReg, Role, Traits};

use crate::Rule;
use crate::code::{Code, Kind, Op, Origin};
use crate::findings::{Draft, Findings};
use crate::read::Descriptor;

pub(crate) fn check(code: &Code, descriptor: &Descriptor, mir: Option<&Function>, findings: &mut Findings) {
    let Some(entry) = code.reachable().next() else { return };
    registers::check(code, descriptor, findings);
    lds::check(code, descriptor, findings);
    scratch::check(code, descriptor, mir, findings);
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
