"""Forecasts of the public sets of series: accuracy, bands, speed against statsforecast, and ten times the series."""

import json
from pathlib import Path
from statistics import mean, median

import numpy as np
import pandas as pd

from bench.harness import MIB, ROOT, SNUG, WORK, Result, Timed, has_real_data, run, train, usable_threads
from bench.series_sets import PEER_SCORES, SeriesSet, read_sets

# Published MASE: of the winner of M4, and of the Monash archive's Theta and ETS.
TO_BEAT = {"m4_hourly": 0.893, "m3_monthly": 0.864, "m3_yearly": 2.774, "tourism_quarterly": 1.592}
ROLES = ["--target", "y", "--time", "t", "--entity", "series"]
PEER_PYTHON = ROOT / ".deps" / "statsforecast" / "bin" / "python"


def fit(data: SeriesSet, file: Path, *flags: object) -> Timed:
    return train(file, *ROLES, "--horizon", data.horizon, "--season", data.season, *flags)


def forecast(data: SeriesSet, *flags: object) -> tuple[pd.DataFrame, float]:
    """The forecasts, and the seconds of `snug train` and `snug predict` together."""
    seconds = fit(data, data.file("train"), *flags).seconds
    seconds += run(SNUG, "predict", WORK / "run", "--next", "--out", WORK / "next.csv").seconds
    return pd.read_csv(WORK / "next.csv"), seconds


def series_quality() -> list[Result]:
    if not has_real_data():
        return []
    peers = json.loads(PEER_SCORES.read_text())["sets"]
    ratios, coverages, over_weaker, over_ets = [], [], [], []
    for name, data in read_sets().items():
        blended, seconds = forecast(data, "--model", "auto", "--quantiles", "0.1,0.9")
        rows, scores = data.beside_actual(blended), data.score(blended)
        alone = {model: data.score(forecast(data, "--model", model)[0])["mase"] for model in ("ets", "theta")}
        theirs = {model: each["mase"] for model, each in peers[name].items()}
        ratios.append(scores["mase"] / TO_BEAT[name])
        coverages.append(float(rows["y"].between(rows["q0.1"], rows["q0.9"]).mean()))
        over_weaker.append(scores["mase"] / max(theirs.values()))
        over_ets.append(alone["ets"] / theirs["AutoETS"] - 1)
        print(
            f"{name}: auto's MASE {scores['mase']:.3f}, sMAPE {scores['smape']:.2f} in {seconds:.1f} s, and covers "
            f"{coverages[-1]:.1%}; ets {alone['ets']:.3f}, theta {alone['theta']:.3f}; statsforecast {theirs}"
        )
    ratio, coverage, weakest, excess = mean(ratios), mean(coverages), max(over_weaker), max(over_ets)
    return [
        Result("series: auto's MASE over the published, on average", f"{ratio:.3f}", "at most 1.00", ratio <= 1),
        Result("series: the same over the weaker of AutoETS and Theta, at worst", f"{weakest:.3f}", "1", weakest <= 1),
        Result("series: 80% bands cover, on average", f"{coverage:.1%}", "75 to 85%", 0.75 <= coverage <= 0.85),
        Result("series: ets' MASE against AutoETS', at worst", f"{excess:+.1%}", "at most +2%", excess <= 0.02),
    ]


def series_speed() -> list[Result]:
    """snug is timed from start to exit, with its validation, report and files. The peer's time is one warm call."""
    if not has_real_data():
        return []
    data = read_sets()["m3_monthly"]
    ets = [forecast(data, "--model", "ets") for _ in range(3)]
    peer = run(PEER_PYTHON, "-m", "bench.statsforecast_peer", data.name, usable_threads(), OMP_NUM_THREADS="1").json()
    ets_seconds, auto_seconds = median(each[1] for each in ets), forecast(data, "--model", "auto")[1]
    print(f"{data.name}: AutoETS {peer['seconds']:.1f} s, ets {ets_seconds:.2f} s, auto {auto_seconds:.1f} s")
    ets_speed, auto_speed = peer["seconds"] / ets_seconds, peer["seconds"] / auto_seconds
    excess = data.score(ets[0][0])["mase"] / peer["mase"] - 1
    return [
        Result("M3 monthly: ets' speed over AutoETS", f"{ets_speed:.1f}x", "5x", ets_speed >= 5),
        Result("M3 monthly: ets' MASE against AutoETS'", f"{excess:+.1%}", "within 2%", abs(excess) <= 0.02),
        Result("M3 monthly: auto's speed over AutoETS", f"{auto_speed:.1f}x", "1x", auto_speed >= 1),
    ]


def write_panel(count: int) -> Path:
    """Ten years of months for each series: a random walk of its own size, with a season of its own, and noise."""
    random, months = np.random.default_rng(0), 120
    levels = random.normal(6, 2, (count, 1)) + random.normal(0.002, 0.02, (count, months)).cumsum(axis=1)
    seasons = np.tile(random.normal(0, 0.1, (count, 12)), months // 12)
    values = np.exp(levels + seasons + random.normal(0, 0.05, (count, months)))
    index = pd.MultiIndex.from_product([range(count), range(1, months + 1)], names=["series", "t"])
    path = WORK / f"panel_{count}.csv"
    pd.DataFrame({"y": values.ravel()}, index).to_csv(path, float_format="%.5g")
    return path


def series_scaling() -> list[Result]:
    data, results = SeriesSet("panel", horizon=18, season=12), []
    for model, count in (("ets", 1000), ("auto", 300)):
        few, many = (fit(data, write_panel(size), "--model", model) for size in (count, 10 * count))
        peaks = [each.json()["peak_bytes"] / MIB for each in (few, many)]
        print(f"{model}: {few.seconds:.1f} to {many.seconds:.1f} s, {peaks[0]:.0f} to {peaks[1]:.0f} MiB")
        for name, ratio in (("time", many.seconds / few.seconds), ("memory", peaks[1] / peaks[0])):
            results.append(
                Result(f"{model}, ten times the series: {name}", f"{ratio:.1f}x", "at most 12x", ratio <= 12)
            )
    return results
