//! Generic instructions that only put bits in other places.

use gcn_tv_mir::Operand;

use super::{Element, Wide};
use crate::lower::bits::Bits;
use crate::lower::context::Context;

/// Some bits of a result.
#[derive(Clone, Copy)]
struct Segment {
    source: Source,
    width: u32,
}

#[derive(Clone, Copy)]
enum Source {
    /// The operand at this index, from this bit on.
    Operand(usize, u32),
    Undefined,
    Poison,
}

pub(super) fn lower(cx: Context, name: &str) -> Option<()> {
    let ty = cx.type_at(0)?;
    let last = cx.inst.operands.len() - 1;
    let part = |index, low, width| Segment { source: Source::Operand(index, low), width };
    let whole = |index| Some(part(index, 0, cx.type_at(index)?.size()));
    let nothing = |source, width| Segment { source, width };
    let inserted = |low: u32, value: Segment| {
        let end = low.checked_add(value.width)?;
        Some(vec![part(1, 0, low), value, part(1, end, ty.size().checked_sub(end)?)])
    };
    let offset = || u32::try_from(cx.inst.operands[last].as_imm()?).ok();
    let segments = match name {
        "IMPLICIT_DEF" => vec![nothing(Source::Undefined, ty.size())],
        "POISON" => vec![nothing(Source::Poison, ty.size())],
        "BITCAST" | "MERGE_VALUES" | "BUILD_VECTOR" | "CONCAT_VECTORS" => {
            (1..=last).map(whole).collect::<Option<_>>()?
        }
        "BUILD_VECTOR_TRUNC" => (1..=last).map(|index| part(index, 0, ty.bits)).collect(),
        "UNMERGE_VALUES" => {
            return (0..last)
                .try_for_each(|index| assemble(cx, index, &[part(last, index as u32 * ty.size(), ty.size())]));
        }
        "EXTRACT" => vec![part(1, offset()?, ty.size())],
        "INSERT" => inserted(offset()?, whole(2)?)?,
        "SHUFFLE_VECTOR" => {
            let (Operand::Text(mask), count) = (&cx.inst.operands[last], cx.type_at(1)?.count) else { return None };
            let element = |word: &str| match word.trim().parse::<u32>() {
                Ok(at) => part(1 + usize::from(at >= count), at % count * ty.bits, ty.bits),
                Err(_) => nothing(Source::Poison, ty.bits),
            };
            mask.strip_prefix("shufflemask(")?.strip_suffix(')')?.split(',').map(element).collect()
        }
        "EXTRACT_VECTOR_ELT" | "INSERT_VECTOR_ELT" => {
            let (index, vector) = (cx.element(last, 0)?, cx.type_at(1)?);
            match index.bits.as_constant().map(|at| u32::try_from(at).ok().filter(|&at| at < vector.count)) {
                None => return at_variable_index(cx, index, last == 3),
                Some(None) => vec![nothing(Source::Poison, ty.size())],
                Some(Some(at)) if last == 2 => vec![part(1, at * vector.bits, vector.bits)],
                Some(Some(at)) => inserted(at * ty.bits, part(2, 0, ty.bits))?,
            }
        }
        _ => return None,
    };
    assemble(cx, 0, &segments)
}

/// The parts of `segments` that make up `width` bits from `low` on.
fn window(segments: &[Segment], low: u32, width: u32) -> impl Iterator<Item = Segment> {
    let mut end = 0;
    segments.iter().filter_map(move |segment| {
        let start = end;
        end += segment.width;
        let (from, to) = (start.max(low), end.min(low + width));
        (from < to).then(|| match segment.source {
            Source::Operand(index, first) => {
                Segment { source: Source::Operand(index, first + from - start), width: to - from }
            }
            source => Segment { source, width: to - from },
        })
    })
}

/// Writes a result. Whole halves of registers are copied, so that what is undefined stays so without being read.
fn assemble(cx: Context, result: usize, segments: &[Segment]) -> Option<()> {
    let ty = cx.type_at(result).filter(|ty| segments.iter().map(|it| it.width).sum::<u32>() == ty.size())?;
    let parts = |element: u32| window(segments, element * ty.bits, ty.bits);
    let is_aligned =
        |it: Segment| it.width.is_multiple_of(16) && !matches!(it.source, Source::Operand(_, low) if low % 16 != 0);
    let is_plain = |it: Segment| !matches!(it.source, Source::Operand(index, _) if cx.plain_place(index).is_none());
    let mixes_poison = cx.reading().is_strict()
        && segments.iter().any(|it| matches!(it.source, Source::Operand(index, _) if cx.type_at(index).is_some_and(|it| it.bits < ty.bits)));
    let is_nothing = segments.iter().all(|it| !matches!(it.source, Source::Operand(..)));
    if !is_nothing && (mixes_poison || !segments.iter().all(|&it| is_aligned(it) && is_plain(it))) {
        let element = |element| {
            let bits = Wide::concatenate(parts(element).map(|it| bits_of(cx, it)).collect::<Option<Vec<_>>>()?);
            Some(Element { bits, poison: poison_of(cx, parts(element))? })
        };
        return cx.write_elements(result, &(0..ty.count).map(element).collect::<Option<Vec<_>>>()?);
    }
    let mut rest = cx.result_at(result).part(0, 2 * ty.size().div_ceil(32) as u16);
    for segment in segments {
        let halves = segment.width.div_ceil(16) as u16;
        match segment.source {
            Source::Operand(index, low) => {
                cx.copy(rest.part(0, halves), cx.plain_place(index)?.part((low / 16) as u16, halves))
            }
            Source::Undefined | Source::Poison => cx.undefine(rest.part(0, halves)),
        }
        rest = rest.after(halves);
    }
    match is_nothing {
        true => cx.undefine(rest),
        false => cx.write(rest, cx.constant(0, 16)),
    }
    if !cx.reading().keeps_poison_apart() {
        return Some(());
    }
    let poison = (0..ty.count).map(|element| poison_of(cx, parts(element))).collect::<Option<Vec<_>>>()?;
    cx.write_poison(result, poison.into_iter())
}

fn bits_of(cx: Context, segment: Segment) -> Option<Wide> {
    match segment.source {
        Source::Operand(index, low) => cx.slice(index, low, segment.width),
        Source::Undefined | Source::Poison => {
            let zeros = Wide::from(cx.never()).extend(segment.width, false);
            Some(zeros.map(|limb| cx.nodes().push(crate::program::Op::Arbitrary(None), limb.width, true)))
        }
    }
}

/// Whether any element that the segments touch is poison.
fn poison_of<'a>(cx: Context<'a>, mut segments: impl Iterator<Item = Segment>) -> Option<Bits<'a>> {
    segments.try_fold(cx.never(), |any, segment| match segment.source {
        Source::Operand(index, low) => {
            let bits = cx.type_at(index)?.bits;
            (low / bits..(low + segment.width).div_ceil(bits)).try_fold(any, |any, element| {
                Some(
                    any | if cx.reading().is_strict() {
                        cx.element(index, element)?.poison
                    } else {
                        cx.poison_bit(index, element)?
                    },
                )
            })
        }
        Source::Poison if cx.reading().keeps_poison_apart() => Some(cx.always()),
        Source::Undefined | Source::Poison => Some(any),
    })
}

/// An index beyond the vector gives poison.
fn at_variable_index<'a>(cx: Context<'a>, index: Element<'a>, inserts: bool) -> Option<()> {
    let (count, wide) = (cx.type_at(1)?.count, index.bits.extend(index.bits.width().max(32), false));
    let choose = |at: u32, then: &Element<'a>, otherwise: &Element<'a>| {
        let is_chosen = wide.bits(0, 32).equals(u64::from(at));
        Element {
            bits: Wide::select(is_chosen, &then.bits, &otherwise.bits),
            poison: is_chosen.select(then.poison, otherwise.poison),
        }
    };
    let old = (0..count).map(|at| cx.element(1, at)).collect::<Option<Vec<_>>>()?;
    let mut new = match inserts {
        true => cx.element(2, 0).map(|value| old.iter().zip(0..).map(|(old, at)| choose(at, &value, old)).collect())?,
        false => vec![old.iter().zip(0..).skip(1).fold(old[0].clone(), |earlier, (it, at)| choose(at, it, &earlier))],
    };
    if cx.reading().spoils_bits() || cx.reading().keeps_poison_apart() {
        let is_beyond = index.poison | !wide.less(&wide.number(count.into()), false);
        new.iter_mut().for_each(|element| element.poison = element.poison | is_beyond);
    }
    cx.write_elements(0, &new)
}
