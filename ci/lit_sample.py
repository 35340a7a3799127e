#!/usr/bin/env python3
"""Runs `gcn-tv lit` on a seeded share of a folder of LLVM's tests, and checks that it accounts for each RUN line.

The lines that run llc are counted here, without gcn-tv. Each must have a verdict or be listed as skipped.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from common import find_gcn_tv, print_table, sample


def llc_lines(test: Path) -> set[str]:
    """`FILE:LINE` for each RUN line that names llc. A continued line counts where it starts."""
    found, start, continues = set(), 0, False
    for number, line in enumerate(test.read_text(errors="replace").split("\n"), 1):
        _, is_run, command = line.partition("RUN:")
        if is_run:
            start = start if continues else number
            continues = command.rstrip().endswith("\\")
            if re.search(r"(?<![\w.-])llc(?![\w.-])", command):
                found.add(f"{test}:{start}")
    return found


def general_reason(reason: str) -> str:
    """The reason without the lists, names and numbers that set one line apart."""
    return re.sub(r"\d+|`[^`]*`", "_", reason.partition(": ")[0])[:100]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tests", type=Path, help="such as llvm/test/CodeGen/AMDGPU")
    parser.add_argument("out", type=Path, help="a new folder for the results")
    parser.add_argument("--one-in", type=int, default=10, metavar="N", help="the share of the files [default: 10]")
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    arguments, further = parser.parse_known_args()

    files = sorted(file for file in arguments.tests.rglob("*") if file.suffix in (".ll", ".mir"))
    lines = {test: llc_lines(test) for test in sample(files, len(files) // arguments.one_in)}
    expected = set().union(*lines.values())
    arguments.out.mkdir(parents=True)
    command = [find_gcn_tv(arguments.gcn_tv), "lit", "--json", "--out", arguments.out, *further]
    with (arguments.out / "verdicts.jsonl").open("w+") as output:
        subprocess.run([*command, *(test for test in lines if lines[test])], stdout=output, check=False)
        output.seek(0)
        runs = Counter((f"{it['file']}:{it['run_line']}", it["verdict"]) for it in map(json.loads, output))

    fates = {place: "has only the verdict `unsupported`" for place, _ in runs}
    fates |= {place: "has verdicts" for place, verdict in runs if verdict != "unsupported"}
    [summary] = arguments.out.glob("summary-*.json")
    for kind, reasons in json.loads(summary.read_text()).get("skipped", {}).items():
        for reason, places in reasons.items() if kind != "left-out" else []:
            for place in places:
                fates.setdefault(place.partition(": ")[0], f"{kind}: {general_reason(reason)}")
    verdicts: Counter[str] = Counter()
    for (_, verdict), count in runs.items():
        verdicts[verdict] += count
    print(f"{len(lines)} of {len(files)} tests, with {len(expected)} RUN lines that run llc\n")
    print_table(["RUN lines", "count"], [*Counter(fates.values()).most_common(), ("all", len(fates))])
    print_table(["verdict", "runs of passes"], verdicts.most_common())
    if strays := sorted(expected ^ fates.keys()):
        sys.exit("These are on only one side of the account:\n" + "\n".join(strays))


if __name__ == "__main__":
    main()
