"""Saves what PyTorch makes of ten steps of each optimiser and loss, for tests/cli/test_nets.py to hold snug to.

Run `make bench ONLY=startup` once for its environment, and then:

    PYTHONPATH=examples .deps/bench/bin/python tests/pytorch/save_reference.py

snug supplies only the starting weights and the scaling, from a run whose learning rate is too small to move them.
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
from torch.nn import functional

HERE = Path(__file__).resolve().parent
STEPS = 10
BASE = {"hidden": "7,7", "learning_rate": 0.02, "schedule": "constant", "warmup": 0, "weight_decay": 0.1}
CASES = [
    *({"optimizer": name} for name in ("sgd", "adam", "adamw", "rmsprop", "lion")),
    {"loss": "mae"},
    {"loss": "huber", "huber_delta": 0.7},
    {"loss": "quantile", "quantile": 0.8},
    {"loss": "cross_entropy"},
    {"loss": "cross_entropy", "label_smoothing": 0.2},
    {"loss": "focal", "focal_gamma": 1.5},
    {"optimizer": "sgd", "clip_norm": 0.3, "learning_rate": 0.2},
    {"schedule": "cosine", "warmup": 0.3},
    {"optimizer": "sgd", "layer_norm": True, "residual": True, "hidden": "9,9,9"},
    {"optimizer": "sgd", "residual": True, "loss": "cross_entropy", "learning_rate": 0.2},
]


class Lion(torch.optim.Optimizer):
    """PyTorch has none. This is the rule of Chen et al. (2023)."""

    def __init__(self, parameters, lr, weight_decay):
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self):
        [group] = self.param_groups
        for weight in group["params"]:
            average = self.state[weight].setdefault("average", torch.zeros_like(weight))
            weight *= 1 - group["lr"] * group["weight_decay"]
            weight -= group["lr"] * average.lerp(weight.grad, 0.1).sign()
            average.lerp_(weight.grad, 0.01)


def make_table():
    draw = random.Random(5)
    rows = []
    for index in range(10):
        a, b = round(draw.gauss(50, 20), 2), round(draw.random(), 2)
        rows.append(
            [a, "uvw"[index % 3], b if index % 4 else None, 1 + index * index % 7, round(a * b + 9, 2), index // 4]
        )
    return pd.DataFrame(rows, columns=["a", "kind", "b", "w", "amount", "label"])


def row_losses(case, outputs, labels):
    name = case.get("loss", "mse")
    if name == "cross_entropy":
        return functional.cross_entropy(
            outputs, labels, reduction="none", label_smoothing=case.get("label_smoothing", 0)
        )
    if name == "focal":
        surprise = functional.cross_entropy(outputs, labels, reduction="none")
        return (1 - (-surprise).exp()) ** case["focal_gamma"] * surprise
    if name == "huber":
        return functional.huber_loss(outputs[:, 0], labels, reduction="none", delta=case["huber_delta"])
    if name == "quantile":
        shortfall = labels - outputs[:, 0]
        return torch.maximum(case["quantile"] * shortfall, (case["quantile"] - 1) * shortfall)
    return (functional.l1_loss if name == "mae" else functional.mse_loss)(outputs[:, 0], labels, reduction="none")


def rate_factor(case, step):
    rising = int(case["warmup"] * STEPS)
    if step < rising:
        return (step + 1) / (rising + 1)
    return (1 + math.cos(math.pi * (step - rising) / (STEPS - rising))) / 2 if case["schedule"] == "cosine" else 1


def reference(table, case):
    target = "label" if case.get("loss") in ("cross_entropy", "focal") else "amount"
    flags = ["--model=mlp", "--features=a,kind,b", "--weight=w", "--valid-fraction=0", f"--epochs={STEPS}"]
    flags += [f"--target={target}", *(f"--set={name}={value}" for name, value in case.items())]
    with tempfile.TemporaryDirectory() as run:
        command = [HERE / "../../build/snug", "train", HERE / "rows.csv", *flags, "--set=lr=1e-30", "--out", run]
        subprocess.run(command, check=True, capture_output=True)
        net = SnugNet(f"{run}/model.safetensors")
    features = torch.tensor(table.assign(kind=table["kind"].map("uvw".index))[["a", "kind", "b"]].to_numpy()).float()
    labels, weights = torch.tensor(table[target]), torch.tensor(table["w"]).float()
    if target == "amount":
        labels = (labels.float() - net.target_mean) / net.target_scale
    kinds = {
        "sgd": torch.optim.SGD,
        "adam": torch.optim.Adam,
        "adamw": torch.optim.AdamW,
        "rmsprop": torch.optim.RMSprop,
    }
    name = case.get("optimizer", "adamw")
    extra = {"momentum": 0.9} if name == "sgd" else {}
    optimiser = kinds.get(name, Lion)(
        net.parameters(), lr=case["learning_rate"], weight_decay=case["weight_decay"], **extra
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: rate_factor(case, step))
    for _ in range(STEPS):
        optimiser.zero_grad()
        ((row_losses(case, net(features), labels) * weights).sum() / weights.sum()).backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), case.get("clip_norm", math.inf))
        optimiser.step()
        schedule.step()

    def listed(values):
        return [round(value, 6) for value in values.flatten().tolist()]

    tensors = {name: listed(values) for name, values in net.named_parameters()}
    return {"flags": flags, "weights": tensors, "predictions": listed(net.predict(features))}


if __name__ == "__main__":
    made = make_table()
    made.to_csv(HERE / "rows.csv", index=False)
    lines = [json.dumps(reference(made, {**BASE, **case})) for case in CASES]
    (HERE / "reference.jsonl").write_text("\n".join(lines) + "\n")
