//! Matrix products, and where the lanes hold each element.
//!
//! A lane's registers are a little-endian run of *items*, each as wide as an element. Integer products are exact, and
//! `f64` ones are a chain of fused multiply-adds. Narrower floats are summed in `f64` and rounded once, which is close
//! to the hardware but not the same.

use crate::float::Format;
use crate::operator::{ones, signed};

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    Float(Format),
    Signed(u8),
    Unsigned(u8),
}

impl Element {
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Float(format) => format.width().into(),
            Self::Signed(width) | Self::Unsigned(width) => width.into(),
        }
    }

    /// Sums of integer products stay far below 2^53, so they are exact as `f64` too.
    fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Float(format) => format.decode(bits),
            Self::Signed(width) => signed(bits, width) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }
}

/// The rule that spreads elements over lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// MFMA, on several independent blocks at once, with its broadcast controls.
    Cdna { blocks: u8, cbsz: u8, abid: u8, blgp: u8 },
    /// WMMA of gfx11, where each 16 lanes hold all of A and B, and each element of C has a dword.
    Rdna3,
    /// WMMA of gfx12.
    Rdna4,
}

/// The shape of a matrix instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub(crate) layout: Layout,
    pub(crate) wave_size: u8,
    /// The rows, and the columns, of C.
    pub(crate) size: u8,
    /// The columns of A, and the rows of B.
    pub(crate) depth: u8,
    /// The elements of A, B and C.
    pub(crate) elements: [Element; 3],
}

impl Matrix {
    pub(super) fn is_exact(self) -> bool {
        self.layout != Layout::Rdna3 && matches!(self.elements[2], Element::Float(Format::F64) | Element::Signed(_))
    }

    /// How many dwords of A, and of B, a lane holds.
    pub(crate) fn factor_dwords(self) -> usize {
        (self.factor_items() * self.elements[0].width()).div_ceil(32)
    }

    fn factor_items(self) -> usize {
        let elements = usize::from(self.size) * usize::from(self.depth);
        match self.layout {
            Layout::Cdna { blocks, .. } => elements * usize::from(blocks) / 64,
            Layout::Rdna3 => self.depth.into(),
            Layout::Rdna4 => elements / usize::from(self.wave_size),
        }
    }

    /// The lane and item of A's element (`line`, `k`), or of B's (`k`, `line`), as `reader` sees it.
    fn factor(self, block: usize, line: usize, k: usize, reader: usize) -> (usize, usize) {
        let items = self.factor_items();
        match self.layout {
            Layout::Cdna { blocks, .. } => {
                (line + usize::from(self.size) * (block + usize::from(blocks) * (k / items)), k % items)
            }
            Layout::Rdna3 => (reader & !15 | line, k),
            Layout::Rdna4 => match (self.elements[0].width(), self.wave_size) {
                (16, 32) => (line + 16 * (k / 4 % 2), k % 4 + 4 * (k / 8)),
                (16, _) => (line + 16 * (k / 4), k % 4),
                (_, 32) => (line + 16 * (k / 8), k % 8),
                _ => (line + 16 * (k / 8) + 32 * (k / 4 % 2), k % 4),
            },
        }
    }

    /// The block and row of the element of C that is this item of `lane`. Its column is `lane % size`.
    fn block_and_row(self, lane: usize, item: usize) -> (usize, usize) {
        let size = usize::from(self.size);
        let (group, groups) = (lane / size, usize::from(self.wave_size) / size);
        match self.layout {
            Layout::Cdna { .. } if self.elements[2].width() == 64 && size == 4 => (group % 4, group / 4),
            Layout::Cdna { .. } if self.elements[2].width() == 32 => {
                let row = item % 4 + 4 * (group + groups * (item / 4));
                (row / size, row % size)
            }
            Layout::Cdna { .. } | Layout::Rdna3 => (0, item * groups + group),
            Layout::Rdna4 => (0, item + 8 * (group % 2) + 4 * (group / 2)),
        }
    }

    /// The lanes that really supply what the layout puts in `a` and `b`, and whether A, B and C are negated.
    fn broadcast(self, a: usize, b: usize) -> (usize, usize, [bool; 3]) {
        let Layout::Cdna { cbsz, abid, blgp, .. } = self.layout else { return (a, b, [false; 3]) };
        if self.elements[2].width() == 64 {
            return (a, b, [0, 1, 2].map(|bit| blgp >> bit & 1 != 0));
        }
        let span = 64 >> cbsz;
        let b = match usize::from(blgp) {
            0 => b,
            half @ (1 | 2) => b % 32 + 32 * (half - 1),
            3 => (b + 16) % 64,
            quarter => b % 16 + 16 * (quarter % 4),
        };
        ((a % span + span * usize::from(abid)) % 64, b, [false; 3])
    }

    pub(super) fn evaluate(self, dword: usize, lane: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
        let element = |item| self.element(lane, item, arg);
        match self.elements[2].width() {
            64 => element(dword / 2) >> (dword % 2 * 32) & ones(32),
            16 if self.layout == Layout::Rdna4 => element(2 * dword) | element(2 * dword + 1) << 16,
            _ => element(dword),
        }
    }

    fn element(self, lane: usize, item: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
        let fetch = |matrix: usize, lane, item: usize, negated: bool| {
            let width = self.elements[matrix].width();
            let stride = if matrix == 2 && self.layout == Layout::Rdna3 { 32 } else { width };
            let dword = matrix * self.factor_dwords() + item * stride / 32;
            let high = if width == 64 { arg(dword + 1, lane) << 32 } else { 0 };
            let value =
                self.elements[matrix].decode(high | arg(dword, lane) >> (item * stride % 32) & ones(width as u8));
            if negated { -value } else { value }
        };
        let (block, row) = self.block_and_row(lane, item);
        let column = lane % usize::from(self.size);
        let sum = (0..self.depth.into()).fold(fetch(2, lane, item, self.broadcast(0, 0).2[2]), |sum, k| {
            let ((a_lane, item), (b_lane, _)) = (self.factor(block, row, k, lane), self.factor(block, column, k, lane));
            let (a_lane, b_lane, negated) = self.broadcast(a_lane, b_lane);
            fetch(0, a_lane, item, negated[0]).mul_add(fetch(1, b_lane, item, negated[1]), sum)
        });
        match self.elements[2] {
            Element::Float(format) => format.encode(if sum.is_nan() { f64::NAN } else { sum }),
            _ => sum as i64 as u64 & ones(32),
        }
    }
}
