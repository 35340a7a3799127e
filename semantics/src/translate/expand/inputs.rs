//! Intrinsics that give what a function was launched or called with.

use gcn_tv_ir::Function as IrFunction;
use gcn_tv_mir::{
    CallingConvention, Feature, Function, Generation, GenericType, Operand, PhysReg, RegFile, Role, VReg,
};

use super::{Call, Expander};
use crate::lower::CLUSTER_ID;
use crate::translate::builder::{read, write};
use crate::translate::ir::kernel_arguments;
use crate::translate::surroundings::{WORK_ITEM_IDS, required_sizes};

/// Each intrinsic, with the key of its input in `argumentInfo` and the attribute that says that it is not used.
const INPUTS: [(&str, &str, &str); 12] = [
    ("workitem.id.x", "workItemIDX", "workitem-id-x"),
    ("workitem.id.y", "workItemIDY", "workitem-id-y"),
    ("workitem.id.z", "workItemIDZ", "workitem-id-z"),
    ("workgroup.id.x", "workGroupIDX", "workgroup-id-x"),
    ("workgroup.id.y", "workGroupIDY", "workgroup-id-y"),
    ("workgroup.id.z", "workGroupIDZ", "workgroup-id-z"),
    ("dispatch.ptr", "dispatchPtr", "dispatch-ptr"),
    ("queue.ptr", "queuePtr", "queue-ptr"),
    ("dispatch.id", "dispatchID", "dispatch-id"),
    ("implicitarg.ptr", "implicitArgPtr", "implicitarg-ptr"),
    ("kernarg.segment.ptr", "kernargSegmentPtr", ""),
    ("lds.kernel.id", "LDSKernelId", "lds-kernel-id"),
];

impl Expander<'_> {
    pub(super) fn input(&mut self, name: &str, call: &Call) -> Option<()> {
        let ty = self.out.type_of(call.result()?);
        let is_kernel = self.out.function.abi.convention == CallingConvention::Kernel;
        let value = match name {
            "wavefrontsize" => self.out.constant(ty, self.out.function.target.wave_size().into()),
            "wave.id" if self.out.function.target.generation() >= Generation::Gfx12 => {
                let whole = self.out.copy_of(PhysReg::new(RegFile::Ttmp, 8, 1), GenericType::DWORD, true);
                let field = self.out.extract(whole, 25, GenericType::scalar(5));
                self.out.resize(field, 32, "G_ZEXT")
            }
            "implicitarg.ptr" if is_kernel => {
                let (module, definition): (_, &IrFunction) = self.out.function.ir()?;
                let offset = kernel_arguments(module, definition, &self.out.function).implicit;
                let segment = self.held("kernargSegmentPtr", ty)?;
                self.out.with_number("G_PTR_ADD", segment, offset as i64)
            }
            "lds.kernel.id" if is_kernel => {
                let (module, definition) = self.out.function.ir()?;
                let id = module.integers(definition.metadata.get("llvm.amdgcn.lds.kernel.id")?)?.first()?.to_u64()?;
                self.out.constant(ty, id as i64)
            }
            "is.private" if self.out.function.target.has(Feature::GloballyAddressableScratch) => {
                let base = self.out.copy_of(PhysReg::FLAT_SCRATCH_BASE, GenericType::scalar(64), true);
                let [base, pointer] =
                    [base, call.register(0)?].map(|it| self.out.extract(it, 58, GenericType::scalar(6)));
                self.out.compare("eq", pointer, base)
            }
            "is.shared" | "is.private" => {
                let base = if name == "is.shared" { PhysReg::SHARED_BASE } else { PhysReg::PRIVATE_BASE };
                let (base, pointer) = (self.out.copy_of(base, GenericType::scalar(64), true), call.register(0)?);
                let is_in_memory =
                    self.surroundings.machine.is_some() && self.out.function.target.generation() < Generation::Gfx9;
                let [base, pointer] = [base, pointer].map(|it| self.out.extract(it, 32, GenericType::DWORD));
                (!is_in_memory).then(|| self.out.compare("eq", pointer, base))?
            }
            _ => {
                let &(_, key, attribute) = INPUTS.iter().find(|it| it.0 == name)?;
                let dimension = WORK_ITEM_IDS.iter().position(|&it| it == key);
                if dimension.is_some_and(|at| is_single(&self.out.function, at)) {
                    self.out.constant(ty, 0)
                } else if self.out.function.attribute(&format!("amdgpu-no-{attribute}")).is_some()
                    && !(is_kernel && key.ends_with('X'))
                {
                    self.out.varying("G_POISON", ty, [])
                } else {
                    dimension.and_then(|_| self.expect_launch());
                    let value = self.held(key, ty)?;
                    match ["workGroupIDX", "workGroupIDY", "workGroupIDZ"].iter().position(|&it| it == key) {
                        Some(dimension) => self.within_cluster(value, dimension as u32)?,
                        None => value,
                    }
                }
            }
        };
        self.finish(call, value)
    }

    /// The input with this key, as it was on entry.
    fn held(&mut self, key: &str, ty: GenericType) -> Option<VReg> {
        let (register, mask) = self.surroundings.input(key).filter(|(register, _)| register.bits() == ty.size())?;
        let whole = self.on_entry.get(&register).copied().unwrap_or_else(|| {
            let whole = self.out.copy_of(register, ty, true);
            self.prologue.extend(self.out.function[self.out.block].insts.pop());
            self.on_entry.insert(register, whole);
            whole
        });
        if mask == u32::MAX {
            return Some(whole);
        }
        let field = self.out.extract(whole, mask.trailing_zeros(), GenericType::scalar(mask.count_ones().max(1)));
        Some(self.out.resize(field, 32, "G_ZEXT"))
    }

    /// The id of a workgroup. In a cluster, what the wave was given is the cluster's, and `$ttmp6` has the rest.
    fn within_cluster(&mut self, given: VReg, dimension: u32) -> Option<VReg> {
        // LLVM's marks for no clusters, and for clusters of any size.
        const NONE: u32 = 0;
        const VARIABLE: u32 = 1024;
        let function = &self.out.function;
        let size = match function.attribute("amdgpu-cluster-dims") {
            Some(sizes) => Some(sizes.split(',').nth(dimension as usize)?.trim().parse::<u32>().ok()?),
            None => None,
        };
        if !function.target.has(Feature::Clusters)
            || self.surroundings.machine.is_none()
            || matches!(size, Some(NONE | 1))
        {
            return Some(given);
        }
        let fields = self.out.copy_of(PhysReg::new(RegFile::Ttmp, 6, 1), GenericType::DWORD, true);
        let [own, last] = [0, 12].map(|low| {
            let field = self.out.extract(fields, low + 4 * dimension, GenericType::scalar(4));
            self.out.resize(field, 32, "G_ZEXT")
        });
        let count = match size {
            Some(VARIABLE) | None => self.out.with_number("G_ADD", last, 1),
            Some(size) => self.out.constant(GenericType::DWORD, size.into()),
        };
        let first = self.out.binary("G_MUL", given, count);
        let id = self.out.binary("G_ADD", first, own);
        if size.is_some() {
            return Some(id);
        }
        let (cluster, opcode) =
            (self.out.register(GenericType::DWORD, true), self.out.opcode("S_GETREG_B32", |it| it.effects.is_empty())?);
        self.out.target(opcode, &[(Role::Dst, write(cluster)), (Role::Imm, Operand::Imm(CLUSTER_ID))])?;
        let none = self.out.constant(GenericType::DWORD, 0);
        let is_alone = self.out.compare("eq", cluster, none);
        Some(self.out.select(is_alone, given, id))
    }

    /// With a required size, LLVM knows which work-items make up a wave.
    fn expect_launch(&mut self) -> Option<()> {
        let sizes = required_sizes(&self.out.function)?;
        let mut flat = self.out.constant(GenericType::DWORD, 0);
        for (key, size) in WORK_ITEM_IDS.iter().zip(sizes).rev() {
            let id = self.held(key, GenericType::DWORD).unwrap_or_else(|| self.out.constant(GenericType::DWORD, 0));
            let bound = self.out.constant(GenericType::DWORD, size.into());
            let is_inside = self.out.compare("ult", id, bound);
            self.out.emit("G_EXPECT", [read(is_inside)]);
            let scaled = self.out.binary("G_MUL", flat, bound);
            flat = self.out.binary("G_ADD", scaled, id);
        }
        self.out.emit("G_IN_ONE_WAVE", [read(flat)]);
        Some(())
    }
}

/// Whether a workgroup has just one work-item in a dimension.
fn is_single(function: &Function, dimension: usize) -> bool {
    required_sizes(function).is_some_and(|sizes| sizes[dimension] == 1)
}
