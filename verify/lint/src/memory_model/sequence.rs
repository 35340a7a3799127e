//! The parts of the code sequences in `AMDGPUUsage`: cache bits, write-backs and invalidations, for each target.

use gcn_tv_mir::{Generation, Role};

use super::order::Scope;
use crate::chip::Chip;
use crate::code::{Kind, Op};

const GLC: i64 = 1;
const DLC: i64 = 4;
const SC0: i64 = 1;
const SC1: i64 = 16;

/// Whether waves in the scope may read through different first-level caches.
pub(super) fn spans_caches(chip: &Chip, scope: Scope) -> bool {
    scope > Scope::Workgroup || scope == Scope::Workgroup && chip.splits_workgroups
}

/// Whether their accesses may pass each other.
pub(super) fn may_pass(chip: &Chip, scope: Scope) -> bool {
    scope > Scope::Workgroup || scope == Scope::Workgroup && chip.has_unordered_waves()
}

/// The scope that an instruction's cache bits name, on the targets that have such a field.
pub(super) fn scope_of(chip: &Chip, op: &Op) -> Scope {
    let bits = op.imm(Role::CachePolicy);
    let number = match chip.is_gfx12() {
        true => bits >> 3 & 3,
        // SC0 of an atomic asks for its old value.
        false if op.is(Kind::ATOMIC) => 2 + i64::from(bits & SC1 != 0),
        false => i64::from(bits & SC0 != 0) + 2 * i64::from(bits & SC1 != 0),
    };
    [Scope::Wave, if chip.is_gfx1250() { Scope::Cluster } else { Scope::Workgroup }, Scope::Agent, Scope::System]
        [number as usize]
}

fn scope_bits(chip: &Chip, scope: Scope) -> &'static str {
    let names = match chip.is_gfx12() {
        true => ["", "scope:SCOPE_SE", "scope:SCOPE_SE", "scope:SCOPE_DEV", "scope:SCOPE_SYS"],
        false => ["", "sc0", "sc1", "sc1", "sc0 sc1"],
    };
    names[scope as usize]
}

/// The cache bits that an access at this scope needs, if it lacks any. A volatile one is at the system's scope.
pub(super) fn missing_bits(chip: &Chip, op: &Op, scope: Scope, is_volatile: bool) -> Option<&'static str> {
    let is_load = !op.is(Kind::STORES);
    let (bits, names) = match chip.generation {
        Generation::Gfx12 if !spans_caches(chip, scope) => return None,
        _ if chip.is_gfx12() || chip.since_gfx942() => {
            let names = if op.is(Kind::ATOMIC) && !chip.is_gfx12() { "sc1" } else { scope_bits(chip, scope) };
            return (scope_of(chip, op) < scope).then_some(names);
        }
        Generation::Gfx11 if is_volatile && !is_load => (DLC, "dlc"),
        _ if !is_load || !spans_caches(chip, scope) => return None,
        Generation::Gfx11 if is_volatile => (GLC | DLC, "glc dlc"),
        Generation::Gfx10 if scope > Scope::Workgroup => (GLC | DLC, "glc dlc"),
        _ => (GLC, "glc"),
    };
    (op.imm(Role::CachePolicy) & bits != bits).then_some(names)
}

/// An instruction that writes a cache back or empties it.
#[derive(Clone, Copy)]
pub(super) struct CacheControl {
    /// The start of its opcode.
    opcode: &'static str,
    /// The least scope that its bits must name.
    scope: Scope,
}

impl CacheControl {
    const fn plain(opcode: &'static str) -> Self {
        Self { opcode, scope: Scope::Wave }
    }

    pub fn is(self, chip: &Chip, op: &Op) -> bool {
        let is_both = op.row.name == "GLOBAL_WBINV";
        (op.row.name.starts_with(self.opcode) || is_both) && scope_of(chip, op) >= self.scope
    }

    pub fn spelling(self, chip: &Chip) -> String {
        format!("{} {}", self.opcode.to_lowercase(), scope_bits(chip, self.scope)).trim_end().into()
    }
}

/// What a release must write back.
pub(super) fn write_back(chip: &Chip, scope: Scope) -> Option<CacheControl> {
    match scope {
        Scope::Agent if chip.is_gfx1250() => Some(CacheControl { opcode: "GLOBAL_WB", scope }),
        Scope::System if chip.is_gfx12() => Some(CacheControl { opcode: "GLOBAL_WB", scope }),
        Scope::Agent | Scope::System if chip.since_gfx942() => Some(CacheControl { opcode: "BUFFER_WBL2", scope }),
        Scope::System if chip.is_gfx90a() => Some(CacheControl::plain("BUFFER_WBL2")),
        _ => None,
    }
}

/// What an acquire must invalidate, outer caches first.
pub(super) fn invalidations(chip: &Chip, scope: Scope) -> Vec<CacheControl> {
    let opcodes: &[_] = match scope {
        _ if !spans_caches(chip, scope) => &[],
        _ if chip.is_gfx12() => return vec![CacheControl { opcode: "GLOBAL_INV", scope }],
        _ if chip.since_gfx942() => return vec![CacheControl { opcode: "BUFFER_INV", scope }],
        Scope::System if chip.is_gfx90a() => &["BUFFER_INVL2", "BUFFER_WBINVL1"],
        _ if chip.is_gcn() => &["BUFFER_WBINVL1"],
        Scope::Workgroup => &["BUFFER_GL0_INV"],
        _ => &["BUFFER_GL1_INV", "BUFFER_GL0_INV"],
    };
    opcodes.iter().copied().map(CacheControl::plain).collect()
}
