"""Every way of handing over the same rows gives the same model."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import make_rows, unsanitised, write_table


def write_database(path, *tables):
    with closing(sqlite3.connect(path)) as database, database:
        for table in tables:
            database.execute(f'CREATE TABLE "{table}" (x REAL, colour TEXT, noise INTEGER, y REAL)')
            database.executemany(f'INSERT INTO "{table}" VALUES (:x, :colour, :noise, :y)', make_rows())
    return path


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
def test_encodings(snug, data, encoding):
    expected = snug.model(data)
    assert snug.model(write_table("other.csv", make_rows(), encoding=encoding, delimiter="\t")) == expected
    assert snug.predict({"run": "run2"}, data) == snug.predict({"run": "run1"}, data)


def test_gzip_and_standard_input(snug, data):
    expected, content = snug.model(data), Path(data).read_bytes()
    Path("data.csv.gz").write_bytes(gzip.compress(content[:999]) + gzip.compress(content[999:]))
    assert snug.model("data.csv.gz") == expected
    assert snug.model("-", input=content.decode()) == expected
    with open("data.csv.gz") as packed:
        assert snug.model("-", stdin=packed) == expected
    Path("cut.csv.gz").write_bytes(gzip.compress(content)[:-30])
    snug.refuses("train", "cut.csv.gz", "--target", "y", saying="cut short")


def test_several_files_are_matched_by_name_and_gain_their_stems(snug, data):
    rows = make_rows()
    Path("parts").mkdir()
    Path("parts/notes.md").write_text("not a table")
    write_table("parts/early.csv", rows[:150])
    write_table("parts/late.tsv", [dict(reversed(row.items())) for row in rows[150:]], delimiter="\t")
    assert snug.model("parts", "--drop", "file") == snug.model(data)
    result = snug.train("parts/early.csv", "parts/late.tsv")
    assert [out["file"] for out in snug.predict(result, "parts", "--keep", "file")] == ["early"] * 150 + ["late"] * 250
    assert snug.predict(result, "parts/late.tsv") == snug.predict(result, "parts")[150:]
    write_table("parts/other.csv", [{"x": 1, "colour": "red", "y": 2}])
    snug.refuses("train", "parts", "--target", "y", saying=['"noise"', "parts/other.csv does not"])


def test_sqlite(snug, data):
    expected = snug.model(data)
    assert snug.model(write_database("one.db", "my games")) == expected
    assert snug.model("--db-path", write_database("two.db", "a", "b"), "--table", "b") == expected
    assert snug.model("two.db", "--query", "SELECT * FROM a") == expected
    assert snug.model("two.db", "--table", "a", "--query", "SELECT * FROM data") == expected
    snug.refuses("train", "two.db", "--target", "y", saying="has a, b; choose one with --table")
    snug.refuses("train", "two.db", "--table", "c", "--target", "y", saying='no table "c"')
    snug.refuses("train", "--db-path", "absent.db", "--target", "y", saying="absent.db: No such file")


@pytest.mark.parametrize(
    "query", ["DELETE FROM a", "SELECT * FROM a; DROP TABLE a", "ATTACH 'new.db' AS other", "VACUUM INTO 'new.db'"]
)
def test_a_query_cannot_write(snug, query):
    before = Path(write_database("one.db", "a")).read_bytes()
    snug.refuses("train", "one.db", "--target", "y", "--query", query, saying="single SELECT")
    assert Path("one.db").read_bytes() == before


def test_a_query_filters_and_derives_and_is_replayed(snug):
    rows = [{"code": f"00{i % 3}", "a": i % 17, "b": 1 + i % 5, "y": i % 17 / (1 + i % 5)} for i in range(400)]
    query = "SELECT code, a / b AS ratio, y FROM data WHERE b < 5"
    result = snug.train(write_table("data.csv", rows), "--query", query, "--categorical", "code")
    assert result["data"]["rows"] == 320
    write_table("new.csv", [{"code": "002", "a": 3, "b": 2}])
    [out] = snug.predict(result, "new.csv", "--keep", "code,ratio")
    assert (out["code"], out["ratio"], float(out["prediction"])) == ("002", "1.5", pytest.approx(1.5, abs=0.05))
    snug.refuses("train", "data.csv", "--target", "y", "--query", "SELECT z FROM data", saying="no such column: z")


def test_headerless_text_is_named_the_same_way_when_predicting(snug, data):
    lines = Path(data).read_text().splitlines()[1:]
    Path("bare.csv").write_text("\n".join(lines))
    Path("unlabelled.csv").write_text(lines[0].rpartition(",")[0])
    named = snug.train("bare.csv", "--columns", "x,colour,noise,y")
    expected = snug.predict(named, data)
    assert snug.predict(named, "bare.csv") == expected
    assert snug.predict(named, "unlabelled.csv") == expected[:1]
    assert snug.predict(snug.train("bare.csv", target="c4"), "unlabelled.csv") == expected[:1]
    snug.refuses("train", "bare.csv", "--target", "y", "--columns", "x,y", saying="4 columns, but --columns names 2")


def test_a_flaw_in_an_unused_column_stops_nothing(snug):
    rows = make_rows()
    rows[300]["noise"] = "unknown"
    write_table("data.csv", rows)
    snug.refuses("train", "data.csv", "--target", "y", saying=['data.csv line 302, column "noise"', "--na"])
    for remedy in (["--drop", "noise"], ["--na", "unknown"], ["--categorical", "noise"]):
        assert len(snug.predict(snug.train("data.csv", *remedy), "data.csv")) == 400


def test_a_query_never_reads_a_stray_word_as_zero(snug):
    rows = make_rows()
    rows[7]["noise"] = "unknown"
    flags = [write_table("data.csv", rows), "--query"]
    saying = 'data.csv line 9, column "noise": "unknown" is not a number'
    snug.refuses("train", *flags, "SELECT noise / x AS z, y FROM data", "--target", "y", saying=saying)
    assert snug.train(*flags, "SELECT x, y FROM data")["data"]["rows"] == 400


def test_a_querys_types_are_those_of_training_whatever_is_kept(snug):
    rows = [
        {"month": f"{1 + i % 12:02}", "zip": ["02134", "90210"][i % 2], "v": ["3.1", "3.10"][i % 2], "y": i % 12 + 0.5}
        for i in range(240)
    ]
    query = "SELECT *, month > 6 AS late FROM data WHERE zip LIKE '02%' OR v = '3.10'"
    result = snug.train(write_table("data.csv", rows), "--query", query, "--categorical", "v")
    assert result["data"]["rows"] == 240
    write_table("new.csv", rows[11:12])
    [out] = snug.predict(result, "new.csv", "--keep", "month,late,v,zip")
    assert out == {"month": "12", "late": "1", "v": "3.10", "zip": "90210", **snug.predict(result, "new.csv")[0]}


def test_a_query_keeps_the_runs_date_order(snug):
    rows = [{"d": f"{1 + i % 28:02}/{1 + i % 12:02}/2024", "y": i % 12 + 1.5} for i in range(300)]
    result = snug.train(write_table("data.csv", rows), "--query", "SELECT strftime('%m', d) + 0 AS m, y FROM data")
    assert snug.predict(result, write_table("new.csv", [{"d": "03/04/2024"}]), "--keep", "m")[0]["m"] == "4"


def test_table_is_never_ignored_for_the_runs_query(snug):
    run = snug.train(write_database("two.db", "a", "b"), "--query", "SELECT * FROM a")["run"]
    snug.refuses("predict", run, "two.db", "--table", "b", saying='reads the table "a", and not "b"')


def test_a_derived_target_needs_no_source_when_predicting(snug, data):
    result = snug.train(data, "--query", "SELECT x * 2 AS double, colour, y * 2 AS z FROM data ORDER BY x", target="z")
    write_table("new.csv", [{"x": 1, "colour": "red"}])
    assert float(snug.predict(result, "new.csv")[0]["prediction"]) == pytest.approx(6, abs=3)
    assert "the query has ORDER BY" in snug.last.stderr
    write_table("new.csv", [{"colour": "red", "y": 3}])
    snug.refuses("predict", result["run"], "new.csv", saying='no column "x"')


@unsanitised
def test_a_query_and_many_threads_keep_to_a_tight_budget(snug):
    rows = [{f"x{index}": (row * index) % 7 for index in range(1, 40)} | {"y": row % 50} for row in range(40000)]
    flags = [write_table("data.csv", rows), "--set=n_estimators=2", "--threads=16", "--memory=40M"]
    assert snug.train(*flags)["peak_bytes"] <= 40 << 20
    assert snug.train(*flags, "--query=SELECT x1, x2, y FROM (SELECT * FROM data)")["peak_bytes"] <= 40 << 20
