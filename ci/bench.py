#!/usr/bin/env python3
"""Measure gcn-tv's CPU time beside llc's, in one run, on a corpus that make_corpus.py wrote."""

import argparse
import json
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import matmul
from common import ROOT, build, corpus_by_cpu, find_gcn_tv, print_table
from rewrites import pipeline_runs

# What `-time-passes` calls the passes that we have too.
PASS_TITLES = {
    "SI Fold Operands",
    "SI Load Store Optimizer",
    "GCN DPP Combine",
    "Machine Common Subexpression Elimination",
    "Early Machine Loop Invariant Code Motion",
    "Detect Dead Lanes",
    "Live Variable Analysis",
    "SI Optimize VGPR LiveRange",
    "Eliminate PHI nodes for register allocation",
    "Two-Address instruction pass",
    "Remove dead machine instructions",
}

# An llc that keeps the input and the flags of each run that may compile a batch. Its own time counts against gcn-tv.
RECORDER = """#!/bin/sh
case "$*" in *-simplify-mir*) ;; *) exec {llc} "$@" ;; esac
cat > {runs}/$$.ll
printf '%s\\n' "$@" > {runs}/$$.flags
exec {llc} "$@" < {runs}/$$.ll
"""

# A run of llc with more functions than this compiles a batch.
MOST_IN_REDUCTION = 20

HANG_SECONDS = 5

# The parts of a campaign, each with its rounds of 512 functions.
WHOLE_CAMPAIGN = (("its first 2,048 functions", 4), ("the next 30,720", 60), ("the next 32,768", 64))


@dataclass
class Bench:
    gcn_tv: str
    llc: str
    corpus: dict[str, list[Path]]
    print_speed: str | None
    fuzz_target: str | None
    objects: list[Path]

    def files(self) -> list[tuple[str, Path]]:
        return [(cpu, file) for cpu, files in self.corpus.items() for file in files]


Row = tuple[str, float, str, float]


class CommandError(SystemExit):
    """A measured command failed."""


def measured(*command: str | Path, limit: float | None = None) -> tuple[float, subprocess.CompletedProcess[str]]:
    """The CPU seconds of a command and its children, and how it ended."""

    def spent() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = spent()
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, timeout=limit)
    return spent() - start, done


def timed(*command: str | Path) -> tuple[float, str]:
    """The CPU seconds of a command and its children, and its output."""
    seconds, done = measured(*command)
    if done.returncode not in (0, 1, 3) or not done.stdout:
        raise CommandError(f"{command[0]} failed: {done.stderr}")
    return seconds, done.stdout


def check_corpus(bench: Bench, *flags: str) -> tuple[float, float, float]:
    """The CPU seconds of `gcn-tv llc` on the corpus, the seconds that its checks report, and those of llc compiling.

    The two take turns, since a shared machine changes its speed from one minute to the next.
    """
    whole = checking = compiling = 0.0
    for cpu, files in bench.corpus.items():
        command = [bench.gcn_tv, "llc", "--mcpu", cpu, "--llc", bench.llc, "--json", "--jobs", "1", *flags]
        seconds, output = timed(*command, *files)
        whole += seconds
        checking += sum(json.loads(line)["seconds"] for line in output.splitlines())
        compiling += sum(timed(bench.llc, f"-mcpu={cpu}", file, "-o", "-")[0] for file in files)
    return whole, checking, compiling


def from_ir(bench: Bench) -> list[Row]:
    rows = []
    for flags in (["--whole"], ["--passes", "all"], []):
        whole, checking, compiling = check_corpus(bench, *flags)
        rows.append((f"`{' '.join(['gcn-tv llc', *flags])}`", whole, "llc compiling", compiling))
    return [*rows, ("its checks alone (wall time)", checking, "llc compiling", compiling)]


def reading_and_printing(bench: Bench) -> list[Row]:
    program = bench.print_speed or build("--package", "gcn-tv-mir", "--example", "print_speed") / "examples/print_speed"
    with tempfile.TemporaryDirectory() as scratch:
        dumps, llc_seconds = [], 0.0
        empty = Path(scratch, "empty.mir")
        empty.write_text('--- |\n  target triple = "amdgcn-amd-amdhsa"\n...\n')
        for cpu, file in bench.files():
            dump = Path(scratch, file.stem + ".mir")
            text = timed(bench.llc, f"-mcpu={cpu}", file, "-stop-before=si-fold-operands", "-o", "-")[1]
            # llc cannot read the implicit `$vcc_lo` that it prints in wave32.
            dump.write_text(text.replace("implicit $vcc_lo", "implicit $vcc"))
            reprint = [bench.llc, f"-mcpu={cpu}", "-run-pass=none", "-o", "-"]
            start_up = timed(*reprint, empty)[0]
            # llc crashes on a few of its own dumps. They count for neither side.
            with suppress(CommandError):
                llc_seconds += timed(*reprint, dump)[0] - start_up
                dumps.append(dump)
        ours = float(timed(program, *dumps)[1])
        return [(f"reading and printing MIR, {len(dumps)} files", ours, "`llc -run-pass=none`", llc_seconds)]


def interpreter(_: Bench) -> list[Row]:
    program = build("--package", "gcn-tv-semantics", "--example", "wave_speed") / "examples/wave_speed"
    rows = [line.split() for line in timed(program)[1].splitlines()]
    return [
        (f"the interpreter, {kind} ALU", float(ours), "a native loop", float(native)) for kind, ours, native in rows
    ]


def grid(bench: Bench) -> list[Row]:
    size = 512
    program = build("--package", "gcn-tv-grid", "--example", "native_matmul") / "examples/native_matmul"
    native, expected = timed(program, str(size))[1].split()
    with tempfile.TemporaryDirectory() as scratch:
        source, code = Path(scratch, "matmul.ll"), Path(scratch, "matmul.o")
        source.write_text(matmul.kernel())
        subprocess.run([bench.llc, "-mcpu=gfx942", "-filetype=obj", source, "-o", code], check=True)
        seconds = timed(bench.gcn_tv, "run", code, *matmul.write_arguments(Path(scratch), size))[0]
        if matmul.weighted_sum(Path(scratch)) != int(expected):
            raise SystemExit("the grid and the native loop give different products")
    return [(f"`run` of a {size} by {size} matmul on a grid", seconds, "a plain native loop", float(native))]


def passes(bench: Bench) -> list[Row]:
    program = build("--package", "gcn-tv-optimizer", "--example", "pass_speed") / "examples/pass_speed"
    dumps: dict[str, list[Path]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "times.txt")
        for cpu, file in bench.files():
            runs, dump = list(pipeline_runs(bench.llc, file)), Path(scratch, file.stem + ".mir")
            before_first = runs[0][2]
            dump.write_text(timed(bench.llc, *before_first, file, "-o", "-")[1])
            dumps[",".join(name for name, *_ in runs)].append(dump)
            timed(bench.llc, f"-mcpu={cpu}", file, "-time-passes", f"-info-output-file={report}", "-o", "-")
        rows = (line.split("%)") for line in report.read_text().splitlines())
        times = (columns[-1] for *columns, title in rows if columns and title.strip().partition(" #")[0] in PASS_TITLES)
        theirs = sum(float(time.partition("(")[0]) for time in times)
        ours = sum(float(timed(program, names, *files)[1]) for names, files in dumps.items())
    return [("our passes in a row, with their analyses (wall time)", ours, "llc's, by `-time-passes`", theirs)]


def lint(bench: Bench) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        objects = bench.objects or [Path(scratch, file.stem + ".o") for _, file in bench.files()]
        for (cpu, file), code in zip([] if bench.objects else bench.files(), objects, strict=False):
            subprocess.run([bench.llc, f"-mcpu={cpu}", "-filetype=obj", file, "-o", code], check=True)
        # One run of llvm-objdump would decode every object for the processor of the first.
        theirs = sum(timed("llvm-objdump-22", "-d", code)[0] for code in objects)
        ours = timed(bench.gcn_tv, "lint", "--jobs", "1", *objects)[0]
    return [(f"`lint` of {len(objects)} objects, disassembly included", ours, "`llvm-objdump -d`", theirs)]


def campaign(bench: Bench) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        command = [bench.gcn_tv, "fuzz", "--out", scratch, "--llc", bench.llc, "--seed", "1", "--jobs", "1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            # Only until it is reaped does the kernel keep its own time apart from its children's.
            ended = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    if ended is None or ended.si_status > 1:
        raise SystemExit("the campaign failed")
    user, system, llc_user, llc_system = (int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15])
    theirs = llc_user + llc_system
    return [("a campaign on llc, llc included", user + system + theirs, "all its runs of llc", theirs)]


def whole_campaign(bench: Bench) -> list[Row]:
    """A campaign's start, at which nearly every failure has a new cause to reduce, and how it goes on."""
    with tempfile.TemporaryDirectory() as scratch:
        recorder, runs, out = Path(scratch, "llc"), Path(scratch, "runs"), Path(scratch, "campaign")
        recorder.write_text(RECORDER.format(llc=shlex.quote(bench.llc), runs=shlex.quote(str(runs))))
        recorder.chmod(0o755)
        command = [bench.gcn_tv, "fuzz", "--whole", "--out", str(out), "--llc", str(recorder), "--seed", "1"]
        rows = []
        for subject, rounds in WHOLE_CAMPAIGN:
            runs.mkdir()
            seconds, done = measured(*command, "--rounds", str(rounds), "--seconds", "3600", "--jobs", "1")
            if done.returncode > 1:
                raise CommandError(f"the campaign failed: {done.stderr}")
            rows.append((f"`fuzz --whole`, {subject}", seconds, "llc on its batches", compile_batches(bench, runs)))
            shutil.rmtree(runs)
    return [*rows, ("`fuzz --whole`, all", sum(row[1] for row in rows), rows[0][2], sum(row[3] for row in rows))]


def compile_batches(bench: Bench, runs: Path) -> float:
    """The CPU seconds in which llc compiles each batch once, without the functions that it crashes or hangs on."""
    total = 0.0
    for flags in runs.glob("*.flags"):
        source, words = flags.with_suffix(".ll"), flags.read_text().splitlines()
        if len(re.findall(r"(?m)^define .*@f\d+\(", source.read_text())) > MOST_IN_REDUCTION:
            kept = [word for word in words if word not in ("-o", "-") and not word.startswith("-stop-")]
            with suppress(subprocess.TimeoutExpired):
                seconds, done = measured(bench.llc, *kept, source, "-o", os.devnull, limit=HANG_SECONDS)
                # After an error in one function, llc compiles the others and exits with 1.
                if done.returncode in (0, 1) and "LLVM ERROR" not in done.stderr:
                    total += seconds
    return total


def cargo_fuzz(bench: Bench) -> list[Row]:
    def for_a_thousand(count: str, *command: str | Path) -> float:
        seconds, done = measured(*command)
        found = re.search(count, done.stderr)
        if done.returncode or not found:
            raise CommandError(f"{command[0]} failed: {done.stderr}")
        return seconds * 1000 / int(found[1])

    name, seconds = "si-fold-operands", 30
    program = bench.fuzz_target or build_fuzz_target(name)
    with tempfile.TemporaryDirectory() as scratch:
        flags = ["-seed=1", f"-max_total_time={seconds}", f"-artifact_prefix={scratch}/"]
        ours = for_a_thousand(r"Done (\d+) runs", program, *flags)
        flags = ["--out", scratch, "--passes", name, "--seed", "1", "--seconds", str(seconds), "--jobs", "1"]
        theirs = for_a_thousand(r": (\d+) functions", bench.gcn_tv, "fuzz", *flags)
    return [(f"cargo-fuzz on `{name}`, 1,000 inputs", ours, "`gcn-tv fuzz`, 1,000 functions", theirs)]


def build_fuzz_target(name: str) -> Path:
    subprocess.run(
        ["cargo", "fuzz", "build", "--sanitizer", "none", "--codegen-units", "16", name], cwd=ROOT, check=True
    )
    return next(ROOT.glob(f"fuzz/target/*/release/{name}"))


def two_cores(bench: Bench) -> list[Row]:
    seconds, verdicts = [], []
    for jobs in "12":
        start = time.monotonic()
        command = [bench.gcn_tv, "llc", "--llc", bench.llc, "--json", "--jobs", jobs]
        outputs = [timed(*command, "--mcpu", cpu, *files)[1] for cpu, files in bench.corpus.items()]
        seconds.append(time.monotonic() - start)
        verdicts.append([json.loads(line) | {"seconds": 0} for line in "".join(outputs).splitlines()])
    if verdicts[0] != verdicts[1]:
        raise SystemExit("one thread and two give different verdicts")
    return [("`gcn-tv llc` on one thread (wall time)", seconds[0], "on two", seconds[1])]


ROWS: dict[str, Callable[[Bench], list[Row]]] = {
    "llc": from_ir,
    "passes": passes,
    "lint": lint,
    "text": reading_and_printing,
    "wave": interpreter,
    "grid": grid,
    "campaign": campaign,
    "fuzz-whole": whole_campaign,
    "cargo-fuzz": cargo_fuzz,
    "cores": two_cores,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--only", choices=ROWS, action="append", help="measure only this; may be repeated")
    parser.add_argument("--sample", type=int, help="take only this many files")
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    parser.add_argument("--print-speed", help="the example of that name [default: a release build]")
    parser.add_argument("--fuzz-target", help="that of si-fold-operands [default: a build by cargo-fuzz]")
    parser.add_argument("--objects", type=Path, nargs="+", default=[], help="for `lint` [default: the corpus's]")
    parser.add_argument("--llc", default="llc-22")
    args = parser.parse_args()

    corpus = corpus_by_cpu(args.corpus, args.sample)
    bench = Bench(find_gcn_tv(args.gcn_tv), args.llc, corpus, args.print_speed, args.fuzz_target, args.objects)
    rows = []
    for name in args.only or ROWS:
        for subject, ours, baseline, theirs in ROWS[name](bench):
            ratio = f"{ours / theirs:.2f}x" if ours * 10 > theirs else f"1/{theirs / ours:.0f}"
            rows.append([subject, f"{ours:.3f} s", baseline, f"{theirs:.3f} s", ratio])
            print(*rows[-1], sep="; ", file=sys.stderr)
    print_table(["CPU time of", "", "against", "", "ratio"], rows)


if __name__ == "__main__":
    main()
