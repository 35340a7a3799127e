//! MFMA and WMMA: one function of all lanes' operands, which a [`Matrix`] computes where it knows the shape.

use gcn_tv_mir::{
    Encoding, Feature, Function, Generation, Inst, MatrixShape, Number, Reg, Role, Traits, Type, ValueType,
};
use rustc_hash::FxHashSet;

use super::context::Context;
use super::opaque::Call;
use super::whole_wave::{Reach, writes_exec};
use crate::float::Format;
use crate::model::{Element, Layout, Matrix, Model};
use crate::program::{Assumption, Nature};

const MATRICES: [Role; 3] = [Role::Src0, Role::Src1, Role::Src2];
const MODIFIERS: [Role; 3] = [Role::Src0Modifiers, Role::Src1Modifiers, Role::Src2Modifiers];

pub(super) fn lower(cx: Context) -> Option<()> {
    cx.assume(cx.active(), cx.always(), Assumption::FullWave);
    // The hardware ignores EXEC. That needs no saying where the wave is full, but here the code itself says otherwise.
    let cx = if cx.lowering.follows_narrowing(cx.inst) { Context { reach: Reach::Wave, ..cx } } else { cx };
    let opcode = cx.inst.opcode;
    let dwords = |role| opcode.spec(role).map_or(0, |spec| spec.bits / 32);
    let mut call = Call::for_core(cx);
    for role in MATRICES {
        let index = cx.position(role);
        match opcode.spec(role)?.ty {
            ValueType::F16 | ValueType::Bf16 if cx.register_at(index).is_none() => {
                let element = cx.source_at(index, 16);
                call.args.extend((0..dwords(role)).map(|_| element.above(element)));
            }
            ty => call.args.extend(cx.source_dwords(index, dwords(role), if ty == ValueType::F64 { 64 } else { 32 })),
        }
    }
    call.explicit(|role| !MATRICES.contains(&role));
    call.implied();

    let model = shape(cx).filter(|matrix| matrix.factor_dwords() == dwords(Role::Src0).into());
    let nature = model.map_or(Nature::Unmodelled, |matrix| Nature::Modelled(Model::Matrix(matrix)));
    let results = cx.core(&call.name(), &call.args, Some(cx.active()), nature);
    cx.write_dwords(cx.result(Role::Dst), (0..dwords(Role::Dst).into()).map(|dword| results.get(dword, 32)));
    Some(())
}

/// The matrix instructions before which their own block may have switched lanes off, by their addresses.
pub(super) fn after_narrowing(function: &Function) -> FxHashSet<*const Inst> {
    let mut found = FxHashSet::default();
    for block in &function.blocks {
        let mut is_narrowed = false;
        // The register that last got a copy of EXEC, as around a spill, with whether that was narrowed.
        let mut saved: Option<(Reg, bool)> = None;
        for inst in &block.insts {
            let [result, source] = [0, 1].map(|at| Some(inst.operands.get(at)?.as_reg()?.reg));
            let is_move = inst.opcode.facts.stem == "MOV";
            let restored = saved.filter(|it| is_move && writes_exec(inst) && source == Some(it.0));
            let is_written = |reg: Reg| {
                let overlaps =
                    |other: Reg| other.as_physical().zip(reg.as_physical()).is_some_and(|(a, b)| a.overlaps(b));
                inst.regs().any(|it| it.is_def() && (it.reg == reg || overlaps(it.reg)))
            };
            saved.take_if(|it| is_written(it.0));
            if inst.opcode.is(Traits::SAVES_EXEC) || is_move && source == Some(function.target.exec().into()) {
                saved = result.map(|reg| (reg, is_narrowed));
            }
            if let Some((_, was_narrowed)) = restored {
                is_narrowed = was_narrowed;
                continue;
            }
            match inst.opcode.operation {
                _ if inst.opcode.encoding == Encoding::Matrix => {
                    found.extend(is_narrowed.then_some(inst as *const Inst))
                }
                "SI_END_CF" | "S_OR_B32" | "S_OR_B64" | "S_OR_SAVEEXEC_B32" | "S_OR_SAVEEXEC_B64"
                | "EXIT_STRICT_WWM" => {}
                _ => is_narrowed |= writes_exec(inst) && inst.opcode.encoding != Encoding::Pseudo,
            }
        }
    }
    found
}

/// The matrices of an operation whose factors have one type, where their layout is known.
fn shape(cx: Context) -> Option<Matrix> {
    let opcode = cx.inst.opcode;
    let (MatrixShape { size, depth }, &[accumulator, factors]) = (opcode.facts.matrix?, opcode.facts.types) else {
        return None;
    };

    // On mixed-sign operations the first modifier bit says "signed". The bit for `op_sel_hi` means nothing.
    let modifiers = MODIFIERS.map(|role| cx.field(role) & !8);
    let element = |ty: Type, index: usize| match (ty.number, ty.width, modifiers[index]) {
        (Number::Float, 16, 0) => Some(Element::Float(Format::F16)),
        (Number::BrainFloat, 16, 0) => Some(Element::Float(Format::Bf16)),
        (Number::Float, 32, 0) => Some(Element::Float(Format::F32)),
        (Number::Float, 64, 0) => Some(Element::Float(Format::F64)),
        (Number::Signed, 32, 0) => Some(Element::Signed(32)),
        (Number::Signed, 8, 0) | (Number::EitherSign, 8, 1) => Some(Element::Signed(8)),
        (Number::EitherSign, 8, 0) => Some(Element::Unsigned(8)),
        _ => None,
    };
    let elements = [element(factors, 0)?, element(factors, 1)?, element(accumulator, 2)?];
    let layout = match opcode.facts.stem {
        "MFMA" => {
            let [cbsz, abid, blgp] = [Role::Cbsz, Role::Abid, Role::Blgp].map(|role| cx.field(role).min(255) as u8);
            let held = usize::from(opcode.spec(Role::Dst)?.bits) * 64 / elements[2].width();
            let blocks = (held / usize::from(size).pow(2)) as u8;
            let is_defined = u32::from(cbsz) <= blocks.checked_ilog2()? && abid < 1 << cbsz && blgp < 8;
            (is_defined && cx.wave_size() == 64).then_some(Layout::Cdna { blocks, cbsz, abid, blgp })?
        }
        // On gfx11 a 16-bit result fills half of each register, and what happens to the other half is not modelled.
        "WMMA" if cx.generation() == Generation::Gfx11 && elements[2].width() == 32 => Layout::Rdna3,
        "WMMA" if cx.generation() == Generation::Gfx12 && !cx.target_has(Feature::Gfx1250Insts) => Layout::Rdna4,
        _ => return None,
    };
    let matrix = Matrix { layout, wave_size: cx.wave_size(), size, depth, elements };
    (cx.field(Role::Clamp) == 0 && opcode.exists_on(cx.function().target)).then_some(matrix)
}
