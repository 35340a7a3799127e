//! Where the content of a register comes from: static single assignment, built for one register at a time and only
//! when a rule asks.
//!
//! An origin dominates each place that has it, and stands for what the register held when control last passed it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use gcn_tv_mir::{Encoding, PhysReg, RegFile};
use rustc_hash::FxHashMap;

use super::{At, Code, Kind, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Origin {
    Entry,
    /// This instruction wrote it, or may have.
    Op(At),
    /// Paths with different origins meet at the start of this run.
    Merge(usize),
}

pub(super) struct Origins {
    /// By the number of a dword, the instructions that write it, in layout order.
    writers: Vec<Vec<u32>>,
    /// The instructions that may write any register.
    clobbers: Vec<u32>,
    /// For the dwords that were asked for, the origin at the start of each run.
    at_starts: RefCell<FxHashMap<usize, Rc<[Origin]>>>,
    /// For each run in a loop, the last run of all the loops around it.
    loop_ends: Vec<Option<usize>>,
}

const FILES: usize = RegFile::Special as usize + 1;

fn number(file: RegFile, index: u16) -> usize {
    usize::from(index) * FILES + file as usize
}

/// Whether it may write scalar registers that it does not name.
pub(super) fn clobbers(op: &Op) -> bool {
    let is_unknown = op.row.encoding == Encoding::Unknown && op.is(Kind::SALU) && !op.is(Kind::VSKIP);
    op.is(Kind::CALL | Kind::UNKNOWN) || is_unknown || op.is(Kind::INDEXED) && op.row.name.starts_with("S_MOVRELD")
}

impl Origins {
    pub fn new(code: &Code) -> Self {
        let (mut writers, mut clobbering) = (Vec::<Vec<u32>>::new(), Vec::new());
        for at in code.reachable() {
            clobbering.extend(clobbers(&code[at]).then_some(at as u32));
            for reg in code[at].writes().map(|access| access.reg).filter(|reg| reg.file != RegFile::Agpr) {
                let end = (reg.first + reg.halves).div_ceil(2);
                if writers.len() < number(reg.file, end) {
                    writers.resize(number(reg.file, end), Vec::new());
                }
                (reg.first / 2..end).for_each(|index| writers[number(reg.file, index)].push(at as u32));
            }
        }
        let mut ends = vec![None; code.runs.len()];
        for (index, run) in code.runs.iter().enumerate() {
            run.successors.iter().filter(|&&head| head <= index).for_each(|&head| ends[head] = Some(index));
        }
        let (mut loop_ends, mut start, mut open) = (vec![None; ends.len()], 0, None);
        for (index, end) in ends.into_iter().enumerate() {
            start = if open.is_none() { index } else { start };
            open = open.max(end);
            if open == Some(index) {
                loop_ends[start..=index].fill(open.take());
            }
        }
        Self { writers, clobbers: clobbering, at_starts: RefCell::default(), loop_ends }
    }

    pub fn loop_end(&self, run: usize) -> Option<usize> {
        self.loop_ends[run]
    }

    /// The origin of a dword, other than of an AGPR, before `at`. That lies in `run` or at its end.
    pub fn of(&self, code: &Code, run: usize, at: At, dword: PhysReg) -> Origin {
        let number = number(dword.file, dword.first / 2);
        self.last_writer(number, code.runs[run].ops.start..at).unwrap_or_else(|| {
            self.at_starts.borrow_mut().entry(number).or_insert_with(|| self.at_starts(code, number))[run]
        })
    }

    fn last_writer(&self, number: usize, ops: std::ops::Range<At>) -> Option<Origin> {
        let last = |list: &[u32]| list[..list.partition_point(|&at| (at as At) < ops.end)].last().map(|&at| at as At);
        let own = self.writers.get(number).and_then(|writers| last(writers));
        own.max(last(&self.clobbers)).filter(|&at| at >= ops.start).map(Origin::Op)
    }

    /// A run at which two origins have arrived gets a merge, even if they later turn out to be one. A needless merge only
    /// hides a value.
    fn at_starts(&self, code: &Code, number: usize) -> Rc<[Origin]> {
        let mut starts = vec![None; code.runs.len()];
        starts[0] = Some(Origin::Entry);
        let (mut work, mut sole_givers) = (BTreeSet::from([0]), vec![None; code.runs.len()]);
        while let Some(index) = work.pop_first() {
            let left = self.last_writer(number, code.runs[index].ops.clone()).or(starts[index]);
            for &next in &code.runs[index].successors {
                let is_sole = starts[next].is_none() || sole_givers[next] == Some(index);
                sole_givers[next] = is_sole.then_some(index);
                let origin = if is_sole || starts[next] == left { left } else { Some(Origin::Merge(next)) };
                work.extend((std::mem::replace(&mut starts[next], origin) != origin).then_some(next));
            }
        }
        starts.into_iter().enumerate().map(|(index, origin)| origin.unwrap_or(Origin::Merge(index))).collect()
    }
}
