"""Excel workbooks as tables."""

import datetime
import random
import re
import zipfile
from pathlib import Path

import openpyxl
import pytest
from conftest import make_rows, write_table
from openpyxl.utils.datetime import CALENDAR_MAC_1904


def save(path, epoch=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    book.epoch = epoch or book.epoch
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def as_lists(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def edit(path, change, part="xl/worksheets/sheet1.xml"):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    parts[part] = change(parts.get(part))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return path


def with_cells(path, rows):
    return edit(path, lambda text: re.sub("<sheetData>.*</sheetData>", f"<sheetData>{rows}</sheetData>", text))


def with_shared_string(path, text):
    link = '<Relationship Id="strings" Type="/sharedStrings" Target="strings.xml"/></'
    edit(path, lambda links: links.replace("</", link), "xl/_rels/workbook.xml.rels")
    return edit(path, lambda _: f"<sst><si><t>{text}</t></si></sst>", "xl/strings.xml")


def cells_of(snug, path, width, *words):
    """Every cell as snug reads it, by way of the columns that `predict` keeps."""
    names = [f"c{number}" for number in range(width)]
    if not Path("echo").exists():
        write_table("echo.csv", [{"c0": "ab"[number % 2], "y": number} for number in range(20)])
        snug("train", "echo.csv", "--target=y", "--model=trees", "--set=n_estimators=1", "--out=echo")
    flags = ["--header=no", "--skip-lines=0", "--columns", ",".join(names), "--keep", ",".join(names)]
    return [[row[name] for name in names] for row in snug.predict({"run": "echo"}, path, *flags, *words)]


def test_a_sheet_under_a_title_gives_its_csv_files_model(snug, data):
    table = [[None, *row] for row in as_lists(make_rows())]
    framed = [[], [None, "Sales, by colour"], [], *table, [], [None, "Source: made up for this test"]]
    assert snug.model(save("book.xlsx", notes=[], sales=framed, other=[["a"], [1]])) == snug.model(data)
    snug("plan", "book.xlsx", "--target=y")
    assert 'read the sheet "sales"; --sheet chooses among "notes", "sales", "other"' in snug.last.stderr
    assert "skipped 3 lines above the table" in snug.last.stderr


def test_remarks_strewn_right_under_the_rows_are_skipped(snug):
    rows = [{"name": f"n{row['noise'] % 3}", **row} for row in make_rows()]
    remarks = [["Checked"], [None, "by", "hand"], [None, None, None, None, "twice"]]
    assert snug.model(save("book.xlsx", sheet=as_lists(rows) + remarks)) == snug.model(write_table("data.csv", rows))
    snug("plan", "book.xlsx", "--target=y")
    assert 'skipped lines 402 to 404 below the table ("Checked")' in snug.last.stderr


def test_a_sheet_is_chosen_by_name_or_number_and_the_run_remembers_it(snug, data):
    save("book.xlsx", notes=[["about"], ["nothing"]], Sales=as_lists(make_rows()))
    assert snug.model("book.xlsx", "--sheet=sales") == snug.model("book.xlsx", "--sheet=2") == snug.model(data)
    run = snug.train("book.xlsx", "--sheet=Sales")
    save("new.xlsx", only=as_lists(make_rows()))
    assert snug.predict(run, "book.xlsx") == snug.predict(run, "new.xlsx") == snug.predict(run, data)
    assert "sheet" not in snug.last.stderr
    snug.refuses("plan", "book.xlsx", "--target=y", "--sheet=3", saying='no sheet "3"; it has "notes", "Sales"')


def test_a_folder_of_workbooks_is_one_table(snug):
    rows = make_rows()
    for folder in ("books", "texts"):
        Path(folder).mkdir()
    for name, some in (("a", rows[:150]), ("b", rows[150:])):
        save(f"books/{name}.xlsx", sheet=as_lists(some))
        write_table(f"texts/{name}.csv", some)
    Path("books/~$a.xlsx").write_bytes(b"\0" * 165)
    assert snug.model("books") == snug.model("texts")


@pytest.mark.parametrize("epoch", [None, CALENDAR_MAC_1904])
def test_any_moment_survives_either_date_system(snug, epoch):
    draw = random.Random(3)
    start = datetime.datetime(1905, 1, 1)
    moments = [start + datetime.timedelta(seconds=draw.randrange(1, 5 * 10**9)) for _ in range(200)]
    rows = [[moment, moment.date()] for moment in moments]
    assert cells_of(snug, save("dates.xlsx", epoch, sheet=rows), 2) == [list(map(str, row)) for row in rows]


def test_each_kind_of_cell_keeps_its_value(snug):
    path = with_cells(
        with_shared_string(save("book.xlsx", sheet=[[1]]), "shared"),
        '<row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1"><v>5.0999999999999996</v></c></row>'
        '<row><c t="inlineStr"><is><r><t>a, </t></r><r><t>"b"</t></r><rPh><t>sound</t></rPh></is></c>'
        "<c><f>B1*2</f><v>10.2</v></c></row>"
        '<row><c t="str"><f>A1</f><v>x_x0041__x005F_x0041_</v></c><c><f>B1</f><v/></c></row>'
        '<row><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c></row>',
    )
    assert cells_of(snug, path, 2) == [["shared", "5.1"], ['a, "b"', "10.2"], ["xA_x0041_", ""], ["TRUE", "#N/A"]]
    assert "1 formula with no saved value, first in B3" in snug.last.stderr


def test_a_number_format_decides_what_is_a_date(snug):
    formats = {
        '0.0" days"': "1.5",
        "[Red]0.00\\m": "1.5",
        "0.0E+00": "1.5",
        "[$-409]mmm d": "1900-01-01 12:00:00",
        "[h]:mm": "36:00:00",
    }
    book = openpyxl.Workbook()
    for column, code in enumerate(formats, 1):
        for row in (1, 2):
            book.active.cell(row, column, 1.5).number_format = code
    book.save("book.xlsx")
    assert cells_of(snug, "book.xlsx", len(formats))[0] == list(formats.values())


def test_numbers_keep_their_value_among_text_with_decimal_commas(snug):
    path = save("book.xlsx", sheet=[["1,5", 1.234], ["2,5", 0.5]])
    assert cells_of(snug, path, 2, "--decimal=comma") == [["1,5", "1,234"], ["2,5", "0,5"]]
    assert [row[1] for row in cells_of(snug, path, 2)] == ["1.234", "0.5"]


@pytest.mark.parametrize(
    ("change", "saying"),
    [
        (lambda text: text[:-30], "is not XML"),
        (lambda text: '<!DOCTYPE a [<!ENTITY b "c">]>' + text, "declares a document type"),
        (lambda text: text + " " * (33 << 20), "would inflate from"),
        (lambda text: text.replace('t="n"', 't="s"'), "cell A2 names a shared string that is not there"),
        (lambda text: text.replace('<row r="2"', '<row r="1"'), "out of order"),
        (lambda text: text.replace('<row r="2"', '<row r="1048576"').replace('"B2"', '"XFD1048576"'), "XFD1048576"),
        (lambda text: re.sub("<row.*</row>", "", text), "is empty"),
    ],
)
def test_a_bad_sheet_is_refused_with_its_cause(snug, change, saying):
    path = edit(save("book.xlsx", sheet=[["x", "y"], [1, 2]]), change)
    snug.refuses("plan", path, "--target=y", saying=["book.xlsx", saying])


def test_out_never_puts_text_in_a_workbooks_place(snug, data):
    before = Path(save("book.xlsx", sheet=[["x", "y"], [1, 2]])).read_bytes()
    run = snug.json("train", data, "--target=y", "--model=linear")["run"]
    snug.refuses("predict", run, data, "--out=book.xlsx", saying="writes no workbooks")
    assert Path("book.xlsx").read_bytes() == before


def test_other_archives_are_refused_by_kind(snug):
    with zipfile.ZipFile("table.zip", "w") as archive:
        archive.writestr("table.csv", "x,y\n1,2\n")
    snug.refuses("plan", "table.zip", "--target=y", saying="is a zip archive")
    whole = Path(save("book.xlsx", sheet=[["x", "y"], [1, 2]])).read_bytes()
    Path("book.xlsx").write_bytes(whole[:-100])
    snug.refuses("plan", "book.xlsx", "--target=y", saying="cut short")


def agrees(cell, value):
    if isinstance(value, bool):
        return cell.lower() in (str(value).lower(), str(int(value)))
    if isinstance(value, datetime.datetime):
        return datetime.datetime.fromisoformat(cell) == value
    if not isinstance(value, str):
        return cell == "" if value is None else cell == str(value) or float(cell) == value
    text = value.replace("_x000D_\n", "\n").replace("\r\n", "\n").strip()  # openpyxl leaves that escape in
    return cell.replace("\r\n", "\n").strip().removeprefix("'") == text


@pytest.mark.filterwarnings("ignore")
def test_real_workbooks_read_as_openpyxl_reads_them(snug, real_data):
    compared = 0
    for path in sorted((real_data / "xlsx").glob("*.xlsx")):
        for sheet in openpyxl.load_workbook(path, data_only=True).worksheets:
            rows = [row for row in sheet.iter_rows(values_only=True) if any(cell not in (None, "") for cell in row)]
            used = [index for row in rows for index, cell in enumerate(row) if cell not in (None, "")]
            if not rows:
                continue
            found = cells_of(snug, path, max(used) - min(used) + 1, "--sheet", sheet.title)
            found = [row for row in found if "".join(row).strip()]
            rows = [row for row in rows if any(cell is not None and str(cell).strip() for cell in row)]
            if "below the table" not in snug.last.stderr:
                assert len(found) == len(rows), (path.name, sheet.title)
            for cells, values in zip(found, rows, strict=False):
                assert all(map(agrees, cells, values[min(used) :])), (path.name, sheet.title, cells, values)
            compared += 1
    assert compared > 60
