//! Bundles of neighbouring instructions in allocated code.

use gcn_tv_mir::{Effects, Encoding, Function, Inst, InstFlags, Opcode, Operand, PhysReg, RegFlags, RegOperand};

use crate::Dice;
use crate::builder::implicit;

/// No pass expands a pseudo-instruction or a frame object inside a bundle.
fn may_be_member(inst: &Inst) -> bool {
    !matches!(inst.opcode.encoding, Encoding::Generic | Encoding::Pseudo)
        && !inst.opcode.name.contains("PSEUDO")
        && !inst.opcode.effects.intersects(Effects::TERMINATOR | Effects::ORDERED)
        && !inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)))
        && registers(inst, true).all(|reg| !reg.overlaps(PhysReg::EXEC))
}

fn registers(inst: &Inst, written: bool) -> impl Iterator<Item = PhysReg> {
    inst.regs().filter(move |it| it.is_def() == written && !it.is_undef()).filter_map(|it| it.reg.as_physical())
}

/// Bundles some pairs whose second instruction does not name what the first writes, so that no read is `internal`.
pub(crate) fn bundle(function: &mut Function, dice: &mut Dice) {
    let opcode = Opcode::named("BUNDLE", function.dialect);
    for block in &mut function.blocks {
        let mut rest = std::mem::take(&mut block.insts).into_iter().peekable();
        while let Some(first) = rest.next() {
            let joins = |second: &Inst| {
                let mut named = registers(second, false).chain(registers(second, true));
                may_be_member(&first)
                    && may_be_member(second)
                    && named.all(|reg| registers(&first, true).all(|written| !written.overlaps(reg)))
                    && dice.percent(15)
            };
            let Some(second) = rest.next_if(joins) else {
                block.insts.push(first);
                continue;
            };
            let mut members = [first, second];
            let all = |written| members.iter().flat_map(move |inst| registers(inst, written));
            let summary = all(true).map(RegOperand::write).chain(all(false).map(RegOperand::read));
            block.insts.push(Inst::new(opcode, summary.map(implicit).collect()));
            for member in &mut members {
                member.flags |= InstFlags::IN_BUNDLE;
                member.regs_mut().for_each(|operand| operand.flags -= RegFlags::KILLED | RegFlags::DEAD);
            }
            block.insts.extend(members);
        }
    }
}
