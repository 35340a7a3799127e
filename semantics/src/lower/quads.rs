//! Quads, the groups of four lanes in which a pixel shader takes derivatives and interpolates.

use gcn_tv_mir::{Effects, Role, Traits, ValueType};

use super::bits::Bits;
use super::context::Context;
use super::memory::lds_direct;
use super::opaque::Call;
use super::place::Place;
use crate::float::{FloatFunction, Format};
use crate::program::{Nature, Op};

impl<'a> Context<'a> {
    /// The lane's bit of a mask, whether the lane is active or not.
    pub(super) fn bit_on_all_lanes(self, mask: Bits<'a>) -> Bits<'a> {
        let halves = [mask.low(32), mask.high(32)].map(Bits::value);
        self.nodes().push(Op::MaskBit { halves, lanes: self.always().value() }, 1, true)
    }

    /// A value as the lane and then the other three of its quad have it.
    fn of_quad(self, value: Bits<'a>) -> [Bits<'a>; 4] {
        [0, 1, 2, 3].map(|flip| if flip == 0 { value } else { value.at_lane(self.lane() ^ flip) })
    }

    /// Whether some lane of the quad has a bit set.
    pub(super) fn in_quad(self, bit: Bits<'a>) -> Bits<'a> {
        let [a, b, c, d] = self.of_quad(bit);
        a | b | c | d
    }

    /// All four bits of each quad in which a mask has any.
    pub(super) fn whole_quads(self, mask: Bits<'a>) -> Bits<'a> {
        if mask.width == self.wave_size() && !mask.per_lane {
            return self.in_quad(self.bit_on_all_lanes(mask)).ballot(mask.width);
        }
        let pairs = mask | mask >> 1;
        ((pairs | pairs >> 2) & 0x1111_1111_1111_1111) * 15
    }

    /// The pieces of a register in all lanes of the quad. The hardware reads them whether those are active or not.
    pub(super) fn read_quad(self, place: Place) -> Vec<Bits<'a>> {
        let lanes = self.in_quad(self.active());
        place.pieces().flat_map(|piece| self.of_quad(self.read_on(piece, piece.halves as u8 * 16, lanes))).collect()
    }
}

/// The interpolation of gfx11 and later: a load spreads a primitive's attribute over a quad, whose lanes then share it.
pub(super) fn lower(cx: Context) -> Option<()> {
    let mut call = Call::for_core(cx);
    let quads = || cx.in_quad(cx.active());
    match cx.inst.opcode.operation {
        "LDS_DIRECT_LOAD" | "DS_DIRECT_LOAD" => cx.write_on(cx.result(Role::Dst), lds_direct(cx), quads()),
        "LDS_PARAM_LOAD" | "DS_PARAM_LOAD" => {
            call.args.push(cx.lane());
            call.explicit(|_| true);
            call.implied();
            cx.write_on(
                cx.result(Role::Dst),
                cx.core(&call.name(), &call.args, None, Nature::Unmodelled).get(0, 32),
                quads(),
            );
        }
        _ if cx.inst.opcode.is(Traits::INTERPOLATES) && cx.inst.opcode.effects.contains(Effects::CROSS_LANE) => {
            // The first step takes two values from other lanes, and the second one.
            let is_first = matches!(cx.inst.opcode.facts.stem, "INTERP_P10_inreg" | "INTERP_P10_RTZ_inreg");
            let shared: &[Role] = if is_first { &[Role::Src0, Role::Src2] } else { &[Role::Src0] };
            call.args.extend([cx.lane(), cx.mode_fields()]);
            call.args.extend(shared.iter().flat_map(|&role| cx.read_quad(cx.register(role))));
            let is_single = cx.inst.opcode.spec(Role::Dst)?.ty == ValueType::F32;
            call.explicit(|role| !(shared.contains(&role) || role == Role::Clamp && is_single));
            let results = cx.core(&call.name(), &call.args, None, Nature::Unmodelled);
            if is_single && cx.field(Role::Clamp) != 0 {
                let clamped = cx.real(results.get(0, 32), Format::F32).apply(FloatFunction::Clamp, &[]);
                cx.claim_flags(results.get(0, 32));
                cx.write(cx.result(Role::Dst), clamped.bits);
            } else {
                cx.write_results(results, |operand| !operand.is_implicit());
            }
        }
        _ => return None,
    }
    Some(())
}
