//! How MIR spells physical registers and subregister indices.

use std::fmt;

use crate::{PhysReg, RegFile, SubReg};

const fn special(index: u16, dwords: u16) -> PhysReg {
    PhysReg::new(RegFile::Special, index, dwords)
}

/// A 64-bit register's halves are named by `_lo` and `_hi`, unless they are listed.
const SPECIAL: &[(&str, PhysReg)] = &[
    ("exec", PhysReg::EXEC),
    ("scc", PhysReg::SCC),
    ("mode", PhysReg::MODE),
    ("vcc", PhysReg::VCC),
    ("m0", PhysReg::M0),
    ("sgpr_null", PhysReg::NULL),
    ("sgpr_null_hi", special(9, 1)),
    ("sgpr_null64", PhysReg::NULL64),
    ("sgpr_null128", PhysReg::NULL128),
    ("sgpr_null256", PhysReg::NULL256),
    ("flat_scr", PhysReg::FLAT_SCR),
    ("src_shared_base", PhysReg::SHARED_BASE),
    ("src_shared_limit", PhysReg::SHARED_LIMIT),
    ("src_private_base", PhysReg::PRIVATE_BASE),
    ("src_private_limit", PhysReg::PRIVATE_LIMIT),
    ("private_rsrc_reg", PhysReg::PRIVATE_RSRC),
    ("sp_reg", PhysReg::STACK_POINTER),
    ("fp_reg", PhysReg::FRAME_POINTER),
    ("src_vccz", PhysReg::SRC_VCCZ),
    ("src_execz", PhysReg::SRC_EXECZ),
    ("src_scc", PhysReg::SRC_SCC),
    ("lds_direct", PhysReg::LDS_DIRECT),
    ("src_pops_exiting_wave_id", special(30, 1)),
    ("xnack_mask", PhysReg::XNACK_MASK),
    ("tba", special(42, 2)),
    ("tma", special(44, 2)),
    ("src_flat_scratch_base", PhysReg::FLAT_SCRATCH_BASE),
    ("pc_reg", special(48, 2)),
    ("asynccnt", special(50, 1)),
    ("tensorcnt", special(51, 1)),
];

/// Each numbered file, with its prefix and its size.
const FILES: [(RegFile, &str, u16); 4] = [
    (RegFile::Vgpr, "vgpr", 1024),
    (RegFile::Sgpr, "sgpr", 106),
    (RegFile::Agpr, "agpr", 256),
    (RegFile::Ttmp, "ttmp", 16),
];

/// The widths of tuples, in dwords, that have subregister indices such as `sub2_sub3`.
const NAMED_WIDTHS: [u8; 7] = [2, 3, 4, 5, 6, 8, 16];

/// The first index and the length of a run such as `vgpr4_vgpr5_vgpr6`.
fn run(name: &str, prefix: &str, limit: u16) -> Option<(u16, u16)> {
    let mut indices = name.split('_').map(|part| part.strip_prefix(prefix)?.parse().ok().filter(|&at| at < limit));
    let first: u16 = indices.next()??;
    let count = indices.try_fold(1, |count, index| (index? == first + count).then_some(count + 1))?;
    matches!(count, 1..=12 | 16 | 32).then_some((first, count))
}

fn write_run(out: &mut impl fmt::Write, prefix: &str, first: u16, count: u16) -> fmt::Result {
    for index in first..first + count {
        if index != first {
            out.write_char('_')?;
        }
        out.write_str(prefix)?;
        out.write_str(itoa::Buffer::new().format(index))?;
    }
    Ok(())
}

fn split_half(name: &str) -> Option<(&str, SubReg)> {
    let low = name.strip_suffix("_lo16").map(|whole| (whole, SubReg::LO16));
    low.or_else(|| Some((name.strip_suffix("_hi16")?, SubReg::HI16)))
}

fn half_name(first: u16) -> &'static str {
    if first.is_multiple_of(2) { "lo16" } else { "hi16" }
}

impl PhysReg {
    /// The register that MIR spells so, without its `$`.
    pub fn named(name: &str) -> Option<Self> {
        match split_half(name) {
            Some((whole, half)) => Self::named_dwords(whole).filter(|whole| whole.halves == 2)?.part(half),
            None => Self::named_dwords(name),
        }
    }

    fn named_dwords(name: &str) -> Option<Self> {
        let listed = |name: &str| SPECIAL.iter().find(|(known, _)| *known == name).map(|&(_, reg)| reg);
        let numbered = FILES.iter().filter(|(_, prefix, _)| name.starts_with(prefix));
        let mut numbered = numbered.filter_map(|&(file, prefix, limit)| {
            let (first, count) = run(name, prefix, limit)?;
            Some(Self::new(file, first, count)).filter(|reg| reg.is_vector() || reg.is_aligned_scalar())
        });
        numbered.next().or_else(|| listed(name)).or_else(|| {
            let (pair, half) = name.rsplit_once('_')?;
            let index = ["lo", "hi"].iter().position(|known| *known == half)?;
            listed(pair).filter(|pair| pair.halves == 4)?.part(SubReg::dwords(index as u8, 1))
        })
    }

    pub(crate) fn write(self, out: &mut impl fmt::Write) -> fmt::Result {
        if self.halves == 1 {
            Self::new(self.file, self.first / 2, 1).write(out)?;
            return write!(out, "_{}", half_name(self.first));
        }
        out.write_char('$')?;
        if let Some((_, prefix, _)) = FILES.iter().find(|(file, ..)| *file == self.file) {
            return write_run(out, prefix, self.first / 2, self.halves / 2);
        }
        let exact = SPECIAL.iter().find(|(_, reg)| *reg == self);
        match exact.or_else(|| SPECIAL.iter().find(|(_, reg)| reg.contains(self))) {
            Some((name, reg)) if *reg == self => out.write_str(name),
            Some((name, reg)) if reg.halves == 4 => {
                write!(out, "{name}_{}", if reg.first == self.first { "lo" } else { "hi" })
            }
            // MIR cannot name these, but a message may have to.
            Some((name, reg)) => write!(out, "{name}[{}]", (self.first - reg.first) / 2),
            None => write!(out, "special[{}]", self.first / 2),
        }
    }
}

/// The name in MIR, with its `$`.
impl fmt::Display for PhysReg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out)
    }
}

impl SubReg {
    /// The index that MIR spells so.
    pub fn named(name: &str) -> Option<Self> {
        let dwords = |name| {
            let (first, count) = run(name, "sub", 32)?;
            Some(Self::dwords(first as u8, count as u8))
        };
        match (name, split_half(name)) {
            ("lo16", _) => Some(Self::LO16),
            ("hi16", _) => Some(Self::HI16),
            (_, Some((whole, half))) => match dwords(whole) {
                Some(whole) => whole.compose(half).filter(|_| whole.halves == 2),
                None => Self::spelled_by_halves().find(|sub| sub.to_string() == name),
            },
            (_, None) => dwords(name),
        }
    }

    /// The index that LLVM numbers so. A test may write the number in place of `%subreg.NAME`.
    pub(crate) fn numbered(number: i64) -> Option<Self> {
        let from = |first: u8| {
            let halves = [Self::HI16, Self::LO16].map(|half| Self { first: first * 2 + half.first, ..half });
            let mut indices = [&[Self::dwords(first, 1)], &halves[..]].concat();
            indices.rotate_left(usize::from(first == 0));
            indices.extend(NAMED_WIDTHS.iter().map(|&count| Self::dwords(first, count)).filter(|sub| sub.end() <= 64));
            indices
        };
        (0..32).flat_map(from).nth(usize::try_from(number).ok()?.checked_sub(1)?)
    }

    /// The indices of the widths that LLVM has no name for, and spells as a list of their halves.
    fn spelled_by_halves() -> impl Iterator<Item = Self> {
        let widths = (7..=12).filter(|count| !NAMED_WIDTHS.contains(count));
        widths.flat_map(|count| (0..=32 - count).map(move |first| Self::dwords(first, count)))
    }

    pub(crate) fn write(self, out: &mut impl fmt::Write) -> fmt::Result {
        let first = u16::from(self.first);
        match (self.halves, first / 2) {
            (1, 0) => out.write_str(half_name(first)),
            (1, dword) => write!(out, "sub{dword}_{}", half_name(first)),
            (14 | 18..=24, _) => (self.first..self.first + self.halves).try_for_each(|half| {
                out.write_str(if half == self.first { "" } else { "_" })?;
                Self { first: half, halves: 1 }.write(out)
            }),
            (halves, dword) => write_run(out, "sub", dword, u16::from(halves / 2)),
        }
    }
}

/// The name in MIR.
impl fmt::Display for SubReg {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.write(out)
    }
}
