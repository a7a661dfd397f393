"""A table that is larger than the budget goes to disk, and trains the same model."""

import datetime
import gzip
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from conftest import limit_files, unsanitised, write_lines
from sweeps import make_sweep

MIB = 1 << 20
ROWS, FILLERS = 30_000, 24
BUDGET = 15 * MIB
TIGHT = f"--memory={BUDGET}"
BRIEF = ["--model=trees", "--set=n_estimators=3", "--set=max_depth=4", "--threads=1"]
HEADER = ["who", "x", "holes", "colour", "shop", "day", "stamp", "price", "w", "k", "y"]


def make_line(draw, row, fillers):
    """Every kind of column. Some have a value for each row, and some categories come only late."""
    x, colour = draw.uniform(0, 10), draw.choice(["red", "green", "", "blé" if row > ROWS * 0.9 else "NA"])
    moment = datetime.datetime(2020, 1, 1) + datetime.timedelta(minutes=17 * row)
    y = 3 * x + len(colour) + row / 3000 + draw.gauss(0, 1)
    cells = [f"id-{row * 7919 % 100003}", f"{x:.3f}", draw.choice(["", "NA", f"{y:.0f}"]), colour]
    cells += [f"s{draw.randrange(6000)}", f"{moment:%d/%m/%Y}", f"{moment:%Y-%m-%dT%H:%M:%S}+02:00"]
    cells += [
        f"${draw.uniform(0, 900):.2f}",
        draw.choice("0123"),
        "abc"[int(y) % 3],
        "" if row % 97 == 0 else f"{y:.5f}",
    ]
    return ",".join([*cells, draw.choice(fillers)])


@pytest.fixture(scope="module")
def lines():
    draw = random.Random(1)
    fillers = [",".join(draw.choices("0123456789", k=FILLERS)) for _ in range(500)]
    return [",".join(HEADER + [f"f{i}" for i in range(FILLERS)])] + [
        make_line(draw, row, fillers) for row in range(ROWS)
    ]


@pytest.fixture(scope="module")
def table(lines, tmp_path_factory):
    return write_lines(tmp_path_factory.mktemp("spilling") / "table.csv", lines)


def outcome(snug, result):
    """All that a run holds of its table and its model, and all that was said of them."""
    folder = Path(result["run"])
    saved = json.loads((folder / "run.json").read_text())
    kept = {key: saved.get(key) for key in ("data", "identity", "columns", "profile", "metrics", "baseline", "prior")}
    files = {path.name: path.read_bytes() for path in [*folder.glob("model.*"), *folder.glob("bands.*")]}
    return kept, files, [line for line in snug.last.stderr.splitlines() if line.startswith("note: ")]


def check_same(snug, *words, budget=TIGHT, **options):
    held = snug.train(*words, **options)
    expected = outcome(snug, held)
    spilled = snug.train(*words, budget, **options)
    assert "disk_bytes" not in held["plan"]
    assert spilled["plan"]["disk_bytes"] > 4 * MIB
    assert outcome(snug, spilled) == expected
    assert sorted(os.listdir(spilled["run"])) == sorted(os.listdir(held["run"]))
    return spilled


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("y", "--weight=w --threads=2"),
        ("k", "--class-weight=balanced --group=shop --drop=who,stamp"),
        ("y", "--folds=2 --categorical=w --drop=who,stamp"),
        ("y", "--bags=2 --drop=who,stamp --set=subsample=0.7"),
    ],
)
def test_the_run_is_the_same_as_with_plenty_of_memory(snug, table, target, flags):
    check_same(snug, table, *BRIEF, *flags.split(), target=target)


def test_a_validation_file_goes_to_disk_too_and_joins_the_refit(snug, lines):
    words = [write_lines("early.csv", lines[:26_000]), "--valid", write_lines("late.csv", [lines[0], *lines[26_000:]])]
    check_same(snug, *words, *BRIEF, "--refit", "--drop=who,stamp")
    assert re.search(r'"colour" has a category .* at late.csv line \d+', snug.last.stderr)


def test_a_column_that_proves_to_be_text_keeps_its_spellings(snug, lines):
    codes = [f"{row % 12:03}" if row < 25_000 else f"x{row % 5}" for row in range(ROWS)]
    late = [f"{line},{code}" for line, code in zip(lines, ["code", *codes], strict=True)]
    result = check_same(snug, write_lines("late.csv", late), *BRIEF, "--features=x,code")
    assert '"007"' in Path(result["run"], "run.json").read_text()


def test_the_ends_of_a_folders_files_are_judged_by_all_of_their_rows(snug, lines):
    """The first "Total" is a row of totals, and the second, having been seen before, is not. The last column has no
    name, and values only at first."""
    os.mkdir("parts")
    total = "Total" + lines[1][lines[1].index(",") :]
    write_lines("parts/a.csv", [f"{lines[0]},", *(f"{line},1" for line in lines[1:15_000]), f"{total},"])
    write_lines("parts/b.csv", [f"{line}," for line in [lines[0], total, *lines[15_000:], total]])
    result = check_same(snug, "parts", *BRIEF, "--drop=who,stamp")
    assert result["data"]["rows"] == ROWS + 2


def test_a_compressed_pipe_is_kept_on_disk(snug, table):
    Path("table.gz").write_bytes(gzip.compress(table.read_bytes(), 1))
    expected = snug.model(table, "--features=x,colour")
    for source in ("table.gz", table):
        with subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
            assert snug.model("-", "--features=x,colour", TIGHT, "--threads=1", stdin=cat.stdout) == expected
        assert "disk_bytes" in snug.last.stdout


@pytest.mark.parametrize("last", ["i % 5", "CASE WHEN i > 20000 THEN 'kind ' || (i % 3) END"], ids=["numbers", "late"])
def test_a_query_of_a_database_goes_to_disk(snug, last):
    """A column's first words may come long after its first rows have gone there."""
    sqlite3.connect("empty.db").execute("CREATE TABLE t (a)").connection.close()
    columns = ", ".join(f"i * {7 + 2 * k} % 101 AS x{k}" for k in range(20))
    counter = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 30000)"
    query = f"{counter} SELECT {columns}, {last} AS kind, i % 37 AS y FROM n"
    check_same(snug, "empty.db", "--query", query, *BRIEF)


def test_a_bad_cell_is_named_as_it_is_in_memory(snug, lines):
    """Among so many prices, the later blocks each list the stray word again."""
    stray = [re.sub(r"\$[\d.]+", "ask", line) if row > 20_000 and row % 2 else line for row, line in enumerate(lines)]
    words = ["plan", write_lines("stray.csv", stray), "--target=y", "--features=x,price"]
    for budget in ([], [TIGHT]):
        snug.refuses(*words, *budget, saying='stray.csv line 20002, column "price": "ask" is not a number')


@unsanitised
def test_it_keeps_to_the_budget_and_to_the_need_that_a_refusal_states(snug, table):
    sweep = make_sweep(snug)
    words = ["train", str(table), "--target=y", "--drop=who", *BRIEF]
    refused = sweep.attempt(words, 11 * MIB)
    assert (refused.status, refused.peak_bytes <= 11 * MIB) == (3, True)
    for budget in (refused.stated_need(), 18 * MIB):
        done = sweep.attempt(words, budget)
        assert done.status == 0, done.errors
        assert done.peak_bytes <= json.loads(done.output)["plan"]["bytes"] <= budget


def test_the_plan_says_what_goes_to_disk_and_where(snug, table):
    os.mkdir("elsewhere")
    plan = snug.json("plan", table, "--target=y", "--features=x", TIGHT, "--spill-dir=elsewhere")["plan"]
    assert ROWS * FILLERS * 8 < plan["disk_bytes"] < 4 * ROWS * FILLERS * 8
    assert any(re.match(r"disk [\d.]+ MiB: .* in elsewhere", reason) for reason in plan["reasons"])
    assert [path.name for path in snug.folder.rglob("*")] == ["elsewhere"]
    snug.refuses("plan", table, "--target=y", TIGHT, "--spill-dir=absent", saying=["absent", "--spill-dir"])


def test_a_full_disk_is_named_and_leaves_nothing(snug, table):
    full = {"preexec_fn": limit_files(2 * MIB)}
    saying = ["cannot write a scratch file in run", "--spill-dir"]
    snug.refuses("train", table, "--target=y", TIGHT, "--out=run", saying=saying, status=1, **full)


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_table_that_fits_in_memory_needs_no_disk(snug, table, is_piped):
    """It takes too much of this budget to be tried in memory first."""
    words = ["--features=x,colour", *BRIEF]
    expected = outcome(snug, snug.train(table, *words))[1]
    full = {"preexec_fn": limit_files(3 * MIB)}
    budget = f"--memory={28 if is_piped else 25}M"
    with table.open() as text:
        result = snug.train("-" if is_piped else table, *words, budget, stdin=text, **full)
    assert outcome(snug, result)[1] == expected
    assert "the table stays in memory, as it could not go to disk (cannot write a scratch file" in snug.last.stderr
    assert "disk_bytes" not in result["plan"]


def test_a_budget_too_small_for_a_plan_is_told_one_that_will_do(snug):
    write_lines("long.csv", ["x,y", *(f"{row % 101},{row % 7}.5" for row in range(300_000))])
    errors = snug("train", "long.csv", "--target=y", *BRIEF, "--memory=10M", status=3).stderr
    need = re.search(r"even with the table on disk, 300,000 rows need ([\d.]+) MiB", errors)[1]
    assert snug.train("long.csv", *BRIEF, f"--memory={need}M")["data"]["rows"] == 300_000


def test_a_small_table_goes_to_disk_if_its_refusal_counted_on_that(snug):
    draw = random.Random(2)
    rows = (",".join(f"{draw.random():.3f}" for _ in range(10)) for _ in range(20_000))
    words = [write_lines("small.csv", ["a,b,c,d,e,f,g,h,i,y", *rows]), *BRIEF]
    errors = snug("train", *words, "--target=y", "--memory=10M", status=3).stderr
    need = re.search(r"need ([\d.]+) MiB .* with the rest on disk", errors)[1]
    assert snug.train(*words, f"--memory={need}M")["plan"]["disk_bytes"] > 0


def test_a_killed_job_leaves_no_file_and_resumes_under_any_budget(snug, table):
    words = ["train", table, "--target=y", "--features=x,colour,day", "--set=n_estimators=40", "--threads=1"]
    unbroken = snug.json(*words)
    os.mkdir("spill")
    command = [snug.program, *words, TIGHT, "--out=run", "--spill-dir=spill", "--set=checkpoint_seconds=0"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not list(Path("run").glob("checkpoint*")):
            time.sleep(0.002)
        job.kill()
    assert (job.returncode, os.listdir("spill")) == (-signal.SIGKILL, [])
    snug(*words, "--out=run", "--resume")
    assert "resuming run after" in snug.last.stderr
    assert Path("run/model.json").read_bytes() == Path(unbroken["run"], "model.json").read_bytes()


@pytest.mark.parametrize(
    ("words", "what"),
    [
        ("train --time=stamp", "--time"),
        ("train --model=auto", "--model auto"),
        ("tune", "`snug tune`"),
        ("train --query=SELECT*FROM[data]", "--query, unless it is of a database,"),
    ],
)
def test_a_job_that_needs_the_whole_table_says_so_with_its_size(snug, table, words, what):
    saying = ["all would take about", "only 12 MiB may be used", f"{what} needs the whole table in memory"]
    snug.refuses(*words.split(), table, "--target=y", "--memory=12M", saying=saying, status=3)
