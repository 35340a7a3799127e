//! The immediates of an instruction that are fields of its encoding. Plain ones come from the text, and those that the
//! disassembler prints by symbolic names from the encoded words.

use gcn_tv_mir::{Encoding, Feature, Generation, Opcode, Role, Target};

use super::token::{Argument, Tokens, Value, integer};
use crate::waits::Counter;

pub(super) struct Fields<'a, 't> {
    pub opcode: Opcode,
    pub target: Target,
    pub tokens: &'a Tokens<'t>,
    pub words: &'a [u32],
    pub sources: [Option<Argument>; 3],
    /// The number among the arguments that stands for a field.
    pub number: Option<i64>,
}

const SDWA_PARTS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
const SDWA_UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
const DIMENSIONS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];
const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

impl Fields<'_, '_> {
    /// The field at `position` of the row, or `None` if it cannot be told.
    pub fn value(&self, position: usize) -> Option<i64> {
        let tokens = self.tokens;
        let flag = |name| i64::from(tokens.has(name));
        let number = |name, default| tokens.word(name).map_or(Some(default), integer);
        let named = |name, names: &[&str], default| match tokens.word(name) {
            Some(word) => names
                .iter()
                .position(|known| word.trim_start_matches("SQ_RSRC_IMG_").eq_ignore_ascii_case(known))
                .map(|at| at as i64),
            None => Some(default),
        };
        Some(match self.opcode.operands[position].role {
            Role::Src0Modifiers => self.modifiers(0),
            Role::Src1Modifiers => self.modifiers(1),
            Role::Src2Modifiers => self.modifiers(2),
            Role::Clamp => flag("clamp"),
            Role::Omod if tokens.has("div") => 3,
            Role::Omod => number("mul", 0)? / 2,
            Role::OpSel | Role::OpSelHi | Role::NegLo | Role::NegHi | Role::Swizzle => 0,
            Role::ByteSel => number("byte_sel", 0)?,
            Role::BitOp => number("bitop3", 0)?,
            Role::DstSel => named("dst_sel", &SDWA_PARTS, 6)?,
            Role::Src0Sel => named("src0_sel", &SDWA_PARTS, 6)?,
            Role::Src1Sel => named("src1_sel", &SDWA_PARTS, 6)?,
            Role::DstUnused => named("dst_unused", &SDWA_UNUSED, 2)?,
            Role::DppCtrl => self.words.last().map_or(0, |word| word >> 8 & 0x1ff).into(),
            Role::RowMask => number("row_mask", 15)?,
            Role::BankMask => number("bank_mask", 15)?,
            Role::BoundCtrl => flag("bound_ctrl"),
            Role::FetchInactive if self.opcode.encoding == Encoding::Dpp8 => 0xe9 + flag("fi"),
            Role::FetchInactive => flag("fi"),
            Role::Cbsz => number("cbsz", 0)?,
            Role::Abid => number("abid", 0)?,
            Role::Blgp => tokens.list("neg", 1).or(number("blgp", 0))?,
            Role::Imm if self.opcode.encoding == Encoding::Dpp8 => tokens.list("dpp8", 3)?,
            Role::Src0 => self.number?,
            Role::Imm | Role::Target => self.scalar_immediate()?,
            Role::Offset if self.opcode.name == "DS_SWIZZLE_B32" => {
                self.words.first().map_or(0, |word| word & 0xffff).into()
            }
            Role::Offset => self.number.unwrap_or(0).checked_add(number("offset", 0)?)?,
            Role::Offset0 => number("offset0", 0)?,
            Role::Offset1 => number("offset1", 0)?,
            Role::Gds => flag("gds"),
            Role::CachePolicy => self.cache_policy() | named("scope", &SCOPES, 0)? << 3,
            Role::Format => match self.words {
                [_, second, _] => (second >> 23 & 0x7f).into(),
                [first, ..] => (first >> 19 & 0x7f).into(),
                [] => 0,
            },
            Role::Dmask => number("dmask", 0)?,
            Role::Dim => named("dim", &DIMENSIONS, 0)?,
            Role::Unorm => flag("unorm"),
            Role::R128 if self.target.generation() < Generation::Gfx10 => flag("r128") | flag("a16"),
            Role::R128 => flag("r128"),
            Role::A16 => flag("a16"),
            Role::Tfe => flag("tfe"),
            Role::Lwe => flag("lwe"),
            Role::Da => flag("da"),
            Role::D16 => flag("d16"),
            _ => self.unnamed(position)?,
        })
    }

    /// MIR keeps all that selects or negates a part of a source with that source.
    fn modifiers(&self, index: usize) -> i64 {
        let (opcode, tokens, source) = (self.opcode, self.tokens, self.sources[index]);
        let own = source.map_or(0, |it| i64::from(it.neg) | i64::from(it.abs) << 1 | i64::from(it.sext) << 4);
        let is_packed = opcode.position(Role::NegLo).is_some();
        if tokens.words.is_empty() && !is_packed {
            return own;
        }
        let bit = |name, at: usize| tokens.list(name, 1).map(|bits| bits >> at & 1);
        let high = match is_packed || opcode.position(Role::OpSelHi).is_some() {
            true => bit("op_sel_hi", index).unwrap_or((is_packed && !opcode.operation.contains("_MIX")).into()),
            // The last member of the list is the result's.
            false if index == 0 && !opcode.operation.starts_with("V_PERMLANE") => {
                let count = tokens.word("op_sel").map_or(0, |list| list.split(',').count());
                bit("op_sel", count.saturating_sub(1))
                    .filter(|_| count > self.sources.iter().flatten().count())
                    .unwrap_or(0)
            }
            false => 0,
        };
        let is_named =
            source.is_some() || tokens.word("op_sel").is_some_and(|list| list.split(',').count() > index + 1);
        let low = bit("op_sel", index).filter(|_| is_named).unwrap_or(0);
        own | bit("neg_lo", index).unwrap_or(0) | bit("neg_hi", index).unwrap_or(0) << 1 | low << 2 | high << 3
    }

    fn cache_policy(&self) -> i64 {
        let bits = self.tokens.words.iter().map(|&(name, value)| match name {
            "glc" | "sc0" => 1,
            "slc" | "nt" => 2,
            "dlc" => 4,
            "scc" | "sc1" => 16,
            "nv" => 1 << 5,
            "scale_offset" => 1 << 11,
            "th" => match value.strip_prefix("TH_ATOMIC_") {
                Some(hint) => [("RETURN", 1), ("NT", 2), ("CASCADE", 4)]
                    .iter()
                    .filter(|it| hint.contains(it.0))
                    .map(|it| it.1)
                    .sum(),
                None => match value.splitn(3, '_').nth(2).unwrap_or_default() {
                    "NT" => 1,
                    "HT" => 2,
                    "LU" | "WB" | "RT_WB" | "BYPASS" => 3,
                    "NT_RT" => 4,
                    "RT_NT" => 5,
                    "NT_HT" => 6,
                    "NT_WB" => 7,
                    _ => 0,
                },
            },
            _ => 0,
        });
        bits.fold(0, |all, bit| all | bit)
    }

    fn scalar_immediate(&self) -> Option<i64> {
        let Some(&word) = self.words.first() else {
            return match self.opcode.name {
                "S_WAITCNT" if self.number.is_none() => self.counts(),
                _ if self.opcode.position(Role::Target).is_some() => None,
                _ => self.number.or(self.tokens.words.is_empty().then_some(0)),
            };
        };
        const SOP1: u32 = 0x17d;
        const SOPC: u32 = 0x17e;
        match word >> 23 {
            SOP1 => self.number.or(Some((word & 0xff).into())),
            SOPC => Some((word >> 8 & 0xff).into()),
            _ => Some((word & 0xffff).into()),
        }
    }

    /// The operand of `s_waitcnt vmcnt(1) & lgkmcnt(0)`.
    fn counts(&self) -> Option<i64> {
        self.tokens.words.iter().filter(|word| word.0 != "&").try_fold(0xffff, |bits, (word, _)| {
            let (name, count) = word.strip_suffix(')')?.split_once('(')?;
            let counters = [("vmcnt", Counter::Load), ("lgkmcnt", Counter::Ds), ("expcnt", Counter::Exp)];
            Some(counters.iter().find(|it| it.0 == name)?.1.insert(self.target.generation(), bits, integer(count)?))
        })
    }

    /// The fields of a WMMA of gfx1250, in the order of its row.
    fn matrix_fields(&self) -> Option<Vec<i64>> {
        let (opcode, tokens) = (self.opcode, self.tokens);
        let named = |key: &str, names: &[&str]| {
            ["a", "b"].map(|side| match tokens.word(&format!("matrix_{side}_{key}")) {
                Some(word) => names.iter().position(|name| word.rsplit('_').next() == Some(name)).map(|at| at as i64),
                None => Some(0),
            })
        };
        let is_scaled = opcode.name.contains("_SCALE");
        let mut fields = Vec::new();
        fields.extend(opcode.has_word("SWMMAC").then(|| tokens.word("index_key").map_or(Some(0), integer)));
        fields.extend(
            opcode.has_word("F8F6F4").then(|| named("fmt", &["FP8", "BF8", "FP6", "BF6", "FP4"])).into_iter().flatten(),
        );
        let scales = [named("scale", &["ROW0", "ROW1"]), named("scale_fmt", &["E8", "E5M3", "E4M3"])];
        fields.extend(scales.into_iter().flatten().filter(|_| is_scaled));
        fields.extend(["matrix_a_reuse", "matrix_b_reuse", "clamp"].map(|name| Some(tokens.has(name).into())));
        fields.into_iter().collect()
    }

    /// A field without a role. Those of exports, interpolation and loads of parameters are told by their order.
    fn unnamed(&self, position: usize) -> Option<i64> {
        let (opcode, tokens) = (self.opcode, self.tokens);
        let index =
            opcode.operands[..position].iter().filter(|it| it.role == Role::Other && !it.takes_register()).count();
        let flag = |name| i64::from(tokens.has(name));
        if opcode.encoding == Encoding::Export {
            let enabled =
                tokens.arguments.iter().rev().fold(0, |bits, it| bits << 1 | i64::from(it.value != Value::Off));
            return [export_target(tokens.words.first()?.0)?, flag("vm"), flag("compr"), enabled].get(index).copied();
        }
        let mut fields = Vec::new();
        fields.extend(["p10", "p20", "p0"].iter().position(|name| tokens.has(name)).map(|at| at as i64));
        if let Some((attribute, channel)) =
            tokens.words.iter().find_map(|word| word.0.strip_prefix("attr")?.split_once('.'))
        {
            fields.extend([integer(attribute)?, "xyzw".find(channel)? as i64]);
        }
        let wait = |names: &[&str], default| names.iter().find_map(|name| tokens.number(name)).unwrap_or(default);
        match opcode.encoding {
            Encoding::DataShare => fields.extend([wait(&["wait_vdst", "wait_va_vdst"], 0), wait(&["wait_vm_vsrc"], 0)]),
            _ if opcode.has_word("inreg") => fields.push(wait(&["wait_exp"], 0)),
            Encoding::Matrix if self.target.has(Feature::Gfx1250Insts) => fields = self.matrix_fields()?,
            Encoding::Matrix => fields.push(wait(&["index_key"], 0)),
            _ if tokens.has("scale_sel") => fields.push(wait(&["scale_sel"], 0)),
            _ => fields.push(flag("high")),
        }
        Some(fields.get(index).copied().unwrap_or(0))
    }
}

fn export_target(name: &str) -> Option<i64> {
    let families =
        [("mrtz", 8), ("mrt", 0), ("null", 9), ("pos", 12), ("prim", 20), ("dual_src_blend", 21), ("param", 32)];
    let (number, first) = families.iter().find_map(|&(family, first)| Some((name.strip_prefix(family)?, first)))?;
    Some(first + if number.is_empty() { 0 } else { i64::from(number.parse::<u8>().ok()?) })
}
