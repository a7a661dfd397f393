"""test_runs.py loads each of tests/saved_runs. This makes sure that no kind of model is left out of them."""

import json
import re

from conftest import ROOT


def test_each_kind_of_model_has_a_saved_run(snug):
    kinds = re.search(r"\n  --model ([\w|]+)", snug("train", "--help").stdout)[1].split("|")
    runs = (ROOT / "tests" / "saved_runs").glob("*/run.json")
    assert {json.loads(path.read_text())["settings"]["model"] for path in runs} == set(kinds)
