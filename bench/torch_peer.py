"""PyTorch at its best on a benchmark net: tensors in memory, batches by hand, fused AdamW. Prints samples a second.

Usage: python -m bench.torch_peer MODEL SAMPLES BATCH EPOCHS THREADS DEVICE
"""

import sys
import time

import torch
from torch import nn

from bench.nets import COLUMNS


def build(model: str) -> tuple[nn.Module, tuple[int, ...]]:
    """The net, and the shape of a sample."""
    assert model == "mlp"
    return nn.Sequential(nn.Linear(COLUMNS, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1)), (
        COLUMNS,
    )


def main() -> None:
    samples, batch, epochs, threads = map(int, sys.argv[2:6])
    device = sys.argv[6]
    torch.set_num_threads(threads)
    torch.set_float32_matmul_precision("highest" if device == "cpu" else "high")
    net, shape = build(sys.argv[1])
    features = torch.randn(samples, *shape, device=device)
    first = features.flatten(1)
    labels = (first[:, -1:] + first[:, -2:-1] * first[:, -3:-2] + torch.randn(samples, 1, device=device)) / 3**0.5
    optimiser = torch.optim.AdamW(net.to(device).parameters(), lr=0.001, fused=True)

    def run_epoch(rows: int) -> float:
        order = torch.randperm(rows, device=device)
        for x, y in zip(features[order].split(batch), labels[order].split(batch), strict=True):
            optimiser.zero_grad()
            loss = nn.functional.mse_loss(net(x), y)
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
