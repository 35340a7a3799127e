"""Matrix products and attention in Triton. make_corpus.py runs this with Triton 3.6, to write their LLVM IR for gfx950.

usage: matrix.py OUTDIR
"""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def matmul(a, b, c, m, n, k, a_stride, b_stride, c_stride, TILE: tl.constexpr, DEPTH: tl.constexpr):
    tiles = tl.cdiv(n, TILE)
    rows = tl.program_id(0) // tiles * TILE + tl.arange(0, TILE)
    columns = tl.program_id(0) % tiles * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * a_stride + inner[None, :], inner[None, :] < k, 0.0)
        right = tl.load(b + inner[:, None] * b_stride + columns[None, :], inner[:, None] < k, 0.0)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(c + rows[:, None] * c_stride + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def attention(q, k, v, out, length, head_stride, TILE: tl.constexpr, WIDTH: tl.constexpr, CAUSAL: tl.constexpr):
    head = tl.program_id(1).to(tl.int64) * head_stride
    rows, features = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, WIDTH)
    queries = tl.load(q + head + rows[:, None] * WIDTH + features[None, :])
    peak, weight = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, (tl.program_id(0) + 1) * TILE if CAUSAL else length, TILE):
        others = start + tl.arange(0, TILE)
        scores = tl.dot(queries, tl.load(k + head + others[None, :] * WIDTH + features[:, None])) * 0.18
        if CAUSAL:
            scores = tl.where(others[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        values = tl.load(v + head + others[:, None] * WIDTH + features[None, :])
        total = tl.dot(shares.to(values.dtype), values, total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + head + rows[:, None] * WIDTH + features[None, :], (total / weight[:, None]).to(queries.dtype))


# Each with the types of its pointers, its constants and its number of pipeline stages.
VARIANTS = {
    "matmul_f16": (matmul, ["fp16"] * 3, {"TILE": 64, "DEPTH": 32}, 2),
    "matmul_bf16": (matmul, ["bf16", "bf16", "fp32"], {"TILE": 128, "DEPTH": 64}, 2),
    "matmul_f32": (matmul, ["fp32"] * 3, {"TILE": 32, "DEPTH": 16}, 1),
    "matmul_f8": (matmul, ["fp8e4nv", "fp8e4nv", "fp16"], {"TILE": 64, "DEPTH": 128}, 2),
    "attention_f16": (attention, ["fp16"] * 4, {"TILE": 64, "WIDTH": 64, "CAUSAL": False}, 1),
    "attention_bf16": (attention, ["bf16"] * 4, {"TILE": 32, "WIDTH": 64, "CAUSAL": False}, 2),
    "causal_attention_f16": (attention, ["fp16"] * 4, {"TILE": 32, "WIDTH": 32, "CAUSAL": True}, 1),
    "causal_attention_bf16": (attention, ["bf16"] * 4, {"TILE": 64, "WIDTH": 128, "CAUSAL": True}, 2),
}

for name, (kernel, pointers, constants, stages) in VARIANTS.items():
    types = [f"*{element}" for element in pointers] + ["i32"] * len(kernel.arg_names)
    signature = {arg: "constexpr" if arg in constants else kind for arg, kind in zip(kernel.arg_names, types)}
    hints = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(signature.values()) if kind != "constexpr"}
    source = triton.compiler.ASTSource(kernel, signature, constants, hints)
    compiled = triton.compile(source, GPUTarget("hip", "gfx950", 64), {"num_stages": stages})
    Path(sys.argv[1], f"{name}.ll").write_text(compiled.asm["llir"].replace(f"@{kernel.__name__}(", f"@{name}("))
