//! Operations of the scalar unit, which also set SCC, EXEC and MODE.

use gcn_tv_mir::Role::{CarryOut, Dst, Imm, Old, Src0, Src1, Src2};
use gcn_tv_mir::{PhysReg, Traits, Unit};

use super::compare::{compare, integer_relation};
use super::integer::{
    Sum, bit_field, disjoint_or, first_from_top, first_one, low_ones, low_product, product, shifted_left,
    shifted_right, wrapped,
};
use super::sources::{Sources, width_of};
use super::{Typed, around, float};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::operator::Operator;

pub(in crate::lower) fn scalar(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    if opcode.facts.unit != Unit::Scalar {
        return None;
    }
    if let Some(done) = with_carry_mask(cx, opcode.facts.stem) {
        return Some(done);
    }
    let name = Typed::of(opcode)?;
    match name.stem {
        "MOV" => cx.move_operand(cx.result(Dst), cx.position(Src0)),
        // These pseudo-instructions only say that the sources fit 32 bits.
        "MUL" if name.result.is_some() => {
            cx.write(cx.result(Dst), low_product(cx, cx.source(Src0, 64), cx.source(Src1, 64)))
        }
        _ if opcode.is(Traits::COMPARES) && cx.has(Imm) => {
            cx.set_scc(integer_relation(cx.source(Src0, 32), short(cx, name.is_signed()), name)?)
        }
        _ if opcode.is(Traits::COMPARES) => cx.set_scc(compare(Sources::new(cx, None), name)?),
        _ if name.has_float() => around(cx, |x| float::operation(x, name))?,
        stem if opcode.implicit_defs.contains(&PhysReg::EXEC) => {
            let exec = if name.width == 64 { PhysReg::EXEC } else { PhysReg::EXEC_LO }.into();
            let old = cx.read(exec, name.width);
            let new = logic(stem, cx.source(Src0, name.width), old)?;
            cx.write(cx.result(Dst), if opcode.is(Traits::SAVES_EXEC) { old } else { new });
            cx.write(exec, new);
            cx.set_scc(new.is_nonzero());
        }
        _ => {
            for role in [Src0, Src1].into_iter().filter(|&role| cx.has(role)) {
                cx.note_source(|| cx.source(role, cx.inst.opcode.spec(role).map_or(32, width_of)));
            }
            let (value, scc) = integer(cx, name)?;
            if let Some(value) = value {
                cx.claim_flags(value);
                cx.write(cx.result(Dst), value);
            }
            if let Some(scc) = scc {
                cx.set_scc(scc);
            }
        }
    }
    Some(())
}

/// The additions that selection makes for uniform values. Their carries are masks that have every lane or none.
fn with_carry_mask(cx: Context, stem: &str) -> Option<()> {
    let [a, b] = [Src0, Src1].map(|role| move || cx.uniform(cx.source(role, 32)));
    let carry = || match cx.has(Src2) {
        true => cx.uniform(cx.source(Src2, cx.wave_size())).is_nonzero(),
        false => cx.constant(0, 1),
    };
    let sum = match stem {
        "UADDO" | "ADD_CO" => Sum::of(a(), b(), carry()),
        "USUBO" | "SUB_CO" => Sum::difference(a(), b(), carry()),
        _ => return None,
    };
    cx.write(cx.result(Dst), sum.value(cx));
    cx.write(cx.result(CarryOut), sum.carry().extend(cx.wave_size(), true));
    Some(())
}

/// The 16-bit immediate.
fn short(cx: Context, signed: bool) -> Bits {
    cx.constant(cx.field(Imm), 16).extend(32, signed)
}

fn logic<'a>(stem: &str, a: Bits<'a>, b: Bits<'a>) -> Option<Bits<'a>> {
    Some(match stem {
        "AND" | "AND_SAVEEXEC" => a & b,
        "OR" | "OR_SAVEEXEC" => a | b,
        "XOR" | "XOR_SAVEEXEC" => a ^ b,
        "ANDN1_SAVEEXEC" | "ANDN1_WREXEC" => !a & b,
        "ANDN2" | "ANDN2_SAVEEXEC" | "ANDN2_WREXEC" => a & !b,
        "ORN1_SAVEEXEC" => !a | b,
        "ORN2" | "ORN2_SAVEEXEC" => a | !b,
        "NAND" | "NAND_SAVEEXEC" => !(a & b),
        "NOR" | "NOR_SAVEEXEC" => !(a | b),
        "XNOR" | "XNOR_SAVEEXEC" => !(a ^ b),
        _ => return None,
    })
}

/// The result and the new SCC, as far as the operation has them.
fn integer<'a>(cx: Context<'a>, name: Typed) -> Option<(Option<Bits<'a>>, Option<Bits<'a>>)> {
    let (width, signed, none) = (name.width, name.is_signed(), cx.constant(0, 1));
    let [a, b] = [Src0, Src1].map(|role| move || cx.source(role, width.max(32)));
    let amount = |role| wrapped(cx.source(role, 32), width);
    let current = || cx.read(cx.register(Dst), width);
    let plain = |value| (Some(value), None);
    let tested = |value: Bits<'a>| (Some(value), Some(value.is_nonzero()));
    let additive = |sum: Sum<'a>| match width {
        64 => plain(sum.value(cx)),
        _ => (Some(sum.value(cx)), Some(if signed { sum.overflow() } else { sum.carry() })),
    };
    let scaled_sum = |shift: u64| {
        let (a, b) = (a(), b());
        (Some((a << shift) + b), Some(((a.resize(64) << shift) + b.resize(64)).high(32).is_nonzero()))
    };
    let magnitude = |value: Bits<'a>| value.sign().select(cx.constant(0, 32) - value, value);
    Some(match name.stem {
        "MOVK" => plain(short(cx, true)),
        "CSELECT" => plain(cx.scc().select(a(), b())),
        "CMOV" => plain(cx.scc().select(a(), current())),
        "CMOVK" => plain(cx.scc().select(short(cx, true), current())),

        "ADD" => additive(Sum::of(a(), b(), none)),
        "ADDK" => additive(Sum::of(a(), short(cx, true), none)),
        "ADDC" => additive(Sum::of(a(), b(), cx.scc())),
        "SUB" => additive(Sum::difference(a(), b(), none)),
        "SUBB" => additive(Sum::difference(a(), b(), cx.scc())),
        "LSHL1_ADD" => scaled_sum(1),
        "LSHL2_ADD" => scaled_sum(2),
        "LSHL3_ADD" => scaled_sum(3),
        "LSHL4_ADD" => scaled_sum(4),
        "MUL" => plain(low_product(cx, a(), b())),
        "MULK" => plain(low_product(cx, a(), short(cx, true))),
        "MUL_HI" => plain(product(a(), b(), signed).high(32)),
        "MIN" => (Some(a().min(b(), signed)), Some(a().less(b(), signed))),
        "MAX" => {
            // The manuals up to RDNA3 and CDNA2 have `>`, and the later ones `>=`.
            let tie = a().equals(b()) & cx.perhaps("S_MAX selects the first of equals");
            (Some(a().max(b(), signed)), Some(b().less(a(), signed) | tie))
        }
        "ABS" => tested(magnitude(a())),
        "ABSDIFF" => tested(magnitude(a() - b())),

        "NOT" => tested(!a()),
        "OR" => tested(disjoint_or(cx, a(), b())),
        "AND" | "XOR" | "ANDN2" | "ORN2" | "NAND" | "NOR" | "XNOR" => tested(logic(name.stem, a(), b())?),
        "LSHL" => tested(shifted_left(cx, a(), amount(Src1))),
        "LSHR" | "ASHR" => tested(shifted_right(cx, a(), amount(Src1), signed)),
        "BFE" => {
            let count = cx.source(Src1, 32).field(16, 7).resize(width).min(u64::from(width), false);
            tested(bit_field(a(), amount(Src1), count, signed))
        }
        "BFM" => plain(low_ones(amount(Src0)) << amount(Src1)),
        "BITSET0" => plain(cx.source(Old, width) & !(cx.constant(1, width) << amount(Src0))),
        "BITSET1" => plain(cx.source(Old, width) | cx.constant(1, width) << amount(Src0)),
        "BITCMP0" => (None, Some(!(a() >> amount(Src1)).bit(0))),
        "BITCMP1" => (None, Some((a() >> amount(Src1)).bit(0))),
        "SEXT" => plain(a().low(width).extend(32, true)),
        "PACK_LL" => plain(b().low(16).above(a().low(16))),
        "PACK_LH" => plain(b().high(16).above(a().low(16))),
        "PACK_HL" => plain(b().low(16).above(a().high(16))),
        "PACK_HH" => plain(b().high(16).above(a().high(16))),

        "BREV" => plain(a().unary(Operator::Reverse)),
        "BCNT0" => tested((!a()).unary(Operator::CountOnes).low(32)),
        "BCNT1" => tested(a().unary(Operator::CountOnes).low(32)),
        "FF0" => plain(first_one(!a(), Operator::TrailingZeros)),
        "FF1" => plain(first_one(a(), Operator::TrailingZeros)),
        "FLBIT" => plain(first_from_top(a(), signed)),
        "WQM" => tested(cx.whole_quads(a())),
        "QUADMASK" => tested(Bits::join(a().split(4).map(Bits::is_nonzero)).resize(width)),
        "BITREPLICATE" => plain(Bits::join(a().split(1).map(|bit| bit.extend(2, true)))),
        _ => return None,
    })
}
