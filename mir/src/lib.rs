//! LLVM's AMDGPU machine IR as data.

mod abi;
mod cfg;
mod class;
mod feature;
mod function;
mod inst;
mod memory_operand;
mod opcode;
mod operand;
mod processor;
mod register;
mod register_name;
mod target;

pub use abi::{Abi, CallingConvention};
pub use cfg::Cfg;
pub use class::{Bank, RegClass};
pub use feature::Feature;
pub use function::{Block, BlockId, FloatMode, FrameObject, Function, Successor, VRegInfo, VRegLabel};
pub use inst::{Inst, InstFlags};
pub use memory_operand::{MemFlags, MemOperand, MetadataId, Pointee};
pub use opcode::{Accepts, Effects, Encoding, Opcode, OperandSpec, Role, Row, ValueType};
pub use operand::{FrameIndex, Operand, RegFlags, RegOperand, Symbol};
pub use register::{PhysReg, Reg, RegFile, SubReg, VReg};
pub use target::{Dialect, Generation, Target, TargetError};
