; llc 22 compiles this to an addition that wraps around.
target triple = "amdgcn-amd-amdhsa"

define i32 @saturate(i32 %a) "target-cpu"="gfx803" {
  %sum = call i32 @llvm.uadd.sat.i32(i32 %a, i32 5000)
  ret i32 %sum
}

declare i32 @llvm.uadd.sat.i32(i32, i32)
