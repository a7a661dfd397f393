"""A program that has used snug may fork, and keeps its own choices for OpenMP."""

import os
import re
import signal
import subprocess
import sys

import pytest
from conftest import need_engine

ENGINES = ["xgboost", "lightgbm"]

# Each runs in a process of its own, as the order in which libraries load matters.
START = """
import ctypes, os, sys, threading
import snug

def train():
    return snug.train("rows.csv", target="y", model=sys.argv[1], threads=2, params={"n_estimators": 5})

def in_child(work):
    child = os.fork()
    if child == 0:
        os._exit(0 if work() else 1)
    assert os.waitpid(child, 0)[1] == 0

run = train()
expected = list(run.predict("rows.csv"))
"""

FORK_AFTER_TRAINING = """
def works():
    return list(train().predict("rows.csv")) == list(run.predict("rows.csv")) == expected

in_child(lambda: works() and in_child(works) is None)
assert works()
"""

FORK_WHILE_PREDICTING = """
import numpy
rows = {"x": numpy.arange(20000.0), "noise": numpy.zeros(20000)}
done = threading.Event()

def keep_predicting():
    while not done.is_set():
        run.predict(rows)

other = threading.Thread(target=keep_predicting, daemon=True)
other.start()
for _ in range(10):
    in_child(lambda: list(run.predict("rows.csv")) == expected)
assert other.is_alive()
done.set()
"""

SHOW_VARIABLE = """
getenv = ctypes.CDLL(None).getenv
getenv.restype = ctypes.c_char_p
print(getenv(b"GOMP_SPINCOUNT"))
"""


@pytest.fixture
def run_script(frame):
    frame.drop(columns="colour").to_csv("rows.csv", index=False)

    def run(script, model, **variables):
        need_engine(model)
        inherited = {name: value for name, value in os.environ.items() if "OMP_" not in name}
        with subprocess.Popen(
            [sys.executable, "-c", START + script, model],
            env=inherited | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                output, errors = process.communicate(timeout=60)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        assert process.returncode == 0, errors
        return output, errors

    return run


@pytest.mark.parametrize("model", ["trees", *ENGINES])
def test_a_child_and_its_own_child_train_and_predict(run_script, model):
    run_script(FORK_AFTER_TRAINING, model)


@pytest.mark.skipif("libasan" in os.environ.get("LD_PRELOAD", ""), reason="a child may inherit a lock of ASan's")
@pytest.mark.parametrize("model", ENGINES)
def test_a_child_predicts_with_a_model_that_another_thread_was_using(run_script, model):
    run_script(FORK_WHILE_PREDICTING, model)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux's wheels use GNU's OpenMP")
@pytest.mark.parametrize(
    ("model", "variables", "spins", "left"),
    [
        ("xgboost", {}, "1000", "None"),
        ("lightgbm", {}, "1000", "None"),
        ("xgboost", {"GOMP_SPINCOUNT": "77"}, "77", "b'77'"),
        ("lightgbm", {"OMP_WAIT_POLICY": "passive"}, "0", "None"),
    ],
)
def test_openmp_spins_briefly_unless_the_user_has_chosen(run_script, model, variables, spins, left):
    output, errors = run_script(SHOW_VARIABLE, model, OMP_DISPLAY_ENV="verbose", **variables)
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", errors)) == {spins}
    assert output.strip() == left
