//! Faults of whole functions. Each case is legal with its first choice for `{}`, and has the fault with its second.

use gcn_tv_checker::legality::{FaultKind, faults, new_faults};
use gcn_tv_mir::{Function, ReadOptions};

fn function(cpu: &str, body: &str) -> Function {
    let body: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("name: f\ntracksRegLiveness: true\nisSSA: true\nbody: |\n{body}");
    Function::parse(&text, &ReadOptions::for_cpu(cpu)).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

const DIAMOND: &str = "bb.0:
    liveins: $sgpr4, $scc
    %0:sreg_32 = COPY $sgpr4
    S_CBRANCH_SCC1 %bb.2, implicit $scc
    bb.1:
    %1:sreg_32 = S_BREV_B32 %0
    bb.2:
    {}";

const CASES: &[(FaultKind, &str, [&str; 2])] = &[
    (FaultKind::Undefined, DIAMOND, ["S_ENDPGM 0, implicit %0", "S_ENDPGM 0, implicit %1"]),
    (FaultKind::Undefined, DIAMOND, ["%2:sreg_32 = PHI %0, %bb.0, %1, %bb.1", "%2:sreg_32 = PHI %1, %bb.0, %1, %bb.1"]),
    (FaultKind::Structure, DIAMOND, ["%2:sreg_32 = PHI %0, %bb.0, %1, %bb.1", "%2:sreg_32 = PHI %0, %bb.0"]),
    (FaultKind::Structure, DIAMOND, ["S_NOP 0\nS_ENDPGM 0", "S_ENDPGM 0\nS_NOP 0"]),
    (FaultKind::Redefined, DIAMOND, ["%2:sreg_32 = COPY %0", "%1:sreg_32 = COPY %0"]),
    (FaultKind::Undefined, "bb.0:\nliveins: $vgpr0\nS_ENDPGM 0, implicit {}", ["$vgpr0_vgpr1", "$vgpr2_vgpr3"]),
    (
        FaultKind::Undefined,
        "bb.0:\nliveins: $vgpr0\n$vgpr3 = V_MOV_B32_e32 $vgpr1, implicit $exec {}",
        [", implicit $vgpr0_vgpr1", ""],
    ),
    // A callee-saved register holds the caller's value.
    (FaultKind::Undefined, "bb.0:\nS_NOP 0, implicit {}", ["$vgpr72", "$vgpr64"]),
    // The opcode reads SCC whether or not an operand says so.
    (FaultKind::Undefined, "bb.0:\n{}\n$sgpr4 = S_CSELECT_B32 1, 2", ["S_CMP_EQ_U32 0, 0", "S_NOP 0"]),
    (
        FaultKind::Liveness,
        "bb.0:\n%0:sreg_32 = S_MOV_B32 1\nbb.1:\nS_CMP_EQ_U32 {} %0, 0, implicit-def $scc
        S_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0",
        ["", "killed"],
    ),
    (FaultKind::Liveness, "bb.0:\n{} %0:sreg_32 = S_MOV_B32 1\nS_ENDPGM 0, implicit %0", ["", "dead"]),
    (
        FaultKind::Liveness,
        "bb.0:\nliveins: $vgpr0_vgpr1\n%0:vgpr_32 = COPY {} $vgpr1\nS_ENDPGM 0, implicit $vgpr0_vgpr1",
        ["", "killed"],
    ),
    (
        FaultKind::Liveness,
        "bb.0:\ndead $sgpr4 = S_MOV_B32 1\nbb.1:\nliveins: $sgpr4\nbb.2:\nliveins: $sgpr4\nS_ENDPGM 0 {}",
        ["", ", implicit $sgpr4"],
    ),
];

#[test]
fn each_fault_is_found_and_its_neighbour_is_legal() {
    for &(kind, body, choices) in CASES {
        let [legal, illegal] = choices.map(|choice| function("gfx900", &body.replace("{}", choice)));
        let kinds = |function| faults(function).iter().map(|fault| fault.kind).collect::<Vec<_>>();
        assert_eq!([kinds(&legal), kinds(&illegal)], [vec![], vec![kind]], "{}", illegal.body());
        assert_eq!((new_faults(&legal, &illegal).len(), new_faults(&illegal, &illegal).len()), (1, 0));
    }
}

#[test]
fn an_old_fault_does_not_hide_a_new_one() {
    let with =
        |second: &str| function("gfx900", &format!("bb.0:\nliveins: $vgpr0\n%0:vreg_64 = COPY $vgpr0\n{second}"));
    let before = with("%1:sreg_32 = S_MOV_B32 1");
    assert!(new_faults(&before, &with("%1:vreg_64 = V_MOV_B64_PSEUDO $vgpr0, implicit $exec")).is_empty());
    assert_eq!(new_faults(&before, &with("%1:sreg_32 = S_MUL_I32 100, 101")).len(), 1);
}

#[test]
fn a_long_chain_of_blocks_needs_no_deep_stack() {
    let block = |index| format!("bb.{index}:\n%{index}:sreg_32 = S_BREV_B32 %{}\n", index - 1);
    let blocks: String = (1..30_000).map(block).collect();
    let body = format!("bb.0:\n%0:sreg_32 = S_MOV_B32 1\n{blocks}S_ENDPGM 0, implicit %0");
    assert_eq!(faults(&function("gfx900", &body)), []);
}
