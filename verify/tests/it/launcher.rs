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
