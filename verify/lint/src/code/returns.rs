//! Linked code has a copy of the callee at each call, and takes each return to lead back there. This checks that the
//! return jumps through the address that its call left.

use gcn_tv_mir::{PhysReg, Role};
use rustc_hash::FxHashSet;

use super::values::dword;
use super::{At, Code, Kind, Origin};

/// What a return jumps through, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ReturnAddress {
    Kept,
    /// It has been in a lane of a VGPR, or in the care of a callee that is not known.
    Restored,
    Lost,
}

impl Code<'_> {
    /// Each return of a callee that was laid out within this function.
    pub fn returns(&self) -> impl Iterator<Item = (At, ReturnAddress)> {
        self.listing.into_iter().flat_map(|listing| &listing.returns).map(|&(at, call)| {
            let pairs = self[at].reg(Role::Src0).zip(self[call].writes().next().map(|access| access.reg));
            let halves =
                pairs.into_iter().flat_map(|(own, given)| [0, 1].map(|half| [own, given].map(|it| dword(it, half))));
            (at, halves.map(|[own, given]| self.follow(at, own, call, given)).max().unwrap_or(ReturnAddress::Lost))
        })
    }

    /// Whether `own` holds at `at` what `call` wrote to `given`, on every path.
    fn follow(&self, at: At, own: PhysReg, call: At, given: PhysReg) -> ReturnAddress {
        let (values, mut seen, mut worst) = (self.values(), FxHashSet::default(), ReturnAddress::Kept);
        let mut work = vec![values.before(at, own)];
        while let Some(value) = work.pop() {
            let Some(symbol) = value.and_then(|value| value.as_symbol()) else { return ReturnAddress::Lost };
            match symbol.origin {
                _ if !seen.insert(symbol) => {}
                Origin::Op(writer) if writer == call && symbol.dword == given => {}
                Origin::Op(writer) if self[writer].is(Kind::READ_LANE) => worst = ReturnAddress::Restored,
                Origin::Op(writer) if self[writer].is(Kind::CALL) && !self[writer].writes_reg(symbol.dword) => {
                    worst = ReturnAddress::Restored;
                    work.push(values.before(writer, symbol.dword));
                }
                Origin::Merge(run) => {
                    let before = (0..self.runs.len()).filter(|&it| self.runs[it].successors.contains(&run));
                    work.extend(before.map(|it| Some(values.after_run(it, symbol.dword))));
                }
                Origin::Op(_) | Origin::Entry => return ReturnAddress::Lost,
            }
        }
        worst
    }
}
