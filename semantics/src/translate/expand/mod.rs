//! Replaces each intrinsic and each `G_AMDGPU_` instruction by the target instruction or the input that it stands for.
//!
//! An intrinsic that is not known stays, and is lowered as an unknown function or event.

mod buffers;
mod composed;
mod direct_loads;
mod flow;
mod images;
mod inputs;
mod lanes;
mod table;

use gcn_tv_mir::{Bank, Function, Inst, MemFlags, MemOperand, Opcode, Operand, PhysReg, Role, VReg};
use rustc_hash::FxHashMap;

use super::builder::{Builder, read, write};
use super::{Surroundings, intrinsic_name, without_suffixes};
use crate::lower::Unsupported;

/// `function`, with only such generic instructions as have a meaning of their own.
pub fn expand(function: Function, surroundings: &Surroundings) -> Result<Function, Unsupported> {
    let &entry = function.layout.first().ok_or_else(|| Unsupported::new("a function without blocks", 0))?;
    let steering = flow::Steering::of(&function)?;
    let mut expander = Expander {
        out: Builder::new(function, entry),
        surroundings,
        on_entry: FxHashMap::default(),
        prologue: Vec::new(),
    };
    steering.give_classes(&mut expander.out.function);
    for (position, block) in expander.out.function.layout.clone().into_iter().enumerate() {
        expander.out.block = block;
        let insts = std::mem::take(&mut expander.out.function[block].insts);
        let next = expander.out.function.layout.get(position + 1).copied();
        let (body, ending) = steering.split(&insts, next);
        for inst in body {
            expander.out.line = inst.line;
            expander.instruction(inst);
        }
        ending.into_iter().try_for_each(|ending| ending.emit(&mut expander.out))?;
    }
    let Expander { out: Builder { mut function, .. }, prologue, .. } = expander;
    function[entry].insts.splice(..0, prologue);
    Ok(function)
}

struct Expander<'a> {
    out: Builder,
    surroundings: &'a Surroundings,
    /// The copies of physical registers that the prologue makes.
    on_entry: FxHashMap<PhysReg, VReg>,
    prologue: Vec<Inst>,
}

/// An intrinsic, or a generic instruction of the target, with its operands.
struct Call<'a> {
    inst: &'a Inst,
    results: Vec<VReg>,
    args: &'a [Operand],
}

impl Call<'_> {
    fn result(&self) -> Option<VReg> {
        self.results.first().copied().filter(|_| self.results.len() == 1)
    }

    fn register(&self, index: usize) -> Option<VReg> {
        self.args.get(index)?.as_reg()?.reg.as_virtual()
    }

    /// Its results and arguments in these roles, if there are just as many.
    fn in_roles(&self, results: &[Role], args: &[Role]) -> Option<Vec<(Role, Operand)>> {
        let operands = self.results.iter().copied().map(write).chain(self.args.iter().cloned());
        ((results.len(), args.len()) == (self.results.len(), self.args.len()))
            .then(|| results.iter().chain(args).copied().zip(operands).collect())
    }

    /// The memory operands of its instruction: `access`, with what the call's own says of its pointer and its aliases.
    fn memory(&self, mut access: MemOperand) -> Vec<MemOperand> {
        if let Some(own) = self.inst.memory.first() {
            (access.tbaa, access.alias_scope, access.noalias) = (own.tbaa, own.alias_scope, own.noalias);
            access.pointee = own.pointee.clone();
            access.flags |= own.flags & MemFlags::INVARIANT;
        }
        vec![access]
    }
}

impl Expander<'_> {
    fn instruction(&mut self, inst: &Inst) {
        let results: Vec<_> = inst.regs().take_while(|it| it.is_def()).filter_map(|it| it.reg.as_virtual()).collect();
        let start = self.out.function[self.out.block].insts.len();
        let named = match intrinsic_name(inst) {
            Some(name) => name.strip_prefix("amdgcn.").map(|name| (name, results.len() + 1)),
            None => inst.opcode.name.strip_prefix("G_AMDGPU_").map(|name| (name, results.len())),
        };
        if let Some((name, first)) = named {
            let end = inst
                .operands
                .iter()
                .position(|it| it.as_reg().is_some_and(|reg| reg.is_implicit()))
                .unwrap_or(inst.operands.len());
            let call = Call { inst, results, args: &inst.operands[first.min(end)..end] };
            let families =
                [Self::control, Self::input, Self::lanes, Self::buffer, Self::direct_load, Self::image, Self::listed];
            for (name, family) in without_suffixes(name).flat_map(|name| families.map(|family| (name, family))) {
                if family(self, name, &call).is_some() {
                    return;
                }
                self.out.function[self.out.block].insts.truncate(start);
            }
        }
        let mut inst = inst.clone();
        if inst.opcode.name == "G_SI_CALL" || inst.opcode.name == "G_FENCE" {
            let name = if inst.opcode.name == "G_FENCE" { "ATOMIC_FENCE" } else { "SI_CALL" };
            inst.opcode = Opcode::named(name, self.out.function.dialect);
            // The callee's address is the one generic operand.
            if let Some(address) = inst.operands.get_mut(1).and_then(Operand::as_reg_mut)
                && let Some(pair) = self.out.class_register(Bank::Vector, 64)
            {
                self.out.copy(pair, std::mem::replace(&mut address.reg, pair.into()));
            }
        }
        self.out.push(inst);
    }

    /// Gives the one result of `call` its value.
    fn finish(&mut self, call: &Call, value: VReg) -> Option<()> {
        let result = call.result().filter(|&it| self.out.type_of(it).size() == self.out.type_of(value).size())?;
        self.out.emit("G_BITCAST", [write(result), read(value)]);
        Some(())
    }

    /// The argument at `index`, which must be a constant.
    fn number(&self, call: &Call, index: usize) -> Option<u64> {
        self.out.constant_in(call.args.get(index)?)
    }

    fn is_set(&self, call: &Call, index: usize) -> Option<bool> {
        Some(self.number(call, index)? & 1 == 1)
    }
}
