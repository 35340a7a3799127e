"""What the measuring scripts share."""

import random
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FLAGS_LINE = "; llc flags: "


def build(*arguments: str) -> Path:
    """Makes a release build, and gives its folder."""
    subprocess.run(
        ["cargo", "build", "--quiet", "--release", "--target-dir", "target", *arguments], cwd=ROOT, check=True
    )
    return ROOT / "target/release"


def find_gcn_tv(given: str | None) -> str:
    return given or str(build("--package", "gcn-tv") / "gcn-tv")


def sample(files: list[Path], count: int | None) -> list[Path]:
    """The same `count` files each time, or all."""
    return files if count is None or count >= len(files) else sorted(random.Random(0).sample(files, count))


def llc_flags(file: Path) -> tuple[str, ...]:
    """The further flags that a file of the corpus is compiled with."""
    with file.open() as lines:
        first = lines.readline()
    return tuple(first.removeprefix(FLAGS_LINE).split()) if first.startswith(FLAGS_LINE) else ()


def corpus_files(folder: Path) -> list[Path]:
    """The files named NAME.CPU.ll."""
    return sorted(file for file in folder.glob("*.ll") if re.search(r"\.gfx\w+\.ll$", file.name))


def cpu_of(file: Path) -> str:
    return file.suffixes[-2][1:]


def corpus_by_cpu(folder: Path, count: int | None) -> dict[str, list[Path]]:
    """The files of a corpus that take llc's default pipeline."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for file in sample([file for file in corpus_files(folder) if not llc_flags(file)], count):
        groups[cpu_of(file)].append(file)
    return groups


def print_table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Prints a Markdown table, unless it has no rows."""
    if not rows:
        return
    cells = [list(heads), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(heads))]
    for row in [cells[0], ["-" * width for width in widths], *cells[1:]]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print()
