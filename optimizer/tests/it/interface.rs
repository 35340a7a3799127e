//! What a caller sees of passes, rules, counts and errors.

use gcn_tv_mir::{Function, Target};
use gcn_tv_optimizer::{Pass, Stats, run_passes};

fn function(body: &str) -> Function {
    Function::parse_body(body, Target::new("gfx900", "").unwrap()).unwrap()
}

#[test]
fn an_unknown_pass_is_refused_with_the_known_ones() {
    let message = "si-fold".parse::<Pass>().unwrap_err().to_string();
    assert!(message.contains("`si-fold`") && Pass::all().all(|pass| message.contains(pass.name())), "{message}");
}

#[test]
fn rules_have_distinct_names_and_a_summary() {
    for pass in Pass::all() {
        for (index, rule) in pass.rules().iter().enumerate() {
            assert!(rule.summary().ends_with('.'), "{pass}: {}", rule.name());
            assert!(pass.rules()[..index].iter().all(|other| other.name() != rule.name()), "{pass}: {}", rule.name());
        }
    }
}

#[test]
fn code_that_is_not_in_ssa_form_is_refused_and_kept() {
    let before = function("%0:sreg_32 = S_MOV_B32 1\n%0:sreg_32 = S_MOV_B32 2\nS_ENDPGM 0, implicit %0");
    for name in ["si-fold-operands", "si-load-store-opt", "gcn-dpp-combine"] {
        let mut after = before.clone();
        let error = name.parse::<Pass>().unwrap().run(&mut after, &mut Stats::default()).unwrap_err().to_string();
        assert!(error.starts_with(name) && error.contains("SSA"), "{error}");
        assert_eq!(after, before);
    }
}

#[test]
fn passes_in_a_row_stop_at_one_that_refuses() {
    let mut after = function("%0:sreg_32 = S_MOV_B32 1\n%1:sreg_32 = S_MOV_B32 2\nS_ENDPGM 0, implicit %0");
    let passes =
        ["dead-mi-elimination", "phi-node-elimination", "machine-cse", "livevars"].map(|it| it.parse().unwrap());
    let error = run_passes(&passes, &mut after, &mut Stats::default()).unwrap_err().to_string();
    assert!(error.starts_with("machine-cse"), "{error}");
    assert_eq!(
        after.body().to_string(),
        function("%0:sreg_32 = S_MOV_B32 1\nS_ENDPGM 0, implicit %0").body().to_string()
    );
}

#[test]
fn an_unknown_opcode_is_left_alone() {
    let before = function(
        "%0:sreg_32 = S_MOV_B32 1\n%1:vgpr_32 = V_FROM_THE_FUTURE %0, implicit $exec\nS_ENDPGM 0, implicit %1",
    );
    for name in ["si-fold-operands", "si-load-store-opt", "gcn-dpp-combine"] {
        let mut after = before.clone();
        name.parse::<Pass>().unwrap().run(&mut after, &mut Stats::default()).unwrap();
        assert_eq!(after, before);
    }
}

#[test]
fn counts_add_up_over_runs() {
    let pass: Pass = "si-fold-operands".parse().unwrap();
    let mut stats = Stats::default();
    let body = "%0:sreg_32 = S_MOV_B32 7\n%1:vgpr_32 = V_BFREV_B32_e32 %0, implicit $exec\nS_ENDPGM 0, implicit %1";
    for _ in 0..2 {
        pass.run(&mut function(body), &mut stats).unwrap();
    }
    stats.merge(&stats.clone());
    let counts: Vec<_> = stats.iter().map(|(_, rule, count)| (rule.name(), count)).collect();
    assert_eq!(counts, [("immediate", 4), ("unused-move", 4)]);
}
