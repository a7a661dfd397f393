"""Parquet files read as pyarrow reads them, and predictions are written so that it reads them back."""

import csv
import datetime
import decimal
import io
import json
import os
import random
import subprocess
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import snug
from conftest import BUILD, ROOT

REAL_FILES = Path(os.environ.get("SNUG_DATA", ROOT.parent / "shared" / "data")) / "parquet"
SMALL = ["--memory=16M"]

pytestmark = pytest.mark.skipif(
    not (BUILD / "engines" / "carquet").exists() and not os.environ.get("SNUG_REQUIRE_ENGINES"),
    reason="carquet was not fetched",
)


def command(*words, status=0, **environment):
    done = subprocess.run(
        [BUILD / "snug", *map(str, words)], capture_output=True, env={**os.environ, **environment}, timeout=120
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert status is None or done.returncode == status, done.stderr
    return done


def write(table, path="data.parquet", **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(table), path, **options)
    return str(path)


def model(data, **settings):
    return (snug.train(data, "y", model="trees", n_estimators=6, **settings).path / "model.json").read_bytes()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its only feature is x."""
    x = np.arange(60) % 7
    return snug.train(
        {"x": x, "y": 2.5 * x}, "y", model="trees", n_estimators=3, out=tmp_path_factory.mktemp("run")
    ).path


def cells(run, path, names, *flags):
    """Those columns as snug reads them. The folder gives the run its feature."""
    Path("x=1").mkdir(exist_ok=True)
    link = Path("x=1", Path(path).name)
    link.unlink(missing_ok=True)
    link.symlink_to(Path(path).resolve())
    done = command("predict", run, link, "--keep", ",".join(names), *flags)
    rows = list(csv.reader(io.StringIO(done.stdout, newline="")))
    return [list(column) for column in zip(*rows[1:], strict=True)][: len(names)]


def spells(text, value, kind):
    """Whether the text is that value of pyarrow's."""
    if value is None or value != value:
        return text == ""
    if pa.types.is_timestamp(kind):
        read = pd.Timestamp(text)
        return read == value and read.utcoffset() == value.utcoffset()
    if pa.types.is_floating(kind):
        return kind.to_pandas_dtype()(text) == value
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        return float(text) == value.total_seconds()
    if isinstance(value, bytes):
        return text.encode() == value or text == "".join(f"\\x{byte:02X}" for byte in value)
    if isinstance(value, decimal.Decimal):
        return text == f"{value:f}"
    return text == (str(value).lower() if isinstance(value, bool) else str(value))


def check_cells(run, path, table, *flags):
    for name, texts in zip(table.column_names, cells(run, path, table.column_names, *flags), strict=True):
        for text, value in zip(texts, table[name].to_pylist(), strict=True):
            assert spells(text, value, table[name].type), (path, name, text, value)


def every_type(rows=60, seed=1):
    draw = random.Random(seed)

    def column(kind, make):
        return pa.array([None if draw.random() < 0.15 else make() for _ in range(rows)], kind)

    def whole(kind):
        limits = np.iinfo(kind.to_pandas_dtype())
        return column(kind, lambda: draw.choice([limits.min, limits.max, draw.randint(limits.min, limits.max), 7]))

    def fixed(kind, digits):
        return column(kind, lambda: decimal.Decimal(f"{draw.randint(-(10**digits), 10**digits)}e-{kind.scale}"))

    def moment(unit, zone=None):
        each_second = 1000 ** ["s", "ms", "us", "ns"].index(unit)
        return column(pa.timestamp(unit, zone), lambda: draw.randint(-(10**8) * each_second, 3 * 10**9 * each_second))

    integers = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
    return pa.table(
        {
            **{name: whole(pa.type_for_alias(name)) for name in integers},
            "half": column(pa.float16(), lambda: np.float16(draw.gauss(0, 9))),
            "single": column(pa.float32(), lambda: draw.gauss(0, 1) * 10.0 ** draw.randint(-15, 12)),
            "double": column(pa.float64(), lambda: draw.gauss(0, 1) * 10.0 ** draw.randint(-15, 25)),
            "flag": column(pa.bool_(), lambda: draw.random() < 0.5),
            "cents": fixed(pa.decimal128(9, 2), 7),
            "wide": fixed(pa.decimal128(38, 18), 30),
            "day": column(pa.date32(), lambda: draw.randint(-50000, 50000)),
            "local": moment("ms"),
            "nanos": moment("ns"),
            "utc": moment("us", "UTC"),
            "india": moment("us", "+05:30"),
            "new_york": moment("ns", "America/New_York"),
            "sydney": moment("ms", "Australia/Sydney"),
            "clock": column(pa.time64("us"), lambda: draw.randrange(86400 * 10**6)),
            "short_clock": column(pa.time32("ms"), lambda: draw.randrange(86400 * 10**3)),
            "lap": column(pa.duration("ms"), lambda: draw.randrange(10**7)),
            "word": column(pa.string(), lambda: draw.choice(["007", "blé", 'a,"b"\nc'])),
            "kind": column(pa.string(), lambda: draw.choice(["1", "2"])).dictionary_encode(),
            "bytes": column(pa.binary(), lambda: draw.choice([b"plain", b"\0\xff", b"\xff"])),
            "key": column(pa.binary(16), lambda: uuid.UUID(int=draw.getrandbits(128)).bytes).cast(pa.uuid()),
            "nothing": pa.nulls(rows),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"compression": "zstd", "use_dictionary": False, "data_page_version": "2.0", "row_group_size": 17},
        {"compression": "gzip", "use_deprecated_int96_timestamps": True, "store_decimal_as_integer": True},
        {"compression": "lz4", "write_page_checksum": True, "data_page_size": 64, "write_batch_size": 8},
    ],
)
def test_every_type_reads_as_it_was_written(run, options):
    table = every_type(seed=len(options))
    table = table.append_column("vast", table["wide"].cast(pa.decimal256(70, 40)))
    check_cells(run, write(table, **options), table)


def test_real_files_read_as_pyarrow_reads_them(run):
    if not REAL_FILES.exists():
        pytest.skip("the Parquet project's test files are not here")
    paths = sorted(REAL_FILES.glob("*.parquet"))
    assert len(paths) > 50
    for path in paths:
        # In nanoseconds, pyarrow wraps the far dates that Spark wrote.
        table = pq.read_table(path, coerce_int96_timestamp_unit="us")
        flat = table.select([i for i, field in enumerate(table.schema) if not pa.types.is_nested(field.type)])
        flat = flat.rename_columns([name.strip() for name in flat.column_names])
        if path.name == "dict-page-offset-zero.parquet":  # its writer gave one of the footer's fields its own meaning
            assert "fields that are not standard" in command("plan", path, "--target=y", status=2).stderr
        elif table.num_rows == 0 or flat.num_columns == 0:
            done = command("plan", path, "--target=y", status=2)
            assert ("has no rows" if table.num_rows == 0 else "holds nested values") in done.stderr
        elif path.name == "int96_from_spark.parquet":
            read = [np.datetime64(text or "NaT", "us") for text in cells(run, path, ["a"])[0]]
            assert read[:4] == list(table["a"].to_numpy()[:4])
            assert read[5] == np.datetime64(9089380393200000000, "us")  # as the file's own notes give it
        else:
            check_cells(run, path, flat)


def test_a_file_gives_the_model_that_its_frame_gives():
    table = every_type(300).drop_columns(["bytes", "key", "nothing", "wide", "nanos", "new_york"])
    signal = sum(
        pd.Series(table[name].to_pylist(), dtype=object).rank(pct=True).fillna(0) for name in table.column_names
    )
    table = table.append_column("y", pa.array(signal.to_numpy(float)))
    assert model(write(table, row_group_size=128), threads=2) == model(table)


def test_pandas_and_polars_files_give_the_model_of_their_csv(frame):
    frame.to_csv("data.csv", index=False)
    frame.astype({"colour": "category"}).set_axis(np.random.default_rng(1).permutation(400)).to_parquet("pandas.pq")
    pl.from_pandas(frame).write_parquet("polars")
    assert model("pandas.pq") == model("polars") == model("data.csv")
    query = "SELECT x / 2 AS half, colour, y FROM data WHERE noise > 10"
    assert model("polars", query=query) == model("data.csv", query=query)
    assert model("polars", query="SELECT * FROM data") == model("data.csv")


def test_a_pandas_index_is_read_as_its_frame_has_it(frame, run):
    repeating = frame.set_axis(np.argsort(np.argsort(frame["y"])).to_numpy() // 4)
    counted = frame.set_axis(pd.RangeIndex(2000, 800, -3, name="t"))
    for each in (repeating, frame.set_index(["noise", "colour"]), counted):
        each.to_parquet("data.parquet", row_group_size=150)
        assert model("data.parquet") == model(each)
    assert model("data.parquet", time="t") == model(counted, time="t")
    command("predict", run, "data.parquet", "--keep=t", "--out=out.parquet")
    assert pd.read_parquet("out.parquet")["t"].tolist() == list(counted.index)
    dated = frame.set_axis(pd.date_range("2020-01-01", periods=400))
    dated.to_parquet("data.parquet")
    assert 'left out "__index_level_0__"' in command("plan", "data.parquet", "--target=y").stderr
    assert model("data.parquet", time="__index_level_0__") == model(dated.rename_axis("day"), time="day")


def test_a_period_is_its_start(run):
    units = ["Y", "Y-JUN", "Q", "Q-JAN", "M", "2M", "W", "W-WED", "W-SAT", "D", "h", "min", "s"]
    days = pd.to_datetime(["1700-02-03 04:05:06", "1969-12-31 23:59:59", None, "2024-02-29 12:00:01"])
    periods = pd.DataFrame({f"p{index}": days.to_period(unit) for index, unit in enumerate(units)})
    periods.assign(x=1).to_parquet("data.parquet")
    command("predict", run, "data.parquet", "--keep", ",".join(periods), "--out=out.parquet")
    for name, starts in pd.read_parquet("out.parquet", columns=list(periods)).items():
        pd.testing.assert_series_equal(starts, periods[name].dt.start_time.dt.as_unit("ms"))


def test_ids_and_infinities_that_come_late_are_kept(frame):
    ids = np.where(np.arange(400) < 300, 1_200_000_000_000_000, 2**60) + np.arange(400) % 2
    frame = frame.assign(account=ids, y=frame["y"] + 40 * (ids % 2), x=frame["x"].mask(frame.index == 390, np.inf))
    frame.to_csv("data.csv", index=False)
    assert model(write(frame, row_group_size=100), na="inf") == model("data.csv", na="inf")


def test_a_target_of_floats_is_read_as_its_text_would_be(frame):
    for y in (frame["y"] + 1e5, (frame["y"] > 25) * 1.0):
        single = frame.assign(y=y).astype({"y": "float32"})
        single.to_csv("data.csv", index=False)
        assert model(write(single), valid=write(single[:50], "valid.parquet")) == model(
            "data.csv", valid="valid.parquet"
        )


def test_folders_give_their_keys_as_columns(frame, run):
    frame = frame.assign(year=2022 + frame.index % 2, colour=frame["colour"].replace({"red": None, "green": "a/b=c"}))
    pq.write_to_dataset(pa.table(frame), "lr=0.1/parts", partition_cols=["year", "colour"])
    Path("lr=0.1/parts/_SUCCESS").touch()
    Path("lr=0.1/parts/notes.md").touch()
    write({"other": pa.array([], pa.int8())}, "lr=0.1/parts/empty.parquet")
    done = command("predict", run, "lr=0.1/parts", "--keep=year,colour,y")
    assert "left out lr=0.1/parts/notes.md, which is not a Parquet file" in done.stderr
    read = pd.read_csv(io.StringIO(done.stdout)).iloc[:, :3].fillna("")
    assert sorted(read.values.tolist()) == sorted(frame[["year", "colour", "y"]].fillna("").values.tolist())
    trained = snug.train("lr=0.1/parts", "y", model="trees", n_estimators=2)
    assert json.loads((trained.path / "run.json").read_text())["data"]["source_columns"] == [
        "x",
        "noise",
        "y",
        "year",
        "colour",
    ]

    Path("lr=0.1/parts/_delta_log").mkdir()
    assert "is a Delta Lake table" in command("predict", run, "lr=0.1/parts", status=2).stderr

    Path("lr=0.1/parts/rows.csv").write_text("x\n1\n")
    assert "its Parquet files are left out" in command("predict", run, "lr=0.1/parts").stderr


def test_several_files_are_matched_by_name(run):
    files = [
        write({"x": [1, 2], "tag": pa.nulls(2)}, "a.parquet"),
        write({"tag": ["b"], "x": pa.array([3], pa.float32())}, "b.parquet"),
    ]
    rows = command("predict", run, *files, "--keep=file,tag,x").stdout.splitlines()
    assert [row.rsplit(",", 1)[0] for row in rows] == ["file,tag,x", "a,,1", "a,,2", "b,b,3"]
    write({"x": ["4", "tall"], "tag": ["c", "c"]}, "c.parquet")
    assert 'c.parquet row 2, column "x": "tall"' in command("predict", run, *files, "c.parquet", status=2).stderr
    write({"x": [5]}, "d.parquet")
    assert 'has the column "tag" and d.parquet' in command("plan", files[0], "d.parquet", "--target=x", status=2).stderr
    Path("e.csv").write_text("x\n1\n")
    assert "need the same format" in command("predict", run, files[0], "e.csv", status=2).stderr


def damage(path, name):
    """Overwrites the pages of one column."""
    facts = pq.read_metadata(path)
    chunk = facts.row_group(0).column(facts.schema.names.index(name))
    with open(path, "r+b") as file:
        file.seek(chunk.dictionary_page_offset)
        file.write(b"\xff" * chunk.total_compressed_size)


def test_only_the_columns_in_use_are_read(frame, run):
    path = write(frame.assign(tags=[[1, 2]] * 400, spot=[{"a": 1}] * 400))
    assert 'left out "tags", "spot", which hold nested values' in command("plan", path, "--target=y").stderr
    assert 'the column "tags" of data.parquet cannot be read' in command("plan", path, "--target=tags", status=2).stderr
    damage(path, "noise")
    assert 'is damaged or encrypted in the column "noise"' in command("plan", path, "--target=y", status=2).stderr
    for flag in ("--drop=noise,tags,spot", "--features=x,colour", "--query=SELECT x * 2 AS z, y FROM data"):
        assert "left out" not in command("plan", path, "--target=y", flag).stderr
    assert "left out" not in command("predict", run, path).stderr
    assert 'did you mean "colour"' in command("plan", path, "--target=y", "--features=color", status=2).stderr


def test_a_damaged_file_is_refused_or_read(run):
    table = every_type(20).select(["int64", "cents", "flag", "new_york", "word", "kind"])
    sound = Path(write(table.append_column("x", table["cents"]), compression="none")).read_bytes()
    Path("short.parquet").write_bytes(sound[:-9])
    assert "is cut short" in command("predict", run, "short.parquet", status=2).stderr
    draw, opened, refused = random.Random(1), snug.load(run), 0
    for _ in range(150):
        changed = bytearray(sound)
        for _ in range(3):
            changed[draw.randrange(5, len(sound))] = draw.randrange(256)
        Path("bad.parquet").write_bytes(changed)
        try:
            assert len(opened.predict("bad.parquet", keep=table.column_names)) == 20
        except snug.SnugError:
            refused += 1
    assert 20 < refused < 150


def test_blocks_give_what_the_whole_gives():
    """Under the small budget the pages cannot all stay open."""
    draw = np.random.default_rng(1)
    frame = pd.DataFrame(draw.normal(size=(30000, 8)), columns=[*"abcdefg", "y"]).mask(draw.random((30000, 8)) < 0.1)
    frame = frame.assign(id=[f"row {number}" for number in range(30000)], kind=draw.choice(["p", "q"], 30000))
    trained = snug.train(frame[:300].drop(columns="id"), "y", model="linear")
    path = write(frame, row_group_size=26000)
    command("predict", trained.path, path, "--keep=id", "--out=blocks.parquet", *SMALL)
    written = pq.read_table("blocks.parquet")
    assert pq.read_metadata("blocks.parquet").num_row_groups > 1
    assert written["id"].to_pylist() == frame["id"].tolist()
    assert np.array_equal(written["prediction"], trained.predict(frame))


def test_a_small_file_of_a_large_table_trains_inside_the_budget():
    draw = np.random.default_rng(1)
    frame = pd.DataFrame(draw.random((60000, 40)) < 0.01, dtype=np.int8).add_prefix("x")
    path = write(frame.assign(y=frame["x0"] + frame["x1"] / 2), compression="zstd")
    assert os.path.getsize(path) < 1 << 18
    for out, flags in (("small", SMALL), ("whole", [])):
        command("train", path, "--target=y", "--model=trees", "--set=n_estimators=3", f"--out={out}", *flags)
    assert Path("small/model.json").read_bytes() == Path("whole/model.json").read_bytes()


def test_predictions_keep_the_types_of_kept_columns(run):
    table = every_type().drop_columns(["half", "lap", "kind", "bytes", "key", "nothing"])
    path = write(table.append_column("x", pa.array(range(60))))
    command("predict", run, path, "--keep", ",".join(table.column_names), "--out=new/out.parquet")
    written = pq.read_table("new/out.parquet")
    assert written.schema.field("prediction").type == pa.float32()
    for field in table.schema:
        kind = pa.timestamp(field.type.unit, "UTC") if getattr(field.type, "tz", None) else field.type
        assert written[field.name].equals(table[field.name].cast(kind)), field.name


def test_text_is_written_in_a_type_that_loses_nothing(run):
    columns = {
        "x": (["1", "NA", "-3"], pa.array([1, None, -3])),
        "zip": (["02134", "10001", ""], pa.array(["02134", "10001", None])),
        "price": (["1.50", "2", "1e-3"], pa.array([1.5, 2, 0.001])),
        "long": (["1", "123456789012345678901", "2"], pa.array(["1", "123456789012345678901", "2"])),
        "sum": (["=1+1", "NA", "2"], pa.array(["=1+1", "NA", "2"])),
        "day": (["2024-01-02", "", "1999-12-31"], pa.array([19724, None, 10956], pa.date32())),
        "at": (["1970-01-01 00:00:01.5", "1970-01-02", ""], pa.array([15 * 10**5, 864 * 10**8, None], "timestamp[us]")),
        "won": (["True", "false", ""], pa.array([True, False, None])),
    }
    pd.DataFrame({name: texts for name, (texts, _) in columns.items()}).to_csv("rows.csv", index=False)
    command("predict", run, "rows.csv", "--keep", ",".join(columns), "--out=out.parquet")
    assert pq.read_table("out.parquet").drop_columns("prediction") == pa.table({k: v for k, (_, v) in columns.items()})


def test_classes_and_explanations_are_written_as_in_csv(frame):
    frame = frame.assign(y=np.where(frame.index % 50 == 0, "other", (frame["x"] > 5).astype(int).astype(str)))
    trained = snug.train(write(frame), "y", model="trees", n_estimators=5).path
    for job, labels in (("predict", "prediction"), ("explain", "class")):
        command(job, trained, "data.parquet", "--keep=colour", "--out=out.parquet")
        text = pd.read_csv(
            io.StringIO(command(job, trained, "data.parquet", "--keep=colour").stdout), dtype={labels: str}
        )
        pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), text, check_dtype=False)


def test_a_failed_prediction_leaves_the_old_file(run):
    Path("out.parquet").write_text("old")
    write({"x": ["1"] * 40000 + ["tall"]})
    command("predict", run, "data.parquet", "--out=out.parquet", *SMALL, status=2)
    assert Path("out.parquet").read_text() == "old"
    assert sorted(os.listdir()) == ["data.parquet", "out.parquet"]


def test_a_series_keeps_its_zone():
    hours = pd.date_range("2024-03-05", periods=200, freq="h", tz="America/New_York")
    frame = pd.DataFrame({"at": hours, "y": np.sin(hours.hour / 4.0)})
    assert model(write(frame), time="at") == model(frame, time="at")
    assert "does not know the time zone" in command("plan", "data.parquet", "--target=y", TZDIR="/nowhere").stderr


def test_option_chains_are_read_and_written():
    chain = pd.DataFrame({"type": ["call", "put"], "strike": [100, 95.5], "bid": [4.1, 1.5], "ask": [4.3, 1.6]})
    chain = chain.assign(expiry=datetime.date(2025, 3, 21), date=datetime.date(2025, 1, 2), spot=101.25, rate=0.04)
    chain.to_csv("chain.csv", index=False)
    text = command("market", "options", "chain.csv").stdout
    assert command("market", "options", write(chain)).stdout == text
    command("market", "options", "data.parquet", "--out=valued.parquet")
    expected = pd.read_csv(io.StringIO(text)).select_dtypes("number").dropna(axis=1)
    assert "delta" in expected
    write(chain.assign(volume=[6.0, 2.0], code=["17", "18"]))
    command("market", "options", "data.parquet", "--out=typed.parquet")
    assert pq.read_table("typed.parquet").select(["volume", "code"]).schema.types == [pa.float64(), pa.string()]
    pd.testing.assert_frame_equal(pd.read_parquet("valued.parquet")[expected.columns], expected, check_dtype=False)


def test_without_the_library_the_error_says_what_to_install(run):
    Path("rows.csv").write_text("x\n1\n")
    for words in ([write({"x": [1]})], ["rows.csv", "--out=out.parquet"]):
        done = command("predict", run, *words, status=3, SNUG_CARQUET_LIBRARY="/nowhere/libcarquet.so")
        assert "`make engines`" in done.stderr
        assert "snug[parquet]" in done.stderr
    assert not Path("out.parquet").exists()
