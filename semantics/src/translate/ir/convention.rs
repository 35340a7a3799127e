//! The calling conventions: how a value is cut into dwords, and which register or stack slot each gets.

use gcn_tv_ir::{Attributes, CallingConvention, Type};
use gcn_tv_mir::{Dialect, Feature, GenericType, PhysReg, RegFile, VReg};

use super::{Outcome, Translator};
use crate::translate::space;

/// Where one dword goes.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Register(PhysReg),
    /// At this offset among the arguments on the stack.
    Stack(u64),
}

/// Hands out the registers of a convention in order.
pub(super) struct Assignment {
    scalars: Vec<u16>,
    vectors: Vec<u16>,
    stack: u64,
}

impl Assignment {
    fn new(scalars: impl DoubleEndedIterator<Item = u16>, vectors: impl DoubleEndedIterator<Item = u16>) -> Self {
        Self { scalars: scalars.rev().collect(), vectors: vectors.rev().collect(), stack: 0 }
    }

    /// A scalar for which no register is left goes where a vector would.
    pub fn next(&mut self, is_scalar: bool) -> Slot {
        let scalar =
            if is_scalar { self.scalars.pop().map(|index| PhysReg::new(RegFile::Sgpr, index, 1)) } else { None };
        let register = scalar.or_else(|| self.vectors.pop().map(|index| PhysReg::new(RegFile::Vgpr, index, 1)));
        register.map_or_else(|| Slot::Stack(self.on_stack(4, 4)), Slot::Register)
    }

    pub fn on_stack(&mut self, bytes: u64, alignment: u64) -> u64 {
        let start = self.stack.next_multiple_of(alignment.max(4));
        self.stack = start.saturating_add(bytes.next_multiple_of(4));
        start
    }
}

pub(super) fn is_shader(convention: CallingConvention) -> bool {
    use CallingConvention::{Cs, Es, Gs, Hs, Ls, Ps, Vs};
    matches!(convention, Vs | Gs | Ps | Cs | Hs | Ls | Es)
}

impl Translator<'_> {
    /// The registers for arguments, but for those that are `taken` by inputs. Between two versions of the IR nearly all
    /// registers serve, so that no argument needs the stack.
    pub(super) fn argument_registers(&self, convention: CallingConvention, taken: &[PhysReg]) -> Option<Assignment> {
        let function = &self.out.function;
        let has_descriptor = !function.target.uses_flat_scratch();
        let is_free = |index: &u16| {
            let register = PhysReg::new(RegFile::Sgpr, *index, 1);
            !(has_descriptor && PhysReg::ABI_SCRATCH_DESCRIPTOR.contains(register)
                || taken.iter().any(|it| it.overlaps(register)))
        };
        Some(match convention {
            // Mesa's pointer and the base of flat scratch come before a shader's arguments.
            _ if is_shader(convention) => {
                let after_pointer = if function.target.triple().contains("mesa3d") { 2 } else { 0 };
                let after_base = self.surroundings.input("flatScratchInit").map_or(0, |(pair, _)| pair.first / 2 + 2);
                Assignment::new(after_pointer.max(after_base)..44, 0..136)
            }
            _ if !self.is_compiled() => Assignment::new(16..106, (0..31).chain(32..256)),
            CallingConvention::C
            | CallingConvention::Fast
            | CallingConvention::Cold
            | CallingConvention::SpirFunction => {
                Assignment::new((0..if function.dialect >= Dialect(18) { 30 } else { 0 }).filter(is_free), 0..31)
            }
            CallingConvention::Gfx => Assignment::new(4..30, 0..32),
            _ => return None,
        })
    }

    /// The header does not say which of the registers for a function's inputs are left to its arguments.
    pub(super) fn doubt_place(&mut self, convention: CallingConvention, register: PhysReg) {
        let follows_inputs = register.file == RegFile::Sgpr && register.first / 2 >= 4;
        if follows_inputs && self.is_compiled() && !is_shader(convention) && convention != CallingConvention::Gfx {
            self.doubt = Some("an `inreg` argument may lie in another register");
        }
    }

    pub(super) fn result_registers(&self, convention: CallingConvention) -> Assignment {
        match convention {
            _ if is_shader(convention) => Assignment::new(0..44, 0..136),
            _ if !self.is_compiled() => Assignment::new(0..0, 0..256),
            CallingConvention::Gfx => Assignment::new(0..0, 0..136),
            _ => Assignment::new(0..0, 0..32),
        }
    }

    /// Without 16-bit instructions, llc passes a 16-bit float as an f32 or as its bits, by its release and the type around it.
    pub(super) fn expect_no_halves<'t>(&self, types: impl IntoIterator<Item = &'t Type>) -> Outcome<()> {
        for ty in types.into_iter().filter(|_| self.is_compiled() && !self.out.function.target.has(Feature::Insts16Bit))
        {
            if self.leaves(ty)?.iter().any(|leaf| leaf.is_float && leaf.ty.bits == 16) {
                return self.refuse("a 16-bit float in a register of the calling convention, before gfx8");
            }
        }
        Ok(())
    }

    /// `amdgpu_gfx` has no register for an argument of one bit, and gives it a byte of the stack.
    pub(super) fn expect_no_bits<'t>(
        &self,
        convention: CallingConvention,
        types: impl IntoIterator<Item = &'t Type>,
    ) -> Outcome<()> {
        for ty in types.into_iter().filter(|_| self.is_compiled() && convention == CallingConvention::Gfx) {
            if self.leaves(ty)?.iter().any(|leaf| leaf.ty.size() == 1) {
                return self.refuse("an `i1` argument of the convention `amdgpu_gfx`");
            }
        }
        Ok(())
    }

    /// Whether an argument's extension ends at 16 bits, as in `amdgpu_gfx` from gfx8 on. That is left as a doubt.
    pub(super) fn doubts_extension(&mut self, convention: CallingConvention, bits: u32, of: &Attributes) -> bool {
        let has_halves = self.is_compiled() && self.out.function.target.has(Feature::Insts16Bit);
        let ends_early = has_halves && convention == CallingConvention::Gfx && bits <= 16 && extension(of).is_some();
        if ends_early {
            self.doubt = Some("`amdgpu_gfx` extends an argument only to 16 bits");
        }
        ends_early
    }

    /// The first bit and the width of each part of a value that takes a register of its own, in the order of the registers.
    pub(super) fn parts(&self, ty: GenericType) -> Vec<(u32, u32)> {
        let is_packed = ty.bits == 16 && self.out.function.target.has(Feature::Insts16Bit);
        let unit = if is_packed { ty.size() } else { ty.bits };
        let starts = (0..ty.size()).step_by(unit as usize);
        let mut parts: Vec<_> = starts
            .flat_map(|start| (0..unit).step_by(32).map(move |low| (start + low, (unit - low).min(32))))
            .collect();
        if self.is_split(ty) {
            parts.sort_by_key(|&(low, _)| low.is_multiple_of(ty.bits));
        }
        parts
    }

    /// Whether a value is of buffer pointers, which llc passes as their descriptors and then their offsets.
    pub(super) fn is_split(&self, ty: GenericType) -> bool {
        self.is_compiled() && ty.address_space() == Some(space::BUFFER_POINTER)
    }

    /// What has come for each of the [parts](Self::parts) of a value, the lowest first.
    pub(super) fn lowest_first<T>(&self, ty: GenericType, passed: Vec<T>) -> Vec<T> {
        let mut parts: Vec<_> = self.parts(ty).into_iter().zip(passed).collect();
        parts.sort_by_key(|it| it.0);
        parts.into_iter().map(|it| it.1).collect()
    }

    /// Puts a part of `value` into a register. Only attributes say what fills the rest of it.
    pub(super) fn pass(&mut self, register: PhysReg, value: VReg, (low, bits): (u32, u32), attributes: &Attributes) {
        let ty = self.out.type_of(value);
        let element = GenericType::scalar(if ty.bits == 16 { 16 } else { bits });
        let part = self.out.extract(value, low, GenericType { count: bits / element.bits, ..element });
        let dword = match extension(attributes).filter(|_| ty.count == 1) {
            _ if bits == 32 => part,
            Some(signed) => self.out.resize(part, 32, if signed { "G_SEXT" } else { "G_ZEXT" }),
            None => {
                let (part, rest) =
                    (self.out.resize(part, bits.next_multiple_of(16), "G_ANYEXT"), GenericType::scalar(16));
                let rest = (bits <= 16).then(|| self.out.varying("G_IMPLICIT_DEF", rest, []));
                rest.map_or(part, |rest| {
                    self.out.merge(&[part, rest], GenericType { count: 2, ..GenericType::scalar(16) })
                })
            }
        };
        self.out.copy(register, dword);
    }
}

/// Whether a narrow integer fills its register with its sign or with zeros, if it does with either.
pub(super) fn extension(attributes: &Attributes) -> Option<bool> {
    (attributes.has("signext") || attributes.has("zeroext")).then(|| attributes.has("signext"))
}
