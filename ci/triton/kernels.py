"""Four Triton kernels, each with a launch and with NumPy's result for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

Array = np.ndarray[Any, Any]
PROCESSORS = ["gfx942", "gfx950", "gfx1100", "gfx1201"]


@triton.jit
def matmul(a, b, out, m, n, k, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows[:, None] * k + inner[None, :], (rows[:, None] < m) & (inner[None, :] < k), 0.0)
        right = tl.load(b + inner[:, None] * n + columns[None, :], (inner[:, None] < k) & (columns[None, :] < n), 0.0)
        total = tl.dot(left, right, total)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    tl.store(out + rows[:, None] * n + columns[None, :], total.to(out.dtype.element_ty), inside)


@triton.jit
def attention(q, k, v, out, length, scale, TILE: tl.constexpr, WIDTH: tl.constexpr):
    head = tl.program_id(1) * length * WIDTH
    rows, features = tl.program_id(0) * TILE + tl.arange(0, TILE), tl.arange(0, WIDTH)
    queries = tl.load(q + head + rows[:, None] * WIDTH + features[None, :])
    peak, weight = tl.full((TILE,), -1e30, tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length, TILE):
        others = start + tl.arange(0, TILE)
        scores = tl.dot(queries, tl.load(k + head + others[None, :] * WIDTH + features[:, None])) * scale
        scores = tl.where(others[None, :] <= rows[:, None], scores, -1e30)
        higher = tl.maximum(peak, tl.max(scores, 1))
        shares, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        values = tl.load(v + head + others[:, None] * WIDTH + features[None, :])
        total = tl.dot(shares.to(values.dtype), values, total * fade[:, None])
        peak, weight = higher, weight * fade + tl.sum(shares, 1)
    tl.store(out + head + rows[:, None] * WIDTH + features[None, :], (total / weight[:, None]).to(queries.dtype))


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * width + columns, columns < width, -float("inf"))
    shares = tl.exp(row - tl.max(row, 0))
    tl.store(out + tl.program_id(0) * width + columns, shares / tl.sum(shares, 0), columns < width)


@triton.jit
def layer_norm(x, gain, bias, out, width, epsilon, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    inside = columns < width
    row = tl.load(x + tl.program_id(0) * width + columns, inside, 0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0.0)
    normal = centred / tl.sqrt(tl.sum(centred * centred, 0) / width + epsilon)
    result = normal * tl.load(gain + columns, inside) + tl.load(bias + columns, inside)
    tl.store(out + tl.program_id(0) * width + columns, result, inside)


@dataclass
class Case:
    """A kernel with its arguments, of which `out` is to become `expected`."""

    kernel: Any
    arguments: dict[str, Array | int | float]
    constants: dict[str, int]
    grid: str
    expected: Array

    def compile(self, processor: str, small_tensors: bool) -> Any:
        """Compiles it as a launch would. Triton reaches tensors below 2 GiB through buffers."""
        signature, hints = dict.fromkeys(self.kernel.arg_names, "constexpr"), {}
        for index, (name, value) in enumerate(self.arguments.items()):
            if isinstance(value, np.ndarray):
                signature[name] = f"*fp{8 * value.itemsize}"
                hints[(index,)] = [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * small_tensors
            else:
                signature[name] = "i32" if isinstance(value, int) else "fp32"
                hints[(index,)] = [["tt.divisibility", 16]] * (isinstance(value, int) and value % 16 == 0)
        target = GPUTarget("hip", processor, 64 if processor.startswith("gfx9") else 32)
        return triton.compile(triton.compiler.ASTSource(self.kernel, signature, self.constants, hints), target)


def plain_softmax(scores: Array) -> Array:
    shares = np.exp(scores - scores.max(-1, keepdims=True))
    return np.asarray(shares / shares.sum(-1, keepdims=True))


def cases() -> list[Case]:
    generator = np.random.default_rng(1)
    draw: Callable[..., Array] = lambda *shape: generator.normal(size=shape).astype(np.float16)
    a, b = draw(80, 112), draw(112, 96)
    q, k, v = (draw(2, 128, 64) for _ in range(3))
    scores = np.where(np.tri(128, dtype=bool), q.astype(float) @ k.astype(float).swapaxes(1, 2) * 0.125, -np.inf)
    x, rows, gain, bias = draw(5, 781).astype(np.float32), draw(3, 1200), draw(1200), draw(1200)
    centred = rows.astype(float) - rows.astype(float).mean(1, keepdims=True)
    return [
        Case(
            matmul,
            {"a": a, "b": b, "out": np.zeros((80, 96), np.float16), "m": 80, "n": 96, "k": 112},
            {"TILE": 64, "DEPTH": 32},
            "2,2",
            a.astype(float) @ b.astype(float),
        ),
        Case(
            attention,
            {"q": q, "k": k, "v": v, "out": np.zeros_like(q), "length": 128, "scale": 0.125},
            {"TILE": 64, "WIDTH": 64},
            "2,2",
            plain_softmax(scores) @ v.astype(float),
        ),
        Case(softmax, {"x": x, "out": np.zeros_like(x), "width": 781}, {"BLOCK": 1024}, "5", plain_softmax(x)),
        Case(
            layer_norm,
            {"x": rows, "gain": gain, "bias": bias, "out": np.zeros_like(rows), "width": 1200, "epsilon": 1e-5},
            {"BLOCK": 2048},
            "3",
            centred / np.sqrt(centred.var(1, keepdims=True) + 1e-5) * gain + bias,
        ),
    ]
