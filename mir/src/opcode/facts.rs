//! What a row says of its operation beyond the operands: the unit, the stem, the types and the traits.
//!
//! These say what an opcode *is*, never what it computes: that stays with each reader, so the optimizer and the semantics
//! share no meaning. The ISA's mnemonics are regular, and are taken apart here and nowhere else. What a mnemonic does not
//! say is a word of the family's file.

use super::Encoding;

/// The part of a compute unit that executes an opcode, or the code that a pseudo-instruction stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// The scalar ALU, with program control.
    Scalar,
    /// The vector ALU, with the matrix cores.
    Vector,
    /// Scalar or vector memory, LDS, or the export unit.
    Memory,
    /// No single one.
    None,
}

/// How the bits of a [`Type`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    /// `B`
    Bits,
    /// `U`
    Unsigned,
    /// `I`
    Signed,
    /// `IU`: a modifier says which.
    EitherSign,
    /// `F`
    Float,
    /// `BF`
    BrainFloat,
    /// `FP`: a float of 8 bits or fewer.
    SmallFloat,
}

/// A type in a mnemonic, such as `U24`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// How it is read.
    pub number: Number,
    /// Its size in bits.
    pub width: u8,
}

bitflags::bitflags! {
    /// The classes that an opcode belongs to. In a family's file each is its name in lower case.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Traits: u64 {
        /// `PHI`, and GlobalISel's.
        const PHI = 1 << 0;
        /// It describes values or labels to a debugger.
        const DEBUG = 1 << 1;
        /// It names a place in the code.
        const LABEL = 1 << 2;
        /// It starts or ends the life of a frame object.
        const LIFETIME = 1 << 3;
        /// It opens or closes the frame of a call.
        const CALL_FRAME = 1 << 4;
        /// It saves a register in a frame object, or restores one.
        const SPILL = 1 << 5;
        /// Its result depends on more than its operands list, as on its place in the code.
        const HIDDEN_STATE = 1 << 6;
        /// M0 or the indexing mode selects one of its registers.
        const RELATIVE = 1 << 7;
        /// It writes EXEC without listing it.
        const UNLISTED_EXEC = 1 << 8;
        /// It kills or demotes lanes.
        const KILLS = 1 << 9;
        /// It ends the wave.
        const ENDS_WAVE = 1 << 10;
        /// It traps.
        const TRAP = 1 << 11;
        /// It signals or waits for other waves.
        const BARRIER = 1 << 12;
        /// It invalidates a cache or writes one back.
        const CACHE_CONTROL = 1 << 13;
        /// It sends a message.
        const MESSAGE = 1 << 14;
        /// It reads a hardware register or a clock.
        const GETS_REGISTER = 1 << 15;
        /// It writes a hardware register.
        const SETS_REGISTER = 1 << 16;
        /// It waits for a counter or an event.
        const WAIT = 1 << 17;
        /// It only fills a cache.
        const PREFETCH = 1 << 18;

        /// It works on each half of its operands by itself.
        const PACKED = 1 << 19;
        /// Its stem is a relation.
        const COMPARES = 1 << 20;
        /// It converts its last type to its first.
        const CONVERTS = 1 << 21;
        /// It is a dot product.
        const DOT = 1 << 22;
        /// Each source is f16 or f32, as its modifiers say.
        const MIXED = 1 << 23;
        /// Its result is the old EXEC.
        const SAVES_EXEC = 1 << 24;
        /// It interpolates an attribute.
        const INTERPOLATES = 1 << 25;
        /// It reads MODE, but LLVM knows that it raises no exception, and so never marks it `nofpexcept`.
        const QUIET = 1 << 26;

        /// It reads, changes and writes memory in one step.
        const ATOMIC = 1 << 27;
        /// It loads into LDS.
        const TO_LDS = 1 << 28;
        /// The lanes exchange what they load.
        const TRANSPOSES = 1 << 29;
        /// It loads a dword of status too.
        const STATUS = 1 << 30;
        /// A buffer format converts its components.
        const FORMATTED = 1 << 31;
        /// Its 16-bit components take a register each, as on gfx80.
        const UNPACKED = 1 << 32;
        /// Its two offsets count 64 elements each.
        const STRIDE_64 = 1 << 33;
        /// Its address is the lane's number.
        const BY_LANE = 1 << 34;
        /// It reads one channel of four texels or samples.
        const GATHERS = 1 << 35;
        /// It moves data between global memory and LDS until a wait that only the program itself places.
        const ASYNCHRONOUS = 1 << 36;
    }
}

/// What a load or a store moves for each lane and address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The number of values, or of a format's components.
    pub count: u16,
    /// The bits of each: 8, 16 or 32.
    pub width: u8,
    /// Whether a load extends the sign.
    pub signed: bool,
    /// The half of the register, if it is not the whole: 0 or 1.
    pub half: Option<u16>,
}

/// A matrix operation's result is `size` by `size`, and sums `depth` products.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixShape {
    /// M and N.
    pub size: u8,
    /// K.
    pub depth: u8,
}

/// What an image's address holds beside the coordinates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ImageAddress {
    /// Offset, bias, comparison, level and clamp, each a dword.
    pub extras: u32,
    /// The bits of each gradient, or 0 without them.
    pub gradient_bits: u32,
}

/// The facts that all forms of an operation share.
#[derive(Clone, Debug)]
pub struct Facts {
    /// Where it executes.
    pub unit: Unit,
    /// The operation without its unit, its types, and the words that only state a trait: `MUL_HI` for
    /// `V_MUL_HI_I32_I24`, `LT` for `S_CMP_LT_U32`, `MIN` for `DS_MIN_RTN_I64`, `LOAD` for `DS_READ_B64`.
    pub stem: &'static str,
    /// Its types, the result's first.
    pub types: &'static [Type],
    /// The classes that it belongs to.
    pub traits: Traits,
    /// For a load or a store, other than of an image.
    pub transfer: Option<Transfer>,
    /// For a matrix operation.
    pub matrix: Option<MatrixShape>,
    /// For an image operation.
    pub image_address: ImageAddress,
}

impl Type {
    fn named(word: &str) -> Option<Self> {
        let (letters, width) = word.split_at(word.find(|digit: char| digit.is_ascii_digit())?);
        let number = match letters {
            "B" => Number::Bits,
            "U" => Number::Unsigned,
            "I" => Number::Signed,
            "IU" => Number::EitherSign,
            "F" => Number::Float,
            "BF" => Number::BrainFloat,
            "FP" => Number::SmallFloat,
            _ => return None,
        };
        Some(Self { number, width: width.parse().ok()? })
    }

    /// Whether it is `B`, `U` or `I`.
    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Bits | Number::Unsigned | Number::Signed)
    }
}

/// The words of a mnemonic that are not accounted for yet.
struct Words(Vec<&'static str>);

impl Words {
    fn has(&self, word: &str) -> bool {
        self.0.contains(&word)
    }

    /// Removes `word`, and says whether it was there.
    fn take(&mut self, word: &str) -> bool {
        self.0.iter().position(|&own| own == word).map(|at| self.0.remove(at)).is_some()
    }

    fn take_first(&mut self, choices: &[&str]) -> bool {
        choices.iter().any(|choice| self.0.first() == Some(choice) && self.take(choice))
    }

    fn take_types(&mut self) -> Vec<Type> {
        let types = self.0.iter().filter_map(|word| Type::named(word)).collect();
        self.0.retain(|word| Type::named(word).is_none());
        types
    }
}

impl Facts {
    /// The facts of `operation`, with the traits that its family's file states.
    pub(super) fn of(operation: &'static str, encoding: Encoding, traits: Traits) -> Self {
        use Encoding::*;
        let mut words = Words(operation.split('_').collect());
        let unit = match (encoding, words.0[0]) {
            (Generic | Unknown, _) => Unit::None,
            (ScalarMemory | DataShare | Buffer | TypedBuffer | Flat | Global | Scratch | Image | Export, _) => {
                Unit::Memory
            }
            (_, "S") => Unit::Scalar,
            (_, "V" | "AV") => Unit::Vector,
            _ => Unit::None,
        };
        let (types, image_address) = Default::default();
        let mut facts = Self { unit, stem: operation, types, traits, transfer: None, matrix: None, image_address };
        let types = match encoding {
            Generic | Unknown | Export | Dual => return facts,
            Matrix => facts.read_matrix(&mut words),
            Image => facts.read_image(&mut words),
            _ if unit == Unit::Memory => facts.read_access(&mut words),
            _ => facts.read_computation(&mut words),
        };
        Self { stem: words.0.join("_").leak(), types: types.leak(), ..facts }
    }

    fn read_computation(&mut self, words: &mut Words) -> Vec<Type> {
        if words.take_first(&["V"]) {
            // A vector operation on scalars.
            words.take_first(&["S"]);
        } else {
            words.take_first(&["S", "AV", "SI"]);
        }
        self.traits.set(Traits::PACKED, words.take_first(&["PK"]));
        self.traits.set(Traits::COMPARES, words.take_first(&["CMP", "CMPX", "CMPK"]));
        self.traits.set(Traits::CONVERTS, words.has("CVT"));
        self.traits.set(Traits::SAVES_EXEC, words.has("SAVEEXEC"));
        self.traits.set(Traits::INTERPOLATES, words.has("INTERP"));
        // The marks of a pseudo-instruction, of a variant with `op_sel`, and of a tuple's size.
        for mark in ["PSEUDO", "TERMINATOR", "IMM", "DPP", "SEL", "OP"] {
            words.0.pop_if(|last| *last == mark);
        }
        words.0.pop_if(|last| last.strip_prefix('V').is_some_and(|dwords| dwords.parse::<u8>().is_ok()));
        words.take_types()
    }

    fn read_matrix(&mut self, words: &mut Words) -> Vec<Type> {
        words.take_first(&["V"]);
        for word in &mut words.0 {
            // As in `32X32X8F16`, the type of the factors may follow without an underscore.
            if let [size, _, rest] = word.splitn(3, 'X').collect::<Vec<_>>()[..] {
                let (depth, factors) = rest.split_at(rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len()));
                self.matrix =
                    size.parse().ok().zip(depth.parse().ok()).map(|(size, depth)| MatrixShape { size, depth });
                *word = factors;
            }
        }
        // gfx90a's forms with twice as many bf16 values.
        words.0.retain(|word| !matches!(*word, "" | "1K"));
        words.take_types()
    }

    fn read_image(&mut self, words: &mut Words) -> Vec<Type> {
        let extras = ["O", "B", "C", "L", "CL", "MIP"].into_iter().filter(|word| words.has(word)).count() as u32;
        let gradient_bits = match (words.has("D") || words.has("CD"), words.has("G16")) {
            (false, _) => 0,
            (true, true) => 16,
            (true, false) => 32,
        };
        self.image_address = ImageAddress { extras, gradient_bits };
        self.traits.set(Traits::ATOMIC, words.has("ATOMIC"));
        self.traits.set(Traits::GATHERS, ["GATHER4", "GATHER4H", "MSAA"].iter().any(|word| words.has(word)));
        words.0 = vec![words.0[1]];
        Vec::new()
    }

    fn read_access(&mut self, words: &mut Words) -> Vec<Type> {
        let family = words.0.remove(0);
        if family == "S" {
            words.take_first(&["BUFFER", "SCRATCH"]);
        }
        // These do more than a load, a store or an atomic does, so their whole name is their stem.
        if matches!(family, "CLUSTER" | "TENSOR") || ["ASYNC", "MONITOR", "BARRIER"].iter().any(|word| words.has(word))
        {
            self.traits.set(Traits::ASYNCHRONOUS, family == "TENSOR" || words.has("ASYNC"));
            words.0.insert(0, family);
            return Vec::new();
        }
        for word in words.0.iter_mut().filter(|word| matches!(**word, "TR4" | "TR6" | "TR8" | "TR16")) {
            *word = "TR";
        }
        words.take("RTN");
        if words.take_first(&["ATOMIC"]) || self.traits.contains(Traits::ATOMIC) {
            self.traits |= Traits::ATOMIC;
            self.traits.set(Traits::PACKED, words.take_first(&["PK"]));
            let number = if words.has("SMIN") || words.has("SMAX") { Number::Signed } else { Number::Unsigned };
            let implied = Type { number, width: if words.take("X2") { 64 } else { 32 } };
            return vec![words.take_types().pop().unwrap_or(implied)];
        }
        self.traits.set(Traits::STRIDE_64, words.has("READ2ST64") || words.has("WRITE2ST64"));
        let stem = match () {
            _ if words.take_first(&["LOAD", "READ", "READ2", "READ2ST64"]) => "LOAD",
            _ if words.take_first(&["STORE", "WRITE", "WRITE2", "WRITE2ST64"]) => "STORE",
            _ => return words.take_types(),
        };
        for (word, meant) in [
            ("LDS", Traits::TO_LDS),
            ("TR", Traits::TRANSPOSES),
            ("TFE", Traits::STATUS),
            ("FORMAT", Traits::FORMATTED),
            ("gfx80", Traits::UNPACKED),
            ("ADDTID", Traits::BY_LANE),
        ] {
            self.traits.set(meant, words.take(word));
        }
        self.transfer = self.read_transfer(words).filter(|_| !self.traits.contains(Traits::TRANSPOSES));
        words.0 = vec![stem];
        Vec::new()
    }

    /// Reads what is left of a load's or a store's name: `DWORDX2`, `B64`, `SBYTE_D16_HI`, `D16_XY`.
    fn read_transfer(&self, words: &mut Words) -> Option<Transfer> {
        let (is_half, is_high) = (words.take("D16"), words.take("HI"));
        let [size] = words.0[..] else { return None };
        let (count, width) = match size {
            _ if self.traits.contains(Traits::FORMATTED) => (size.len() as u16, if is_half { 16 } else { 32 }),
            "BYTE" | "UBYTE" | "SBYTE" | "B8" | "U8" | "I8" => (1, 8),
            "SHORT" | "USHORT" | "SSHORT" | "B16" | "U16" | "I16" => (1, 16),
            "DWORD" => (1, 32),
            _ => match size.strip_prefix("DWORDX") {
                Some(count) => (count.parse().ok()?, 32),
                None => (u16::from(Type::named(size)?.width) / 32, 32),
            },
        };
        let signed = matches!(size, "SBYTE" | "SSHORT" | "I8" | "I16");
        Some(Transfer { count, width, signed, half: is_half.then_some(is_high.into()) })
    }
}
