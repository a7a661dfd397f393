"""The public tables that accuracy is measured on: their two halves, the split of each, and the test loss."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bench.harness import REAL_DATA, ROOT, WORK, Timed, train
from bench.tables import predict

FOLDER = REAL_DATA / "tables"
AUTOGLUON_LOSSES = ROOT / "bench" / "autogluon.json"
# snug's defaults were chosen on these. The rest are held out.
DESIGN_HALF = ("airfoil", "wine_quality", "ames", "amazon_access", "blood", "credit_default", "spambase", "cmc")
LEAST_PROBABILITY = 1e-15


@dataclass
class Split:
    """A shuffled two thirds of a table to train on, and the rest to test on."""

    name: str
    target: str
    is_regression: bool
    train: pd.DataFrame
    test: pd.DataFrame

    @property
    def half(self) -> str:
        return "design" if self.name in DESIGN_HALF else "held-out"

    @property
    def classes(self) -> list[Any]:
        return sorted(self.train[self.target].unique())

    def loss(self, predictions: Any) -> float:
        """RMSE; or log loss, of probabilities with a column for each of `classes`."""
        truth = self.test[self.target].to_numpy()
        if self.is_regression:
            return float(np.sqrt(np.mean((predictions - truth) ** 2)))
        is_true_class = truth[:, None] == np.array(self.classes)[None, :]
        return float(-np.mean(np.log(np.maximum((predictions * is_true_class).sum(axis=1), LEAST_PROBABILITY))))


def read_index() -> dict[str, dict[str, str]]:
    with (FOLDER / "index.tsv").open() as file:
        return {row["name"]: row for row in csv.DictReader(file, delimiter="\t")}


def split_table(name: str, seed: int = 0) -> Split:
    entry = read_index()[name]
    frame = pd.read_csv(FOLDER / f"{name}.csv.gz", keep_default_na=False, na_values=[""])
    frame = frame.iloc[np.random.default_rng(seed).permutation(len(frame))]
    cut = 2 * len(frame) // 3
    return Split(name, entry["target"], entry["task"] == "regression", frame.iloc[:cut], frame.iloc[cut:])


def score_snug(split: Split, *flags: object) -> tuple[float, Timed]:
    """The test loss of `snug train` with these flags, and that command's time and JSON."""
    split.train.to_csv(WORK / "train.csv", index=False)
    split.test.to_csv(WORK / "test.csv", index=False)
    task = "regression" if split.is_regression else "classification"
    trained = train(WORK / "train.csv", "--target", split.target, "--task", task, *flags)
    output = predict(WORK / "test.csv")
    columns = "prediction" if split.is_regression else [f"p_{label}" for label in split.classes]
    return split.loss(output[columns].to_numpy()), trained


def geometric_mean(ratios: Iterable[float]) -> float:
    return float(np.exp(np.mean(np.log(list(ratios)))))
