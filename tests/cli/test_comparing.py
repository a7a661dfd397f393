"""`snug compare`."""

import signal
import statistics
from pathlib import Path

import pytest
from conftest import ROLES, ROOT, need_engine, read_table
from test_backtest_resuming import interrupt


def by_name(result):
    return {each["name"]: each for each in result["experiments"]}


def scores(result):
    return [(each["name"], each["scores"], each["within_noise"]) for each in result["experiments"]]


def test_each_run_is_the_training_with_that_seed(snug, data):
    flags = [data, "--model=mlp", "--epochs=3", "--set=hidden=16"]
    result = snug.study(
        "compare", *flags, "--vary=optimizer=sgd,lion", "--vary=loss=mse,huber", "--seeds=2", "--seed=5"
    )
    assert len(result["experiments"]) == 4
    for each in result["experiments"]:
        settings = [f"--set={key}={value}" for key, value in each["settings"].items()]
        alone = [snug.train(*flags, *settings, f"--seed={seed}", "--threads=1")["metrics"]["rmse"] for seed in (5, 6)]
        assert each["scores"] == alone
        assert (each["mean"], each["spread"]) == pytest.approx((statistics.mean(alone), statistics.stdev(alone)))
        assert each["peak_bytes"] > 0
    means = [each["mean"] for each in result["experiments"]]
    assert means == sorted(means)
    assert result["ran_on"] == [snug.json("detect")["cpu"]["name"]]
    assert len(read_table(result, "experiments.csv")) == 8
    assert Path(result["run"], "report.html").read_text().count("<polyline") == 4
    snug.refuses("predict", result["run"], data, saying="saves no model")


def test_a_key_applies_to_the_models_that_have_it(snug, data):
    need_engine("lightgbm")
    varied = ["model=trees,lightgbm,mlp", "max_depth=2,3", "hidden=[8,4],8", "gamma=1"]
    result = snug.study(
        "compare", data, *(f"--vary={each}" for each in varied), "--epochs=2", "--set=n_estimators=5", "--seeds=1"
    )
    assert set(by_name(result)) == {
        *(f"model=trees max_depth={depth} gamma=1" for depth in (2, 3)),
        *(f"model=lightgbm max_depth={depth}" for depth in (2, 3)),
        *(f"model=mlp hidden={widths}" for widths in ("8,4", "8")),
    }
    assert not any(each["error"] for each in result["experiments"])


def test_models_of_rows_and_windows_meet(snug, games):
    result = snug.study("compare", games, *ROLES, "--vary=model=trees,lstm", "--epochs=1", "--seeds=1")
    assert len({each["baseline"] for each in result["experiments"]}) == 1
    assert not any(each["error"] for each in result["experiments"])


def test_only_a_cnn_gets_the_images(snug):
    words = [
        "compare",
        ROOT / "tests/pytorch/photos.csv",
        "--valid",
        ROOT / "tests/pytorch/photos.csv",
        "--image=photo",
        "--task=regression",
    ]
    result = snug.study(*words, "--vary=model=trees,cnn", "--epochs=1", "--set=image_size=16", "--seeds=1")
    assert [each["error"] for each in result["experiments"]] == [None, None]


def test_noise_is_told_from_a_real_gap(snug, data):
    result = snug.study("compare", data, "--vary=n_estimators=3,200,201")
    assert [each["within_noise"] for each in result["experiments"]] == [None, True, False]
    lines = snug("compare", "--resume-from", result["run"]).stdout.splitlines()
    assert ["within the noise" in line for line in lines if "n_estimators=" in line] == [False, True, False]


def test_seeds_that_change_nothing_prove_nothing(snug, games):
    result = snug.study("compare", games, *ROLES, "--vary=n_estimators=200,201")
    assert [(each["spread"], each["within_noise"]) for each in result["experiments"]] == [(0, None), (0, True)]


def test_a_failed_experiment_does_not_end_the_rest(snug, data):
    result = snug.study("compare", data, "--model=mlp", "--epochs=2", "--vary=optimizer=lino,sgd", "--vary=lr=0.01,1e9")
    assert [each["failures"] for each in result["experiments"]] == [0, 3, 3, 3]
    assert 'did you mean "lion"' in by_name(result)["optimizer=lino lr=0.01"]["error"]


def test_resuming_gives_the_unbroken_table(snug, data):
    words = [data, "--target=y", "--vary=max_depth=2,3,4,5", "--seeds=10", "--set=n_estimators=300"]
    assert interrupt(snug, words, signal.SIGKILL, job="compare").returncode == -signal.SIGKILL
    assert scores(snug.json("compare", "--resume-from=a", "--threads=1")) == scores(snug.study("compare", *words))


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        ([], "nothing to compare"),
        (["--vary=max_depth"], "KEY=A,B"),
        (["--vary=max_depth=2,,3"], "empty"),
        (["--vary=max_dept=2,3"], 'did you mean "max_depth"'),
        (["--vary=max_depth=2,deep"], "deep"),
        (["--vary=optimizer=sgd,lion"], "no model that is compared"),
        (["--vary=model=trees,forest"], "forest"),
        (["--vary=seed=1,2"], "--seeds"),
        (["--vary=random_state=1,2"], "--seeds"),
        (["--vary=target=x,y"], "cannot vary --target"),
        (["--vary=out=a,b"], "cannot vary --out"),
        (["--model=mlp", "--vary=optimizer=a,b"], "optimizer must be one of"),
    ],
)
def test_a_bad_grid_is_refused(snug, data, flags, saying):
    snug.refuses("compare", data, "--target=y", *flags, saying=saying)
