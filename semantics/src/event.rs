//! What the world outside a wave sees of it, as data.

use std::fmt;
use std::sync::Arc;

use gcn_tv_mir::{Bank, InstFlags, PhysReg, Role};

use crate::program::{Nature, Value};

/// Something that is observed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// What happens.
    pub signature: Arc<Signature>,
    /// Its operands. Those that differ by lane are observed on `lanes`.
    pub args: Vec<Value>,
    /// The lanes that take part, which are observed too, except at an [`EventKind::End`].
    pub lanes: Value,
    /// How it relates to memory.
    pub kind: EventKind,
    /// What is known of its results.
    pub nature: Nature,
}

/// All of an event but the values of its operands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// What sort of thing it is.
    pub class: Class,
    /// The operation, which all its encodings share.
    pub operation: &'static str,
    /// Every control field that affects it.
    pub fields: Vec<Field>,
    /// What it tells later passes. Other claims cost the proof, but no run can show them wrong.
    pub claims: Vec<Field>,
    /// By operand, the register that the ABI or a constraint wants it in. The list may end early.
    pub registers: Vec<Option<PhysReg>>,
}

/// What sort of thing an event is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The end of the wave, or of a function that has no return.
    End,
    /// A return or a tail call.
    Return,
    /// A call.
    Call,
    /// Inline assembly.
    Assembly,
    /// An export.
    Export(Queue),
    /// A message to the hardware around the wave.
    Message,
    /// A trap.
    Trap,
    /// A barrier among waves.
    Barrier,
    /// A fence. Two equal ones in a row are one.
    Fence,
    /// A write-back or an invalidation of a cache.
    CacheControl,
    /// A volatile or atomic access.
    Access,
    /// A store or an atomic on an image.
    ImageStore,
    /// An access to a hardware register or a clock.
    HardwareRegister,
    /// An `S_NOP` with registers, by which LLVM's tests show and make values.
    Probe,
    /// An opcode that is not modelled.
    Unknown,
    /// Something that happens in a run, but is not compared.
    Unwatched,
    /// Something that a proof must find on both sides, though a difference in it need not be a fault. Runs skip it.
    Marker,
}

/// A sequence of events that keep their order. The hardware keeps none between position exports and the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// All but exports.
    Main,
    /// Exports of positions.
    Positions,
    /// All other exports.
    Exports,
    /// What keeps no order.
    Unwatched,
}

/// A part of an instruction that is no value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// An immediate.
    Number(Role, u64),
    /// A symbol, a register mask, an ordering or the text of inline assembly, as written.
    Text(Arc<str>),
    /// The words before the opcode.
    Flags(InstFlags),
    /// The same, as they speak of a source.
    SourceFlags(InstFlags),
    /// An operand that must be this register.
    Register(PhysReg),
    /// An operand that may be any register of a bank and a size in bits.
    Shape(Bank, u32),
}

/// How an event relates to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EventKind {
    /// It keeps its order among the events of its [`Queue`], and neither reads nor writes memory.
    Ordered,
    /// It may read and write any memory, as may other waves meanwhile: calls, barriers, fences, unknown opcodes.
    Synchronizing,
    /// It announces that the step's loads and stores are volatile. Plain accesses to other bytes may pass it.
    Volatile,
    /// It announces that the step's loads and stores are atomic, and synchronizes. The rest of the step, but for its
    /// writes to registers, runs for one lane after the other.
    Atomic,
    /// An atomic or an image store whose memory operand states no ordering. Plain accesses to other bytes may pass it.
    UnorderedAtomic,
    /// The function ends, and shows its operands and all memory but its frame.
    End,
}

impl EventKind {
    /// Whether the step's loads and stores are atomic.
    pub fn is_atomic(self) -> bool {
        matches!(self, Self::Atomic | Self::UnorderedAtomic)
    }

    /// Whether it stands for the step's loads and stores.
    pub fn announces(self) -> bool {
        self == Self::Volatile || self.is_atomic()
    }

    /// Whether other waves may read and write any memory during it.
    pub fn synchronizes(self) -> bool {
        matches!(self, Self::Synchronizing | Self::Atomic)
    }
}

impl Event {
    /// Whether a run may let other waves read and write any memory during it. A proof must allow that for a `monotonic`
    /// atomic too, but a counterexample may not rest on it.
    pub fn surely_synchronizes(&self) -> bool {
        let is_relaxed = |field: &Field| matches!(field, Field::Text(ordering) if !["acq", "release", "seq_cst"].iter().any(|it| ordering.contains(it)));
        self.kind.synchronizes() && !(self.kind == EventKind::Atomic && self.signature.fields.iter().any(is_relaxed))
    }
}

impl Class {
    /// The events that it keeps its order with.
    pub fn queue(self) -> Queue {
        match self {
            Self::Export(queue) => queue,
            Self::Unwatched => Queue::Unwatched,
            _ => Queue::Main,
        }
    }

    /// Whether the wave may never get past it, so that what follows may rely on a test that it makes.
    pub fn may_end(self) -> bool {
        matches!(self, Self::Call | Self::Assembly | Self::Trap | Self::Message | Self::Unknown)
    }
}

impl Signature {
    /// An operation without fields or claims, whose operands may lie anywhere.
    pub fn new(class: Class, operation: &'static str) -> Self {
        Self { class, operation, fields: Vec::new(), claims: Vec::new(), registers: Vec::new() }
    }

    /// Whether the hardware does the same for both, given equal operands.
    pub fn acts_like(&self, other: &Self) -> bool {
        (self.class, self.operation, &self.fields) == (other.class, other.operation, &other.fields)
    }

    /// The register that the operand at `position` must be in.
    pub fn register(&self, position: usize) -> Option<PhysReg> {
        self.registers.get(position).copied().flatten()
    }

    /// For each of the `count` operands of this event of the input, its position among the `theirs` of the output's.
    ///
    /// An operand that has a register is looked for there, and is `None` if the output does not pass that register. The
    /// rest go in order. The output may pass further registers. `None` altogether if the rest do not line up.
    pub fn counterparts(&self, count: usize, output: &Self, theirs: usize) -> Option<Vec<Option<usize>>> {
        if count == theirs && self.registers == output.registers {
            return Some((0..count).map(Some).collect());
        }
        let is_named = |&at: &usize| output.register(at).is_some() && self.registers.contains(&output.register(at));
        let mut rest = (0..theirs).filter(|at| !is_named(at));
        let counterpart = |at| match self.register(at) {
            Some(register) => Some(output.registers.iter().position(|&other| other == Some(register))),
            None => rest.next().map(Some),
        };
        let found = (0..count).map(counterpart).collect();
        rest.all(|at| output.register(at).is_some()).then_some(found)?
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.operation)?;
        self.fields.iter().try_for_each(|field| write!(out, " {field}"))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(Role::Other | Role::Imm, value) => write!(out, "{value}"),
            Self::Number(role, value) => write!(out, "{role:?}={value}"),
            Self::Text(text) => out.write_str(text),
            Self::Flags(flags) | Self::SourceFlags(flags) => write!(out, "{flags:?}"),
            Self::Register(register) => write!(out, "{register}"),
            Self::Shape(bank, bits) => write!(out, "{bank:?}:{bits}"),
        }
    }
}
