//! Where a running program keeps its registers and intermediate values.

use super::bits::Bits;
use crate::operator::ones;

/// The lanes of a row. A wave of 32 ignores the upper half.
pub const LANES: usize = 64;

/// The lanes of a mask, in rising order.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// 32 bits for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(64))]
pub(super) struct Row(pub [u32; LANES]);

impl Row {
    pub const ZERO: Self = Self([0; LANES]);
}

/// How a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    /// One word for all lanes.
    Shared,
    /// One word, with a bit for each lane.
    Mask,
    /// One row.
    Narrow,
    /// Two rows, the low halves first.
    Wide,
}

impl Shape {
    /// The shape of a value of `width` bits.
    pub fn of(per_lane: bool, width: u8) -> Self {
        if per_lane { Self::per_lane(width) } else { Self::Shared }
    }

    /// The shape of a value that differs by lane.
    pub fn per_lane(width: u8) -> Self {
        match width {
            1 => Self::Mask,
            2..=32 => Self::Narrow,
            _ => Self::Wide,
        }
    }
}

/// Where a value is kept: an index into the words or the rows, as the shape says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub index: u32,
    pub shape: Shape,
    pub width: u8,
}

impl Place {
    /// The constant 0.
    pub const ZERO: Self = Self { index: 0, shape: Shape::Shared, width: 1 };
    /// EXEC as a mask, kept in step with its two registers.
    pub const ACTIVE: Self = Self { index: 1, shape: Shape::Mask, width: 1 };

    pub fn at(self) -> usize {
        self.index as usize
    }
}

/// The lanes of a row that have unknown bits. Most rows have none, or only lanes of which nothing is known, and then
/// these masks are all that is tracked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Doubt {
    /// Lanes with some unknown bit.
    pub some: u64,
    /// Those among them of which nothing is known. The others have their unknown bits in the row's shadow.
    pub all: u64,
}

impl Doubt {
    /// Nothing is known on `lanes`, and everything elsewhere.
    pub fn total(lanes: u64) -> Self {
        Self { some: lanes, all: lanes }
    }
}

/// All values of a running program.
#[derive(Clone, Debug)]
pub(super) struct Storage {
    pub words: Vec<Bits>,
    pub rows: Vec<Row>,
    pub doubts: Vec<Doubt>,
    shadows: Vec<Option<Box<Row>>>,
    /// How many values have been set one lane at a time.
    pub lane_steps: u64,
}

impl Storage {
    pub fn new(words: Vec<Bits>, rows: usize) -> Self {
        let (doubts, shadows) = (vec![Doubt::default(); rows], vec![None; rows]);
        Self { words, rows: vec![Row::ZERO; rows], doubts, shadows, lane_steps: 0 }
    }

    /// A condition, as a bit for each lane.
    #[inline]
    pub fn mask(&self, place: Place) -> Bits {
        let word = self.words[place.at()];
        if place.shape == Shape::Shared { word.spread() } else { word }
    }

    #[inline]
    pub fn doubt(&self, place: Place) -> Doubt {
        let at = place.at();
        match place.shape {
            Shape::Narrow => self.doubts[at],
            Shape::Shared => {
                let unknown = self.words[at].unknown;
                let everywhere = |holds: bool| u64::from(holds).wrapping_neg();
                Doubt { some: everywhere(unknown != 0), all: everywhere(unknown == ones(place.width)) }
            }
            Shape::Mask => Doubt::total(self.words[at].unknown),
            Shape::Wide => {
                let (low, high) = (self.doubts[at], self.doubts[at + 1]);
                Doubt { some: low.some | high.some, all: low.all & high.all }
            }
        }
    }

    /// Makes a value that differs by lane unknown on `lanes`, and known elsewhere.
    #[inline]
    pub fn set_doubt(&mut self, place: Place, lanes: u64) {
        let at = place.at();
        match place.shape {
            Shape::Narrow => self.doubts[at] = Doubt::total(lanes),
            Shape::Wide => self.doubts[at..at + 2].fill(Doubt::total(lanes)),
            Shape::Mask => self.words[at].unknown = lanes,
            Shape::Shared => self.words[at].unknown = lanes & ones(place.width),
        }
    }

    /// One lane's value.
    #[inline(always)]
    pub fn get(&self, place: Place, lane: usize) -> Bits {
        let at = place.at();
        match place.shape {
            Shape::Shared => self.words[at],
            Shape::Mask => self.words[at].field(lane as u32, 1),
            Shape::Narrow => self.element(at, lane).field(0, place.width),
            Shape::Wide => {
                let high = self.element(at + 1, lane).map(|bits| bits << 32);
                high.merge(self.element(at, lane), ones(32)).field(0, place.width)
            }
        }
    }

    /// The values of all lanes, without what is not known of them.
    pub fn spread(&self, place: Place) -> [u64; LANES] {
        let (at, keep, mut values) = (place.at(), ones(place.width), [0; LANES]);
        let low = |values: &mut [u64; LANES]| {
            values.iter_mut().zip(&self.rows[at].0).for_each(|(to, &from)| *to = u64::from(from) & keep)
        };
        match place.shape {
            Shape::Shared => values.fill(self.words[at].value),
            Shape::Mask => values.iter_mut().zip(0..).for_each(|(to, lane)| *to = self.words[at].value >> lane & 1),
            Shape::Narrow => low(&mut values),
            Shape::Wide => {
                low(&mut values);
                values.iter_mut().zip(&self.rows[at + 1].0).for_each(|(to, &from)| *to |= u64::from(from) << 32 & keep);
            }
        }
        values
    }

    /// Sets one lane's value.
    #[inline(always)]
    pub fn set(&mut self, place: Place, lane: usize, bits: Bits) {
        let at = place.at();
        self.lane_steps += 1;
        match place.shape {
            Shape::Shared => self.words[at] = bits,
            Shape::Mask => self.words[at] = self.words[at].merge(bits.spread(), 1 << lane),
            Shape::Narrow => self.set_element(at, lane, bits, place.width),
            Shape::Wide => {
                self.set_element(at, lane, bits.field(0, 32), 32);
                self.set_element(at + 1, lane, bits.field(32, 32), place.width - 32);
            }
        }
    }

    #[inline(always)]
    fn element(&self, row: usize, lane: usize) -> Bits {
        let doubt = self.doubts[row];
        let unknown = match &self.shadows[row] {
            _ if doubt.some >> lane & 1 == 0 => 0,
            Some(shadow) if doubt.all >> lane & 1 == 0 => shadow.0[lane],
            _ => u32::MAX,
        };
        Bits { value: self.rows[row].0[lane].into(), unknown: unknown.into() }
    }

    #[inline(always)]
    fn set_element(&mut self, row: usize, lane: usize, bits: Bits, width: u8) {
        self.rows[row].0[lane] = bits.value as u32;
        let (some, all) = (bits.unknown != 0, bits.unknown == ones(width));
        let doubt = &mut self.doubts[row];
        doubt.some = doubt.some & !(1 << lane) | u64::from(some) << lane;
        doubt.all = doubt.all & !(1 << lane) | u64::from(all) << lane;
        if some && !all {
            self.shadows[row].get_or_insert_with(|| Box::new(Row::ZERO)).0[lane] = bits.unknown as u32;
        }
    }
}
