//! A chain call, which `si-late-branch-lowering` turns into a write of EXEC and a jump.

use std::borrow::Cow;

use gcn_tv_mir::{Function, Inst, Opcode, RegOperand};

use crate::unread::Change;

/// Where the call has the mask of the lanes that go on.
const MASK: usize = 3;

fn is_call(inst: &Inst) -> bool {
    inst.opcode.name.starts_with("SI_CS_CHAIN_TC_W")
}

/// The opcode of the output's jumps, if they stand for the input's calls.
fn jump(before: &Function, after: &Function) -> Option<Opcode> {
    let is_lowered = before.insts().any(is_call) && !after.insts().any(is_call);
    after.insts().map(|inst| inst.opcode).find(|it| is_lowered && it.name.starts_with("SI_TCRETURN"))
}

/// A call that asks for more VGPRs goes elsewhere if it does not get them.
pub(super) fn obstacle(before: &Function, after: &Function) -> Option<Change> {
    jump(before, after)?;
    let call = before.insts().find(|inst| is_call(inst) && inst.opcode.name.ends_with("_DVGPR"))?;
    Some(Change::misleading("the allocation of dynamic VGPRs is not modelled", before.show(call)))
}

/// Writes the input's calls as the output does.
pub(super) fn spell_out([before, after]: &mut [Cow<Function>; 2]) -> Option<()> {
    let jump = jump(before, after).filter(|_| obstacle(before, after).is_none())?;
    let (exec, name) = (before.target.exec(), format!("S_MOV_B{}", before.target.wave_size()));
    let opcode = Opcode::named(&name, before.dialect);
    for block in &mut before.to_mut().blocks {
        let Some(at) = block.insts.iter().position(|inst| is_call(inst) && inst.operands.len() > MASK) else {
            continue;
        };
        let call = &mut block.insts[at];
        let mut write = Inst::new(opcode, vec![RegOperand::write(exec).into(), call.operands.remove(MASK)]);
        (call.opcode, write.line) = (jump, call.line);
        block.insts.insert(at, write);
    }
    Some(())
}
