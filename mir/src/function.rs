//! A machine function and its blocks.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use crate::source::Source;
use crate::{
    Abi, Dialect, Effects, FrameIndex, Inst, InstFlags, Operand, PhysReg, Reg, RegClass, RegFlags, Target, Traits, VReg,
};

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
    /// What follows the number in its label, as written: `.entry (align 16)`.
    pub(crate) label_suffix: Option<Arc<str>>,
    /// Whether the text may leave out the successors, as long as the code implies them.
    pub(crate) successors_are_implied: bool,
    /// The lane masks written after live-in registers.
    pub(crate) live_in_masks: Vec<(PhysReg, u64)>,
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
    /// Whether the header lists it. That decides the number that llc gives it.
    pub(crate) is_listed: bool,
    /// What is seldom said of a register.
    pub(crate) details: Option<Box<VRegDetails>>,
}

impl VRegInfo {
    /// Whether the header lists it, and without a flag such as `WWM_REG`.
    #[doc(hidden)]
    pub fn lacks_flag(&self, flag: &str) -> bool {
        self.is_listed && self.details.iter().flat_map(|details| &details.flags).all(|own| &**own != flag)
    }
}

/// What only has to survive printing, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct VRegDetails {
    /// GlobalISel's register bank, or `_`.
    pub bank: Option<Box<str>>,
    /// GlobalISel's type, such as `s32`.
    pub ty: Option<Box<str>>,
    /// The allocation hint.
    pub preferred: Option<Box<str>>,
    /// Flags such as `WWM_REG`.
    pub flags: Vec<Box<str>>,
    /// The rest of its entry in the header, such as `split-from` and `assigned-phys`.
    pub other_keys: Vec<(String, String)>,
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
    /// The `alloca` that it stands for, if it names one.
    pub name: Option<Box<str>>,
    /// The rest of its entry in the header, each key after a comma.
    pub(crate) other_keys: String,
}

impl FrameObject {
    /// An object without a name.
    pub fn new(index: FrameIndex, size: u64, alignment: u64) -> Self {
        Self { index, size, alignment, offset: 0, name: None, other_keys: String::new() }
    }

    /// Whether its entry in the header has a key with this value, such as `type: spill-slot`.
    #[doc(hidden)]
    pub fn says(&self, entry: &str) -> bool {
        self.other_keys.split(", ").any(|own| own == entry)
    }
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

/// The mode of a function that says nothing about it.
impl Default for FloatMode {
    fn default() -> Self {
        Self {
            ieee: true,
            dx10_clamp: true,
            f32_input_denormals: true,
            f32_output_denormals: true,
            f64_f16_input_denormals: true,
            f64_f16_output_denormals: true,
        }
    }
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
    /// How it is called, and the registers that are set aside.
    pub abi: Abi,
    /// The header's `liveins`: the registers that hold arguments, each with the virtual register that takes it.
    pub arguments: Vec<(PhysReg, Option<VReg>)>,
    /// The label of the next new register.
    pub(crate) next_vreg_number: u32,
    /// The number of the next new block.
    pub(crate) next_block_number: u32,
    pub(crate) source: Source,
}

impl Function {
    /// A function in SSA form that tracks liveness, with no block yet.
    pub fn new(name: impl Into<String>, target: Target) -> Self {
        Self {
            name: name.into(),
            target,
            dialect: Dialect::default(),
            mode: FloatMode::default(),
            tracks_liveness: true,
            is_ssa: true,
            vregs: Vec::new(),
            frame: Vec::new(),
            blocks: Vec::new(),
            layout: Vec::new(),
            abi: Abi::default(),
            arguments: Vec::new(),
            next_vreg_number: 0,
            next_block_number: 0,
            source: Source::default(),
        }
    }

    /// Whether its header says that GlobalISel selected its instructions.
    pub fn is_from_global_isel(&self) -> bool {
        self.source.header.text.lines().any(|line| line.split_whitespace().take(2).eq(["selected:", "true"]))
    }

    /// Adds a virtual register, with a number that no other has.
    pub fn new_vreg(&mut self, class: RegClass) -> VReg {
        let label = VRegLabel::Number(self.next_vreg_number);
        self.next_vreg_number += 1;
        self.vregs.push(VRegInfo { label, class: Some(class), is_listed: false, details: None });
        VReg(self.vregs.len() as u32 - 1)
    }

    /// Adds an empty block at the end of the layout, with a number that no other has.
    pub fn new_block(&mut self) -> BlockId {
        let block = BlockId(self.blocks.len() as u32);
        self.blocks.push(Block { number: self.next_block_number, ..Block::default() });
        self.next_block_number += 1;
        self.layout.push(block);
        block
    }

    /// Numbers registers and blocks as llc does when it reads the print, so that llc's output keeps the numbers.
    pub fn renumber(&mut self) {
        for (number, info) in (0..).zip(&mut self.vregs) {
            (info.label, info.is_listed) = (VRegLabel::Number(number), true);
        }
        for (number, block) in (0..).zip(&self.layout) {
            self.blocks[block.index()].number = number;
        }
        (self.next_vreg_number, self.next_block_number) = (self.vregs.len() as u32, self.layout.len() as u32);
    }

    /// Whether the two can stand in one [`crate::Module`]: they were read from one file, or neither has IR.
    pub fn shares_ir_with(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|function| function.source.ir.as_ref().map(|ir| Arc::as_ptr(&ir.module)));
        own == others
    }

    /// Whether an operand is one of another version of the function, but for `killed` and `dead`. The two may number their
    /// virtual registers differently, so those are told by their labels.
    #[doc(hidden)]
    pub fn means_the_same(&self, own: &Operand, (version, other): (&Self, &Operand)) -> bool {
        let (Operand::Reg(a), Operand::Reg(b)) = (own, other) else { return own == other };
        let is_same_register = match (a.reg, b.reg) {
            (Reg::Virtual(a), Reg::Virtual(b)) => {
                (&self[a].label, self[a].class) == (&version[b].label, version[b].class)
            }
            (a, b) => a == b,
        };
        is_same_register
            && (a.sub, a.tied_def) == (b.sub, b.tied_def)
            && (RegFlags::KILLED | RegFlags::DEAD).contains(a.flags ^ b.flags)
    }

    /// Every instruction, in layout order.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.layout.iter().flat_map(|&block| &self[block].insts)
    }

    /// The frame object that `index` names.
    pub fn frame_object(&self, index: FrameIndex) -> Option<&FrameObject> {
        self.frame.iter().find(|object| object.index == index)
    }

    /// Whether liveness is not tracked for `reg`, so that its `killed` and `dead` flags claim nothing.
    pub fn is_reserved(&self, reg: PhysReg) -> bool {
        self.abi.reserves(reg, self.target)
    }

    /// Whether a call with the [`crate::Operand::RegMask`] `mask` keeps all of `reg`. An unknown mask keeps nothing.
    pub fn call_preserves(&self, mask: &str, reg: PhysReg) -> bool {
        crate::abi::preserves(mask, reg, self.dialect)
    }

    /// The successors that llc gives the block at `position` of the layout if its text lists none.
    pub(crate) fn implied_successors(&self, position: usize) -> Vec<Successor> {
        let insts = &self[self.layout[position]].insts;
        let operands = insts.iter().filter(|inst| !inst.is_phi()).flat_map(|inst| &inst.operands);
        let named = operands.filter_map(|operand| if let Operand::Block(block) = operand { Some(block) } else { None });
        let is_head = |inst: &Inst| !inst.flags.contains(InstFlags::IN_BUNDLE) && !inst.opcode.is(Traits::DEBUG);
        let last_bundle = &insts[insts.iter().rposition(is_head).unwrap_or(0)..];
        let falls_through = last_bundle.iter().all(|inst| !inst.opcode.effects.contains(Effects::NO_FALL_THROUGH));
        let mut seen = rustc_hash::FxHashSet::default();
        let blocks = named.chain(self.layout.get(position + 1).filter(|_| falls_through));
        blocks.filter(|&block| seen.insert(block)).map(|&block| Successor { block, probability: None }).collect()
    }

    pub(crate) fn has_phi(&self) -> bool {
        self.insts().any(Inst::is_phi)
    }

    /// Whether the code has one definition at most of each virtual register, and none of a part of one.
    pub fn has_single_definitions(&self) -> bool {
        let mut defined = vec![false; self.vregs.len()];
        let definitions = self.insts().flat_map(Inst::regs).filter(|operand| operand.is_def());
        definitions
            .filter_map(|operand| Some((operand.reg.as_virtual()?, operand.sub)))
            .all(|(vreg, sub)| sub.is_none() && !std::mem::replace(&mut defined[vreg.index()], true))
    }
}

impl IndexMut<VReg> for Function {
    fn index_mut(&mut self, vreg: VReg) -> &mut VRegInfo {
        &mut self.vregs[vreg.index()]
    }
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
