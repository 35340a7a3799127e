//! The mistakes that a pass makes: one instruction changed, dropped or moved.

use fastrand::Rng;
use gcn_tv_mir::{
    Accepts, BlockId, Cfg, Effects, Encoding, Function, Inst, InstFlags, Opcode, Operand, OperandSpec, PhysReg, Reg,
    RegFlags, Role,
};

/// Some instruction that meets a condition.
pub(super) fn choose(function: &Function, rng: &mut Rng, suits: impl Fn(&Inst) -> bool) -> Option<(BlockId, usize)> {
    let places =
        function.layout.iter().flat_map(|&block| (0..function[block].insts.len()).map(move |index| (block, index)));
    rng.choice(places.filter(|&(block, index)| suits(&function[block].insts[index])).collect::<Vec<_>>())
}

fn choose_inst<'f>(function: &'f mut Function, rng: &mut Rng, suits: impl Fn(&Inst) -> bool) -> Option<&'f mut Inst> {
    let (block, index) = choose(function, rng, suits)?;
    Some(&mut function[block].insts[index])
}

/// Some immediate in an operand that meets a condition, with its role.
fn choose_immediate<'f>(
    function: &'f mut Function,
    rng: &mut Rng,
    suits: impl Fn(&OperandSpec) -> bool,
) -> Option<(&'f mut i64, Role)> {
    let positions = |inst: &Inst| -> Vec<usize> {
        let operands = inst.opcode.operands.iter().zip(&inst.operands).enumerate();
        operands
            .filter(|(_, (spec, operand))| suits(spec) && operand.as_imm().is_some())
            .map(|(index, _)| index)
            .collect()
    };
    let inst = choose_inst(function, rng, |inst| !positions(inst).is_empty())?;
    let index = rng.choice(positions(inst))?;
    let Operand::Imm(value) = &mut inst.operands[index] else { return None };
    Some((value, inst.opcode.operands[index].role))
}

fn is_source(operand: &Operand) -> bool {
    operand.as_reg().is_some_and(|reg| !reg.is_def() && !reg.is_implicit())
}

/// Another opcode with the same operands.
pub(super) fn opcode(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (target, dialect) = (function.target, function.dialect);
    let inst = choose_inst(function, rng, |inst| inst.opcode.encoding != Encoding::Generic)?;
    let shape = |opcode: Opcode| (opcode.encoding, opcode.results, opcode.effects);
    let fits = |other: &Opcode| {
        shape(*other) == shape(inst.opcode)
            && other.operation != inst.opcode.operation
            && (other.operands, other.implicit_defs, other.implicit_uses)
                == (inst.opcode.operands, inst.opcode.implicit_defs, inst.opcode.implicit_uses)
    };
    inst.opcode =
        rng.choice(Opcode::all(dialect).filter(fits).filter(|other| other.suits(target)).collect::<Vec<_>>())?;
    Some(())
}

pub(super) fn operand_order(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let inst = choose_inst(function, rng, |inst| inst.operands.len() > 2)?;
    let is_value = |&index: &usize| match inst.opcode.operands.get(index) {
        Some(spec) if inst.operands[index].as_imm().is_some() => spec.accepts != Accepts::FIELD,
        _ => is_source(&inst.operands[index]),
    };
    let values: Vec<usize> = (0..inst.operands.len()).filter(is_value).collect();
    let (&a, &b) = (rng.choice(&values)?, rng.choice(&values)?);
    (inst.operands[a] != inst.operands[b]).then(|| inst.operands.swap(a, b))
}

/// A source becomes another register of its class that the block names before.
pub(super) fn register(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (block, index) = choose(function, rng, |inst| inst.operands.iter().any(is_source))?;
    let insts = &function[block].insts;
    let position = rng.usize(..insts[index].operands.len());
    let old = Some(&insts[index].operands[position]).filter(|operand| is_source(operand))?.as_reg()?.reg;
    let is_like_old = |reg: &Reg| match (*reg, old) {
        (Reg::Virtual(new), Reg::Virtual(old)) => new != old && function[new].class == function[old].class,
        (Reg::Physical(new), Reg::Physical(old)) => new != old && (new.file, new.halves) == (old.file, old.halves),
        _ => false,
    };
    let earlier = insts[..index].iter().rev().flat_map(Inst::regs).map(|operand| operand.reg);
    let new = rng.choice(earlier.filter(is_like_old).take(6).collect::<Vec<_>>())?;
    function[block].insts[index].operands[position].as_reg_mut()?.reg = new;
    Some(())
}

pub(super) fn immediate(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (value, _) = choose_immediate(function, rng, |spec| spec.accepts != Accepts::FIELD || spec.role == Role::Imm)?;
    *value = match rng.u8(..4) {
        0 => value.wrapping_add(1),
        1 => value.wrapping_sub(1),
        2 => !*value,
        _ => *value ^ 1 << rng.u32(..31),
    };
    Some(())
}

pub(super) fn modifier(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let bits_of = |role| match role {
        Role::Clamp | Role::Gds | Role::Tfe | Role::D16 => 1,
        Role::Omod | Role::DstUnused => 2,
        Role::DstSel | Role::Src0Sel | Role::Src1Sel => 3,
        Role::Src0Modifiers | Role::Src1Modifiers | Role::Src2Modifiers | Role::Dmask | Role::Format => 4,
        _ => 0,
    };
    let (value, role) = choose_immediate(function, rng, |spec| bits_of(spec.role) > 0)?;
    *value ^= 1 << rng.u32(..bits_of(role));
    Some(())
}

pub(super) fn subregister(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (block, index) = choose(function, rng, |inst| inst.regs().any(|reg| reg.sub.is_some()))?;
    let position = rng.usize(..function[block].insts[index].operands.len());
    let operand = *function[block].insts[index].operands[position].as_reg()?;
    let (mut sub, whole) = (operand.sub?, function[operand.reg.as_virtual()?].class?.bits());
    let first = rng.u32(..(whole / sub.bits()).max(1)) as u8 * sub.halves;
    (first != sub.first).then(|| sub.first = first)?;
    function[block].insts[index].operands[position].as_reg_mut()?.sub = Some(sub);
    Some(())
}

pub(super) fn offset(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_offset = |spec: &OperandSpec| matches!(spec.role, Role::Offset | Role::Offset0 | Role::Offset1);
    *choose_immediate(function, rng, is_offset)?.0 ^= 1 << rng.u32(..7);
    Some(())
}

pub(super) fn dpp_control(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let bits_of = |role| match role {
        Role::BoundCtrl | Role::FetchInactive => 1,
        Role::RowMask | Role::BankMask => 4,
        Role::DppCtrl => 6,
        _ => 0,
    };
    let (value, role) = choose_immediate(function, rng, |spec| bits_of(spec.role) > 0)?;
    *value ^= 1 << rng.u32(..bits_of(role));
    Some(())
}

/// A freedom that the input does not give: `undef`, or a floating-point flag.
pub(super) fn flag(function: &mut Function, rng: &mut Rng) -> Option<()> {
    if rng.bool() {
        let flag = rng.choice([InstFlags::NO_NANS, InstFlags::NO_INFS, InstFlags::NO_SIGNED_ZEROS])?;
        let suits = |inst: &Inst| inst.opcode.implicit_uses.contains(&PhysReg::MODE) && !inst.flags.contains(flag);
        choose_inst(function, rng, suits)?.flags.insert(flag);
        return Some(());
    }
    let inst = choose_inst(function, rng, |inst| !inst.operands.is_empty())?;
    let position = rng.usize(..inst.operands.len());
    let operand = inst.operands[position].as_reg_mut()?;
    let has_meaning = !operand.is_implicit() && !operand.is_undef() && (!operand.is_def() || operand.sub.is_some());
    has_meaning.then(|| operand.flags.insert(RegFlags::UNDEF))
}

/// An instruction goes. In SSA form, a copy of one of its sources takes its place.
pub(super) fn dropped(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let (block, index) = choose(function, rng, is_movable)?;
    let inst = &function[block].insts[index];
    if !function.is_ssa || !inst.regs().any(|operand| operand.is_def() && operand.reg.as_virtual().is_some()) {
        function[block].insts.remove(index);
        return Some(());
    }
    let source = rng.choice(inst.operands.iter().filter(|operand| is_source(operand)).collect::<Vec<_>>())?;
    let copy = Inst::new(Opcode::named("COPY", function.dialect), vec![inst.operands[0].clone(), source.clone()]);
    (inst.opcode != copy.opcode && function.fault_in(&copy).is_none()).then(|| function[block].insts[index] = copy)
}

fn is_movable(inst: &Inst) -> bool {
    !inst.is_phi()
        && !inst.opcode.effects.intersects(Effects::TERMINATOR | Effects::ANNOTATION)
        && !inst.flags.contains(InstFlags::IN_BUNDLE)
}

pub(super) fn across_exec_write(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let is_exec = |reg: Reg| reg.as_physical().is_some_and(|reg| reg.overlaps(PhysReg::EXEC));
    across(function, rng, |inst| inst.regs().any(|operand| operand.is_def() && is_exec(operand.reg)), |_| true)
}

/// A barrier counts as a store.
pub(super) fn across_store(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let does = |effects| move |inst: &Inst| inst.opcode.effects.intersects(effects);
    across(function, rng, does(Effects::STORES | Effects::ORDERED), does(Effects::LOADS | Effects::STORES))
}

/// Swaps the order of a `fence` and a nearby instruction of its block, by moving one of the two.
fn across(
    function: &mut Function,
    rng: &mut Rng,
    fence: impl Fn(&Inst) -> bool,
    suits: impl Fn(&Inst) -> bool,
) -> Option<()> {
    let (block, fence) = choose(function, rng, |inst| is_movable(inst) && fence(inst))?;
    let insts = &function[block].insts;
    let mut others: Vec<usize> =
        (0..insts.len()).filter(|&at| at != fence && is_movable(&insts[at]) && suits(&insts[at])).collect();
    others.sort_by_key(|&at| at.abs_diff(fence));
    let other = *rng.choice(&others[..others.len().min(5)])?;
    let (from, to) = if rng.bool() { (other, fence) } else { (fence, other) };
    let passed = if from < to { &insts[from + 1..=to] } else { &insts[to..from] };
    if passed.iter().any(|inst| depend(inst, &insts[from])) {
        return None;
    }
    let inst = function[block].insts.remove(from);
    function[block].insts.insert(to, inst);
    Some(())
}

/// Whether one defines a virtual register that the other names.
fn depend(a: &Inst, b: &Inst) -> bool {
    a.regs().any(|x| x.reg.as_virtual().is_some() && b.regs().any(|y| x.reg == y.reg && (x.is_def() || y.is_def())))
}

pub(super) fn across_edge(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let from = *rng.choice(&function.layout)?;
    let to = rng.choice(&function[from].successors)?.block;
    along(function, rng, from, to)
}

/// Hoists an instruction out of a loop's header, or sinks one out of its latch.
pub(super) fn across_loop_edge(function: &mut Function, rng: &mut Rng) -> Option<()> {
    let cfg = Cfg::new(function);
    let (latch, header) = rng.choice(back_edges(function, &cfg))?;
    let entries = cfg.predecessors(header).iter().filter(|&&from| from != latch).map(|&from| (from, header));
    let exits = function[latch].successors.iter().filter(|to| to.block != header).map(|to| (latch, to.block));
    let (from, to) = rng.choice(entries.chain(exits).collect::<Vec<_>>())?;
    along(function, rng, from, to)
}

pub(super) fn back_edges(function: &Function, cfg: &Cfg) -> Vec<(BlockId, BlockId)> {
    let edges = cfg
        .reverse_postorder()
        .iter()
        .flat_map(|&from| function[from].successors.iter().map(move |to| (from, to.block)));
    edges.filter(|&(from, to)| cfg.position(to) <= cfg.position(from)).collect()
}

/// Moves an instruction from one end of an edge to the other.
fn along(function: &mut Function, rng: &mut Rng, upper: BlockId, lower: BlockId) -> Option<()> {
    let hoists = rng.bool();
    let (from, to) = if hoists { (lower, upper) } else { (upper, lower) };
    let insts = &function[from].insts;
    let is_free = |&index: &usize| {
        let passed = if hoists { &insts[..index] } else { &insts[index + 1..] };
        is_movable(&insts[index]) && !passed.iter().any(|inst| depend(inst, &insts[index]))
    };
    let index = (0..8).filter_map(|_| rng.choice(0..insts.len())).find(is_free).filter(|_| from != to)?;
    let inst = function[from].insts.remove(index);
    let insts = &mut function[to].insts;
    let position = match hoists {
        true => insts.iter().position(|inst| inst.opcode.effects.contains(Effects::TERMINATOR)),
        false => insts.iter().position(|inst| !inst.is_phi() && inst.opcode.name != "SI_END_CF"),
    };
    insts.insert(position.unwrap_or(insts.len()), inst);
    Some(())
}
