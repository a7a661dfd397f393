"""A table gives the same model and predictions whatever surrounds its rows, and snug says what it skipped."""

import gzip
from pathlib import Path

import pytest
from conftest import day, make_rows, write_lines, write_table

HEADER = "day,x,colour,y"
ROWS = [f"{day(number)},{row['x']},{row['colour']},{row['y']}" for number, row in enumerate(make_rows(300))]
LAYOUTS = {
    "levels": (["Price,x,colour,y", "Ticker,ABC,ABC,ABC", "day,,,", *ROWS], "lines 1 to 3 are a header"),
    "units": ([HEADER, ",kg,,USD", *ROWS], "lines 1 to 2 are a header"),
    "footer": ([HEADER, *ROWS, "", "Copyright 2024 Example"], "skipped line 303 below the table"),
    "second": ([HEADER, *ROWS, "", "By year", HEADER, "2024,1,red,2"], "lines 303 to 305, a second table"),
    "repeated": ([HEADER, *ROWS[:20], HEADER, *ROWS[20:250], HEADER, *ROWS[250:]], "header (line 22 and 1 more)"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_the_clean_files_result(snug, layout):
    lines, notice = LAYOUTS[layout]
    expected = snug.model(write_lines("clean.csv", [HEADER, *ROWS]))
    content = Path(write_lines("other.csv", lines)).read_bytes()
    Path("other.csv.gz").write_bytes(gzip.compress(content))
    predictions = snug.predict({"run": "run1"}, "clean.csv")
    assert len(predictions) == len(ROWS)
    for words, options in [
        (["other.csv"], {}),
        (["other.csv.gz"], {}),
        (["-"], {"input": content.decode()}),
        (["other.csv", "--query", "SELECT * FROM data"], {}),
    ]:
        assert snug.model(*words, **options) == expected
        assert snug.last.stderr.count(notice) == 1
        assert snug.predict({"run": "run1"}, *words, **options) == predictions
        assert notice in snug.last.stderr
    assert snug.predict({"run": "run1"}, "other.csv", "clean.csv", "other.csv.gz") == predictions * 3


def test_the_notice_says_how_to_read_the_second_table(snug):
    write_lines("two.csv", ["a,b,y", *(f"{n},{n % 7},{n % 5}.5" for n in range(50)), "", "Days", HEADER, *ROWS])
    assert snug.train("two.csv")["data"]["rows"] == 50
    assert "(--skip-lines 53 reads that one)" in snug.last.stderr
    assert snug.train("two.csv", "--skip-lines", 53)["data"]["rows"] == 300


def test_row_names_are_no_feature(snug):
    rows = [line.split(",")[1:] for line in ROWS]
    expected = snug.model(write_lines("clean.csv", ["x,colour,y", *map(",".join, rows)]))
    lines = ['"x" "colour" "y"', *(f'"{number}" {x} "{colour}" {y}' for number, (x, colour, y) in enumerate(rows, 1))]
    assert snug.model(write_lines("r.txt", lines)) == expected
    assert "the header is one name short" in snug.last.stderr
    [out] = snug.predict({"run": "run2"}, write_lines("one.txt", lines[:2]), "--keep", "c1")
    assert out == {"c1": "1", **snug.predict({"run": "run1"}, "clean.csv")[0]}


def test_columns_settles_a_header_that_lacks_a_name(snug):
    expected = snug.model(write_lines("clean.csv", [HEADER, *ROWS]))
    write_lines("short.csv", ["x,colour,y", *ROWS])
    snug.refuses("train", "short.csv", "--target=y", saying=["3 names in its header and 4 cells", "--columns"])
    assert snug.model("short.csv", "--columns", HEADER) == expected


def test_short_rows_are_padded_on_request(snug):
    short = [line.rpartition(",")[0] for line in ROWS[280:]]
    expected = snug.model(write_lines("clean.csv", [HEADER, *ROWS[:280], *(f"{line}," for line in short)]))
    write_lines("short.csv", [HEADER, *ROWS[:280], *short])
    snug.refuses("train", "short.csv", "--target=y", saying=["line 282 has 3 cells", "--pad-rows"])
    assert snug.model("short.csv", "--pad-rows") == expected
    assert "padded 20 short rows" in snug.last.stderr
    assert snug.predict({"run": "run1"}, "short.csv", "--pad-rows") == snug.predict({"run": "run1"}, "clean.csv")


def test_a_repeated_name_is_pointed_out_where_it_matters(snug, data):
    run = snug.train(data)
    expected = snug.predict(run, write_table("new.csv", [{"x": 1, "colour": "red", "noise": 5}]))
    assert snug.predict(run, write_lines("new.csv", ["x,x,colour,noise", "1,9,red,5"])) == expected
    assert 'new.csv has 2 columns named "x"; the first is used' in snug.last.stderr
    assert snug.predict(run, write_lines("new.csv", ["x,colour,noise,z,z", "1,red,5,1,2"])) == expected
    assert "columns named" not in snug.last.stderr

    twice = snug.train(write_lines("twice.csv", ["day,x,x,y", *ROWS]))
    assert 'the next becomes "x_2"' in snug.last.stderr
    assert len(snug.predict(twice, "twice.csv")) == len(ROWS)
    assert "columns named" not in snug.last.stderr


def test_a_chain_loses_its_footer_and_repeated_header(snug):
    header, rows = "type,strike,spot,years,rate,vol", ["put,40,36,1,0.06,0.2", "call,40,42,0.5,0.06,0.3"]
    expected = snug("market", "options", write_lines("clean.csv", [header, *rows])).stdout
    done = snug("market", "options", write_lines("paged.csv", [header, rows[0], header, rows[1], "", "Source: us"]))
    assert done.stdout == expected
    assert "skipped line 6 below the table" in done.stderr
    assert "skipped a repeated header (line 3)" in done.stderr
