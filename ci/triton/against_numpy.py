#!/usr/bin/env python3
"""Compiles four kernels with Triton for four processors, and holds `gcn-tv run` of IR and code to NumPy."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from kernels import PROCESSORS, Case, cases

# In units of the last place of the largest result.
TOLERANCE = 4


def error_of(gcn_tv: str, case: Case, code: Path) -> tuple[float | None, str]:
    """The largest error of a run, or None if the code cannot be read; and what gcn-tv said."""
    command = [gcn_tv, "run", code.name, "--grid", case.grid, "--out", "results", "--steps", "2000000"]
    for name, value in case.arguments.items():
        if isinstance(value, np.ndarray):
            np.save(code.with_name(name), value)
        command += ["--arg", f"{name}.npy" if isinstance(value, np.ndarray) else str(value)]
    written = code.parent / "results/out.npy"
    written.unlink(missing_ok=True)
    done = subprocess.run(command, cwd=code.parent, capture_output=True, text=True, check=False)
    said = done.stdout + done.stderr
    if done.returncode == 2 or not written.exists():
        return None if done.returncode == 2 else float("inf"), said
    result = np.load(written)
    error = np.abs(result - case.expected).max() / np.abs(case.expected).max() / np.finfo(result.dtype).eps
    return float(np.nan_to_num(error, nan=np.inf)), said


def is_right(gcn_tv: str, case: Case, name: str, code: bytes) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        path, start = Path(folder, name), time.monotonic()
        path.write_bytes(code)
        error, said = error_of(gcn_tv, case, path)
    right = error is not None and error <= TOLERANCE and "warning" not in said
    print(f"{name}: {error:.2f} ulp, {time.monotonic() - start:.1f} s" if right else f"{error} ulp in {said}")
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gcn_tv", type=Path)
    parser.add_argument("--quick", action="store_true", help="take each kernel for one processor only")
    args = parser.parse_args()
    failures = 0
    for number, case in enumerate(cases()):
        for processor in [PROCESSORS[(number + 1) % len(PROCESSORS)]] if args.quick else PROCESSORS:
            for small_tensors in [True] if args.quick else [False, True]:
                compiled = case.compile(processor, small_tensors).asm
                name = f"{case.kernel.__name__}.{processor}.{'buffers' if small_tensors else 'pointers'}"
                for suffix, code in [("hsaco", compiled["hsaco"]), ("ll", compiled["llir"].encode())]:
                    failures += not is_right(str(args.gcn_tv.resolve()), case, f"{name}.{suffix}", code)
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
