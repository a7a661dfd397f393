"""snug's output as a table."""

import io
from pathlib import Path

import pandas as pd

from bench.harness import SNUG, WORK, run


def predict(data: Path) -> pd.DataFrame:
    """Predicts with the latest run."""
    return pd.read_csv(io.StringIO(run(SNUG, "predict", WORK / "run", data).output))
