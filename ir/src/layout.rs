//! The sizes and alignments of types, by the rules of the language reference's "Data Layout". All is little-endian.

use crate::{StructType, Type};

/// What LLVM 22 takes for amdgcn.
const AMDGCN: &str = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-\
    p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-\
    v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9";

/// What holds unless a layout says otherwise.
const BASE: &str = "p:64:64-i1:8-i8:8-i16:16-i32:32-i64:32:64-f16:16-f32:32-f64:64-f128:128-v64:64-v128:128-a:0:64";

/// Alignments in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Alignment {
    abi: u64,
    preferred: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Pointer {
    bits: u32,
    index_bits: u32,
    alignment: Alignment,
}

/// A data layout. The default is that of amdgcn. A type without a size, such as `void`, has size 0 and alignment 1, and
/// a size that 64 bits cannot hold is `u64::MAX`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataLayout {
    pointers: std::collections::BTreeMap<u32, Pointer>,
    /// By the letter of their kind, and their width.
    scalars: std::collections::BTreeMap<(char, u64), Alignment>,
    aggregate: Alignment,
    /// `A`: where an `alloca` lies.
    pub alloca_address_space: u32,
    /// `G`: where LLVM puts the variables that it makes.
    pub global_address_space: u32,
    /// `P`: where functions lie.
    pub program_address_space: u32,
}

impl Default for DataLayout {
    fn default() -> Self {
        Self::parse(AMDGCN).expect("the layout of amdgcn is well formed")
    }
}

impl DataLayout {
    /// Reads the string of `target datalayout`. `None` if it is malformed, or big-endian.
    pub fn parse(text: &str) -> Option<Self> {
        let (pointers, scalars, aggregate) = Default::default();
        let mut layout = Self {
            pointers,
            scalars,
            aggregate,
            alloca_address_space: 0,
            global_address_space: 0,
            program_address_space: 0,
        };
        BASE.split('-').chain(text.split_terminator('-')).try_for_each(|item| layout.set(item))?;
        Some(layout)
    }

    fn set(&mut self, item: &str) -> Option<()> {
        let kind = item.chars().next()?;
        if matches!(kind, 'e' | 'm' | 'n' | 'S' | 'F' | 's') {
            return Some(());
        }
        // Letters after the kind mark a pointer as non-integral, or say what its null is.
        let rest = item.trim_start_matches(|it: char| it.is_ascii_alphabetic());
        let number = |text: &str| if text.is_empty() { Some(0) } else { text.split('(').next()?.parse::<u32>().ok() };
        let numbers: Vec<u32> = rest.split(':').map(number).collect::<Option<_>>()?;
        let alignment = |at: usize| {
            let bytes = |bits: &u32| Some(u64::from(bits / 8).max(1)).filter(|it| it.is_power_of_two());
            let abi = bytes(numbers.get(at)?)?;
            Some(Alignment { abi, preferred: numbers.get(at + 1).map_or(Some(abi), bytes)? })
        };
        match kind {
            'A' => self.alloca_address_space = numbers[0],
            'G' => self.global_address_space = numbers[0],
            'P' => self.program_address_space = numbers[0],
            'a' => self.aggregate = alignment(1)?,
            'i' | 'f' | 'v' => _ = self.scalars.insert((kind, numbers[0].into()), alignment(1)?),
            'p' => {
                let bits = *numbers.get(1).filter(|bits| (1..=1024).contains(*bits))?;
                let index_bits = Some(*numbers.get(4).unwrap_or(&bits)).filter(|it| (1..=bits).contains(it))?;
                self.pointers.insert(numbers[0], Pointer { bits, index_bits, alignment: alignment(2)? });
            }
            _ => return None,
        }
        Some(())
    }

    fn pointer(&self, address_space: u32) -> &Pointer {
        self.pointers.get(&address_space).unwrap_or_else(|| &self.pointers[&0])
    }

    /// The width of a pointer.
    pub fn pointer_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).bits
    }

    /// The width in which `getelementptr` computes.
    pub fn index_bits(&self, address_space: u32) -> u32 {
        self.pointer(address_space).index_bits
    }

    /// The number of bits of a value. A vector's elements have no padding between them.
    pub fn bits(&self, ty: &Type) -> u64 {
        match ty {
            Type::Integer(bits) => (*bits).into(),
            Type::Float(format) => format.bits().into(),
            Type::Pointer(space) => self.pointer_bits(*space).into(),
            Type::Vector(length, element) => self.bits(element).saturating_mul((*length).into()),
            _ => self.store_size(ty).saturating_mul(8),
        }
    }

    /// The bytes that a store writes.
    pub fn store_size(&self, ty: &Type) -> u64 {
        self.measure(ty).0
    }

    /// The distance between neighbours in an array.
    pub fn alloc_size(&self, ty: &Type) -> u64 {
        let (size, alignment) = self.measure(ty);
        round_up(size, alignment.abi)
    }

    /// The alignment that the ABI asks for, in bytes.
    pub fn alignment(&self, ty: &Type) -> u64 {
        self.measure(ty).1.abi
    }

    /// The alignment of an `alloca` that states none, in bytes.
    pub fn preferred_alignment(&self, ty: &Type) -> u64 {
        self.measure(ty).1.preferred
    }

    /// The offset of each field.
    pub fn field_offsets(&self, ty: &StructType) -> Vec<u64> {
        self.lay_out(ty).0
    }

    /// The offsets of the fields, the size and the greatest alignment.
    fn lay_out(&self, ty: &StructType) -> (Vec<u64>, u64, u64) {
        let (mut offsets, mut end, mut greatest) = (Vec::with_capacity(ty.fields.len()), 0, 1);
        for field in &ty.fields {
            let (size, Alignment { abi, .. }) = self.measure(field);
            let alignment = if ty.is_packed { 1 } else { abi };
            let offset = round_up(end, alignment);
            offsets.push(offset);
            (end, greatest) = (offset.saturating_add(round_up(size, abi)), greatest.max(alignment));
        }
        (offsets, round_up(end, greatest), greatest)
    }

    /// The store size and the alignment.
    fn measure(&self, ty: &Type) -> (u64, Alignment) {
        let both = |bytes| Alignment { abi: bytes, preferred: bytes };
        match ty {
            Type::Integer(bits) => {
                let wider = self.scalars.range(('i', (*bits).into())..=('i', u64::MAX)).next();
                let entry = wider.or_else(|| self.scalars.range(..('i', u64::MAX)).next_back());
                (bits.div_ceil(8).into(), entry.map_or(both(1), |it| *it.1))
            }
            Type::Float(_) | Type::Vector(..) => {
                let (kind, bits) = (if matches!(ty, Type::Float(_)) { 'f' } else { 'v' }, self.bits(ty));
                let natural = both(bits.div_ceil(8).next_power_of_two());
                (bits.div_ceil(8), self.scalars.get(&(kind, bits)).copied().unwrap_or(natural))
            }
            Type::Pointer(space) => (self.pointer_bits(*space).div_ceil(8).into(), self.pointer(*space).alignment),
            Type::Array(length, element) => {
                let (size, alignment) = self.measure(element);
                (round_up(size, alignment.abi).saturating_mul(*length), alignment)
            }
            Type::Struct(fields) => {
                let (_, size, greatest) = self.lay_out(fields);
                let abi = if fields.is_packed { 1 } else { greatest.max(self.aggregate.abi) };
                (size, Alignment { abi, preferred: greatest.max(self.aggregate.preferred) })
            }
            // A named barrier takes 16 bytes of LDS.
            Type::Opaque(name) if name.contains("\"amdgcn.named.barrier\"") => (16, both(16)),
            Type::Void | Type::Label | Type::Metadata | Type::Token | Type::Function(_) | Type::Opaque(_) => {
                (0, both(1))
            }
        }
    }
}

fn round_up(size: u64, alignment: u64) -> u64 {
    size.checked_next_multiple_of(alignment).unwrap_or(u64::MAX)
}
