"""SHAP values of 300 trees of depth 6 over 50 columns, against XGBoost's pred_contribs on the same model."""

import numpy as np
import pandas as pd
import xgboost

from bench.harness import Result, usable_threads
from bench.predict_speed import race, train_and_open
from bench.speed import COLUMNS, ROWS, generate

EXPLAINED_ROWS = 5000


def explain_speed() -> list[Result]:
    """snug starts from a frame and ends with one. XGBoost's matrix is made beforehand."""
    data = generate("regression", ROWS, 1)
    ours, booster = train_and_open(data)
    booster.set_param({"nthread": usable_threads()})
    draw = np.random.default_rng(2)
    values = draw.standard_normal((EXPLAINED_ROWS, COLUMNS), dtype=np.float32)
    values[draw.random(values.shape) < 0.02] = np.nan
    frame, matrix = pd.DataFrame(values, columns=[f"x{index}" for index in range(COLUMNS)]), xgboost.DMatrix(values)
    calls = {"snug": ours.explain, "XGBoost": lambda rows: booster.predict(rows, pred_contribs=True)}
    deviation = pd.read_csv(data, usecols=["y"], engine="pyarrow")["y"].std()
    gap = np.abs(ours.explain(frame).to_numpy() - calls["XGBoost"](matrix)).max() / deviation
    seconds = race(calls, {"snug": [frame], "XGBoost": [matrix]})
    print(
        "SHAP values:",
        ", ".join(f"{name} {each / EXPLAINED_ROWS * 1e6:.1f} µs a row" for name, each in seconds.items()),
    )
    ratio = seconds["XGBoost"] / seconds["snug"]
    return [
        Result("SHAP values: speed over XGBoost", f"{ratio:.1f}x", "2x", ratio >= 2),
        Result("SHAP values: largest difference, in the target's deviations", f"{gap:.1e}", "1e-5", gap <= 1e-5),
    ]
