"""Trains an MLP to price calls from what `snug market options` writes, and reports its error against the formula.

python3 examples/mlp_pricer.py [--snug build/snug] [--rows 50000] [--epochs 60]
"""

import argparse
import csv
import io
import math
import random
import subprocess
import tempfile
from pathlib import Path

# A price scales with the spot and the strike together, so one strike is enough to learn from.
STRIKE = 100
RANGES = {"spot": (60, 140), "years": (0.05, 2), "rate": (0, 0.08), "vol": (0.1, 0.6)}


def write_contracts(path: Path, count: int, seed: int) -> None:
    draw = random.Random(seed)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["type", "strike", *RANGES])
        writer.writerows(["call", STRIKE, *(draw.uniform(*ends) for ends in RANGES.values())] for _ in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snug", default="build/snug")
    parser.add_argument("--rows", type=int, default=50000)
    parser.add_argument("--epochs", type=int, default=60)
    given = parser.parse_args()

    def snug(*words: object) -> str:
        return subprocess.run([given.snug, *map(str, words)], stdout=subprocess.PIPE, text=True, check=True).stdout

    with tempfile.TemporaryDirectory() as scratch:
        contracts, train, test, run = (Path(scratch, name) for name in ("new.csv", "train.csv", "test.csv", "run"))
        for seed, (priced, count) in enumerate([(train, given.rows), (test, given.rows // 5)]):
            write_contracts(contracts, count, seed)
            snug("market", "options", contracts, "--out", priced)
        # The Greeks would give the answer away, so the features are named.
        roles = ["--target", "model_price", "--features", ",".join(RANGES)]
        net = ["--model", "mlp", "--epochs", given.epochs, "--set", "hidden=64,64,64", "--set", "dropout=0"]
        snug("train", train, *roles, *net, "--out", run)
        rows = list(csv.DictReader(io.StringIO(snug("predict", run, test, "--keep", "model_price"))))

    errors = [abs(float(row["prediction"]) - float(row["model_price"])) for row in rows]
    mean_price = sum(float(row["model_price"]) for row in rows) / len(rows)
    rmse = math.sqrt(sum(error**2 for error in errors) / len(errors))
    print(f"{len(rows)} new calls, worth {mean_price:.2f} on average at a strike of {STRIKE}")
    print(f"error against the formula: rmse {rmse:.4f}, largest {max(errors):.4f}")


if __name__ == "__main__":
    main()
