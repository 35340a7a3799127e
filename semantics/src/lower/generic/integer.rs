//! Generic operations on integers and pointers.

use gcn_tv_mir::{InstFlags, Operand};

use super::elements::Args;
use super::{Reading, Wide, division};
use crate::lower::alu::first_one;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::operator::Operator::{self, ShiftLeft, ShiftRight, ShiftRightSigned};
use crate::operator::ones;
use crate::program::{Given, Nature, Op};
use crate::translate::{constant_words, space};

pub(super) fn lower(cx: Context, name: &str) -> Option<()> {
    cx.for_each_element(|x| operation(x, name))
}

fn operation<'a>(x: &Args<'a>, name: &str) -> Option<Wide<'a>> {
    let (cx, width, signed) = (x.cx, x.width, name.starts_with('S'));
    let both = || x.get(0).zip(x.get(1)).filter(|(a, b)| a.width() == b.width());
    Some(match name {
        "CONSTANT" | "FCONSTANT" => {
            Wide::join(constant_words(cx.inst)?.into_iter().map(|word| cx.constant(word, 64))).extend(width, true)
        }
        "FRAME_INDEX" | "GLOBAL_VALUE" => cx.source_at(1, u8::try_from(width).ok().filter(|&it| it <= 64)?).into(),
        "ASSERT_ZEXT" | "ASSERT_SEXT" | "ASSERT_ALIGN" | "CONSTANT_FOLD_BARRIER" => x.get(0)?,
        "FREEZE" => {
            let source = x.peek(0)?;
            let arbitrary = |dword: Bits<'a>| cx.nodes().push(Op::Arbitrary(None), dword.width, dword.per_lane);
            match source.poison.as_constant() != Some(0) && cx.reading().keeps_poison_apart() {
                true => Wide::join(source.bits.split(32).map(|dword| {
                    let frozen = source.poison.select(arbitrary(dword), dword);
                    if cx.reading().chooses() { cx.either(vec![dword, frozen]) } else { frozen }
                })),
                false => source.bits,
            }
        }
        "SELECT" => {
            let (condition, then, otherwise) = (x.get(0)?.bits(0, 1), x.peek(1)?, x.peek(2)?);
            x.spoil(|| condition.select(then.poison, otherwise.poison));
            let chosen = Wide::select(condition, &then.bits, &otherwise.bits);
            let root = super::forms::guards_root(x)
                .and_then(|is_then| if is_then { then.bits } else { otherwise.bits }.narrow());
            let chosen =
                chosen.narrow().zip(root).map_or(chosen, |(chosen, root)| cx.either(vec![chosen, root]).into());
            super::freedom::of_choice(x, chosen)
        }
        "ICMP" => Wide::from(compare(x)?).extend(width, false),
        "SCMP" | "UCMP" => {
            let (a, b) = both()?;
            let greater = Wide::from(b.less(&a, signed)).extend(width, false);
            Wide::select(a.less(&b, signed), &greater.number(-1), &greater)
        }

        "TRUNC" => {
            let (a, result) = x.get(0).map(|a| (a.clone(), a.low(width)))?;
            x.flag(InstFlags::NO_UNSIGNED_WRAP, || !result.extend(a.width(), false).equals(&a));
            x.flag(InstFlags::NO_SIGNED_WRAP, || !result.extend(a.width(), true).equals(&a));
            result
        }
        "ZEXT" | "SEXT" | "PTRTOINT" | "INTTOPTR" => {
            let a = x.get(0)?;
            x.flag(InstFlags::NON_NEGATIVE, || a.sign());
            a.extend(width, signed)
        }
        "ANYEXT" => {
            let a = x.get(0)?;
            let rest = a.extend(width, false).field(a.width(), width.checked_sub(a.width())?);
            Wide::concatenate([a, rest.map(|limb| limb.loosen(cx.always(), ones(limb.width)))])
        }
        "SEXT_INREG" => {
            x.get(0)?.low(u32::try_from(x.operand(1)?.as_imm()?).ok().filter(|&it| it > 0)?).extend(width, true)
        }
        "ADDRSPACE_CAST" => cast_pointer(x)?,

        "AND" => both().map(|(a, b)| a.zip(&b, |a, b| a & b))?,
        "XOR" => both().map(|(a, b)| a.zip(&b, |a, b| a ^ b))?,
        "OR" => {
            let (a, b) = both()?;
            x.flag(InstFlags::DISJOINT, || !a.zip(&b, |a, b| a & b).is_zero());
            a.zip(&b, |a, b| a | b)
        }
        "PTRMASK" => {
            let (pointer, mask) = (x.get(0)?, x.get(1)?);
            let kept = pointer.number(-1).field(mask.width(), width.saturating_sub(mask.width()));
            pointer.zip(&Wide::concatenate([mask, kept]).low(width), |a, b| a & b)
        }
        "PTR_ADD" => pointer_sum(x)?,

        "ADD" | "SUB" | "MUL" => {
            let ((a, b), operation) = (both()?, Arithmetic::named(name)?);
            x.flag(InstFlags::NO_UNSIGNED_WRAP, || operation.overflows(&a, &b, false));
            x.flag(InstFlags::NO_SIGNED_WRAP, || operation.overflows(&a, &b, true));
            operation.apply(&a, &b)
        }
        "UADDO" | "SADDO" | "USUBO" | "SSUBO" | "UMULO" | "SMULO" => {
            let ((a, b), operation) = (both()?, Arithmetic::named(&name[1..4])?);
            if x.result == 0 { operation.apply(&a, &b) } else { operation.overflows(&a, &b, signed).into() }
                .extend(width, false)
        }
        "UADDE" | "USUBE" => {
            let ((a, b), operation) = (both()?, Arithmetic::named(&name[1..4])?);
            let [a, b, carry] = [&a, &b, &x.get(2)?.low(1)].map(|it| it.extend(a.width() + 1, false));
            let sum = operation.apply(&operation.apply(&a, &b), &carry);
            if x.result == 0 { sum } else { sum.sign().into() }.extend(width, false)
        }
        "UADDSAT" | "SADDSAT" | "USUBSAT" | "SSUBSAT" => {
            let ((a, b), operation) = (both()?, Arithmetic::named(&name[1..4])?);
            let limit = if signed { signed_limit(&a) } else { a.number(if name == "UADDSAT" { -1 } else { 0 }) };
            Wide::select(operation.overflows(&a, &b, signed), &limit, &operation.apply(&a, &b))
        }
        "UMULH" | "SMULH" => both().map(|(a, b)| high_product(&a, &b, signed))?,
        "UDIV" | "SDIV" | "UREM" | "SREM" | "UDIVREM" | "SDIVREM" => {
            division::divide(x, signed, &name[1..] == "REM" || x.result == 1)?
        }

        "SMIN" | "UMIN" => both().map(|(a, b)| Wide::select(a.less(&b, signed), &a, &b))?,
        "SMAX" | "UMAX" => both().map(|(a, b)| Wide::select(a.less(&b, signed), &b, &a))?,
        "ABS" => {
            let a = x.get(0)?;
            x.flag(InstFlags::NO_SIGNED_WRAP, || a.equals(&a.least_signed()));
            a.negated_if(a.sign())
        }

        "SHL" | "USHLSAT" | "SSHLSAT" => {
            let (a, amount) = (x.get(0)?, shift_amount(x, 1)?);
            let result = a.shift(ShiftLeft, amount);
            let loses = |back| !result.shift(back, amount).equals(&a);
            x.flag(InstFlags::NO_UNSIGNED_WRAP, || loses(ShiftRight));
            x.flag(InstFlags::NO_SIGNED_WRAP, || loses(ShiftRightSigned));
            match name {
                "USHLSAT" => Wide::select(loses(ShiftRight), &a.number(-1), &result),
                "SSHLSAT" => Wide::select(loses(ShiftRightSigned), &signed_limit(&a), &result),
                _ => result,
            }
        }
        "LSHR" | "ASHR" => {
            let (a, amount) = (x.get(0)?, shift_amount(x, 1)?);
            let lost = || a.number(1).shift(ShiftLeft, amount).subtract(&a.number(1));
            x.flag(InstFlags::EXACT, || !a.zip(&lost(), |a, lost| a & lost).is_zero());
            a.shift(if name == "ASHR" { ShiftRightSigned } else { ShiftRight }, amount)
        }
        "FSHL" | "FSHR" => both().and_then(|(a, b)| funnel(cx, [a, b], &x.get(2)?, name == "FSHL"))?,
        "ROTL" | "ROTR" => funnel(cx, [x.get(0)?, x.get(0)?], &x.get(1)?, name == "ROTL")?,
        "UBFX" | "SBFX" => {
            let [a, low, count] = [x.get(0)?, x.get(1)?, x.get(2)?].map(|it| it.narrow());
            let (a, low, count) = (a?, low?.resize(width as u8), count?.resize(width as u8));
            // The field must lie within its source. The combiner's own may end beyond it, and means zeros there.
            if x.cx.reading().is_strict() {
                let fits = |bits: Bits<'a>| bits.below(u64::from(width) + 1);
                x.spoil(|| !(fits(low) & fits(count) & fits(low + count) & count.is_nonzero()));
            }
            let rest = a.constant(width.into(), a.width) - count;
            (a >> low << rest).shift_right(rest, signed).into()
        }

        "CTPOP" => x.get(0)?.count(Operator::CountOnes).extend(width, false),
        "CTLZ" | "CTTZ" | "CTLZ_ZERO_UNDEF" | "CTTZ_ZERO_UNDEF" => {
            let a = x.get(0)?;
            let operator = if name.starts_with("CTLZ") { Operator::LeadingZeros } else { Operator::TrailingZeros };
            let mut count = a.count(operator);
            if let Some(dword) =
                a.narrow().filter(|it| it.width == 32 && !name.ends_with("UNDEF") && cx.reading().chooses())
            {
                count = cx.either(vec![count.bits(0, 32), first_one(dword, operator).min(32, false)]).into();
            }
            let count = count.extend(width, false);
            if name.ends_with("UNDEF") {
                x.spoil(|| a.is_zero());
                // The hardware gives -1, which reaches a 64-bit result as one dword.
                let none = count.number(-1).low(width.min(32)).extend(width, false);
                return Some(Wide::select(a.is_zero(), &none, &count));
            }
            count
        }
        "BSWAP" => Wide::join(x.get(0)?.split(8).rev()),
        "BITREVERSE" => Wide::join(x.get(0)?.limbs().iter().rev().map(|limb| limb.unary(Operator::Reverse))),
        _ => return None,
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Arithmetic {
    Add,
    Subtract,
    Multiply,
}

impl Arithmetic {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "ADD" => Self::Add,
            "SUB" => Self::Subtract,
            "MUL" => Self::Multiply,
            _ => return None,
        })
    }

    fn apply<'a>(self, a: &Wide<'a>, b: &Wide<'a>) -> Wide<'a> {
        match self {
            Self::Add => a.add(b),
            Self::Subtract => a.subtract(b),
            Self::Multiply => a.multiply(b),
        }
    }

    fn overflows<'a>(self, a: &Wide<'a>, b: &Wide<'a>, signed: bool) -> Bits<'a> {
        let width = a.width();
        let room = if self == Self::Multiply { (2 * width).max(64) } else { width + 1 };
        let exact = self.apply(&a.extend(room, signed), &b.extend(room, signed));
        match self {
            Self::Multiply => !exact.equals(&self.apply(a, b).extend(room, signed)),
            _ if signed => exact.sign() ^ exact.bits(width - 1, 1),
            _ => exact.sign(),
        }
    }
}

pub(super) fn high_product<'a>(a: &Wide<'a>, b: &Wide<'a>, signed: bool) -> Wide<'a> {
    let width = a.width();
    match a.narrow().zip(b.narrow()).filter(|_| width == 64) {
        Some((a, b)) => by_halves(a, b, signed).into(),
        None => a.extend(2 * width, signed).multiply(&b.extend(2 * width, signed)).field(width, width),
    }
}

/// The high half of a product of 64 bits, from four of 32, which are added up in llc's order.
fn by_halves<'a>(a: Bits<'a>, b: Bits<'a>, signed: bool) -> Bits<'a> {
    let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|it| [it.low(32).resize(64), it.high(32).resize(64)]);
    let first = ((a_low * b_low).high(32).resize(64) + a_low * b_high).waypoint();
    let second = a_high * b_low;
    let carry = (first.low(32).resize(33) + second.low(32).resize(33)).high(1);
    let middle = first.high(32).resize(33) + second.high(32).resize(33) + carry.resize(33);
    let top = a.high(32).extend(64, signed) * b.high(32).extend(64, signed);
    let top = (top.high(32) + middle.high(1).resize(32)).waypoint().above(top.low(32));
    let mut sum = (middle.low(32).waypoint().resize(64) + top).waypoint();
    for (negative, other) in [(a, b_low), (b, a_low)].into_iter().filter(|_| signed) {
        sum = negative.sign().select((sum - other).waypoint(), sum).waypoint();
    }
    sum
}

/// The signed number that is farthest from 0 in the direction of `value`.
fn signed_limit<'a>(value: &Wide<'a>) -> Wide<'a> {
    Wide::select(value.sign(), &value.least_signed(), &value.least_signed().map(|limb| !limb))
}

/// The word of an operand such as `intpred(eq)`.
pub(super) fn predicate(operand: &Operand) -> Option<&str> {
    let Operand::Text(text) = operand else { return None };
    text.split_once('(')?.1.strip_suffix(')')
}

fn compare<'a>(x: &Args<'a>) -> Option<Bits<'a>> {
    let (predicate, (a, b)) =
        (predicate(x.operand(0)?)?, x.get(1).zip(x.get(2)).filter(|(a, b)| a.width() == b.width())?);
    x.flag(InstFlags::SAME_SIGN, || a.sign() ^ b.sign());
    let signed = predicate.starts_with('s');
    Some(match predicate {
        "eq" => a.equals(&b),
        "ne" => !a.equals(&b),
        "ult" | "slt" => a.less(&b, signed),
        "ugt" | "sgt" => b.less(&a, signed),
        "uge" | "sge" => !a.less(&b, signed),
        "ule" | "sle" => !b.less(&a, signed),
        _ => return None,
    })
}

/// An amount of the width or more gives poison. The hardware then uses its low bits.
fn shift_amount<'a>(x: &Args<'a>, source: usize) -> Option<Bits<'a>> {
    let amount = x.get(source)?;
    let wide = amount.extend(amount.width().max(32), false);
    x.spoil(|| !wide.less(&wide.number(x.width.into()), false));
    Some(wide.bits(0, x.width.max(16).next_power_of_two().ilog2()))
}

/// One half of `high` above `low`, after a shift by `amount` modulo the width of either.
fn funnel<'a>(cx: Context<'a>, [high, low]: [Wide<'a>; 2], amount: &Wide<'a>, is_left: bool) -> Option<Wide<'a>> {
    let width = high.width();
    let amount = match amount.as_constant() {
        Some(amount) => cx.constant(amount % u64::from(width), 32),
        None if width.is_power_of_two() => amount.extend(32, false).narrow()? & u64::from(width - 1),
        None => {
            let amount = amount.extend(amount.width().max(32), false);
            division::exact(cx, &amount, &amount.number(width.into()), true).bits(0, 32)
        }
    };
    let both = Wide::concatenate([low, high]);
    Some(if is_left {
        both.shift(ShiftLeft, amount).field(width, width)
    } else {
        both.shift(ShiftRight, amount).low(width)
    })
}

/// Only as many low bits of a pointer change as the offset has.
fn pointer_sum<'a>(x: &Args<'a>) -> Option<Wide<'a>> {
    let (cx, pointer, offset) = (x.cx, x.get(0)?, x.get(1)?);
    let (base, rest) =
        (pointer.low(offset.width()), pointer.field(offset.width(), x.width.checked_sub(offset.width())?));
    let (sum, address_space) = (base.add(&offset), x.source_type(0)?.address_space()?);
    x.flag(InstFlags::NO_UNSIGNED_WRAP, || Arithmetic::Add.overflows(&base, &offset, false));
    if cx.inst.flags.contains(InstFlags::NO_UNSIGNED_SIGNED_WRAP) {
        x.spoil(|| Arithmetic::Add.overflows(&base, &offset, false) ^ offset.sign());
    }
    if cx.inst.flags.contains(InstFlags::IN_BOUNDS) {
        x.spoil(|| match address_space {
            _ if cx.reading() == Reading::Compared => cx
                .core("leaves its object", &[pointer.limbs(), offset.limbs()].concat(), None, Nature::Unmodelled)
                .get(0, 1),
            // No object lies at null, across the edge of an aperture, or in the upper half of LDS or scratch.
            space::FLAT => {
                let meets_null = match cx.function().has_attribute("null_pointer_is_valid") {
                    true => cx.never(),
                    false => (base.is_zero() | sum.is_zero()) & !offset.is_zero(),
                };
                [Given::SharedAperture, Given::PrivateAperture].into_iter().fold(meets_null, |any, given| {
                    let aperture = cx.given(given);
                    any | base.bits(32, 32).equals(aperture) ^ sum.bits(32, 32).equals(aperture)
                })
            }
            space::LOCAL | space::PRIVATE => (base.sign() | sum.sign()) & !offset.is_zero(),
            _ => cx.never(),
        });
    }
    Some(Wide::concatenate([sum, rest]))
}

/// The aperture may be a second source. Null is -1 in LDS and scratch, unless the flag `nuw` says that it does not occur.
fn cast_pointer<'a>(x: &Args<'a>) -> Option<Wide<'a>> {
    let (cx, pointer) = (x.cx, x.get(0)?);
    let (from, to) = (x.source_type(0)?.address_space()?, cx.type_at(0)?.address_space()?);
    let or_null =
        |is_null: Bits<'a>, null: i64, result: Wide<'a>| match cx.inst.flags.contains(InstFlags::NO_UNSIGNED_WRAP) {
            true => {
                x.spoil(|| is_null);
                result
            }
            false => Wide::select(is_null, &result.number(null), &result),
        };
    let aperture = |space| match x.peek(1) {
        Some(given) => given.bits,
        None => cx.given(if space == space::LOCAL { Given::SharedAperture } else { Given::PrivateAperture }).into(),
    };
    let own_scratch = cx
        .target_has(gcn_tv_mir::Feature::GloballyAddressableScratch)
        .then_some(|| crate::lower::memory::own_flat_scratch(cx));
    Some(match (from, to, own_scratch) {
        (space::PRIVATE, space::FLAT, Some(start)) => {
            or_null(pointer.equals(&pointer.number(-1)), 0, (start() + pointer.narrow()?.resize(64)).into())
        }
        (space::FLAT, space::PRIVATE, Some(start)) => {
            if cx.reading().is_strict() {
                let offset = pointer.narrow()? - start();
                x.spoil(|| !pointer.is_zero() & offset.high(32).is_nonzero());
            }
            or_null(
                pointer.is_zero(),
                -1,
                (pointer.bits(0, 32) - crate::lower::memory::flat_scratch_base(cx).low(32)).into(),
            )
        }
        (space::LOCAL | space::PRIVATE, space::FLAT, _) => {
            or_null(pointer.equals(&pointer.number(-1)), 0, Wide::concatenate([pointer, aperture(from)]))
        }
        (space::FLAT, space::LOCAL | space::PRIVATE, _) => {
            if cx.reading().is_strict() {
                x.spoil(|| !pointer.is_zero() & !pointer.field(32, 32).equals(&aperture(to)));
            }
            or_null(pointer.is_zero(), -1, pointer.low(32))
        }
        (space::CONSTANT_32BIT, _, _) if x.width == 64 => {
            Wide::concatenate([pointer, cx.constant(space::high_bits(cx.function()), 32).into()])
        }
        (_, space::CONSTANT_32BIT, _) if pointer.width() == 64 => pointer.low(32),
        (space::BUFFER_RESOURCE, space::BUFFER_POINTER, _) => pointer.extend(x.width, false).shifted_left(32),
        _ if pointer.width() == 64 && x.width == 64 => {
            // A flat pointer into LDS or scratch is no global one.
            let is_in_aperture = || {
                let has = |space| pointer.field(32, 32).equals(&aperture(space));
                let in_scratch = own_scratch.map(|start| pointer.bits(58, 6).equals(start().high(6)));
                has(space::LOCAL) | has(space::PRIVATE) | in_scratch.unwrap_or_else(|| cx.never())
            };
            if cx.reading().is_strict() && from == space::FLAT {
                x.spoil(is_in_aperture);
            } else if to == space::FLAT {
                cx.expects(|| !is_in_aperture());
            }
            pointer
        }
        _ => return None,
    })
}
