//! A kernel's parameters. They are loaded from its argument segment, unless the hardware has preloaded them into SGPRs.

use gcn_tv_ir::{self as ir, Attributes, CallingConvention, Module, Parameter};
use gcn_tv_mir::{Dialect, Function, GenericType, MemFlags, MemOperand, Operand, PhysReg, VReg};

use super::intrinsics::constant_pointer;
use super::{Argument, Home, Outcome, Translator};
use crate::translate::builder::{read, write};
use crate::translate::{EntryFact, space};

/// The alignment of a kernel's arguments.
const SEGMENT_ALIGNMENT: u64 = 16;

/// The most bytes of a kernel's arguments that are loaded whether or not a parameter needs them.
const READ_AHEAD: u64 = 512;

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

impl Translator<'_> {
    /// Loads the segment dword by dword, so that the input has also loaded whichever of its dwords an output loads.
    pub(super) fn enter_kernel(&mut self, is_used: &[bool]) -> Outcome<()> {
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
        if first.is_none() && self.out.function.dialect < Dialect(22) {
            self.doubt = Some("a kernel's arguments may be preloaded");
        }
        let (first, _) = first.filter(|_| offset / 4 < machine.preloaded_dwords.into())?;
        Some(self.out.copy_of(
            PhysReg::new(first.file, first.first / 2 + (offset / 4) as u16, 1),
            GenericType::DWORD,
            true,
        ))
    }
}
