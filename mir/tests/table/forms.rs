//! Looking opcodes up, and moving between their forms.

use gcn_tv_mir::{Addressing, Dialect, Encoding, Inst, Opcode, Operand, Role, SourceModifiers};

use crate::{parse, target};

fn opcode(name: &str) -> Opcode {
    Opcode::find(name, Dialect::default()).unwrap()
}

#[test]
fn a_name_without_a_row_is_one_unknown_opcode() {
    let named = || Opcode::named("V_ADD_F32_e65", Dialect::default());
    assert_eq!((named(), named().encoding), (named(), Encoding::Unknown));
    assert_eq!(Opcode::find("V_ADD_F32_e65", Dialect::default()), None);
    assert_eq!(Opcode::named("", Dialect(200)).encoding, Encoding::Unknown);
}

#[test]
fn siblings_keep_their_variant() {
    assert_eq!(opcode("V_ADD_F16_t16_e64").in_encoding(Encoding::Dpp), Some(opcode("V_ADD_F16_t16_dpp")));
    assert_eq!(opcode("V_FMA_F32_e64").in_encoding(Encoding::E32), None);
    let with_base = opcode("GLOBAL_ATOMIC_ADD_RTN").with_addressing(Addressing::ScalarBase);
    assert_eq!(with_base, Some(opcode("GLOBAL_ATOMIC_ADD_SADDR_RTN")));
    assert_eq!(opcode("DS_READ_B32_gfx9").with_operation("DS_READ2_B32"), Some(opcode("DS_READ2_B32_gfx9")));
}

#[test]
fn each_target_has_its_own_opcodes() {
    let has = |cpu, name| Opcode::all_on(target(cpu), Dialect::default()).any(|opcode| opcode.name == name);
    assert!(has("gfx900", "V_ADD_U32_sdwa") && !has("gfx803", "V_ADD_U32_sdwa") && !has("gfx1100", "V_ADD_U32_sdwa"));
    assert!(has("gfx1100", "V_ADD_F16_t16_e64") && !has("gfx1100", "V_ADD_F16_fake16_e64"));
    assert!(has("gfx1200", "V_ADD_F16_fake16_e64") && !has("gfx1200", "V_ADD_F16_t16_e64"));
}

#[test]
fn conversion_keeps_operands_by_role() {
    let function =
        parse("gfx900", "%2:vgpr_32 = V_ADD_CO_U32_e32 7, %1:vgpr_32, implicit-def dead $vcc, implicit $exec");
    let add = function.insts().next().unwrap();
    let subtract = add.converted(opcode("V_SUB_CO_U32_sdwa"), [(Role::Src0, add.operands[2].clone())]).unwrap();
    let text = function.show(&subtract).to_string();
    assert!(text.ends_with(", 0, 6, 0, 6, 6, implicit-def dead $vcc, implicit $exec"), "{text}");
    assert_eq!(add.converted(opcode("V_ADD_CO_U32_e64"), []), None, "the carry has no register");
    assert_eq!(Inst::build(opcode("S_NOP"), [(Role::Clamp, Operand::Imm(1))]), None);
}

#[test]
fn modifier_bits_depend_on_type_and_release() {
    let decode =
        |name, release, bits| SourceModifiers::decode(bits, &Opcode::named(name, Dialect(release)), Role::Src0);
    assert_eq!(decode("V_AND_B32_sdwa", 20, 1), Some(SourceModifiers::SEXT));
    assert_eq!(decode("V_AND_B32_sdwa", 22, 16), Some(SourceModifiers::SEXT));
    assert_eq!(decode("V_AND_B32_sdwa", 22, 1), None);
    assert_eq!(decode("V_ADD_F32_e64", 22, 2), Some(SourceModifiers::ABS));
    assert_eq!(decode("V_PK_ADD_F16", 22, 10), Some(SourceModifiers::NEG_HI | SourceModifiers::OP_SEL_HI));
    assert_eq!(decode("V_FMA_F16_gfx9_e64", 22, 8), Some(SourceModifiers::DST_OP_SEL));
}
