"""A matrix product for gfx942 as tensor compilers write it: tiles of f16 go through LDS into the matrix cores."""

import struct
from pathlib import Path

TILE = 64


def kernel() -> str:
    """Each workgroup of four waves computes one tile, and takes 16 steps of depth at a time."""
    steps = ""
    for half in range(2):
        steps += f"""
  %a{half}.at = getelementptr half, ptr addrspace(3) %a.from, i32 {8 * half}
  %a{half} = load <4 x half>, ptr addrspace(3) %a{half}.at
  %b{half}.0 = freeze <4 x half> zeroinitializer"""
        for item in range(4):
            name = f"%b{half}.{item}"
            steps += f"""
  {name}.at = getelementptr half, ptr addrspace(3) %b.from, i32 {TILE * (8 * half + item)}
  {name}.own = load half, ptr addrspace(3) {name}.at
  %b{half}.{item + 1} = insertelement <4 x half> {name}, half {name}.own, i32 {item}"""
        steps += f"""
  %sum{half + 1} = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x8f16(
    <4 x half> %a{half}, <4 x half> %b{half}.4, <16 x float> %sum{half}, i32 0, i32 0, i32 0)"""
    stores = "".join(
        f"""
  %out{item} = extractelement <16 x float> %sum2, i32 {item}
  %out{item}.row = add i32 %out.row, {item % 4 + 8 * (item // 4)}
  %out{item}.start = mul i32 %out{item}.row, %n
  %out{item}.at = getelementptr float, ptr addrspace(1) %out.column, i32 %out{item}.start
  store float %out{item}, ptr addrspace(1) %out{item}.at"""
        for item in range(16)
    )
    barrier = """fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire"""
    return f"""target triple = "amdgcn-amd-amdhsa"
@left = internal addrspace(3) global [64 x [16 x half]] poison, align 16
@right = internal addrspace(3) global [16 x [64 x half]] poison, align 16

define amdgpu_kernel void @matmul(ptr addrspace(1) %a, ptr addrspace(1) %b, ptr addrspace(1) %out, i32 %n) #0 {{
entry:
  %item = call i32 @llvm.amdgcn.workitem.id.x()
  %x = call i32 @llvm.amdgcn.workgroup.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.y()
  %top = shl i32 %y, 6
  %side = shl i32 %x, 6
  %quad = shl i32 %item, 2
  %a.line = lshr i32 %item, 2
  %a.row = add i32 %top, %a.line
  %a.start = mul i32 %a.row, %n
  %a.depth = and i32 %quad, 15
  %a.index = add i32 %a.start, %a.depth
  %a.first = getelementptr half, ptr addrspace(1) %a, i32 %a.index
  %b.depth = lshr i32 %item, 4
  %b.line = and i32 %quad, 63
  %b.column = add i32 %side, %b.line
  %b.first = getelementptr half, ptr addrspace(1) %b, i32 %b.column
  %a.to = getelementptr half, ptr addrspace(3) @left, i32 %quad
  %b.to = getelementptr half, ptr addrspace(3) @right, i32 %quad
  %line = and i32 %item, 31
  %eighth = lshr i32 %item, 3
  %depth = and i32 %eighth, 4
  %down = and i32 %a.line, 32
  %pair = lshr i32 %item, 1
  %across = and i32 %pair, 32
  %row = or i32 %down, %line
  %column = or i32 %across, %line
  %a.from = getelementptr [16 x half], ptr addrspace(3) @left, i32 %row, i32 %depth
  %b.from = getelementptr [64 x half], ptr addrspace(3) @right, i32 %depth, i32 %column
  br label %loop
loop:
  %k = phi i32 [ 0, %entry ], [ %next, %loop ]
  %sum0 = phi <16 x float> [ zeroinitializer, %entry ], [ %sum2, %loop ]
  %a.at = getelementptr half, ptr addrspace(1) %a.first, i32 %k
  %a.part = load <4 x half>, ptr addrspace(1) %a.at
  %b.row = add i32 %k, %b.depth
  %b.start = mul i32 %b.row, %n
  %b.at = getelementptr half, ptr addrspace(1) %b.first, i32 %b.start
  %b.part = load <4 x half>, ptr addrspace(1) %b.at
  store <4 x half> %a.part, ptr addrspace(3) %a.to
  store <4 x half> %b.part, ptr addrspace(3) %b.to
  {barrier}{steps}
  {barrier}
  %next = add i32 %k, 16
  %more = icmp ult i32 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  %own.row = or i32 %down, %depth
  %out.row = add i32 %top, %own.row
  %own.column = add i32 %side, %column
  %out.column = getelementptr float, ptr addrspace(1) %out, i32 %own.column{stores}
  ret void
}}

attributes #0 = {{ "amdgpu-flat-work-group-size"="256,256" }}
"""


def write_array(path: Path, code: str, values: list[int]) -> None:
    """Writes a .npy file of floats, whose type is `code` as `struct` spells it."""
    header = f"{{'descr': '<f{struct.calcsize(code)}', 'fortran_order': False, 'shape': ({len(values)},), }}"
    path.write_bytes(
        b"\x93NUMPY\x01\0\x76\0" + f"{header:117}\n".encode() + struct.pack(f"<{len(values)}{code}", *values)
    )


def write_arguments(folder: Path, size: int) -> list[str]:
    """Writes the two factors and an empty product, and returns the options of `gcn-tv run`."""
    options = ["--grid", f"{size // TILE},{size // TILE}", "--out", str(folder / "results")]
    for name, code, period in [("a", "e", 7), ("b", "e", 5), ("out", "f", 1)]:
        write_array(folder / f"{name}.npy", code, [at % period for at in range(size * size)])
        options += ["--arg", str(folder / f"{name}.npy")]
    return [*options, "--arg", str(size)]


def weighted_sum(folder: Path) -> int:
    """The sum of the product's elements, each weighted by its place."""
    values = struct.iter_unpack("<f", (folder / "results/out.npy").read_bytes()[128:])
    return sum(at * int(value) for at, (value,) in enumerate(values))
