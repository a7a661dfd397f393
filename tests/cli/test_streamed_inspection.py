"""`evaluate` and `explain` take a long table a block at a time, and give what they would with plenty of memory."""

import json
import math
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import read_rows, unsanitised
from sweeps import make_sweep

MIB = 1 << 20
ROWS, UNLABELLED_ROWS, FILLERS = 6000, 1500, 90
BUDGET = 11 * MIB  # less than the program and the table's 4.4 MiB of cells
TIGHT = [f"--memory={BUDGET}", "--threads=1"]
HEADER = ["id", "x", "colour", "day", "w", "y", "won", "kind", *(f"f{i}" for i in range(FILLERS))]
TREES = "--set=n_estimators=4 --set=max_depth=3"


def make_line(draw, row, is_new):
    """Of the new rows, the first blocks have no labels, `x` drifts, and a colour is new near the end."""
    x = draw.uniform(0, 10) + is_new * 8 * row / ROWS
    colour = "mauve" if is_new and row > 0.9 * ROWS else draw.choice(["red", "green", ""])
    y = 3 * x + len(colour) + draw.gauss(0, 4)
    labels = ["", "", ""] if is_new and row < UNLABELLED_ROWS else [f"{y:.4f}", str(int(y > 25)), "abc"[int(y / 8) % 3]]
    cells = [f"r{row}", f"{x:.3f}", colour, f"2021-03-{1 + row % 28:02}", draw.choice("0123"), *labels]
    return ",".join(cells) + ",1" * FILLERS


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, draw = tmp_path_factory.mktemp("inspection"), random.Random(1)
    for name, rows in (("old.csv", 400), ("new.csv", ROWS)):
        lines = [make_line(draw, row, name == "new.csv") for row in range(rows)]
        (folder / name).write_text("\n".join([",".join(HEADER), *lines, ""]))
    return folder / "old.csv", folder / "new.csv"


def train(snug, tables, target="y", flags=TREES):
    return snug.train(tables[0], "--features=x,colour,day", *flags.split(), target=target)["run"]


def all_it_gives(snug, *words):
    done = snug(*words, "--report=report.html", "--json")
    files = [Path(name).read_bytes() for name in ("report.html", "why.csv") if Path(name).exists()]
    return json.loads(done.stdout), done.stderr, files


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("y", f"{TREES} --quantiles=0.1,0.9 --weight=w"),
        ("won", "--model=linear"),
        ("kind", f"{TREES} --class-weight=balanced"),
        ("kind", "--model=mlp --epochs=2 --set=hidden=4"),
    ],
)
def test_the_budget_changes_nothing(snug, tables, target, flags):
    run = train(snug, tables, target, flags)
    for words in (["evaluate", run, tables[1]], ["explain", run, tables[1], "--out=why.csv", "--keep=id"]):
        assert all_it_gives(snug, *words, *TIGHT) == all_it_gives(snug, *words)
        assert len(re.findall(r'"colour" has a category .* in 599 rows', snug.last.stderr)) == 1


def test_scores_are_of_every_labelled_row(snug, tables):
    run = train(snug, tables, flags=f"{TREES} --weight=w")
    rows = zip(read_rows(tables[1]), snug.predict({"run": run}, tables[1]), strict=True)
    errors = [(int(row["w"]), float(row["y"]) - float(got["prediction"])) for row, got in rows if row["y"]]
    result = snug.json("evaluate", run, tables[1], *TIGHT)
    squares, weight = sum(w * error**2 for w, error in errors), sum(w for w, _ in errors)
    assert result["metrics"]["rmse"] == pytest.approx(math.sqrt(squares / weight), rel=1e-6)
    assert (result["rows"], result["scored_rows"]) == (ROWS, sum(w > 0 for w, _ in errors))
    assert 'left out 1,500 rows with no "y"' in snug.last.stderr
    change = next(each["change"] for each in result["drift"] if each["column"] == "x")
    xs = sorted(float(row["x"]) for row in read_rows(tables[1]))
    shown = [float(value) for value in re.match(r"mostly (\S+) to (\S+);", change).groups()]
    assert shown == pytest.approx([xs[ROWS // 20], xs[-ROWS // 20]], abs=0.4)


def test_an_explanation_has_every_row_and_its_report_draws_on_them_all(snug, tables):
    run = train(snug, tables)
    result = snug.json("explain", run, tables[1], "--out=why.csv", "--keep=id", "--report=why.html", *TIGHT)
    parts = read_rows("why.csv")
    assert [row.pop("id") for row in parts] == [f"r{row}" for row in range(ROWS)]
    totals = [sum(map(float, row.values())) for row in parts]
    assert totals == pytest.approx([float(row["prediction"]) for row in snug.predict({"run": run}, tables[1])], 1e-5)
    assert result["importance"]["x"] == pytest.approx(sum(abs(float(row["x"])) for row in parts) / ROWS)
    page = Path("why.html").read_text()
    shown = re.findall(r"Row ([\d,]+): .*?to (\d+\.?\d*)\..*?x = ([\d.]+)", page, re.DOTALL)
    assert len(shown) == 4
    assert max(int(row.replace(",", "")) for row, _, _ in shown) > 1000
    for number, total, x in shown:
        row = int(number.replace(",", "")) - 1
        assert (float(total), float(x)) == (pytest.approx(totals[row], abs=0.01), float(read_rows(tables[1])[row]["x"]))


def test_a_database_streams_too(snug, tables):
    run = train(snug, tables)
    with closing(sqlite3.connect("new.db")) as database, database:
        database.execute(f"CREATE TABLE t ({', '.join(f'{name} NUMERIC' for name in HEADER)})")
        rows = ([cell or None for cell in row.values()] for row in read_rows(tables[1]))
        database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * len(HEADER))})", rows)
    for job, key in (("evaluate", "metrics"), ("explain", "importance")):
        assert snug.json(job, run, "new.db", "--memory=13M", "--threads=1")[key] == snug.json(job, run, tables[1])[key]


def test_the_column_of_file_names_is_watched_through_every_block(snug, monkeypatch):
    monkeypatch.setenv("MALLOC_PERTURB_", "165")  # so that a freed name is spoilt
    Path("parts").mkdir()
    for shift, name in enumerate("ab"):
        Path(f"parts/{name}.csv").write_text("x,y\n" + "".join(f"{i % 9},{i % 9 + shift}\n" for i in range(100)))
    run = snug.train("parts", *TREES.split())["run"]
    Path("parts/b.csv").write_text("x,y\n" + "".join(f"{i % 9}.{0:040},{i % 9 + 1}\n" for i in range(9900)))
    drift = snug.json("evaluate", run, "parts", *TIGHT)["drift"]
    assert drift == snug.json("evaluate", run, "parts")["drift"]
    change = next(each["change"] for each in drift if each["column"] == "file")
    assert re.match(r'"a" in 1% of the rows|"b" in 99% of the rows', change)


def test_many_classes_are_predicted_a_part_of_a_block_at_a_time(snug):
    Path("few.csv").write_text("x,y\n" + "".join(f"{i % 200},c{i % 200}\n" for i in range(1000)))
    Path("many.csv").write_text("x\n" + "".join(f"{i % 200}\n" for i in range(5000)))
    run = snug.train("few.csv", "--set=n_estimators=1", "--set=max_depth=1")["run"]
    words = ["predict", run, "many.csv", "--keep=x"]
    assert snug(*words, *TIGHT).stdout == snug(*words).stdout


def test_out_inside_the_input_folder_gets_a_warning(snug, tables):
    run = train(snug, tables)
    Path("parts").mkdir()
    Path("parts/a.csv").write_text(tables[0].read_text())
    for job in ("predict", "explain"):
        assert "is inside the input folder parts" in snug(job, run, "parts", "--out=./parts/out.csv").stderr
        Path("parts/out.csv").unlink()
    snug("explain", run, "parts", "--out=parts/below/why.csv", "--report=parts/why.html")
    assert "inside" not in snug.last.stderr
    assert len(read_rows("parts/below/why.csv")) == 400


def test_a_mistake_far_down_leaves_no_file(snug, tables):
    run = train(snug, tables)
    Path("bad.csv").write_text(tables[1].read_text() + "late,oops,red,2021-03-01,1,1,1,a" + ",1" * FILLERS + "\n")
    saying = f'bad.csv line {ROWS + 2}, column "x"'
    snug.refuses("explain", run, "bad.csv", "--out=why.csv", "--report=why.html", *TIGHT, saying=saying)
    snug.refuses("evaluate", run, "bad.csv", "--report=scores.html", *TIGHT, saying=saying)


def test_a_table_without_any_label_is_refused(snug, tables):
    Path("blank.csv").write_text("".join(tables[1].read_text().splitlines(True)[:UNLABELLED_ROWS]))
    snug.refuses("evaluate", train(snug, tables), "blank.csv", *TIGHT, saying="blank.csv has no row with a target")


@pytest.mark.parametrize("job", ["predict", "evaluate", "explain"])
def test_what_cannot_stream_says_so_first(snug, tables, job):
    saying = ["error: a query, unless it is of a database, needs the whole table in memory", "is too large to load"]
    words = [job, train(snug, tables), tables[1], "--query=SELECT * FROM data", *TIGHT]
    snug.refuses(*words, saying=saying, status=3)


def test_scores_that_do_not_fit_say_what_they_take(snug):
    lines = [f"x,y,{','.join(HEADER[-FILLERS:])}\n", *(f"{i % 200},c{i % 200}{',1' * FILLERS}\n" for i in range(8000))]
    Path("few.csv").write_text("".join(lines[:1001]))
    Path("many.csv").write_text("".join(lines))
    run = snug.train("few.csv", "--features=x", "--set=n_estimators=1", "--set=max_depth=1")["run"]
    snug.refuses("evaluate", run, "many.csv", *TIGHT, saying="exact scores take 812 bytes a row", status=3)


@unsanitised
def test_an_explanation_keeps_to_the_budget(snug, tables):
    sweep = make_sweep(snug)
    done = sweep.attempt(["explain", train(snug, tables), str(tables[1]), "--threads=1"], BUDGET)
    assert done.status == 0, done.errors
    assert done.peak_bytes <= BUDGET
