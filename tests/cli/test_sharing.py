"""Jobs shared among real MPI ranks, on loopback, and among several devices."""

import json
import math
import os
import shutil
import signal
import statistics
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROLES, day, make_games, make_rows, write_table
from devices import A100, POCL, cuda, reason
from test_comparing import scores
from test_gpu_training import DEEP, weights
from test_nets import amounts, settings
from test_tuning import outcome

# The check on first use would have PoCL compile every kind of kernel again, for this pair.
TWO_DEVICES = {**POCL, "POCL_DEVICES": "pthread pthread", "SNUG_GPU_CHECK": "off"}
LOOPBACK = {"btl": "self,vader", "pml": "ob1", "oob_tcp_if_include": "lo", "btl_vader_single_copy_mechanism": "none"}


def launch(snug, ranks, *words, env=None):
    if not shutil.which("mpirun"):
        pytest.skip("there is no mpirun")
    variables = {f"OMPI_MCA_{name}": value for name, value in LOOPBACK.items()}
    return subprocess.Popen(
        [
            "mpirun",
            "--allow-run-as-root",
            "--oversubscribe",
            "--bind-to",
            "none",
            "-n",
            str(ranks),
            snug.program,
            *map(str, words),
            "--json",
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env={**os.environ, **variables, "ASAN_OPTIONS": "detect_leaks=0", **(env or {})},  # Open MPI leaks
    )


def on_ranks(snug, ranks, *words, status=0, env=None):
    """The one result, or after a failure, what was said."""
    snug.runs += 1
    out = [] if any("--resume" in str(word) for word in words) else [f"--out=run{snug.runs}"]
    with launch(snug, ranks, *words, *out, env=env) as process:
        try:
            output, errors = process.communicate(timeout=120)
        finally:
            process.terminate()
    assert process.returncode == status, errors
    return errors if status else json.loads(output)


def walked(result):
    return [Path(result["run"], name).read_bytes() for name in ("predictions.csv", "models.sqlite")], result["metrics"]


JOBS = {
    "backtest": (["backtest", "--per-entity", "--save-models", "--set=subsample=0.8", "--set=n_estimators=30"], walked),
    "tune": (["tune", "--n-trials=20", "--set=n_estimators=30"], outcome),
    "tune a net": (["tune", "--n-trials=10", "--model=mlp", "--epochs=2", "--set=hidden=16"], outcome),
    "compare": (["compare", "--vary=model=trees,mlp,lstm", "--epochs=1", "--set=hidden=8", "--seeds=2"], scores),
}


@pytest.mark.parametrize("job", JOBS)
def test_any_count_of_ranks_gives_the_same_bytes(snug, games, job):
    words, read = JOBS[job]
    results = [on_ranks(snug, ranks, *words, games, *ROLES) for ranks in (1, 2, 3)]
    assert [each["plan"].get("ranks") for each in results] == [None, 2, 3]
    assert read(results[0]) == read(results[1]) == read(results[2])
    assert results[2]["plan"]["threads"] == max(1, results[0]["plan"]["threads"] // 3)


def check_agreement(snug, shared, *alone):
    """By the rule in docs/nets.md. `shared` trains with the flags that it is given."""
    rows = [{**row, "w": 1 + i % 3} for i, row in enumerate(make_rows(1270))]
    flags = [
        write_table("data.csv", rows),
        "--target=y",
        "--model=mlp",
        *DEEP,
        "--weight=w",
        "--valid-fraction=0",
        "--epochs=1",
        "--precision=fp32",
    ]
    differences = []
    for seed in range(5):
        steps = [*flags, "--batch-size=64", f"--seed={seed}"]
        found, wanted = (amounts(snug, each, "data.csv") for each in (shared(*steps), snug.train(*steps, *alone)))
        differences.append(
            math.dist(found, wanted) / math.sqrt(len(rows)) / statistics.pstdev(row["y"] for row in rows)
        )
    assert statistics.median(differences) < 1e-3
    step = [*flags, "--batch-size=1270", *settings(optimizer="sgd", schedule="constant", learning_rate=0.1)]
    wanted, start = (weights(snug.train(*step, *alone, *more)) for more in ([], ["--set=lr=1e-30"]))
    result = shared(*step)
    assert math.dist(weights(result), wanted) < 1e-4 * math.dist(start, wanted)
    return result


def test_a_net_on_two_ranks_agrees_with_one(snug):
    result = check_agreement(snug, lambda *flags: on_ranks(snug, 2, "train", *flags))
    assert "MPI sums" in reason(result, "ranks 2")


def test_a_net_on_two_devices_agrees_with_one(snug, monkeypatch):
    for name, value in TWO_DEVICES.items():
        monkeypatch.setenv(name, value)
    result = check_agreement(snug, lambda *flags: snug.train(*flags, "--device=opencl", "--gpus=2"), "--device=opencl")
    assert sorted(result["plan"]["devices"]) == ["opencl:0", "opencl:1"]
    snug.refuses(
        "train", "data.csv", "--target=y", "--model=mlp", "--device=opencl", "--gpus=3", status=3, saying="only 2"
    )


@pytest.mark.parametrize(
    ("cards", "without", "summer"),
    [(2, (), "NCCL"), (2, ("libnccl",), "MPI"), (1, (), "MPI")],
    ids=["nccl", "no nccl", "one card"],
)
def test_ranks_on_cuda_use_nccl_where_they_can(snug, data, cards, without, summer):
    flags = [data, "--model=mlp", "--epochs=2", "--batch-size=53", "--set=hidden=16", "--precision=fp32", "--folds=2"]
    machine = cuda(";".join([A100] * cards), without=without, log="calls.log")
    result = on_ranks(snug, 2, "train", *flags, "--target=y", "--device=cuda", env=machine)
    assert f"{summer} sums" in reason(result, "ranks 2")
    assert ("ncclReduce" in Path("calls.log").read_text()) == (summer == "NCCL")  # both ranks write it
    assert ("one of 2 shares" in reason(result, "GPU budget")) == (cards == 1)
    assert weights(result) == pytest.approx(weights(snug.train(*flags)), abs=1e-4)


def test_tasks_spread_over_the_devices(snug, data, games):
    flags = ["--model=mlp", "--epochs=2", "--set=hidden=8", "--device=opencl"]
    words = ["compare", data, *flags, "--vary=optimizer=sgd,adam", "--seeds=4"]
    both, one = (snug.study(*words, *more, env=TWO_DEVICES) for more in ([], ["--gpus=1"]))
    assert scores(both) == scores(one)
    used = [
        {line.split(",")[-2] for line in Path(each["run"], "experiments.csv").read_text().splitlines()[1:]}
        for each in (both, one)
    ]
    assert [len(each) for each in used] == [2, 1]
    both, one = (
        snug.backtest(games, *ROLES, *flags, "--recalibrate-days=3", *more, env=TWO_DEVICES)
        for more in ([], ["--gpus=1"])
    )
    assert (both["plan"]["workers"], both["metrics"]) == (2, one["metrics"])


def descendants(pid):
    children = [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [each for child in children for each in descendants(child)]


def lose_a_rank(process, progressed):
    """Kills the second of the ranks that this launcher has started, once the run has made some progress."""
    with process:
        while not progressed() and process.poll() is None:
            time.sleep(0.002)
        second = b"OMPI_COMM_WORLD_RANK=1\0"
        os.kill(
            next(each for each in descendants(process.pid) if second in Path(f"/proc/{each}/environ").read_bytes()),
            signal.SIGKILL,
        )
        process.communicate(timeout=60)
    assert process.returncode != 0


def test_a_backtest_that_lost_a_rank_resumes_at_another_count(snug):
    words = [
        "backtest",
        write_table("games.csv", make_games(players=12)),
        *ROLES,
        "--per-entity",
        "--save-models",
        "--test-start",
        day(25),
        "--recalibrate-days=2",
        "--set=n_estimators=500",
    ]
    log = Path("runs/a/ledger.sqlite-wal")
    lose_a_rank(launch(snug, 2, *words, "--out=runs/a"), lambda: log.exists() and log.stat().st_size > 100000)
    assert not Path("runs/a/run.json").exists()
    assert walked(on_ranks(snug, 3, "backtest", "--resume-from=a")) == walked(snug.json(*words))


def test_a_training_that_lost_a_rank_resumes(snug, data):
    words = [
        "train",
        data,
        "--target=y",
        "--model=mlp",
        "--epochs=150",
        "--set=hidden=16",
        "--set=checkpoint_seconds=0.01",
    ]
    lose_a_rank(launch(snug, 2, *words, "--out=runs/a"), Path("runs/a/checkpoint.snug").exists)
    assert not Path("runs/a/run.json").exists()
    shutil.copytree("runs/a", "runs/b")
    unbroken = on_ranks(snug, 2, *words)
    assert weights(on_ranks(snug, 2, "train", "--resume-from=a")) == weights(unbroken)
    assert snug.json("train", "--resume-from=b")["metrics"]["rmse"] == pytest.approx(
        unbroken["metrics"]["rmse"], rel=0.05
    )
    assert "other ranks" in snug.last.stderr


def test_only_rank_0_speaks(snug, data):
    errors = on_ranks(snug, 3, "tune", data, "--target=z", status=2)
    assert errors.count("snug: error") == 1


def test_without_open_mpi(snug, data):
    """Its library is needed only under its launcher."""
    missing = {"SNUG_MPI_LIBRARY": "/nowhere/libmpi.so"}
    assert snug.study("tune", data, "--n-trials=2", env=missing)["trials"] == 2
    snug.refuses(
        "tune",
        data,
        "--target=y",
        status=3,
        saying="Open MPI cannot be loaded",
        env={**missing, "OMPI_COMM_WORLD_SIZE": "2"},
    )
