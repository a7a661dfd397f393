"""XGBoost doing a per-entity backtest's fits on snug's own features, one fit a core. Only the fits are timed.

Usage: python -m bench.backtest_peer FEATURES_CSV CONFIG_JSON TEST_START WORKERS
"""

import json
import multiprocessing
import sys
import time
from typing import Any

import numpy as np
import pandas as pd
import xgboost

STEP_DAYS = 7
MIN_HISTORY = 10

# Filled before the workers fork, so that no table is copied to them.
FITS: list[tuple[Any, Any, Any, Any]] = []
SETTINGS: dict[str, Any] = {}


def list_fits(frame: pd.DataFrame, test_start: pd.Timestamp) -> None:
    features = frame.iloc[:, 3:].to_numpy(np.float32)
    labels = frame["actual"].to_numpy(np.float32)
    folds = ((frame["time"] - test_start).dt.days // STEP_DAYS).to_numpy()
    for rows in frame.groupby("entity").indices.values():
        for fold in np.unique(folds[rows][folds[rows] >= 0]):
            train, test = rows[folds[rows] < fold], rows[folds[rows] == fold]
            if len(train) >= MIN_HISTORY:
                FITS.append((features[train], labels[train], features[test], test))


def fit(index: int) -> Any:
    features, labels, test_features, _ = FITS[index]
    settings = {**SETTINGS, "tree_method": "hist", "nthread": 1}
    rounds = settings.pop("n_estimators")
    booster = xgboost.train(settings, xgboost.QuantileDMatrix(features, labels, nthread=1), rounds)
    return booster.inplace_predict(test_features)


def main() -> None:
    path, settings, test_start, workers = sys.argv[1:]
    frame = pd.read_csv(path, parse_dates=["time"])
    SETTINGS.update(json.loads(settings))
    list_fits(frame, pd.Timestamp(test_start))
    with multiprocessing.get_context("fork").Pool(int(workers)) as pool:
        start = time.perf_counter()
        predictions = pool.map(fit, range(len(FITS)), chunksize=8)
        seconds = time.perf_counter() - start
    rows = np.concatenate([test for *_, test in FITS])
    first_tested = int((frame["time"] < pd.Timestamp(test_start)).sum())
    result = {
        "seconds": seconds,
        "fits": len(FITS),
        "rows": (rows - first_tested).tolist(),
        "predictions": np.concatenate(predictions).tolist(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
