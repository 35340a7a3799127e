//! Image intrinsics whose addresses have 32 bits, and that ask for no status.

use gcn_tv_mir::{Generation, GenericType, MemFlags, MemOperand, Opcode, Operand, Role};

use super::{Call, Expander};
use crate::translate::builder::{read, write};
use crate::translate::space;

/// By their number in the field `dim`, each with whether it counts as an array before gfx10.
const DIMENSIONS: [(&str, bool); 8] = [
    ("1d", false),
    ("2d", false),
    ("3d", false),
    ("cube", true),
    ("1darray", true),
    ("2darray", true),
    ("2dmsaa", false),
    ("2darraymsaa", true),
];

impl Expander<'_> {
    pub(super) fn image(&mut self, name: &str, call: &Call) -> Option<()> {
        let (action, dimension) = name.strip_prefix("image.")?.rsplit_once('.')?;
        let (number, (_, is_array)) = (0..).zip(DIMENSIONS).find(|(_, it)| it.0 == dimension)?;
        let verb = action.split('.').next().filter(|verb| matches!(*verb, "load" | "store" | "sample" | "gather4"))?;
        let (stores, samples) = (verb == "store", matches!(verb, "sample" | "gather4"));
        let data = if stores { call.register(0)? } else { call.result()? };
        let (ty, channels) = (self.out.type_of(data), self.number(call, usize::from(stores))?);
        // The descriptor is followed by a sampler and `unorm`, and then by `texfailctrl` and the cache policy.
        let descriptor = call.args.len().checked_sub(if samples { 5 } else { 3 })?;
        let address = (usize::from(stores) + 1..descriptor)
            .map(|index| call.register(index).filter(|&it| self.out.type_of(it).size() == 32));
        let address = address.collect::<Option<Vec<_>>>()?;
        let has_all_channels = if verb == "gather4" { ty.count == 4 } else { ty.count == (channels & 15).count_ones() };
        let is_plain = self.number(call, call.args.len() - 2)? == 0
            && (ty.bits == 32 || self.out.function.target.generation() >= Generation::Gfx9);

        let data_role = if stores { Role::Data0 } else { Role::Dst };
        let address_sizes = |opcode: Opcode| -> Vec<usize> {
            opcode
                .operands
                .iter()
                .filter(|spec| spec.role == Role::VAddr)
                .map(|spec| usize::from(spec.bits / 32))
                .collect()
        };
        let opcode = self.out.opcode(&format!("IMAGE_{}", action.replace('.', "_").to_uppercase()), |opcode| {
            opcode.spec(data_role).is_some_and(|spec| u32::from(spec.bits) == ty.size().next_multiple_of(32))
                && address_sizes(opcode).iter().sum::<usize>() == address.len()
        });
        let opcode = opcode.filter(|_| has_all_channels && is_plain)?;
        let bit = |is_set: bool| Operand::Imm(-i64::from(is_set));
        let fields = [
            (Role::Dmask, Operand::Imm(channels as i64)),
            (Role::Dim, Operand::Imm(number)),
            (Role::Da, bit(is_array)),
            (Role::D16, bit(ty.bits == 16)),
            (Role::Unorm, bit(!samples || self.is_set(call, descriptor + 2)?)),
            (Role::CachePolicy, Operand::Imm(self.number(call, call.args.len() - 1)? as i64)),
        ];
        let mut operands: Vec<_> = fields.into_iter().filter(|(role, _)| opcode.position(*role).is_some()).collect();
        operands.push((data_role, if stores { read(data) } else { write(data) }));
        operands.push((Role::Resource, call.args[descriptor].clone()));
        operands.extend(samples.then(|| (Role::Sampler, call.args[descriptor + 1].clone())));
        let mut rest = &address[..];
        for size in address_sizes(opcode) {
            let part = rest.split_off(..size)?;
            operands.push((
                Role::VAddr,
                read(self.out.merge(part, GenericType { count: size as u32, ..GenericType::DWORD })),
            ));
        }
        let flags = MemFlags::DEREFERENCEABLE | if stores { MemFlags::STORE } else { MemFlags::LOAD };
        let access = MemOperand::new(flags, Some((ty.size() / 8).into()), space::BUFFER_RESOURCE);
        self.out.target(opcode, &operands)?.memory = call.memory(access);
        Some(())
    }
}
