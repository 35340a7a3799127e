//! Kills and demotes, which take lanes out of the live mask, and the early end of a wave that has none left.

use gcn_tv_mir::{
    BlockId, CallingConvention, Function, Generation, Inst, Opcode, Operand, PhysReg, RegFile, RegFlags, RegOperand,
    Role,
};

use super::alu::float_relation;
use super::bits::Bits;
use super::context::Context;
use super::whole_wave::{Reach, is_kill};
use crate::float::Format;

// Export targets.
const COLOUR: i64 = 0;
const DEPTH: i64 = 8;
const NULL: i64 = 9;

pub(super) fn lower(cx: Context) -> Option<()> {
    let live = || cx.read(cx.lowering.live_mask(), cx.wave_size());
    match cx.inst.opcode.operation {
        "SI_EARLY_TERMINATE_SCC0" => end_early(cx, !cx.scc()),
        "SI_PS_LIVE" | "SI_LIVE_MASK" => {
            cx.write(cx.result(Role::Dst), if cx.lowering.modes.has_live_mask() { live() } else { cx.exec() })
        }
        "SI_KILL_I1_PSEUDO" | "SI_KILL_I1_TERMINATOR" | "SI_DEMOTE_I1" => {
            let constant = cx.inst.imm(Role::Src0).map(|imm| cx.constant((imm != 0).into(), 1));
            let bit = constant.unwrap_or_else(|| cx.lane_bit_at(0));
            kill(cx, if cx.field(Role::Imm) != 0 { bit } else { !bit });
        }
        "SI_KILL_F32_COND_IMM_PSEUDO" | "SI_KILL_F32_COND_IMM_TERMINATOR" => {
            // LLVM's condition codes have a bit each for equal, greater, less and unordered, and one for "no matter".
            let code = cx.inst.operands.get(2)?.as_imm()? as u8;
            let relation = (code >> 2 & 1) | (code & 3) << 1 | code & 8;
            let [a, b] = [0, 1].map(|index| cx.real(cx.source_at(index, 32), Format::F32));
            kill(cx, !float_relation(a, b, relation));
        }
        _ => return None,
    }
    Some(())
}

fn kill<'a>(cx: Context<'a>, dies: Bits<'a>) {
    if dies.as_constant() == Some(0) {
        return;
    }
    let (exec, killed) = (cx.exec(), (cx.active() & dies).ballot(cx.wave_size()));
    let live = cx.read(cx.lowering.live_mask(), cx.wave_size()) & !killed;
    cx.write(cx.lowering.live_mask(), live);
    cx.set_exec(match cx.reach {
        // A demoted lane goes on as a helper while its quad has a live one.
        Reach::WithHelpers if cx.inst.opcode.operation == "SI_DEMOTE_I1" => exec & cx.whole_quads(live),
        // Without helpers these are the same lanes, in the form that `si-wqm` gives them.
        Reach::Exec | Reach::Narrowed if dies.per_lane && cx.inst.opcode.facts.stem != "KILL_COND" => exec & live,
        _ => exec & !killed,
    });
    end_early(cx, live.equals(0));
}

/// A geometry shader goes on, since it still owes its last message.
fn end_early<'a>(cx: Context<'a>, when: Bits<'a>) {
    if !cx.function().has_convention("amdgpu_gs") {
        cx.leave(when, Some(early_end(cx.function())));
    }
}

/// The block, beyond the function's own, in which a wave without live lanes ends.
fn early_end(function: &Function) -> BlockId {
    BlockId(function.blocks.len() as u32)
}

pub(super) fn may_end_early(inst: &Inst) -> bool {
    is_kill(inst) || inst.opcode.operation == "SI_EARLY_TERMINATE_SCC0"
}

/// The code of that block, as `si-late-branch-lowering` writes it. A pixel shader owes the hardware a last export.
pub(super) fn early_end_code(function: &Function) -> Vec<Inst> {
    let (target, generation) = (function.target, function.target.generation());
    let inst = |name: &str, mut operands: Vec<Operand>| {
        let opcode = Opcode::named(name, function.dialect);
        operands.extend(opcode.implicit_operands());
        Inst::new(opcode, operands)
    };
    let has_colour = function.attribute("amdgpu-color-export") != Some("0");
    let has_depth = function.attribute("amdgpu-depth-export").is_some_and(|value| value != "0");
    let exports = function.abi.convention == CallingConvention::PixelShader
        && (has_colour || has_depth || generation < Generation::Gfx10);
    let destination = match generation {
        _ if generation < Generation::Gfx11 => NULL,
        _ if has_colour => COLOUR,
        _ => DEPTH,
    };
    let nothing = RegOperand { flags: RegFlags::UNDEF, ..RegOperand::read(PhysReg::new(RegFile::Vgpr, 0, 1)) };
    let fields = [1, 0, 0].map(Operand::Imm);
    let export = [Operand::Imm(destination)].into_iter().chain([nothing; 4].map(Operand::Reg)).chain(fields).collect();
    let clear =
        inst(&format!("S_MOV_B{}", target.wave_size()), vec![RegOperand::write(target.exec()).into(), Operand::Imm(0)]);
    [clear]
        .into_iter()
        .chain(exports.then(|| inst("EXP_DONE", export)))
        .chain([inst("S_ENDPGM", vec![Operand::Imm(0)])])
        .collect()
}
