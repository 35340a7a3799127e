//! The forms in which a compiler may compute a floating-point operation, by its flags and by what gives its sources.

use gcn_tv_mir::{Feature, Generation, InstFlags, Operand};

use super::elements::Args;
use super::float::format_of;
use super::integer::predicate;
use super::{Reading, freedom};
use crate::float::{FloatFunction, Format, mode};
use crate::lower::alu::{extreme, median};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;

/// How many instructions back it is asked whether a value may be a NaN.
const DEPTH: u32 = 6;

impl<'a> Args<'a> {
    /// If a source is the result of `opcode`, which allows approximations, the first source of that.
    pub(super) fn source_of(&self, source: usize, opcode: &str) -> Option<Real<'a>> {
        let definition = self.cx.producer(self.cx.result_count() + source)?;
        let is_loose = definition.inst.opcode.name == opcode && definition.inst.flags.contains(InstFlags::APPROXIMATE);
        is_loose.then(|| number_at(definition, 1, self.element))?
    }
}

/// An element of an operand of another instruction.
pub(super) fn number_at(cx: Context, index: usize, element: u32) -> Option<Real> {
    Some(cx.real(cx.element(index, element)?.bits.narrow()?, format_of(cx.type_at(index)?)?))
}

/// Whether an operand is a number or poison, by the instructions that give it.
pub(super) fn is_no_nan(cx: Context, index: usize, element: u32) -> bool {
    is_no_nan_within(cx, index, element, DEPTH)
}

fn is_no_nan_within(cx: Context, index: usize, element: u32, depth: u32) -> bool {
    let Some(definition) = cx.definition(index).filter(|_| depth > 0) else { return false };
    let all = |sources: &[usize]| sources.iter().all(|&it| is_no_nan_within(definition, it, element, depth - 1));
    definition.inst.flags.contains(InstFlags::NO_NANS) && definition.inst.opcode.name != "G_PHI"
        || match definition.inst.opcode.name {
            "G_NOT_FPCLASS" => {
                definition.inst.operands.last().and_then(Operand::as_imm).is_some_and(|it| it & 3 == 3) || all(&[1])
            }
            "G_NOUNDEF" | "G_FNEG" | "G_FABS" | "G_FPEXT" => all(&[1]),
            "G_FMINNUM" | "G_FMAXNUM" => all(&[1, 2]),
            "G_SELECT" => all(&[2, 3]),
            "G_SITOFP" | "G_UITOFP" => true,
            _ => number_at(cx, index, element).and_then(Real::as_constant).is_some_and(|it| !it.is_nan()),
        }
}

/// The two results of a product and a sum, that which llc prefers first. Where it may, it takes the unfused `V_MAD`.
fn by_habit<'a>(cx: Context<'a>, fused: Real<'a>, unfused: Real<'a>) -> [Real<'a>; 2] {
    let flushes = fused.mode.as_constant().is_some_and(|it| it & mode::DENORMALS == 0);
    if flushes && fused.format == Format::F32 && cx.target_has(Feature::MadMacF32) {
        [unfused, fused]
    } else {
        [fused, unfused]
    }
}

/// With `nsz`, a negation may go to the sources of a sum.
pub(super) fn negations<'a>(x: &Args<'a>, a: Real<'a>) -> Vec<Real<'a>> {
    let inward = |inner: Context<'a>| {
        let source = |index| number_at(inner, index, x.element);
        let ignores_zeros = (inner.inst.flags | x.cx.inst.flags).contains(InstFlags::NO_SIGNED_ZEROS);
        Some(match inner.inst.opcode.name {
            // It may have been fused, and one value has one rounding.
            _ if inner.inst.flags.contains(InstFlags::CONTRACT) && inner.inst.opcode.name != "G_FMA" => return None,
            "G_FADD" if ignores_zeros => -source(1)? - source(2)?,
            "G_FSUB" if ignores_zeros => source(2)? - source(1)?,
            "G_FMA" if ignores_zeros => (-source(1)?).fused(source(2)?, -source(3)?),
            _ => return None,
        })
    };
    [-a].into_iter()
        .chain(x.cx.producer(1).filter(|_| x.cx.reading().chooses() && !x.cx.is_relaxed()).and_then(inward))
        .collect()
}

/// If a `select` takes the default NaN for the root of a negative number, and else that root: whether the root is its first choice.
pub(super) fn guards_root(x: &Args) -> Option<bool> {
    let test = x.cx.producer(1).filter(|it| it.inst.opcode.name == "G_FCMP" && x.cx.reading().chooses())?;
    let is_first = match predicate(test.inst.operands.get(1)?)? {
        "oge" | "uge" => true,
        "olt" | "ult" => false,
        _ => return None,
    };
    let [root, other] = if is_first { [2, 3] } else { [3, 2] };
    let root = x.cx.producer(root).filter(|it| it.inst.opcode.name == "G_FSQRT" && it.inst.flags.is_empty())?;
    let constant = |cx, index| number_at(cx, index, x.element)?.as_constant();
    let is_tested = root.inst.operands.get(1)?.as_reg()?.reg == test.inst.operands.get(2)?.as_reg()?.reg;
    let nan = number_at(x.cx, other, x.element)?;
    let is_default = nan.bits.as_constant()? & !nan.format.sign() == nan.format.infinity() | nan.format.quiet();
    (is_tested && constant(test, 3)? == 0.0 && is_default).then_some(is_first)
}

/// The median of a number, 0 and 1 clamps it. Only a signalling NaN tells the two apart, and need not be taken as one.
pub(super) fn as_clamp<'a>(cx: Context<'a>, sources: &[Real<'a>]) -> Option<Real<'a>> {
    let has = |value| sources.iter().any(|it| it.bits.as_constant() == Some(it.format.encode(value)));
    let number = sources.iter().find(|it| it.bits.as_constant().is_none())?;
    let clamps_nans = cx.function().mode.dx10_clamp || cx.generation() >= Generation::Gfx12;
    (has(0.0) && has(1.0) && clamps_nans).then(|| number.apply(FloatFunction::Clamp, &[]))
}

/// A product may be computed with the other sign. One with a power of two may be a scaling, or no operation. With `reassoc`, two constant factors may be one.
pub(super) fn product<'a>(x: &Args<'a>, a: Real<'a>, b: Real<'a>) -> Real<'a> {
    let (cx, mut forms) = (x.cx, vec![a * b]);
    if !cx.reading().chooses() || cx.is_relaxed() {
        return forms[0];
    }
    forms.push(-(-a * b));
    for (number, index) in [(a, 2), (b, 1)] {
        let Some((power, is_negative)) = chosen_power(x, index) else { continue };
        forms.push(if is_negative { -number } else { number }.apply(FloatFunction::Scale, &[power]));
    }
    let Some(factor) = b.as_constant().filter(|it| it.is_normal()) else { return freedom::any_of(x, &forms) };
    if let Some(power) = power_of_two(b) {
        let signed = if factor < 0.0 { -a } else { a };
        forms.push(if power == 0 {
            signed
        } else {
            signed.apply(FloatFunction::Scale, &[cx.constant(power as u64, 32)])
        });
    }
    let is_free = |it: &Context| it.inst.opcode.name == "G_FMUL" && it.inst.flags.contains(InstFlags::REASSOCIATE);
    if let Some(inner) = cx.producer(1).filter(|it| is_free(it) && is_free(&cx))
        && let [Some(number), Some(first)] = [1, 2].map(|index| number_at(inner, index, x.element))
    {
        forms.extend(first.as_constant().map(|first| number * a.number(first * factor)));
    }
    freedom::any_of(x, &forms)
}

/// The exponent of a constant whose magnitude is a power of two, and no denormal.
fn power_of_two(number: Real) -> Option<i64> {
    let is_normal = number.bits.as_constant()? & number.format.infinity() != 0;
    let magnitude = number.as_constant().filter(|it| is_normal && it.is_finite() && it.to_bits() << 12 == 0)?.abs();
    Some(magnitude.log2().round() as i64)
}

/// If an operand is a choice between two powers of two of one sign: its exponent, and whether it is negative.
fn chosen_power<'a>(x: &Args<'a>, index: usize) -> Option<(Bits<'a>, bool)> {
    let choice = x.cx.producer(index).filter(|it| it.inst.opcode.name == "G_SELECT")?;
    let condition = choice.element(1, if choice.type_at(1)?.count > 1 { x.element } else { 0 })?.bits.bits(0, 1);
    let arms = [number_at(choice, 2, x.element)?, number_at(choice, 3, x.element)?];
    let [then, otherwise] = [power_of_two(arms[0])?, power_of_two(arms[1])?].map(|it| x.cx.constant(it as u64, 32));
    let [is_negative, other] = arms.map(|it| it.as_constant() < Some(0.0));
    (is_negative == other).then(|| (condition.select(then, otherwise), is_negative))
}

/// With `contract`, either term may be a product that is not rounded.
pub(super) fn sum<'a>(x: &Args<'a>, a: Real<'a>, b: Real<'a>, is_negated: bool) -> Real<'a> {
    let mut forms = vec![a + b];
    let is_neutral = |it: u64| it == a.format.sign() || it == 0 && x.cx.inst.flags.contains(InstFlags::NO_SIGNED_ZEROS);
    for (number, other) in [(a, b), (b, a)].into_iter().filter(|_| x.cx.reading().chooses()) {
        forms.extend(other.bits.as_constant().is_some_and(is_neutral).then_some(number));
    }
    let fuses = x.cx.inst.flags.contains(InstFlags::CONTRACT) && x.cx.reading() != Reading::Compared;
    for (index, other, negates) in [(2, a, is_negated), (1, b, false)].into_iter().filter(|_| fuses) {
        if let Some([p, q]) = factors(x.cx, index, x.element, a.format, x.cx.is_relaxed()) {
            let fused = if negates { -p } else { p }.fused(q, other);
            let is_preferred = by_habit(x.cx, fused, forms[0])[0].bits.value() == fused.bits.value();
            forms.insert(if is_preferred { 0 } else { forms.len() }, fused);
            forms.extend((negates && x.cx.reading().chooses()).then(|| p.fused(-q, other)));
            forms.extend(may_negate(x).then(|| -if negates { p } else { -p }.fused(q, -other)));
        }
    }
    forms.extend(may_negate(x).then(|| -(-a - b)));
    freedom::any_of(x, &forms)
}

/// Whether a sum may be computed with the other sign, which changes only that of a zero.
fn may_negate(x: &Args) -> bool {
    x.cx.inst.flags.contains(InstFlags::NO_SIGNED_ZEROS) && x.cx.reading().chooses() && !x.cx.is_relaxed()
}

/// `a * b + c`, fused or not.
pub(super) fn multiply_add<'a>(x: &Args<'a>, [a, b, c]: [Real<'a>; 3]) -> Real<'a> {
    let both = |a: Real<'a>, c| by_habit(x.cx, a.fused(b, c), a * b + c);
    let negated = may_negate(x).then(|| both(-a, -c).map(|it| -it));
    freedom::any_of(x, &[both(a, c)].into_iter().chain(negated).flatten().collect::<Vec<_>>())
}

/// The factors of an operand that is a product with `contract`, perhaps negated or widened.
fn factors(cx: Context, index: usize, element: u32, format: Format, is_relaxed: bool) -> Option<[Real; 2]> {
    let definition = cx.producer(index)?;
    match definition.inst.opcode.name {
        "G_FMUL" if definition.inst.flags.contains(InstFlags::CONTRACT) => {
            let factors = [number_at(definition, 1, element)?, number_at(definition, 2, element)?];
            // A relaxed sum takes in a relaxed product anyway, and must not multiply out another.
            if is_relaxed && (factors[0].format == format || !definition.is_relaxed()) {
                return None;
            }
            Some(factors.map(|it| if it.format == format { it } else { it.convert(format, cx.float_mode(format)) }))
        }
        "G_FNEG" => factors(definition, 1, element, format, is_relaxed).map(|[p, q]| [-p, q]),
        "G_FPEXT" => factors(definition, 1, element, format, is_relaxed),
        _ => None,
    }
}

/// The two instructions by which llc quiets and flushes a number.
pub(super) fn canonical_forms<'a>(cx: Context<'a>, a: Real<'a>) -> [Real<'a>; 2] {
    let product = a * a.number(1.0);
    let quiets =
        cx.generation() >= Generation::Gfx9 && (cx.function().mode.ieee || cx.generation() >= Generation::Gfx12);
    [if quiets { extreme(cx, FloatFunction::Max, a, a) } else { product }, product]
}

/// A NaN loses to a number. If it `is_lax`, a signalling one may win, and either zero may.
pub(super) fn number_extreme<'a>(
    x: &Args<'a>,
    function: FloatFunction,
    sources: &[Real<'a>],
    is_lax: bool,
) -> Real<'a> {
    let (cx, [a, b]) = (x.cx, [sources[0], sources[1]]);
    if !cx.reading().chooses() {
        let result = a.under(mode::IEEE, 0).apply(function, &[b.bits]);
        let are_zeros = (a.abs().bits | b.abs().bits).equals(0) & cx.constant(is_lax.into(), 1);
        if is_lax && cx.reading() == Reading::Compared {
            return freedom::any_of(x, &[a.with_bits(result.bits), extreme(cx, function, a, b)]);
        }
        return if cx.reading() == Reading::Freest {
            a.with_bits(result.bits.loosen(are_zeros, a.format.sign()))
        } else {
            a.with_bits(result.bits)
        };
    }
    if cx.is_relaxed() {
        return extreme(cx, function, a, b);
    }
    let may_stay = is_lax || cx.inst.flags.contains(InstFlags::NO_NANS);
    let forms = move |it: Real<'a>| canonical_forms(cx, it).into_iter().chain(may_stay.then_some(it));
    let all = |function, a, b| forms(a).flat_map(move |a| forms(b).map(move |b| extreme(cx, function, a, b)));
    let opposite = if function == FloatFunction::Min { FloatFunction::Max } else { FloatFunction::Min };
    let mut all: Vec<_> = all(function, a, b).chain(all(opposite, -a, -b).map(|it| -it)).collect();
    // Three numbers may be taken in another order.
    for (index, other) in [(1, b), (2, a)] {
        let Some(inner) = cx.producer(index).filter(|it| it.inst.opcode.name == cx.inst.opcode.name) else { continue };
        let [Some(p), Some(q)] = [1, 2].map(|at| number_at(inner, at, x.element)) else { continue };
        let inner_may_stay = is_lax || inner.inst.flags.contains(InstFlags::NO_NANS);
        let [p, q, other] = [(p, inner_may_stay), (q, inner_may_stay), (other, may_stay)].map(|(it, may_stay)| {
            freedom::any_of(x, &canonical_forms(cx, it).into_iter().chain(may_stay.then_some(it)).collect::<Vec<_>>())
        });
        all.extend([[p, q], [q, p]].map(|[p, q]| extreme(cx, function, extreme(cx, function, other, p), q)));
    }
    if let Some([number, low]) = bounded_below(x, b).filter(|_| is_lax && function == FloatFunction::Min) {
        all.extend(forms(number).chain([number]).map(|it| median(cx, [it, low, b])));
        all.extend(as_clamp(cx, &[number, low, b]));
    }
    freedom::any_of(x, &all)
}

/// If the first source is the `maxnum` of a number and a constant below the constant `high`: those two.
fn bounded_below<'a>(x: &Args<'a>, high: Real<'a>) -> Option<[Real<'a>; 2]> {
    let inner = x.cx.producer(1).filter(|it| it.inst.opcode.name == "G_FMAXNUM")?;
    let [number, low] = [number_at(inner, 1, x.element)?, number_at(inner, 2, x.element)?];
    (low.as_constant()? < high.as_constant()?).then_some([number, low])
}
