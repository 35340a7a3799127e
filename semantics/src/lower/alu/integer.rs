//! Integer operations of the vector unit, and the pieces that the scalar unit shares with it.

use gcn_tv_mir::Role::{self, Src0, Src1, Src2};
use gcn_tv_mir::{Encoding, Feature, InstFlags, Number, Traits};

use super::Typed;
use super::results::Outcome;
use super::sources::{NEG, OP_SEL_HI, Sources};
use crate::float::Format;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::operator::{Operator, ones};

pub(super) fn operation<'a>(x: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    let (cx, width, signed) = (x.cx, name.width, name.is_signed());
    if !matches!(width, 16 | 32 | 64) || cx.inst.opcode.is(Traits::DOT) {
        return narrow(x, name);
    }
    let [a, b, c] = [Src0, Src1, Src2].map(|role| move || x.int(role, width));
    let amount = |role| wrapped(x.int(role, width.min(32)), width);
    let (min, max) = (|a: Bits<'a>, b| a.min(b, signed), |a: Bits<'a>, b: Bits<'a>| a.max(b, signed));
    let none = cx.constant(0, 1);
    Some(Outcome::from(match name.stem {
        "MOV" => a(),
        "CNDMASK" => {
            let format = [Format::F16, Format::F32, Format::F64][usize::from(width / 32)];
            x.condition().select(x.real(Src1, format).bits, x.real(Src0, format).bits)
        }

        "ADD" | "ADD_NC" | "ADD_CO" => return Some(additive(x, name, Sum::of(a(), b(), none))),
        "SUB" | "SUB_NC" | "SUB_CO" => return Some(additive(x, name, Sum::difference(a(), b(), none))),
        "SUBREV" | "SUBREV_CO" => return Some(additive(x, name, Sum::difference(b(), a(), none))),
        "ADDC" => return Some(additive(x, name, Sum::of(a(), b(), x.condition()))),
        "SUBB" => return Some(additive(x, name, Sum::difference(a(), b(), x.condition()))),
        "SUBBREV" => return Some(additive(x, name, Sum::difference(b(), a(), x.condition()))),
        "ADD3" => a() + b() + c(),
        "XAD" => (a() ^ b()) + c(),
        "ADD_LSHL" => (a() + b()) << amount(Src2),
        "LSHL_ADD" if width == 64 && cx.target_has(Feature::Gfx1250Insts) => {
            let count = amount(Src1) & 7;
            (a() << count.below(5).select(count, 0)) + c()
        }
        "LSHL_ADD" if width == 64 => (a() << (amount(Src1) & 7)) + c(),
        "ADD_MIN" | "ADD_MAX" => {
            let sum = Sum::of(a(), b(), none).in_width(64, signed).saturate(width, signed);
            if name.stem == "ADD_MIN" { min(sum, c()) } else { max(sum, c()) }
        }
        "LSHL_ADD" => (a() << amount(Src1)) + c(),

        "MUL_LO" => low_product(cx, a(), b()),
        "MUL" if width == 64 => low_product(cx, a(), b()),
        "MAD" if width == 32 && name.result.is_none() => a() * b() + c(),
        "MAD_NC" => product(a(), b(), signed) + x.int(Src2, 64),
        "MUL_HI" => product(a(), b(), signed).high(32),
        "MAD" if width == 16 => {
            return Some(multiply_add(x, a(), b(), x.int(Src2, name.result.map_or(16, |ty| ty.width)), signed));
        }
        "MAD" => {
            let (product, c) = (product(a(), b(), signed), x.int(Src2, 64));
            let sum = product + c;
            let carry = if signed { sum.below(c) ^ product.sign() ^ c.sign() } else { sum.below(c) };
            return Some(Outcome::from(sum).with_carry(carry));
        }

        "MIN" | "MAX" | "MIN3" | "MAX3" | "MINMAX" | "MAXMIN" | "MED3" => {
            let (a, b) = (a(), b());
            // One of the sources needs no clamping.
            return Some(Outcome::clamped(match name.stem {
                "MIN" => min(a, b),
                "MAX" => max(a, b),
                "MIN3" => min(min(a, b), c()),
                "MAX3" => max(max(a, b), c()),
                "MINMAX" => max(min(a, b), c()),
                "MAXMIN" => min(max(a, b), c()),
                _ => max(min(a, b), min(max(a, b), c())),
            }));
        }

        "NOT" => !a(),
        "AND" => a() & b(),
        "OR" => disjoint_or(cx, a(), b()),
        "XOR" => a() ^ b(),
        "XNOR" => !(a() ^ b()),
        "OR3" => a() | b() | c(),
        "XOR3" => a() ^ b() ^ c(),
        "AND_OR" => a() & b() | c(),
        "LSHL_OR" => a() << amount(Src1) | c(),
        "BFI" => {
            let mask = a();
            mask & b() | !mask & c()
        }
        // In VOPD3 these stand for the plain operations, and should be the same terms.
        "BITOP3" if cx.inst.imm(Src2) == Some(0) && width == 32 => match cx.field(Role::BitOp) & 0x55 {
            0x40 => a() & b(),
            0x54 => a() | b(),
            0x14 => a() ^ b(),
            0x41 => !(a() ^ b()),
            table => truth_table(table, &[a(), b(), c()]),
        },
        "BITOP3" => truth_table(cx.field(Role::BitOp), &[a(), b(), c()]),

        "LSHL" => shifted_left(cx, a(), amount(Src1)),
        "LSHR" | "ASHR" => shifted_right(cx, a(), amount(Src1), signed),
        "LSHLREV" => shifted_left(cx, b(), amount(Src0)),
        "LSHRREV" | "ASHRREV" => shifted_right(cx, b(), amount(Src0), signed),
        "BFE" => bit_field(a(), amount(Src1), amount(Src2), signed),
        "BFM" => low_ones(amount(Src0)) << amount(Src1),
        "ALIGNBIT" => (a().above(b()) >> wrapped(x.int(Src2, 16), 32).resize(64)).low(32),
        "ALIGNBYTE" => (a().above(b()) >> ((x.int(Src2, 16) & 3) << 3).resize(64)).low(32),
        "PERM" => {
            let bytes = a().above(b());
            Bits::join(c().split(8).map(|selector| permuted_byte(bytes, selector)))
        }

        "PRNG" => a() << 1 ^ a().sign().select(cx.constant(197, 32), 0),
        "BFREV" => a().unary(Operator::Reverse),
        "FFBL" => first_one(a(), Operator::TrailingZeros),
        "FFBH" => first_from_top(a(), signed),
        "BCNT" => a().unary(Operator::CountOnes) + b(),
        "MBCNT_LO" => (a() & low_ones(cx.lane())).unary(Operator::CountOnes) + b(),
        "MBCNT_HI" => (a() & low_ones(cx.lane().resize(64)).high(32)).unary(Operator::CountOnes) + b(),

        "CVT" => a().extend(32, signed),
        "CVT_PK" => Bits::join([a(), b()].map(|it| it.extend(64, signed).saturate(16, signed))),
        "SAT_PK" => Bits::join(x.int(Src0, 32).split(16).map(|half| half.saturate(8, false))),
        "SAD" => return Some(accumulated(x, absolute_differences(x, width, false))),
        _ => return None,
    }))
}

/// Operations on fields that are narrower than their registers.
fn narrow<'a>(x: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    let signed = name.is_signed();
    let [a, b, c] = [Src0, Src1, Src2].map(|role| move || x.int(role, 32));
    Some(Outcome::from(match (name.stem, name.width) {
        ("MUL", 24) => {
            return Some(multiply_add(x, a().low(24), b().low(24), x.cx.constant(0, 32), signed));
        }
        ("MAD", 24) => return Some(multiply_add(x, a().low(24), b().low(24), c(), signed)),
        ("MUL_HI", 24) => product(a().low(24), b().low(24), signed).high(32),
        ("SAD", 8) => return Some(accumulated(x, absolute_differences(x, 8, false))),
        ("MSAD", 8) => return Some(accumulated(x, absolute_differences(x, 8, true))),
        ("SAD_HI", 8) => return Some(accumulated(x, absolute_differences(x, 8, false) << 16)),
        ("LERP", 8) => {
            let bytes = a().split(8).zip(b().split(8)).zip(c().split(8));
            Bits::join(bytes.map(|((a, b), up)| (a.resize(9) + b.resize(9) + up.bit(0).resize(9)).high(8)))
        }
        _ if x.cx.inst.opcode.is(Traits::DOT) => return dot(x, name.width, [signed; 3], 0),
        _ => return None,
    }))
}

/// `V_DOT4_I32_IU8` and `V_DOT8_I32_IU4`, where a source's `neg` bit says that it is signed.
pub(super) fn mixed_sign_dot(x: Sources) -> Option<Outcome> {
    let width = x.cx.inst.opcode.source_type().filter(|ty| ty.number == Number::EitherSign)?.width;
    dot(x, width, [x.modifiers(Src0) & NEG != 0, x.modifiers(Src1) & NEG != 0, true], NEG)
}

fn dot(x: Sources, width: u8, signed: [bool; 3], used_modifiers: u64) -> Option<Outcome> {
    // Only pairs can be read otherwise than in place, and that is not modelled.
    let in_place = if width == 16 && x.cx.inst.opcode.encoding == Encoding::Packed { OP_SEL_HI } else { 0 };
    let is_plain = |role| x.modifiers(role) & !used_modifiers & (in_place | !OP_SEL_HI) == in_place;
    if !is_plain(Src0) || !is_plain(Src1) || x.modifiers(Src2) & !OP_SEL_HI != 0 {
        return None;
    }
    let wide = if x.clamps() { 64 } else { 32 };
    let pairs = x.whole(Src0, 32).split(width).zip(x.whole(Src1, 32).split(width));
    let products = pairs.map(|(a, b)| a.extend(wide, signed[0]) * b.extend(wide, signed[1]));
    let sum = products.fold(x.whole(Src2, 32).extend(wide, signed[2]), |sum, product| sum + product);
    Some(Outcome::clamped(if x.clamps() { sum.saturate(32, signed[2]) } else { sum }))
}

/// A sum or a difference, with a carry or a borrow coming in.
#[derive(Clone, Copy)]
pub(super) struct Sum<'a> {
    terms: [Bits<'a>; 3],
    subtracts: bool,
}

impl<'a> Sum<'a> {
    pub(super) fn of(a: Bits<'a>, b: Bits<'a>, carry: Bits<'a>) -> Self {
        Self { terms: [a, b, carry], subtracts: false }
    }

    pub(super) fn difference(a: Bits<'a>, b: Bits<'a>, borrow: Bits<'a>) -> Self {
        Self { terms: [a, b, borrow], subtracts: true }
    }

    fn in_width(self, width: u8, signed: bool) -> Bits<'a> {
        let [a, b, carry] = self.terms;
        let (a, b, carry) = (a.extend(width, signed), b.extend(width, signed), carry.resize(width));
        if self.subtracts { a - b - carry } else { a + b + carry }
    }

    /// The wrapped result, of which the instruction's `nuw` and `nsw` are assumed.
    pub(super) fn value(self, cx: Context<'a>) -> Bits<'a> {
        let [a, b, carry] = self.terms;
        let result = self.in_width(a.width, false);
        match carry.as_constant() == Some(0) && cx.field(Role::Clamp) == 0 {
            true if a.width <= 32 => {
                cx.promise(InstFlags::NO_UNSIGNED_WRAP, || !self.carry());
                cx.promise(InstFlags::NO_SIGNED_WRAP, || !self.overflow());
            }
            true => {
                let wraps = || if self.subtracts { a.below(b) } else { result.below(a) };
                cx.keep_in_runs(InstFlags::NO_UNSIGNED_WRAP, || !wraps());
                let signs_allow = || if self.subtracts { a ^ b } else { !(a ^ b) };
                cx.keep_in_runs(InstFlags::NO_SIGNED_WRAP, || !(signs_allow() & (a ^ result)).sign());
            }
            false => {}
        }
        result
    }

    pub(super) fn carry(self) -> Bits<'a> {
        self.in_width(self.terms[0].width + 1, false).sign()
    }

    pub(super) fn overflow(self) -> Bits<'a> {
        let wide = self.in_width(self.terms[0].width + 1, true);
        wide.sign() ^ wide.bit(wide.width - 2)
    }
}

pub(super) fn shifted_left<'a>(cx: Context<'a>, value: Bits<'a>, amount: Bits<'a>) -> Bits<'a> {
    let result = value << amount;
    cx.promise(InstFlags::NO_UNSIGNED_WRAP, || result.shift_right(amount, false).equals(value));
    cx.promise(InstFlags::NO_SIGNED_WRAP, || result.shift_right(amount, true).equals(value));
    result
}

pub(super) fn shifted_right<'a>(cx: Context<'a>, value: Bits<'a>, amount: Bits<'a>, signed: bool) -> Bits<'a> {
    cx.promise(InstFlags::EXACT, || (value & low_ones(amount)).equals(0));
    value.shift_right(amount, signed)
}

/// The wrapped product. What the flags of a 64-bit one say has no room in a value, so they stay claims.
pub(super) fn low_product<'a>(cx: Context<'a>, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    let result = a * b;
    for (flag, signed) in [(InstFlags::NO_UNSIGNED_WRAP, false), (InstFlags::NO_SIGNED_WRAP, true)] {
        if a.width <= 32 {
            cx.promise(flag, || (a.extend(64, signed) * b.extend(64, signed)).equals(result.extend(64, signed)));
        } else {
            // That is enough for either flag, and a run may assume more than it must.
            let zeros = |factor: Bits<'a>| factor.unary(Operator::LeadingZeros).resize(32);
            cx.keep_in_runs(flag, || !(zeros(a) + zeros(b)).below(65));
        }
    }
    result
}

pub(super) fn disjoint_or<'a>(cx: Context<'a>, a: Bits<'a>, b: Bits<'a>) -> Bits<'a> {
    cx.promise(InstFlags::DISJOINT, || (a & b).equals(0));
    a | b
}

fn additive<'a>(x: Sources<'a>, name: Typed, sum: Sum<'a>) -> Outcome<'a> {
    let outcome = Outcome::clamped(match x.clamps() {
        true => sum.in_width(64, name.is_signed()).saturate(name.width, name.is_signed()),
        false => sum.value(x.cx),
    });
    let carries = matches!(name.stem, "ADD_CO" | "SUB_CO" | "SUBREV_CO" | "ADDC" | "SUBB" | "SUBBREV");
    if carries { outcome.with_carry(sum.carry()) } else { outcome }
}

/// The whole product, in 64 bits.
pub(super) fn product<'a>(a: Bits<'a>, b: Bits<'a>, signed: bool) -> Bits<'a> {
    a.extend(64, signed) * b.extend(64, signed)
}

/// `a * b + c`, as wide as `c`.
fn multiply_add<'a>(x: Sources<'a>, a: Bits<'a>, b: Bits<'a>, c: Bits<'a>, signed: bool) -> Outcome<'a> {
    Outcome::clamped(match x.clamps() {
        true => (product(a, b, signed) + c.extend(64, signed)).saturate(c.width, signed),
        false => a.extend(c.width, signed) * b.extend(c.width, signed) + c,
    })
}

/// A count of bits modulo `width`, in that width.
pub(super) fn wrapped(amount: Bits, width: u8) -> Bits {
    amount.resize(width) & u64::from(width - 1)
}

/// The value whose low `count` bits are set.
pub(super) fn low_ones(count: Bits) -> Bits {
    (count.constant(1, count.width) << count) - 1
}

/// `count`, which is at most the width, bits of `value` from `offset` on.
pub(super) fn bit_field<'a>(value: Bits<'a>, offset: Bits<'a>, count: Bits<'a>, signed: bool) -> Bits<'a> {
    let (field, rest) = (value.shift_right(offset, signed), || count.constant(value.width.into(), value.width) - count);
    if signed { (field << rest()).shift_right(rest(), true) } else { field & low_ones(count) }
}

/// The number of zeros that `count` finds before a one, or -1 if there is none.
pub(in crate::lower) fn first_one(value: Bits, count: Operator) -> Bits {
    value.equals(0).select(value.constant(ones(32), 32), value.unary(count).low(32))
}

/// The distance from the top to the first one, or if `signed` to the first bit unlike the sign.
pub(super) fn first_from_top(value: Bits, signed: bool) -> Bits {
    let value = if signed { value ^ value.shift_right(u64::from(value.width - 1), true) } else { value };
    first_one(value, Operator::LeadingZeros)
}

/// The bitwise function of `sources` whose values are the bits of `table`, with the first source most significant.
fn truth_table<'a>(table: u64, sources: &[Bits<'a>]) -> Bits<'a> {
    let (first, half) = (sources[0], 1 << (sources.len() - 1));
    let cofactor = |table: u64| match &sources[1..] {
        [] => first.constant((table & 1).wrapping_neg(), first.width),
        rest => truth_table(table, rest),
    };
    first & cofactor(table >> half) | !first & cofactor(table)
}

/// Selectors 0 to 7 name a byte, 8 to 11 the sign of a half, 12 zero, and the rest all ones.
fn permuted_byte<'a>(bytes: Bits<'a>, selector: Bits<'a>) -> Bits<'a> {
    match selector.as_constant() {
        Some(byte @ 0..8) => bytes.field(byte as u8 * 8, 8),
        _ => {
            let from = |bit: Bits<'a>| bytes >> bit.resize(64);
            let sign = from((selector & 3) << 4 | 15).bit(0).extend(8, true);
            let fixed = (!selector.equals(12)).extend(8, true);
            selector.below(8).select(from(selector << 3).low(8), selector.below(12).select(sign, fixed))
        }
    }
}

/// `value` plus the third source, without a sign.
fn accumulated<'a>(x: Sources<'a>, value: Bits<'a>) -> Outcome<'a> {
    let sum = value + x.int(Src2, 32);
    Outcome::clamped(if x.clamps() { sum.below(value).select(x.cx.constant(ones(32), 32), sum) } else { sum })
}

/// The sum of the distances between the sources' fields; if `masked`, without those where the second is 0.
fn absolute_differences(x: Sources, width: u8, masked: bool) -> Bits {
    let pairs = x.int(Src0, 32).split(width).zip(x.int(Src1, 32).split(width));
    pairs.fold(x.cx.constant(0, 32), |sum, (a, b)| {
        // Swapped sources give the same term this way.
        let [up, down] = [(a, b), (b, a)].map(|(high, low)| low.less(high, false).select(high - low, 0));
        let distance = (up | down).resize(32);
        sum + if masked { b.is_nonzero().select(distance, 0) } else { distance }
    })
}
