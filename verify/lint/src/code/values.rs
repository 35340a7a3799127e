//! What a register holds in each work-item of a workgroup, as a [`Value`].
//!
//! Integer arithmetic on constants and on the work-item's id is evaluated, and all else is a [`Symbol`]. That is enough
//! for most addresses in LDS and for the conditions of branches, and costs nothing until a rule asks.

use std::cell::{OnceCell, RefCell};

use gcn_tv_mir::{Operand, PhysReg, RegFile};
use rustc_hash::{FxHashMap, FxHashSet};

use super::origin::{Origin, Origins};
use super::value::{Numbers, Symbol, Value};
use super::{At, Code, Kind};

/// The longest chain of instructions that one question follows.
const DEPTH: u8 = 48;
const MOST_WORK_ITEMS: u32 = 1024;
pub(crate) const V0: PhysReg = PhysReg::new(RegFile::Vgpr, 0, 1);

/// What has been found out so far.
pub(super) struct Tables {
    origins: Origins,
    results: RefCell<FxHashMap<(At, PhysReg), Value>>,
    /// The vector instructions that VSKIP may skip.
    skippable: FxHashSet<At>,
    /// Whether some instruction may write a VGPR that it does not name, or have others do so.
    writes_by_index: bool,
    loops: RefCell<FxHashMap<usize, bool>>,
    ids: OnceCell<Value>,
    exec: OnceCell<Value>,
    waves: OnceCell<Vec<u32>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Values<'c> {
    pub(super) code: &'c Code<'c>,
    tables: &'c Tables,
}

pub(crate) fn dword(reg: PhysReg, index: u16) -> PhysReg {
    PhysReg::new(reg.file, reg.first / 2 + index, 1)
}

impl Code<'_> {
    pub fn values(&self) -> Values<'_> {
        let tables = self.tables.get_or_init(|| Tables {
            origins: Origins::new(self),
            results: RefCell::default(),
            skippable: skippable(self),
            writes_by_index: self.all(Kind::INDEXED).any(|at| !self[at].row.has_word("MOVRELS")),
            loops: RefCell::default(),
            ids: OnceCell::new(),
            exec: OnceCell::new(),
            waves: OnceCell::new(),
        });
        Values { code: self, tables }
    }
}

fn skippable(code: &Code) -> FxHashSet<At> {
    let mut found = FxHashSet::default();
    if code.has(Kind::VSKIP) {
        code.solve(false, |may_skip, at, is_last| match &code[at] {
            op if op.is(Kind::VSKIP) => *may_skip = op.inst.operands.first() != Some(&Operand::Imm(0)),
            op => found.extend((is_last && *may_skip && op.is(Kind::VALU)).then_some(at)),
        });
    }
    found
}

impl Values<'_> {
    /// The size of the workgroups, if the kernel requires one.
    pub fn required_size(self) -> Option<[u32; 3]> {
        let size = self.code.descriptor()?.recorded.signature.required_size?;
        (1..=MOST_WORK_ITEMS).contains(&size.into_iter().try_fold(1, u32::checked_mul)?).then_some(size)
    }

    /// The most work-items that a workgroup may have.
    pub fn work_items(self) -> usize {
        let most = || self.code.descriptor()?.recorded.signature.most_work_items;
        let count = self.required_size().map(|size| size.into_iter().product()).or_else(most);
        count.unwrap_or(MOST_WORK_ITEMS).clamp(1, MOST_WORK_ITEMS) as usize
    }

    pub fn wave_size(self) -> usize {
        self.code.chip.target.wave_size() as usize
    }

    /// The last run of the loops around a run, if it lies in any.
    pub fn loop_end(self, run: usize) -> Option<usize> {
        self.tables.origins.loop_end(run)
    }

    /// Whether the instruction may run twice. The way back from a subroutine is no loop, though it leads backward.
    pub fn is_in_loop(self, at: At) -> bool {
        let (code, run) = (self.code, self.code.run_index(at));
        let reaches_itself = || code.leads_to(at, at);
        let has_returns = code.listing.is_some_and(|listing| !listing.returns.is_empty());
        self.loop_end(run).is_some()
            && (!has_returns || *self.tables.loops.borrow_mut().entry(run).or_insert_with(reaches_itself))
    }

    /// Whether VSKIP may skip the instruction.
    pub(super) fn may_be_skipped(self, at: At) -> bool {
        self.tables.skippable.contains(&at)
    }

    pub fn symbol(self, at: At, dword: PhysReg) -> Symbol {
        Symbol { origin: self.tables.origins.of(self.code, self.code.run_index(at), at, dword), dword }
    }

    /// The value of a dword before the instruction at `at`, in the lanes that are active there.
    pub fn before(self, at: At, reg: PhysReg) -> Option<Value> {
        self.read(at, reg, DEPTH)
    }

    /// The value of a scalar dword when control leaves a run.
    pub fn after_run(self, run: usize, dword: PhysReg) -> Value {
        let origin = self.tables.origins.of(self.code, run, self.code.runs[run].ops.end, dword);
        self.of_symbol(Symbol { origin, dword }, DEPTH)
    }

    /// The value of an operand, by its position.
    pub fn operand(self, at: At, position: usize) -> Option<Value> {
        self.operand_part(at, position, 0)
    }

    /// The value of a dword of an operand.
    pub fn operand_part(self, at: At, position: usize, part: u16) -> Option<Value> {
        self.source(at, self.code[at].inst.operands.get(position)?, part, DEPTH)
    }

    pub(super) fn read(self, at: At, reg: PhysReg, depth: u8) -> Option<Value> {
        let is_plain = match reg.file {
            RegFile::Vgpr => !self.tables.writes_by_index,
            RegFile::Agpr => false,
            RegFile::Special => reg.first <= PhysReg::M0.first,
            RegFile::Sgpr | RegFile::Ttmp => true,
        };
        let symbol = (is_plain && reg.halves == 2).then(|| self.symbol(at, reg))?;
        match symbol.origin {
            Origin::Op(writer) if reg.is_vector() && !self.covers(writer, at, depth) => Some(symbol.into()),
            _ => Some(self.of_symbol(symbol, depth)),
        }
    }

    /// Whether each lane that is active at `reader` was so at `writer`.
    fn covers(self, writer: At, reader: At, depth: u8) -> bool {
        (0..self.wave_size() as u16 / 32).map(|half| dword(PhysReg::EXEC, half)).all(|exec| {
            let written = self.symbol(writer, exec);
            written == self.symbol(reader, exec) || self.of_symbol(written, depth).has_bits(u32::MAX)
        })
    }

    fn of_symbol(self, symbol: Symbol, depth: u8) -> Value {
        let Origin::Op(at) = symbol.origin else {
            let is_input = symbol.origin == Origin::Entry && self.code.descriptor().is_some();
            return match symbol.dword {
                V0 if is_input => self.tables.ids.get_or_init(|| self.ids()).clone(),
                // Each work-item that exists is active. A last wave may lack some, so this is no constant.
                PhysReg::EXEC_LO | PhysReg::EXEC_HI if is_input => {
                    self.tables.exec.get_or_init(|| Value::each((0..self.work_items()).map(|_| u32::MAX))).clone()
                }
                _ => symbol.into(),
            };
        };
        if let Some(known) = self.tables.results.borrow().get(&(at, symbol.dword)) {
            return known.clone();
        }
        let value = depth.checked_sub(1).and_then(|depth| self.result(at, symbol.dword, depth));
        let value = value.unwrap_or_else(|| symbol.into());
        self.tables.results.borrow_mut().insert((at, symbol.dword), value.clone());
        value
    }

    /// v0 on entry. Without a required size, the workgroup is taken to have one dimension.
    fn ids(self) -> Value {
        let [width, height, _] = self.required_size().unwrap_or([MOST_WORK_ITEMS, 1, 1]);
        let packed = self.code.descriptor().filter(|_| self.code.chip.packs_ids()).map_or(1, |it| it.work_item_ids());
        let ids = |item: u32| (item % width) | ((item / width % height) << 10) | ((item / width / height) << 20);
        Value::each((0..self.work_items() as u32).map(|item| ids(item) & ((1 << (10 * packed)) - 1)))
    }

    /// A dword of an operand.
    pub(super) fn source(self, at: At, operand: &Operand, part: u16, depth: u8) -> Option<Value> {
        match operand {
            Operand::Imm(_) if self.code.listing.is_some_and(|it| it.is_relocated(self.code[at].ordinal as usize)) => {
                None
            }
            Operand::Imm(value) if part == 0 => Some(Value::constant(*value as u32)),
            // Whether a literal is extended by its sign depends on the operation.
            Operand::Imm(value @ -16..=0x7fff_ffff) => Some(Value::constant((*value >> 32) as u32)),
            operand => {
                let reg = operand.as_reg()?.reg.as_physical().filter(|reg| reg.halves >= 2 * (part + 1))?;
                self.read(at, dword(reg, part), depth)
            }
        }
    }

    /// Whether each work-item is active before `at`, if that is known.
    pub fn active(self, at: At) -> Option<impl Fn(usize) -> bool + use<>> {
        let wave = self.wave_size();
        let low = self.before(at, PhysReg::EXEC_LO)?.known()?;
        let high = if wave == 64 { self.before(at, PhysReg::EXEC_HI)?.known()? } else { Numbers::Same(0) };
        Some(move |item: usize| if item % wave < 32 { &low } else { &high }.of(item) >> (item % 32) & 1 != 0)
    }

    /// A bit for each wave that may reach the instruction: no branch on a known SCC leads it away.
    pub fn waves_at(self, at: At) -> u32 {
        let code = self.code;
        let find = || {
            let (mut waves, mut work) = (vec![0; code.runs.len()], vec![(0, u32::MAX)]);
            while let Some((index, arriving)) = work.pop() {
                let (new, run) = (arriving & !waves[index], &code.runs[index]);
                waves[index] |= new;
                match (&run.successors[..], run.ops.clone().last().and_then(|last| self.waves_that_jump(last))) {
                    _ if new == 0 => {}
                    (&[next, target], Some(jumping)) => work.extend([(next, new & !jumping), (target, new & jumping)]),
                    (successors, _) => work.extend(successors.iter().map(|&next| (next, new))),
                }
            }
            waves
        };
        self.tables.waves.get_or_init(find)[code.run_index(at)]
    }

    fn waves_that_jump(self, at: At) -> Option<u32> {
        let wanted = ["S_CBRANCH_SCC0", "S_CBRANCH_SCC1"].iter().position(|&name| name == self.code[at].row.name)?;
        let scc = self.before(at, PhysReg::SCC)?.known()?;
        let firsts = (0..self.work_items()).step_by(self.wave_size());
        Some(firsts.rev().fold(0, |waves, item| waves << 1 | u32::from(scc.of(item) == wanted as u32)))
    }
}
