"""The built-in trees against the libraries: the fit alone, the whole command, and that at ten times the rows."""

import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from bench import fit_peer
from bench.harness import MIB, WORK, Result, Timed, run, train, usable_threads
from bench.peer import DEPTH, PEERS, RATE, TREES
from bench.tables import predict

ROWS = 100_000
COLUMNS = 50
CLASSES = 6
REPEATS = 5
FIT_REPEATS = 3  # after the first, only the peer that is quickest so far runs again


@dataclass
class FitRace:
    task: str
    rows: int
    columns: int
    rounds: int
    target: float  # snug's speed over the quickest peer


FIT_RACES = [
    FitRace("regression", ROWS, COLUMNS, 200, 3.5),
    FitRace("binary", ROWS, COLUMNS, 200, 3.5),
    FitRace("regression", 10_000, 600, 100, 3.6),
    FitRace("multiclass", 60_000, 30, 50, 2.5),
]


def generate(task: str, rows: int, seed: int, width: int = COLUMNS) -> Path:
    """Normal features; the target mixes lines, waves, products, a step and noise. Classes are its quantiles."""
    path = WORK / f"{task}_{rows}x{width}_{seed}.csv"
    if path.exists():
        return path
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, width), dtype=np.float32)
    y = (
        x[:, :20] @ np.linspace(1, 0.1, 20)
        + 2 * np.sin(2 * x[:, 20])
        + x[:, 21] * x[:, 22]
        + 1.5 * (x[:, 23] > 0.5) * x[:, 24]
        + random.standard_normal(rows)
    )
    columns = {f"x{index}": x[:, index] for index in range(width)}
    edges = [0.0] if task == "binary" else np.quantile(y, np.arange(1, CLASSES) / CLASSES)
    columns["y"] = y.astype(np.float32) if task == "regression" else np.digitize(y, edges).astype(np.int8)
    partial = path.with_suffix(".part")
    pyarrow.csv.write_csv(pa.table(columns), partial)
    return partial.rename(path)


def train_snug(data: Path, threads: int, *flags: object, rounds: int = TREES, rate: float = RATE) -> Timed:
    settings = {"n_estimators": rounds, "max_depth": DEPTH, "learning_rate": rate}
    model = [f"--set={name}={value}" for name, value in settings.items()]
    return train(data, "--target", "y", "--valid-fraction", 0, "--threads", threads, *model, *flags)


def race_fit(entry: FitRace) -> Result:
    """snug's time is the `fit` that it reports, which includes encoding the rows, binning them and scoring them."""
    threads = usable_threads()
    data, test = (generate(entry.task, entry.rows // seed, seed, entry.columns) for seed in (1, 2))
    task = "regression" if entry.task == "regression" else "classification"
    ours: list[float] = []
    peers: dict[str, list[dict[str, float]]] = {name: [] for name in fit_peer.PEERS}
    racing = list(peers)
    for _ in range(FIT_REPEATS):
        trained = train_snug(data, threads, "--task", task, rounds=entry.rounds, rate=fit_peer.RATE)
        ours.append(trained.json()["seconds"]["fit"])
        for name in racing:
            command = ("-m", "bench.fit_peer", name, entry.task, data, test, entry.rounds, threads)
            peers[name].append(run(sys.executable, *command).json())
        racing = [min(peers, key=lambda name: median(each["fit"] for each in peers[name]))]
    predicted = predict(test).to_numpy()
    predictions = predicted[:, -CLASSES:] if entry.task == "multiclass" else predicted[:, -1]
    rmse = fit_peer.held_out_rmse(predictions.astype(float), pd.read_csv(test)["y"].to_numpy())

    work = f"{entry.task}, {entry.rows:,} x {entry.columns}, {entry.rounds} rounds"
    seconds = {name: median(each["fit"] for each in runs) for name, runs in peers.items()}
    print(f"{work}: snug {median(ours):.2f} s, test RMSE {rmse:.4f}")
    for name, runs in peers.items():
        print(f"{work}: {name} {seconds[name]:.2f} s, test RMSE {runs[0]['rmse']:.4f}")
    ratio = min(seconds.values()) / median(ours)
    return Result(f"{work}: speed over the quickest peer", f"{ratio:.2f}x", f"{entry.target}x", ratio >= entry.target)


def fit_speed() -> list[Result]:
    return [race_fit(entry) for entry in FIT_RACES]


def race(task: str) -> list[Result]:
    threads = usable_threads()
    data, test = generate(task, ROWS, 1), generate(task, ROWS // 2, 2)
    ours: list[Timed] = []
    peers: dict[str, list[dict[str, float]]] = {name: [] for name in PEERS}
    for _ in range(REPEATS):
        ours.append(train_snug(data, threads))
        for library, runs in peers.items():
            runs.append(run(sys.executable, "-m", "bench.peer", library, task, data, test, threads).json())
    typical = {name: {key: median(each[key] for each in runs) for key in runs[0]} for name, runs in peers.items()}
    seconds = median(each.seconds for each in ours)
    peak = max(each.json()["peak_bytes"] for each in ours)
    rmse = float(np.sqrt(np.mean((predict(test).iloc[:, -1] - pd.read_csv(test)["y"]) ** 2)))

    print(f"{task}: snug {seconds:.2f} s, {peak / MIB:.0f} MiB, test RMSE {rmse:.4f}")
    for name, figures in typical.items():
        print(
            f"{task}: {name} {figures['load']:.2f} s + {figures['fit']:.2f} s, "
            f"{figures['peak_bytes'] / MIB:.0f} MiB, test RMSE {figures['rmse']:.4f}"
        )
    ratio = min(figures["load"] + figures["fit"] for figures in typical.values()) / seconds
    excess = rmse / typical["xgboost"]["rmse"] - 1
    return [
        Result(f"{task}, 100,000 x 50: speed over the quickest peer", f"{ratio:.2f}x", "2x", ratio >= 2),
        Result(f"{task}: test RMSE against XGBoost's", f"{excess:+.2%}", "within 1%", abs(excess) <= 0.01),
        Result(f"{task}: peak memory", f"{peak / MIB:.0f} MiB", "under 128 MiB", peak < 128 * MIB),
    ]


def speed() -> list[Result]:
    return race("regression") + race("binary")


def scaling() -> list[Result]:
    threads = usable_threads()
    tables = [generate("regression", rows, 1) for rows in (ROWS, 10 * ROWS)]
    runs = list(zip(*([train_snug(table, threads) for table in tables] for _ in range(REPEATS)), strict=True))
    seconds = [median(each.seconds for each in size) for size in runs]
    peaks = [max(each.json()["peak_bytes"] for each in size) for size in runs]
    print(f"scaling: {seconds[0]:.2f} s to {seconds[1]:.2f} s, {peaks[0] / MIB:.0f} MiB to {peaks[1] / MIB:.0f} MiB")
    return [
        Result(f"ten times the rows: {name}", f"{large / small:.1f}x", "at most 12x", large <= 12 * small)
        for name, (small, large) in (("time", seconds), ("memory", peaks))
    ]
