//! From the text of one instruction to an [`Inst`] with the opcode and the operands that MIR would give it.
//!
//! The mnemonic gives candidates. The first whose row takes exactly the registers and constants that are written, and
//! agrees with the modifiers that choose among rows, is the opcode.

use std::rc::Rc;

use gcn_tv_mir::{
    Accepts, Addressing, Dialect, Encoding, Feature, Generation, Inst, Opcode, Operand, OperandSpec, PhysReg, Reg,
    RegFile, RegFlags, RegOperand, Role, Target, ValueType,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::fields::Fields;
use super::mnemonic::candidates;
use super::token::{Argument, Tokens, Value};
use crate::code::results_without_row;

/// The highest byte of the first word of a VOPD3 instruction, gfx1250's long form of a dual one.
const VOPD3: u32 = 0xcf;

pub(crate) struct Decoder {
    target: Target,
    forms: FxHashMap<String, Rc<[Form]>>,
}

/// A candidate, with what is needed to try it.
struct Form {
    opcode: Opcode,
    /// The positions of the operands that assembly writes as registers or constants, in its order.
    written: SmallVec<[u8; 6]>,
    /// The modifiers that must be there, or must not.
    choices: SmallVec<[(Choice, bool); 3]>,
}

/// Modifiers that choose among the rows of an operation.
#[derive(Clone, Copy)]
enum Choice {
    Word(&'static str),
    /// An atomic returns the old value.
    Returns,
    /// The plain row of an LDS operation is for GDS, where there is another for LDS.
    Gds,
}

impl Form {
    fn new(opcode: Opcode, mnemonic: &str) -> Self {
        let is_written = |spec: &OperandSpec| {
            let is_value = spec.takes_register() || spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL);
            is_value && spec.tied_to.is_none() && !matches!(spec.role, Role::Old | Role::UntiedOld)
        };
        let mut written: SmallVec<[u8; 6]> =
            (0..).zip(opcode.operands).filter(|it| is_written(it.1)).map(|it| it.0).collect();
        let mut choices = SmallVec::new();
        let mut choose = |word, is_there| choices.push((Choice::Word(word), is_there));
        match opcode.encoding {
            Encoding::Flat | Encoding::Global | Encoding::Scratch => {
                let order = [Role::Other, Role::Dst, Role::VAddr, Role::Data0, Role::SAddr];
                written.sort_by_key(|&at| order.iter().position(|&role| role == opcode.operands[usize::from(at)].role));
                choose("lds", opcode.has_word("LDS") && !mnemonic.contains("_lds"));
            }
            Encoding::Buffer | Encoding::TypedBuffer => {
                use Addressing::{VectorIndex, VectorIndexAndOffset, VectorOffset};
                choose("offen", matches!(opcode.addressing, VectorOffset | VectorIndexAndOffset));
                choose("idxen", matches!(opcode.addressing, VectorIndex | VectorIndexAndOffset));
                choose("lds", opcode.has_word("LDS"));
            }
            Encoding::Export => {
                choose("done", opcode.has_word("DONE"));
                choose("row_en", opcode.has_word("ROW"));
            }
            Encoding::Dpp | Encoding::E64Dpp | Encoding::Dpp8 => choose("dpp8", opcode.encoding == Encoding::Dpp8),
            Encoding::ScalarMemory if opcode.addressing == Addressing::ScalarOffsetOnly => choose("offset", false),
            Encoding::DataShare if opcode.has_word("gfx9") => choices.push((Choice::Gds, false)),
            _ => {}
        }
        if opcode.has_word("ATOMIC") && opcode.encoding != Encoding::DataShare {
            choices.push((Choice::Returns, opcode.results > 0));
        }
        Self { opcode, written, choices }
    }

    fn agrees(&self, tokens: &Tokens) -> bool {
        self.choices.iter().all(|&(choice, wanted)| {
            wanted
                == match choice {
                    Choice::Word(word) => tokens.has(word),
                    Choice::Gds => tokens.has("gds"),
                    Choice::Returns => {
                        tokens.has("glc")
                            || tokens.has("sc0")
                            || tokens.word("th").is_some_and(|it| it.ends_with("RETURN"))
                    }
                }
        })
    }
}

impl Decoder {
    pub fn new(target: Target) -> Self {
        Self { target, forms: FxHashMap::default() }
    }

    fn forms(&mut self, mnemonic: &str) -> Rc<[Form]> {
        if let Some(forms) = self.forms.get(mnemonic) {
            return forms.clone();
        }
        let forms: Rc<[Form]> =
            candidates(mnemonic, self.target).into_iter().map(|it| Form::new(it, mnemonic)).collect();
        self.forms.insert(mnemonic.into(), forms.clone());
        forms
    }

    /// The instruction, if it is known. `words` is its encoding, or empty. A branch keeps its distance as its target.
    pub fn decode(&mut self, text: &str, words: &[u32]) -> Option<Inst> {
        // On gfx1250 the disassembler adds the whole number of a VGPR, also within its modifiers.
        let has_comment = memchr::memchr(b'/', text.as_bytes()).is_some();
        if has_comment
            && let Some((before, (_, after))) =
                text.split_once(" /*v").and_then(|(before, rest)| Some((before, rest.split_once("*/")?)))
        {
            return self.decode(&format!("{before}{after}"), words);
        }
        if let Some(halves) = text.strip_prefix("v_dual_") {
            let (x, y) = halves.split_once(" :: v_dual_")?;
            let is_long = words.first().is_some_and(|word| word >> 24 == VOPD3);
            return if is_long { self.decode_long_dual([x, y]) } else { self.decode_dual([x, y]) };
        }
        let (mnemonic, operands) = match text.bytes().position(|byte| matches!(byte, b' ' | b'\t')) {
            Some(end) => (&text[..end], &text[end + 1..]),
            None => (text, ""),
        };
        let mut tokens = Tokens::new(operands);
        if mnemonic.starts_with("exp") && operands.starts_with("null") && !tokens.arguments.is_empty() {
            tokens.arguments.remove(0);
            tokens.words.insert(0, ("null", ""));
        }
        // The disassembler notes in a comment what is not valid.
        if has_comment && tokens.words.iter().any(|word| word.0.contains("/*")) {
            return None;
        }
        (self.with_row(mnemonic, &tokens, words))
            .or_else(|| self.with_dpp8(mnemonic, &tokens))
            .or_else(|| without_row(mnemonic, &tokens))
    }

    fn with_row(&mut self, mnemonic: &str, tokens: &Tokens, words: &[u32]) -> Option<Inst> {
        let forms = self.forms(mnemonic);
        forms.iter().filter(|form| form.agrees(tokens)).find_map(|form| self.fill(form, tokens, words))
    }

    fn with_dpp8(&mut self, mnemonic: &str, tokens: &Tokens) -> Option<Inst> {
        let plain = mnemonic.strip_suffix("_dpp").filter(|_| tokens.has("dpp8"))?;
        let mut inst = self.with_row(plain.trim_end_matches("_e64"), tokens, &[])?;
        inst.opcode = Opcode::named(&format!("{}_dpp8", inst.opcode.name), inst.opcode.dialect);
        Some(inst)
    }

    fn decode_dual(&mut self, halves: [&str; 2]) -> Option<Inst> {
        let [x, y] = halves.map(|half| {
            let (mnemonic, operands) = half.split_once(' ')?;
            let mut tokens = Tokens::new(operands);
            if mnemonic == "cndmask_b32" {
                tokens.arguments.push(Argument { value: Value::Reg(PhysReg::VCC_LO), ..*tokens.arguments.first()? });
            }
            let suffix = if mnemonic.starts_with("fmaak") || mnemonic.starts_with("fmamk") { "" } else { "_e32" };
            // gfx12 has the dot products only as halves.
            let own = self.with_row(&format!("v_{mnemonic}{suffix}"), &tokens, &[]);
            own.or_else(|| {
                let name = format!("V_{}_e32", mnemonic.to_uppercase().replace("ACC", "C"));
                self.fill(&Form::new(Opcode::find(&name, Dialect::default())?, mnemonic), &tokens, &[])
            })
        });
        let (x, y) = (x?, y?);
        let generation = match self.target.generation() {
            _ if self.target.has(Feature::Gfx1250Insts) => 1250,
            Generation::Gfx11 => 11,
            _ => 12,
        };
        let name = format!("V_DUAL_{}_X_{}_gfx{generation}", &x.opcode.name[2..], &y.opcode.name[2..]);
        let opcode = Opcode::find(&name, Dialect::default())?;
        let own = |inst: &Inst, range: std::ops::Range<usize>| inst.operands[range].to_vec();
        let parts =
            [own(&x, 0..1), own(&y, 0..1), own(&x, 1..x.opcode.operands.len()), own(&y, 1..y.opcode.operands.len())];
        let mut operands = parts.concat();
        self.add_implicit(opcode, &mut operands);
        Some(Inst::new(opcode, operands))
    }

    /// Each half of VOPD3 has the operands of its 64-bit form.
    fn decode_long_dual(&mut self, halves: [&str; 2]) -> Option<Inst> {
        let [x, y] = halves.map(|half| {
            let (mnemonic, operands) = half.split_once(' ')?;
            let mut tokens = Tokens::new(operands);
            if mnemonic == "bitop2_b32" {
                tokens.arguments.push(Argument { value: Value::Int(0), ..*tokens.arguments.first()? });
            }
            let inst = self.with_row(&format!("v_{}_e64", mnemonic.replace("bitop2", "bitop3")), &tokens, &[])?;
            let name = inst.opcode.name[2..].replace("BITOP3", "BITOP2");
            let has_short_form = !name.starts_with("FMA_") && !name.starts_with("BITOP2");
            Some((if has_short_form { name.replace("_e64", "_e32") } else { name }, inst))
        });
        let ((x_name, x), (y_name, y)) = (x?, y?);
        let opcode = Opcode::find(&format!("V_DUAL_{x_name}_X_{y_name}_e96_gfx1250"), Dialect::default())?;
        let operand =
            |(index, spec): (usize, &OperandSpec)| [&x, &y][opcode.half_of(index)].operand(spec.role).cloned();
        let mut operands = opcode.operands.iter().enumerate().map(operand).collect::<Option<_>>()?;
        self.add_implicit(opcode, &mut operands);
        Some(Inst::new(opcode, operands))
    }

    fn fill(&self, form: &Form, tokens: &Tokens, words: &[u32]) -> Option<Inst> {
        let opcode = form.opcode;
        let (arguments, number) = self.arguments(form, tokens)?;
        let mut operands =
            Vec::with_capacity(opcode.operands.len() + opcode.implicit_uses.len() + opcode.implicit_defs.len());
        operands.resize(opcode.operands.len(), Operand::Imm(0));
        let (mut sources, has_long_literal) = ([None; 3], opcode.encoding == Encoding::E32 && words.len() == 3);
        for (&position, argument) in form.written.iter().zip(&arguments) {
            let (position, spec) = (usize::from(position), &opcode.operands[usize::from(position)]);
            operands[position] =
                self.operand(opcode, spec, argument.value, position < opcode.results, has_long_literal)?;
            if let Some(index) = [Role::Src0, Role::Src1, Role::Src2].iter().position(|&role| role == spec.role) {
                sources[index] = Some(*argument);
            }
        }
        let fields = Fields { opcode, target: self.target, tokens, words, sources, number };
        for (position, spec) in opcode.operands.iter().enumerate().filter(|it| !form.written.contains(&(it.0 as u8))) {
            operands[position] = match spec.tied_to.or(matches!(spec.role, Role::Old | Role::UntiedOld).then_some(0)) {
                Some(result) => RegOperand::read(operands[usize::from(result)].as_reg()?.reg).into(),
                None => Operand::Imm(fields.value(position)?),
            };
        }
        self.add_implicit(opcode, &mut operands);
        Some(Inst::new(opcode, operands))
    }

    /// One argument for each operand that is written, and the number that stands for a field.
    fn arguments(&self, form: &Form, tokens: &Tokens) -> Option<(SmallVec<[Argument; 8]>, Option<i64>)> {
        let (opcode, mut arguments, mut number) =
            (form.opcode, SmallVec::<[_; 8]>::from_slice(&tokens.arguments), None);
        let is_vcc = |argument: Option<&Argument>| {
            argument.is_some_and(|it| matches!(it.value, Value::Reg(reg) if PhysReg::VCC.contains(reg)))
        };
        let has_extra = |arguments: &[Argument]| arguments.len() > form.written.len();
        match opcode.encoding {
            Encoding::Export => {}
            Encoding::E32 | Encoding::Sdwa | Encoding::Dpp => {
                if opcode.implicit_uses.contains(&PhysReg::VCC) && has_extra(&arguments) && is_vcc(arguments.last()) {
                    arguments.pop();
                }
                if opcode.implicit_defs.contains(&PhysReg::VCC)
                    && has_extra(&arguments)
                    && is_vcc(arguments.get(opcode.results))
                {
                    arguments.remove(opcode.results);
                }
            }
            Encoding::Scalar | Encoding::ScalarMemory => {
                let has_null_offset = opcode.addressing == Addressing::Offset
                    && arguments.last().is_some_and(|it| it.value == Value::Reg(PhysReg::NULL));
                let has_field =
                    opcode.operands.len() > form.written.len() && opcode.addressing != Addressing::ScalarOffsetOnly;
                if has_field && has_extra(&arguments) {
                    let at = arguments.iter().rposition(|it| matches!(it.value, Value::Int(_)) || has_null_offset)?;
                    number = Some(if let Value::Int(value) = arguments.remove(at).value { value } else { 0 });
                }
            }
            _ => arguments.retain(|argument| argument.value != Value::Off),
        }
        (arguments.len() == form.written.len()).then_some((arguments, number))
    }

    fn operand(
        &self,
        opcode: Opcode,
        spec: &OperandSpec,
        value: Value,
        is_result: bool,
        has_long_literal: bool,
    ) -> Option<Operand> {
        let takes_constant = spec.accepts.intersects(Accepts::INLINE | Accepts::LITERAL);
        let reg = match value {
            Value::Reg(reg) => self.fitted(opcode, spec, reg)?,
            Value::Off => {
                let undefined =
                    RegOperand { flags: RegFlags::UNDEF, ..RegOperand::read(PhysReg::new(RegFile::Vgpr, 0, 1)) };
                return (opcode.encoding == Encoding::Export).then(|| undefined.into());
            }
            _ if !takes_constant => return None,
            // The literal of a double is its high half.
            Value::Int(value @ 65..=0xffff_ffff) if spec.ty == ValueType::F64 && !has_long_literal => {
                return Some(Operand::Imm(value << 32));
            }
            Value::Int(value) => return Some(Operand::Imm(value)),
            Value::Float(value) => {
                let known = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, 0.159_154_94];
                let index = known.iter().position(|known| (known - value).abs() < 1e-6)?;
                let is_wide = spec.ty == ValueType::Untyped && spec.bits == 64
                    || spec.ty == ValueType::LaneMask && self.target.wave_size() == 64;
                let ty = if is_wide { ValueType::F64 } else { spec.ty };
                return Some(Operand::Imm(*ty.inline_floats(self.target).get(index)? as i64));
            }
        };
        Some(if is_result { RegOperand::write(reg) } else { RegOperand::read(reg) }.into())
    }

    /// The register as the operand takes it, if it does.
    fn fitted(&self, opcode: Opcode, spec: &OperandSpec, reg: PhysReg) -> Option<Reg> {
        let bank = match reg.file {
            RegFile::Vgpr => Accepts::VGPR,
            RegFile::Agpr => Accepts::AGPR,
            _ if reg == PhysReg::LDS_DIRECT => Accepts::VGPR,
            _ => Accepts::SGPR,
        };
        // The disassembler prints what the bits say, also where llc would never put such a register.
        let is_source =
            matches!(spec.role, Role::Src0 | Role::Src1 | Role::Src2) && opcode.encoding != Encoding::Matrix;
        let takes_scalar = is_source && bank == Accepts::SGPR && spec.accepts.contains(Accepts::INLINE);
        if !spec.accepts.contains(bank) && !takes_scalar {
            return None;
        }
        let halves = (spec.bits_on(self.target) / 16) as u16;
        let fitted = match reg.file {
            _ if halves == reg.halves || halves == 0 => reg,
            RegFile::Vgpr | RegFile::Agpr => return None,
            _ if halves == 1 && reg.halves == 2 => reg,
            // A lane mask is printed for the wave size that the disassembler was told, and these have one name for
            // both sizes.
            _ if spec.ty == ValueType::LaneMask && reg.first.is_multiple_of(4) && reg.halves <= 4 => {
                PhysReg { halves, ..reg }
            }
            RegFile::Special if reg.is_null() && halves > 4 => reg,
            RegFile::Special if reg.is_null() || reg.first >= PhysReg::SHARED_BASE.first && reg.halves > halves => {
                PhysReg { halves, ..reg }
            }
            RegFile::Special if reg.first >= PhysReg::SRC_VCCZ.first => reg,
            _ => return None,
        };
        Some(fitted.into())
    }

    /// An instruction with these operands, and its implicit ones.
    pub fn complete(&self, name: &str, mut operands: Vec<Operand>) -> Inst {
        let opcode = Opcode::named(name, Dialect::default());
        self.add_implicit(opcode, &mut operands);
        Inst::new(opcode, operands)
    }

    fn add_implicit(&self, opcode: Opcode, operands: &mut Vec<Operand>) {
        for (regs, flags) in [(opcode.implicit_defs, RegFlags::DEF), (opcode.implicit_uses, RegFlags::empty())] {
            operands.extend(regs.iter().map(|&reg| {
                let reg = if reg == PhysReg::VCC { self.target.vcc() } else { reg };
                Operand::Reg(RegOperand { flags: flags | RegFlags::IMPLICIT, ..RegOperand::read(reg) })
            }));
        }
    }
}

/// An instruction that the rules know, although the opcode table does not.
fn without_row(mnemonic: &str, tokens: &Tokens) -> Option<Inst> {
    let name = mnemonic.to_uppercase();
    // An image atomic puts the old value where its data was.
    let results = results_without_row(&name)? + usize::from(name.starts_with("IMAGE_ATOMIC") && tokens.has("glc"));
    let operand = |(position, argument): (usize, &Argument)| match argument.value {
        Value::Reg(reg) if position < results => Some(RegOperand::write(reg).into()),
        Value::Reg(reg) => Some(RegOperand::read(reg).into()),
        Value::Int(value) => Some(Operand::Imm(value)),
        Value::Float(_) | Value::Off => None,
    };
    let mut operands: Vec<Operand> = tokens.arguments.iter().enumerate().filter_map(operand).collect();
    if ["IMAGE_ATOMIC", "DS_BVH_STACK", "V_SWAPREL", "V_CVT_PKACCUM", "V_INTERP_P2"]
        .iter()
        .any(|it| name.starts_with(it))
    {
        // These also read what they write.
        let written = operands.iter().filter_map(Operand::as_reg).filter(|operand| operand.is_def());
        operands.extend(written.map(|operand| RegOperand::read(operand.reg).into()).collect::<Vec<Operand>>());
    }
    Some(Inst::new(Opcode::named(&name, Dialect::default()), operands))
}
