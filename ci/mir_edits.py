"""What a pass did to each instruction, from the text of MIR before and after it.

An instruction is known by its first virtual result and its opcode. It is *rewritten* if the output lacks one of its
traits (its place in a block, a virtual register that it reads) or gives one of its operands a new liveness flag. Another
output *makes* that rewrite if it lacks at least the same traits and has at least the same flags.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

Key = tuple[str, str]
Traits = Counter[tuple[Key, str]]

INSTRUCTION = re.compile(r"(?:(.*?) = )?(?:[a-z-]+ )*([A-Z]\w*)(.*)")
REGISTER = re.compile(r"((?:[a-z-]+ )*)([%$](?!subreg\.|bb\.|stack\.|fixed-stack\.)[\w.]+)")
FLAGS = ("killed", "dead", "undef")


class Code(NamedTuple):
    """The traits and the flags of a function's instructions."""

    traits: Traits
    flags: Traits


def bodies(text: str) -> Iterator[tuple[str, str]]:
    """The name and the body of each function."""
    for document in re.split(r"^---.*$", text, flags=re.MULTILINE):
        if name := re.search(r"^name: +(.*)", document, re.MULTILINE):
            yield name[1].strip().strip("'\""), document.partition("\nbody:")[2]


def read(body: str) -> Code:
    """The traits and the flags in a function's body."""
    code, block = Code(Counter(), Counter()), ""
    for line in map(str.strip, body.splitlines()):
        if label := re.match(r"bb\.\d+", line):
            block = label[0]
        elif (parts := INSTRUCTION.match(line.partition(" :: ")[0])) and not parts[2].startswith("DBG_"):
            results, sources = (REGISTER.findall(part or "") for part in (parts[1], parts[3]))
            key = (next((reg.partition(".")[0] for _, reg in results if reg[0] == "%"), ""), parts[2])
            code.traits[key, block] += 1
            code.traits.update((key, reg) for _, reg in sources if reg[0] == "%")
            code.flags.update(
                (key, f"{flag} {reg}") for words, reg in results + sources for flag in words.split() if flag in FLAGS
            )
    return code


def compare(before: Code, reference: Code, ours: Code) -> tuple[int, list[Key]]:
    """How many instructions `reference` rewrites, and those of them whose rewrite `ours` does not make."""
    lost = before.traits - reference.traits
    known = {key for key, _ in before.traits}
    # Flags on an instruction that changed otherwise, or on new registers, belong to that other change.
    changed = {key for key, _ in lost + (reference.traits - before.traits)}
    steady = known - changed
    gained = Counter({flag: n for flag, n in (reference.flags - before.flags).items() if flag[0] in steady})
    kept = {key for key, _ in ours.traits}
    missed = lost - (before.traits - ours.traits)
    missed += Counter({flag: n for flag, n in (gained - (ours.flags - before.flags)).items() if flag[0] in kept})
    return len(instructions(lost + gained)), instructions(missed)


def instructions(traits: Traits) -> list[Key]:
    """The instructions that these traits belong to. Those without a result share a key, and count by their traits."""
    counts: Counter[Key] = Counter()
    for (key, _), count in traits.items():
        counts[key] = 1 if key[0] else max(counts[key], count)
    return list(counts.elements())
