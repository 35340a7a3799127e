//! Restates a waterfall loop as what it computes.
//!
//! Each turn reads a descriptor from the first lane that is left, and makes one access for the lanes that have the same.
//! So each lane makes the access once, with its own descriptor.

use std::collections::{BTreeMap, BTreeSet};

use gcn_tv_mir::{
    Bank, BlockId, Encoding, Function, Inst, Opcode, Operand, PhysReg, Reg, RegClass, RegOperand, Role, VReg,
};

/// A dword of a register.
type Dword = (VReg, u8);

/// `function` without its waterfall loops, if it has some and all are in the form that llc gives them.
pub(super) fn without(function: &Function) -> Option<Function> {
    let last =
        |at: usize| function[function.layout[at]].insts.last().filter(|it| it.opcode.name == "SI_WATERFALL_LOOP");
    let loops: Vec<_> = (0..function.layout.len()).filter_map(|at| Some((at, last(at)?))).collect();
    loops.first().filter(|_| function.is_ssa)?;
    let mut restated = function.clone();
    for (end, repeat) in loops {
        let start = function.layout.iter().position(|&it| repeat.operands.first() == Some(&Operand::Block(it)))?;
        restate(&mut restated, function.layout.get(start.checked_sub(1)?..end + 2)?)?;
    }
    Some(restated)
}

/// The loop is all `blocks` but the first and the last. Loops within it have been restated.
fn restate(function: &mut Function, blocks: &[BlockId]) -> Option<()> {
    let (exec, &[before, head, .., end, after]) = (Reg::from(function.target.exec()), blocks) else { return None };
    let body = &blocks[2..blocks.len() - 1];
    let is_move = |inst: &Inst| match inst.opcode.name {
        "COPY" | "REG_SEQUENCE" => whole(inst, 0)
            .and_then(Reg::as_virtual)
            .and_then(|it| function[it].class)
            .is_some_and(|it| it.bank() == Bank::Vector),
        name => name == "IMPLICIT_DEF" && whole(inst, 0) == Some(PhysReg::SCC.into()),
    };
    let (moves, rest): (Vec<_>, Vec<_>) = body.iter().flat_map(|&it| &function[it].insts).partition(|it| is_move(it));
    let ([access, step, _], [.., before_last, _]) = (&rest[..], &function[end].insts[..]) else { return None };
    let (narrow, setup) = function[head].insts.split_last()?;
    let (save, restore) = (function[before].insts.last()?, function[after].insts.first()?);
    let (saved, taken) = (whole(save, 0)?, whole(narrow, 0)?);
    let is = |inst: &Inst, stem: &str, registers: &[Reg]| {
        let name = inst.opcode.name.strip_suffix("_term").unwrap_or(inst.opcode.name);
        name == format!("{stem}_B{}", function.target.wave_size())
            && registers.iter().enumerate().all(|(index, &register)| whole(inst, index) == Some(register))
    };
    let entries = |block| function.blocks.iter().filter(|it| it.successors.iter().any(|it| it.block == block)).count();
    let has_frame = is(save, "S_MOV", &[saved, exec])
        && is(narrow, "S_AND_SAVEEXEC", &[])
        && is(step, "S_XOR", &[exec, exec, taken])
        && std::ptr::eq(*step, before_last)
        && is(restore, "S_MOV", &[exec, saved])
        && blocks[1..].iter().all(|&block| entries(block) == 1 + usize::from(block == head))
        && blocks.windows(2).all(|pair| function[pair[0]].successors.iter().any(|it| it.block == pair[1]))
        && matches!(access.opcode.encoding, Encoding::Buffer | Encoding::Image)
        && access.opcode.position(Role::Data0).zip(access.opcode.position(Role::Dst)).is_none();

    // The lane's dword that each scalar one is read from, and those that each mask has compared with theirs.
    let mut firsts = BTreeMap::<Dword, Dword>::new();
    let mut compared = BTreeMap::<Reg, BTreeSet<Dword>>::new();
    // The lane's dword that each copy in a vector register is of.
    let mut originals = BTreeMap::<Dword, Dword>::new();
    let mut kept = Vec::new();
    for inst in setup {
        let result = whole(inst, 0)?;
        let source = |index: usize| {
            let all = dwords(function, inst.operands.get(index)?.as_reg()?)?;
            Some(all.into_iter().map(|dword| originals.get(&dword).copied().unwrap_or(dword)).collect::<Vec<_>>())
        };
        match inst.opcode.name {
            "COPY" => {
                let (to, from) = (dwords(function, inst.operands[0].as_reg()?)?, source(1)?);
                let is_vector = is_move(inst);
                let is_fit =
                    |dword: &Dword| firsts.contains_key(dword) != is_vector && !compared.contains_key(&dword.0.into());
                (to.len() == from.len() && from.iter().all(is_fit)).then_some(())?;
                match is_vector {
                    true => originals.extend(to.into_iter().zip(from)),
                    false => firsts
                        .extend(to.into_iter().zip(from).map(|(to, from)| (to, firsts[&from])).collect::<Vec<_>>()),
                }
                kept.push(inst.clone());
            }
            "V_READFIRSTLANE_B32" => {
                firsts.insert((result.as_virtual()?, 0), *source(1)?.first()?);
                kept.push(Inst::new(Opcode::named("COPY", function.dialect), inst.operands[..2].to_vec()));
            }
            "REG_SEQUENCE" => {
                for index in (1..inst.operands.len()).step_by(2) {
                    let Operand::SubRegIndex(part) = inst.operands.get(index + 1)? else { return None };
                    let (&[dword], true) = (&source(index)?[..], part.halves == 2 && part.first % 2 == 0) else {
                        return None;
                    };
                    firsts.insert((result.as_virtual()?, part.first / 2), *firsts.get(&dword)?);
                }
                kept.push(inst.clone());
            }
            "V_CMP_EQ_U32_e64" | "V_CMP_EQ_U64_e64" => {
                let read = source(1)?.iter().map(|dword| firsts.get(dword).copied()).collect::<Option<Vec<_>>>()?;
                compared
                    .insert(result, Some(read).filter(|read| source(2).as_ref() == Some(read))?.into_iter().collect());
            }
            _ if is(inst, "S_AND", &[]) => {
                let both = compared.get(&whole(inst, 1)?)? | compared.get(&whole(inst, 2)?)?;
                compared.insert(result, both);
            }
            _ => return None,
        }
    }
    let all = compared.get(&whole(narrow, 1)?)?;
    let descriptors = [Role::Resource, Role::Sampler, Role::SOffset].map(|role| access.opcode.position(role));
    let scalars: BTreeSet<_> = firsts.keys().map(|it| it.0).collect();
    let is_local = |register: Reg| {
        register == taken
            || register == saved
            || compared.contains_key(&register)
            || register.as_virtual().is_some_and(|it| scalars.contains(&it))
    };
    let uses = |operand: &Operand| operand.as_reg().is_some_and(|it| is_local(it.reg));
    let is_other = |inst: &&Inst| !std::ptr::eq(*inst, save) && !std::ptr::eq(*inst, restore);
    let outside = function.layout.iter().filter(|&it| *it != head && !body.contains(it));
    // In the loop, EXEC has only some of the lanes.
    let shows_exec =
        |it: &RegOperand| !it.is_implicit() && it.reg.as_physical().is_some_and(|it| it.overlaps(PhysReg::EXEC));
    let reads_exec = moves.iter().chain([access]).flat_map(|inst| inst.regs()).any(shows_exec);
    let others = outside.flat_map(|&it| &function[it].insts).filter(is_other).chain(moves);
    let escapes = others.flat_map(|inst| &inst.operands).any(uses)
        || access.operands.iter().enumerate().any(|(index, it)| uses(it) && !descriptors.contains(&Some(index)))
        || [saved, taken].iter().chain(compared.keys()).any(|it| it.as_virtual().is_none());
    if !has_frame
        || escapes
        || reads_exec
        || !firsts.values().all(|dword| all.contains(dword) && !scalars.contains(&dword.0))
    {
        return None;
    }

    for scalar in scalars {
        function[scalar].class = Some(RegClass::of(Bank::Vector, function[scalar].class?.bits(), function.target)?);
    }
    kept.push(Inst::new(Opcode::named("IMPLICIT_DEF", function.dialect), vec![RegOperand::write(PhysReg::SCC).into()]));
    function[head].insts = kept;
    let count = function[end].insts.len();
    function[end].insts.truncate(count - 2);
    function[end].successors.retain(|it| it.block != head);
    function[before].insts.pop();
    function[after].insts.remove(0);
    Some(())
}

fn whole(inst: &Inst, index: usize) -> Option<Reg> {
    Some(inst.operands.get(index)?.as_reg().filter(|it| it.sub.is_none() && !it.is_undef())?.reg)
}

fn dwords(function: &Function, operand: &RegOperand) -> Option<Vec<Dword>> {
    let register = operand.reg.as_virtual().filter(|_| !operand.is_undef())?;
    let (first, halves) =
        operand.sub.map_or((0, function[register].class?.bits().div_ceil(16) as u8), |it| (it.first, it.halves));
    (first % 2 == 0 && halves % 2 == 0).then(|| (first / 2..(first + halves) / 2).map(|at| (register, at)).collect())
}
