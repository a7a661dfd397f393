"""How a search's time grows with its trials, when they are so small that snug's own work shows."""

import random
import statistics

from bench.harness import WORK, Result, run_job

FEW, MANY = 200, 2000
MOST_RATIO = 30


def search_seconds(trials: int) -> float:
    flags = ["--target=y", f"--n-trials={trials}", "--set=n_estimators=3"]
    timed = run_job("tune", WORK / "search_scaling.csv", *flags)
    if timed.json()["trials"] != trials:
        raise RuntimeError(f"the search of {trials} trials ended early")
    return timed.seconds


def search_scaling() -> list[Result]:
    draw = random.Random(1)
    points = [(draw.gauss(0, 1), draw.gauss(0, 1)) for _ in range(60)]
    rows = [f"{a:.3f},{b:.3f},{2 * a + b * b + draw.gauss(0, 1):.3f}\n" for a, b in points]
    (WORK / "search_scaling.csv").write_text("a,b,y\n" + "".join(rows))
    few, many = (statistics.median(search_seconds(trials) for _ in range(5)) for trials in (FEW, MANY))
    return [
        Result(
            f"tune, {MANY:,} trials against {FEW}",
            f"{many:.2f} s against {few:.2f} s: {many / few:.1f} times",
            f"at most {MOST_RATIO} times",
            many <= MOST_RATIO * few,
        )
    ]
