//! Calling conventions, and the registers that they set aside.

use crate::{Dialect, Feature, Function, Generation, Opcode, Operand, PhysReg, RegFile, Target};

/// How a function is entered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CallingConvention {
    /// A function that others call: C, `fastcc` and the like.
    #[default]
    Callable,
    /// `amdgpu_gfx`: a function that shaders call.
    Graphics,
    /// `amdgpu_kernel`
    Kernel,
    /// `amdgpu_ps`
    PixelShader,
    /// `amdgpu_vs`, `amdgpu_cs` and the other stages.
    Shader,
    /// `amdgpu_cs_chain`: a shader that another jumps to.
    Chain,
}

// The registers that llc's calling convention fixes. `STACK_POINTER` and its like are only placeholders for them.
impl PhysReg {
    /// Where a function that is called has its scratch descriptor. A kernel that asks for one is given it there too.
    #[doc(hidden)]
    pub const ABI_SCRATCH_DESCRIPTOR: Self = Self::new(RegFile::Sgpr, 0, 4);
    /// Where a call leaves the address to return to.
    #[doc(hidden)]
    pub const RETURN_ADDRESS: Self = Self::new(RegFile::Sgpr, 30, 2);
    /// The stack pointer of a function that is called.
    #[doc(hidden)]
    pub const ABI_STACK_POINTER: Self = Self::new(RegFile::Sgpr, 32, 1);
    /// Its frame pointer.
    #[doc(hidden)]
    pub const ABI_FRAME_POINTER: Self = Self::new(RegFile::Sgpr, 33, 1);
    /// Where it keeps the stack pointer that it was given, if it realigns its frame.
    #[doc(hidden)]
    pub const ABI_BASE_POINTER: Self = Self::new(RegFile::Sgpr, 34, 1);
}

/// What a function's surroundings have agreed with it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Abi {
    /// The convention of its IR function.
    pub convention: CallingConvention,
    /// Whether the hardware starts it, so that it has no caller.
    pub is_entry: bool,
    /// The descriptor of the scratch buffer.
    pub scratch_resource: PhysReg,
    /// The stack pointer.
    pub stack_pointer: PhysReg,
    /// The frame pointer.
    pub frame_pointer: PhysReg,
    /// The registers that point to a kernel's arguments on entry.
    pub kernel_arguments: Option<PhysReg>,
    /// The bytes of LDS that it is known to use.
    pub lds_size: u32,
    /// Further registers that the header sets aside: `wwmReservedRegs`, `sgprForEXECCopy` and the like.
    pub set_aside: Vec<PhysReg>,
}

impl Default for Abi {
    fn default() -> Self {
        Self {
            convention: CallingConvention::default(),
            is_entry: false,
            scratch_resource: PhysReg::PRIVATE_RSRC,
            stack_pointer: PhysReg::STACK_POINTER,
            frame_pointer: PhysReg::FRAME_POINTER,
            kernel_arguments: None,
            lds_size: 0,
            set_aside: Vec::new(),
        }
    }
}

impl Abi {
    /// Whether the function is given no stack pointer, so that its frame starts at 0.
    #[doc(hidden)]
    pub fn starts_stack(&self) -> bool {
        self.is_entry || self.convention == CallingConvention::Chain
    }

    /// Registers beyond a function's occupancy limit are reserved too, but llc never names them.
    pub(crate) fn reserves(&self, reg: PhysReg, target: Target) -> bool {
        let addressable_sgprs = match target.generation() {
            Generation::Gfx6 | Generation::Gfx7 => 104,
            Generation::Gfx8 | Generation::Gfx9 => 102,
            _ => 106,
        };
        let always = match reg.file {
            RegFile::Special => !PhysReg::VCC.contains(reg) && reg != PhysReg::SCC,
            RegFile::Ttmp => true,
            RegFile::Sgpr => reg.first + reg.halves > addressable_sgprs * 2,
            RegFile::Agpr => !target.has(Feature::Mai),
            RegFile::Vgpr => false,
        };
        let named = [&self.scratch_resource, &self.stack_pointer, &self.frame_pointer];
        always || named.into_iter().chain(&self.set_aside).any(|reserved| reserved.overlaps(reg))
    }
}

impl Function {
    /// Takes `abi` as its own, and fills in what instruction selection leaves open until the ABI is settled: the
    /// registers that stand for the stack's, and the size of LDS.
    pub fn settle_abi(&mut self, abi: &Abi) {
        for inst in self.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            if inst.opcode.name == "GET_GROUPSTATICSIZE" && inst.operands.len() == 1 {
                inst.opcode = Opcode::named("S_MOV_B32", self.dialect);
                inst.operands.push(Operand::Imm(abi.lds_size.into()));
            }
            for operand in inst.regs_mut() {
                match operand.reg.as_physical() {
                    Some(PhysReg::PRIVATE_RSRC) => operand.reg = abi.scratch_resource.into(),
                    Some(PhysReg::STACK_POINTER) => operand.reg = abi.stack_pointer.into(),
                    Some(PhysReg::FRAME_POINTER) => operand.reg = abi.frame_pointer.into(),
                    _ => {}
                }
            }
        }
        self.abi = abi.clone();
    }
}

/// Whether a call with the register mask `mask` keeps all of `reg`. An unknown mask keeps nothing.
pub(crate) fn preserves(mask: &str, reg: PhysReg, dialect: Dialect) -> bool {
    let dwords = reg.first / 2..(reg.first + reg.halves).div_ceil(2);
    if let Some(list) = mask.strip_prefix("CustomRegMask(") {
        let names = list.split([',', ')']).filter_map(|name| name.trim().strip_prefix('$'));
        let kept: Vec<_> = names.filter_map(PhysReg::named).collect();
        let keeps = |part| kept.iter().any(|kept| kept.contains(part));
        return keeps(reg) || dwords.into_iter().all(|index| keeps(PhysReg::new(reg.file, index, 1)));
    }
    let variant = mask.replace("_highregs", "");
    let (graphics, agprs) = match variant.as_str() {
        "csr_amdgpu" => (false, false),
        "csr_amdgpu_gfx90ainsts" | "csr_amdgpu_with_agprs" => (false, true),
        "csr_amdgpu_si_gfx" => (true, false),
        "csr_amdgpu_si_gfx_gfx90ainsts" | "csr_amdgpu_si_gfx_with_agprs" => (true, true),
        "amdgpu_allvgprs" | "csr_amdgpu_allvgprs" => return reg.file == RegFile::Vgpr,
        _ => return false,
    };
    // The return address, in s30 and s31, is saved by the callee since LLVM 15.
    let return_address = dialect >= Dialect(15);
    dwords.into_iter().all(|index| match (reg.file, index) {
        (RegFile::Vgpr, 40..=255) => index % 16 >= 8,
        (RegFile::Agpr, 32..) => agprs,
        (RegFile::Sgpr, 30 | 31) => return_address,
        (RegFile::Sgpr, _) if graphics => matches!(index, 4..=29 | 64..),
        (RegFile::Sgpr, 40..96) if dialect >= Dialect(21) => index % 16 < 8,
        (RegFile::Sgpr, 32..) => true,
        _ => false,
    })
}
