//! What LLVM may do with a floating-point operation, beyond computing it as IEEE 754 says.
//!
//! Flags make a result poison or inexact. Even without them, a signalling NaN need not be quieted, and a mode that
//! flushes denormals only allows that.

use gcn_tv_mir::InstFlags;

use super::elements::Args;
use super::float::format_of;
use super::forms::number_at;
use super::{Reading, Wide};
use crate::float::{Format, mode};
use crate::lower::alu::loosened;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;
use crate::operator::ones;
use crate::program::{Field, Nature, Op};

/// The flags under which a result may be computed in any way that is equal on real numbers, or nearly so.
const INEXACT: InstFlags = InstFlags::RECIPROCAL.union(InstFlags::APPROXIMATE).union(InstFlags::REASSOCIATE);

/// The flags under which a proof takes any result that is equal on real numbers.
const FAST: InstFlags = INEXACT.union(InstFlags::NO_NANS).union(InstFlags::NO_INFS).union(InstFlags::NO_SIGNED_ZEROS);

impl<'a> Context<'a> {
    /// Whether a proof may rearrange this instruction.
    pub(super) fn is_relaxed(self) -> bool {
        self.lowering.interface.relaxes && self.reading().chooses() && self.inst.flags.contains(FAST)
    }

    /// A result, or a step towards one, as a proof may choose it under the instruction's flags.
    pub(super) fn flagged(self, result: Real<'a>) -> Real<'a> {
        if !self.is_relaxed() {
            return loosened(self, result);
        }
        let relax = Op::Relax { value: result.bits.value(), format: result.format, mode: result.mode.value() };
        result.with_bits(self.nodes().push(relax, result.bits.width, result.bits.per_lane))
    }

    /// One of several values that are all allowed: that which a proof chooses, and else the first.
    pub(in crate::lower) fn either(self, forms: Vec<Bits<'a>>) -> Bits<'a> {
        if forms.len() == 1 || !self.reading().chooses() {
            return forms[0];
        }
        let (width, per_lane) = (forms[0].width, forms.iter().any(|form| form.per_lane));
        self.nodes().push(Op::Either(forms.into_iter().map(Bits::value).collect()), width, per_lane)
    }
}

/// Any of several results. The first is the likeliest.
pub(super) fn any_of<'a>(x: &Args<'a>, forms: &[Real<'a>]) -> Real<'a> {
    let (cx, first) = (x.cx, forms[0]);
    let bits: Vec<_> = forms.iter().map(|form| form.bits).collect();
    first.with_bits(match cx.reading() {
        Reading::Freest => bits[1..].iter().fold(first.bits, |result, &other| {
            open_where(x, !first.bits.equals(other) & (first.is_number() | first.with_bits(other).is_number()), result)
        }),
        Reading::Compared if forms.len() > 1 => {
            cx.core("one of these", &bits, None, Nature::Unmodelled).get(0, first.bits.width)
        }
        _ => cx.either(bits),
    })
}

/// `bits`, which a counterexample may not rest on where a condition holds.
pub(super) fn open_where<'a>(x: &Args<'a>, condition: Bits<'a>, bits: Bits<'a>) -> Bits<'a> {
    let is_open = x.cx.reading() == Reading::Freest && condition.as_constant() != Some(0);
    if is_open { bits.loosen(condition, ones(bits.width)) } else { bits }
}

/// The same, if the instruction has `flags`.
pub(super) fn open_if<'a>(x: &Args<'a>, flags: InstFlags, condition: Bits<'a>, result: Real<'a>) -> Real<'a> {
    if x.cx.inst.flags.contains(flags) { result.with_bits(open_where(x, condition, result.bits)) } else { result }
}

pub(super) fn spoil_by_flags<'a>(x: &Args<'a>, numbers: &[Real<'a>]) {
    for &number in numbers {
        let (magnitude, infinity) = (|| number.abs().bits, number.format.infinity());
        if x.cx.inst.flags.contains(InstFlags::NO_NANS) {
            x.spoil(|| !magnitude().below(infinity + 1));
        }
        if x.cx.inst.flags.contains(InstFlags::NO_INFS) {
            x.spoil(|| magnitude().equals(infinity));
        }
    }
}

/// Whether a number is a denormal that its mode may flush.
fn may_flush(number: Real) -> Bits {
    !(number.mode & mode::DENORMALS).equals(mode::DENORMALS)
        & (number.abs().bits - 1).below(ones(number.format.fraction_width()))
}

/// Lets an output have a flag that makes no poison only where the input has it.
fn claim_freedoms<'a>(cx: Context<'a>, result: Real<'a>) {
    for flag in cx.inst.flags & (INEXACT | InstFlags::CONTRACT | InstFlags::NO_SIGNED_ZEROS) {
        cx.assert_claim(Field::Flags(flag), result.bits);
    }
}

/// The result of an operation after its fast-math flags.
pub(super) fn of_flags<'a>(x: &Args<'a>, sources: &[Real<'a>], result: Real<'a>) -> Bits<'a> {
    let cx = x.cx;
    spoil_by_flags(x, &[sources, &[result]].concat());
    match cx.reading() {
        Reading::Usual | Reading::Spoilt | Reading::Strict => result.bits,
        Reading::Compared => {
            claim_freedoms(cx, result);
            // The accuracy of `!fpmath`.
            if let Some(text) = cx.inst.operands.last().filter(|it| it.as_reg().is_none()) {
                cx.assert_claim(cx.spelled(text), result.bits);
            }
            result.bits
        }
        Reading::Chosen | Reading::ChosenWithPoison | Reading::Freest => cx.flagged(result).bits,
    }
}

/// The same for an operation that computes, and does not only move bits.
pub(super) fn of_arithmetic<'a>(x: &Args<'a>, sources: &[Real<'a>], result: Real<'a>) -> Bits<'a> {
    let (cx, flags) = (x.cx, x.cx.inst.flags);
    if cx.reading() != Reading::Freest {
        return of_flags(x, sources, result);
    }
    let name = cx.inst.opcode.name;
    let is_inexact = flags.intersects(INEXACT) && !["G_FMIN", "G_FMAX"].iter().any(|it| name.starts_with(it))
        || cx.inst.operands.last().is_some_and(|accuracy| accuracy.as_reg().is_none())
        // A root may become a reciprocal one, a sum may be multiplied out, and two roundings may become one.
        || flags.contains(InstFlags::CONTRACT)
            && (matches!(name, "G_FDIV" | "G_FPTRUNC" | "G_WITH_FLAGS") || name == "G_FMUL" && flags.contains(InstFlags::NO_INFS));
    let mut is_open = cx.constant(is_inexact.into(), 1);
    for &source in sources {
        let signals = (source.abs().bits - (source.format.infinity() + 1)).below(source.format.quiet() - 1);
        is_open = is_open | signals | may_flush(source);
        if flags.contains(InstFlags::NO_SIGNED_ZEROS) && name == "G_FDIV" {
            is_open = is_open | source.abs().bits.equals(0);
        }
    }
    // A result of 0 may be a flushed one, unless a source is 0 or two cancel.
    let flushes = !(result.mode & mode::DENORMALS).equals(mode::DENORMALS);
    let is_tiny = |it: &Real<'a>| it.abs().bits.is_nonzero() & it.abs().bits.below(it.format.encode(2f64.powi(-10)));
    is_open =
        is_open | flushes & result.abs().bits.equals(0) & sources.iter().fold(cx.never(), |any, it| any | is_tiny(it));
    // A `bfloat` is computed as an f32, which may be flushed before it rounds up to the least normal number.
    if result.format == Format::Bf16 {
        is_open = is_open | flushes & result.abs().bits.equals(1 << result.format.fraction_width());
    }
    open_where(x, is_open, of_flags(x, sources, result))
}

/// The same for the result of a call, whose arguments are the other sources.
pub(super) fn of_call<'a>(x: &Args<'a>, result: Real<'a>) -> Bits<'a> {
    let cx = x.cx;
    // Where the vectors are of one length, LLVM does not say whether an element speaks for the others.
    let elements_of = |index| {
        let count = cx.type_at(index).map_or(0, |it| it.count);
        let is_elementwise = cx.type_at(0).is_some_and(|it| it.count == count) && cx.reading() != Reading::Freest;
        let elements = if is_elementwise { x.element..x.element + 1 } else { 0..count };
        elements.filter_map(move |element| number_at(cx, index, element))
    };
    let arguments: Vec<_> = (2..cx.inst.operands.len()).flat_map(elements_of).collect();
    spoil_by_flags(x, &[&arguments[..], &[result]].concat());
    if cx.reading() == Reading::Compared {
        claim_freedoms(cx, result);
    } else if cx.reading() == Reading::Freest && cx.inst.flags.contains(InstFlags::NO_SIGNED_ZEROS) {
        let is_zero = |number: &Real<'a>| number.abs().bits.equals(0);
        let takes_zero = arguments.iter().fold(cx.never(), |any, it| any | is_zero(it));
        return open_where(x, takes_zero, result.bits.loosen(is_zero(&result), result.format.sign()));
    }
    result.bits
}

/// The same for a result that is no floating-point number.
pub(super) fn of_query<'a>(x: &Args<'a>, sources: &[Real<'a>], result: Bits<'a>) -> Bits<'a> {
    spoil_by_flags(x, sources);
    match x.cx.reading() {
        Reading::Freest => open_where(x, sources.iter().fold(x.cx.never(), |any, &it| any | may_flush(it)), result),
        _ => result,
    }
}

/// The result of a `select`, which has fast-math flags only if it is a floating-point number.
pub(super) fn of_choice<'a>(x: &Args<'a>, result: Wide<'a>) -> Wide<'a> {
    let has_flags = x.cx.inst.flags.intersects(InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS);
    match x.cx.type_at(0).and_then(format_of).zip(result.narrow()).filter(|_| has_flags) {
        Some((format, bits)) => of_flags(x, &[], x.cx.real(bits, format)).into(),
        None => result,
    }
}
