#!/usr/bin/env python3
"""Writes docs/bugs.md from the cases in ci/crashers. With --check it only fails if that page is out of date."""

import sys
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import ROOT

NEWEST = 22
PAGE = ROOT / "docs/bugs.md"
FROM_IR, MIR_ONLY, FALSE_FLAGS, CRASHES, DOUBTFUL = GROUPS = (
    "Wrong code from LLVM IR",
    "Wrong code from MIR only",
    "False flags",
    "Crashes",
    "Doubtful",
)
MEANINGS = {
    FROM_IR: "llc compiles a `from-ir.ll` to code that computes something else, lacks a wait, or cannot be encoded.",
    MIR_ONLY: "The pass goes wrong on legal MIR. No LLVM IR is known that leads llc's pipeline to such MIR.",
    FALSE_FLAGS: "The code is right, but a `killed`, `undef` or fast-math flag is not, which may mislead a later pass.",
    CRASHES: "llc dies or hangs.",
    DOUBTFUL: "Whether this is a fault depends on a rule that LLVM or AMD does not state, or on input that llc never makes.",
}
OPENING = """\
# LLVM's bugs

One row for each root cause in [`ci/crashers`](../ci/crashers/README.md); `ci/bugs.py` writes this page from the cases.
Their reasons are model-labelled, and none ran on a GPU. A cause counts as found by gcn-tv if one of its commands first
showed it to us. *No report* means that a search of LLVM's issues and pull requests found none, so one may still exist.
"""


@dataclass
class Cause:
    """A case, with those that are its duplicates after it."""

    folders: list[Path]
    cases: list[dict[str, Any]]

    def group(self) -> str:
        first = self.cases[0]
        if first.get("sureness") == "low":
            return DOUBTFUL
        if first["kind"] == "crash":
            return CRASHES
        if first.get("only_flags"):
            return FALSE_FLAGS
        return FROM_IR if self.is_from_ir() else MIR_ONLY

    def is_from_ir(self) -> bool:
        return any((folder / "from-ir.ll").exists() for folder in self.folders)

    def report(self) -> str | None:
        return next((case["upstream"] for case in self.cases if case.get("upstream")), None)

    def is_live(self) -> bool:
        return any(NEWEST in case["wrong_in"] for case in self.cases)

    def is_ours(self) -> bool:
        return "found_by" in self.cases[0]

    def row(self) -> list[str]:
        first = self.cases[0]
        names = ", ".join(f"[{folder.name}](../ci/crashers/{folder.name})" for folder in self.folders)
        reach, finder = ("yes" if it else "" for it in (self.is_from_ir(), self.is_ours()))
        releases = [spans(first[key]) for key in ("wrong_in", "right_in")]
        return [names, f"`{first['pass']}`", *releases, reach, finder, link(self.report())]


def spans(releases: list[int]) -> str:
    """`15 to 19, 22`"""
    starts, ends = ([it for it in sorted(releases) if it + step not in releases] for step in (-1, 1))
    return ", ".join(str(a) if a == b else f"{a} to {b}" for a, b in zip(starts, ends, strict=True))


def link(report: str | None) -> str:
    if report is None:
        return ""
    url = report if report.startswith("https://") else "https://github.com/" + report.replace("#", "/issues/")
    parts = url.split("/")
    return f"[{'#' + parts[-1] if parts[4] == 'llvm-project' else parts[4]}]({url})"


def causes() -> list[Cause]:
    found: dict[str, Cause] = defaultdict(lambda: Cause([], []))
    cases = {file.parent: tomllib.loads(file.read_text()) for file in sorted(ROOT.glob("ci/crashers/*/case.toml"))}
    for folder, case in sorted(cases.items(), key=lambda it: "duplicate_of" in it[1]):
        name = case.get("duplicate_of", folder.name)
        if name != folder.name and name not in found:
            sys.exit(f"{folder}: `duplicate_of` names no case that stands for a cause")
        found[name].folders.append(folder)
        found[name].cases.append(case)
    return list(found.values())


def table(heads: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [heads, ["---"] * len(heads), *rows])


def page() -> str:
    groups = {name: [cause for cause in causes() if cause.group() == name] for name in GROUPS}
    counts = []
    for name, own in groups.items():
        live = [cause for cause in own if cause.is_live()]
        ours = [cause for cause in live if cause.is_ours()]
        counts.append([name, *(str(len(it)) for it in (own, live, ours, [it for it in ours if not it.report()]))])
    heads = ["", "causes", f"of those, in llc {NEWEST}", "of those, found by gcn-tv", "of those, with no report"]
    parts = [OPENING, table(heads, counts)]
    for name, own in groups.items():
        heads = ["cases", "pass", "wrong in", "right in", "from IR", "found by gcn-tv", "report"]
        parts += [f"## {name}\n", MEANINGS[name] + "\n", table(heads, [cause.row() for cause in own])]
    return "\n".join(parts)


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/bugs.md is out of date; run ci/bugs.py")
