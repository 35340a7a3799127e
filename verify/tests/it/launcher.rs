//! gcn-tv as a compiler launcher.

use crate::common::Sandbox;

const OPENCL: &str = "clang-22 -target amdgcn-amd-amdhsa -mcpu=gfx803 -nogpulib -O2";

#[test]
fn a_wrong_pass_is_reported_and_the_build_is_untouched() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", "uint saturate(uint a) { return __builtin_elementwise_add_sat(a, 5000u); }");
    let compile = format!("{OPENCL} -MD -MF k.d -c k.cl -o k.o");
    sandbox.sh(&format!("{compile} && mv k.o plain.o && mv k.d plain.d")).expect(0);
    let first = sandbox.sh(&format!("gcn-tv {compile}")).expect(0).says("si-fold-operands: refuted");
    assert!(first.stdout.is_empty() && !first.stderr.contains("cached"));
    sandbox.sh("cmp k.o plain.o && cmp k.d plain.d").expect(0);
    assert_eq!(sandbox.list("."), ["cache", "k.cl", "k.d", "k.o", "plain.d", "plain.o"]);

    sandbox.sh(&format!("gcn-tv {compile}")).expect(0).says("si-fold-operands: refuted").says("(cached)");
    sandbox.sh(&format!("GCN_TV_OUT=results gcn-tv {compile}")).expect(0);
    assert_eq!(sandbox.list("results/findings").len(), 1);
    sandbox.write("k.cl", "uint add(uint a) { return a + 5000; }");
    assert!(!sandbox.sh(&format!("gcn-tv {compile}")).expect(0).says("proved").stderr.contains("cached"));
    sandbox.llc_wrapper("another", "");
    assert!(!sandbox.sh(&format!("gcn-tv launch --llc ./another {compile}")).expect(0).stderr.contains("cached"));
}

#[test]
fn the_status_is_the_compilers() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.cl", "nonsense").write("good.cl", "void f(void) {}").write("host.c", "int x;");
    assert!(!sandbox.sh(&format!("gcn-tv {OPENCL} -c bad.cl")).expect(1).stderr.contains("gcn-tv"));
    sandbox.sh(&format!("GCN_TV_LLC=./absent gcn-tv {OPENCL} -c good.cl")).expect(0).says("not checked");
    assert_eq!(sandbox.sh("gcn-tv cc -c host.c").expect(0).stderr, "");
}

#[test]
fn cmake_launches_it_on_hip_for_each_gpu() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k.cpp",
        "struct dim3 { unsigned x, y, z; };
         extern \"C\" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, struct Stream *);
         __attribute__((global)) void k(int *p) { p[__builtin_amdgcn_workitem_id_x()] *= 5000; }",
    );
    // CMake's own HIP language needs ROCm, which a C++ file with these flags does not.
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)
         project(k CXX)
         add_library(k OBJECT k.cpp)
         target_compile_options(k PRIVATE -xhip -O2 -nogpulib -nogpuinc --offload-arch=gfx90a --offload-arch=gfx1100)",
    );
    let launcher = format!("gcn-tv;launch;--out;{}", sandbox.path("results").display());
    sandbox
        .sh(&format!("cmake -B build -DCMAKE_CXX_COMPILER=clang++-22 '-DCMAKE_CXX_COMPILER_LAUNCHER={launcher}'"))
        .expect(0);
    sandbox.sh("cmake --build build").expect(0).says("k.cpp for gfx90a: ").says("k.cpp for gfx1100: ").says("proved");
    sandbox.sh("gcn-tv report results -o -").expect(0).says(">gfx90a<").says(">gfx1100<");
}

const SATURATE_CL: &str = "uint saturate(uint a) { return __builtin_elementwise_add_sat(a, 5000u); }";

#[test]
fn llc_compiles_as_clang_does_or_the_launcher_says_so() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k.cl", SATURATE_CL)
        .llc_wrapper("spy", r#"[[ $1 == --version ]] || exec llc-22 "$@" < <(tee -a ir)"#);
    let compile = format!("{} -c k.cl", OPENCL.replace(" -O2", ""));
    let optimized = sandbox.sh(&format!("gcn-tv {compile}")).expect(0).says("si-fold-operands: refuted");
    let plain = sandbox.sh(&format!("gcn-tv {compile} -cl-opt-disable")).expect(0).says("2 identical");
    assert!(!optimized.stderr.contains("differs from") && !plain.stderr.contains("differs from"));

    sandbox.write("loop.cl", "void f(global int *p, int n) { for (int i = 0; i < n; i++) p[i] += p[n] * i; }");
    sandbox.sh(&format!("gcn-tv launch --llc ./spy {OPENCL} -c loop.cl && grep uselistorder ir")).expect(0);

    sandbox.llc_wrapper("other", r#"set -- "${@/-O2/-O0}""#);
    for _ in ["anew", "cached"] {
        let outcome = sandbox.sh(&format!("gcn-tv launch --llc ./other --out results {compile}")).expect(0);
        outcome.says("llc's code differs from the compiler's own in `saturate`");
    }
    sandbox.sh("gcn-tv report results -o page.html").expect(3).says("differs from the compiler's own");
}

#[test]
fn no_setting_fails_the_build() {
    let sandbox = Sandbox::new();
    sandbox.write("k.cl", SATURATE_CL).write("file", "");
    let build = |prefix: &str| sandbox.sh(&format!("{prefix} {OPENCL} -c k.cl && rm k.o")).expect(0);
    build("GCN_TV_OUT= GCN_TV_LLC= GCN_TV_PASSES= GCN_TV_TIMEOUT= GCN_TV_JOBS= gcn-tv").says("refuted");
    for (prefix, cause) in [
        ("GCN_TV_TIMEOUT=soon gcn-tv", "soon"),
        ("GCN_TV_PASSES=si-fould gcn-tv", "unknown pass `si-fould`"),
        ("GCN_TV_OUT=file/results gcn-tv", "not kept"),
        ("gcn-tv launch --llc /bin/true --jobs many", "many"),
        ("gcn-tv launch --novelty", "--novelty"),
    ] {
        build(prefix).says(cause);
    }
    sandbox.sh(&format!("GCN_TV_JOBS=many gcn-tv {OPENCL} -c absent.cl")).expect(1);
}

#[test]
fn an_llc_that_is_killed_is_no_finding_and_is_not_cached() {
    let sandbox = Sandbox::new();
    // It dies whenever it would get past the first machine-cse.
    let prelude = "[[ -e spare || $* != *-stop-* || $* =~ =(dead-mi-elimination|early-machinelicm|machine-cse),0 ]] || kill -KILL $$";
    sandbox.write("k.cl", "uint add(uint a) { return a + 5000; }").llc_wrapper("llc", prelude);
    let build = format!("gcn-tv launch --llc ./llc --out results {OPENCL} -c k.cl");
    assert!(!sandbox.sh(&build).expect(0).says("killed from outside").stderr.contains("crashed"));
    sandbox.sh("gcn-tv report results -o page.html").expect(3).says("0 findings");
    assert!(!sandbox.write("spare", "").sh(&build).expect(0).says("proved").stderr.contains("cached"));
    sandbox.sh("gcn-tv report results -o page.html").expect(0);
}
