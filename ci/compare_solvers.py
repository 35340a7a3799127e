#!/usr/bin/env python3
"""Asks cvc5 the queries that `--emit-smt` wrote, and compares its answers with Z3's.

The exit status is 1 if the two disagree on a query that both finish, if cvc5 cannot read one, or if it finishes fewer
than `--at-least`.
"""

import argparse
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import sample

DECIDED = ("sat", "unsat")


def compare(query: Path, cvc5: str, seconds: float) -> str:
    """One word for how the two answers relate."""
    expected = re.search(r"\(set-info :status (\w+)\)\n", query.read_text())
    if expected is None or expected[1] not in DECIDED:
        return "undecided by Z3"
    # cvc5 would abort on a wrong status instead of answering.
    script = query.read_text().replace(expected[0], "")
    command = [cvc5, "--lang=smt2", "--fp-exp", f"--tlimit-per={round(seconds * 1000)}"]
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, timeout=seconds + 5, check=False)
    except subprocess.TimeoutExpired:
        return "unfinished"
    answer = done.stdout.strip()
    # When its time runs out, cvc5 sometimes aborts without an answer. Text that it cannot read gets `(error ...)`.
    if answer == "unknown" or (not answer and done.returncode < 0):
        return "unfinished"
    if answer != expected[1]:
        print(f"{query}: Z3 says {expected[1]}, cvc5 says {answer or done.stderr.strip()}")
        return "differ" if answer in DECIDED else "unreadable"
    return "agree"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", metavar="DIR", type=Path)
    parser.add_argument("--cvc5", default="cvc5")
    parser.add_argument("--sample", type=int, metavar="N", help="take only this many queries")
    parser.add_argument("--at-least", type=int, default=1, metavar="N")
    parser.add_argument("--timeout", type=float, default=5, metavar="SECONDS")
    parser.add_argument("--jobs", type=int, default=2)
    arguments = parser.parse_args()
    queries = sample(sorted(arguments.folder.glob("*.smt2")), arguments.sample)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        counts = Counter(pool.map(lambda query: compare(query, arguments.cvc5, arguments.timeout), queries))
    print(f"{len(queries)} queries: " + ", ".join(f"{count} {word}" for word, count in counts.most_common()))
    return 1 if counts["differ"] or counts["unreadable"] or counts["agree"] < arguments.at_least else 0


if __name__ == "__main__":
    sys.exit(main())
