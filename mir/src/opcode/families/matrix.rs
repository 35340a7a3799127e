//! MFMA and WMMA, with their accumulator in either bank, tied or not, and for both wave sizes.
//!
//! The accumulator is always `Src2`. The index of a sparse operation is `Src3`.

use crate::opcode::Encoding;
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;

/// The dwords of each matrix, and the type of the result's elements.
#[derive(Clone, Copy)]
struct Shape {
    result: u32,
    a: u32,
    b: u32,
    element: &'static str,
}

impl Shape {
    fn accumulator(self, role: &str, accepts: &str) -> String {
        format!("{role}:{accepts}:{}w/{}", self.result, self.element)
    }
}

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let signature = entry.words().find_map(|word| word.strip_suffix(')')).expect("a matrix operation has a signature");
    let sizes: Vec<u32> = signature.split(['(', ',']).filter_map(|size| size.parse().ok()).collect();
    let element = match entry.name.split('_').nth(if entry.is("SCALE") { 3 } else { 2 }) {
        Some("I32") => "i32",
        Some("F64") => "f64",
        Some("F16") => "f16",
        Some("BF16") => "bf16",
        _ => "f32",
    };
    let shape = Shape { result: sizes[0], a: sizes[1], b: sizes[2], element };
    let base = Draft::new(entry, Encoding::Matrix).with("cross_lane quiet");
    if entry.has("mfma") {
        mfma(entry, &base, shape)
    } else if entry.has("smfmac") {
        let (dst, src2) = (shape.accumulator("dst", "va"), shape.accumulator("src2", "va"));
        let sources = format!("src0:va:{}w src1:va:{}w src3:v:32", shape.a, shape.b);
        vec![base.variant("_e64").with(&format!("{dst} <- {sources} cbsz abid {src2}=0 +mode +exec"))]
    } else if entry.has("wmma1250") {
        listed_wmma(entry, &base, shape)
    } else {
        wmma(entry, &base, shape)
    }
}

/// The operations of gfx1250, whose fields follow no rule. A factor whose name ends in its width has twice as many dwords.
fn listed_wmma(entry: &Entry, base: &Draft, shape: Shape) -> Vec<Draft> {
    let mut widths = entry.name.split('_').filter_map(|word| word.strip_prefix('f')?.parse::<u32>().ok());
    let [a, b] = [shape.a, shape.b].map(|dwords| widths.next().map_or(dwords, |width| 2 * width));
    let has_modifiers = |source| entry.value("mods=").is_some_and(|sources| sources.contains(source));
    let is_sparse = entry.is("SWMMAC");
    let row = |(form, tie): (&str, &str)| {
        (base.clone().variant(form).with(&format!("{} <- early_clobber +exec", shape.accumulator("dst", "v"))))
            .with_if(has_modifiers('0'), "mods0")
            .with(&format!("src0:v:{a}w"))
            .with_if(has_modifiers('1'), "mods1")
            .with(&format!("src1:v:{b}w"))
            .with_if(has_modifiers('2'), "mods2")
            .with(&(shape.accumulator("src2", if is_sparse { "v" } else { "vc" }) + tie))
            .with(&entry.value("then=").unwrap_or_default().replace(',', " "))
    };
    [("_w32_twoaddr", "=0"), ("_w32_threeaddr", "")].into_iter().take(if is_sparse { 1 } else { 2 }).map(row).collect()
}

fn mfma(entry: &Entry, base: &Draft, shape: Shape) -> Vec<Draft> {
    // A result of more than four registers may overlap the accumulator only as a whole.
    let large = shape.result > 4 && entry.since(14);
    let variants = [("", "a", false), ("_vgprcd", "v", false), ("_mac", "a", true), ("_mac_vgprcd", "v", true)];
    let variants = variants.into_iter().filter(|&(_, bank, tied)| (large || !tied) && (bank == "a" || entry.since(14)));
    let row = |(suffix, bank, tied): (&str, &str, bool)| {
        let src2 = shape.accumulator("src2", &format!("{bank}c")) + if tied { "=0" } else { "" };
        (base.clone().variant(suffix).variant("_e64"))
            .with(&format!("{} <- src0:va:{}w src1:va:{}w {src2}", shape.accumulator("dst", bank), shape.a, shape.b))
            .with(if entry.is("F8F6F4") { "cbsz blgp" } else { "cbsz abid blgp" })
            .with_if(entry.is("SCALE"), "_:svc:i32#-21 _:svc:i32#-21 _:v:i32#22+ _:v:i32#22+ _ _")
            .with_if(large && !tied && !entry.is("SCALE"), "early_clobber")
            .with_if(bank == "v", "@90a+")
            .with("+mode +exec")
    };
    variants.map(row).collect()
}

fn wmma(entry: &Entry, base: &Draft, wave32: Shape) -> Vec<Draft> {
    let gfx11 = entry.has("wmma11");
    let mut rows = Vec::new();
    for wave in ["w32", "w64"] {
        let half = |dwords: u32| if wave == "w64" { dwords.div_ceil(2) } else { dwords };
        let factor = |dwords| if gfx11 { dwords } else { half(dwords) };
        let shape = Shape { result: half(wave32.result), a: factor(wave32.a), b: factor(wave32.b), ..wave32 };
        let always_tied = entry.is("TIED") || entry.is("SWMMAC");
        for form in ["twoaddr", "threeaddr"].into_iter().take(if always_tied { 1 } else { 2 }) {
            let suffix = if gfx11 { format!("_{form}_{wave}") } else { format!("_{wave}_{form}") };
            let row = base.clone().variant(&suffix).with(&format!("@{wave} early_clobber +exec"));
            rows.push(wmma_operands(entry, row, shape, if form == "twoaddr" { "=0" } else { "" }));
        }
    }
    rows
}

fn wmma_operands(entry: &Entry, row: Draft, shape: Shape, tie: &str) -> Draft {
    let (gfx11, sparse, integer) = (entry.has("wmma11"), entry.is("SWMMAC"), shape.element == "i32");
    let eight_bit_floats = entry.is("FP8") || entry.is("BF8");
    let whole_index = sparse && entry.is("16X16X64") && shape.result == 8;
    row.with(&format!("{} <-", shape.accumulator("dst", "v")))
        .with_if(!eight_bit_floats, "mods0")
        .with(&format!("src0:v:{}w", shape.a))
        .with_if(!eight_bit_floats, "mods1")
        .with(&format!("src1:v:{}w", shape.b))
        .with_if(gfx11 || !(integer || sparse), "mods2")
        .with(&(shape.accumulator("src2", if sparse { "v" } else { "vc" }) + tie))
        .with_if(sparse, "src3:v:32")
        .with_if(sparse && !whole_index, "_")
        .with_if(integer, "clamp")
        .with_if(gfx11 && shape.element.ends_with("16"), "op_sel op_sel_hi")
        .with_if(!(sparse && eight_bit_floats), "neg_lo")
        .with_if(gfx11 || !(integer || sparse && eight_bit_floats), "neg_hi")
}
