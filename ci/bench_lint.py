#!/usr/bin/env python3
"""Prints the CPU time of `gcn-tv lint` on code objects, as a multiple of that of `llvm-objdump -d` on them."""

import argparse
import resource
import subprocess


def cpu_seconds(commands: list[list[str]]) -> float:
    """The CPU time of the commands, with that of the programs that they run."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        done = subprocess.run(command, stdout=subprocess.DEVNULL, check=False)
        if done.returncode not in (0, 1, 3):
            raise SystemExit(f"{command[0]} failed")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    """Runs both on the objects that the arguments name."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gcn_tv", help="the program to measure")
    parser.add_argument("objects", nargs="+")
    args = parser.parse_args()
    # One run of llvm-objdump would decode every object for the processor of the first.
    baseline = cpu_seconds([["llvm-objdump-22", "-d", path] for path in args.objects])
    own = cpu_seconds([[args.gcn_tv, "lint", "--jobs", "1", *args.objects]])
    print(f"{own:.2f} s against {baseline:.2f} s: {own / baseline:.1f}x")


if __name__ == "__main__":
    main()
