"""How often a model is said to beat its naive rival, on panels of pure noise and on panels with a planted signal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bench.harness import WORK, Result, run_job

PANELS, ENTITIES, DAYS = 20, 12, 400
MOST_FALSE_WINS = 1
PLANTED = 1.0  # the signal's standard deviation, where the noise has 1

Panel: TypeAlias = NDArray[np.float64]  # [days, entities]


def independent(draw: np.random.Generator) -> Panel:
    return draw.standard_normal((DAYS, ENTITIES))


def heavy_tailed(draw: np.random.Generator) -> Panel:
    return draw.standard_t(3, (DAYS, ENTITIES)) / np.sqrt(3)


def with_common_factor(draw: np.random.Generator) -> Panel:
    """Any two entities have a correlation of 0.64."""
    return 0.8 * draw.standard_normal((DAYS, 1)) + 0.6 * independent(draw)


def persistent(shocks: Panel) -> Panel:
    """An autoregression with a memory of about five days, which a model can easily mistake for a signal."""
    values = shocks.copy()
    for day in range(1, DAYS):
        values[day] = 0.8 * values[day - 1] + 0.6 * shocks[day]
    return values


def prices(returns: Panel) -> Panel:
    return 100 * np.cumprod(1 + 0.01 * returns, axis=0)


def later_prices(returns: Panel) -> Panel:
    """Each day's signal moves the next day's price."""
    return prices(np.roll(returns, 1, axis=0))


@dataclass
class Kind:
    name: str
    noise: Callable[[np.random.Generator], Panel]
    target: Callable[[Panel], Panel]
    flags: tuple[str, ...] = ()


KINDS = [
    Kind("independent noise", independent, lambda values: 10 + values),
    Kind("heavy tails, in series of many sizes", heavy_tailed, lambda values: values * np.geomspace(1, 30, ENTITIES)),
    Kind("a common factor", with_common_factor, lambda values: values),
    Kind("two classes, with a common factor", with_common_factor, lambda values: (values > 0).astype(float)),
    Kind("random walks", independent, prices),
    Kind("5-day returns, with a common factor", with_common_factor, later_prices, ("--forward-return=5",)),
]


def beats_rival(kind: Kind, job: str, seed: int, strength: float) -> bool:
    draw = np.random.default_rng([seed, KINDS.index(kind), int(strength > 0)])
    signal = persistent(kind.noise(draw))
    target = kind.target(strength * signal + kind.noise(draw))
    rows = [
        f"e{entity},{np.datetime64('2020-01-01') + day},{signal[day, entity]:.4f},{target[day, entity]:.5f}\n"
        for day, entity in np.ndindex(DAYS, ENTITIES)
    ]
    (WORK / "verdicts.csv").write_text("entity,day,signal,y\n" + "".join(rows))
    flags = ["--target=y", "--time=day", "--entity=entity", "--known=signal", *kind.flags]
    if job == "backtest":
        flags += [f"--test-start={np.datetime64('2020-01-01') + DAYS // 2}", "--recalibrate-days=100"]
    else:
        flags += ["--valid-fraction=0.5", "--refit=false"]
    result = run_job(job, WORK / "verdicts.csv", *flags).json()
    return bool(result["verdict"]["beats"])


def verdicts() -> list[Result]:
    results = []
    for kind in KINDS:
        for job in ("backtest", "train"):
            false, true = (sum(beats_rival(kind, job, seed, size) for seed in range(PANELS)) for size in (0, PLANTED))
            results.append(
                Result(
                    f"{job}: {kind.name}",
                    f"{false} of {PANELS} panels of noise, and {true} of {PANELS} with a signal, beat their rival",
                    f"at most {MOST_FALSE_WINS}, and all",
                    false <= MOST_FALSE_WINS and true == PANELS,
                )
            )
    return results
