//! Instructions that only move registers, and so keep undefined bits undefined.

use gcn_tv_mir::{Operand, PhysReg, SubReg};

use super::context::Context;
use super::place::{Kind, Place};
use super::whole_wave::Reach;

pub(super) fn lower(cx: Context) -> Option<()> {
    let operands = &cx.inst.operands;
    match cx.inst.opcode.operation {
        // What the markers ask of other instructions is in `whole_wave`.
        "COPY" | "ARITH_FENCE" | "WQM" | "SOFT_WQM" | "STRICT_WQM" | "STRICT_WWM" => {
            cx.move_operand(cx.result_at(0), 1)
        }
        "S_INVERSE_BALLOT_U32" | "S_INVERSE_BALLOT_U64" => cx.move_operand(cx.result_at(0), 1),
        "WWM_COPY" => Context { reach: Reach::Wave, ..cx }.move_operand(cx.result_at(0), 1),
        "SI_INIT_M0" => cx.move_operand(PhysReg::M0.into(), 0),
        "V_SWAP_B32" | "V_SWAP_B16" => (0..2).for_each(|result| cx.move_operand(cx.result_at(result), result + 2)),
        // `prologepilog` may give a whole-wave register another number, and with it other bits in the lanes that are off.
        "IMPLICIT_DEF" if awaits_renaming(cx) => Context { reach: Reach::Wave, ..cx }.undefine(cx.result_at(0)),
        "IMPLICIT_DEF" | "INIT_UNDEF" => cx.undefine(cx.result_at(0)),
        "KILL" => {
            for result in cx.inst.regs().filter(|operand| operand.is_def() && !operand.is_implicit()) {
                cx.undefine_unless_used(cx.place(result));
            }
        }
        "REG_SEQUENCE" => {
            let result = cx.result_at(0);
            let explicit = operands.iter().take_while(|it| !it.as_reg().is_some_and(|reg| reg.is_implicit())).count();
            let mut filled = 0u128;
            for index in (1..explicit).step_by(2) {
                let sub = sub_register(cx, index + 1)?;
                cx.move_operand(result.sub(sub), index);
                filled |= ((1 << sub.halves) - 1) << sub.first;
            }
            let is_filled = |half: u16| filled >> half & 1 != 0;
            for first in (0..result.halves).step_by(2) {
                match (is_filled(first), is_filled(first + 1)) {
                    (true, true) => {}
                    (low, high) => cx.undefine(result.part(first + u16::from(low), 2 - u16::from(low || high))),
                }
            }
        }
        "INSERT_SUBREG" | "SUBREG_TO_REG" => {
            let (result, sub) = (cx.result_at(0), sub_register(cx, 3)?);
            let base = cx.register_at(1).unwrap_or(Place::NOWHERE);
            cx.copy(result.part(0, sub.first.into()), base);
            cx.move_operand(result.sub(sub), 2);
            cx.copy(result.after(sub.end()), base.after(sub.end()));
        }
        "EXTRACT_SUBREG" => cx.copy(cx.result_at(0), cx.register_at(1)?.sub(sub_register(cx, 2)?)),
        _ => return None,
    }
    Some(())
}

/// Whether the result is a whole-wave register of a function whose frame is being laid out.
fn awaits_renaming(cx: Context) -> bool {
    let is_laid_out = cx.lowering.interface.frame.is_some() && cx.lowering.input.get().is_none();
    let is_set_aside = |reg: PhysReg| reg.is_vector() && cx.function().abi.set_aside.contains(&reg);
    is_laid_out && cx.result_at(0).as_physical().is_some_and(is_set_aside)
}

fn sub_register(cx: Context, index: usize) -> Option<SubReg> {
    match cx.inst.operands.get(index)? {
        Operand::SubRegIndex(sub) => Some(*sub),
        _ => None,
    }
}

impl Context<'_> {
    /// Copies the operand at `index`, which need not be a register.
    pub(super) fn move_operand(self, to: Place, index: usize) {
        match self.register_at(index) {
            Some(from) => self.copy(to, from),
            None => {
                self.write(to, self.source_at(index, if to.halves > 2 || to.kind == Kind::Boolean { 64 } else { 32 }))
            }
        }
    }

    pub(super) fn copy(self, to: Place, from: Place) {
        match (to.kind, from.kind) {
            _ if from.undef => self.undefine(to),
            _ if to.lies_in(PhysReg::SCC) && to.halves > 0 => {
                let value = self.read(from, if from.halves > 2 { 64 } else { 32 });
                let is_mask = value.width == self.wave_size() && self.stands_for_mask(from);
                let exec = || self.read(self.function().target.exec().into(), value.width);
                self.set_scc(if is_mask { value & exec() } else { value }.is_nonzero())
            }
            _ if from.lies_in(PhysReg::SCC) => self.write(to, self.scc().extend(64, self.stands_for_mask(to))),
            (Kind::Boolean, Kind::Scalar) => self.write_mask(to, self.lane_bit(from)),
            (Kind::Boolean, Kind::Vector) => self.write_mask(to, self.read(from, 32).is_nonzero()),
            (Kind::Scalar, Kind::Boolean) => self.write_mask(to, self.lane_bit(from)),
            (Kind::Vector, Kind::Boolean) => self.write(to, self.lane_bit(from).extend(32, true)),
            _ => self.copy_bits(to, from),
        }
    }

    /// Whether a register that is copied to or from SCC is a lane mask, as `si-fix-sgpr-copies` takes it, or else 0 or 1.
    fn stands_for_mask(self, register: Place) -> bool {
        register.as_physical().is_none() && !self.function().is_from_global_isel()
    }

    fn copy_bits(self, mut to: Place, mut from: Place) {
        let first_lane = (to.kind == Kind::Scalar && from.kind == Kind::Vector).then(|| self.first_lane());
        while to.halves > 0 && from.halves > 0 {
            let halves = if to.starts_whole() && from.starts_whole() { 2 } else { 1 };
            let value = match first_lane {
                Some((_, lanes)) => self.uniform(self.read_on(from, halves as u8 * 16, lanes)),
                None => self.carry(from.part(0, halves), self.lanes_of(from)),
            };
            self.put(to.part(0, halves), value, self.lanes_of(to));
            (to, from) = (to.after(halves), from.after(halves));
        }
        self.undefine(to);
    }
}
