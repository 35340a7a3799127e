//! How a function gets its parameters: in registers and on the stack. Those of a [kernel](super::kernel) lie in memory.

use gcn_tv_ir::{self as ir, Attributes, CallingConvention, LocalId, Value};
use gcn_tv_mir::{
    FrameIndex, FrameObject, GenericType, MemFlags, MemOperand, Operand, PhysReg, Pointee, RegFile, VReg,
};

use super::convention::{Assignment, Slot, extension};
use super::{Argument, Home, Outcome, Translator};
use crate::translate::{EntryFact, space};

/// The arguments of a pixel shader that the hardware computes, and leaves out unless they are asked for.
const PIXEL_INPUTS: u32 = 16;

impl Translator<'_> {
    pub(super) fn enter(&mut self) -> Outcome<()> {
        let definition = self.definition;
        if definition.is_variadic {
            return self.refuse("a function with variable arguments");
        }
        let ids = self.surroundings.input("workItemIDX").filter(|(_, mask)| *mask != u32::MAX);
        self.packed_ids = ids.map(|(register, _)| self.out.copy_of(register, GenericType::DWORD, false));
        let mut is_used = vec![false; self.body.locals.len()];
        for operand in self.body.instructions.iter().flat_map(|it| it.operation.operands()) {
            if let Value::Local(local) = operand.value {
                is_used[local.0 as usize] = true;
            }
        }
        match definition.convention {
            CallingConvention::Kernel | CallingConvention::SpirKernel => self.enter_kernel(&is_used),
            _ => self.enter_through_registers(&is_used),
        }
    }

    pub(super) fn define_parameter(&mut self, position: usize, leaves: Vec<VReg>, homes: Vec<Home>) {
        let parameter = &self.definition.parameters[position];
        if parameter.attributes.has("dead_on_return") {
            self.doubt = Some("what an argument points to is dead on return");
        }
        let leaves = self.with_attributes(leaves, &parameter.attributes);
        self.arguments.push(Argument { name: gcn_tv_ir::spell('%', &parameter.name), homes });
        self.define(LocalId(position as u32), leaves, 0);
    }

    fn enter_through_registers(&mut self, is_used: &[bool]) -> Outcome<()> {
        // The header names a scratch descriptor even where there is none.
        let taken = self.surroundings.inputs.values().map(|it| it.0).filter(|it| it.bits() < 128);
        let (definition, taken): (_, Vec<_>) = (self.definition, taken.collect());
        self.expect_no_halves(definition.parameters.iter().map(|it| &it.ty).chain([&definition.result]))?;
        self.expect_no_bits(definition.convention, definition.parameters.iter().map(|it| &it.ty))?;
        let Some(mut assignment) = self.argument_registers(definition.convention, &taken) else {
            return self.refuse(format!("the calling convention `{}`", definition.convention.keyword()));
        };
        if self.returns_through_memory(definition.convention, &definition.result)? {
            let slot = assignment.next(false);
            self.result_address = Some(self.receive(slot, GenericType::pointer(space::PRIVATE)));
        }
        // Arguments surely follow the inputs if the header accounts for every register that those may take, and the code
        // has them as live-ins. LLVM 19 starts them in a register that its header lists for an input.
        let is_taken = |index| taken.iter().any(|it| it.overlaps(PhysReg::new(RegFile::Sgpr, index, 1)));
        let has_all_inputs = (4..16).all(is_taken);
        let live_ins = self.surroundings.machine.as_ref().map(|it| it.live_ins.clone()).unwrap_or_default();
        let is_sure = |register: &PhysReg| has_all_inputs && live_ins.iter().any(|it| it.overlaps(*register));
        let mut pixel_inputs = 0..PIXEL_INPUTS;
        for (position, parameter) in definition.parameters.iter().enumerate() {
            let is_scalar = parameter.attributes.has("inreg");
            if let Some(machine) = self
                .surroundings
                .machine
                .as_ref()
                .filter(|_| definition.convention == CallingConvention::Ps && !is_scalar)
                && let Some(number) = pixel_inputs.next()
                && (!is_used[position] || machine.pixel_inputs != 0 && machine.pixel_inputs >> number & 1 == 0)
            {
                if is_used[position] {
                    return self.refuse("a pixel shader whose header lacks an input that it uses");
                }
                // The hardware insists on one pair of weights.
                let is_forced = number == 0 && self.out.function.attribute("InitialPSInputAddr").is_none();
                let dwords = if is_forced {
                    2
                } else {
                    self.leaves(&parameter.ty)?.iter().map(|leaf| self.parts(leaf.ty).len()).sum()
                };
                (0..dwords)
                    .filter(|_| machine.pixel_inputs >> number & 1 == 1)
                    .for_each(|_| _ = assignment.next(false));
                continue;
            }
            if let Some(ty) = parameter.attributes.ty("byval") {
                self.doubt = Some("a parameter is `byval`");
                if self.is_compiled() {
                    let (bytes, alignment) =
                        (self.module.layout.alloc_size(ty), parameter.attributes.integer("align").unwrap_or(4));
                    let (_, address) = self.on_stack(assignment.on_stack(bytes, alignment), bytes);
                    self.define_parameter(position, vec![address], Vec::new());
                    continue;
                }
            }
            let (leaves, homes) = self.receive_all(&mut assignment, &parameter.ty, &parameter.attributes)?;
            for home in &homes {
                if let Home::Register(register, _) = home
                    && !is_sure(register)
                {
                    self.doubt_place(definition.convention, *register);
                }
            }
            self.define_parameter(position, leaves, homes);
        }
        Ok(())
    }

    fn receive_all(
        &mut self,
        assignment: &mut Assignment,
        ty: &ir::Type,
        attributes: &Attributes,
    ) -> Outcome<(Vec<VReg>, Vec<Home>)> {
        let (mut leaves, mut homes) = (Vec::new(), Vec::new());
        for leaf in self.leaves(ty)? {
            let mut parts = Vec::new();
            for (_, bits) in self.parts(leaf.ty) {
                let slot = assignment.next(attributes.has("inreg"));
                let is_whole = !self.doubts_extension(self.definition.convention, bits, attributes);
                let signed = extension(attributes).filter(|_| is_whole && leaf.ty.count == 1 && bits < 32);
                match (slot, signed) {
                    (Slot::Register(register), Some(true)) => {
                        self.entry_facts.push(EntryFact::Signed(register, bits as u8))
                    }
                    (Slot::Register(register), Some(false)) => {
                        self.entry_facts.push(EntryFact::Only(register, (1 << bits) - 1))
                    }
                    _ => {}
                }
                let home = if let Slot::Register(register) = slot { Some(register) } else { None };
                if attributes.has("inreg") && home.is_none_or(PhysReg::is_vector) {
                    self.doubt = Some("an `inreg` argument finds no SGPR, and runs let its lanes differ");
                }
                let element = GenericType::scalar(if leaf.ty.bits == 16 { 16 } else { bits });
                let part = self.receive(slot, GenericType { count: bits / element.bits, ..element });
                parts.push((part, home.map(|register| Home::Register(register, bits))));
            }
            let (parts, own): (Vec<_>, Vec<_>) = self.lowest_first(leaf.ty, parts).into_iter().unzip();
            homes.extend(own.into_iter().flatten());
            leaves.push(self.out.merge(&parts, leaf.ty));
        }
        Ok((leaves, homes))
    }

    fn receive(&mut self, slot: Slot, ty: GenericType) -> VReg {
        let whole = if ty.size() == 1 { GenericType::scalar(16) } else { ty };
        let value = match slot {
            Slot::Register(register) if register.is_vector() => self.out.copy_of(register, whole, false),
            Slot::Register(register) => {
                let value = self.out.copy_of(register, whole, true);
                self.foreign(value)
            }
            Slot::Stack(offset) => {
                let (index, address) = self.on_stack(offset, 4);
                let mut operand = MemOperand::new(
                    MemFlags::LOAD | MemFlags::DEREFERENCEABLE | MemFlags::INVARIANT,
                    Some(whole.size().div_ceil(8).into()),
                    space::PRIVATE,
                );
                (operand.pointee, operand.base_alignment) =
                    (Pointee::Frame(index), self.out.function.frame_object(index).map(|it| it.alignment));
                self.load(whole, address, 0, operand)
            }
        };
        self.out.extract(value, 0, ty)
    }

    /// The object of the arguments at an offset on the stack, and its address.
    fn on_stack(&mut self, offset: u64, bytes: u64) -> (FrameIndex, VReg) {
        let theirs = self
            .surroundings
            .machine
            .iter()
            .flat_map(|it| &it.frame)
            .find(|it| it.index.fixed && it.offset == offset as i64);
        let own = || FrameObject::new(FrameIndex { fixed: true, id: (1 << 10) + (offset / 4) as u32 }, bytes, 4);
        let object = theirs.cloned().unwrap_or_else(own);
        let index = object.index;
        self.out.function.frame.push(object);
        (index, self.out.pure("G_FRAME_INDEX", GenericType::pointer(space::PRIVATE), [Operand::Frame(index)]))
    }
}
