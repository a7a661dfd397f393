"""`backbone=` with real weights, which huggingface_hub downloads."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snug
import timm
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file

NAME = "timm/resnet18.a1_in1k"


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Discs and squares of the same area, in any colours and places."""
    folder, draw, rows = tmp_path_factory.mktemp("shapes"), np.random.default_rng(1), []
    for index in range(60):
        image = Image.new("RGB", (96, 96), tuple(draw.integers(0, 100, 3)))
        side, (left, top) = draw.uniform(30, 50) * (1.13 if index % 2 else 1), draw.uniform(5, 35, 2)
        pen = ImageDraw.Draw(image).ellipse if index % 2 else ImageDraw.Draw(image).rectangle
        pen([left, top, left + side, top + side], tuple(draw.integers(150, 256, 3)))
        image.save(folder / f"{index}.png")
        rows.append({"photo": str(folder / f"{index}.png"), "is_disc": index % 2})
    return pd.DataFrame(rows)


@pytest.fixture(scope="module")
def snapshot(shapes, tmp_path_factory):
    """The folder that snug downloads into an empty cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))
        try:
            snug.plan(shapes, "is_disc", image="photo", backbone=NAME)
        except snug.SnugError as error:
            if "huggingface_hub could not download it" not in str(error):
                raise
            pytest.skip(str(error))
        yield next(Path(os.environ["HF_HUB_CACHE"]).glob("models--timm--resnet18.a1_in1k/snapshots/*"))


@pytest.mark.usefixtures("snapshot")
def test_forty_photos_teach_a_shape(shapes):
    run = snug.train(shapes[:40], "is_disc", image="photo", backbone=NAME, model="linear", folds=4, out="run")
    assert run.evaluate(shapes[40:]).facts["metrics"]["accuracy"] >= 0.9


def test_a_step_of_fine_tuning_is_pytorchs_with_batch_norm_fixed(shapes, snapshot):
    rows = shapes[:4]
    settings = {"image": "photo", "backbone": NAME, "model": "cnn", "task": "regression", "hidden": "none"}
    one_step = {"epochs": 1, "valid_fraction": 0, "optimizer": "sgd", "schedule": "constant", "warmup": 0}
    for out, rate in (("before", 1e-30), ("after", 10)):
        snug.train(rows, "is_disc", **settings, **one_step, augment=False, clip_norm=0, lr=rate, out=out)
    before, after = (load_file(f"{out}/model.safetensors") for out in ("before", "after"))

    model = timm.create_model(f"local-dir:{snapshot}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    features = model(torch.stack([prepare(Image.open(photo)) for photo in rows["photo"]]))
    predicted = torch.nn.functional.linear(features, before["head.weight"], before["head.bias"]).ravel()
    torch.nn.functional.mse_loss(predicted, torch.tensor([-1.0, 1, -1, 1])).backward()
    for name in ("layer4.0.conv1.weight", "layer4.0.downsample.0.weight", "layer4.1.conv2.weight"):
        step, wanted = (
            before[f"backbone.{name}"] - after[f"backbone.{name}"],
            10 * 0.03 * model.get_parameter(name).grad,
        )
        assert (step - wanted).norm() < 1e-2 * wanted.norm(), name
