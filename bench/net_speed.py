"""Training speed of an MLP 50-256-128-1 against PyTorch's."""

import sys
from statistics import median

from bench.harness import Result, run, train, usable_threads
from bench.speed import REPEATS, ROWS, generate


def race(batch: int, epochs: int, target: float) -> Result:
    data, threads = generate("regression", ROWS, 1), usable_threads()
    flags = ["--model", "mlp", "--set", "hidden=256,128", "--batch-size", batch, "--epochs", epochs]
    ours, theirs = [], []
    for _ in range(REPEATS):
        result = train(data, "--target", "y", "--valid-fraction", 0, "--threads", threads, *flags).json()
        ours.append(ROWS * epochs / result["seconds"]["fit"])
        theirs.append(float(run(sys.executable, "-m", "bench.torch_peer", data, batch, epochs, threads).output))
    print(f"mlp, batch {batch}: snug {median(ours):,.0f} rows a second, PyTorch {median(theirs):,.0f}")
    ratio = median(ours) / median(theirs)
    return Result(
        f"MLP 50-256-128-1, batch {batch}: speed over PyTorch", f"{ratio:.2f}x", f"{target}x", ratio >= target
    )


def net_speed() -> list[Result]:
    return [race(256, 10, 1.8), race(32, 2, 3)]
