"""One peer's whole job in a process of its own: load a CSV with pyarrow, then fit. Imports are not timed.

Usage: python -m bench.peer LIBRARY TASK TRAIN_CSV TEST_CSV THREADS
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import lightgbm
import numpy as np
import pyarrow as pa
import pyarrow.csv
import xgboost
from numpy.typing import NDArray

TREES = 200
DEPTH = 6
RATE = 0.1

Array: TypeAlias = NDArray[Any]
Predictor: TypeAlias = Callable[[Array], Any]


def load(path: str) -> tuple[Array, Array]:
    table = pyarrow.csv.read_csv(path)
    features = np.empty((table.num_rows, table.num_columns - 1), dtype=np.float32, order="F")
    for index, column in enumerate(table.drop_columns("y").columns):
        features[:, index] = column.to_numpy()
    return features, table["y"].to_numpy()


def fit_xgboost(features: Array, labels: Array, task: str, threads: int) -> Predictor:
    objective = "reg:squarederror" if task == "regression" else "binary:logistic"
    settings = {"tree_method": "hist", "max_depth": DEPTH, "eta": RATE, "nthread": threads, "objective": objective}
    return xgboost.train(settings, xgboost.QuantileDMatrix(features, labels, nthread=threads), TREES).inplace_predict


def fit_lightgbm(features: Array, labels: Array, task: str, threads: int, **method: Any) -> Predictor:
    settings = {
        "objective": task,
        "max_depth": DEPTH,
        "num_leaves": 2**DEPTH,
        "learning_rate": RATE,
        "num_threads": threads,
        "verbosity": -1,
    }
    return lightgbm.train(settings | method, lightgbm.Dataset(features, labels), TREES).predict


PEERS: dict[str, Callable[[Array, Array, str, int], Predictor]] = {
    "xgboost": fit_xgboost,
    "lightgbm": fit_lightgbm,
    "lightgbm-quantised": partial(fit_lightgbm, use_quantized_grad=True),
}


def peak_bytes() -> int:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    return int(line.split()[1]) * 1024


def main() -> None:
    library, task, train_path, test_path, threads = sys.argv[1:]
    pa.set_cpu_count(int(threads))
    start = time.perf_counter()
    features, labels = load(train_path)
    loaded = time.perf_counter()
    predict = PEERS[library](features, labels, task, int(threads))
    fitted = time.perf_counter()
    peak = peak_bytes()
    features, labels = load(test_path)
    rmse = float(np.sqrt(np.mean((predict(features) - labels) ** 2)))
    print(json.dumps({"load": loaded - start, "fit": fitted - loaded, "peak_bytes": peak, "rmse": rmse}))


if __name__ == "__main__":
    main()
