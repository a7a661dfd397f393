"""Exported models predict as their runs do, in ONNX Runtime and in XGBoost."""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import snug
from conftest import ROOT, need_engine

SAVED = ROOT / "tests" / "saved_runs"
TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
FEW = {"n_estimators": 12, "learning_rate": 0.3}


def make_rows(count, seed):
    """Every column has gaps. `y`, `two` and `three` follow them all, and the pair of `team` and `side`."""
    draw = np.random.default_rng(seed)
    x, z = draw.normal(size=(2, count))
    colour, team, side = draw.integers(3, size=count), draw.integers(40, size=count), draw.integers(9, size=count)
    y = 3 * x + z * z + 2 * colour + team % 5 + 4 * ((team + side) % 2) + draw.normal(size=count)
    rows = pd.DataFrame(
        {
            "x": x,
            "colour": np.array(["red", "grün", "a, b"])[colour],
            "z": z,
            "team": [f"t{each}" for each in team],
            "side": [f"s{each}" for each in side],
        }
    )
    rows = rows.mask(draw.random(rows.shape) < 0.08)
    return rows.assign(y=y, two=np.where(y > 7, "yes", "no"), three=pd.qcut(y, 3, ["low", "mid", "high"]).astype(str))


ROWS = make_rows(400, 1)
NEW = make_rows(200, 2)
NEW.loc[::7, "team"] = "new"
NEW.loc[::11, "colour"] = "mauve"


def train(target, rows=ROWS, **settings):
    need_engine(settings.get("model"))
    others = [name for name in ("y", "two", "three") if name != target and name in rows]
    return snug.train(rows.drop(columns=others), target, threads=1, **settings)


def open_exported(run):
    run.export("model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])


def feed(session, rows):
    def column(cells, kind):
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return cells.to_numpy(TYPES[kind]) if kind in TYPES else cells.fillna("").to_numpy(object)

    return {each.name: column(rows[each.name], each.type)[:, None] for each in session.get_inputs()}


def assert_agrees(run, rows=NEW):
    session = open_exported(run)
    first, *rest = session.run(None, feed(session, rows))
    if len(run.classes):
        np.testing.assert_allclose(first, run.predict_proba(rows), rtol=0, atol=4e-6)
        assert rest[0][:, 0].tolist() == [run["target"]["classes"][index] for index in first.argmax(axis=1)]
    else:
        expected = run.predict(rows)
        assert first.dtype == expected.dtype
        assert expected.std() > 0
        np.testing.assert_allclose(first, expected[:, None], rtol=0, atol=1e-5 * run["baseline"]["rmse"])
    return session


@pytest.mark.parametrize("target", ["y", "two", "three"])
@pytest.mark.parametrize("model", ["trees", "xgboost", "lightgbm", "linear", "mlp"])
def test_each_model_agrees_with_gaps_and_new_categories(model, target):
    settings = {"linear": {}, "mlp": {"epochs": 3, "hidden": [16, 8]}}.get(model, FEW)
    assert_agrees(train(target, model=model, **settings))


@pytest.mark.parametrize(
    ("target", "settings"),
    [
        ("y", {"model": "trees", "bags": 2, **FEW}),
        ("y", {"model": "xgboost", "booster": "dart", "rate_drop": 0.3, **FEW}),
        ("y", {"model": "xgboost", "objective": "count:poisson", "gamma": 3, **FEW}),
        ("y", {"model": "lightgbm", "reg_sqrt": True, "min_data_per_group": 2, "cat_smooth": 1, **FEW}),
        ("three", {"model": "lightgbm", "objective": "multiclassova", **FEW}),
        ("three", {"model": "trees", "derive": "all", **FEW}),
        ("y", {"model": "mlp", "epochs": 2, "layers": "linear 8, gelu, skip, norm, linear 8, silu, dropout 0.1, add"}),
        ("two", {"model": "mlp", "epochs": 2, "layers": "linear 8, tanh, affine, linear 4, sigmoid"}),
        ("two", {"model": "mlp", "epochs": 2, "hidden": [4], "features": ["colour"]}),
        ("three", {"model": "mlp", "epochs": 2, "hidden": [4], "numeric_embeddings": True, "bags": 2}),
    ],
    ids=str,
)
def test_other_boosters_links_and_layers_agree(target, settings):
    assert_agrees(train(target, ROWS.assign(y=ROWS["y"].abs()), **settings))


@pytest.mark.parametrize("model", ["trees", "xgboost"])
def test_threads_add_trees_in_the_engines_order_where_rounding_would_show(model):
    run = train("y", ROWS.assign(y=ROWS["y"] + 2000), model=model, n_estimators=100, max_depth=2)
    session = open_exported(run)
    for count in (0, 1, 50, 51, 200):
        (predicted,) = session.run(None, feed(session, NEW[:count]))
        assert predicted.tolist() == run.predict(NEW)[:count, None].tolist()


def test_target_statistics_of_categories_and_pairs_agree():
    run = train("y", make_rows(3000, 3), model="linear", derive="all")
    assert any("team and side" in name or "side and team" in name for name in run["importance"])
    assert_agrees(run)


@pytest.mark.parametrize("target", ["y", "three"])
def test_a_blend_agrees(target):
    run = train(target, ROWS[:150], model="auto", effort="quick", bags=2)
    assert sum(member["weight"] > 0 for member in run["leaderboard"]) > 1
    assert_agrees(run)


@pytest.mark.parametrize("model", ["trees", "linear"])
def test_float64_keeps_what_float32_would_merge(model):
    step = np.random.default_rng(2).integers(4, size=(5, 300))
    rows = pd.DataFrame(
        {
            "sold": pd.Timestamp("2024-03-01") + pd.to_timedelta(step[0], "D"),
            "stamp": 1.7e9 + step[1] / 2,
            "code": np.array([3, 10**10, 10**10 + 1, 10**10 + 2])[step[2]],
            "tiny": step[3] * 1e-60,
            "flag": step[4] > 1,
            "constant": 1,
            "y": 2e9 + np.arange(1, 6) @ step,
        }
    )
    run = train("y", rows, model=model, task="regression", **(FEW if model == "trees" else {}))
    new = rows[["sold", "stamp", "code", "tiny", "flag"]].astype({"flag": float})
    new = new.mask(np.random.default_rng(3).random(new.shape) < 0.1)
    new.loc[:1, "code"] = [0, 10**11]
    session = assert_agrees(run, new)
    plain = ["flag"] if model == "trees" else ["flag", "code"]  # only trees read a column by its ranks
    assert {each.name: (each.type, each.shape) for each in session.get_inputs()} == {
        name: ("tensor(float)" if name in plain else "tensor(double)", ["rows", 1]) for name in new
    }


def test_categories_match_as_snug_spells_them():
    lines = ["size,kind,y", *(f"{i % 7},{['7', 'true', 'Oslo', '', 'none'][i % 5]},{i % 5}.5" for i in range(100))]
    Path("rows.csv").write_text("\n".join(lines))
    run = snug.train("rows.csv", "y", model="linear", na=["none"])
    spelt = ["7", "7.0", "True", "TRUE", "1", " Oslo", "Oslo ", "oslo", "", "NA", "none"]
    Path("new.csv").write_text("size,kind\n" + "".join(f"1,{each}\n" for each in spelt))
    session = open_exported(run)
    (predicted,) = session.run(None, feed(session, pd.DataFrame({"size": 1, "kind": spelt})))
    np.testing.assert_allclose(predicted[:, 0], run.predict("new.csv"), atol=1e-6)
    np.testing.assert_allclose(predicted[:7, 0], [0.5, 0.5, 1.5, 1.5, 1.5, 2.5, 2.5], atol=0.1)


def test_columns_may_have_the_graphs_own_names_and_there_may_be_no_rows():
    names = {"x": "t0", "z": "prediction", "colour": "t3", "team": "probabilities"}
    session = assert_agrees(train("two", ROWS.rename(columns=names), model="trees", **FEW), NEW.rename(columns=names))
    assert [each.name for each in session.get_outputs()] == ["probabilities_", "prediction_"]
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["no", "yes"]
    assert session.run(None, feed(session, NEW.rename(columns=names)[:0]))[0].shape == (0, 2)


def test_a_pickled_run_exports_the_same_bytes_without_its_folder():
    run = train("y", model="trees", **FEW)
    result = run.export("first.onnx")
    assert result["inputs"][:2] == [{"name": "x", "type": "float32"}, {"name": "colour", "type": "string"}]
    copy = pickle.loads(pickle.dumps(run))
    shutil.rmtree(run.path)
    copy.export(Path("deep/second.onnx"))
    assert Path("deep/second.onnx").read_bytes() == Path("first.onnx").read_bytes()


@pytest.mark.parametrize("name", ["v1_trees", "v1_trees_classes", "v1_mlp", "v2_linear"])
def test_stored_runs_export(name):
    assert_agrees(snug.load(SAVED / name), pd.read_csv(SAVED / "rows.csv", parse_dates=["day"]))


@pytest.fixture
def xgboost(imported):
    return imported("xgboost")


@pytest.mark.parametrize("target", ["y", "two", "three"])
@pytest.mark.parametrize("model", ["trees", "xgboost", "lightgbm"])
def test_xgboost_predicts_on_a_frame_whatever_its_categories_order(xgboost, model, target):
    rows = ROWS.assign(side=ROWS["side"].fillna("s0").str[1:].astype(int) * 5)
    run = train(target, rows, model=model, categorical=["side"], **FEW)
    result = run.export("model.json")
    new = rows[rows["team"] != "t1"][[each["name"] for each in result["inputs"]]]
    frame = new.assign(
        **{name: pd.Categorical(new[name], new[name].dropna().unique()[::-1]) for name in ("colour", "team", "side")}
    )
    predicted = xgboost.Booster(model_file="model.json").inplace_predict(frame)
    expected = run.predict(new) if target == "y" else run.predict_proba(new)
    np.testing.assert_allclose(predicted, expected[:, 1] if target == "two" else expected, atol=2e-5)
    with pytest.raises(ValueError, match="feature_names mismatch"):
        xgboost.Booster(model_file="model.json").inplace_predict(frame[frame.columns[::-1]])


def test_xgboost_takes_a_frame_of_numbers_alone(xgboost):
    run = train("y", model="trees", features=["x", "z"], **FEW)
    run.export("model.json")
    estimator = xgboost.XGBRegressor()
    estimator.load_model("model.json")
    np.testing.assert_allclose(estimator.predict(NEW[["x", "z"]]), run.predict(NEW), atol=2e-5)
