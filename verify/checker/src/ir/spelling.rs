//! Gives one spelling to the operands that the selectors and the disassembler write in several.

use gcn_tv_mir::{Encoding, Function, Inst, MemFlags, Operand, Pointee, Role};

/// `function` as the translation of IR would spell it.
pub(super) fn usual(function: &Function) -> Function {
    let mut function = function.clone();
    function.blocks.iter_mut().flat_map(|block| &mut block.insts).for_each(respell);
    function
}

fn respell(inst: &mut Inst) {
    let (name, encoding) = (inst.opcode.name, inst.opcode.encoding);
    for role in [Role::Unorm, Role::Da, Role::D16] {
        // GlobalISel spells a set bit 1, and SelectionDAG -1.
        if let Some(Operand::Imm(bit @ 1)) = inst.operand_mut(role) {
            *bit = -1;
        }
    }
    // SelectionDAG gives these 16 bits a sign.
    if let (Encoding::DataShare, Some(Operand::Imm(offset @ -0x8000..0))) = (encoding, inst.operand_mut(Role::Offset)) {
        *offset &= 0xffff;
    }
    // A disassembler prints this field without its sign.
    if let ("S_BARRIER_WAIT", Some(Operand::Imm(barrier))) = (name, inst.operands.first_mut()) {
        *barrier = (*barrier as i16).into();
    }
    // The last operand waits for exports, which is for the stage `final` to check.
    if let Some(wait) = inst.operands.iter_mut().rfind(|it| it.as_imm().is_some())
        && name.starts_with("V_INTERP_")
        && name.contains("_inreg")
    {
        *wait = Operand::Imm(0);
    }
    // llc calls the arguments of a kernel so. It says no more than that they are invariant.
    for access in inst.memory.iter_mut().filter(|it| it.flags.contains(MemFlags::INVARIANT)) {
        if matches!(&access.pointee, Pointee::Pseudo(name) if &**name == "constant-pool") {
            access.pointee = Pointee::Unknown;
        }
    }
}
