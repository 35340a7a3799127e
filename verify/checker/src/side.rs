//! A function together with what it means.

use gcn_tv_mir::{Function, Inst, Reg, Role};
use gcn_tv_semantics::concrete::Site;
use gcn_tv_semantics::program::{Origin, Program, Slot};

/// A function with its program.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub function: &'a Function,
    pub program: &'a Program,
}

impl<'a> Side<'a> {
    /// The instruction of a step. Steps that enter the function or leave a block may have none.
    pub fn inst(self, (block, position): Site) -> Option<&'a Inst> {
        self.function.blocks.get(block.index())?.insts.get(position as usize)
    }

    /// The mask of all lanes of its wave.
    pub fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.program.wave_size)
    }

    /// The line of a step's instruction, or 0.
    pub fn line(self, site: Site) -> u32 {
        self.inst(site).map_or(0, |inst| inst.line)
    }

    /// The text of a step's instruction.
    pub fn text(self, site: Site) -> String {
        match (self.inst(site), self.function.blocks.get(site.0.index())) {
            (Some(inst), _) => self.function.show(inst).to_string(),
            (None, Some(block)) => format!("(the end of bb.{})", block.number),
            (None, None) => "(the entry)".into(),
        }
    }

    /// Which dword of an instruction's descriptor a slot is, if any.
    pub fn descriptor_dword(self, site: Site, slot: Slot) -> Option<usize> {
        let resource = self.inst(site)?.operand(Role::Resource)?.as_reg()?;
        match (resource.reg, self.program.slots[slot.index()].origin) {
            (Reg::Virtual(whole), Origin::Virtual(vreg, dword)) if whole == vreg => {
                dword.checked_sub(resource.sub.map_or(0, |sub| sub.first / 2)).map(usize::from)
            }
            (Reg::Physical(whole), Origin::Physical(part)) if whole.contains(part) => {
                Some(usize::from(part.first - whole.first) / 2)
            }
            _ => None,
        }
    }

    /// What MIR calls a slot, unless the lowering added it.
    pub fn name(self, slot: Slot) -> Option<String> {
        match self.program.slots[slot.index()].origin {
            Origin::Physical(register) => Some(register.to_string()),
            Origin::Virtual(vreg, dword) => {
                let info = &self.function[vreg];
                let is_tuple = dword > 0 || info.class.is_some_and(|class| class.bits() > 32);
                Some(if is_tuple { format!("{}.sub{dword}", info.label) } else { info.label.to_string() })
            }
            Origin::Hidden => None,
        }
    }
}
