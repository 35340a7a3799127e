//! A simple register allocator, which makes input for the passes that run after llc's own.
//!
//! Most values get a register of their own. Some take over that of a dead value, so that passes meet overlaps too.

use std::collections::BTreeSet;

use gcn_tv_mir::{Bank, Function, Inst, Opcode, Operand, PhysReg, Reg, RegFile, RegOperand, VReg};

use crate::builder::result_of;
use crate::liveness::{self, Lifetimes};
use crate::{Dice, Profile};

/// Gives each value registers of its own, above the inputs, for as long as there are any.
struct Allocator {
    assigned: Vec<Option<PhysReg>>,
    taken: Vec<PhysReg>,
    lifetimes: Lifetimes,
    /// How many instructions stand before the current one.
    position: usize,
    /// What the calls preserve.
    mask: String,
    /// The values that a loop carries. Each takes a new register, since it is live where it is written.
    carried: BTreeSet<VReg>,
}

impl Allocator {
    fn new(function: &Function) -> Self {
        let (mut defined, results) = (BTreeSet::new(), function.insts().filter_map(result_of));
        Self {
            assigned: vec![None; function.vregs.len()],
            taken: function[function.layout[0]].live_ins.clone(),
            lifetimes: Lifetimes::of(function),
            position: 0,
            mask: function.insts().find_map(liveness::call_mask).unwrap_or_default().into(),
            carried: results.filter(|&vreg| !defined.insert(vreg)).collect(),
        }
    }

    /// Whether a value would outlast its calls in `place`.
    fn outlasts_calls(&self, function: &Function, vreg: VReg, place: PhysReg) -> bool {
        !self.lifetimes.across_calls.contains(&vreg.into())
            || function.call_preserves(&self.mask, place) && !place.overlaps(PhysReg::RETURN_ADDRESS)
    }

    /// Whether a result may take a place that other values have had. Passes trust an allocator to overwrite none that is live.
    fn may_share(&self, function: &Function, vreg: VReg, place: PhysReg) -> bool {
        let mut others = self.assigned.iter().zip(&self.lifetimes.ends);
        others.all(|(own, &end)| end <= self.position || own.is_none_or(|own| !own.overlaps(place)))
            && !self.carried.contains(&vreg)
            && self.outlasts_calls(function, vreg, place)
    }

    fn new_register(&mut self, function: &Function, vreg: VReg) -> PhysReg {
        let class = function[vreg].class.expect("values have classes");
        let (file, start, end) = match class.bank() {
            Bank::Scalar => (RegFile::Sgpr, 4, 96),
            Bank::Accumulator => (RegFile::Agpr, 0, 256),
            _ => (RegFile::Vgpr, 0, 128),
        };
        let dwords = class.bits().div_ceil(32) as u16;
        let places = (start..=end - dwords).step_by(dwords.next_power_of_two().min(4).into());
        let places = places.map(|first| PhysReg::new(file, first, dwords));
        let mut free = places.filter(|&place| self.taken.iter().all(|it| !it.overlaps(place)));
        let best = free.clone().find(|&place| self.outlasts_calls(function, vreg, place)).or_else(|| free.next());
        let whole = best.unwrap_or(PhysReg::new(file, start, dwords));
        self.taken.push(whole);
        PhysReg { halves: (class.bits() / 16) as u16, ..whole }
    }
}

/// A place for the result of `inst` that another value has or overlaps, as a real allocator's results do.
fn shared_register(
    function: &Function,
    inst: &Inst,
    result: VReg,
    allocator: &Allocator,
    dice: &mut Dice,
) -> Option<PhysReg> {
    let is_move = inst.opcode.name == "COPY" || inst.opcode.facts.stem == "MOV";
    let (class, place) = (function[result].class?, |vreg: VReg| allocator.assigned[vreg.index()]);
    let is_free = |it: &PhysReg| allocator.may_share(function, result, *it);
    let sources: Vec<_> = inst
        .regs()
        .filter(|it| !it.is_def())
        .filter_map(|it| it.reg.as_physical().or_else(|| place(it.reg.as_virtual()?)))
        .collect();
    if is_move && class.bits() > 32 {
        let source = *sources.first()?;
        let shifted = PhysReg { first: source.first.checked_add_signed(dice.pick(&[-4, -2, 2, 4]))?, ..source };
        let is_numbered = matches!(source.file, RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr);
        return Some(shifted).filter(|it| is_numbered && class.contains(*it)).filter(is_free);
    }
    let alike = (0..function.vregs.len() as u32)
        .map(VReg)
        .filter(|&vreg| function[vreg].class == Some(class))
        .filter_map(place)
        .filter(is_free);
    dice.choose(&alike.filter(|it| sources.iter().all(|source| !source.overlaps(*it))).collect::<Vec<_>>()).copied()
}

/// Gives the function the form in which the passes of `profile` get it.
pub(crate) fn allocate(function: &mut Function, dice: &mut Dice, profile: &Profile) {
    let mut allocator = Allocator::new(function);
    let copy = Opcode::named("COPY", function.dialect);
    for block in function.layout.clone() {
        for mut inst in std::mem::take(&mut function[block].insts) {
            let is_tied = inst.opcode.operands.iter().any(|spec| spec.tied_to.is_some());
            if let Some(result) =
                result_of(&inst).filter(|it| allocator.assigned[it.index()].is_none() && !is_tied && dice.percent(35))
            {
                allocator.assigned[result.index()] = shared_register(function, &inst, result, &allocator, dice);
                allocator.taken.extend(allocator.assigned[result.index()]);
            }
            for operand in inst.regs_mut() {
                let Reg::Virtual(vreg) = operand.reg else { continue };
                let whole = allocator.assigned[vreg.index()].unwrap_or_else(|| allocator.new_register(function, vreg));
                allocator.assigned[vreg.index()] = Some(whole);
                operand.reg = operand.sub.take().and_then(|sub| whole.part(sub)).unwrap_or(whole).into();
            }
            for (index, spec) in inst.opcode.operands.iter().enumerate() {
                let Some(result) = spec.tied_to.and_then(|result| inst.operands[usize::from(result)].as_reg()) else {
                    continue;
                };
                let result = result.reg;
                let source = std::mem::replace(&mut inst.operands[index], RegOperand::read(result).into());
                if source != inst.operands[index] {
                    function[block].insts.push(Inst::new(copy, vec![RegOperand::write(result).into(), source]));
                }
            }
            if is_copy_of_vgpr_pair(&inst) && dice.percent(40) {
                inst.opcode = Opcode::named("V_MOV_B64_PSEUDO", function.dialect);
                inst.operands.extend(inst.opcode.implicit_operands());
            }
            function[block].insts.push(inst);
            allocator.position += 1;
        }
    }
    function.vregs.clear();
    if profile.expanded {
        expand_pseudos(function);
    }
    if profile.saves_registers {
        show_callee_saved(function);
    }
    liveness::mark_live_ins(function);
}

fn is_copy_of_vgpr_pair(inst: &Inst) -> bool {
    let is_pair = |reg: PhysReg| reg.file == RegFile::Vgpr && reg.bits() == 64;
    inst.opcode.name == "COPY" && inst.regs().all(|operand| operand.reg.as_physical().is_some_and(is_pair))
}

/// Moves the reads of callee-saved registers from `S_ENDPGM` to an `S_NOP` before it. An epilogue would restore them
/// before the end could see their values.
fn show_callee_saved(function: &mut Function) {
    let last = *function.layout.last().expect("a function has a block");
    let mut end = function[last].insts.pop().expect("the last block ends the program");
    let is_saved = |reg: PhysReg| reg.dwords().any(|dword| function.call_preserves("csr_amdgpu_gfx90ainsts", dword));
    let is_restored =
        |operand: &mut Operand| operand.as_reg().and_then(|it| it.reg.as_physical()).is_some_and(is_saved);
    let shown: Vec<_> = [Operand::Imm(0)].into_iter().chain(end.operands.extract_if(.., is_restored)).collect();
    let nop = Opcode::named("S_NOP", function.dialect);
    function[last].insts.extend((shown.len() > 1).then(|| Inst::new(nop, shown)));
    function[last].insts.push(end);
}

/// Drops fences, and turns each copy that one move can do into that move. Other copies and pseudo-instructions are
/// dropped, so that their results become inputs.
fn expand_pseudos(function: &mut Function) {
    let dialect = function.dialect;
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
                _ => return false,
            };
            inst.opcode = Opcode::named(name, dialect);
            inst.operands.extend(inst.opcode.implicit_operands());
            true
        });
    }
}
