"""Names and labels that would be code in a page, a query, a shell or a spreadsheet."""

import csv
import json
import sqlite3
import subprocess
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path

from conftest import make_games, make_rows, read_table, write_table

FORMULAS = [
    "=1+1",
    " =A1",
    '=HYPERLINK("x","y")',
    "@SUM(A1)",
    "+cmd|' /C calc'!A0",
    "-2+3",
    "-Sheet2!A1",
    "+1-555-0100",
]
ORDINARY = [
    "-1",
    "+1",
    "-1e-05",
    "-5%",
    "-$1,200.50",
    "(3.2)",
    "-1,5e-3",
    "+ve",
    "+/-",
    "--",
    "=",
    "@",
    "@BOS",
    "A+",
    "<=50K",
]
MARKUP = "<img src=x onerror='go()'>&amp;\"</svg>"


def test_a_formula_is_marked_as_text_and_nothing_else_is_changed(snug, data):
    rows = [{**row, "=name": cell} for row, cell in zip(make_rows(), FORMULAS + ORDINARY, strict=False)]
    found = snug.predict(snug.train(data), write_table("new.csv", rows, quoting=csv.QUOTE_ALL), "--keep", "=name")
    assert [row["'=name"] for row in found] == [f"'{cell}" for cell in FORMULAS] + ORDINARY


def test_labels_are_as_spelt_unless_they_are_formulas(snug):
    labels = {"red": "=1+1", "green": "-ve", "blé": "+/-"}
    rows = [{"colour": row["colour"], "y": labels[row["colour"]]} for row in make_rows()]
    found = snug.predict(snug.train(write_table("data.csv", rows)), "data.csv")
    assert [row["prediction"] for row in found] == [row["y"].replace("=", "'=") for row in rows]


def backtest_of(snug, name):
    """Each player's name, a column's and its values start with `name`."""
    rows = make_games(players=2)
    for row in rows:
        row.update({"who": name + row["who"], name: name + row.pop("rival")})
    Path("roles.yaml").write_text(json.dumps({"known": [name], "target": "y", "entity": "who", "time": "day"}))
    flags = [
        "--config=roles.yaml",
        "--delimiter=,",
        "--per-entity",
        "--save-models",
        "--save-features",
        "--set=n_estimators=3",
    ]
    return snug.backtest(write_table("games.csv", rows), *flags)


def test_a_runs_tables_are_marked_and_its_history_still_matches(snug):
    result = backtest_of(snug, "=1+")
    for table in ("predictions.csv", "entities.csv", "features.csv"):
        assert {row["entity"] for row in read_table(result, table)} == {"'=1+p0", "'=1+p1"}
    write_table("next.csv", [{"who": "=1+p0", "day": "2024-03-01", "=1+": "=1+a"}])
    assert snug.predict(result, "next.csv")[0]["who"] == "'=1+p0"
    assert snug.last.stderr == ""


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(result["run"], "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        assert not {"src", "onerror"} & dict(attributes).keys()

    def handle_data(self, data):
        self.text += data


def test_markup_is_text_in_reports(snug):
    rows = [{MARKUP: row["x"], f"{MARKUP}y": MARKUP + row["colour"]} for row in make_rows()]
    trained = snug.train(write_table("<img src=x>.csv", rows), target=f"{MARKUP}y")
    for page, shown in ((Page(trained), f"{MARKUP}y"), (Page(backtest_of(snug, MARKUP)), f"{MARKUP}p0")):
        assert "img" not in page.tags
        assert shown in page.text


def test_sql_is_text_in_names_and_cells(snug):
    name = "x\" REAL); DROP TABLE data; --'"
    quoted = '"' + name.replace('"', '""') + '"'
    rows = [{name: row["x"], "y": row["y"]} for row in make_rows()]
    with closing(sqlite3.connect("data.db")) as database, database:
        database.execute(f"CREATE TABLE {quoted} ({quoted}, y)")
        database.executemany(f"INSERT INTO {quoted} VALUES (?, ?)", [tuple(row.values()) for row in rows])
    query = "--query=SELECT * FROM data"
    expected = snug.model(write_table("data.csv", rows))
    assert snug.model("data.csv", query) == snug.model("data.db") == expected
    assert snug.model("data.db", "--table", name, query) == expected
    with closing(sqlite3.connect(Path(backtest_of(snug, name)["run"], "models.sqlite"))) as database:
        assert {row[0] for row in database.execute("SELECT entity FROM models")} == {f"{name}p0", f"{name}p1"}


def test_shell_code_is_text_in_exports(snug):
    uuid = "GPU-'$(touch ran)`touch ran`\"; touch ran #\\"
    machine = snug.json("detect", "--machine=a100")
    machine["devices"][0]["uuid"] = uuid
    Path("machine.json").write_text(json.dumps(machine))
    exports = snug("detect", "--machine=machine.json", "--device=cuda:0", "--env").stdout
    script = 'eval "$1"; printf %s "$CUDA_VISIBLE_DEVICES"'
    assert subprocess.check_output(["sh", "-c", script, "sh", exports], text=True) == uuid
    assert not Path("ran").exists()
