"""Every kind of table gives the model that its CSV file gives."""

import datetime
import decimal
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import snug


def model(data, target="y", **settings):
    return (snug.train(data, target, n_estimators=8, **settings).path / "model.json").read_bytes()


FORMS = {
    "pandas": lambda frame: frame,
    "pandas with an index": lambda frame: frame.set_index("x"),
    "pandas with shuffled labels": lambda frame: frame.set_axis(frame.index[::-1].tolist()),
    "pandas categories": lambda frame: frame.astype({"colour": "category", "noise": "Int16"}),
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"colour": pl.Categorical}),
    "arrow": pa.Table.from_pandas,
    "arrow slices": lambda frame: pa.concat_tables(
        pa.Table.from_pandas(frame).slice(at, 133) for at in range(0, 400, 133)
    ),
    "arrow reader": lambda frame: pa.Table.from_pandas(frame).to_reader(max_chunksize=7),
    "dict": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_records(index=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_is_read_as_its_file_is(frame, form):
    frame.to_csv("data.csv", index=False)
    assert model(FORMS[form](frame)) == model("data.csv")


def test_pandas_without_pyarrow(frame, monkeypatch):
    frame = frame.astype({"colour": object})
    wanted = model(frame)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert model(frame) == wanted


@pytest.mark.parametrize(
    "lay_out",
    [
        np.ascontiguousarray,
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
        np.ndarray.tolist,
        lambda a: a.astype(">f8"),
    ],
)
def test_a_matrix_in_any_layout(frame, lay_out):
    numbers = frame[["x", "noise"]]
    assert model(lay_out(numbers.to_numpy()), frame["y"]) == model(numbers.set_axis(["c1", "c2"], axis=1), frame["y"])


START = datetime.datetime(2024, 3, 1)
TYPES = [
    *((kind, lambda n: n - 20) for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())),
    *((kind, lambda n: n + 200) for kind in (pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64())),
    *((kind, lambda n: n / 4 - 3) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *((kind, lambda n: decimal.Decimal(n - 20) / 4) for kind in (pa.decimal32(8, 2), pa.decimal128(30, 2))),
    *((kind, lambda n: "word" * (n % 9 + 1)) for kind in (pa.string(), pa.large_string(), pa.string_view())),
    (pa.dictionary(pa.int8(), pa.string()), lambda n: f"w{n % 5}"),
    (pa.bool_(), lambda n: n % 3 == 0),
    *((kind, lambda n: START.date() + datetime.timedelta(n)) for kind in (pa.date32(), pa.date64())),
    *(
        (pa.timestamp(unit), lambda n: START + datetime.timedelta(seconds=50001 * n))
        for unit in ("s", "ms", "us", "ns")
    ),
]


@pytest.mark.parametrize(("kind", "make"), TYPES, ids=[str(kind) for kind, _ in TYPES])
def test_each_arrow_type_with_gaps(kind, make):
    draws = np.random.default_rng(2).integers(40, size=203).tolist()
    cells = [None if n == 7 else make(n) for n in draws]
    table = pa.table({"x": pa.array(cells, kind), "y": np.sin(draws)}).slice(3)
    pd.DataFrame({"x": pd.Series(cells, dtype=object), "y": np.sin(draws)})[3:].to_csv("data.csv", index=False)
    assert model(table) == model("data.csv")


@pytest.mark.parametrize("form", [pa.table, dict])
def test_large_ids_stay_distinct(form):
    ids = 2**60 + np.arange(300) % 3
    run = snug.train(form({"who": ids, "y": (ids % 3) * 1.5}), "y", categorical=["who"], task="regression")
    assert run["metrics"]["r2"] > 0.99


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype({"noise": "category"}),
        lambda frame: frame.assign(noise=pd.cut(frame["noise"], 4)),
        lambda frame: pl.from_pandas(frame.astype({"noise": str})).cast({"noise": pl.Categorical}),
    ],
)
def test_a_declared_category_stays_one(frame, convert):
    assert [each["type"] for each in snug.plan(convert(frame), "y")["columns"]] == ["number", "category", "category"]


def test_periods_are_dates(frame):
    monthly = frame.set_axis(pd.period_range("1990-01", periods=400, freq="M", name="month"))
    assert snug.plan(monthly, "y", time="month")["history"]["last"] == "2023-04-01"


def test_a_column_of_lists_is_left_out_aloud(frame, caplog):
    assert model(frame.assign(tags=[[1]] * 400)) == model(frame)
    assert 'left out "tags"' in caplog.text


def test_a_failing_stream_gives_its_cause(frame):
    batch = pa.RecordBatch.from_pandas(frame)

    def batches():
        yield batch
        raise OSError("the disk went away")

    with pytest.raises(snug.BadInputError, match="the disk went away"):
        snug.train(pa.RecordBatchReader.from_batches(batch.schema, batches()), "y")


@pytest.mark.parametrize(
    ("data", "target", "saying"),
    [
        (pa.table({"y": pa.array([], pa.int8())}), "y", "no rows"),
        (pa.chunked_array([[1, 2]]), "y", "not a table"),
        (np.ones(5), np.ones(5), "rows and columns"),
        (np.ones((5, 2)), np.ones(4), "has 4 rows"),
        (np.ones((5, 2)), np.ones((5, 2)), "one column"),
        (pd.DataFrame([[1, 2]], columns=["y", "y"]), "y", "two columns"),
        ("data.csv", [1, 2], "name of one of its columns"),
    ],
)
def test_a_bad_table_is_refused(data, target, saying):
    with pytest.raises(snug.BadInputError, match=saying):
        snug.train(data, target)
