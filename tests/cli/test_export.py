"""What `snug export` says and refuses. tests/python/test_export.py runs the files that it writes."""

import shutil
from pathlib import Path

import pytest
from conftest import ROOT, day, limit_files, make_rows, unsanitised, write_table

SAVED = ROOT / "tests" / "saved_runs"


def test_it_lists_the_inputs_and_outputs(snug, data):
    run = snug.train(data, "--set", "n_estimators=2", "--query", "select * from data", target="colour")["run"]
    result = snug.json("export", run, "--out", "a.ONNX")
    assert [(each["name"], each["type"]) for each in result["outputs"]] == [
        ("probabilities", "float32"),
        ("prediction", "string"),
    ]
    assert (result["format"], result["classes"]) == ("onnx", ["blé", "green", "red"])
    assert "--query is not exported" in snug.last.stderr
    assert "inputs     x: number\n" in snug("export", run, "--out", "a.json").stdout


def test_it_says_that_quantiles_are_left_out(snug, data):
    run = snug.train(data, "--set", "n_estimators=2", "--quantiles", "0.1,0.9")["run"]
    assert "point forecast alone" in snug("export", run, "--out", "a.onnx").stderr


@pytest.mark.parametrize(
    ("name", "ending", "saying"),
    [
        ("v1_timed", "onnx", ["history along", "--save-features"]),
        ("v1_per_entity", "json", ["history along"]),
        ("v1_lstm", "onnx", ["history along"]),
        ("v1_cnn", "onnx", ["images of", "load_in_pytorch.py"]),
        ("v1_mlp", "json", ["not made of trees", "FILE.onnx"]),
        ("v2_verbatim_unit_offset", "json", ['blur "amount"', "FILE.onnx"]),
    ],
)
def test_a_kind_of_run_that_a_format_cannot_hold_is_refused(snug, name, ending, saying):
    snug.refuses("export", SAVED / name, "--out", f"new/model.{ending}", saying=["cannot export", *saying])


def test_a_column_that_a_format_cannot_prepare_is_refused_by_name(snug):
    rows = [
        {**row, "sold": day(i), "note": f"a {row['colour']} one", "stamp": 1.7e9 + i % 9, "shop": f"s{i % 12}"}
        for i, row in enumerate(make_rows(100))
    ]

    def refuses(ending, flags, saying):
        run = snug.train(write_table("data.csv", rows), "--set", "n_estimators=1", *flags.split())["run"]
        snug.refuses("export", run, "--out", f"model.{ending}", saying=saying)

    refuses("onnx", "--features x,sold --derive all", ['the date "sold"', "--derive none"])
    refuses("onnx", "--features sold,note --text note --derive all", ['"sold", and the free text of "note"', "--drop"])
    refuses("json", "--features x,stamp", ['the values of "stamp"', "FILE.onnx"])
    refuses("json", "--features x,shop --derive all", ['"count of shop"', "FILE.onnx"])


def test_a_bad_request_or_a_damaged_run_is_refused(snug):
    shutil.copytree(SAVED / "v1_trees", "run")
    shutil.copytree("run", "other")
    snug.refuses("export", "run", saying="--out FILE.onnx")
    snug.refuses("export", "--out", "a.onnx", saying="no run was given")
    snug.refuses("export", "run", "--out", "a.txt", saying="must end with .onnx")
    snug.refuses("export", "none", "--out", "a.onnx", saying="none is not a run")
    for out in ("run/model.json", "run/run.json", "other/model.json"):
        snug.refuses("export", "run", "--out", out, saying="would overwrite part of a run")
    Path("run/model.json").write_text("{}")
    snug.refuses("export", "run", "--out", "a.onnx", saying="run/model.json is damaged")


@pytest.mark.parametrize("out", ["model.onnx", "model.json"])
def test_a_failed_write_leaves_the_earlier_file_and_no_other(snug, data, out):
    run = snug.train(data, "--set", "n_estimators=2")["run"]
    Path(out).write_text("earlier")

    snug.refuses("export", run, "--out", out, saying="File too large", status=1, preexec_fn=limit_files(500))
    assert Path(out).read_text() == "earlier"


@unsanitised
def test_too_little_memory_leaves_no_file(snug, data):
    run = snug.train(data, "--set", "n_estimators=400", "--set", "max_depth=9", "--set", "learning_rate=0.01")["run"]
    snug.refuses("export", run, "--out", "model.onnx", "--memory", "12M", saying="may be used", status=3)
