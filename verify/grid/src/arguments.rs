//! Makes up the arguments of a launch.
//!
//! Buffers have no ends, and hold moderate floats or small integers, so almost any arguments will do. Integer arguments
//! are mostly sizes and strides. They grow from launch to launch, and are at first all the same, which describes square
//! arrays.

use gcn_tv_mir::{Generation, Target};
use gcn_tv_semantics::concrete::mix;
use gcn_tv_semantics::float::Format;

use crate::{Argument, Contents, Launch, Trial};

/// Multiples of 16 that are none of a tile's size, as compilers are told of sizes; and then other numbers.
const SIZES: [u64; 10] = [80, 2064, 208, 16, 400, 8208, 5, 67, 1, 3];

/// What a parameter takes.
#[derive(Clone, Copy, Debug)]
pub enum Takes {
    /// The address of a buffer.
    Buffer,
    /// The descriptor of a buffer.
    Descriptor,
    /// An address in LDS.
    Lds,
    /// So many bytes of integers, of the second size each.
    Integers(usize, usize),
    /// So many bytes, of which the first is 0 or 1.
    Flags(usize),
    /// So many floats.
    Floats(usize, Format),
}

/// Each half is a moderate float of either format, and so is the dword. No byte is a NaN of 8 bits.
fn floats(hash: u64) -> u32 {
    hash as u32 & 0x81bf_81bf | 0x3e01_3e01
}

/// The same with a wider range, which suits f16.
fn spread_floats(hash: u64) -> u32 {
    hash as u32 & 0x87bf_87bf | 0x3801_3801
}

fn small_integers(hash: u64) -> u32 {
    hash as u32 & 15
}

/// The last word of a descriptor of dwords, with no stride, whose bounds count bytes.
fn raw_format(target: Target) -> u32 {
    match target.generation() {
        generation if generation < Generation::Gfx10 => 0x0002_7fac,
        Generation::Gfx10 => 0x3101_6fac,
        _ => 0x3001_4fac,
    }
}

type Fill = (fn(u64) -> u32, &'static str);

impl Trial<'_> {
    /// The launch with this number, and its arguments in words.
    pub(crate) fn launch(&self, number: u32) -> (Launch, Vec<String>) {
        let (mut arguments, mut words) = (Vec::new(), Vec::new());
        let seed = mix(self.seed, number.into());
        for ((name, takes), index) in self.reference.parameters.iter().zip(0..) {
            let draw = |salt: usize| mix(mix(seed, index), salt as u64);
            // Sizes mostly stand before strides, so integers that rise keep the rows of a matrix apart.
            let is_integer = |it: &&(String, Takes)| matches!(it.1, Takes::Integers(..));
            let earlier = self.reference.parameters[..index as usize].iter().filter(is_integer).count() as u64;
            let size = |element| match number {
                0 => SIZES[0] + 16 * earlier.min(2),
                1..3 => SIZES[number as usize],
                3..6 => SIZES[draw(element) as usize % 5],
                _ => SIZES[draw(element) as usize % SIZES.len()],
            };
            let bytes = |values: &[u64], size: usize| {
                values.iter().flat_map(|it| it.to_le_bytes().into_iter().take(size)).collect()
            };
            let (argument, shown) = match *takes {
                Takes::Buffer | Takes::Descriptor => {
                    let (fill, shown): Fill = match number % 2 {
                        _ if number >= 5 && draw(0) % 3 == 0 => (small_integers, "small integers"),
                        0 => (floats, "floats"),
                        _ => (spread_floats, "floats"),
                    };
                    let contents = Contents::Endless(fill, draw(1));
                    let argument = match takes {
                        Takes::Buffer => Argument::Buffer(contents),
                        _ => Argument::Descriptor(contents, [1 << 31, raw_format(self.code.function.target)]),
                    };
                    (argument, shown.into())
                }
                Takes::Lds => (Argument::Lds(8 << 10), "8 KiB of LDS".into()),
                Takes::Flags(length) => (Argument::Value(bytes(&[draw(0) & 1], length)), (draw(0) & 1).to_string()),
                Takes::Integers(length, each) => {
                    let values: Vec<_> =
                        (0..length.div_ceil(each)).map(|it| size(it) & u64::MAX >> (64 - 8 * each)).collect();
                    let mut all: Vec<u8> = bytes(&values, each);
                    all.truncate(length);
                    (Argument::Value(all), values.iter().map(u64::to_string).collect::<Vec<_>>().join(" "))
                }
                Takes::Floats(count, format) => {
                    let values: Vec<_> = (0..count).map(|it| (draw(it) % 61 + 3) as f64 / 128.0).collect();
                    let bits: Vec<_> = values.iter().map(|&it| format.encode(it)).collect();
                    let shown = values.iter().map(f64::to_string).collect::<Vec<_>>().join(" ");
                    (Argument::Value(bytes(&bits, usize::from(format.width() / 8))), shown)
                }
            };
            arguments.push(argument);
            words.push(format!("{name} = {shown}"));
        }
        (
            Launch { groups: [3, 2, 2], size: self.reference.workgroup(), dynamic_lds: self.dynamic_lds, arguments },
            words,
        )
    }
}
