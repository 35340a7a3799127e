//! Intrinsics that load from memory straight into LDS.

use gcn_tv_mir::{Addressing, Effects, GenericType, MemFlags, MemOperand, Opcode, Operand, PhysReg, Role};

use super::{Call, Expander};
use crate::translate::builder::read;
use crate::translate::space;

/// The bits of the last argument that are the cache policy, on the targets that have such loads.
const POLICY: u64 = 0x17;

impl Expander<'_> {
    pub(super) fn direct_load(&mut self, name: &str, call: &Call) -> Option<()> {
        // An asynchronous load differs only in who waits for it. Its marks stand as waits, which a proof must find again.
        if matches!(name, "asyncmark" | "wait.asyncmark") {
            let count = if name == "asyncmark" { -1 } else { self.number(call, 0)? as i64 };
            self.out.emit("S_WAITCNT", [Operand::Imm(count)]);
            return Some(());
        }
        let source = name.strip_suffix(".load.lds").or(name.strip_suffix(".load.async.lds"))?;
        let size = [(1, "UBYTE"), (2, "USHORT"), (4, "DWORD"), (12, "DWORDX3"), (16, "DWORDX4")];
        let (bytes, size) = size.into_iter().find(|size| Some(size.0) == self.number(call, 2))?;
        let [.., offset, _] = call.args else { return None };
        let policy = self.number(call, call.args.len() - 1).filter(|bits| bits & !POLICY == 0)?;
        let mut operands = vec![(Role::Offset, offset.clone()), (Role::CachePolicy, Operand::Imm(policy as i64))];
        let (opcode, from) = match (source.replace(".ptr", "").as_str(), call.args.len()) {
            ("global", 5) => {
                operands.push((Role::VAddr, call.args[0].clone()));
                (
                    self.out.opcode(&format!("GLOBAL_LOAD_LDS_{size}"), |it| it.position(Role::SAddr).is_none())?,
                    space::GLOBAL,
                )
            }
            ("raw.buffer", count @ 7) | ("struct.buffer", count @ 8) => {
                let address = (3..count - 3).map(|index| call.register(index)).collect::<Option<Vec<_>>>()?;
                let address = self.out.merge(&address, GenericType::scalar(32 * address.len() as u32));
                let (resource, scalar) = (call.args[0].clone(), call.args[count - 3].clone());
                operands.extend([(Role::Resource, resource), (Role::VAddr, read(address)), (Role::SOffset, scalar)]);
                let addressing = if count == 8 { Addressing::VectorIndexAndOffset } else { Addressing::VectorOffset };
                let suits = |it: Opcode| it.addressing == addressing && !it.effects.contains(Effects::NO_HELPERS);
                (self.out.opcode(&format!("BUFFER_LOAD_{size}_LDS"), suits)?, space::BUFFER_RESOURCE)
            }
            _ => return None,
        };
        self.out.copy(PhysReg::M0, call.register(1)?);
        let mut accesses = [(MemFlags::LOAD, from), (MemFlags::STORE, space::LOCAL)]
            .map(|(flags, space)| MemOperand::new(flags, Some(bytes), space));
        accesses.iter_mut().for_each(|access| access.base_alignment = Some(1));
        self.out.target(opcode, &operands)?.memory = accesses.into();
        Some(())
    }
}
