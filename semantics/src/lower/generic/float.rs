//! Generic operations on floating-point numbers. What LLVM may do otherwise is in [`forms`](super::forms) and
//! [`freedom`](super::freedom).

use gcn_tv_mir::{ElementKind, GenericType, InstFlags};

use super::elements::Args;
use super::forms::{
    as_clamp, canonical_forms, is_no_nan, multiply_add, negations, number_at, number_extreme, product, sum,
};
use super::integer::predicate;
use super::{Reading, Wide, expansions, freedom};
use crate::float::{FloatFunction, Format, mode};
use crate::lower::alu::{extreme, float_relation, propagating_nans};
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::lower::real::Real;
use crate::model::{Exact, Model};
use crate::operator::ones;
use crate::program::Nature;

/// The conditions of `fcmp`, with a bit each for "holds if less", "if equal", "if greater" and "if unordered".
const RELATIONS: [&str; 16] =
    ["false", "olt", "oeq", "ole", "ogt", "one", "oge", "ord", "uno", "ult", "ueq", "ule", "ugt", "une", "uge", "true"];

const UNORDERED: u8 = 8;

pub(super) fn lower(cx: Context, name: &str) -> Option<()> {
    let name = name.strip_prefix("STRICT_").unwrap_or(name);
    cx.for_each_element(|x| operation(x, name))
}

pub(in crate::lower) fn format_of(ty: GenericType) -> Option<Format> {
    match (ty.kind, ty.bits) {
        (ElementKind::BFloat, _) => Some(Format::Bf16),
        (_, bits) => [Format::F16, Format::F32, Format::F64].into_iter().find(|it| u32::from(it.width()) == bits),
    }
}

/// A source that is a floating-point number.
pub(super) fn source<'a>(x: &Args<'a>, index: usize) -> Option<Real<'a>> {
    Some(x.cx.real(x.get(index)?.narrow()?, format_of(x.source_type(index)?)?))
}

fn operation<'a>(x: &Args<'a>, name: &str) -> Option<Wide<'a>> {
    let cx = x.cx;
    let format = || format_of(cx.type_at(0)?);
    let sources = |count: usize| {
        (0..count).map(|index| source(x, index).filter(|it| Some(it.format) == format())).collect::<Option<Vec<_>>>()
    };
    let computed = |count, compute: &dyn Fn(&[Real<'a>]) -> Option<Real<'a>>| {
        let sources = sources(count)?;
        Some(freedom::of_arithmetic(x, &sources, compute(&sources)?).into())
    };
    let moved = |count, compute: &dyn Fn(&[Real<'a>]) -> Real<'a>| {
        sources(count).map(|sources| freedom::of_flags(x, &sources, compute(&sources)).into())
    };
    match name {
        "FNEG" => moved(1, &|it| freedom::any_of(x, &negations(x, it[0]))),
        "FABS" => moved(1, &|it| it[0].abs()),
        "FCOPYSIGN" => {
            let sign = source(x, 1)?;
            freedom::spoil_by_flags(x, &[sign]);
            moved(1, &|it| {
                let mut forms = vec![it[0].with_sign_of(sign.bits)];
                if cx.reading().chooses() && sign.format == it[0].format {
                    forms.push(sign.with_bits(it[0].abs().bits | sign.bits & sign.format.sign()));
                }
                freedom::open_if(x, InstFlags::NO_SIGNED_ZEROS, sign.abs().bits.equals(0), freedom::any_of(x, &forms))
            })
        }
        // The result of a target's intrinsic, and its sources.
        "WITH_FLAGS" => {
            let Some(result) = source(x, 0) else { return x.get(0) };
            let others: Vec<_> = (1..cx.inst.operands.len() - 1).filter_map(|index| source(x, index)).collect();
            let is_median = cx
                .definition(1)
                .and_then(|copy| copy.definition(1))
                .is_some_and(|it| it.inst.opcode.name.starts_with("V_MED3_F"));
            let clamped = if is_median && cx.reading().chooses() { as_clamp(cx, &others) } else { None };
            let result = clamped.map_or(result, |clamped| freedom::any_of(x, &[clamped, result]));
            // Some of them may be integers. For a proof, `G_CALL_FLAGS` has those that the IR says are not.
            let numbers = if cx.reading().keeps_poison_apart() { &[] } else { &others[..] };
            Some(freedom::of_arithmetic(x, numbers, result).into())
        }
        "FCMP" => {
            let relation = RELATIONS.iter().position(|&it| Some(it) == x.operand(0).and_then(predicate))?;
            let (a, b) = source(x, 1).zip(source(x, 2)).filter(|(a, b)| a.format == b.format)?;
            let mut forms = vec![float_relation(a, b, relation as u8)];
            let has_numbers =
                || cx.inst.flags.contains(InstFlags::NO_NANS) || [2, 3].iter().all(|&it| is_no_nan(cx, it, x.element));
            if cx.reading().chooses() && has_numbers() {
                forms.push(float_relation(a, b, relation as u8 ^ UNORDERED));
            }
            Some(Wide::from(freedom::of_query(x, &[a, b], cx.either(forms))).extend(x.width, false))
        }
        "IS_FPCLASS" => {
            let a = source(x, 0)?;
            Some(freedom::of_query(x, &[a], a.is_in_classes(cx.constant(x.operand(1)?.as_imm()? as u64, 16))).into())
        }

        "FADD" | "FSUB" => {
            computed(2, &|it| Some(sum(x, it[0], if name == "FSUB" { -it[1] } else { it[1] }, name == "FSUB")))
        }
        "FMUL" => computed(2, &|it| Some(product(x, it[0], it[1]))),
        "FMA" => computed(3, &|it| {
            Some(freedom::open_if(
                x,
                InstFlags::empty(),
                cx.constant((it[0].format == Format::Bf16).into(), 1),
                it[0].fused(it[1], it[2]),
            ))
        }),
        "FMAD" => computed(3, &|it| Some(it[0] * it[1] + it[2])),
        "FMULADD" => computed(3, &|it| Some(multiply_add(x, [it[0], it[1], it[2]]))),
        "FDIV" => computed(2, &|it| {
            Some(match cx.reading().chooses() {
                true => freedom::any_of(x, &expansions::quotients(x, it[0], it[1])),
                // The manuals leave open what the sequence makes of a denormal divisor of 64 bits.
                false => {
                    let is_denormal = (it[1].abs().bits - 1).below(ones(it[1].format.fraction_width()));
                    let is_open = is_denormal & cx.constant((it[1].format == Format::F64).into(), 1);
                    freedom::open_if(x, InstFlags::empty(), is_open, exact(cx, Exact::Quotient, it))
                }
            })
        }),
        "FSQRT" => computed(1, &|it| {
            Some(match cx.reading().chooses() {
                true => freedom::any_of(x, &expansions::roots(x, it[0])),
                false => exact(cx, Exact::Root, it),
            })
        }),
        "FCANONICALIZE" => {
            let a = source(x, 0)?;
            let forms = canonical_forms(cx, a);
            Some(
                freedom::of_flags(
                    x,
                    &[a],
                    if cx.reading().chooses() || cx.reading() == Reading::Compared {
                        freedom::any_of(x, &forms)
                    } else {
                        forms[1]
                    },
                )
                .into(),
            )
        }

        "FMINNUM" | "FMINIMUMNUM" => {
            computed(2, &|it| Some(number_extreme(x, FloatFunction::Min, it, name == "FMINNUM")))
        }
        "FMAXNUM" | "FMAXIMUMNUM" => {
            computed(2, &|it| Some(number_extreme(x, FloatFunction::Max, it, name == "FMAXNUM")))
        }
        "FMINNUM_IEEE" => computed(2, &|it| Some(extreme(cx, FloatFunction::Min, it[0], it[1]))),
        "FMAXNUM_IEEE" => computed(2, &|it| Some(extreme(cx, FloatFunction::Max, it[0], it[1]))),
        "FMINIMUM" | "FMAXIMUM" => {
            let function = if name == "FMINIMUM" { FloatFunction::Min } else { FloatFunction::Max };
            computed(2, &|it| Some(propagating_nans(extreme(cx, function, it[0], it[1]), it[0], it[1])))
        }

        "FFLOOR" => computed(1, &|it| Some(it[0].round(mode::DOWN))),
        "FCEIL" => computed(1, &|it| Some(it[0].round(mode::UP))),
        "INTRINSIC_TRUNC" | "FTRUNC" => computed(1, &|it| Some(it[0].round(mode::TOWARD_ZERO))),
        "FRINT" | "FNEARBYINT" | "INTRINSIC_ROUNDEVEN" => computed(1, &|it| Some(it[0].round(0))),
        "INTRINSIC_ROUND" => computed(1, &|it| {
            let whole = it[0].round(mode::TOWARD_ZERO);
            let goes_up = float_relation((it[0] - whole).abs(), whole.number(0.5), 6);
            let step = whole.choose(goes_up, 1.0, 0.0).with_sign_of(it[0].bits);
            Some(whole + step.with_bits(step.bits.waypoint()))
        }),
        "FLDEXP" => {
            let power = x.get(1)?.narrow()?;
            let power = if power.width > 32 { power.saturate(32, true) } else { power.extend(32, true) };
            computed(1, &|it| Some(it[0].apply(FloatFunction::Scale, &[power])))
        }
        "FFREXP" if x.result == 0 => computed(1, &|it| Some(it[0].apply(FloatFunction::Mantissa, &[]))),
        "FFREXP" => {
            let a = source(x, 0)?;
            let signed = cx.producer(2).filter(|it| matches!(it.inst.opcode.name, "G_FABS" | "G_FNEG"));
            let numbers = [a].into_iter().chain(signed.and_then(|it| number_at(it, 1, x.element)));
            let forms = numbers.map(|it| it.query(FloatFunction::Exponent, &[], 32)).collect();
            let exponent = freedom::of_query(x, &[a], cx.either(forms));
            let is_open = (a.bits & a.format.infinity()).equals(a.format.infinity());
            Some(Wide::from(freedom::open_where(x, is_open, exponent)).extend(x.width, true))
        }

        "FPEXT" | "FPTRUNC" => {
            let (a, to) = (source(x, 0)?, format()?);
            Some(freedom::of_arithmetic(x, &[a], freedom::any_of(x, &expansions::conversions(cx, a, to))).into())
        }
        "SITOFP" | "UITOFP" => {
            let a = x.get(0)?;
            x.flag(InstFlags::NON_NEGATIVE, || a.sign());
            Some(from_integer(x, &a, name == "SITOFP", format()?).bits.into())
        }
        "FPTOSI" | "FPTOUI" | "FPTOSI_SAT" | "FPTOUI_SAT" => to_integer(x, name.contains("SI"), name.ends_with("SAT")),

        "FREM" | "FPOW" | "FPOWI" | "FEXP" | "FEXP2" | "FEXP10" | "FLOG" | "FLOG2" | "FLOG10" | "FSIN" | "FCOS" => {
            let a = source(x, 0)?;
            let mut args = vec![a.bits, a.mode];
            args.extend(x.get(1).and_then(|it| it.narrow()));
            let unknown = || {
                a.with_bits(
                    cx.core(&format!("{name} {:?}", a.format), &args, None, Nature::Unmodelled).get(0, a.bits.width),
                )
            };
            let forms = expansions::approximations(x, name, a);
            let is_known = !forms.is_empty() && !matches!(cx.reading(), Reading::Freest | Reading::Compared);
            Some(freedom::of_flags(x, &[a], if is_known { freedom::any_of(x, &forms) } else { unknown() }).into())
        }
        _ => None,
    }
}

pub(super) fn exact<'a>(cx: Context<'a>, function: Exact, sources: &[Real<'a>]) -> Real<'a> {
    let first = sources[0];
    let args: Vec<_> = [first.mode].into_iter().chain(sources.iter().map(|it| it.bits)).collect();
    let nature = Nature::Modelled(Model::Exact(function, first.format));
    let result = cx.core(&format!("{function:?} {:?}", first.format), &args, None, nature).get(0, first.bits.width);
    // As the result of an operator, a NaN has any sign and payload.
    if cx.reading().is_strict() { first.with_bits(result) * first.number(1.0) } else { first.with_bits(result) }
}

fn from_integer<'a>(x: &Args<'a>, a: &Wide<'a>, signed: bool, format: Format) -> Real<'a> {
    let cx = x.cx;
    let of_dword = |dword: Bits<'a>, signed, format| {
        cx.real(dword, format).apply(if signed { FloatFunction::FromSigned } else { FloatFunction::FromUnsigned }, &[])
    };
    if a.width() <= 32 {
        let dword = a.extend(32, signed).bits(0, 32);
        let mut forms = vec![of_dword(dword, signed, format)];
        // Every integer that overflows no half is exact as a float. llc rounds to a `bfloat` by way of one too.
        if format.width() == 16 && (cx.reading().chooses() || format == Format::Bf16) {
            forms.push(of_dword(dword, signed, Format::F32).convert(format, cx.float_mode(format)));
        }
        if cx.reading().chooses() && a.width() == 1 {
            let zero = cx.real(cx.constant(0, format.width()), format);
            forms.push(zero.choose(a.bits(0, 1), if signed { -1.0 } else { 1.0 }, 0.0));
        }
        if cx.reading().chooses() && (cx.inst.flags.contains(InstFlags::NON_NEGATIVE) || a.width() < 32 && !signed) {
            forms.push(of_dword(dword, !signed, format));
        }
        return freedom::any_of(x, &forms);
    }
    let wide = a.extend(a.width().max(128), signed);
    let nature = if wide.width() == 128 {
        Nature::Modelled(Model::Exact(Exact::FromInteger { signed }, format))
    } else {
        Nature::Unmodelled
    };
    let result = cx.real(
        cx.core(&format!("{format:?} of an integer, {signed}"), wide.limbs(), None, nature).get(0, format.width()),
        format,
    );
    let expansion = a
        .narrow()
        .filter(|_| cx.reading().chooses())
        .and_then(|a| expansions::from_integer(cx, a.extend(64, signed), signed, format));
    freedom::open_if(
        x,
        InstFlags::empty(),
        cx.constant((format == Format::Bf16).into(), 1),
        expansion.unwrap_or(result),
    )
}

/// A number that does not fit gives poison, unless the result `saturates`.
fn to_integer<'a>(x: &Args<'a>, signed: bool, saturates: bool) -> Option<Wide<'a>> {
    let (cx, a, width) = (x.cx, source(x, 0)?, x.width);
    let beyond = || {
        let as_double = a.convert(Format::F64, cx.constant(mode::DENORMALS, mode::WIDTH)).round(mode::TOWARD_ZERO);
        let bound = 2f64.powi((width - u32::from(signed)) as i32);
        let is_low = as_double.less(as_double.number(if signed { -bound } else { 0.0 }));
        (is_low, float_relation(as_double, as_double.number(bound), 6))
    };
    let result = if width <= 32 {
        let function = if signed { FloatFunction::ToSigned } else { FloatFunction::ToUnsigned };
        let mut forms = vec![a.query(function, &[], 32)];
        if cx.reading().chooses() && a.format == Format::F16 {
            forms.push(a.convert(Format::F32, cx.float_mode(Format::F32)).query(function, &[], 32));
        }
        // Where they differ, the result is poison.
        if cx.reading().chooses() && !saturates && width < 32 {
            forms.extend(
                [
                    a.query(FloatFunction::ToSigned, &[], 32),
                    forms[0].extend(64, signed).saturate(16, signed).resize(32),
                ]
                .into_iter()
                .take(if width <= 16 { 2 } else { 1 }),
            );
        }
        Wide::from(cx.either(forms.into_iter().map(|it| it.low(width as u8)).collect()))
    } else {
        let nature = if width <= 128 {
            Nature::Modelled(Model::Exact(Exact::ToInteger { signed }, a.format))
        } else {
            Nature::Unmodelled
        };
        let results = cx.core(&format!("integer of {:?}, {signed}", a.format), &[a.bits], None, nature);
        let expansion = (cx.reading().chooses() && width == 64 && !saturates)
            .then(|| expansions::to_integer(cx, a, signed))
            .flatten();
        expansion.map_or_else(
            || Wide::join((0..width.div_ceil(64)).map(|limb| results.get(limb, 64))).low(width),
            Wide::from,
        )
    };
    if !saturates {
        x.spoil(|| {
            let (is_low, is_high) = beyond();
            is_low | is_high | !a.is_number()
        });
        return Some(result);
    }
    let (is_low, is_high) = beyond();
    let least = if signed { result.least_signed() } else { result.number(0) };
    Some(Wide::select(is_low, &least, &Wide::select(is_high, &least.map(|limb| !limb), &result)))
}
