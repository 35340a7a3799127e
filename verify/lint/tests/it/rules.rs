//! Each file in `tests/rules` is assembly whose first line names its target. A line that breaks rules names them after
//! `!`, and all other lines must be accepted.

use std::collections::BTreeSet;

use gcn_tv_lint::{Rule, RuleSet};

use crate::{assemble, disassemble, lint_finished};

fn files() -> Vec<(String, String)> {
    let entries = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules")).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths.map(|path| (path.display().to_string(), std::fs::read_to_string(path).unwrap())).collect()
}

fn expected(text: &str) -> BTreeSet<(u32, &str)> {
    let marked = (1..).zip(text.lines()).filter_map(|(number, line)| Some((number, line.split_once("; ! ")?.1)));
    marked.flat_map(|(number, rules)| rules.split(' ').map(move |rule| (number, rule))).collect()
}

/// `fn NAME` begins a function.
const PRELUDE: &str = ".macro fn name\n.type \\name,@function\n\\name:\n.endm\n";

#[test]
fn each_file_gets_the_faults_that_it_names() {
    let mut wrong = Vec::new();
    for (path, text) in files() {
        let target = text.lines().next().unwrap().trim_start_matches("; ");
        let (processor, features) = target.split_once(' ').unwrap_or((target, ""));
        let own_line = |site: &gcn_tv_lint::Site| site.line.unwrap() - PRELUDE.lines().count() as u32;
        let mut found = BTreeSet::new();
        for finished in disassemble(&assemble(&format!("{PRELUDE}{text}"), processor, features), features) {
            let outcome = lint_finished(&finished);
            found.extend(outcome.faults.iter().map(|fault| (own_line(&fault.consumer), fault.rule.name())));
            found.extend(outcome.unsupported.map(|it| (own_line(&it.site.unwrap()), "unsupported")));
        }
        let expected = expected(&text);
        wrong.extend(expected.difference(&found).map(|(line, rule)| format!("{path}:{line}: no {rule}")));
        wrong.extend(found.difference(&expected).map(|(line, rule)| format!("{path}:{line}: unexpected {rule}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn each_rule_has_an_example_and_a_line_in_the_manual() {
    let (files, manual) = (files(), include_str!("../../../../docs/lint.md"));
    let shown: BTreeSet<_> = files.iter().flat_map(|(_, text)| expected(text)).map(|(_, rule)| rule).collect();
    for &rule in Rule::ALL {
        // Tests that start from MIR have the others.
        let needs_mir = matches!(rule.set(), RuleSet::MemoryModel | RuleSet::Encoding)
            || matches!(rule, Rule::BarrierWait | Rule::SmemSgpr);
        assert!(needs_mir || shown.contains(rule.name()), "no example breaks {rule}");
        assert!(manual.contains(&format!("`{rule}`")), "docs/lint.md lacks {rule}");
    }
}

#[test]
fn code_that_is_not_checked_is_named() {
    let outcome = |text| lint_finished(&disassemble(&assemble(text, "gfx900", ""), "")[0]);
    assert!(outcome("s_mov_b32 s0, 0\n.globl next\nnext:\ns_endpgm\n").unsupported.is_some());
    assert!(outcome("s_endpgm\nhelper:\ns_mov_b32 s0, 0\ns_endpgm\n").to_string().contains("no path reaches"));
}

#[test]
fn a_kernels_descriptor_covers_its_compiled_callees() {
    let text = ".type k,@function\nk:\ns_call_b64 s[30:31], f\ns_endpgm\n.type f,@function\nf:\ns_waitcnt 0\n\
        v_mov_b32 v8, 0\ns_setpc_b64 s[30:31]\n.section .AMDGPU.csdata\n.rodata\n.amdhsa_kernel k\n\
        .amdhsa_next_free_sgpr 40\n.amdhsa_next_free_vgpr COUNT\n.end_amdhsa_kernel\n";
    let faults =
        |count| lint_finished(&disassemble(&assemble(&text.replace("COUNT", count), "gfx900", ""), "")[0]).faults;
    assert_eq!((faults("8")[0].rule, faults("9").len()), (Rule::RegisterCount, 0));
}

#[test]
fn a_fault_names_both_instructions_the_path_and_the_mend() {
    let text = "global_load_dword v1, v[2:3], off\nglobal_load_dword v4, v[2:3], off\ns_cbranch_scc1 .Lskip\n\
        s_waitcnt vmcnt(0)\n.Lskip:\nv_not_b32 v0, v1\ns_endpgm\n";
    let faults = lint_finished(&disassemble(&assemble(text, "gfx900", ""), "")[0]).faults;
    let [fault] = &faults[..] else { panic!("{faults:?}") };
    let lines = [fault.producer.as_ref().unwrap(), &fault.path[0], &fault.consumer].map(|site| site.line);
    assert_eq!(lines, [Some(1), Some(3), Some(6)]);
    assert_eq!((fault.register.as_deref(), &*fault.fix), (Some("v1"), "put `s_waitcnt vmcnt(1)` before it"));
}

#[test]
fn code_is_held_to_the_rules_of_its_author() {
    let rules = |tail: &str, features| {
        let text = format!(
            "v_fma_mixhi_f16 v0, v1, v2, v3\nv_add_co_u32 v2, vcc, v0, v3\nv_addc_co_u32 v4, vcc, v4, v5, vcc\n\
            s_load_dword s0, s[6:7], 0\ns_load_dword s6, s[8:9], 0\ns_endpgm\n{tail}"
        );
        let finished = &disassemble(&assemble(&text, "gfx942", features), "")[0];
        let mut options = gcn_tv_lint::Options::default();
        options.listing = Some(&finished.listing);
        let outcome = gcn_tv_lint::lint(&finished.function, &options);
        [outcome.faults, outcome.notes].map(|list| list.iter().map(|it| it.rule.name()).collect::<Vec<_>>().join(" "))
    };
    assert_eq!(rules("", ""), ["mix-result", "valu-mask xnack-clause"]);
    assert_eq!(rules("", "+xnack"), ["mix-result xnack-clause", "valu-mask"]);
    assert_eq!(rules(".section .AMDGPU.csdata\n", ""), ["valu-mask xnack-clause", "mix-result"]);
}
