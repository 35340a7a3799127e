//! How a function gives its result: in registers, or through memory if it does not fit them.

use gcn_tv_ir::{self as ir, CallingConvention};
use gcn_tv_mir::{ElementKind, Function, MemFlags, MemOperand, Operand, RegFlags, VReg};

use super::convention::{Slot, extension, is_shader};
use super::{Outcome, Translator};
use crate::translate::builder::{implicit, read};
use crate::translate::space;

/// The number of VGPRs that llc allows the function on every target. The largest workgroup puts four waves on a SIMD.
fn least_vgpr_budget(function: &Function) -> u32 {
    let first_number = |key| function.attribute(key)?.split(',').next()?.trim().parse::<u32>().ok();
    let of_waves = (256 / first_number("amdgpu-waves-per-eu").unwrap_or(0).max(4)) & !3;
    first_number("amdgpu-num-vgpr").map_or(of_waves, |asked| asked.min(of_waves))
}

impl Translator<'_> {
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
