"""Held-out loss of `--model trees` on real tables, against XGBoost and LightGBM at rate 0.05 with early stopping."""

from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split

from bench.harness import REAL_DATA, WORK, Result, has_real_data, train, usable_threads
from bench.tables import predict

SPLITS = 20
RATE = 0.05
MOST_ROUNDS = 5000
PATIENCE = 50


@dataclass
class Table:
    name: str
    path: str
    target: str
    classes: bool
    header: bool = True
    # The peers are spared these columns of names and ids. snug gets them, and must cope by itself.
    identifiers: tuple[str, ...] = ()

    def read(self) -> pd.DataFrame:
        frame = pd.read_csv(
            REAL_DATA / self.path, header=0 if self.header else None, skipinitialspace=True, na_values="?"
        )
        return frame if self.header else frame.rename(columns=lambda index: f"c{index + 1}")


TABLES = [
    Table("housing", "housing/housing.csv", "median_house_value", classes=False),
    Table("adult", "adult/adult-train.csv", "c15", classes=True, header=False),
    Table("titanic", "titanic/train.csv", "Survived", True, identifiers=("PassengerId", "Name", "Ticket", "Cabin")),
    Table("penguins", "penguins/penguins.csv", "species", classes=True),
]


def predict_snug(table: Table, training: pd.DataFrame, test: pd.DataFrame, *flags: object) -> Any:
    training.to_csv(WORK / "train.csv", index=False)
    test.to_csv(WORK / "test.csv", index=False)
    train(WORK / "train.csv", "--target", table.target, *flags)
    output = predict(WORK / "test.csv")
    if not table.classes:
        return output["prediction"].to_numpy()
    probabilities = output[[f"p_{label}" for label in sorted(training[table.target].unique())]].to_numpy()
    return probabilities / probabilities.sum(axis=1, keepdims=True)


def predict_peers(table: Table, features: pd.DataFrame, labels: Any, rows: Any, test_rows: Any, seed: int) -> list[Any]:
    """Like snug, each holds out a fifth of its training rows to find the stopping point."""
    fit, stop = train_test_split(
        rows, test_size=0.2, random_state=seed, stratify=labels[rows] if table.classes else None
    )
    shared = {"n_estimators": MOST_ROUNDS, "learning_rate": RATE, "n_jobs": usable_threads()}
    first: Any = (xgboost.XGBClassifier if table.classes else xgboost.XGBRegressor)(
        early_stopping_rounds=PATIENCE, enable_categorical=True, **shared
    )
    first.fit(features.iloc[fit], labels[fit], eval_set=[(features.iloc[stop], labels[stop])], verbose=False)
    second: Any = (lightgbm.LGBMClassifier if table.classes else lightgbm.LGBMRegressor)(
        early_stopping_rounds=PATIENCE, verbosity=-1, **shared
    )
    second.fit(features.iloc[fit], labels[fit], eval_X=features.iloc[stop], eval_y=labels[stop])
    test = features.iloc[test_rows]
    return [model.predict_proba(test) if table.classes else model.predict(test) for model in (first, second)]


def compare(table: Table) -> Result:
    frame = table.read()
    features = frame.drop(columns=[table.target, *table.identifiers])
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    labels = frame[table.target].to_numpy()
    if table.classes:
        labels = np.unique(labels, return_inverse=True)[1]
    loss = log_loss if table.classes else root_mean_squared_error
    by_split = []
    for seed in range(SPLITS):
        rows, test_rows = train_test_split(
            np.arange(len(frame)), test_size=0.2, random_state=seed, stratify=labels if table.classes else None
        )
        ours = predict_snug(table, frame.iloc[rows], frame.iloc[test_rows], "--model=trees")
        theirs = predict_peers(table, features, labels, rows, test_rows, seed)
        by_split.append([loss(labels[test_rows], predictions) for predictions in (ours, *theirs)])
    losses = np.array(by_split)
    means = losses.mean(axis=0)
    best = 1 + int(np.argmin(means[1:]))
    standard_error = np.std(losses[:, 0] - losses[:, best], ddof=1) / np.sqrt(SPLITS)
    excess, allowed = means[0] / means[best] - 1, max(0.02, 2 * standard_error / means[best])
    print(f"{table.name}: snug {means[0]:.5g}, xgboost {means[1]:.5g}, lightgbm {means[2]:.5g}")
    work = f"{table.name}, --model trees: held-out loss against the better peer's"
    return Result(work, f"{excess:+.1%}", f"at most {allowed:+.1%}", excess <= allowed)


def quality() -> list[Result]:
    return [compare(table) for table in TABLES] if has_real_data() else []
