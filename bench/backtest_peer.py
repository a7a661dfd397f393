"""A library doing a per-entity backtest's fits on snug's own features, one fit a core. Only the fits are timed.

Usage: python -m bench.backtest_peer LIBRARY FEATURES_CSV CONFIG_JSON TEST_START WORKERS
"""

import json
import multiprocessing
import sys
import time
from typing import Any

import lightgbm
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


def fit_xgboost(index: int) -> Any:
    features, labels, test_features, _ = FITS[index]
    settings = {**SETTINGS, "tree_method": "hist", "nthread": 1}
    rounds = settings.pop("n_estimators")
    booster = xgboost.train(settings, xgboost.QuantileDMatrix(features, labels, nthread=1), rounds)
    return booster.inplace_predict(test_features)


def fit_lightgbm(index: int) -> Any:
    """It knows XGBoost's names. The other settings lift limits that XGBoost does not have."""
    features, labels, test_features, _ = FITS[index]
    settings = {**SETTINGS, "objective": "l2", "num_leaves": 2 ** SETTINGS["max_depth"], "reg_lambda": 1}
    settings |= {"min_data_in_leaf": int(SETTINGS["min_child_weight"]), "min_data_in_bin": 1, "bagging_freq": 1}
    settings |= {"num_threads": 1, "force_col_wise": True, "verbosity": -1}
    rounds = settings.pop("n_estimators")
    booster = lightgbm.train(settings, lightgbm.Dataset(features, labels), rounds, keep_training_booster=True)
    return booster.predict(test_features, num_threads=1)


LIBRARIES = {"XGBoost": fit_xgboost, "LightGBM": fit_lightgbm}


def main() -> None:
    library, path, settings, test_start, workers = sys.argv[1:]
    frame = pd.read_csv(path, parse_dates=["time"])
    SETTINGS.update(json.loads(settings))
    list_fits(frame, pd.Timestamp(test_start))
    with multiprocessing.get_context("fork").Pool(int(workers)) as pool:
        start = time.perf_counter()
        predictions = pool.map(LIBRARIES[library], range(len(FITS)), chunksize=8)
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
