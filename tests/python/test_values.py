"""What a typed source knows of its values is kept."""

import datetime
import decimal
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import snug
from snug.sklearn import SnugRegressor

QUICK = {"n_estimators": 60, "learning_rate": 0.3}
FORMS = [pd.DataFrame, pl.DataFrame, pa.table, dict]


def coded(codes):
    """y is ten times the place of the row's code."""
    return {"code": codes * 60, "y": [10 * place + 0.5 for place in range(len(codes))] * 60}


def places(run, data):
    return (run.predict(data) / 10).round().tolist()


@pytest.mark.parametrize("query", [None, "SELECT * FROM data"])
@pytest.mark.parametrize("form", FORMS)
def test_strings_and_nulls_are_taken_as_they_are(form, query):
    codes = ["02134", "2134", "NA", None, "2134.0"]
    run = snug.train(form(coded(codes)), "y", query=query, **QUICK)
    assert places(run, form({"code": codes})) == [0, 1, 2, 3, 4]
    assert places(run, {"code": "NA"}) == [2]
    pd.DataFrame({"code": codes, "other": 1}).to_csv("new.csv", index=False)
    assert places(run, "new.csv") == [0, 1, 2, 3, 4]


def test_strings_without_pyarrow(monkeypatch):
    codes = ["02134", "2134", "NA", np.nan]
    frame = pd.DataFrame(coded(codes)).astype({"code": object})
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert places(snug.train(frame, "y", **QUICK), frame[:4]) == [0, 1, 2, 3]


def test_string_classes_are_taken_as_they_are():
    run = snug.train(pd.DataFrame({"x": [0, 1, 2, 3] * 20, "y": ["NA", "EU", "1.0", "1"] * 20}), "y", **QUICK)
    assert run.predict(pd.DataFrame({"x": [0, 1, 2, 3]})).tolist() == ["NA", "EU", "1.0", "1"]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["1", "2", "3"], "category"),
        (["$1,200", "$950"], "number"),
        (["2024-01-02", "2024-01-03"], "date"),
        (["?", *map(str, range(40))], "number"),
    ],
)
def test_strings_are_parsed_only_where_a_frame_could_not_have(cells, kind):
    assert snug.plan(pd.DataFrame(coded(cells)), "y")["columns"][0]["type"] == kind


@pytest.mark.parametrize("base", [15 * 10**17, -(10**30), 10**37])
def test_decimal_ids_stay_distinct(base):
    table = coded([decimal.Decimal(base + step) for step in range(4)])
    run = snug.train(pa.table({**table, "code": pa.array(table["code"], pa.decimal128(38, 0))}), "y", **QUICK)
    assert places(run, {"code": [base + step for step in range(4)]}) == [0, 1, 2, 3]


TIMES = [datetime.time(hour, 30) for hour in (6, 12, 18)]
WAITS = [datetime.timedelta(hours=hours) for hours in (1, 5, 20)]


@pytest.mark.parametrize("cells", [TIMES, WAITS])
def test_a_run_keeps_its_columns_unit(cells):
    pd.DataFrame({**coded(cells), "code": [str(cell) for cell in cells] * 60}).to_csv("data.csv", index=False)
    sources = [pd.DataFrame(coded(cells)), "data.csv", coded(cells)]
    if cells is not TIMES:
        sources.append({**coded(cells), "code": np.array(cells * 60, "m8[s]")})
    for trained in sources:
        run = snug.train(trained, "y", **QUICK)
        for given in sources:
            assert places(run, given)[:3] == [0, 1, 2]


@pytest.mark.parametrize("kind", [float, np.float32, int])
def test_masked_cells_are_missing(kind):
    draw = np.random.default_rng(1)
    X = draw.integers(50, size=(200, 2)).astype(kind)
    y = X[:, 0] + 0.5 * X[:, 1]
    X[::5, 0] = -9999
    masked, plain = np.ma.masked_equal(X, -9999), np.where(X == -9999, np.nan, X)
    wanted = SnugRegressor(**QUICK).fit(plain, y).predict(plain)
    assert SnugRegressor(**QUICK).fit(masked, y).predict(masked).tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([("Close", "ABC"), ("High", "ABC")], ["Close", "High"]),
        ([("ABC", "Close"), ("ABC", "High")], ["Close", "High"]),
        ([("Close", "A"), ("Close", "B"), ("High", "A")], ["Close_A", "Close_B", "High_A"]),
    ],
)
def test_two_levels_of_columns(columns, names):
    values = np.random.default_rng(1).random((40, len(columns)))
    index = pd.date_range("2024-01-01", periods=40, name="Date")
    found = snug.plan(pd.DataFrame(values, index, pd.MultiIndex.from_tuples(columns)), names[0])
    assert [column["name"] for column in found["columns"]] == ["Date", *names[1:]]


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York", datetime.timezone(datetime.timedelta(hours=9))])
@pytest.mark.parametrize("form", [pd.DataFrame, pa.Table.from_pandas])
def test_zoned_timestamps_keep_their_days(form, zone):
    frame = pd.DataFrame({"day": pd.bdate_range("2024-02-01", "2024-04-12", tz=zone)})
    frame["y"] = np.random.default_rng(1).random(len(frame))
    run = snug.train(form(frame), "y", time="day", **QUICK)
    assert run.predict_next()[0]["day"].startswith("2024-04-15")
