//! The liveness of physical registers, from the few instructions that name any. A reserved one is always live.

use std::ops::Range;

use gcn_tv_mir::{BlockId, PhysReg, RegFile};

use super::Blocks;
use crate::analysis::effects::{physical_reads, physical_writes};
use crate::editor::{Editor, InstId, Kind};

const FILES: usize = RegFile::Special as usize + 1;

/// A register of one half.
fn half(file: RegFile, first: u16) -> PhysReg {
    PhysReg { file, first, halves: 1 }
}

fn halves(reg: PhysReg) -> impl Iterator<Item = PhysReg> {
    (reg.first..reg.first + reg.halves).map(move |first| half(reg.file, first))
}

/// A value for each half of each physical register, at first the default. It grows as it is written.
#[derive(Default)]
pub(crate) struct ByHalf<T>([Vec<T>; FILES]);

impl<T: Copy + Default> ByHalf<T> {
    fn range(reg: PhysReg) -> Range<usize> {
        usize::from(reg.first)..usize::from(reg.first + reg.halves)
    }

    /// The values of a register's halves.
    pub fn of(&mut self, reg: PhysReg) -> &mut [T] {
        let (table, range) = (&mut self.0[reg.file as usize], Self::range(reg));
        if table.len() < range.end {
            table.resize(range.end + 64, T::default());
        }
        &mut table[range]
    }
}

/// Visits the registers that an instruction needs, other than reserved ones.
fn for_each_read(editor: &Editor, id: InstId, visit: impl FnMut(PhysReg)) {
    if editor.is(id, Kind::READS_PHYSICAL) && !editor.is(id, Kind::PHI | Kind::ANNOTATION) {
        physical_reads(&editor[id], editor.target()).filter(|&reg| !editor.function.is_reserved(reg)).for_each(visit);
    }
}

/// The halves of physical registers that are live at the ends of each block.
pub(crate) struct PhysicalLiveness {
    live_in: Vec<Vec<PhysReg>>,
    live_out: Vec<Vec<PhysReg>>,
}

impl PhysicalLiveness {
    pub fn new(editor: &Editor) -> Self {
        let (flow, count) = (editor.flow(), editor.function.blocks.len());
        let (mut live_in, mut live_out, mut blocks) =
            (vec![Vec::new(); count], vec![Vec::new(); count], Blocks::new(count));
        for events in events(editor).chunk_by(|a, b| a.0 == b.0) {
            blocks.restart();
            for &(_, event, block) in events {
                match event {
                    Event::Written => blocks.write(block),
                    Event::NeededAtStart => blocks.need_at_start(block),
                }
            }
            blocks.spread(&flow.cfg);
            blocks.live_in.iter().for_each(|block| live_in[block.index()].push(events[0].0));
            blocks.live_out.iter().for_each(|block| live_out[block.index()].push(events[0].0));
        }
        Self { live_in, live_out }
    }

    pub fn live_in(&self, block: BlockId) -> &[PhysReg] {
        &self.live_in[block.index()]
    }

    pub fn live_out(&self, block: BlockId) -> &[PhysReg] {
        &self.live_out[block.index()]
    }
}

/// Where the search for a live range stops or starts. The order matters: stops come first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Written,
    NeededAtStart,
}

/// The events of each half that some block needs from another, sorted.
fn events(editor: &Editor) -> Vec<(PhysReg, Event, BlockId)> {
    let (mut events, mut writes) = (Vec::with_capacity(64), Vec::with_capacity(64));
    // The latest block that wrote each half, or that needed it.
    let mut known_in = ByHalf::<Option<BlockId>>::default();
    for &block in &editor.function.layout {
        let listed = editor.function[block].live_ins.iter().flat_map(|&reg| halves(reg));
        events.extend(listed.map(|half| (half, Event::NeededAtStart, block)));
        // The writes that have taken effect.
        let mut done = writes.len();
        for id in editor.insts(block).filter(|&id| editor.is_physical(id) || editor.may_have_bundles()) {
            if !editor.is(id, Kind::IN_BUNDLE) {
                let new = &writes[std::mem::replace(&mut done, writes.len())..];
                new.iter().for_each(|&(reg, _)| known_in.of(reg).fill(Some(block)));
            }
            for_each_read(editor, id, |reg| {
                for (half, known) in halves(reg).zip(known_in.of(reg)) {
                    events.extend((known.replace(block) != Some(block)).then_some((half, Event::NeededAtStart, block)));
                }
            });
            physical_writes(&editor[id], editor.target()).for_each(|reg| {
                if writes.last() != Some(&(reg, block)) {
                    writes.push((reg, block));
                }
            });
        }
    }
    let mut is_needed = ByHalf::default();
    events.iter().for_each(|event| is_needed.of(event.0).fill(true));
    for (reg, block) in writes {
        let needed = halves(reg).zip(is_needed.of(reg)).filter(|(_, is_needed)| **is_needed);
        events.extend(needed.map(|(half, _)| (half, Event::Written, block)));
    }
    events.sort_unstable();
    events
}

/// What is live at one place, as a walk goes backwards through a block.
#[derive(Default)]
pub(crate) struct LiveHalves {
    /// What is live carries the number of the current walk, so that a new walk has nothing to clear.
    marks: ByHalf<u32>,
    walk: u32,
}

impl LiveHalves {
    /// Starts a walk after the block's last instruction.
    pub fn start_at_end(&mut self, liveness: &PhysicalLiveness, block: BlockId) {
        self.walk += 1;
        liveness.live_out(block).iter().for_each(|&half| self.add(half));
    }

    /// Whether any part of the register is live.
    pub fn has(&mut self, editor: &Editor, reg: PhysReg) -> bool {
        self.marks.of(reg).contains(&self.walk) || editor.function.is_reserved(reg)
    }

    pub fn add(&mut self, reg: PhysReg) {
        self.marks.of(reg).fill(self.walk);
    }

    /// Steps back over the writes of an instruction. What is left lives through it.
    pub fn undo_writes(&mut self, editor: &Editor, id: InstId) {
        if editor.is_physical(id) {
            physical_writes(&editor[id], editor.target()).for_each(|reg| self.marks.of(reg).fill(0));
        }
    }

    /// Steps back over the reads of an instruction, after [`Self::undo_writes`].
    pub fn add_reads(&mut self, editor: &Editor, id: InstId) {
        for_each_read(editor, id, |reg| self.add(reg));
    }
}
