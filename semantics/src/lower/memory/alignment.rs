//! The alignment that the hardware forces on an address, unless the driver has set the unaligned mode.

use gcn_tv_mir::{Encoding, Feature, MemOperand};

use crate::lower::context::Context;
use crate::program::Space;

/// What the address of an element of so many `bytes` may be rounded down to. It is 1 where the instruction's memory
/// operands promise that much anyway: the input's are believed, and the output's must follow from them.
pub(super) fn forced(cx: Context, space: Space, bytes: u64) -> u64 {
    let (native, feature) = match space {
        Space::Shared | Space::Region => (bytes.next_power_of_two(), Feature::UnalignedDsAccess),
        Space::Private => (bytes.min(4), Feature::UnalignedScratchAccess),
        Space::Global | Space::Flat(_) | Space::Image => (bytes.min(4), Feature::UnalignedBufferAccess),
    };
    let may_be_shared = matches!(space, Space::Shared | Space::Flat(_));
    let has_bug = may_be_shared && bytes > 4 && cx.target_has(Feature::LdsMisalignedBug);
    let native = if has_bug { bytes.next_power_of_two() } else { native };
    let takes_any = cx.target_has(Feature::UnalignedAccessMode) && cx.target_has(feature) && !has_bug;
    let promised = cx.inst.memory.iter().map(MemOperand::alignment).min().unwrap_or(1);
    // A scalar access rounds each part of its address instead.
    if takes_any || promised >= native || cx.inst.opcode.encoding == Encoding::ScalarMemory { 1 } else { native }
}
