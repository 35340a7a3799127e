//! Operands that depend on a register's value, where that is a constant: an index, and the addend of a wait's count.

use gcn_tv_mir::{PhysReg, RegFile, Role};

use super::{At, Code, Kind, Op};

/// The operands that the bits of `s_set_gpr_idx_on` stand for.
const INDEXED_ROLES: [Role; 4] = [Role::Src0, Role::Src1, Role::Src2, Role::Dst];

enum Change {
    /// The registers in these roles lie so many further on.
    Index(Vec<Role>, u16),
    /// The wait's register adds nothing.
    NoAddend,
}

impl Code<'_> {
    /// Makes the accesses of disassembled code name the registers that are meant. Says whether that holds for all.
    pub(super) fn resolve(&mut self) -> bool {
        let (mut changes, mut is_complete) = (Vec::new(), true);
        for at in self.all(Kind::WAIT) {
            let addend = self[at].reads().next().and_then(|it| self.values().before(at, it.reg)?.as_constant());
            changes.extend((addend == Some(0)).then_some((at, Change::NoAddend)));
        }
        for at in self.all(Kind::INDEXED) {
            let indexed = self.indexed_by(at);
            is_complete &= indexed.is_some();
            changes.extend(indexed.into_iter().flatten());
        }
        for (at, change) in changes {
            let accesses = &mut self.ops[at].accesses;
            let Change::Index(roles, index) = change else {
                accesses.clear();
                continue;
            };
            let is_scalar = self.ops[at].is(Kind::SALU);
            for access in self.ops[at].accesses.iter_mut().filter(|access| roles.contains(&access.role)) {
                if access.reg.is_vector() || is_scalar && access.reg.file == RegFile::Sgpr {
                    access.reg.first += 2 * index;
                }
            }
        }
        is_complete
    }

    fn indexed_by(&self, at: At) -> Option<Vec<(At, Change)>> {
        let (op, values) = (&self[at], self.values());
        let index =
            |value: Option<super::value::Value>| u16::try_from(value?.as_constant()?).ok().filter(|&it| it < 256);
        if op.row.name != "S_SET_GPR_IDX_ON" {
            let role =
                [("MOVRELS", Role::Src0), ("MOVRELD", Role::Dst)].into_iter().find(|it| op.row.has_word(it.0))?.1;
            // `v_movreld` names its result as a source.
            let role = op.accesses.first().filter(|_| role == Role::Dst).map_or(role, |access| access.role);
            return Some(vec![(at, Change::Index(vec![role], index(values.before(at, PhysReg::M0))?))]);
        }
        let (index, mode) = (index(values.operand(at, 0))?, op.inst.operands.get(1)?.as_imm()?);
        let roles: Vec<_> = (0..4).filter(|bit| mode >> bit & 1 != 0).map(|bit| INDEXED_ROLES[bit]).collect();
        let ends = |op: &Op| op.is(Kind::WRITES_M0 | Kind::SETREG) || op.row.name.starts_with("S_SET_GPR_IDX");
        let end = (at + 1..self.run_of(at).ops.end).find(|&it| ends(&self[it]))?;
        let indexed = (at + 1..end).filter(|&it| self[it].is(Kind::VALU));
        (self[end].row.name == "S_SET_GPR_IDX_OFF")
            .then(|| indexed.map(|it| (it, Change::Index(roles.clone(), index))).collect())
    }
}
