"""Each job from Python."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snug
from conftest import BUILD

NET = {"model": "mlp", "hidden": [16, 8], "epochs": 3, "threads": 1}


def test_libsnug_is_told_where_this_python_has_nvidias_wheels(tmp_path):
    for folder in ("site", "."):
        Path(folder, "nvidia").mkdir(parents=True)
    program = (
        "import os, sys, snug_command; sys.path[:] = ['', os.getcwd(), os.path.abspath('site')];"
        "snug_command.point_to_nvidia_wheels(); print(os.environ['SNUG_SITE_PACKAGES'])"
    )
    environment = {name: value for name, value in os.environ.items() if name != "SNUG_SITE_PACKAGES"}
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=environment) == f"{tmp_path}/site\n"


def test_keywords_are_the_commands_flags(frame):
    frame.rename(columns={"noise": 'a,"b"'}).to_csv("data.csv", index=False)
    run = snug.train(Path("data.csv"), "y", drop=['a,"b"'], layer_norm=True, params={"dropout": 0.1}, seed=3, **NET)
    words = ["--model=mlp", "--set=hidden=16,8", "--epochs=3", "--threads=1", "--features=x,colour", "--seed=3"]
    more = ["--set=layer_norm=true", "--set=dropout=0.1", "--json", "--out=other"]
    printed = subprocess.check_output([BUILD / "snug", "train", "data.csv", "--target=y", *words, *more])
    assert run["metrics"] == json.loads(printed)["metrics"]
    assert "baseline" in str(run)
    assert np.array_equal(snug.load("other").predict(frame), run.predict("data.csv"))


@pytest.mark.parametrize("labels", [["no", "yes"], [3, 7, 10], [False, True], ["007", "7a"], ["1.10", "2.5"]])
def test_classes_come_back_as_they_were_given(frame, labels):
    wanted = np.array(labels)[pd.qcut(frame.pop("y"), len(labels), labels=False)]
    run = snug.train(frame, wanted, task="classification")
    assert run.classes.tolist() == labels
    assert (run.predict(frame) == wanted).mean() > 0.9
    assert run.predict_proba(frame).sum(axis=1) == pytest.approx(1, abs=1e-6)


def test_results_and_a_slate_are_predicted_together_as_after_an_update(frame):
    games = pd.DataFrame({"who": frame.index % 4, "day": frame.index // 4, "y": frame["y"]})
    early, results, slate = games[:-8], games[-8:-4], games[-4:].drop(columns="y")
    run = snug.train(early, "y", time="day", entity="who", model="theta")
    together = run.predict([results, slate])
    assert together[4:] == pytest.approx(snug.update(run, results, out="updated").predict(slate))
    assert together[4:].tolist() != run.predict(slate).tolist()
    with pytest.raises(snug.BadInputError, match="same columns"):
        snug.train([results, slate], "y")


def test_a_backtest_predicts_the_next_rows(frame):
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(frame.index // 4, "D")
    frame["who"] = pd.Categorical(frame.index % 4)
    run = snug.backtest(
        frame, "y", time="day", entity="who", test_start=frame["day"][320].date(), save_models=True, n_estimators=5
    )
    assert run["fits"] == 3
    rows = run.predict_next()
    assert [row["who"] for row in rows] == list("0123")
    assert all(frame["y"].min() < row["prediction"] < frame["y"].max() for row in rows)
    frame = frame.assign(who=[f"={who}+1" for who in frame["who"]], y=frame["y"] > 25)
    row = snug.train(frame, "y", time="day", entity="who", n_estimators=5).predict_next()[0]
    assert (row["who"], row["prediction"]) == ("=0+1", row["p_true"] > row["p_false"])


def test_tuning_over_a_dict(frame):
    run = snug.tune(frame, "y", space={"max_depth": [2, 3], "eta": {"low": 0.05, "high": 0.5, "log": True}}, n_trials=6)
    assert set(run["best"]["params"]) == {"max_depth", "learning_rate"}
    assert np.corrcoef(run.predict(frame), frame["y"])[0, 1] > 0.98


def squared(outputs, labels):
    errors = outputs[:, 0] - labels
    return errors**2, 2 * errors


def heavy_ball(step):
    step.state[0] = 0.9 * step.state[0] + step.gradients
    step.weights -= step.learning_rate * step.state[0]


def test_python_losses_and_optimisers_are_compared_with_the_built_in_ones(frame):
    varied = {"loss": ["mse", squared], "optimizer": ["sgd", snug.Optimizer(heavy_ball, 1)], "hidden": [[8, 4]]}
    result = snug.compare(frame, "y", vary=varied, model="mlp", epochs=3, lr=0.01, seeds=2)
    scores = {each["name"]: each["scores"] for each in result["experiments"]}
    assert len(scores) == 4
    assert scores["loss=squared optimizer=heavy_ball hidden=8,4"] == pytest.approx(
        scores["loss=mse optimizer=sgd hidden=8,4"], rel=1e-4
    )


@pytest.mark.parametrize("key", ["loss", "optimizer", "progress"])
def test_a_callbacks_exception_reaches_the_caller(frame, key):
    def broken(*_):
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        snug.train(frame, "y", **{**NET, "epochs": 100000, key: broken}, out="run")
    assert not Path("run/run.json").exists()
    assert Path("run/checkpoint.snug").exists() == (key == "progress")


def test_ctrl_c_leaves_a_run_that_resumes(frame):
    frame.to_csv("data.csv", index=False)
    settings = {**NET, "epochs": 1500}
    herald = "lambda now: now.done == 2 and print(flush=True)"
    script = f"import snug; snug.train('data.csv', 'y', out='a', progress={herald}, **{settings})"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1].decode()
    assert "KeyboardInterrupt" in errors
    assert "progress saved" in errors
    assert snug.train(resume_from="a")["metrics"] == snug.train("data.csv", "y", **settings)["metrics"]


def test_a_function_does_not_displace_its_namesake(frame):
    def mse(outputs, labels):
        return squared(outputs, labels)

    result = snug.compare(frame, "y", vary={"loss": ["mse", mse]}, seeds=1, **NET)
    assert {each["name"] for each in result["experiments"]} == {"loss=mse", "loss=mse2"}


def test_a_stopped_search_keeps_its_space(frame):
    def stop(progress):
        if progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt, match="resume_from='a'"):
        snug.tune(frame, "y", space={"gamma": {"low": 0, "high": 1}}, n_trials=60, prune=False, out="a", progress=stop)
    assert list(snug.tune(frame, resume_from="a")["space"]) == ["gamma"]


def test_a_run_is_a_path(frame):
    first = snug.train(frame, "y", **NET)
    assert snug.train(frame, "y", init_from=first, **NET)["metrics"]["rmse"] < first["metrics"]["rmse"]


def test_errors_are_exceptions(frame):
    with pytest.raises(snug.BadInputError, match='did you mean "max_depth"'):
        snug.train(frame, "y", max_dept=3)
    with pytest.raises(snug.DoesNotFitError, match="cuda"):
        snug.train(frame, "y", device="cuda", **NET)
    with pytest.raises(TypeError, match="valid takes one value or a path"):
        snug.train(frame, "y", valid=frame)
    with pytest.raises(TypeError, match="n_trials"):
        snug.train(frame, "y", n_trials=3)
    with pytest.raises(snug.BadInputError, match="not a finished run"):
        snug.load("nowhere")
    with pytest.raises(snug.BadInputError, match="colour"):
        snug.train(frame, "y").predict(frame[["x", "noise"]])


def test_jobs_run_at_once(frame):
    with ThreadPoolExecutor(3) as pool:
        runs = list(pool.map(lambda name: snug.train(frame, "y", out=name, **NET), "abc"))
    assert runs[0]["metrics"] == runs[1]["metrics"] == runs[2]["metrics"]


def test_detection_advises_other_tools():
    here, other = snug.detect(), snug.detect(machine="a100")
    assert (here.torch_device, other.torch_device) == ("cpu", "cuda:0")
    assert other.xgboost_params()["device"] == "cuda:0"
    assert here.lightgbm_params()["num_threads"] == here["cpu"]["threads"]
    memory = here.memory_in_use()["cpu"]
    assert 0 < memory.used_bytes < memory.total_bytes
