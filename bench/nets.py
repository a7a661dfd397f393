"""The benchmark nets, and snug's and PyTorch's speed on them. It needs only Python, as the GPU bundle runs it."""

import random
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.harness import WORK, run, train

COLUMNS = 50


def make_table(rows: int) -> Path:
    path = WORK / f"net_table_{rows}.csv"
    if not path.exists():
        draw = random.Random(1)
        lines = [",".join(f"x{index}" for index in range(COLUMNS)) + ",y"]
        for _ in range(rows):
            x = [draw.gauss(0, 1) for _ in range(COLUMNS)]
            lines.append(",".join(f"{value:.4f}" for value in [*x, x[0] + x[1] * x[2] + draw.gauss(0, 1)]))
        path.write_text("\n".join(lines) + "\n")
    return path


@dataclass
class Race:
    name: str
    model: str
    flags: list[str]
    make_data: Callable[[int], Path]
    samples: int
    batch: int
    epochs: int
    target: float  # on the CPU

    def snug_seconds(self, epochs: int, *flags: object) -> float:
        sizes = ["--batch-size", self.batch, "--epochs", epochs, "--valid-fraction", 0]
        result = train(self.make_data(self.samples), "--target=y", "--model", self.model, *self.flags, *sizes, *flags)
        return float(result.json()["seconds"]["fit"])

    def torch_rate(self, epochs: int, threads: int, device: str) -> float:
        words = [self.model, self.samples, self.batch, epochs, threads, device]
        return float(run(sys.executable, "-m", "bench.torch_peer", *words).output)


RACES = [
    Race("MLP 50-256-128-1, batch 256", "mlp", ["--set=hidden=256,128"], make_table, 100_000, 256, 10, 1.8),
    Race("MLP 50-256-128-1, batch 32", "mlp", ["--set=hidden=256,128"], make_table, 100_000, 32, 2, 3),
]
