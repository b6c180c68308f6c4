"""The driver of the scripts that weaken one wait at a time, and hold `hazards` against the model."""

import json
import os
import random
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from .packages import release_build

program = cache(release_build)


def wavecheck(*words, data=None):
    """What the command prints."""
    return subprocess.run([program(), *words], input=data, capture_output=True).stdout


def status(*words, refused=None):
    """The command's verdict. That it gives none is an error, unless `refused` says what that counts as."""
    printed = wavecheck(*words, "--json", "--jobs=1")
    return json.loads(printed)["status"] if printed or not refused else refused


def add_arguments(parser):
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())


def print_table(heading, counts):
    """A row for each pair that was counted."""
    rows = (f"| {first} | {second} | {count} |" for (first, second), count in sorted(counts.items()))
    print(f"| {heading} |\n|---|---|--:|", *rows, sep="\n", flush=True)


def run(arguments, targets, trial):
    """Prints the table. Returns whether `hazards` caught some change that the model sees, and passed none.

    `trial(dice, target, folder)` makes one change. It returns the verdicts of `hazards` and of the model, and the change in words.
    """

    def one(seed):
        with tempfile.TemporaryDirectory() as folder:
            said, seen, change = trial(random.Random(seed), targets[seed % len(targets)], Path(folder))
        if said != "fault":
            print(f"{said}, model: {seen}; {change}", file=sys.stderr)
        return said, seen

    with ThreadPoolExecutor(arguments.jobs) as pool:
        counts = Counter(pool.map(one, range(arguments.count)))
    print_table("hazards | The model | Changes", counts)
    return counts["fault", "fault"] > 0 and not counts["holds", "fault"]
