//! The header of allocated code, which must say that it has calls and spills. In a compile llc's earlier passes note
//! these facts. Its MIR reader does not work them out.

use gcn_tv_mir::{Effects, Function, Inst, ReadOptions};

use crate::spills::LANES;

const INFO: &str = "machineFunctionInfo:\n";

/// `function`, with a header that speaks of its calls and spills.
pub(crate) fn with_header(function: Function) -> Function {
    let has = |test: &dyn Fn(&Inst) -> bool| function.insts().any(test);
    let has_spill = |letter: char| {
        has(&|inst| inst.opcode.name.strip_prefix("SI_SPILL_").is_some_and(|rest| rest.starts_with(letter)))
    };
    let entries: [Option<String>; 5] = [
        has(&|inst| inst.opcode.effects.contains(Effects::CALL))
            .then(|| "frameInfo:\n  adjustsStack: true\n  hasCalls: true\n".into()),
        Some(INFO.into()),
        has_spill('S').then(|| "  hasSpilledSGPRs: true\n".into()),
        (has_spill('V') || has_spill('A')).then(|| "  hasSpilledVGPRs: true\n".into()),
        has(&|inst| inst.regs().any(|it| it.reg == LANES.into())).then(|| format!("  wwmReservedRegs: ['{LANES}']\n")),
    ];
    let header: String = entries.into_iter().flatten().collect();
    if header == INFO {
        return function;
    }
    // Only the reader gives a function such entries.
    let text = function.to_string().replacen(INFO, &header, 1);
    Function::parse(&text, &ReadOptions::for_target(function.target, function.dialect)).unwrap_or(function)
}
