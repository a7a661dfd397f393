"""A step of fine-tuning against PyTorch's autograd, through timm's layers with their batch norms in evaluation mode."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import snug
import timm
import torch
from PIL import Image
from safetensors.torch import load_file

sys.path += [str(Path(__file__).resolve().parents[2] / folder) for folder in ("cli", "pytorch")]
from save_resnet_reference import narrow_model
from tiny_resnet import make_config, make_photo, write_backbone

SIDE, RATE, BACKBONE_PACE = 64, 0.01, 0.03


def weights_after_a_step(table, stages, rate):
    settings = {"fine_tune": stages, "layers": "mean", "optimizer": "sgd", "lr": rate, "schedule": "constant"}
    settings |= {"augment": False, "weight_decay": 0, "clip_norm": 0}
    out = f"run{rate}"
    snug.train(table, "y", image="photo", backbone="net", model="cnn", epochs=1, valid_fraction=0, out=out, **settings)
    return load_file(Path(out, "model.safetensors"))


@pytest.mark.parametrize(("depth", "width", "stages"), [(18, 16, 3), (50, 8, 2)])
def test_a_step_follows_pytorchs_gradient(depth, width, stages):
    write_backbone("net", depth, width, SIDE)
    table = pd.DataFrame({"photo": [f"{i}.png" for i in range(5)], "y": [0.5, 2.25, -1.5, 3.5, 1.75]})
    for seed, name in enumerate(table["photo"]):
        make_photo(seed=seed).save(name)
    start, end = (weights_after_a_step(table, stages, rate) for rate in (1e-30, RATE))

    model = narrow_model(depth, width)
    prepare = timm.data.create_transform(**make_config(depth, SIDE)["pretrained_cfg"])
    features = model(torch.stack([prepare(Image.open(name)) for name in table["photo"]]))
    outputs = features @ start["head.weight"][0] + start["head.bias"]
    labels = (torch.tensor(table["y"].to_numpy(np.float32)) - start["target_mean"]) / start["target_scale"]
    (outputs - labels).square().mean().backward()

    for name, layer in model.named_modules():
        if isinstance(layer, torch.nn.Conv2d):
            step = start[f"backbone.{name}.weight"] - end[f"backbone.{name}.weight"]
            is_tuned = name.startswith("layer") and int(name[len("layer")]) > 4 - stages
            wanted = RATE * BACKBONE_PACE * layer.weight.grad * is_tuned
            assert (step - wanted).norm() <= 2e-3 * wanted.norm(), name
