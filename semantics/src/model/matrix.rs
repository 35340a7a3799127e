//! Matrix products, and where the lanes hold each element.
//!
//! A lane's registers are a little-endian run of *items*, each as wide as an element. Integer products are exact, and
//! `f64` ones are a chain of fused multiply-adds. Narrower floats are summed in `f64` and rounded once, which is close
//! to the hardware but not the same.

use crate::concrete::LANES;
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
        matches!(self.layout, Layout::Cdna { cbsz: 0, .. } | Layout::Rdna4)
            && matches!(self.elements[2], Element::Float(Format::F64) | Element::Signed(_))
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

    /// The block whose A stands in for that of `block`.
    ///
    /// As in AMD's matrix instruction calculator, each run of 2^`cbsz` blocks shares one. The CDNA3 manual's formula
    /// differs where there are several runs, so no result with a broadcast counts as exact.
    fn block_of_a(self, block: usize) -> usize {
        match self.layout {
            Layout::Cdna { cbsz, abid, .. } if self.elements[2].width() == 32 => {
                (block >> cbsz << cbsz) + usize::from(abid)
            }
            _ => block,
        }
    }

    /// The lane that supplies the part of B that the layout puts in `lane`.
    fn lane_of_b(self, lane: usize) -> usize {
        match self.layout {
            Layout::Cdna { blgp, .. } if self.elements[2].width() == 32 => match usize::from(blgp) {
                0 => lane,
                half @ (1 | 2) => lane % 32 + 32 * (half - 1),
                3 => (lane + 16) % 64,
                quarter => lane % 16 + 16 * (quarter % 4),
            },
            _ => lane,
        }
    }

    /// On `f64`, `blgp` has a bit for each of A, B and C that negates it.
    fn is_negated(self, matrix: usize) -> bool {
        matches!(self.layout, Layout::Cdna { blgp, .. } if self.elements[2].width() == 64 && blgp >> matrix & 1 != 0)
    }

    pub(super) fn evaluate(self, dword: usize, lane: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
        let element = |item| self.element(lane, item, arg);
        match self.elements[2].width() {
            64 => element(dword / 2) >> (dword % 2 * 32) & ones(32),
            16 if self.layout == Layout::Rdna4 => element(2 * dword) | element(2 * dword + 1) << 16,
            _ => element(dword),
        }
    }

    /// The first dwords of the result in each lane, from those of A, B and C. It is what [`Self::evaluate`] gives, but each
    /// factor is decoded once, and a row's sums are formed side by side.
    pub(crate) fn multiply(self, args: &[[u64; LANES]], dwords: usize) -> Vec<[u64; LANES]> {
        let (size, depth, lanes) = (usize::from(self.size), usize::from(self.depth), usize::from(self.wave_size));
        let (arg, items) = (|dword: usize, lane: usize| args[dword][lane], self.factor_items());
        let mut factors = [vec![0.0; lanes * items], vec![0.0; lanes * items]];
        for (matrix, values) in factors.iter_mut().enumerate() {
            for (item, row) in values.chunks_exact_mut(lanes).enumerate() {
                (0..lanes).for_each(|lane| row[lane] = self.fetch(matrix, lane, item, &arg));
            }
        }
        let width = self.elements[2].width();
        let mut results = vec![[0; LANES]; dwords.next_multiple_of(width.div_ceil(32))];
        let stride = if self.layout == Layout::Rdna3 { 32 } else { width };
        // For the lanes that share a block and its factors: where each column of A begins, and B.
        let (mut loaded, mut columns, mut b) = (None, vec![0; depth], vec![0.0; depth * size]);
        for first in (0..lanes).step_by(size) {
            for item in 0..results.len() * 32 / stride {
                let (block, row) = self.block_and_row(first, item);
                let owner = (block, if self.layout == Layout::Rdna3 { first } else { 0 });
                for k in 0..if loaded.replace(owner) == Some(owner) { 0 } else { depth } {
                    let ((a_lane, item), b_lane) =
                        (self.factor(self.block_of_a(block), 0, k, first), self.factor(block, 0, k, first).0);
                    columns[k] = item * lanes + a_lane;
                    (0..size).for_each(|at| b[k * size + at] = factors[1][item * lanes + self.lane_of_b(b_lane + at)]);
                }
                let sums = &mut [0.0; 32][..size];
                (0..size).for_each(|column| sums[column] = self.fetch(2, first + column, item, &arg));
                for (&column, b) in columns.iter().zip(b.chunks_exact(size)) {
                    add_multiple(sums, factors[0][column + row], b, width == 64);
                }
                for (lane, &sum) in (first..).zip(&*sums) {
                    let (bits, dword) = (self.encode(sum), item * stride / 32);
                    results[dword][lane] |= (bits & ones(32)) << (item * stride % 32);
                    if width == 64 {
                        results[dword + 1][lane] = bits >> 32;
                    }
                }
            }
        }
        results
    }

    #[inline(always)]
    fn fetch(self, matrix: usize, lane: usize, item: usize, arg: &(impl Fn(usize, usize) -> u64 + ?Sized)) -> f64 {
        let width = self.elements[matrix].width();
        let stride = if matrix == 2 && self.layout == Layout::Rdna3 { 32 } else { width };
        let dword = matrix * self.factor_dwords() + item * stride / 32;
        let high = if width == 64 { arg(dword + 1, lane) << 32 } else { 0 };
        let value = self.elements[matrix].decode(high | arg(dword, lane) >> (item * stride % 32) & ones(width as u8));
        if self.is_negated(matrix) { -value } else { value }
    }

    #[inline(always)]
    fn encode(self, sum: f64) -> u64 {
        match self.elements[2] {
            Element::Float(format) if sum.is_nan() => format.encode(f64::NAN),
            Element::Float(Format::F32) => (sum as f32).to_bits().into(),
            Element::Float(format) => format.encode(sum),
            _ => sum as i64 as u64 & ones(32),
        }
    }

    fn element(self, lane: usize, item: usize, arg: &dyn Fn(usize, usize) -> u64) -> u64 {
        let fetch = |matrix, lane, item| self.fetch(matrix, lane, item, arg);
        let (block, row) = self.block_and_row(lane, item);
        let column = lane % usize::from(self.size);
        let sum = (0..self.depth.into()).fold(fetch(2, lane, item), |sum, k| {
            let (a_lane, item) = self.factor(self.block_of_a(block), row, k, lane);
            let b_lane = self.lane_of_b(self.factor(block, column, k, lane).0);
            fetch(0, a_lane, item).mul_add(fetch(1, b_lane, item), sum)
        });
        self.encode(sum)
    }
}

/// A product of two narrower numbers is exact in `f64`, so only one of `f64`s must be fused.
#[inline(always)]
fn add_multiple(sums: &mut [f64], factor: f64, row: &[f64], fuses: bool) {
    match fuses {
        true => sums.iter_mut().zip(row).for_each(|(sum, &other)| *sum = factor.mul_add(other, *sum)),
        false => sums.iter_mut().zip(row).for_each(|(sum, &other)| *sum += factor * other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::concrete::mix;

    #[test]
    fn a_whole_product_has_the_elements_of_each_lane() {
        let [half, single, double] = [Format::F16, Format::F32, Format::F64].map(Element::Float);
        let cdna = |blocks, cbsz, abid, blgp| Layout::Cdna { blocks, cbsz, abid, blgp };
        for (layout, wave_size, size, depth, elements, dwords) in [
            (cdna(1, 0, 0, 0), 64, 32, 8, [half, half, single], 16),
            (cdna(4, 1, 1, 3), 64, 16, 4, [half, half, single], 16),
            (cdna(16, 2, 3, 5), 64, 4, 4, [Element::Signed(8), Element::Signed(8), Element::Signed(32)], 4),
            (cdna(4, 0, 0, 5), 64, 4, 4, [double; 3], 2),
            (cdna(1, 0, 0, 0), 64, 16, 4, [double; 3], 8),
            (Layout::Rdna3, 32, 16, 16, [half; 3], 8),
            (Layout::Rdna4, 64, 16, 16, [half; 3], 2),
        ] {
            let matrix = Matrix { layout, wave_size, size, depth, elements };
            let row = |dword: usize| std::array::from_fn(|lane| mix(dword as u64, lane as u64) & 0xbfff_bfff);
            let args: Vec<_> = (0..2 * matrix.factor_dwords() + dwords).map(row).collect();
            for (dword, row) in matrix.multiply(&args, dwords).iter().enumerate() {
                let each = (0..wave_size.into()).map(|lane| matrix.evaluate(dword, lane, &|arg, lane| args[arg][lane]));
                assert_eq!(row[..wave_size.into()], each.collect::<Vec<_>>(), "{matrix:?}");
            }
        }
    }
}
