//! The definitions and uses of each virtual register.
//!
//! A chain is a vector of sites in no particular order, though always the same one for the same edits. Each operand
//! remembers its slot there, so it leaves in constant time.

use gcn_tv_mir::{Effects, Reg, RegClass, RegFlags, RegOperand, VReg};
use smallvec::SmallVec;

use super::{Editor, InstId, Site};

#[derive(Clone, Copy)]
enum Kind {
    Def,
    Use,
    DebugUse,
}

#[derive(Default)]
pub(super) struct Chains {
    by_kind: [SmallVec<[Site; 1]>; 3],
    /// False only if no use is marked `killed`, so that clearing the marks again is free.
    may_be_killed: bool,
}

impl Editor<'_> {
    /// The operands that write `vreg`.
    pub fn defs(&self, vreg: VReg) -> &[Site] {
        self.chain(vreg, Kind::Def)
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
        self.chain(vreg, Kind::Use)
    }

    /// The operands of debug instructions that name `vreg`.
    pub fn debug_uses(&self, vreg: VReg) -> &[Site] {
        self.chain(vreg, Kind::DebugUse)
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
        let Some(reg) = self.nodes[site.inst.index()].inst.operands[site.operand].as_reg_mut() else { return };
        reg.flags.set(flags, value);
        if let Some(vreg) = reg.reg.as_virtual() {
            self.chains[vreg.index()].may_be_killed |= reg.flags.contains(RegFlags::KILLED);
        }
    }

    /// Drops `killed` from every use of `vreg`. Call it whenever the register gains a later use.
    pub fn clear_kills(&mut self, vreg: VReg) {
        let Some(chains) = self.chains.get_mut(vreg.index()) else { return };
        if std::mem::take(&mut chains.may_be_killed) {
            for site in &chains.by_kind[Kind::Use as usize] {
                if let Some(reg) = self.nodes[site.inst.index()].inst.operands[site.operand].as_reg_mut() {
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

    fn chain(&self, vreg: VReg, kind: Kind) -> &[Site] {
        self.chains.get(vreg.index()).map_or(&[], |chains| &chains.by_kind[kind as usize])
    }

    fn membership(&self, site: Site) -> Option<(VReg, Kind)> {
        let reg = self[site].as_reg()?;
        let vreg = reg.reg.as_virtual()?;
        let debug = reg.flags.contains(RegFlags::DEBUG) || self[site.inst].opcode.effects.contains(Effects::ANNOTATION);
        let kind = match (reg.is_def(), debug) {
            (true, _) => Kind::Def,
            (false, true) => Kind::DebugUse,
            (false, false) => Kind::Use,
        };
        Some((vreg, kind))
    }

    pub(super) fn link(&mut self, site: Site) {
        let Some((vreg, kind)) = self.membership(site) else { return };
        if self.chains.len() <= vreg.index() {
            self.chains.resize_with(self.function.vregs.len(), Chains::default);
        }
        let killed = self.reg(site).flags.contains(RegFlags::KILLED);
        let chains = &mut self.chains[vreg.index()];
        chains.may_be_killed |= killed;
        let chain = &mut chains.by_kind[kind as usize];
        self.nodes[site.inst.index()].slots[site.operand] = chain.len() as u32;
        chain.push(site);
    }

    pub(super) fn unlink(&mut self, site: Site) {
        let Some((vreg, kind)) = self.membership(site) else { return };
        let slot = self.nodes[site.inst.index()].slots[site.operand];
        let chain = &mut self.chains[vreg.index()].by_kind[kind as usize];
        chain.swap_remove(slot as usize);
        if let Some(moved) = chain.get(slot as usize) {
            self.nodes[moved.inst.index()].slots[moved.operand] = slot;
        }
    }

    pub(super) fn link_all(&mut self, id: InstId) {
        let count = self[id].operands.len();
        self.nodes[id.index()].slots.resize(count, 0);
        (0..count).for_each(|operand| self.link(id.site(operand)));
    }

    pub(super) fn unlink_all(&mut self, id: InstId) {
        (0..self[id].operands.len()).for_each(|operand| self.unlink(id.site(operand)));
    }
}
