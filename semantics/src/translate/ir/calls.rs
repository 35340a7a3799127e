//! Calls. A call of a function becomes an event, which shows its callee and the registers of its arguments.

use gcn_tv_ir::{Argument, Attributes, Call, CallingConvention, Instruction, Type, Value};
use gcn_tv_mir::{Feature, GenericType, InstFlags, Operand, PhysReg, RegFile, RegFlags, Symbol, VReg};

use super::convention::{Slot, extension};
use super::flow::is_steering;
use super::intrinsics::{constant_pointer, has_generic_instruction};
use super::values::Leaf;
use super::{Outcome, Translator};
use crate::translate::builder::{implicit, read, write};
use crate::translate::surroundings::{PACKED_IDS, SCALAR_INPUTS};

/// For each of [`SCALAR_INPUTS`], the intrinsic that gives it.
const INTRINSICS: [&str; 8] = [
    "dispatch.ptr",
    "queue.ptr",
    "implicitarg.ptr",
    "dispatch.id",
    "workgroup.id.x",
    "workgroup.id.y",
    "workgroup.id.z",
    "lds.kernel.id",
];

impl<'a> Translator<'a> {
    pub(super) fn call(&mut self, call: &'a Call, instruction: &Instruction) -> Outcome<Vec<VReg>> {
        let name = call.callee_name();
        let callee = name.and_then(|name| self.module.function(name));
        self.narrow_arguments(call, instruction)?;
        let results = match (&call.callee.value, name.and_then(|name| name.strip_prefix("llvm."))) {
            (Value::InlineAsm(asm), _) => {
                self.opaque(&format!("asm {:?}, {:?}", asm.text, asm.constraints), call, instruction)?
            }
            (_, Some("amdgcn.kernarg.segment.ptr"))
                if call.result_attributes.integer("align") <= Some(self.segment_alignment()) =>
            {
                return self.opaque("llvm.amdgcn.kernarg.segment.ptr", call, instruction);
            }
            (_, Some(intrinsic)) => {
                for argument in call.arguments.iter().filter(|it| it.attributes.has("noundef")) {
                    let leaves = self.values(&argument.operand)?;
                    self.with_attributes(leaves, &argument.attributes);
                }
                self.intrinsic(intrinsic, call, instruction)?
            }
            _ => self.call_function(call, callee, instruction)?,
        };
        let steers = name.is_some_and(|name| is_steering(name));
        let intrinsic = name.and_then(|name| name.strip_prefix("llvm."));
        let is_foreign = intrinsic.is_none_or(|it| it.starts_with("amdgcn.") && !steers && !call.arguments.is_empty());
        let results = results.into_iter().map(|it| if is_foreign { self.foreign(it) } else { it }).collect();
        let results = match intrinsic.is_some_and(has_generic_instruction) {
            true => results,
            false => self.with_flags(results, call, instruction)?,
        };
        self.passed.clear();
        let results = self.with_attributes(results, &call.result_attributes);
        if [Some(&call.attributes), callee.map(|it| &it.attributes)].into_iter().flatten().any(|it| it.has("noreturn"))
            && intrinsic.is_none()
        {
            self.discard_runs();
        }
        Ok(match callee.filter(|it| it.result == instruction.ty && !steers) {
            Some(callee) => self.with_attributes(results, &callee.result_attributes),
            None => results,
        })
    }

    /// Notes the arguments that the call sees otherwise than other users do. With `nsz` a zero may have either sign, and
    /// the argument of an intrinsic is poison where it breaks its attributes.
    fn narrow_arguments(&mut self, call: &'a Call, instruction: &Instruction) -> Outcome<()> {
        let intrinsic = call.callee_name().and_then(|name| name.strip_prefix("llvm."));
        // A transfer reads the alignment itself.
        let has_promises = intrinsic.is_some_and(|name| !name.starts_with("mem"));
        // Other intrinsics show their arguments only by their results.
        let frees_zeros = self.flags(call.flags, &instruction.ty).contains(InstFlags::NO_SIGNED_ZEROS)
            && intrinsic.is_none_or(|name| name.contains("atomic"));
        for Argument { operand, attributes } in &call.arguments {
            let is_narrowed = has_promises
                && matches!(operand.value, Value::Local(_))
                && ["range", "nofpclass", "nonnull", "align"].iter().any(|name| attributes.has(name));
            let is_freed = frees_zeros && matches!(operand.ty.scalar(), Type::Float(_));
            if !is_narrowed && !is_freed {
                continue;
            }
            let mut leaves = self.values(operand)?;
            if is_narrowed {
                leaves = self.with_attributes(leaves, attributes);
            }
            if is_freed {
                leaves = leaves.into_iter().map(|leaf| self.promised("G_EITHER_ZERO", leaf, &[])).collect();
            }
            self.passed.push((operand, leaves));
        }
        Ok(())
    }

    /// The results of a call, after what its fast-math flags say of them and of its arguments.
    fn with_flags(&mut self, mut results: Vec<VReg>, call: &Call, instruction: &Instruction) -> Outcome<Vec<VReg>> {
        let mut flags = self.flags(call.flags, &instruction.ty);
        if self.is_compiled() {
            flags &= InstFlags::NO_NANS | InstFlags::NO_INFS | InstFlags::NO_SIGNED_ZEROS;
        }
        if flags.is_empty() {
            return Ok(results);
        }
        let mut sources = Vec::new();
        for argument in call.arguments.iter().filter(|it| matches!(it.operand.ty.scalar(), Type::Float(_))) {
            sources.push(self.value(&argument.operand)?);
        }
        for (result, _) in results.iter_mut().zip(self.leaves(&instruction.ty)?).filter(|(_, leaf)| leaf.is_float) {
            let operands = [*result].into_iter().chain(sources.iter().copied()).map(read);
            *result = self.out.pure("G_CALL_FLAGS", self.out.type_of(*result), operands);
            self.out.flag(flags);
        }
        Ok(results)
    }

    fn call_function(
        &mut self,
        call: &'a Call,
        callee: Option<&gcn_tv_ir::Function>,
        instruction: &Instruction,
    ) -> Outcome<Vec<VReg>> {
        if call.ty.is_variadic || self.returns_through_memory(call.convention, &instruction.ty)? {
            return self.refuse("a call with variable arguments, or with a result in memory");
        }
        self.expect_no_halves(call.arguments.iter().map(|it| &it.operand.ty).chain([&instruction.ty]))?;
        self.expect_no_bits(call.convention, call.arguments.iter().map(|it| &it.operand.ty))?;
        let (address, inputs) = (self.read(&call.callee)?, self.inputs_for(call, callee));
        let taken: Vec<_> = inputs.iter().map(|it| it.0).collect();
        let Some(mut assignment) = self.argument_registers(call.convention, &taken) else {
            return self.refuse(format!("a call with the convention `{}`", call.convention.keyword()));
        };
        let mut registers = Vec::new();
        for (argument, position) in call.arguments.iter().zip(0..) {
            let declared = callee.and_then(|it| it.parameters.get(position)).filter(|it| it.ty == argument.operand.ty);
            let attributes: Attributes = declared
                .iter()
                .flat_map(|it| it.attributes.iter())
                .chain(argument.attributes.iter())
                .cloned()
                .collect();
            if attributes.has("returned") {
                self.doubt = Some("a callee returns one of its arguments");
            }
            let leaves = self.values(&argument.operand)?;
            for value in self.with_attributes(leaves, &attributes) {
                for part in self.parts(self.out.type_of(value)) {
                    let slot = assignment.next(attributes.has("inreg"));
                    let (Slot::Register(register), false) = (slot, attributes.has("byval") && self.is_compiled())
                    else {
                        return self.refuse("a call with arguments on the stack");
                    };
                    self.doubt_place(call.convention, register);
                    self.doubts_extension(call.convention, part.1, &attributes);
                    self.pass(register, value, part, &attributes);
                    registers.push(register);
                }
            }
        }
        inputs.into_iter().for_each(|(register, value)| self.out.copy(register, value));

        let (leaves, mut assignment) = (self.leaves(&instruction.ty)?, self.result_registers(call.convention));
        let mut in_register = |(_, bits)| {
            if let Slot::Register(register) = assignment.next(false) { Some((register, bits)) } else { None }
        };
        let results: Vec<Vec<_>> =
            leaves.iter().map(|leaf| self.parts(leaf.ty).into_iter().filter_map(&mut in_register).collect()).collect();
        let symbol =
            |name: &gcn_tv_ir::Name| Symbol { name: gcn_tv_ir::spell('@', name).into(), offset: 0, target_flags: None };
        let named = call.callee_name().map_or(Operand::Imm(0), |name| Operand::Symbol(symbol(name).into()));
        let graphics = if call.convention == CallingConvention::Gfx { "_si_gfx" } else { "" };
        let accumulators = if self.out.function.target.has(Feature::Gfx90aInsts) { "_gfx90ainsts" } else { "" };
        let operands = [
            write(PhysReg::RETURN_ADDRESS),
            address,
            named,
            Operand::RegMask(format!("csr_amdgpu{graphics}{accumulators}").into()),
        ];
        let uses = taken.into_iter().chain(registers).map(|register| implicit(register, RegFlags::empty()));
        let definitions = results.iter().flatten().map(|it| implicit(it.0, RegFlags::DEF));
        self.out.emit("G_SI_CALL", operands.into_iter().chain(uses).chain(definitions));

        // The made-up results of a run do not fill their registers as the callee has promised.
        let declared = callee.map(|it| &it.result_attributes);
        if [Some(&call.result_attributes), declared].into_iter().flatten().any(|it| extension(it).is_some())
            && self.is_compiled()
        {
            self.doubt = Some("a callee extends its result");
        }
        let gather = |(leaf, parts): (Leaf, Vec<(PhysReg, u32)>)| {
            let part = |(register, bits)| {
                let dword = self.out.copy_of(register, GenericType::DWORD, false);
                self.out.extract(dword, 0, GenericType::scalar(bits))
            };
            let parts: Vec<_> = parts.into_iter().map(part).collect();
            let parts = self.lowest_first(leaf.ty, parts);
            self.out.merge(&parts, leaf.ty)
        };
        Ok(leaves.into_iter().zip(results).map(gather).collect())
    }

    /// The hidden inputs that a callee gets, such as the dispatch pointer, but for those that its attributes decline.
    /// Two versions of the IR would pass the same, so there they are left out.
    fn inputs_for(&mut self, call: &Call, callee: Option<&gcn_tv_ir::Function>) -> Vec<(PhysReg, VReg)> {
        if !self.is_compiled() || call.convention == CallingConvention::Gfx {
            return Vec::new();
        }
        let needs = |intrinsic: &str| {
            let key = format!("amdgpu-no-{}", intrinsic.replace('.', "-"));
            [Some(&call.attributes), callee.map(|it| &it.attributes)]
                .into_iter()
                .flatten()
                .all(|it| it.string(&key).is_none())
        };
        let is_kernel = self.out.function.abi.convention == gcn_tv_mir::CallingConvention::Kernel;
        let mut inputs = Vec::new();
        for ((key, first, dwords), intrinsic) in SCALAR_INPUTS.into_iter().zip(INTRINSICS).filter(|it| needs(it.1)) {
            let ty = if dwords == 2 { constant_pointer() } else { GenericType::DWORD };
            let is_known = match key {
                "implicitArgPtr" if is_kernel => self.surroundings.input("kernargSegmentPtr").is_some(),
                "LDSKernelId" if is_kernel => self.definition.metadata.get("llvm.amdgcn.lds.kernel.id").is_some(),
                "queuePtr" => self.surroundings.input(key).is_some(),
                // A kernel must ask for what it has not declined itself.
                _ => {
                    let declines = self.out.function.attribute(&format!("amdgpu-no-{}", intrinsic.replace('.', "-")));
                    self.surroundings.input(key).is_some() || is_kernel && declines.is_none()
                }
            };
            // A callee reads these from the hardware's own registers.
            let is_architected = self.surroundings.input(key).is_some_and(|it| it.0.file == RegFile::Ttmp);
            let value = if is_known && !is_architected {
                self.out.intrinsic(intrinsic, ty, true)
            } else {
                self.out.pure("G_IMPLICIT_DEF", ty, [])
            };
            inputs.push((PhysReg::new(RegFile::Sgpr, first, dwords), value));
        }
        let wanted: Vec<_> = ["workitem.id.x", "workitem.id.y", "workitem.id.z"]
            .into_iter()
            .zip([0, 10, 20])
            .filter(|it| needs(it.0))
            .collect();
        let pack = |translator: &mut Self| {
            let fields = wanted.iter().map(|&(intrinsic, shift)| {
                let id = translator.out.intrinsic(intrinsic, GenericType::DWORD, false);
                translator.out.with_number("G_SHL", id, shift)
            });
            fields.collect::<Vec<_>>().into_iter().reduce(|all, field| translator.out.binary("G_OR", all, field))
        };
        let ids = self.packed_ids.filter(|_| !wanted.is_empty()).or_else(|| pack(self));
        inputs.extend(ids.map(|ids| (PACKED_IDS, ids)));
        inputs
    }
}
