//! A target's opcodes, sorted by what the generator uses them for.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use gcn_tv_mir::{Dialect, Effects, Encoding, Opcode, PhysReg, Role, Target, Traits, Unit};

use crate::Dice;

/// Operations that compilers emit all the time, and for which passes have rules of their own.
const EVERYDAY: &[&str] = &[
    "MOV",
    "AND",
    "OR",
    "XOR",
    "NOT",
    "ADD",
    "SUB",
    "SUBREV",
    "ADDC",
    "MUL",
    "MIN",
    "MAX",
    "LSHL",
    "LSHR",
    "LSHLREV",
    "LSHRREV",
    "ASHRREV",
    "CNDMASK",
    "MAC",
    "FMAC",
    "FMA",
    "MAD",
    "ADD_CO",
    "SUB_CO",
    "SUBREV_CO",
    "ADD_NC",
    "SUB_NC",
    "ADD_LSHL",
    "LSHL_ADD",
    "LSHL_OR",
    "AND_OR",
    "MUL_LO",
    "MUL_HI",
    "MUL_LEGACY",
    "MAC_LEGACY",
    "MAD_LEGACY",
    "FMAC_LEGACY",
    "FMA_LEGACY",
    "MIN_NUM",
    "MAX_NUM",
    "AND_SAVEEXEC",
    "OR_SAVEEXEC",
    "XOR_SAVEEXEC",
];

/// Pseudo-instructions that are plain arithmetic.
const ARITHMETIC_PSEUDOS: &[&str] =
    &["V_MOV_B64_PSEUDO", "V_CNDMASK_B64_PSEUDO", "V_ADD_U64_PSEUDO", "S_ADD_U64_PSEUDO", "S_SUB_U64_PSEUDO"];

/// Operations, each with its forms, so that one with many forms is no likelier than another.
#[derive(Default)]
pub(crate) struct Shelf {
    all: Vec<Vec<Opcode>>,
    everyday: Vec<usize>,
}

impl Shelf {
    fn add(&mut self, opcode: Opcode) {
        match self.all.last_mut() {
            Some(forms) if forms[0].operation == opcode.operation => forms.push(opcode),
            _ => {
                if EVERYDAY.contains(&opcode.facts.stem)
                    && opcode.facts.unit != Unit::Memory
                    && !opcode.is(Traits::PACKED)
                {
                    self.everyday.push(self.all.len());
                }
                self.all.push(vec![opcode]);
            }
        }
    }

    pub fn pick(&self, dice: &mut Dice) -> Option<Opcode> {
        let everyday = dice.choose(&self.everyday).filter(|_| dice.percent(55));
        let forms = everyday.map(|&index| &self.all[index]).or_else(|| dice.choose(&self.all))?;
        let form = *dice.choose(forms)?;
        // Instruction selection gives the 64-bit encoding, so that is what most passes see.
        let long = form.in_encoding(Encoding::E64).filter(|long| forms.contains(long) && dice.percent(45));
        Some(long.unwrap_or(form))
    }

    /// An opcode for which `wanted` holds, if a few tries find one.
    pub fn pick_where(&self, dice: &mut Dice, wanted: impl Fn(Opcode) -> bool) -> Option<Opcode> {
        (0..24).find_map(|_| self.pick(dice).filter(|&opcode| wanted(opcode)))
    }
}

/// The accesses to one kind of memory.
pub(crate) struct Accesses {
    pub encoding: Encoding,
    pub all: Shelf,
    /// The plain loads and stores of whole dwords, which passes merge.
    pub whole: Shelf,
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub scalar: Shelf,
    pub vector: Shelf,
    pub compare: Shelf,
    pub packed: Shelf,
    pub tied: Shelf,
    pub matrix: Shelf,
    pub cross_lane: Shelf,
    /// Instructions that narrow or replace the exec mask.
    pub exec: Shelf,
    pub memory: Vec<Accesses>,
}

impl Catalog {
    pub fn of(target: Target, dialect: Dialect) -> &'static Self {
        type Catalogs = HashMap<(&'static str, Target, Dialect), &'static Catalog>;
        static CATALOGS: LazyLock<Mutex<Catalogs>> = LazyLock::new(Mutex::default);
        let mut catalogs = CATALOGS.lock().unwrap_or_else(PoisonError::into_inner);
        catalogs.entry((target.cpu(), target, dialect)).or_insert_with(|| {
            let mut catalog = Self::default();
            Opcode::all_on(target, dialect).for_each(|opcode| catalog.add(opcode, target));
            Box::leak(Box::new(catalog))
        })
    }

    fn add(&mut self, opcode: Opcode, target: Target) {
        let has = |role| opcode.position(role).is_some();
        // No virtual register can be one of the low 16-bit registers.
        let only_physical = opcode.operands.iter().any(|spec| spec.bits == 16 && spec.class.is_some());
        // LLVM ties the result of this one to a source of another size, so it has no legal use.
        if has(Role::Other) || only_physical || opcode.name == "V_FMAC_F16_t16_e64_dpp" {
            return;
        }
        if opcode.effects.intersects(Effects::LOADS | Effects::STORES) {
            return self.add_access(opcode);
        }
        let arithmetic =
            opcode.is_vector_alu() || opcode.encoding == Encoding::Scalar || ARITHMETIC_PSEUDOS.contains(&opcode.name);
        let plain = (Effects::CROSS_LANE | Effects::EARLY_CLOBBER).contains(opcode.effects)
            && !opcode.implicit_uses.contains(&PhysReg::M0)
            && !opcode.implicit_defs.contains(&PhysReg::MODE)
            && !matches!(opcode.facts.stem, "GETPC" | "GETREG" | "CMOV" | "CMOVK");
        if !arithmetic || !plain {
            return;
        }
        if opcode.implicit_defs.contains(&PhysReg::EXEC) {
            let whole_mask =
                opcode.encoding != Encoding::Scalar || u32::from(opcode.operands[0].bits) == target.wave_size();
            if whole_mask {
                self.exec.add(opcode);
            }
            return;
        }
        let dpp = has(Role::DppCtrl);
        if !dpp && opcode.encoding != Encoding::Matrix && opcode.operands.iter().any(|spec| spec.tied_to.is_some()) {
            self.tied.add(opcode);
        }
        let shelf = match opcode.encoding {
            Encoding::Matrix => &mut self.matrix,
            Encoding::Packed => &mut self.packed,
            _ if opcode.effects.contains(Effects::CROSS_LANE) && !dpp => &mut self.cross_lane,
            _ if opcode.facts.unit == Unit::Scalar => &mut self.scalar,
            _ if opcode.is(Traits::COMPARES) => &mut self.compare,
            _ => &mut self.vector,
        };
        shelf.add(opcode);
    }

    fn add_access(&mut self, opcode: Opcode) {
        let addressed = [Role::VAddr, Role::SAddr, Role::Resource].iter().any(|&role| opcode.position(role).is_some());
        let moves_data = opcode.results > 0 || opcode.position(Role::Data0).is_some();
        let exotic = opcode.is(Traits::TRANSPOSES | Traits::UNPACKED)
            || matches!(opcode.facts.stem, "ORDERED_ADD" | "ORDERED_COUNT")
            || opcode.encoding == Encoding::ScalarMemory
                && (opcode.effects != Effects::LOADS || opcode.implicit_uses.contains(&PhysReg::FLAT_SCR));
        if !addressed || !moves_data || exotic || matches!(opcode.encoding, Encoding::Pseudo | Encoding::Generic) {
            return;
        }
        if self.memory.iter().all(|kind| kind.encoding != opcode.encoding) {
            self.memory.push(Accesses { encoding: opcode.encoding, all: Shelf::default(), whole: Shelf::default() });
        }
        let has_pair = opcode.position(Role::Offset1).is_some();
        let partial = opcode.is(Traits::STATUS | Traits::GATHERS)
            || opcode.facts.transfer.is_some_and(|moved| moved.width < 32)
            || opcode.encoding == Encoding::DataShare
                && (has_pair || opcode.facts.transfer.is_none_or(|moved| moved.count > 2))
            || opcode.encoding == Encoding::Buffer && opcode.is(Traits::FORMATTED);
        for Accesses { all, whole, .. } in self.memory.iter_mut().filter(|kind| kind.encoding == opcode.encoding) {
            all.add(opcode);
            if !partial && !opcode.effects.contains(Effects::ORDERED) {
                whole.add(opcode);
            }
        }
    }
}
