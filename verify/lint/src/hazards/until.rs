//! Hazards that no distance ends, only some instruction.

use gcn_tv_mir::{PhysReg, RegFile};

use crate::Rule;
use crate::chip::Chip;
use crate::code::{Access, Code, Kind, Op};
use crate::findings::{Draft, Findings};

/// A producer opens a set of bits, usually scalar registers. They stay open until an instruction closes them all, and
/// a consumer that meets an open one breaks the rule.
pub(crate) struct Until {
    pub rule: Rule,
    pub message: &'static str,
    pub fix: fn(&Chip) -> String,
    pub producer: Kind,
    pub opens: fn(&Op) -> u128,
    pub closes: fn(&Chip, &Op) -> bool,
    pub consumer: Kind,
    pub trips: fn(&Op) -> u128,
}

/// The bit of VCC's low half. Each scalar register has the bit of its number in an encoding.
pub(super) const VCC_BIT: u32 = 106;

pub(super) fn scalar_bits(reg: PhysReg) -> u128 {
    let index = u32::from(reg.first / 2);
    let first = match reg.file {
        RegFile::Sgpr => index,
        RegFile::Ttmp => 108 + index,
        _ if PhysReg::VCC.contains(reg) => VCC_BIT + index % 2,
        _ if PhysReg::EXEC.contains(reg) => 126 + index,
        _ if reg == PhysReg::M0 => 124,
        _ => return 0,
    };
    ((1u128 << reg.halves.div_ceil(2)) - 1).checked_shl(first).unwrap_or(0)
}

pub(super) fn scalars<'a>(accesses: impl Iterator<Item = &'a Access>) -> u128 {
    accesses.fold(0, |bits, access| bits | scalar_bits(access.reg))
}

impl Until {
    pub fn check(&self, code: &Code, findings: &mut Findings) {
        if !code.has(self.producer) || !code.has(self.consumer) {
            return;
        }
        let chip = &code.chip;
        let opened = |op: &Op| if op.is(self.producer) { (self.opens)(op) } else { 0 };
        let closes = |op: &Op| op.is(Kind::CALL) || (self.closes)(chip, op);
        code.solve(0u128, |open, at, is_last| {
            let op = &code[at];
            let tripped = if is_last && *open != 0 && op.is(self.consumer) { *open & (self.trips)(op) } else { 0 };
            if tripped != 0 {
                findings.add(self.rule, at, || Draft {
                    producer: code.nearest_before(at, |it| opened(&code[it]) & tripped != 0, |it| closes(&code[it])),
                    register: op
                        .accesses
                        .iter()
                        .map(|it| it.reg)
                        .find(|&reg| tripped > 1 && scalar_bits(reg) & tripped != 0),
                    ..Draft::new(self.message, (self.fix)(chip))
                });
            }
            if *open != 0 && (tripped != 0 || closes(op)) {
                *open = 0;
            }
            *open |= opened(op);
        });
    }
}
