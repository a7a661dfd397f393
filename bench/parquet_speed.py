"""Loading the large table from Parquet against pyarrow, and the memory in which it is predicted."""

import sys
from pathlib import Path
from statistics import median

import pyarrow.csv
import pyarrow.parquet

from bench.harness import MIB, WORK, Result, measure, run, train, usable_threads
from bench.large_table import large_table

REPEATS = 7

# Each racer is a new process, and so has to get its memory from the system. The import is not timed.
PYARROW = """
import sys, time, pyarrow, pyarrow.dataset, pyarrow.parquet
pyarrow.set_cpu_count(int(sys.argv[2]))
start = time.perf_counter()
table = pyarrow.parquet.read_table(sys.argv[1])
print(time.perf_counter() - start)
"""


def large_parquet() -> Path:
    """As pyarrow writes it by default: Snappy, dictionaries, and row groups of a million rows."""
    path = WORK / "large.parquet"
    if not path.exists():
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(large_table()), path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
    return path


def parquet_speed() -> list[Result]:
    """snug's time is all that comes before the fit, so it also has the split, the schema and the plan."""
    path, threads = large_parquet(), usable_threads()
    own, peer = [], []
    for _ in range(REPEATS):
        own.append(train(path, "--target=y", "--model=trees", "--set=n_estimators=1").json()["seconds"]["load"])
        peer.append(float(run(sys.executable, "-c", PYARROW, path, threads).output))
    ratio = median(own) / median(peer)
    predicted = measure("predict", WORK / "run", path, "--out", WORK / "predictions.parquet")
    peak = predicted.peak_bytes / MIB
    return [
        Result(
            "loading 2,000,000 x 50 from Parquet",
            f"{median(own):.2f} s against pyarrow's {median(peer):.2f} s, {ratio:.2f}x",
            "at most 1.5x",
            ratio <= 1.5,
        ),
        Result("predicting it, into Parquet", f"{peak:.0f} MiB, {predicted.seconds:.1f} s", "under 64 MiB", peak < 64),
    ]
