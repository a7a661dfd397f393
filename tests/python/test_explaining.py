"""`Run.explain` and `Run.evaluate`, and TreeSHAP against the libraries' own and against its definition."""

import itertools
import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import snug


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("model", ["trees", "xgboost", "lightgbm"])
def test_trees_have_their_librarys_own_values(imported, frame, model, classes):
    library = imported("lightgbm" if model == "lightgbm" else "xgboost")
    rows = frame.assign(shop=[f"s{i % 9}" for i in range(len(frame))])
    rows["y"] += rows.index % 9 * rows["noise"] / 40
    rows["y"] = pd.qcut(rows["y"], classes, labels=False) if classes else rows["y"]
    run = snug.train(rows, "y", model=model, n_estimators=10, max_depth=9, threads=1)
    rows.loc[::7, ["colour", "shop", "noise"]] = None
    features = imported("xgboost", "load_in_xgboost").encode(run.path, rows)
    if model == "lightgbm":
        theirs = library.Booster(model_file=run.path / "model.txt").predict(features, pred_contrib=True)
    else:
        matrix = library.DMatrix(features, feature_types=["q", "c", "q", "c"], enable_categorical=True)
        theirs = library.Booster(model_file=run.path / "model.json").predict(matrix, pred_contribs=True)
    ours = run.explain(rows)
    if classes == 3:
        assert ours["class"].tolist() == run.predict(rows).tolist()
        theirs = theirs.reshape(len(rows), 3, -1)[np.arange(len(rows)), ours.pop("class")]
    np.testing.assert_allclose(ours, theirs, atol=1e-5 * (1 if classes else rows["y"].std()), rtol=0)


def expectation(tree, row, present, node=0):
    """The tree's mean when only some features are known."""
    children = tree["left_children"][node], tree["right_children"][node]
    feature = tree["split_indices"][node]
    if children[0] < 0:
        return tree["split_conditions"][node]
    if feature in present:
        return expectation(
            tree, row, present, children[int(row[feature] >= np.float32(tree["split_conditions"][node]))]
        )
    covers = [tree["sum_hessian"][child] for child in children]
    return np.average([expectation(tree, row, present, child) for child in children], weights=covers)


@pytest.mark.parametrize("depth", [1, 2, 5, 14])
def test_the_values_are_shapleys_by_definition(depth):
    width = 5
    values = np.random.default_rng(depth).normal(size=(60, width)).astype(np.float32)
    rows = pd.DataFrame(values, columns=list("abcde")).assign(y=values.prod(axis=1) + values[:, 0])
    run = snug.train(rows, "y", model="trees", n_estimators=1, max_depth=depth, reg_lambda=0, valid_fraction=0)
    (tree,) = json.loads((run.path / "model.json").read_text())["learner"]["gradient_booster"]["model"]["trees"]
    subsets = [frozenset(some) for size in range(width + 1) for some in itertools.combinations(range(width), size)]
    for row, parts in zip(values[:3], run.explain(rows[:3]).to_numpy(), strict=True):
        worth = {some: expectation(tree, row, some) for some in subsets}
        wanted = [
            sum(
                (worth[some | {i}] - worth[some]) / width / math.comb(width - 1, len(some))
                for some in subsets
                if i not in some
            )
            for i in range(width)
        ]
        assert parts[:width] == pytest.approx(wanted, abs=1e-6)


def test_frames_records_and_threads(frame):
    run = snug.train(frame, "y", model="trees", n_estimators=10)
    some = frame.iloc[[9, 3, 200]].set_axis(list("pqr"))
    parts = run.explain(some)
    assert (list(parts.index), list(parts.columns)) == (list("pqr"), ["x", "colour", "noise", "bias"])
    assert parts.attrs["exact"]
    assert parts.sum(axis=1).tolist() == pytest.approx(run.predict(some), rel=1e-5)
    assert run.explain(some.iloc[1].to_dict()).iloc[0].tolist() == parts.loc["q"].tolist()
    with pytest.raises(snug.BadInputError, match="no rows"):
        run.explain(some[:0])

    def refusal(call):
        with pytest.raises(snug.BadInputError) as caught:
            call(frame.drop(columns="x"))
        return str(caught.value)

    carried = pickle.loads(pickle.dumps(run))
    with ThreadPoolExecutor(3) as pool:
        assert all(each.equals(parts) for each in pool.map(carried.explain, [some] * 3))
        assert all('"x"' in message for message in pool.map(refusal, [run.explain, run.evaluate]))


def test_evaluating_a_frame(frame, tmp_path):
    labelled = frame.assign(y=frame["y"] > 25, colour=frame["colour"].astype("category"))
    run = snug.train(labelled, "y", model="trees", n_estimators=10)
    moved = labelled.assign(noise=labelled["noise"] + 50)
    result = pickle.loads(pickle.dumps(run)).evaluate(moved, report=tmp_path / "page.html")
    assert result["metrics"]["accuracy"] == pytest.approx((run.predict(moved) == moved["y"]).mean())
    assert result["metrics"]["logloss"] < result["baseline"]["logloss"]
    assert result["drifted"] == ["noise"]
    assert "1 of 4 columns has drifted" in repr(result)
    assert "Calibration" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("classes", [0, 3])
def test_labels_may_be_an_array_beside_the_rows(classes):
    rows = np.random.default_rng(0).normal(size=(90, 2))
    labels = np.digitize(rows[:, 0], [-0.5, 0.5]) if classes else rows[:, 0] - rows[:, 1] ** 2
    run = snug.train(rows, labels, model="linear", threads=1)
    metrics, predicted = run.evaluate(rows, labels)["metrics"], run.predict(rows)
    if classes:
        assert metrics["accuracy"] == pytest.approx(np.mean(predicted == labels))
    else:
        assert metrics["rmse"] == pytest.approx(np.sqrt(np.mean((predicted - labels) ** 2)))
    frame = pd.DataFrame(rows, columns=["c1", "c2"])
    assert run.evaluate(frame, target=pd.Series(labels))["metrics"] == metrics
    with pytest.raises(snug.BadInputError, match="leave out either"):
        run.evaluate(frame.assign(target=labels), labels)
    with pytest.raises(snug.BadInputError, match="89"):
        run.evaluate(rows, labels[1:])
    with pytest.raises(snug.BadInputError, match='"c2" holds several values and "c1" holds one'):
        run.predict({"c1": 1, "c2": [1, 2]})
    with pytest.raises(snug.BadInputError, match="no fields"):
        run.predict({})
