"""The stated limits, and tables that are too large for the budget."""

import gzip
import os
import re
import resource
import sqlite3
import struct
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from conftest import unsanitised, write_table
from PIL import Image

MIB = 1 << 20


def wide_table(names):
    rows = [names, *([str(row)] * len(names) for row in range(3))]
    Path("wide.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return "wide.csv"


def test_the_most_columns_are_read_even_with_one_name_and_one_more_is_refused(snug):
    names = ["y", *["x"] * 99_999]
    planned = snug("plan", wide_table(names), "--target=y", "--features=x_99999", "--valid-fraction=0")
    assert "x_99999" in planned.stdout
    snug.refuses("plan", wide_table([*names, "x"]), "--target=y", saying="wide.csv has more than 100,000 columns")


def test_a_line_of_delimiters_is_refused_for_its_width_and_not_for_its_memory(snug):
    Path("wide.csv").write_text(("1," * 2 * MIB + "\n") * 2)
    snug.refuses("plan", "wide.csv", "--target=y", "--memory=64M", saying="more than 100,000 columns")


def test_the_longest_cell_is_read_and_a_longer_one_is_refused(snug):
    def table(length):
        rows = "".join(f"{x},{x % 7},a\n" for x in range(300))
        Path("long.csv").write_text(f"x,y,note\n{rows}1,2,{'a' * length}\n")
        return ["plan", "long.csv", "--target=y", "--drop=note"]

    assert "301 rows" in snug(*table(16 * MIB)).stdout
    snug.refuses(*table(16 * MIB + 1), saying='long.csv line 302, column "note" holds over 16 MiB')
    with closing(sqlite3.connect("long.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 AS y, ? AS note", ["a" * (16 * MIB + 1)])
    snug.refuses("plan", "long.db", "--target=y", saying='long.db row 1, column "note" holds over 16 MiB')


YAML = {
    "16 nested levels": "detected: {a: " + "[" * 1_000_000,
    "262,144 values": "drop: [" + "a," * 300_000 + "]",
    "1,000 aliases": "drop: [&a x" + ", *a" * 1001 + "]",
    "4 MiB": "#" * (4 * MIB + 1),
}


@pytest.mark.parametrize("flag", ["--config", "--feature-config"])
@pytest.mark.parametrize("limit", YAML)
def test_yaml_past_a_limit_is_refused(snug, games, flag, limit):
    Path("big.yaml").write_text(YAML[limit])
    snug.refuses("plan", games, "--target=y", "--time=day", flag, "big.yaml", saying=["big.yaml", limit])


def test_a_config_may_nest_up_to_the_limit_but_not_hold_endless_keys(snug):
    Path("deep.yaml").write_text("threads: 1\ndetected: {a: " + "[" * 14 + "]" * 14 + "}")
    assert "threads    1" in snug("detect", "--config=deep.yaml").stdout
    Path("long.yaml").write_text("".join(f"key{i}: 1\n" for i in range(1001)))
    snug.refuses("detect", "--config=long.yaml", saying="more than 1,000 keys")


def test_an_image_with_too_many_pixels_is_refused_from_its_header(snug):
    Image.new("L", (4, 4)).save("huge.png")
    content = Path("huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 16385, 16384) + content[24:29]
    Path("huge.png").write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    write_table("set.csv", [{"photo": "huge.png", "y": y / 2} for y in range(30)])
    words = ["train", "set.csv", "--target=y", "--model=cnn", "--image=photo"]
    snug.refuses(*words, saying=["16385 by 16384", "268,435,456 pixels"])


@unsanitised
def test_a_progressive_jpeg_too_large_to_decode_is_refused_when_predicting(snug):
    Image.new("RGB", (4000, 4000)).save("large.jpg", progressive=True)
    write_table("new.csv", [{"photo": "large.jpg", "x": 1, "kind": "a"}])
    run = Path(__file__).parents[1] / "saved_runs" / "v1_cnn"
    snug.refuses("predict", run, "new.csv", "--memory=32M", saying=["large.jpg", "91.6 MiB to decode"], status=3)


@unsanitised
@pytest.mark.parametrize("name", ["big.csv", "big.csv.gz", "parts"])
def test_a_table_too_large_for_the_budget_is_refused_with_its_size(snug, name):
    header, block = b"a,b,c,d,e,f,g,y\n", b"".join(b"%d,2,3,4,5,6,7,8\n" % (i**3 % 99991) for i in range(10_000))
    if name == "parts":
        os.mkdir(name)
        for part in range(4):
            Path(name, f"{part}.csv").write_bytes(header + block * 50)
    else:
        Path(name).write_bytes(header + block * 200 if name == "big.csv" else gzip.compress(header + block * 200, 1))
    # Were the budget passed, the system would refuse first, with another message.
    limited = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 * MIB, 64 * MIB))}
    words = ["train", name, "--target=y", "--derive=all", "--threads=1", "--memory=48M"]
    snug.refuses(*words, saying=[f"{name} is too large to load", "only 48 MiB may be used"], status=3, **limited)
    estimate = float(re.search(r"all would take about ([\d.]+) MiB", snug.last.stderr)[1])
    assert estimate == pytest.approx(2_000_000 * (8 * 8 + 4) / MIB, rel=0.15)


def test_an_endless_query_is_refused_at_the_budget(snug, data):
    query = "WITH RECURSIVE n(y) AS (SELECT 1 UNION ALL SELECT y + 1 FROM n) SELECT y, y AS x, y AS z FROM n"
    words = ["plan", data, "--target=y", "--query", query, "--memory=16M"]
    snug.refuses(*words, saying=["is too large to load: its first", "only 16 MiB may be used"], status=3)
