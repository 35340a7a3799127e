#!/usr/bin/env python3
"""Measure how the CPU time and the memory of checking each stage of a compile grow when a kernel grows tenfold.

The larger kernel is also checked with a fault near its end, and with a time limit of one second.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from common import find_gcn_tv, print_table

CPU = "gfx900"

# The vectorizer takes minutes on one long block.
LLC = ["llc-22", f"-mcpu={CPU}", "-amdgpu-load-store-vectorizer=false"]

# What llc's output at the end of each stage is called, and the flag that stops it there.
ENDS = {
    "ir": ("ir.mir", "-stop-before=amdgpu-isel"),
    "selection": ("selection.mir", "-stop-after=finalize-isel"),
    "virtual": ("virtual.mir", "-stop-before=greedy"),
    "allocation": ("allocation.mir", "-stop-before=amdgpu-mark-last-scratch-load"),
    "late": ("late.mir", "-stop-after=branch-relaxation"),
    "final": ("final.o", "-filetype=obj"),
}


def work(n: str, source: str) -> Iterator[str]:
    yield f"%p{n} = getelementptr i32, ptr addrspace(1) %own, i64 {int(n[1:]) * 64}"
    yield f"%l{n} = load i32, ptr addrspace(1) %p{n}"
    yield f"%m{n} = mul i32 %l{n}, {source}"
    yield f"%h{n} = lshr i32 %m{n}, 7"
    yield f"%a{n} = add i32 %h{n}, %l{n}"
    yield f"%out{n} = xor i32 %a{n}, {source}"
    yield f"store i32 %out{n}, ptr addrspace(1) %p{n}"


def straight(n: int) -> Iterator[str]:
    yield from work(f"s{n}", f"%v{n}")
    yield f"%v{n + 1} = add i32 %outs{n}, %id"


def branchy(n: int) -> Iterator[str]:
    """A divergent `if`, and then a loop."""
    yield f"br label %test{n}\ntest{n}:"
    yield f"%c{n} = icmp slt i32 %v{n}, %id"
    yield f"br i1 %c{n}, label %then{n}, label %join{n}\nthen{n}:"
    yield from work(f"t{n}", f"%v{n}")
    yield f"br label %join{n}\njoin{n}:"
    yield f"%j{n} = phi i32 [ %v{n}, %test{n} ], [ %outt{n}, %then{n} ]"
    yield f"br label %loop{n}\nloop{n}:"
    yield f"%r{n} = phi i32 [ %j{n}, %join{n} ], [ %outl{n}, %loop{n} ]"
    yield f"%i{n} = phi i32 [ 0, %join{n} ], [ %next{n}, %loop{n} ]"
    yield from work(f"l{n}", f"%r{n}")
    yield f"%next{n} = add i32 %i{n}, 1"
    yield f"%again{n} = icmp ult i32 %next{n}, %count"
    yield f"br i1 %again{n}, label %loop{n}, label %after{n}\nafter{n}:"
    yield f"%v{n + 1} = add i32 %outl{n}, %id"


def kernel(shape: Callable[[int], Iterator[str]], size: int) -> str:
    count = size // len(list(shape(0)))
    lines = [
        'target triple = "amdgcn-amd-amdhsa"',
        "define amdgpu_kernel void @large(ptr addrspace(1) %data, i32 %v0, i32 %count) {",
        "%id = call i32 @llvm.amdgcn.workitem.id.x()",
        "%own = getelementptr i32, ptr addrspace(1) %data, i32 %id",
        *(line for n in range(count) for line in shape(n)),
        f"store i32 %v{count}, ptr addrspace(1) %own",
        "ret void\n}\n",
    ]
    return "\n".join(lines)


def compile_stages(folder: Path, source: str) -> dict[str, list[str | Path]]:
    """The arguments of gcn-tv that check each stage. The output comes last."""
    earlier = folder / "source.ll"
    earlier.write_text(source)
    checks: dict[str, list[str | Path]] = {}
    for stage, (name, flag) in ENDS.items():
        output = folder / name
        subprocess.run([*LLC, flag, folder / "source.ll", "-o", output], check=True)
        if stage == "ir":
            module = output.read_text().removeprefix("--- |\n").partition("\n...\n")[0]
            output = output.with_suffix(".ll")
            output.write_text(module)
        passes = {"allocation": ["--after-pass=virtregrewriter"], "late": ["--after-pass=prologepilog"]}.get(stage, [])
        checks[stage] = ["lint", output] if stage == "final" else ["check", f"--mcpu={CPU}", *passes, earlier, output]
        earlier = output
    return checks


def with_fault(output: Path) -> Path:
    """A copy in which the last exclusive or is an and."""
    text = output.read_text()
    *_, last = re.finditer(r"(?<== )xor(?= i32)|(?<=V_)XOR(?=_B32)", text)
    wrong = output.with_stem("wrong")
    wrong.write_text(text[: last.start()] + ("and" if last[0] == "xor" else "AND") + text[last.end() :])
    return wrong


@dataclass
class Run:
    verdict: str
    reported_seconds: float
    cpu_seconds: float
    kibibytes: int


def run(*command: str | Path) -> Run:
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen([*command, "--json"], stdout=output, stderr=subprocess.DEVNULL) as process:
            usage = os.wait4(process.pid, 0)[2]
        output.seek(0)
        record = json.loads(output.readline())
    return Run(record["verdict"], record["seconds"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="the instructions of the larger kernel's IR")
    parser.add_argument("--only", choices=ENDS, action="append", help="measure only this stage; may be repeated")
    parser.add_argument("--keep", type=Path, help="a folder for the kernels")
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    args = parser.parse_args()
    gcn_tv = find_gcn_tv(args.gcn_tv)

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for shape in (straight, branchy):
            sizes = []
            for size in (args.size // 10, args.size):
                folder = Path(args.keep or scratch, f"{shape.__name__}-{size}")
                folder.mkdir(parents=True, exist_ok=True)
                sizes.append(compile_stages(folder, kernel(shape, size)))
            for stage in args.only or ENDS:
                limit = [] if stage == "final" else ["--timeout=600"]
                small, large = (run(gcn_tv, *checks[stage], *limit) for checks in sizes)
                ratios = [large.cpu_seconds / small.cpu_seconds, large.kibibytes / small.kibibytes]
                row = [shape.__name__, stage, large.verdict, *(f"{it:.1f}x" for it in ratios)]
                row += [f"{large.cpu_seconds:.1f} s", f"{large.kibibytes // 1024} MB", "", ""]
                if stage != "final":
                    *command, output = sizes[1][stage]
                    row[-2] = run(gcn_tv, *command, with_fault(Path(output))).verdict
                    row[-1] = f"{run(gcn_tv, *command, output, '--timeout=1').reported_seconds:.1f} s"
                rows.append(row)
    print_table(["shape", "stage", "verdict", "time", "memory", "takes", "peak", "with a fault", "given 1 s"], rows)


if __name__ == "__main__":
    main()
