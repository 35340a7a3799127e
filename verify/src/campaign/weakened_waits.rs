//! The fuzz target for the rules on waits.
//!
//! Random waits are nearly always too weak or far too strong. So this starts with a full wait before each instruction, and
//! weakens one after another for as long as `lint` accepts the code. What is left lies at the edge of what the rules allow.

use gcn_tv_generator::{Dice, targets};
use gcn_tv_lint::read::instructions;
use gcn_tv_lint::{Options, RuleSet, lint, trial};
use gcn_tv_mir::{Dialect, Function, Generation, Inst, Opcode, Operand, Role, Successor, Target};

/// `V` and `S` stand for a register, and `VV` and `SS` for a pair. A target takes the lines that it has.
const LINES: &[&str] = &[
    "v_xor_b32_e32 V, V, V",
    "v_xor_b32_e32 V, S, V",
    "v_mov_b32_e32 V, 0",
    "v_readfirstlane_b32 S, V",
    "s_mov_b32 S, S",
    "s_load_dword S, SS, 0x0",
    "s_load_dwordx2 SS, SS, 0x0",
    "global_load_dword V, VV, off",
    "global_load_dwordx2 VV, VV, off",
    "global_store_dword VV, V, off",
    "buffer_load_dword V, V, s[8:11], S offen",
    "flat_load_dword V, VV",
    "flat_store_dword VV, V",
    "ds_read_b32 V, V",
    "ds_read_b64 VV, V",
    "ds_write_b32 V, V",
];
const WEAKENINGS: usize = 200;
const PATHS: u64 = 16;
const STEPS: usize = 400;

fn with_registers(line: &str, dice: &mut Dice) -> String {
    let operand = |word: &str| {
        let (name, number) = (word.trim_end_matches(','), dice.below(6));
        let register = match name {
            "V" | "S" => format!("{}{number}", name.to_lowercase()),
            "VV" | "SS" => format!("{}[{}:{}]", name[..1].to_lowercase(), number & !1, number | 1),
            _ => name.into(),
        };
        register + &word[name.len()..]
    };
    line.split(' ').map(operand).collect::<Vec<_>>().join(" ")
}

/// A few blocks, each of which falls through or branches to any other.
fn fully_waiting(dice: &mut Dice, target: Target) -> Function {
    let waits: &[&str] = match target.generation() >= Generation::Gfx12 {
        true => &["s_wait_loadcnt 0x0", "s_wait_dscnt 0x0", "s_wait_kmcnt 0x0"],
        false => &["s_waitcnt vmcnt(0) expcnt(0) lgkmcnt(0)"],
    };
    let mut function = Function::new("generated", target);
    (function.abi.is_entry, function.tracks_liveness) = (true, false);
    let blocks: Vec<_> = (0..2 + dice.below(4)).map(|_| function.new_block()).collect();
    for pair in blocks.windows(2) {
        let lines: Vec<_> = (0..1 + dice.below(4)).map(|_| with_registers(dice.pick(LINES), dice)).collect();
        let lines = lines.iter().flat_map(|line| waits.iter().copied().chain([line.as_str()]));
        let (block, taken) = (&mut function[pair[0]], dice.pick(&blocks));
        block.insts = instructions(target, lines).into_iter().flatten().collect();
        block.successors.push(Successor { block: pair[1], probability: None });
        if taken != pair[1] {
            let branch = Opcode::named("S_CBRANCH_SCC1", Dialect::default());
            block.insts.extend(Inst::build(branch, [(Role::Target, Operand::Block(taken))]));
            block.successors.push(Successor { block: taken, probability: None });
        }
    }
    function[blocks[blocks.len() - 1]].insts = instructions(target, ["s_endpgm"]).into_iter().flatten().collect();
    function
}

/// Code whose waits `lint` accepts reads the same values when each result arrives as late as they allow.
pub fn late_delivery(bytes: &[u8]) {
    let (dice, mut options) = (&mut Dice::new(bytes), Options::default());
    options.sets = &[RuleSet::Waits];
    let target = dice.pick(&targets(Dialect::default()));
    let mut function = fully_waiting(dice, target);
    let outcome = lint(&function, &options);
    assert!(outcome.faults.is_empty() && outcome.unsupported.is_none(), "on {target}: {outcome}\n{}", function.body());
    for _ in 0..WEAKENINGS {
        let Some(weaker) = dice.choose(&trial::mutations(&function)).map(|it| it.apply(&function)) else { break };
        if lint(&weaker, &options).faults.is_empty() {
            function = weaker;
        }
    }
    if let Some(at) = (0..PATHS).find_map(|seed| trial::late_delivery(&function, seed, STEPS)) {
        panic!("accepted on {target}, yet instruction {at} reads a value that is late\n{}", function.body());
    }
}
