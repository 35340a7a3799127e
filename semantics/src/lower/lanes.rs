//! Values that travel between lanes: DPP, permutes, swizzles, and reads and writes of a single lane.

use gcn_tv_mir::{Feature, Generation, Role};

use super::bits::Bits;
use super::context::Context;
use super::place::Place;
use crate::operator::Operator;
use crate::program::Nature;

/// The bit of a source's modifiers in which a permute keeps "fetch inactive" or "bound control".
const OP_SEL: u64 = 4;

/// Where each lane fetches a value from.
#[derive(Clone, Copy)]
pub(super) struct Route<'a> {
    from: Bits<'a>,
    /// Whether there is such a lane, and it may be read.
    valid: Bits<'a>,
    /// Whether an inactive lane may be read.
    fetch_inactive: bool,
    /// Whether a lane without a valid source takes 0. Otherwise it keeps its old value.
    zero_if_invalid: bool,
}

impl<'a> Route<'a> {
    fn new(cx: Context<'a>, from: Bits<'a>, exists: Bits<'a>, fetch_inactive: bool, zero_if_invalid: bool) -> Self {
        let from = from & u64::from(cx.wave_size() - 1);
        let valid = if fetch_inactive { exists } else { exists & cx.active().at_lane(from) };
        Self { from, valid, fetch_inactive, zero_if_invalid }
    }

    /// A source of the instruction, as it arrives.
    pub(super) fn fetch(self, cx: Context<'a>, role: Role, width: u8) -> Bits<'a> {
        let source = cx.source_on(role, width, if self.fetch_inactive { cx.always() } else { cx.active() });
        let arrive = |part: Bits<'a>| match self.zero_if_invalid {
            true => self.valid.select(part.at_lane(self.from), 0),
            false => part.at_lane(self.from),
        };
        Bits::join(source.split(width.min(32)).map(arrive))
    }

    /// Whether the lane writes its result.
    fn delivers(self) -> Bits<'a> {
        if self.zero_if_invalid { self.from.constant(1, 1) } else { self.valid }
    }
}

/// The route of a DPP instruction's source, and whether a lane writes its result.
pub(super) fn dpp(cx: Context<'_>) -> Option<(Route<'_>, Bits<'_>)> {
    let (lane, control, always) = (cx.lane(), cx.field(Role::DppCtrl), cx.always());
    let (count, last) = (control & 15, u64::from(cx.wave_size() - 1));
    let in_row = |position| lane & !15 | position;
    let (from, exists) = match control {
        0..=0xff => (lane & !3 | chosen(lane & 3, cx.constant(control, 32), 2), always),
        0x101..=0x10f => (lane + count, (lane & 15).below(16 - count)),
        0x111..=0x11f => (lane - count, !(lane & 15).below(count)),
        0x121..=0x12f => (in_row((lane - count) & 15), always),
        0x130 => (lane + 1, !lane.equals(last)),
        0x134 => (lane + 1, always),
        0x138 => (lane - 1, lane.is_nonzero()),
        0x13c => (lane - 1, always),
        0x140 => (lane ^ 15, always),
        0x141 => (lane ^ 7, always),
        0x142 => ((lane & !15) - 1, !lane.below(16)),
        0x143 => (cx.constant(31, 32), !lane.below(32)),
        0x150..=0x15f => (in_row(cx.constant(count, 32)), always),
        0x160..=0x16f => (lane ^ count, always),
        _ => return None,
    };
    let route =
        Route::new(cx, from, exists, cx.field(Role::FetchInactive) & 1 != 0, cx.field(Role::BoundCtrl) & 1 != 0);
    let allows = |role, shift: u64| match cx.field(role) & 15 {
        15 => always,
        mask => (cx.constant(mask, 32) >> (lane >> shift & 3)).bit(0),
    };
    Some((route, allows(Role::RowMask, 4) & allows(Role::BankMask, 2) & route.delivers()))
}

/// Entry `index` of a table whose entries have `width` bits.
fn chosen<'a>(index: Bits<'a>, table: Bits<'a>, width: u64) -> Bits<'a> {
    let offset = if width.is_power_of_two() { index << u64::from(width.ilog2()) } else { index * width };
    (table >> offset.resize(table.width)).low(32) & ((1 << width) - 1)
}

pub(super) fn lower(cx: Context) -> Option<()> {
    let last = u64::from(cx.wave_size() - 1);
    let gather = |role, from, fetch_inactive| {
        cx.write(cx.result(Role::Dst), Route::new(cx, from, cx.always(), fetch_inactive, true).fetch(cx, role, 32));
    };
    match cx.inst.opcode.operation {
        "V_READFIRSTLANE_B32" => {
            let (first, lanes) = cx.first_lane();
            cx.write(cx.result(Role::Dst), cx.source_on(Role::Src0, 32, lanes).at_lane(first));
        }
        "V_READLANE_B32" | "SI_RESTORE_S32_FROM_VGPR" => {
            let index = cx.uniform(cx.source(Role::Src1, 32)) & last;
            cx.write(cx.result(Role::Dst), cx.source_on(Role::Src0, 32, cx.lane().equals(index)).at_lane(index));
        }
        "V_WRITELANE_B32" | "SI_SPILL_S32_TO_VGPR" => {
            // A tie means a copy of the active lanes, and then a change in place.
            let (result, old) = (cx.result(Role::Dst), cx.register(Role::Old));
            // llc marks the old value of a register that it has set aside as `undef`, and still relies on its other lanes.
            let is_set_aside = |reg| old.as_physical() == Some(reg) && cx.function().is_reserved(reg);
            if result != old && !result.as_physical().is_some_and(is_set_aside) {
                cx.copy(result, old);
            }
            let index = cx.uniform(cx.source(Role::Src1, 32)) & last;
            cx.write_on(result, cx.uniform(cx.source(Role::Src0, 32)), cx.lane().equals(index));
        }
        name @ ("V_PERMLANE16_B32" | "V_PERMLANEX16_B32" | "V_PERMLANE16_VAR_B32" | "V_PERMLANEX16_VAR_B32") => {
            let position = match cx.has(Role::Src2) {
                true => chosen(cx.lane() & 15, cx.source(Role::Src2, 32).above(cx.source(Role::Src1, 32)), 4),
                false => cx.source(Role::Src1, 32) & 15,
            };
            let row =
                cx.lane() & !15 ^ if matches!(name, "V_PERMLANEX16_B32" | "V_PERMLANEX16_VAR_B32") { 16 } else { 0 };
            let [fetch_inactive, bound] =
                [Role::Src0Modifiers, Role::Src1Modifiers].map(|role| cx.field(role) & OP_SEL != 0);
            let route = Route::new(cx, row | position, cx.always(), fetch_inactive, bound);
            cx.write(
                cx.result(Role::Dst),
                route.delivers().select(route.fetch(cx, Role::Src0, 32), cx.source(Role::Old, 32)),
            );
        }
        name @ ("V_PERMLANE16_SWAP_B32" | "V_PERMLANE32_SWAP_B32") => {
            swap_rows(cx, if name == "V_PERMLANE16_SWAP_B32" { 4 } else { 5 })
        }
        "V_PERMLANE64_B32" if cx.wave_size() == 64 => gather(Role::Src0, cx.lane() ^ 32, true),
        // The patterns that rotate, and those for Fourier transforms, came with gfx9.
        "DS_SWIZZLE_B32" if cx.generation() < Generation::Gfx9 && cx.field(Role::Offset) & 0xffff >= 0xc000 => {
            return None;
        }
        "DS_SWIZZLE_B32" if cx.field(Role::Gds) == 0 => {
            gather(Role::VAddr, swizzle(cx.lane(), cx.field(Role::Offset) & 0xffff), false)
        }
        "DS_BPERMUTE_B32" => {
            let index = (cx.source(Role::VAddr, 32) + cx.field(Role::Offset)) >> 2;
            let within_half = matches!(cx.generation(), Generation::Gfx10 | Generation::Gfx11);
            gather(Role::Data0, if within_half { cx.lane() & 32 | index & 31 } else { index }, false);
        }
        "DS_PERMUTE_B32" => {
            let args = [cx.source(Role::VAddr, 32) + cx.field(Role::Offset), cx.source(Role::Data0, 32)];
            let results = cx.core("DS_PERMUTE_B32", &args, Some(cx.active()), Nature::Unmodelled);
            cx.write(cx.result(Role::Dst), results.get(0, 32));
        }
        "V_MOV_B32_dpp8" => dpp8(cx),
        "V_SET_INACTIVE_B32" | "V_SET_INACTIVE_B64" => set_inactive(cx, cx.result(Role::Dst))?,
        _ => return None,
    }
    Some(())
}

/// Lanes whose index has this `bit` set give their first register for the second of those that have it clear.
fn swap_rows(cx: Context, bit: u8) {
    let [fetch_inactive, bound] = [Role::FetchInactive, Role::BoundCtrl].map(|role| cx.field(role) & 1 != 0);
    let fetch_inactive = fetch_inactive || cx.target_has(Feature::Gfx1250Insts);
    let route = Route::new(cx, cx.lane() ^ 1 << bit, cx.always(), fetch_inactive, bound);
    let is_upper = cx.lane().bit(bit);
    for (result, takes, own, other) in [(0, is_upper, Role::Old, Role::Src0), (1, !is_upper, Role::Src0, Role::Old)] {
        cx.write(
            cx.result_at(result),
            (takes & route.delivers()).select(route.fetch(cx, other, 32), cx.source(own, 32)),
        );
    }
}

fn swizzle(lane: Bits, pattern: u64) -> Bits {
    let (low, middle, half) = (pattern & 31, pattern >> 5 & 31, lane & 32);
    match pattern {
        0xe000.. => half | lane.unary(Operator::Reverse) >> u64::from(27 + low.count_ones()) | lane & low,
        0xc000.. => {
            half | lane & low | (lane + if pattern >> 10 & 1 == 0 { middle } else { 32 - middle }) & (31 & !low)
        }
        0x8000.. => lane & !3 | chosen(lane & 3, lane.constant(pattern & 0xff, 32), 2),
        _ => half | ((lane & low | middle) ^ (pattern >> 10)),
    }
}

/// A move within groups of eight lanes. A lane that cannot be read gives 0.
fn dpp8(cx: Context) {
    // The field is the number that stands in the place of the first source.
    let fetch_inactive = cx.field(Role::FetchInactive) == 0xea;
    let from = cx.lane() & !7 | chosen(cx.lane() & 7, cx.constant(cx.field(Role::Imm), 32), 3);
    cx.write(cx.result(Role::Dst), Route::new(cx, from, cx.always(), fetch_inactive, true).fetch(cx, Role::Src0, 32));
}

/// The first source on the lanes that were active before whole-wave mode, and the second on all others.
fn set_inactive(cx: Context, result: Place) -> Option<()> {
    if cx.field(Role::Src0Modifiers) | cx.field(Role::Src1Modifiers) != 0 {
        return None;
    }
    let (was_active, lanes) = cx.set_inactive_lanes();
    let width = if result.halves > 2 { 64 } else { 32 };
    let [active, inactive] = [(Role::Src0, lanes & was_active), (Role::Src1, lanes & !was_active)];
    let [active, inactive] = [active, inactive].map(|(role, lanes)| cx.source_on(role, width, lanes));
    cx.write_on(result, was_active.select(active, inactive), lanes);
    Some(())
}
