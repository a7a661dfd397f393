"""A run's model.json in XGBoost's own package, by the routes of examples/load_in_xgboost.py."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snug


@pytest.fixture
def route(imported):
    return imported("xgboost", "load_in_xgboost")


@pytest.fixture
def rich(frame):
    """Has a column for each way of encoding one, and y follows them all."""
    step = np.random.default_rng(2).integers(4, size=(6, len(frame)))
    return frame.assign(
        constant=1,
        sold=pd.Timestamp("2024-03-01", tz="+09:00") + pd.to_timedelta(step[0], "D"),
        stamp=1.7e9 + step[1] / 2,
        code=np.array([3, 10**10, 10**10 + 1, 10**10 + 2])[step[2]],
        tiny=step[3] * 1e-30,
        flag=step[4] > 1,
        wait=pd.to_timedelta(step[5], "min"),
        y=frame["y"] + 3 * step.sum(axis=0),
    )


@pytest.mark.parametrize("model", ["trees", "xgboost"])
@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_a_frame_with_some_of_the_categories(route, rich, model, shift):
    run = snug.train(rich.assign(y=rich["y"] + shift), "y", model=model, n_estimators=30, threads=1)
    some = rich[rich["colour"] != "green"].replace({"colour": {"red": "red" if shift else "unseen"}})
    some = some.astype({"colour": "category"}).iloc[:, ::-1]
    assert route.predict(run, some) - shift == pytest.approx(run.predict(some) - shift, abs=1e-3)


def test_probabilities(route, frame):
    run = snug.train(frame.assign(y=frame["y"] // 20), "y", n_estimators=10)
    assert route.predict(run, frame) == pytest.approx(run.predict_proba(frame), abs=1e-5)


@pytest.mark.parametrize("shift", [0, 1.7e9])
def test_a_backtests_features_agree_with_its_model(route, frame, shift):
    """The file numbers categories as they come, and the model by how common they are."""
    rows = frame.assign(day=pd.date_range("2023-01-01", periods=len(frame)), y=frame["y"] + shift)
    rows.loc[0, "colour"], rows.loc[5, "colour"] = '=rare, "odd"', None
    rows.loc[len(rows) - 1, "y"] = np.nan
    roles = {"time": "day", "known": ["x", "colour"], "test_start": "2024-01-01"}
    run = snug.backtest(rows, "y", save_models=True, save_features=True, n_estimators=30, **roles)
    expected = run.predict(rows) - shift
    assert route.predict(run, route.read_features(run)) - shift == pytest.approx(expected, abs=1e-3)
    numbers = pd.read_csv(Path(run, "features.csv"))["colour"]
    assert not np.array_equal(numbers, route.encode(run, route.read_features(run))[:, 1], equal_nan=True)


@pytest.mark.parametrize("settings", [{}, {"model": "xgboost", "bags": 2, "n_estimators": 5}])
def test_an_average_of_bags(route, frame, settings):
    run = snug.train(frame, "y", threads=1, **settings)
    assert route.predict(run, frame) == pytest.approx(run.predict(frame), abs=1e-3)
    run = snug.train(frame.assign(y=frame["y"] // 20), "y", threads=1, **settings)
    assert route.predict(run, frame) == pytest.approx(run.predict_proba(frame), abs=1e-5)
