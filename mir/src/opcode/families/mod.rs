//! The families of opcodes: for each, a file of operations and the rule that derives their rows.

mod buffer;
mod data_share;
mod encoded;
mod flat;
mod image;
mod matrix;
mod scalar_memory;
mod vector;

use super::Encoding;
use super::draft::Draft;
use super::notation::Entry;

pub(super) struct Family {
    pub text: &'static str,
    pub rows: fn(&Entry) -> Vec<Draft>,
}

pub(super) static FAMILIES: &[Family] = &[
    Family { text: include_str!("pseudo.txt"), rows: listed },
    Family { text: include_str!("scalar.txt"), rows: listed },
    Family { text: include_str!("irregular.txt"), rows: listed },
    Family { text: include_str!("vector.txt"), rows: vector::rows },
    Family { text: include_str!("encoded.txt"), rows: encoded::rows },
    Family { text: include_str!("matrix.txt"), rows: matrix::rows },
    Family { text: include_str!("scalar_memory.txt"), rows: scalar_memory::rows },
    Family { text: include_str!("data_share.txt"), rows: data_share::rows },
    Family { text: include_str!("buffer.txt"), rows: buffer::rows },
    Family { text: include_str!("flat.txt"), rows: flat::rows },
    Family { text: include_str!("image.txt"), rows: image::rows },
];

const ENCODINGS: &[(&str, Encoding)] = &[
    ("generic", Encoding::Generic),
    ("pseudo", Encoding::Pseudo),
    ("scalar", Encoding::Scalar),
    ("e32", Encoding::E32),
    ("e64", Encoding::E64),
    ("packed", Encoding::Packed),
    ("smem", Encoding::ScalarMemory),
    ("ds", Encoding::DataShare),
    ("buffer", Encoding::Buffer),
    ("flat", Encoding::Flat),
    ("global", Encoding::Global),
    ("image", Encoding::Image),
    ("export", Encoding::Export),
];

/// The one row of an entry that names its encoding and lists its operands.
fn listed(entry: &Entry) -> Vec<Draft> {
    let (word, encoding) = ENCODINGS.iter().find(|(word, _)| entry.has(word)).expect("the section names an encoding");
    vec![Draft::listed(entry, *encoding, &[word])]
}

/// What a memory operation moves, as its name says.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    Load,
    Store,
    Atomic,
    /// A load whose data goes to LDS.
    LoadToLds,
}

impl Access {
    fn of(entry: &Entry) -> Self {
        match () {
            _ if entry.is("ATOMIC") => Self::Atomic,
            _ if entry.is("STORE") => Self::Store,
            _ if entry.is("LDS") => Self::LoadToLds,
            _ => Self::Load,
        }
    }

    fn effects(self) -> &'static str {
        match self {
            Self::Load => "loads",
            Self::Store => "stores",
            Self::Atomic => "loads stores ordered",
            Self::LoadToLds => "loads stores +m0",
        }
    }
}

/// The dwords of data that the name of a memory operation implies, unless a word `dwords=N` says otherwise.
fn data_dwords(entry: &Entry) -> u32 {
    let of_word = |word: &str| match word {
        "X2" | "F64" | "B64" | "XY" => Some(2),
        "XYZ" => Some(3),
        "XYZW" => Some(4),
        _ => word.strip_prefix("DWORDX")?.parse().ok(),
    };
    let dwords = entry.value("dwords=").and_then(|count| count.parse().ok());
    let dwords: u32 = dwords.or_else(|| entry.name.split('_').find_map(of_word)).unwrap_or(1);
    let packed = entry.is("FORMAT") && entry.is("D16") && !entry.is("gfx80");
    if packed { dwords.div_ceil(2) } else { dwords * if entry.name.contains("CMPSWAP") { 2 } else { 1 } }
}

/// Whether a load fills half a register and may keep the other.
fn loads_half(entry: &Entry) -> bool {
    entry.is("D16") && !entry.is("FORMAT")
}
