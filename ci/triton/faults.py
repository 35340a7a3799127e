#!/usr/bin/env python3
"""Plants faults in the assembly of Triton's kernels, and counts those that `gcn-tv check` catches from the IR.

An edit of an instruction is a fault if the kernel's own launch then leaves NumPy's result. The removal of a wait always
counts, though some waits are not needed.
"""

import argparse
import json
import random
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from against_numpy import TOLERANCE, error_of
from kernels import PROCESSORS, cases

# Each is a pattern, and what its match becomes.
SWAPS = [
    ("_add_", "_sub_"),
    ("_sub_", "_add_"),
    ("_mul_f", "_add_f"),
    ("_max_", "_min_"),
    ("_and_", "_or_"),
    ("_xor_", "_or_"),
    ("_lshl", "_lshr"),
    ("_lshr", "_lshl"),
    ("_gt_", "_ge_"),
    ("_lt_", "_le_"),
    ("_eq_", "_ne_"),
    ("scc0", "scc1"),
    ("scc1", "scc0"),
]


def edited(line: str, generator: random.Random) -> str:
    """The line without its instruction, or with another operation, register or number."""
    kind = generator.randrange(4)
    if kind == 0:
        swaps = [swap for swap in SWAPS if swap[0] in line]
        return line.replace(*generator.choice(swaps), 1) if swaps else line
    if kind == 1:
        return ""
    pattern = r"(?<=[ |-][vsa])\d+\b" if kind == 2 else r"(?<=, )(?:0x[0-9a-f]+|\d+)\b|(?<=offset:)\d+"
    if not (matches := list(re.finditer(pattern, line))):
        return line
    match = generator.choice(matches)
    changed = int(match[0], 0) ^ generator.choice([1, 2, 4] if kind == 2 else [1, 4, 16])
    return f"{line[: match.start()]}{changed}{line[match.end() :]}"


def verdict(gcn_tv: str, code: Path) -> tuple[str, float, int | None]:
    """The verdict, its seconds, and the line that a counterexample blames."""
    command = [gcn_tv, "check", str(code.with_suffix(".ll")), str(code), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    record = json.loads(done.stdout.splitlines()[0]) if done.stdout else {"verdict": "error", "seconds": 0}
    blamed = (record.get("counterexample") or {}).get("first_difference", {}).get("line")
    return record["verdict"], record["seconds"], blamed


def registers(operands: str) -> set[str]:
    """The registers that some text names, with those of a tuple one by one."""
    found = set(re.findall(r"\b(?:[vsa]\d+|vcc|exec)(?=\b|_)", operands))
    for file, first, last in re.findall(r"\b([vsa])\[(\d+):(\d+)\]", operands):
        found |= {f"{file}{number}" for number in range(int(first), int(last) + 1)}
    return found


def results(line: str) -> set[str]:
    """The registers of the first operand of each operation in a line."""
    return {register for half in line.split("::") for register in registers(half.partition(",")[0])}


def nearness(lines: list[str], at: int, new: str, blamed: int | None) -> str:
    """How the instruction on the line `blamed` stands to the edit. One that is gone can only show in its readers."""
    if blamed == at + 1:
        return "the edited instruction"
    changed = results(lines[at]) | results(new)
    for line in lines[at + 1 : (blamed or 1) - 1]:
        changed -= set() if re.match(r"\t\w*(store|write)", line) else results(line)
    is_reader = blamed is not None and blamed > at and changed & registers(lines[blamed - 1])
    return "an instruction that names its result" if is_reader else "another"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gcn_tv", type=Path)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="the folder for the faults that are missed")
    args = parser.parse_args()
    gcn_tv, generator = str(args.gcn_tv.resolve()), random.Random(args.seed)
    counts: Counter[tuple[str, str]] = Counter()
    slowest = 0.0
    kernels = [(case, processor) for processor in PROCESSORS for case in cases()]
    for number in range(args.count):
        case, processor = kernels[number % len(kernels)]
        compiled, is_wait = case.compile(processor, generator.random() < 0.5).asm, generator.random() < 0.2
        lines = compiled["amdgcn"].splitlines()
        pattern = r"\ts_wait(?!_alu|cnt_depctr)" if is_wait else r"\t(?!s_wait|s_nop|s_delay)[a-z]+_"
        places = [at for at, line in enumerate(lines) if re.match(pattern, line)]
        with tempfile.TemporaryDirectory() as folder:
            code = Path(folder, "kernel.s")
            code.with_suffix(".ll").write_text(compiled["llir"])
            while True:
                at = generator.choice(places)
                new = "" if is_wait else edited(lines[at], generator)
                code.write_text("\n".join([*lines[:at], new, *lines[at + 1 :], ""]))
                if is_wait or (new != lines[at] and (error_of(gcn_tv, case, code)[0] or 0) > TOLERANCE):
                    break
            found, seconds, blamed = verdict(gcn_tv, code)
            counts["wait" if is_wait else "edit", found] += 1
            slowest = max(slowest, seconds)
            if found == "refuted":
                counts["a change blames" if new else "a removal blames", nearness(lines, at, new, blamed)] += 1
            if found not in ("refuted", "illegal"):
                name = f"{number}.{case.kernel.__name__}.{processor}"
                print(f"{name}: {found} in {seconds:.1f} s: line {at + 1}: `{lines[at].strip()}` to `{new.strip()}`")
                for path in [code, code.with_suffix(".ll")] if args.keep else []:
                    (args.keep / f"{name}{path.suffix}").write_text(path.read_text())
    for (kind, found), count in sorted(counts.items()):
        print(f"{kind} {found}: {count}")
    print(f"the slowest check took {slowest:.1f} s")


if __name__ == "__main__":
    main()
