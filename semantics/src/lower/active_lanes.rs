//! The lanes that one instruction runs on, given the [`Reach`] that `si-wqm` will give it.

use gcn_tv_mir::{Dialect, Inst, RegOperand, Role};

use super::bits::Bits;
use super::context::Context;
use super::whole_wave::{Reach, Switch, is_set_inactive};
use crate::program::Core;

impl<'a> Context<'a> {
    /// Whether the instruction runs on the lane.
    pub(super) fn active(self) -> Bits<'a> {
        let is_live = || self.bit_on_all_lanes(self.read(self.lowering.live_mask(), self.wave_size()));
        match self.reach {
            Reach::Exec | Reach::Narrowed | Reach::WithHelpers => self.exec_bit(),
            Reach::Live => self.exec_bit() & is_live(),
            Reach::Either => self.exec_bit() & (is_live() | self.perhaps(Core::HELPERS_RUN)),
            Reach::Quads => self.in_quad(self.exec_bit()),
            Reach::Wave => self.always(),
        }
    }

    /// The lanes that the instruction runs on, with those that the pass may add.
    pub(super) fn perhaps_active(self) -> Bits<'a> {
        if self.reach == Reach::Either { self.exec_bit() } else { self.active() }
    }

    /// The lanes that a plain load may be made for, of which only the active ones keep what they get.
    pub(super) fn loading_lanes(self) -> Bits<'a> {
        match self.reach {
            Reach::Narrowed => {
                self.exec_bit() | self.bit_on_all_lanes(self.read(self.lowering.last_helpers(), self.wave_size()))
            }
            _ => self.perhaps_active(),
        }
    }

    /// EXEC as the instruction will see it, if that is not as it stands.
    pub(super) fn later_exec(self) -> Option<Bits<'a>> {
        let differs = matches!(self.reach, Reach::Live | Reach::Either | Reach::Quads | Reach::Wave);
        differs.then(|| self.active().ballot(self.wave_size()).resize(64))
    }

    pub(super) fn switch(self, switch: Switch) {
        let (exec, live) = (self.exec(), self.lowering.live_mask());
        match switch {
            Switch::Start => self.write(live, exec),
            Switch::Widen => self.set_exec(self.whole_quads(exec)),
            Switch::Narrow => {
                let live = self.read(live, self.wave_size());
                self.write(self.lowering.last_helpers(), exec & !live);
                self.set_exec(exec & live);
            }
        }
    }

    /// The lanes that were active before whole-wave mode, and those that `V_SET_INACTIVE` writes.
    pub(super) fn set_inactive_lanes(self) -> (Bits<'a>, Bits<'a>) {
        match self.reach {
            _ if self.function().dialect < Dialect(20) => (self.exec_bit(), self.always()),
            _ if self.lowering.modes.is_lowered => (self.mask_operand_bit(self.position(Role::Src2)), self.active()),
            Reach::Wave | Reach::Quads => (self.exec_bit(), self.always()),
            // Outside whole-wave code it becomes a copy.
            _ => (self.always(), self.active()),
        }
    }

    /// An active lane's bit of the mask that a select or `V_SET_INACTIVE` has at `index`.
    ///
    /// `si-wqm` gives the latter the EXEC that it saved, but leaves the operand `undef`, and the select inherits that.
    pub(super) fn mask_operand_bit(self, index: usize) -> Bits<'a> {
        let saves_exec = |inst: &Inst, reg| {
            matches!(inst.opcode.operation, "ENTER_STRICT_WWM" | "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64")
                && inst.operands.get(1).and_then(|operand| operand.as_imm()) == Some(-1)
                && inst.regs().next().is_some_and(|result| result.reg == reg)
        };
        let passes_it_on = |inst: &Inst| {
            let mask = inst.operand(Role::Src2).and_then(|operand| operand.as_reg());
            let is_select = |opcode: &gcn_tv_mir::Opcode| opcode.operation == "V_CNDMASK_B32";
            let is_undef_scalar =
                |it: &RegOperand| it.is_undef() && it.reg.as_physical().is_some_and(|reg| !reg.is_vector());
            is_set_inactive(inst)
                || is_select(&inst.opcode) && mask.is_some_and(RegOperand::is_undef)
                || inst.opcode.halves().is_some_and(|halves| halves.iter().any(is_select))
                    && inst.regs().any(is_undef_scalar)
        };
        let is_inherited = || self.lowering.input.get().is_none_or(|input| input.insts().any(passes_it_on));
        match self.inst.operands.get(index).and_then(|operand| operand.as_reg()) {
            Some(mask)
                if mask.is_undef() && self.function().insts().any(|it| saves_exec(it, mask.reg)) && is_inherited() =>
            {
                self.lane_bit(self.place(&RegOperand::read(mask.reg)))
            }
            _ => self.lane_bit_at(index),
        }
    }
}
