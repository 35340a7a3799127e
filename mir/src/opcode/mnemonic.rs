//! Takes an operation's mnemonic apart into its [`Facts`].
//!
//! The ISA's mnemonics are regular, and are read here and nowhere else. What a mnemonic does not say is a word of the
//! family's file.

use super::{Encoding, Facts, ImageAddress, MatrixShape, Number, Traits, Transfer, Type, Unit};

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
