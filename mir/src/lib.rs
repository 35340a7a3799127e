//! LLVM's AMDGPU machine IR as data.

mod abi;
mod cfg;
mod class;
mod feature;
mod function;
mod generic_type;
mod inline_asm;
mod inst;
mod inventory;
mod ir;
mod legality;
mod memory_operand;
mod module;
mod opcode;
mod operand;
mod print;
mod processor;
mod read;
mod register;
mod register_name;
mod source;
mod spelling;
mod target;
mod window;
mod yaml;

pub use abi::{Abi, CallingConvention};
pub use cfg::Cfg;
pub use class::{Bank, RegClass};
pub use feature::Feature;
pub use function::{Block, BlockId, FloatMode, FrameObject, Function, Successor, VRegInfo, VRegLabel};
#[doc(hidden)]
pub use generic_type::{ElementKind, GenericType};
#[doc(hidden)]
pub use inline_asm::{AsmGroup, AsmKind, InlineAsm};
pub use inst::{Inst, InstFlags};
#[doc(hidden)]
pub use inventory::Entries;
#[doc(hidden)]
pub use ir::Likeness;
pub use ir::{AliasScope, Object, ObjectKind, Pointer, TbaaTag};
pub use legality::{InstFault, Rule};
pub use memory_operand::{MemFlags, MemOperand, MetadataId, Pointee};
pub use module::{Module, ReadError, ReadOptions};
pub use opcode::{
    Accepts, Addressing, Constant, Effects, Encoding, Opcode, OperandSpec, Role, Row, SourceModifiers, ValueType,
};
#[doc(hidden)]
pub use opcode::{Facts, ImageAddress, MatrixShape, Number, Traits, Transfer, Type, Unit, description};
pub use operand::{FrameIndex, Operand, RegFlags, RegOperand, Symbol};
pub use register::{PhysReg, Reg, RegFile, SubReg, VReg};
pub use target::{Dialect, Generation, Target, TargetError};
#[doc(hidden)]
pub use window::WindowFault;
