//! Each rule of legality refuses an instruction, and accepts its nearest legal neighbour.

use gcn_tv_mir::{RegClass, Rule, VReg};

use crate::parse;

/// The text of an instruction with `{}` for an operand, a value for it that is legal on the first processor, and one that
/// breaks the rule on the second.
type Case = (Rule, &'static str, [(&'static str, &'static str); 2]);

const CASES: &[Case] = &[
    (Rule::Opcode, "$vgpr0 = V_ADD_U32_e32 {}, $vgpr1, implicit $exec", [("gfx900", "1"), ("gfx803", "1")]),
    (Rule::Layout, "$vgpr0 = V_MOV_B32_e32 {}, implicit $exec", [("gfx900", "1"), ("gfx900", "1, 2")]),
    (Rule::OperandKind, "$vgpr0 = V_AND_B32_e32 1, {}, implicit $exec", [("gfx900", "$vgpr1"), ("gfx900", "2")]),
    (
        Rule::Field,
        "$vgpr0 = V_CVT_F32_BF8_sdwa {}, $vgpr1, 0, 0, 1, implicit $mode, implicit $exec",
        [("gfx942", "0"), ("gfx942", "16")],
    ),
    (Rule::Bank, "$sgpr0 = S_MOV_B32 {}", [("gfx900", "$sgpr1"), ("gfx900", "$vgpr1")]),
    (
        Rule::Bank,
        "{} = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec",
        [("gfx90a", "$agpr0"), ("gfx908", "$agpr0")],
    ),
    (
        Rule::Bank,
        "DS_WRITE2_B32_gfx9 $vgpr0, $vgpr1, {}, 0, 1, 0, implicit $exec",
        [("gfx90a", "$vgpr2"), ("gfx90a", "$agpr2")],
    ),
    (
        Rule::Bank,
        "$vgpr0 = V_AND_B32_e64_dpp $vgpr0, $vgpr1, {}, 1, 15, 15, 1, implicit $exec",
        [("gfx1150", "$sgpr4"), ("gfx1100", "$sgpr4")],
    ),
    (Rule::Size, "%0:vreg_64 = COPY {}", [("gfx900", "$sgpr4_sgpr5"), ("gfx900", "$sgpr4")]),
    (
        Rule::Size,
        "%0:vreg_64 = REG_SEQUENCE %1:vgpr_32, %subreg.sub0, %1, %subreg.{}",
        [("gfx900", "sub1"), ("gfx900", "sub2")],
    ),
    (Rule::Size, "{} = V_CMP_LT_U32_e64 0, $vgpr0, implicit $exec", [("gfx1030", "$sgpr4"), ("gfx900", "$sgpr4")]),
    (
        Rule::Class,
        "%0:vreg_64_align2 = V_MOV_B64_PSEUDO %1.{}:vreg_128_align2, implicit $exec",
        [("gfx90a", "sub2_sub3"), ("gfx90a", "sub1_sub2")],
    ),
    (
        Rule::Class,
        "$vgpr0 = V_CNDMASK_B32_e64 0, 0, 0, 1, %0:{}, implicit $exec",
        [("gfx900", "sreg_64_xexec"), ("gfx900", "sreg_64")],
    ),
    (Rule::Tie, "$sgpr4 = S_MULK_I32 {}, 3", [("gfx900", "$sgpr4"), ("gfx900", "$sgpr5")]),
    (Rule::Immediate, "$sgpr4_sgpr5 = S_MOV_B64 {}", [("gfx900", "4294967295"), ("gfx900", "4294967296")]),
    (Rule::Literal, "$vgpr0 = V_BFI_B32_e64 {}, 0, $vgpr1, implicit $exec", [("gfx1030", "65"), ("gfx900", "65")]),
    (Rule::Literal, "$sgpr4 = S_MUL_I32 100, {}", [("gfx900", "100"), ("gfx900", "101")]),
    (
        Rule::ConstantBus,
        "$vgpr0 = V_BFI_B32_e64 $sgpr4, {}, 0, implicit $exec",
        [("gfx900", "$sgpr4"), ("gfx900", "$sgpr5")],
    ),
    (
        Rule::ConstantBus,
        "$vgpr0 = V_CNDMASK_B32_e32 {}, $vgpr1, implicit $vcc, implicit $exec",
        [("gfx1030", "$sgpr4"), ("gfx900", "$sgpr4")],
    ),
    (
        Rule::ConstantBus,
        "$vgpr0_vgpr1 = V_LSHLREV_B64_e64 {}, $sgpr4_sgpr5, implicit $exec",
        [("gfx1030", "1"), ("gfx1030", "$sgpr6")],
    ),
    (
        Rule::Field,
        "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, {}, 15, 15, 0, implicit $exec",
        [("gfx900", "322"), ("gfx1030", "322")],
    ),
    (Rule::Field, "$sgpr4 = S_MOVK_I32 {}", [("gfx900", "-32768"), ("gfx900", "32768")]),
    (
        Rule::Offset,
        "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, {}, 0, implicit $exec",
        [("gfx900", "-4096"), ("gfx1030", "-4096")],
    ),
    (
        Rule::Offset,
        "$vgpr0_vgpr1 = DS_READ2_B32_gfx9 $vgpr0, 0, {}, 0, implicit $exec",
        [("gfx900", "255"), ("gfx900", "256")],
    ),
];

#[test]
fn each_rule_draws_its_line() {
    for &(rule, text, cases) in CASES {
        let broken = cases.map(|(cpu, operand)| {
            let function = parse(cpu, &text.replace("{}", operand));
            function.fault_in(function.insts().next().unwrap()).map(|fault| fault.rule)
        });
        assert_eq!(broken, [None, Some(rule)], "{text}");
    }
}

#[test]
fn classes_narrow_only_where_that_helps() {
    for (source, legal, class) in [("1", true, "sreg_64_xexec"), ("$sgpr4", false, "sreg_64")] {
        let text = format!("$vgpr0 = V_CNDMASK_B32_e64 0, 0, 0, {source}, %0:sreg_64, implicit $exec");
        let mut function = parse("gfx900", &text);
        let select = function.insts().next().unwrap().clone();
        assert_eq!(function.constrain_operands(&select), legal);
        assert_eq!(function[VReg(0)].class, RegClass::named(class));
    }
}
