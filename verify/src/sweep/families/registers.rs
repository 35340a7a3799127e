//! Families of the register passes that need little or no control flow.

use gcn_tv_mir::{Bank, Effects, Encoding, Opcode, PhysReg, RegFile, Role, SubReg};

use super::code::{Code, Draft, Opcodes, is_arithmetic};
use super::{Family, Member};
use crate::sweep::choices::Choices;

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: "machine-cse",
        name: "opcodes",
        members: "each arithmetic opcode twice, with nothing, a narrower exec, a new mode or new flags between",
        build: repeated,
    },
    Family {
        pass: "machine-cse",
        name: "swapped-sources",
        members: "each arithmetic opcode, then it or its mirror image on swapped sources, with and without a modifier",
        build: swapped,
    },
    Family {
        pass: "machine-cse",
        name: "killed-copies",
        members: "each arithmetic opcode on a copy that kills its source",
        build: after_killing_copy,
    },
    Family {
        pass: "early-machinelicm",
        name: "opcodes",
        members: "each arithmetic opcode in a loop that a branch enters and whose exec stays or shrinks, with the SCC \
                  that it writes dead or read",
        build: in_loop,
    },
    Family {
        pass: "dead-mi-elimination",
        name: "opcodes",
        members: "each opcode with a result outside images, with all, one or none of its results read",
        build: unused,
    },
    Family { pass: "dead-mi-elimination", name: "physical-registers", members: PHYSICAL, build: physical },
    Family { pass: "livevars", name: "physical-registers", members: PHYSICAL, build: physical },
    Family { pass: "livevars", name: "tuples", members: TUPLES, build: tuples },
    Family { pass: "detect-dead-lanes", name: "tuples", members: TUPLES, build: tuples },
    Family { pass: "twoaddressinstruction", name: "tuples", members: TUPLES, build: tuples },
    Family {
        pass: "twoaddressinstruction",
        name: "ties",
        members: "each opcode with a tied source that is undefined, dies, lives on, is also another source, or dies \
                  soon after, past a reader of the result or a change of exec",
        build: |choices| ties(choices, &TIED),
    },
    Family {
        pass: "twoaddressinstruction",
        name: "multiply-adds",
        members: "the same for each 32-bit MAC and FMAC, with each source in turn a moved constant",
        build: |choices| ties(choices, &MULTIPLY_ADDS),
    },
    Family {
        pass: "phi-node-elimination",
        name: "saved-masks",
        members: "the mask that SI_IF saves, through a PHI to SI_END_CF, beside a vector PHI; both wave sizes",
        build: saved_mask,
    },
];

const PHYSICAL: &str = "each sequence of four writes and reads of a pair of SGPRs or VGPRs and of its halves, with a \
                        block's end or a change of exec at each point, and with or without a flag on the third";
const TUPLES: &str = "a tuple of three parts, each defined or not, through each two steps of copy, insertion, \
                      extraction and rebuilding, which may kill it; each part or the whole read, with or without \
                      the first tuple";

static ARITHMETIC: Opcodes = Opcodes::with(is_arithmetic);

fn repeated(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft) = ARITHMETIC.pick(choices)?;
    let first = code.emit(&mut draft)?;
    first.into_iter().take(draft.opcode.results).for_each(|value| code.observe(value));
    let reads = |reg| draft.opcode.implicit_uses.contains(&reg) || draft.opcode.implicit_defs.contains(&reg);
    match choices.below(4) {
        0 => {}
        1 if reads(PhysReg::EXEC) && !reads(PhysReg::SCC) => {
            let lanes = code.input(code.target.lane_mask_class());
            code.line(format_args!("$LANES = S_AND_WAVE $LANES, {lanes}, NO_SCC"));
        }
        2 if reads(PhysReg::MODE) => code.line("S_SETREG_IMM32_B32 0, 6401, implicit-def $mode, implicit $mode"),
        3 if reads(PhysReg::SCC) || reads(PhysReg::VCC) => {
            let (vcc, lanes) = (code.target.vcc(), code.input(code.target.lane_mask_class()));
            code.line(format_args!("{vcc} = S_NOT_WAVE {lanes}, implicit-def $scc"));
        }
        _ => return None,
    }
    code.emit_observed(&mut draft)?;
    code.end()
}

fn swapped(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft) = ARITHMETIC.pick(choices)?;
    draft.opcode.spec(Role::Src1).filter(|it| it.takes_register())?;
    if choices.flag() {
        draft.modify(Role::Src0)?;
    }
    draft.set(Role::Src0Sel, 4);
    let first = code.emit(&mut draft)?;
    first.into_iter().take(draft.opcode.results).for_each(|value| code.observe(value));

    let name = draft.opcode.name;
    let pairs = [
        ("_LT_", "_GT_"),
        ("_LE_", "_GE_"),
        ("_NLT_", "_NGT_"),
        ("_NLE_", "_NGE_"),
        ("SUBREV", "SUB"),
        ("SUBBREV", "SUBB"),
    ];
    let mirrors = pairs.into_iter().flat_map(|(a, b)| [name.replace(a, b), name.replace(b, a)]).filter(|it| it != name);
    let others = mirrors.filter_map(|name| code.draft(&name)).filter(|it| it.operands.len() == draft.operands.len());
    let mut second =
        Draft { opcode: choices.among([draft.opcode].into_iter().chain(others.map(|it| it.opcode)))?, ..draft.clone() };
    for (a, b) in [(Role::Src0, Role::Src1), (Role::Src0Modifiers, Role::Src1Modifiers), (Role::Src0Sel, Role::Src1Sel)]
    {
        if let Some((first, other)) = draft.get(a).zip(draft.get(b)) {
            second.set(a, other).and(second.set(b, first))?;
        }
    }
    code.emit_observed(&mut second)?;
    code.end()
}

fn after_killing_copy(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft) = ARITHMETIC.pick(choices)?;
    let class = code.usual_class(draft.sources().next()?)?;
    let source = code.input(class);
    let copy = code.define(class.name(), format_args!("COPY killed {source}"));
    draft.set(Role::Src0, &copy)?;
    code.observe(copy);
    code.emit_observed(&mut draft)?;
    code.end()
}

fn in_loop(choices: &mut Choices) -> Option<Member> {
    let (mut code, mut draft) = ARITHMETIC.pick(choices)?;
    draft.dead_flags = !(draft.opcode.implicit_defs.contains(&PhysReg::SCC) && choices.flag());
    let (start, lanes) = (code.scalar(), code.input(code.target.lane_mask_class()));
    code.line(format_args!("S_CMP_EQ_U32 {start}, 0, implicit-def $scc"));
    code.line("S_CBRANCH_SCC1 %bb.3, implicit $scc");
    code.line("bb.1:");
    let left = code.define("sreg_32", format_args!("PHI {start}, %bb.0, %next, %bb.1"));
    if draft.opcode.is_vector_alu() && choices.flag() {
        code.line(format_args!("$LANES = S_AND_WAVE $LANES, {lanes}, NO_SCC"));
    }
    if draft.opcode.implicit_uses.contains(&PhysReg::SCC) {
        code.line(format_args!("S_BITCMP1_B32 {left}, 0, implicit-def $scc"));
    }
    let mut results = code.emit(&mut draft).filter(|results| !results.is_empty())?;
    if !draft.dead_flags {
        results.truncate(draft.opcode.results);
        results.push(code.define("sreg_32", "S_CSELECT_B32 3, 7, implicit $scc"));
    }
    code.define_as("%next", "sreg_32", format_args!("S_LSHR_B32 {left}, 16, implicit-def $scc"));
    code.line("S_CBRANCH_SCC1 %bb.1, implicit $scc");
    code.line("bb.2:");
    code.line(format_args!("S_ENDPGM 0, implicit {}", results.join(", implicit ")));
    code.line("bb.3:");
    code.end()
}

fn unused(choices: &mut Choices) -> Option<Member> {
    static WITH_RESULT: Opcodes = Opcodes::with(|opcode| {
        let plain = !opcode.effects.intersects(Effects::TERMINATOR | Effects::CALL | Effects::VARIADIC);
        plain
            && opcode.results > 0
            && !matches!(opcode.encoding, Encoding::Image | Encoding::Generic | Encoding::Pseudo)
    });
    let (mut code, mut draft) = WITH_RESULT.pick(choices)?;
    if draft.opcode.effects.contains(Effects::LOADS) {
        let access = if draft.opcode.effects.contains(Effects::STORES) {
            "load store"
        } else {
            choices.of(["load", "volatile load"])
        };
        draft.memory = Some(format!("{access} (s32)"));
    }
    let written = code.emit(&mut draft)?;
    if let Some(read) = written.get(choices.below(written.len() + 1)).filter(|_| written.len() > 1) {
        code.observe(read);
    }
    code.end()
}

fn physical(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on("gfx900", choices);
    let is_vector = choices.flag();
    let pair = PhysReg::new(if is_vector { RegFile::Vgpr } else { RegFile::Sgpr }, 40, 2);
    let parts = [pair, PhysReg { halves: 2, ..pair }, PhysReg { first: pair.first + 2, halves: 2, ..pair }];
    let (pause, claims) = (choices.below(4), choices.flag());
    let mut saved = None;
    code.live_in(pair);
    for step in 0..4 {
        if step == pause && step > 0 {
            if is_vector && choices.flag() {
                saved = Some(code.narrow_exec());
            } else {
                code.line("bb.1:");
                code.line(format_args!("liveins: {pair}"));
            }
        }
        let reg = choices.of(parts);
        let class = code.class(if is_vector { Bank::Vector } else { Bank::Scalar }, reg.bits())?;
        let [dead, killed] =
            if claims && step == 2 { ["dead ".into(), format!(", implicit killed {reg}")] } else { Default::default() };
        if choices.flag() {
            let value = code.input(class);
            code.line(format_args!("{dead}{reg} = COPY {value}"));
        } else {
            let value = code.define(class.name(), format_args!("COPY {reg}{killed}"));
            code.observe(value);
        }
    }
    saved.inspect(|saved| code.restore_exec(saved));
    code.observe(parts[1]);
    code.end()
}

fn tuples(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on("gfx900", choices);
    let part = |dword: usize| SubReg::dwords(dword as u8, 1);
    let mut pieces = Vec::new();
    for dword in 0..3 {
        let source = match choices.below(if dword == 0 { 3 } else { 2 }) {
            0 => code.vector(),
            1 => code.define("vgpr_32", "IMPLICIT_DEF"),
            _ => continue,
        };
        pieces.push(format!("{source}, %subreg.{}", part(dword)));
    }
    let mut tuple = code.define("vreg_96", format_args!("REG_SEQUENCE {}", pieces.join(", ")));
    if choices.flag() {
        code.observe(&tuple);
    }
    for _ in 0..2 {
        let text = match choices.below(4) {
            0 => format!("COPY {tuple}"),
            1 => format!("INSERT_SUBREG {tuple}, {}, %subreg.{}", code.vector(), part(choices.below(3))),
            2 => {
                let [from, to] = [(); 2].map(|()| SubReg::dwords(choices.below(2) as u8, 2));
                let pair = code.define("vreg_64", format_args!("EXTRACT_SUBREG {tuple}, %subreg.{from}"));
                format!("INSERT_SUBREG {tuple}, {pair}, %subreg.{to}")
            }
            _ => {
                let [a, b, c] = choices.of([[1, 2, 0], [0, 0, 1], [2, 1, 2]]).map(part);
                let first = format!("{}{tuple}.{a}", choices.of(["", "killed "]));
                format!("REG_SEQUENCE {first}, %subreg.sub0, {tuple}.{b}, %subreg.sub1, {tuple}.{c}, %subreg.sub2")
            }
        };
        tuple = code.define("vreg_96", text);
    }
    code.observe(format_args!("{tuple}{}", choices.of(["", ".sub0", ".sub1", ".sub2", ".sub1_sub2"])));
    code.end()
}

static TIED: Opcodes = Opcodes::with(|opcode| is_tied(opcode) && !is_multiply_add(opcode));
static MULTIPLY_ADDS: Opcodes = Opcodes::with(|opcode| is_tied(opcode) && is_multiply_add(opcode));

fn is_tied(opcode: Opcode) -> bool {
    is_arithmetic(opcode) && opcode.operands.iter().any(|it| it.tied_to.is_some())
}

fn is_multiply_add(opcode: Opcode) -> bool {
    opcode.encoding == Encoding::E32 && opcode.spec(Role::Src2).is_some_and(|addend| addend.bits == 32)
}

fn ties(choices: &mut Choices, opcodes: &Opcodes) -> Option<Member> {
    let (mut code, mut draft) = opcodes.pick(choices)?;
    let position = draft.opcode.operands.iter().position(|spec| spec.tied_to.is_some())?;
    let class = code.usual_class(&draft.opcode.operands[position])?;
    let mut tied = code.input(class);
    let multiplies = is_multiply_add(draft.opcode);
    if let Some(role) =
        choices.among(draft.sources().filter(|_| multiplies).map(|spec| Some(spec.role)).chain([None]))?
    {
        let constant = code.define("vgpr_32", format_args!("V_MOV_B32_e32 {}, EXEC", choices.of([0, 0x4049_0fdb, -2])));
        draft.set(role, &constant);
        tied = draft.operands[position].take().unwrap_or(tied);
    }
    let fate = choices.below(7);
    draft.operands[position] = Some(format!("{}{tied}", ["undef ", "killed "].get(fate).unwrap_or(&"")));
    if fate == 2 {
        let other = draft.sources().find(|spec| spec.tied_to.is_none() && code.usual_class(spec) == Some(class))?;
        draft.set(other.role, &tied);
    }
    let written = code.emit(&mut draft)?;
    let mut saved = None;
    match fate {
        3 => code.observe(&tied),
        5 => _ = code.define(class.name(), format_args!("COPY {}", written[0])),
        6 => saved = Some(code.narrow_exec()),
        _ => {}
    }
    if fate >= 4 {
        let low = if class.bits() > 32 { ".sub0" } else { "" };
        let last = code.define("vgpr_32", format_args!("V_NOT_B32_e32 killed {tied}{low}, EXEC"));
        code.observe(last);
    }
    saved.inspect(|saved| code.restore_exec(saved));
    written.into_iter().for_each(|value| code.observe(value));
    code.end()
}

fn saved_mask(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(["gfx900", "gfx1030"]), choices);
    let (condition, value) = (code.input(code.target.lane_mask_class()), code.vector());
    let saved = code.define("mask", format_args!("SI_IF {condition}, %bb.2, FLOW"));
    code.line("S_BRANCH %bb.1");
    code.line("bb.1:");
    let changed = code.define("vgpr_32", format_args!("V_NOT_B32_e32 {value}, EXEC"));
    code.line("bb.2:");
    let mut phis = [("%lanes", "mask", &saved, &saved), ("%merged", "vgpr_32", &value, &changed)];
    phis.rotate_left(choices.below(2));
    for (name, class, skipped, taken) in phis {
        code.define_as(name, class, format_args!("PHI {skipped}, %bb.0, {taken}, %bb.1"));
    }
    code.line("SI_END_CF %lanes, FLOW");
    code.observe("%merged");
    code.end()
}
