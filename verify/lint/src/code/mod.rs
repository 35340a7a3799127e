//! A function as the rules see it: a list of instructions in layout order, and the jumps between them.
//!
//! Every branch may go either way, until [`Code::correlate_branches`]. A path ends at an instruction that is not
//! understood, so nothing is said of what lies behind it.

mod evaluate;
mod flow;
mod footprint;
pub(crate) mod hardware_register;
mod inline_asm;
mod kind;
mod op;
mod origin;
mod paths;
mod relation;
mod resolve;
mod returns;
mod value;
mod values;

use std::cell::OnceCell;
use std::ops::{Index, Range};

use gcn_tv_mir::{BlockId, Function, Inst, Operand, RegFlags};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(crate) use self::flow::Join;
pub(crate) use self::footprint::{Footprint, Overlap};
pub(crate) use self::inline_asm::InlineCode;
pub(crate) use self::kind::{Kind, layout, results_without_row};
pub(crate) use self::op::{Access, Depctr, Op, is_sgpr, whole};
pub(crate) use self::origin::Origin;
use self::paths::Paths;
pub(crate) use self::returns::ReturnAddress;
use self::values::Tables;
pub(crate) use self::values::{V0, Values};
use crate::Site;
use crate::chip::Chip;
use crate::read::{Descriptor, Listing};

/// A position in [`Code`].
pub(crate) type At = usize;

/// Instructions that are entered only at the first and left only after the last.
pub(crate) struct Run {
    pub ops: Range<At>,
    pub successors: SmallVec<[usize; 2]>,
    pub is_reachable: bool,
}

pub(crate) struct Code<'f> {
    pub function: &'f Function,
    /// Where the instructions stand, if they were disassembled.
    pub listing: Option<&'f Listing>,
    pub chip: Chip,
    pub ops: Vec<Op<'f>>,
    pub runs: Vec<Run>,
    /// The instructions of each block.
    pub blocks: Vec<Range<At>>,
    /// The classes that occur at all.
    pub kinds: Kind,
    /// Whether some access is by an index whose value is not known.
    pub has_unknown_index: bool,
    run_of: Vec<u32>,
    paths: Option<Paths>,
    tables: OnceCell<Tables>,
    inline: &'f InlineCode,
}

fn ends_run(op: &Op) -> bool {
    op.is(Kind::BRANCH | Kind::RETURN | Kind::END | Kind::UNKNOWN)
}

impl<'f> Code<'f> {
    pub fn new(function: &'f Function, listing: Option<&'f Listing>, inline: &'f InlineCode) -> Self {
        let chip = Chip::of(function, listing);
        let mut ops = Vec::with_capacity(function.blocks.iter().map(|block| block.insts.len()).sum());
        let (mut blocks, mut known, mut ordinal) = (vec![0..0; function.blocks.len()], FxHashMap::default(), 0);
        let mut op = |inst: &'f Inst, ordinal| {
            let classify = || (layout(inst.opcode), Kind::of(inst.opcode));
            let (row, kind) = *known.entry(std::ptr::from_ref(&*inst.opcode)).or_insert_with(classify);
            Op::new(&chip, inst, row, kind, ordinal)
        };
        for &block in &function.layout {
            let start = ops.len();
            for inst in &function[block].insts {
                match inline.of(ordinal) {
                    Some(insts) => ops.extend(insts.iter().map(|inst| op(inst, ordinal))),
                    None => ops.push(op(inst, ordinal)),
                }
                ordinal += 1;
            }
            if listing.is_none() && !ops[start..].last().is_some_and(ends_run) {
                ops.push(Op { kind: Kind::META | Kind::BLOCK_END, ..op(&inline.nothing, ordinal) });
            }
            blocks[block.index()] = start..ops.len();
        }
        let mut code = Self {
            function,
            listing,
            chip,
            ops,
            runs: Vec::new(),
            blocks,
            kinds: Kind::empty(),
            has_unknown_index: false,
            run_of: Vec::new(),
            paths: None,
            tables: OnceCell::new(),
            inline,
        };
        // A program may learn that an asynchronous load has arrived from a barrier in LDS, and not from its counter.
        if chip.is_gfx1250() && code.ops.iter().any(|op| op.row.name.starts_with("DS_ATOMIC_")) {
            code.ops.iter_mut().for_each(|op| op.kind.remove(Kind::LDS_DMA));
        }
        code.connect();
        code.kinds = code.reachable().map(|at| code[at].kind).collect();
        code.has_unknown_index = listing.is_some() && !code.resolve();
        code
    }

    /// Leaves out the paths on which two tests of one condition disagree. Says whether there are any.
    pub fn correlate_branches(&mut self) -> bool {
        self.paths = Paths::new(self);
        self.paths.is_some()
    }

    pub fn descriptor(&self) -> Option<&'f Descriptor> {
        self.listing?.descriptor.as_ref()
    }

    /// Cuts the blocks after each instruction that may jump, and finds the runs that can be reached.
    fn connect(&mut self) {
        let function = self.function;
        let mut first_run = vec![0; function.blocks.len()];
        let mut pieces = Vec::new();
        for &block in &function.layout {
            let Range { mut start, end } = self.blocks[block.index()].clone();
            first_run[block.index()] = pieces.len();
            for at in (start..end.saturating_sub(1)).filter(|&at| ends_run(&self.ops[at])) {
                pieces.push((block, start..at + 1));
                start = at + 1;
            }
            pieces.push((block, start..end));
        }
        for (index, (block, ops)) in pieces.iter().enumerate() {
            let listed = || function[*block].successors.iter().map(|successor| successor.block);
            let last = ops.clone().last().map(|at| &mut self.ops[at]);
            let mut targets: SmallVec<[BlockId; 2]> = SmallVec::new();
            let mut falls_through = true;
            if let Some(op) = last {
                let named =
                    op.inst.operands.iter().filter_map(|it| if let Operand::Block(to) = it { Some(*to) } else { None });
                targets.extend(named.filter(|_| op.is(Kind::BRANCH)));
                if op.is(Kind::BRANCH) && targets.is_empty() {
                    targets.extend(listed().filter(|_| matches!(op.row.name, "S_SETPC_B64" | "S_ADD_PC_I64")));
                    op.kind.set(Kind::UNKNOWN, targets.is_empty());
                }
                falls_through = op.falls_through();
            }
            let mut successors: SmallVec<_> = targets.iter().map(|to| first_run[to.index()]).collect();
            let follows = |(next, _): &(BlockId, _)| next == block || listed().any(|to| to == *next);
            if falls_through && pieces.get(index + 1).is_some_and(follows) {
                successors.insert(0, index + 1);
            }
            self.run_of.extend(ops.clone().map(|_| index as u32));
            self.runs.push(Run { ops: ops.clone(), successors, is_reachable: false });
        }
        let mut work: Vec<_> = (0..self.runs.len().min(1)).collect();
        while let Some(index) = work.pop() {
            if !std::mem::replace(&mut self.runs[index].is_reachable, true) {
                work.extend(&self.runs[index].successors);
            }
        }
    }

    /// The instructions that some path reaches, in layout order.
    pub fn reachable(&self) -> impl Iterator<Item = At> + Clone {
        self.runs.iter().filter(|run| run.is_reachable).flat_map(|run| run.ops.clone())
    }

    /// The reachable instructions that belong to any of these classes.
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = At> + Clone {
        let count = if self.has(kind) { usize::MAX } else { 0 };
        self.reachable().take(count).filter(move |&at| self[at].is(kind))
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.kinds.intersects(kind)
    }

    /// Whether people wrote it, or a tool other than LLVM's back end.
    pub fn is_handwritten(&self) -> bool {
        self.chip.follows_manuals
    }

    /// In disassembled code, the instruction after which a path runs off the end, with neither a jump nor an `s_endpgm`.
    pub fn open_end(&self) -> Option<At> {
        let last = self.runs.last().filter(|run| run.is_reachable).and_then(|run| run.ops.clone().last());
        let padding = || self.all(Kind::END).find(|&at| self[at].row.name == "S_CODE_END");
        self.listing.and(last.filter(|&at| self[at].falls_through()).or_else(padding))
    }

    /// The run that holds the instruction.
    pub fn run_of(&self, at: At) -> &Run {
        &self.runs[self.run_index(at)]
    }

    pub fn run_index(&self, at: At) -> usize {
        self.run_of[at] as usize
    }

    pub fn site(&self, at: At) -> Site {
        // The end of a block is shown as the instruction that follows it.
        let op = self.ops[at..].iter().find(|op| !op.is(Kind::BLOCK_END)).unwrap_or(&self[at]);
        match self.listing {
            Some(listing) => listing.site(op.ordinal as usize),
            None => {
                let mut bare = op.inst.clone();
                bare.memory.clear();
                bare.operands.retain(|operand| operand.as_reg().is_none_or(|reg| !reg.is_implicit()));
                bare.regs_mut().for_each(|operand| operand.flags &= RegFlags::DEF);
                let (line, text) = (Some(bare.line).filter(|&line| line != 0), self.function.show(&bare).to_string());
                Site { line, address: None, text, is_inline_asm: self.inline.of(op.ordinal).is_some() }
            }
        }
    }
}

impl<'f> Index<At> for Code<'f> {
    type Output = Op<'f>;

    fn index(&self, at: At) -> &Op<'f> {
        &self.ops[at]
    }
}
