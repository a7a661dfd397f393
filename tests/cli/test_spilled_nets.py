"""An MLP whose rows do not fit in memory reads them in shuffled blocks, and is the same net."""

import json
import os
import random
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import unsanitised
from devices import cuda, reason
from sweeps import make_sweep

MIB = 1 << 20
ROWS, FILLERS = 24_000, 70
BUDGET = 16 * MIB
TIGHT = f"--memory={BUDGET}"
BRIEF = ["--model=mlp", "--epochs=2", "--batch-size=500", "--set=hidden=4", "--set=dropout=0.2", "--threads=1"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """It is sorted by its target, so that a shuffle of neighbours alone would show."""
    draw = random.Random(1)
    fillers = [",".join(draw.choices("0123456789", k=FILLERS)) for _ in range(500)]
    lines = [",".join(["x", "holes", "colour", "w", "k", "y", *(f"f{i}" for i in range(FILLERS))])]
    for row in range(ROWS):
        x = row / 1000 + draw.gauss(0, 1)
        cells = [f"{x:.3f}", draw.choice(["", "1", "7"]), draw.choice(["red", "green", ""]), draw.choice("1234")]
        lines.append(",".join([*cells, "abc"[row * 3 // ROWS], f"{row / 100:.2f}", draw.choice(fillers)]))
    path = tmp_path_factory.mktemp("spilled_nets") / "table.csv"
    path.write_text("\n".join(lines) + "\n")
    return path


def outcome(result):
    keys = ("metrics", "permutation_importance")
    return Path(result["run"], "model.safetensors").read_bytes(), [result[key] for key in keys]


@pytest.mark.parametrize(
    ("target", "flags", "budget", "saying"),
    [
        ("y", "--weight=w --valid-fraction=0.4", TIGHT, "reads them in blocks of"),
        ("k", "--class-weight=balanced --folds=2 --refit --drop=y", TIGHT, "reads them in blocks of"),
        ("y", "--drop=k", "--memory=24M", "only its features are held in memory"),
    ],
)
def test_the_net_is_the_same_as_with_plenty_of_memory(snug, table, target, flags, budget, saying):
    held, spilled = (snug.train(table, *BRIEF, *flags.split(), *more, target=target) for more in ([], [budget]))
    assert "disk_bytes" not in held["plan"]
    assert saying in reason(spilled, "disk")
    assert outcome(spilled) == outcome(held)
    assert sorted(os.listdir(spilled["run"])) == sorted(os.listdir(held["run"]))


def test_a_gpu_is_sent_the_same_batches(snug, table):
    """There, --memory is the GPU's, and only --memory-fraction limits the host's."""
    Path("tiny.csv").write_text("x,y\n" + "".join(f"{i % 7},{i}\n" for i in range(30)))
    free_bytes = snug.json("plan", "tiny.csv", "--target=y", "--memory-fraction=1")["plan"]["budget_bytes"]
    tight = f"--memory-fraction={BUDGET / free_bytes:.9f}"
    words = [table, *BRIEF, "--epochs=1", "--device=cuda", "--precision=fp32", "--memory=1G"]
    held, spilled = (snug.train(*words, *more, env=cuda(checked=False)) for more in ([], [tight]))
    assert (held["plan"]["staged"], spilled["plan"]["staged"]) == (False, True)
    assert "reads them in blocks of" in reason(spilled, "disk")
    assert outcome(spilled) == outcome(held)


@unsanitised
def test_it_keeps_to_the_budget_and_to_its_plan(snug, table):
    done = make_sweep(snug).attempt(["train", str(table), "--target=y", *BRIEF], BUDGET)
    assert done.status == 0, done.errors
    result = json.loads(done.output)
    assert done.peak_bytes <= result["plan"]["bytes"] <= BUDGET
    shuffled = float(re.search(r"the shuffled rows ([\d.]+) MiB", reason(result, "disk"))[1]) * MIB
    assert shuffled == pytest.approx(0.8 * ROWS * (FILLERS + 6) * 4, rel=0.02)


def test_a_killed_job_resumes_within_an_epoch_to_the_same_bytes(snug, table):
    words = ["train", table, "--target=y", *BRIEF, "--set=hidden=128"]
    unbroken = snug.json(*words)
    os.mkdir("spill")
    words += [TIGHT, "--out=run", "--spill-dir=spill"]
    command = [snug.program, *words, "--set=checkpoint_seconds=0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not list(Path("run").glob("checkpoint*")):
            time.sleep(0.002)
        job.kill()
    assert (job.returncode, os.listdir("spill")) == (-signal.SIGKILL, [])
    resumed = snug.json(*words, "--resume")
    assert "resuming run" in snug.last.stderr
    assert outcome(resumed) == outcome(unbroken)


def test_a_linear_model_says_that_it_needs_the_features_whole(snug, table):
    saying = ["error: this model needs the whole table's features in memory", "only 16 MiB may be used"]
    snug.refuses("train", table, "--target=y", "--model=linear", TIGHT, saying=saying, status=3)
