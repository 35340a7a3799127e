//! How a function gets its parameters, and gives its result.

use gcn_tv_ir::{self as ir, Attributes, CallingConvention, LocalId, Module, Parameter, Value};
use gcn_tv_mir::{
    ElementKind, FrameIndex, FrameObject, Function, GenericType, MemFlags, MemOperand, Operand, PhysReg, Pointee,
    RegFile, RegFlags, VReg,
};

use super::convention::{Assignment, Slot, extension, is_shader};
use super::intrinsics::constant_pointer;
use super::{Argument, Home, Outcome, Translator};
use crate::translate::builder::{implicit, read, write};
use crate::translate::{EntryFact, space};

/// The alignment of a kernel's arguments.
const SEGMENT_ALIGNMENT: u64 = 16;

/// The most bytes of a kernel's arguments that are loaded whether or not a parameter needs them.
const READ_AHEAD: u64 = 512;

/// The arguments of a pixel shader that the hardware computes, and leaves out unless they are asked for.
const PIXEL_INPUTS: u32 = 16;

/// Where a kernel's arguments lie within their segment.
pub(in crate::translate) struct KernelArguments {
    offsets: Vec<u64>,
    pub implicit: u64,
}

pub(in crate::translate) fn kernel_arguments(
    module: &Module,
    definition: &ir::Function,
    function: &Function,
) -> KernelArguments {
    let (layout, triple) = (&module.layout, function.target.triple());
    // Without an operating system, nine dwords of sizes come first.
    let start = if ["amdhsa", "amdpal", "mesa3d"].iter().any(|system| triple.contains(system)) { 0 } else { 36 };
    let (mut end, mut explicit_end) = (0_u64, 0);
    let place = |parameter: &Parameter| {
        let held = parameter.attributes.ty("byref");
        let (ty, stated) = (held.unwrap_or(&parameter.ty), held.and(parameter.attributes.integer("align")));
        let offset = end.next_multiple_of(stated.unwrap_or_else(|| layout.alignment(ty)).max(1));
        end = offset.saturating_add(layout.alloc_size(ty)).min(1 << 40);
        explicit_end = if parameter.attributes.string("amdgpu-hidden-argument").is_some() { explicit_end } else { end };
        start + offset
    };
    let offsets = definition.parameters.iter().map(place).collect();
    KernelArguments {
        offsets,
        implicit: start + explicit_end.next_multiple_of(if triple.contains("amdhsa") { 8 } else { 4 }),
    }
}

/// The number of VGPRs that llc allows the function on every target. The largest workgroup puts four waves on a SIMD.
fn least_vgpr_budget(function: &Function) -> u32 {
    let first_number = |key| function.attribute(key)?.split(',').next()?.trim().parse::<u32>().ok();
    let of_waves = (256 / first_number("amdgpu-waves-per-eu").unwrap_or(0).max(4)) & !3;
    first_number("amdgpu-num-vgpr").map_or(of_waves, |asked| asked.min(of_waves))
}

impl<'a> Translator<'a> {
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

    fn define_parameter(&mut self, position: usize, leaves: Vec<VReg>, homes: Vec<Home>) {
        let parameter = &self.definition.parameters[position];
        if parameter.attributes.has("dead_on_return") {
            self.doubt = Some("what an argument points to is dead on return");
        }
        let leaves = self.with_attributes(leaves, &parameter.attributes);
        self.arguments.push(Argument { name: gcn_tv_ir::spell('%', &parameter.name), homes });
        self.define(LocalId(position as u32), leaves, 0);
    }

    /// Loads the segment dword by dword, so that the input has also loaded whichever of its dwords an output loads.
    fn enter_kernel(&mut self, is_used: &[bool]) -> Outcome<()> {
        let KernelArguments { offsets, implicit } = kernel_arguments(self.module, self.definition, &self.out.function);
        if offsets.is_empty()
            || self.surroundings.input("kernargSegmentPtr").is_none() && !is_used[..offsets.len()].contains(&true)
        {
            return Ok(());
        }
        let segment = self.out.intrinsic("kernarg.segment.ptr", constant_pointer(), true);
        let alignment = Some(self.segment_alignment()).filter(|&it| it > SEGMENT_ALIGNMENT);
        if let Some((alignment, (pair, _))) = alignment.zip(self.surroundings.input("kernargSegmentPtr")) {
            self.entry_facts.push(EntryFact::Only(PhysReg { halves: 2, ..pair }, (alignment as u32).wrapping_neg()));
        }
        let mut dwords: Vec<_> = (0..implicit.next_multiple_of(SEGMENT_ALIGNMENT).min(READ_AHEAD))
            .step_by(4)
            .map(|at| (at, self.segment_dword(segment, at)))
            .collect();
        for (position, (parameter, offset)) in self.definition.parameters.iter().zip(offsets).enumerate() {
            let homes = vec![Home::Segment(
                offset,
                self.module.layout.store_size(parameter.attributes.ty("byref").unwrap_or(&parameter.ty)),
            )];
            // Even one that is not used moves the arguments after it.
            if self.leaves(&parameter.ty).is_ok_and(|leaves| leaves.iter().any(|leaf| self.is_split(leaf.ty))) {
                self.doubt = Some("llc lays out a buffer pointer in another way among a kernel's arguments");
            }
            if !is_used[position] {
                self.arguments.push(Argument { name: gcn_tv_ir::spell('%', &parameter.name), homes });
                continue;
            }
            let mut leaves = Vec::new();
            for leaf in self.leaves(&parameter.ty)? {
                let start = offset + leaf.offset;
                if leaf.ty.count > 1 && leaf.ty.bits > 1 && !leaf.ty.bits.is_multiple_of(8) {
                    self.doubt = Some("llc may give each element of an argument whole bytes");
                }
                if parameter.attributes.has("byref") {
                    let address = self.offset_by(segment, start);
                    leaves.push(self.out.unary("G_ADDRSPACE_CAST", leaf.ty, address));
                    continue;
                }
                let mut parts = Vec::new();
                for at in (start & !3..start + u64::from(leaf.ty.size().div_ceil(8))).step_by(4) {
                    let known = dwords.iter().find(|it| it.0 == at).map(|it| it.1);
                    let dword = self
                        .preloaded(at, &parameter.attributes)
                        .or(known)
                        .unwrap_or_else(|| self.segment_dword(segment, at));
                    dwords.extend(known.is_none().then_some((at, dword)));
                    parts.push(dword);
                }
                let whole = self.out.merge(&parts, GenericType { count: parts.len() as u32, ..GenericType::DWORD });
                let (low, size) = (8 * (start % 4) as u32, leaf.ty.size());
                if !size.is_multiple_of(8) {
                    let filling = GenericType::scalar(size.next_multiple_of(8) - size);
                    let (filling, zero) = (self.out.extract(whole, low + size, filling), self.out.constant(filling, 0));
                    let is_clear = self.out.compare("eq", filling, zero);
                    self.out.emit("G_EXPECT", [read(is_clear)]);
                }
                leaves.push(self.out.extract(whole, low, leaf.ty));
            }
            self.define_parameter(position, leaves, homes);
        }
        Ok(())
    }

    /// A kernel's segment is as aligned as any of its arguments.
    pub(super) fn segment_alignment(&self) -> u64 {
        let alignment_of = |it: &Parameter| match it.attributes.ty("byref") {
            Some(held) => it.attributes.integer("align").unwrap_or_else(|| self.module.layout.alignment(held)),
            None => self.module.layout.alignment(&it.ty),
        };
        let is_kernel = matches!(self.definition.convention, CallingConvention::Kernel | CallingConvention::SpirKernel);
        self.definition.parameters.iter().filter(|_| is_kernel).map(alignment_of).fold(SEGMENT_ALIGNMENT, u64::max)
    }

    fn segment_dword(&mut self, segment: VReg, offset: u64) -> VReg {
        let mut operand =
            MemOperand::new(MemFlags::LOAD | MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE, Some(4), space::CONSTANT);
        (operand.base_alignment, operand.offset) = (Some(SEGMENT_ALIGNMENT), offset as i64);
        let dword = self.out.register(GenericType::DWORD, true);
        self.out.emit("G_LOAD", [write(dword), read(segment), Operand::Imm(offset as i64)]).memory = vec![operand];
        dword
    }

    /// A dword of an `inreg` argument, if the hardware puts it into a register.
    fn preloaded(&mut self, offset: u64, attributes: &Attributes) -> Option<VReg> {
        let machine = self.surroundings.machine.as_ref().filter(|_| attributes.has("inreg"))?;
        let first = self.surroundings.input("firstKernArgPreloadReg");
        // Earlier releases do not print the register.
        if first.is_none() && self.out.function.dialect < gcn_tv_mir::Dialect(22) {
            self.doubt = Some("a kernel's arguments may be preloaded");
        }
        let (first, _) = first.filter(|_| offset / 4 < machine.preloaded_dwords.into())?;
        Some(self.out.copy_of(
            PhysReg::new(first.file, first.first / 2 + (offset / 4) as u16, 1),
            GenericType::DWORD,
            true,
        ))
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

    /// Whether a result has more dwords than there are registers for it.
    pub(super) fn returns_through_memory(&mut self, convention: CallingConvention, ty: &ir::Type) -> Outcome<bool> {
        let (mut assignment, leaves) = (self.result_registers(convention), self.leaves(ty)?);
        let dwords = leaves.iter().flat_map(|leaf| self.parts(leaf.ty)).count() as u32;
        let overflows = (0..dwords).any(|_| matches!(assignment.next(false), Slot::Stack(_)));
        if !overflows && !is_shader(convention) && dwords > least_vgpr_budget(&self.out.function) {
            self.doubt = Some("llc returns a result through memory if it exceeds the budget of VGPRs");
        }
        if overflows && leaves.iter().any(|leaf| self.is_split(leaf.ty)) {
            self.doubt = Some("llc lays out a buffer pointer in another way when it returns one through memory");
        }
        Ok(overflows)
    }

    /// Ends the function with a result that has these leaves. A shader returns integers in scalar registers.
    pub(super) fn leave(&mut self, values: Vec<VReg>) -> Outcome<()> {
        let (definition, mut operands) = (self.definition, Vec::new());
        let (values, mut assignment) =
            (self.with_attributes(values, &definition.result_attributes), self.result_registers(definition.convention));
        for (leaf, value) in self.leaves(&definition.result)?.into_iter().zip(values) {
            if let Some(address) = self.result_address {
                let mut operand =
                    MemOperand::new(MemFlags::STORE, Some(leaf.ty.size().div_ceil(8).into()), space::PRIVATE);
                (operand.base_alignment, operand.offset) =
                    (Some(self.module.layout.alignment(&definition.result)), leaf.offset as i64);
                self.store(value, address, leaf.offset, operand);
                continue;
            }
            // llc splits a double into integers, and takes a pair of bfloats for one.
            let is_bfloats = leaf.ty.kind == ElementKind::BFloat && leaf.ty.count > 1;
            let is_integer = !leaf.is_float || leaf.ty.bits > 32 || is_bfloats;
            for part in self.parts(leaf.ty) {
                let Slot::Register(register) = assignment.next(is_integer) else {
                    return self.refuse("so large a result");
                };
                self.pass(register, value, part, &definition.result_attributes);
                let is_extended = extension(&definition.result_attributes).is_some() && leaf.ty.count == 1;
                self.narrow_results.extend((part.1 < 16 && !is_extended).then_some((register, part.1)));
                operands.push(if is_shader(definition.convention) {
                    read(register)
                } else {
                    implicit(register, RegFlags::empty())
                });
            }
        }
        match self.out.function.abi.is_entry {
            true if operands.is_empty() => self.out.emit("S_ENDPGM", [Operand::Imm(0)]),
            true => self.out.emit("SI_RETURN_TO_EPILOG", operands),
            false => self.out.emit("SI_RETURN", operands),
        };
        Ok(())
    }
}
