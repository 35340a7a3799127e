//! A machine function and its blocks.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::{Dialect, FrameIndex, Inst, PhysReg, RegClass, Target, VReg};

/// A block: an index into [`Function::blocks`]. It stays the same when the layout changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl BlockId {
    /// The index into the function's table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An edge of the control-flow graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    /// Where it leads.
    pub block: BlockId,
    /// Its probability out of 2^31, where one is written.
    pub probability: Option<u32>,
}

/// A basic block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Block {
    /// The `N` of `bb.N`.
    pub number: u32,
    /// Its successors: as listed, or else as the branches and the layout imply.
    pub successors: Vec<Successor>,
    /// The physical registers that are live on entry.
    pub live_ins: Vec<PhysReg>,
    /// Its instructions. A bundle's members follow its head.
    pub insts: Vec<Inst>,
}

/// How the text names a virtual register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum VRegLabel {
    /// `%7`
    Number(u32),
    /// `%sum`
    Name(Arc<str>),
}

/// What is known of a virtual register.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VRegInfo {
    /// Its name in the text.
    pub label: VRegLabel,
    /// Its class. GlobalISel's generic registers have none.
    pub class: Option<RegClass>,
}

/// An object in the stack frame.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FrameObject {
    /// How operands name it.
    pub index: FrameIndex,
    /// Its size in bytes.
    pub size: u64,
    /// Its alignment in bytes.
    pub alignment: u64,
    /// Its offset in the frame, which is final only for a fixed object.
    pub offset: i64,
}

/// The floating-point mode on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    /// Signalling NaNs are quieted, and output modifiers are ignored.
    pub ieee: bool,
    /// Clamping turns a NaN into 0.
    pub dx10_clamp: bool,
    /// Denormal f32 sources are kept.
    pub f32_input_denormals: bool,
    /// Denormal f32 results are kept.
    pub f32_output_denormals: bool,
    /// Denormal f64 and f16 sources are kept.
    pub f64_f16_input_denormals: bool,
    /// Denormal f64 and f16 results are kept.
    pub f64_f16_output_denormals: bool,
}

/// A machine function.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Function {
    /// Its name.
    pub name: String,
    /// The GPU that it is for.
    pub target: Target,
    /// The LLVM release whose spelling it follows.
    pub dialect: Dialect,
    /// The floating-point mode on entry.
    pub mode: FloatMode,
    /// Whether live-in lists and liveness flags are meant to be right.
    pub tracks_liveness: bool,
    /// Whether it is in SSA form: as the header says, or else as the code shows.
    pub is_ssa: bool,
    /// Its virtual registers.
    pub vregs: Vec<VRegInfo>,
    /// Its frame objects, fixed ones too.
    pub frame: Vec<FrameObject>,
    /// Its blocks.
    pub blocks: Vec<Block>,
    /// The order of the blocks in the text. The first is the entry.
    pub layout: Vec<BlockId>,
}

impl Index<BlockId> for Function {
    type Output = Block;

    fn index(&self, block: BlockId) -> &Block {
        &self.blocks[block.index()]
    }
}

impl IndexMut<BlockId> for Function {
    fn index_mut(&mut self, block: BlockId) -> &mut Block {
        &mut self.blocks[block.index()]
    }
}

impl Index<VReg> for Function {
    type Output = VRegInfo;

    fn index(&self, vreg: VReg) -> &VRegInfo {
        &self.vregs[vreg.index()]
    }
}
