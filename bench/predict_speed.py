"""Predicting with 300 trees of depth 6 over 50 columns: a frame, one record from Python, and one row from C."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import catboost
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import xgboost
from numpy.typing import NDArray

from bench.harness import ROOT, SNUG, WORK, Result, run, train, usable_threads
from bench.speed import COLUMNS, ROWS, generate

TREES, DEPTH, RATE = 300, 6, 0.1
FRAME_ROWS, SINGLE_ROWS, REPEATS = 300_000, 3000, 5


def open_run(folder: Path) -> Any:
    """With the package of this checkout, over its build."""
    sys.path.insert(0, str(ROOT / "python"))
    os.environ["SNUG_LIBRARY"] = str(SNUG.with_name("libsnug.so"))
    import snug

    return snug.load(folder)


def train_and_open(data: Path) -> tuple[Any, Any]:
    """The same trees, as a run of snug's and as a booster of XGBoost's."""
    settings = {"n_estimators": TREES, "max_depth": DEPTH, "learning_rate": RATE}
    train(data, "--target", "y", "--valid-fraction", 0, *(f"--set={name}={value}" for name, value in settings.items()))
    return open_run(WORK / "run"), xgboost.Booster(model_file=WORK / "run" / "model.json")


def race(calls: dict[str, Callable[[Any], object]], inputs: dict[str, Sequence[Any]]) -> dict[str, float]:
    """The median seconds of one call, on each of a racer's inputs in turn. The racers take turns."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(REPEATS):
        for name, call in calls.items():
            time.sleep(0.2)  # until the last racer's threads stop spinning
            start = time.perf_counter()
            for each in inputs[name]:
                call(each)
            seconds[name].append((time.perf_counter() - start) / len(inputs[name]))
    return {name: median(times) for name, times in seconds.items()}


def onnx_session(node: Any) -> Any:
    """One node, from one matrix of floats, which is ONNX Runtime's quickest input. One thread suits one row."""
    matrix, out = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in "xy")
    opsets = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid("ai.onnx.ml", 3)]
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "g", [matrix], [out]), opset_imports=opsets)
    model.ir_version = 8
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def onnx_trees(model_file: Path) -> Any:
    learner = json.loads(model_file.read_text())["learner"]
    nodes = pd.concat(
        pd.DataFrame(
            {key: tree[key] for key in ("left_children", "right_children", "split_indices", "split_conditions")}
        ).assign(tree=tree["id"], default_left=tree["default_left"])
        for tree in learner["gradient_booster"]["model"]["trees"]
    )
    leaves = nodes[nodes["left_children"] < 0]
    return onnx.helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        base_values=[float(learner["learner_model_param"]["base_score"])],
        nodes_treeids=nodes["tree"].tolist(),
        nodes_nodeids=nodes.index.tolist(),
        nodes_modes=["LEAF" if left < 0 else "BRANCH_LT" for left in nodes["left_children"]],
        nodes_featureids=nodes["split_indices"].tolist(),
        nodes_values=nodes["split_conditions"].tolist(),
        nodes_truenodeids=nodes["left_children"].clip(0).tolist(),
        nodes_falsenodeids=nodes["right_children"].clip(0).tolist(),
        nodes_missing_value_tracks_true=nodes["default_left"].astype(int).tolist(),
        target_treeids=leaves["tree"].tolist(),
        target_nodeids=leaves.index.tolist(),
        target_ids=[0] * len(leaves),
        target_weights=leaves["split_conditions"].tolist(),
    )


def race_frames(ours: Any, booster: Any, data: Path, frame: pd.DataFrame) -> list[Result]:
    """XGBoost gets the quicker of the frame and a matrix made beforehand. CatBoost has trees of its own."""
    threads, table = usable_threads(), pd.read_csv(data, engine="pyarrow")
    cat = catboost.CatBoostRegressor(
        iterations=TREES, depth=DEPTH, learning_rate=RATE, thread_count=threads, verbose=0, allow_writing_files=False
    ).fit(table.drop(columns="y"), table["y"])
    booster.set_param({"nthread": threads})
    calls = {
        "snug": ours.predict,
        "XGBoost": lambda rows: booster.inplace_predict(rows, validate_features=False),
        "XGBoost, from a matrix": booster.inplace_predict,
        "CatBoost": lambda rows: cat.predict(rows, thread_count=threads),
    }
    inputs: dict[str, Sequence[Any]] = {name: [frame] for name in calls}
    seconds = race(calls, inputs | {"XGBoost, from a matrix": [np.ascontiguousarray(frame)]})
    print("a frame:", ", ".join(f"{name} {each * 1e3:.0f} ms" for name, each in seconds.items()))
    ratio = min(seconds["XGBoost"], seconds["XGBoost, from a matrix"]) / seconds["snug"]
    lead = seconds["CatBoost"] / seconds["snug"]
    return [
        Result("300,000 rows from a frame: speed over XGBoost", f"{ratio:.1f}x", "3x", ratio >= 3),
        Result("the same, over CatBoost on its symmetric trees", f"{lead:.1f}x", "published", True),
    ]


def time_from_c(folder: Path, rows: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    program, build = WORK / "predict_rows", SNUG.parent
    flags = ["-O2", "-Iinclude", f"-L{build}", "-lsnug", f"-Wl,-rpath,{build}"]
    run("cc", "examples/predict_rows.c", *flags, "-o", program)
    text = "\n".join(" ".join(map(str, row)) for row in rows.tolist())
    runs = [
        subprocess.run([program, folder], input=text, capture_output=True, text=True, check=True)
        for _ in range(REPEATS)
    ]
    np.testing.assert_array_equal(np.array(runs[0].stdout.split(), np.float32), expected)
    return median(float(done.stderr.split()[0]) for done in runs) * 1e-6


def race_rows(ours: Any, booster: Any, frame: pd.DataFrame) -> list[Result]:
    """Every call has another row. The peers get theirs as a matrix, and ONNX Runtime is not charged for Python."""
    matrix, expected = np.ascontiguousarray(frame), ours.predict(frame)
    trees = onnx_session(onnx_trees(ours.path / "model.json"))
    idle = onnx_session(onnx.helper.make_node("Identity", ["x"], ["y"]))
    np.testing.assert_allclose(trees.run(["y"], {"x": matrix})[0][:, 0], expected, atol=1e-4)
    booster.set_param({"nthread": 1})
    calls = {
        "snug": ours.predict,
        "XGBoost": lambda row: booster.inplace_predict(row, validate_features=False),
        "ONNX Runtime": lambda row: trees.run(["y"], {"x": row}),
        "ONNX Runtime, with no trees": lambda row: idle.run(["y"], {"x": row}),
    }
    inputs: dict[str, Sequence[Any]] = {name: list(matrix[:, None]) for name in calls}
    seconds = race(calls, inputs | {"snug": frame.to_dict("records")})
    seconds["snug from C"] = from_c = time_from_c(ours.path, matrix, expected)
    print("one row:", ", ".join(f"{name} {each * 1e6:.1f} µs" for name, each in seconds.items()))
    ratio = seconds["XGBoost"] / seconds["snug"]
    lead = (seconds["ONNX Runtime"] - seconds["ONNX Runtime, with no trees"]) / from_c
    return [
        Result("one record from Python: speed over XGBoost", f"{ratio:.1f}x", "3x", ratio >= 3),
        Result("one row from C: speed over ONNX Runtime", f"{lead:.1f}x", "over 1x", lead > 1),
        Result("one row from C", f"{from_c * 1e6:.1f} µs", "under 10 µs", from_c < 10e-6),
    ]


def predict_speed() -> list[Result]:
    data = generate("regression", ROWS, 1)
    ours, booster = train_and_open(data)
    values = np.random.default_rng(2).standard_normal((FRAME_ROWS, COLUMNS), dtype=np.float32)
    frame = pd.DataFrame(values, columns=[f"x{index}" for index in range(COLUMNS)])
    np.testing.assert_array_equal(ours.predict(frame), booster.inplace_predict(values))
    return race_frames(ours, booster, data, frame) + race_rows(ours, booster, frame[:SINGLE_ROWS])
