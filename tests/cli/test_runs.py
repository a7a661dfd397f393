"""The run folder: never overwritten, never half there, and never trusted when damaged."""

import json
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from conftest import ROOT, limit_files, need_engine, reseal


def model_file(result):
    return next(Path(result["run"]).glob("model.*"))


def test_a_run_describes_itself_and_can_move(snug, data):
    result = snug.train(data, "--seed", 3, "--set", "max_depth=2")
    expected = snug.predict(result, data)
    assert sorted(path.name for path in Path(result["run"]).iterdir()) == [
        "model.json",
        "report.html",
        "run.json",
        "settings.yaml",
    ]
    saved = json.loads(Path(result["run"], "run.json").read_text())
    assert (saved["format_version"], saved["settings"]["seed"], saved["settings"]["params"]["max_depth"]) == (2, 3, 2)
    assert saved["metrics"] == pytest.approx(result["metrics"])
    assert saved["machine"]["cpu"]["threads"] >= saved["plan"]["threads"]
    shutil.move(result["run"], "elsewhere")
    assert snug.predict({"run": "elsewhere"}, data) == expected


def test_the_fingerprint_follows_values_and_not_spelling(snug, data):
    def fingerprint(text):
        Path("copy.csv").write_text(text)
        return json.loads(Path(snug.train("copy.csv")["run"], "run.json").read_text())["data"]["fingerprint"]

    text = Path(data).read_text()
    assert fingerprint(text) == fingerprint(text.replace(",", "\t")) != fingerprint(text.replace("red", "green", 1))


def test_nothing_is_overwritten(snug, data):
    first, second = (snug.json("train", data, "--target", "y")["run"] for _ in range(2))
    assert first != second
    assert re.fullmatch(r"runs/\d{8}_\d{6}", first)
    snug.refuses("train", data, "--target", "y", "--out", first, saying="already holds a finished run")
    Path("report.html").write_text("mine")
    snug.refuses("train", data, "--target", "y", "--out", ".", saying="already has a report.html")
    snug.refuses("train", data, "--target", "y", "--out", data, saying="a file has that name")


@contextmanager
def endless_training(snug, data):
    """A training that says when it has read its table, and so holds its folder."""
    words = ["train", data, "--target", "y", "--out", "run", "--set", "n_estimators=1000000", "--set", "predictor=auto"]
    with subprocess.Popen([snug.program, *words], stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "predictor" in process.stderr.readline()
            time.sleep(0.05)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_second_process_is_told_and_a_signal_leaves_only_a_checkpoint(snug, data, number):
    with endless_training(snug, data) as process:
        snug.refuses("train", data, "--target", "y", "--out", "run", saying="another process is using run")
        process.send_signal(number)
        assert process.wait(60) == 128 + number
        assert "--resume-from run" in process.stderr.read()
    assert sorted(path.name for path in Path("run").iterdir()) == ["checkpoint.snug", "settings.yaml"]
    snug.refuses("train", data, "--target", "y", "--out", "run", saying="add --resume")


def test_a_killed_trainings_folder_is_no_run_and_can_be_used_again(snug, data):
    with endless_training(snug, data):
        pass
    Path("run/model.json").write_text("as if it had been killed while saving")
    snug.refuses("predict", "run", data, saying="its training has not finished")
    assert len(snug.predict(snug.json("train", data, "--target", "y", "--out", "run"), data)) == 400


def test_a_write_that_fails_leaves_nothing(snug, data):
    words = ["train", data, "--target", "y", "--out", "run"]
    snug.refuses(*words, saying="cannot write run/model.json", status=1, preexec_fn=limit_files(9999))


@pytest.mark.parametrize("resealed", [False, True])
@pytest.mark.parametrize("damage", ["cut", "zeroed", "child"])
def test_a_damaged_model_is_refused_even_with_a_matching_checksum(snug, data, model, damage, resealed):
    result = snug.train(data, "--model", model, "--set", "n_estimators=20")
    content = model_file(result).read_bytes()
    changed = {
        "cut": content[: len(content) // 2],
        "zeroed": content[:4096] + bytes(4096) + content[8192:],
        "child": re.sub(rb'(left_child(ren":\[|=))-?\d+', rb"\g<1>9999", content, count=1),
    }[damage]
    model_file(result).write_bytes(changed)
    if resealed:
        reseal(result["run"])
    snug.refuses(
        "predict", result["run"], data, saying=[model_file(result).name, "cannot use" if resealed else "damaged"]
    )


def test_run_json_is_checked(snug, data):
    run = snug.train(data)["run"]
    path = Path(run, "run.json")
    path.write_text(path.read_text().replace('"green"', '"brown"'))
    snug.refuses("predict", run, data, saying="checksum does not match")
    reseal(run, lambda description: description["columns"].append(description["columns"][0]))
    snug.refuses("predict", run, data, saying="not trained on this run's features")
    reseal(run, lambda description: description.update(format_version=99))
    snug.refuses("predict", run, data, saying="use a newer snug")
    snug.refuses("predict", "absent", data, saying="there is no such folder")


@pytest.mark.parametrize("run", sorted((ROOT / "tests" / "saved_runs").glob("*/")), ids=lambda run: run.name)
def test_runs_saved_in_each_format_version_still_predict_the_same(snug, run):
    need_engine(json.loads((run / "run.json").read_text())["settings"]["model"])
    timed = (run / "history.csv").exists()
    has_images = "images" in json.loads((run / "run.json").read_text())
    rows = "slate.csv" if timed else "../pytorch/photos.csv" if has_images else "rows.csv"
    predicted = snug("predict", run, run.parent / rows).stdout.splitlines()
    expected = (run / "expected.csv").read_text().splitlines()
    assert predicted[0] == expected[0]
    for found, wanted in zip(predicted[1:], expected[1:], strict=True):
        numbers = [list(map(float, line.split(",")[2 * timed :])) for line in (found, wanted)]
        assert numbers[0] == pytest.approx(numbers[1], rel=1e-5)
