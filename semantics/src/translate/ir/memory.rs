//! Loads, stores, atomics and fences.

use gcn_tv_ir::{self as ir, Access, Attachments, Instruction, Metadata, Operation, Ordering, Value};
use gcn_tv_mir::{GenericType, MemFlags, MemOperand, MetadataId, Operand, Pointee, VReg};

use super::buffer_pointers::buffer_operator;
use super::{Outcome, Translator};
use crate::translate::builder::{read, write};
use crate::translate::space;

/// The metadata that LLVM turns into flags of a memory operand.
const FLAGS: [(&str, MemFlags); 4] = [
    ("invariant.load", MemFlags::INVARIANT),
    ("nontemporal", MemFlags::NON_TEMPORAL),
    ("amdgpu.noclobber", MemFlags::NO_CLOBBER),
    ("amdgpu.last.use", MemFlags::LAST_USE),
];

impl<'a> Translator<'a> {
    /// The results of an instruction, if it touches memory.
    pub(super) fn access(&mut self, instruction: &'a Instruction) -> Outcome<Option<Vec<VReg>>> {
        let metadata = &instruction.metadata;
        Ok(Some(match &instruction.operation {
            Operation::Load { ty, access } => {
                let (address, mut values) =
                    (self.pointer(&access.pointer, self.module.layout.store_size(ty))?, Vec::new());
                for leaf in self.leaves(ty)? {
                    let operand = self.described(access, metadata, MemFlags::LOAD, leaf.offset, leaf.ty);
                    values.push(self.load(leaf.ty, address, leaf.offset, operand));
                }
                values
            }
            Operation::Store { value, access } => {
                let address = self.pointer(&access.pointer, self.module.layout.store_size(&value.ty))?;
                if self.is_never_written(&access.pointer) {
                    self.discard_runs();
                }
                for (leaf, value) in self.leaves(&value.ty)?.into_iter().zip(self.values(value)?) {
                    let operand = self.described(access, metadata, MemFlags::STORE, leaf.offset, leaf.ty);
                    self.store(value, address, leaf.offset, operand);
                }
                Vec::new()
            }
            Operation::AtomicRmw { operator, value, access } => {
                let (address, data) =
                    (self.pointer(&access.pointer, self.module.layout.store_size(&value.ty))?, self.value(value)?);
                let ty = self.out.type_of(data);
                let operand = self.described(access, metadata, MemFlags::LOAD | MemFlags::STORE, 0, ty);
                let old = self.out.register(ty, false);
                match operand.address_space == space::BUFFER_POINTER {
                    true => {
                        self.expect_aligned(address, &operand);
                        let action = format!("atomic.{}", buffer_operator(*operator));
                        self.through_buffer(&action, Some(old), &[data], address, operand)
                    }
                    false => {
                        let name = format!("G_ATOMICRMW_{}", operator.keyword().to_uppercase());
                        self.out.emit(&name, [write(old), read(address), read(data)]).memory = vec![operand];
                    }
                }
                vec![if access.pointer.ty.address_space() == Some(space::BUFFER_POINTER) {
                    self.foreign(old)
                } else {
                    old
                }]
            }
            Operation::CmpXchg { expected, new, access, failure, .. } => {
                let address = self.pointer(&access.pointer, self.module.layout.store_size(&new.ty))?;
                let (expected, new) = (self.value(expected)?, self.value(new)?);
                let mut operand =
                    self.described(access, metadata, MemFlags::LOAD | MemFlags::STORE, 0, self.out.type_of(new));
                operand.ordering = operand.ordering.map(|success| format!("{success} {}", failure.keyword()).into());
                let mut old = self.out.register(self.out.type_of(new), false);
                match operand.address_space == space::BUFFER_POINTER {
                    true => {
                        self.expect_aligned(address, &operand);
                        self.through_buffer("atomic.cmpswap", Some(old), &[new, expected], address, operand);
                        old = self.foreign(old);
                    }
                    false => {
                        self.out
                            .emit("G_ATOMIC_CMPXCHG", [write(old), read(address), read(expected), read(new)])
                            .memory = vec![operand]
                    }
                }
                vec![old, self.out.compare("eq", old, expected)]
            }
            Operation::Fence { atomic } => {
                let ordering = match atomic.ordering {
                    Ordering::Unordered | Ordering::Monotonic | Ordering::Acquire => 4,
                    Ordering::Release => 5,
                    Ordering::AcqRel => 6,
                    Ordering::SeqCst => 7,
                };
                let tags = metadata.get("mmra").and_then(node_number).map(|id| format!("mmra !{}", id.0).into());
                self.out.emit("G_FENCE", [ordering, self.scope_number(&atomic.scope)].map(Operand::Imm)).annotations =
                    tags;
                Vec::new()
            }
            _ => return Ok(None),
        }))
    }

    /// Whether the IR says that this function does not write what the pointer is based on.
    pub(super) fn is_never_written(&self, pointer: &'a ir::Operand) -> bool {
        let memory = self.definition.attributes.get("memory");
        let only_reads = matches!(memory, Some(ir::AttributeValue::Other(it)) if !it.contains("write"));
        match &self.objects.base(pointer).pointer.value {
            Value::Global(name) => only_reads || self.module.variable(name).is_some_and(|it| it.is_constant),
            Value::Local(local) => self.definition.parameters.get(local.0 as usize).is_some_and(|parameter| {
                let has = |name| parameter.attributes.has(name);
                !has("byval") && (only_reads || has("readonly") || has("readnone"))
            }),
            _ => false,
        }
    }

    /// LLVM numbers the scopes that it does not know in the order in which a module first names them.
    fn scope_number(&self, scope: &str) -> i64 {
        let mut known = vec!["singlethread", ""];
        let named = self.module.text().split("syncscope(\"").skip(1).filter_map(|rest| rest.split('"').next());
        for name in named {
            if known.contains(&scope) {
                break;
            }
            known.extend((!known.contains(&name)).then_some(name));
        }
        known.iter().position(|&name| name == scope).unwrap_or(known.len()) as i64
    }

    /// The register of an address at which so many bytes are touched. They must lie in the object that it is based on.
    pub(super) fn pointer(&mut self, pointer: &'a ir::Operand, bytes: u64) -> Outcome<VReg> {
        let (address, base) = (self.value(pointer)?, self.objects.base(pointer));
        if let Some(size) = self.objects.size(base.pointer) {
            let most = (size as i64).saturating_sub(bytes as i64);
            if !base.offset.is_some_and(|offset| (0..=most).contains(&offset)) {
                let start = self.read(base.pointer)?;
                self.out.emit("G_INSIDE", [read(address), start, Operand::Imm(most.max(-1))]);
            }
        }
        Ok(address)
    }

    /// What the IR says of a value of type `ty` that lies `offset` bytes into an access.
    pub(super) fn described(
        &self,
        access: &'a Access,
        metadata: &Attachments,
        mut flags: MemFlags,
        offset: u64,
        ty: GenericType,
    ) -> MemOperand {
        let (bytes, base) = (u64::from(ty.size().div_ceil(8)), self.objects.base(&access.pointer));
        flags |= FLAGS.iter().filter(|it| metadata.get(it.0).is_some()).map(|it| it.1).collect();
        flags.set(MemFlags::VOLATILE, access.is_volatile);
        let of_parameter = || {
            let Value::Local(local) = base.pointer.value else { return None };
            let attributes = &self.definition.parameters.get(local.0 as usize)?.attributes;
            let held = attributes.ty("byref").or(attributes.ty("byval")).map(|ty| self.module.layout.store_size(ty));
            attributes.integer("dereferenceable").max(held)
        };
        let end = base.offset.and_then(|start| u64::try_from(start).ok()?.checked_add(offset + bytes));
        let is_readable =
            end.zip(self.objects.readable(base.pointer).or_else(of_parameter)).is_some_and(|(end, room)| end <= room);
        flags.set(MemFlags::DEREFERENCEABLE, is_readable && !flags.contains(MemFlags::STORE));

        let mut operand = MemOperand::new(flags, Some(bytes), access.pointer.ty.address_space().unwrap_or(0));
        (operand.base_alignment, operand.offset) = (Some(access.align), offset as i64);
        operand.ordering = access.atomic.as_ref().map(|atomic| match &*atomic.scope {
            "" => atomic.ordering.keyword().into(),
            scope => format!("syncscope(\"{scope}\") {}", atomic.ordering.keyword()).into(),
        });
        operand.pointee = self.pointee(&access.pointer);
        self.with_aliases(operand, metadata)
    }

    pub(super) fn pointee(&self, pointer: &ir::Operand) -> Pointee {
        match &pointer.value {
            Value::Local(local) => {
                Pointee::Ir(format!("%ir.{}", &gcn_tv_ir::spell('%', &self.body[*local].name)[1..]).into())
            }
            Value::Global(name) => Pointee::Ir(gcn_tv_ir::spell('@', name).into()),
            _ => Pointee::Unknown,
        }
    }

    pub(super) fn with_aliases(&self, mut operand: MemOperand, metadata: &Attachments) -> MemOperand {
        [operand.tbaa, operand.alias_scope, operand.noalias, operand.range, operand.noalias_address_space] =
            ["tbaa", "alias.scope", "noalias", "range", "noalias.addrspace"]
                .map(|kind| metadata.get(kind).and_then(node_number));
        operand
    }

    pub(super) fn offset_by(&mut self, address: VReg, offset: u64) -> VReg {
        let ty = self.out.type_of(address);
        if offset == 0 {
            return address;
        }
        let offset = self.out.constant(
            GenericType::scalar(self.module.layout.index_bits(ty.address_space().unwrap_or(0))),
            offset as i64,
        );
        self.out.pure("G_PTR_ADD", ty, [read(address), read(offset)])
    }

    /// Memory that never changes gives all lanes the same value for one address, whenever they ask.
    pub(super) fn load(&mut self, ty: GenericType, address: VReg, offset: u64, operand: MemOperand) -> VReg {
        let address = self.offset_by(address, offset);
        if operand.address_space == space::BUFFER_POINTER {
            return self.load_from_buffer(ty, address, operand);
        }
        let is_constant = matches!(operand.address_space, space::CONSTANT | space::CONSTANT_32BIT);
        let is_plain = operand.ordering.is_none() && !operand.flags.contains(MemFlags::VOLATILE);
        let value = self.out.register(ty, is_constant && is_plain && self.out.is_shared(address));
        self.out.emit("G_LOAD", [write(value), read(address)]).memory = vec![operand];
        value
    }

    pub(super) fn store(&mut self, value: VReg, address: VReg, offset: u64, operand: MemOperand) {
        let address = self.offset_by(address, offset);
        if operand.address_space == space::BUFFER_POINTER {
            return self.store_to_buffer(value, address, operand);
        }
        self.out.emit("G_STORE", [read(value), read(address)]).memory = vec![operand];
    }
}

fn node_number(node: &Metadata) -> Option<MetadataId> {
    if let Metadata::Reference(id) = node { Some(MetadataId(id.0)) } else { None }
}
