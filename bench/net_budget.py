"""The benchmark transformer at a batch of 2,048 under a small budget, against the same with no limit."""

import math
from statistics import median, pstdev
from typing import Any

import pandas as pd

from bench.harness import MIB, Result, train
from bench.nets import TRANSFORMER, make_series
from bench.tables import predict

BATCH, STEPS, SEEDS, BUDGET_MIB = 2048, 20, 5, 96
ROWS = 4 * BATCH


def fit(seed: int, *flags: object) -> tuple[Any, list[float]]:
    sizes = ["--batch-size", BATCH, "--epochs", STEPS * BATCH // ROWS, "--valid-fraction=0", "--seed", seed, "--no-gpu"]
    result = train(make_series(ROWS), "--target=y", "--model=transformer", *TRANSFORMER, *sizes, *flags).json()
    return result, list(predict(make_series(ROWS))["prediction"])


def net_budget() -> list[Result]:
    """Left alone the planner splits the batch in the same way, so agreement is with a run that is told not to."""
    spread = pstdev(pd.read_csv(make_series(ROWS))["y"])
    peaks, speeds, differences = [], [], []
    for seed in range(SEEDS):
        tight, found = fit(seed, "--memory", f"{BUDGET_MIB}M")
        free, _ = fit(seed)
        whole, wanted = fit(seed, f"--set=micro_batch={BATCH}")
        peaks.append(tight["peak_bytes"] / MIB)
        speeds.append(min(free["seconds"]["fit"], whole["seconds"]["fit"]) / tight["seconds"]["fit"])
        differences.append(math.dist(found, wanted) / math.sqrt(ROWS) / spread)
    print(f"net budget: unsplit, the same training peaks at {whole['peak_bytes'] / MIB:,.0f} MiB")
    name = f"transformer, batch {BATCH:,} in {BUDGET_MIB} MiB"
    return [
        Result(f"{name}: peak", f"{max(peaks):.0f} MiB", f"{BUDGET_MIB} MiB", max(peaks) <= BUDGET_MIB),
        Result(f"{name}: share of its best speed", f"{median(speeds):.0%}", "70%", median(speeds) >= 0.7),
        Result(f"{name}: difference from unsplit", f"{median(differences):.0e}", "1e-03", median(differences) < 1e-3),
    ]
