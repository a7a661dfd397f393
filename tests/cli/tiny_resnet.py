"""Narrow ResNets with seeded weights, saved as timm saves its own."""

import json
import math
import random
import struct
from pathlib import Path

BLOCKS = {18: (2, 2, 2, 2), 34: (3, 4, 6, 3), 50: (3, 4, 6, 3), 101: (3, 4, 23, 3)}


def units(depth, width):
    """Each convolution's name, its batch norm's name, and its outputs, inputs and size."""
    yield "conv1", "bn1", width, 3, 7
    inputs = width
    for stage, count in enumerate(BLOCKS[depth], 1):
        inner = width << (stage - 1)
        steps = [(inner, 1), (inner, 3), (4 * inner, 1)] if depth >= 50 else [(inner, 3), (inner, 3)]
        for block in range(count):
            name, latest = f"layer{stage}.{block}.", inputs
            for number, (outputs, size) in enumerate(steps, 1):
                yield f"{name}conv{number}", f"{name}bn{number}", outputs, latest, size
                latest = outputs
            if latest != inputs:
                yield f"{name}downsample.0", f"{name}downsample.1", latest, inputs, 1
            inputs = latest


def make_tensors(depth=18, width=4, seed=1):
    """From each name to its shape and its values. There is no classifier."""
    draw = random.Random(seed).random
    tensors = {}
    for convolution, norm, outputs, inputs, size in units(depth, width):
        fan_in = inputs * size * size
        reach = 2 * math.sqrt(3 / fan_in)
        filters = [(draw() - 0.5) * reach for _ in range(outputs * fan_in)]
        tensors[f"{convolution}.weight"] = ([outputs, inputs, size, size], filters)
        for ending, least in (("weight", 0.7), ("bias", -0.2), ("running_mean", -0.3), ("running_var", 0.7)):
            tensors[f"{norm}.{ending}"] = ([outputs], [least + 0.6 * draw() for _ in range(outputs)])
    return tensors


def pack(values, dtype):
    if dtype == "BF16":
        return struct.pack(f"<{len(values)}H", *struct.unpack(f"<{2 * len(values)}H", pack(values, "F32"))[1::2])
    return struct.pack(f"<{len(values)}{ {'F16': 'e', 'F32': 'f', 'F64': 'd'}[dtype] }", *values)


def safetensors(tensors, dtype="F32", change=lambda header: None):
    """The file's bytes. `change` may alter its header."""
    header, data = {"__metadata__": {"format": "pt"}}, bytearray()
    for name, (shape, values) in tensors.items():
        begin = len(data)
        data += pack(values, dtype)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, len(data)]}
    change(header)
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def make_config(depth=18, side=32, **changes):
    preparation = {"interpolation": "bicubic", "crop_pct": 0.95, "mean": [0.5, 0.4, 0.3], "std": [0.2, 0.25, 0.3]}
    return {
        "architecture": f"resnet{depth}",
        "pretrained_cfg": {"input_size": [3, side, side], **preparation, **changes},
    }


def make_photo(width=61, height=45, seed=1):
    """Noise. Only this needs Pillow."""
    from PIL import Image

    return Image.frombytes("RGB", (width, height), random.Random(seed).randbytes(3 * width * height))


def write_backbone(folder, depth=18, width=4, side=32, seed=1, **changes):
    """A folder for --backbone. An embedding has 8 times `width` features, or 32 times at a depth of 50."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model.safetensors").write_bytes(safetensors(make_tensors(depth, width, seed)))
    (folder / "config.json").write_text(json.dumps(make_config(depth, side, **changes)))
    return folder
