"""The machine, the terminal, the library's surface, and the set-up scripts."""

import os
import pty
import re
import resource
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, make_rows, unsanitised, write_table


def test_detect_follows_the_affinity_mask(snug):
    one_core = {min(os.sched_getaffinity(0))}
    found = snug.json("detect", preexec_fn=lambda: os.sched_setaffinity(0, one_core))
    assert (found["cpu"]["threads"], found["selected"], found["devices"]) == (1, "cpu", [])
    assert found["recommended"]["xgboost"]["nthread"] == 1
    assert {"name", "isa", "memory_bytes"} < set(found["cpu"])
    assert re.search(r"^threads +\d+: \w", snug("detect").stdout, re.MULTILINE)


@unsanitised
def test_detect_follows_the_address_space_limit(snug):
    found = snug.json("detect", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (200 << 20, 200 << 20)))
    assert found["budget_bytes"] < found["cpu"]["memory_bytes"] == 200 << 20


def test_plan_shows_types_and_reasons_and_writes_nothing(snug, data):
    text = snug("plan", data, "--target", "y", "--threads", 1, "--out", "run").stdout
    assert re.search(r"colour +category, 3 values", text)
    assert "threads 1: as --threads asks" in text
    assert os.listdir() == [data]


@unsanitised
def test_a_job_keeps_to_its_budget_or_is_refused_before_training(snug):
    flags = [write_table("data.csv", make_rows(150000)), "--set", "n_estimators=20", "--threads", 2]
    needed = snug.json("plan", *flags, "--target", "y")["plan"]["bytes"]
    assert snug.train(*flags, "--memory", needed)["peak_bytes"] <= needed
    spilled = snug.train(*flags, "--memory", needed * 0.8)
    assert (spilled["peak_bytes"] <= needed * 0.8, "disk_bytes" in spilled["plan"]) == (True, True)
    snug.refuses("train", *flags, "--target", "y", "--memory", "12M", saying=["need", "--memory"], status=3)
    assert "training" not in snug.last.stderr
    snug.refuses("train", *flags, "--target", "y", "--memory", "7M", saying="only 7 MiB may be used", status=3)


def test_the_demo_says_that_its_data_is_generated(snug):
    text = snug("demo", "--out", "demo").stdout
    assert "The data is generated" in text
    assert re.search(r"r2 +0\.9", text)
    assert snug(*re.search(r"snug (predict .*)", text)[1].split()).stdout.count("\n") == 20001


def test_progress_is_a_bar_on_a_terminal_and_plain_elsewhere(snug, data):
    words = ["train", data, "--target", "y", "--set", "n_estimators=9"]
    assert re.fullmatch(r"training: 9 rounds in [\d.]+ s\n", snug(*words).stderr)
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm"}
    subprocess.run([snug.program, *words], stdout=subprocess.DEVNULL, stderr=terminal, env=environment, check=True)
    assert re.search(rb"\rtraining \[#+-+\] round 1/9, rmse [\d.]+, \d+ MiB, ETA \d+:\d\d", os.read(screen, 9999))
    os.close(screen)
    os.close(terminal)


def test_output_that_cannot_be_written_is_an_error(snug):
    with open("/dev/full", "w") as full:
        done = subprocess.run([snug.program, "detect"], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, "No space left" in done.stderr) == (1, True)


def test_a_c_program_gets_the_same_numbers_under_a_decimal_comma_locale(snug, data):
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", "./comma"], check=True)
    german = {"LOCPATH": str(snug.folder), "LC_ALL": "comma"}
    assert subprocess.check_output(["locale", "decimal_point"], env={**os.environ, **german}) == b",\n"
    expected = snug("predict", snug.train(data, "--set", "learning_rate=0.1")["run"], data).stdout
    snug.program = BUILD / "train_and_predict"
    assert snug(data, "y", "german", env=german).stdout == expected
    assert Path("german/model.json").read_bytes() == Path("run1/model.json").read_bytes()


def test_the_library_exports_only_its_header_and_cannot_print_or_exit():
    def symbols(flag):
        lines = subprocess.check_output(["nm", "-D", flag, BUILD / "libsnug.so"], text=True).splitlines()
        return {line.split()[-1].partition("@")[0] for line in lines}

    declared = set(re.findall(r"^SNUG_API .*?(\w+)\(", (ROOT / "include" / "snug.h").read_text(), re.MULTILINE))
    assert symbols("--defined-only") == declared
    assert not symbols("--undefined-only") & {"stdout", "stderr", "printf", "puts", "exit", "abort", "__assert_fail"}


@pytest.mark.parametrize(
    ("answer", "wheel"),
    [
        ("exit 9", "xgboost-cpu==3.4.1"),
        ("echo 470.10, 7.5", "xgboost-cpu==3.4.1"),
        ("echo 580.65.06, 9.0", "xgboost==3.4.1"),
        ("echo 550.54, 8.6", "xgboost-cu12==3.4.1"),
        ("echo 580.65, 12.0; echo 580.65, 7.0", "xgboost==3.0.5"),
    ],
)
def test_the_xgboost_wheel_suits_the_driver_and_the_oldest_card(tmp_path, answer, wheel):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{answer}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    environment = {**os.environ, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert (
        subprocess.check_output([ROOT / "scripts/engines.sh", "--which"], env=environment).split()[0] == wheel.encode()
    )
