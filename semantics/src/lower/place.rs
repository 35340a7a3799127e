//! Where registers live: the slots behind each operand.

use gcn_tv_mir::{Bank, Function, PhysReg, Reg, RegFile, RegOperand, SubReg, VReg};
use rustc_hash::FxHashMap;

use crate::program::{Cell, Origin, Part, Slot, SlotInfo};

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Vector,
    /// `vreg_1`: 0 or 1 in each lane. As an operand it stands for the mask of the active lanes that hold 1.
    Boolean,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Owner {
    File(RegFile),
    /// The slots from this one on.
    Slots(u32),
}

/// A run of 16-bit halves of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    owner: Owner,
    first: u16,
    pub(super) halves: u16,
    pub(super) kind: Kind,
    /// Whether the operand says that its value does not matter.
    pub(super) undef: bool,
}

impl From<PhysReg> for Place {
    fn from(reg: PhysReg) -> Self {
        let kind = if reg.is_vector() { Kind::Vector } else { Kind::Scalar };
        Self { owner: Owner::File(reg.file), first: reg.first, halves: reg.halves, kind, undef: false }
    }
}

impl Place {
    /// The first slot of an `undef` operand that is a virtual register.
    pub(super) fn undef_slot(self) -> Option<Slot> {
        match self.owner {
            Owner::Slots(first) if self.undef => Some(Slot(first + u32::from(self.first / 2))),
            _ => None,
        }
    }

    /// `$noreg`
    pub(super) const NOWHERE: Self =
        Self { owner: Owner::Slots(0), first: 0, halves: 0, kind: Kind::Scalar, undef: true };

    /// As much of the `halves` from `first` on as lies within the place.
    pub(super) fn part(self, first: u16, halves: u16) -> Self {
        let halves = halves.min(self.halves.saturating_sub(first));
        // A Boolean has no parts, so what an illegal input takes of one is plain bits.
        let kind = if self.kind == Kind::Boolean && halves < self.halves { Kind::Vector } else { self.kind };
        Self { first: self.first + first, halves, kind, ..self }
    }

    pub(super) fn sub(self, sub: SubReg) -> Self {
        self.part(sub.first.into(), sub.halves.into())
    }

    pub(super) fn after(self, halves: u16) -> Self {
        self.part(halves, u16::MAX)
    }

    pub(super) fn dword(self, index: u16) -> Self {
        self.part(index * 2, 2)
    }

    pub(super) fn dwords(self) -> u16 {
        self.halves.div_ceil(2)
    }

    /// Whether it starts with a whole slot.
    pub(super) fn starts_whole(self) -> bool {
        self.first.is_multiple_of(2) && self.halves >= 2
    }

    /// The whole and half slots that it is made of.
    pub(super) fn pieces(self) -> impl Iterator<Item = Self> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let piece = rest.part(0, if rest.starts_whole() { 2 } else { 1 });
            rest = rest.after(piece.halves);
            (piece.halves > 0).then_some(piece)
        })
    }

    pub(super) fn contains(self, other: Self) -> bool {
        self.owner == other.owner && self.first <= other.first && other.first + other.halves <= self.first + self.halves
    }

    pub(super) fn as_physical(self) -> Option<PhysReg> {
        match self.owner {
            Owner::File(file) => Some(PhysReg { file, first: self.first, halves: self.halves }),
            Owner::Slots(_) => None,
        }
    }

    /// Whether it is a part of `reg`.
    pub(super) fn lies_in(self, reg: PhysReg) -> bool {
        Self::from(reg).contains(self)
    }
}

/// The slots of a program, made as registers are first used.
pub(super) struct Slots {
    pub(super) table: Vec<SlotInfo>,
    physical: FxHashMap<(RegFile, u16), Slot>,
    virtuals: Vec<Option<Place>>,
    /// The kind and the dwords of each generic register.
    generic: Vec<Option<(Kind, u16)>>,
}

impl Slots {
    pub(super) fn new(function: &Function, generic: Vec<Option<(Kind, u16)>>) -> Self {
        let virtuals = vec![None; function.vregs.len()];
        let mut slots = Self { table: Vec::new(), physical: FxHashMap::default(), virtuals, generic };
        let exec = [PhysReg::EXEC_LO, PhysReg::EXEC_HI].map(|half| slots.cell(half.into()).slot);
        debug_assert_eq!(exec, Slot::EXEC);
        slots
    }

    /// The place of an operand, unless its register has no class.
    pub(super) fn place(&mut self, function: &Function, operand: &RegOperand) -> Option<Place> {
        let whole = match operand.reg {
            Reg::None => return Some(Place::NOWHERE),
            Reg::Physical(reg) => reg.into(),
            Reg::Virtual(vreg) => self.virtual_place(function, vreg)?,
        };
        let undef = operand.is_undef() && !operand.is_def();
        Some(Place { undef, ..operand.sub.map_or(whole, |sub| whole.sub(sub)) })
    }

    fn virtual_place(&mut self, function: &Function, vreg: VReg) -> Option<Place> {
        if self.virtuals.get(vreg.index())?.is_none() {
            let (kind, halves) = match function[vreg].class.map(|class| (class.bank(), class.bits().div_ceil(16))) {
                None => self.generic.get(vreg.index())?.map(|(kind, dwords)| (kind, 2 * u32::from(dwords)))?,
                Some((Bank::LaneBoolean, _)) => (Kind::Boolean, 2),
                Some((Bank::Scalar, halves)) => (Kind::Scalar, halves),
                Some((_, halves)) => (Kind::Vector, halves),
            };
            self.virtuals[vreg.index()] =
                Some(self.allocate(kind, halves as u16, |dword| Origin::Virtual(vreg, dword)));
        }
        self.virtuals[vreg.index()]
    }

    /// A new register that the function cannot name.
    pub(super) fn hidden(&mut self, like: Place) -> Place {
        self.allocate(like.kind, like.halves, |_| Origin::Hidden)
    }

    fn allocate(&mut self, kind: Kind, halves: u16, origin: impl Fn(u8) -> Origin) -> Place {
        let place = Place { owner: Owner::Slots(self.table.len() as u32), first: 0, halves, kind, undef: false };
        let per_lane = kind != Kind::Scalar;
        self.table.extend((0..place.dwords()).map(|dword| SlotInfo { per_lane, origin: origin(dword as u8) }));
        place
    }

    /// The cell of one of a place's [pieces](Place::pieces).
    pub(super) fn cell(&mut self, piece: Place) -> Cell {
        let index = piece.first / 2;
        let slot = match piece.owner {
            Owner::Slots(first) => Slot(first + u32::from(index)),
            Owner::File(file) => *self.physical.entry((file, index)).or_insert_with(|| {
                let reg = PhysReg::new(file, index, 1);
                self.table.push(SlotInfo { per_lane: reg.is_vector(), origin: Origin::Physical(reg) });
                Slot(self.table.len() as u32 - 1)
            }),
        };
        let part = match (piece.halves, piece.first % 2) {
            (2, _) => Part::Whole,
            (_, 0) => Part::Low,
            _ => Part::High,
        };
        Cell { slot, part }
    }
}
