//! Generic branches, and the intrinsics by which `si-annotate-control-flow` steers EXEC.
//!
//! A branch on `llvm.amdgcn.if`, `else` or `loop` is the pseudo of that name, and their masks belong to the whole wave.
//! Any other branch is taken to be uniform.

use gcn_tv_mir::{Bank, BlockId, Function, GenericType, Inst, Operand, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Call, Expander};
use crate::lower::Unsupported;
use crate::translate::builder::{Builder, read, write};
use crate::translate::{constant_words, intrinsic_name, without_suffixes};

/// The registers that steer a function's lanes.
pub(super) struct Steering {
    masks: FxHashSet<VReg>,
    /// For each condition that such an intrinsic gives, the intrinsic and whether the condition is its opposite.
    conditions: FxHashMap<VReg, (Inst, bool)>,
}

/// How a block ends.
pub(super) struct Ending<'a> {
    branch: &'a Inst,
    steered_by: Option<&'a (Inst, bool)>,
    otherwise: Option<BlockId>,
}

fn steering_name(inst: &Inst) -> Option<&str> {
    let name = without_suffixes(intrinsic_name(inst)?).last()?.strip_prefix("amdgcn.")?;
    ["if", "else", "loop", "if.break", "end.cf"].contains(&name).then_some(name)
}

fn vregs(inst: &Inst) -> Vec<VReg> {
    inst.regs().filter_map(|operand| operand.reg.as_virtual()).collect()
}

fn target_of(inst: &Inst) -> Option<BlockId> {
    inst.operands.iter().find_map(|operand| if let Operand::Block(block) = operand { Some(*block) } else { None })
}

impl Steering {
    pub fn of(function: &Function) -> Result<Self, Unsupported> {
        let definitions: FxHashMap<VReg, &Inst> = function
            .insts()
            .filter_map(|inst| Some((inst.regs().next().filter(|it| it.is_def())?.reg.as_virtual()?, inst)))
            .collect();
        let is_condition = |vreg: VReg| function[vreg].generic_type() == Some(GenericType::BOOL);
        let (mut pending, mut conditions) = (Vec::new(), FxHashMap::default());
        for inst in function.insts() {
            let registers = vregs(inst);
            if let Some(name) = steering_name(inst) {
                pending.extend(registers.iter().filter(|&&vreg| !is_condition(vreg)));
                conditions.extend(
                    registers
                        .first()
                        .filter(|_| matches!(name, "if" | "else" | "loop"))
                        .map(|&it| (it, (inst.clone(), false))),
                );
            }
            let is_generic = |vreg: &VReg| function[*vreg].class.is_none();
            if inst.is_phi()
                && registers.iter().any(|it| is_condition(*it) && !is_generic(it))
                && registers.iter().any(is_generic)
            {
                return Err(Unsupported::new("a `G_PHI` of both a lane mask and a condition", inst.line));
            }
        }
        for inst in function.insts().filter(|inst| inst.opcode.name == "G_XOR") {
            if let [result, source, other] = vregs(inst)[..]
                && definitions.get(&other).and_then(|it| constant_words(it)).is_some_and(|words| words[0] & 1 == 1)
                && let Some((intrinsic, false)) = conditions.get(&source).cloned()
            {
                conditions.insert(result, (intrinsic, true));
            }
        }
        let mut masks = FxHashSet::default();
        while let Some(mask) = pending.pop() {
            match definitions.get(&mask) {
                Some(inst) if constant_words(inst).is_some() => {}
                Some(inst) if masks.insert(mask) && inst.is_phi() => pending.extend(vregs(inst)),
                _ => _ = masks.insert(mask),
            }
        }
        Ok(Self { masks, conditions })
    }

    pub fn give_classes(&self, function: &mut Function) {
        let class = function.target.lane_mask_class();
        self.masks.iter().for_each(|&mask| function[mask].class = Some(class));
    }

    /// The instructions of a block that stand for themselves, and its generic branches. `next` follows it in the layout.
    pub fn split<'a>(&'a self, insts: &'a [Inst], next: Option<BlockId>) -> (Vec<&'a Inst>, Vec<Ending<'a>>) {
        let (mut body, mut endings) = (Vec::new(), Vec::new());
        for (position, inst) in insts.iter().enumerate() {
            let steered_by = vregs(inst).first().and_then(|first| self.conditions.get(first));
            match inst.opcode.name {
                "G_BR" | "G_BRCOND" => {
                    let otherwise = insts.get(position + 1).map_or(next, target_of);
                    endings.push(Ending { branch: inst, steered_by, otherwise });
                    if steered_by.is_some() {
                        break;
                    }
                }
                _ if steered_by.is_some() && inst.regs().next().is_some_and(|it| it.is_def()) => {}
                _ if endings.is_empty() => body.push(inst),
                _ => endings.push(Ending { branch: inst, steered_by: None, otherwise: None }),
            }
        }
        (body, endings)
    }
}

impl Ending<'_> {
    pub fn emit(self, out: &mut Builder) -> Result<(), Unsupported> {
        out.line = self.branch.line;
        self.try_emit(out).ok_or_else(|| Unsupported::new("this form of branch", self.branch.line))
    }

    fn try_emit(&self, out: &mut Builder) -> Option<()> {
        let Some((intrinsic, is_negated)) = self.steered_by else {
            match self.branch.opcode.name {
                "G_BR" => out.jump(target_of(self.branch)?),
                "G_BRCOND" => {
                    let condition = *vregs(self.branch).first()?;
                    let (bit, scalar) = (out.resize(condition, 1, "G_ZEXT"), out.class_register(Bank::Scalar, 32)?);
                    let number = out.resize(bit, 32, "G_ZEXT");
                    out.copy(scalar, number);
                    out.emit("S_CMP_LG_U32", [read(scalar), Operand::Imm(0)]);
                    out.emit("S_CBRANCH_SCC1", [Operand::Block(target_of(self.branch)?)]);
                }
                _ => _ = out.push(self.branch.clone()),
            }
            return Some(());
        };
        let mut targets = [target_of(self.branch)?, self.otherwise?];
        targets.rotate_left(usize::from(*is_negated));
        let [taken, skipped] = targets;
        match (steering_name(intrinsic)?, &vregs(intrinsic)[..]) {
            ("if", &[_, saved, condition]) => {
                let mask = out.mask_of(condition);
                out.emit("SI_IF", [write(saved), read(mask), Operand::Block(skipped)]);
            }
            ("else", &[_, saved, mask]) => _ = out.emit("SI_ELSE", [write(saved), read(mask), Operand::Block(skipped)]),
            ("loop", &[_, mask]) => _ = out.emit("SI_LOOP", [read(mask), Operand::Block(skipped)]),
            _ => return None,
        }
        out.jump(taken);
        Some(())
    }
}

impl Expander<'_> {
    pub(super) fn control(&mut self, name: &str, call: &Call) -> Option<()> {
        match name {
            "end.cf" => _ = self.out.emit("SI_END_CF", [read(call.register(0)?)]),
            "if.break" => {
                let leaving = self.out.mask_of(call.register(0)?);
                let left = self.number(call, 1).map_or(call.args.get(1)?.clone(), |mask| Operand::Imm(mask as i64));
                self.out.emit("SI_IF_BREAK", [write(call.result()?), read(leaving), left]);
            }
            "unreachable" => {}
            _ => return None,
        }
        Some(())
    }
}
