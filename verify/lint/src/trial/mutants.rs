//! Right code with one wait or wait state made weaker, which the rules should flag.

use gcn_tv_mir::{Function, Opcode, Operand, Role};

use crate::code::{Code, InlineCode, Kind};
use crate::waits::{Counter, waits};

/// A wait or a wait state, made weaker.
#[derive(Clone, Copy, Debug)]
pub struct Mutation {
    /// The place of the instruction in the function, in layout order.
    pub ordinal: usize,
    /// Whether it is `s_nop`, `v_nop` or `s_wait_alu`, and not a wait for memory.
    pub is_wait_state: bool,
    /// Its new immediate, or `None` to delete it.
    pub immediate: Option<i64>,
}

/// Each way to delete a wait, to let it allow one more operation, or to take away one wait state.
pub fn mutations(function: &Function) -> Vec<Mutation> {
    let inline = InlineCode::new(function);
    let code = Code::new(function, None, &inline);
    let mut all = Vec::new();
    for op in code.all(Kind::SALU | Kind::VALU).map(|at| &code[at]).filter(|op| {
        (op.is(Kind::WAIT | Kind::DEPCTR) || matches!(op.row.operation, "S_NOP" | "V_NOP"))
            && inline.of(op.ordinal).is_none()
    }) {
        let (bits, is_wait_state) = (op.imm(Role::Imm), !op.is(Kind::WAIT));
        let counts = waits(&code.chip, op).into_iter().filter(|_| !is_wait_state);
        let weaker = counts.map(|(counter, count)| match op.row.operation {
            "S_WAITCNT" => counter.insert(code.chip.generation, bits, i64::from(count) + 1),
            name if name.ends_with("CNT_DSCNT") && counter != Counter::Ds => bits + (1 << 8),
            _ => bits + 1,
        });
        let shorter = (op.row.name == "S_NOP" && bits > 0).then_some(bits - 1);
        let immediates = weaker.chain(shorter).map(Some).chain([None]);
        all.extend(immediates.map(|immediate| Mutation { ordinal: op.ordinal as usize, is_wait_state, immediate }));
    }
    all
}

impl Mutation {
    /// A deleted instruction becomes one that emits nothing, so that the others keep their places.
    pub fn apply(self, function: &Function) -> Function {
        let mut mutant = function.clone();
        let mut blocks: Vec<_> = mutant.blocks.iter_mut().map(Some).collect();
        let in_layout = function.layout.iter().filter_map(|block| blocks[block.index()].take());
        let inst =
            in_layout.flat_map(|block| &mut block.insts).nth(self.ordinal).expect("it is the function's own mutation");
        match self.immediate.zip(inst.operand_mut(Role::Imm)) {
            Some((value, operand)) => *operand = Operand::Imm(value),
            None => (inst.opcode, inst.operands) = (Opcode::named("KILL", function.dialect), Vec::new()),
        }
        mutant
    }
}
