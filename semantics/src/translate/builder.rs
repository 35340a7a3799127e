//! Appends generic and target instructions to a function.

use gcn_tv_mir::{
    Accepts, Bank, BlockId, Function, GenericType, Inst, InstFlags, Opcode, Operand, PhysReg, Reg, RegClass, RegFlags,
    RegOperand, Role, Successor, VReg, ValueType,
};
use rustc_hash::FxHashMap;

use super::constant_words;

pub(super) struct Builder {
    pub function: Function,
    /// Where instructions go, and the line that they get.
    pub block: BlockId,
    pub line: u32,
    types: Vec<Option<GenericType>>,
    constants: FxHashMap<VReg, u64>,
}

pub(super) fn read(reg: impl Into<Reg>) -> Operand {
    RegOperand::read(reg).into()
}

pub(super) fn write(reg: impl Into<Reg>) -> Operand {
    RegOperand::write(reg).into()
}

pub(super) fn implicit(reg: PhysReg, flags: RegFlags) -> Operand {
    RegOperand { flags: flags | RegFlags::IMPLICIT, ..RegOperand::read(reg) }.into()
}

pub(super) fn text(text: impl Into<String>) -> Operand {
    Operand::Text(text.into().into())
}

impl Builder {
    pub fn new(function: Function, block: BlockId) -> Self {
        let types = function.vregs.iter().map(|info| info.generic_type()).collect();
        let constant = |inst: &Inst| Some((inst.regs().next()?.reg.as_virtual()?, *constant_words(inst)?.first()?));
        let constants = function.insts().filter_map(constant).collect();
        Self { function, block, line: 0, types, constants }
    }

    /// The type of a generic register.
    pub fn type_of(&self, vreg: VReg) -> GenericType {
        self.types.get(vreg.index()).copied().flatten().unwrap_or(GenericType::DWORD)
    }

    /// The low bits of an immediate, or of a register that holds a constant.
    pub fn constant_in(&self, operand: &Operand) -> Option<u64> {
        let of_register = || self.constants.get(&operand.as_reg()?.reg.as_virtual()?).copied();
        operand.as_imm().map(|imm| imm as u64).or_else(of_register)
    }

    pub fn is_shared(&self, vreg: VReg) -> bool {
        self.function[vreg].is_in_scalar_bank()
    }

    /// A new register. One that `is_shared` must get the same value from every lane, whenever it is written.
    pub fn register(&mut self, ty: GenericType, is_shared: bool) -> VReg {
        let vreg = self.function.new_generic_vreg(ty, is_shared);
        self.types.resize(vreg.index(), None);
        self.types.push(Some(ty));
        vreg
    }

    pub fn mask_register(&mut self) -> VReg {
        self.function.new_vreg(self.function.target.lane_mask_class())
    }

    /// A new register of a class that has room for so many bits.
    pub fn class_register(&mut self, bank: Bank, bits: u32) -> Option<VReg> {
        Some(self.function.new_vreg(RegClass::of(bank, bits.next_multiple_of(32), self.function.target)?))
    }

    pub fn push(&mut self, mut inst: Inst) -> &mut Inst {
        inst.line = self.line;
        let block = &mut self.function[self.block];
        for operand in inst.operands.iter().filter(|_| !inst.is_phi()) {
            if let &Operand::Block(to) = operand
                && block.successors.iter().all(|it| it.block != to)
            {
                block.successors.push(Successor { block: to, probability: None });
            }
        }
        block.insts.push(inst);
        block.insts.last_mut().expect("it was just pushed")
    }

    /// An instruction with these explicit operands.
    pub fn emit(&mut self, name: &str, operands: impl IntoIterator<Item = Operand>) -> &mut Inst {
        let opcode = Opcode::named(name, self.function.dialect);
        self.push(Inst::new(opcode, operands.into_iter().chain(opcode.implicit_operands()).collect()))
    }

    pub fn last(&mut self) -> &mut Inst {
        self.function[self.block].insts.last_mut().expect("an instruction was emitted")
    }

    /// The result of an operation that depends on nothing but its operands. So it is shared if they are.
    pub fn pure(&mut self, name: &str, ty: GenericType, operands: impl IntoIterator<Item = Operand>) -> VReg {
        let operands: Vec<_> = operands.into_iter().collect();
        let mut registers = operands.iter().filter_map(Operand::as_reg).map(|it| it.reg.as_virtual());
        let is_shared = registers.all(|vreg| vreg.is_some_and(|vreg| self.is_shared(vreg)));
        let result = self.register(ty, is_shared);
        self.emit(name, [write(result)].into_iter().chain(operands));
        result
    }

    /// The result of an operation, which lanes may differ in.
    pub fn varying(&mut self, name: &str, ty: GenericType, operands: impl IntoIterator<Item = Operand>) -> VReg {
        let result = self.register(ty, false);
        self.emit(name, [write(result)].into_iter().chain(operands));
        result
    }

    pub fn unary(&mut self, name: &str, ty: GenericType, source: VReg) -> VReg {
        self.pure(name, ty, [read(source)])
    }

    /// An operation whose result has the type of its first source.
    pub fn binary(&mut self, name: &str, a: VReg, b: VReg) -> VReg {
        self.pure(name, self.type_of(a), [read(a), read(b)])
    }

    pub fn with_number(&mut self, name: &str, a: VReg, number: i64) -> VReg {
        let b = self.constant(GenericType::scalar(self.type_of(a).bits), number);
        self.binary(name, a, b)
    }

    pub fn flag(&mut self, flags: InstFlags) {
        self.last().flags |= flags;
    }

    pub fn constant(&mut self, ty: GenericType, value: i64) -> VReg {
        self.wide_constant(ty, &[value as u64])
    }

    pub fn wide_constant(&mut self, ty: GenericType, words: &[u64]) -> VReg {
        let vreg = self.pure("G_CONSTANT", ty.element(), words.iter().map(|&word| Operand::Imm(word as i64)));
        self.constants.insert(vreg, words[0]);
        if ty.count == 1 { vreg } else { self.pure("G_BUILD_VECTOR", ty, (0..ty.count).map(|_| read(vreg))) }
    }

    pub fn compare(&mut self, predicate: &str, a: VReg, b: VReg) -> VReg {
        let count = self.type_of(a).count.max(self.type_of(b).count);
        self.pure(
            "G_ICMP",
            GenericType { count, ..GenericType::BOOL },
            [text(format!("intpred({predicate})")), read(a), read(b)],
        )
    }

    pub fn select(&mut self, condition: VReg, then: VReg, otherwise: VReg) -> VReg {
        self.pure("G_SELECT", self.type_of(then), [condition, then, otherwise].map(read))
    }

    /// Each element cut, or widened by `extension`.
    pub fn resize(&mut self, value: VReg, bits: u32, extension: &str) -> VReg {
        let ty = self.type_of(value);
        match bits.cmp(&ty.bits) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.unary("G_TRUNC", ty.with_bits(bits), value),
            std::cmp::Ordering::Greater => self.unary(extension, ty.with_bits(bits), value),
        }
    }

    /// The bits of `value` from `low` on, as another type.
    pub fn extract(&mut self, value: VReg, low: u32, ty: GenericType) -> VReg {
        if self.type_of(value) == ty {
            value
        } else {
            self.pure("G_EXTRACT", ty, [read(value), Operand::Imm(low.into())])
        }
    }

    /// The low bits of the parts side by side, as another type.
    pub fn merge(&mut self, parts: &[VReg], ty: GenericType) -> VReg {
        let size: u32 = parts.iter().map(|&part| self.type_of(part).size()).sum();
        match parts {
            &[only] => self.extract(only, 0, ty),
            _ if size == ty.size() => self.pure("G_MERGE_VALUES", ty, parts.iter().copied().map(read)),
            _ => {
                let count = if size.is_multiple_of(16) { size / 16 } else { 1 };
                let whole = self.merge(parts, GenericType { count, ..GenericType::scalar(size / count) });
                self.extract(whole, 0, ty)
            }
        }
    }

    /// The dwords of a value. The last may be shorter.
    pub fn dwords(&mut self, value: VReg) -> Vec<VReg> {
        let size = self.type_of(value).size();
        (0..size).step_by(32).map(|low| self.extract(value, low, GenericType::scalar((size - low).min(32)))).collect()
    }

    pub fn copy(&mut self, to: impl Into<Reg>, from: impl Into<Reg>) {
        self.emit("COPY", [write(to), read(from)]);
    }

    /// What a physical register holds now. A scalar one is shared only if it is read once.
    pub fn copy_of(&mut self, register: PhysReg, ty: GenericType, is_shared: bool) -> VReg {
        let result = self.register(ty, is_shared && !register.is_vector());
        self.copy(result, register);
        result
    }

    /// A call of an intrinsic that computes one value.
    pub fn intrinsic(&mut self, name: &str, ty: GenericType, is_shared: bool) -> VReg {
        let result = self.register(ty, is_shared);
        self.emit("G_INTRINSIC", [write(result), text(format!("intrinsic(@llvm.amdgcn.{name})"))]);
        result
    }

    /// A target instruction with these operands. A generic register is copied to or from one that has a class.
    ///
    /// Operands of one role are taken in order. Nothing is emitted if they do not fit.
    pub fn target(&mut self, opcode: Opcode, operands: &[(Role, Operand)]) -> Option<&mut Inst> {
        let (mut given, mut copies) = (operands.to_vec(), Vec::new());
        let mut fits = true;
        let inst = Inst::build_with(opcode, |spec| {
            let (_, operand) = given.remove(given.iter().position(|(role, _)| *role == spec.role)?);
            let generic =
                operand.as_reg().and_then(|it| it.reg.as_virtual()).filter(|&it| self.function[it].class.is_none());
            let Some(generic) = generic else { return Some(operand) };
            let size = self.type_of(generic).size();
            let is_result = operand.as_reg().is_some_and(RegOperand::is_def);
            let stand_in = match spec.ty == ValueType::LaneMask {
                _ if !spec.takes_register() => {
                    let field =
                        self.constant_in(&operand).map(|it| if size == 1 { -((it & 1) as i64) } else { it as i64 });
                    fits &= field.is_some();
                    return field.map(Operand::Imm);
                }
                true => Some(self.mask_register()),
                false if spec.bits != 0 && size.next_multiple_of(32) != u32::from(spec.bits) => None,
                false if is_result && !spec.accepts.intersects(Accepts::VGPR | Accepts::AGPR) => {
                    self.class_register(Bank::Scalar, size)
                }
                false => self.class_register(Bank::Vector, size),
            };
            fits &= stand_in.is_some();
            copies.extend(stand_in.map(|stand_in| (generic, stand_in, is_result)));
            stand_in.map(read)
        });
        let inst = inst.filter(|_| fits && given.is_empty())?;
        copies.iter().filter(|it| !it.2).for_each(|&(generic, stand_in, _)| self.copy(stand_in, generic));
        let position = self.function[self.block].insts.len();
        self.push(inst);
        copies.iter().filter(|it| it.2).for_each(|&(generic, stand_in, _)| self.copy(generic, stand_in));
        self.function[self.block].insts.get_mut(position)
    }

    /// The plainest opcode of an operation on the target, among those that `suits` accepts.
    pub fn opcode(&self, operation: &str, suits: impl Fn(Opcode) -> bool) -> Option<Opcode> {
        use gcn_tv_mir::Encoding::{Dpp, E32, E64Dpp, Sdwa};
        let is_whole = |opcode: &Opcode| opcode.operands.iter().all(|spec| spec.bits != 16);
        let all = Opcode::of_operation(operation, self.function.dialect);
        all.filter(|opcode| opcode.exists_on(self.function.target) && is_whole(opcode) && suits(*opcode))
            .min_by_key(|opcode| (matches!(opcode.encoding, Sdwa | Dpp | E64Dpp), opcode.encoding == E32))
    }

    /// A scalar operation on lane masks, such as `S_OR`.
    pub fn on_masks(&mut self, stem: &str, result: impl Into<Reg>, sources: impl IntoIterator<Item = Operand>) {
        let name = format!("{stem}_B{}", self.function.target.wave_size());
        self.emit(&name, [write(result)].into_iter().chain(sources));
    }

    /// The mask of the active lanes on which a condition holds.
    pub fn mask_of(&mut self, condition: VReg) -> VReg {
        let mask = self.mask_register();
        self.copy(mask, condition);
        mask
    }

    pub fn jump(&mut self, to: BlockId) {
        self.emit("S_BRANCH", [Operand::Block(to)]);
    }
}
