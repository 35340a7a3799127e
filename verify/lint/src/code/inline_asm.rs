//! The instructions within the inline assembly of a MIR function.

use gcn_tv_mir::{Function, InlineAsm, Inst, Opcode, Operand};
use rustc_hash::FxHashMap;

use crate::read::{Decoder, register_name};

/// The instructions of each statement that has any, by the statement's place in the function.
pub(crate) struct InlineCode {
    statements: FxHashMap<u32, Vec<Inst>>,
    /// An instruction that emits nothing.
    pub nothing: Inst,
}

impl InlineCode {
    pub fn new(function: &Function) -> Self {
        let mut decoder = Decoder::new(function.target);
        let mut decode = |inst: &Inst, asm: &InlineAsm, text: &str| {
            let decoded = with_operands(inst, asm, text).and_then(|text| decoder.decode(&text, &[]));
            let unknown = || Inst::new(Opcode::named("INLINEASM_statement", function.dialect), Vec::new());
            let mut decoded = decoded.unwrap_or_else(unknown);
            decoded.line = inst.line;
            decoded
        };
        let statements = (0..).zip(function.insts()).filter_map(|(ordinal, inst)| {
            let asm = inst.as_inline_asm()?;
            let insts: Vec<_> = asm.statements().iter().map(|text| decode(inst, &asm, text)).collect();
            (!insts.is_empty()).then_some((ordinal, insts))
        });
        Self {
            statements: statements.collect(),
            nothing: Inst::new(Opcode::named("KILL", function.dialect), Vec::new()),
        }
    }

    pub fn of(&self, ordinal: u32) -> Option<&[Inst]> {
        self.statements.get(&ordinal).map(Vec::as_slice)
    }
}

/// Replaces `$0` and `${0}` by the operand's register or number.
fn with_operands(inst: &Inst, asm: &InlineAsm, text: &str) -> Option<String> {
    let mut parts = text.split('$');
    let mut result = parts.next()?.to_owned();
    for part in parts {
        let (number, rest) = match part.strip_prefix('{') {
            Some(braced) => braced.split_once('}')?,
            None => part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len())),
        };
        let group = asm.groups.get(number.split(':').next()?.parse::<usize>().ok()?)?;
        result += &match inst.operands.get(group.operands.start)? {
            Operand::Reg(operand) => register_name(operand.reg.as_physical()?),
            operand => operand.as_imm()?.to_string(),
        };
        result += rest;
    }
    Some(result)
}
