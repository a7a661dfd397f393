"""Finished trees spill to disk, so their need does not hang on the rounds."""

import math
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import limit_files, make_rows, need_engine, unsanitised, write_table

DEEP = ["--set=max_depth=20", "--set=reg_lambda=0", "--set=learning_rate=0.02", "--threads=2"]


@pytest.fixture
def deep(snug):
    """A tree has about 2,000 nodes, so a few of them fill a page."""
    return [write_table("data.csv", make_rows(1500)), "--target=y", *DEEP]


def test_the_need_is_the_same_for_any_number_of_rounds(snug, deep):
    plans = [snug.json("plan", *deep, f"--set=n_estimators={rounds}")["plan"] for rounds in (100, 5000)]
    assert plans[1]["bytes"] - plans[0]["bytes"] < 1 << 20


def test_a_model_larger_than_the_budget_is_trained_refitted_and_saved(snug, deep):
    result = snug.json("train", *deep, "--set=n_estimators=130", "--refit", "--memory=12M", "--out=run")
    assert Path("run/model.json").stat().st_size > 12 << 20
    assert result["metrics"]["r2"] > 0.95
    assert sorted(path.name for path in Path("run").iterdir()) == [
        "model.json",
        "report.html",
        "run.json",
        "settings.yaml",
    ]


def test_many_classes_are_planned_for_as_they_are(snug, model):
    draw = random.Random(1)
    rows = [{"a": i % 10 + draw.random(), "b": i % 100 // 10 + draw.random(), "y": f"k{i % 100}"} for i in range(3000)]
    plan = snug.json("plan", write_table("data.csv", rows), "--target=y", "--model", model, "--threads=1")["plan"]
    assert plan["bytes"] < (20 if model == "trees" else 200) << 20


def test_a_full_disk_is_named_when_the_trees_have_no_other_room(snug, deep):
    saying = ["do not fit in memory", "cannot write a scratch file in run"]
    snug.refuses("train", *deep, "--out=run", "--memory=12M", saying=saying, status=1, preexec_fn=limit_files(100_000))


def test_trees_that_the_disk_refuses_stay_in_memory(snug, deep):
    """The second page does not fit on the disk. A backtest that saves no model writes nothing else as large."""
    rows = [{**row, "day": number} for number, row in enumerate(make_rows(1500))]
    words = [write_table("days.csv", rows), *deep[1:], "--time=day", "--known=x,colour", "--test-start=1400"]
    words += ["--recalibrate-days=100", "--set=n_estimators=20", "--save-models=false"]
    limited, ample = snug.backtest(*words, preexec_fn=limit_files(400_000)), snug.backtest(*words)
    assert (limited["metrics"], limited["importance"]) == (ample["metrics"], ample["importance"])


def test_a_kill_leaves_no_spilled_trees_and_resumes_to_the_same_bytes(snug, deep):
    words = ["train", *deep, "--set=n_estimators=40"]
    snug(*words, "--out=unbroken")
    checkpoint = Path("run/checkpoint.snug")
    command = [snug.program, *words, "--out=run", "--set=checkpoint_seconds=0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (checkpoint.exists() and checkpoint.stat().st_size > 600_000):
            time.sleep(0.001)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    left = {path.name for path in Path("run").iterdir() if "checkpoint.snug" not in path.name}
    assert left == {".lock", "settings.yaml"}
    assert "resuming run after" in snug(*words, "--out=run", "--resume").stderr
    assert Path("run/model.json").read_bytes() == Path("unbroken/model.json").read_bytes()


@unsanitised
@pytest.mark.parametrize("engine", ["xgboost", "lightgbm"])
def test_a_library_stops_before_its_trees_outgrow_the_budget(snug, engine):
    need_engine(engine)
    rows = [{**row, "y": row["x"] + row["noise"]} for row in make_rows(600)]
    data = write_table("data.csv", rows)
    words = [data, "--target=y", "--valid", data, "--model", engine, "--threads=1", "--set=reg_lambda=300"]
    budget = snug.json("plan", *words)["plan"]["bytes"] + (1 << 18)
    snug.refuses("train", *words, f"--memory={budget}", saying=["outgrow", "n_estimators"], status=3)


@pytest.mark.parametrize("setting", ["num_parallel_tree=2", "rate_drop=0.2", "one_drop=true", "skip_drop=0.5"])
def test_xgboosts_model_written_in_pieces_is_the_one_that_was_scored(snug, data, setting):
    need_engine("xgboost")
    words = ["--model=xgboost", "--set=n_estimators=25", "--set", setting, "--valid-fraction=0", "--threads=1"]
    result = snug.train(data, *words, target="colour")
    pairs = zip(snug.predict(result, data), make_rows(), strict=True)
    losses = [-math.log(float(predicted[f"p_{row['colour']}"])) for predicted, row in pairs]
    assert sum(losses) / len(losses) == pytest.approx(result["metrics"]["logloss"], rel=1e-5)
