//! Follows the calls and jumps between the functions of one section.
//!
//! Code that people wrote may keep no calling convention. So it is *linked*: laid out again with a copy of the callee at
//! each call, so that the rules see one function. Compiled functions keep llc's convention, and of a callee only the
//! registers that it uses count for the caller.

use std::collections::BTreeMap;

use gcn_tv_mir::{Dialect, Effects, Inst, Opcode, PhysReg, RegFile};

use super::blocks::{Edge, connect};
use super::jumps::Jump;
use super::{Finished, Listing};

/// Calls that lie deeper, or that make the code longer than this, are left as calls.
const DEEPEST: usize = 8;
const MOST_INSTRUCTIONS: usize = 1 << 18;

/// A function's jumps, each with its place and with the instruction as it was decoded.
pub(super) type Exits = Vec<(usize, Jump, Inst)>;

/// A function of the section, and a place in it.
type Place = (usize, usize);

pub(super) struct Linker<'a> {
    pub functions: &'a [Finished],
    pub exits: &'a [Exits],
}

/// A call that has not returned.
struct Frame {
    caller: usize,
    returns_to: Place,
    depth: usize,
}

impl Linker<'_> {
    fn place(&self, address: u64) -> Option<Place> {
        let function = self.functions.partition_point(|it| it.listing.address(0) <= Some(address)).checked_sub(1)?;
        Some((function, self.functions[function].listing.place_of(address)?))
    }

    fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        self.exits[function].iter().filter_map(|exit| Some(self.place(exit.1.elsewhere()?)?.0))
    }

    /// The highest register of each file in the functions that each function may reach by direct calls.
    pub fn registers_of_callees(&self) -> Vec<Vec<PhysReg>> {
        let mut own = vec![None; self.functions.len()];
        let highest = |regs: &mut dyn Iterator<Item = PhysReg>| -> Vec<PhysReg> {
            let mut by_file = BTreeMap::new();
            for reg in regs {
                let known = by_file.entry(reg.file).or_insert(reg);
                *known = std::cmp::max_by_key(*known, reg, |it: &PhysReg| it.first + it.halves);
            }
            by_file.into_values().filter(|reg| reg.file != RegFile::Special).collect()
        };
        let of_kernel = |kernel: usize| {
            let (mut work, mut seen, mut regs) = (vec![kernel], rustc_hash::FxHashSet::default(), Vec::new());
            while let Some(function) = work.pop().filter(|_| self.functions[kernel].listing.is_kernel()) {
                for callee in self.callees(function).filter(|&callee| seen.insert(callee)) {
                    let operands = self.functions[callee].function.insts().flat_map(Inst::regs);
                    let find = || highest(&mut operands.filter_map(|operand| operand.reg.as_physical()));
                    regs.extend_from_slice(own[callee].get_or_insert_with(find));
                    work.push(callee);
                }
            }
            highest(&mut regs.into_iter())
        };
        (0..self.functions.len()).map(of_kernel).collect()
    }

    /// The function with all that it reaches by known jumps and calls, if there is any.
    pub fn linked(&self, root: usize) -> Option<Finished> {
        self.exits[root].iter().find_map(|exit| self.place(exit.1.elsewhere()?))?;
        let mut frames = vec![Frame { caller: 0, returns_to: (root, 0), depth: 0 }];
        let (mut insts, mut nodes) = (BTreeMap::<usize, Vec<&Inst>>::new(), BTreeMap::new());
        // The root comes first, and each function's instructions stay in their order.
        let key = |frame: usize, (function, place): Place| (frame, function != root, function, place);
        let (mut work, mut returns) = (vec![(0, (root, 0))], Vec::new());
        while let Some((frame, (function, place))) = work.pop() {
            if nodes.contains_key(&key(frame, (function, place))) {
                continue;
            }
            let own = insts.entry(function).or_insert_with(|| self.functions[function].function.insts().collect());
            let exit =
                self.exits[function].binary_search_by_key(&place, |exit| exit.0).map(|it| &self.exits[function][it]);
            let mut inst = exit.map_or(*own.get(place)?, |exit| &exit.2).clone();
            let Frame { caller, returns_to, depth } = frames[frame];
            let has_room = depth < DEEPEST && nodes.len() < MOST_INSTRUCTIONS;
            let jump = exit.ok().map(|exit| exit.1);
            let target = match jump {
                Some(Jump::To(to) | Jump::Away(to) | Jump::TailCall(Some(to))) => self.place(to).map(|to| (frame, to)),
                Some(Jump::Call(Some(to)) | Jump::Subroutine(to)) if has_room => self.place(to).map(|to| {
                    frames.push(Frame { caller: frame, returns_to: (function, place + 1), depth: depth + 1 });
                    inst.opcode = Opcode::named("S_SETPC_B64", Dialect::default());
                    (frames.len() - 1, to)
                }),
                Some(Jump::Return | Jump::Unresolved) if frame != 0 && inst.opcode.name == "S_SETPC_B64" => {
                    returns.push((key(frame, (function, place)), key(caller, (returns_to.0, returns_to.1 - 1))));
                    Some((caller, returns_to))
                }
                _ => None,
            };
            let jump = jump.map(|jump| match jump {
                Jump::Return | Jump::TailCall(_) if frame != 0 => Jump::Unresolved,
                jump => jump,
            });
            let is_lost = target.is_none() && !matches!(jump, None | Some(Jump::Call(_)));
            let stops = inst.opcode.effects.contains(Effects::NO_FALL_THROUGH) || inst.opcode.name == "S_CODE_END";
            work.extend((!stops && !is_lost).then_some((frame, (function, place + 1))).into_iter().chain(target));
            nodes.insert(key(frame, (function, place)), (inst, jump, target));
        }
        let numbers: BTreeMap<_, _> = nodes.keys().copied().zip(0..).collect();
        let Finished { function, listing } = &self.functions[root];
        let (mut listing, mut insts, mut edges) = (listing.without_code(), Vec::new(), Vec::new());
        for (index, ((_, _, function, place), (inst, jump, target))) in nodes.into_iter().enumerate() {
            listing.copy_from(&self.functions[function].listing, place);
            edges.extend(jump.map(|jump| Edge { index, jump, to: target.map(|(frame, to)| numbers[&key(frame, to)]) }));
            insts.push(inst);
        }
        listing.returns = returns.iter().map(|(own, call)| (numbers[own], numbers[call])).collect();
        let function = connect(&function.name, function.target, &listing, insts, &edges);
        Some(Finished { function, listing })
    }
}

impl Listing {
    /// The function with its callees, where people wrote it and it has any.
    pub(crate) fn linked(&self) -> Option<&Finished> {
        self.linked.as_deref()
    }
}
