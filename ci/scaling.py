#!/usr/bin/env python3
"""Measure how the CPU time and the memory of each pass, and of checking it, grow when a function grows tenfold."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from common import find_gcn_tv, print_table
from rewrites import PASSES

REPEATS = 3
EXEC = "implicit $exec"
CONTROL = f"implicit-def dead $exec, implicit-def dead $scc, {EXEC}"


def work(n: str, source: str) -> Iterator[str]:
    """Something for each pass to do, from `source` to %out{n}."""
    yield f"%k{n}:sreg_32 = S_MOV_B32 7"
    yield f"%a{n}:vgpr_32 = V_ADD_U32_e64 {source}, %k{n}, 0, {EXEC}"
    yield f"%b{n}:vgpr_32 = V_ADD_U32_e64 {source}, %k{n}, 0, {EXEC}"
    yield f"%i{n}:vgpr_32 = V_NOT_B32_e32 %x, {EXEC}"
    yield f"%l{n}:vgpr_32 = DS_READ_B32_gfx9 %a{n}, 0, 0, {EXEC} :: (load (s32), addrspace 3)"
    yield f"%m{n}:vgpr_32 = DS_READ_B32_gfx9 %a{n}, 4, 0, {EXEC} :: (load (s32), addrspace 3)"
    yield f"%u{n}:vgpr_32 = IMPLICIT_DEF"
    yield f"%d{n}:vgpr_32 = V_MOV_B32_dpp %u{n}, %l{n}, 177, 15, 15, 1, {EXEC}"
    yield f"%s{n}:vgpr_32 = V_XOR_B32_e32 %d{n}, %m{n}, {EXEC}"
    yield f"%p{n}:vreg_64 = REG_SEQUENCE %s{n}, %subreg.sub0, %l{n}, %subreg.sub1"
    yield f"%dead{n}:vgpr_32 = V_BFREV_B32_e32 %s{n}, {EXEC}"
    yield f"%out{n}:vgpr_32 = V_ADD3_U32_e64 %p{n}.sub0, %b{n}, %i{n}, {EXEC}"
    yield f"DS_WRITE_B32_gfx9 %x, %out{n}, 0, 0, {EXEC} :: (store (s32), addrspace 3)"


def straight(n: int) -> Iterator[str]:
    yield from work(str(n), f"%v{n}")
    yield f"%v{n + 1}:vgpr_32 = COPY %out{n}"


def branchy(n: int) -> Iterator[str]:
    """A divergent `if`, and then a divergent loop."""
    first, then, join, loop, after = (f"bb.{4 * n + offset}" for offset in range(5))
    yield f"%c{n}:sreg_64 = V_CMP_LT_U32_e64 %v{n}, %x, {EXEC}"
    yield f"%saved{n}:sreg_64 = SI_IF %c{n}, %{join}, {CONTROL}"
    yield f"{then}:"
    yield from work(f"t{n}", f"%v{n}")
    yield f"{join}:"
    yield f"%j{n}:vgpr_32 = PHI %v{n}, %{first}, %outt{n}, %{then}"
    yield f"SI_END_CF %saved{n}, {CONTROL}"
    yield f"%none{n}:sreg_64 = S_MOV_B64 0"
    yield f"{loop}:"
    yield f"%left{n}:sreg_64 = PHI %none{n}, %{join}, %leaving{n}, %{loop}"
    yield f"%r{n}:vgpr_32 = PHI %j{n}, %{join}, %outl{n}, %{loop}"
    yield from work(f"l{n}", f"%r{n}")
    yield f"%done{n}:sreg_64 = V_CMP_GT_U32_e64 %outl{n}, %x, {EXEC}"
    yield f"%leaving{n}:sreg_64 = SI_IF_BREAK %done{n}, %left{n}, implicit-def dead $scc"
    yield f"SI_LOOP %leaving{n}, %{loop}, {CONTROL}"
    yield f"{after}:"
    yield f"SI_END_CF %leaving{n}, {CONTROL}"
    yield f"%v{n + 1}:vgpr_32 = COPY %outl{n}"


def function(shape: Callable[[int], Iterator[str]], size: int) -> str:
    lines = ["bb.0:", "liveins: $vgpr0, $vgpr1", "%v0:vgpr_32 = COPY $vgpr0", "%x:vgpr_32 = COPY $vgpr1"]
    count = size // sum(not line.endswith(":") for line in shape(0))
    lines += [line for n in range(count) for line in shape(n)]
    lines.append(f"S_ENDPGM 0, implicit %v{count}")
    return "---\nname: large\ntracksRegLiveness: true\nbody: |\n" + "".join(f"  {line}\n" for line in lines)


def allocate(source: Path, before: Path, after: Path, allocator: str, level: str) -> None:
    """Has llc write the code before and after register allocation, with so few registers that it spills."""
    limit = 4 if allocator == "greedy" else 24
    ir = f'--- |\n  define amdgpu_kernel void @large() "amdgpu-num-vgpr"="{limit}" {{ ret void }}\n...\n'
    stack = "stackPtrOffsetReg: $sgpr32, scratchRSrcReg: $sgpr96_sgpr97_sgpr98_sgpr99"
    info = f"machineFunctionInfo: {{ isEntryFunction: true, {stack} }}"
    source.write_text(ir + source.read_text().replace("body:", f"{info}\nbody:"))
    for stop, output in ((allocator, before), ("si-fix-vgpr-copies", after)):
        flags = [level, "-start-before=phi-node-elimination", f"-stop-before={stop}"]
        subprocess.run(["llc-22", "-mtriple=amdgcn", "-mcpu=gfx900", *flags, source, "-o", output], check=True)


def measure_allocation(gcn_tv: str | Path, size: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        source, before, after = (Path(scratch, f"{name}.mir") for name in ("source", "before", "after"))
        for shape in (straight, branchy):
            for allocator, level in (("greedy", "-O1"), ("regallocfast", "-O0")):
                costs = []
                for instructions in (size // 10, size):
                    source.write_text(function(shape, instructions))
                    allocate(source, before, after, allocator, level)
                    command: list[str | Path] = [gcn_tv, "check", before, after, "--after-pass", allocator]
                    costs.append(cost(*command))
                verdict = subprocess.run([*command, "--mcpu=gfx900", "--timeout=600"], capture_output=True, check=True)
                if b": proved" not in verdict.stdout:
                    raise SystemExit(f"the output of {allocator} is not proved")
                ratios = [f"{large / small:.1f}x" for small, large in zip(*costs, strict=True)]
                spills = after.read_text().count("SI_SPILL_")
                rows.append([shape.__name__, allocator, str(spills), *ratios, f"{costs[1][1] // 1024} MB"])
    print_table(["shape", "allocator", "spills and restores", "check's time", "check's memory", "check's peak"], rows)


def cost(*command: str | Path) -> tuple[float, int]:
    """The least of several runs: in a virtual machine, the first touch of memory can cost more than all the work."""
    return min(cost_of_run(*command) for _ in range(REPEATS))


def cost_of_run(*command: str | Path) -> tuple[float, int]:
    """The CPU seconds and the peak memory in KiB of a command, which must succeed."""
    with subprocess.Popen([*command, "--mcpu", "gfx900", "--timeout", "600"], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"`{' '.join(map(str, command))}` exited with {os.waitstatus_to_exitcode(status)}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=60_000, help="the instructions of the larger function")
    parser.add_argument("--only", choices=PASSES, action="append", help="measure only this pass; may be repeated")
    parser.add_argument("--allocation", action="store_true", help="measure the check of llc's allocators instead")
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    args = parser.parse_args()
    gcn_tv = find_gcn_tv(args.gcn_tv)
    if args.allocation:
        measure_allocation(gcn_tv, args.size)
        return

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before.mir"), Path(scratch, "after.mir")
        for shape in (straight, branchy):
            for name in args.only or PASSES:
                costs = []
                for size in (args.size // 10, args.size):
                    before.write_text(function(shape, size))
                    if name == "twoaddressinstruction":
                        cost_of_run(gcn_tv, "opt", before, "--passes", "phi-node-elimination", "-o", before)
                    optimizing = cost(gcn_tv, "opt", before, "--passes", name, "-o", after)
                    costs.append([*optimizing, *cost(gcn_tv, "check", before, after)])
                ratios = [f"{large / small:.1f}x" for small, large in zip(*costs, strict=True)]
                rows.append([shape.__name__, name, *ratios, f"{costs[1][3] // 1024} MB"])
    print_table(["shape", "pass", "time", "memory", "check's time", "check's memory", "check's peak"], rows)


if __name__ == "__main__":
    main()
