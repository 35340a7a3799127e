//! What a register holds in each work-item of a workgroup: a known number, or an unknown one plus a known one.
//!
//! Integer arithmetic on constants and on the work-item's id is evaluated, and all else is a [`Symbol`]. That is enough
//! for most addresses in LDS and for the conditions of branches, and costs nothing until a rule asks.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use gcn_tv_mir::{Encoding, Inst, Number, Operand, PhysReg, RegFile, Role, Traits};
use rustc_hash::{FxHashMap, FxHashSet};

use super::origin::{Origin, Origins, clobbers};
use super::{At, Code, Kind, Op};

/// The longest chain of instructions that one question follows.
const DEPTH: u8 = 48;
const MOST_WORK_ITEMS: u32 = 1024;
pub(crate) const V0: PhysReg = PhysReg::new(RegFile::Vgpr, 0, 1);

/// What a dword held when control last passed its origin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Symbol {
    pub origin: Origin,
    pub dword: PhysReg,
}

/// A number for each work-item, or one for all.
#[derive(Clone, Debug)]
pub(crate) enum Numbers {
    Same(u32),
    Each(Rc<[u32]>),
}

/// The sum of the two.
#[derive(Clone, Debug)]
pub(crate) struct Value {
    pub symbol: Option<Symbol>,
    pub numbers: Numbers,
}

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

impl Numbers {
    pub fn of(&self, item: usize) -> u32 {
        match self {
            Self::Same(number) => *number,
            Self::Each(numbers) => numbers[item],
        }
    }

    fn with(&self, other: &Self, operation: impl Fn(u32, u32) -> u32) -> Self {
        match (self, other) {
            (&Self::Same(a), &Self::Same(b)) => Self::Same(operation(a, b)),
            (Self::Each(a), &Self::Same(b)) => Self::Each(a.iter().map(|&a| operation(a, b)).collect()),
            (&Self::Same(a), Self::Each(b)) => Self::Each(b.iter().map(|&b| operation(a, b)).collect()),
            (Self::Each(a), Self::Each(b)) => Self::Each(a.iter().zip(&**b).map(|(&a, &b)| operation(a, b)).collect()),
        }
    }
}

impl Value {
    pub fn constant(number: u32) -> Self {
        Self { symbol: None, numbers: Numbers::Same(number) }
    }

    fn each(numbers: impl Iterator<Item = u32>) -> Self {
        Self { symbol: None, numbers: Numbers::Each(numbers.collect()) }
    }

    pub fn as_constant(&self) -> Option<u32> {
        if let (None, &Numbers::Same(number)) = (self.symbol, &self.numbers) { Some(number) } else { None }
    }

    pub fn as_symbol(&self) -> Option<Symbol> {
        self.symbol.filter(|_| matches!(self.numbers, Numbers::Same(0)))
    }

    fn has_bits(&self, bits: u32) -> bool {
        self.symbol.is_none()
            && match &self.numbers {
                Numbers::Same(number) => number & bits == bits,
                Numbers::Each(numbers) => numbers.iter().fold(bits, |all, number| all & number) == bits,
            }
    }

    pub fn known(self) -> Option<Numbers> {
        self.symbol.is_none().then_some(self.numbers)
    }

    pub fn plus(self, other: Self) -> Option<Self> {
        let symbol = self.symbol.xor(other.symbol);
        (symbol == self.symbol.or(other.symbol))
            .then(|| Self { symbol, numbers: self.numbers.with(&other.numbers, u32::wrapping_add) })
    }

    fn minus(self, other: Self) -> Option<Self> {
        Some(Self { numbers: self.numbers.with(&other.known()?, u32::wrapping_sub), ..self })
    }

    pub fn with(self, other: Self, operation: impl Fn(u32, u32) -> u32) -> Option<Self> {
        Some(Self { symbol: None, numbers: self.known()?.with(&other.known()?, operation) })
    }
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
        code.solve(0u128, |may_skip, at, is_last| match &code[at] {
            op if op.is(Kind::VSKIP) => *may_skip = (op.inst.operands.first() != Some(&Operand::Imm(0))).into(),
            op => found.extend((is_last && *may_skip != 0 && op.is(Kind::VALU)).then_some(at)),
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
        let reaches_itself = || {
            let mut is_found = false;
            code.explore_any_way(at, |other| {
                is_found |= other == at;
                !is_found
            });
            is_found
        };
        let has_returns = code.listing.is_some_and(|listing| !listing.returns.is_empty());
        self.loop_end(run).is_some()
            && (!has_returns || *self.tables.loops.borrow_mut().entry(run).or_insert_with(reaches_itself))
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

    fn read(self, at: At, reg: PhysReg, depth: u8) -> Option<Value> {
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
    fn source(self, at: At, operand: &Operand, part: u16, depth: u8) -> Option<Value> {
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

    fn result(self, at: At, written: PhysReg, depth: u8) -> Option<Value> {
        let op = &self.code[at];
        let halves = op.inst.halves();
        let is_own = |half: &&Inst| {
            half.regs().next().and_then(|it| it.reg.as_physical()).is_some_and(|it| it.contains(written))
        };
        let inst = halves.iter().flatten().find(is_own).unwrap_or(op.inst);
        let has_modifiers = [Role::Clamp, Role::Omod, Role::Src0Modifiers, Role::Src1Modifiers, Role::Src2Modifiers]
            .into_iter()
            .any(|role| inst.imm(role).is_some_and(|bits| bits != 0));
        let is_plain =
            matches!(inst.opcode.encoding, Encoding::Scalar | Encoding::E32 | Encoding::E64) && !has_modifiers;
        if !is_plain || clobbers(op) || self.tables.skippable.contains(&at) {
            return None;
        }
        let access = op.writes().find(|access| access.reg.contains(written))?;
        let part = (written.first - access.reg.first) / 2;
        let source = |role, part| self.source(at, inst.operand(role)?, part, depth);
        if op.row.is(Traits::COMPARES) {
            return self.comparison(at, part, depth);
        } else if op.row.is(Traits::SAVES_EXEC) && written != PhysReg::SCC {
            let old = self.read(at, dword(PhysReg::EXEC, part), depth)?;
            return match op.row.operation.starts_with("S_AND_SAVEEXEC") {
                _ if !PhysReg::EXEC.contains(written) => Some(old),
                true => old.with(source(Role::Src0, part)?, |a, b| a & b),
                false => None,
            };
        } else if access.role != Role::Dst {
            return None;
        }
        let (a, b, c) = (|| source(Role::Src0, part), || source(Role::Src1, part), || source(Role::Src2, part));
        let own = || self.read(at, written, depth);
        let short = || Some(Value::constant(op.inst.operands.iter().find_map(Operand::as_imm)? as i16 as u32));
        let signed_24 = |a: u32, b: u32| ((a as i32) << 8 >> 8).wrapping_mul((b as i32) << 8 >> 8) as u32;
        let unsigned_24 = |a: u32, b: u32| (a & 0xff_ffff).wrapping_mul(b & 0xff_ffff);
        let shift_signed = |a: u32, b| (a as i32).wrapping_shr(b) as u32;
        let (and, or) = (|a, b| a & b, |a, b| a | b);
        match inst.opcode.operation {
            "S_MOV_B32" | "S_MOV_B64" | "V_MOV_B32" | "V_MOV_B64" => a(),
            "S_AND_B32" | "S_AND_B64" | "V_AND_B32" => a()?.with(b()?, and),
            "S_OR_B32" | "S_OR_B64" | "V_OR_B32" => {
                let ones = [a(), b()].into_iter().flatten().find(|it| it.has_bits(u32::MAX));
                ones.or_else(|| a()?.with(b()?, or))
            }
            "S_XOR_B32" | "S_XOR_B64" | "V_XOR_B32" => a()?.with(b()?, |a, b| a ^ b),
            _ if part != 0 => None,
            "S_MOVK_I32" => short(),
            "S_ADDK_I32" => own()?.plus(short()?),
            "S_MULK_I32" => own()?.with(short()?, u32::wrapping_mul),
            "S_ADD_U32" | "S_ADD_I32" | "S_ADD_U64" | "V_ADD_U32" | "V_ADD_CO_U32" => a()?.plus(b()?),
            "S_SUB_U32" | "S_SUB_I32" | "V_SUB_U32" | "V_SUB_CO_U32" => a()?.minus(b()?),
            "V_SUBREV_U32" | "V_SUBREV_CO_U32" => b()?.minus(a()?),
            "S_MUL_I32" | "V_MUL_LO_U32" => a()?.with(b()?, u32::wrapping_mul),
            "V_MUL_U32_U24" => a()?.with(b()?, unsigned_24),
            "V_MUL_I32_I24" => a()?.with(b()?, signed_24),
            "V_MAD_U32_U24" => a()?.with(b()?, unsigned_24)?.plus(c()?),
            "V_MAD_I32_I24" => a()?.with(b()?, signed_24)?.plus(c()?),
            "S_LSHL_B32" => a()?.with(b()?, u32::wrapping_shl),
            "S_LSHR_B32" => a()?.with(b()?, u32::wrapping_shr),
            "V_LSHLREV_B32" => b()?.with(a()?, u32::wrapping_shl),
            "V_LSHRREV_B32" => b()?.with(a()?, u32::wrapping_shr),
            "S_ASHR_I32" => a()?.with(b()?, shift_signed),
            "V_ASHRREV_I32" => b()?.with(a()?, shift_signed),
            "V_LSHL_ADD_U32" => a()?.with(b()?, u32::wrapping_shl)?.plus(c()?),
            "V_ADD_LSHL_U32" => a()?.plus(b()?)?.with(c()?, u32::wrapping_shl),
            "V_LSHL_OR_B32" => a()?.with(b()?, u32::wrapping_shl)?.with(c()?, or),
            "V_AND_OR_B32" => a()?.with(b()?, and)?.with(c()?, or),
            "V_OR3_B32" => a()?.with(b()?, or)?.with(c()?, or),
            "V_ADD3_U32" => a()?.plus(b()?)?.plus(c()?),
            "V_BFE_U32" => {
                a()?.with(b()?, u32::wrapping_shr)?.with(c()?, |a, width| a & (1u32.wrapping_shl(width) - 1))
            }
            "V_MBCNT_LO_U32_B32" => self.lanes_below(a()?, 0)?.plus(b()?),
            "V_MBCNT_HI_U32_B32" => self.lanes_below(a()?, 32)?.plus(b()?),
            "V_READFIRSTLANE_B32" => self.first_lane(at, a()?, depth),
            _ => None,
        }
    }

    /// How many bits of a half of a mask belong to lanes below each one.
    fn lanes_below(self, mask: Value, first_lane: usize) -> Option<Value> {
        let below = |item: usize| ((1u64 << (item % self.wave_size()).saturating_sub(first_lane).min(32)) - 1) as u32;
        mask.with(Value::each((0..self.work_items()).map(below)), |mask, below| (mask & below).count_ones())
    }

    fn first_lane(self, at: At, value: Value, depth: u8) -> Option<Value> {
        let is_first_active = self.read(at, PhysReg::EXEC_LO, depth)?.has_bits(1);
        if !is_first_active || value.symbol.is_some_and(|symbol| symbol.dword.is_vector()) {
            return None;
        }
        let Numbers::Each(numbers) = &value.numbers else { return Some(value) };
        let firsts = (0..numbers.len()).map(|item| numbers[item - item % self.wave_size()]);
        Some(Value { symbol: value.symbol, ..Value::each(firsts) })
    }

    /// SCC, or a half of the mask that a comparison of integers writes.
    fn comparison(self, at: At, part: u16, depth: u8) -> Option<Value> {
        let op = &self.code[at];
        let relation = Relation::of(op)?;
        let [a, b] = [Role::Src0, Role::Src1].map(|role| self.source(at, op.inst.operand(role)?, 0, depth));
        let holds = a?.with(b?, |a, b| relation.holds(a, b).into())?;
        if op.is(Kind::SALU) {
            return Some(holds);
        }
        let (items, wave) = (self.work_items(), self.wave_size());
        let mask = |first: usize| (first..items).take(32).rev().fold(0, |mask, it| mask << 1 | holds.numbers.of(it));
        let masks: Vec<_> = (0..items).step_by(wave).map(|first| mask(first + 32 * usize::from(part))).collect();
        let active = self.read(at, dword(PhysReg::EXEC, part), depth)?;
        active.with(Value::each((0..items).map(|item| masks[item / wave])), |active, mask| active & mask)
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

impl From<Symbol> for Value {
    fn from(symbol: Symbol) -> Self {
        Self { symbol: Some(symbol), numbers: Numbers::Same(0) }
    }
}

/// A comparison of two 32-bit integers: the outcomes for which it holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Relation {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub is_signed: bool,
}

impl Relation {
    pub fn of(op: &Op) -> Option<Self> {
        let ty = op.row.facts.types.last().filter(|ty| ty.is_integer() && ty.width == 32)?;
        let [less, equal, greater] = match op.row.facts.stem {
            _ if !op.row.is(Traits::COMPARES) || op.row.has_word("CMPK") => return None,
            "EQ" => [false, true, false],
            "LG" | "NE" => [true, false, true],
            "LT" => [true, false, false],
            "LE" => [true, true, false],
            "GT" => [false, false, true],
            "GE" => [false, true, true],
            _ => return None,
        };
        Some(Self { less, equal, greater, is_signed: ty.number == Number::Signed && less != greater })
    }

    pub fn holds(self, a: u32, b: u32) -> bool {
        let is_less = if self.is_signed { (a as i32) < b as i32 } else { a < b };
        if a == b { self.equal } else { is_less && self.less || !is_less && self.greater }
    }
}
