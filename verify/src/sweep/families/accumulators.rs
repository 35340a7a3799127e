//! Families in which `si-fold-operands` meets matrix instructions and AGPRs.

use gcn_tv_mir::{Bank, Encoding, RegClass, Role, SubReg};

use super::code::{Code, Opcodes};
use super::operands::moved;
use super::{Family, Member};
use crate::sweep::choices::Choices;

const PASS: &str = "si-fold-operands";

pub(super) const FAMILIES: &[Family] = &[
    Family {
        pass: PASS,
        name: "splats",
        members: "each matrix opcode, its accumulator a tuple of one corner constant, or of two in turn",
        build: splats,
    },
    Family {
        pass: PASS,
        name: "agpr-tuples",
        members: "a pair whose halves are constants, loads or copies of each bank, copied to AGPRs or stored",
        build: tuples,
    },
    Family {
        pass: PASS,
        name: "agpr-phis",
        members: "two PHIs after a uniform or divergent branch, their sources constants, VGPRs or parts of AGPRs",
        build: phis,
    },
];

const WITH_AGPRS: [&str; 3] = ["gfx908", "gfx90a", "gfx942"];

fn sequence(code: &mut Code, class: RegClass, parts: impl Iterator<Item = String>) -> String {
    let parts: Vec<_> =
        (0..).zip(parts).map(|(dword, part)| format!("{part}, %subreg.{}", SubReg::dwords(dword, 1))).collect();
    code.define(class.name(), format_args!("REG_SEQUENCE {}", parts.join(", ")))
}

fn splats(choices: &mut Choices) -> Option<Member> {
    static MATRIX: Opcodes = Opcodes::with(|opcode| opcode.encoding == Encoding::Matrix);
    let (mut code, mut draft) = MATRIX.pick(choices)?;
    let class = code.usual_class(draft.opcode.spec(Role::Src2)?)?;
    let one = 0x3f80_0000;
    let values = choices.of([
        [0, 0],
        [1, 1],
        [-1, -1],
        [one, one],
        [0x3c00, 0x3c00],
        [0x3c00_3c00; 2],
        [0, 0x3ff0_0000],
        [1, 0],
        [65, 65],
    ]);
    let values = values.map(|value| moved(&mut code, RegClass::known("vgpr_32"), value));
    let dwords = values.into_iter().flatten().cycle().take(class.bits() as usize / 32);
    let in_vgprs = code.class(Bank::Vector, class.bits())?;
    let tuple = sequence(&mut code, in_vgprs, dwords);
    draft.set(Role::Src2, code.define(class.name(), format_args!("COPY {tuple}")));
    code.emit_observed(&mut draft)?;
    code.end()
}

/// A VGPR whose value comes from somewhere that the pass cares about.
fn pick_value(code: &mut Code, choices: &mut Choices, agprs: &str) -> Option<String> {
    Some(match choices.below(6) {
        0 => moved(code, RegClass::known("vgpr_32"), choices.of([1, 1234]))?,
        1 => code.vector(),
        2 => {
            let scalar = code.scalar();
            code.define("vgpr_32", format_args!("COPY {scalar}"))
        }
        3 => {
            let address = code.vector();
            code.define("vgpr_32", format_args!("DS_READ_B32_gfx9 {address}, 0, 0, EXEC :: (load (s32), addrspace 3)"))
        }
        half => code.define("vgpr_32", format_args!("COPY {agprs}.sub{}", half - 4)),
    })
}

fn tuples(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(WITH_AGPRS), choices);
    let (in_agprs, in_vgprs) = (code.class(Bank::Accumulator, 64)?, code.class(Bank::Vector, 64)?);
    let agprs = code.input(in_agprs);
    let halves = [pick_value(&mut code, choices, &agprs)?, pick_value(&mut code, choices, &agprs)?];
    let result = match choices.below(3) {
        0 => {
            let pair = sequence(&mut code, in_vgprs, halves.into_iter());
            code.define(in_agprs.name(), format_args!("COPY {pair}"))
        }
        1 => {
            let halves = halves.map(|half| code.define("agpr_32", format_args!("COPY {half}")));
            sequence(&mut code, in_agprs, halves.into_iter())
        }
        _ => {
            let (pair, address) = (sequence(&mut code, in_vgprs, halves.into_iter()), code.vector());
            code.line(format_args!("DS_WRITE_B64_gfx9 {address}, {pair}, 0, 0, EXEC :: (store (s64), addrspace 3)"));
            agprs
        }
    };
    code.observe(result);
    code.end()
}

fn phis(choices: &mut Choices) -> Option<Member> {
    let mut code = Code::on(choices.of(WITH_AGPRS), choices);
    let agprs = code.input(code.class(Bank::Accumulator, 64)?);
    let skipped = pick_value(&mut code, choices, &agprs)?;
    let condition = code.input(code.target.lane_mask_class());
    let saved = choices.flag().then(|| code.define("mask", format_args!("SI_IF {condition}, %bb.2, FLOW")));
    if saved.is_none() {
        code.line(format_args!("S_BITCMP1_B64 {condition}, 0, implicit-def $scc"));
        code.line("S_CBRANCH_SCC1 %bb.2, implicit $scc");
    }
    code.line("S_BRANCH %bb.1");
    code.line("bb.1:");
    let taken = pick_value(&mut code, choices, &agprs)?;
    code.line("bb.2:");
    let merged = code.define("vgpr_32", format_args!("PHI {skipped}, %bb.0, {taken}, %bb.1"));
    code.observe(merged);
    if choices.flag() {
        for half in 0..2 {
            let merged = code.define("agpr_32", format_args!("PHI {agprs}.sub0, %bb.0, {agprs}.sub{half}, %bb.1"));
            code.observe(merged);
        }
    }
    saved.inspect(|saved| code.line(format_args!("SI_END_CF {saved}, FLOW")));
    code.end()
}
