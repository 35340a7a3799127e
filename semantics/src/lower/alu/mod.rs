//! Scalar and vector arithmetic.
//!
//! An operation is a function from its [`Sources`] to an [`Outcome`], and knows nothing of encodings. Source modifiers,
//! `op_sel`, SDWA and DPP act before it, in [`sources`]; output modifiers and the placing of the result act after it, in
//! [`results`]. A packed instruction is its plain operation, once for each half.

mod compare;
mod dual;
mod float;
mod integer;
mod results;
mod scalar;
mod small_float;
mod sources;

use gcn_tv_mir::{
    Effects, Encoding, Feature, Generation, Number, Opcode, PhysReg, Role, Traits, Type, Unit, ValueType,
};

pub(super) use self::compare::float_relation;
pub(super) use self::dual::dual;
pub(super) use self::float::{approximate, division_scale, extreme, median, propagating_nans};
pub(super) use self::integer::first_one;
use self::results::Outcome;
pub(super) use self::results::loosened;
pub(super) use self::scalar::scalar;
pub(super) use self::small_float::to_bf16;
use self::sources::Sources;
use super::bits::Bits;
use super::context::Context;
use super::lanes;
use super::opaque::{self, Call};
use crate::float::{Format, mode};
use crate::program::Nature;

/// An operation on integers or IEEE floats: `MUL_HI_I32` is the stem `MUL_HI` on signed integers of 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Typed {
    pub(super) stem: &'static str,
    /// How its sources are read.
    pub(super) number: Number,
    pub(super) width: u8,
    /// The type of its result, where the name gives one apart.
    result: Option<Type>,
}

impl Typed {
    pub(super) fn of(opcode: Opcode) -> Option<Self> {
        let (&source, others) = opcode.facts.types.split_last()?;
        let Type { number, width } = source;
        let typed = Self { stem: opcode.facts.stem, number, width, result: others.first().copied() };
        (source.is_integer() || number == Number::Float).then_some(typed)
    }

    pub(super) fn is_signed(self) -> bool {
        self.number == Number::Signed
    }

    pub(super) fn format(self) -> Option<Format> {
        ieee_format(Type { number: self.number, width: self.width })
    }

    /// Whether its sources or its result are floats.
    fn has_float(self) -> bool {
        self.format().or(self.result.and_then(ieee_format)).is_some()
    }
}

fn ieee_format(ty: Type) -> Option<Format> {
    [Format::F16, Format::F32, Format::F64].into_iter().find(|it| ty.number == Number::Float && it.width() == ty.width)
}

pub(super) fn vector(cx: Context) -> Option<()> {
    let opcode = cx.inst.opcode;
    if opcode.facts.unit != Unit::Vector {
        return None;
    }
    let is_plain = !cx.has(Role::DppCtrl) && !cx.has(Role::Src0Modifiers) && opcode.source_type()?.width >= 32;
    if is_plain && matches!(opcode.facts.stem, "MOV" | "ACCVGPR_READ" | "ACCVGPR_WRITE" | "ACCVGPR_MOV") {
        cx.move_operand(cx.result(Role::Dst), cx.position(Role::Src0));
        return Some(());
    }
    if is_unsure(cx) {
        return None;
    }
    if opcode.is(Traits::PACKED) {
        return Typed::of(opcode).map_or_else(|| small_float::packed_arithmetic(cx), |name| packed(cx, name));
    }
    let is_small = |ty: &Type| matches!(ty.number, Number::BrainFloat | Number::SmallFloat);
    if opcode.is(Traits::CONVERTS) && opcode.facts.types.iter().any(is_small) {
        return around(cx, small_float::conversion);
    }
    around(cx, |sources| match Typed::of(opcode) {
        Some(name) => operation(sources, name),
        None => integer::mixed_sign_dot(sources),
    })
}

/// Whether this target may do otherwise than the others do, in a way that its sources do not settle.
fn is_unsure(cx: Context) -> bool {
    let (opcode, generation) = (cx.inst.opcode, cx.generation());
    let Some(name) = Typed::of(opcode) else { return false };
    let clamps_integer = cx.field(Role::Clamp) != 0 && !name.has_float();
    let has_half = opcode.facts.types.iter().any(|&ty| ieee_format(ty) == Some(Format::F16));
    let keeps_denormals =
        || cx.float_mode(Format::F16).as_constant().is_some_and(|it| it & mode::DENORMALS == mode::DENORMALS);
    match name.stem {
        _ if clamps_integer && !cx.target_has(Feature::IntClamp) => true,
        // Its manual says that products ignore the bit, and that it makes 0 of a negative minimum or maximum.
        stem if clamps_integer && cx.target_has(Feature::Gfx1250Insts) => {
            name.width == 64
                || !matches!(stem, "ADD" | "ADD_NC" | "ADD_CO" | "SUB" | "SUB_NC" | "SUB_CO" | "SUBREV" | "SUBREV_CO")
        }
        _ => has_half && generation < Generation::Gfx8 && !keeps_denormals(),
    }
}

fn operation<'a>(sources: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    match sources.cx.inst.opcode.is(Traits::COMPARES) {
        true => compare::compare(sources, name).map(Outcome::from),
        false if name.has_float() => float::operation(sources, name),
        false => integer::operation(sources, name),
    }
}

/// Runs `core` between the instruction's sources and its results.
fn around<'a>(cx: Context<'a>, core: impl FnOnce(Sources<'a>) -> Option<Outcome<'a>>) -> Option<()> {
    let (route, writes) = match cx.has(Role::DppCtrl) {
        true => lanes::dpp(cx).map(|(route, writes)| (Some((shuffled_source(cx), route)), writes))?,
        false => (None, cx.always()),
    };
    if route.is_some() {
        cx.compute_only_on(writes);
    }
    let outcome = core(Sources::new(cx, route))?;
    results::write(cx, outcome, writes);
    Some(())
}

/// The manuals say that DPP moves the first source. Hardware moves the second in reversed integer subtractions, and before
/// gfx11 in reversed shifts: llvm/llvm-project#216835.
fn shuffled_source(cx: Context) -> Role {
    let name = Typed::of(cx.inst.opcode).filter(|name| !name.has_float());
    match name.map(|name| name.stem) {
        Some("SUBREV" | "SUBREV_CO" | "SUBBREV") => Role::Src1,
        Some("LSHLREV" | "LSHRREV" | "ASHRREV") if cx.generation() < Generation::Gfx11 => Role::Src1,
        _ => Role::Src0,
    }
}

fn packed(cx: Context, name: Typed) -> Option<()> {
    let half = |high| match name.stem {
        // Both sources give the half that their `op_sel` names.
        "MOV" => Some(Sources::half(cx, false).int(if high { Role::Src1 } else { Role::Src0 }, name.width)),
        _ => Some(operation(Sources::half(cx, high), name)?.modified(cx)),
    };
    if cx.has(Role::DppCtrl) || cx.inst.opcode.encoding == Encoding::Sdwa {
        return None;
    }
    let halves = [half(false)?, half(true)?];
    cx.write(cx.result(Role::Dst), Bits::join(halves));
    Some(())
}

/// A vector operation that is not known, between the same sources and results as a known one.
pub(super) fn shaped(cx: Context) -> Option<()> {
    const SOURCES: [Role; 3] = [Role::Src0, Role::Src1, Role::Src2];
    let opcode = cx.inst.opcode;
    let is_narrow = opcode.operands.iter().all(|spec| spec.bits <= 64);
    let effects = opcode.effects - Effects::EARLY_CLOBBER;
    let is_lane_wise = effects.is_empty() || (effects == Effects::CROSS_LANE && cx.has(Role::DppCtrl));
    let result = opcode.spec(Role::Dst)?;
    let is_ordinary = opcode.implicit_uses.iter().all(|&reg| reg == PhysReg::EXEC || reg == PhysReg::MODE)
        && opcode.implicit_defs.is_empty()
        && opcode.results == 1
        && result.ty != ValueType::LaneMask
        && !opaque::reads_unlisted(opcode);
    if !(opcode.is_vector_alu() && is_narrow && is_lane_wise && is_ordinary) {
        return None;
    }
    // The manuals say that dot products ignore the output modifiers, so no more than that is assumed of them. For a
    // small float, `clamp` may choose another format. Before gfx8 nothing says what they do to an f16.
    let is_special = |ty: &Type| {
        ty.number == Number::SmallFloat || ieee_format(*ty) == Some(Format::F16) && cx.generation() < Generation::Gfx8
    };
    let has_modifiers = !opcode.is(Traits::DOT) && !opcode.facts.types.iter().any(is_special);
    let format = sources::format_of(result.ty).filter(|_| has_modifiers);
    let keeps_part = cx.has(Role::Old) && (!cx.has(Role::DppCtrl) || cx.has(Role::UntiedOld));
    around(cx, |sources| {
        let mut call = Call::for_core(cx);
        for role in SOURCES.into_iter().filter(|&role| cx.has(role)) {
            let (bits, unapplied) = sources.opaque(role);
            call.args.push(bits);
            call.field(role, unapplied);
        }
        call.explicit(|role| match role {
            Role::Clamp | Role::Omod => format.is_none() || keeps_part,
            Role::Old => keeps_part,
            Role::Imm | Role::ByteSel | Role::BitOp | Role::Src3 | Role::Other => true,
            _ => false,
        });
        call.implied();
        // LLVM does not list MODE for every operation on floats.
        let has_float = opcode.operands.iter().any(|spec| sources::is_float(spec.ty));
        call.args.extend((has_float && !opcode.implicit_uses.contains(&PhysReg::MODE)).then(|| cx.mode_fields()));
        let width = if keeps_part { result.bits as u8 } else { sources::width_of(result) };
        let bits = cx.core(&call.name(), &call.args, None, Nature::Unmodelled).get(0, width);
        Some(format.filter(|_| !keeps_part).map_or(Outcome::clamped(bits), |format| cx.real(bits, format).into()))
    })
}
