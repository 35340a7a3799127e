//! Restates selected code in the terms of the IR that it was selected for.
//!
//! - An address that is relative to the program counter, or loaded from the GOT, is that of its symbol.
//! - A tail call is a call and a return.
//! - A buffer's immediate offset is part of its vector offset, and wraps with it, as llc takes it to.
//! - A [waterfall loop](waterfalls) is one access with each lane's own descriptor.
//! - A result of fewer than 16 bits has zeros above them, where the caller may expect nothing.
//! - Preloaded arguments are in their registers, whether the firmware or the first block has loaded them.
//! - What the hazard recognizer marks `undef` in finished code has its value. Such code is only tested.
//! - The marks around a call that passes nothing on the stack mean nothing.

use std::borrow::Cow;
use std::collections::BTreeSet;

use gcn_tv_mir::{
    Addressing, Bank, Dialect, Effects, Encoding, Function, Inst, Opcode, Operand, PhysReg, Pointee, Reg, RegClass,
    RegFlags, RegOperand, Role, Symbol, Traits,
};
use gcn_tv_semantics::lower::STACK_ALIGNMENT;
use gcn_tv_semantics::translate::{EntryFact, Surroundings, Translation, expand, space};
use rustc_hash::FxHashMap;

use super::{obstacles, spelling, waterfalls};
use crate::{Assumption, Remark, Version, late};

pub(super) struct Selected {
    pub function: Function,
    /// What rules a proof out.
    pub obstacle: Option<String>,
    /// Why a difference may be no fault.
    pub doubt: Option<&'static str>,
    pub assumptions: BTreeSet<Assumption>,
}

pub(super) fn prepare(input: &Translation, output: &Function) -> Result<Selected, Remark> {
    if input.function.target.wave_size() != output.target.wave_size() {
        return Err(Remark::new("another wave size than the input has", Version::After, 0));
    }
    let (mut function, mut assumptions) = restate(output, Some(input), Version::After)?;
    let output = &spelling::usual(output);
    let (mut obstacle, doubt) = obstacles::find(input, output, &function, has_generic_opcodes(output));
    let mut unmarked = Cow::Borrowed(&function);
    if late::has_met_allocator(output) {
        late::keep_swapped_values(&mut unmarked);
    }
    if let Cow::Owned(unmarked) = unmarked {
        function = unmarked;
        obstacle.get_or_insert_with(|| "a workaround for a hazard may mark live registers `undef`".into());
    }
    let texts = [&input.function, output].map(|function| function.ir().and_then(|(module, it)| module.body(it).ok()));
    let describes_other_ir =
        texts[1].is_some() && !is_same_code(texts) && output.insts().any(|inst| !inst.memory.is_empty());
    if describes_other_ir {
        assumptions.insert(Assumption::OwnIr);
        let accesses = function.blocks.iter_mut().flat_map(|block| &mut block.insts).flat_map(|inst| &mut inst.memory);
        accesses.filter(|it| matches!(it.pointee, Pointee::Ir(_))).for_each(|it| it.pointee = Pointee::Unknown);
    }
    Ok(Selected { function, obstacle, doubt, assumptions })
}

/// Whether some buffer instruction accesses what the IR has a plain pointer to.
pub(super) fn has_pointers_in_descriptors(function: &Function) -> bool {
    let buffers = function.insts().filter(|inst| inst.opcode.encoding == Encoding::Buffer);
    buffers.flat_map(|inst| &inst.memory).any(|it| [space::GLOBAL, space::CONSTANT].contains(&it.address_space))
}

fn has_generic_opcodes(function: &Function) -> bool {
    function.insts().any(|inst| inst.opcode.name.starts_with("G_"))
}

/// `code` in the terms of IR, and what that assumes. Its returns stay as they are unless its `input` is given.
pub(super) fn restate(
    code: &Function,
    input: Option<&Translation>,
    side: Version,
) -> Result<(Function, BTreeSet<Assumption>), Remark> {
    let mut function = spelling::usual(code);
    if has_generic_opcodes(code) {
        function = expand(function, &Surroundings::of(code)).map_err(|construct| Remark::of(construct, side))?;
    }
    let mut assumptions = BTreeSet::new();
    resolve_symbols(&mut function);
    if late::entry_past_preloads(code).is_some() {
        let entry = function.layout[0];
        function[entry].insts.retain(|inst| !inst.opcode.effects.contains(Effects::LOADS));
    }
    function = waterfalls::without(&function).unwrap_or(function);
    let returned = input
        .into_iter()
        .flat_map(|it| it.function.insts())
        .find(|inst| inst.opcode.effects.contains(Effects::RETURN))
        .cloned();
    for block in function.layout.clone() {
        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut function[block].insts) {
            if let Some(sum) = unfolded_offset(&mut function, &mut inst) {
                assumptions.insert(Assumption::BufferOffsetsWrap);
                insts.push(sum);
            }
            if inst.opcode.name == "SI_RETURN" {
                insts.extend(
                    input
                        .into_iter()
                        .flat_map(|it| &it.narrow_results)
                        .filter_map(|(&register, &bits)| cleared_above(register, bits, &inst)),
                );
            }
            match returned.as_ref().and_then(|returned| as_call_and_return(&inst, returned)) {
                Some(both) => insts.extend(both),
                None if inst.opcode.is(Traits::CALL_FRAME)
                    && inst.operands.iter().all(|it| it.as_imm().is_none_or(|bytes| bytes == 0)) =>
                {
                    let stack_pointers = [function.abi.stack_pointer, PhysReg::STACK_POINTER].map(Reg::from);
                    let destroyed = inst.regs().filter(|it| it.is_def() && !stack_pointers.contains(&it.reg));
                    let opcode = Opcode::named("IMPLICIT_DEF", function.dialect);
                    insts.extend(destroyed.map(|it| Inst::new(opcode, vec![RegOperand::write(it.reg).into()])));
                }
                None => insts.push(inst),
            }
        }
        function[block].insts = insts;
    }
    Ok((function, assumptions))
}

/// What a caller promises of the stack pointer, which finished code relies on for the addresses of its frame.
pub(super) fn aligned_stack(output: &Function) -> Option<EntryFact> {
    let scale = if output.target.uses_flat_scratch() { 1 } else { u64::from(output.target.wave_size()) };
    let bits = !(STACK_ALIGNMENT * scale - 1) & (u64::from(u32::MAX) >> 1);
    (late::has_met_allocator(output) && !output.abi.starts_stack())
        .then_some(EntryFact::Only(output.abi.stack_pointer, bits as _))
}

fn is_same_code(bodies: [Option<&gcn_tv_ir::Body>; 2]) -> bool {
    let [a, b] = bodies.map(|body| {
        body.into_iter().flat_map(|body| {
            body.instructions.iter().map(move |it| (it.result.map(|local| &body[local].name), &it.operation))
        })
    });
    a.eq(b)
}

fn resolve_symbols(function: &mut Function) {
    let (dialect, mut entries) = (function.dialect, FxHashMap::<Reg, Symbol>::default());
    let moved = |inst: &Inst, symbol: Symbol| {
        let destroyed = inst.regs().filter(|it| it.is_def() && it.is_implicit()).map(|&it| it.into());
        let operands =
            [inst.operands[0].clone(), Operand::Symbol(symbol.into())].into_iter().chain(destroyed).collect();
        let mut moved = Inst::new(Opcode::named("S_MOV_B64", dialect), operands);
        moved.line = inst.line;
        moved
    };
    // Before LLVM 18 the operands count from where each of them is encoded.
    let slack = if dialect >= Dialect(18) { [0, 0] } else { [4, 12] };
    for inst in function
        .blocks
        .iter_mut()
        .flat_map(|block| &mut block.insts)
        .filter(|inst| inst.opcode.name.starts_with("SI_PC_ADD_REL_OFFSET"))
    {
        let [Operand::Reg(result), Operand::Symbol(low), rest @ ..] = &inst.operands[..] else { continue };
        let symbol = Symbol { name: low.name.clone(), offset: low.offset - slack[0], target_flags: None };
        let flags = low.target_flags.as_deref();
        let kind = match rest.first() {
            None => flags.and_then(|it| it.strip_suffix("64")),
            Some(Operand::Symbol(high)) if (&low.name, symbol.offset) == (&high.name, high.offset - slack[1]) => {
                let other = high.target_flags.as_deref().and_then(|it| it.strip_suffix("32-hi"));
                flags.and_then(|it| it.strip_suffix("32-lo")).filter(|&kind| Some(kind) == other)
            }
            Some(_) => None,
        };
        match kind {
            Some("amdgpu-rel") => *inst = moved(inst, symbol),
            Some("amdgpu-gotprel") if symbol.offset == 0 && function.is_ssa => _ = entries.insert(result.reg, symbol),
            _ => {}
        }
    }
    for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        let base = match inst.opcode.name {
            "S_LOAD_DWORDX2_IMM" if inst.imm(Role::Offset) == Some(0) => inst.operand(Role::SAddr),
            _ => None,
        };
        if let Some(symbol) =
            base.and_then(Operand::as_reg).filter(|it| it.sub.is_none()).and_then(|it| entries.get(&it.reg))
        {
            *inst = moved(inst, symbol.clone());
        }
    }
}

/// The instruction that clears all but the low `bits` of a VGPR that a return passes.
fn cleared_above(register: PhysReg, bits: u32, at: &Inst) -> Option<Inst> {
    at.regs().find(|it| it.reg == register.into() && !it.is_undef() && register.is_vector())?;
    let operands = [
        (Role::Dst, RegOperand::write(register).into()),
        (Role::Src0, Operand::Imm((1 << bits) - 1)),
        (Role::Src1, RegOperand::read(register).into()),
    ];
    let mut cleared = Inst::build(Opcode::find("V_AND_B32_e32", at.opcode.dialect)?, operands)?;
    cleared.line = at.line;
    Some(cleared)
}

/// The callee's result is in the registers that the function `returned` its own in.
fn as_call_and_return(inst: &Inst, returned: &Inst) -> Option<[Inst; 2]> {
    let [address, callee, Operand::Imm(0), rest @ ..] = &inst.operands[..] else { return None };
    if !inst.opcode.name.starts_with("SI_TCRETURN") {
        return None;
    }
    let results = returned.regs().map(|it| RegOperand { flags: RegFlags::IMPLICIT | RegFlags::DEF, ..*it }.into());
    let operands = [RegOperand::write(PhysReg::RETURN_ADDRESS).into(), address.clone(), callee.clone()]
        .into_iter()
        .chain(rest.iter().cloned())
        .chain(results);
    let mut both = [Inst::new(Opcode::named("SI_CALL", inst.opcode.dialect), operands.collect()), returned.clone()];
    both.iter_mut().for_each(|new| new.line = inst.line);
    Some(both)
}

/// The sum that gives a buffer access its whole offset in a register, if it has an immediate one.
fn unfolded_offset(function: &mut Function, inst: &mut Inst) -> Option<Inst> {
    let is_scratch = inst.operand(Role::Resource)?.as_reg()?.reg == function.abi.scratch_resource.into();
    let offset = inst
        .imm(Role::Offset)
        .filter(|&offset| offset != 0 && inst.opcode.encoding == Encoding::Buffer && !is_scratch)?;
    if inst.opcode.addressing != Addressing::VectorOffset
        || inst.opcode.is(Traits::TO_LDS)
        || late::has_met_allocator(function)
    {
        return None;
    }
    let whole = function.new_vreg(RegClass::of(Bank::Vector, 32, function.target)?);
    let sources = [
        (Role::Dst, RegOperand::write(whole).into()),
        (Role::Src0, Operand::Imm(offset)),
        (Role::Src1, inst.operand(Role::VAddr)?.clone()),
    ];
    let mut sum = Inst::build(Opcode::find("V_ADD_U32_e64", function.dialect)?, sources)?;
    (*inst.operand_mut(Role::VAddr)?, sum.line) = (RegOperand::read(whole).into(), inst.line);
    *inst.operand_mut(Role::Offset)? = Operand::Imm(0);
    Some(sum)
}
