//! What the prover and the refuter take: a program, with its alias facts and its source positions.
//!
//! Nothing here knows the language that the program was lowered from. What a function says of itself and of each access
//! is plain data. What is said of two accesses, and the text of an instruction, are asked for through [`Source`] and
//! [`Descriptions`], since there are too many pairs to list and most checks print nothing.

use gcn_tv_mir::{BlockId, FrameIndex, PhysReg};
use gcn_tv_semantics::concrete::{Input, Site};
use gcn_tv_semantics::program::{Origin, Program, Slot};
use gcn_tv_semantics::translate::{Constant, EntryFact};
use rustc_hash::FxHashMap;

/// One of the two functions of a check.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub program: &'a Program,
    pub facts: &'a Facts,
    pub source: &'a dyn Source,
}

/// What a function says of itself, beyond what it computes.
#[derive(Clone)]
pub(crate) struct Facts {
    /// The instructions that say something of their accesses.
    pub accesses: FxHashMap<Site, Access>,
    pub frame: Vec<FrameObject>,
    pub is_kernel: bool,
    /// Whether an allocator has chosen where its values lie.
    pub is_allocated: bool,
    /// Whether no code of its own wave has stored anything before it starts.
    pub has_no_caller: bool,
    /// A register with the bits that may be set in it on entry, in the active lanes: the launch bounds limit a
    /// work-item's id. It counts as an alias fact, since LLVM keeps accesses apart by it.
    pub work_item_id: Option<(PhysReg, u32)>,
    /// For each dword of a buffer's descriptor, the bits that ask for swizzling or for the lane to be added to the index.
    pub swizzle_bits: [u32; 4],
    /// The blocks that runs should reach.
    pub blocks: Vec<BlockId>,
    pub ir: Option<IrFacts>,
}

/// What is known of an input that is IR, which a compiler changes far more than machine code.
#[derive(Clone)]
pub(crate) struct IrFacts {
    pub entry: Vec<EntryFact>,
    /// The register that has the first id of its work-item.
    pub work_item_ids: Option<PhysReg>,
    pub constants: Vec<Constant>,
    /// Whether the output must leave LDS as the input does, at the same addresses.
    pub watches_lds: bool,
    /// Whether the order is open in which lanes that branch apart have their events.
    pub diverges: bool,
    /// Whether the output puts pointers into buffer descriptors, which hold only the 48 bits that an address has.
    pub has_short_addresses: bool,
    /// Why a difference may be no fault.
    pub doubt: Option<&'static str>,
}

/// What an instruction says of its accesses. The default says nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    /// They are loads that cannot fault.
    pub is_dereferenceable: bool,
    /// They load bytes that nothing in the function wrote earlier.
    pub is_unclobbered: bool,
    /// They load bytes that the cache may then drop.
    pub is_last_use: bool,
    /// Something that is said of them holds of one moment only.
    pub speaks_of_its_time: bool,
    /// They load values that lie in a range.
    pub has_range: bool,
    pub alignment: Option<u64>,
    /// For a generic load, the bytes that it asks for. Its pieces beyond them only show what can be read.
    pub asked_bytes: Option<u64>,
    /// Instructions with the same number have the same alias facts.
    pub alias_class: usize,
    /// The registers that hold the first dwords of its descriptor.
    pub descriptor: Option<[Origin; 4]>,
}

#[derive(Clone)]
pub(crate) struct FrameObject {
    pub index: FrameIndex,
    pub size: u64,
    pub alignment: u64,
}

/// Which executions of two instructions a question is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Iterations {
    /// Those in one iteration of each loop that either is in.
    Same,
    /// Any two, of which one has the same address in all iterations.
    All,
}

/// The code that a program was lowered from.
pub(crate) trait Source {
    /// Whether an instruction only loads bytes that never change while the function runs.
    fn is_invariant(&self, site: Site) -> bool;

    /// Whether neither of two instructions writes a byte that the other touches.
    fn are_disjoint(&self, sites: [Site; 2], iterations: Iterations) -> bool;

    /// Whether the output has swapped two instructions, and the compiler may have had a reason that is not followed here.
    fn may_be_rightly_swapped(&self, sites: [Site; 2]) -> bool;

    /// The slots that the function says hold nothing on entry, if what it says can be believed.
    fn dead_on_entry(&self, program: &Program) -> Vec<Slot>;

    /// The name of an instruction's operation. Steps that enter the function or leave a block may have none.
    fn operation(&self, site: Site) -> Option<&str>;

    /// The line of an instruction, or 0.
    fn line(&self, site: Site) -> u32;

    /// The text of an instruction.
    fn text(&self, site: Site) -> String;

    /// What a register is called, unless the lowering added it.
    fn name(&self, origin: Origin) -> Option<String>;

    /// What an operand of an event is called that the ABI wants in `register`, if the code does not name that.
    fn result_name(&self, _register: PhysReg) -> Option<String> {
        None
    }

    /// Takes the function's arguments out of `input`, and gives those that are not 0 by their names.
    fn take_arguments(&self, _input: &mut Input) -> Vec<String> {
        Vec::new()
    }
}

/// Some bytes of an instruction's data.
#[derive(Clone, Copy)]
pub(crate) struct Bytes {
    pub site: Site,
    /// Their offset within the data.
    pub position: u32,
    pub count: u8,
}

/// How far what the output says of some bytes follows from what the input says of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Support {
    None,
    /// All but the pointer and the alignment, which another part of the same instruction must vouch for.
    Partial,
    Full,
}

/// Compares what the output tells later passes of its accesses with what the input does.
pub(crate) trait Descriptions {
    /// For bytes that both touch. `is_unclobbered` says that the proof has shown that nothing writes them before.
    fn support(&self, input: Bytes, output: Bytes, is_unclobbered: bool) -> Support;

    /// Whether an instruction with side effects still says how it is to be lowered.
    fn are_kept(&self, input: Site, output: Site) -> bool;
}

impl Side<'_> {
    pub fn access(self, site: Site) -> Access {
        self.facts.accesses.get(&site).copied().unwrap_or_default()
    }

    pub fn step_count(self) -> usize {
        self.program.blocks.iter().map(Vec::len).sum()
    }

    /// The mask of all lanes of its wave.
    pub fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.program.wave_size)
    }

    pub fn line(self, site: Site) -> u32 {
        self.source.line(site)
    }

    pub fn text(self, site: Site) -> String {
        self.source.text(site)
    }

    pub fn name(self, slot: Slot) -> Option<String> {
        self.source.name(self.program.slots[slot.index()].origin)
    }

    /// Which of the first dwords of an instruction's descriptor a slot is, if any.
    pub fn descriptor_dword(self, site: Site, slot: Slot) -> Option<usize> {
        let origin = self.program.slots[slot.index()].origin;
        self.facts.accesses.get(&site)?.descriptor?.iter().position(|&dword| dword == origin)
    }
}
