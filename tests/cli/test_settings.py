import json
from pathlib import Path

import pytest
from conftest import ROOT, need_engine

OLD_CONFIG = """
model:
  type: {model}
  params:
    n_estimators: 20
    tree_method: gpu_hist
    predictor: gpu_predictor
    gpu_id: 0
    n_jobs: -1
"""


def saved_settings(result):
    return json.loads(Path(result["run"], "run.json").read_text())["settings"]


def test_a_flag_beats_the_environment_which_beats_the_config(snug):
    Path("a.yaml").write_text("memory_fraction: 0.1\n")

    def share(*flags, **options):
        found = snug.json("detect", "--config", "a.yaml", *flags, **options)
        return round(found["budget_bytes"] / found["cpu"]["free_bytes"], 3)

    environment = {"CUDA_MEMORY_FRACTION": "0.2"}
    assert (share(), share(env=environment), share("--memory_fraction=0.3", env=environment)) == (0.1, 0.2, 0.3)


def test_a_config_can_hold_any_flag(snug, data):
    Path("a.yaml").write_text(
        f"data: [{data}]\ntarget: y\nfeatures: [x, noise]\nfolds: 3\nrefit: yes\nout: ~\n"
        "model: {type: trees, params: {eta: 0.3, max_depth: 2, n_estimators: 4, random_state: 9}}\n"
    )
    flags = ["--model-config", "a.yaml", "--set", "max_depth=3", "--features", "colour", "--valid-fraction", 0.5]
    result = snug.json("train", *flags)
    params = saved_settings(result)["params"]
    assert (params["learning_rate"], params["max_depth"], params["random_state"], result["rounds"]) == (0.3, 3, 9, 4)
    assert (list(result["importance"]), result["validation"]["rows"]) == (["colour"], 200)
    assert saved_settings(snug.json("train", *flags, "--seed", 5))["params"]["random_state"] == 5
    assert snug.train(data, "--config", ROOT / "examples" / "trees.yaml")["validation"]["rows"] == 100


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("seed: 1\ntarjet: y\n", 'a.yaml line 2: tarjet is not a setting; did you mean "target"?'),
        ("model:\n  params:\n    subsample: 2\n", "a.yaml line 3: subsample must be a number, above 0 and at most 1"),
        ("model:\n  max_depth: 3\n", "a.yaml line 2: max_depth does not belong under `model:`"),
        ("seed: 1\nseed: 2\n", "line 2: seed is given twice"),
        ("seed: [1\n", "is not valid YAML"),
        ("- a\n", "expected `key: value` lines"),
        ("seed: &a [*a]\n", "a value or a short list"),
    ],
)
def test_a_bad_config_is_refused_by_line(snug, data, text, saying):
    Path("a.yaml").write_text(text)
    snug.refuses("train", data, "--target", "y", "--config", "a.yaml", saying=saying)


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--treads", 2], 'did you mean "--threads"?'),
        (["--max-depth", 2], "--set max_depth="),
        (["--threads"], "needs a value"),
        (["--threads", "many"], "whole number"),
        (["--memory", "lots"], "96M or 4G"),
        (["--model", "xgbost"], 'did you mean "xgboost"?'),
        (["--set", "depth"], "KEY=VALUE"),
        (["--keep", "x"], "`snug train` does not take --keep"),
        (["--device", "tpu"], "--device must be"),
        (["--device", "cuda", "--no-gpu"], "contradicts"),
        (["--folds", 3, "--valid-fraction", 0.1], "two ways to validate"),
    ],
)
def test_bad_usage(snug, data, flags, saying):
    snug.refuses("train", data, "--target", "y", *flags, saying=saying)


@pytest.mark.parametrize("command", ["plan", "train"])
def test_a_typo_is_refused_with_the_nearest_name(snug, data, model, command):
    flags = ["--target", "y", "--model", model, "--set", "max_dept=3"]
    snug.refuses(command, data, *flags, saying=["max_dept", 'did you mean "max_depth"?'])


@pytest.mark.parametrize("model", ["trees", "xgboost"], indirect=True)
def test_old_gpu_names_are_translated_and_run_on_the_cpu(snug, data, model):
    Path("old.yaml").write_text(OLD_CONFIG.format(model=model))
    plan = snug.train(data, "--config", "old.yaml")["plan"]
    assert (plan["device"], plan["engine"]) == ("cpu", {"trees": "builtin"}.get(model, model))
    assert "tree_method=gpu_hist, predictor=gpu_predictor, gpu_id=0" in snug.last.stderr


@pytest.mark.parametrize(
    "flags", [["--device", "cuda"], ["--use-gpu"], ["--device", "opencl:1"], ["--set=device=cuda"]]
)
def test_a_named_device_never_falls_back(snug, data, model, flags):
    need_engine("xgboost")
    words = ["train", data, "--target", "y", "--model", model, *flags]
    snug.refuses(*words, saying="cannot be used", status=3, env={"FORCE_CPU": "true"})


def test_without_the_libraries_snug_still_trains_and_says_how_to_get_them(snug, data):
    absent = {"SNUG_XGBOOST_LIBRARY": "/absent.so", "SNUG_LIGHTGBM_LIBRARY": "/absent.so"}
    assert snug.train(data, env=absent)["metrics"]["r2"] > 0.9
    for flags in (["--model", "xgboost"], ["--model", "lightgbm"], ["--set", "max_bin=999"]):
        snug.refuses("train", data, "--target", "y", *flags, saying="make engines", status=3, env=absent)
    snug.refuses("train", data, "--target", "y", "--set", "max_dept=3", saying='"max_depth"', env=absent)
    relative = {"SNUG_XGBOOST_LIBRARY": "libxgboost.so"}
    snug.refuses("train", data, "--target", "y", "--model", "xgboost", saying="absolute path", env=relative)


def test_help_and_the_reference_page_come_from_the_table(snug):
    assert "--valid-fraction F" in snug("train", "--help").stdout
    assert "--valid-fraction" not in snug("help", "predict").stdout
    assert snug("help", "settings").stdout == (ROOT / "docs" / "settings.md").read_text()
    snug.refuses("trian", saying="no command")
