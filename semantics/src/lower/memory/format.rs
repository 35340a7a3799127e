//! Typed buffers, whose instructions name the format of the elements in memory.

use gcn_tv_mir::{Generation, Role, Transfer};

use super::Location;
use crate::lower::bits::Bits;
use crate::lower::context::Context;
use crate::program::{Assumption, Nature};

// How a component's bits stand for a number, as the `nfmt` field counts. The others are normalized and scaled.
const UINT: u8 = 4;
const SINT: u8 = 5;
const FLOAT: u8 = 7;

const FIXED: &[u8] = &[0, 1, 2, 3, UINT, SINT];
const ANY: &[u8] = &[0, 1, 2, 3, UINT, SINT, FLOAT];
const WHOLE: &[u8] = &[UINT, SINT, FLOAT];

/// From `dfmt` 1 on: the number and width of the components, with 0 for uneven ones, and the kinds of number that gfx10
/// and then gfx11 have them in. Those targets count through the combinations.
const LAYOUTS: [(u16, u8, &[u8], &[u8]); 14] = [
    (1, 8, FIXED, FIXED),
    (1, 16, ANY, ANY),
    (2, 8, FIXED, FIXED),
    (1, 32, WHOLE, WHOLE),
    (2, 16, ANY, ANY),
    (3, 0, ANY, &[FLOAT]),
    (3, 0, ANY, &[FLOAT]),
    (4, 0, FIXED, &[0, 1, UINT, SINT]),
    (4, 0, FIXED, FIXED),
    (4, 8, FIXED, FIXED),
    (2, 32, WHOLE, WHOLE),
    (4, 16, ANY, ANY),
    (3, 32, WHOLE, WHOLE),
    (4, 32, WHOLE, WHOLE),
];

/// What a typed access moves.
#[derive(Clone, Copy)]
pub(super) struct Components {
    in_registers: u16,
    in_memory: u16,
    width: u8,
    number: u8,
}

impl Components {
    /// For a typed buffer's access with a register for each component.
    pub(super) fn of(cx: Context, moved: Transfer) -> Option<Self> {
        let in_registers = (cx.has(Role::Format) && moved.half.is_none()).then_some(moved.count)?;
        let format = cx.field(Role::Format) as usize;
        let (in_memory, width, number) = match cx.generation() {
            generation if generation < Generation::Gfx10 => {
                let &(count, width, ..) = LAYOUTS.get((format & 15).checked_sub(1)?)?;
                (count, width, (format >> 4) as u8 & 7)
            }
            generation => {
                let mut formats = LAYOUTS.iter().flat_map(|&(count, width, gfx10, gfx11)| {
                    let numbers = if generation == Generation::Gfx10 { gfx10 } else { gfx11 };
                    numbers.iter().map(move |&number| (count, width, number))
                });
                formats.nth(format.checked_sub(1)?)?
            }
        };
        // What a store puts in components that it has no data for is not known.
        let is_known = width != 0 && (cx.has(Role::Dst) || in_registers >= in_memory);
        is_known.then_some(Self { in_registers, in_memory, width, number })
    }

    fn is_integer(self) -> bool {
        self.number == UINT || self.number == SINT
    }

    /// A component in the other of its two forms, which has `width` bits.
    fn converted<'a>(self, cx: Context<'a>, value: Bits<'a>, width: u8) -> Bits<'a> {
        if self.width == 32 && WHOLE.contains(&self.number) || width == 32 && self.is_integer() {
            return value.extend(width, self.number == SINT);
        }
        let direction = if cx.has(Role::Dst) { "from" } else { "to" };
        let name = format!("{direction} {} bits in number format {}", self.width, self.number);
        cx.core(&name, &[value], None, Nature::Unmodelled).get(0, width)
    }

    pub(super) fn run(self, location: &Location) {
        let cx = location.cx;
        // The hardware checks the range of all components at once, which differs only at the buffer's end.
        cx.assume(cx.always(), cx.always(), Assumption::WholeElement);
        if cx.has(Role::Data0) {
            let data = cx.source_dwords(cx.position(Role::Data0), self.in_memory, 32);
            return location
                .store_all(&data.into_iter().map(|it| self.converted(cx, it, self.width)).collect::<Vec<_>>());
        }
        let loaded = location.load_all(self.in_memory.min(self.in_registers).into(), self.width);
        let component = |index: u16| match loaded.get(usize::from(index)) {
            Some(&bits) => self.converted(cx, bits, 32),
            None => cx.constant(0, 32),
        };
        cx.write_dwords(cx.result(Role::Dst), (0..self.in_registers).map(component));
    }
}
