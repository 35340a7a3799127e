//! Reads the operand of a wait as LLVM writes it after release 22: `.Vmcnt_0_Lgkmcnt_1`, or `.AllOff`.
//!
//! A counter that is not named has its highest value, which waits for nothing.

use crate::{Generation, Opcode};

/// A counter's name, with the bits of the immediate that hold it.
type Counter = (&'static str, u16);

fn counters(opcode: Opcode, generation: Generation) -> &'static [Counter] {
    match opcode.name {
        "S_WAITCNT" | "S_WAITCNT_soft" => match generation {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => {
                &[("Vmcnt", 0xf), ("Expcnt", 0x70), ("Lgkmcnt", 0xf00)]
            }
            Generation::Gfx9 => &[("Vmcnt", 0xc00f), ("Expcnt", 0x70), ("Lgkmcnt", 0xf00)],
            Generation::Gfx10 => &[("Vmcnt", 0xc00f), ("Expcnt", 0x70), ("Lgkmcnt", 0x3f00)],
            _ => &[("Vmcnt", 0xfc00), ("Expcnt", 0x7), ("Lgkmcnt", 0x3f0)],
        },
        "S_WAIT_LOADCNT_DSCNT" => &[("Loadcnt", 0x3f00), ("Dscnt", 0x3f)],
        "S_WAITCNT_DEPCTR" => &[
            ("VaVdst", 0xf000),
            ("VaSdst", 0xe00),
            ("VaSsrc", 0x100),
            ("HoldCnt", 0x80),
            ("VmVsrc", 0x1c),
            ("VaVcc", 0x2),
            ("SaSdst", 0x1),
        ],
        _ => &[],
    }
}

/// The bits of `value` in the places of those of `mask`, if they fit.
fn deposit(mut value: u16, mask: u16) -> Option<u16> {
    let mut bits = 0;
    for place in (0..u16::BITS).filter(|place| mask >> place & 1 != 0) {
        bits |= (value & 1) << place;
        value >>= 1;
    }
    (value == 0).then_some(bits)
}

/// The immediate that `text` stands for, if it names counters of `opcode`.
pub(super) fn immediate(opcode: Opcode, generation: Generation, text: &str) -> Option<i64> {
    let counters = counters(opcode, generation);
    let mut bits = counters.iter().map(|&(_, mask)| mask).reduce(|all, mask| all | mask)?;
    let mut words = text.strip_prefix('.')?.split('_').filter(|_| text != ".AllOff");
    while let Some(name) = words.next() {
        let &(_, mask) = counters.iter().find(|it| it.0 == name)?;
        bits = bits & !mask | deposit(words.next()?.parse().ok()?, mask)?;
    }
    Some(bits.into())
}
