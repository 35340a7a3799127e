//! Register classes.
//!
//! A class is a size and a set of [`Members`], so that subclass and intersection are set operations.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::{LazyLock, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::{Feature, PhysReg, RegFile, SubReg, Target};

/// The kind of register that a class holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// SGPRs, and special registers that act like them.
    Scalar,
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
    /// VGPRs or AGPRs: the `av_` classes.
    VectorOrAccumulator,
    /// VGPRs or SGPRs: the `vs_` classes.
    VectorOrScalar,
    /// A Boolean for each lane: `vreg_1`.
    LaneBoolean,
}

bitflags::bitflags! {
    /// Groups of physical registers that every class takes or leaves together.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Members: u16 {
        const SGPR_BELOW_30 = 1 << 0;
        const SGPR_36_TO_63 = 1 << 1;
        const SGPR = 0b111;
        const TTMP = 1 << 3;
        /// VCC, FLAT_SCR and the other named registers that have no group of their own.
        const NAMED = 1 << 4;
        const NULL = 1 << 5;
        const M0 = 1 << 6;
        const EXEC_LO = 1 << 7;
        const EXEC_HI = 1 << 8;
        const EXEC = Self::EXEC_LO.bits() | Self::EXEC_HI.bits();
        const SCALAR = (1 << 9) - 1;
        const VGPR_BELOW_128 = 1 << 9;
        const VGPR_BELOW_256 = 0b11 << 9;
        const VGPR = 0b111 << 9;
        const AGPR = 1 << 12;
        /// The vector tuples above may also start at an odd register.
        const ODD = 1 << 13;
        const LDS_DIRECT = 1 << 14;
    }
}

#[derive(Debug)]
struct Info {
    name: &'static str,
    bank: Bank,
    bits: u16,
    members: Members,
}

/// A register class, such as `sreg_64_xexec`.
#[derive(Clone, Copy)]
pub struct RegClass(&'static Info);

const TUPLE_BITS: [u16; 13] = [64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 512, 1024];

/// Where two classes have the same members, the one that llc allocates comes first.
static CLASSES: LazyLock<Vec<RegClass>> = LazyLock::new(|| {
    use Members as M;
    let plain = M::SCALAR - M::M0 - M::EXEC;
    let mut classes: Vec<_> = [
        ("vreg_1", 1, M::empty()),
        ("vgpr_16", 16, M::VGPR),
        ("vgpr_16_lo128", 16, M::VGPR_BELOW_128),
        ("vgpr_lo16", 16, M::VGPR),
        ("vgpr_hi16", 16, M::VGPR),
        ("agpr_lo16", 16, M::AGPR),
        ("sgpr_lo16", 16, M::SGPR),
        ("sgpr_hi16", 16, M::SGPR),
        ("sreg_lo16", 16, M::SCALAR),
        ("vs_16", 16, M::VGPR | M::SCALAR | M::LDS_DIRECT),
        ("vs_16_lo128", 16, M::VGPR_BELOW_128 | M::SCALAR | M::LDS_DIRECT),
        ("vgpr_32", 32, M::VGPR),
        ("vgpr_32_lo128", 32, M::VGPR_BELOW_128),
        ("vgpr_32_lo256", 32, M::VGPR_BELOW_256),
        ("agpr_32", 32, M::AGPR),
        ("av_32", 32, M::VGPR | M::AGPR),
        ("vs_32", 32, M::VGPR | M::SCALAR | M::LDS_DIRECT),
        ("vs_32_lo128", 32, M::VGPR_BELOW_128 | M::SCALAR | M::LDS_DIRECT),
        ("vs_32_lo256", 32, M::VGPR_BELOW_256 | M::SCALAR | M::LDS_DIRECT),
        ("vregorlds_32", 32, M::VGPR | M::LDS_DIRECT),
        ("sregorlds_32", 32, M::SCALAR | M::LDS_DIRECT),
        ("sreg_32", 32, M::SCALAR),
        ("sreg_32_xm0", 32, M::SCALAR - M::M0),
        ("sreg_32_xexec", 32, M::SCALAR - M::EXEC),
        ("sreg_32_xexec_hi", 32, M::SCALAR - M::EXEC_HI),
        ("sreg_32_xexec_hi_and_sreg_32_xm0", 32, plain | M::EXEC_LO),
        ("sreg_32_xm0_xexec", 32, plain),
        ("sgpr_32", 32, M::SGPR),
        ("ttmp_32", 32, M::TTMP),
        ("m0_class", 32, M::M0),
        ("sreg_64", 64, plain | M::EXEC),
        ("sreg_64_encodable", 64, plain | M::EXEC),
        ("sreg_64_xexec", 64, plain),
        ("sreg_64_xexec_xnull", 64, plain - M::NULL),
        ("ccr_sgpr_64", 64, M::SGPR_BELOW_30),
        ("gfx_ccr_sgpr_64", 64, M::SGPR_36_TO_63),
        ("vs_64", 64, M::VGPR | M::ODD | plain | M::EXEC),
        ("vs_64_align2", 64, M::VGPR | plain | M::EXEC),
        ("vs_64_lo256", 64, M::VGPR_BELOW_256 | plain | M::EXEC),
        ("vs_128", 128, M::VGPR | M::ODD | M::SGPR | M::TTMP | M::NULL),
        ("vs_128_align2", 128, M::VGPR | M::SGPR | M::TTMP | M::NULL),
        ("sreg_128_xnull", 128, M::SGPR | M::TTMP),
        ("sreg_256_xnull", 256, M::SGPR | M::TTMP),
    ]
    .into_iter()
    .map(|(name, bits, members)| RegClass::leak(name.into(), bits, members))
    .collect();
    for bits in TUPLE_BITS {
        let mut add = |prefix, suffix, members| {
            classes.push(RegClass::leak(format!("{prefix}_{bits}{suffix}"), bits, members));
        };
        for (prefix, members) in [("vreg", M::VGPR), ("areg", M::AGPR), ("av", M::VGPR | M::AGPR)] {
            add(prefix, "", members | M::ODD);
            add(prefix, "_align2", members);
        }
        add("vreg", "_lo256_align2", M::VGPR_BELOW_256);
        add("sgpr", "", M::SGPR);
        add("ttmp", "", M::TTMP);
        if bits != 64 {
            add("sreg", "", M::SGPR | M::TTMP | M::NULL);
        }
    }
    classes
});

static BY_NAME: LazyLock<FxHashMap<&str, RegClass>> =
    LazyLock::new(|| CLASSES.iter().map(|&class| (class.name(), class)).collect());

/// The classes of each size, largest first.
static BY_SIZE: LazyLock<FxHashMap<u32, Vec<RegClass>>> = LazyLock::new(|| {
    let mut classes = CLASSES.clone();
    classes.sort_by_key(|class| (class.bits(), class.0.members.bits().count_zeros()));
    classes.chunk_by(|a, b| a.bits() == b.bits()).map(|alike| (alike[0].bits(), alike.to_vec())).collect()
});

impl RegClass {
    fn leak(name: String, bits: u16, members: Members) -> Self {
        let has = |group| members.intersects(group);
        let bank = match (has(Members::SCALAR), has(Members::VGPR), has(Members::AGPR)) {
            _ if bits == 1 => Bank::LaneBoolean,
            (true, true, _) => Bank::VectorOrScalar,
            (_, true, true) => Bank::VectorOrAccumulator,
            (_, true, false) => Bank::Vector,
            (_, false, true) => Bank::Accumulator,
            (_, false, false) => Bank::Scalar,
        };
        Self(Box::leak(Box::new(Info { name: name.leak(), bank, bits, members })))
    }

    /// The class that MIR spells so.
    pub fn named(name: &str) -> Option<Self> {
        BY_NAME.get(name).copied().or_else(|| Self::derived(name))
    }

    /// The class of a name that the program itself spells.
    ///
    /// # Panics
    /// If there is no such class.
    pub fn known(name: &'static str) -> Self {
        Self::named(name).unwrap_or_else(|| panic!("no register class is named {name}"))
    }

    /// LLVM derives further classes, named `A_and_B` and `A_with_SUB_in_B`, as it needs them.
    fn derived(name: &str) -> Option<Self> {
        static DERIVED: LazyLock<Mutex<FxHashMap<&str, RegClass>>> = LazyLock::new(Mutex::default);
        let mut derived = DERIVED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&class) = derived.get(name) {
            return Some(class);
        }
        let (mut bits, mut members) = (0, Members::all());
        for factor in name.split("_and_") {
            let mut parts = factor.split("_with_");
            let base = BY_NAME.get(parts.next()?)?.0;
            bits = base.bits;
            members &= base.members;
            for (_, inner) in parts.filter_map(|part| part.split_once("_in_")) {
                members &= BY_NAME.get(inner)?.0.members | Members::ODD;
            }
        }
        let class = Self::leak(name.into(), bits, members);
        derived.insert(class.name(), class);
        Some(class)
    }

    /// The usual class for values of this bank and size on `target`: `sreg_32`, `sgpr_128`, `vreg_64_align2`.
    pub fn of(bank: Bank, bits: u32, target: Target) -> Option<Self> {
        let odd = if bits > 32 && !target.has(Feature::AlignedVgprs) { Members::ODD } else { Members::empty() };
        let members = match (bank, bits) {
            (Bank::LaneBoolean, _) => return Self::named("vreg_1"),
            (Bank::Scalar, 32) => Members::SCALAR,
            (Bank::Scalar, 64) => Members::SCALAR - Members::M0,
            (Bank::Scalar, _) => Members::SGPR,
            (Bank::Vector, _) => Members::VGPR | odd,
            (Bank::Accumulator, _) => Members::AGPR | odd,
            (Bank::VectorOrAccumulator, _) => Members::VGPR | Members::AGPR | odd,
            (Bank::VectorOrScalar, _) => (Members::all() - Members::AGPR - Members::ODD) | odd,
        };
        Self::largest(bits, members).filter(|class| class.bank() == bank)
    }

    /// The largest class of this size whose members all lie in `within`.
    fn largest(bits: u32, within: Members) -> Option<Self> {
        BY_SIZE.get(&bits)?.iter().find(|class| within.contains(class.0.members)).copied()
    }

    /// The name as MIR spells it.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The kind of register that it holds.
    pub fn bank(self) -> Bank {
        self.0.bank
    }

    /// The size of its registers.
    pub fn bits(self) -> u32 {
        self.0.bits.into()
    }

    /// The number of dwords that the first register of each member is a multiple of.
    pub fn alignment(self) -> u32 {
        match (self.bank(), self.bits()) {
            (_, ..=32) => 1,
            (Bank::Scalar, 96..) => 4,
            _ if self.0.members.contains(Members::ODD) => 1,
            _ => 2,
        }
    }

    /// Whether `reg` is a member.
    pub fn contains(self, reg: PhysReg) -> bool {
        let (first, last) = (reg.first / 2, (reg.first + reg.halves).saturating_sub(1) / 2);
        let odd = if reg.halves > 2 && first % 2 == 1 { Members::ODD } else { Members::empty() };
        let needs = match reg.file {
            RegFile::Vgpr if last < 128 => Members::VGPR_BELOW_128 | odd,
            RegFile::Vgpr if last < 256 => Members::VGPR_BELOW_256 | odd,
            RegFile::Vgpr => Members::VGPR | odd,
            RegFile::Agpr => Members::AGPR | odd,
            RegFile::Sgpr | RegFile::Ttmp if !reg.is_aligned_scalar() => return false,
            RegFile::Sgpr if last < 30 => Members::SGPR_BELOW_30,
            RegFile::Sgpr if first >= 36 && last < 64 => Members::SGPR_36_TO_63,
            RegFile::Sgpr => Members::SGPR,
            RegFile::Ttmp => Members::TTMP,
            RegFile::Special => match reg {
                PhysReg::EXEC => Members::EXEC,
                _ if PhysReg::EXEC_LO.contains(reg) => Members::EXEC_LO,
                _ if PhysReg::EXEC_HI.contains(reg) => Members::EXEC_HI,
                _ if PhysReg::M0.contains(reg) => Members::M0,
                _ if reg.is_null() => Members::NULL,
                PhysReg::LDS_DIRECT => Members::LDS_DIRECT,
                PhysReg::SCC | PhysReg::MODE => return false,
                // These stand for SGPRs that are chosen later.
                PhysReg::PRIVATE_RSRC | PhysReg::STACK_POINTER | PhysReg::FRAME_POINTER => Members::SGPR,
                _ => Members::NAMED,
            },
        };
        reg.bits() == self.bits() && self.0.members.contains(needs)
    }

    /// Whether every member is a member of `other`. A class is its own subclass.
    pub fn is_subclass_of(self, other: Self) -> bool {
        self.bits() == other.bits() && other.0.members.contains(self.0.members)
    }

    /// The largest class that is a subclass of both.
    pub fn common_subclass(self, other: Self) -> Option<Self> {
        if self.is_subclass_of(other) {
            Some(self)
        } else if other.is_subclass_of(self) {
            Some(other)
        } else if self.bits() == other.bits() {
            Self::largest(self.bits(), self.0.members & other.0.members)
        } else {
            None
        }
    }

    /// The smallest class that holds the part `sub` of every member, or `None` if members have no such part.
    pub fn part(self, sub: SubReg) -> Option<Self> {
        let first = u32::from(sub.first / 2);
        let scalar_alignment = match sub.bits() {
            ..=32 => 1,
            64 => 2,
            _ => 4,
        };
        if u32::from(sub.end()) * 16 > self.bits() || (self.bank() == Bank::Scalar && first % scalar_alignment != 0) {
            return None;
        }
        let mut members = self.0.members;
        let vector = members.intersects(Members::VGPR | Members::AGPR);
        members.set(Members::ODD, vector && sub.bits() > 32 && (members.contains(Members::ODD) || first % 2 == 1));
        let holding = BY_SIZE.get(&sub.bits())?.iter().filter(|class| class.0.members.contains(members));
        holding.min_by_key(|class| class.0.members.bits().count_ones()).copied()
    }
}

impl PartialEq for RegClass {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for RegClass {}

impl Hash for RegClass {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}

impl fmt::Display for RegClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}

impl fmt::Debug for RegClass {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.name())
    }
}
