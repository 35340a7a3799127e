//! What a run rewrote, and the key that findings of one cause share.
//!
//! The key of a wrong value is the rewrite in the reduced function: the kinds of instruction that went, with the fields
//! that were in use, and those that came. Reduction leaves only what the fault needs, and picks the plainest operation
//! that shows it, so findings of one cause mostly end in one key. Two keys may still have one cause.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use anyhow::Result;
use gcn_tv_checker::{Finding, Options, Verdict};
use gcn_tv_mir::{Accepts, Effects, Encoding, Function, Inst, Operand, PhysReg, Reg, Role, Traits, ValueType};
use rustc_hash::{FxHashMap, FxHasher};

use super::Trial;
use crate::record::PassRun;
use crate::results::finding::{self, Details};

/// What stays of an instruction when a pass changes only its flags, with its block's number.
fn identity(function: &Function, block: u32, inst: &Inst) -> u64 {
    let mut hasher = FxHasher::default();
    (block, inst.opcode).hash(&mut hasher);
    for operand in &inst.operands {
        match operand {
            Operand::Reg(reg) => {
                let name = reg.reg.as_virtual().map(|vreg| &function[vreg].label);
                (name, reg.reg.as_physical(), reg.sub, reg.is_undef()).hash(&mut hasher);
            }
            Operand::Block(block) => function[*block].number.hash(&mut hasher),
            other => other.hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// The instructions that only `before` has, and those that only `after` has.
pub(crate) fn difference<'a>(before: &'a Function, after: &'a Function) -> [Vec<&'a Inst>; 2] {
    let listed = |function: &'a Function| -> Vec<(u64, &'a Inst)> {
        let blocks = function.layout.iter().map(|&block| &function[block]);
        blocks.flat_map(|block| block.insts.iter().map(|inst| (identity(function, block.number, inst), inst))).collect()
    };
    let sides = [listed(before), listed(after)];
    let mut surplus: FxHashMap<u64, isize> = FxHashMap::default();
    for (side, step) in sides.iter().zip([1, -1]) {
        side.iter().for_each(|&(identity, _)| *surplus.entry(identity).or_default() += step);
    }
    [(0, 1), (1, -1)]
        .map(|(side, sign)| sides[side].iter().filter(|it| surplus[&it.0] * sign > 0).map(|it| it.1).collect())
}

/// The fields of `inst` that have an effect, beyond those that nearly every instruction of its kind uses.
pub(crate) fn fields_in_use(inst: &Inst) -> impl Iterator<Item = Role> {
    use Role::*;
    let fields = inst.opcode.operands.iter().zip(&inst.operands).filter(|(spec, _)| spec.accepts == Accepts::FIELD);
    let in_use =
        fields.filter(|(spec, operand)| operand.as_imm().is_some_and(|value| value != inst.opcode.neutral(spec.role)));
    in_use.filter_map(|(spec, _)| match spec.role {
        Offset | Offset0 | Offset1 | Dmask | Dim | Format | DppCtrl | BoundCtrl | RowMask | BankMask | Imm | Other => {
            None
        }
        Src1Modifiers | Src2Modifiers => Some(Src0Modifiers),
        Src1Sel => Some(Src0Sel),
        Lwe => Some(Tfe),
        role => Some(role),
    })
}

fn is_access(inst: &Inst) -> bool {
    inst.opcode.effects.intersects(Effects::LOADS | Effects::STORES) && inst.opcode.encoding != Encoding::Unknown
}

/// Whether it takes its sources in the other order.
fn is_reversed(opcode: gcn_tv_mir::Opcode) -> bool {
    matches!(opcode.facts.stem, "SUBREV" | "SUBREV_CO" | "SUBBREV" | "LSHLREV" | "LSHRREV" | "ASHRREV")
}

/// The operation, or for memory the kind of access, with the fields in use.
fn kind(inst: &Inst, is_new: bool) -> String {
    let opcode = inst.opcode;
    let name = match opcode.encoding {
        encoding if is_access(inst) => format!("{encoding:?}"),
        // A fault that needs such an encoding in the input is one of the encoding.
        _ if opcode.position(Role::DppCtrl).is_some() && (!is_new || opcode.facts.stem == "MOV") => {
            return "DPP".into();
        }
        Encoding::Sdwa if !is_new => return "SDWA".into(),
        Encoding::Dpp | Encoding::E64Dpp if is_reversed(opcode) => return "REV_dpp".into(),
        Encoding::Dpp | Encoding::E64Dpp => format!("{}_dpp", opcode.operation),
        Encoding::Sdwa => format!("{}_sdwa", opcode.operation),
        Encoding::Matrix => "Matrix".into(),
        _ => opcode.operation.into(),
    };
    let fields: BTreeSet<_> = fields_in_use(inst).map(|role| format!("+{role:?}").replace("Src0", "")).collect();
    name + &fields.into_iter().collect::<String>()
}

/// Each kind of rewrite that `run` shows: an opcode that went or came, with the kinds of its operands.
pub(crate) fn rewrites(run: &PassRun) -> impl Iterator<Item = (usize, &'static str, String)> {
    let describe = |side: usize, inst: &Inst| {
        let operands = inst.operands.iter().take(inst.opcode.operands.len()).map(|operand| match operand {
            Operand::Reg(reg) if reg.sub.is_some() => 'p',
            Operand::Reg(reg) if matches!(reg.reg, Reg::Virtual(_)) => 'r',
            Operand::Imm(0) => '0',
            Operand::Imm(_) => 'i',
            _ => '_',
        });
        (side, inst.opcode.name, operands.collect())
    };
    let sides = run.after.iter().flat_map(|after| difference(&run.before, after)).enumerate();
    sides.flat_map(move |(side, insts)| insts.into_iter().map(move |inst| describe(side, inst)))
}

/// `text` without the names and numbers of one function.
pub(crate) fn general(text: &str) -> String {
    let is_particular = |word: &str| {
        word != "$scc" && word.starts_with(|first: char| first.is_ascii_digit() || "%$`'@".contains(first))
    };
    text.split_whitespace()
        .map(|word| if is_particular(word) { "_" } else { word })
        .take(24)
        .collect::<Vec<_>>()
        .join(" ")
}

impl Trial {
    /// How it fails, in terms that reduction leaves as they are.
    pub(crate) fn symptom(&self) -> String {
        let detail = match &self.verdict {
            Verdict::Illegal(faults) => general(faults[0].message.split(": ").next().unwrap_or_default()),
            Verdict::Crashed(message) => general(message.lines().next().unwrap_or_default()),
            _ => String::new(),
        };
        format!("{} {detail}", self.verdict.name()).trim_end().into()
    }

    pub(crate) fn hangs(&self) -> bool {
        self.symptom().starts_with("crashed no result")
    }

    /// The opcode at which it first goes wrong, where the verdict names one.
    pub(crate) fn culprit(&self) -> Option<gcn_tv_mir::Opcode> {
        let text = match &self.verdict {
            Verdict::Refuted(counterexample) => &counterexample.first_difference.message,
            // A wrong claim about a register stands at an instruction that has no part in the rewrite.
            Verdict::Illegal(faults) if !faults[0].message.starts_with(['%', '$']) => {
                faults[0].message.split_once(": ")?.1
            }
            _ => return None,
        };
        text.split(' ').find_map(|word| gcn_tv_mir::Opcode::find(word, self.run.before.dialect))
    }

    /// The key of its cause. It is meant for a reduced function.
    pub fn cause(&self) -> String {
        let key = format!("{} {}", self.run.pass.as_deref().unwrap_or_default(), self.symptom());
        let Ok(after) = &self.run.after else { return key };
        let [went, came] = difference(&self.run.before, after);
        let detail = match (&self.verdict, self.culprit()) {
            (Verdict::Illegal(_), None) => return key,
            (Verdict::Illegal(_), Some(opcode)) => {
                let is_wide = opcode.is_vector_alu() && opcode.operands.iter().any(|spec| spec.ty == ValueType::I64);
                let accesses = kinds(went.into_iter().filter(|inst| is_access(inst)), false);
                format!("{:?} {} {}", opcode.encoding, if is_wide { "I64" } else { "" }, list(&accesses))
            }
            _ => match change_of_lanes(&self.run.before, &went) {
                Some((what, change)) => format!("{what} across {change}"),
                None => rewrite(went, came),
            },
        };
        format!("{key}: {detail}").split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

/// A fault that needs the active lanes to change is one of that change, whichever operation shows it.
/// Gives the kind of code that went, and the change.
pub(crate) fn change_of_lanes(before: &Function, went: &[&Inst]) -> Option<(&'static str, &'static str)> {
    let sets_exec = |inst: &Inst| {
        let mut written = inst.regs().filter(|operand| operand.is_def()).filter_map(|it| it.reg.as_physical());
        inst.opcode.encoding != Encoding::Pseudo && written.any(|reg| reg.overlaps(PhysReg::EXEC))
    };
    let change = if before.insts().any(sets_exec) && !went.iter().any(|inst| sets_exec(inst)) {
        "a write of exec"
    } else {
        before.insts().any(|inst| inst.opcode.name == "SI_LOOP").then_some("the exit of a divergent loop")?
    };
    let what = if went.iter().any(|inst| inst.opcode.effects.contains(Effects::CROSS_LANE)) {
        "a cross-lane operation"
    } else if went.iter().any(|inst| inst.opcode.is(Traits::COMPARES) && inst.opcode.is_vector_alu()) {
        "a compare"
    } else {
        "code"
    };
    Some((what, change))
}

fn rewrite(mut went: Vec<&Inst>, came: Vec<&Inst>) -> String {
    // An instruction that gets such a form is known by that.
    if came.iter().any(|inst| matches!(inst.opcode.encoding, Encoding::Dpp | Encoding::E64Dpp | Encoding::Sdwa)) {
        went.retain(|inst| !matches!(inst.opcode.encoding, Encoding::E32 | Encoding::E64));
    }
    let (went, came) = (kinds(went, false), kinds(came, true));
    format!("{} -> {}", list(&went), list(came.difference(&went)))
}

/// The kinds of these instructions, but for moves and ends.
pub(crate) fn kinds<'a>(insts: impl IntoIterator<Item = &'a Inst>, are_new: bool) -> BTreeSet<String> {
    const IDLE: [&str; 8] =
        ["COPY", "IMPLICIT_DEF", "S_ENDPGM", "S_NOP", "S_MOV_B32", "V_MOV_B32", "S_MOV_B64", "V_MOV_B64_PSEUDO"];
    insts.into_iter().map(|inst| kind(inst, are_new)).filter(|kind| !IDLE.contains(&kind.as_str())).collect()
}

fn list<'a>(kinds: impl IntoIterator<Item = &'a String>) -> String {
    kinds.into_iter().map(String::as_str).collect::<Vec<_>>().join(" ")
}

/// The finding of a reduced trial.
pub fn finding(trial: &Trial) -> Finding {
    let mut finding = finding::new(&trial.run, &trial.verdict);
    finding.case.extra.insert("cause".into(), trial.cause().into());
    finding
}

/// The key of a stored finding's cause: as it states it, or else as its two functions show it.
pub fn cause_of(finding: &Finding) -> Result<String> {
    if finding.case.extra.contains_key("cause") || finding.is_of_ir() {
        return Ok(finding.cause());
    }
    let (before, wrong) = finding.functions()?;
    let after = wrong.map(Into::into).ok_or_else(|| finding.case.why.clone());
    let run = PassRun { pass: Some(finding.case.pass.clone()), instance: 0, before: before.into(), after, llc: None };
    Ok(Trial::new(run, &Options::default()).cause())
}
