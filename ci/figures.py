#!/usr/bin/env python3
"""Print how many functions have every run of llc's passes proved. Then how many runs are proved: by pass, by target, by
loops, and why the others are not.

Each input is one of
  a corpus          a folder of NAME.CPU.ll, as make_corpus.py writes it; checked by `gcn-tv llc`
  a folder of tests checked by `gcn-tv lit`
  a folder of dumps PASS/NAME.CPU.INSTANCE.before.mir and .after.mir; checked by `gcn-tv check`
  a file            the output of `gcn-tv --json`, such as one that --save wrote

With --whole, or stages for --passes, it first prints how many functions have each stage proved, and how many have it
proved or tested on runs that reach 80% of its blocks. For a corpus, --llc-flag=-global-isel, --llc-flag=-O0 and --tight
measure that with GlobalISel, without optimization, and on the functions that spill when they get 24 VGPRs and 32 SGPRs.
--retarget compiles a corpus for another processor, and leaves out the files that llc cannot compile for it.

Runs that change nothing, and targets that are not modelled, are left out of the rates of runs.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import corpus_files, cpu_of, find_gcn_tv, llc_flags, print_table, sample

Record = dict[str, Any]
RIGHT = ("proved", "identical")
WRONG = ("refuted", "illegal", "crashed")
STAGES = ["ir", "selection", "virtual", "allocation", "late", "final"]
WELL_TESTED = 0.8
TIGHT = '"amdgpu-num-vgpr"="24" "amdgpu-num-sgpr"="32"'


def verdicts(command: list[str]) -> list[Record]:
    done = subprocess.run([*command, "--json"], stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode not in (0, 1, 3):
        print(f"warning: `{' '.join(command[:3])} ...` ended with status {done.returncode}", file=sys.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def check_dumps(afters: list[Path], gcn_tv: str, flags: list[str], jobs: int) -> Iterator[Record]:
    def check(after: Path) -> list[Record]:
        before = str(after).removesuffix("after.mir") + "before.mir"
        return [
            {**record, "pass": after.parent.name} for record in verdicts([gcn_tv, "check", before, str(after), *flags])
        ]

    with ThreadPoolExecutor(jobs) as pool:
        for records in pool.map(check, afters):
            yield from records


def tighten(file: Path, folder: Path, flags: list[str]) -> tuple[Path, set[str]]:
    """A copy of `file` whose functions have few registers, and those of them that then spill."""
    text = file.read_text()
    for group in set(re.findall(r"^define .*\) [^#\n]*#(\d+)", text, re.MULTILINE)):
        text = re.sub(rf"^(attributes #{group} = {{.*)}}", rf"\1{TIGHT} }}", text, flags=re.MULTILINE)
    copy = folder / file.name
    copy.write_text(text)
    command = ["llc-22", f"-mcpu={cpu_of(file)}", *llc_flags(file), *flags, "-stop-before=prologepilog", "-o", "-"]
    done = subprocess.run([*command, str(copy)], capture_output=True, text=True, check=False)
    functions = re.split(r"^name: +", done.stdout, flags=re.MULTILINE)[1:] if done.returncode == 0 else []
    return copy, {it.split("\n")[0].strip("'") for it in functions if re.search(r"hasSpilled[SV]GPRs: +true", it)}


def retarget(file: Path, folder: Path, cpu: str, flags: list[str]) -> Path | None:
    """A copy of `file` that is named for `cpu`, if llc compiles it for that."""
    copy = folder / f"{file.name.removesuffix('.ll')}.{cpu}.ll"
    copy.write_text(file.read_text())
    command = ["llc-22", f"-mcpu={cpu}", *llc_flags(file), *flags, "-filetype=obj", "-o", os.devnull, str(copy)]
    return copy if subprocess.run(command, capture_output=True, check=False).returncode == 0 else None


def check_corpus(corpus: list[Path], command: list[str]) -> Iterator[Record]:
    groups: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for file in corpus:
        groups["--mcpu", cpu_of(file), *(f"--llc-flag={flag}" for flag in llc_flags(file))].append(str(file))
    for target, files in groups.items():
        yield from verdicts([*command, *files, *target])


def gather(path: Path, args: argparse.Namespace) -> Iterator[Record]:
    if path.is_file():
        yield from map(json.loads, path.read_text().splitlines())
        return
    gcn_tv, flags = find_gcn_tv(args.gcn_tv), ["--timeout", args.timeout]
    if afters := sorted(path.glob("*/*.after.mir")):
        yield from check_dumps(sample(afters, args.sample), gcn_tv, flags, args.jobs)
        return
    flags += ["--jobs", str(args.jobs), *(["--passes", args.passes] if args.passes else [])]
    flags += ["--whole"] if args.whole else []
    if corpus := sample(corpus_files(path), args.sample):
        command = [gcn_tv, "llc", *flags, *(f"--llc-flag={flag}" for flag in args.llc_flag)]
        if args.llc_flag:
            corpus = [file for file in corpus if not llc_flags(file)]
        with tempfile.TemporaryDirectory() as folder:
            if args.retarget:
                copies = [retarget(file, Path(folder), args.retarget, args.llc_flag) for file in corpus]
                corpus = [copy for copy in copies if copy]
                print(f"{len(corpus)} of {len(copies)} files compile for {args.retarget}\n")
            if not args.tight:
                yield from check_corpus(corpus, command)
                return
            for copy, spilling in (tighten(file, Path(folder), args.llc_flag) for file in corpus):
                if spilling:
                    yield from check_corpus([copy], [*command, *(f"--function={name}" for name in sorted(spilling))])
    else:
        yield from verdicts([gcn_tv, "lit", str(path), *flags])


def outcome(record: Record) -> str:
    if record.get("nothing_observed"):
        return "nothing observed"
    return "wrong" if record["verdict"] in WRONG else str(record["verdict"])


def print_rates(title: str, records: list[Record], key: Callable[[Record], str]) -> None:
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for record in records:
        groups[key(record)][outcome(record)] += 1
    kinds = ["proved", "nothing observed", "wrong", "unproved", "unsupported"]
    rows = []
    for name, counts in sorted(groups.items()):
        # A proof with nothing observed says nothing, so it counts neither for nor against.
        total = max(counts.total() - counts["nothing observed"], 1)
        shares = [counts["proved"] / total, (counts["proved"] + counts["wrong"]) / total]
        rows.append([name, counts.total(), *(counts[kind] for kind in kinds), *(f"{share:.1%}" for share in shares)])
    print_table([title, "changed", *kinds, "proved share", "definite share"], rows)


def print_whole_functions(records: list[Record]) -> None:
    """A function counts if each of its runs is proved or changed nothing. A corpus's files start with their source."""
    functions: dict[tuple[str, str, int], bool] = defaultdict(lambda: True)
    for record in records:
        functions[record["file"], record["function"], record.get("run_line", 0)] &= record["verdict"] in RIGHT
    groups: dict[str, list[bool]] = {"all": list(functions.values())}
    for (file, _, _), is_whole in sorted(functions.items()):
        if re.search(r"\.gfx\w+\.ll$", file):
            groups.setdefault(Path(file).name.split(".")[0], []).append(is_whole)
    rows = [[name, len(group), sum(group), f"{sum(group) / len(group):.1%}"] for name, group in groups.items()]
    print_table(["source", "functions", "with every run proved", "share"], rows)


def is_well_tested(record: Record) -> bool:
    """Whether random runs found no difference, and went through most blocks of the input."""
    runs = record.get("runs", {})
    return bool(runs.get("compared") and runs["blocks_reached"] >= WELL_TESTED * runs["blocks"] > 0)


def print_stages(records: list[Record]) -> None:
    """A stage of a function is proved if it has records, and each is proved or changed nothing."""
    functions: dict[tuple[str, str, int], dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in (record for record in records if "stage" in record):
        functions[record["file"], record["function"], record.get("run_line", 0)][record["stage"]].append(record)

    def row(title: str, group: list[dict[str, list[Record]]], wanted: list[str]) -> list[object]:
        own = [
            [record for stage in wanted for record in stages[stage]] for stages in group if stages.keys() >= {*wanted}
        ]
        proved = sum(all(it["verdict"] in RIGHT for it in chain) for chain in own)
        tested = sum(all(it["verdict"] in RIGHT or is_well_tested(it) for it in chain) for chain in own)
        return [title, len(group), proved, f"{proved / len(group):.1%}", tested, f"{tested / len(group):.1%}"]

    everything = list(functions.values())
    checked = {stage for stages in everything for stage in stages}
    chains = {
        "virtual to late": STAGES[2:5],
        "allocation and late": STAGES[3:5],
        "selection to final": STAGES[1:],
        "all": STAGES,
    }
    rows = [
        row(title, everything, wanted)
        for title, wanted in ({stage: [stage] for stage in STAGES} | chains).items()
        if checked >= {*wanted}
    ]
    selectors: dict[str, list[dict[str, list[Record]]]] = defaultdict(list)
    for stages in (stages for stages in everything if "selection" in stages):
        is_global = any("irtranslator" in record["passes"] for record in stages["selection"])
        selectors["GlobalISel" if is_global else "SelectionDAG"].append(stages)
    rows += [row(f"selection by {name}", group, ["selection"]) for name, group in selectors.items()]
    print_table(["stages", "functions", "proved", "share", "proved or well tested", "share"], rows)


def general_reason(record: Record) -> str:
    """The reason without the instructions, the line and the numbers that set one function apart."""
    headline = record.get("reason", "").partition("\n")[0]
    return re.sub(r"%?\b\d+\b", "N", re.sub(r" \([^()]*of the (in|out)put\)", "", headline))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("inputs", nargs="+", type=Path)
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    parser.add_argument("--passes", help="passed on to gcn-tv, such as `all`")
    parser.add_argument("--whole", action="store_true", help="check every stage")
    parser.add_argument("--llc-flag", action="append", default=[], help="a further flag for llc on a corpus")
    parser.add_argument("--tight", action="store_true", help="take the functions that spill with few registers")
    parser.add_argument("--retarget", metavar="CPU", help="compile a corpus for this processor")
    parser.add_argument("--timeout", default="10")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--sample", type=int, help="take only this many files of a corpus or of the dumps")
    parser.add_argument("--save", type=Path, help="keep the verdicts in this file")
    args = parser.parse_args()

    records = [record for path in args.inputs for record in gather(path, args)]
    if args.save:
        args.save.write_text("".join(json.dumps(record) + "\n" for record in records))
    records = [r for r in records if not r.get("reason", "").startswith("the target ")]
    changed = [r for r in records if r["verdict"] != "identical"]
    if not changed:
        sys.exit("no run changed anything")
    print_stages(records)
    print_whole_functions([r for r in records if r["pass"] or "stage" not in r])
    print_rates("runs", changed, lambda _: "all")
    print_rates("pass", changed, lambda record: str(record["pass"] or record.get("stage")))
    print_rates("target", changed, lambda record: str(record["target"]))
    print_rates("input", changed, lambda record: "with loops" if record["loops"] else "without loops")
    reasons = Counter(general_reason(r) for r in changed if r["verdict"] in ("unproved", "unsupported"))
    print_table(["why there is no proof", "runs"], [list(row) for row in reasons.most_common()])
    wrong = [[r["file"], r["function"], r["pass"], r["verdict"]] for r in changed if r["verdict"] in WRONG]
    print_table(["wrong runs", "function", "pass", "verdict"], wrong)


if __name__ == "__main__":
    main()
