//! Which registers may be read later, in the sense of LLVM's `killed` and `dead`.
//!
//! A virtual register counts as a whole, and a physical one by its 16-bit halves. As in LLVM, a write ends a value's
//! life whatever exec is, and a bundle reads all its sources before it writes. Each register is traced back from its
//! reads, so the time is the size of the answer. The function need not be in SSA form.

mod physical;
mod virtuals;

use std::mem::replace;

use gcn_tv_mir::{BlockId, Cfg, RegFlags, RegOperand};

pub(crate) use physical::{ByHalf, LiveHalves, PhysicalLiveness};
pub(crate) use virtuals::{LiveRange, live_ins};

/// Whether the operand needs the value that its register holds. A write of one part keeps the others.
pub(crate) fn needs_value(reg: &RegOperand) -> bool {
    !reg.flags.intersects(RegFlags::UNDEF | RegFlags::INTERNAL | RegFlags::DEBUG)
        && (!reg.is_def() || reg.sub.is_some())
}

/// The blocks at whose ends one register is live.
struct Blocks {
    /// A block's marks hold only if they equal this, so that the next register has nothing to clear.
    stamp: u32,
    marks: Vec<Marks>,
    live_in: Vec<BlockId>,
    live_out: Vec<BlockId>,
}

#[derive(Clone, Copy, Default)]
struct Marks {
    written: u32,
    live_in: u32,
    live_out: u32,
}

impl Blocks {
    fn new(count: usize) -> Self {
        Self { stamp: 0, marks: vec![Marks::default(); count], live_in: Vec::new(), live_out: Vec::new() }
    }

    /// Goes on to another register. All its writes must come before its needs.
    fn restart(&mut self) {
        self.stamp += 1;
        self.live_in.clear();
        self.live_out.clear();
    }

    fn write(&mut self, block: BlockId) {
        self.marks[block.index()].written = self.stamp;
    }

    fn is_written(&self, block: BlockId) -> bool {
        self.marks[block.index()].written == self.stamp
    }

    fn need_at_start(&mut self, block: BlockId) {
        if replace(&mut self.marks[block.index()].live_in, self.stamp) != self.stamp {
            self.live_in.push(block);
        }
    }

    fn need_at_end(&mut self, block: BlockId) {
        if replace(&mut self.marks[block.index()].live_out, self.stamp) != self.stamp {
            self.live_out.push(block);
            if !self.is_written(block) {
                self.need_at_start(block);
            }
        }
    }

    /// Carries the needs back to the writes.
    fn spread(&mut self, cfg: &Cfg) {
        let mut done = 0;
        while let Some(&block) = self.live_in.get(done) {
            cfg.predecessors(block).iter().for_each(|&from| self.need_at_end(from));
            done += 1;
        }
    }
}
