"""One measurement of snug.torch, as JSON: python -m bench.adapt_trials sizes|growth|speed NET [BUDGET]."""

import json
import random
import re
import sys
import time
from collections.abc import Callable
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import median
from typing import Any

import snug.torch
from torch.nn.functional import cross_entropy

from bench.adapt_nets import CASES, Case, largest_difference, plain_step
from bench.allocator_peak import allocator_peak

HAND_PICKED_PARTS = (4, 5, 8, 16, 32)
RACES, FITTING_RACES, FITTING_SHARE = 4, 200, 32


def sizes(case: Case) -> dict[str, Any]:
    """The budget is a quarter of the plain loop's peak."""
    plain, optimizer, batch = case.make()
    budget = allocator_peak(plain, optimizer, partial(plain_step, plain, optimizer, *batch)) // 4
    ratios, differences = [], []
    choices: list[dict[str, Any]] = [{}, {"memory": budget}, {"memory": budget, "recompute": True}]
    for keywords in choices:
        model, optimizer, batch = case.make()
        step = snug.torch.adapt(model, optimizer, cross_entropy, batch, device="cpu", **keywords)
        ratios.append(step.plan.bytes / allocator_peak(model, optimizer, partial(step, *batch)))
        differences.append(largest_difference(model, plain))
    return {"budget": budget, "planned_over_peak": ratios, "difference": max(differences)}


def resident_bytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def growth(case: Case, budget: int) -> dict[str, Any]:
    """From before planning until after several steps."""
    model, optimizer, batch = case.make()
    before, start = resident_bytes("VmRSS"), time.perf_counter()
    step = snug.torch.adapt(model, optimizer, cross_entropy, batch, memory=budget, device="cpu")
    planning_seconds = time.perf_counter() - start
    for _ in range(4):
        step(*batch)
    return {"growth": resident_bytes("VmHWM") - before, "planning_seconds": planning_seconds}


def race(rivals: list[Callable[[], object]], rounds: int) -> list[list[float]]:
    """Each one's seconds. They take turns in shuffled orders, after a round that is not timed."""
    seconds: list[list[float]] = [[] for _ in rivals]
    draw = random.Random(0)
    for _ in range(rounds + 1):
        for rival, times in draw.sample(list(zip(rivals, seconds, strict=True)), len(rivals)):
            start = time.perf_counter()
            rival()
            times.append(time.perf_counter() - start)
    return [times[1:] for times in seconds]


def speed(case: Case, budget: int) -> dict[str, Any]:
    """The race that fits has a smaller batch, where a fixed cost shows more."""
    model, optimizer, batch = case.make()
    step = snug.torch.adapt(model, optimizer, cross_entropy, batch, memory=budget, device="cpu")
    by_hand = [partial(plain_step, model, optimizer, *batch, parts) for parts in HAND_PICKED_PARTS]
    ours, *theirs = map(min, race([partial(step, *batch), *by_hand], RACES))
    x, y = (part[: case.batch // FITTING_SHARE] for part in batch)
    fitting = snug.torch.adapt(model, optimizer, cross_entropy, (x, y), device="cpu")
    plain_loop = partial(plain_step, model, optimizer, x, y)
    adapted, plain, again = race([partial(fitting, x, y), plain_loop, plain_loop], FITTING_RACES)
    return {
        "micro_batch": step.plan.micro_batch,
        "seconds": ours,
        "seconds_by_parts": dict(zip(HAND_PICKED_PARTS, theirs, strict=True)),
        "over_best": min(theirs) / ours,
        "over_plain": median(map(truediv, adapted, plain)),
        "plain_over_itself": median(map(truediv, again, plain)),
    }


if __name__ == "__main__":
    trials: dict[str, Callable[..., object]] = {"sizes": sizes, "growth": growth, "speed": speed}
    print(json.dumps(trials[sys.argv[1]](CASES[sys.argv[2]], *map(int, sys.argv[3:]))))
