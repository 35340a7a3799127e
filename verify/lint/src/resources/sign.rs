//! Which registers may hold a negative number, so that an offset beyond a segment's size can still lead into it.

use gcn_tv_mir::{PhysReg, RegFile};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::code::{At, Code, Kind, Op};

/// The dwords that a subtraction or a negative constant has a part in, anywhere in the function.
pub(super) fn maybe_negative(code: &Code) -> impl Fn(PhysReg) -> bool + use<> {
    let is_negative = |op: &Op| {
        let mut constants = op.row.operands.iter().zip(&op.inst.operands).filter(|(spec, _)| spec.takes_register());
        ["SUB", "SUBREV", "SUBB", "NOT", "XNOR"].iter().any(|word| op.row.has_word(word))
            || op.row.name == "S_MOVK_I32"
                && op.inst.operands.iter().any(|it| it.as_imm().is_some_and(|it| (it as i16) < 0))
            || !op.row.has_word("MBCNT")
                && !op.row.has_word("AND")
                && constants.any(|(_, it)| it.as_imm().is_some_and(|it| (it as i32) < 0))
    };
    let mut readers = FxHashMap::<_, Vec<At>>::default();
    let arithmetic = code.all(Kind::SALU | Kind::VALU);
    let values = |reg: &PhysReg| reg.file != RegFile::Special;
    for at in arithmetic.clone() {
        let read = code[at].reads().map(|it| it.reg).filter(values).flat_map(PhysReg::dwords);
        read.for_each(|dword| readers.entry(dword).or_default().push(at));
    }
    let mut work: Vec<_> = arithmetic.filter(|&at| is_negative(&code[at])).collect();
    let mut negative = FxHashSet::default();
    while let Some(at) = work.pop() {
        for dword in code[at].writes().flat_map(|it| it.reg.dwords()).filter(|&it| negative.insert(it)) {
            work.extend(readers.remove(&dword).into_iter().flatten());
        }
    }
    move |reg| reg.dwords().any(|dword| negative.contains(&dword))
}
