"""timm's model in PyTorch's eager inference mode, in a process of its own. It saves the images' features to OUT.

Usage: python -m bench.backbone_peer NAME THREADS METHOD OUT IMAGE...
METHOD is a layout and a batch size, such as channels_last:8, or `search` to time several on the first images.
"""

import json
import sys
import time

import timm
import torch
from PIL import Image

LAYOUTS = ("contiguous_format", "channels_last")
BATCHES = (1, 4, 8, 16, 32)


def embed(model: torch.nn.Module, images: torch.Tensor, method: str) -> tuple[torch.Tensor, float]:
    """The features, and the seconds in the model alone, once it is warm and the images are in its layout."""
    name, batch = method.split(":")
    layout = getattr(torch, name)
    model.to(memory_format=layout)
    batches = [each.contiguous(memory_format=layout) for each in images.split(int(batch))]
    with torch.inference_mode():
        model(batches[0])
        start = time.perf_counter()
        features = [model(each) for each in batches]
        return torch.cat(features), time.perf_counter() - start


def main() -> None:
    name, threads, method, out, *paths = sys.argv[1:]
    torch.set_num_threads(int(threads))
    model = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    images = torch.stack([prepare(Image.open(path).convert("RGB")) for path in paths])
    if method == "search":
        methods = [f"{layout}:{batch}" for layout in LAYOUTS for batch in BATCHES]
        method = min(methods, key=lambda each: embed(model, images[: max(BATCHES)], each)[1])
    features, seconds = embed(model, images, method)
    features.numpy().tofile(out)
    print(json.dumps({"method": method, "seconds": seconds}))


if __name__ == "__main__":
    main()
