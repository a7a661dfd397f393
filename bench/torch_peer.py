"""PyTorch at its best on a benchmark net: tensors in memory, batches by hand, fused AdamW. Prints samples a second.

Usage: python -m bench.torch_peer MODEL SAMPLES BATCH EPOCHS THREADS METHOD
METHOD is eager or compiled. Compiling is not timed.
"""

import sys
import time
from itertools import pairwise

import torch
from torch import Tensor, nn

from bench.gpu_nets import NETS, Net
from bench.nets import COLUMNS, PHOTO_COLUMNS

CALENDAR_COLUMNS, CNN_HEAD_WIDTH = 4, 64


class Joined(nn.Module):
    """A body's output and some columns, through one hidden layer, as snug's built-in models have it."""

    def __init__(self, net: Net, columns: int) -> None:
        super().__init__()
        self.model, width = net.model, net.widths[-1]
        if net.model == "lstm":
            self.body = nn.LSTM(COLUMNS, width, net.layers, batch_first=True)
        elif net.model == "transformer":
            layer = nn.TransformerEncoderLayer(
                width, net.heads, net.feedforward, 0.0, batch_first=True, norm_first=True
            )
            self.body = nn.TransformerEncoder(layer, net.layers, enable_nested_tensor=False)
            self.start, self.end = nn.Linear(COLUMNS, width), nn.LayerNorm(width)
            self.positions = nn.Parameter(torch.randn(net.window, width) / 8)
        else:
            # Pooling before the ReLU gives the same net for less work.
            blocks = [
                (nn.Conv2d(before, after, 3, padding=1, bias=False), nn.GroupNorm(8, after), nn.MaxPool2d(2), nn.ReLU())
                for before, after in pairwise([3, *net.widths])
            ]
            self.body = nn.Sequential(*sum(blocks, ())).to(memory_format=torch.channels_last)
        hidden = CNN_HEAD_WIDTH if net.model == "cnn" else width
        self.head = nn.Sequential(nn.Linear(width + columns, hidden), nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, samples: Tensor, columns: Tensor) -> Tensor:
        if self.model == "lstm":
            x = self.body(samples)[0][:, -1]
        elif self.model == "transformer":
            x = self.end(self.body(self.start(samples) + self.positions)[:, -1])
        else:
            x = self.body(samples.permute(0, 3, 1, 2)).mean((2, 3))
        return self.head(torch.cat([x, columns], 1))


def build(net: Net, columns: int) -> tuple[nn.Module, list[tuple[int, ...]]]:
    """The module for rows with this many columns of their own, and the shapes of one row's inputs."""
    if net.model == "mlp":
        layers = [(nn.Linear(before, after), nn.ReLU()) for before, after in pairwise([columns, *net.widths])]
        return nn.Sequential(*sum(layers, ()), nn.Linear(net.widths[-1], 1)), [(columns,)]
    return Joined(net, columns), [(net.side, net.side, 3) if net.side else (net.window, COLUMNS), (columns,)]


def main() -> None:
    samples, batch, epochs, threads = map(int, sys.argv[2:6])
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    columns = {"mlp": COLUMNS, "cnn": PHOTO_COLUMNS}.get(sys.argv[1], CALENDAR_COLUMNS)
    net, shapes = build(next(each for each in NETS if each.key == sys.argv[1]), columns)
    inputs = [torch.randn(samples, *shape) for shape in shapes]
    x = inputs[-1]
    labels = (x[:, :1] + x[:, 1:2] * x[:, 2:3] + torch.randn(samples, 1)) / 3**0.5
    optimiser = torch.optim.AdamW(net.parameters(), lr=0.001, fused=True)

    def eager_loss(y: Tensor, *some: Tensor) -> Tensor:
        return nn.functional.mse_loss(net(*some), y)

    loss_of = torch.compile(eager_loss, dynamic=False) if sys.argv[6] == "compiled" else eager_loss

    def run_epoch(rows: int) -> None:
        order = torch.randperm(rows)
        for *some, y in zip(*(tensor[order].split(batch) for tensor in [*inputs, labels]), strict=True):
            optimiser.zero_grad()
            loss_of(y, *some).backward()
            optimiser.step()

    run_epoch(min(samples, 20 * batch + samples % batch))  # not timed, so that it is warm for each size of batch
    start = time.perf_counter()
    for _ in range(epochs):
        run_epoch(samples)
    print(epochs * samples / (time.perf_counter() - start))


if __name__ == "__main__":
    main()
