"""A frozen ResNet's features of real photos: their agreement with timm's, and their speed against timm's model."""

import sys
from statistics import median

import numpy as np
from huggingface_hub import snapshot_download

from bench.harness import REAL_DATA, SNUG, WORK, Result, has_real_data, run

PHOTOS, REPEATS, BUDGET_MIB = 96, 3, 1024
TARGET_SPEED, TARGET_ERROR = 1.5, 1e-4


def race(name: str, target_speed: float) -> list[Result]:
    """snug's time includes decoding and resizing the files. PyTorch's is its model's alone."""
    run("cmake", "--build", SNUG.parent, "--target", "embed_images")
    folder = snapshot_download(name, allow_patterns=["config.json", "model.safetensors"])
    photos = sorted((REAL_DATA / "houses" / "frontal").glob("*.jpg"))[:PHOTOS]
    cpu = run(SNUG, "detect", "--json").json()["cpu"]
    threads, kernels, method = cpu["threads"], cpu["isa"], "search"
    our_file, their_file = WORK / "snug.f32", WORK / "timm.f32"
    ours, theirs = [], []
    for _ in range(REPEATS):
        peer = run(sys.executable, "-m", "bench.backbone_peer", name, threads, method, their_file, *photos).json()
        method = peer["method"]
        theirs.append(len(photos) / peer["seconds"])
        done = run(SNUG.parent / "embed_images", folder, kernels, threads, BUDGET_MIB, our_file, *photos).json()
        ours.append(len(photos) / done["seconds"])

    found, wanted = (np.fromfile(path, np.float32).reshape(len(photos), -1) for path in (our_file, their_file))
    error = float((np.linalg.norm(found - wanted, axis=1) / np.linalg.norm(wanted, axis=1)).max())
    ratio = median(ours) / median(theirs)
    print(f"{name}: snug {median(ours):.1f} images a second, PyTorch {median(theirs):.1f} ({method})")
    return [
        Result(f"{name}: worst relative error", f"{error:.1e}", f"{TARGET_ERROR:.0e}", error <= TARGET_ERROR),
        Result(f"{name}: speed over PyTorch", f"{ratio:.2f}x", f"{target_speed}x", ratio >= target_speed),
    ]


def backbone_speed() -> list[Result]:
    return race("timm/resnet18.a1_in1k", TARGET_SPEED) if has_real_data() else []


def deep_backbone_speed() -> list[Result]:
    return race("timm/resnet50.a1_in1k", 1) if has_real_data() else []
