"""However a training is stopped, --resume ends with the bytes of an unbroken one."""

import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import ROLES, ROOT, make_games, make_rows, need_engine, write_table

MODELS = {
    "mlp": [
        "--model=mlp",
        "--epochs=6",
        "--batch-size=8",
        "--set=hidden=160,160",
        "--set=dropout=0.2",
        "--set=patience=2",
    ],
    "trees": ["--set=n_estimators=60", "--set=subsample=0.8", "--set=early_stopping_rounds=20"],
    "xgboost": ["--model=xgboost", "--set=n_estimators=60", "--set=subsample=0.8"],
}


def interrupt(snug, words, number, delay=0.0):
    """Sends the signal soon after the run's next checkpoint. Returns the exit status."""
    checkpoint = Path("run/checkpoint.snug")

    def written():
        try:
            return checkpoint.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    before = written()
    command = [snug.program, "train", *words, "--out=run", "--resume", "--set=checkpoint_seconds=0"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while written() == before and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(delay)
        process.send_signal(number)
    return process.returncode


def outcome(result):
    return next(Path(result["run"]).glob("model.*")).read_bytes(), result["metrics"], result["rounds"]


@pytest.fixture
def words(snug):
    return [write_table("data.csv", make_rows(1200)), "--target=y", "--threads=2"]


@pytest.mark.parametrize("name", MODELS)
def test_killed_again_and_again(snug, words, name):
    need_engine(name)
    words += [*MODELS[name], "--folds=2"]
    unbroken = snug.json("train", *words)
    draw = random.Random(4)
    statuses = [interrupt(snug, words, signal.SIGKILL, draw.random() * 0.03) for _ in range(6)]
    assert statuses[0] == -signal.SIGKILL
    assert outcome(snug.json("train", *words, "--out=run", "--resume")) == outcome(unbroken)
    assert len(list(Path("run").glob("[!.]*"))) == 4


def test_changes_are_refused_by_name_but_for_the_hardware(snug, words):
    words += [*MODELS["mlp"], "--batch-size=64", "--epochs=30"]
    unbroken = snug.json("train", *words)
    assert interrupt(snug, words, signal.SIGTERM) == 128 + signal.SIGTERM
    resume = ["train", *words, "--out=run", "--resume"]
    snug.refuses(*resume, "--set=dropout=0.3", saying="dropout was 0.2, and is now 0.3")
    snug.refuses(*resume, "--set=weight_decay=0", saying="weight_decay was not given")
    text = Path("data.csv").read_text()
    Path("data.csv").write_text(text.replace("red", "green", 1))
    snug.refuses(*resume, saying='the data has changed, in the column "colour"')
    Path("data.csv").write_text(text)

    shutil.copytree("run", "damaged")
    content = Path("run/checkpoint.snug").read_bytes()
    Path("damaged/checkpoint.snug").write_bytes(content[:5000] + bytes(4096) + content[9096:])
    snug.refuses(*resume, "--out=damaged", saying="checkpoint.snug is damaged")

    shutil.copytree("run", "tight")
    tight = snug.json(*resume, "--out=tight", "--memory", unbroken["plan"]["bytes"] - 100000)
    assert "the saved plan no longer fits" in snug.last.stderr
    assert tight["metrics"]["rmse"] == pytest.approx(unbroken["metrics"]["rmse"], rel=0.3)

    assert outcome(snug.json(*resume, "--threads=1")) == outcome(unbroken)
    assert "had 2 threads and now has 1" in snug.last.stderr
    assert outcome(snug.json(*resume)) == outcome(unbroken)
    assert "had already finished" in snug.last.stderr
    snug.refuses(*resume, "--seed=1", saying="seed was 0")


def test_resume_needs_a_folder_and_starts_afresh_in_an_empty_one(snug, data):
    snug.refuses("train", data, "--target=y", "--resume", saying="--resume needs --out")
    assert snug.model(data, "--resume") == snug.model(data)


@pytest.mark.parametrize("saved", sorted((ROOT / "tests" / "saved_checkpoints").glob("*/")), ids=lambda path: path.name)
def test_checkpoints_of_each_format_version_still_resume(snug, saved):
    words = ["train", ROOT / "tests" / "saved_runs" / "rows.csv", "--config", saved / "config.yaml"]
    shutil.copytree(saved, "run")
    resumed = snug.json(*words, "--out=run", "--resume")
    assert "resuming run after" in snug.last.stderr
    assert resumed["metrics"] == pytest.approx(snug.json(*words)["metrics"], rel=1e-3)


def test_the_valid_table_is_compared_by_name(snug, data):
    rows = make_rows(50, seed=2)
    words = ["train", data, "--target=y", "--valid=valid.csv", "--out=run", "--resume"]
    write_table("valid.csv", rows)
    snug(*words)
    write_table("valid.csv", [{"extra": 1, **dict(reversed(row.items()))} for row in rows])
    snug(*words)
    write_table("valid.csv", [{**row, "x": row["noise"], "noise": row["x"]} for row in rows])
    snug.refuses(*words, saying='"x (of --valid)"')


def test_resume_from_inherits_the_flags_of_a_training_under_time(snug):
    words = [write_table("games.csv", make_games(players=40)), *ROLES, "--folds=2", *MODELS["trees"]]
    unbroken = snug.json("train", *words)
    assert interrupt(snug, words, signal.SIGKILL, 0.2) in (0, -signal.SIGKILL)
    resumed = snug.json("train", "--resume-from=run")
    assert (outcome(resumed), resumed["last_value"]) == (outcome(unbroken), unbroken["last_value"])
    assert outcome(snug.json("train", "--config=run/settings.yaml")) == outcome(unbroken)
