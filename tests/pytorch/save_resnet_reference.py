"""Saves timm's features of a photo, for each narrow ResNet of tests/cli/tiny_resnet.py.

Usage: PYTHONPATH=tests/cli .deps/pytorch/bin/python tests/pytorch/save_resnet_reference.py
"""

import json
from pathlib import Path

import timm
import torch
from tiny_resnet import make_config, make_photo, make_tensors

HERE = Path(__file__).resolve().parent
CASES = [
    {"depth": 18, "width": 16, "side": 72},
    {"depth": 18, "width": 4, "side": 17},
    {"depth": 34, "width": 3, "side": 33, "interpolation": "bilinear", "crop_pct": 0.875},
    {"depth": 50, "width": 4, "side": 40, "crop_mode": "squash"},
]


def narrow_model(depth, width):
    """timm's own layers take their widths from their tensors."""
    model = timm.create_model(f"resnet{depth}", num_classes=0).eval()
    held = model.state_dict(keep_vars=True)
    tensors = make_tensors(depth, width)
    assert set(tensors) == {name for name in held if not name.endswith("num_batches_tracked")}
    for name, (shape, values) in tensors.items():
        held[name].data = torch.tensor(values).reshape(shape)
    return model


def features_of(depth, width, side, **changes):
    prepare = timm.data.create_transform(**make_config(depth, side, **changes)["pretrained_cfg"])
    with torch.inference_mode():
        return [float(f"{value:.7g}") for value in narrow_model(depth, width)(prepare(make_photo())[None])[0]]


if __name__ == "__main__":
    lines = [json.dumps({"backbone": case, "features": features_of(**case)}) for case in CASES]
    (HERE / "resnet_reference.jsonl").write_text("\n".join(lines) + "\n")
