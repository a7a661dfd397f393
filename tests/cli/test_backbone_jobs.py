"""--backbone in each job: frozen, its embeddings are features for any model, and a CNN can fine-tune it."""

import csv
import io
import json
import random
import shutil
import signal
import sys
from pathlib import Path

import pytest
from conftest import day, need_engine, reseal, write_table
from devices import cuda
from PIL import Image
from test_nets import amounts, model_bytes, tensors
from test_resuming import interrupt
from tiny_resnet import write_backbone

ROWS = 120


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """y follows the redness of `photo` and x. `other` holds the same photos, shuffled."""
    folder, draw, rows = tmp_path_factory.mktemp("backbone"), random.Random(1), []
    for index in range(ROWS):
        red, x = draw.random(), round(draw.random(), 2)
        Image.new("RGB", (20, 16), (int(255 * red), draw.randrange(60), 90)).save(folder / f"{index}.png")
        rows.append({"photo": folder / f"{index}.png", "x": x, "y": round(10 * red + 3 * x, 2)})
    for row, other in zip(rows, draw.sample(rows, ROWS), strict=True):
        row["other"] = other["photo"]
    write_table(folder / "table.csv", rows)
    write_backbone(folder / "net", width=2, side=16)
    return folder


@pytest.fixture
def frozen(folder):
    return [folder / "table.csv", "--image=photo", "--drop=other", f"--backbone={folder / 'net'}", "--threads=1"]


@pytest.fixture
def tuned(frozen):
    return [*frozen, "--model=cnn", "--set=hidden=32"]


def read_rows(folder):
    with open(folder / "table.csv", newline="") as file:
        return list(csv.DictReader(file))


def times_embedded(snug):
    return sum(line.startswith("embedding: ") for line in snug.last.stderr.splitlines())


@pytest.mark.parametrize(
    "flags",
    [
        [],
        ["--model=trees", "--bags=2"],
        ["--model=linear", "--folds=3"],
        ["--model=mlp", "--epochs=30", "--set=hidden=16", "--set=lr=0.02"],
        ["--model=cnn", "--set=fine_tune=0", "--epochs=30", "--set=lr=0.02"],
        ["--model=xgboost"],
        ["--model=lightgbm", "--set=min_child_samples=3"],
        ["--model=auto", "--effort=quick", "--bags=2"],
    ],
    ids=lambda flags: " ".join(flags[:2]),
)
def test_every_model_learns_from_the_photos_and_credits_their_column(snug, folder, frozen, flags):
    need_engine("".join(flags[:1]).removeprefix("--model="))
    result = snug.train(*frozen, *flags, plain=True)
    assert result["metrics"]["r2"] > 0.8  # x alone would give 0.1
    assert result["images"] == {"column": "photo", "files": ROWS, "size": 16, "backbone": "ResNet-18", "embedding": 16}
    assert snug.json("evaluate", result["run"], folder / "table.csv")["metrics"]["r2"] > 0.8
    few = write_table("few.csv", read_rows(folder)[:12])
    parts = list(csv.DictReader(io.StringIO(snug("explain", result["run"], few).stdout)))
    for row, predicted in zip(parts, amounts(snug, result, few), strict=True):
        assert float(row["photo"]) + float(row["x"]) + float(row["bias"]) == pytest.approx(predicted, abs=1e-3)
    assert sum(abs(float(row["photo"])) for row in parts) > 2 * sum(abs(float(row["x"])) for row in parts)


def test_photos_that_say_nothing_do_not_flatter_the_training_rows(snug, folder):
    """128 features could fit these 120 rows exactly."""
    draw = random.Random(2)
    for index in range(ROWS):
        Image.frombytes("RGB", (16, 16), draw.randbytes(768)).save(f"{index}.png")
    table = write_table("noise.csv", [{"photo": f"{index}.png", "y": draw.gauss(0, 1)} for index in range(ROWS)])
    backbone = write_backbone("wide", depth=50, side=16)
    result = snug.train(table, "--image=photo", f"--backbone={backbone}", "--model=linear", "--folds=3")
    assert -0.3 < result["metrics"]["r2"] < 0.1
    assert snug.json("evaluate", result["run"], table)["metrics"]["r2"] < 0.3


def test_several_columns_of_images_and_a_validation_file(snug, folder):
    rows = read_rows(folder)
    flags = ["--image=other, photo", f"--backbone={folder / 'net'}", "--model=linear"]
    result = snug.train(write_table("a.csv", rows[:80]), *flags, "--valid", write_table("b.csv", rows[80:]))
    assert (result["images"]["files"], result["metrics"]["r2"] > 0.9) == (ROWS, True)
    assert result["column_importance"]["photo"] > 3 * result["column_importance"]["other"]
    assert snug.json("evaluate", result["run"], "b.csv")["metrics"]["rmse"] == pytest.approx(result["metrics"]["rmse"])


@pytest.mark.parametrize("classes", [2, 3])
def test_classes_from_photos_alone(snug, folder, classes):
    rows = [
        {"photo": row["photo"], "y": "abc"[int((float(row["y"]) - 3 * float(row["x"])) * classes / 10.1)]}
        for row in read_rows(folder)
    ]
    flags = ["--image=photo", f"--backbone={folder / 'net'}", "--model=linear", "--folds=3"]
    result = snug.train(write_table("classes.csv", rows), *flags)
    assert result["metrics"]["accuracy"] > 0.85
    names = [column["name"] for column in result["columns"]]
    assert names[0] == ("image score of photo" if classes == 2 else "image score for a of photo")
    assert names[-1] == "image component 8 of photo"


def test_the_run_needs_no_other_files_and_is_the_same_on_any_threads(snug, folder, frozen):
    shutil.copytree(folder / "net", "net")
    result = snug.train(*frozen, "--backbone=net", "--quantiles=0.1,0.9")
    expected = amounts(snug, result, frozen[0])
    shutil.rmtree("net")
    assert amounts(snug, result, frozen[0]) == expected
    again = snug.train(*frozen, f"--backbone={result['run']}/backbone.safetensors", "--threads=3")
    assert amounts(snug, again, frozen[0]) == expected
    assert amounts(snug, result, write_table("one.csv", read_rows(folder)[7:8])) == expected[7:8]
    snug.refuses("export", result["run"], "--out=model.onnx", saying="through a --backbone, which is not exported")


def test_a_damaged_run_is_refused(snug, frozen):
    run = snug.train(*frozen)["run"]
    reseal(run, lambda facts: facts["backbone"].update(columns=["other"]))
    snug.refuses("predict", run, frozen[0], saying='the features of "photo" do not suit the run\'s backbone')
    reseal(run, lambda facts: facts["columns"][1]["derived"]["model"].update(embedding=17))
    snug.refuses("predict", run, frozen[0], saying='"image score of photo" has no valid derivation')
    weights = Path(snug.train(*frozen)["run"], "backbone.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"snug")
    snug.refuses("predict", weights.parent, frozen[0], saying=["backbone.safetensors", "checksum"])


def test_a_study_embeds_once_for_each_backbone(snug, folder, frozen):
    second = write_backbone("second", width=2, side=16, seed=2)
    varied = ["--vary=model=trees,linear", f"--vary=backbone={folder / 'net'},{second}", "--seeds=1"]
    experiments = snug.study("compare", *frozen, *varied)["experiments"]
    assert times_embedded(snug) == 2
    assert len({each["mean"] for each in experiments}) == 4
    assert all(each["metrics"]["r2"] > 0.8 for each in experiments)
    best = snug.study(
        "tune",
        *frozen,
        "--model=trees",
        "--n-trials=2",
        '--space={"objective": ["reg:squarederror", "reg:absoluteerror"]}',
    )
    assert times_embedded(snug) == 1
    assert snug.json("evaluate", best["run"], frozen[0])["metrics"]["r2"] > 0.8


def test_under_time_each_row_sees_its_own_photo(snug, folder, frozen):
    rows = [{**row, "day": day(index)} for index, row in enumerate(read_rows(folder))]
    flags = [write_table("past.csv", rows[:110][::-1]), *frozen[1:], "--time=day", "--known=x", "--model=linear"]
    assert (
        snug.backtest(*flags, "--target=y", f"--test-start={day(90)}", "--recalibrate-days=10")["metrics"]["r2"] > 0.8
    )
    later = write_table("later.csv", [{**row, "y": ""} for row in rows[:109:-1]])
    result = snug.train(*flags)
    assert amounts(snug, result, later) == pytest.approx([float(row["y"]) for row in rows[:109:-1]], abs=2.5)
    assert "photo" in snug("explain", result["run"], later).stdout.splitlines()[0]


def test_the_plan_shows_the_embedding_and_does_not_run_it(snug, frozen):
    plan = snug.json("plan", *frozen, "--target=y", "--model=auto")["plan"]
    assert any(line.startswith("backbone ResNet-18: frozen, it embeds 120 images once") for line in plan["reasons"])
    assert times_embedded(snug) == 0
    large = write_backbone("large", width=2, side=2000)
    words = ["train", *frozen, "--target=y", f"--backbone={large}", "--memory=32M"]
    snug.refuses(*words, saying=["embedding 120 images with ResNet-18 needs", "32 MiB may be used"], status=3)


@pytest.mark.parametrize(
    "job",
    [
        ["train", "--model=mlp", "--set=hidden=8000,8000"],
        ["train", "--model=mlp", "--set=hidden=8000,8000", "--bags=2"],
        ["backtest", "--model=mlp", "--set=hidden=8000,8000", "--time=day", "--test-start=" + str(day(100))],
    ],
)
def test_a_job_that_cannot_fit_is_refused_before_it_embeds(snug, folder, frozen, job):
    dated = write_table("dated.csv", [{**row, "day": day(index)} for index, row in enumerate(read_rows(folder))])
    done = snug(job[0], dated, *frozen[1:], *job[1:], "--target=y", "--memory=100M", "--no-gpu", status=3)
    assert "may be used" in done.stderr
    assert times_embedded(snug) == 0


def test_the_plan_allows_for_deriving_the_features(snug, folder):
    """A copy of each row's embedding, 5 MiB here, is the most that this job holds."""
    table = write_table("long.csv", [{"photo": row["photo"], "y": row["y"]} for row in read_rows(folder)] * 100)
    flags = [table, "--image=photo", f"--backbone={write_backbone('wide', depth=50, side=16)}", "--threads=1"]
    planned = snug.json("plan", *flags, "--target=y", "--model=linear")["plan"]["bytes"]
    assert planned == pytest.approx(snug.train(*flags, "--model=linear")["plan"]["bytes"], abs=1 << 19)


@pytest.mark.parametrize("model", [["--model=linear"], ["--model=linear", "--bags=2"]])
def test_a_named_gpu_embeds_for_a_model_that_cannot_use_it(snug, folder, frozen, model):
    rows = read_rows(folder)
    flags = [write_table("few.csv", [{**rows[index % 3], "x": index} for index in range(30)]), *frozen[1:], *model]
    gpu = cuda(checked=False)
    result = snug.train(*flags, "--device=cuda", env=gpu)
    assert result["plan"]["device"] == "cpu"
    assert any("embeds 3 images once" in line and "on cuda:0" in line for line in result["plan"]["reasons"])
    found = [float(row["prediction"]) for row in snug.predict(result, "few.csv", "--device=cuda", env=gpu)]
    assert found == pytest.approx(amounts(snug, snug.train(*flags), "few.csv"), abs=1e-2)


def test_fine_tuning_trains_only_the_last_stages(snug, frozen, tuned):
    start = tensors(snug.train(*tuned, "--epochs=1", "--set=lr=1e-30", "--set=fine_tune=2"))
    result = snug.train(*tuned, "--epochs=30", "--set=lr=0.02", "--set=patience=0", "--set=fine_tune=2")
    assert result["metrics"]["r2"] > 0.4 > 0.2 > result["columns_alone"]["r2"]
    changed = {
        name.split(".")[1] for name, values in tensors(result).items() if "backbone" in name and values != start[name]
    }
    assert changed == {"layer3", "layer4"}
    assert not Path(result["run"], "backbone.safetensors").exists()
    assert snug.json("evaluate", result["run"], frozen[0])["metrics"]["r2"] > 0.4


def test_going_on_from_a_tuned_run_may_tune_more_stages_and_no_fewer(snug, frozen, tuned):
    first = snug.train(*tuned, "--epochs=2")
    second = snug.train(*tuned, "--epochs=1", "--set=lr=1e-30", "--set=fine_tune=2", f"--init-from={first['run']}")
    assert amounts(snug, second, frozen[0]) == pytest.approx(amounts(snug, first, frozen[0]), abs=1e-3)
    fewer = snug("train", *tuned, "--target=y", f"--init-from={second['run']}", status=2)
    assert "at least that run's fine_tune" in fewer.stderr


def test_a_split_batch_fine_tunes_the_same_net(snug, tuned):
    flags = [*tuned, "--epochs=1", "--set=optimizer=sgd", "--set=fine_tune=4", "--set=image_size=24"]
    whole, split = snug.train(*flags), snug.train(*flags, "--set=micro_batch=3", "--set=recompute=yes")
    assert whole["images"]["size"] == 24
    for name, values in tensors(whole).items():
        assert tensors(split)[name] == pytest.approx(values, abs=1e-4), name


@pytest.mark.parametrize("stages", [0, 1])
def test_resuming_gives_the_same_bytes_and_refuses_other_weights(snug, tuned, stages):
    write_backbone("net", width=2, side=16)
    words = [*tuned, "--backbone=net", "--target=y", f"--set=fine_tune={stages}", "--set=patience=0", "--epochs=30"]
    unbroken = snug.json("train", *words)
    assert interrupt(snug, words, signal.SIGTERM) == 128 + signal.SIGTERM
    write_backbone("net", width=2, side=16, seed=2)
    assert "(the weights of --backbone)" in snug("train", "--resume-from=run", status=2).stderr
    write_backbone("net", width=2, side=16)
    assert model_bytes(snug.json("train", "--resume-from=run")) == model_bytes(unbroken)
    assert snug.json("train", "--resume-from=run")["metrics"] == unbroken["metrics"]


@pytest.mark.parametrize(
    ("flags", "saying"),
    [
        (["--backbone=resnet18"], "such as timm/resnet18.a1_in1k"),
        (["--image=photo,photo"], '--image names "photo" twice'),
        (["--image=photo,foto"], '"foto"'),
        (["--model=cnn", "--image=photo,other"], "a CNN is trained on one column of images"),
        (["--model=cnn", "--set=channels=8"], "--backbone replaces that"),
        (["--model=cnn", "--set=layers=resnet depth=18, mean"], "layers cannot list resnet"),
        (["--model=ets", "--time=x"], "cannot use --backbone"),
    ],
)
def test_refusals(snug, frozen, flags, saying):
    snug.refuses("train", *frozen, "--target=y", *flags, saying=saying)


def test_flags_that_need_each_other_and_missing_photos(snug, folder, frozen):
    table, image, _, backbone, _ = frozen
    snug.refuses("train", table, "--target=y", backbone, saying="--backbone needs --image")
    snug.refuses("train", table, "--target=y", image, "--model=cnn", "--set=fine_tune=2", saying="needs --backbone")
    for path, saying in (("", 'line 4, column "photo": the image\'s path is missing'), ("absent.png", "absent.png")):
        rows = read_rows(folder)
        rows[2]["photo"] = path
        snug.refuses("train", write_table("gap.csv", rows), *frozen[1:], "--target=y", saying=saying)


# ---- The hub ----

FAKE_LIBRARY = """
import os, pathlib, shutil

def hf_hub_download(name, file):
    with open(os.environ["ASKED"], "a") as asked:
        print(name, file, file=asked)
    source = pathlib.Path(os.environ["SERVED"], name, file)
    if not source.exists():
        raise LookupError("404 Client Error.\\nNot found")
    model = pathlib.Path(os.environ["HF_HOME"], "hub", "models--" + name.replace("/", "--"))
    for part in ("refs", "snapshots/abc123"):
        (model / part).mkdir(parents=True, exist_ok=True)
    (model / "refs/main").write_text("abc123")
    return shutil.copy(source, model / "snapshots/abc123")
"""


@pytest.fixture
def hub(snug, folder, tmp_path_factory):
    """An environment with a stand-in for huggingface_hub, which serves some/net, and no other way to download."""
    home = tmp_path_factory.mktemp("hub")
    shutil.copytree(folder / "net", home / "served/some/net")
    (home / "huggingface_hub.py").write_text(FAKE_LIBRARY)
    places = {"PYTHONPATH": home, "PATH": home, "SERVED": home / "served", "ASKED": home / "asked", "HF_HOME": home}
    unset = dict.fromkeys(["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"])
    return {name: str(path) for name, path in places.items()} | unset | {"SNUG_PYTHON": sys.executable}


def test_a_name_is_downloaded_once_and_then_found_in_the_cache(snug, frozen, hub):
    Path("huggingface_hub.py").write_text("raise SystemExit('the current folder was imported')")
    result = snug.train(*frozen, "--backbone=some/net", env=hub)
    assert Path(hub["ASKED"]).read_text().splitlines() == ["some/net config.json", "some/net model.safetensors"]
    assert result["metrics"] == snug.train(*frozen)["metrics"]
    assert json.loads(Path(result["run"], "run.json").read_text())["settings"]["backbone"] == "some/net"
    moved = {**hub, "SNUG_PYTHON": None, "HF_HOME": "elsewhere", "HF_HUB_CACHE": f"{hub['HF_HOME']}/hub"}
    assert snug.train(*frozen, "--backbone=some/net", env=moved)["metrics"] == result["metrics"]


def test_what_the_hub_cannot_give(snug, frozen, hub):
    words = ["train", *frozen, "--target=y"]
    command = "pip install huggingface_hub && hf download some/net config.json model.safetensors"
    snug.refuses(*words, "--backbone=some/net", env={**hub, "SNUG_PYTHON": None}, saying=command)
    snug.refuses(*words, "--backbone=some/typo", env=hub, saying="(LookupError: 404 Client Error. Not found)")
    config = Path(hub["SERVED"], "some/net/config.json")
    shutil.copytree(config.parent, config.parent.with_name("bare"), ignore=lambda *_: ["config.json"])
    assert snug.json("plan", *words[1:], "--backbone=some/bare", env=hub)["images"]["size"] == 224
    assert "prepared in ImageNet's usual way" in snug.last.stderr
    config.write_text(json.dumps({"architecture": "vit_base_patch16_224"}))
    snug.refuses(*words, "--backbone=some/net", env=hub, saying="vit_base_patch16_224")
    assert "some/net model.safetensors" not in Path(hub["ASKED"]).read_text()
