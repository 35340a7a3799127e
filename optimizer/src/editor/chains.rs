//! The definitions and uses of each virtual register.
//!
//! A chain is a run of sites in no particular order, though always the same one for the same edits. Each operand
//! remembers its slot there, so it leaves in constant time. All chains share one vector, and one that outgrows its room
//! moves to the end of it.

use gcn_tv_mir::{Effects, Inst, Operand, Reg, RegClass, RegFlags, RegOperand, VReg};

use super::{Editor, InstId, Site};

#[derive(Clone, Copy)]
enum Access {
    Def,
    Use,
    DebugUse,
}

#[derive(Clone, Copy, Default)]
struct Chain {
    start: u32,
    length: u32,
    room: u32,
}

#[derive(Clone, Copy, Default)]
struct Register {
    by_access: [Chain; 3],
    /// False only if no use is marked `killed`, so that clearing the marks again is free.
    may_be_killed: bool,
    /// See [`Editor::has_exact_flags`].
    has_exact_flags: bool,
}

#[derive(Default)]
pub(super) struct Chains {
    registers: Vec<Register>,
    sites: Vec<Site>,
    /// For each operand that names a virtual register, its position in that register's chain.
    slots: Vec<u32>,
}

impl Chain {
    fn range(self) -> std::ops::Range<usize> {
        self.start as usize..(self.start + self.length) as usize
    }
}

fn membership(inst: &Inst, operand: &Operand) -> Option<(VReg, Access, RegFlags)> {
    let reg = operand.as_reg()?;
    let vreg = reg.reg.as_virtual()?;
    let debug = reg.flags.contains(RegFlags::DEBUG) || inst.opcode.effects.contains(Effects::ANNOTATION);
    let access = match (reg.is_def(), debug) {
        (true, _) => Access::Def,
        (false, true) => Access::DebugUse,
        (false, false) => Access::Use,
    };
    Some((vreg, access, reg.flags))
}

impl Editor<'_> {
    /// Every virtual register so far.
    pub fn vregs(&self) -> impl Iterator<Item = VReg> + use<> {
        (0..self.function.vregs.len() as u32).map(VReg)
    }

    /// The operands that write `vreg`.
    pub fn defs(&self, vreg: VReg) -> &[Site] {
        self.chain(vreg, Access::Def)
    }

    /// The operand that writes `vreg`, if exactly one does.
    pub fn def(&self, vreg: VReg) -> Option<Site> {
        match self.defs(vreg) {
            &[site] => Some(site),
            _ => None,
        }
    }

    /// The operands that read `vreg`, `undef` ones too, outside debug instructions.
    pub fn uses(&self, vreg: VReg) -> &[Site] {
        self.chain(vreg, Access::Use)
    }

    /// The operands of debug instructions that name `vreg`.
    pub fn debug_uses(&self, vreg: VReg) -> &[Site] {
        self.chain(vreg, Access::DebugUse)
    }

    pub fn class(&self, vreg: VReg) -> Option<RegClass> {
        self.function[vreg].class
    }

    pub fn set_class(&mut self, vreg: VReg, class: RegClass) {
        self.function.vregs[vreg.index()].class = Some(class);
    }

    /// Changes the register operand at `site`, in constant time.
    pub fn edit_reg(&mut self, site: Site, change: impl FnOnce(&mut RegOperand)) {
        let mut reg = *self.reg(site);
        change(&mut reg);
        self.set_operand(site, reg);
    }

    /// Sets or clears claims such as `killed`, `dead` and `undef`. The chains keep their order.
    pub fn set_flags(&mut self, site: Site, flags: RegFlags, value: bool) {
        debug_assert!(!flags.intersects(RegFlags::DEF | RegFlags::DEBUG));
        let Some(reg) = self.insts[site.inst.index()].operands[site.operand].as_reg_mut() else { return };
        reg.flags.set(flags, value);
        if let Some(vreg) = reg.reg.as_virtual() {
            let register = &mut self.chains.registers[vreg.index()];
            register.may_be_killed |= reg.flags.contains(RegFlags::KILLED);
            register.has_exact_flags = false;
        } else if flags.contains(RegFlags::UNDEF) {
            self.classify(site.inst);
        }
    }

    /// Whether no operand of `vreg` has come, gone, moved or changed since [`Self::trust_flags`].
    pub fn has_exact_flags(&self, vreg: VReg) -> bool {
        self.chains.registers.get(vreg.index()).is_none_or(|register| register.has_exact_flags)
    }

    /// Records that `killed` and `dead` are exact on all virtual registers.
    pub fn trust_flags(&mut self) {
        // Where an instruction joins a bundle, the flags of the others may have to move.
        let is_lasting = !self.has_bundles;
        self.chains.registers.iter_mut().for_each(|register| register.has_exact_flags = is_lasting);
    }

    pub(super) fn doubt_flags(&mut self, id: InstId) {
        for vreg in self.insts[id.index()].regs().filter_map(|reg| reg.reg.as_virtual()) {
            self.chains.registers[vreg.index()].has_exact_flags = false;
        }
    }

    /// Drops `killed` from every use of `vreg`. Call it whenever the register gains a later use.
    pub fn clear_kills(&mut self, vreg: VReg) {
        let Some(register) = self.chains.registers.get_mut(vreg.index()) else { return };
        if std::mem::take(&mut register.may_be_killed) {
            register.has_exact_flags = false;
            for site in &self.chains.sites[register.by_access[Access::Use as usize].range()] {
                if let Some(reg) = self.insts[site.inst.index()].operands[site.operand].as_reg_mut() {
                    reg.flags.remove(RegFlags::KILLED);
                }
            }
        }
    }

    /// Makes every use of `from`, debug ones too, read `to`, and drops the claims about `to` that this may break.
    pub fn replace_uses(&mut self, from: VReg, to: VReg) {
        for site in [self.uses(from), self.debug_uses(from)].concat() {
            self.edit_reg(site, |reg| reg.reg = to.into());
        }
        self.clear_kills(to);
        if let Some(def) = self.def(to).filter(|_| !self.uses(to).is_empty()) {
            self.set_flags(def, RegFlags::DEAD, false);
        }
    }

    /// Makes debug instructions say that the value of `vreg` is gone.
    pub fn forget_debug_uses(&mut self, vreg: VReg) {
        while let Some(&site) = self.debug_uses(vreg).last() {
            self.set_operand(site, RegOperand::read(Reg::None));
        }
    }

    fn chain(&self, vreg: VReg, access: Access) -> &[Site] {
        let Chains { registers, sites, .. } = &self.chains;
        registers.get(vreg.index()).map_or(&[], |register| &sites[register.by_access[access as usize].range()])
    }

    fn slot(&mut self, site: Site) -> &mut u32 {
        &mut self.chains.slots[self.nodes[site.inst.index()].first_slot as usize + site.operand]
    }

    /// Builds the chains of a new editor: it counts their members first, so that none has to move.
    pub(super) fn link_everything(&mut self) {
        let mut registers = vec![Register::default(); self.function.vregs.len()];
        let operands: usize = self.insts.iter().map(|inst| inst.operands.len()).sum();
        let (mut slots, mut members) = (Vec::with_capacity(operands * 2), Vec::with_capacity(operands));
        for ((id, node), inst) in (0..).map(InstId::new).zip(&mut self.nodes).zip(&self.insts) {
            node.first_slot = slots.len() as u32;
            for (position, operand) in inst.operands.iter().enumerate() {
                let Some((vreg, access, flags)) = membership(inst, operand) else {
                    slots.push(0);
                    continue;
                };
                let register = &mut registers[vreg.index()];
                register.may_be_killed |= flags.contains(RegFlags::KILLED);
                let chain = &mut register.by_access[access as usize];
                slots.push(chain.room);
                members.push((vreg, access, id, position as u32));
                chain.room += 1;
            }
        }
        let mut sites = Vec::with_capacity(members.len() * 2);
        sites.resize(members.len(), InstId::new(0).site(0));
        let mut end = 0;
        for (vreg, access, id, position) in members {
            let chain = &mut registers[vreg.index()].by_access[access as usize];
            if chain.length == 0 {
                chain.start = end;
                end += chain.room;
            }
            sites[chain.range().end] = id.site(position as usize);
            chain.length += 1;
        }
        self.chains = Chains { registers, sites, slots };
    }

    #[inline(always)]
    pub(super) fn link(&mut self, site: Site) {
        let Some((vreg, access, flags)) = membership(&self[site.inst], &self[site]) else { return };
        let Chains { registers, sites, .. } = &mut self.chains;
        if registers.len() <= vreg.index() {
            registers.resize(self.function.vregs.len(), Register::default());
        }
        let register = &mut registers[vreg.index()];
        register.may_be_killed |= flags.contains(RegFlags::KILLED);
        register.has_exact_flags = false;
        let chain = &mut register.by_access[access as usize];
        if chain.length == chain.room {
            let start = sites.len();
            sites.extend_from_within(chain.range());
            (chain.start, chain.room) = (start as u32, chain.room * 2 + 1);
            sites.resize(start + chain.room as usize, site);
        }
        sites[chain.range().end] = site;
        chain.length += 1;
        *self.slot(site) = chain.length - 1;
    }

    #[inline(always)]
    pub(super) fn unlink(&mut self, site: Site) {
        let Some((vreg, access, _)) = membership(&self[site.inst], &self[site]) else { return };
        let slot = *self.slot(site);
        let register = &mut self.chains.registers[vreg.index()];
        register.has_exact_flags = false;
        let chain = &mut register.by_access[access as usize];
        chain.length -= 1;
        let last = self.chains.sites[chain.range().end];
        self.chains.sites[(chain.start + slot) as usize] = last;
        *self.slot(last) = slot;
    }

    pub(super) fn link_all(&mut self, id: InstId) {
        self.classify(id);
        let (count, node, slots) = (self[id].operands.len(), &mut self.nodes[id.index()], &mut self.chains.slots);
        node.first_slot = slots.len() as u32;
        slots.resize(slots.len() + count, 0);
        (0..count).for_each(|operand| self.link(id.site(operand)));
    }

    pub(super) fn unlink_all(&mut self, id: InstId) {
        (0..self[id].operands.len()).for_each(|operand| self.unlink(id.site(operand)));
    }
}
