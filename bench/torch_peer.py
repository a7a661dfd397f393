"""PyTorch at its best on a benchmark net: tensors in memory, batches by hand, fused AdamW. Prints samples a second.

Usage: python -m bench.torch_peer MODEL SAMPLES BATCH EPOCHS THREADS DEVICE
"""

import sys
import time
from itertools import pairwise

import torch
from torch import Tensor, nn

from bench.nets import COLUMNS, PHOTO_COLUMNS, SIDE, WINDOW

CALENDAR_COLUMNS = 4


class Joined(nn.Module):
    """A body's output and some columns, through one hidden layer, as snug's built-in models have it."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.model = model
        if model == "lstm":
            self.body = nn.LSTM(COLUMNS, 64, 2, batch_first=True)
        elif model == "transformer":
            layer = nn.TransformerEncoderLayer(64, 4, 256, 0.0, batch_first=True, norm_first=True)
            self.body = nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
            self.start, self.end = nn.Linear(COLUMNS, 64), nn.LayerNorm(64)
            self.positions = nn.Parameter(torch.randn(WINDOW, 64) / 8)
        else:
            # Pooling before the ReLU gives the same net for less work.
            blocks = [
                (nn.Conv2d(before, after, 3, padding=1, bias=False), nn.GroupNorm(8, after), nn.MaxPool2d(2), nn.ReLU())
                for before, after in pairwise([3, 16, 32, 64, 128])
            ]
            self.body = nn.Sequential(*sum(blocks, ())).to(memory_format=torch.channels_last)
        joined = 128 + PHOTO_COLUMNS if model == "cnn" else 64 + CALENDAR_COLUMNS
        self.head = nn.Sequential(nn.Linear(joined, 64), nn.ReLU(), nn.Linear(64, 1))

    def forward(self, samples: Tensor, columns: Tensor) -> Tensor:
        if self.model == "lstm":
            x = self.body(samples)[0][:, -1]
        elif self.model == "transformer":
            x = self.end(self.body(self.start(samples) + self.positions)[:, -1])
        else:
            x = self.body(samples.permute(0, 3, 1, 2)).mean((2, 3))
        return self.head(torch.cat([x, columns], 1))


def build(model: str) -> tuple[nn.Module, list[tuple[int, ...]]]:
    """The net, and the shapes of one row's inputs."""
    if model == "mlp":
        layers = [nn.Linear(COLUMNS, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1)]
        return nn.Sequential(*layers), [(COLUMNS,)]
    return Joined(model), [(SIDE, SIDE, 3), (PHOTO_COLUMNS,)] if model == "cnn" else [
        (WINDOW, COLUMNS),
        (CALENDAR_COLUMNS,),
    ]


def main() -> None:
    samples, batch, epochs, threads = map(int, sys.argv[2:6])
    device = sys.argv[6]
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    torch.set_float32_matmul_precision("highest" if device == "cpu" else "high")
    net, shapes = build(sys.argv[1])
    inputs = [torch.randn(samples, *shape, device=device) for shape in shapes]
    x = inputs[-1]
    labels = (x[:, :1] + x[:, 1:2] * x[:, 2:3] + torch.randn(samples, 1, device=device)) / 3**0.5
    optimiser = torch.optim.AdamW(net.to(device).parameters(), lr=0.001, fused=True)

    def run_epoch(rows: int) -> float:
        order = torch.randperm(rows, device=device)
        for *some, y in zip(*(tensor[order].split(batch) for tensor in [*inputs, labels]), strict=True):
            optimiser.zero_grad()
            loss = nn.functional.mse_loss(net(*some), y)
            loss.backward()
            optimiser.step()
        return float(loss.detach())  # which waits for a GPU

    run_epoch(min(samples, 20 * batch))  # not timed, so that its libraries are loaded and warm
    start = time.perf_counter()
    for _ in range(epochs):
        run_epoch(samples)
    print(epochs * samples / (time.perf_counter() - start))


if __name__ == "__main__":
    main()
