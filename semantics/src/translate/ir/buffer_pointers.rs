//! Accesses through a buffer pointer, which become buffer intrinsics.
//!
//! Such a pointer has an offset in its low 32 bits, and a descriptor above them.

use gcn_tv_ir::AtomicOperator;
use gcn_tv_mir::{GenericType, InstFlags, MemFlags, MemOperand, Operand, VReg};

use super::Translator;
use crate::translate::builder::{read, text, write};
use crate::translate::space;

impl Translator<'_> {
    pub(super) fn load_from_buffer(&mut self, ty: GenericType, address: VReg, operand: MemOperand) -> VReg {
        self.expect_aligned(address, &operand);
        let mut parts = Vec::new();
        for (offset, bits) in buffer_parts(ty) {
            let (part, address) =
                (self.out.register(GenericType::scalar(bits), false), self.offset_by(address, offset.into()));
            self.through_buffer("load", Some(part), &[], address, operand.clone());
            parts.push(part);
        }
        let whole = self.out.merge(&parts, ty);
        self.foreign(whole)
    }

    pub(super) fn store_to_buffer(&mut self, value: VReg, address: VReg, operand: MemOperand) {
        let ty = self.out.type_of(value);
        self.expect_aligned(address, &operand);
        let whole = self.out.extract(value, 0, GenericType::scalar(ty.size()));
        let whole = self.out.resize(whole, ty.size().next_multiple_of(8), "G_ANYEXT");
        for (offset, bits) in buffer_parts(ty) {
            let (part, address) = (
                self.out.extract(whole, 8 * offset, GenericType::scalar(bits)),
                self.offset_by(address, offset.into()),
            );
            self.through_buffer("store", None, &[part], address, operand.clone());
            // The hardware drops a store beyond the buffer, and LLVM takes a later load to see it.
            self.out.flag(InstFlags::IN_BOUNDS);
        }
    }

    /// The alignment of an access through a buffer pointer holds of its offset and of its descriptor's base, each by itself.
    pub(super) fn expect_aligned(&mut self, pointer: VReg, operand: &MemOperand) {
        let low_bits = operand.alignment().min(1 << 31) as i64 - 1;
        if low_bits > 0 {
            self.out.emit("G_BUFFER_ALIGNED", [read(pointer), Operand::Imm(low_bits)]);
        }
    }

    /// Calls `llvm.amdgcn.raw.ptr.buffer.ACTION`.
    pub(super) fn through_buffer(
        &mut self,
        action: &str,
        result: Option<VReg>,
        data: &[VReg],
        pointer: VReg,
        operand: MemOperand,
    ) {
        let descriptor = self.out.extract(pointer, 32, GenericType::pointer(space::BUFFER_RESOURCE));
        let (offset, zero) =
            (self.out.extract(pointer, 0, GenericType::DWORD), self.out.constant(GenericType::DWORD, 0));
        let auxiliary = Operand::Imm(i64::from(operand.flags.contains(MemFlags::VOLATILE)) << 31);
        let name = text(format!("intrinsic(@llvm.amdgcn.raw.ptr.buffer.{action})"));
        let args =
            data.iter().chain(&[descriptor, offset, zero]).copied().map(read).chain([auxiliary]).collect::<Vec<_>>();
        self.out.emit("G_INTRINSIC_W_SIDE_EFFECTS", result.map(write).into_iter().chain([name]).chain(args)).memory =
            vec![operand];
    }
}

/// The offset and the bits of each access that a value takes in a buffer.
fn buffer_parts(ty: GenericType) -> Vec<(u32, u32)> {
    let (mut parts, mut offset, bytes) = (Vec::new(), 0, ty.size().div_ceil(8));
    while let Some(size) = [16, 12, 8, 4, 2, 1].into_iter().find(|size| offset + size <= bytes) {
        parts.push((offset, 8 * size));
        offset += size;
    }
    parts
}

pub(super) fn buffer_operator(operator: AtomicOperator) -> &'static str {
    match operator {
        AtomicOperator::Xchg => "swap",
        AtomicOperator::Min => "smin",
        AtomicOperator::Max => "smax",
        AtomicOperator::UIncWrap => "inc",
        AtomicOperator::UDecWrap => "dec",
        _ => operator.keyword(),
    }
}
