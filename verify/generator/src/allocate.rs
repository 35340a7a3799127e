//! A register allocator for code without loops, for passes that run after llc's.

use std::collections::HashSet;

use gcn_tv_mir::{Bank, Function, Inst, Opcode, PhysReg, Reg, RegClass, RegFile, RegOperand, VReg};

use crate::builder::result_of;
use crate::{Dice, Profile};

/// Gives each value registers of its own, above the inputs, for as long as there are any.
struct Allocator {
    assigned: Vec<Option<PhysReg>>,
    taken: Vec<PhysReg>,
}

impl Allocator {
    fn new_register(&mut self, bank: Bank, bits: u32) -> PhysReg {
        let (file, start, end) = match bank {
            Bank::Scalar => (RegFile::Sgpr, 4, 96),
            Bank::Accumulator => (RegFile::Agpr, 0, 256),
            _ => (RegFile::Vgpr, 0, 128),
        };
        let dwords = bits.div_ceil(32) as u16;
        let mut places = (start..=end - dwords).step_by(dwords.next_power_of_two().min(4).into());
        let free = places.find(|&first| self.taken.iter().all(|it| !it.overlaps(PhysReg::new(file, first, dwords))));
        let whole = PhysReg::new(file, free.unwrap_or(start), dwords);
        self.taken.push(whole);
        PhysReg { halves: (bits / 16) as u16, ..whole }
    }
}

/// A place for the result of `inst` that another value has or overlaps, as a real allocator's results do.
fn shared_register(
    function: &Function,
    inst: &Inst,
    class: RegClass,
    assigned: &[Option<PhysReg>],
    dice: &mut Dice,
) -> Option<PhysReg> {
    let is_move = inst.opcode.name == "COPY" || inst.opcode.facts.stem == "MOV";
    let place = |vreg: VReg| assigned[vreg.index()];
    let sources: Vec<_> = inst
        .regs()
        .filter(|it| !it.is_def())
        .filter_map(|it| it.reg.as_physical().or_else(|| place(it.reg.as_virtual()?)))
        .collect();
    if is_move && class.bits() > 32 {
        let source = *sources.first()?;
        let shifted = PhysReg { first: source.first.checked_add_signed(dice.pick(&[-4, -2, 2, 4]))?, ..source };
        let is_numbered = matches!(source.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr);
        return Some(shifted).filter(|it| is_numbered && class.contains(*it));
    }
    let alike = (0..function.vregs.len() as u32)
        .map(VReg)
        .filter(|&vreg| function[vreg].class == Some(class))
        .filter_map(place);
    dice.choose(&alike.filter(|it| sources.iter().all(|source| !source.overlaps(*it))).collect::<Vec<_>>()).copied()
}

/// Gives the function the form in which the passes of `profile` get it.
pub(crate) fn allocate(function: &mut Function, dice: &mut Dice, profile: &Profile) {
    let taken = function[function.layout[0]].live_ins.clone();
    let mut allocator = Allocator { assigned: vec![None; function.vregs.len()], taken };
    let copy = Opcode::named("COPY", function.dialect);
    for block in function.layout.clone() {
        for mut inst in std::mem::take(&mut function[block].insts) {
            let is_tied = inst.opcode.operands.iter().any(|spec| spec.tied_to.is_some());
            if let Some(result) =
                result_of(&inst).filter(|it| allocator.assigned[it.index()].is_none() && !is_tied && dice.percent(25))
            {
                let class = function[result].class.expect("values have classes");
                allocator.assigned[result.index()] = shared_register(function, &inst, class, &allocator.assigned, dice);
            }
            for operand in inst.regs_mut() {
                let Reg::Virtual(vreg) = operand.reg else { continue };
                let class = function[vreg].class.expect("values have classes");
                let whole = allocator.assigned[vreg.index()]
                    .unwrap_or_else(|| allocator.new_register(class.bank(), class.bits()));
                allocator.assigned[vreg.index()] = Some(whole);
                operand.reg = operand.sub.take().and_then(|sub| whole.part(sub)).unwrap_or(whole).into();
            }
            for (index, spec) in inst.opcode.operands.iter().enumerate() {
                let Some(result) = spec.tied_to.and_then(|result| inst.operands[usize::from(result)].as_reg()) else {
                    continue;
                };
                let result = result.reg;
                let source = std::mem::replace(&mut inst.operands[index], RegOperand::read(result).into());
                function[block].insts.push(Inst::new(copy, vec![RegOperand::write(result).into(), source]));
            }
            if is_copy_of_vgpr_pair(&inst) && dice.percent(40) {
                inst.opcode = Opcode::named("V_MOV_B64_PSEUDO", function.dialect);
                inst.operands.extend(inst.opcode.implicit_operands());
            }
            function[block].insts.push(inst);
        }
    }
    function.vregs.clear();
    if profile.expanded {
        expand_pseudos(function);
    }
    if profile.saves_registers {
        ignore_callee_saved(function);
    }
    mark_live_ins(function);
}

fn is_copy_of_vgpr_pair(inst: &Inst) -> bool {
    let is_pair = |reg: PhysReg| reg.file == RegFile::Vgpr && reg.bits() == 64;
    inst.opcode.name == "COPY" && inst.regs().all(|operand| operand.reg.as_physical().is_some_and(is_pair))
}

/// An epilogue restores such registers before the end reads them.
fn ignore_callee_saved(function: &mut Function) {
    let last = *function.layout.last().expect("a function has a block");
    let mut end = function[last].insts.pop().expect("the last block ends the program");
    let is_saved = |reg: PhysReg| {
        let dwords = reg.first / 2..(reg.first + reg.halves).div_ceil(2);
        dwords.into_iter().any(|at| function.call_preserves("csr_amdgpu_gfx90ainsts", PhysReg::new(reg.file, at, 1)))
    };
    end.operands.retain(|operand| !operand.as_reg().and_then(|it| it.reg.as_physical()).is_some_and(is_saved));
    function[last].insts.push(end);
}

/// Drops fences, and makes a move of each narrow copy. The result of a wider one, or of a pseudo-instruction, becomes an
/// input.
fn expand_pseudos(function: &mut Function) {
    let (dialect, mut inputs) = (function.dialect, Vec::new());
    for block in &mut function.blocks {
        block.insts.retain(|inst| inst.opcode.name != "ATOMIC_FENCE");
        block.insts.retain_mut(|inst| {
            if let Some(name) = inst.opcode.name.strip_suffix("_term") {
                inst.opcode = Opcode::named(name, dialect);
            }
            let place = |index: usize| inst.operands.get(index)?.as_reg()?.reg.as_physical();
            let is_copy = inst.opcode.name == "COPY";
            let Some(result) = place(0).filter(|_| is_copy || inst.opcode.name.contains("PSEUDO")) else { return true };
            let name = match (result.file, result.bits(), place(1).filter(|_| is_copy)) {
                (RegFile::Vgpr, 32, Some(source)) if source.file != RegFile::Agpr => "V_MOV_B32_e32",
                (RegFile::Sgpr | RegFile::Special, 32, Some(_)) => "S_MOV_B32",
                (RegFile::Sgpr | RegFile::Special, 64, Some(_)) => "S_MOV_B64",
                _ => {
                    inputs.extend(inst.regs().filter(|it| it.is_def()).filter_map(|it| it.reg.as_physical()));
                    return false;
                }
            };
            inst.opcode = Opcode::named(name, dialect);
            inst.operands.extend(inst.opcode.implicit_operands());
            true
        });
    }
    let entry = function.layout[0];
    function[entry].live_ins.extend(inputs);
}

/// A register is live-in if every path to the block defines it, and the block or a later one reads it.
fn mark_live_ins(function: &mut Function) {
    let (layout, mut reached) = (function.layout.clone(), HashSet::new());
    for &block in &layout {
        let writes = function[block].insts.iter().flat_map(Inst::regs).filter(|it| it.is_def());
        let defined = function[block].live_ins.iter().copied().chain(writes.filter_map(|it| it.reg.as_physical()));
        // Flags never live across blocks here.
        let defined: Vec<_> = defined.filter(|it| it.file != RegFile::Special && *it != PhysReg::SCC).collect();
        for edge in function[block].successors.clone() {
            let live_ins = &mut function[edge.block].live_ins;
            if reached.insert(edge.block) {
                live_ins.clone_from(&defined);
            }
            live_ins.retain(|reg| defined.contains(reg));
        }
    }
    let mut read_later: Vec<PhysReg> = Vec::new();
    for block in layout.into_iter().rev() {
        let block = &mut function[block];
        let reads = block.insts.iter().flat_map(Inst::regs).filter(|operand| !operand.is_def());
        read_later.extend(reads.filter_map(|operand| operand.reg.as_physical()));
        block.live_ins.retain(|reg| read_later.iter().any(|read| read.overlaps(*reg)));
        block.live_ins.sort_unstable();
        block.live_ins.dedup();
    }
}
