"""Distinct values stay distinct, and a column means the same from any source."""

import random
import sqlite3

import pytest
from conftest import day, read_table, write_table

QUICK = ("--set", "n_estimators=60", "--set", "learning_rate=0.3")
THROUGH_A_QUERY = pytest.mark.parametrize("query", [(), ("--query", "SELECT * FROM data")], ids=["plain", "query"])


def coded(codes, name="data.csv", rows=240):
    """y is ten times the place of the row's code."""
    return write_table(
        name, [{"code": codes[row % len(codes)], "y": 10 * (row % len(codes)) + 0.5} for row in range(rows)]
    )


def predictions(snug, run, cells, column="code"):
    write_table("new.csv", [{column: cell, "other": 1} for cell in cells])
    return [float(row["prediction"]) for row in snug.predict(run, "new.csv")]


def places(snug, run, cells):
    return [round(value / 10) for value in predictions(snug, run, cells)]


def column_of(result, name="code"):
    return next(column for column in result["columns"] if column["name"] == name)


@THROUGH_A_QUERY
def test_declared_codes_keep_their_spellings(snug, query):
    codes = ["250.0", "250.00", "250", "V27.0", "NA", "TRUE", "true", "0250"]
    run = snug.train(coded(codes), "--categorical", "code", *QUICK, *query)
    assert 'has both "250.0" and "250.00", which are kept apart' in snug.last.stderr
    assert 'keeps "NA" as a value of its own' in snug.last.stderr
    assert places(snug, run, codes) == list(range(len(codes)))


def test_an_unseen_spelling_matches_only_a_lone_likeness(snug):
    run = snug.train(coded(["7", "8.0", "9.0", "9.00", "True"]), "--categorical", "code", *QUICK)
    assert places(snug, run, ["7.0", "8", "TRUE"]) == [0, 1, 4]
    assert "does not know" not in snug.last.stderr
    predictions(snug, run, ["9", "NA", "7"])
    assert "does not know in 1 row" in snug.last.stderr


def test_spellings_of_an_undeclared_column_merge_aloud(snug):
    result = snug.json("plan", coded(["7", "7.0", "a", "b", "c"]), "--target=y")
    assert column_of(result)["categories"] == 4
    assert 'has both "7" and "7.0", which count as one; --categorical keeps them apart' in snug.last.stderr


def test_declared_classes_stay_distinct_and_whole(snug):
    classes = ["250.0", "250.00", "EU", "NA"]
    rows = [{"x": row % 4, "noise": row % 7, "y": classes[row % 4]} for row in range(80)]
    run = snug.train(write_table("data.csv", rows), "--categorical", "y", "--valid", "data.csv", *QUICK)
    assert sorted(run["target"]["classes"]) == classes
    assert run["metrics"]["accuracy"] == 1
    assert [row["prediction"] for row in snug.predict(run, "data.csv")[:4]] == classes
    without = snug.json("plan", "data.csv", "--target=y", "--categorical=y", "--na=NA")
    assert sorted(without["target"]["classes"]) == classes[:3]


@THROUGH_A_QUERY
def test_entities_keep_their_spellings(snug, query):
    names = ["NA", "250.0", "250.00", "7"]
    rows = [
        {"who": who, "day": day(at), "y": 100 * place + at % 2} for place, who in enumerate(names) for at in range(40)
    ]
    run = snug.train(write_table("data.csv", rows), "--time=day", "--entity=who", *QUICK, *query)
    assert sorted(row["entity"] for row in read_table(run, "entities.csv")) == sorted(names)
    forecasts = {row["who"]: round(float(row["prediction"]) / 100) for row in snug.predict(run, "--next")}
    assert forecasts == {who: place for place, who in enumerate(names)}
    write_table("new.csv", [{"who": who, "day": day(40)} for who in [*names, "7.0"]])
    assert [round(float(row["prediction"]) / 100) for row in snug.predict(run, "new.csv")] == [0, 1, 2, 3, 3]


@THROUGH_A_QUERY
@pytest.mark.parametrize("base", [2**53, 15 * 10**17, -(10**18), 10**45])
def test_long_ids_stay_distinct(snug, base, query):
    ids = [str(base + step) for step in range(6)]
    run = snug.train(coded(ids), *QUICK, *query)
    assert places(snug, run, ids) == list(range(6))


def test_long_integers_that_rarely_repeat_are_numbers(snug):
    result = snug.json("plan", coded([str(10**19 + step * 10**9) for step in range(240)]), "--target=y")
    assert column_of(result)["type"] == "number"


@pytest.mark.parametrize(
    ("kind", "codes"), [("INTEGER", [15 * 10**17 + step for step in range(4)]), ("TEXT", ["02134", "2134", "NA", "7"])]
)
def test_sqlite_types_are_taken_as_they_are(snug, kind, codes):
    with sqlite3.connect("data.db") as database:
        database.execute(f"CREATE TABLE rows (code {kind}, y REAL)")
        database.executemany(
            "INSERT INTO rows VALUES (?, ?)", [(codes[row % 4], row % 4 * 10.01) for row in range(200)]
        )
    database.close()
    assert places(snug, snug.train("data.db", *QUICK), codes) == [0, 1, 2, 3]


def test_an_imported_table_of_text_still_has_numbers(snug):
    with sqlite3.connect("data.db") as database:
        database.execute("CREATE TABLE rows (code TEXT, y TEXT)")
        database.executemany("INSERT INTO rows VALUES (?, ?)", [(row % 30, row % 30 * 1.5) for row in range(200)])
    database.close()
    assert column_of(snug.json("plan", "data.db", "--target=y"))["type"] == "number"
    assert "holds strings that are read as numbers" in snug.last.stderr


@pytest.mark.parametrize(
    ("cells", "saying"),
    [(["20", "21%", "22%"], '"21%" is in another unit than "20"'), (["$100", "€101", "102"], 'than "$100"')],
)
def test_mixed_units_are_mentioned(snug, cells, saying):
    snug("plan", coded(cells), "--target=y")
    assert saying in snug.last.stderr


@pytest.mark.parametrize("cells", [["0", "21%", "22%"], ["$100", "101", "USD 102"]])
def test_one_unit_is_not_mentioned(snug, cells):
    assert "another unit" not in snug("plan", coded(cells), "--target=y").stderr


SPELLINGS = {
    "suffixes": (["950", "707.13K", "2.02M", "$1.5B"], [950, 707130, 2020000, 1500000000]),
    "iso": (["PT13M30.00S", "PT1H", "P1DT6M", "-PT15S"], [13.5, 60, 1446, -0.25]),
    "pandas": (
        ["0 days 05:00:00", "1 days 02:00:00.5", "-1 days +23:00:00", "2 days"],
        [18000, 93600.5, -3600, 172800],
    ),
    "python": (["5:00:00", "1 day, 2:00:00", "-1 day, 23:00:00", "2 days, 0:00:00"], [18000, 93600, -3600, 172800]),
    "flags": (["True", "FALSE", "true", "0"], [1, 0, 1, 0]),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_spelling_gives_the_plain_numbers_model(snug, name):
    cells, numbers = SPELLINGS[name]
    assert snug.model(coded(cells)) == snug.model(coded(numbers, "plain.csv"))


@pytest.mark.parametrize(
    "cells", [["1B", "2B", "3B"], ["1B", "2B", "3B", "SS"], ["P1D", "P1W", "P1M"], ["1.4T", "2.0T", "2.0"]]
)
def test_codes_that_look_like_such_numbers_are_categories(snug, cells):
    assert column_of(snug.json("plan", coded(cells), "--target=y"))["type"] == "category"


@THROUGH_A_QUERY
def test_a_run_keeps_its_durations_unit(snug, query):
    in_seconds = snug.train(coded(["1:00:00", "5:00:00", "1 day, 2:00:00"]), *QUICK, *query)
    assert places(snug, in_seconds, ["1:00:00", "5:00:00"]) == [0, 1]
    in_minutes = snug.train(coded(["10:00", "30:00", "50:00"]), *QUICK, *query)
    assert places(snug, in_minutes, ["0 days 00:10:00", "PT30M", "0 days 00:50:00"]) == [0, 1, 2]


@pytest.mark.parametrize(("trained", "given"), [(["False", "True"], [0, 1]), ([0, 1], ["false", "TRUE"])])
def test_both_spellings_are_one_flag(snug, trained, given):
    assert places(snug, snug.train(coded(trained), *QUICK), given) == [0, 1]
    assert "does not know" not in snug.last.stderr


def test_a_flag_has_a_history(snug):
    draw = random.Random(1)
    flags = [draw.random() < 0.5 for _ in range(300)]
    rows = [{"day": day(at), "hurt": flags[at], "y": 20 * flags[at - 1] + draw.random()} for at in range(300)]
    assert snug.train(write_table("data.csv", rows), "--time=day", *QUICK)["metrics"]["rmse"] < 1


def test_a_few_values_with_words_among_them_are_categories(snug):
    ages = ["21", "26", "31", "50plus", "below21"]
    run = snug.train(coded(ages), *QUICK)
    assert "so the column is read as categories" in snug.last.stderr
    assert places(snug, run, ages) == list(range(5))
    rows = [{"x": row % 3, "y": "12U"[row % 3]} for row in range(60)]
    assert snug.train(write_table("data.csv", rows))["target"]["classes"] == ["1", "2", "U"]


def test_one_message_names_every_word_among_numbers(snug):
    rows = [{"minutes": 20 + row, "y": row} for row in range(40)]
    rows[3]["y"], rows[9]["y"], rows[12]["minutes"] = "Inactive", "Did Not Play", "Suspended"
    write_table("data.csv", rows)
    snug.refuses("train", "data.csv", "--target=y", saying=['"Inactive"', '"Did Not Play"', '"Suspended"', "--na"])
    assert snug.train("data.csv", "--na", "Inactive,Did Not Play,Suspended")["target"]["task"] == "regression"


def test_the_positive_class_is_the_second(snug):
    rows = [{"x": row % 5, "y": "ok" if row % 5 else "fraud"} for row in range(100)]
    run = snug.train(write_table("data.csv", rows), "--positive=fraud")
    assert run["target"]["classes"] == ["ok", "fraud"]
    assert [row["prediction"] for row in snug.predict(run, "data.csv")[:2]] == ["fraud", "ok"]
    snug.refuses("train", "data.csv", "--target=y", "--positive=theft", saying='must be "fraud" or "ok"')
    snug.refuses("train", "data.csv", "--target=x", "--positive=1", saying="one of two classes")


def test_a_target_of_fractions_reads_the_same_after_a_cell_that_is_not_plain(snug):
    """Such a target is read as numbers straight away, until a cell far below shows that it needs its text."""

    def table(name, last):
        rows = [{"x": row % 17, "y": row % 17 + row / 1024} for row in range(400)]
        return write_table(name, [*rows, {"x": 3, "y": last}])

    plain, formatted = snug.train(table("plain.csv", 1200.5)), snug.train(table("formatted.csv", "$1,200.50"))
    assert (plain["metrics"], plain["baseline"]) == (formatted["metrics"], formatted["baseline"])
    snug.refuses("train", table("word.csv", "call us"), "--target=y", saying='line 402, column "y": "call us" is not')
