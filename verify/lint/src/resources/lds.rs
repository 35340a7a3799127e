//! The accesses to LDS lie within the size that the descriptor grants, as far as their addresses are known.

use std::cell::LazyCell;

use gcn_tv_mir::Role;

use super::sign;
use crate::Rule;
use crate::code::{Code, Kind};
use crate::findings::{Draft, Findings};
use crate::read::Descriptor;

/// LDS is granted in blocks of at least this many bytes.
const LDS_BLOCK: u32 = 512;

pub(super) fn check(code: &Code, descriptor: &Descriptor, findings: &mut Findings) {
    let accesses = code.all(Kind::DS | Kind::LDS_DMA | Kind::ASYNC).filter(|&at| code[at].accesses_lds());
    let Some(first) = accesses.clone().next() else { return };
    // llc keeps the instructions of a kernel that uses LDS in this mode, where its behaviour is undefined.
    if !code.chip.has_lds() && code.is_handwritten() {
        let message = "LDS is accessed, and a workgroup that is split over compute units has none";
        return findings.add(Rule::LdsSize, first, || Draft::new(message, "set `.amdhsa_tg_split 0`"));
    }
    // A compiler records only the static part, and its metadata does not always show that there is more.
    if descriptor.lds == 0 || !code.is_handwritten() {
        findings.assume("the launch adds whatever LDS is used beyond the descriptor's");
    }
    if !code.is_handwritten() {
        return;
    }
    let (values, may_be_negative) = (code.values(), LazyCell::new(|| sign::maybe_negative(code)));
    let granted = if descriptor.lds == 0 { code.chip.most_lds() } else { descriptor.lds };
    let blocks = i64::from(granted.checked_next_multiple_of(LDS_BLOCK).unwrap_or(u32::MAX));
    // Code switches an access off with an address that is far out of range.
    let is_beyond = |end: &i64| (i64::from(granted) + 1..1 << 20).contains(end);
    let sure_waves = if values.required_size().is_some() { usize::MAX } else { 1 };
    for at in accesses {
        let op = &code[at];
        let end = match values.footprint(at).filter(|footprint| footprint.base.is_none()) {
            Some(footprint) if footprint.bounds.end <= granted.into() => continue,
            Some(footprint) => {
                let sure = footprint.touches(values).iter().filter(|it| it.is_sure && it.wave < sure_waves);
                sure.map(|touch| footprint.end(touch)).rfind(is_beyond)
            }
            None if op.is(Kind::LDS_DMA) => None,
            None => (op.offsets().into_iter().max().map(|offset| offset + op.element_bytes()))
                .filter(|&end| end > blocks && !op.reg(Role::VAddr).is_some_and(&*may_be_negative)),
        };
        let Some(end) = end else {
            findings.assume("the addresses in LDS that are not known lie within its size");
            continue;
        };
        let (limit, fix) = match descriptor.lds {
            0 => ("a workgroup can have", "use a lower address"),
            _ => {
                ("the descriptor grants", "raise `.amdhsa_group_segment_fixed_size`, unless each launch adds the rest")
            }
        };
        let message = format!("LDS is accessed at byte {}, and {limit} {granted} bytes", end - 1);
        findings.add(Rule::LdsSize, at, || Draft::new(message, fix));
    }
}
