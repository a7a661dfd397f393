"""snug's features of JPEG files against timm's own pipeline, at the networks' real widths."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from huggingface_hub import snapshot_download
from PIL import Image

PROGRAM = Path(os.environ["SNUG_LIBRARY"]).parent / "embed_images"


def write_photos():
    """Coarse colours under fine noise: one to be enlarged, and one to be shrunk."""
    draw = np.random.default_rng(1)
    for name, size in {"small.jpg": (171, 256), "large.jpg": (1100, 931)}.items():
        coarse = Image.fromarray(draw.integers(40, 216, (9, 9, 3), np.uint8)).resize(size, Image.Resampling.BICUBIC)
        noisy = np.asarray(coarse) + draw.integers(-30, 30, (*size[::-1], 3))
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(name)
        yield name


@pytest.mark.parametrize("name", ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"])
def test_features_are_timms(name):
    try:
        folder = snapshot_download(name, allow_patterns=["config.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    photos = list(write_photos())
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    with torch.inference_mode():
        wanted = model(torch.stack([prepare(Image.open(photo)) for photo in photos])).numpy()
    subprocess.run([PROGRAM, folder, "portable", "1", "512", "features", *photos], check=True)
    found = np.fromfile("features", np.float32).reshape(wanted.shape)
    assert (np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max() < 1e-4
