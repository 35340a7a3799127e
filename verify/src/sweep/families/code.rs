//! Writing a member as MIR text.

use std::fmt::{Display, Write};
use std::sync::OnceLock;

use gcn_tv_mir::{
    Accepts, Bank, Dialect, Effects, Encoding, Feature, Opcode, OperandSpec, PhysReg, RegClass, RegFile, Role,
    SourceModifiers, Target, ValueType,
};

use super::Member;
use crate::sweep::choices::Choices;

/// The processors that the families over the opcode table cover.
pub(in crate::sweep) const PROCESSORS: [&str; 8] =
    ["gfx900", "gfx908", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100", "gfx1201"];

pub(super) fn target(cpu: &str) -> Target {
    Target::new(cpu, "").expect("families name only known processors")
}

/// The opcodes that pass a test, each with each of [`PROCESSORS`] that has it.
pub(super) struct Opcodes {
    test: fn(Opcode) -> bool,
    by_dialect: [OnceLock<Vec<(Target, Opcode)>>; 64],
}

impl Opcodes {
    pub const fn with(test: fn(Opcode) -> bool) -> Self {
        Self { test, by_dialect: [const { OnceLock::new() }; 64] }
    }

    /// Chooses one, and starts a function for its processor.
    pub fn pick(&self, choices: &mut Choices) -> Option<(Code, Draft)> {
        let dialect = choices.dialect;
        let all = self.by_dialect.get(usize::from(dialect.0))?.get_or_init(|| {
            let on = |target| Opcode::all_on(target, dialect).filter(|&it| (self.test)(it)).map(move |it| (target, it));
            PROCESSORS.map(target).into_iter().flat_map(on).collect()
        });
        let &(target, opcode) = all.get(choices.below(all.len().max(1)))?;
        Some((Code::for_target(target, dialect), Draft::of(opcode)))
    }
}

/// Whether it is a real instruction that computes in registers and leaves exec and the mode alone.
pub(super) fn is_arithmetic(opcode: Opcode) -> bool {
    const READING_BEYOND_OPERANDS: [&str; 5] = ["MOVREL", "GETPC", "GETREG", "CMOV", "PK_FMAC"];
    let other_effects = opcode.effects - Effects::CROSS_LANE - Effects::EARLY_CLOBBER;
    (opcode.is_vector_alu() || opcode.encoding == Encoding::Scalar)
        && other_effects.is_empty()
        && opcode.implicit_defs.iter().all(|&reg| reg == PhysReg::SCC || reg == PhysReg::VCC)
        && (opcode.results > 0 || !opcode.implicit_defs.is_empty())
        && !READING_BEYOND_OPERANDS.iter().any(|part| opcode.name.contains(part))
}

/// `quad_perm:[1,0,3,2]`
const SWAP_PAIRS: i64 = 0xb1;

/// An instruction, some of whose operands are set.
#[derive(Clone)]
pub(super) struct Draft {
    pub opcode: Opcode,
    pub operands: Vec<Option<String>>,
    /// The words before the opcode.
    pub flags: &'static str,
    /// Its memory operand, without brackets.
    pub memory: Option<String>,
    /// Whether the registers that it writes without naming them are marked `dead`.
    pub dead_flags: bool,
}

impl Draft {
    pub fn of(opcode: Opcode) -> Self {
        Self { opcode, operands: vec![None; opcode.operands.len()], flags: "", memory: None, dead_flags: false }
    }

    /// Sets the operand that plays `role`, if there is one.
    pub fn set(&mut self, role: Role, text: impl Display) -> Option<()> {
        self.operands[self.opcode.position(role)?] = Some(text.to_string());
        Some(())
    }

    pub fn get(&self, role: Role) -> Option<String> {
        self.operands[self.opcode.position(role)?].clone()
    }

    /// Negates a source, or extends its sign, if it can have either modifier.
    pub fn modify(&mut self, source: Role) -> Option<()> {
        let (role, opcode) = (source.modifiers()?, self.opcode);
        let is_integer = matches!(
            opcode.spec(source)?.ty,
            ValueType::I16 | ValueType::I32 | ValueType::I64 | ValueType::PackedI16 | ValueType::PackedI32
        );
        let modifier = if is_integer { SourceModifiers::SEXT } else { SourceModifiers::NEG };
        self.set(role, opcode.neutral(role) | modifier.encode(&opcode, source)?)
    }

    /// Its main sources that take a register.
    pub fn sources(&self) -> impl Iterator<Item = &'static OperandSpec> + use<> {
        let opcode = self.opcode;
        [Role::Src0, Role::Src1, Role::Src2]
            .into_iter()
            .filter_map(move |role| opcode.spec(role))
            .filter(|it| it.takes_register())
    }
}

/// A function being written. Its inputs are copied from physical registers at the top.
pub(super) struct Code {
    pub target: Target,
    dialect: Dialect,
    /// Lines of YAML before the body.
    pub header: String,
    live_ins: Vec<PhysReg>,
    inputs: String,
    lines: String,
    values: usize,
    observed: Vec<String>,
}

impl Code {
    pub fn on(cpu: &str, choices: &Choices) -> Self {
        Self::for_target(target(cpu), choices.dialect)
    }

    fn for_target(target: Target, dialect: Dialect) -> Self {
        let (header, inputs, lines) = Default::default();
        Self { target, dialect, header, live_ins: Vec::new(), inputs, lines, values: 0, observed: Vec::new() }
    }

    /// A draft of the opcode of this name, if the target has it.
    pub fn draft(&self, name: &str) -> Option<Draft> {
        Opcode::find(name, self.dialect).filter(|opcode| opcode.exists_on(self.target)).map(Draft::of)
    }

    pub fn class(&self, bank: Bank, bits: u32) -> Option<RegClass> {
        RegClass::of(bank, bits, self.target).filter(|_| bank != Bank::Accumulator || self.target.has(Feature::Mai))
    }

    /// A new register with any value.
    pub fn input(&mut self, class: RegClass) -> String {
        let file = match class.bank() {
            Bank::Scalar => RegFile::Sgpr,
            Bank::Accumulator => RegFile::Agpr,
            _ => RegFile::Vgpr,
        };
        let taken = self.live_ins.iter().filter(|reg| reg.file == file).map(|reg| (reg.first + reg.halves).div_ceil(2));
        let dwords = class.bits().div_ceil(32) as u16;
        let whole =
            PhysReg::new(file, taken.max().unwrap_or(0).next_multiple_of(dwords.next_power_of_two().min(4)), dwords);
        let reg = PhysReg { halves: (class.bits() / 16) as u16, ..whole };
        self.live_in(whole);
        let name = self.fresh();
        _ = writeln!(self.inputs, "    {name}:{} = COPY {reg}", class.name());
        name
    }

    pub fn scalar(&mut self) -> String {
        self.input(RegClass::known("sreg_32"))
    }

    pub fn vector(&mut self) -> String {
        self.input(RegClass::known("vgpr_32"))
    }

    pub fn live_in(&mut self, reg: PhysReg) {
        if !self.live_ins.contains(&reg) {
            self.live_ins.push(reg);
        }
    }

    pub fn fresh(&mut self) -> String {
        self.values += 1;
        format!("%{}", self.values - 1)
    }

    /// Adds a line. `EXEC`, `NO_SCC` and `FLOW` stand for the usual implicit operands, and `_WAVE` for the wave's size.
    pub fn line(&mut self, text: impl Display) {
        let mut text = format!("    {text}\n");
        let wave = if self.target.wave_size() == 32 { "_B32" } else { "_B64" };
        let exec = if self.target.wave_size() == 32 { "$exec_lo" } else { "$exec" };
        for (short, long) in [
            (", FLOW", ", implicit-def dead $exec, implicit-def dead $scc, implicit $exec"),
            (", EXEC", ", implicit $exec"),
            (", NO_SCC", ", implicit-def dead $scc"),
            ("$LANES", exec),
            ("_WAVE", wave),
        ] {
            if text.contains(short) {
                text = text.replace(short, long);
            }
        }
        self.lines += &text;
    }

    /// Adds `%new:class = text`, and returns the new register. The class `mask` is that of a lane mask.
    pub fn define(&mut self, class: &str, text: impl Display) -> String {
        let name = self.fresh();
        self.define_as(&name, class, text);
        name
    }

    pub fn define_as(&mut self, name: &str, class: &str, text: impl Display) {
        let class = if class == "mask" { self.target.lane_mask_class().name() } else { class };
        self.line(format_args!("{name}:{class} = {text}"));
    }

    /// Drops some lanes from exec, and returns a copy of the old mask.
    pub fn narrow_exec(&mut self) -> String {
        let lanes = self.input(self.target.lane_mask_class());
        self.define("mask", format_args!("S_AND_SAVEEXEC_WAVE {lanes}, implicit-def $exec, NO_SCC, EXEC"))
    }

    pub fn restore_exec(&mut self, saved: &str) {
        self.line(format_args!("$LANES = S_MOV_WAVE {saved}"));
    }

    /// The class that a register in this operand gets: a vector one where that is allowed.
    pub fn usual_class(&self, spec: &OperandSpec) -> Option<RegClass> {
        [Bank::Vector, Bank::Scalar, Bank::Accumulator].into_iter().find_map(|bank| spec.class_in(bank, self.target))
    }

    /// Gives each source that is not set a new input, and each such field its neutral value.
    pub fn complete(&mut self, draft: &mut Draft) -> Option<()> {
        for (spec, operand) in draft.opcode.operands.iter().zip(&mut draft.operands).skip(draft.opcode.results) {
            if operand.is_none() {
                *operand = Some(match spec.takes_register() {
                    true => self.usual_class(spec).map(|class| self.input(class))?,
                    // The neutral control moves nothing, and would hide every fault of DPP.
                    false if spec.role == Role::DppCtrl && draft.opcode.allows_dpp_control(SWAP_PAIRS, self.target) => {
                        SWAP_PAIRS.to_string()
                    }
                    false if spec.accepts == Accepts::FIELD => draft.opcode.neutral(spec.role).to_string(),
                    false => "1234".to_owned(),
                });
            }
        }
        Some(())
    }

    /// Completes the instruction and adds it. Returns what it writes: new registers, then those it does not name.
    pub fn emit(&mut self, draft: &mut Draft) -> Option<Vec<String>> {
        self.complete(draft)?;
        let opcode = draft.opcode;
        let (mut written, mut results) = (Vec::new(), Vec::new());
        for spec in &opcode.operands[..opcode.results] {
            let early = if results.is_empty() && opcode.effects.contains(Effects::EARLY_CLOBBER) {
                "early-clobber "
            } else {
                ""
            };
            let name = self.fresh();
            results.push(format!("{early}{name}:{}", self.usual_class(spec)?.name()));
            written.push(name);
        }
        let of_wave = |reg: PhysReg| if reg == PhysReg::VCC { self.target.vcc() } else { reg };
        written.extend(opcode.implicit_defs.iter().filter(|_| !draft.dead_flags).map(|&reg| of_wave(reg).to_string()));
        let flags_read = opcode.implicit_uses.iter().filter(|reg| matches!(**reg, PhysReg::VCC | PhysReg::SCC));
        flags_read.for_each(|&reg| self.live_in(reg));

        let dead = if draft.dead_flags { "dead " } else { "" };
        let mut operands: Vec<_> = draft.operands[opcode.results..].iter().flatten().cloned().collect();
        operands.extend(opcode.implicit_defs.iter().map(|reg| format!("implicit-def {dead}{reg}")));
        operands.extend(opcode.implicit_uses.iter().map(|reg| format!("implicit {reg}")));
        let assigned = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
        let quiet = if opcode.implicit_uses.contains(&PhysReg::MODE) { "nofpexcept " } else { "" };
        let memory = draft.memory.as_ref().map_or(String::new(), |memory| format!(" :: ({memory})"));
        self.line(format_args!("{assigned}{}{quiet}{opcode} {}{memory}", draft.flags, operands.join(", ")));
        Some(written)
    }

    /// Adds the instruction, and shows all that it writes at the end.
    pub fn emit_observed(&mut self, draft: &mut Draft) -> Option<()> {
        self.emit(draft)?.into_iter().for_each(|value| self.observe(value));
        Some(())
    }

    /// Shows a register at the end of the function.
    pub fn observe(&mut self, value: impl Display) {
        self.observed.push(format!(", implicit {value}"));
    }

    /// Shows a VGPR here, in the lanes that are active.
    pub fn show(&mut self, value: &str) {
        self.line(format_args!(
            "DS_WRITE_B32_gfx9 {value}, {value}, 0, 0, EXEC :: (volatile store (s32), addrspace 3)"
        ));
    }

    pub fn end(self) -> Option<Member> {
        let live_ins: Vec<_> = self.live_ins.iter().map(PhysReg::to_string).collect();
        let Self { header, inputs, lines, observed, .. } = &self;
        let (live_ins, observed) = (live_ins.join(", "), observed.concat());
        let body = format!("  bb.0:\n    liveins: {live_ins}\n{inputs}{lines}    S_ENDPGM 0{observed}\n");
        let text = format!("---\nname: member\ntracksRegLiveness: true\n{header}body: |\n{body}...\n");
        Some(Member { target: self.target, text })
    }
}
