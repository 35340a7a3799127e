//! Values for each use: tame ones that take a run far, and wild ones at which code goes wrong.

use fastrand::Rng;
use gcn_tv_semantics::concrete::Input;

use super::uses::Use;

const INTEGER_CORNERS: &[u32] = &[
    0,
    1,
    2,
    3,
    4,
    15,
    16,
    31,
    32,
    33,
    63,
    64,
    65,
    0x7f,
    0x80,
    0xff,
    0x100,
    0x7fff,
    0x8000,
    0xffff,
    0x1_0000,
    0x7f_ffff,
    0x80_0000,
    0xff_ffff,
    0x100_0000,
    0x7fff_ffff,
    0x8000_0000,
    0x8000_0001,
    0xffff_0000,
    0xffff_8000,
    !15,
    !3,
    !1,
    !0,
];

/// The integers at which arithmetic overflows. So few that two or three operands meet at them.
pub(super) const EXTREMES: [u32; 5] = [0, 1, u32::MAX, 1 << 31, u32::MAX >> 1];

// Zeros, denormals, the least normal, values around 1, the greatest, infinity, and a signalling and two quiet NaNs.
const HALF_CORNERS: &[u32] =
    &[0, 1, 0x3ff, 0x400, 0x3800, 0x3bff, 0x3c00, 0x3c01, 0x7bff, 0x7c00, 0x7c01, 0x7e00, 0x7e55];
const SINGLE_CORNERS: &[u32] = &[
    0,
    1,
    0x7f_ffff,
    0x80_0000,
    0x3f00_0000,
    0x3f7f_ffff,
    0x3f80_0000,
    0x3f80_0001,
    0x4f00_0000,
    0x7f7f_ffff,
    0x7f80_0000,
    0x7f80_0001,
    0x7fc0_0000,
    0x7fc5_5555,
];
const DOUBLE_HIGH_CORNERS: &[u32] = &[
    0,
    1,
    0xf_ffff,
    0x10_0000,
    0x3fe0_0000,
    0x3fef_ffff,
    0x3ff0_0000,
    0x41e0_0000,
    0x7fef_ffff,
    0x7ff0_0000,
    0x7ff0_0001,
    0x7ff8_0000,
];

/// The last dword of a descriptor of 32-bit floats, with its channels in order and without swizzling.
const BUFFER_FLAGS: u32 = 0x3102_7fac;

/// The habits of one input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Style {
    /// Out of 256, how many of the values that the wave shares are wild. They mostly steer.
    pub wild_scalars: u8,
    /// Out of 256, how many of the other values are wild.
    pub wild_vectors: u8,
    /// The greatest tame integer.
    pub magnitude: u32,
    /// Pointers mostly point at the same few bytes.
    pub aliases: bool,
    /// Others write memory at synchronizing events.
    pub interferes: bool,
    /// Wild integers are among the [`EXTREMES`].
    pub is_extreme: bool,
}

impl Style {
    /// The first inputs are fixed, so that a few runs already cover the most common faults.
    pub fn new(rng: &mut Rng, number: u32) -> Self {
        let tame = Self {
            wild_scalars: 0,
            wild_vectors: 0,
            magnitude: 6,
            aliases: false,
            interferes: true,
            is_extreme: false,
        };
        match number {
            0 => Self { wild_vectors: 16, ..tame },
            1 => Self { wild_scalars: 100, wild_vectors: 160, ..tame },
            _ => Self {
                wild_scalars: pick(rng, &[0, 0, 16, 64, 200]),
                wild_vectors: pick(rng, &[0, 16, 64, 200]),
                magnitude: pick(rng, &[2, 4, 4, 8, 8, 20, 70, 300]),
                aliases: rng.u8(..5) == 0,
                interferes: rng.bool(),
                is_extreme: number % 16 == 6,
            },
        }
    }
}

/// The constants that wild values are made from.
#[derive(Default)]
pub(super) struct Constants {
    /// All that the functions have.
    pub all: Vec<u32>,
    /// Those that only one of them has, and those that a solver suggested.
    pub suspects: Vec<u32>,
}

pub(super) fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

/// An EXEC mask with some lane set, within `all`.
pub(super) fn exec(rng: &mut Rng, all: u64) -> u64 {
    let lane = |rng: &mut Rng| 1 << rng.u32(..all.count_ones());
    let mask = all
        & match rng.u8(..10) {
            0..3 => all,
            3 => 1,
            4 => lane(rng),
            5 => rng.u64(1..16),
            6 => lane(rng) - 1,
            7 => rng.u64(..) & rng.u64(..) & rng.u64(..),
            8 => !lane(rng),
            _ => rng.u64(..),
        };
    if mask == 0 { all } else { mask }
}

/// A value that ordinary data would have.
pub(super) fn tame(rng: &mut Rng, style: Style, used_as: Use) -> u32 {
    let sign = |rng: &mut Rng| u32::from(rng.u8(..4) == 0);
    // Short fractions keep results exact and make equal values likely.
    let fraction = |rng: &mut Rng, width: u32| rng.u32(..1 << width) & if rng.bool() { !0 } else { 3 << (width - 2) };
    let half = |rng: &mut Rng| sign(rng) << 15 | rng.u32(13..18) << 10 | fraction(rng, 10);
    match used_as {
        Use::Integer if rng.u8(..5) == 0 => 0,
        Use::Integer => rng.u32(1..=style.magnitude),
        Use::Mask => [0, 1, u32::MAX].get(rng.usize(..6)).copied().unwrap_or_else(|| rng.u32(..)),
        Use::Half => half(rng) << 16 | half(rng),
        Use::Single => sign(rng) << 31 | rng.u32(124..131) << 23 | fraction(rng, 23),
        Use::Double => rng.u32(..) * u32::from(rng.bool()),
        Use::DoubleHigh => sign(rng) << 31 | rng.u32(1020..1027) << 20 | fraction(rng, 20),
        Use::Address if style.aliases => 4 * rng.u32(..4) * u32::from(rng.bool()),
        Use::Address => 16 * rng.u32(..256),
        Use::AddressHigh if style.aliases || rng.u8(..4) == 0 => 0,
        Use::AddressHigh => rng.u32(1..0x8000),
        Use::BufferSize => pick(rng, &[0x7fff_ffff, u32::MAX, 0x10_0000]),
        Use::BufferFlags => BUFFER_FLAGS,
    }
}

/// A value near some boundary.
pub(super) fn wild(rng: &mut Rng, constants: &Constants, used_as: Use) -> u32 {
    let signed = |rng: &mut Rng, corners, sign: u32| pick(rng, corners) | u32::from(rng.bool()) << sign;
    let halves = |rng: &mut Rng| signed(rng, HALF_CORNERS, 15) << 16 | signed(rng, HALF_CORNERS, 15);
    let constant = |rng: &mut Rng| match (&constants.suspects, &constants.all) {
        (suspects, _) if !suspects.is_empty() && rng.bool() => pick(rng, suspects),
        (_, all) => rng.choice(all).copied().unwrap_or(0),
    };
    match (used_as, rng.u8(..8)) {
        // Bits that ask for swizzling stay clear.
        (Use::BufferFlags, _) => BUFFER_FLAGS ^ rng.u32(..) & 0x3007_ffff,
        (Use::BufferSize, 0..6) => 4 * rng.u32(..1100),
        (Use::AddressHigh, 0..5) => {
            let Input { shared_aperture, private_aperture, .. } = Input::default();
            pick(rng, &[shared_aperture, private_aperture]) - u32::from(rng.bool())
        }
        (Use::AddressHigh, _) => pick(rng, &[0, 0xffff, 0x3fff_0000, 0x10_0000, 0x4_0001]),
        // Just below a carry, by a little or by an offset that the function adds.
        (Use::Address, 0..3) => (4 * rng.u32(..5)).wrapping_sub(constant(rng) & !3),
        (Use::Address, 3..6) => (rng.u32(1..=16) << rng.u32(2..11)).wrapping_neg(),
        (Use::Address, 6) => pick(rng, INTEGER_CORNERS) & !3,
        (Use::Half, 0..5) => halves(rng),
        (Use::Single, 0..5) => signed(rng, SINGLE_CORNERS, 31),
        (Use::DoubleHigh, 0..5) => signed(rng, DOUBLE_HIGH_CORNERS, 31),
        (Use::Double, 0..4) => 0,
        _ => match rng.u8(..16) {
            0..4 => pick(rng, INTEGER_CORNERS),
            4..7 => constant(rng),
            7 => constant(rng).wrapping_add(pick(rng, &[1, u32::MAX])),
            8 => constant(rng).wrapping_neg(),
            9 => pick(rng, &[u32::wrapping_add, u32::wrapping_sub, |a, b| a ^ b])(constant(rng), constant(rng)),
            10 => 1 << rng.u32(..32),
            11 => signed(rng, SINGLE_CORNERS, 31),
            12 => halves(rng),
            _ => rng.u32(..),
        },
    }
}
