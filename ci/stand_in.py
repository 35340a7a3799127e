#!/usr/bin/env python3
"""Compiles LLVM IR to object code with our passes in the place of llc's, and compares the result with llc's own.

Each FILE is named `NAME.CPU.ll`. The exit status is 1 if a function fails to compile with our passes alone, or if the
total of instructions or of VGPRs is more than 1% above llc's.
"""

import argparse
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from common import find_gcn_tv

TOLERANCE = 1.01

# The pipeline of llc 22, as stretches that llc runs, each followed by the passes that we run.
STAGES = [
    (["-stop-before=dead-mi-elimination,0"], "dead-mi-elimination,early-machinelicm,machine-cse"),
    (
        ["-start-after=machine-cse,0", "-stop-before=dead-mi-elimination,1"],
        "dead-mi-elimination,si-fold-operands,gcn-dpp-combine,si-load-store-opt",
    ),
    (
        ["-start-after=si-load-store-opt", "-stop-before=early-machinelicm,1"],
        "early-machinelicm,machine-cse,si-fold-operands,dead-mi-elimination",
    ),
    (["-start-after=dead-mi-elimination,2", "-stop-before=detect-dead-lanes"], "detect-dead-lanes,dead-mi-elimination"),
    (["-start-before=init-undef", "-stop-before=livevars"], "livevars,si-opt-vgpr-liverange,phi-node-elimination"),
    # llc schedules this pass only as a rider on the one before, so it must be named. It does not keep the kill flags
    # exact unless it runs beside llc's own `livevars`.
    (["-run-pass=si-lower-control-flow"], "livevars,twoaddressinstruction"),
]
REST = "-start-after=twoaddressinstruction"


class ToolError(Exception):
    """A tool refused its input."""


@dataclass(frozen=True)
class Size:
    """What a file compiled to."""

    instructions: int
    vgprs: int


@dataclass(frozen=True)
class Tools:
    """The programs to run."""

    llc: str
    gcn_tv: str
    assembler: str

    def run_llc(self, cpu: str, text: str, language: str, flags: list[str]) -> str:
        # llc prints these implicit operands in wave32, but reads them only as `$vcc`.
        text = re.sub(r"((?:S_CBRANCH_VCC|V_DIV_FMAS).*implicit (?:killed |undef )?\$vcc)_lo", r"\1", text)
        return run([self.llc, f"-mcpu={cpu}", "-x", language, "-o", "-", *flags], text)

    def swapped(self, cpu: str, ir: str) -> str:
        """The assembly that comes out with our passes."""
        text, language = ir, "ir"
        for flags, passes in STAGES:
            text, language = self.run_llc(cpu, text, language, flags), "mir"
            text = run([self.gcn_tv, "opt", "-", "--mcpu", cpu, "--passes", passes], text)
        assembly = self.run_llc(cpu, text, "mir", [REST, "-verify-machineinstrs"])
        run([self.assembler, "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-filetype=obj", "-o", "/dev/null"], assembly)
        return assembly

    def can_reread(self, cpu: str, ir: str) -> bool:
        """Whether llc reads its own MIR at each place where we step in."""
        stops = [flag for flags, _ in STAGES for flag in flags if flag.startswith("-stop")]
        try:
            for stop in [*stops, "-stop-before=twoaddressinstruction"]:
                self.run_llc(cpu, self.run_llc(cpu, ir, "ir", [stop]), "mir", ["-run-pass=none"])
        except ToolError:
            return False
        return True


def run(command: list[str], text: str) -> str:
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        lines = [line for line in done.stderr.splitlines() if re.search("error|Bad machine", line, re.IGNORECASE)]
        raise ToolError(f"{' '.join(command)}: {(lines or ['no message'])[0]}")
    return done.stdout


def size(assembly: str) -> Size:
    instructions = re.findall(r"^\t[a-z]\w*_\w+", assembly, re.MULTILINE)
    # AGPRs count too. A function with calls has `max(own, callee's)` here.
    counts = re.findall(r"\.set \S+\.num_[va]gpr, (?:max\()?(\d+)", assembly)
    return Size(len(instructions), sum(map(int, counts)))


def measure(tools: Tools, path: Path) -> tuple[Size, Size] | ToolError | None:
    """llc's size and ours, or why ours is missing. None if llc cannot read its own MIR."""
    cpu, ir = path.suffixes[-2][1:], path.read_text()
    try:
        return size(tools.run_llc(cpu, ir, "ir", [])), size(tools.swapped(cpu, ir))
    except ToolError as failure:
        return failure if tools.can_reread(cpu, ir) else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="+")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--llvm-mc", default="llvm-mc-22")
    parser.add_argument("--gcn-tv", help="default: a fresh release build")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--each", action="store_true", help="print the figures of each file")
    arguments = parser.parse_args()
    tools = Tools(arguments.llc, find_gcn_tv(arguments.gcn_tv), arguments.llvm_mc)

    pairs: list[tuple[Size, Size]] = []
    failed = left_out = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        outcomes = pool.map(lambda path: measure(tools, path), arguments.files)
        for path, outcome in zip(arguments.files, outcomes, strict=True):
            if outcome is None:
                left_out += 1
                print(f"{path.name}: llc cannot read its own MIR")
            elif isinstance(outcome, ToolError):
                failed += 1
                print(f"{path.name}: {outcome}")
            else:
                pairs.append(outcome)
                if arguments.each:
                    theirs, ours = outcome
                    print(f"{path.name}: {theirs.instructions} -> {ours.instructions}, {theirs.vgprs} -> {ours.vgprs}")

    print(f"{len(pairs)} files compiled, {failed} failed, {left_out} left out")
    within = bool(pairs)
    for field in ["instructions", "vgprs"] if pairs else []:
        llc_total, our_total = (sum(getattr(pair[side], field) for pair in pairs) for side in (0, 1))
        print(f"{field}: llc {llc_total}, ours {our_total} ({our_total / max(llc_total, 1) - 1:+.2%})")
        within &= our_total <= llc_total * TOLERANCE
    return 0 if within and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
