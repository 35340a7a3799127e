//! Vector ALU operations in each of their encodings.
//!
//! An entry gives a signature such as `f32(f32,i32)`, and a kind: `vop2` (VOP1 too), `compare`, `vop3` or `vop3p`.
//!
//! | word | says |
//! |---|---|
//! | `mods`, `clamp`, `omod`, `op_sel`, `op_sel_hi`, `neg`, `bitop`, `byte_sel` | the fields of the 64-bit encoding |
//! | `carry` | it also writes a lane mask |
//! | `mac` | its third source is tied to the result |
//! | `keeps` | it writes part of the result, and a tied operand gives the rest |
//! | `short@GPUS`, `long@GPUS` | only these have the 32-bit, or the 64-bit, encodings |
//! | `op_sel_in_halves` | the variants of gfx11 have `op_sel`, even with whole registers |
//! | `long_halves` | the variants of gfx11 lack them |
//! | `sdwa_without_omod`, `bare_sdwa`, `plain_dpp_without_mods` | that form lacks those fields |
//! | `no_sdwa`, `no_dpp`, `no_e64_dpp`, `packed_dpp` | LLVM lacks, or has, that form |
//! | `no_encoded_dpp` | LLVM has the DPP form, but only gfx1251 does |
//! | `halves=N` | gfx11 has variants of its own. Release `N` split them into `_t16` and `_fake16` |
//! | `late` | before that release, gfx11 used the plain variant, not a `_t16` with whole registers |
//! | `only_halves`, `only_true16` | there is no plain variant, or only `_t16` is encoded |

use crate::opcode::draft::{Draft, value_type};
use crate::opcode::notation::Entry;
use crate::opcode::{Encoding, ValueType};

/// The registers that hold 16-bit values.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Registers {
    /// Whole ones, as before gfx11.
    Plain,
    /// Whole ones, of which the short encodings reach only the first 128.
    Fake16,
    /// Halves.
    True16,
}

/// One variant of an operation.
struct Variant<'a> {
    entry: &'a Entry,
    base: Draft,
    registers: Registers,
    result: &'static str,
    sources: Vec<&'static str>,
    /// A compare that writes only exec.
    exec_only: bool,
}

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let signature = entry.words().find_map(|word| word.strip_suffix(')')?.split_once('('));
    let (result, sources) = signature.expect("a vector operation has a signature");
    let mut rows = Vec::new();
    for (suffix, registers, gpus) in register_variants(entry) {
        let base = Draft::new(entry, Encoding::E64).variant(suffix).with(gpus);
        let sources = sources.split(',').collect();
        let mut variant = Variant { entry, base, registers, result, sources, exec_only: false };
        if entry.is("CMPX") {
            let base = variant.base.clone();
            variant.base = base.clone().with("@-950");
            variant.add_forms(&mut rows);
            variant.base = base.variant("_nosdst").with("@10+");
            variant.exec_only = true;
        }
        variant.add_forms(&mut rows);
    }
    rows
}

fn register_variants(entry: &Entry) -> Vec<(&'static str, Registers, &'static str)> {
    let split = entry.value("halves=").and_then(|release| release.parse().ok());
    let mut variants = match split {
        Some(release) if entry.since(release) => {
            let fake = if entry.has("only_true16") { "@none" } else { "@11+" };
            let mut both = vec![("_fake16", Registers::Fake16, fake), ("_t16", Registers::True16, "@11+")];
            // Before LLVM 20, 16-bit registers were an experiment whose layouts changed with each release.
            both.truncate(if entry.since(20) { 2 } else { 1 });
            both
        }
        Some(_) if entry.since(16) && !entry.has("late") => vec![("_t16", Registers::Fake16, "@11+")],
        _ => return vec![("", Registers::Plain, "")],
    };
    if !entry.has("only_halves") {
        variants.insert(0, ("", Registers::Plain, "@-1030"));
    }
    variants
}

fn is_half(ty: &str) -> bool {
    matches!(ty, "i16" | "f16" | "bf16")
}

impl Variant<'_> {
    fn has(&self, word: &str) -> bool {
        self.entry.has(word)
    }

    fn is_compare(&self) -> bool {
        self.has("compare")
    }

    fn is_wide(&self) -> bool {
        self.sources.iter().chain([&self.result]).any(|ty| value_type(ty).1 > 32)
    }

    fn add_forms(&self, rows: &mut Vec<Draft>) {
        let entry = self.entry;
        let long = |suffix, encoding| self.base.clone().encoded(suffix, encoding);
        if self.has("vop3p") {
            rows.push(self.long(long("", Encoding::Packed), false));
            if self.has("packed_dpp") && entry.since(15) {
                rows.push(self.long(long("_dpp", Encoding::E64Dpp).with("@11+"), true));
            }
            return;
        }
        let removed = self.is_compare() && (entry.is("F") || entry.is("T") || entry.is("TRU"));
        let half_integer = self.sources[0] == "i16";
        let gpus = if removed && half_integer {
            "@-950"
        } else if removed {
            "@-1150"
        } else {
            ""
        };
        let long = |suffix, encoding| long(suffix, encoding).with(gpus);
        let only = |word| entry.value(word).map(|gpus| format!("@{gpus}")).unwrap_or_default();
        rows.push(self.long(long("_e64", Encoding::E64).with(&only("long@")), false));
        let unencoded = self.is_wide() || self.has("no_encoded_dpp");
        let listed = entry.since(if unencoded { 22 } else { 15 }) && !(self.is_compare() && self.is_wide());
        if listed && !self.has("no_e64_dpp") {
            let gpus = if unencoded { "@1251" } else { "@11+" };
            rows.push(self.long(long("_e64_dpp", Encoding::E64Dpp).with(gpus).with(&only("long@")), true));
        }
        if self.has("vop3") || self.has("long_halves") && self.registers != Registers::Plain {
            return;
        }
        let short = |suffix, encoding| long(suffix, encoding).with(&only("short@"));
        rows.push(self.e32(short("_e32", Encoding::E32)));
        let wide_source = self.sources.iter().any(|ty| value_type(ty).1 > 32);
        let sdwa = !self.is_wide() || entry.is("PK") && !wide_source;
        if sdwa && !self.has("no_sdwa") && self.registers == Registers::Plain {
            rows.push(self.sdwa(short("_sdwa", Encoding::Sdwa).with(if self.has("mac") { "@8" } else { "@8-1030" })));
        }
        if !self.is_compare() && !self.has("no_dpp") {
            rows.push(self.dpp(short("_dpp", Encoding::Dpp).with(if self.is_wide() {
                "@90a-950,1251"
            } else {
                "@8+"
            })));
        } else if self.is_compare() && entry.since(15) && !self.is_wide() {
            rows.push(self.dpp(short("_e32_dpp", Encoding::Dpp).with("@11+")));
        }
    }

    /// The word for one operand. The short encodings of gfx11 spend a register bit on the half.
    fn operand(&self, role: &str, accepts: &str, ty: &str, short: bool) -> String {
        let accepts = if matches!(value_type(ty), (ValueType::Untyped, 33..)) { "v" } else { accepts };
        match self.registers {
            Registers::True16 if is_half(ty) && short => format!("{role}:{accepts}:16/{ty}:vgpr_16_lo128"),
            Registers::True16 if is_half(ty) => format!("{role}:{accepts}:16/{ty}"),
            Registers::Fake16 if is_half(ty) && short => format!("{role}:{accepts}:{ty}:vgpr_32_lo128"),
            _ => format!("{role}:{accepts}:{ty}"),
        }
    }

    /// The result, and in a DPP form its old value.
    fn results(&self, mut row: Draft, short: bool, dpp: bool) -> Draft {
        if self.is_compare() {
            return row.with_if(!short && !self.exec_only, "dst:s:mask <-");
        }
        row = row.with(&self.operand("dst", "v", self.result, short));
        row = row.with_if(self.has("carry") && !short, "carry:s:mask").with("<-");
        let tie_is_taken = self.has("mac") || self.has("keeps") || self.entry.is("MIX");
        match (dpp, tie_is_taken) {
            (false, _) => row,
            (true, false) => row.with(&(self.operand("old", "v", self.result, short) + "=0")),
            (true, true) if short => row,
            (true, true) => row.with(&self.operand("untied_old", "v", self.result, short)),
        }
    }

    /// The sources, each with what it accepts and whether modifiers precede it.
    fn sources(&self, mut row: Draft, short: bool, accepts: [&str; 3], mods: [bool; 3]) -> Draft {
        for (index, &ty) in self.sources.iter().enumerate() {
            if ty == "mask" {
                row = row.with_if(!short, "src2:s:mask:sreg_64_xexec");
                continue;
            }
            // The class mask has ten bits, so on gfx11 it takes a 16-bit operand.
            let half_mask = self.entry.is("CLASS") && index == 1 && self.registers != Registers::Plain;
            let ty = if half_mask && (short || self.entry.since(20)) { "i16" } else { ty };
            let tied = index == 2 && self.has("mac");
            let word = self.operand(&format!("src{index}"), if tied { "v" } else { accepts[index] }, ty, short);
            row = row.with_if(mods[index], &format!("mods{index}")).with(&(word + if tied { "=0" } else { "" }));
        }
        row
    }

    /// What the encodings without a field for a lane mask do with `$vcc`, and what all do with `$exec`.
    fn implicit(&self, row: Draft, reads_vcc: bool, writes_vcc: bool) -> Draft {
        row.with_if(reads_vcc && self.sources.contains(&"mask"), "+vcc")
            .with_if(writes_vcc && !self.exec_only && (self.has("carry") || self.is_compare()), "!vcc")
            .with_if(self.entry.is("CMPX"), "!exec")
            .with("+exec")
    }

    fn modifiers(&self, dpp: bool, short: bool) -> [bool; 3] {
        let true16 = self.registers == Registers::True16;
        let dropped = dpp && self.registers == Registers::Plain && self.has("plain_dpp_without_mods");
        let all = (self.has("mods") || true16) && !dropped;
        let class_mask_has_mods = match self.registers {
            Registers::Plain => self.exec_only && self.entry.since(20),
            _ => self.entry.since(20),
        };
        [all, all && (!self.entry.is("CLASS") || class_mask_has_mods), all && !short]
    }

    fn long(&self, row: Draft, dpp: bool) -> Draft {
        let accepts = match () {
            _ if dpp && self.entry.is("MIX") || dpp && self.has("keeps") && self.has("vop3p") => ["v", "v", "svc"],
            _ if dpp => ["v", "svc", "svc"],
            _ if self.has("no_literal") => ["svc"; 3],
            _ => ["svcl"; 3],
        };
        let selects_halves =
            self.registers == Registers::True16 || self.registers == Registers::Fake16 && self.has("op_sel_in_halves");
        let row = self.sources(self.results(row, false, dpp), false, accepts, self.modifiers(dpp, false));
        let row = row
            .with_if(self.has("clamp"), "clamp")
            .with_if(self.has("omod"), "omod")
            .with_if(self.has("keeps"), &(self.operand("old", "v", self.result, false) + "=0"))
            .with_if(self.has("byte_sel"), "byte_sel")
            .with_if(self.has("bitop"), "bitop")
            .with_if(self.has("op_sel") || selects_halves, "op_sel")
            .with_if(self.has("op_sel_hi"), "op_sel_hi")
            .with_if(self.has("neg"), "neg_lo neg_hi")
            .with_if(dpp, DPP);
        self.implicit(row, false, false)
    }

    fn e32(&self, row: Draft) -> Draft {
        let row = self.sources(self.results(row, true, false), true, ["svcl", "v", "v"], [false; 3]);
        self.implicit(row, true, true)
    }

    fn dpp(&self, row: Draft) -> Draft {
        let mut mods = self.modifiers(true, true);
        if self.has("mac") {
            mods = [true, true, false];
        }
        let row = self.sources(self.results(row, true, true), true, ["v"; 3], mods);
        self.implicit(row.with(DPP), true, true)
    }

    fn sdwa(&self, row: Draft) -> Draft {
        let compare = self.is_compare();
        let row = self.sources(self.results(row, !compare, false), true, ["svc"; 3], [true, true, false]);
        let row = row
            .with_if(!self.exec_only, "clamp")
            .with_if(self.has("omod") && !self.has("sdwa_without_omod"), "omod")
            .with_if(!compare && !self.has("bare_sdwa"), "dst_sel dst_unused")
            .with("src0_sel")
            .with_if(self.sources.len() > 1, "src1_sel");
        // A compare names its result, yet LLVM lists `$vcc` beside that of a class test.
        let lists_vcc = !compare || self.entry.is("CLASS");
        self.implicit(row, true, lists_vcc)
    }
}

const DPP: &str = "dpp_ctrl row_mask bank_mask bound_ctrl cross_lane";
