//! Changes to a function that someone else wrote.
//!
//! They keep each instruction legal and each definition before its uses, but not what the function computes. `killed`
//! and `dead` flags are dropped, since a change may make them wrong.

use std::collections::HashMap;

use gcn_tv_mir::{
    Accepts, BlockId, Effects, Encoding, Function, Inst, InstFlags, Opcode, Operand, Reg, RegFlags, Role, Traits,
};

use crate::builder::Builder;
use crate::echo::swap_sources;
use crate::spills::LANES;
use crate::{Dice, Profile};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// A new step, whose result a later instruction reads. Where no value can be added, a change of an operand.
    Step,
    /// Another opcode, or the sources swapped.
    Operation,
    Operand,
}

/// Makes one random change: to an operand, to an opcode, or by adding the steps that `profile` favours.
pub fn mutate(function: &mut Function, dice: &mut Dice, profile: &Profile) {
    edit(function, dice, profile, |builder, rest| {
        let kind = builder.dice.pick(&[Kind::Step, Kind::Operation, Kind::Operand, Kind::Operand]);
        if kind == Kind::Step && takes_new_values(builder.function) {
            let known = builder.values.len();
            builder.steps(1);
            feed(builder, known, rest);
        } else if let Some(inst) = rest.first_mut() {
            let changed = (0..8).find_map(|_| change(builder, inst, kind).filter(|changed| changed != inst));
            *inst = changed.unwrap_or_else(|| inst.clone());
        }
    });
}

/// Copies a run of `donor`'s instructions into `function`, on its values. Both must be in SSA form.
pub fn splice(function: &mut Function, donor: &Function, dice: &mut Dice, profile: &Profile) {
    let movable = |inst: &&Inst| {
        let plain = |operand: &Operand| matches!(operand, Operand::Reg(_) | Operand::Imm(_) | Operand::SubRegIndex(_));
        let named = inst.regs().any(|reg| !reg.is_implicit() && reg.reg.as_physical().is_some());
        is_editable(inst) && inst.operands.iter().all(plain) && !named && inst.memory.is_empty()
    };
    let insts: Vec<_> = donor.insts().filter(movable).collect();
    if !takes_new_values(function) || !donor.is_ssa || donor.dialect != function.dialect {
        return;
    }
    edit(function, dice, profile, |builder, rest| {
        let (start, known) = (builder.dice.below(insts.len()), builder.values.len());
        let mut renamed = HashMap::new();
        for &inst in insts.iter().skip(start).take(1 + builder.dice.below(8)) {
            adopt(builder, donor, inst.clone(), &mut renamed);
        }
        feed(builder, known, rest);
    });
}

/// Emits one of `donor`'s instructions with registers of the builder's function.
fn adopt(builder: &mut Builder, donor: &Function, mut inst: Inst, renamed: &mut HashMap<Reg, Reg>) -> Option<()> {
    let mut results = Vec::new();
    for operand in inst.regs_mut() {
        operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
        let Some(vreg) = operand.reg.as_virtual() else { continue };
        let class = donor[vreg].class?;
        if operand.is_def() {
            let result = builder.function.new_vreg(class).into();
            results.push((std::mem::replace(&mut operand.reg, result), result));
        } else if let Some(&reg) = renamed.get(&operand.reg) {
            operand.reg = reg;
        } else {
            let found = builder.existing(class.bank(), operand.sub.map_or(class.bits(), |sub| sub.bits()))?;
            (operand.reg, operand.sub) = found.as_reg().map(|found| (found.reg, found.sub))?;
        }
    }
    inst.annotations = None;
    builder.provide_implicit_sources(inst.opcode)?;
    builder.emit(inst)?;
    renamed.extend(results);
    Some(())
}

fn takes_new_values(function: &Function) -> bool {
    function.is_ssa && !function.vregs.is_empty()
}

fn is_editable(inst: &Inst) -> bool {
    let fixed = Effects::TERMINATOR | Effects::CALL | Effects::ANNOTATION | Effects::ORDERED;
    !inst.opcode.effects.intersects(fixed)
        && inst.opcode.encoding != Encoding::Unknown
        && !inst.is_phi()
        && inst.opcode.name != "BUNDLE"
        && !inst.flags.contains(InstFlags::IN_BUNDLE)
}

/// Calls `change` with a builder at a random point of a block, and with the instructions that follow it there.
fn edit(
    function: &mut Function,
    dice: &mut Dice,
    profile: &Profile,
    change: impl FnOnce(&mut Builder, &mut Vec<Inst>),
) {
    let places = |&block: &BlockId| {
        function[block]
            .insts
            .iter()
            .enumerate()
            .filter(|(_, inst)| is_editable(inst))
            .map(move |(index, _)| (block, index))
    };
    let places: Vec<_> = function.layout.iter().flat_map(places).collect();
    let Some(&(block, index)) = dice.choose(&places) else { return };
    for operand in function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(Inst::regs_mut) {
        operand.flags -= RegFlags::KILLED | RegFlags::DEAD;
    }
    let mut rest = function[block].insts.split_off(index);
    let defined = function[block].insts.iter().flat_map(Inst::regs).filter(|reg| reg.is_def() && reg.sub.is_none());
    let values =
        defined.filter_map(|reg| reg.reg.as_virtual()).filter(|&vreg| function[vreg].class.is_some()).collect();
    let mut builder = Builder::new(function, block, dice, profile);
    builder.values = values;
    builder.forbid_regions();
    change(&mut builder, &mut rest);
    builder.function[block].insts.append(&mut rest);
    builder.place_inputs();
}

/// Makes an instruction of `rest` read the builder's newest value, if it has more than the `known` that it began with.
fn feed(builder: &mut Builder, known: usize, rest: &mut [Inst]) -> Option<()> {
    let value = *builder.values.get(known..)?.last()?;
    let class = builder.class(value);
    for inst in rest.iter_mut().filter(|inst| is_editable(inst)) {
        let mut changed = inst.clone();
        let alike = |reg: Reg| reg.as_virtual().is_some_and(|vreg| builder.function[vreg].class == Some(class));
        let Some(operand) = changed.regs_mut().find(|operand| !operand.is_def() && alike(operand.reg)) else {
            continue;
        };
        operand.reg = value.into();
        if builder.function.constrain_operands(&changed) {
            *inst = changed;
            break;
        }
    }
    Some(())
}

fn change(builder: &mut Builder, inst: &Inst, kind: Kind) -> Option<Inst> {
    let (mut changed, opcode) = (inst.clone(), inst.opcode);
    // llc trusts a spill to name its slot or its lane, and nothing beyond that.
    let is_spill = opcode.is(Traits::SPILL) || inst.regs().any(|it| it.reg == LANES.into());
    if matches!(opcode.encoding, Encoding::Generic | Encoding::Image)
        || is_spill
        || builder.function.fault_in(inst).is_some()
    {
        return None;
    }
    match kind {
        Kind::Operation if builder.dice.percent(50) => swap_sources(&mut changed),
        Kind::Operation => {
            let catalog = builder.catalog;
            let shelf = builder.dice.pick(&[&catalog.vector, &catalog.scalar, &catalog.compare, &catalog.packed]);
            let alike = |other: Opcode| {
                (other.operands, other.implicit_uses, other.implicit_defs)
                    == (opcode.operands, opcode.implicit_uses, opcode.implicit_defs)
            };
            changed.opcode = shelf.pick_where(builder.dice, alike)?;
        }
        Kind::Step | Kind::Operand => {
            let index = opcode.results + builder.dice.below(opcode.operands.len() - opcode.results);
            let spec = opcode.operands.get(index).filter(|spec| spec.role != Role::Other)?;
            changed.operands[index] = if takes_new_values(builder.function) {
                builder.source(opcode, index)?
            } else if spec.accepts == Accepts::FIELD {
                Operand::Imm(builder.field(opcode, spec.role))
            } else {
                Operand::Imm(builder.constant_bits(spec.ty, 32) as i32 as i64)
            };
        }
    }
    builder.function.constrain_operands(&changed).then_some(changed)
}
