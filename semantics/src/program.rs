//! A function as primitive operations: the one form that both interpreters run.
//!
//! A value is a bit vector for each lane of the wave, or one that all lanes share. Registers are 32-bit slots. Nothing
//! here depends on EXEC unless it says so: an operation that acts on some lanes takes them as a value of one bit.

use gcn_tv_mir::{BlockId, FrameIndex, PhysReg, VReg};
use smallvec::SmallVec;

pub use crate::event::{Class, Event, EventKind, Field, Queue, Signature};
use crate::float::Format;
use crate::model::Model;
use crate::operator::Operator;

/// A lowered function.
#[derive(Clone, Debug)]
pub struct Program {
    /// 32 or 64.
    pub wave_size: u32,
    /// The registers. The first two are [`Slot::EXEC`].
    pub slots: Vec<SlotInfo>,
    /// The steps of each block, by [`BlockId`]. Control leaves a block only by [`Op::Jump`] or [`Op::Stop`].
    pub blocks: Vec<Vec<Step>>,
    /// Where it starts.
    pub entry: BlockId,
}

/// A 32-bit register: an index into [`Program::slots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub u32);

impl Slot {
    /// The halves of EXEC. On entry it is any mask with a lane set.
    pub const EXEC: [Self; 2] = [Self(0), Self(1)];

    /// The index into the program's table.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a slot is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotInfo {
    /// Whether each lane has a value of its own.
    pub per_lane: bool,
    /// The register that it belongs to.
    pub origin: Origin,
}

/// The register that a slot belongs to, which says what it holds on entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A 32-bit physical register: an input of the function.
    Physical(PhysReg),
    /// This dword of a virtual register: undefined.
    Virtual(VReg, u8),
    /// A register that the lowering added: undefined.
    Hidden,
}

/// A part of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// All 32 bits.
    Whole,
    /// Bits 0 to 15.
    Low,
    /// Bits 16 to 31.
    High,
}

/// The unit of reading and writing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// The register.
    pub slot: Slot,
    /// The part of it.
    pub part: Part,
}

/// The operations of one instruction, or of copies that it implies elsewhere.
#[derive(Clone, Debug)]
pub struct Step {
    /// The instruction: its block and its position there.
    pub source: (BlockId, u32),
    /// Run in order.
    pub nodes: Vec<Node>,
}

/// The result of an earlier node: an index into [`Step::nodes`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

impl Value {
    /// The index into the step's nodes.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operation, with the shape of its result.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// The width of its result, up to 64; 0 if it has none.
    pub width: u8,
    /// Whether lanes may differ in its result.
    pub per_lane: bool,
}

/// A primitive operation. Where a slot is scalar, `lanes` is the constant 1 and the value is shared by all lanes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Op {
    /// A constant.
    Constant(u64),
    /// The lane's index, in 32 bits.
    Lane,
    /// One bit: the lane's bit of EXEC.
    Active,
    /// A value that is fixed for the whole run, and the same for every function that names it.
    Given(Box<Given>),
    /// A pure function of the same lane's values.
    Apply(Operator, SmallVec<[Value; 4]>),
    /// A register's value on `lanes`. The result on other lanes must not reach any effect.
    ///
    /// Where the register is undefined, the result is an arbitrary value, the same throughout the step.
    Read {
        /// What is read.
        cell: Cell,
        /// Where the result matters.
        lanes: Value,
    },
    /// Like [`Op::Read`], but undefined stays undefined. Only a write or an event may use the result.
    Carry {
        /// What is read.
        cell: Cell,
        /// Where the result matters.
        lanes: Value,
    },
    /// Undefined, as [`Op::Carry`] gives it. Only a write or an event may use the result.
    ///
    /// The slot is that of the `undef` operand that it stands for. It is only a name, and is not read.
    Undefined(Option<Slot>),
    /// An arbitrary value, chosen anew each time. The slot is as for [`Op::Undefined`].
    Arbitrary(Option<Slot>),
    /// `value`, except that where `when` is set, the `bits` are arbitrary.
    Loosen {
        /// The exact result.
        value: Value,
        /// Where there is freedom.
        when: Value,
        /// Which bits are free.
        bits: u64,
    },
    /// Any one of these values, as a proof chooses. A run takes the first. Only the input of a proof has more than one.
    Either(Vec<Value>),
    /// A floating-point result, or any other that is equal to it in real numbers, as a proof chooses. Its step has all
    /// fast-math flags, and may be rearranged with the like steps that give its sources. A run takes `value`.
    Relax {
        /// The result as it is written.
        value: Value,
        /// Its format.
        format: Format,
        /// The mode that it is computed in.
        mode: Value,
    },
    /// Sets a register on `lanes`.
    Write {
        /// What is written.
        cell: Cell,
        /// The new value.
        value: Value,
        /// Where it is written.
        lanes: Value,
    },
    /// One bit: the lane's bit of a mask. The result outside `lanes` must not reach any effect.
    MaskBit {
        /// The mask, as shared 32-bit halves. In wave32 the second is ignored.
        halves: [Value; 2],
        /// Where the result matters.
        lanes: Value,
    },
    /// The 32-bit mask of a condition, for lanes 0 to 31, or with `high` for lanes 32 to 63.
    Ballot {
        /// One bit for each lane.
        condition: Value,
        /// Which half of the wave.
        high: bool,
    },
    /// `value` as another lane has it. The index has 32 bits and is below the wave size.
    AtLane {
        /// What is read.
        value: Value,
        /// The lane that it is read from.
        lane: Value,
    },
    /// A function that has no definition in primitive operations. It has no value; see [`Op::Result`].
    Core(Box<Core>),
    /// This result of an [`Op::Core`] or an [`Op::Event`].
    Result(Value, u32),
    /// Reads the node's width, which is 8, 16 or 32 bits, from memory.
    Load(Box<Access>),
    /// Writes a value of 8, 16 or 32 bits to memory.
    Store(Box<Access>, Value),
    /// Something whose place in the order, and whose operands, are observed.
    Event(Box<Event>),
    /// The function promises that `holds` is set on `lanes`.
    Assume {
        /// The promise.
        holds: Value,
        /// Where it is made.
        lanes: Value,
        /// Its kind.
        assumption: Assumption,
    },
    /// The function tells later passes something of a value that the model does not read. Runs skip it.
    Claim {
        /// What is claimed.
        claim: Field,
        /// The value.
        about: Value,
        /// Where it is claimed.
        lanes: Value,
    },
    /// Goes to a block if a shared bit is set.
    Jump {
        /// The condition.
        when: Value,
        /// The destination.
        to: BlockId,
    },
    /// Ends the run if a shared bit is set.
    Stop {
        /// The condition.
        when: Value,
    },
}

/// A value that the function's surroundings fix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Given {
    /// The 32-bit scratch address of a frame object. Objects are aligned and do not overlap.
    Frame {
        /// The object.
        index: FrameIndex,
        /// Its size in bytes.
        size: u64,
        /// Its alignment in bytes.
        alignment: u64,
    },
    /// Bits 32 to 63 of the flat addresses that reach LDS.
    SharedAperture,
    /// Bits 32 to 63 of the flat addresses that reach scratch. It differs from the shared one.
    PrivateAperture,
    /// The address of a symbol, or any other constant that has only a name.
    Named(Box<str>),
}

/// A function that has no definition in primitive operations. Equal names are equal functions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Core {
    /// Its name, with every control field that affects it.
    pub name: Box<str>,
    /// Its arguments.
    pub args: Vec<Value>,
    /// `None` if a lane's results depend on its own arguments only. Otherwise they depend on which lanes these are,
    /// and on the arguments of all of them.
    pub across: Option<Value>,
    /// What is known of its results.
    pub nature: Nature,
}

impl Core {
    /// The name of the bit that says whether helper lanes run what they are not needed for. `si-wqm` may choose it.
    #[doc(hidden)]
    pub const HELPERS_RUN: &str = "helper lanes run what they are not needed for";
}

/// What is known of the results of a [`Core`] or an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Nature {
    /// The hardware gives values that we do not model. A difference that rests on them is no counterexample.
    Unmodelled,
    /// Any values can occur, as with an image's contents or a callee's result.
    Arbitrary,
    /// Concrete runs can compute them. Unless the model [is exact](Model::is_exact), they count as unmodelled.
    Modelled(Model),
}

/// Where an address points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space<V = Value> {
    /// Global and constant memory, by 64-bit addresses.
    Global,
    /// LDS, by 32-bit addresses.
    Shared,
    /// GDS, by 32-bit addresses.
    Region,
    /// The lane's own scratch memory, by 32-bit addresses.
    Private,
    /// By 64-bit addresses. If this 32-bit value equals an aperture, the address's low half points into that memory;
    /// otherwise the address is global.
    Flat(V),
    /// Texels, by 64-bit addresses that a [`Core`] makes up. They may lie anywhere in global memory.
    Image,
}

impl<V> Space<V> {
    /// The same space, with another form of a flat access's value.
    pub fn map<W>(self, convert: impl FnOnce(V) -> W) -> Space<W> {
        match self {
            Self::Global => Space::Global,
            Self::Shared => Space::Shared,
            Self::Region => Space::Region,
            Self::Private => Space::Private,
            Self::Flat(value) => Space::Flat(convert(value)),
            Self::Image => Space::Image,
        }
    }
}

/// One piece of a load or a store. A wider access is a piece for each dword.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// The memory.
    pub space: Space,
    /// The address of the first byte.
    pub address: Value,
    /// The lanes that take part. A load's result on other lanes must not reach any effect.
    pub lanes: Value,
    /// The instruction's cache policy bits.
    pub policy: u32,
    /// Where the piece lies within the instruction's data, in bytes.
    pub position: u32,
}

/// A kind of promise that a proof may rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Assumption {
    /// `nuw`, `nsw`, `exact` and `disjoint` hold.
    IntegerFlags,
    /// `nnan`, `ninf` and `nsz` hold of sources. Only runs assume it.
    FloatFlags,
    /// Loaded values lie in their `!range`, and flat addresses in their address space. Only runs assume it.
    ValueRanges,
    /// A value copied from a vector to a scalar register is the same in all active lanes.
    UniformCopy,
    /// Matrix instructions run with all lanes active.
    FullWave,
    /// Buffer descriptors ask for no swizzling, unless the instruction says so.
    LinearBuffer,
    /// No typed access straddles the end of its buffer.
    WholeElement,
    /// The behaviour of the IR is defined.
    Defined,
    /// LLVM's sequences for division, square roots and conversions compute those.
    Expansions,
    /// On gfx1250, a flat access reaches no other lane's scratch, and its offset does not take it to another memory.
    OwnScratch,
}

impl Step {
    /// Whether it has a result that [may be rearranged](Op::Relax).
    pub fn is_relaxed(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op, Op::Relax { .. }))
    }
}
