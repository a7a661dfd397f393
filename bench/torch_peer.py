"""PyTorch at its best on the benchmark's MLP: tensors in memory, batches by hand, fused AdamW. Prints rows a second.

Usage: python -m bench.torch_peer TRAIN_CSV BATCH EPOCHS THREADS
"""

import sys
import time

import pyarrow.csv
import torch
from torch import nn


def main() -> None:
    batch, epochs, threads = map(int, sys.argv[2:])
    torch.set_num_threads(threads)
    table = torch.tensor(pyarrow.csv.read_csv(sys.argv[1]).to_pandas().to_numpy(), dtype=torch.float32).contiguous()
    table = (table - table.mean(0)) / table.std(0)
    features, labels = table[:, :-1].contiguous(), table[:, -1:].contiguous()
    net = nn.Sequential(nn.Linear(features.shape[1], 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 1))
    optimiser = torch.optim.AdamW(net.parameters(), lr=0.001, fused=True)

    def run_epoch(rows: int) -> None:
        order = torch.randperm(rows)
        for x, y in zip(features[order].split(batch), labels[order].split(batch), strict=True):
            optimiser.zero_grad()
            nn.functional.mse_loss(net(x), y).backward()
            optimiser.step()

    run_epoch(50 * batch)  # not timed, so that its libraries are loaded and warm
    start = time.perf_counter()
    for _ in range(epochs):
        run_epoch(len(features))
    print(epochs * len(features) / (time.perf_counter() - start))


if __name__ == "__main__":
    main()
