#!/usr/bin/env python3
"""Compiles four kernels with Triton for four processors, and holds `gcn-tv run` of each code object to NumPy."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from kernels import PROCESSORS, Case, cases


def error_of(gcn_tv: str, case: Case, code: Path) -> float:
    """The largest error of a run, in units of the last place of the largest result."""
    command = [gcn_tv, "run", code.name, "--grid", case.grid, "--out", "results"]
    for name, value in case.arguments.items():
        if isinstance(value, np.ndarray):
            np.save(code.with_name(name), value)
        command += ["--arg", f"{name}.npy" if isinstance(value, np.ndarray) else str(value)]
    done = subprocess.run(command, cwd=code.parent, capture_output=True, text=True, check=False)
    if done.returncode != 0 or "warning" in done.stdout:
        print(done.stdout + done.stderr, end="")
        return float("inf")
    result = np.load(code.parent / "results/out.npy")
    return float(np.abs(result - case.expected).max() / np.abs(case.expected).max() / np.finfo(result.dtype).eps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gcn_tv", type=Path)
    parser.add_argument("--quick", action="store_true", help="take each kernel for one processor only")
    args = parser.parse_args()
    failures = 0
    for number, case in enumerate(cases()):
        for processor in [PROCESSORS[(number + 1) % len(PROCESSORS)]] if args.quick else PROCESSORS:
            for small_tensors in [True] if args.quick else [False, True]:
                with tempfile.TemporaryDirectory() as folder:
                    code = Path(folder, "kernel.hsaco")
                    code.write_bytes(case.compile(processor, small_tensors).asm["hsaco"])
                    start = time.monotonic()
                    error = error_of(str(args.gcn_tv.resolve()), case, code)
                how = "buffers" if small_tensors else "pointers"
                print(f"{case.kernel.__name__} {processor} {how}: {error:.2f} ulp, {time.monotonic() - start:.1f} s")
                failures += not error <= 4
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
