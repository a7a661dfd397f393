"""The package in python/, over the built library."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("SNUG_BUILD", "build")).resolve()

sys.path.insert(0, str(ROOT / "python"))
os.environ.update(
    PYTHONPATH=str(ROOT / "python"),
    SNUG_LIBRARY=str(BUILD / "libsnug.so"),
    CUDA_VISIBLE_DEVICES="",
    OCL_ICD_VENDORS=str(BUILD / "drivers" / "none"),
)


def need_engine(model):
    """Skips the test if the model needs a library that was not fetched, or fails it under SNUG_REQUIRE_ENGINES."""
    if model in ("xgboost", "lightgbm") and not (BUILD / "engines" / model).exists():
        assert not os.environ.get("SNUG_REQUIRE_ENGINES"), f"{model} is missing"
        pytest.skip(f"{model} is missing; `make engines` fetches it")


@pytest.fixture
def imported(monkeypatch):
    """Imports an engine's own package, or an example that needs it."""
    monkeypatch.syspath_prepend(BUILD / "engines")
    monkeypatch.syspath_prepend(ROOT / "examples")

    def find(engine, module=None):
        need_engine(engine)
        return importlib.import_module(module or engine)

    return find


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def frame():
    """y follows x and the colour."""
    draw = np.random.default_rng(1)
    x, colour = draw.uniform(0, 10, 400).round(2), draw.integers(3, size=400)
    names = np.array(["red", "green", "a blue whose name is long"])[colour]
    y = (3 * x + 10 * colour + draw.normal(size=400)).round(2)
    return pd.DataFrame(
        {"x": np.where(x < 0.5, np.nan, x), "colour": names, "noise": draw.integers(99, size=400), "y": y}
    )
