"""One peer's fit in a process of its own, with its default tree size. Binning is timed; imports and loading are not.

Usage: python -m bench.fit_peer PEER TASK TRAIN_CSV TEST_CSV ROUNDS THREADS
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import xgboost
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from bench.peer import Array, Predictor, load

RATE = 0.05


@dataclass
class Fit:
    task: str  # regression, binary or multiclass
    features: Array
    labels: Array
    rounds: int
    threads: int

    def class_count(self) -> dict[str, int]:
        return {"num_class": int(self.labels.max()) + 1} if self.task == "multiclass" else {}


def fit_xgboost(fit: Fit) -> Predictor:
    objectives = {"regression": "reg:squarederror", "binary": "binary:logistic", "multiclass": "multi:softprob"}
    settings = {"objective": objectives[fit.task], "eta": RATE, "nthread": fit.threads} | fit.class_count()
    rows = xgboost.QuantileDMatrix(fit.features, fit.labels, nthread=fit.threads)
    return xgboost.train(settings, rows, fit.rounds).inplace_predict


def fit_lightgbm(fit: Fit, **method: Any) -> Predictor:
    settings = {"objective": fit.task, "learning_rate": RATE, "num_threads": fit.threads, "verbosity": -1}
    rows = lightgbm.Dataset(fit.features, fit.labels)
    return lightgbm.train(settings | fit.class_count() | method, rows, fit.rounds).predict


def fit_scikit_learn(fit: Fit) -> Predictor:
    kind = HistGradientBoostingRegressor if fit.task == "regression" else HistGradientBoostingClassifier
    with threadpool_limits(fit.threads):
        model = kind(max_iter=fit.rounds, learning_rate=RATE, early_stopping=False).fit(fit.features, fit.labels)
    predict: Predictor = model.predict if fit.task == "regression" else model.predict_proba
    return (lambda rows: predict(rows)[:, 1]) if fit.task == "binary" else predict


PEERS: dict[str, Callable[[Fit], Predictor]] = {
    "xgboost": fit_xgboost,
    "lightgbm": fit_lightgbm,
    "lightgbm-quantised": partial(fit_lightgbm, use_quantized_grad=True),
    "scikit-learn": fit_scikit_learn,
}


def held_out_rmse(predictions: Array, labels: Array) -> float:
    """With a column for each class, the error is that of their probabilities."""
    truth = np.eye(predictions.shape[1])[labels] if predictions.ndim == 2 else labels
    return float(np.sqrt(np.mean((predictions - truth) ** 2)))


def main() -> None:
    peer, task, train_path, test_path, rounds, threads = sys.argv[1:]
    fit = Fit(task, *load(train_path), int(rounds), int(threads))
    start = time.perf_counter()
    predict = PEERS[peer](fit)
    seconds = time.perf_counter() - start
    features, labels = load(test_path)
    print(json.dumps({"fit": seconds, "rmse": held_out_rmse(predict(features), labels)}))


if __name__ == "__main__":
    main()
