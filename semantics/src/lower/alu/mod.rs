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

use gcn_tv_mir::{Effects, Encoding, Generation, PhysReg, Role, ValueType};

pub(super) use self::compare::float_relation;
pub(super) use self::dual::dual;
use self::results::Outcome;
pub(super) use self::scalar::scalar;
use self::sources::Sources;
use super::bits::Bits;
use super::context::Context;
use super::lanes;
use super::opaque::{self, Call};
use crate::float::Format;
use crate::program::Nature;

/// An operation's name taken apart: `MUL_HI_I32` is the stem `MUL_HI` on signed integers of 32 bits.
#[derive(Clone, Copy)]
pub(super) struct Typed<'n> {
    pub(super) stem: &'n str,
    /// `B`, `U`, `I` or `F`.
    pub(super) letter: u8,
    pub(super) width: u8,
}

impl<'n> Typed<'n> {
    pub(super) fn parse(name: &'n str) -> Option<Self> {
        let (stem, ty) = name.rsplit_once('_')?;
        let (letter, width) = ty.split_at_checked(1)?;
        Some(Self { stem, letter: letter.as_bytes()[0], width: width.parse().ok()? })
    }

    pub(super) fn is_signed(self) -> bool {
        self.letter == b'I'
    }

    pub(super) fn format(self) -> Option<Format> {
        [Format::F16, Format::F32, Format::F64].into_iter().find(|it| self.letter == b'F' && it.width() == self.width)
    }
}

/// An operation's name without `prefix`, and without the marks of a pseudo-instruction.
fn plain_name(cx: Context, prefix: &str) -> Option<&'static str> {
    let name = cx.inst.opcode.operation.strip_prefix(prefix)?;
    Some(["_PSEUDO", "_IMM", "_DPP"].into_iter().fold(name, |name, mark| name.strip_suffix(mark).unwrap_or(name)))
}

pub(super) fn vector(cx: Context) -> Option<()> {
    let name = plain_name(cx, "V_").or_else(|| plain_name(cx, "AV_"))?;
    let is_plain = !cx.has(Role::DppCtrl) && !cx.has(Role::Src0Modifiers);
    if is_plain && matches!(name, "MOV_B32" | "MOV_B64" | "ACCVGPR_READ_B32" | "ACCVGPR_WRITE_B32" | "ACCVGPR_MOV_B32")
    {
        cx.move_operand(cx.result(Role::Dst), cx.position(Role::Src0));
        return Some(());
    }
    if let Some(name) = name.strip_prefix("PK_") {
        return packed(cx, Typed::parse(name)?);
    }
    if name.starts_with("CVT_") && ["FP8", "BF8", "FP4", "BF16"].iter().any(|word| cx.inst.opcode.has_word(word)) {
        return around(cx, |sources| small_float::conversion(sources, name));
    }
    around(cx, |sources| match Typed::parse(name.strip_prefix("S_").unwrap_or(name)) {
        Some(name) => operation(sources, name),
        None => float::from_byte(sources, name).or_else(|| integer::mixed_sign_dot(sources, name)),
    })
}

fn operation<'a>(sources: Sources<'a>, name: Typed) -> Option<Outcome<'a>> {
    match name.stem.strip_prefix("CMP_").or_else(|| name.stem.strip_prefix("CMPX_")) {
        Some(stem) => compare::compare(sources, Typed { stem, ..name }).map(Outcome::from),
        None if name.letter == b'F' || name.stem.starts_with("CVT_F") => float::operation(sources, name),
        None => integer::operation(sources, name),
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
    let name = Typed::parse(cx.inst.opcode.operation).filter(|name| name.letter != b'F');
    match name.map(|name| name.stem) {
        Some("V_SUBREV" | "V_SUBREV_CO" | "V_SUBBREV") => Role::Src1,
        Some("V_LSHLREV" | "V_LSHRREV" | "V_ASHRREV") if cx.generation() < Generation::Gfx11 => Role::Src1,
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
    // The manuals say that dot products ignore the output modifiers, so no more than that is assumed of them.
    let format = sources::format_of(result.ty).filter(|_| !opcode.operation.contains("DOT"));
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
