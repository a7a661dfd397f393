"""snug.torch on three modules: at a quarter of their unsplit memory, and when everything fits."""

import sys
from typing import Any

from bench.harness import MIB, ROOT, SNUG, Result, run

NETS = ("mlp", "resnet", "transformer")
MOST_DIFFERENCE, SPARE_MIB, LEAST_SPEED, MOST_OVER, MOST_SLOWDOWN = 1e-5, 150, 0.8, 1.25, 1.02


def measure(*words: object) -> Any:
    """Each in a fresh process."""
    variables = {"PYTHONPATH": str(ROOT / "python"), "SNUG_LIBRARY": str(SNUG.with_name("libsnug.so"))}
    return run(sys.executable, "-m", "bench.adapt_trials", *words, **variables).json()


def adapt_net(name: str) -> list[Result]:
    sizes = measure("sizes", name)
    budget, ratios = sizes["budget"], sizes["planned_over_peak"]
    growth, speed = measure("growth", name, budget), measure("speed", name, budget)
    print(f"{name}: {sizes | growth | speed}")
    return [
        Result(
            f"{name} in {budget / MIB:.0f} MiB: largest difference of a weight",
            f"{sizes['difference']:.1e}",
            f"at most {MOST_DIFFERENCE}",
            sizes["difference"] <= MOST_DIFFERENCE,
        ),
        Result(
            f"{name}: growth of the process's peak",
            f"{growth['growth'] / MIB:.0f} MiB",
            f"at most {budget / MIB + SPARE_MIB:.0f} MiB",
            growth["growth"] <= budget + SPARE_MIB * MIB,
        ),
        Result(
            f"{name}: speed, of the best split by hand",
            f"{speed['over_best']:.0%}",
            f"at least {LEAST_SPEED:.0%}",
            speed["over_best"] >= LEAST_SPEED,
        ),
        Result(
            f"{name}: planned bytes over the peak, whole, split and recomputed",
            ", ".join(f"{ratio:.2f}" for ratio in ratios),
            f"1 to {MOST_OVER}",
            all(1 <= ratio <= MOST_OVER for ratio in ratios),
        ),
        Result(
            f"{name}: time over the plain loop's, when it fits",
            f"{speed['over_plain']:.3f} (the plain loop over itself: {speed['plain_over_itself']:.3f})",
            f"under {MOST_SLOWDOWN}",
            speed["over_plain"] < MOST_SLOWDOWN,
        ),
    ]


def adapt() -> list[Result]:
    return [result for name in NETS for result in adapt_net(name)]
