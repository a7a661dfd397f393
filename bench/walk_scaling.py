"""How a sliding backtest's time grows with its steps, when its fits are so small that snug's own work shows."""

import random
import statistics

from bench.harness import WORK, Result, run_job

FEW, MANY = 50_000, 500_000
WINDOW, REFIT_STEP = 100, 20
MOST_RATIO = 12


def backtest_seconds(steps: int) -> float:
    walk = [f"--test-start={WINDOW}", f"--train-days={WINDOW}", f"--recalibrate-days={REFIT_STEP}"]
    flags = ["--target=y", "--time=step", *walk, "--set=n_estimators=3"]
    timed = run_job("backtest", WORK / f"walk_scaling_{steps}.csv", *flags)
    if timed.json()["fits"] != (steps - WINDOW) // REFIT_STEP:
        raise RuntimeError(f"the backtest of {steps} steps left out some fits")
    return timed.seconds


def walk_scaling() -> list[Result]:
    draw = random.Random(1)
    for steps in (FEW, MANY):
        rows = [f"{step},{draw.gauss(0, 1):.3f}\n" for step in range(steps)]
        (WORK / f"walk_scaling_{steps}.csv").write_text("step,y\n" + "".join(rows))
    few, many = (statistics.median(backtest_seconds(steps) for _ in range(3)) for steps in (FEW, MANY))
    return [
        Result(
            f"sliding backtest, {MANY:,} steps against {FEW:,}",
            f"{many:.2f} s against {few:.2f} s: {many / few:.1f} times",
            f"at most {MOST_RATIO} times",
            many <= MOST_RATIO * few,
        )
    ]
