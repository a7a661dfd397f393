"""Trees on two ranks of one thread, against one process of one thread. Times are of the whole command."""

import shutil
from dataclasses import dataclass
from statistics import median

from bench.harness import MIB, WORK, Result, measure
from bench.large_table import TRAINING, large_table

REPEATS = 3
LEAST_SPEED_UP = 1.7
MOST_MEMORY_SHARE = 0.6


@dataclass
class Training:
    seconds: float
    peak_bytes: int  # of the largest process
    model: bytes


def train_on(ranks: int) -> Training:
    shutil.rmtree(WORK / "run", ignore_errors=True)
    done = measure("train", large_table(), *TRAINING, "--threads=1", "--out", WORK / "run", ranks=ranks)
    return Training(done.seconds, done.peak_bytes, (WORK / "run" / "model.json").read_bytes())


def tree_ranks() -> list[Result]:
    alone, shared = zip(*([train_on(1), train_on(2)] for _ in range(REPEATS)), strict=True)
    if len({each.model for each in alone + shared}) != 1:
        raise RuntimeError("two ranks and one process gave different models")
    one, two = (median(each.seconds for each in runs) for runs in (alone, shared))
    whole, part = (max(each.peak_bytes for each in runs) for runs in (alone, shared))
    print(f"one process: {one:.2f} s, {whole / MIB:.0f} MiB; two ranks: {two:.2f} s, {part / MIB:.0f} MiB each")
    work = "the large table, two ranks against one"
    return [
        Result(f"{work}: speed", f"{one / two:.2f}x", f"{LEAST_SPEED_UP}x", one >= LEAST_SPEED_UP * two),
        Result(
            f"{work}: each rank's memory",
            f"{part / whole:.0%}",
            f"at most {MOST_MEMORY_SHARE:.0%}",
            part <= MOST_MEMORY_SHARE * whole,
        ),
    ]
