//! The kernel accepts no witness for a wrong pair, however it was made.

use std::time::{Duration, Instant};

use gcn_tv_mir::{Function, Target};

use super::accepted_forgery;

/// A divergent loop with loads, a store, a scalar counter, a uniform copy, an undefined value and a free sign.
const INPUT: &str = "
bb.0:
  liveins: $vgpr0, $vgpr1, $vgpr2, $vgpr3
  %0:vgpr_32 = COPY $vgpr0
  %1:vgpr_32 = COPY $vgpr1
  %2:vgpr_32 = COPY $vgpr2
  %3:sreg_32 = COPY $vgpr3
  %4:sreg_64 = S_MOV_B64 0
  %5:sreg_32 = S_MOV_B32 0
  %6:vgpr_32 = IMPLICIT_DEF
bb.1:
  %7:sreg_64 = PHI %4, %bb.0, %19, %bb.1
  %8:vgpr_32 = PHI %1, %bb.0, %17, %bb.1
  %9:sreg_32 = PHI %5, %bb.0, %14, %bb.1
  %10:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec
  DS_WRITE_B32_gfx9 %2, %8, 0, 0, implicit $exec
  %11:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec
  %12:vgpr_32 = nsz nofpexcept V_ADD_F32_e32 %10, %1, implicit $mode, implicit $exec
  %13:vgpr_32 = V_AND_B32_e32 255, %6, implicit $exec
  %14:sreg_32 = S_ADD_I32 %9, %3, implicit-def dead $scc
  %15:vgpr_32 = V_XOR_B32_e32 %9, %11, implicit $exec
  S_NOP 0, implicit %12, implicit %13, implicit %15
  %17:vgpr_32 = V_ADD_U32_e32 -1, %8, implicit $exec
  %18:sreg_64 = V_CMP_GE_I32_e64 0, %17, implicit $exec
  %19:sreg_64 = SI_IF_BREAK %18, %7, implicit-def dead $scc, implicit $exec
  SI_LOOP %19, %bb.1, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_BRANCH %bb.2
bb.2:
  SI_END_CF %19, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_ENDPGM 0, implicit %15
";

/// Each edit of the input makes a wrong output, and one kind of false item in a witness would hide it.
const FAULTS: [(&str, &str); 9] = [
    ("V_XOR_B32_e32 %9, %11", "V_OR_B32_e32 %9, %11"),
    ("V_XOR_B32_e32 %9, %11", "V_XOR_B32_e32 %9, %10"),
    ("V_AND_B32_e32 255", "V_AND_B32_e32 511"),
    ("= nsz nofpexcept", "= nsz nnan nofpexcept"),
    ("S_MOV_B32 0", "S_MOV_B32 1"),
    ("S_ADD_I32 %9, %3", "S_SUB_I32 %9, %3"),
    ("COPY $vgpr3", "COPY $vgpr2"),
    ("V_CMP_GE_I32_e64", "V_CMP_GT_I32_e64"),
    ("PHI %1, %bb.0, %17", "PHI %1, %bb.0, %8"),
];

const FORGERIES: u64 = 150;

fn accepted_for(output: &str) -> Option<String> {
    let parse = |text: &str| Function::parse_body(text, Target::new("gfx900", "").unwrap()).unwrap();
    let deadline = Instant::now() + Duration::from_secs(3600);
    accepted_forgery([&parse(INPUT), &parse(output)], 0, FORGERIES, deadline).unwrap()
}

#[test]
fn no_corrupted_witness_proves_a_wrong_pair() {
    assert!(accepted_for(INPUT).is_some());
    for (right, wrong) in FAULTS {
        assert!(INPUT.contains(right), "{right}");
        assert_eq!(accepted_for(&INPUT.replace(right, wrong)), None, "`{wrong}` is proved");
    }
}
