//! What rows say of their operations.

use gcn_tv_mir::{Dialect, Effects, Encoding, Opcode, Traits, Transfer};

#[test]
fn mnemonics_are_taken_apart() {
    let parts = |name| {
        let opcode = Opcode::find(name, Dialect::default()).unwrap();
        let types = opcode.facts.types.iter().map(|ty| format!(" {:?}{}", ty.number, ty.width));
        let traits = opcode.facts.traits.iter_names().map(|(name, _)| format!(" {name}"));
        format!("{:?} {}{}", opcode.facts.unit, opcode.facts.stem, types.chain(traits).collect::<String>())
    };
    for (name, expected) in [
        ("V_MUL_HI_I32_I24_sdwa", "Vector MUL_HI Signed32 Signed24"),
        ("V_CMPX_LT_F16_fake16_nosdst_e64", "Vector LT Float16 COMPARES"),
        ("V_PK_ADD_F16", "Vector ADD Float16 PACKED"),
        ("V_CVT_PK_F32_FP8_e32", "Vector CVT_PK Float32 SmallFloat8 CONVERTS QUIET"),
        ("S_MOV_B64_IMM_PSEUDO", "Scalar MOV Bits64"),
        ("S_AND_SAVEEXEC_B32_term", "Scalar AND_SAVEEXEC Bits32 SAVES_EXEC"),
        ("V_MFMA_F32_32X32X8BF16_1K_mac_e64", "Vector MFMA Float32 BrainFloat16 QUIET"),
        ("GLOBAL_ATOMIC_SMIN_X2_SADDR_RTN", "Memory SMIN Signed64 ATOMIC"),
        ("DS_MIN_RTN_F32_gfx9", "Memory MIN Float32 ATOMIC"),
        ("DS_READ2ST64_B64", "Memory LOAD STRIDE_64"),
        ("SI_INDIRECT_SRC_V8", "None INDIRECT_SRC HIDDEN_STATE"),
    ] {
        assert_eq!(parts(name), expected);
    }
}

#[test]
fn a_transfer_fits_the_register_of_its_data() {
    use gcn_tv_mir::Role::{Data0, Dst, Offset1};
    for opcode in Opcode::all(Dialect::default()).filter(|opcode| matches!(opcode.facts.stem, "LOAD" | "STORE")) {
        assert!(opcode.effects.intersects(Effects::LOADS | Effects::STORES), "{opcode}");
        if opcode.encoding == Encoding::Image || opcode.is(Traits::TRANSPOSES | Traits::TO_LDS | Traits::UNPACKED) {
            continue;
        }
        let Transfer { count, width, .. } = opcode.facts.transfer.unwrap();
        let addresses = if opcode.results > 0 && opcode.position(Offset1).is_some() { 2 } else { 1 };
        let dwords = (count * u16::from(width)).div_ceil(32) * addresses + u16::from(opcode.is(Traits::STATUS));
        assert_eq!(opcode.spec(Data0).or(opcode.spec(Dst)).unwrap().bits.div_ceil(32), dwords, "{opcode}");
    }
}
