"""Held-out loss of the default MLP against scikit-learn's, on scaled data."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bench.harness import Result, has_real_data
from bench.quality import TABLES, Table, predict_snug

SPLITS = 5


def predict_sklearn(table: Table, training: pd.DataFrame, test: pd.DataFrame, **settings: Any) -> Any:
    scaling = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if table.classes:
        net = MLPClassifier(**settings)
    else:
        net = TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())
    labels = training[table.target]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = make_pipeline(scaling, net).fit(
            training.drop(columns=table.target), np.unique(labels, return_inverse=True)[1] if table.classes else labels
        )
    return (model.predict_proba if table.classes else model.predict)(test.drop(columns=table.target))


def compare(table: Table) -> Result:
    """The peer is the better of scikit-learn's defaults and the same with early stopping."""
    frame = table.read()
    loss = log_loss if table.classes else root_mean_squared_error
    losses = []
    for seed in range(SPLITS):
        training, test = train_test_split(frame, test_size=0.2, random_state=seed)
        ours = predict_snug(table, training, test, "--model", "mlp")
        theirs = [predict_sklearn(table, training, test, early_stopping=on, random_state=seed) for on in (False, True)]
        losses.append([loss(test[table.target], predictions) for predictions in (ours, *theirs)])
    means = np.mean(losses, axis=0)
    print(f"{table.name}, mlp: snug {means[0]:.5g}, scikit-learn {means[1]:.5g}, with early stopping {means[2]:.5g}")
    excess = means[0] / min(means[1:]) - 1
    work = f"{table.name}, default MLP: held-out loss against scikit-learn's"
    return Result(work, f"{excess:+.1%}", "no worse", excess <= 0)


def net_quality() -> list[Result]:
    return [compare(table) for table in TABLES if table.name in ("housing", "adult")] if has_real_data() else []
