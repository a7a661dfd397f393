"""Saves what PyTorch makes of five steps of each net that reads windows or images. Run it as save_reference.py is run.

The windows are gathered here by the documented rule, so the saved values check snug's gathering too.
"""

import json
import math
import random
import subprocess
import tempfile
from pathlib import Path

import pandas as pd
import torch
from load_in_pytorch import SnugNet
from PIL import Image
from torch.nn import functional

HERE = Path(__file__).resolve().parent
STEPS, WINDOW, SIDE = 5, 4, 7
SHARED = [
    "--valid-fraction=0",
    f"--epochs={STEPS}",
    "--batch-size=100",
    "--set=optimizer=sgd",
    "--set=lr=0.05",
    "--set=schedule=constant",
]
TIMED = ["series.csv", "--target=y", "--entity=who", "--time=time", "--known=home", f"--set=window={WINDOW}"]
PHOTOS = [
    "photos.csv",
    "--model=cnn",
    "--image=photo",
    "--features=x,kind",
    f"--set=image_size={SIDE}",
    "--set=augment=false",
]
CASES = [
    [*TIMED, "--model=lstm", "--set=hidden=3"],
    [*TIMED, "--model=transformer", "--set=hidden=4", "--set=layers=2", "--set=heads=2", "--set=feedforward=5"],
    [
        *TIMED,
        "--model=lstm",
        "--set=layers=linear 4, skip, attention heads=1, add, skip, lstm 4, add, encoder 2 feedforward=3, mean",
    ],
    [*PHOTOS, "--target=y", "--set=channels=4,6", "--set=hidden=5"],
    [
        *PHOTOS,
        "--target=label",
        "--set=layers=conv 4 pool=1 groups=2, skip, conv 4 pool=1, add, conv 2, flatten, linear 3, relu, join",
    ],
]


def make_series(draw):
    rows = [(who, time, draw.randrange(2)) for who, count in (("a", 7), ("b", 3)) for time in range(count)]
    table = pd.DataFrame(rows, columns=["who", "time", "home"])
    table["x"] = [None if index % 5 == 2 else round(draw.gauss(50, 20), 1) for index in table.index]
    table["y"] = [round(draw.gauss(9, 3), 1) for _ in table.index]
    table.to_csv(HERE / "series.csv", index=False)
    windows = torch.full((len(table), WINDOW, 3), math.nan)
    for index, row in table.iterrows():
        earlier = table[(table["who"] == row["who"]) & (table["time"] < row["time"])].tail(WINDOW)
        windows[index, WINDOW - len(earlier) :] = torch.tensor(earlier[["y", "home", "x"]].to_numpy())
    time = torch.tensor(table["time"]).float()
    features = [torch.tensor(table["home"]).float(), torch.where(time > 0, 1, math.nan), time, time, time]
    return table, (torch.stack(features, 1), windows, time.clamp(max=WINDOW))


def make_photos(draw):
    rows = [
        (f"photos/{index}.png", round(draw.random(), 2), "uv"[index % 2], round(draw.gauss(9, 3), 1), "abc"[index % 3])
        for index in range(6)
    ]
    table = pd.DataFrame(rows, columns=["photo", "x", "kind", "y", "label"])
    table.to_csv(HERE / "photos.csv", index=False)
    (HERE / "photos").mkdir(exist_ok=True)
    pixels = [draw.randbytes(3 * SIDE * SIDE) for _ in rows]
    for name, content in zip(table["photo"], pixels, strict=True):
        Image.frombytes("RGB", (SIDE, SIDE), content).save(HERE / name)
    features = torch.tensor([[row[1], index % 2] for index, row in enumerate(rows)])
    return table, (features, torch.tensor([list(content) for content in pixels]).view(-1, SIDE, SIDE, 3) / 255)


def reference(flags, table, inputs):
    with tempfile.TemporaryDirectory() as run:
        command = [HERE / "../../build/snug", "train", *flags, "--set=lr=1e-30", "--out", run]
        subprocess.run(command, check=True, capture_output=True, cwd=HERE)
        net = SnugNet(f"{run}/model.safetensors")
    optimiser = torch.optim.SGD(net.parameters(), lr=0.05, momentum=0.9)
    for _ in range(STEPS):
        optimiser.zero_grad()
        if "--target=label" in flags:
            functional.cross_entropy(net(*inputs), torch.tensor(table["label"].map("abc".index))).backward()
        else:
            functional.mse_loss(
                net(*inputs)[:, 0], (torch.tensor(table["y"]).float() - net.target_mean) / net.target_scale
            ).backward()
        optimiser.step()

    def listed(values):
        return [round(value, 6) for value in values.flatten().tolist()]

    tensors = {name: listed(values) for name, values in net.named_parameters()}
    return {"flags": flags, "weights": tensors, "predictions": listed(net.predict(*inputs))}


if __name__ == "__main__":
    data = {"series.csv": make_series(random.Random(5)), "photos.csv": make_photos(random.Random(6))}
    lines = [json.dumps(reference([*case, *SHARED], *data[case[0]])) for case in CASES]
    (HERE / "sample_reference.jsonl").write_text("\n".join(lines) + "\n")
