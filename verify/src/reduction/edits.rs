//! The reducer's edits. Each makes a function simpler by the measure of [`size`], or is refused.
//!
//! Edits name places in the function that they were listed for. Those stay valid while an [`Editor`](super::editor::Editor) works, so that edits
//! that work alone can be combined.

use std::ops::Range;

use gcn_tv_mir::{
    Accepts, BlockId, Effects, Encoding, FloatMode, Function, Inst, Opcode, Operand, Reg, RegFlags, Role,
};

use super::masks::mask_registers;
use super::tidy::{virtual_results, virtual_sources};

/// Operations to try in place of another, plainest first.
const PLAINEST: &[&str] = &[
    "S_MOV_B32",
    "V_MOV_B32",
    "S_NOT_B32",
    "V_NOT_B32",
    "S_XOR_B32",
    "V_XOR_B32",
    "S_MOV_B64",
    "S_XOR_B64",
    "V_ADD_F32",
    "V_ADD_CO_U32",
    "V_ADD_U32",
    "V_ADDC_U32",
    "V_FRACT_F32",
    "V_FMA_F32",
    "V_BFI_B32",
    "V_CMP_LT_U32",
    "V_CMP_LT_F32",
    "V_MAC_F32",
    "V_FMAC_F32",
    "V_ADD_F16",
    "V_FRACT_F16",
    "V_MAX_U16",
    "V_FMA_F16",
    "V_MAX3_U16",
    "V_CMP_LT_F16",
    "V_CMP_LT_U16",
    "V_ADD_F64",
    "V_FRACT_F64",
    "V_CMP_LT_U64",
    "V_CMP_LT_F64",
    "V_PK_ADD_U16",
    "V_PK_ADD_F16",
    "V_PK_ADD_F32",
];

/// The pseudo-instructions that make a divergent region. They go only together.
pub(super) const REGION: &[&str] = &["SI_IF", "SI_ELSE", "SI_LOOP", "SI_IF_BREAK", "SI_END_CF"];

/// A place in a block.
pub(super) type Place = (BlockId, usize);

#[derive(Clone, Debug)]
pub(super) enum Edit {
    /// Removes instructions. What they defined becomes an input; what they read is dropped, or else observed.
    Remove {
        places: Vec<Place>,
        observe: bool,
    },
    /// Removes operands that only observe.
    Unobserve(Place, Range<usize>),
    /// Removes all of them but one.
    ObserveOnly(Place, Reg),
    /// Replaces an instruction's result by one of its sources.
    Bypass(Place, usize),
    /// Keeps one successor of a block.
    KeepEdge(BlockId, usize),
    /// Appends to a block the successor that nothing else leads to.
    Merge(BlockId),
    /// Gives a source an input of its own.
    Detach(Place, usize),
    SetImmediate(Place, usize, i64),
    Replace(Place, Opcode),
    ClearFlags(Option<Place>),
    DefaultMode,
    /// Dissolves all bundles.
    Unbundle,
}

/// Whether `inst` only names an input.
fn is_input(inst: &Inst) -> bool {
    inst.opcode.name == "COPY" && virtual_sources(inst).next().is_none() && virtual_results(inst).next().is_some()
}

fn rank(opcode: Opcode) -> usize {
    let operation = PLAINEST.iter().position(|&name| name == opcode.operation).unwrap_or(PLAINEST.len());
    let encoding =
        [Encoding::E64, Encoding::Sdwa, Encoding::Dpp, Encoding::E64Dpp].iter().position(|&it| it == opcode.encoding);
    operation + encoding.map_or(0, |position| (position + 1) * 100)
}

/// A measure that every edit lowers.
pub(super) fn size(function: &Function) -> [usize; 5] {
    let sum = |measure: &dyn Fn(&Inst) -> usize| function.insts().map(measure).sum::<usize>();
    let details = |inst: &Inst| {
        let operand = |(index, operand): (usize, &Operand)| match operand {
            Operand::Imm(value) => {
                let plain = inst.opcode.operands.get(index).map_or(0, |spec| inst.opcode.neutral(spec.role));
                usize::from(*value != plain) + usize::from(*value != plain && *value != 1)
            }
            Operand::Reg(reg) => {
                2 * usize::from(reg.sub.is_some())
                    + usize::from(reg.flags.intersects(RegFlags::KILLED | RegFlags::DEAD))
            }
            _ => 1,
        };
        inst.operands.iter().enumerate().map(operand).sum::<usize>() + inst.flags.iter().count()
    };
    [
        sum(&|inst| usize::from(!is_input(inst))) + function.layout.len(),
        sum(&|inst| rank(inst.opcode)),
        sum(&|inst| if is_input(inst) { 0 } else { inst.operands.len() }),
        sum(&details) + usize::from(function.mode != FloatMode::default()),
        sum(&|_| 1),
    ]
}

pub(super) fn places(function: &Function) -> impl DoubleEndedIterator<Item = (Place, &Inst)> {
    let blocks = function.layout.iter();
    blocks.flat_map(|&block| function[block].insts.iter().enumerate().map(move |(index, inst)| ((block, index), inst)))
}

fn is_removable(inst: &Inst) -> bool {
    let ends_block = Effects::BRANCH | Effects::RETURN | Effects::NO_FALL_THROUGH;
    !inst.opcode.effects.intersects(ends_block) && !REGION.contains(&inst.opcode.name)
}

/// Removals of runs of `length` instructions, last first.
pub(super) fn removals(function: &Function, length: usize) -> Vec<Edit> {
    // A mask would spoil the removal of a whole run, and may go only on its own.
    let masks = if length > 1 { mask_registers(function) } else { Default::default() };
    let may_go = |inst: &Inst| is_removable(inst) && !virtual_results(inst).any(|vreg| masks.contains(&vreg));
    let removable: Vec<_> = places(function).filter(|(_, inst)| may_go(inst)).map(|(place, _)| place).collect();
    let both = |places: &[Place]| [false, true].map(|observe| Edit::Remove { places: places.into(), observe });
    removable.rchunks(length).flat_map(both).collect()
}

/// Edits of the control flow.
pub(super) fn structural(function: &Function) -> Vec<Edit> {
    let edits = |&block: &BlockId| match function[block].successors.len() {
        1 => vec![Edit::Merge(block)],
        count => (0..count).map(|index| Edit::KeepEdge(block, index)).collect(),
    };
    let has_bundle = function.insts().any(|inst| inst.opcode.name == "BUNDLE");
    function.layout.iter().rev().flat_map(edits).chain(has_bundle.then_some(Edit::Unbundle)).collect()
}

/// Removals of runs of `length` observed operands.
pub(super) fn unobservations(function: &Function, length: usize) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (place, inst) in places(function).rev().filter(|(_, inst)| is_observer(inst)) {
        let first = inst.opcode.operands.len();
        edits.extend(
            (first..inst.operands.len())
                .step_by(length)
                .rev()
                .map(|start| Edit::Unobserve(place, start..start + length)),
        );
    }
    edits
}

/// For each of the last observed values, the removal of all other observations.
pub(super) fn slices(function: &Function) -> Vec<Edit> {
    let Some((place, end)) = places(function).next_back().filter(|(_, inst)| is_observer(inst)) else {
        return Vec::new();
    };
    let observed = end.operands.iter().filter_map(Operand::as_reg).rev().take(24);
    [Edit::ObserveOnly(place, Reg::None)]
        .into_iter()
        .chain(observed.map(|it| Edit::ObserveOnly(place, it.reg)))
        .collect()
}

/// Edits within single instructions.
pub(super) fn details(function: &Function) -> Vec<Edit> {
    let mut edits = vec![Edit::DefaultMode, Edit::ClearFlags(None)];
    for (place, inst) in places(function).rev().filter(|(_, inst)| is_removable(inst) && !is_input(inst)) {
        for (index, operand) in inst.operands.iter().enumerate().skip(inst.opcode.results) {
            match (operand, inst.opcode.operands.get(index)) {
                (Operand::Reg(reg), _) if !reg.is_implicit() => {
                    edits.extend([Edit::Bypass(place, index), Edit::Detach(place, index)])
                }
                // These must agree with the opcode's sizes.
                (Operand::Imm(_), Some(spec))
                    if matches!(spec.role, Role::Dmask | Role::Dim | Role::Format | Role::Other) => {}
                (Operand::Imm(_), Some(spec)) => {
                    edits.push(Edit::SetImmediate(place, index, inst.opcode.neutral(spec.role)));
                    if spec.accepts != Accepts::FIELD {
                        edits.extend([Edit::SetImmediate(place, index, 1), Edit::Detach(place, index)]);
                    }
                }
                _ => {}
            }
        }
        edits.extend(plainer(inst.opcode, function).into_iter().map(|opcode| Edit::Replace(place, opcode)));
        edits.push(Edit::ClearFlags(Some(place)));
    }
    edits
}

fn plainer(opcode: Opcode, function: &Function) -> Vec<Opcode> {
    let suffixes = ["", "_e32", "_e64", "_dpp", "_sdwa", "_e64_dpp", "_fake16_e64", "_t16_e64", "_gfx9_e64"];
    let names =
        PLAINEST.iter().chain([&opcode.operation]).flat_map(|name| suffixes.map(|suffix| format!("{name}{suffix}")));
    let same_result = |other: &Opcode| {
        let result = |it: &Opcode| it.spec(Role::Dst).map(|spec| (spec.accepts, spec.bits));
        result(other) == result(&opcode) && (other.encoding == opcode.encoding || rank(*other) < 200)
    };
    let found = names.filter_map(|name| Opcode::find(&name, function.dialect)).filter(same_result);
    let mut found: Vec<_> = found.filter(|&other| other.suits(function.target) && rank(other) < rank(opcode)).collect();
    found.sort_by_key(|&other| rank(other));
    if opcode.effects.intersects(Effects::LOADS | Effects::STORES) { Vec::new() } else { found }
}

pub(super) fn is_observer(inst: &Inst) -> bool {
    matches!(inst.opcode.name, "S_ENDPGM" | "S_NOP" | "SI_RETURN" | "SI_RETURN_TO_EPILOG")
}
