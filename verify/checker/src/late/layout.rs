//! Reads the layout of a frame from the output of `prologepilog`, and checks it.
//!
//! The offsets come from the header. How far the stack pointer is raised and realigned comes from the prologue, as a
//! hint: the proof shows that the code does so, and this module that it is enough.

use std::collections::BTreeSet;

use gcn_tv_mir::{
    Effects, Encoding, Feature, FrameIndex, FrameObject, Function, Inst, InstFlags, Operand, PhysReg, Role, Traits,
};
use gcn_tv_semantics::lower::{Frame, STACK_ALIGNMENT, named_objects, spill_slots, writes_flat_scratch};

use super::descriptor;
use crate::unread::{Change, FRAMES, is_allocated};
use crate::{Remark, Version};

/// Offsets, sizes and alignments beyond this fit no scratch memory.
const MAX_BYTES: u64 = 1 << 22;

pub(super) fn has_prologue(function: &Function) -> bool {
    function.insts().any(|inst| inst.flags.contains(InstFlags::FRAME_SETUP)) || stack_size(function) > 0
}

fn stack_size(function: &Function) -> u64 {
    function.header_entry("frameInfo.stackSize").and_then(|size| size.parse().ok()).unwrap_or(0)
}

fn writes(function: &Function, register: PhysReg) -> bool {
    let mut defined = function.insts().flat_map(Inst::regs).filter(|operand| operand.is_def());
    defined.any(|operand| operand.reg.as_physical().is_some_and(|reg| reg.overlaps(register)))
}

fn spills_part_of_register(inst: &Inst) -> bool {
    let data = inst.opcode.spec(Role::Data0);
    let keeps_rest =
        inst.opcode.facts.transfer.is_some_and(|it| it.width < 32 && (data.is_some() || it.half.is_some()));
    keeps_rest && data.or(inst.opcode.spec(Role::Dst)).is_some_and(|it| it.bits == 32)
}

fn undescribed_accesses(function: &Function) -> usize {
    let is_descriptor =
        |operand: &Operand| operand.as_reg().is_some_and(|it| it.reg == function.abi.scratch_resource.into());
    let is_of_scratch = |inst: &&Inst| {
        inst.opcode.encoding == Encoding::Scratch || inst.operand(Role::Resource).is_some_and(is_descriptor)
    };
    function.insts().filter(|inst| inst.memory.is_empty()).filter(is_of_scratch).count()
}

/// Whether the output shows that its frame has just been laid out.
pub(super) fn is_new(before: &Function, after: &Function) -> bool {
    let is_abstract = |function: &Function| {
        let names_object = |inst: &Inst| inst.operands.iter().any(|operand| matches!(operand, Operand::Frame(_)));
        let mut real = function.insts().filter(|inst| !inst.opcode.effects.contains(Effects::ANNOTATION));
        real.any(|inst| names_object(inst) || inst.opcode.is(Traits::CALL_FRAME))
    };
    let sets_up =
        |function: &Function| writes(function, function.abi.scratch_resource) || writes_flat_scratch(function);
    let has_saves = |function: &Function| function.header_entry("frameInfo.isCalleeSavedInfoValid").is_some();
    let has_lanes = || after.insts().any(|inst| inst.opcode.operation == "SI_SPILL_S32_TO_VGPR");
    let has_traces = has_prologue(after)
        || is_allocated(before) && has_saves(after) && !has_saves(before) && !has_lanes()
        || before.abi.is_entry && sets_up(after) && !sets_up(before);
    !is_abstract(after)
        && !has_prologue(before)
        && (has_traces || is_abstract(before) && is_allocated(before) && !has_lanes())
}

/// A frame that could be read.
pub(super) struct Layout {
    pub frame: Frame,
    /// What is wrong with it.
    pub faults: Vec<Remark>,
    /// What keeps it from being proved, though it may be right.
    pub obstacle: Option<Change>,
}

/// The frame of `after`, or why it cannot be read.
pub(super) fn read(before: &Function, after: &Function) -> Result<Layout, Change> {
    let (abi, slots) = (&after.abi, spill_slots(before));
    let named: BTreeSet<FrameIndex> =
        [before, after].into_iter().flat_map(Function::insts).flat_map(named_objects).collect();
    let entries = after.entries_beside(before);
    let local_offset =
        |object: &FrameObject| entries.get(&format!("{}.local-offset", object.index))?.parse::<i64>().ok();
    for object in before.frame.iter().filter(|it| named.contains(&it.index) && !slots.contains_key(&it.index)) {
        let is_same = |other: &FrameObject| (other.size, other.alignment) == (object.size, object.alignment);
        if !after.frame_object(object.index).is_some_and(is_same) {
            return Err(Change::misleading(
                FRAMES,
                format!("`{}` is gone, or has another size or alignment", object.index),
            ));
        }
    }
    let is_in_memory = |object: &&FrameObject| {
        object.size > 0
            && !object.says("stack-id: sgpr-spill")
            && (object.index.fixed || named.contains(&object.index) || local_offset(object).is_some())
    };
    let mut objects: Vec<&FrameObject> = after.frame.iter().filter(is_in_memory).collect();
    objects.sort_by_key(|object| object.offset);
    if objects.iter().any(|it| [it.size, it.alignment, it.offset.unsigned_abs()].iter().any(|&bytes| bytes > MAX_BYTES))
    {
        return Err(Change::misleading(FRAMES, "the frame is larger than any scratch memory"));
    }
    if !abi.starts_stack()
        && [abi.stack_pointer, before.abi.stack_pointer].contains(&PhysReg::STACK_POINTER)
        && !objects.is_empty()
    {
        return Err(Change::misleading(FRAMES, "the header names no stack pointer"));
    }

    let grows_vgprs = ["dynamicVGPRBlockSize", "scratchReservedForDynamicVGPRs"]
        .iter()
        .any(|key| after.header_entry(&format!("machineFunctionInfo.{key}")).is_some());
    let calls = || after.insts().any(|inst| inst.opcode.effects.contains(Effects::CALL));
    if grows_vgprs && abi.is_entry && (!objects.is_empty() || calls()) {
        return Err(Change::misleading(FRAMES, "the frame lies above the room for saving dynamic VGPRs"));
    }
    if after.insts().any(|inst| inst.opcode.name == "SI_WHOLE_WAVE_FUNC_SETUP") {
        return Err(Change::new(FRAMES, "a whole-wave function has got no prologue"));
    }
    if after.insts().any(|inst| spills_part_of_register(inst) && named_objects(inst).any(|it| slots.contains_key(&it)))
    {
        return Err(Change::misleading(FRAMES, "a spill moves a part of the register that it names"));
    }
    if undescribed_accesses(after) > undescribed_accesses(before) {
        return Err(Change::misleading(FRAMES, "a new access to scratch has no memory operand"));
    }

    let scale = if after.target.uses_flat_scratch() { 1 } else { u64::from(after.target.wave_size()) };
    let constant_for = |operations: &[&str], register: PhysReg| {
        let sets = |inst: &&Inst| {
            let is_prologue = abi.starts_stack() || inst.flags.contains(InstFlags::FRAME_SETUP);
            is_prologue
                && operations.contains(&inst.opcode.operation)
                && inst.regs().next().is_some_and(|it| it.reg == register.into())
        };
        after[*after.layout.first()?]
            .insts
            .iter()
            .find(sets)?
            .operands
            .iter()
            .find_map(Operand::as_imm)
            .map(|it| it as u32)
    };
    let realigned = constant_for(&["S_AND_B32"], abi.frame_pointer).map(|mask| (1u64 << mask.trailing_zeros()) / scale);
    let alignment = realigned.filter(|_| !abi.starts_stack()).unwrap_or(0).clamp(STACK_ALIGNMENT, MAX_BYTES);
    let extent = objects.iter().map(|object| (object.offset + object.size as i64).max(0) as u64).max().unwrap_or(0);
    let raises: &[&str] =
        if abi.starts_stack() { &["S_MOV_B32", "S_MOVK_I32"] } else { &["S_ADD_I32", "S_ADD_U32", "S_ADDK_I32"] };
    let found = constant_for(raises, abi.stack_pointer).map(|bytes| u64::from(bytes) / scale);
    // What lies above the stack pointer belongs to callees and to objects of variable size.
    let is_call =
        |inst: &Inst| inst.opcode.effects.contains(Effects::CALL) && !inst.opcode.effects.contains(Effects::RETURN);
    let grows = before.insts().any(is_call) || before.frame.iter().any(|object| object.says("type: variable-sized"));
    let needed = (extent + alignment - STACK_ALIGNMENT).next_multiple_of(STACK_ALIGNMENT);
    let usual = stack_size(after).min(MAX_BYTES) + if realigned.is_some() { alignment } else { 0 };
    let raised_by =
        if grows { Some(found.unwrap_or(usual).max(needed).next_multiple_of(STACK_ALIGNMENT)) } else { found };

    let given = |name: &str| {
        let register =
            before.header_entry(&format!("machineFunctionInfo.argumentInfo.{name}.reg")).filter(|_| abi.is_entry)?;
        PhysReg::named(register.strip_prefix('$')?)
    };
    // Up to LLVM 19 the slots for saving whole-wave registers are there before anything uses them.
    let named: BTreeSet<_> = before.insts().flat_map(named_objects).collect();
    let is_idle = |old: &FrameObject| old.says("type: spill-slot") && !named.contains(&old.index);
    let is_spill_area = |object: &&&FrameObject| {
        let index = object.index;
        !index.fixed && (slots.contains_key(&index) || before.frame_object(index).is_none_or(is_idle))
    };
    let has_descriptor = !after.target.uses_flat_scratch() && before.abi.scratch_resource != PhysReg::PRIVATE_RSRC;
    let (wave_offset, flat_scratch_init) = (given("privateSegmentWaveByteOffset"), given("flatScratchInit"));
    let mut operands = after.insts().flat_map(Inst::regs).filter_map(|operand| operand.reg.as_physical());
    let uses_descriptor = has_descriptor && abi.is_entry && operands.any(|it| it.overlaps(abi.scratch_resource));
    let descriptor = given("privateSegmentBuffer").or(Some(descriptor::STAND_IN)).filter(|_| uses_descriptor);
    let needs_flat_scratch = abi.is_entry && after.target.uses_flat_scratch() && !objects.is_empty();
    let lacks_flat_scratch = needs_flat_scratch
        && !after.target.has(Feature::ArchitectedFlatScratch)
        && flat_scratch_init.zip(wave_offset).is_none();
    if uses_descriptor && wave_offset.is_none() || lacks_flat_scratch {
        return Err(Change::misleading(FRAMES, "the header does not say where the wave's scratch is"));
    }
    if descriptor == Some(descriptor::STAND_IN) && writes(before, abi.scratch_resource) {
        return Err(Change::misleading(FRAMES, "the input writes the registers in which the descriptor is built"));
    }
    // No caller counts the arguments on the stack as its own.
    if objects.iter().all(|object| object.index.fixed) && extent > stack_size(after) {
        return Err(Change::misleading(FRAMES, "`stackSize` leaves out the arguments on the stack"));
    }
    let frame = Frame {
        offsets: after.frame.iter().map(|object| (object.index, object.offset)).collect(),
        spill_areas: objects.iter().filter(is_spill_area).map(|object| object.index).collect(),
        alignment,
        raised_by,
        moves_flat_scratch: flat_scratch_init.is_some() || writes_flat_scratch(before) || writes_flat_scratch(after),
        moves_descriptor: abi.is_entry || [before, after].iter().any(|it| writes(it, it.abi.scratch_resource)),
        wave_offset,
        descriptor,
        flat_scratch_init,
    };

    let mut faults = misplaced(&objects, if abi.starts_stack() { MAX_BYTES } else { alignment });
    if extent > stack_size(after) {
        faults.push(format!("the frame takes {extent} bytes, but `stackSize` is {}", stack_size(after)));
    }
    // Whoever launches the wave reserves the stack's size, and its alignment if it is realigned.
    let declared = after.header_entry("frameInfo.maxAlignment").and_then(|it| it.parse().ok());
    let most_aligned =
        after.frame.iter().map(|object| object.alignment).chain(declared).fold(STACK_ALIGNMENT, u64::max);
    if alignment > most_aligned || found.is_some_and(|found| found > usual.next_multiple_of(STACK_ALIGNMENT)) {
        faults.push(format!("the prologue takes more of the stack than `stackSize`, which is {}", stack_size(after)));
    }
    let faults = faults.into_iter().map(|fault| Remark::new(fault, Version::After, 0));
    let faults = faults.chain(descriptor::lost_in_call(after)).collect();
    Ok(Layout { frame, faults, obstacle: scattered_local_block(&after.frame, local_offset) })
}

/// The obstacle, if the objects of the local block lie otherwise than their `local-offset`s say. That is right unless
/// the code reaches one from the address of another, and the header does not tell whether it does.
fn scattered_local_block(
    objects: &[FrameObject],
    local_offset: impl Fn(&FrameObject) -> Option<i64>,
) -> Option<Change> {
    let start = |object: &FrameObject| object.offset.checked_sub(local_offset(object)?);
    let starts: BTreeSet<i64> = objects.iter().filter(|it| it.size > 0).filter_map(start).collect();
    (starts.len() > 1).then(|| {
        Change::new(FRAMES, "the objects of the local block are not as far apart as their `local-offset`s say")
    })
}

/// What is wrong with the places of `objects`, which are in order, in a frame whose base has this `alignment`.
fn misplaced(objects: &[&FrameObject], alignment: u64) -> Vec<String> {
    let end = |object: &FrameObject| object.offset + object.size as i64;
    let mut faults = Vec::new();
    // Fixed objects are the caller's, and may overlap each other. The base may lie above them by any amount.
    let mut below = objects.iter().filter(|object| object.index.fixed).max_by_key(|object| end(object)).copied();
    for &object in objects.iter().filter(|object| !object.index.fixed) {
        let FrameObject { index, offset, .. } = object;
        if let Some(other) = below.filter(|other| end(other) > *offset) {
            faults.push(format!("`{index}` starts at offset {offset}, before the end of `{}`", other.index));
        } else if *offset < 0 {
            faults.push(format!("`{index}` lies below the stack pointer"));
        } else if object.alignment > alignment || !offset.unsigned_abs().is_multiple_of(object.alignment.max(1)) {
            faults.push(format!("`{index}` at offset {offset} is not aligned to {} bytes", object.alignment));
        }
        below = below.filter(|other| end(other) > end(object)).or(Some(object));
    }
    faults
}
