//! A program laid out for running.

use std::ops::Range;

use gcn_tv_mir::BlockId;

use super::bits::{Bits, Function};
use super::record::Site;
use super::storage::Place;
use crate::float::FloatFunction;
use crate::operator::Operator;
use crate::program::{Assumption, Core, Event, Given, Program, Slot, Space};

/// A program whose operations name their storage directly. Laying it out takes time in proportion to its size.
#[derive(Debug)]
pub struct Executable<'p> {
    pub(super) program: &'p Program,
    /// The operations of each block.
    pub(super) blocks: Vec<Code<'p>>,
    /// Where each register is kept.
    pub(super) slots: Vec<Place>,
    /// The words before a run, with the constants in place.
    pub(super) words: Vec<Bits>,
    pub(super) rows: usize,
    /// The rows that hold a constant in each lane.
    pub(super) constant_rows: Vec<(u32, u32)>,
    /// The words that hold what the surroundings fix.
    pub(super) givens: Vec<(&'p Given, Place)>,
    /// The row of lane indices.
    pub(super) lane: Place,
}

impl<'p> Executable<'p> {
    /// The program that it runs.
    pub fn program(&self) -> &'p Program {
        self.program
    }
}

/// One block's operations.
#[derive(Debug, Default)]
pub(super) struct Code<'p> {
    pub operations: Vec<Operation<'p>>,
    /// Those of each step.
    pub steps: Vec<Range<usize>>,
}

/// What the machine does in one go.
#[derive(Debug)]
pub(super) enum Operation<'p> {
    /// Copies a value, perhaps into a shape with more room.
    Convert {
        to: Place,
        from: Place,
    },
    /// A function of shared values.
    Scalar {
        function: Function,
        to: Place,
        args: [u32; 4],
    },
    /// A function from conditions to a condition.
    Logic {
        function: Function,
        to: Place,
        args: [Place; 3],
    },
    /// A function of each lane's values.
    Lanes(Lanewise),
    /// Does the work of the next operations in one go, where that is simple.
    Shortcut(Shortcut),
    /// Draws an undefined value.
    Undefine {
        to: Place,
    },
    /// Makes `bits` of a value undefined where `when` is set.
    Loosen {
        value: Place,
        when: Place,
        bits: u64,
    },
    /// Sets a register on `lanes`.
    Write {
        slot: Slot,
        to: Place,
        from: Place,
        lanes: Place,
    },
    /// Makes a condition from the halves of a mask.
    MaskBit {
        to: Place,
        halves: [Place; 2],
    },
    Ballot {
        to: Place,
        condition: Place,
        high: bool,
    },
    AtLane {
        to: Place,
        value: Place,
        lane: Place,
    },
    Core(Box<CoreCall<'p>>),
    Load(Box<Transfer>),
    Store(Box<Transfer>),
    Event(Box<EventCall<'p>>),
    /// Runs operations once for each of `lanes`, with memory open to that lane alone.
    Serial {
        lanes: Place,
        body: Box<[Operation<'p>]>,
    },
    Assume {
        holds: Place,
        lanes: Place,
        assumption: Assumption,
        site: Site,
    },
    Jump {
        when: Place,
        to: BlockId,
        site: Site,
    },
    Stop {
        when: Place,
        site: Site,
    },
}

/// A function applied to each lane.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lanewise {
    pub function: Function,
    pub to: Place,
    pub args: [Place; 4],
    /// Nothing depends on the result in inactive lanes.
    pub active_only: bool,
}

/// A function of known 32-bit rows that sets the active lanes of a row. Most vector instructions are no more.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shortcut {
    pub kernel: Kernel,
    pub to: u32,
    pub args: [u32; 3],
    /// The number of operations that it stands for.
    pub replaces: u8,
    /// The lanes that the wave lacks, which may be written too.
    pub absent_lanes: u64,
}

/// What a [`Shortcut`] computes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    Copy,
    Integer(Operator),
    /// Of f32s, rounded to nearest. With `flushes`, the mode flushes some denormals.
    Float {
        function: FloatFunction,
        flushes: bool,
    },
}

/// One piece of a load or a store.
#[derive(Debug)]
pub(super) struct Transfer {
    pub site: Site,
    pub space: Space,
    /// For a flat access, the value that is compared with the apertures.
    pub selector: Place,
    pub address: Place,
    pub lanes: Place,
    /// What is stored, or where the load puts its result.
    pub data: Place,
    /// Whether each lane makes an access of its own.
    pub per_lane: bool,
    pub policy: u32,
    pub position: u32,
}

/// A core with its arguments, and the results that are used.
#[derive(Debug)]
pub(super) struct CoreCall<'p> {
    pub core: &'p Core,
    pub args: Vec<Place>,
    pub across: Option<Place>,
    /// Nothing depends on the results in inactive lanes.
    pub active_only: bool,
    pub results: Vec<(u32, Place)>,
}

/// An event with its arguments, and the results that are used.
#[derive(Debug)]
pub(super) struct EventCall<'p> {
    pub site: Site,
    pub event: &'p Event,
    pub args: Vec<Place>,
    pub lanes: Place,
    pub results: Vec<(u32, Place)>,
}
