"""`--quantiles`: coverage over NBA seasons, walked forward, and pinball loss against LightGBM's quantile models."""

import time
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import mean_pinball_loss

from bench.backtest import GAME_LOGS, ROLES, walk
from bench.harness import REAL_DATA, WORK, Result, has_real_data, usable_threads
from bench.public_tables import Split, geometric_mean, read_index, score_snug, split_table
from bench.tables import predict

LEVELS = (0.1, 0.5, 0.9)
QUANTILES = ("--quantiles", ",".join(map(str, LEVELS)))
# Each test starts about a month into its season.
SEASONS: dict[str, tuple[Path, list[object]]] = {
    "2023-24": (GAME_LOGS, [*ROLES, "--test-start", "2023-11-24"]),
    "2018-19": (
        REAL_DATA / "nba-dfs" / "df_2018-19.csv",
        ["--target", "FPTS", "--entity", "Name", "--time", "Date", "--test-start", "2018-11-16"],
    ),
}


def bands_season() -> list[Result]:
    """Coverage is counted from predictions.csv, and also in each fifth of the rows by their prediction."""
    results = []
    for name, (data, flags) in SEASONS.items() if has_real_data() else ():
        walk(data, *flags, "--recalibrate-days", 14, *QUANTILES)
        rows = pd.read_csv(WORK / "run" / "predictions.csv")
        covered = rows["actual"].between(rows["q0.1"], rows["q0.9"])
        fifths = covered.groupby(pd.qcut(rows["prediction"], 5), observed=True).mean()
        print(f"{name}: {len(rows):,} rows; from the lowest predictions up, {', '.join(map('{:.1%}'.format, fifths))}")
        share = float(covered.mean())
        results.append(Result(f"NBA {name}: 80% bands cover", f"{share:.1%}", "78 to 82%", 0.78 <= share <= 0.82))
    return results


def score(split: Split, quantiles: pd.DataFrame) -> tuple[float, float]:
    """The mean pinball loss, and the share that the outer levels cover."""
    actual, columns = split.test[split.target].to_numpy(), quantiles.to_numpy().T
    losses = [mean_pinball_loss(actual, each, alpha=level) for each, level in zip(columns, LEVELS, strict=True)]
    return float(np.mean(losses)), float(np.mean((actual >= columns[0]) & (actual <= columns[-1])))


def predict_with_lightgbm(split: Split, threads: int) -> pd.DataFrame:
    """A model for each level, stopped early on a fifth of the rows and then refitted on all, and sorted."""
    features = pd.concat([split.train, split.test]).drop(columns=split.target)
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    features.columns = [f"c{index}" for index in range(features.shape[1])]
    rows, labels = len(split.train), split.train[split.target]
    cut, columns = 4 * rows // 5, []
    for level in LEVELS:
        settings = {"objective": "quantile", "alpha": level, "num_threads": threads, "verbosity": -1}
        learnt = lightgbm.Dataset(features[:cut], labels[:cut])
        valid = [lightgbm.Dataset(features[cut:rows], labels[cut:], reference=learnt)]
        stopped = lightgbm.train(settings, learnt, 2000, valid, callbacks=[lightgbm.early_stopping(50, verbose=False)])
        model = lightgbm.train(settings, lightgbm.Dataset(features[:rows], labels), stopped.best_iteration)
        columns.append(model.predict(features[rows:]))
    return pd.DataFrame(np.sort(np.column_stack(columns), axis=1))


def bands_tables() -> list[Result]:
    if not has_real_data():
        return []
    ratios, coverages, threads = [], [], usable_threads()
    for split in (split_table(name) for name, entry in read_index().items() if entry["task"] == "regression"):
        seconds = score_snug(split, *QUANTILES)[1].seconds
        ours = score(split, predict(WORK / "test.csv")[[f"q{level}" for level in LEVELS]])
        start = time.perf_counter()
        theirs = score(split, predict_with_lightgbm(split, threads))
        print(
            f"{split.name}: snug's pinball {ours[0]:.5g}, covering {ours[1]:.1%}, in {seconds:.1f} s; LightGBM's "
            f"{theirs[0]:.5g}, covering {theirs[1]:.1%}, in {time.perf_counter() - start:.1f} s"
        )
        ratios.append(ours[0] / theirs[0])
        coverages.append(ours[1])
    ratio, coverage = geometric_mean(ratios), float(np.mean(coverages))
    return [
        Result(f"{len(ratios)} tables: pinball loss over LightGBM's", f"{ratio:.3f}", "at most 1", ratio <= 1),
        Result(f"{len(ratios)} tables: 80% bands cover", f"{coverage:.1%}", "75 to 85%", 0.75 <= coverage <= 0.85),
    ]
