"""The benchmark nets, and snug's and PyTorch's speed on them. It needs only Python, as the GPU bundle runs it."""

import random
import struct
import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.harness import WORK, run, train

COLUMNS, WINDOW, SIDE, PHOTO_COLUMNS = 50, 30, 64, 8
TIMED = ["--entity=who", "--time=time", f"--set=window={WINDOW}", "--set=hidden=64"]
TRANSFORMER = [*TIMED, "--set=layers=4", "--set=heads=4", "--set=feedforward=256"]
CNN = ["--image=photo", "--set=channels=16,32,64,128", f"--set=image_size={SIDE}", "--set=augment=false"]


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


def make_series(rows: int) -> Path:
    """Ten entities, with 49 columns and the target."""
    path = WORK / f"net_series_{rows}.csv"
    if not path.exists():
        _, *lines = make_table(rows).read_text().splitlines()
        header = ",".join(["who", "time", *(f"x{index}" for index in range(1, COLUMNS)), "y"])
        timed = (f"{index % 10},{index // 10},{line.partition(',')[2]}" for index, line in enumerate(lines))
        path.write_text("\n".join([header, *timed]) + "\n")
    return path


def write_png(path: Path, side: int, channels: int, pixels: bytes) -> None:
    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    lines = b"".join(b"\0" + pixels[at : at + side * channels] for at in range(0, len(pixels), side * channels))
    header = struct.pack(">2I5B", side, side, 8, 2 if channels == 3 else 0, 0, 0, 0)
    parts = [chunk(b"IHDR", header), chunk(b"IDAT", zlib.compress(lines)), chunk(b"IEND", b"")]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


def make_photos(rows: int) -> Path:
    path = WORK / f"net_photos_{rows}" / "table.csv"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        draw = random.Random(1)
        lines = [",".join(["photo", *(f"x{index}" for index in range(PHOTO_COLUMNS)), "y"])]
        for row in range(rows):
            write_png(path.parent / f"{row}.png", SIDE, 3, draw.randbytes(3 * SIDE * SIDE))
            lines.append(",".join([f"{row}.png", *(f"{draw.gauss(0, 1):.4f}" for _ in range(PHOTO_COLUMNS + 1))]))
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

    def torch_rate(self, epochs: int, threads: int, method: str) -> float:
        words = [self.model, self.samples, self.batch, epochs, threads, method]
        return float(run(sys.executable, "-m", "bench.torch_peer", *words).output)


RACES = [
    Race("MLP 50-256-128-1, batch 256", "mlp", ["--set=hidden=256,128"], make_table, 100_000, 256, 10, 1.8),
    Race("MLP 50-256-128-1, batch 32", "mlp", ["--set=hidden=256,128"], make_table, 100_000, 32, 2, 3),
    Race("LSTM 2 x 64", "lstm", [*TIMED, "--set=layers=2"], make_series, 12_800, 64, 2, 1.5),
    Race("transformer, 4 layers of 64", "transformer", TRANSFORMER, make_series, 12_800, 64, 1, 1.5),
    Race("CNN 16-32-64-128", "cnn", CNN, make_photos, 1280, 32, 3, 1.5),
]
