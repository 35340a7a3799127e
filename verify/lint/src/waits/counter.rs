//! The counters, what counts in each, and the instructions that wait for them.

use gcn_tv_mir::{Generation, Inst, Role, Traits};
use smallvec::SmallVec;

use crate::chip::Chip;
use crate::code::{Kind, Op};

/// A counter, by gfx12's name. Before gfx12 `Load` is vmcnt, `Ds` is lgkmcnt and `Store` is vscnt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Counter {
    Load,
    Store,
    Sample,
    Bvh,
    Ds,
    Km,
    Exp,
    /// gfx1250's counters of translations, of asynchronous transfers and of those of tensors.
    X,
    Async,
    Tensor,
    /// The two counters that software keeps in gfx12's expert scheduling mode.
    VaVdst,
    VmVsrc,
}

/// Operations that complete in the order of their issue, unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Queue {
    /// Vector loads. Before gfx10 stores too, and before gfx12 samples.
    Load,
    Store,
    Sample,
    Bvh,
    Lds,
    Gds,
    /// Scalar memory and messages, in no order.
    Scalar,
    /// The two halves of a flat access before gfx10, of which the one with no work may complete at once.
    FlatMemory,
    FlatLds,
    /// Exports and GDS until they have read their registers.
    Color,
    Depth,
    Position,
    Parameter,
    OtherExport,
    GdsSource,
    /// gfx6's stores, until they have read their data.
    StoreSource,
    /// gfx1250's accesses until their addresses are translated. Scalar ones keep no order.
    Translation,
    ScalarTranslation,
    AsyncLoad,
    AsyncStore,
    Tensor,
    /// The pipelines of the vector ALU, in expert scheduling mode.
    Valu,
    Trans,
    Double,
    Matrix,
    /// Memory instructions until they have read their VGPRs, in that mode.
    LdsSource,
    FlatSource,
    VmemSource,
    LdsDirect,
}

impl Counter {
    /// The counters of memory operations.
    pub const ALL: [Self; 10] = [
        Self::Load,
        Self::Store,
        Self::Sample,
        Self::Bvh,
        Self::Ds,
        Self::Km,
        Self::Exp,
        Self::X,
        Self::Async,
        Self::Tensor,
    ];

    /// The largest count that a wait can name, which waits for nothing.
    pub fn limit(self, chip: &Chip) -> u8 {
        match self {
            Self::Load if chip.generation <= Generation::Gfx8 => 15,
            Self::Ds if chip.is_gcn() => 15,
            Self::Load | Self::Store | Self::Sample | Self::Ds | Self::X | Self::Async | Self::Tensor => 63,
            Self::Km => 31,
            Self::VaVdst => 15,
            Self::Bvh | Self::Exp | Self::VmVsrc => 7,
        }
    }

    /// The instruction that waits until at most `count` operations are left.
    pub fn wait(self, chip: &Chip, count: u8) -> String {
        let (name, old_name) = match self {
            Self::Load => ("load", "vm"),
            Self::Store if !chip.is_gfx12() => return format!("s_waitcnt_vscnt null, {count}"),
            Self::Store => ("store", ""),
            Self::Sample => ("sample", "vm"),
            Self::Bvh => ("bvh", "vm"),
            Self::Ds => ("ds", "lgkm"),
            Self::Km => ("km", "lgkm"),
            Self::Exp => ("exp", "exp"),
            Self::X => ("x", ""),
            Self::Async => ("async", ""),
            Self::Tensor => ("tensor", ""),
            Self::VaVdst => return format!("s_wait_alu depctr_va_vdst({count})"),
            Self::VmVsrc => return format!("s_wait_alu depctr_vm_vsrc({count})"),
        };
        if chip.is_gfx12() { format!("s_wait_{name}cnt {count}") } else { format!("s_waitcnt {old_name}cnt({count})") }
    }

    /// The field that `s_waitcnt` has for it: the shift and the width of its low bits, and the shift of two more.
    fn field(self, generation: Generation) -> (u32, u32, Option<u32>) {
        match (self, generation.max(Generation::Gfx8)) {
            (Self::Load, Generation::Gfx8) => (0, 4, None),
            (Self::Load, Generation::Gfx9 | Generation::Gfx10) => (0, 4, Some(14)),
            (Self::Load, _) => (10, 6, None),
            (Self::Ds, Generation::Gfx8 | Generation::Gfx9) => (8, 4, None),
            (Self::Ds, Generation::Gfx10) => (8, 6, None),
            (Self::Ds, _) => (4, 6, None),
            (_, Generation::Gfx8 | Generation::Gfx9 | Generation::Gfx10) => (4, 3, None),
            _ => (0, 3, None),
        }
    }

    fn extract(self, generation: Generation, bits: i64) -> i64 {
        let (shift, width, high) = self.field(generation);
        bits >> shift & ((1 << width) - 1) | high.map_or(0, |high| (bits >> high & 3) << width)
    }

    /// `bits`, the operand of `s_waitcnt`, with `count` in this counter's field.
    pub fn insert(self, generation: Generation, bits: i64, count: i64) -> i64 {
        let (shift, width, high) = self.field(generation);
        let put = |bits: i64, shift: u32, mask: i64, value: i64| bits & !(mask << shift) | (value & mask) << shift;
        let bits = put(bits, shift, (1 << width) - 1, count);
        high.map_or(bits, |high| put(bits, high, 3, count >> width))
    }
}

impl Queue {
    pub const COUNT: usize = Self::LdsDirect as usize + 1;

    pub fn counter(self, chip: &Chip) -> Counter {
        match self {
            Self::Load | Self::FlatMemory => Counter::Load,
            Self::Store => Counter::Store,
            Self::Sample => Counter::Sample,
            Self::Bvh => Counter::Bvh,
            Self::Scalar if chip.is_gfx12() => Counter::Km,
            Self::Lds | Self::Gds | Self::Scalar | Self::FlatLds => Counter::Ds,
            Self::Valu | Self::Trans | Self::Double | Self::Matrix => Counter::VaVdst,
            Self::LdsSource | Self::FlatSource | Self::VmemSource => Counter::VmVsrc,
            Self::Translation | Self::ScalarTranslation => Counter::X,
            Self::AsyncLoad | Self::AsyncStore => Counter::Async,
            Self::Tensor => Counter::Tensor,
            _ => Counter::Exp,
        }
    }

    pub fn is_ordered(self) -> bool {
        !matches!(self, Self::Scalar | Self::FlatMemory | Self::FlatLds | Self::OtherExport | Self::ScalarTranslation)
    }
}

/// Whether a flat access may reach memory, and whether it may reach LDS.
pub(crate) fn flat_reach(chip: &Chip, inst: &Inst) -> (bool, bool) {
    let spaces = || inst.memory.iter().map(|operand| operand.address_space);
    let lds = match inst.memory.is_empty() {
        true => !chip.flat_is_global,
        false => spaces().any(|space| matches!(space, 0 | 3)),
    };
    (inst.memory.is_empty() || spaces().any(|space| space != 3), lds && chip.has_lds())
}

/// The queues that an instruction enters.
pub(crate) fn queues(chip: &Chip, op: &Op) -> SmallVec<[Queue; 2]> {
    let mut queues = SmallVec::new();
    if op.is(Kind::ASYNC) {
        queues.push(match () {
            _ if op.row.name.starts_with("TENSOR") => Queue::Tensor,
            _ if op.row.has_word("STORE") => Queue::AsyncStore,
            _ => Queue::AsyncLoad,
        });
    } else if op.is(Kind::VMEM) {
        let returns_nothing = op.is(Kind::WRITE_BACK) || op.is(Kind::STORES) && op.writes().next().is_none();
        let queue = match () {
            _ if op.row.is(Traits::PREFETCH) => return queues,
            // Only gfx12's manual says that an invalidation counts.
            _ if op.is(Kind::INVALIDATE) && !chip.is_gfx12() => return queues,
            _ if returns_nothing && !chip.is_gcn() => Queue::Store,
            _ if op.is(Kind::SAMPLE) && chip.is_gfx12() => Queue::Sample,
            _ if op.is(Kind::BVH) && chip.is_gfx12() => Queue::Bvh,
            _ => Queue::Load,
        };
        match if op.is(Kind::FLAT) { flat_reach(chip, op.inst) } else { (true, false) } {
            (true, true) if chip.is_gcn() => queues.extend([Queue::FlatMemory, Queue::FlatLds]),
            (true, true) => queues.extend([queue, Queue::Lds]),
            (false, true) => queues.push(Queue::Lds),
            (_, false) => queues.push(queue),
        }
        queues.extend((chip.generation == Generation::Gfx6 && op.is(Kind::STORES)).then_some(Queue::StoreSource));
    } else if op.is(Kind::GDS) {
        queues.extend([Queue::Gds, Queue::GdsSource]);
    } else if op.is(Kind::DS) {
        queues.extend((op.row.name != "DS_NOP").then_some(Queue::Lds));
    } else if op.is(Kind::SMEM | Kind::MESSAGE) || returns_barrier_state(op) {
        queues.push(Queue::Scalar);
    } else if op.is(Kind::LDS_DIRECT) {
        queues.push(Queue::LdsDirect);
    } else if op.is(Kind::EXPORT) {
        queues.push(match op.inst.operands.first().and_then(|target| target.as_imm()) {
            Some(12..=16) => Queue::Position,
            Some(32..) => Queue::Parameter,
            Some(8) if chip.follows_manuals && chip.since_gfx11() => Queue::Depth,
            // LLVM takes primitives and dual-source blends to stay in order with colours. RDNA4's manual does not.
            Some(0..=9) => Queue::Color,
            _ => Queue::OtherExport,
        });
    }
    queues
}

fn returns_barrier_state(op: &Op) -> bool {
    op.is(Kind::SALU) && op.row.name.contains("BARRIER") && op.writes().next().is_some()
}

/// The counts that an instruction waits for before it does anything else.
pub(crate) fn waits(chip: &Chip, op: &Op) -> SmallVec<[(Counter, u8); 4]> {
    use Counter::*;
    let bits = op.imm(Role::Imm);
    let mut waits: SmallVec<[(Counter, i64); 4]> = SmallVec::new();
    match op.row.operation {
        _ if op.is(Kind::INTERP) && chip.since_gfx11() => waits.extend(op.field_from_end(0).map(|count| (Exp, count))),
        "S_WAITCNT_DEPCTR" => waits.extend([(VaVdst, bits >> 12 & 15), (VmVsrc, bits >> 2 & 7)]),
        _ if !op.is(Kind::WAIT) => {}
        "S_WAIT_IDLE" => waits.extend(Counter::ALL.map(|counter| (counter, 0))),
        // gfx12 takes it for `s_wait_idle`.
        "S_WAITCNT" if chip.is_gfx12() => waits.extend(Counter::ALL.map(|counter| (counter, 0))),
        "S_WAITCNT" => waits.extend([Load, Ds, Exp].map(|counter| (counter, counter.extract(chip.generation, bits)))),
        // A register adds to the count, by an amount that is not known.
        _ if op.reads().any(|access| !access.is_implicit) => {}
        "S_WAITCNT_VMCNT" | "S_WAIT_LOADCNT" => waits.push((Load, bits)),
        "S_WAITCNT_VSCNT" | "S_WAIT_STORECNT" => waits.push((Store, bits)),
        "S_WAITCNT_LGKMCNT" | "S_WAIT_DSCNT" => waits.push((Ds, bits)),
        "S_WAITCNT_EXPCNT" | "S_WAIT_EXPCNT" => waits.push((Exp, bits)),
        "S_WAIT_SAMPLECNT" => waits.push((Sample, bits)),
        "S_WAIT_BVHCNT" => waits.push((Bvh, bits)),
        "S_WAIT_XCNT" => waits.push((X, bits)),
        "S_WAIT_ASYNCCNT" => waits.push((Async, bits)),
        "S_WAIT_TENSORCNT" => waits.push((Tensor, bits)),
        "S_WAIT_KMCNT" => waits.push((Km, bits)),
        "S_WAIT_LOADCNT_DSCNT" => waits.extend([(Load, bits >> 8 & 63), (Ds, bits & 63)]),
        "S_WAIT_STORECNT_DSCNT" => waits.extend([(Store, bits >> 8 & 63), (Ds, bits & 63)]),
        _ => {}
    }
    let real = waits.into_iter().filter(|&(counter, count)| (0..counter.limit(chip).into()).contains(&count));
    real.map(|(counter, count)| (counter, count as u8)).collect()
}
