//! Every exact ALU opcode and LDS atomic, in every encoding, against the pseudocode of AMD's manuals.
//!
//! The pseudocode has no modifiers, so they are left neutral. Each lane gets other sources.

mod evaluate;
mod exceptions;
mod manual;
mod syntax;
mod value;

use std::collections::BTreeSet;

use gcn_tv_mir::{
    Accepts, BlockId, Dialect, Effects, Encoding, Function, Inst, Opcode, Operand, OperandSpec, PhysReg, RegFile,
    RegOperand, Role, Target, ValueType,
};
use gcn_tv_semantics::concrete::{Input, Location, Memory};
use gcn_tv_semantics::lower::{Tier, tiers};
use gcn_tv_semantics::operator::ones;

use self::evaluate::State;
use self::manual::Manual;
use self::value::{Value, mask};
use crate::support::{Random, final_operands, input_with, run_then, setting, target};

/// One target for each manual.
pub const TARGETS: [&str; 3] = ["gfx950", "gfx1150", "gfx1201"];

/// The width of an operand's elements, and whether they are floats.
fn element(spec: &OperandSpec, target: Target) -> (u8, bool) {
    match spec.ty {
        ValueType::F16 | ValueType::PackedF16 => (16, true),
        ValueType::F32 | ValueType::PackedF32 => (32, true),
        ValueType::F64 => (64, true),
        ValueType::I16 | ValueType::PackedI16 => (16, false),
        _ => (spec.bits_on(target).clamp(32, 64) as u8, false),
    }
}

/// The register that holds the operand at `index`.
fn register(opcode: Opcode, index: usize, target: Target) -> Option<PhysReg> {
    let spec = opcode.operands.get(index).filter(|spec| spec.takes_register())?;
    let files = [(Accepts::VGPR, RegFile::Vgpr), (Accepts::SGPR, RegFile::Sgpr), (Accepts::AGPR, RegFile::Agpr)];
    let file = files.into_iter().find(|(accepts, _)| spec.accepts.contains(*accepts))?.1;
    Some(PhysReg {
        file,
        first: 4 * spec.tied_to.map_or(index as u16, u16::from),
        halves: spec.bits_on(target) as u16 / 16,
    })
}

/// One instruction on physical registers, and then an end that shows its results, VCC, EXEC and SCC.
pub fn sample(opcode: Opcode, target: Target, immediate: i64) -> Option<Function> {
    let mut indices = 0..;
    let inst = Inst::build_with(opcode, |spec| match register(opcode, indices.next()?, target) {
        Some(reg) => Some(RegOperand::read(reg).into()),
        None if spec.accepts.contains(Accepts::BLOCK) => Some(Operand::Block(BlockId(0))),
        None if spec.role == Role::Format || spec.accepts != Accepts::FIELD => Some(Operand::Imm(immediate)),
        None => matches!(spec.role, Role::Imm | Role::BitOp).then_some(Operand::Imm(immediate)),
    })?;
    let mut end = Inst::build(Opcode::named("S_ENDPGM", Dialect::default()), [])?;
    let shown =
        (0..2).map(|index| register(opcode, index, target).map_or(PhysReg::NULL64, |reg| PhysReg { halves: 4, ..reg }));
    for reg in shown.chain([PhysReg::VCC, PhysReg::EXEC, PhysReg::SCC]) {
        end.operands.push(RegOperand::read(reg).into());
    }
    let mut function = Function::new(opcode.name, target);
    let block = function.new_block();
    function.layout = vec![block];
    function[block].insts = vec![inst, end];
    Some(function)
}

/// The inputs of one run: each operand by lane, and the rest of the state.
struct Case {
    operands: Vec<[u64; 64]>,
    memory: [u64; 64],
    vcc: u64,
    exec: u64,
    scc: bool,
}

impl Case {
    fn new(opcode: Opcode, target: Target, random: &mut Random) -> Self {
        let mut operands: Vec<[u64; 64]> = Vec::new();
        for (index, spec) in opcode.operands.iter().enumerate() {
            let (width, is_float) = element(spec, target);
            let mut value = |lane: usize| {
                let mut element = || if is_float { random.float(width) } else { random.integer(width) };
                let fresh = (0..64 / width).fold(0, |bits, at| bits | element() << (at * width));
                match (spec.role, operands.iter().zip(opcode.operands).rfind(|(_, it)| it.takes_register())) {
                    (Role::VAddr, _) => lane as u64 * 8,
                    (_, Some((earlier, _))) if random.chance(10) => earlier[lane],
                    _ => fresh,
                }
            };
            let is_vector = register(opcode, index, target).is_some_and(PhysReg::is_vector);
            let lanes = if is_vector { std::array::from_fn(&mut value) } else { [value(0); 64] };
            operands.push(spec.tied_to.map_or(lanes, |result| operands[usize::from(result)]));
        }
        let data = opcode.position(Role::Data0).map_or([0; 64], |index| operands[index]);
        let other = opcode.position(Role::Data1).map_or(data, |index| operands[index]);
        let memory = std::array::from_fn(|lane| {
            let fresh = random.integer(64);
            random.pick(&[data[lane], other[lane], fresh, fresh])
        });
        let exec = if opcode.encoding == Encoding::Scalar { random.integer(64) | 1 } else { u64::MAX };
        Self {
            operands,
            memory,
            vcc: random.bits(),
            exec: exec & ones(target.wave_size() as u8),
            scc: random.chance(50),
        }
    }

    fn input(&self, opcode: Opcode, target: Target) -> Input {
        let mut input = input_with(self.exec);
        let operands = self
            .operands
            .iter()
            .enumerate()
            .filter_map(|(index, lanes)| Some((register(opcode, index, target)?, *lanes)));
        for (reg, lanes) in operands.chain([(PhysReg::VCC, [self.vcc; 64])]) {
            for dword in 0..2 {
                let half = lanes.map(|bits| (bits >> (32 * dword)) as u32);
                input.registers.insert(PhysReg::new(reg.file, reg.first / 2 + dword, 1), half);
            }
        }
        input.registers.insert(PhysReg::SCC, [self.scc.into(); 64]);
        if opcode.encoding == Encoding::DataShare {
            for address in (0..512).step_by(4) {
                let dword = (self.memory[address as usize / 8] >> (address % 8 * 8)) as u32;
                input.memory.insert((Location { memory: Memory::Shared, address }, 0), dword);
            }
        }
        input
    }

    fn state<'m>(&self, manual: &'m Manual, opcode: Opcode, immediate: i64, lane: usize) -> State<'m> {
        let operand = |role| opcode.position(role).map(|index| i128::from(self.operands[index][lane]));
        let immediate = i128::from(immediate);
        let has_mask = opcode.spec(Role::Src2).is_some_and(|spec| spec.ty == ValueType::LaneMask);
        // The manuals call a 16-bit immediate the next source, and do not count a first source that is also the result.
        let first = operand(Role::Src0).filter(|_| opcode.spec(Role::Src0).is_some_and(|spec| spec.tied_to.is_none()));
        let sources: Vec<_> =
            [first, operand(Role::Src1), operand(Role::Src2)].into_iter().flatten().chain([immediate; 3]).collect();
        let mut state = State::new(manual);
        let variables = [
            ("S0", sources[0]),
            ("S1", sources[1]),
            ("S2", sources[2]),
            ("SIMM16", immediate),
            ("SIMM32", immediate),
            ("D0", operand(Role::Dst).unwrap_or(0) & mask(opcode.spec(Role::Dst).map_or(0, |spec| spec.bits.into()))),
            ("DATA", operand(Role::Data0).unwrap_or(0)),
            ("DATA2", operand(Role::Data1).unwrap_or(0)),
            ("MEM", self.memory[lane].into()),
            ("VCC", operand(Role::Src2).filter(|_| has_mask).unwrap_or(self.vcc.into())),
            ("EXEC", self.exec.into()),
            ("SCC", self.scc.into()),
            ("laneId", lane as i128),
            ("IEEE", 1),
        ];
        let zeros = [
            "D1",
            "OPSEL",
            "OPSEL_HI",
            "NEG",
            "ROUND_MODE",
            "ADDR",
            "OFFSET",
            "OFFSET0",
            "OFFSET1",
            "vgpr_a",
            "offset",
        ]
        .map(|name| (name, 0));
        state.variables.extend(variables.into_iter().chain(zeros).map(|(name, bits)| (name, Value::int(bits, 64))));
        state.variables.insert("OMOD", Value::int(immediate >> 6 & 3, 2));
        state.variables.insert("ABS", Value::int(immediate >> 3 & 7, 3));
        if opcode.position(Role::BitOp).is_some() {
            state.variables.insert("NEG", Value::int(immediate & 7, 3));
        }
        state.arrays.insert("S", std::array::from_fn(|index| Value::int(sources[index % 3], 32)));
        state.flushes = exceptions::flushes(opcode.operation);
        state
    }
}

/// Whether two values of an operand agree. All NaNs are alike.
fn agree(spec: &OperandSpec, target: Target, ours: u64, theirs: i128) -> bool {
    let (width, is_float) = element(spec, target);
    let is_half = matches!(spec.ty, ValueType::F16 | ValueType::I16);
    (0..if is_half { 16 } else { spec.bits_on(target) }).step_by(width.into()).all(|low| {
        let [ours, theirs] =
            [ours.into(), theirs].map(|bits| Value::int(bits >> low, 64).reinterpret('F', width.into()));
        ours.bits == theirs.bits || (is_float && ours.number().is_nan() && theirs.number().is_nan())
    })
}

/// Compares one lane's results with the state that the pseudocode left, and names the first that differs.
fn difference(opcode: Opcode, target: Target, state: &State, ours: &[u64; 6], lane: usize) -> Option<&'static str> {
    let &[first, second, vcc, exec, scc, memory] = ours;
    let theirs = |name| state.variables[name].bits;
    let same_bit = |ours: u64, name| i128::from(ours >> lane & 1) == theirs(name) >> lane & 1;
    let (result, defines) = (opcode.spec(Role::Dst), |reg| opcode.implicit_defs.contains(&reg));
    let carry = if opcode.results == 2 { Some(second) } else { defines(PhysReg::VCC).then_some(vcc) };
    let checks = if opcode.operation.starts_with("V_CMPX") {
        vec![("EXEC", same_bit(exec, "EXEC"))]
    } else if opcode.operation.starts_with("V_CMP") {
        vec![("the mask", same_bit(if result.is_some() { first } else { vcc }, "D0"))]
    } else if let Some(data) = opcode.spec(Role::Data0) {
        let returned = result.is_none() || agree(data, target, first, theirs("RETURN_DATA"));
        vec![("memory", agree(data, target, memory, theirs("MEM"))), ("the result", returned)]
    } else {
        let name = if state.variables.contains_key("D") { "D" } else { "D0" };
        let is_wide = opcode.operation.contains("64_");
        let (shift, is_high) = (if opcode.has_word("MIXHI") { 16 } else { 0 }, |it: u64| it >> lane & 1 != 0);
        let exec_mask = mask(target.wave_size().min(result.map_or(64, |it| it.bits.into())));
        vec![
            ("the result", result.is_none_or(|spec| agree(spec, target, first >> shift, theirs(name) >> shift))),
            (
                "the carry",
                carry.is_none_or(
                    |it| if is_wide { is_high(it) == (theirs("D1") & 1 != 0) } else { same_bit(it, "VCC") },
                ),
            ),
            ("EXEC", !defines(PhysReg::EXEC) || (i128::from(exec) ^ theirs("EXEC")) & exec_mask == 0),
            ("SCC", i128::from(scc) == theirs("SCC")),
        ]
    };
    checks.into_iter().find(|(_, agrees)| !agrees).map(|(name, _)| name)
}

fn compare(
    manual: &Manual,
    program: &[syntax::Statement],
    opcode: Opcode,
    target: Target,
    lanes_wanted: usize,
) -> Result<(), String> {
    let mut random = Random(opcode.name.bytes().map(u64::from).sum());
    let lanes = if opcode.encoding == Encoding::Scalar { 1 } else { target.wave_size() as usize };
    for _ in 0..lanes_wanted.div_ceil(lanes) {
        let case = Case::new(opcode, target, &mut random);
        let immediate = match opcode.position(Role::Imm).or(opcode.position(Role::BitOp)) {
            Some(index) => {
                case.operands[index][0] & ones(if opcode.operands[index].ty == ValueType::F32 { 32 } else { 16 })
            }
            None => 0,
        } as i64;
        let function = sample(opcode, target, immediate).ok_or("no sample")?;
        let mut memory = case.memory;
        let shown = run_then(&function, &mut case.input(opcode, target), |run| {
            for (at, byte) in run.accesses.iter().filter(|it| it.is_store).flat_map(|it| it.each_byte()) {
                let (dwords, shift) = (&mut memory[at.address as usize / 8], at.address % 8 * 8);
                *dwords = *dwords & !(0xff << shift) | byte.value << shift;
            }
            final_operands(run)
        })?;
        for lane in 0..lanes {
            let mut state = case.state(manual, opcode, immediate, lane);
            let typed = |(role, name)| {
                let (width, is_float) = element(opcode.spec(role)?, target);
                Some(state.variables[name].reinterpret(if is_float { 'F' } else { 'U' }, width.into()))
            };
            let sources: Vec<_> =
                [(Role::Src0, "S0"), (Role::Src1, "S1"), (Role::Src2, "S2")].into_iter().filter_map(typed).collect();
            if exceptions::reason(opcode.operation, &sources, case.vcc >> lane & 1 != 0).is_some() {
                continue;
            }
            state.run(program).map_err(|what| format!("the pseudocode has {what}"))?;
            let pair = |index: usize| shown[index][lane] | shown[index + 1][lane] << 32;
            let ours = [pair(0), pair(2), pair(4), pair(6), shown[8][lane], memory[lane]];
            if let Some(what) = difference(opcode, target, &state, &ours, lane) {
                let sources: Vec<_> = sources.iter().map(|source| source.bits).collect();
                return Err(format!(
                    "{what} differs for {sources:x?}: {ours:x?}, but D0 = {:x}",
                    state.variables["D0"].bits
                ));
            }
        }
    }
    Ok(())
}

/// The opcodes of a target that are compared, with AMD's names for them.
fn comparable(manual: &Manual, target: Target) -> Vec<(Opcode, String)> {
    let is_computation = |opcode: &Opcode| match opcode.encoding {
        Encoding::DataShare => opcode.effects.contains(Effects::ORDERED),
        Encoding::Dpp | Encoding::E64Dpp => true,
        encoding => {
            (encoding == Encoding::Scalar || opcode.is_vector_alu())
                && (opcode.effects - Effects::EARLY_CLOBBER).is_empty()
        }
    };
    // These reach registers beyond their operands, which the evaluator does not have. `V_PK_MOV_B32` writes
    // bits 32 to 63 of a 32-bit value. The conversions of small floats call functions that the manuals do not define.
    let has_more_state = |opcode: &Opcode| {
        ["MOVREL", "GETPC", "ETREG", "SWAP", "_MODE", "GWS", "PERMLANE", "PK_MOV", "FP8", "BF8", "FP4", "PK_BF16"]
            .iter()
            .any(|part| opcode.operation.contains(part))
    };
    let is_exact = |&opcode: &Opcode| sample(opcode, target, 0).is_some_and(|it| tiers(&it)[0] == Some(Tier::Exact));
    let opcodes = Opcode::all_on(target, Dialect::default())
        .filter(is_computation)
        .filter(|it| !has_more_state(it))
        .filter(is_exact);
    opcodes.filter_map(|opcode| Some((opcode, manual.name_of(opcode.operation)?))).collect()
}

/// The operations that [`exact_opcodes_follow_the_pseudocode`] checks.
pub fn checked_operations() -> BTreeSet<&'static str> {
    let opcodes = TARGETS.map(target).into_iter().flat_map(|target| comparable(&Manual::of(target), target));
    opcodes.map(|(opcode, _)| opcode.operation).collect()
}

#[test]
fn exact_opcodes_follow_the_pseudocode() {
    let (cases, mut failures) = (setting("GCN_TV_PSEUDOCODE_CASES", 64), Vec::new());
    for target in TARGETS.map(target) {
        let manual = Manual::of(target);
        let opcodes = comparable(&manual, target);
        println!("{}: {} opcodes, {cases} cases each", target.cpu(), opcodes.len());
        assert!(opcodes.len() > 1000);
        for (opcode, name) in opcodes {
            let program = manual.program(&name).ok_or_else(|| "the pseudocode cannot be read".to_owned());
            if let Err(failure) = program.and_then(|program| compare(&manual, program, opcode, target, cases)) {
                failures.push(format!("{} on {}: {failure}", opcode.name, target.cpu()));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
