//! Where the jumps of disassembled code lead.

use std::ops::Range;

use gcn_tv_mir::{Inst, Operand, PhysReg, RegFile, Role};
use rustc_hash::FxHashMap;

use super::disassembly::Line;
use super::elf::Section;

/// The opcode that stands for a jump whose target is not known.
pub(crate) const UNRESOLVED: &str = "UNRESOLVED_JUMP";

/// The opcode that stands for a last instruction from which control falls into another function.
pub(crate) const RUNS_ON: &str = "RUNS_ON";

/// The most instructions that lie between `s_getpc_b64` and the jump that uses it.
const LOOK_BACK: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Jump {
    /// To this address in the function.
    To(u64),
    Return,
    /// To another function, which does not come back.
    TailCall(Option<u64>),
    /// To another function, which does.
    Call(Option<u64>),
    /// To this address in another function, other than its start.
    Away(u64),
    /// A call that does not keep llc's convention.
    Subroutine(u64),
    Unresolved,
}

impl Jump {
    /// Where it leads, if that is known and it is more than a jump within the function.
    pub fn elsewhere(self) -> Option<u64> {
        match self {
            Self::TailCall(address) | Self::Call(address) => address,
            Self::Away(address) | Self::Subroutine(address) => Some(address),
            Self::To(_) | Self::Return | Self::Unresolved => None,
        }
    }
}

/// A value that a jump may be computed from.
#[derive(Clone, Copy)]
enum Known {
    Number(u32),
    /// The linker has a part in it.
    Symbolic,
}

pub(super) struct Jumps<'a> {
    pub section: &'a Section,
    pub function: Range<u64>,
    pub is_kernel: bool,
    pub lines: &'a [Line<'a>],
    pub insts: &'a [Inst],
    /// Where the direct branches lead, in order.
    pub joins: Vec<u64>,
}

impl Jumps<'_> {
    /// What the instruction at `index` does, if it may jump.
    pub fn of(&self, index: usize) -> Option<Jump> {
        let (inst, address) = (&self.insts[index], self.lines[index].address);
        let relative = || match self.section.relocations.get(&address) {
            Some(&target) => target,
            None => Some(address.wrapping_add_signed(4 + 4 * i64::from(*self.lines[index].words.first()? as i16))),
        };
        let begins_function =
            |target| self.section.functions.binary_search_by_key(&target, |it| it.addresses.start).is_ok();
        let is_inner = |target| self.function.contains(&target) && target != self.function.start;
        let source = || inst.regs().find(|operand| !operand.is_def())?.reg.as_physical();
        Some(match inst.opcode.name {
            "S_SETPC_B64" => match self.computed(index, source()?) {
                Some(Ok(target)) if is_inner(target) || self.is_kernel && target == self.function.start => {
                    Jump::To(target)
                }
                Some(Ok(target)) if !begins_function(target) => Jump::Away(target),
                Some(target) => Jump::TailCall(target.ok()),
                None if source()? == PhysReg::RETURN_ADDRESS && !self.is_kernel => Jump::Return,
                None => Jump::Unresolved,
            },
            "S_ADD_PC_I64" => {
                let next = address.wrapping_add(4 * self.lines[index].words.len() as u64);
                let distance =
                    inst.imm(Role::Src0).filter(|_| !self.section.relocations.contains_key(&address.wrapping_add(4)));
                // A literal of 32 bits is extended by its sign.
                let distance =
                    distance.map(|it| if self.lines[index].words.len() == 2 { (it as i32).into() } else { it });
                distance
                    .map(|it| next.wrapping_add_signed(it))
                    .filter(|to| self.function.contains(to))
                    .map_or(Jump::Unresolved, Jump::To)
            }
            "S_SWAPPC_B64" | "S_CALL_B64" => {
                let computed = || self.computed(index, source()?)?.ok();
                let target = if inst.opcode.name == "S_CALL_B64" { relative() } else { computed() };
                let keeps_convention = inst.regs().next()?.reg.as_physical() == Some(PhysReg::RETURN_ADDRESS);
                match target {
                    Some(target) if is_inner(target) || !keeps_convention => Jump::Subroutine(target),
                    _ if keeps_convention => Jump::Call(target),
                    _ => Jump::Unresolved,
                }
            }
            name if inst.opcode.position(Role::Target).is_some() || name.starts_with("S_CBRANCH_CDBG") => {
                // A shader that returns to its epilog jumps to its own end.
                let is_own =
                    |target: &u64| self.function.contains(target) || *target == self.function.end && !self.is_kernel;
                relative().map_or(Jump::Unresolved, |to| if is_own(&to) { Jump::To(to) } else { Jump::Away(to) })
            }
            _ => return None,
        })
    }

    /// The address in `pair`, if the instructions just before compute it from the program counter. `Err` if it is that
    /// of a symbol.
    fn computed(&self, index: usize, pair: PhysReg) -> Option<Result<u64, ()>> {
        let is_join = |&at: &usize| self.joins.binary_search(&self.lines[at].address).is_ok();
        let farthest = index.saturating_sub(LOOK_BACK);
        let start = (farthest..=index).rfind(is_join).unwrap_or(farthest);
        let first = (start..index).rfind(|&at| {
            ["S_SETPC", "S_SWAPPC", "S_CALL", "S_ADD_PC"]
                .iter()
                .any(|name| self.insts[at].opcode.name.starts_with(name))
                || self.insts[at].opcode.position(Role::Target).is_some()
        });
        let (mut known, mut carry) = (FxHashMap::<u16, Known>::default(), None);
        for at in first.map_or(start, |branch| branch + 1)..index {
            let (inst, line) = (&self.insts[at], &self.lines[at]);
            let source = |position| match inst.operands.get(position)? {
                Operand::Imm(_) if self.section.relocations.contains_key(&line.address.wrapping_add(4)) => {
                    let distance = self.section.distances.get(&line.address.wrapping_add(4));
                    Some(distance.map_or(Known::Symbolic, |&distance| Known::Number(distance)))
                }
                Operand::Imm(value) => Some(Known::Number(*value as u32)),
                operand => known.get(&sgpr(operand.as_reg()?.reg.as_physical()?)?).copied(),
            };
            let next = line.address.wrapping_add(4);
            let sum = |subtracts: bool, carried: Option<bool>| match (source(1)?, source(2)?) {
                (Known::Number(a), Known::Number(b)) => {
                    let b = i64::from(b) + i64::from(carried?);
                    let total = i64::from(a) + if subtracts { -b } else { b };
                    Some((Known::Number(total as u32), Some(total >> 32 != 0)))
                }
                _ => Some((Known::Symbolic, None)),
            };
            let (low, high) = match inst.opcode.name {
                "S_GETPC_B64" => (Some((Known::Number(next as u32), carry)), Some(Known::Number((next >> 32) as u32))),
                "S_ADD_U32" | "S_ADD_I32" => (sum(false, Some(false)), None),
                "S_ADD_U64" => {
                    let high = || known.get(&(sgpr(inst.operands.get(1)?.as_reg()?.reg.as_physical()?)? + 1)).copied();
                    match (source(1), high(), inst.imm(Role::Src1)) {
                        (Some(_), Some(_), Some(_)) if self.section.relocations.contains_key(&next) => {
                            (Some((Known::Symbolic, carry)), Some(Known::Symbolic))
                        }
                        (Some(Known::Number(low)), Some(Known::Number(high)), Some(distance)) => {
                            let sum = (u64::from(high) << 32 | u64::from(low)).wrapping_add_signed(distance);
                            (Some((Known::Number(sum as u32), carry)), Some(Known::Number((sum >> 32) as u32)))
                        }
                        _ => (None, None),
                    }
                }
                "S_SUB_U32" => (sum(true, Some(false)), None),
                "S_ADDC_U32" => (sum(false, carry), None),
                "S_SUBB_U32" => (sum(true, carry), None),
                "S_MOV_B32" | "S_SEXT_I32_I16" => (source(1).map(|value| (value, carry)), None),
                // llc loads the address of a function that it cannot see from the table of global offsets.
                "S_LOAD_DWORDX2_IMM" if source(1).is_some() => (Some((Known::Symbolic, carry)), Some(Known::Symbolic)),
                _ => (None, None),
            };
            for reg in inst.regs().filter(|operand| operand.is_def()).filter_map(|operand| operand.reg.as_physical()) {
                carry = carry.filter(|_| reg != PhysReg::SCC);
                sgpr(reg)
                    .into_iter()
                    .flat_map(|first| first..first + reg.halves / 2)
                    .for_each(|index| _ = known.remove(&index));
            }
            if let Some(((value, carried), first)) =
                low.zip(inst.regs().next().and_then(|it| sgpr(it.reg.as_physical()?)))
            {
                known.insert(first, value);
                known.extend(high.map(|high| (first + 1, high)));
                carry = carried;
            }
        }
        let first = sgpr(pair)?;
        Some(match (*known.get(&first)?, *known.get(&(first + 1))?) {
            (Known::Number(low), Known::Number(high)) => Ok(u64::from(high) << 32 | u64::from(low)),
            _ => Err(()),
        })
    }
}

/// A number for the first dword of a scalar register. llc's long branches may use VCC.
fn sgpr(reg: PhysReg) -> Option<u16> {
    match reg.file {
        RegFile::Sgpr => Some(reg.first / 2),
        _ => PhysReg::VCC.contains(reg).then_some(200 + reg.first / 2),
    }
}
