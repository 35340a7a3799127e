//! Mutants of a divergent loop, whose trip count is an input: the faults that generated functions seldom have.

use std::collections::BTreeSet;
use std::time::Duration;

use gcn_tv_checker::Options;
use gcn_tv_checker::mutants::{Outcome, judge, mutate};
use gcn_tv_mir::{Function, Target};

const LOOP: &str = "
bb.0:
  liveins: $vgpr0, $vgpr1, $vgpr2
  %0:vgpr_32 = COPY $vgpr0
  %1:vgpr_32 = COPY $vgpr1
  %2:vgpr_32 = COPY $vgpr2
  %3:sreg_64 = S_MOV_B64 0
bb.1:
  %4:sreg_64 = PHI %3, %bb.0, %12, %bb.1
  %5:vgpr_32 = PHI %1, %bb.0, %10, %bb.1
  %6:vgpr_32 = DS_READ_B32_gfx9 %0, 0, 0, implicit $exec
  DS_WRITE_B32_gfx9 %2, %5, 0, 0, implicit $exec
  %7:vgpr_32 = V_MOV_B32_dpp %1, %1, 177, 15, 15, 0, implicit $exec
  %8:vgpr_32 = V_XOR_B32_e32 %6, %7, implicit $exec
  S_NOP 0, implicit %8
  %10:vgpr_32 = V_ADD_U32_e32 -1, %5, implicit $exec
  %11:sreg_64 = V_CMP_GE_I32_e64 0, %10, implicit $exec
  %12:sreg_64 = SI_IF_BREAK %11, %4, implicit-def dead $scc, implicit $exec
  SI_LOOP %12, %bb.1, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_BRANCH %bb.2
bb.2:
  SI_END_CF %12, implicit-def dead $exec, implicit-def dead $scc, implicit $exec
  S_ENDPGM 0, implicit %8
";

#[test]
fn rare_faults_in_a_loop_are_seen_and_never_proved() {
    let function = Function::parse_body(LOOP, Target::new("gfx900", "").unwrap()).unwrap();
    let mut options = Options::default();
    options.time_limit = Duration::from_secs(2);
    let mut seen = BTreeSet::new();
    for seed in 0..250 {
        let Some(mutant) = mutate(&function, seed) else { continue };
        options.seed = seed;
        match judge(&function, &mutant.function, &options) {
            Outcome::FalselyProved => panic!("{} is proved:\n{}", mutant.kind, mutant.function.body()),
            Outcome::Refused | Outcome::TimedOut => _ = seen.insert(mutant.kind),
            Outcome::Illegal | Outcome::Unseen => {}
        }
    }
    for kind in ["one value", "one lane", "100th iteration", "moved across a store", "moved across a loop edge"] {
        assert!(seen.contains(kind), "no mutant of `{kind}` was seen to be wrong, only {seen:?}");
    }
}
