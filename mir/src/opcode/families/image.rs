//! Image operations, for each size of data and address and for each generation's encoding.
//!
//! The word `sampler` says that an operation takes one, and `d16` that its data may be 16-bit.

use std::ops::RangeInclusive;

use crate::opcode::Encoding;
use crate::opcode::draft::Draft;
use crate::opcode::notation::Entry;

/// One generation's encoding.
struct Form {
    suffix: &'static str,
    gpus: &'static str,
    since: u8,
    /// The most operands that the address is spread over. The last takes all that is left.
    spread: u32,
    fields: &'static str,
}

const LEGACY: &str = "dmask unorm cpol r128 tfe lwe da";
const RDNA: &str = "dmask dim unorm cpol r128 a16 tfe lwe";
const FORMS: [Form; 8] = [
    Form { suffix: "_si", gpus: "@-7", since: 13, spread: 1, fields: LEGACY },
    Form { suffix: "", gpus: "@-908", since: 13, spread: 1, fields: LEGACY },
    Form { suffix: "_gfx90a", gpus: "@90a", since: 13, spread: 1, fields: "dmask unorm cpol r128 lwe da" },
    Form { suffix: "_gfx10", gpus: "@10-1030", since: 13, spread: 1, fields: RDNA },
    Form { suffix: "_nsa_gfx10", gpus: "@10-1030", since: 13, spread: 13, fields: RDNA },
    Form { suffix: "_gfx11", gpus: "@11-1150", since: 15, spread: 1, fields: RDNA },
    Form { suffix: "_nsa_gfx11", gpus: "@11-1150", since: 15, spread: 5, fields: RDNA },
    Form { suffix: "_gfx12", gpus: "@12", since: 18, spread: 4, fields: "dmask dim cpol r128 a16 tfe" },
];

pub(super) fn rows(entry: &Entry) -> Vec<Draft> {
    let (atomic, sampler) = (entry.is("ATOMIC"), entry.has("sampler"));
    let data_sizes: &[u32] = match () {
        _ if entry.is("CMPSWAP") && entry.since(20) => &[2, 4],
        _ if atomic => &[1, 2],
        _ if entry.is("GATHER4") || entry.is("GATHER4H") => &[2, 4, 5],
        _ => &[1, 2, 3, 4, 5],
    };
    let mut rows = Vec::new();
    for form in FORMS.iter().filter(|form| entry.since(form.since) && has_form(entry, form)) {
        let suffix = if atomic && form.suffix.is_empty() { "_vi" } else { form.suffix };
        let fields = if sampler && form.since == 18 { RDNA } else { form.fields };
        for address in address_sizes(entry, form) {
            let spread = form.spread.min(address);
            let parts = format!("{}vaddr:v:{}w", "vaddr:v:32 ".repeat(spread as usize - 1), address - spread + 1);
            for size in data_sizes {
                // Older releases name a compare-and-swap for one of its two values.
                let doubled = entry.is("CMPSWAP") && !entry.since(20);
                let data = format!("va:{}w", if doubled { size * 2 } else { *size });
                let row = (Draft::new(entry, Encoding::Image).variant(&format!("_V{size}_V{address}{suffix}")))
                    .with(&match (entry.has("stores"), atomic && !entry.is("NORTN")) {
                        (false, _) => format!("dst:{data} <-"),
                        (true, false) => format!("data0:{data}"),
                        (true, true) => format!("dst:{data} <- data0:{data}=0"),
                    })
                    .with(&parts)
                    .with("rsrc:s:256")
                    .with_if(sampler, "sampler:s:128")
                    .with(fields)
                    .with_if(entry.has("d16"), "d16");
                rows.push(row.with(form.gpus).with_if(suffix == "_vi", "@8+").with("+exec"));
            }
        }
    }
    rows
}

fn has_form(entry: &Entry, form: &Form) -> bool {
    let before_gfx11 = entry.value("@").is_some_and(|gpus| gpus.ends_with("-1030"));
    match form.suffix {
        _ if entry.has("@12") => form.since == 18,
        "_si" => entry.is("ATOMIC"),
        "_gfx90a" => !entry.is("MSAA") && (!entry.has("sampler") || entry.name == "IMAGE_SAMPLE"),
        _ => form.since == 13 || !before_gfx11,
    }
}

/// The dwords that an address takes: from one dimension in 16 bits to three in 32.
fn address_dwords(entry: &Entry) -> RangeInclusive<u32> {
    if !entry.has("sampler") {
        return 1..=4;
    }
    let count = |parts: &[&str]| parts.iter().filter(|part| entry.is(part)).count() as u32;
    let (extra, gradients) = (count(&["O", "B", "C"]), count(&["D", "CD"]));
    let widest_gradients = if entry.is("G16") { 4 } else { 6 };
    extra + 2 * gradients + 1..=extra + widest_gradients * gradients + 3 + count(&["L", "CL"])
}

fn address_sizes(entry: &Entry, form: &Form) -> Vec<u32> {
    let mut sizes: Vec<u32> = address_dwords(entry).collect();
    if form.suffix.contains("nsa") {
        sizes.retain(|&size| size > 1 && (size <= form.spread || entry.since(17)));
    } else if form.spread == 1 {
        // One tuple holds the address. It may be padded to a power of two, and must be where no class has its size.
        let (least, most) = address_dwords(entry).into_inner();
        sizes.extend((most < 8).then(|| most.next_power_of_two()));
        sizes.extend((entry.is("D") || entry.is("CD")).then(|| least - 1));
        let largest = if entry.since(16) { 12 } else { 8 };
        sizes.iter_mut().filter(|size| **size > largest).for_each(|size| *size = 16);
        sizes.sort_unstable();
        sizes.dedup();
    }
    sizes
}
