"""However a backtest is stopped, going on gives the bytes of an unbroken one."""

import os
import random
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from conftest import ROLES, ROOT, day, limit_files, make_games, write_table


@pytest.fixture
def words(snug):
    data = write_table("games.csv", make_games(players=12))
    return [
        data,
        *ROLES,
        "--test-start",
        day(35),
        "--per-entity",
        "--set=n_estimators=300",
        "--set=subsample=0.8",
        "--save-models",
        "--threads=2",
    ]


def outcome(result):
    models = next(Path(result["run"]).glob("model*"))
    files = [path.read_bytes() for path in (Path(result["run"], "predictions.csv"), models)]
    return files, result["metrics"], result["importance"]


def interrupt(snug, words, number, delay=0.0, job="backtest"):
    """Sends the signal soon after the ledger has next taken a few writes. Returns the process."""
    log = Path("runs/a/ledger.sqlite-wal")

    def written():
        try:
            return log.stat().st_size
        except FileNotFoundError:
            return 0

    enough = written() + 50000
    command = [snug.program, job, *words, "--out=runs/a", "--resume"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        while written() < enough and process.poll() is None:
            time.sleep(0.0005)
        time.sleep(delay)
        process.send_signal(number)
        process.errors = process.stderr.read()
    return process


def test_finished_fits_survive_being_killed(snug, words):
    unbroken = snug.backtest(*words)
    draw = random.Random(1)
    assert interrupt(snug, words, signal.SIGKILL).returncode == -signal.SIGKILL
    assert "resuming runs/a after 0" not in interrupt(snug, words, signal.SIGKILL).errors
    for _ in range(4):
        interrupt(snug, words, signal.SIGKILL, draw.random() * 0.03)
    assert outcome(snug.json("backtest", *words, "--out=runs/a", "--resume")) == outcome(unbroken)
    assert sorted(os.listdir("runs/a")) == sorted(os.listdir(unbroken["run"]))


def test_changes_are_refused_by_name_but_for_the_threads(snug, words):
    unbroken = snug.backtest(*words)
    stopped = interrupt(snug, words, signal.SIGTERM)
    assert stopped.returncode == 128 + signal.SIGTERM
    assert "snug backtest --resume-from runs/a" in stopped.errors
    snug.refuses("backtest", *words, "--out=runs/a", saying="add --resume")
    snug.refuses("predict", "runs/a", "games.csv", saying="has not finished")
    snug.refuses("train", "--resume-from=a", saying="was begun by `snug backtest`")
    resume = ["backtest", "--resume-from=a"]
    snug.refuses(*resume, "--recalibrate-days=5", saying="recalibrate-days was 7")
    snug.refuses(*resume, "--set=subsample=0.5", saying="subsample was 0.8")
    snug.refuses(*resume, "--out=elsewhere", saying="leave --out off")
    Path("f.yaml").write_text("lags: [1, 2]")
    snug.refuses(*resume, "--feature-config=f.yaml", saying="history features have changed")
    rows = make_games(players=12)
    write_table("changed.csv", [{**rows[0], "minutes": 1}, *rows[1:]])
    snug.refuses(*resume, "changed.csv", saying='the data has changed, in the column "minutes"')

    shutil.copytree("runs/a", "moved/b")
    assert snug.json("backtest", "--resume-from=b", cwd="moved")["metrics"] == unbroken["metrics"]
    assert outcome(snug.json(*resume, write_table("newest_first.csv", rows[::-1]), "--threads=1")) == outcome(unbroken)
    assert "had 2 threads and now has 1" in snug.last.stderr
    assert outcome(snug.json(*resume)) == outcome(unbroken)
    assert "had already finished" in snug.last.stderr
    snug.refuses("backtest", "--resume-from=nothing", saying='no run "nothing"')


def test_a_damaged_result_is_fitted_again(snug, words):
    unbroken = snug.backtest(*words)
    interrupt(snug, words, signal.SIGTERM)
    shutil.copytree("runs/a", "runs/b")
    with closing(sqlite3.connect("runs/a/ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE tasks SET result = zeroblob(length(result)) WHERE task = (SELECT min(task) FROM tasks)")
    assert outcome(snug.json("backtest", "--resume-from=runs/a")) == outcome(unbroken)
    assert "1 damaged task" in snug.last.stderr
    Path("runs/b/ledger.sqlite").write_text("not a database" * 100)
    snug.refuses("backtest", "--resume-from=b", saying="ledger.sqlite is damaged")


@pytest.mark.parametrize("limit", [1000, 100_000, 2_000_000])
def test_a_full_disk_loses_nothing(snug, words, limit):
    command = ["backtest", *words, "--out=run", "--resume"]
    done = snug(*command, status=1, preexec_fn=limit_files(limit))
    assert "snug: error: cannot" in done.stderr
    resumed = snug.json(*command)
    assert ("resuming run after" in snug.last.stderr) == (limit > 1000)
    assert outcome(resumed) == outcome(snug.backtest(*words))


def test_ledgers_of_each_format_version_still_resume(snug):
    ledgers = sorted((ROOT / "tests" / "saved_ledgers").glob("*/"))
    assert ledgers
    for saved in ledgers:
        words = ["backtest", ROOT / "tests" / "saved_runs" / "games.csv", "--config", saved / "config.yaml"]
        shutil.copytree(saved, saved.name)
        resumed = snug.json(*words, "--out", saved.name, "--resume")
        assert f"resuming {saved.name} after 9 of" in snug.last.stderr
        fresh = snug.json(*words)
        fresh["metrics"]["mase"] = resumed["metrics"]["mase"]  # a job from before seasons scales it by one step
        assert outcome(resumed) == outcome(fresh)


def format_version(folder):
    with closing(sqlite3.connect(Path(folder, "ledger.sqlite"))) as ledger:
        return ledger.execute("SELECT format_version FROM job").fetchone()[0]


def test_an_older_ledger_takes_the_current_version_only_with_a_new_result(snug):
    saved = shutil.copytree(ROOT / "tests" / "saved_ledgers" / "v1_trees", Path("run"))
    words = ["backtest", ROOT / "tests" / "saved_runs" / "games.csv", "--config", saved / "config.yaml", "--resume"]
    snug.refuses(*words, "--out=run", "--seed=1", saying="seed was 0")
    assert format_version("run") == 1
    os.mkdir("kept")
    os.link("run/ledger.sqlite", "kept/ledger.sqlite")  # a finished run removes its own
    snug(*words, "--out=run")
    assert format_version("kept") == 2
