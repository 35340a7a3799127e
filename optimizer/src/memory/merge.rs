//! The instruction that does the work of two accesses.

use gcn_tv_mir::{
    Bank, Encoding, Feature, Generation, Inst, MemOperand, Operand, Pointee, RegClass, RegFlags, RegOperand, Role,
    SubReg, VReg,
};

use super::access::{Access, Family, has_width};
use super::{BUFFER, FLAT, IMAGE, LDS_PAIR, LDS_REBASE, LDS_STRIDE64, SCALAR, TYPED_BUFFER};
use crate::Rule;
use crate::analysis::values::bank_of;
use crate::arithmetic::address::{PairForm, adjacent, channel_union, lds_pair};
use crate::arithmetic::{Word, format};
use crate::editor::{Editor, InstId, Place};
use crate::forms::{self, reread};

/// A merge that the target has an opcode for.
pub(super) struct Plan {
    /// What computes its address and data.
    before: Vec<Inst>,
    merged: Inst,
    /// For loads, the register that holds both values.
    loaded: Option<VReg>,
    rules: Vec<Rule>,
}

/// How to merge two members of a group, where `low` has the lower offset. The function gains only unused registers.
pub(super) fn plan(editor: &mut Editor, low: &Access, high: &Access) -> Option<Plan> {
    match low.family {
        Family::Lds => plan_pair(editor, low, high),
        _ => plan_wider(editor, low, high),
    }
}

impl Plan {
    /// Narrows register classes as the merged access needs, and says whether that makes it legal.
    pub fn make_legal(&self, editor: &mut Editor) -> bool {
        editor.function.constrain_operands(&self.merged)
    }
}

/// Puts the merged access in the place of `stays`, which is one of the two.
pub(super) fn apply(editor: &mut Editor, low: &Access, high: &Access, stays: InstId, plan: Plan) {
    let add = |editor: &mut Editor, place, mut inst: Inst| {
        forms::inherit(&mut inst, &editor[stays]);
        editor.insert(place, inst)
    };
    let reads = [low.id, high.id].map(|id| editor[id].regs().filter(|reg| !reg.is_def()).copied().collect::<Vec<_>>());
    editor.remove(if stays == low.id { high.id } else { low.id });
    for inst in plan.before {
        add(editor, Place::Before(stays), inst);
    }
    editor.replace(stays, plan.merged);
    if let Some(loaded) = plan.loaded {
        for (access, part) in [high, low].into_iter().zip(parts(low, high).into_iter().rev()) {
            let copy = forms::copy(editor.function, access.data, forms::read_part(loaded, part));
            add(editor, Place::After(stays), copy);
        }
    }
    reads.iter().flatten().filter_map(|reg| reg.reg.as_virtual()).for_each(|vreg| editor.clear_kills(vreg));
    plan.rules.into_iter().for_each(|rule| editor.fired(rule));
}

fn parts(low: &Access, high: &Access) -> [SubReg; 2] {
    [SubReg::dwords(0, low.dwords as u8), SubReg::dwords(low.dwords as u8, high.dwords as u8)]
}

/// A new register for the data of both, if each has a part of it.
fn joint_register(editor: &mut Editor, low: &Access, high: &Access) -> Option<VReg> {
    let (bits, target) = ((low.dwords + high.dwords) * 32, editor.target());
    let class = match (bank_of(editor, &low.data)?, bank_of(editor, &high.data)?) {
        (Bank::Scalar, _) if bits == 64 => RegClass::named("sreg_64_xexec"),
        (bank @ Bank::Scalar, _) | (bank @ Bank::Accumulator, Bank::Accumulator) => RegClass::of(bank, bits, target),
        _ => RegClass::of(Bank::Vector, bits, target),
    }?;
    parts(low, high).iter().all(|&part| class.part(part).is_some()).then(|| editor.function.new_vreg(class))
}

fn plan_pair(editor: &mut Editor, low: &Access, high: &Access) -> Option<Plan> {
    let (form, pair) = PairForm::ALL.into_iter().find_map(|form| {
        Some((form, lds_pair(Word::of(low.offset), Word::of(high.offset), low.dwords * 4, form).get()?))
    })?;
    let mut before = Vec::new();
    let mut address = reread(*editor[low.id].operand(Role::VAddr)?.as_reg()?);
    if form.rebased {
        address = add_constant(editor, address, pair.base.imm(), &mut before)?;
    }
    let loaded = if low.is_store { None } else { Some(joint_register(editor, low, high)?) };
    let mut changes = vec![
        (Role::VAddr, Some(address.into())),
        (Role::Offset, None),
        (Role::Offset0, Some(Operand::Imm(pair.fields[0].imm()))),
        (Role::Offset1, Some(Operand::Imm(pair.fields[1].imm()))),
    ];
    match loaded {
        Some(loaded) => changes.push((Role::Dst, Some(RegOperand::write(loaded).into()))),
        None => changes.extend(
            [(Role::Data0, low), (Role::Data1, high)].map(|(role, access)| (role, Some(reread(access.data).into()))),
        ),
    }
    let paired = editor[low.id].opcode.paired(form.stride64)?;
    let mut merged = forms::recast(editor.function, &editor[low.id], paired.name, &changes)?;
    merged.memory.extend_from_slice(&editor[high.id].memory);
    let rules = [(LDS_PAIR, true), (LDS_STRIDE64, form.stride64), (LDS_REBASE, form.rebased)];
    Some(Plan { before, merged, loaded, rules: rules.iter().filter(|rule| rule.1).map(|rule| rule.0).collect() })
}

/// Appends instructions that compute `address + constant`, and gives their result.
fn add_constant(editor: &mut Editor, address: RegOperand, constant: i64, code: &mut Vec<Inst>) -> Option<RegOperand> {
    let function = &mut *editor.function;
    // The first generation checks the base against the LDS limit before it adds the offset.
    if function.target.generation() == Generation::Gfx6 {
        return None;
    }
    let classes = [RegClass::known("sreg_32"), RegClass::known("vgpr_32"), function.target.lane_mask_class()];
    let [held, sum, carry] = classes.map(|class| function.new_vreg(class));
    let carry = RegOperand { flags: RegFlags::DEF | RegFlags::DEAD, ..RegOperand::write(carry) };
    let hold = [(Role::Dst, RegOperand::write(held).into()), (Role::Src0, Operand::Imm(constant))];
    let add = [
        (Role::Dst, RegOperand::write(sum).into()),
        (Role::CarryOut, carry.into()),
        (Role::Src0, RegOperand::read(held).into()),
        (Role::Src1, address.into()),
    ];
    code.push(forms::build(function, "S_MOV_B32", &hold)?);
    code.push(
        ["V_ADD_U32_e64", "V_ADD_CO_U32_e64"]
            .iter()
            .find_map(|name| forms::if_legal(function, forms::build(function, name, &add)?))?,
    );
    Some(RegOperand::read(sum))
}

fn plan_wider(editor: &mut Editor, low: &Access, high: &Access) -> Option<Plan> {
    let (target, dwords) = (editor.target(), low.dwords + high.dwords);
    if !has_width(low.family, dwords) {
        return None;
    }
    let follows = |length: u32, alignment: u32| {
        adjacent(Word::of(low.offset), Word::of(length.into()), Word::of(high.offset), alignment.into())
            .holds()
            .then_some(())
    };
    let mut changes = Vec::new();
    let rule = match low.family {
        Family::Image => {
            // Packed channels share their registers.
            if !forms::are_clear(&editor[low.id], &[Role::D16]) && !target.has(Feature::UnpackedD16) {
                return None;
            }
            let dmask = channel_union(Word::of(low.offset), Word::of(high.offset)).get()?;
            changes.push((Role::Dmask, Some(Operand::Imm(dmask.imm()))));
            IMAGE
        }
        Family::TypedBuffer => {
            let formats = [Word::of(editor[low.id].imm(Role::Format)?), Word::of(editor[high.id].imm(Role::Format)?)];
            let merged = [4, 2, 1].into_iter().find_map(|bytes| {
                follows(low.dwords * bytes, (dwords * bytes).next_power_of_two().min(4))?;
                format::merged(target.generation(), bytes, formats, [low.dwords, high.dwords]).get()
            })?;
            changes.push((Role::Format, Some(Operand::Imm(merged.imm()))));
            TYPED_BUFFER
        }
        // Before gfx8 a scalar offset counts dwords.
        Family::Scalar if target.generation() < Generation::Gfx8 => follows(low.dwords, 1).map(|()| SCALAR)?,
        Family::Scalar => follows(low.dwords * 4, 4).map(|()| SCALAR)?,
        Family::Buffer => follows(low.dwords * 4, 4).map(|()| BUFFER)?,
        Family::Flat | Family::Lds => follows(low.dwords * 4, 4).map(|()| FLAT)?,
    };
    let memory = joint_memory(&editor[low.id].memory[0], &editor[high.id].memory[0]);
    // A flat access reaches all that a global one does.
    let model = if editor[high.id].opcode.encoding == Encoding::Flat { high } else { low };
    // A load that may be replayed must not overwrite its address before its last part arrives.
    let replays =
        low.family == Family::Scalar && target.has(Feature::Xnack) && memory.alignment() < u64::from(dwords) * 4;
    let plain = editor[model.id].opcode.with_dwords(dwords)?;
    let name = plain.early_clobber().filter(|_| replays).unwrap_or(plain).name;
    forms::opcode(editor.function, name)?;
    let joint = joint_register(editor, low, high)?;
    let mut before = Vec::new();
    if low.is_store {
        let [first, second] = parts(low, high);
        let data = [(reread(low.data), first), (reread(high.data), second)];
        before.push(forms::sequence(editor.function, RegOperand::write(joint), &data));
    }
    changes.push((if low.is_store { Role::Data0 } else { Role::Dst }, Some(RegOperand::read(joint).into())));
    if low.family != Family::Image {
        changes.push((Role::Offset, Some(Operand::Imm(low.offset))));
    }
    let mut merged = forms::recast(editor.function, &editor[model.id], name, &changes)?;
    merged.memory = vec![memory];
    Some(Plan { before, merged, loaded: (!low.is_store).then_some(joint), rules: vec![rule] })
}

/// The facts that hold of both accesses together.
fn joint_memory(low: &MemOperand, high: &MemOperand) -> MemOperand {
    let mut joint = low.clone();
    joint.base_alignment = low.base_alignment.or(Some(low.bytes.map_or(1, u64::next_power_of_two)));
    joint.bytes = low.bytes.zip(high.bytes).and_then(|(low, high)| low.checked_add(high));
    joint.flags &= high.flags;
    joint.range = None;
    // A tag names one field, so even an equal one does not describe the two.
    joint.tbaa = None;
    joint.alias_scope = low.alias_scope.filter(|_| low.alias_scope == high.alias_scope);
    joint.noalias = low.noalias.filter(|_| low.noalias == high.noalias);
    joint.noalias_address_space =
        low.noalias_address_space.filter(|_| low.noalias_address_space == high.noalias_address_space);
    if low.address_space != high.address_space {
        let is_flat = low.address_space == 0 || high.address_space == 0;
        joint.address_space = if is_flat { 0 } else { 1 };
        joint.pointee = Pointee::Unknown;
    }
    joint
}
