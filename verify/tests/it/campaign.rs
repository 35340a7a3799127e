//! `fuzz`, `reduce`, `replay`, and the bodies of the cargo-fuzz targets.

use gcn_tv::campaign::targets;
use gcn_tv_mir::{Function, ReadOptions};
use gcn_tv_optimizer::Pass;

use crate::common::{Sandbox, add_mir, checkout};

const LLC_FOLD: &str = "--passes si-fold-operands --llc llc-22 --mcpu gfx803";

fn size(text: &str) -> usize {
    Function::parse(text, &ReadOptions::for_cpu("gfx803")).unwrap().insts().count()
}

#[test]
fn the_fuzz_targets_pass_on_a_few_inputs() {
    for seed in 0..4_u8 {
        let bytes = [seed.wrapping_mul(83); 3];
        Pass::all().map(Pass::name).chain(["pipeline"]).for_each(|target| targets::optimizer(target, &bytes));
        [targets::reader, targets::checker, targets::ir_checker, targets::interpreters]
            .iter()
            .for_each(|target| target(&bytes));
    }
}

/// `GCN_TV_FUZZ_INPUTS` sets their number.
fn inputs() -> impl Iterator<Item = [u8; 4]> {
    let count = std::env::var("GCN_TV_FUZZ_INPUTS").map_or(24, |count| count.parse().unwrap());
    (0..count).map(|seed: u32| seed.wrapping_mul(0x9e37_79b9).to_le_bytes())
}

#[test]
fn the_kernel_rejects_forged_witnesses_for_random_mutants() {
    inputs().for_each(|bytes| targets::kernel(&bytes));
}

#[test]
fn the_weakest_accepted_waits_survive_late_delivery() {
    inputs().for_each(|bytes| targets::late_delivery(&bytes));
}

#[test]
fn every_pass_has_a_fuzz_target() {
    let manifest = std::fs::read_to_string(checkout("fuzz/Cargo.toml")).unwrap();
    assert!(Pass::all().all(|pass| manifest.contains(&format!("name = \"{pass}\""))));
}

/// Digests of the files that a campaign gives to llc.
fn tried(sandbox: &Sandbox, flags: &str) -> String {
    // This llc notes its input, and changes nothing.
    sandbox.llc_wrapper(
        "spy",
        r#"[[ $* == *run-pass* ]] && { text=$(cat); md5sum <<< "$text" >> seen; echo "$text"; exit; }"#,
    );
    sandbox.sh(&format!("gcn-tv fuzz --llc ./spy --passes livevars --rounds 1 --seconds 600 {flags}")).expect(0);
    sandbox.sh("sort seen; rm seen").expect(0).stdout
}

#[test]
fn a_campaign_repeats_from_its_seed_and_goes_on_where_it_stopped() {
    let sandbox = Sandbox::new();
    let first = tried(&sandbox, "--out a --seed 5 --jobs 1");
    assert_eq!(tried(&sandbox, "--out b --seed 5 --jobs 3"), first);
    assert_ne!(tried(&sandbox, "--out b"), first);
    assert!(sandbox.read("b/campaign-0-of-1.json").contains(r#""seed":5,"round":2"#));
    assert_ne!(tried(&sandbox, "--out c --seed 5 --shard 1/2"), first);
}

#[test]
fn a_crash_of_llc_is_narrowed_reduced_and_then_known() {
    let sandbox = Sandbox::new();
    let fragile = r#"if [[ $* == *run-pass* ]]; then
        text=$(cat); [[ $* == *=livevars* && $text == *V_CUBEID_F32* ]] && kill -SEGV $$
        printf '%s\n' "$text"; exit
    fi"#;
    sandbox.llc_wrapper("fragile", fragile);
    let fuzz = "gcn-tv fuzz --llc ./fragile --passes livevars --mcpu gfx900 --rounds 1 --seconds 600 --seed 1";
    sandbox.sh(&format!("{fuzz} --out first")).expect(1).says("livevars crashed");
    let [finding] = &sandbox.list("first/findings")[..] else { panic!("one cause is one finding") };
    assert!(size(&sandbox.read(format!("first/findings/{finding}/before.mir"))) <= 5);
    sandbox.sh(&format!("{fuzz} --out second --known first")).expect(0);
    assert!(sandbox.list("second/findings").is_empty());
}

#[test]
fn a_fault_among_other_code_is_reduced_and_kept_as_a_case() {
    let step = |n| format!("    %{n}:vgpr_32 = V_XOR_B32_e32 {}, %{}, implicit $exec\n", n * 1000, n - 1);
    let [first, second]: [String; 2] = [11..40, 40..70].map(|numbers| numbers.map(step).collect());
    let padding = format!(
        "%10:vgpr_32 = COPY $vgpr0
{first}    %4:sreg_64_xexec = V_CMP_LT_U32_e64 5, %39, implicit $exec
    %5:sreg_64_xexec = SI_IF %4, %bb.2, implicit-def $exec, implicit-def $scc, implicit $exec
  bb.1:
{second}  bb.2:
    %0:vgpr_32 = PHI %39, %bb.0, %69, %bb.1
    SI_END_CF %5, implicit-def $exec, implicit-def $scc, implicit $exec"
    );
    let text = add_mir("padded", true).replace("%0:vgpr_32 = COPY $vgpr0", &padding);
    assert!(size(&text) > 30);
    let sandbox = Sandbox::new();
    sandbox
        .write("big.mir", text)
        .sh(&format!("gcn-tv reduce big.mir {LLC_FOLD} -o small.mir --case cases/clamp"))
        .expect(0);
    assert!(size(&sandbox.read("small.mir")) <= 5, "{}", sandbox.read("small.mir"));
    sandbox.sh("gcn-tv replay cases --llc llc-22").expect(0).says("wrong.mir refuted").says("0 regressions, 0 fixed");
    sandbox.sh(&format!("gcn-tv reduce small.mir {LLC_FOLD} --case cases/clamp")).expect(2).says("already holds");
}

#[test]
fn replay_tells_a_fix_from_a_regression() {
    let sandbox = Sandbox::new();
    sandbox
        .write("add.mir", add_mir("add", true))
        .sh(&format!("gcn-tv reduce add.mir {LLC_FOLD} --case case"))
        .expect(0);
    sandbox.llc_wrapper("fixed", r#"set -- "${@/si-fold-operands/none}""#);
    sandbox.sh("gcn-tv replay case --llc ./fixed").expect(0).says("(fixed)");
    let case = sandbox
        .read("case/case.toml")
        .replace("wrong_in = [22]", "wrong_in = []")
        .replace("right_in = []", "right_in = [22]");
    sandbox.write("case/case.toml", case).sh("gcn-tv replay case --llc llc-22").expect(1).says("REGRESSION");
    sandbox
        .sh("cp case/before.mir case/wrong.mir && gcn-tv replay case")
        .expect(1)
        .says("wrong.mir identical (REGRESSION)");
}

#[test]
fn bad_requests_name_their_cause() {
    let sandbox = Sandbox::new();
    sandbox.write("add.mir", add_mir("add", false));
    sandbox.sh(&format!("gcn-tv reduce add.mir {LLC_FOLD} -o small.mir")).expect(2).says("does not go wrong");
    assert!(!sandbox.path("small.mir").exists());
    sandbox.sh("gcn-tv fuzz --out campaign --passes no-such-pass").expect(2).says("no-such-pass");
    sandbox.sh("gcn-tv fuzz --out campaign --passes no-such-pass --llc llc-22").expect(2).says("no-such-pass");
    sandbox.sh("gcn-tv fuzz --out campaign --known nowhere").expect(2).says("nowhere");
    sandbox.sh("mkdir empty && gcn-tv replay empty").expect(2).says("no finding");
}

#[test]
fn a_campaign_on_the_whole_back_end_reduces_ir_and_blames_a_pass() {
    let (sandbox, case) = (Sandbox::new(), checkout("ci/crashers/select-one-returns-nan"));
    let seed = "define float @g(float %x, float %y) {\n  %a = fmul float %x, %y\n  %c = fcmp one float %a, 10.0\n  \
                %s = select i1 %c, float %a, float 10.0\n  %r = fadd float %s, %y\n  ret float %r\n}\n";
    sandbox.write("seed.ll", seed);
    let fuzz = "gcn-tv fuzz --whole --mcpu gfx900 --llc-flag=-O2 --from seed.ll --seed 1 --rounds 1";
    sandbox.sh(&format!("{fuzz} --out first")).expect(1).says("3 instructions: amdgpu-isel: fcmp select");
    sandbox
        .sh("cat first/findings/*/report.md")
        .says("amdgpu-isel miscompiles fcmp + select on gfx900")
        .says("It is wrong in LLVM 22");
    let again = sandbox.sh(&format!("{fuzz} --out second --known {case} --known first")).expect(0);
    again.says("0 findings that are not known");
}

/// A seed, with one function of each operation.
fn functions_of(operations: &[&str]) -> String {
    let function =
        |name| format!("define i32 @{name}(i32 %x) {{\n  %r = call i32 @llvm.{name}.i32(i32 %x)\n  ret i32 %r\n}}\n");
    operations.iter().map(function).collect()
}

/// An llc that does `fault` in the first function with `bswap`, whose name is `$name`. It notes that function's line.
fn faulty_llc(sandbox: &Sandbox, fault: &str) {
    let prelude = r#"if [[ $* == *-simplify-mir* ]]; then
  text=$(cat); exec <<< "$text"
  read -r name line < <(awk -F '[@(]' '/^define/ { name = $2 } /= call.*bswap/ { print name, NR; exit }' <<< "$text")
  stack() { echo "Running pass 'P' on function '@$name'" >&2; }
  [[ $name ]] && { echo $line >> lines; FAULT; }
fi"#;
    sandbox.llc_wrapper("faulty", &prelude.replace("FAULT", fault));
}

const FUZZ_SEED: &str = "gcn-tv fuzz --whole --llc ./faulty --mcpu gfx900 --llc-flag=-O0 --from seed.ll --seed 1 --rounds 1 --out out --seconds 600";

#[test]
fn a_crash_costs_only_its_own_function_and_comes_first_next_time() {
    let sandbox = Sandbox::new();
    sandbox.write("seed.ll", functions_of(&["ctpop", "bitreverse", "bswap"]));
    faulty_llc(&sandbox, "stack; kill -SEGV $$");
    let first = sandbox.sh(FUZZ_SEED).expect(1).says("2 instructions: crashed llc died of SIGSEGV").says(" unproved");
    assert!(!first.stderr.contains("refused"), "{}", first.stderr);
    let is_first = |line: &str| line.parse::<u32>().unwrap() < 5;
    assert!(!sandbox.read("lines").lines().all(is_first));
    sandbox.sh(&format!("rm lines; {FUZZ_SEED}")).expect(1);
    let lines = sandbox.read("lines");
    assert!(2 * lines.lines().filter(|line| is_first(line)).count() > lines.lines().count(), "{lines}");
}

#[test]
fn an_illegal_copy_is_a_finding_and_another_error_a_refusal() {
    for (message, status, said) in [("illegal VGPR to SGPR copy", 1, "crashed llc illegal"), ("no luck", 0, "no luck")]
    {
        let sandbox = Sandbox::new();
        sandbox.write("seed.ll", functions_of(&["ctpop", "bswap"]));
        faulty_llc(
            &sandbox,
            &format!(r#"llc-22 "$@"; echo "error: in function $name i32 (i32): {message}" >&2; exit 1"#),
        );
        sandbox.sh(FUZZ_SEED).expect(status).says(said).says(" unproved");
    }
}

#[test]
fn a_function_that_runs_out_of_registers_is_refused() {
    let sandbox = Sandbox::new();
    sandbox
        .write("seed.ll", "define double @f(double %x, double %y) {\n  %r = fdiv double %x, %y\n  ret double %r\n}\n");
    let fuzz = "gcn-tv fuzz --whole --mcpu gfx900 --llc-flag=-stress-regalloc=2 --from seed.ll --seed 1 --rounds 1";
    sandbox.sh(&format!("{fuzz} --out out --seconds 600")).says("ran out of registers").says(" refused");
    assert_eq!(sandbox.sh("grep -l 'fdiv double' out/findings/*/from-ir.ll").stdout, "");
}
