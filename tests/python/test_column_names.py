"""Settings that name columns, given as Python's own dicts and lists."""

import numpy as np
import pandas as pd
import pytest
import snug
from conftest import need_engine


@pytest.mark.parametrize("model", ["trees", "xgboost", "lightgbm"])
def test_constraints_by_name(model, tmp_path):
    need_engine("xgboost" if model == "trees" else model)
    area, age = np.divmod(np.arange(300) % 100, 10)
    homes = pd.DataFrame({"area, m²": area, "age": age, "price": area + 9 * (area % 2) - age + 9 * (age % 2)})
    settings = {"monotone_constraints": {"area, m²": 1, "age": -1}, "interaction_constraints": [["area, m²"], ["age"]]}
    run = snug.train(homes, target="price", model=model, n_estimators=30, out=tmp_path / "run", **settings)
    grid = np.asarray(run.predict(homes[:100])).reshape(10, 10)
    assert np.diff(grid, axis=0).min() >= 0
    assert np.diff(grid, axis=1).max() <= 0
    assert grid[9, 0] > grid[0, 9] + 5
