//! A row in the making, filled from words of the [`notation`](super::notation).

use super::facts::{Facts, Traits};
use super::notation::{Entry, for_release};
use super::series::Gpus;
use super::{Accepts, Addressing, Effects, Encoding, Opcode, OperandSpec, Role, Row, ValueType};
use crate::{Dialect, PhysReg, RegClass};

#[derive(Clone)]
pub(super) struct Draft {
    name: String,
    variant: String,
    operation: &'static str,
    dialect: Dialect,
    pub encoding: Encoding,
    addressing: Addressing,
    pub operands: Vec<OperandSpec>,
    pub results: usize,
    uses: Vec<PhysReg>,
    defs: Vec<PhysReg>,
    effects: Effects,
    traits: Traits,
    gpus: Gpus,
    halves: Option<[Opcode; 2]>,
}

impl Draft {
    pub fn blank(name: &'static str, encoding: Encoding, dialect: Dialect) -> Self {
        Self {
            name: name.into(),
            variant: name.into(),
            operation: name,
            dialect,
            encoding,
            addressing: Addressing::Plain,
            operands: Vec::new(),
            results: 0,
            uses: Vec::new(),
            defs: Vec::new(),
            effects: Effects::empty(),
            traits: Traits::empty(),
            gpus: Gpus::ALL,
            halves: None,
        }
    }

    /// A row without operands, with what the entry says of GPUs, implicit registers and effects.
    pub fn new(entry: &Entry, encoding: Encoding) -> Self {
        let mut draft = Self { operation: entry.operation(), ..Self::blank(entry.name, encoding, entry.dialect) };
        for word in entry.words() {
            draft.add_fact(word);
        }
        draft
    }

    /// A row whose entry lists its operands, after the words that the family reads itself.
    pub fn listed(entry: &Entry, encoding: Encoding, family_words: &[&str]) -> Self {
        let blank = Self { operation: entry.operation(), ..Self::blank(entry.name, encoding, entry.dialect) };
        entry.words().filter(|word| !family_words.contains(word)).fold(blank, Self::with)
    }

    #[must_use]
    pub fn with(mut self, words: &str) -> Self {
        let dialect = self.dialect;
        for word in words.split_whitespace().filter_map(|word| for_release(word, dialect)) {
            if word == "<-" {
                self.results = self.operands.len();
            } else if !self.add_fact(word) {
                self.operands.push(operand(word));
            }
        }
        self
    }

    #[must_use]
    pub fn with_if(self, condition: bool, words: &str) -> Self {
        if condition { self.with(words) } else { self }
    }

    /// Appends a suffix that all forms of this variant share.
    #[must_use]
    pub fn variant(mut self, suffix: &str) -> Self {
        self.name += suffix;
        self.variant += suffix;
        self
    }

    #[must_use]
    pub fn encoded(mut self, suffix: &str, encoding: Encoding) -> Self {
        self.name += suffix;
        Self { encoding, ..self }
    }

    #[must_use]
    pub fn addressed(mut self, suffix: &str, addressing: Addressing) -> Self {
        self.name += suffix;
        Self { addressing, ..self }
    }

    /// The row of a VOPD instruction, from each half and those of its sources that the encoding has.
    #[must_use]
    pub fn of_halves(mut self, parts: [(Opcode, Vec<OperandSpec>); 2]) -> Self {
        let halves = parts.each_ref().map(|(half, _)| *half);
        self.operands = halves.map(|half| half.operands[0]).into();
        for ((half, sources), result) in parts.into_iter().zip(0..) {
            let tied = |&source: &OperandSpec| OperandSpec { tied_to: source.tied_to.map(|_| result), ..source };
            self.operands.extend(sources.iter().map(tied));
            let new: Vec<_> = half.implicit_uses.iter().filter(|reg| !self.uses.contains(reg)).collect();
            self.uses.extend(new);
        }
        Self { results: 2, halves: Some(halves), ..self }
    }

    fn add_fact(&mut self, word: &str) -> bool {
        let register = |name| PhysReg::named(name).unwrap_or_else(|| panic!("no register is named {name}"));
        if let Some(gpus) = word.strip_prefix('@') {
            self.gpus = self.gpus & Gpus::parse(gpus);
        } else if let Some(name) = word.strip_prefix('+') {
            self.uses.push(register(name));
        } else if let Some(name) = word.strip_prefix('!') {
            self.defs.push(register(name));
        } else if let Some((_, effect)) = Effects::all().iter_names().find(|(name, _)| name.eq_ignore_ascii_case(word))
        {
            self.effects |= effect;
        } else if let Some((_, own)) = Traits::all().iter_names().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
            self.traits |= own;
        } else {
            return false;
        }
        true
    }

    pub fn finish(self) -> Row {
        Row {
            facts: Facts::of(self.operation, self.encoding, self.traits),
            name: self.name.leak(),
            variant: self.variant.leak(),
            operation: self.operation,
            dialect: self.dialect,
            encoding: self.encoding,
            addressing: self.addressing,
            operands: self.operands.leak(),
            results: self.results,
            implicit_uses: self.uses.leak(),
            implicit_defs: self.defs.leak(),
            effects: self.effects,
            gpus: self.gpus,
            halves: self.halves,
        }
    }
}

fn operand(word: &str) -> OperandSpec {
    let (word, tie) = word.split_once('=').unwrap_or((word, ""));
    let mut parts = word.split(':');
    let role = role(parts.next().unwrap_or_default());
    let accepts = parts.next().unwrap_or("f").chars().map(|letter| match letter {
        's' => Accepts::SGPR,
        'v' => Accepts::VGPR,
        'a' => Accepts::AGPR,
        'c' => Accepts::INLINE,
        'l' => Accepts::LITERAL,
        'f' => Accepts::FIELD,
        'b' => Accepts::BLOCK,
        _ => panic!("`{letter}` is no kind of operand, in {word}"),
    });
    let accepts = accepts.collect();
    let (ty, bits) = value_type(parts.next().unwrap_or("0"));
    let class = parts.next().map(|name| RegClass::named(name).unwrap_or_else(|| panic!("no class is named {name}")));
    OperandSpec { role, ty, accepts, bits, class, tied_to: tie.parse().ok() }
}

/// A type, and the size of the register that holds it.
pub(super) fn value_type(word: &str) -> (ValueType, u16) {
    use ValueType::*;
    if let Some((size, element)) = word.split_once('/') {
        return (value_type(element).0, value_type(size).1);
    }
    match word {
        "i16" => (I16, 32),
        "i32" => (I32, 32),
        "i64" => (I64, 64),
        "f16" => (F16, 32),
        "bf16" => (Bf16, 32),
        "f32" => (F32, 32),
        "f64" => (F64, 64),
        "2i16" => (PackedI16, 32),
        "2f16" => (PackedF16, 32),
        "2bf16" => (PackedBf16, 32),
        "2i32" => (PackedI32, 64),
        "2f32" => (PackedF32, 64),
        "mask" => (LaneMask, 0),
        _ => {
            let (count, unit) = word.strip_suffix('w').map_or((word, 1), |dwords| (dwords, 32));
            (Untyped, count.parse::<u16>().unwrap_or_else(|_| panic!("no type is named {word}")) * unit)
        }
    }
}

fn role(word: &str) -> Role {
    use Role::*;
    match word {
        "dst" => Dst,
        "carry" => CarryOut,
        "old" => Old,
        "untied_old" => UntiedOld,
        "src0" => Src0,
        "src1" => Src1,
        "src2" => Src2,
        "src3" => Src3,
        "mods0" => Src0Modifiers,
        "mods1" => Src1Modifiers,
        "mods2" => Src2Modifiers,
        "clamp" => Clamp,
        "omod" => Omod,
        "op_sel" => OpSel,
        "op_sel_hi" => OpSelHi,
        "neg_lo" => NegLo,
        "neg_hi" => NegHi,
        "byte_sel" => ByteSel,
        "bitop" => BitOp,
        "dst_sel" => DstSel,
        "dst_unused" => DstUnused,
        "src0_sel" => Src0Sel,
        "src1_sel" => Src1Sel,
        "dpp_ctrl" => DppCtrl,
        "row_mask" => RowMask,
        "bank_mask" => BankMask,
        "bound_ctrl" => BoundCtrl,
        "fi" => FetchInactive,
        "cbsz" => Cbsz,
        "abid" => Abid,
        "blgp" => Blgp,
        "imm" => Imm,
        "target" => Target,
        "vaddr" => VAddr,
        "saddr" => SAddr,
        "rsrc" => Resource,
        "sampler" => Sampler,
        "soffset" => SOffset,
        "offset" => Offset,
        "offset0" => Offset0,
        "offset1" => Offset1,
        "data0" => Data0,
        "data1" => Data1,
        "gds" => Gds,
        "cpol" => CachePolicy,
        "swz" => Swizzle,
        "format" => Format,
        "dmask" => Dmask,
        "dim" => Dim,
        "unorm" => Unorm,
        "r128" => R128,
        "a16" => A16,
        "tfe" => Tfe,
        "lwe" => Lwe,
        "da" => Da,
        "d16" => D16,
        "_" => Other,
        _ => panic!("no role is named {word}"),
    }
}
