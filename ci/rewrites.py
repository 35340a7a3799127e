#!/usr/bin/env python3
"""Prints, for each pass, how many of llc's rewrites our pass makes too.

llc's input and output are kept in the folder DUMPS, as `PASS/NAME.CPU.RUN.before.mir` and, where the pass changed the
code, `.after.mir`. Each FILE adds its runs to that folder: LLVM IR named `NAME.CPU.ll`, or a MIR test with RUN lines.
A function in which we miss a rewrite is left out if llc's output for it is wrong. The exit status is 1 if a pass makes
less than 95% of the rewrites, or fails on an input.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from mir_edits import bodies, compare, read

GOAL = 0.95
PASSES = [
    "si-fold-operands",
    "si-load-store-opt",
    "gcn-dpp-combine",
    "machine-cse",
    "early-machinelicm",
    "detect-dead-lanes",
    "livevars",
    "si-opt-vgpr-liverange",
    "phi-node-elimination",
    "twoaddressinstruction",
    "dead-mi-elimination",
]
# The figures are for the other targets.
LEFT_OUT = "gfx125"
# Asked to stop after these, llc runs the next pass too.
FOLLOWED_BY = {
    "detect-dead-lanes": "dead-mi-elimination,3",
    "livevars": "si-opt-vgpr-liverange",
    "phi-node-elimination": "si-lower-control-flow",
}
# DPP forms that are wrong even where a test shows none of their results: the hardware permutes the other source of a
# reversed integer subtraction, and 1 is no identity of a 24-bit product.
WRONG_FORMS = re.compile(r"V_SUBB?REV_(CO_)?U\d+\w*_dpp|V_MUL_[IU]32_[IU]24\w*_dpp.*, 0, implicit")


def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, check=False)


def pipeline_runs(llc: str, path: Path) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """For each run of a pass on LLVM IR: the pass, a name, and llc's flags for the code before and after it."""
    cpu = f"-mcpu={path.suffixes[-2][1:]}"
    listing = run(llc, cpu, path, "-debug-pass=Arguments", "-stop-after=twoaddressinstruction", "-o", "-").stderr
    seen: Counter[str] = Counter()
    for name in (word[1:] for word in listing.split() if word[1:] in PASSES):
        end = f"-stop-before={FOLLOWED_BY[name]}" if name in FOLLOWED_BY else f"-stop-after={name},{seen[name]}"
        yield name, f"{path.stem}.{seen[name]}", [cpu, f"-stop-before={name},{seen[name]}"], [cpu, end]
        seen[name] += 1


def test_runs(path: Path) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """The same for the RUN lines of a test. The name holds the features, after an `@`."""
    for line in re.findall(r"RUN: *llc (.*)", path.read_text()):
        options = dict(re.findall(r"-(mtriple|mcpu|mattr|run-pass)[= ]([^\s|]+)", line))
        cpu, features = options.get("mcpu", "tahiti"), options.get("mattr", "")
        target = [f"-mtriple={options.get('mtriple', 'amdgcn')}", f"-mcpu={cpu}", f"-mattr={features}"]
        name = options.get("run-pass", "").split(",")[0]
        if name in PASSES and not cpu.startswith(LEFT_OUT):
            yield name, f"{path.stem}@{features}.{cpu}.0", [*target, "-run-pass=none"], [*target, f"-run-pass={name}"]


def dump(llc: str, dumps: Path, path: Path) -> None:
    for name, stem, *flags in pipeline_runs(llc, path) if path.suffix == ".ll" else test_runs(path):
        if (dumps / name / f"{stem}.before.mir").exists():
            continue
        before, after = (run(llc, *stop, path, "-o", "-") for stop in flags)
        if before.returncode == 0 and after.returncode == 0:
            (dumps / name).mkdir(parents=True, exist_ok=True)
            if list(bodies(before.stdout)) != list(bodies(after.stdout)):
                (dumps / name / f"{stem}.after.mir").write_text(after.stdout)
            (dumps / name / f"{stem}.before.mir").write_text(before.stdout)


@dataclass
class Tally:
    """Counts of rewritten instructions."""

    theirs: int = 0
    missed: int = 0
    wrong: int = 0
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def measure(gcn_tv: str, after: Path) -> Tally:
    before = after.with_name(after.name.removesuffix("after.mir") + "before.mir")
    stem, cpu = after.name.rsplit(".", 4)[:2]
    target = [f"--mcpu={cpu}", *([f"--mattr={stem.partition('@')[2]}"] if "@" in stem else [])]
    ours = run(gcn_tv, "opt", before, "--passes", after.parent.name, *target)
    tally = Tally(failures=[ours.stderr.strip()] if ours.returncode else [])
    reference, output = dict(bodies(after.read_text())), dict(bodies(ours.stdout))
    for function, body in bodies(before.read_text()):
        theirs, missed = compare(read(body), read(reference[function]), read(output.get(function, body)))
        if missed:
            report = run(gcn_tv, "check", before, after, "--function", function, "--json", "--timeout=2", *target)
            verdicts = {json.loads(line)["verdict"] for line in report.stdout.splitlines()}
            if verdicts & {"refuted", "illegal"} or WRONG_FORMS.search(reference[function]):
                tally.wrong += theirs
                continue
            tally.notes.append(f"{before} {function}: {', '.join(' '.join(key).strip() for key in missed[:4])}")
        tally.theirs += theirs
        tally.missed += len(missed)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dumps", metavar="DUMPS", type=Path)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*")
    parser.add_argument("--passes", default=",".join(PASSES), metavar="A,B")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--gcn-tv", default="target/release/gcn-tv")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--missed", action="store_true", help="name the functions and instructions that are missed")
    arguments = parser.parse_args()

    rows, good = [], True
    with ProcessPoolExecutor(arguments.jobs) as pool:
        list(pool.map(partial(dump, arguments.llc, arguments.dumps), arguments.files))
        for name in arguments.passes.split(","):
            changed = sorted((arguments.dumps / name).glob("*.after.mir"))
            tallies = list(pool.map(partial(measure, arguments.gcn_tv), changed))
            for tally in tallies:
                for line in tally.failures + (tally.notes if arguments.missed else []):
                    print(line, file=sys.stderr)
            theirs, wrong = sum(tally.theirs for tally in tallies), sum(tally.wrong for tally in tallies)
            made = theirs - sum(tally.missed for tally in tallies)
            if theirs:
                rows.append(f"| `{name}` | {theirs:,} | {made:,} | {made / theirs:.1%} | {wrong:,} |")
            good &= made >= GOAL * theirs and not any(tally.failures for tally in tallies)
    print("| pass | llc's rewrites | ours too | share | left out as wrong |\n|---|--:|--:|--:|--:|", *rows, sep="\n")
    return 0 if good and rows else 1


if __name__ == "__main__":
    sys.exit(main())
