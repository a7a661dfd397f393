"""A Run keeps its model open, and predicts records as it does frames."""

import copy
import pickle
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snug
from conftest import BUILD, ROOT, need_engine

SAVED = ROOT / "tests" / "saved_runs"


@pytest.mark.parametrize("saved", sorted(SAVED.glob("*/")), ids=lambda run: run.name)
def test_a_loaded_run_outlives_its_folder_in_threads_and_in_a_pickle(saved):
    timed = (saved / "history.csv").exists()
    has_images = "cnn" in saved.name or "backbone" in saved.name
    path = SAVED / ("slate.csv" if timed else "../pytorch/photos.csv" if has_images else "rows.csv")
    run = snug.load(shutil.copytree(saved, "run"))
    shutil.rmtree("run")
    try:
        expected = run.predict(path)
    except snug.BadInputError:
        need_engine(run["engine"])
        raise
    written = pd.read_csv(saved / "expected.csv")
    if len(run.classes):
        assert run.predict_proba(path) == pytest.approx(written.filter(regex="^p_").to_numpy(), rel=1e-4, abs=1e-6)
    else:
        assert expected == pytest.approx(written["prediction"].to_numpy(), rel=1e-5)
    rows = pd.read_csv(path)
    if image := run["settings"].get("image"):
        rows[image] = [str(path.parent / name) for name in rows[image]]
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(run.predict, [rows.to_dict("records")] * 12 + [rows] * 4):
            assert np.array_equal(found, expected)
    restored = pickle.loads(pickle.dumps(run))
    assert restored == run
    assert np.array_equal(restored.predict(rows), expected)
    if timed:
        assert restored.predict_next() == restored.predict_next() == snug.load(saved).predict_next()


def test_another_run_can_be_named():
    rows, other = SAVED / "rows.csv", SAVED / "v1_mlp"
    assert np.array_equal(snug.load(SAVED / "v1_trees").predict(rows, run=other), snug.load(other).predict(rows))


def test_a_pickle_of_format_1_still_opens():
    run = pickle.loads((ROOT / "tests" / "saved_pickles" / "v1_trees.pickle").read_bytes())
    written = pd.read_csv(SAVED / "v1_trees" / "expected.csv")["prediction"].to_numpy()
    assert run.predict(SAVED / "rows.csv") == pytest.approx(written, rel=1e-5)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_records_and_series_are_predicted_as_their_frame_is(frame, classes):
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["y"].round(), "D")
    frame["large"] = frame["y"] > 20
    target = frame.pop("y")
    run = snug.train(frame, pd.qcut(target, classes, labels=list("abc")[:classes]) if classes else target)
    expected, records = run.predict(frame), frame.to_dict("records")
    assert frame["x"][:60].isna().any()
    for row in range(60):
        without_nan = {name: None if pd.isna(value) else value for name, value in records[row].items()}
        for record in (records[row], without_nan, frame.iloc[row]):
            found = run.predict(record)
            assert (found.dtype, found.tolist()) == (expected.dtype, [expected[row]])
    sparse = [{name: value for name, value in record.items() if not pd.isna(value)} for record in records]
    assert np.array_equal(run.predict(sparse), expected)
    assert np.array_equal(run.predict(sparse[:60]), expected[:60])
    assert np.array_equal(run.predict(records[0], threads=1), expected[:1])
    if classes:
        assert np.array_equal(run.predict_proba(records[:5]), run.predict_proba(frame)[:5])


def test_a_bad_record_is_named_and_an_unseen_category_is_logged(frame, caplog):
    run = snug.train(frame, "y", n_estimators=5)
    with pytest.raises(snug.BadInputError, match="colour"):
        run.predict({"x": 1, "noise": 2})
    with pytest.raises(snug.BadInputError, match="tall"):
        run.predict({"x": "tall", "colour": "red", "noise": 2})
    with pytest.raises(snug.BadInputError, match="no fields"):
        run.predict([{}])
    assert run.predict({"x": 1, "colour": "mauve", "noise": 2}) == run.predict({"x": 1, "colour": None, "noise": 2})
    assert '"mauve"' in caplog.text


def test_records_go_through_the_runs_query(frame):
    run = snug.train(frame, "y", query="SELECT 2 * x AS twice, y FROM data WHERE x > 3", n_estimators=5)
    assert np.array_equal(run.predict(frame[:9].to_dict("records")), run.predict(frame[:9]))
    assert len(run.predict(frame[:9])) == (frame["x"][:9] > 3).sum() < 9


def test_a_trained_run_is_copied_with_its_model(frame):
    run = copy.deepcopy(snug.train(frame, "y", n_estimators=5, out="run"))
    expected = snug.load("run").predict(frame)
    shutil.rmtree("run")
    assert np.array_equal(run.predict(frame), expected)


def test_a_run_without_a_model_loads_and_says_why_it_cannot_predict(frame):
    snug.compare(frame, "y", vary={"max_depth": [1, 2]}, seeds=1, n_estimators=2, out="compared")
    run = pickle.loads(pickle.dumps(snug.load("compared")))
    assert len(run["experiments"]) == 2
    with pytest.raises(snug.BadInputError, match="saves no model"):
        run.predict(frame)


def test_the_c_example_predicts_a_record(frame):
    run = snug.train(frame, "y", n_estimators=5)
    printed = subprocess.check_output([BUILD / "open_model", Path(run), "x=2.5", "colour=red", "noise"], text=True)
    assert np.float32(printed) == run.predict({"x": 2.5, "colour": "red", "noise": None})[0]
