"""The table that the benchmarks of spilling, of ranks and of Parquet share."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.harness import WORK

ROWS = 2_000_000
COLUMNS = 50
BLOCK_ROWS = 100_000
TRAINING = ("--target=y", "--set=n_estimators=50", "--set=max_depth=6", "--set=learning_rate=0.05")


def make_block(index: int) -> pa.Table:
    """Normal features with four decimals, which keeps the file small and so its fractions tight."""
    random = np.random.default_rng(index)
    x = random.standard_normal((COLUMNS, BLOCK_ROWS)).round(4)
    y = np.linspace(1, 0.1, 20) @ x[:20] + 2 * np.sin(2 * x[20]) + x[21] * x[22] + 1.5 * (x[23] > 0.5) * x[24]
    y += random.standard_normal(BLOCK_ROWS)
    return pa.table({f"x{column}": x[column] for column in range(COLUMNS)} | {"y": y.round(6)})


def large_table() -> Path:
    """A CSV of ROWS x COLUMNS and a target `y`, of about 720 MiB. It is written once, to SNUG_LARGE_TABLE if set."""
    path = Path(os.environ.get("SNUG_LARGE_TABLE", WORK / "large.csv"))
    if path.exists():
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".part")
    with pyarrow.csv.CSVWriter(partial, make_block(0).schema) as writer:
        for index in range(ROWS // BLOCK_ROWS):
            writer.write_table(make_block(index))
    return partial.rename(path)
