//! Buffer intrinsics, raw and structured, with a vector or a pointer as their descriptor.

use gcn_tv_mir::{
    Addressing, Effects, Feature, Generation, GenericType, InstFlags, MemFlags, MemOperand, Operand, Role, VReg,
};

use super::{Call, Expander};
use crate::translate::builder::{Builder, read, write};
use crate::translate::space;

/// The bit of the last argument that makes an access volatile.
const VOLATILE: u64 = 1 << 31;

impl Expander<'_> {
    pub(super) fn buffer(&mut self, name: &str, call: &Call) -> Option<()> {
        if name == "make.buffer.rsrc" {
            return self.descriptor(call);
        }
        let (form, rest) = name.split_once('.').filter(|(form, _)| matches!(*form, "raw" | "struct"))?;
        let action = rest.strip_prefix("ptr.").unwrap_or(rest).strip_prefix("buffer.")?;
        let data_count = match action {
            "load" | "load.format" => 0,
            "atomic.cmpswap" => 2,
            _ => 1,
        };
        let ty = self.out.type_of(if data_count == 0 { call.result()? } else { call.register(0)? });
        let operation = operation(action, ty, self.out.function.target.has(Feature::UnpackedD16))?;
        let (is_indexed, is_atomic) = (form == "struct", action.starts_with("atomic"));
        let first = data_count + 1 + usize::from(is_indexed);
        let (addressing, last) = match (is_indexed, self.number(call, first)) {
            (true, Some(0)) => (Addressing::VectorIndex, first - 1),
            (true, _) => (Addressing::VectorIndexAndOffset, first),
            (false, _) => (Addressing::VectorOffset, first),
        };
        let opcode = self.out.opcode(&operation, |opcode| {
            opcode.addressing == addressing
                && opcode.effects.contains(Effects::NO_HELPERS) == (data_count > 0)
                && opcode.position(Role::Dst).is_some() == (data_count == 0 || is_atomic)
        })?;

        let auxiliary = self.number(call, first + 2).filter(|_| call.args.len() == first + 3)?;
        let is_gfx12 = self.out.function.target.generation() >= Generation::Gfx12;
        let (policy, swizzles) =
            if is_gfx12 { (auxiliary & 0x1f, auxiliary >> 6 & 1) } else { (auxiliary & 0x17, auxiliary >> 3 & 1) };
        let address = (data_count + 1..=last).map(|index| call.register(index)).collect::<Option<Vec<_>>>()?;
        let mut operands = vec![
            (Role::Resource, call.args[data_count].clone()),
            (Role::VAddr, read(self.out.merge(&address, GenericType::scalar(32 * address.len() as u32)))),
            (Role::SOffset, call.args[first + 1].clone()),
            (Role::CachePolicy, Operand::Imm((policy | u64::from(is_atomic)) as i64)),
        ];
        operands.extend((!is_atomic).then_some((Role::Swizzle, Operand::Imm(swizzles as i64))));
        let data = (0..data_count).map(|index| call.register(index)).collect::<Option<Vec<_>>>()?;
        let whole = if data_count == 2 { GenericType { count: 2, ..ty } } else { ty };
        operands.extend((data_count > 0).then(|| (Role::Data0, read(self.out.merge(&data, whole)))));
        let result = opcode.position(Role::Dst).map(|_| self.out.register(whole, false));
        operands.extend(result.map(|result| (Role::Dst, write(result))));

        let mut flags = MemFlags::DEREFERENCEABLE;
        flags.set(MemFlags::LOAD, result.is_some());
        flags.set(MemFlags::STORE, data_count > 0);
        flags.set(MemFlags::VOLATILE, auxiliary & VOLATILE != 0);
        let mut access = MemOperand::new(flags, Some(ty.size().div_ceil(8).into()), space::BUFFER_RESOURCE);
        access.base_alignment = Some(1);
        self.out.target(opcode, &operands)?.memory = call.memory(access);
        self.out.flag(call.inst.flags & InstFlags::IN_BOUNDS);
        result.map_or(Some(()), |result| {
            let value = self.out.extract(result, 0, ty);
            self.finish(call, value)
        })
    }

    /// `make.buffer.rsrc`. The base has 48 bits, and the stride lies above it. On gfx1250 the base has 57 bits, and the
    /// size, the stride and four flags follow.
    fn descriptor(&mut self, call: &Call) -> Option<()> {
        let [base, stride, records, flags] = [0, 1, 2, 3].map(|index| call.register(index));
        let parts = match self.out.function.target.has(Feature::WideBufferResource) {
            true => {
                let place = |out: &mut Builder, value: VReg, bits: u32, low: i64| {
                    let value = out.extract(value, 0, GenericType::scalar(out.type_of(value).size()));
                    let value = out.resize(value, bits, "G_ZEXT");
                    out.with_number("G_SHL", value, low)
                };
                // As in llc, a field that is too large runs into the next.
                let fields = [(base?, 0), (records?, 57), (stride?, 108), (flags?, 124)];
                let fields = fields.map(|(value, low)| place(&mut self.out, value, 128, low));
                vec![fields.into_iter().reduce(|all, field| self.out.binary("G_OR", all, field))?]
            }
            false => vec![
                self.out.extract(base?, 0, GenericType::scalar(48)),
                stride?,
                self.out.extract(records?, 0, GenericType::DWORD),
                flags?,
            ],
        };
        let descriptor = self.out.merge(&parts, GenericType::pointer(space::BUFFER_RESOURCE));
        let ty = self.out.type_of(call.result()?);
        let value = if ty.size() > 128 { self.out.unary("G_ADDRSPACE_CAST", ty, descriptor) } else { descriptor };
        self.out.last().flags = InstFlags::empty();
        self.finish(call, value)
    }
}

fn operation(action: &str, ty: GenericType, unpacks_halves: bool) -> Option<String> {
    let (verb, detail) = action.split_once('.').unwrap_or((action, ""));
    let wide = if ty.size() == 64 { "_X2" } else { "" };
    let rest = match (verb, detail, ty.size()) {
        ("load" | "store", "format", _) if ty.bits == 32 || ty.bits == 16 && !unpacks_halves => {
            format!("FORMAT_{}{}", if ty.bits == 16 { "D16_" } else { "" }, "XYZW".get(..ty.count as usize)?)
        }
        ("load", "", 8) => "UBYTE".into(),
        ("load", "", 16) => "USHORT".into(),
        ("store", "", 8) => "BYTE".into(),
        ("store", "", 16) => "SHORT".into(),
        ("load" | "store", "", 32) => "DWORD".into(),
        ("load" | "store", "", size @ (64 | 96 | 128)) => format!("DWORDX{}", size / 32),
        ("atomic", "fadd", 32 | 64) if ty.count == 1 => format!("ADD_F{}", ty.bits),
        (
            "atomic",
            "swap" | "cmpswap" | "add" | "sub" | "smin" | "umin" | "smax" | "umax" | "and" | "or" | "xor" | "inc"
            | "dec",
            32 | 64,
        ) => {
            format!("{}{wide}", detail.to_uppercase())
        }
        _ => return None,
    };
    Some(format!("BUFFER_{}_{rest}", verb.to_uppercase()))
}
