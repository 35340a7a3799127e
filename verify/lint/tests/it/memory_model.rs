//! llc's sequences for each ordering, scope and address space are accepted, and none is without any of its parts.

use std::collections::BTreeSet;

use gcn_tv_lint::{Options, Rule, RuleSet, lint};
use gcn_tv_mir::{Function, Operand, Role, Target};

use crate::{llc, read_mir};

/// Each function makes plain accesses before and after the one that it is about.
fn module() -> String {
    let mut bodies =
        vec!["%v = load volatile i32, ptr addrspace(1) %p".into(), "store volatile i32 %x, ptr addrspace(1) %p".into()];
    for scope in ["wavefront", "workgroup", "cluster", "agent", "", "agent-one-as"] {
        let scope = format!("syncscope(\"{scope}\")");
        bodies.extend(["acquire", "release", "seq_cst"].map(|ordering| format!("fence {scope} {ordering}")));
        for pointer in ["ptr addrspace(1) %p", "ptr addrspace(3) %l", "ptr %f"] {
            bodies.extend(
                ["monotonic", "seq_cst"].map(|it| format!("%v = load atomic i32, {pointer} {scope} {it}, align 4")),
            );
            bodies.push(format!("store atomic i32 %x, {pointer} {scope} release, align 4"));
            bodies.push(format!("%v = atomicrmw xchg {pointer}, i32 %x {scope} acq_rel"));
        }
    }
    bodies.push("fence syncscope(\"workgroup\") acq_rel, !mmra !0".into());
    let function = |(number, body): (usize, &String)| {
        format!(
            "define i32 @f{number}(ptr addrspace(1) %p, ptr addrspace(3) %l, ptr %f, ptr addrspace(1) %q, i32 %x) {{\n\
             store i32 %x, ptr addrspace(1) %q\n{body}\n%r = load i32, ptr addrspace(1) %p\nret i32 %r\n}}\n"
        )
    };
    bodies.iter().enumerate().map(function).collect::<String>() + "!0 = !{!\"amdgpu-synchronize-as\", !\"local\"}\n"
}

fn broken(function: &Function, earlier: Option<&Function>, set: RuleSet) -> BTreeSet<Rule> {
    let (mut options, sets) = (Options::default(), [set]);
    (options.sets, options.earlier) = (&sets, earlier);
    let outcome = lint(function, &options);
    assert!(outcome.unsupported.is_none(), "{outcome}");
    outcome.faults.iter().map(|fault| fault.rule).collect()
}

#[test]
fn llcs_sequences_are_accepted_and_needed() {
    let targets = [
        ("gfx700", ""),
        ("gfx1250", ""),
        ("gfx803", ""),
        ("gfx90a", "+tgsplit"),
        ("gfx942", ""),
        ("gfx1030", ""),
        ("gfx1100", "+cumode"),
        ("gfx1201", ""),
    ];
    let mut seen = BTreeSet::new();
    for (processor, features) in targets {
        let [before, after] = ["-stop-before=si-memory-legalizer", "-stop-after=si-memory-legalizer"]
            .map(|stop| read_mir(llc(&module(), processor, features, &[stop])));
        for (before, after) in before.iter().zip(&after) {
            let check = |function: &Function| broken(function, Some(before), RuleSet::MemoryModel);
            assert_eq!(check(after), BTreeSet::new(), "{processor}\n{}", after.body());
            let entry = after.layout[0];
            for (at, inst) in after[entry].insts.iter().enumerate() {
                let mut mutant = after.clone();
                if inst.opcode.name.contains("INV") || inst.opcode.name.contains("_WB") {
                    mutant[entry].insts.remove(at);
                } else if inst.imm(Role::CachePolicy).is_some_and(|bits| bits != 0) {
                    *mutant[entry].insts[at].operand_mut(Role::CachePolicy).unwrap() = Operand::Imm(0);
                } else {
                    continue;
                }
                assert!(
                    !check(&mutant).is_empty(),
                    "{processor}: {} is not needed in\n{}",
                    after.show(inst),
                    after.body()
                );
                seen.extend(check(&mutant));
            }
            let mut hasty = after.clone();
            hasty[entry].insts.retain(|inst| !inst.opcode.name.starts_with("S_WAIT"));
            if after.insts().any(|inst| inst.opcode.name.contains("INV") || inst.opcode.name.contains("_WB")) {
                assert!(!check(&hasty).is_empty(), "{processor}: no wait is needed in\n{}", after.body());
                seen.extend(check(&hasty).into_iter().chain(broken(&hasty, Some(after), RuleSet::MemoryModel)));
            }
        }
    }
    assert_eq!(seen, Rule::ALL.iter().copied().filter(|rule| rule.set() == RuleSet::MemoryModel).collect());
}

fn kernel(body: &str, processor: &str) -> Function {
    let mut function = Function::parse_body(body, Target::new(processor, "").unwrap()).unwrap();
    function.abi.is_entry = true;
    function
}

#[test]
fn a_fence_at_the_end_of_a_block_owes_nothing_of_the_next() {
    let store = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec";
    let version = |fence| {
        kernel(
            &format!("bb.0:\n{store}\n{fence}\nbb.1:\n{store}\nS_CBRANCH_SCC1 %bb.1, implicit $scc\nbb.2:\nS_ENDPGM 0"),
            "gfx900",
        )
    };
    let check = |after, before| broken(&version(after), Some(&version(before)), RuleSet::MemoryModel);
    assert_eq!(check("S_WAITCNT 0", "ATOMIC_FENCE 5, 1"), [].into());
    assert_eq!(check("", "ATOMIC_FENCE 5, 1"), [Rule::Release].into());
    assert_eq!(check("S_WAITCNT 0", "S_WAITCNT 0\nBUFFER_WBINVL1 implicit $exec"), [Rule::DroppedWait].into());
}

#[test]
fn a_message_may_not_overtake_a_release() {
    let (store, message) =
        ("GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec", "S_SENDMSG 1, implicit $exec, implicit $m0");
    let version = |first, second| kernel(&format!("{store}\n{first}\n{second}\nS_ENDPGM 0"), "gfx900");
    let check = |after| broken(&after, Some(&version("ATOMIC_FENCE 5, 1", message)), RuleSet::MemoryModel);
    assert_eq!(check(version("S_WAITCNT 0", message)), [].into());
    assert_eq!(check(version(message, "S_WAITCNT 0")), [Rule::Release].into());
}

#[test]
fn the_oldest_processors_have_rules_of_their_own() {
    let vccz =
        "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0\nS_WAITCNT 127\nS_CBRANCH_VCCZ %bb.1, implicit $vcc\nbb.1:";
    let store = "BUFFER_STORE_DWORD_OFFSET $vgpr0, $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0, implicit $exec\n\
        $vgpr0 = V_MOV_B32_e32 0, implicit $exec";
    let load = "$sgpr0 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec\n$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0";
    for (body, rule, processors) in [
        (vccz, Rule::StaleVccz, ["gfx700", "gfx803"]),
        (store, Rule::ExportSource, ["gfx600", "gfx700"]),
        (load, Rule::SmemSgpr, ["gfx600", "gfx700"]),
    ] {
        let found = processors.map(|it| broken(&kernel(&format!("bb.0:\n{body}\nS_ENDPGM 0"), it), None, rule.set()));
        assert_eq!(found, [[rule].into(), [].into()]);
    }
}

#[test]
fn a_barrier_that_cannot_back_off_needs_a_wait() {
    let body = "GLOBAL_STORE_DWORD $vgpr0_vgpr1, $vgpr2, 0, 0, implicit $exec\nS_BARRIER\nS_ENDPGM 0";
    assert_eq!(broken(&kernel(body, "gfx900"), None, RuleSet::Waits), [Rule::BarrierWait].into());
    assert_eq!(broken(&kernel(body, "gfx90a"), None, RuleSet::Waits), [].into());
}

#[test]
fn inline_assembly_is_read() {
    let body = |text: &str| {
        format!(
            "INLINEASM &\"{text}\", 1, 10, def $vgpr0, 9, $vgpr1\n$vgpr2 = V_NOT_B32_e32 $vgpr0, implicit $exec\nS_ENDPGM 0"
        )
    };
    let check = |text| broken(&kernel(&body(text), "gfx900"), None, RuleSet::Waits);
    assert_eq!(check("ds_read_b32 $0, $1"), [Rule::ReadBeforeWait].into());
    assert_eq!(check("ds_read_b32 $0, $1\\0As_waitcnt lgkmcnt(0)"), [].into());
    assert!(lint(&kernel(&body("v_new_thing $0"), "gfx900"), &Options::default()).unsupported.is_some());
}

#[test]
fn an_invalidation_may_stand_in_a_later_block() {
    let check = |exit: &str| {
        let body = format!(
            "bb.0:\n$vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 1, implicit $exec :: (load acquire (s32), addrspace 1)\n\
            S_WAITCNT 0\nS_CBRANCH_SCC1 %bb.0, implicit $scc\nbb.1:\n{exit}\nbb.2:\nBUFFER_WBINVL1_VOL implicit $exec\n\
            bb.3:\n$vgpr3 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec\nS_ENDPGM 0\n"
        );
        broken(&Function::parse_body(&body, Target::new("gfx900", "").unwrap()).unwrap(), None, RuleSet::MemoryModel)
    };
    assert_eq!(check("S_BRANCH %bb.2"), BTreeSet::new());
    assert_eq!(check("S_CBRANCH_VCCZ %bb.3, implicit $vcc"), BTreeSet::from([Rule::Acquire]));
}
