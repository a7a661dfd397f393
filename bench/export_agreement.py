"""How closely ONNX Runtime, on an exported file, follows snug on the public tables."""

from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from bench.harness import SNUG, WORK, Result, run
from bench.public_tables import FOLDER, Split, score_snug, split_table
from bench.tables import predict

TABLES = ("airfoil", "wine_quality", "ames", "coupon", "anneal", "cmc")
MODELS = {
    "the default": [],
    "xgboost": ["--model", "xgboost"],
    "lightgbm": ["--model", "lightgbm"],
    "linear": ["--model", "linear"],
    "mlp": ["--model", "mlp", "--epochs", "10"],
    "auto": ["--model", "auto", "--effort", "quick"],
}
NUMBER_TYPES = {"tensor(float)": np.float32, "tensor(double)": np.float64}
SPOILT_SHARE = 0.05
TOLERANCE = 1e-5


def open_exported(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(WORK / "model.onnx", options, providers=["CPUExecutionProvider"])


def spoil(rows: pd.DataFrame, types: dict[str, str]) -> pd.DataFrame:
    """The model's columns, with some cells blank and some categories new."""
    draw = np.random.default_rng(0)
    spoilt = rows[list(types)].copy()
    for name, kind in types.items():
        if kind not in NUMBER_TYPES:
            spoilt[name] = spoilt[name].astype(object).mask(draw.random(len(rows)) < SPOILT_SHARE, "never seen")
    return spoilt.mask(draw.random(spoilt.shape) < SPOILT_SHARE)


def as_input(cells: pd.Series, kind: str) -> Any:
    if kind in NUMBER_TYPES:
        return cells.to_numpy(NUMBER_TYPES[kind])[:, None]
    return cells.fillna("").astype(str).to_numpy(object)[:, None]


def largest_differences(split: Split, flags: list[str]) -> list[float]:
    """With ONNX Runtime on one thread, and on two."""
    score_snug(split, *flags)
    classes = run(SNUG, "export", WORK / "run", "--out", WORK / "model.onnx", "--json").json()["classes"]
    sessions = [open_exported(threads) for threads in (1, 2)]
    types = {each.name: each.type for each in sessions[0].get_inputs()}
    rows = spoil(split.test, types)
    rows.to_csv(WORK / "spoilt.csv", index=False)
    expected = predict(WORK / "spoilt.csv")[[f"p_{label}" for label in classes] or ["prediction"]].to_numpy()
    inputs = {name: as_input(rows[name], kind) for name, kind in types.items()}
    scale = split.train[split.target].std() if split.is_regression else 1
    exported = [session.run(None, inputs)[0] for session in sessions]
    return [float(np.abs(values - expected.astype(values.dtype)).max() / scale) for values in exported]


def export_agreement() -> list[Result]:
    if not FOLDER.is_dir():
        print(f"export_agreement: skipped, as there is no {FOLDER}")
        return []
    results = []
    for model, flags in MODELS.items():
        differences = {table: largest_differences(split_table(table), flags) for table in TABLES}
        for table, (alone, shared) in differences.items():
            print(f"export_agreement: {model} on {table}: {alone:.1e} on one thread, {shared:.1e} on two")
        alone, shared = np.max(list(differences.values()), axis=0)
        measured = f"{alone:.1e} on one thread, {shared:.1e} on two"
        met = alone <= TOLERANCE and shared <= TOLERANCE
        results.append(Result(f"ONNX against snug: {model}", measured, "1e-5", met))
    return results
