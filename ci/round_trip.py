#!/usr/bin/env python3
"""Check that llc reads gcn-tv's print of each MIR file as it reads the original.

Both go through `llc -run-pass=none`, and the outputs must be equal. The target is that of the file's first RUN line,
or else the one in its IR.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

from common import find_gcn_tv, print_table, sample


def compare(file: Path, gcn_tv: str, llc: str) -> str:
    text = file.read_text(errors="replace")
    run_line = next((line for line in text.splitlines() if "RUN:" in line and "llc" in line), "")
    flags = dict(re.findall(r"-(mtriple|mcpu|mattr)[= ](\S+)", run_line))
    if run_line:
        flags = {"mtriple": "amdgcn", "mcpu": "", **flags}

    def run(command: list[str], source: str) -> str | None:
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
        # llc prints some debug metadata as its address.
        return re.sub(r"<0x[0-9a-f]+>", "<>", done.stdout) if done.returncode == 0 else None

    def through_llc(source: str) -> str | None:
        return run([llc, *(f"-{key}={value}" for key, value in flags.items()), "-x", "mir", "-run-pass=none"], source)

    printed = run([gcn_tv, "opt", "-", "--passes", "none", *(f"--{key}={value}" for key, value in flags.items())], text)
    expected = through_llc(text)
    if expected is None and "$vcc_lo" in text:
        # llc cannot read the implicit `$vcc_lo` that it prints in wave32, and takes `$vcc` for it.
        expected = through_llc(re.sub(r"(implicit(-def)?( dead| killed| undef)* \$vcc)_lo", r"\1", text))
    if expected is None:
        return "llc cannot read the original"
    if printed is None:
        return "FAILED: not read"
    return "the same" if through_llc(printed) == expected else "FAILED: llc reads the print otherwise"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--gcn-tv", help="the program [default: a release build of this checkout]")
    parser.add_argument("--llc", default="llc-22")
    parser.add_argument("--sample", type=int, help="take only this many files of each folder")
    args = parser.parse_args()

    gcn_tv = find_gcn_tv(args.gcn_tv)
    outcomes: Counter[str] = Counter()
    for folder in args.folders:
        for file in sample(sorted(folder.rglob("*.mir")), args.sample):
            outcome = compare(file, gcn_tv, args.llc)
            outcomes[outcome] += 1
            if outcome.startswith("FAILED"):
                print(f"{file}: {outcome}", file=sys.stderr)
    print_table(["outcome", "files"], [list(row) for row in outcomes.most_common()])
    sys.exit(1 if not outcomes or any(outcome.startswith("FAILED") for outcome in outcomes) else 0)


if __name__ == "__main__":
    main()
