"""Which functions of an LLVM module have no loop."""

import random
import re
import subprocess
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

NAME = r'("[^"]*"|[-\w.$]+)'


def has_cycle(graph: dict[str, list[str]]) -> bool:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError:
        return True
    return False


def loop_free(module: Path) -> set[str]:
    """Those that neither have a loop nor reach one, or themselves, through calls."""
    text = subprocess.run(["opt-22", "-S", str(module)], capture_output=True, text=True, errors="replace", check=False).stdout
    bodies = dict(re.findall(rf"^define [^@\n]*@{NAME}\(.*?\n(.*?)^}}", text, re.MULTILINE | re.DOTALL))
    graph: dict[str, list[str]] = {}
    for name, body in bodies.items():
        parts = re.split(rf"^{NAME}:", body, flags=re.MULTILINE)
        blocks = {label: re.findall(rf"label %{NAME}", code) for label, code in zip(parts[1::2], parts[2::2])}
        graph[name] = [it for it in re.findall(rf"@{NAME}\(", body) if it in bodies] + [name] * has_cycle(blocks)

    def reached(name: str) -> dict[str, list[str]]:
        found, waiting = {}, [name]
        while waiting:
            if (it := waiting.pop()) not in found:
                found[it] = graph[it]
                waiting += graph[it]
        return found

    return {name.strip('"') for name in graph if not has_cycle(reached(name))}


def sampled(module: Path, most: int, dice: random.Random, to: Path) -> list[str]:
    """Writes a module with some of them, and all that they use. Gives their names."""
    names = sorted(loop_free(module))
    names = dice.sample(names, min(len(names), most))
    command = ["llvm-extract-22", "-S", "--recursive", *(f"--func={it}" for it in names), str(module), "-o", str(to)]
    # A pattern that matches no variable is an error.
    is_written = names and any(not subprocess.run(command + it, capture_output=True, check=False).returncode for it in (["--rglob=.*"], []))
    return names if is_written else []
